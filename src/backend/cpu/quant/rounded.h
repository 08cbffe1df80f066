// Products of quantised weights with activations that are rounded, and summed as integers.
#pragma once

#include "backend/cpu/quant/weights.h"

#define wf_round_row WF_ISA_NAME(wf_round_row)
#define wf_dot_nibbles WF_ISA_NAME(wf_dot_nibbles)
#define wf_find_rounded_product WF_ISA_NAME(wf_find_rounded_product)

enum { WF_ROUNDED_LENGTH = 32, WF_MOST_ROUNDED_ROWS = 128 };

// A chunk of a row, which stands for scale * codes.
typedef struct wf_rounded {
  int8_t codes[WF_ROUNDED_LENGTH];
  float scale;
  float sum, half_sums[2];  // of the codes, for the weights' biases to multiply
} wf_rounded;

// Whether each byte of a format's data holds two neighbours. Its low nibbles then meet the even
// elements, so each eight codes of a wf_rounded are in the order 0, 2, 4, 6, 1, 3, 5, 7.
static inline bool wf_pairs_neighbours(int mode, int bits) {
  return mode < WF_QUANT_Q4_0 && bits == 4;
}

// Rounds `length` adjacent floats, a whole number of chunks, for a product with weights of
// `format`. The chunks go `stride` apart.
void wf_round_row(wf_rounded *target, int64_t stride, wf_quant_format format, wf_dtype dtype,
                  const void *row, int64_t length);

// The products of `count` rounded rows with whole rows of weights.
typedef struct wf_rounded_work {
  const wf_quant_rows *weights;
  int64_t first, columns;  // the rows of weights, each of which gives a column of results
  const wf_rounded *a;     // chunk k of row i is a[k * count + i]
  int64_t count;           // at most WF_MOST_ROUNDED_ROWS
  float *c;                // its rows have room for a multiple of 32 columns
  int64_t c_stride;
} wf_rounded_work;

typedef void (*wf_rounded_product)(const wf_rounded_work *work);

// The best that this processor has; NULL if it would be no faster than the exact product.
wf_rounded_product wf_find_rounded_product(wf_quant_format format);

// wf_dot_tile for one row of `a`, faster and as precise as `result_dtype` needs. It takes affine
// 4-bit weights, and stops at a result that is not finite. Returns how many of the tile's rows it
// did, which may be none.
int64_t wf_dot_nibbles(const wf_quant_tile *tile, const float *a, wf_dtype result_dtype, float *c);

// integer/ is compiled with and without the instruction that sums four products of bytes.
void WF_ISA_NAME(wf_multiply_by_pairs)(const wf_rounded_work *work);
void WF_ISA_NAME(wf_multiply_by_dots)(const wf_rounded_work *work);
int64_t WF_ISA_NAME(wf_dot_nibbles_by_pairs)(const wf_quant_tile *tile, const float *a,
                                             wf_dtype result_dtype, float *c);
int64_t WF_ISA_NAME(wf_dot_nibbles_by_dots)(const wf_quant_tile *tile, const float *a,
                                            wf_dtype result_dtype, float *c);
