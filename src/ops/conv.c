// Convolution and its two adjoints. They are the three partial derivatives of the one trilinear
// form <conv(x, w), y>, so the gradient of each is made of the other two.
#include "ops/conv.h"

#include <inttypes.h>

extern const wf_primitive wf_conv_primitive, wf_conv_input_grad_primitive,
    wf_conv_weight_grad_primitive;

static wf_array apply(const wf_primitive *primitive, const wf_conv_attributes *attributes,
                      wf_array first, wf_array second) {
  const wf_array inputs[] = {wf_contiguous(first), wf_contiguous(second)};
  return wf_apply(primitive, attributes, sizeof *attributes, inputs, 2);
}

static int64_t channels(wf_array a) { return a->shape[a->ndim - 1]; }

static wf_status infer_conv(const wf_call *call, wf_type *result) {
  const wf_conv_attributes *how = call->attributes;
  wf_array x = call->inputs[0], w = call->inputs[1];
  *result = wf_window_type(x->dtype, &how->window, x->shape[0], how->window.output, w->shape[0]);
  return WF_OK;
}

static wf_array conv_vjp(wf_array node, wf_array dy, int input) {
  wf_array x = node->inputs[0], w = node->inputs[1];
  return input == 0 ? apply(&wf_conv_input_grad_primitive, node->attributes, dy, w)
                    : apply(&wf_conv_weight_grad_primitive, node->attributes, x, dy);
}

// An input that is x or y, with the examples merged into its channels.
static wf_array examples_as_groups(const wf_batch *batch, int input) {
  return wf_flatten(wf_moveaxis(wf_batched_input(batch, input), 0, -2), .from = -2);
}

// Examples that share their weights are a larger batch. Otherwise each is a set of groups.
static wf_array vmap(const wf_batch *batch) {
  wf_array node = batch->node;
  wf_conv_attributes how = *(const wf_conv_attributes *)node->attributes;
  bool gives_weight = node->primitive == &wf_conv_weight_grad_primitive;
  if (!gives_weight && !batch->mapped[1]) {
    return wf_split_examples(
        batch, apply(node->primitive, &how, wf_merge_examples(batch, 0), batch->inputs[1]));
  }
  if (batch->length == 0) return NULL;
  how.groups *= batch->length;
  wf_array result =
      apply(node->primitive, &how, examples_as_groups(batch, 0),
            gives_weight ? examples_as_groups(batch, 1) : wf_merge_examples(batch, 1));
  if (gives_weight) return wf_split_examples(batch, result);
  wf_type type = wf_type_of(node);
  type.shape[type.ndim - 1] = batch->length;
  type.shape[type.ndim++] = channels(node);
  return wf_moveaxis(wf_reshape(result, wf_type_shape(&type)), -2, 0);
}

// Whether two of x, w and y fit together. The third is NULL.
static bool operands_fit(const wf_conv_attributes *how, wf_array x, wf_array w, wf_array y) {
  const wf_window *window = &how->window;
  if (!wf_is_valid_window(window) || how->groups < 1 ||
      (x && !wf_has_window_shape(x, window, window->input)) ||
      (w && !wf_has_window_shape(w, window, window->size)) ||
      (y && !wf_has_window_shape(y, window, window->output))) {
    return false;
  }
  int64_t inputs = x ? channels(x) : 0, outputs = y ? channels(y) : w->shape[0], spanned = inputs;
  if (w && __builtin_mul_overflow(channels(w), how->groups, &spanned)) return false;
  return inputs % how->groups == 0 && outputs % how->groups == 0 && (!x || spanned == inputs) &&
         (!w || w->shape[0] == outputs) && (w || x->shape[0] == y->shape[0]);
}

static bool has_two_floats(const wf_call *call) {
  return wf_call_has(call, 2, sizeof(wf_conv_attributes)) &&
         wf_dtype_is_float(call->inputs[0]->dtype) &&
         call->inputs[1]->dtype == call->inputs[0]->dtype;
}

static bool check_conv(const wf_call *call) {
  return has_two_floats(call) &&
         operands_fit(call->attributes, call->inputs[0], call->inputs[1], NULL);
}

const wf_primitive wf_conv_primitive = {.name = "conv",
                                        .role = WF_ROLE_KERNEL,
                                        .kernel = WF_KERNEL_CONV,
                                        .check = check_conv,
                                        .infer = infer_conv,
                                        .vjp = conv_vjp,
                                        .dense = true,
                                        .vmap = vmap};

static wf_status infer_input_grad(const wf_call *call, wf_type *result) {
  const wf_conv_attributes *how = call->attributes;
  wf_array y = call->inputs[0], w = call->inputs[1];
  *result = wf_window_type(y->dtype, &how->window, y->shape[0], how->window.input,
                           channels(w) * how->groups);
  return WF_OK;
}

static wf_array input_grad_vjp(wf_array node, wf_array dx, int input) {
  wf_array y = node->inputs[0], w = node->inputs[1];
  return input == 0 ? apply(&wf_conv_primitive, node->attributes, dx, w)
                    : apply(&wf_conv_weight_grad_primitive, node->attributes, dx, y);
}

static bool check_input_grad(const wf_call *call) {
  return has_two_floats(call) &&
         operands_fit(call->attributes, NULL, call->inputs[1], call->inputs[0]);
}

const wf_primitive wf_conv_input_grad_primitive = {.name = "conv_input_grad",
                                                   .role = WF_ROLE_KERNEL,
                                                   .kernel = WF_KERNEL_CONV_INPUT_GRAD,
                                                   .check = check_input_grad,
                                                   .infer = infer_input_grad,
                                                   .vjp = input_grad_vjp,
                                                   .dense = true,
                                                   .vmap = vmap};

static wf_status infer_weight_grad(const wf_call *call, wf_type *result) {
  const wf_conv_attributes *how = call->attributes;
  wf_array x = call->inputs[0], y = call->inputs[1];
  *result = wf_window_type(x->dtype, &how->window, channels(y), how->window.size,
                           channels(x) / how->groups);
  return WF_OK;
}

static wf_array weight_grad_vjp(wf_array node, wf_array dw, int input) {
  wf_array x = node->inputs[0], y = node->inputs[1];
  return input == 0 ? apply(&wf_conv_input_grad_primitive, node->attributes, y, dw)
                    : apply(&wf_conv_primitive, node->attributes, x, dw);
}

static bool check_weight_grad(const wf_call *call) {
  return has_two_floats(call) &&
         operands_fit(call->attributes, call->inputs[0], NULL, call->inputs[1]);
}

const wf_primitive wf_conv_weight_grad_primitive = {.name = "conv_weight_grad",
                                                    .role = WF_ROLE_KERNEL,
                                                    .kernel = WF_KERNEL_CONV_WEIGHT_GRAD,
                                                    .check = check_weight_grad,
                                                    .infer = infer_weight_grad,
                                                    .vjp = weight_grad_vjp,
                                                    .dense = true,
                                                    .vmap = vmap};

wf_array wf_apply_conv(const wf_conv_attributes *how, wf_array x, wf_array weight) {
  return apply(&wf_conv_primitive, how, x, weight);
}

wf_array wf_apply_conv_adjoint(const wf_conv_attributes *how, wf_array y, wf_array weight) {
  return apply(&wf_conv_input_grad_primitive, how, y, weight);
}

static wf_status check_channels(const char *op, wf_array x, wf_array weight, int64_t groups) {
  if (groups < 1 || channels(x) % groups || weight->shape[0] % groups) {
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] %" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                   " output channels",
                   op, groups, channels(x), weight->shape[0]);
  }
  if (channels(x) / groups == channels(weight)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[%s] input %s and weight %s: %" PRId64 " != %" PRId64
                 " channels%s (the last axis)",
                 op, WF_INTS_TEXT(wf_shape(x)), WF_INTS_TEXT(wf_shape(weight)),
                 channels(x) / groups, channels(weight), groups > 1 ? " per group" : "");
}

wf_status wf_check_conv(const char *op, int rank, wf_array x, wf_array weight, int64_t groups) {
  wf_dtype dtype = wf_promote_types(x->dtype, weight->dtype);
  if (!wf_dtype_is_float(dtype)) return wf_check(wf_refuse_dtype(op, "real floats", dtype));
  if (weight->ndim != rank + 2) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the weight needs %d axes, but has shape %s", op, rank + 2,
                   WF_INTS_TEXT(wf_shape(weight)));
  }
  return wf_check_layout(op, rank, x) ? WF_VALUE_ERROR : check_channels(op, x, weight, groups);
}

static wf_array convolve(const char *op, int rank, wf_array x, wf_array weight,
                         const wf_conv_options *options) {
  WF_PROPAGATE(x, weight);
  wf_conv_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_conv_attributes how = {.groups = given.groups ? given.groups : 1};
  if (wf_check_conv(op, rank, x, weight, how.groups)) return wf_last_error_array();
  wf_window_request request = {.rank = rank,
                               .size.each = {weight->shape + 1, (size_t)rank},
                               .stride = {given.stride, given.strides},
                               .padding = {given.padding, given.paddings},
                               .dilation = {given.dilation, given.dilations}};
  if (wf_make_window(op, x, &request, &how.window)) return wf_last_error_array();
  wf_dtype dtype = wf_promote_types(x->dtype, weight->dtype);
  WF_SCOPE;
  return wf_escape(
      apply(&wf_conv_primitive, &how, wf_convert(op, x, dtype), wf_convert(op, weight, dtype)));
}

wf_array(wf_conv1d)(wf_array x, wf_array weight, const wf_conv_options *options) {
  return convolve("conv1d", 1, x, weight, options);
}

wf_array(wf_conv2d)(wf_array x, wf_array weight, const wf_conv_options *options) {
  return convolve("conv2d", 2, x, weight, options);
}

wf_array(wf_conv3d)(wf_array x, wf_array weight, const wf_conv_options *options) {
  return convolve("conv3d", 3, x, weight, options);
}
