// Finds leading dimensions, transposes and batches in a matmul's strides.
#include "backend/cuda/gemm_shape.h"

#include <string.h>

// The stride of an axis of length 1 means nothing. Rows that overlap have no BLAS form.
static bool find_layout(int64_t rows, int64_t columns, const int64_t strides[2],
                        wf_gemm_input *input) {
  if ((columns == 1 || strides[1] == 1) && (rows == 1 || strides[0] >= columns)) {
    input->leading = rows == 1 ? columns : strides[0];
  } else if ((rows == 1 || strides[0] == 1) && (columns == 1 || strides[1] >= rows)) {
    input->transposed = true;
    input->leading = columns == 1 ? rows : strides[1];
  } else {
    return false;
  }
  return input->leading <= INT32_MAX;
}

// Takes the innermost of the outer axes for the batch, or for more rows where the right-hand
// matrix is shared and the left-hand rows run on.
static void take_batch(wf_gemm_shape *shape, int64_t row_stride) {
  while (shape->outer_ndim > 0) {
    int axis = shape->outer_ndim - 1;
    int64_t left = shape->inputs[0].outer_strides[axis];
    int64_t right = shape->inputs[1].outer_strides[axis];
    if (left < 0 || right < 0) return;
    shape->outer_ndim--;
    if (right != 0 || left == 0 || left != shape->m * row_stride) {
      shape->batch = shape->outer[axis];
      shape->inputs[0].batch_stride = left;
      shape->inputs[1].batch_stride = right;
      return;
    }
    shape->m *= shape->outer[axis];
  }
}

bool wf_gemm_shape_of(const wf_step *step, wf_gemm_shape *shape) {
  const wf_operand *a = &step->inputs[0], *b = &step->inputs[1];
  int lead = a->ndim - 2;
  *shape = (wf_gemm_shape){.m = a->shape[lead],
                           .n = b->shape[lead + 1],
                           .k = b->shape[lead],
                           .batch = 1,
                           .call_count = 1};
  int64_t *strides[] = {shape->inputs[0].outer_strides, shape->inputs[1].outer_strides};
  memcpy(shape->outer, a->shape, (size_t)lead * sizeof(int64_t));
  memcpy(strides[0], a->strides, (size_t)lead * sizeof(int64_t));
  memcpy(strides[1], b->strides, (size_t)lead * sizeof(int64_t));
  shape->outer_ndim = wf_collapse_axes(lead, shape->outer, strides, 2, NULL);

  // A single row may be given any stride; this one lets a batch of such rows become one matrix.
  int64_t left[] = {a->strides[lead], a->strides[lead + 1]};
  if (shape->m == 1 && left[1] == 1 && shape->outer_ndim > 0) {
    left[0] = strides[0][shape->outer_ndim - 1];
  }
  take_batch(shape, left[0]);
  for (int axis = 0; axis < shape->outer_ndim; axis++) shape->call_count *= shape->outer[axis];

  return shape->k > 0 && (shape->m | shape->n | shape->k | shape->batch) <= INT32_MAX &&
         find_layout(shape->m, shape->k, left, &shape->inputs[0]) &&
         find_layout(shape->k, shape->n, b->strides + lead, &shape->inputs[1]);
}

int64_t wf_gemm_offset(const wf_gemm_shape *shape, int input, int64_t call) {
  int64_t offset = 0;
  for (int axis = shape->outer_ndim - 1; axis >= 0; axis--) {
    offset += call % shape->outer[axis] * shape->inputs[input].outer_strides[axis];
    call /= shape->outer[axis];
  }
  return offset;
}
