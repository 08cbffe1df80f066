// Convolutions with uneven padding or a dilated input, of which transposed ones are a case.
#include <inttypes.h>

#include "ops/conv.h"

// `window` slides over the input as it is once dilated.
typedef struct convolution {
  wf_conv_attributes how;
  int64_t pad_high[WF_MAX_SPATIAL], input_dilation[WF_MAX_SPATIAL];
  bool flip;
} convolution;

static int64_t reach(const wf_window *window, int axis) {
  return window->dilation[axis] * (window->size[axis] - 1);
}

// Checks the operands, and sets every option to its default.
static wf_status begin(const char *op, int rank, wf_array x, wf_array weight, int64_t groups,
                       convolution *conv) {
  *conv = (convolution){.how = {.window.rank = rank, .groups = groups ? groups : 1}};
  wf_status status = wf_check_conv(op, rank, x, weight, conv->how.groups);
  if (status) return status;
  wf_window *window = &conv->how.window;
  for (int axis = 0; axis < rank; axis++) {
    window->input[axis] = x->shape[1 + axis];
    window->stride[axis] = window->dilation[axis] = conv->input_dilation[axis] = 1;
  }
  wf_per_axis size = {.each = {weight->shape + 1, (size_t)rank}};
  return wf_read_per_axis(op, "window", size, rank, 1, window->size);
}

// The length of the result along one axis, at a stride of 1.
static wf_status count_places(const char *op, const convolution *conv, int axis, int64_t *count) {
  const wf_window *window = &conv->how.window;
  int64_t length = window->input[axis], spread = 0;
  if (length &&
      (__builtin_mul_overflow(length - 1, conv->input_dilation[axis], &spread) || ++spread >> 61)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the result is too large", op);
  }
  *count = spread - reach(window, axis) + window->pad_low[axis] + conv->pad_high[axis];
  if (*count > 0) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[%s] the window and padding leave no result along axis %d, of length %" PRId64,
                 op, 1 + axis, length);
}

static wf_array flip_window(wf_array weight, int64_t rank) {
  static const int64_t spatial_axes[WF_MAX_SPATIAL] = {1, 2, 3};
  return wf_flip(weight, .axes = {spatial_axes, (size_t)rank});
}

// (O, window..., C / groups) as (C, window..., O / groups).
static wf_array exchange_channels(wf_array weight, int64_t groups) {
  WF_PROPAGATE(weight);
  wf_array grouped = wf_unflatten(weight, 0, WF_SHAPE(groups, weight->shape[0] / groups));
  return wf_flatten(wf_swapaxes(grouped, 1, -1), .to = WF_INT(1));
}

// The adjoint of the convolution whose stride is the input's dilation, which multiplies none of the
// zeros between the elements of x.
static wf_array convolve_dilated(const convolution *conv, const int64_t *places, wf_array x,
                                 wf_array weight) {
  const wf_window *window = &conv->how.window;
  wf_conv_attributes adjoint = conv->how;
  int64_t steps[1 + WF_MAX_SPATIAL] = {1};
  for (int axis = 0; axis < window->rank; axis++) {
    adjoint.window.stride[axis] = conv->input_dilation[axis];
    adjoint.window.pad_low[axis] = reach(window, axis) - window->pad_low[axis];
    adjoint.window.input[axis] = places[axis];
    adjoint.window.output[axis] = window->input[axis];
    steps[1 + axis] = window->stride[axis];
  }
  if (!conv->flip) weight = flip_window(weight, window->rank);
  wf_array all = wf_apply_conv_adjoint(&adjoint, x, exchange_channels(weight, adjoint.groups));
  return wf_slice(all, .step = {steps, 1 + (size_t)window->rank});
}

static wf_array convolve(const char *op, convolution *conv, wf_array x, wf_array weight) {
  wf_window *window = &conv->how.window;
  int64_t places[WF_MAX_SPATIAL] = {0};
  bool is_dilated = false;
  for (int axis = 0; axis < window->rank; axis++) {
    if (count_places(op, conv, axis, &places[axis])) return wf_last_error_array();
    window->output[axis] = (places[axis] - 1) / window->stride[axis] + 1;
    is_dilated |= conv->input_dilation[axis] > 1;
  }
  wf_dtype dtype = wf_promote_types(x->dtype, weight->dtype);
  WF_SCOPE;
  x = wf_astype(x, dtype);
  weight = wf_astype(weight, dtype);
  if (is_dilated) return wf_escape(convolve_dilated(conv, places, x, weight));
  if (conv->flip) weight = flip_window(weight, window->rank);
  return wf_escape(wf_apply_conv(&conv->how, x, weight));
}

wf_array(wf_conv_general)(wf_array x, wf_array weight, const wf_conv_general_options *options) {
  const char *op = "conv_general";
  WF_PROPAGATE(x, weight);
  wf_conv_general_options given;
  wf_copy_options(&given, sizeof given, options);
  int rank = x->ndim - 2;
  wf_per_axis stride = {given.stride, given.strides}, dilation = {given.dilation, given.dilations};
  wf_per_axis spread = {given.input_dilation, given.input_dilations};
  wf_per_axis low = {given.padding, given.paddings};
  wf_per_axis high = given.end_paddings.items ? (wf_per_axis){.each = given.end_paddings} : low;
  convolution conv;
  wf_window *window = &conv.how.window;
  if (wf_check_layout(op, rank, x) || begin(op, rank, x, weight, given.groups, &conv) ||
      wf_read_per_axis(op, "stride", stride, rank, 1, window->stride) ||
      wf_read_per_axis(op, "dilation", dilation, rank, 1, window->dilation) ||
      wf_read_per_axis(op, "input_dilation", spread, rank, 1, conv.input_dilation) ||
      wf_read_per_axis(op, "padding", low, rank, -INT32_MAX, window->pad_low) ||
      wf_read_per_axis(op, "end_padding", high, rank, -INT32_MAX, conv.pad_high)) {
    return wf_last_error_array();
  }
  conv.flip = given.flip;
  return convolve(op, &conv, x, weight);
}

static wf_array transposed(const char *op, int rank, wf_array x, wf_array weight,
                           const wf_conv_transpose_options *options) {
  WF_PROPAGATE(x, weight);
  wf_conv_transpose_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_per_axis stride = {given.stride, given.strides}, dilation = {given.dilation, given.dilations};
  wf_per_axis padding = {given.padding, given.paddings};
  wf_per_axis extra = {given.output_padding, given.output_paddings};
  convolution conv;
  wf_window *window = &conv.how.window;
  if (begin(op, rank, x, weight, given.groups, &conv) ||
      wf_read_per_axis(op, "stride", stride, rank, 1, conv.input_dilation) ||
      wf_read_per_axis(op, "dilation", dilation, rank, 1, window->dilation) ||
      wf_read_per_axis(op, "padding", padding, rank, 0, window->pad_low) ||
      wf_read_per_axis(op, "output_padding", extra, rank, 0, conv.pad_high)) {
    return wf_last_error_array();
  }
  for (int axis = 0; axis < rank; axis++) {
    if (window->input[axis] == 0) {
      return wf_error_array(WF_VALUE_ERROR, "[%s] axis %d of input %s is empty", op, 1 + axis,
                            WF_INTS_TEXT(wf_shape(x)));
    }
    window->pad_low[axis] = reach(window, axis) - window->pad_low[axis];
    conv.pad_high[axis] += window->pad_low[axis];
  }
  conv.flip = true;
  return convolve(op, &conv, x, weight);
}

wf_array(wf_conv_transpose1d)(wf_array x, wf_array weight,
                              const wf_conv_transpose_options *options) {
  return transposed("conv_transpose1d", 1, x, weight, options);
}

wf_array(wf_conv_transpose2d)(wf_array x, wf_array weight,
                              const wf_conv_transpose_options *options) {
  return transposed("conv_transpose2d", 2, x, weight, options);
}

wf_array(wf_conv_transpose3d)(wf_array x, wf_array weight,
                              const wf_conv_transpose_options *options) {
  return transposed("conv_transpose3d", 3, x, weight, options);
}

wf_array wf_convolve(wf_array a, wf_array b, wf_convolve_mode mode) {
  WF_PROPAGATE(a, b);
  if (a->ndim != 1 || b->ndim != 1 || !wf_size(a) || !wf_size(b)) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[convolve] needs two vectors that are not empty, not %s and %s",
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  if ((unsigned)mode > WF_CONVOLVE_VALID)
    return wf_error_array(WF_VALUE_ERROR, "[convolve] %d is no mode", (int)mode);
  wf_dtype dtype = wf_promote_types(a->dtype, b->dtype);
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype("convolve", "real floats", dtype);
  if (wf_size(a) < wf_size(b)) return wf_convolve(b, a, mode);
  WF_SCOPE;
  int64_t reach = wf_size(b) - 1;
  int64_t after = mode == WF_CONVOLVE_FULL ? reach : mode == WF_CONVOLVE_SAME ? reach / 2 : 0;
  return wf_escape(wf_flatten(
      wf_conv_general(wf_reshape(a, WF_SHAPE(1, -1, 1)), wf_reshape(b, WF_SHAPE(1, -1, 1)),
                      .padding = mode == WF_CONVOLVE_SAME ? reach - after : after,
                      .end_paddings = WF_INTS(after), .flip = true)));
}
