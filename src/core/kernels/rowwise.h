// The kernel that takes statistics of each row and applies them, in one visit to the row.
//
// Input 0 is x (..., length), a real float with rows that are not empty. All inputs are row-major.
// The result has x's shape, or that of its leading axes where an op gives one value a row. It is
// computed in float32, or in float64 for float64.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum wf_rowwise_op {
  WF_ROWWISE_SOFTMAX,
  WF_ROWWISE_LOG_SOFTMAX,
  WF_ROWWISE_LOGSUMEXP,  // one value a row
  WF_ROWWISE_RMS_NORM,   // x / sqrt(mean(x^2) + eps)
  WF_ROWWISE_LAYER_NORM,

  // Input 1 has an int64 label for each row. One that is out of range matches no column.
  WF_ROWWISE_CROSS_ENTROPY,        // one value a row: -log_softmax(x)[label]
  WF_ROWWISE_CROSS_ENTROPY_SLOPE,  // softmax(x), less 1 at the label

  // Input 1 has x's type, and is the cotangent of the norm of x. The result is the cotangent of x.
  WF_ROWWISE_RMS_NORM_GRAD,
  WF_ROWWISE_LAYER_NORM_GRAD,
  WF_ROWWISE_OP_COUNT
} wf_rowwise_op;

typedef struct wf_rowwise_attributes {
  uint32_t op;
  uint32_t widens;  // the result has the dtype that it is computed in, and not x's
  double eps;
} wf_rowwise_attributes;

static inline bool wf_rowwise_reduces(wf_rowwise_op op) {
  return op == WF_ROWWISE_LOGSUMEXP || op == WF_ROWWISE_CROSS_ENTROPY;
}

static inline bool wf_rowwise_takes_labels(wf_rowwise_op op) {
  return op == WF_ROWWISE_CROSS_ENTROPY || op == WF_ROWWISE_CROSS_ENTROPY_SLOPE;
}

static inline bool wf_rowwise_takes_cotangent(wf_rowwise_op op) {
  return op == WF_ROWWISE_RMS_NORM_GRAD || op == WF_ROWWISE_LAYER_NORM_GRAD;
}

static inline bool wf_rowwise_is_norm(wf_rowwise_op op) {
  return op == WF_ROWWISE_RMS_NORM || op == WF_ROWWISE_LAYER_NORM || wf_rowwise_takes_cotangent(op);
}

static inline bool wf_rowwise_centers(wf_rowwise_op op) {
  return op == WF_ROWWISE_LAYER_NORM || op == WF_ROWWISE_LAYER_NORM_GRAD;
}

// Whether the result may take the memory of the first input. A loss's logits are often the largest
// array of a training step. For other ops it is not worth giving up a GPU's read-only loads.
static inline bool wf_rowwise_works_in_place(wf_rowwise_op op) {
  return op == WF_ROWWISE_CROSS_ENTROPY_SLOPE;
}
