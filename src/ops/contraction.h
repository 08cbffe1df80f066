// Sums of products over labelled axes: what einsum and tensordot both come down to.
#pragma once

#include "ops/ops.h"

// Labels are the 7-bit characters. Those below WF_MAX_NDIM stand for the axes of an ellipsis.
enum { WF_LABEL_COUNT = 128, WF_MAX_FACTORS = 64 };

typedef struct wf_labels {
  int count;
  uint8_t at[2 * WF_MAX_NDIM];  // room for those of two arrays
} wf_labels;

// An array with a label for each axis.
typedef struct wf_factor {
  wf_array array;
  wf_labels labels;
} wf_factor;

static inline void wf_push_label(wf_labels *labels, int label) {
  labels->at[labels->count++] = (uint8_t)label;
}

// The place of a label's first occurrence, or -1.
int wf_find_label(const wf_labels *labels, int label);

// The product of the factors, summed over the labels that `result` lacks, with the dtypes of
// products.h. Each label of `result` occurs once there, and in some factor. Uses `factors` up.
// `pairs`, unless it is NULL, is filled as by wf_einsum_order.
wf_array wf_contract(const char *op, wf_factor *factors, int count, const wf_labels *result,
                     int (*pairs)[2]);
