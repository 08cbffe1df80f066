// Pooling. Max pooling and its adjoint both find the maxima from x, so no indices are stored.
#include <inttypes.h>

#include "base/util.h"
#include "ops/conv.h"

extern const wf_primitive wf_max_pool_primitive, wf_max_unpool_primitive;

// `values` may be NULL, for pooling x itself.
static wf_array apply(const wf_primitive *primitive, const wf_window *window, wf_array x,
                      wf_array values) {
  const wf_array inputs[] = {wf_contiguous(x), values ? wf_contiguous(values) : NULL};
  return wf_apply(primitive, window, sizeof *window, inputs, values ? 2 : 1);
}

static wf_status infer_pool(const wf_call *call, wf_type *result) {
  const wf_window *window = call->attributes;
  wf_array x = call->inputs[0];
  *result = wf_window_type(x->dtype, window, x->shape[0], window->output, x->shape[x->ndim - 1]);
  return WF_OK;
}

// The values come from the last input. Where x only chooses places, it has no gradient.
static wf_array pool_vjp(wf_array node, wf_array cotangent, int input) {
  if (input != node->input_count - 1) return NULL;
  return apply(&wf_max_unpool_primitive, node->attributes, node->inputs[0], cotangent);
}

static wf_array vmap(const wf_batch *batch) {
  wf_array node = batch->node, values = node->input_count > 1 ? wf_merge_examples(batch, 1) : NULL;
  return wf_split_examples(
      batch, apply(node->primitive, node->attributes, wf_merge_examples(batch, 0), values));
}

// Whether the window at output `place` has a tap inside the input, along one axis.
static bool meets_input(const wf_window *window, int axis, int64_t place) {
  int64_t start = place * window->stride[axis] - window->pad_low[axis];
  int64_t tap = start < 0 ? wf_ceil_div(-start, window->dilation[axis]) : 0;
  return tap < window->size[axis] && start + tap * window->dilation[axis] < window->input[axis];
}

static bool every_window_meets_input(const wf_window *window, int axis) {
  int64_t last = window->output[axis] - 1, length = window->input[axis];
  if (!meets_input(window, axis, 0) || !meets_input(window, axis, last)) return false;
  if (window->dilation[axis] <= length) return true;
  // Taps this far apart can straddle the input. Their offsets cycle, and only `length` of them hit.
  for (int64_t place = 1; place <= wf_min64(last, length); place++) {
    if (!meets_input(window, axis, place)) return false;
  }
  return true;
}

// `spatial` has the lengths of a second input.
static bool operands_fit(const wf_call *call, const int64_t *spatial) {
  const wf_window *window = call->attributes;
  wf_array x = call->inputs[0];
  bool fits = wf_is_valid_window(window) && wf_has_window_shape(x, window, window->input) &&
              x->dtype != WF_COMPLEX64;
  for (int axis = 0; fits && axis < window->rank; axis++)
    fits = window->pad_low[axis] >= 0 && every_window_meets_input(window, axis);
  if (!fits || call->input_count == 1) return fits;
  wf_array values = call->inputs[1];
  return wf_dtype_is_float(x->dtype) && values->dtype == x->dtype &&
         wf_has_window_shape(values, window, spatial) && values->shape[0] == x->shape[0] &&
         values->shape[x->ndim - 1] == x->shape[x->ndim - 1];
}

static bool check_pool(const wf_call *call) {
  const wf_window *window = call->attributes;
  return (wf_call_has(call, 1, sizeof *window) || wf_call_has(call, 2, sizeof *window)) &&
         operands_fit(call, window->input);
}

const wf_primitive wf_max_pool_primitive = {.name = "max_pool",
                                            .role = WF_ROLE_KERNEL,
                                            .kernel = WF_KERNEL_MAX_POOL,
                                            .check = check_pool,
                                            .infer = infer_pool,
                                            .vjp = pool_vjp,
                                            .dense = true,
                                            .vmap = vmap};

static wf_array unpool_vjp(wf_array node, wf_array cotangent, int input) {
  return input == 1 ? apply(&wf_max_pool_primitive, node->attributes, node->inputs[0], cotangent)
                    : NULL;
}

static bool check_unpool(const wf_call *call) {
  const wf_window *window = call->attributes;
  return wf_call_has(call, 2, sizeof *window) && operands_fit(call, window->output);
}

const wf_primitive wf_max_unpool_primitive = {.name = "max_unpool",
                                              .role = WF_ROLE_KERNEL,
                                              .kernel = WF_KERNEL_MAX_UNPOOL,
                                              .check = check_unpool,
                                              .infer = wf_infer_first_type,
                                              .vjp = unpool_vjp,
                                              .dense = true,
                                              .vmap = vmap};

static wf_status find_window(const char *op, int rank, wf_array x, const wf_pool_options *options,
                             wf_window *window) {
  wf_pool_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_window_request request = {.rank = rank,
                               .size = {given.window, given.windows},
                               .stride = {given.stride, given.strides},
                               .padding = {given.padding, given.paddings},
                               .dilation = {given.dilation, given.dilations},
                               .tiles = true};
  return wf_make_window(op, x, &request, window);
}

static wf_array pool(const char *op, int rank, wf_array x, const wf_pool_options *options) {
  WF_PROPAGATE(x);
  if (x->dtype == WF_COMPLEX64) return wf_refuse_dtype(op, "real numbers", x->dtype);
  wf_window window;
  if (find_window(op, rank, x, options, &window)) return wf_last_error_array();
  for (int axis = 0; axis < rank; axis++) {
    if (every_window_meets_input(&window, axis)) continue;
    return wf_error_array(WF_VALUE_ERROR,
                          "[%s] padding %" PRId64 " leaves a window outside axis %d of input %s",
                          op, window.pad_low[axis], 1 + axis, WF_INTS_TEXT(wf_shape(x)));
  }
  WF_SCOPE;
  return wf_escape(apply(&wf_max_pool_primitive, &window, x, NULL));
}

wf_array(wf_max_pool1d)(wf_array x, const wf_pool_options *options) {
  return pool("max_pool1d", 1, x, options);
}

wf_array(wf_max_pool2d)(wf_array x, const wf_pool_options *options) {
  return pool("max_pool2d", 2, x, options);
}

wf_array(wf_max_pool3d)(wf_array x, const wf_pool_options *options) {
  return pool("max_pool3d", 3, x, options);
}

// A depthwise convolution with ones, whose epilogue divides.
static wf_array average(const char *op, int rank, wf_array x, const wf_pool_options *options) {
  WF_PROPAGATE(x);
  if (x->dtype == WF_COMPLEX64) return wf_refuse_dtype(op, "real numbers", x->dtype);
  wf_conv_attributes how;
  if (find_window(op, rank, x, options, &how.window)) return wf_last_error_array();
  int64_t channels = x->shape[rank + 1];
  how.groups = wf_max64(channels, 1);
  double taps = 1;
  for (int axis = 0; axis < rank; axis++) taps *= (double)how.window.size[axis];
  wf_dtype dtype = wf_inexact_dtype(x->dtype);
  wf_type ones = wf_window_type(wf_wide_dtype(dtype), &how.window, channels, how.window.size,
                                channels / how.groups);
  WF_SCOPE;
  wf_array sums =
      wf_apply_conv(&how, wf_as_wide_float(x), wf_ones(wf_type_shape(&ones), ones.dtype));
  return wf_escape(wf_astype(wf_div(sums, taps), dtype));
}

wf_array(wf_avg_pool1d)(wf_array x, const wf_pool_options *options) {
  return average("avg_pool1d", 1, x, options);
}

wf_array(wf_avg_pool2d)(wf_array x, const wf_pool_options *options) {
  return average("avg_pool2d", 2, x, options);
}

wf_array(wf_avg_pool3d)(wf_array x, const wf_pool_options *options) {
  return average("avg_pool3d", 3, x, options);
}
