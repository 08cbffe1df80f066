// Convolution layers and their transposes, along one to three axes.
#include <inttypes.h>
#include <weft/weft.h>

#include "nn/layer.h"

// Sets the shape of the weight, which has `rank` + 2 axes.
static wf_status weight_shape(const wf_layer *layer, int rank, const wf_nn_conv_options *options,
                              int64_t *shape) {
  static const char *const layouts[] = {"(N,L,C)", "(N,H,W,C)", "(N,D,H,W,C)"};
  int ndim = wf_ndim(layer->x) > rank + 2 ? WF_MAX_NDIM + 1 : rank + 2;
  if (wf_check_layer(layer, ndim, layouts[rank - 1]) ||
      wf_check_count(layer, "channels", options->channels)) {
    return wf_last_status();
  }
  bool is_valid =
      !options->kernels.items || (!options->kernel && options->kernels.count == (size_t)rank);
  for (int i = 0; i < rank && is_valid; i++) {
    shape[1 + i] = options->kernels.items ? options->kernels.items[i] : options->kernel;
    is_valid = shape[1 + i] > 0;
  }
  if (!is_valid) {
    return wf_fail(WF_VALUE_ERROR, "[%s] '%s' needs either .kernel or %d .kernels, above 0",
                   layer->op, layer->name, rank);
  }
  int64_t groups = options->groups ? options->groups : 1, inputs = wf_dim(layer->x, -1);
  if (groups < 0 || inputs % groups || options->channels % groups) {
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] '%s': %" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                   " output channels",
                   layer->op, layer->name, groups, inputs, options->channels);
  }
  shape[0] = options->channels;
  shape[rank + 1] = inputs / groups;
  return WF_OK;
}

typedef wf_array (*convolver)(wf_array x, wf_array weight, const wf_nn_conv_options *options);

#define WINDOW_OF(o)                                                               \
  .stride = (o)->stride, .padding = (o)->padding, .dilation = (o)->dilation,       \
  .strides = (o)->strides, .paddings = (o)->paddings, .dilations = (o)->dilations, \
  .groups = (o)->groups

static wf_array plain(wf_array x, wf_array weight, const wf_nn_conv_options *options) {
  if (options->output_padding || options->output_paddings.items) {
    return wf_error_array(WF_VALUE_ERROR, "[conv] only a transposed one has output padding");
  }
  const wf_conv_options *window = WF_OPTIONS(wf_conv_options, WINDOW_OF(options));
  return (wf_ndim(x) == 3 ? wf_conv1d : wf_ndim(x) == 4 ? wf_conv2d : wf_conv3d)(x, weight, window);
}

static wf_array transposed(wf_array x, wf_array weight, const wf_nn_conv_options *options) {
  const wf_conv_transpose_options *window = WF_OPTIONS(
      wf_conv_transpose_options, WINDOW_OF(options), .output_padding = options->output_padding,
      .output_paddings = options->output_paddings);
  if (wf_ndim(x) == 3) return (wf_conv_transpose1d)(x, weight, window);
  return (wf_ndim(x) == 4 ? wf_conv_transpose2d : wf_conv_transpose3d)(x, weight, window);
}

static wf_array convolution(wf_layer layer, int rank, convolver convolve,
                            const wf_nn_conv_options *options) {
  wf_nn_conv_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t shape[5] = {0};
  if (weight_shape(&layer, rank, &given, shape)) return wf_last_error_array();
  WF_SCOPE;
  wf_start start = {1, given.initializer, given.context};
  for (int i = 1; i < rank + 2; i++) start.fan_in *= (double)shape[i];
  wf_array y =
      convolve(layer.x, wf_layer_weight(&layer, (wf_ints){shape, (size_t)rank + 2}, start), &given);
  return wf_escape(given.no_bias ? y : wf_add_bias(&layer, y, start));
}

wf_array(wf_nn_conv1d)(wf_params *params, const char *name, wf_array x,
                       const wf_nn_conv_options *options) {
  return convolution((wf_layer){"conv1d", params, name, x}, 1, plain, options);
}

wf_array(wf_nn_conv2d)(wf_params *params, const char *name, wf_array x,
                       const wf_nn_conv_options *options) {
  return convolution((wf_layer){"conv2d", params, name, x}, 2, plain, options);
}

wf_array(wf_nn_conv3d)(wf_params *params, const char *name, wf_array x,
                       const wf_nn_conv_options *options) {
  return convolution((wf_layer){"conv3d", params, name, x}, 3, plain, options);
}

wf_array(wf_nn_conv_transpose1d)(wf_params *params, const char *name, wf_array x,
                                 const wf_nn_conv_options *options) {
  return convolution((wf_layer){"conv_transpose1d", params, name, x}, 1, transposed, options);
}

wf_array(wf_nn_conv_transpose2d)(wf_params *params, const char *name, wf_array x,
                                 const wf_nn_conv_options *options) {
  return convolution((wf_layer){"conv_transpose2d", params, name, x}, 2, transposed, options);
}

wf_array(wf_nn_conv_transpose3d)(wf_params *params, const char *name, wf_array x,
                                 const wf_nn_conv_options *options) {
  return convolution((wf_layer){"conv_transpose3d", params, name, x}, 3, transposed, options);
}
