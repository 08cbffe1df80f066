// How well a language model predicts a text.
#ifndef WEFT_MODELS_PERPLEXITY_H
#define WEFT_MODELS_PERPLEXITY_H

#include <weft/models/generate.h>

typedef struct wf_perplexity_options {
  size_t size;
  int64_t sequence_length;  // default: 512, or the model's context if that is shorter
  int64_t max_sequences;    // default: all
  int64_t batch_size;       // sequences that are read at once; default: 1
  const wf_lm_cache_options *cache_options;
  wf_progress progress;  // returning false ends early, with the figures so far
  void *context;
} wf_perplexity_options;

typedef struct wf_perplexity {
  size_t size;
  double perplexity;      // exp of the mean of -log p(token)
  double standard_error;  // of the perplexity, taking the tokens as independent
  int64_t tokens;         // that were predicted
} wf_perplexity;

// Cuts `text` into sequences that do not overlap, of which the last may be shorter, and predicts
// every token of each but its first. If the text begins with the tokenizer's start token, so does
// each sequence. Fills `result`, whose `size` the caller has set.
WF_API wf_status wf_lm_perplexity(const wf_lm *lm, const wf_tokens *text, wf_perplexity *result,
                                  const wf_perplexity_options *options);

#ifdef WF_SUGAR
#define wf_lm_perplexity(...) WF_CALL_3(wf_lm_perplexity, wf_perplexity_options, __VA_ARGS__, )
#endif

#endif
