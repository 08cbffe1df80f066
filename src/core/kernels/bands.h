// The kernel that takes several steps over one band of rows after another, so that what one step
// leaves is still in the cache for the next. The planner makes it; no primitive has it.
//
// The steps are maps that commit nothing, and reductions. In each, the leading axes of every
// operand make up the same number of evenly spaced rows, and none of those axes is reduced. Memory
// that any of them writes is touched only by the row that it belongs to.
#pragma once

#include "core/step.h"

enum { WF_MAX_BANDED_OPERANDS = 128 };

typedef struct wf_bands {
  const wf_step *steps;  // as they would run on all the rows
  int step_count;
  int64_t rows, band_rows;
  // By address: nothing else uses that memory, and it has room only for a band for each thread.
  const bool *is_local;
} wf_bands;

// How many leading axes make up `rows`, which is more than 1; 0 if none do.
static inline int wf_row_axes(int ndim, const int64_t *shape, int64_t rows) {
  int64_t product = 1;
  for (int axis = 0; axis < ndim && shape[axis] > 0 && shape[axis] <= rows / product; axis++) {
    product *= shape[axis];
    if (product == rows) return axis + 1;
  }
  return 0;
}

// From one row of an operand that has such axes to the next.
static inline int64_t wf_row_bytes(const wf_operand *operand, int64_t rows) {
  int last = wf_row_axes(operand->ndim, operand->shape, rows) - 1;
  return operand->strides[last] * (int64_t)wf_dtype_size(operand->dtype);
}
