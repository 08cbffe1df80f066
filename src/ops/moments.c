// Counts, variances and differences along axes.
#include <inttypes.h>
#include <math.h>

#include "ops/ops.h"

wf_array(wf_number_of_elements)(wf_array a, const wf_count_options *options) {
  const char *op = "number_of_elements";
  WF_PROPAGATE(a);
  wf_count_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  wf_type type;
  if (wf_resolve_axes(op, given.axes, a->ndim, &axes) ||
      wf_make_type(op, given.dtype ? given.dtype : WF_INT32, WF_SHAPE(), &type)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_array count = wf_weak_int(wf_count_along(a, given.inverted ? ~axes : axes));
  return wf_escape(wf_failed(count) ? count : wf_settle_weak(op, count, type.dtype));
}

wf_array(wf_count_nonzero)(wf_array a, const wf_reduce_options *options) {
  WF_PROPAGATE(a);
  wf_reduce_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  if (wf_resolve_axes("count_nonzero", given.axes, a->ndim, &axes)) return wf_last_error_array();
  wf_dtype dtype = wf_count_along(a, axes) <= INT32_MAX ? WF_INT32 : WF_INT64;
  WF_SCOPE;
  return wf_escape((wf_sum)(wf_astype(wf_astype(a, WF_BOOL), dtype), options));
}

// Two passes in a wide float, since the mean of the squares would cancel.
static wf_array variance(const char *op, wf_array a, const wf_variance_options *options) {
  WF_PROPAGATE(a);
  wf_variance_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  if (wf_resolve_axes(op, given.axes, a->ndim, &axes)) return wf_last_error_array();
  wf_array wide = wf_as_wide_float(a);
  wf_array gaps = wf_sub(wide, wf_mean(wide, .axes = given.axes, .keepdims = true));
  wf_array squares = wf_square(wf_real(gaps));
  if (a->dtype == WF_COMPLEX64) squares = wf_add(squares, wf_square(wf_imag(gaps)));
  return wf_div(wf_sum(squares, .axes = given.axes, .keepdims = given.keepdims),
                fmax((double)wf_count_along(a, axes) - given.ddof, 0));
}

static wf_array round_like(wf_array result, wf_array a) {
  return wf_dtype_is_float(wf_dtype_of(a)) ? wf_astype(result, a->dtype) : result;
}

wf_array(wf_var)(wf_array a, const wf_variance_options *options) {
  WF_SCOPE;
  return wf_escape(round_like(variance("var", a, options), a));
}

wf_array(wf_std)(wf_array a, const wf_variance_options *options) {
  WF_SCOPE;
  // The root's slope at zero is infinite, and would make the gradient of equal elements NaN.
  wf_array square = variance("std", a, options), is_zero = wf_equal(square, 0);
  wf_array root = wf_where(is_zero, 0.0, wf_sqrt(wf_where(is_zero, 1.0, square)));
  return wf_escape(round_like(root, a));
}

wf_array(wf_diff)(wf_array a, const wf_diff_options *options) {
  WF_PROPAGATE(a);
  wf_diff_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t order = given.order.is_set ? given.order.value : 1;
  if (order < 0) {
    return wf_error_array(WF_VALUE_ERROR, "[diff] the order %" PRId64 " is negative", order);
  }
  int axis;
  if (wf_resolve_axis("diff", given.axis.is_set ? given.axis.value : -1, a->ndim, &axis)) {
    return wf_last_error_array();
  }
  if (order >= a->shape[axis]) return wf_narrow(a, axis, 0, 0);
  WF_SCOPE;
  wf_array result = order > 1 && wf_dtype_is_float(a->dtype) ? wf_as_wide_float(a) : a;
  for (int64_t taken = 1; taken <= order && !wf_failed(result); taken++) {
    int64_t length = a->shape[axis] - taken;
    wf_array later = wf_narrow(result, axis, 1, length),
             earlier = wf_narrow(result, axis, 0, length);
    result = a->dtype == WF_BOOL ? wf_not_equal(later, earlier) : wf_sub(later, earlier);
  }
  return wf_escape(wf_astype(result, a->dtype));
}
