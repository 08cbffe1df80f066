// Checks that the format and the parts of a quantised array fit together.
#include "ops/quantized.h"

wf_status wf_resolve_format(const char *op, wf_quant_mode mode, int bits, int group_size,
                            wf_quant_format *format) {
  const wf_quant_info *info = wf_quant_mode_info(mode);
  if (!info) return wf_fail(WF_VALUE_ERROR, "[%s] %d is no quantisation mode", op, (int)mode);
  if (!bits) bits = info->bits;
  if (!group_size) group_size = info->block_length;
  *format = (wf_quant_format){(int32_t)mode, bits, group_size};
  if (mode != WF_QUANT_AFFINE) {
    if (bits == info->bits && group_size == info->block_length) return WF_OK;
    return wf_fail(WF_VALUE_ERROR, "[%s] %s has %d bits in groups of %d, not %d in groups of %d",
                   op, info->name, info->bits, info->block_length, bits, group_size);
  }
  if (bits < 2 || bits > 8 || bits == 7) {
    return wf_fail(WF_VALUE_ERROR, "[%s] affine has 2, 3, 4, 5, 6 or 8 bits, not %d", op, bits);
  }
  if (group_size == 32 || group_size == 64 || group_size == 128) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] affine has groups of 32, 64 or 128, not %d", op, group_size);
}

wf_status wf_check_global_scale(const char *op, wf_quant_format format, wf_array scale) {
  if (!scale) return WF_OK;
  if (wf_check(scale)) return wf_last_status();
  if (format.mode != WF_QUANT_NVFP4) {
    return wf_fail(WF_VALUE_ERROR, "[%s] only nvfp4 has a global scale", op);
  }
  if (scale->dtype != WF_FLOAT32) {
    return wf_check(wf_refuse_dtype(op, "a float32 global scale", scale->dtype));
  }
  if (scale->size == 1) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] a global scale is one number, and has not shape %s", op,
                 WF_INTS_TEXT(wf_shape(scale)));
}

static const char *name_of(wf_quant_format format) {
  return wf_quant_mode_info((wf_quant_mode)format.mode)->name;
}

// Gives the shape of the scales that `data` needs: one for each group.
static wf_status count_groups(const char *op, wf_quant_format format, wf_array data,
                              wf_type *groups) {
  wf_dtype wanted = wf_is_gguf(format) ? WF_UINT8 : WF_UINT32;
  if (data->dtype != wanted) {
    return wf_fail(WF_TYPE_ERROR, "[%s] %s data are %s, not %s", op, name_of(format),
                   wf_dtype_name(wanted), wf_dtype_name(data->dtype));
  }
  int width = wf_quant_group_bytes(format) / (int)wf_dtype_size(wanted);
  if (data->ndim == 0 || wf_dim(data, -1) % width ||
      wf_dim(data, -1) / width > INT64_MAX / format.group_size) {
    return wf_fail(WF_VALUE_ERROR, "[%s] data of shape %s are not rows of %s groups, each %d wide",
                   op, WF_INTS_TEXT(wf_shape(data)), name_of(format), width);
  }
  *groups = wf_type_of(data);
  groups->shape[data->ndim - 1] /= width;
  return WF_OK;
}

static wf_status check_parts(const char *op, wf_quant_format format, const wf_array *parts,
                             wf_type *type) {
  if (count_groups(op, format, parts[0], type)) return wf_last_status();
  bool is_affine = format.mode == WF_QUANT_AFFINE;
  for (int i = 1; i < wf_quant_part_count(format); i++) {
    const char *name = i == 1 ? "scales" : "biases";
    if (is_affine ? !wf_dtype_is_float(parts[i]->dtype) : parts[i]->dtype != WF_UINT8) {
      return wf_fail(WF_TYPE_ERROR, "[%s] %s %s are %s, not %s", op, name_of(format), name,
                     is_affine ? "real floats" : "uint8", wf_dtype_name(parts[i]->dtype));
    }
    if (wf_ints_equal(wf_shape(parts[i]), wf_type_shape(type))) continue;
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] data of shape %s, with %d bits in groups of %d, need %s of shape %s, "
                   "not %s",
                   op, WF_INTS_TEXT(wf_shape(parts[0])), format.bits, format.group_size, name,
                   WF_INTS_TEXT(wf_type_shape(type)), WF_INTS_TEXT(wf_shape(parts[i])));
  }
  type->shape[type->ndim - 1] *= format.group_size;
  type->dtype = wf_is_gguf(format) ? WF_FLOAT32 : WF_BFLOAT16;
  if (is_affine) type->dtype = wf_promote_types(parts[1]->dtype, parts[2]->dtype);
  int64_t size;
  return wf_checked_size(op, type, &size);
}

wf_status wf_open_weights(const char *op, wf_quantized w, wf_weights *weights) {
  static const char *const needs[] = {"no scales or biases", "scales and no biases",
                                      "scales and biases"};
  *weights = (wf_weights){.parts = {w.data, w.scales, w.biases}};
  if (wf_check(w.data) || wf_resolve_format(op, w.mode, w.bits, w.group_size, &weights->format) ||
      wf_check_global_scale(op, weights->format, w.global_scale)) {
    return wf_last_status();
  }
  int count = wf_quant_part_count(weights->format);
  for (int i = 1; i < WF_MAX_QUANT_PARTS; i++) {
    if ((i < count) != (weights->parts[i] != NULL)) {
      return wf_fail(WF_VALUE_ERROR, "[%s] %s takes %s", op, name_of(weights->format),
                     needs[count - 1]);
    }
    if (i < count && wf_check(weights->parts[i])) return wf_last_status();
  }
  if (check_parts(op, weights->format, weights->parts, &weights->type)) return wf_last_status();
  for (int i = 1; w.mode == WF_QUANT_AFFINE && i < count; i++) {
    weights->parts[i] = wf_astype(weights->parts[i], weights->type.dtype);
  }
  if (w.global_scale) {
    weights->factor = wf_div(wf_reshape(w.global_scale, WF_SHAPE()), (double)WF_NVFP4_RANGE);
  }
  return WF_OK;
}

wf_status wf_infer_weights(const char *op, wf_quant_format format, const wf_array *parts,
                           int part_count, wf_type *type) {
  wf_quant_format resolved;
  if (wf_resolve_format(op, (wf_quant_mode)format.mode, format.bits, format.group_size,
                        &resolved)) {
    return wf_last_status();
  }
  if (!format.bits || !format.group_size || part_count != wf_quant_part_count(format) ||
      !parts[0]->size ||
      (part_count == 3 && (parts[1]->dtype != parts[2]->dtype || parts[1]->dtype == WF_FLOAT64))) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the kernel's operands do not fit their format", op);
  }
  return check_parts(op, format, parts, type);
}
