// Turning the options of a convolution or a pooling into a checked wf_window.
#include "ops/window.h"

#include <inttypes.h>

wf_status wf_read_per_axis(const char *op, const char *name, wf_per_axis given, int rank, int least,
                           int64_t *values) {
  if (given.all && given.each.items) {
    return wf_fail(WF_VALUE_ERROR, "[%s] .%s and .%ss are both set", op, name, name);
  }
  if (given.each.items && given.each.count != (size_t)rank) {
    return wf_fail(WF_VALUE_ERROR, "[%s] .%ss needs %d values, not %zu", op, name, rank,
                   given.each.count);
  }
  for (int axis = 0; axis < rank; axis++) {
    if (given.all) values[axis] = given.all;
    if (given.each.items) values[axis] = given.each.items[axis];
    if (values[axis] < least || values[axis] > INT32_MAX) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the %s must be from %d to 2^31 - 1, not %" PRId64, op,
                     name, least, values[axis]);
    }
  }
  return WF_OK;
}

wf_status wf_check_layout(const char *op, int rank, wf_array x) {
  static const char *const layouts[] = {"(N,L,C)", "(N,H,W,C)", "(N,D,H,W,C)"};
  bool is_supported = rank >= 1 && rank <= WF_MAX_SPATIAL;
  if (is_supported && x->ndim == rank + 2) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the input must be %s, not %s", op,
                 is_supported ? layouts[rank - 1] : "(N, 1 to 3 spatial axes, C)",
                 WF_INTS_TEXT(wf_shape(x)));
}

wf_status wf_make_window(const char *op, wf_array x, const wf_window_request *request,
                         wf_window *window) {
  int rank = request->rank;
  *window = (wf_window){.rank = rank};
  if (wf_check_layout(op, rank, x)) return WF_VALUE_ERROR;
  if (!request->size.all && !request->size.each.items) {
    return wf_fail(WF_VALUE_ERROR, "[%s] needs .window or .windows", op);
  }
  if (wf_read_per_axis(op, "window", request->size, rank, 1, window->size)) return WF_VALUE_ERROR;
  for (int axis = 0; axis < rank; axis++) {
    window->stride[axis] = request->tiles ? window->size[axis] : 1;
    window->dilation[axis] = 1;
  }
  if (wf_read_per_axis(op, "stride", request->stride, rank, 1, window->stride) ||
      wf_read_per_axis(op, "padding", request->padding, rank, 0, window->pad_low) ||
      wf_read_per_axis(op, "dilation", request->dilation, rank, 1, window->dilation)) {
    return WF_VALUE_ERROR;
  }
  for (int axis = 0; axis < rank; axis++) {
    window->input[axis] = x->shape[1 + axis];
    int64_t padded = window->input[axis] + 2 * window->pad_low[axis];
    int64_t span = window->dilation[axis] * (window->size[axis] - 1) + 1;
    if (span > padded) {
      return wf_fail(WF_VALUE_ERROR,
                     "[%s] the window spans %" PRId64 ", but axis %d of input %s has %" PRId64
                     " with its padding",
                     op, span, 1 + axis, WF_INTS_TEXT(wf_shape(x)), padded);
    }
    window->output[axis] = (padded - span) / window->stride[axis] + 1;
  }
  return WF_OK;
}

static bool is_within(int64_t value, int64_t least) { return value >= least && value <= INT32_MAX; }

bool wf_is_valid_window(const wf_window *window) {
  bool valid = window->rank >= 1 && window->rank <= WF_MAX_SPATIAL;
  for (int axis = 0; valid && axis < WF_MAX_SPATIAL; axis++) {
    int64_t size = window->size[axis], stride = window->stride[axis];
    int64_t dilation = window->dilation[axis], pad = window->pad_low[axis];
    int64_t input = window->input[axis], output = window->output[axis];
    if (axis >= window->rank) {
      valid = !(size | stride | dilation | pad | input | output);
    } else {
      valid = is_within(size, 1) && is_within(stride, 1) && is_within(dilation, 1) &&
              is_within(pad, -INT32_MAX) && input >= 0 && output >= 1 &&
              output <= (INT64_C(1) << 61) / stride;
    }
  }
  return valid;
}

bool wf_has_window_shape(wf_array a, const wf_window *window, const int64_t *spatial) {
  size_t rank = (size_t)window->rank;
  return a->ndim == window->rank + 2 &&
         wf_ints_equal((wf_ints){a->shape + 1, rank}, (wf_ints){spatial, rank});
}

wf_type wf_window_type(wf_dtype dtype, const wf_window *window, int64_t outer,
                       const int64_t *spatial, int64_t inner) {
  wf_type type = {dtype, (int)window->rank + 2, {outer}};
  for (int axis = 0; axis < window->rank; axis++) type.shape[1 + axis] = spatial[axis];
  type.shape[type.ndim - 1] = inner;
  return type;
}

wf_array wf_merge_examples(const wf_batch *batch, int input) {
  return wf_flatten(wf_batched_input(batch, input), .to = WF_INT(1));
}

wf_array wf_split_examples(const wf_batch *batch, wf_array merged) {
  wf_type type = wf_batched_type(batch->node, batch->length);
  return wf_reshape(merged, wf_type_shape(&type));
}
