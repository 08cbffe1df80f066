// Padding with a constant, or with an array's own edges or mirror images.
#include <inttypes.h>

#include "base/util.h"
#include "ops/ops.h"

typedef struct margins {
  int64_t before[WF_MAX_NDIM], after[WF_MAX_NDIM];
} margins;

// Sets a width for each of `axes`, which have been checked.
static wf_status read_widths(const char *name, wf_ints given, wf_ints axes, int ndim,
                             int64_t *widths) {
  size_t count = axes.items ? axes.count : (size_t)ndim;
  if (!given.items) return WF_OK;
  if (given.count != 1 && given.count != count) {
    return wf_fail(WF_VALUE_ERROR, "[pad] .%s needs 1 or %zu widths, not %zu", name, count,
                   given.count);
  }
  for (size_t i = 0; i < count; i++) {
    int64_t axis = axes.items ? axes.items[i] : (int64_t)i;
    int64_t width = given.items[given.count == 1 ? 0 : i];
    if (width < 0 || width >> 61) {
      return wf_fail(WF_VALUE_ERROR, "[pad] a width must be from 0 to 2^61 - 1, not %" PRId64,
                     width);
    }
    widths[axis < 0 ? axis + ndim : axis] = width;
  }
  return WF_OK;
}

static wf_array pad_with_constant(wf_array a, const margins *widths, wf_array value) {
  WF_PROPAGATE(value);
  if (value->size != 1) {
    return wf_error_array(WF_VALUE_ERROR, "[pad] the value must be one element, not shape %s",
                          WF_INTS_TEXT(wf_shape(value)));
  }
  wf_type type = wf_type_of(a);
  int64_t stop[WF_MAX_NDIM];
  for (int axis = 0; axis < a->ndim; axis++) {
    stop[axis] = widths->before[axis] + a->shape[axis];
    type.shape[axis] = stop[axis] + widths->after[axis];
  }
  value = wf_reshape(wf_convert("pad", value, a->dtype), WF_SHAPE());
  wf_array background = wf_copy(wf_broadcast_for("pad", value, wf_type_shape(&type)));
  size_t ndim = (size_t)a->ndim;
  return wf_slice_update(background, a, .start = {widths->before, ndim}, .stop = {stop, ndim});
}

static wf_array reversed(wf_array a, int axis) { return wf_flip(a, .axes = WF_AXES(axis)); }

// The `width` elements that follow the end of an axis, which is not empty.
static wf_array continuation(wf_array a, int axis, int64_t width, wf_pad_mode mode) {
  WF_PROPAGATE(a);
  wf_type type = wf_type_of(a);
  int64_t length = a->shape[axis];
  if (mode == WF_PAD_EDGE || length == 1) {
    type.shape[axis] = width;
    return wf_broadcast_for("pad", wf_narrow(a, axis, length - 1, 1), wf_type_shape(&type));
  }
  int64_t skipped = mode == WF_PAD_REFLECT, run = length - skipped;
  wf_array images = wf_narrow(reversed(a, axis), axis, skipped, run);
  if (width > run) {
    for (int i = 0; i < a->ndim; i++) type.shape[i] = i == axis ? wf_ceil_div(width, 2 * run) : 1;
    wf_array period = wf_concatenate(WF_ARRAYS(images, wf_narrow(a, axis, skipped, run)), axis);
    images = wf_tile(period, wf_type_shape(&type));
  }
  return wf_narrow(images, axis, 0, width);
}

static wf_array pad_with_itself(wf_array a, const margins *widths, wf_pad_mode mode) {
  wf_array padded = a;
  for (int axis = 0; axis < a->ndim; axis++) {
    int64_t before = widths->before[axis], after = widths->after[axis];
    if (before == 0 && after == 0) continue;
    if (a->shape[axis] == 0) {
      return wf_error_array(WF_VALUE_ERROR, "[pad] only a constant can extend axis %d of shape %s",
                            axis, WF_INTS_TEXT(wf_shape(a)));
    }
    wf_array head = reversed(continuation(reversed(padded, axis), axis, before, mode), axis);
    padded = wf_concatenate(WF_ARRAYS(head, padded, continuation(padded, axis, after, mode)), axis);
  }
  return padded;
}

wf_array(wf_pad)(wf_array a, const wf_pad_options *options) {
  WF_PROPAGATE(a);
  wf_pad_options given;
  wf_copy_options(&given, sizeof given, options);
  if ((unsigned)given.mode > WF_PAD_SYMMETRIC) {
    return wf_error_array(WF_VALUE_ERROR, "[pad] %d is no mode", (int)given.mode);
  }
  uint32_t axes;
  margins widths = {0};
  if (wf_resolve_axes("pad", given.axes, a->ndim, &axes) ||
      read_widths("before", given.before, given.axes, a->ndim, widths.before) ||
      read_widths("after", given.after, given.axes, a->ndim, widths.after)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  if (given.mode != WF_PAD_CONSTANT) return wf_escape(pad_with_itself(a, &widths, given.mode));
  return wf_escape(pad_with_constant(a, &widths, given.value ? given.value : wf_zero(a->dtype)));
}
