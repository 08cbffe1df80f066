// What the ops on quantised arrays share: checking formats and parts, and small float formats.
#pragma once

#include "ops/indexed_matmul.h"

// Checks a caller's choice, and fills in its defaults.
wf_status wf_resolve_format(const char *op, wf_quant_mode mode, int bits, int group_size,
                            wf_quant_format *format);

// Checks a global scale, which may be NULL.
wf_status wf_check_global_scale(const char *op, wf_quant_format format, wf_array scale);

// The largest E2M1 code times the largest E4M3 scale, which a global scale is mapped to.
enum { WF_NVFP4_RANGE = 6 * 448 };

// A quantised array that has been checked.
typedef struct wf_weights {
  wf_quant_format format;
  wf_array parts[WF_MAX_QUANT_PARTS];  // scales and biases share a dtype
  wf_array factor;                     // what the global scale multiplies by, or NULL
  wf_type type;                        // that it stands for, with the default dtype
} wf_weights;

wf_status wf_open_weights(const char *op, wf_quantized w, wf_weights *weights);

// For an `infer`: checks a format and the parts for a kernel, and gives the type they stand for.
wf_status wf_infer_weights(const char *op, wf_quant_format format, const wf_array *parts,
                           int part_count, wf_type *type);

// The values of `weights`, in float32 or float64.
wf_array wf_decode_weights(const wf_weights *weights, wf_dtype dtype);

// The gradient of part 1 or 2 of affine weights, given that of their values.
wf_array wf_affine_gradient(wf_quant_format format, const wf_array *parts, int part,
                            wf_array cotangent);

// The uint32 codes of the E2M1 or E4M3 numbers nearest to the float32 `a`.
wf_array wf_encode_e2m1(wf_array a);
wf_array wf_encode_e4m3(wf_array a);

extern const wf_primitive wf_dequantize_primitive, wf_quantized_mm_primitive;
