// The sort primitive, and the ops that order or select by rank.
//
// The kernel moves no indices. To find them, each is packed below its element's 32-bit key, which
// also makes the order stable.
#include <inttypes.h>
#include <math.h>

#include "ops/index.h"
#include "ops/map.h"
#include "ops/order.h"

static wf_array float_keys(wf_array a) {
  bool is_long = a->dtype == WF_FLOAT64;
  int64_t highest = is_long ? INT64_MAX : INT32_MAX;
  wf_array bits = wf_bitcast(a, is_long ? WF_INT64 : WF_INT32);
  wf_array magnitude = wf_bitwise_and(bits, highest);
  return wf_where(wf_isnan(a), highest, wf_where(wf_less(bits, 0), wf_neg(magnitude), magnitude));
}

// `low` is an int64 that fits uint32.
static wf_array join_halves(wf_array high, wf_array low) {
  return wf_bitwise_or(wf_left_shift(wf_astype(high, WF_INT64), 32), low);
}

static wf_array complex_keys(wf_array a) {
  wf_array re = wf_real(a), im = wf_imag(a), re_keys = float_keys(re);
  wf_array half_nan = wf_logical_and(wf_isnan(im), wf_logical_not(wf_isnan(re)));
  wf_array low = wf_astype(wf_where(half_nan, re_keys, float_keys(im)), WF_INT64);
  return join_halves(wf_where(half_nan, INT32_MAX - 1, re_keys), wf_sub(low, INT32_MIN));
}

wf_array wf_order_keys(wf_array a) {
  WF_PROPAGATE(a);
  switch (a->dtype) {
  case WF_COMPLEX64: return complex_keys(a);
  case WF_UINT32: return wf_bitwise_xor(wf_astype(a, WF_INT32), INT32_MIN);
  case WF_UINT64: return wf_bitwise_xor(wf_astype(a, WF_INT64), INT64_MIN);
  case WF_INT64: return a;
  default:
    return wf_dtype_is_float(a->dtype) ? float_keys(wf_as_wide_float(a)) : wf_astype(a, WF_INT32);
  }
}

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_sort_attributes *places = call->attributes;
  if (call->input_count != 1 || call->attribute_size != sizeof *places) {
    return wf_fail(WF_VALUE_ERROR, "[sort] takes one input and its attributes");
  }
  *result = wf_type_of(call->inputs[0]);
  if (!wf_is_wide_real(result->dtype) || result->ndim == 0 || places->first < 0 ||
      places->first > places->last || places->last >= result->shape[result->ndim - 1]) {
    return wf_fail(WF_VALUE_ERROR, "[sort] cannot fill places %" PRId64 " to %" PRId64 " of %s %s",
                   places->first, places->last, wf_dtype_name(result->dtype),
                   WF_INTS_TEXT(wf_type_shape(result)));
  }
  return WF_OK;
}

static wf_array indices_of_rows(wf_array a, wf_sort_attributes places);

// Ops read only the places that they asked for, so the order of the others does not matter.
static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  wf_array x = node->inputs[input];
  wf_array order = indices_of_rows(x, *(const wf_sort_attributes *)node->attributes);
  return wf_put_distinct(wf_zeros_like(x), order, cotangent, x->ndim - 1);
}

const wf_primitive wf_sort_primitive = {.name = "sort",
                                        .role = WF_ROLE_KERNEL,
                                        .kernel = WF_KERNEL_SORT,
                                        .dense = true,
                                        .batches = true,
                                        .infer = infer,
                                        .vjp = vjp};

static wf_array sort_kernel(wf_array a, wf_sort_attributes places) {
  a = wf_contiguous(a);
  return wf_apply(&wf_sort_primitive, &places, sizeof places, &a, 1);
}

static wf_array indices_by_half(wf_array keys, wf_sort_attributes places) {
  wf_array packed = join_halves(keys, wf_iota(wf_dim(keys, -1), WF_INT64));
  return wf_bitwise_and(sort_kernel(packed, places), UINT32_MAX);
}

// These three order the last axis of an array that is not empty. The first gives int64.
static wf_array indices_of_rows(wf_array a, wf_sort_attributes places) {
  wf_array keys = wf_order_keys(a);
  WF_PROPAGATE(keys);
  if (keys->dtype == WF_INT32) return indices_by_half(keys, places);
  // The low halves first, and then the high ones, whose ties keep that order.
  int axis = a->ndim - 1;
  wf_array order = indices_by_half(wf_bitwise_xor(wf_astype(keys, WF_INT32), INT32_MIN),
                                   (wf_sort_attributes){0, a->shape[axis] - 1});
  wf_array high = wf_right_shift(wf_gather_checked(keys, order, axis), 32);
  return wf_gather_checked(order, indices_by_half(high, places), axis);
}

static wf_array permuted_rows(wf_array a, wf_sort_attributes places) {
  WF_PROPAGATE(a);
  return wf_gather_checked(a, indices_of_rows(a, places), a->ndim - 1);
}

static wf_array sorted_rows(wf_array a, wf_sort_attributes places) {
  WF_PROPAGATE(a);
  if (a->dtype == WF_COMPLEX64) return permuted_rows(a, places);
  return sort_kernel(wf_astype(a, wf_wide_dtype(a->dtype)), places);
}

static wf_status check_length(const char *op, int64_t length) {
  if (length - 1 <= UINT32_MAX) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] uint32 cannot index %" PRId64 " elements", op, length);
}

typedef enum extent { WHOLE, AROUND_KTH, LAST_K } extent;

static wf_status find_places(const char *op, extent which, int64_t k, int64_t length,
                             wf_sort_attributes *places) {
  if (which == AROUND_KTH ? k < -length || k >= length : k < 0 || k > length) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %s is %" PRId64 ", but the axis has length %" PRId64, op,
                   which == AROUND_KTH ? "kth" : "k", k, length);
  }
  places->first = which == WHOLE ? 0 : which == LAST_K ? length - k : k < 0 ? k + length : k;
  places->last = which == AROUND_KTH ? places->first : length - 1;
  return check_length(op, length);
}

static wf_array run(const char *op, wf_array (*order)(wf_array, wf_sort_attributes), extent which,
                    wf_array a, int64_t k, const wf_sort_options *options) {
  WF_PROPAGATE(a);
  wf_sort_options given;
  wf_copy_options(&given, sizeof given, options);
  int axis;
  wf_sort_attributes places = {0};
  if (wf_resolve_axis(op, given.axis.is_set ? given.axis.value : -1, a->ndim, &axis) ||
      find_places(op, which, k, a->shape[axis], &places)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_array rows = wf_swapaxes(a, axis, -1);
  if (a->size > 0 && places.first <= places.last) rows = order(rows, places);
  if (which == LAST_K) rows = wf_narrow(rows, -1, places.first, k);
  wf_dtype dtype = order == indices_of_rows ? WF_UINT32 : a->dtype;
  return wf_escape(wf_contiguous(wf_astype(wf_swapaxes(rows, axis, -1), dtype)));
}

wf_array(wf_sort)(wf_array a, const wf_sort_options *options) {
  return run("sort", sorted_rows, WHOLE, a, 0, options);
}

wf_array(wf_argsort)(wf_array a, const wf_sort_options *options) {
  return run("argsort", indices_of_rows, WHOLE, a, 0, options);
}

wf_array(wf_partition)(wf_array a, int64_t kth, const wf_sort_options *options) {
  return run("partition", permuted_rows, AROUND_KTH, a, kth, options);
}

wf_array(wf_argpartition)(wf_array a, int64_t kth, const wf_sort_options *options) {
  return run("argpartition", indices_of_rows, AROUND_KTH, a, kth, options);
}

wf_array(wf_topk)(wf_array a, int64_t k, const wf_sort_options *options) {
  return run("topk", sorted_rows, LAST_K, a, k, options);
}

wf_array(wf_argtopk)(wf_array a, int64_t k, const wf_sort_options *options) {
  return run("argtopk", indices_of_rows, LAST_K, a, k, options);
}

// Halving first keeps a sum from overflowing, but rounds subnormal numbers.
static wf_array midpoint(wf_array a, wf_array b) {
  wf_array sum = wf_add(a, b);
  return wf_where(wf_isinf(sum), wf_add(wf_mul(a, 0.5), wf_mul(b, 0.5)), wf_mul(sum, 0.5));
}

static wf_array median_of_rows(wf_array rows) {
  WF_PROPAGATE(rows);
  int64_t length = wf_dim(rows, -1);
  wf_sort_attributes middle = {(length - 1) / 2, length / 2};
  wf_array sorted = sorted_rows(rows, middle);
  WF_PROPAGATE(sorted);
  wf_array y = wf_as_wide_float(sorted);
  y = wf_narrow(y, -1, middle.first, middle.last - middle.first + 1);
  if (length % 2 == 0) y = midpoint(wf_narrow(y, -1, 0, 1), wf_narrow(y, -1, 1, 1));
  if (!wf_is_inexact(rows->dtype)) return y;
  return wf_where(wf_any(wf_isnan(rows), .axes = WF_AXES(-1), .keepdims = true), NAN, y);
}

wf_array(wf_median)(wf_array a, const wf_reduce_options *options) {
  WF_PROPAGATE(a);
  wf_reduce_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  if (wf_resolve_axes("median", given.axes, a->ndim, &axes)) return wf_last_error_array();
  wf_type order = {0}, result = {0};
  int64_t length = wf_count_along(a, axes);
  for (int axis = 0; axis < a->ndim; axis++) {
    bool stays = !(axes >> axis & 1);
    if (stays) order.shape[order.ndim++] = axis;
    if (stays || given.keepdims) result.shape[result.ndim++] = stays ? a->shape[axis] : 1;
  }
  for (int axis = 0; axis < a->ndim; axis++) {
    if (axes >> axis & 1) order.shape[order.ndim++] = axis;
  }
  if (length == 0) {
    return wf_error_array(WF_VALUE_ERROR, "[median] shape %s has no elements to choose from",
                          WF_INTS_TEXT(wf_shape(a)));
  }
  if (check_length("median", length)) return wf_last_error_array();
  WF_SCOPE;
  wf_array rows = wf_reshape(wf_transpose(a, .axes = wf_type_shape(&order)),
                             WF_SHAPE(a->size / length, length));
  wf_array y = wf_astype(median_of_rows(rows), wf_inexact_dtype(a->dtype));
  return wf_escape(wf_reshape(y, wf_type_shape(&result)));
}
