// The random words that every distribution starts from.
#pragma once

#include "ops/ops.h"

// `key`, checked; or for NULL, a new one from this thread's state.
wf_array wf_key_or_next(const char *op, wf_array key);

// Real floats that are uniform in [0, 1), from a key that wf_key_or_next gave.
wf_array wf_unit_uniform(const char *op, wf_array key, wf_ints shape, wf_dtype dtype);

// Fails unless `shape` is one, and `parameter` is real and broadcasts to it.
wf_status wf_check_parameter(const char *op, wf_array parameter, wf_ints shape);

// Copies options whose dtype must be a real float, and is float32 by default.
wf_status wf_read_float_options(const char *op, const wf_random_options *options,
                                wf_random_options *given);

// Standard Gumbel numbers, in float32 or float64.
wf_array wf_gumbel_draw(const char *op, wf_array key, wf_ints shape, wf_dtype dtype);

// What gives this thread's new keys in place of its state, while a function is being compiled.
typedef struct wf_key_source {
  wf_array (*next)(void *context);
  void *context;
} wf_key_source;

// Sets the source, which is {0} for the state, and returns the one before. Seeding unsets it.
wf_key_source wf_swap_key_source(wf_key_source source);

// uint32 words of `shape`, from a key that wf_key_or_next gave.
wf_array wf_random_words(const char *op, wf_array key, wf_ints shape);
