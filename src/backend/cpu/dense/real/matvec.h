// Products of a few rows with a matrix, which is read once, where it lies.
#pragma once

#include "backend/cpu/dense/real/pack.h"

#define wf_matvec WF_REAL_NAME(wf_matvec)

enum {
  MATVEC_ROWS = 4,        // more rows than this repay packing
  MATVEC_COLUMNS = 2048,  // of C, which should stay in the L1 cache
  MATVEC_DEPTH = 4096
};

static inline int64_t wf_matvec_scratch_bytes(int64_t rows, int64_t stride) {
  return rows * (stride * (int64_t)sizeof(double) + MATVEC_DEPTH * REAL_BYTES);
}

// C = A B, where one of B's strides is 1. C's rows are `stride` apart, a whole number of vectors.
void wf_matvec(real *c, int64_t stride, const wf_matrix *a, const wf_matrix *b, void *scratch);
