// The dequantize primitive, and the gradients of affine scales and biases.
#include "ops/quantized.h"

static wf_array decode(wf_quant_format format, const wf_array *parts) {
  wf_array inputs[WF_MAX_QUANT_PARTS];
  int count = wf_quant_part_count(format);
  for (int i = 0; i < count; i++) inputs[i] = wf_contiguous(parts[i]);
  return wf_apply(&wf_dequantize_primitive, &format, sizeof format, inputs, count);
}

// The whole numbers that affine data hold, with one group in each row.
static wf_array grouped_codes(wf_quant_format format, const wf_array *parts) {
  wf_ints shape = wf_shape(parts[1]);
  const wf_array plain[] = {parts[0], wf_ones(shape, WF_FLOAT32), wf_zeros(shape, WF_FLOAT32)};
  return wf_reshape(decode(format, plain), WF_SHAPE(-1, format.group_size));
}

wf_array wf_affine_gradient(wf_quant_format format, const wf_array *parts, int part,
                            wf_array cotangent) {
  wf_array terms = wf_reshape(cotangent, WF_SHAPE(-1, format.group_size));
  if (part == 1) terms = wf_mul(terms, grouped_codes(format, parts));
  return wf_reshape(wf_sum(terms, .axes = WF_AXES(1)), wf_shape(parts[part]));
}

static wf_status infer(const wf_call *call, wf_type *result) {
  if (call->attribute_size != sizeof(wf_quant_format)) {
    return wf_fail(WF_VALUE_ERROR, "[dequantize] the kernel has no format");
  }
  const wf_quant_format *format = call->attributes;
  wf_status status =
      wf_infer_weights("dequantize", *format, call->inputs, call->input_count, result);
  result->dtype = WF_FLOAT32;
  return status;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  const wf_quant_format *format = node->attributes;
  return wf_affine_gradient(*format, node->inputs, input, cotangent);
}

const wf_primitive wf_dequantize_primitive = {.name = "dequantize",
                                              .role = WF_ROLE_KERNEL,
                                              .kernel = WF_KERNEL_DEQUANTIZE,
                                              .dense = true,
                                              .batches = true,
                                              .infer = infer,
                                              .vjp = vjp};

wf_array wf_decode_weights(const wf_weights *weights, wf_dtype dtype) {
  const wf_array *parts = weights->parts;
  wf_ints shape = wf_type_shape(&weights->type);
  if (!parts[0]->size) return wf_zeros(shape, dtype);
  if (parts[2] && (dtype == WF_FLOAT64 || weights->type.dtype == WF_FLOAT64)) {
    wf_array codes = wf_astype(grouped_codes(weights->format, parts), WF_FLOAT64);
    wf_array values = wf_add(wf_mul(codes, wf_reshape(parts[1], WF_SHAPE(-1, 1))),
                             wf_reshape(parts[2], WF_SHAPE(-1, 1)));
    return wf_astype(wf_reshape(values, shape), dtype);
  }
  wf_array values = wf_astype(decode(weights->format, parts), dtype);
  return weights->factor ? wf_mul(values, weights->factor) : values;
}

wf_array(wf_dequantize)(wf_quantized w, const wf_dequantize_options *options) {
  wf_dequantize_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_weights weights;
  if (wf_open_weights("dequantize", w, &weights)) return wf_escape(wf_last_error_array());
  wf_dtype dtype = given.dtype ? given.dtype : weights.type.dtype;
  if (!wf_dtype_is_float(dtype)) {
    return wf_escape(wf_refuse_dtype("dequantize", "a real float dtype", dtype));
  }
  return wf_escape(wf_astype(wf_decode_weights(&weights, wf_wide_dtype(dtype)), dtype));
}
