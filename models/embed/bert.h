// BERT and its kin: DistilBERT, RoBERTa, XLM-R and MPNet.
#pragma once

#include "common/encoder.h"
#include "embed/batches.h"

typedef struct wf_bert_kind wf_bert_kind;

// Starts as {0}. It borrows its arrays from a loader.
typedef struct wf_bert {
  const wf_bert_kind *kind;
  int64_t max_tokens;
  int64_t first_position;  // the row of `positions` for a text's first token
  wf_linear words, positions, types;
  wf_norm norm;
  wf_array distance_biases;  // MPNet's: (heads, keys from farthest behind to farthest ahead)
  wf_encoder encoder;

  // The head for sequence classification, if it was asked for.
  wf_linear pooler, classifier;
} wf_bert;

// The kind with that model_type, or NULL.
const wf_bert_kind *wf_find_bert_kind(const char *type);

// Their names, for a message.
extern const char wf_bert_kind_names[];

// Takes every weight from `loader`, in whose problem it notes a failure.
void wf_bert_load(wf_bert *bert, const wf_bert_kind *kind, const wf_config *config,
                  wf_loader *loader, bool with_classifier);
void wf_bert_free(wf_bert *bert);

// The last block's states (count, longest, width). Those of padding mean nothing.
wf_array wf_bert_states(const wf_bert *bert, const wf_batch *batch, wf_dtype dtype);

// The logits (count, 1) of the head.
wf_array wf_bert_classify(const wf_bert *bert, const wf_batch *batch, wf_dtype dtype);
