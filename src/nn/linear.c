// Linear layers and embeddings, over dense or quantised weights.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

#include "nn/layer.h"
#include "nn/params.h"

// The layer's parameter called `part`, or NULL if there is none.
static wf_array find(const wf_layer *layer, const char *part) {
  char name[WF_NAME_SIZE];
  bool exists = !wf_join_names(layer->name, part, name) && wf_params_has(layer->params, name);
  return exists ? wf_params_get(layer->params, name) : NULL;
}

static wf_array fixed_part(const wf_layer *layer, const char *part, int64_t rows, int64_t columns) {
  return wf_param(layer->params, layer->name, part, WF_SHAPE(rows, columns), .is_state = true);
}

// The weight (rows, columns) of a layer that has `scales`. Its parts' shapes tell its format.
static wf_quantized quantized_weight(const wf_layer *layer, wf_array scales, int64_t rows,
                                     int64_t columns) {
  wf_array data = find(layer, "weight");
  if (wf_failed(scales) || (data && wf_failed(data))) {
    return (wf_quantized){.data = wf_failed(scales) ? scales : data};
  }
  int64_t words = wf_ndim(data) == 2 ? wf_dim(data, 1) : 0;
  int64_t groups = wf_ndim(scales) == 2 ? wf_dim(scales, 1) : 0;
  if (!words || !groups || !columns || words > columns / 4 || words * 32 % columns ||
      columns % groups || columns / groups > 128) {
    return (wf_quantized){
        .data = wf_error_array(WF_VALUE_ERROR, "[%s] '%s' has no quantised weight of shape %s",
                               layer->op, layer->name, WF_INTS_TEXT(WF_SHAPE(rows, columns)))};
  }
  wf_quantized w = {.bits = (int)(words * 32 / columns),
                    .group_size = (int)(columns / groups),
                    .data = fixed_part(layer, "weight", rows, words),
                    .scales = fixed_part(layer, "scales", rows, groups)};
  if (find(layer, "biases")) {
    w.biases = fixed_part(layer, "biases", rows, groups);
  } else {
    w.mode = w.bits == 8 ? WF_QUANT_MXFP8 : w.group_size == 16 ? WF_QUANT_NVFP4 : WF_QUANT_MXFP4;
  }
  return w;
}

wf_array(wf_nn_linear)(wf_params *params, const char *name, wf_array x,
                       const wf_nn_linear_options *options) {
  wf_nn_linear_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_layer layer = {"linear", params, name, x};
  if (wf_check_layer(&layer, 1, "(..., inputs)") ||
      wf_check_count(&layer, "features", given.features)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  int64_t inputs = wf_dim(x, -1);
  wf_start start = {(double)inputs, given.initializer, given.context};
  wf_array scales = find(&layer, "scales"), y;
  if (scales) {
    y = wf_quantized_matmul(x, quantized_weight(&layer, scales, given.features, inputs));
    y = wf_astype(y, wf_dtype_of(x));
  } else {
    y = wf_matmul(x,
                  wf_transpose(wf_layer_weight(&layer, WF_SHAPE(given.features, inputs), start)));
  }
  return wf_escape(given.no_bias ? y : wf_add_bias(&layer, y, start));
}

wf_array(wf_nn_bilinear)(wf_params *params, const char *name, wf_array a, wf_array b,
                         const wf_nn_linear_options *options) {
  wf_nn_linear_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_layer layer = {"bilinear", params, name, a}, second = {"bilinear", params, name, b};
  if (wf_check_layer(&layer, 1, "(..., A)") || wf_check_layer(&second, 1, "(..., B)") ||
      wf_check_count(&layer, "features", given.features)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_start start = {(double)wf_dim(a, -1), given.initializer, given.context};
  wf_array weight =
      wf_layer_weight(&layer, WF_SHAPE(given.features, wf_dim(b, -1), wf_dim(a, -1)), start);
  wf_array rows = wf_matmul(a, wf_transpose(wf_flatten(weight, .to = WF_INT(1))));
  rows = wf_unflatten(rows, -1, WF_SHAPE(given.features, wf_dim(b, -1)));
  wf_array y = wf_squeeze(wf_matmul(rows, wf_expand_dims(b, WF_AXES(-1))), .axes = WF_AXES(-1));
  return wf_escape(given.no_bias ? y : wf_add_bias(&layer, y, start));
}

static wf_array rows_at(wf_array table, wf_array ids) {
  return table ? wf_take(table, ids, .axis = WF_INT(0)) : NULL;
}

wf_array(wf_nn_embedding)(wf_params *params, const char *name, wf_array ids,
                          const wf_nn_embedding_options *options) {
  wf_nn_embedding_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_layer layer = {"embedding", params, name, ids};
  if (!name) return wf_error_array(WF_VALUE_ERROR, "[embedding] the layer's name is NULL");
  WF_SCOPE;
  ids = wf_strict_indices("embedding", ids);
  if (wf_check(ids) || wf_check_count(&layer, "count", given.count) ||
      wf_check_count(&layer, "features", given.features)) {
    return wf_escape(wf_last_error_array());
  }
  wf_array scales = find(&layer, "scales");
  if (scales) {
    wf_quantized w = quantized_weight(&layer, scales, given.count, given.features);
    w.data = rows_at(w.data, ids);
    w.scales = rows_at(w.scales, ids);
    w.biases = rows_at(w.biases, ids);
    return wf_escape(wf_dequantize(w, .dtype = given.dtype));
  }
  wf_init_options *usual = WF_INIT(.std = WF_FLOAT(1 / sqrt((double)given.features)));
  wf_array table = wf_param(params, name, "weight", WF_SHAPE(given.count, given.features),
                            .initializer = given.initializer ? given.initializer : wf_init_normal,
                            .context = given.initializer ? given.context : usual);
  return wf_escape(given.dtype ? wf_astype(rows_at(table, ids), given.dtype) : rows_at(table, ids));
}

// The length of "<layer>." in "<layer>.weight", or -1 for any other name.
static int weight_prefix(const char *name) {
  const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;
  return strcmp(last, "weight") == 0 && last - name < WF_NAME_SIZE - 7 ? (int)(last - name) : -1;
}

static wf_status put_quantized(wf_dict *values, const char *name, wf_quantized w) {
  const char *parts[] = {"weight", "scales", "biases"};
  wf_array arrays[] = {w.data, w.scales, w.biases};
  wf_status status = WF_OK;
  for (size_t i = 0; i < 3 && !status && arrays[i]; i++) {
    char joined[WF_NAME_SIZE];
    snprintf(joined, sizeof joined, "%.*s%s", weight_prefix(name), name, parts[i]);
    status = wf_dict_set(values, joined, arrays[i]);
  }
  return status;
}

static wf_status quantize_into(wf_dict *values, const wf_params *params, const char *pattern,
                               const wf_quantize_options *options, int64_t group_size) {
  WF_SCOPE;
  wf_status status = WF_OK;
  bool found = false;
  for (size_t i = 0; i < wf_params_count(params) && !status; i++) {
    const char *name = wf_params_name(params, i);
    wf_array value = wf_params_at(params, i);
    bool fits = weight_prefix(name) >= 0 && wf_name_matches(name, pattern) && wf_ndim(value) == 2 &&
                wf_dtype_is_float(wf_dtype_of(value)) && wf_dim(value, 1) % group_size == 0;
    status = fits ? put_quantized(values, name, (wf_quantize)(value, options))
                  : wf_dict_set(values, name, value);
    found |= fits;
  }
  if (status || found) return status;
  return wf_fail(WF_VALUE_ERROR,
                 "[params_quantize] '%s' matches no weight whose rows are groups of %d", pattern,
                 (int)group_size);
}

wf_status(wf_params_quantize)(wf_params *params, const char *pattern,
                              const wf_quantize_options *options) {
  wf_quantize_options given;
  wf_copy_options(&given, sizeof given, options);
  const wf_quant_info *info = wf_quant_mode_info(given.mode);
  if (!params || !pattern) return wf_fail(WF_VALUE_ERROR, "[params_quantize] an argument is NULL");
  if (params->traced) return wf_fail(WF_VALUE_ERROR, "[params_quantize] this is inside a loss");
  if (!info || info->block_bytes || given.global_scale) {
    return wf_fail(WF_VALUE_ERROR, "[params_quantize] takes MLX's modes, with no global scale");
  }
  wf_dict *values = wf_dict_new();
  int64_t group_size = given.group_size > 0 ? given.group_size : info->block_length;
  wf_status status =
      values ? quantize_into(values, params, pattern, &given, group_size) : wf_last_status();
  if (!status) wf_dict_swap(params->values, values);
  wf_dict_free(values);
  return status;
}
