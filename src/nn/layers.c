// Layers that have parameters.
#include <inttypes.h>
#include <math.h>
#include <weft/weft.h>

static wf_array uniform_by_fan_in(wf_ints shape, wf_array key, void *fan_in) {
  double inputs = *(const double *)fan_in, bound = inputs > 0 ? 1 / sqrt(inputs) : 0;
  return wf_random_uniform(-bound, bound, shape, .key = key);
}

// A parameter of a layer in which `fan_in` inputs feed each output, in the dtype of its input `x`.
static wf_array parameter(wf_params *params, const char *layer, const char *name, wf_ints shape,
                          double fan_in, wf_array x) {
  wf_array value =
      wf_param(params, layer, name, shape, .initializer = uniform_by_fan_in, .context = &fan_in);
  return wf_astype(value, wf_dtype_of(x));
}

// Checks what every layer needs of its input and of its count of outputs.
static wf_status check_layer(const char *op, const char *name, wf_array x, const char *option,
                             int64_t outputs) {
  if (wf_failed(x)) return wf_check(x);
  if (!name) return wf_fail(WF_VALUE_ERROR, "[%s] the layer's name is NULL", op);
  if (!wf_dtype_is_float(wf_dtype_of(x))) {
    return wf_fail(WF_TYPE_ERROR, "[%s] '%s' takes floats, not %s", op, name,
                   wf_dtype_name(wf_dtype_of(x)));
  }
  if (outputs > 0) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] '%s' needs .%s above 0, not %" PRId64, op, name, option,
                 outputs);
}

wf_array(wf_nn_linear)(wf_params *params, const char *name, wf_array x,
                       const wf_nn_linear_options *options) {
  wf_nn_linear_options o;
  wf_copy_options(&o, sizeof o, options);
  if (check_layer("linear", name, x, "features", o.features)) return wf_last_error_array();
  if (wf_ndim(x) == 0) {
    return wf_error_array(WF_VALUE_ERROR, "[linear] '%s' takes (..., inputs), not a scalar", name);
  }
  WF_SCOPE;
  int64_t inputs = wf_dim(x, -1);
  double fan_in = (double)inputs;
  wf_array weight = parameter(params, name, "weight", WF_SHAPE(o.features, inputs), fan_in, x);
  wf_array y = wf_matmul(x, wf_transpose(weight));
  if (o.no_bias || wf_failed(y)) return wf_escape(y);
  return wf_escape(wf_add(y, parameter(params, name, "bias", WF_SHAPE(o.features), fan_in, x)));
}

// Sets the shape of a 2-D convolution's weight.
static wf_status conv2d_shape(const char *name, wf_array x, const wf_nn_conv_options *o,
                              int64_t shape[4]) {
  if (wf_ndim(x) != 4) {
    return wf_fail(WF_VALUE_ERROR, "[conv2d] '%s' takes (N,H,W,C), not %s", name,
                   WF_INTS_TEXT(wf_shape(x)));
  }
  wf_ints kernel = o->kernels.items ? o->kernels : WF_INTS(o->kernel, o->kernel);
  if ((o->kernels.items && o->kernel) || kernel.count != 2 || kernel.items[0] < 1 ||
      kernel.items[1] < 1) {
    return wf_fail(WF_VALUE_ERROR, "[conv2d] '%s' needs either .kernel or two .kernels, above 0",
                   name);
  }
  int64_t groups = o->groups ? o->groups : 1, inputs = wf_dim(x, 3);
  if (groups < 0 || inputs % groups || o->channels % groups) {
    return wf_fail(WF_VALUE_ERROR,
                   "[conv2d] '%s': %" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                   " output channels",
                   name, groups, inputs, o->channels);
  }
  shape[0] = o->channels;
  shape[1] = kernel.items[0];
  shape[2] = kernel.items[1];
  shape[3] = inputs / groups;
  return WF_OK;
}

wf_array(wf_nn_conv2d)(wf_params *params, const char *name, wf_array x,
                       const wf_nn_conv_options *options) {
  wf_nn_conv_options o;
  wf_copy_options(&o, sizeof o, options);
  int64_t shape[4] = {0};
  if (check_layer("conv2d", name, x, "channels", o.channels) || conv2d_shape(name, x, &o, shape)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  double fan_in = (double)shape[1] * (double)shape[2] * (double)shape[3];
  wf_array weight = parameter(params, name, "weight", (wf_ints){shape, 4}, fan_in, x);
  wf_array y = wf_conv2d(x, weight, .stride = o.stride, .padding = o.padding,
                         .dilation = o.dilation, .strides = o.strides, .paddings = o.paddings,
                         .dilations = o.dilations, .groups = o.groups);
  if (o.no_bias || wf_failed(y)) return wf_escape(y);
  return wf_escape(wf_add(y, parameter(params, name, "bias", WF_SHAPE(o.channels), fan_in, x)));
}
