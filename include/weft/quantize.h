// Quantised weights: their formats, converting to and from them, and products that read them as
// they are stored. docs/quantization.md has the layouts.
#ifndef WEFT_QUANTIZE_H
#define WEFT_QUANTIZE_H

#include <weft/array.h>

// MLX's four modes, and then GGUF's block types.
typedef enum wf_quant_mode {
  WF_QUANT_AFFINE = 0,
  WF_QUANT_MXFP4,
  WF_QUANT_MXFP8,
  WF_QUANT_NVFP4,
  WF_QUANT_Q4_0,
  WF_QUANT_Q4_1,
  WF_QUANT_Q5_0,
  WF_QUANT_Q5_1,
  WF_QUANT_Q8_0,
  WF_QUANT_Q2_K,
  WF_QUANT_Q3_K,
  WF_QUANT_Q4_K,
  WF_QUANT_Q5_K,
  WF_QUANT_Q6_K,
  WF_QUANT_IQ4_NL,
  WF_QUANT_IQ4_XS,
  WF_QUANT_GGUF_MXFP4
} wf_quant_mode;

typedef struct wf_quant_info {
  const char *name;  // MLX's, in lower case ("affine", "mxfp4"), or GGUF's ("Q4_K", "MXFP4")
  int bits;          // of one element's code; for the affine mode, the default
  int block_length;  // elements in a block or group; for the affine mode, the default
  int block_bytes;   // of a GGUF block, scales included; 0 for MLX's modes, which keep them apart
  int gguf_type;     // the number of the tensor type in a GGUF file; -1 for MLX's modes
} wf_quant_info;

// What describes a mode, which lives for ever; NULL for a value that is no mode. Modes are numbered
// from 0 without gaps.
WF_API const wf_quant_info *wf_quant_mode_info(wf_quant_mode mode);

// Finds the mode with exactly that name. A value error if there is none.
WF_API wf_status wf_quant_mode_from_name(const char *name, wf_quant_mode *mode);

// An array (..., K) that is quantised along its last axis. The struct owns nothing: its arrays
// belong to scopes, like any others. For a GGUF tensor, only `mode` and `data` are set.
typedef struct wf_quantized {
  wf_quant_mode mode;
  int bits, group_size;   // 0 means the mode's default; only the affine mode has a choice
  wf_array data;          // uint32 (..., K * bits / 32); for GGUF, uint8 (..., a row's bytes)
  wf_array scales;        // (..., K / group_size): floats if affine, else uint8; NULL for GGUF
  wf_array biases;        // like `scales`, for the affine mode; else NULL
  wf_array global_scale;  // for nvfp4, NULL or one float32: the greatest magnitude of the array
} wf_quantized;

typedef struct wf_quantize_options {
  size_t size;
  wf_quant_mode mode;     // MLX's four, Q4_0 or Q8_0; the others are an unsupported error
  int bits;               // affine: 2, 3, 4 (the default), 5, 6 or 8
  int group_size;         // affine: 32, 64 (the default) or 128
  wf_array global_scale;  // as in wf_quantized
} wf_quantize_options;

// Quantises real floats (..., K), where K is a multiple of the group size, with the rounding of MLX
// or GGUF. It computes in float32; affine scales and biases have w's dtype. On failure, `data` is
// the error array, which the functions below pass on.
WF_API wf_quantized wf_quantize(wf_array w, const wf_quantize_options *options);

typedef struct wf_dequantize_options {
  size_t size;
  wf_dtype dtype;  // a real float; default: the scales' if affine, float32 for GGUF, else bfloat16
} wf_dequantize_options;

// The array (..., K) that `w` stands for. Affine scales and biases have gradients.
WF_API wf_array wf_dequantize(wf_quantized w, const wf_dequantize_options *options);

typedef struct wf_quantized_matmul_options {
  size_t size;
  bool no_transpose;  // `w` stands for (..., K, N), and is not transposed
  // Lets the device round x to 8-bit integers, with a scale for each 32 neighbours in a row, where
  // that is faster. An element then moves by at most 1/254 of the greatest magnitude among its 32,
  // and an infinity counts as NaN. Gradients are those of the exact product.
  bool round_activations;
} wf_quantized_matmul_options;

// x (..., M, K) times the transpose of the matrices (..., N, K) that `w` stands for, giving (...,
// M, N). Leading axes broadcast, and a 1-D x is a row. The result has x's float dtype, promoted
// with that of affine scales. Sums, and by default x's groups, keep float32's precision. `w` is
// dequantised as a whole only for a float64 product, and for a large one on CUDA, which rounds each
// weight to the result's dtype. x and affine scales and biases have gradients.
WF_API wf_array wf_quantized_matmul(wf_array x, wf_quantized w,
                                    const wf_quantized_matmul_options *options);

typedef struct wf_gather_qmm_options {
  size_t size;
  wf_array lhs_indices, rhs_indices;     // as in wf_gather_mm
  bool no_transpose, round_activations;  // as in wf_quantized_matmul
} wf_gather_qmm_options;

// wf_quantized_matmul between the matrices that indices pick, as in wf_gather_mm.
WF_API wf_array wf_gather_qmm(wf_array x, wf_quantized w, const wf_gather_qmm_options *options);

typedef struct wf_qqmm_options {
  size_t size;
  wf_array global_scale;  // of x, as in wf_quantized
} wf_qqmm_options;

// wf_quantized_matmul after x has been rounded to w's mode, which is mxfp4, mxfp8 or nvfp4. If `w`
// has no scales, its `data` is floats (..., N, K), which are rounded likewise. Gradients pass
// straight through the rounding.
WF_API wf_array wf_qqmm(wf_array x, wf_quantized w, const wf_qqmm_options *options);

typedef struct wf_gather_qqmm_options {
  size_t size;
  wf_array lhs_indices, rhs_indices;  // as in wf_gather_mm
  wf_array global_scale;              // of x
} wf_gather_qqmm_options;

// wf_qqmm between the matrices that indices pick, as in wf_gather_mm.
WF_API wf_array wf_gather_qqmm(wf_array x, wf_quantized w, const wf_gather_qqmm_options *options);

// Real floats as the uint8 bits of E4M3 numbers, by way of float32. It rounds to the nearest, with
// ties to even; magnitudes past 448, infinity too, give 448, and NaN gives 0x7f.
WF_API wf_array wf_to_fp8(wf_array a);

// The E4M3 numbers whose bits are the uint8 `a`, as a real float. WF_NO_DTYPE means bfloat16.
WF_API wf_array wf_from_fp8(wf_array a, wf_dtype dtype);

#ifdef WF_SUGAR
// A wf_quantized that is written out in one of these calls needs parentheses around it.
#define wf_quantize(...) WF_CALL_1(wf_quantize, wf_quantize_options, __VA_ARGS__, )
#define wf_dequantize(...) WF_CALL_1(wf_dequantize, wf_dequantize_options, __VA_ARGS__, )
#define wf_quantized_matmul(...) \
  WF_CALL_2(wf_quantized_matmul, wf_quantized_matmul_options, __VA_ARGS__, )
#define wf_gather_qmm(...) WF_CALL_2(wf_gather_qmm, wf_gather_qmm_options, __VA_ARGS__, )
#define wf_qqmm(...) WF_CALL_2(wf_qqmm, wf_qqmm_options, __VA_ARGS__, )
#define wf_gather_qqmm(...) WF_CALL_2(wf_gather_qqmm, wf_gather_qqmm_options, __VA_ARGS__, )
#endif

#endif
