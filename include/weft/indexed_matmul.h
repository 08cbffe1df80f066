// Matrix products whose operands are picked, cut or masked.
#ifndef WEFT_INDEXED_MATMUL_H
#define WEFT_INDEXED_MATMUL_H

#include <weft/array.h>

typedef struct wf_gather_mm_options {
  size_t size;
  // Which matrices of `a` and of `b` to take, counting over all leading axes in row-major order.
  // They follow index.h's rules. Default: each matrix in its place, in the leading axes' shape.
  wf_array lhs_indices, rhs_indices;
} wf_gather_mm_options;

// Multiplies the matrices that indices pick from a (..., M, K) and b (..., K, N), without copying
// them: the layer of a mixture of experts. The indices broadcast together and need no order; the
// result is (indices..., M, N). The operands must promote to a real float. A 1-D one is treated as
// in wf_matmul.
WF_API wf_array wf_gather_mm(wf_array a, wf_array b, const wf_gather_mm_options *options);

// For each pair (start, stop) of the integers `segments` (..., 2), the product of columns
// start:stop of a (M, K) with those rows of b (K, N), giving (..., M, N). Segments may overlap; one
// that does not end after it starts gives zeros. A negative bound counts from the end, and one
// outside [-K, K] is an index error at eval. The operands must promote to a real float.
WF_API wf_array wf_segmented_mm(wf_array a, wf_array b, wf_array segments);

typedef struct wf_block_masked_mm_options {
  size_t size;
  int64_t block_size;  // default: 64
  // For the result, `a` and `b`: one element for each block, so (..., ceil(M / block_size), ceil(N
  // / block_size)) for the result. A false bool makes its block zeros; a float multiplies it.
  wf_array mask_out, mask_lhs, mask_rhs;
} wf_block_masked_mm_options;

// wf_matmul of real floats, with square blocks of the operands and the result masked. The masks'
// leading axes broadcast with the operands'. Masked blocks still take their time.
WF_API wf_array wf_block_masked_mm(wf_array a, wf_array b,
                                   const wf_block_masked_mm_options *options);

#ifdef WF_SUGAR
#define wf_gather_mm(...) WF_CALL_2(wf_gather_mm, wf_gather_mm_options, __VA_ARGS__, )
#define wf_block_masked_mm(...) \
  WF_CALL_2(wf_block_masked_mm, wf_block_masked_mm_options, __VA_ARGS__, )
#endif

#endif
