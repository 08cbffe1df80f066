// Rotary position embeddings, with the scalings that stretch them to longer contexts.
#pragma once

#include <weft/array.h>

#include "common/config.h"

typedef struct wf_rotary {
  int64_t pair_count;  // of the features that turn, which lead a head; 0 if there is no rotary
  bool interleaves;    // a pair is two neighbours, and not one feature from each half
  double base, factor;
  double magnitude;  // multiplies the features that turn
  int64_t context_length;

  // Positions for each radian, by pair. A sequence longer than `original_length` takes the
  // `long_periods` if there are any, and if `is_dynamic` a base that grows with it.
  float *periods, *long_periods;
  int64_t original_length;
  bool is_dynamic;
  wf_array usual_periods;  // `periods`, which the model keeps with its weights
} wf_rotary;

// Reads the settings of one kind of layer, for a model that says it takes `context_length`.
void wf_rotary_read(const wf_config *config, const char *base_key, int64_t head_width,
                    int64_t context_length, wf_arena *arena, wf_rotary *rotary);

// The cosines and signed sines for some positions, which all layers of a pass share.
typedef struct wf_turns {
  const wf_rotary *rotary;
  wf_array cosines, sines;  // float32 (rows or 1, positions, 1, 2, pairs), or (..., pairs, 2)
} wf_turns;

// For `count` positions from `start`, in a sequence that is `length` long.
wf_turns wf_turns_from(const wf_rotary *rotary, int64_t start, int64_t count, int64_t length);

// For `count` positions at the end of each of `rows` sequences, which begin at `starts`.
wf_turns wf_turns_for_rows(const wf_rotary *rotary, const int64_t *starts, int64_t rows,
                           int64_t count);

// Turns the heads of x, which has the elements of `shape`: (rows, positions, heads, head width).
// The result has them too, in that order, but not that shape.
wf_array wf_turn(const wf_turns *turns, wf_array x, const int64_t shape[4]);
