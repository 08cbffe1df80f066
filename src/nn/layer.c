// What layers share: their checks and their parameters.
#include "nn/layer.h"

#include <inttypes.h>
#include <math.h>
#include <weft/weft.h>

wf_status wf_check_layer(const wf_layer *layer, int ndim, const char *takes) {
  const char *op = layer->op, *name = layer->name;
  wf_array x = layer->x;
  if (wf_failed(x)) return wf_check(x);
  if (!name) return wf_fail(WF_VALUE_ERROR, "[%s] the layer's name is NULL", op);
  if (!wf_dtype_is_float(wf_dtype_of(x))) {
    return wf_fail(WF_TYPE_ERROR, "[%s] '%s' takes floats, not %s", op, name,
                   wf_dtype_name(wf_dtype_of(x)));
  }
  if (wf_ndim(x) >= ndim) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] '%s' takes %s, not %s", op, name, takes,
                 WF_INTS_TEXT(wf_shape(x)));
}

// The limit keeps the small multiples that layers take within int64.
wf_status wf_check_count(const wf_layer *layer, const char *option, int64_t count) {
  if (count > 0 && count <= INT64_MAX / 8) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] '%s' needs .%s %s, not %" PRId64, layer->op, layer->name,
                 option, count > 0 ? "below 2^60" : "above 0", count);
}

static wf_array parameter(const wf_layer *layer, const char *name, wf_ints shape,
                          wf_initializer initializer, void *context) {
  wf_array value = wf_param(layer->params, layer->name, name, shape, .initializer = initializer,
                            .context = context);
  return wf_astype(value, wf_dtype_of(layer->x));
}

wf_array wf_uniform_parameter(const wf_layer *layer, const char *name, wf_ints shape,
                              double fan_in) {
  double bound = fan_in > 0 ? 1 / sqrt(fan_in) : 0;
  return parameter(layer, name, shape, wf_init_uniform,
                   WF_INIT(.low = -bound, .high = WF_FLOAT(bound)));
}

wf_array wf_constant_parameter(const wf_layer *layer, const char *name, wf_ints shape,
                               double value) {
  return parameter(layer, name, shape, wf_init_constant, WF_INIT(.value = value));
}

wf_array wf_layer_weight(const wf_layer *layer, wf_ints shape, wf_start start) {
  if (!start.initializer) return wf_uniform_parameter(layer, "weight", shape, start.fan_in);
  return parameter(layer, "weight", shape, start.initializer, start.context);
}

wf_array wf_add_bias(const wf_layer *layer, wf_array y, wf_start start) {
  if (wf_failed(y)) return y;
  wf_ints shape = WF_SHAPE(wf_dim(y, -1));
  return wf_add(y, start.initializer ? wf_constant_parameter(layer, "bias", shape, 0)
                                     : wf_uniform_parameter(layer, "bias", shape, start.fan_in));
}

wf_array wf_strict_indices(const char *op, wf_array indices) {
  wf_dtype dtype = wf_dtype_of(indices);
  if (wf_check(indices)) return wf_last_error_array();
  if (!wf_dtype_is_integer(dtype)) {
    return wf_error_array(WF_TYPE_ERROR, "[%s] takes integers, not %s", op, wf_dtype_name(dtype));
  }
  if (!wf_dtype_is_signed_integer(dtype)) return indices;
  return wf_astype(indices, dtype == WF_INT64 ? WF_UINT64 : WF_UINT32);
}
