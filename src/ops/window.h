// Turning the options of a convolution or a pooling into a checked wf_window.
#pragma once

#include "ops/ops.h"

// An option as the caller gave it: one number for every axis, or a list. Zero and NULL are unset.
typedef struct wf_per_axis {
  int64_t all;
  wf_ints each;
} wf_per_axis;

// Reads one option into `values`, which hold its default. Each must be from `least` to 2^31 - 1,
// which keeps products of two in range.
wf_status wf_read_per_axis(const char *op, const char *name, wf_per_axis given, int rank, int least,
                           int64_t *values);

typedef struct wf_window_request {
  int rank;
  wf_per_axis size, stride, padding, dilation;
  bool tiles;  // the default stride is the size, not 1
} wf_window_request;

// Fails unless x is (N, spatial..., C) with `rank` spatial axes, and there are 1 to 3 of those.
wf_status wf_check_layout(const char *op, int rank, wf_array x);

// The window that slides over x (N, spatial..., C). `op` begins the message of any failure.
wf_status wf_make_window(const char *op, wf_array x, const wf_window_request *request,
                         wf_window *window);

// For a `check`: whether `window` is well formed, and whether `a` is (outer, spatial..., inner).
bool wf_is_valid_window(const wf_window *window);
bool wf_has_window_shape(wf_array a, const wf_window *window, const int64_t *spatial);

// The type (outer, spatial..., inner), with as many spatial axes as `window` has.
wf_type wf_window_type(wf_dtype dtype, const wf_window *window, int64_t outer,
                       const int64_t *spatial, int64_t inner);

// For vmap rules: an input with its examples merged into its first axis, and such a result with
// them apart again.
wf_array wf_merge_examples(const wf_batch *batch, int input);
wf_array wf_split_examples(const wf_batch *batch, wf_array merged);
