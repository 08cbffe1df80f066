// Norms of vectors and matrices, and the cross product.
#include <inttypes.h>
#include <math.h>

#include "ops/linalg.h"

// These keep the axes that they reduce.

static wf_array total(wf_array a, wf_ints axes) {
  return wf_sum(a, .axes = axes, .keepdims = true);
}

// The greatest of some magnitudes, which is 0 if there are none; for a negative order, the least.
static wf_array extreme(wf_array a, int axis, double order) {
  WF_PROPAGATE(a);
  if (order < 0) return wf_min(a, .axes = WF_AXES(axis), .keepdims = true);
  if (wf_dim(a, axis) == 0) return total(a, WF_AXES(axis));
  return wf_max(a, .axes = WF_AXES(axis), .keepdims = true);
}

// A power whose slope at zero is zero, where wf_power's may be infinite.
static wf_array power(wf_array a, double exponent) {
  wf_array is_zero = wf_equal(a, 0), base = wf_where(is_zero, 1, a);
  return wf_where(is_zero, exponent > 0 ? 0.0 : (double)INFINITY,
                  exponent == 0.5 ? wf_sqrt(base) : wf_power(base, exponent));
}

static wf_array euclidean(wf_array a, wf_ints axes) {
  wf_array squares = wf_dtype_of(a) == WF_COMPLEX64
                         ? wf_add(wf_square(wf_real(a)), wf_square(wf_imag(a)))
                         : wf_square(a);
  return power(total(squares, axes), 0.5);
}

// High powers of ordinary numbers overflow, so they are taken relative to the size that dominates.
// The norm is the same for any unit, which therefore needs no gradient.
static wf_array power_norm(wf_array sizes, int axis, double order) {
  WF_PROPAGATE(sizes);
  wf_array unit = wf_scalar(1, sizes->dtype);
  if (fabs(order) > 1 && sizes->shape[axis] > 0) {
    wf_array dominant = extreme(wf_stop_gradient(sizes), axis, order);
    unit = wf_where(wf_logical_and(dominant, wf_isfinite(dominant)), dominant, unit);
  }
  return wf_mul(unit, power(total(power(wf_div(sizes, unit), order), WF_AXES(axis)), 1 / order));
}

static wf_array vector_norm(wf_array a, int axis, double order) {
  if (order == 2) return euclidean(a, WF_AXES(axis));
  wf_array sizes = wf_abs(a);
  if (isinf(order)) return extreme(sizes, axis, order);
  if (order == 0) sizes = wf_astype(wf_not_equal(sizes, 0), wf_dtype_of(sizes));
  if (order == 0 || order == 1) return total(sizes, WF_AXES(axis));
  return power_norm(sizes, axis, order);
}

static wf_array singular_norm(wf_array a, int rows, int columns,
                              const wf_linalg_norm_options *given) {
  WF_PROPAGATE(a);
  int64_t axes[WF_MAX_NDIM];
  size_t count = 0;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (axis != rows && axis != columns) axes[count++] = axis;
  }
  axes[count++] = rows;
  axes[count++] = columns;
  wf_array s = wf_linalg_svdvals(wf_transpose(a, .axes = {axes, count}));
  wf_array result = given->nuclear ? total(s, WF_AXES(-1)) : extreme(s, -1, given->order.value);
  // At zero, the gradient would be made of arbitrary singular vectors.
  return wf_where(wf_equal(result, 0), 0.0, result);
}

static wf_array matrix_norm(wf_array a, int rows, int columns,
                            const wf_linalg_norm_options *given) {
  double order = given->order.value;
  if (given->nuclear || fabs(order) == 2) return singular_norm(a, rows, columns, given);
  if (fabs(order) == 1) return extreme(total(wf_abs(a), WF_AXES(rows)), columns, order);
  if (isinf(order)) return extreme(total(wf_abs(a), WF_AXES(columns)), rows, order);
  return wf_error_array(WF_VALUE_ERROR,
                        "[norm] a matrix has orders 1, 2, infinity and their negatives, not %g",
                        order);
}

static wf_array norm(wf_array a, const wf_linalg_norm_options *given) {
  WF_PROPAGATE(a);
  if (!given->order.is_set && !given->nuclear) return euclidean(a, given->axes);
  size_t count = given->axes.items ? given->axes.count : (size_t)a->ndim;
  if (given->order.is_set && (given->nuclear || isnan(given->order.value))) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[norm] an order must be a number, and not `nuclear` too");
  }
  if (count != 2 && (count != 1 || given->nuclear)) {
    return wf_error_array(
        WF_VALUE_ERROR, "[norm] %s axes, not %zu",
        given->nuclear ? "the nuclear norm needs two" : "an order needs one or two", count);
  }
  int axes[2] = {0, 1};
  for (size_t i = 0; given->axes.items && i < count; i++)
    axes[i] = (int)(given->axes.items[i] + a->ndim) % a->ndim;
  return count == 1 ? vector_norm(a, axes[0], given->order.value)
                    : matrix_norm(a, axes[0], axes[1], given);
}

wf_array(wf_linalg_norm)(wf_array a, const wf_linalg_norm_options *options) {
  WF_PROPAGATE(a);
  wf_linalg_norm_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t reduced;
  if (wf_resolve_axes("norm", given.axes, a->ndim, &reduced)) return wf_last_error_array();
  wf_type type = {0};
  for (int axis = 0; axis < a->ndim; axis++) {
    if (!(reduced >> axis & 1))
      type.shape[type.ndim++] = a->shape[axis];
    else if (given.keepdims)
      type.shape[type.ndim++] = 1;
  }
  WF_SCOPE;
  wf_array result = wf_reshape(norm(wf_as_wide_float(a), &given), wf_type_shape(&type));
  return wf_escape(wf_matrix_result(result, a->dtype));
}

// The three elements of a's vectors, each without that axis.
static wf_status components(wf_array a, int64_t given_axis, wf_dtype dtype, wf_array *parts) {
  int axis;
  if (wf_resolve_axis("cross", given_axis, a->ndim, &axis)) return wf_last_status();
  int64_t length = a->shape[axis];
  if (length != 2 && length != 3) {
    return wf_fail(WF_VALUE_ERROR, "[cross] vectors have length 2 or 3, not %" PRId64, length);
  }
  wf_array wide = wf_astype(a, dtype);
  for (int i = 0; i < 3; i++) {
    parts[i] = i < length ? wf_squeeze(wf_narrow(wide, axis, i, 1), .axes = WF_AXES(axis))
                          : wf_zeros_like(parts[0]);
  }
  return WF_OK;
}

wf_array(wf_linalg_cross)(wf_array a, wf_array b, const wf_cross_options *options) {
  WF_PROPAGATE(a, b);
  wf_cross_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t axis = given.axis.is_set ? given.axis.value : -1;
  wf_dtype dtype = wf_promote_types(a->dtype, b->dtype);
  if (dtype == WF_BOOL) return wf_refuse_dtype("cross", "numbers", dtype);
  WF_SCOPE;
  wf_array x[3] = {0}, y[3] = {0}, z[3];
  if (components(a, axis, wf_wide_dtype(dtype), x) ||
      components(b, axis, wf_wide_dtype(dtype), y)) {
    return wf_escape(wf_last_error_array());
  }
  wf_array failure = wf_broadcast_failure("cross", WF_ARRAYS(x[0], y[0]));
  if (failure) return wf_escape(failure);
  for (int i = 0; i < 3; i++) {
    int next = (i + 1) % 3, last = (i + 2) % 3;
    z[i] = wf_astype(wf_sub(wf_mul(x[next], y[last]), wf_mul(x[last], y[next])), dtype);
  }
  return wf_escape(wf_stack(z, 3, (int)axis));
}
