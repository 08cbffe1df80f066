// What the kernels for indexed products and quantised weights compute. No input of theirs is empty.
// Indices are int64 and in range. docs/quantization.md has the layout of each format.
#pragma once

#include <weft/quantize.h>

// Gather mm has no attributes. It takes a (A, M, K), b (E, K, N), lhs (B) and rhs (B), with any
// strides, and gives out[i] = a[lhs[i]] b[rhs[i]] as (B, M, N), all in one real float dtype.

// Segmented mm has no attributes. It takes a (M, K), b (K, N) and bounds (B, 2) from 0 to K, with
// any strides, and gives out[i] = a[:, s] b[s, :] for s = bounds[i, 0]:bounds[i, 1], which may be
// empty or end before it starts. The dtypes are as above.

// A mode with its defaults filled in. For GGUF, the group is the block.
typedef struct wf_quant_format {
  int32_t mode, bits, group_size;
} wf_quant_format;

enum { WF_MAX_QUANT_PARTS = 3 };

static inline bool wf_is_gguf(wf_quant_format format) { return format.mode >= WF_QUANT_Q4_0; }

// How many of data, scales and biases a format has. As inputs they come in that order, and are
// row-major. Affine scales and biases share float32, float16 or bfloat16.
static inline int wf_quant_part_count(wf_quant_format format) {
  return format.mode == WF_QUANT_AFFINE ? 3 : wf_is_gguf(format) ? 1 : 2;
}

// The bytes that one group takes in the data.
static inline int wf_quant_group_bytes(wf_quant_format format) {
  return wf_is_gguf(format) ? wf_quant_mode_info((wf_quant_mode)format.mode)->block_bytes
                            : format.group_size * format.bits / 8;
}

// Dequantize has a wf_quant_format for attributes. It takes the parts and gives float32 (..., K).

// Quantized mm takes a row-major x (A, M, K), the parts of E matrices, and, if it is `gathered`,
// lhs and rhs as gather mm does; otherwise A = E = B, and both are 0, 1, 2, ... It gives (B, M, N)
// in x's dtype, which is float32, float16 or bfloat16. Weights are decoded to float32. One
// product that is not gathered may lack the first axis throughout, which spares the graph its
// views.
typedef struct wf_quantized_mm_attributes {
  wf_quant_format format;
  int16_t transpose;  // the parts stand for (E, N, K), and not (E, K, N)
  int16_t may_round;  // x may be rounded, as `round_activations` in weft/quantize.h says
  int32_t gathered;
} wf_quantized_mm_attributes;
