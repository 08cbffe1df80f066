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

#endif
