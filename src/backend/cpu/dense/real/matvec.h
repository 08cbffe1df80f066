// Products of a few rows with a matrix, which is read once, where it lies.
#pragma once

#include "backend/cpu/dense/real/pack.h"

#define wf_matvec WF_REAL_NAME(wf_matvec)

enum {
  MATVEC_ROWS = 4,        // more rows than this repay packing
  MATVEC_COLUMNS = 2048,  // of C, which should stay in the L1 cache
  MATVEC_DEPTH = 4096
};

// C = A B, where one of B's strides is 1. C's rows are `stride` apart, a whole number of vectors.
// `scratch` holds `stride` + MATVEC_DEPTH elements for each row.
void wf_matvec(real *c, int64_t stride, const wf_matrix *a, const wf_matrix *b, real *scratch);
