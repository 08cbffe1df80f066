// The kernels of attention and of its gradient. Neither may store the matrix of scores.
//
// Inputs have any strides, and the same leading axes, written "...". No axis is empty. Query head h
// uses key head h / (heads / key_heads).
//
//   queries  (..., heads, query_count, width)          a real float
//   keys     (..., key_heads, key_count, width)        the same dtype
//   values   (..., key_heads, key_count, value_width)  the same dtype
//   mask     (..., heads, query_count, key_count)      bool, or a float of the same wide dtype
//   lengths  (...)                                     int64
//
// The wide dtype is float32, or float64 for float64, and everything is computed in it. An example's
// length is key_count, or its entry in `lengths` clamped to [0, key_count]; keys and values from
// there on are never read. Query i stands at position i + length - query_count, and sees the keys j
// with -ahead <= position - j <= behind, unless the mask is false or -infinity there. Their score
// is scale * dot(query, key), plus a float mask.
//
// ATTENTION has two results: softmax(scores) values, (..., heads, query_count, value_width) in the
// queries' dtype, and logsumexp(scores), (..., heads, query_count) in the wide dtype. A query that
// sees no key gives zeros and -infinity.
//
// ATTENTION_GRAD takes three more inputs, after all the others:
//
//   cotangent  that of the first result, with its type
//   totals     the second result
//   drifts     sum(cotangent * first result) less the cotangent of the second, with its type
//
// If the second result has no cotangent, the first result may follow them. It tells nothing new,
// but a library that finds the drifts itself needs it.
//
// With weights = exp(scores - totals), which are 0 for keys that are not seen, the scores'
// cotangent is weights * (cotangent values^T - drifts). The results are the cotangents of the
// queries, the keys and the values, with their types.
#pragma once

#include <stdint.h>

// As `behind` or `ahead`: no limit.
#define WF_ATTENTION_UNBOUNDED (INT64_C(1) << 62)

typedef struct wf_attention_attributes {
  double scale;
  int64_t behind, ahead;  // from 0 to WF_ATTENTION_UNBOUNDED
  uint32_t has_mask, has_lengths;
} wf_attention_attributes;

typedef enum wf_attention_input {
  WF_ATTENTION_QUERIES,
  WF_ATTENTION_KEYS,
  WF_ATTENTION_VALUES,
  WF_ATTENTION_MASK,
  WF_ATTENTION_LENGTHS,
  WF_ATTENTION_COTANGENT,
  WF_ATTENTION_TOTALS,
  WF_ATTENTION_DRIFTS,
  WF_ATTENTION_RESULT,
  WF_ATTENTION_INPUT_COUNT
} wf_attention_input;

// Where an input is in the list, which leaves out an absent mask or lengths; -1 for those.
static inline int wf_attention_place(const wf_attention_attributes *how, wf_attention_input input) {
  if (input == WF_ATTENTION_MASK && !how->has_mask) return -1;
  if (input == WF_ATTENTION_LENGTHS && !how->has_lengths) return -1;
  return (int)input - (input > WF_ATTENTION_MASK && !how->has_mask) -
         (input > WF_ATTENTION_LENGTHS && !how->has_lengths);
}
