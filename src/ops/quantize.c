// Quantising, in ordinary ops. The order of the arithmetic is that of MLX and GGUF, so that the
// codes have their bits. Each format takes a float32 matrix with one group in each row.
#include "core/outputs.h"
#include "ops/map.h"
#include "ops/quantized.h"

static wf_array greatest(wf_array a) { return wf_max(a, .axes = WF_AXES(1), .keepdims = true); }
static wf_array least(wf_array a) { return wf_min(a, .axes = WF_AXES(1), .keepdims = true); }

// Packs uint32 codes into one stream of words, lowest bit first.
static wf_array pack_words(wf_array codes, int bits) {
  // The shortest run of codes that ends with a word.
  int run = 32 / (bits & -bits), words = run * bits / 32;
  wf_array word_starts = wf_reshape(wf_arange(0, 32 * words, 32, WF_INT32), WF_SHAPE(words, 1));
  wf_array places = wf_sub(wf_arange(0, run * bits, bits, WF_INT32), word_starts);
  codes = wf_reshape(codes, WF_SHAPE(-1, 1, run));
  // A count that is negative shifts every bit out, so a word gets only its own share of each code.
  wf_array shares = wf_left_shift(codes, wf_astype(places, WF_UINT32));
  if (words > 1) {
    shares = wf_bitwise_or(shares, wf_right_shift(codes, wf_astype(wf_neg(places), WF_UINT32)));
  }
  return wf_sum(shares, .axes = WF_AXES(2));
}

// Code 0 is the extreme of greater magnitude, and the scale is stretched so that zero has a code.
static void quantize_affine(wf_array w, int bits, wf_array *parts) {
  double top = (1 << bits) - 1;
  wf_array low = least(w), high = greatest(w), rises = wf_greater(wf_abs(low), wf_abs(high));
  wf_array step = wf_maximum(wf_div(wf_sub(high, low), top), 1e-7);
  step = wf_where(rises, step, wf_neg(step));
  wf_array edge = wf_where(rises, low, high), steps = wf_round(wf_div(edge, step));
  wf_array scales = wf_where(steps, wf_div(edge, steps), step), biases = wf_where(steps, edge, 0);
  wf_array codes = wf_clip(wf_round(wf_div(wf_sub(w, biases), scales)), 0, top);
  parts[0] = pack_words(wf_astype(codes, WF_UINT32), bits);
  parts[1] = scales;
  parts[2] = biases;
}

// The scale is the least power of two with which no code overflows. It is NaN, which is 255, for a
// group that is not finite.
static void quantize_mx(wf_array w, int bits, wf_array *parts) {
  wf_array needed = wf_abs(wf_div(greatest(wf_abs(w)), bits == 4 ? 6.0 : 448.0));
  wf_array exponent = wf_right_shift(wf_add(wf_bitcast(needed, WF_UINT32), 0x7fffff), 23);
  wf_array inverse = wf_left_shift(wf_sub(254, wf_minimum(exponent, 253)), 23);
  wf_array scaled = wf_mul(w, wf_bitcast(inverse, WF_FLOAT32));
  parts[0] = pack_words(bits == 4 ? wf_encode_e2m1(scaled) : wf_encode_e4m3(scaled), bits);
  parts[1] = wf_astype(wf_minimum(exponent, 255), WF_UINT8);
}

static void quantize_nvfp4(wf_array w, wf_array global_scale, wf_array *parts) {
  wf_array needed = wf_div(greatest(wf_abs(w)), 6.0), gain = NULL;
  if (global_scale) {
    global_scale = wf_reshape(global_scale, WF_SHAPE());
    gain = wf_where(global_scale, wf_div((double)WF_NVFP4_RANGE, global_scale), 1);
  }
  parts[1] = wf_to_fp8(gain ? wf_mul(needed, gain) : needed);
  wf_array scales = wf_from_fp8(parts[1], WF_FLOAT32);
  if (gain) scales = wf_div(scales, gain);
  parts[0] = pack_words(wf_encode_e2m1(wf_where(scales, wf_div(w, scales), 0)), 4);
}

static wf_array gguf_blocks(wf_array scales, wf_array codes) {
  wf_array half = wf_bitcast(wf_astype(scales, WF_FLOAT16), WF_UINT16);
  wf_array bytes = wf_astype(wf_right_shift(half, wf_arange(0, 16, 8, WF_UINT16)), WF_UINT8);
  return wf_concatenate(WF_ARRAYS(bytes, wf_astype(codes, WF_UINT8)), 1);
}

static wf_array over(wf_array w, wf_array scales) {
  return wf_mul(w, wf_where(scales, wf_reciprocal(scales), 0));
}

static wf_array quantize_q4_0(wf_array w) {
  wf_array place = wf_argmax(wf_abs(w), .axis = WF_INT(1), .keepdims = true);
  wf_array scales = wf_div(wf_take_along_axis(w, place, 1), -8.0);
  wf_array codes = wf_minimum(wf_astype(wf_add(over(w, scales), 8.5), WF_UINT8), 15);
  wf_array high = wf_left_shift(wf_narrow(codes, 1, 16, 16), 4);
  return gguf_blocks(scales, wf_bitwise_or(wf_narrow(codes, 1, 0, 16), high));
}

static wf_array quantize_q8_0(wf_array w) {
  wf_array scales = wf_div(greatest(wf_abs(w)), 127.0), scaled = over(w, scales);
  // Ties go away from zero.
  wf_array whole = wf_trunc(scaled);
  wf_array codes = wf_add(whole, wf_trunc(wf_mul(wf_sub(scaled, whole), 2)));
  return gguf_blocks(scales, wf_astype(codes, WF_INT8));
}

static wf_status check(wf_array w, const wf_quantize_options *given, wf_quant_format *format) {
  static const char op[] = "quantize";
  if (wf_check(w) || wf_resolve_format(op, given->mode, given->bits, given->group_size, format) ||
      wf_check_global_scale(op, *format, given->global_scale)) {
    return wf_last_status();
  }
  if (wf_is_gguf(*format) && given->mode != WF_QUANT_Q4_0 && given->mode != WF_QUANT_Q8_0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] %s is only read; Q4_0 and Q8_0 can be written", op,
                   wf_quant_mode_info(given->mode)->name);
  }
  if (!wf_dtype_is_float(w->dtype)) return wf_check(wf_refuse_dtype(op, "real floats", w->dtype));
  if (w->ndim > 0 && wf_dim(w, -1) % format->group_size == 0) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the last axis of shape %s is no multiple of the group, %d",
                 op, WF_INTS_TEXT(wf_shape(w)), format->group_size);
}

static void quantize(wf_array w, wf_quant_format format, wf_array global_scale, wf_array *parts) {
  int64_t length = format.group_size;
  wf_array groups = wf_reshape(wf_astype(w, WF_FLOAT32), WF_SHAPE(w->size / length, length));
  switch (format.mode) {
  case WF_QUANT_AFFINE: quantize_affine(groups, format.bits, parts); break;
  case WF_QUANT_NVFP4: quantize_nvfp4(groups, global_scale, parts); break;
  case WF_QUANT_Q4_0: parts[0] = quantize_q4_0(groups); break;
  case WF_QUANT_Q8_0: parts[0] = quantize_q8_0(groups); break;
  default: quantize_mx(groups, format.bits, parts);
  }
  wf_type type = wf_type_of(w);
  int64_t *last = &type.shape[type.ndim - 1];
  *last /= length;
  for (int i = 1; i < wf_quant_part_count(format); i++) {
    if (format.mode == WF_QUANT_AFFINE) parts[i] = wf_astype(parts[i], w->dtype);
    parts[i] = wf_reshape(parts[i], wf_type_shape(&type));
  }
  *last *= wf_quant_group_bytes(format) / (wf_is_gguf(format) ? 1 : 4);
  parts[0] = wf_reshape(parts[0], wf_type_shape(&type));
}

wf_quantized(wf_quantize)(wf_array w, const wf_quantize_options *options) {
  wf_quantize_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_quant_format format = {0};
  if (check(w, &given, &format)) return (wf_quantized){.data = wf_last_error_array()};
  wf_scope scope = wf_scope_open();
  wf_array parts[WF_MAX_QUANT_PARTS] = {0};
  quantize(w, format, given.global_scale, parts);
  wf_close_with(&scope, WF_OK, parts, (size_t)wf_quant_part_count(format));
  return (wf_quantized){given.mode, format.bits, format.group_size, parts[0],
                        parts[1],   parts[2],    given.global_scale};
}
