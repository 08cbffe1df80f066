// Many sequences of tokens, run through a model in batches of like length.
#pragma once

#include <weft/models/embed.h>
#include <weft/models/tokenizer.h>

#include "base/vector.h"

typedef struct wf_sequence {
  size_t index;  // among the caller's texts
  size_t start;  // of its ids
  int64_t length;
  int64_t second;  // where the second text of a pair starts, if the model is told that; or 0
} wf_sequence;

// Starts as {0}.
typedef struct wf_sequences {
  WF_VECTOR(int32_t) ids;
  WF_VECTOR(wf_sequence) list;
} wf_sequences;

// Adds ids to the sequence that is being built, and ends it. Both are false if memory ran out.
bool wf_sequences_append(wf_sequences *sequences, const int32_t *ids, size_t count);
bool wf_sequences_end(wf_sequences *sequences, int64_t second);
void wf_sequences_free(wf_sequences *sequences);

// Sequences that are read at once, the longest first.
typedef struct wf_batch {
  const int32_t *ids;
  const wf_sequence *rows;
  int64_t count, longest, token_count;
} wf_batch;

// The int32 array of a number for each row (count), for each token with no padding (token_count),
// or for each place (count, longest), where padding repeats a row's last token. A `number` is given
// a row and a position in it; for a row, that of its last token.
typedef enum wf_batch_layout { WF_BY_ROW, WF_PACKED, WF_PADDED } wf_batch_layout;

typedef struct wf_token_place {
  const wf_sequence *row;
  const int32_t *ids;  // of the row
  int64_t position;
  int64_t packed;  // the token's index in that layout
} wf_token_place;

wf_array wf_batch_numbers(const wf_batch *batch, wf_batch_layout layout,
                          int64_t (*number)(wf_token_place place));

// Two such numbers.
int64_t wf_id_at(wf_token_place place);
int64_t wf_length_at(wf_token_place place);

typedef struct wf_batch_work {
  wf_array (*run)(const wf_batch *batch, const void *model);  // gives (count, width)
  const void *model;
  int64_t width;
  int64_t batch_tokens;  // 0 for the device's default
  wf_progress progress;
  void *context;
} wf_batch_work;

// The evaluated float32 results (sequences, width), in the order in which the sequences were added.
// It sorts `sequences`. A failure gives NULL, and only its cause.
wf_array wf_run_batches(wf_sequences *sequences, const wf_batch_work *work);
