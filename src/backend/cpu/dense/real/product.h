// The micro-kernel under every matrix product and convolution, and its block sizes.
#pragma once

#include "backend/cpu/dense/real/real.h"

#define wf_multiply WF_REAL_NAME(wf_multiply)
#define wf_multiply_lanewise WF_REAL_NAME(wf_multiply_lanewise)

// A tile of C stays in registers and is PANEL_VECTORS wide at most. A block of B is BLOCK_DEPTH
// deep, and needs some panels to repay reading A.
#if defined(WF_ISA_AVX512)
enum { PANEL_VECTORS = 4, BLOCK_DEPTH = 512, FEWEST_BLOCK_PANELS = 4 };
#elif defined(WF_ISA_NEON)
enum { PANEL_VECTORS = 4, BLOCK_DEPTH = 256, FEWEST_BLOCK_PANELS = 16 };
#else
enum { PANEL_VECTORS = 2, BLOCK_DEPTH = 256, FEWEST_BLOCK_PANELS = 12 };
#endif

enum {
  PANEL_WIDTH = PANEL_VECTORS * REAL_LANES,
  STRIP_ROWS = 24  // a multiple of every tile's height
};

// C = A B, or C += A B. A's elements are broadcast one by one, so they can lie anywhere: tables of
// offsets describe a strided matrix, the patches of an image, or the transpose of either, and A is
// never packed. B is one panel.
typedef struct wf_product {
  int64_t rows, depth, columns;  // none is zero; columns <= PANEL_WIDTH
  const real *a;                 // A[i][k] is a[a_rows[i] + a_columns[k]]
  const int64_t *a_rows, *a_columns;
  const real *b;  // B[k][j] is b[k * b_stride + j]; rows are read in whole vectors
  int64_t b_stride;
  real *c;  // C[i][j] is c[c_rows[i] + j]; rows may overlap if `accumulate`
  const int64_t *c_rows;
  bool accumulate;
  bool c_is_cold;  // C may be far from the cache, so each tile fetches its part ahead
} wf_product;

// Sums in blocks of at most BLOCK_DEPTH, in an order that depends on `depth` alone.
void wf_multiply(const wf_product *product);

// The same with an A for each column of C, as depthwise convolution needs: column j takes
// a[a_rows[i] + a_columns[k] + j], which is read in whole vectors.
void wf_multiply_lanewise(const wf_product *product);
