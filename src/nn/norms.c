// Normalisation layers.
#include <inttypes.h>
#include <math.h>
#include <weft/weft.h>

#include "nn/floats.h"
#include "nn/layer.h"
#include "nn/options.h"

// Checks a norm's input, and gives its weight, bias and eps.
static wf_status prepare(wf_layer layer, int ndim, const char *takes, wf_nn_norm_options given,
                         wf_normalize_options *how) {
  if (wf_check_layer(&layer, ndim, takes)) return wf_last_status();
  *how = (wf_normalize_options){sizeof *how, .eps = WF_FLOAT(wf_float_or(given.eps, 1e-5))};
  if (!(how->eps.value >= 0)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] '%s': eps is %g", layer.op, layer.name, how->eps.value);
  }
  wf_ints shape = WF_SHAPE(wf_dim(layer.x, -1));
  if (!given.no_weight) how->weight = wf_constant_parameter(&layer, "weight", shape, 1);
  if (!given.no_bias) how->bias = wf_constant_parameter(&layer, "bias", shape, 0);
  return WF_OK;
}

wf_array(wf_nn_layer_norm)(wf_params *params, const char *name, wf_array x,
                           const wf_nn_norm_options *options) {
  wf_nn_norm_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_normalize_options how = {0};
  bool failed = prepare((wf_layer){"layer_norm", params, name, x}, 1, "(..., C)", given, &how);
  return wf_escape(failed ? wf_last_error_array() : (wf_layer_norm)(x, &how));
}

wf_array(wf_nn_rms_norm)(wf_params *params, const char *name, wf_array x,
                         const wf_nn_norm_options *options) {
  wf_nn_norm_options given;
  wf_copy_options(&given, sizeof given, options);
  given.no_bias = true;
  WF_SCOPE;
  wf_normalize_options how = {0};
  bool failed = prepare((wf_layer){"rms_norm", params, name, x}, 1, "(..., C)", given, &how);
  return wf_escape(failed ? wf_last_error_array() : (wf_rms_norm)(x, &how));
}

// The norms below work in float32 at least, so their layer's input is widened first.
static wf_layer wide_layer(const char *op, wf_params *params, const char *name, wf_array x) {
  return (wf_layer){op, params, name, wf_dtype_is_float(wf_dtype_of(x)) ? wf_widened(x) : x};
}

static wf_array inverse_deviation(wf_array variance, const wf_normalize_options *how) {
  return wf_rsqrt(wf_add(variance, how->eps.value));
}

static wf_array shifted(wf_array y, const wf_normalize_options *how) {
  return how->bias ? wf_add(y, how->bias) : y;
}

// Views x as (N, places, first, second), and normalises over the places and one of the last two.
static wf_array normalize_groups(wf_array x, wf_ints channels, int axis,
                                 const wf_normalize_options *how) {
  wf_array rows =
      wf_ndim(x) == 2 ? wf_expand_dims(x, WF_AXES(1)) : wf_flatten(x, .from = 1, .to = WF_INT(-2));
  wf_array y = wf_unflatten(rows, -1, channels);
  y = wf_sub(y, wf_mean(y, .axes = WF_AXES(1, axis), .keepdims = true));
  wf_array variance = wf_mean(wf_square(y), .axes = WF_AXES(1, axis), .keepdims = true);
  y = wf_reshape(wf_mul(y, inverse_deviation(variance, how)), wf_shape(x));
  return shifted(how->weight ? wf_mul(y, how->weight) : y, how);
}

wf_array(wf_nn_instance_norm)(wf_params *params, const char *name, wf_array x,
                              const wf_nn_norm_options *options) {
  wf_nn_norm_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_layer layer = wide_layer("instance_norm", params, name, x);
  wf_normalize_options how = {0};
  if (prepare(layer, 3, "(N, spatial..., C)", given, &how)) return wf_escape(wf_last_error_array());
  return wf_escape(
      wf_rounded_like(normalize_groups(layer.x, WF_SHAPE(wf_dim(x, -1), 1), 3, &how), x));
}

wf_array(wf_nn_group_norm)(wf_params *params, const char *name, wf_array x,
                           const wf_nn_group_norm_options *options) {
  wf_nn_group_norm_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_layer layer = wide_layer("group_norm", params, name, x);
  wf_normalize_options how = {0};
  if (prepare(layer, 2, "(N, ..., C)",
              (wf_nn_norm_options){.eps = given.eps, given.no_weight, given.no_bias}, &how) ||
      wf_check_count(&layer, "groups", given.groups)) {
    return wf_escape(wf_last_error_array());
  }
  int64_t channels = wf_dim(x, -1), each = channels / given.groups;
  if (channels % given.groups) {
    return wf_escape(wf_error_array(
        WF_VALUE_ERROR, "[group_norm] '%s': %" PRId64 " groups do not divide %" PRId64 " channels",
        name, given.groups, channels));
  }
  wf_array y = given.interleaved ? normalize_groups(layer.x, WF_SHAPE(each, given.groups), 2, &how)
                                 : normalize_groups(layer.x, WF_SHAPE(given.groups, each), 3, &how);
  return wf_escape(wf_rounded_like(y, x));
}

typedef struct statistics {
  wf_array mean, variance;
} statistics;

static statistics running_statistics(const wf_layer *layer) {
  wf_ints shape = WF_SHAPE(wf_dim(layer->x, -1));
  wf_array mean = wf_param(layer->params, layer->name, "running_mean", shape, .is_state = true);
  return (statistics){mean,
                      wf_param(layer->params, layer->name, "running_var", shape, .is_state = true,
                               .initializer = wf_init_constant, .context = WF_INIT(.value = 1))};
}

static wf_array blend(wf_array old, wf_array news, double share) {
  return wf_add(wf_mul(wf_widened(old), 1 - share), wf_mul(news, share));
}

static wf_status advance(const wf_layer *layer, statistics batch, double momentum) {
  double count = (double)wf_size(layer->x) / fmax((double)wf_dim(layer->x, -1), 1);
  if (!(momentum >= 0 && momentum <= 1)) {
    return wf_fail(WF_VALUE_ERROR, "[batch_norm] '%s': momentum %g is not in [0, 1]", layer->name,
                   momentum);
  }
  if (count < 2) {
    return wf_fail(WF_VALUE_ERROR,
                   "[batch_norm] '%s' cannot train on %s: a channel needs two values", layer->name,
                   WF_INTS_TEXT(wf_shape(layer->x)));
  }
  statistics old = running_statistics(layer);
  wf_array unbiased = wf_mul(batch.variance, count / (count - 1));
  bool failed = wf_param_advance(layer->params, layer->name, "running_mean",
                                 blend(old.mean, batch.mean, momentum)) ||
                wf_param_advance(layer->params, layer->name, "running_var",
                                 blend(old.variance, unbiased, momentum));
  return failed ? wf_last_status() : WF_OK;
}

wf_array(wf_nn_batch_norm)(wf_params *params, const char *name, wf_array x,
                           const wf_nn_batch_norm_options *options) {
  static const int64_t leading[WF_MAX_NDIM] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
  wf_nn_batch_norm_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_layer layer = wide_layer("batch_norm", params, name, x);
  wf_normalize_options how = {0};
  if (prepare(layer, 2, "(N, ..., C)",
              (wf_nn_norm_options){.eps = given.eps, given.no_weight, given.no_bias}, &how)) {
    return wf_escape(wf_last_error_array());
  }
  wf_ints axes = {leading, (size_t)wf_ndim(x) - 1};
  bool uses_batch = given.no_running_statistics || wf_params_is_training(params);
  statistics used = uses_batch ? (statistics){.mean = wf_mean(layer.x, .axes = axes)}
                               : running_statistics(&layer);
  wf_array centered = wf_sub(layer.x, used.mean);
  if (uses_batch) used.variance = wf_mean(wf_square(centered), .axes = axes);
  if (uses_batch && !given.no_running_statistics &&
      advance(&layer, used, wf_float_or(given.momentum, 0.1))) {
    return wf_escape(wf_last_error_array());
  }
  wf_array scale = inverse_deviation(wf_widened(used.variance), &how);
  if (how.weight) scale = wf_mul(how.weight, scale);
  return wf_escape(wf_rounded_like(shifted(wf_mul(centered, scale), &how), x));
}
