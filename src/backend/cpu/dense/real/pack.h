// Copies of operands in the type and the order that the micro-kernel reads.
#pragma once

#include "backend/cpu/dense/real/product.h"

#define wf_pack WF_REAL_NAME(wf_pack)
#define wf_pack_panels WF_REAL_NAME(wf_pack_panels)

// A strided view of an operand's elements.
typedef struct wf_matrix {
  const void *elements;
  wf_dtype dtype;
  int64_t rows, columns;
  int64_t row_stride, column_stride;
} wf_matrix;

// The last two axes of an operand, with no elements yet.
static inline wf_matrix wf_matrix_of(const wf_operand *operand) {
  const int64_t *shape = operand->shape + operand->ndim - 2;
  const int64_t *strides = operand->strides + operand->ndim - 2;
  // An axis of length 1 takes the stride that suits every kernel.
  return (wf_matrix){NULL,
                     operand->dtype,
                     shape[0],
                     shape[1],
                     shape[0] == 1 ? 1 : strides[0],
                     shape[1] == 1 ? 1 : strides[1]};
}

static inline wf_matrix wf_submatrix(wf_matrix whole, int64_t row, int64_t column, int64_t rows,
                                     int64_t columns) {
  int64_t offset = row * whole.row_stride + column * whole.column_stride;
  whole.elements = element_at(whole.dtype, whole.elements, offset);
  whole.rows = wf_min64(rows, whole.rows - row);
  whole.columns = wf_min64(columns, whole.columns - column);
  return whole;
}

static inline wf_matrix wf_transposed(wf_matrix m) {
  return (wf_matrix){m.elements, m.dtype, m.columns, m.rows, m.column_stride, m.row_stride};
}

// Copies `source` into rows that are `stride` apart, in whole vectors that end in zeros. If the
// source's column stride is 1, each row may overwrite the zeros of the one before.
void wf_pack(real *target, int64_t stride, const wf_matrix *source);

// Copies `source` as a run of panels. The one that starts at column j is at target + j * rows, and
// its stride is its padded width.
void wf_pack_panels(real *target, const wf_matrix *source);
