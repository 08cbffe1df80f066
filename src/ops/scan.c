// The scan primitive, and the running totals that are built on it.
#include <math.h>

#include "ops/index.h"
#include "ops/order.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_scan_attributes *how = call->attributes;
  if (call->input_count != 1 || call->attribute_size != sizeof *how) {
    return wf_fail(WF_VALUE_ERROR, "[scan] takes one input and its attributes");
  }
  *result = wf_type_of(call->inputs[0]);
  int last_op = wf_dtype_is_float(result->dtype) ? WF_SCAN_LOGADDEXP : WF_SCAN_MIN;
  if (!wf_is_wide_real(result->dtype) || how->op < 0 || how->op > last_op || how->axis >= 0 ||
      how->axis < -result->ndim) {
    return wf_fail(WF_VALUE_ERROR, "[scan] op %d along axis %d does not suit %s %s", how->op,
                   how->axis, wf_dtype_name(result->dtype), WF_INTS_TEXT(wf_type_shape(result)));
  }
  return WF_OK;
}

// Axes in this file count from the end, as the primitive's does.
static wf_array flip_if(bool flips, wf_array a, int axis) {
  return flips ? wf_slice(a, .step = WF_INTS(-1), .axes = WF_AXES(axis)) : a;
}

static wf_slice_options every_other(const int64_t bounds[3]) {
  static const int64_t two = 2;
  return (wf_slice_options){
      sizeof(wf_slice_options), {&bounds[0], 1}, {&bounds[1], 1}, {&two, 1}, {&bounds[2], 1}};
}

// A scan in ordinary ops, which halves the axis at each level of the recursion. With `factors` it
// solves y[i] = combine(factors[i] * y[i - 1], x[i]).
static wf_array scan_by_pairs(wf_array (*combine)(wf_array, wf_array), wf_array x, wf_array factors,
                              int axis) {
  WF_PROPAGATE(x);
  if (wf_dim(x, axis) < 2) return x;
  const wf_slice_options left = every_other((int64_t[]){0, -1, axis}),
                         right = every_other((int64_t[]){1, INT64_MAX, axis}),
                         next = every_other((int64_t[]){2, INT64_MAX, axis});
  wf_array before = (wf_slice)(x, &left), pair_factors = NULL;
  if (factors) {
    before = wf_mul(before, (wf_slice)(factors, &right));
    pair_factors = wf_mul((wf_slice)(factors, &left), (wf_slice)(factors, &right));
  }
  wf_array pairs =
      scan_by_pairs(combine, combine(before, (wf_slice)(x, &right)), pair_factors, axis);
  before = wf_narrow(pairs, axis, 0, (wf_dim(x, axis) - 1) / 2);
  if (factors) before = wf_mul(before, (wf_slice)(factors, &next));
  wf_array rest = combine(before, (wf_slice)(x, &next));
  return (wf_slice_update)((wf_slice_update)(x, pairs, &right), rest, &next);
}

// `a` moved one place along the scan, behind `first`.
static wf_array delayed(wf_array a, wf_array first, int axis, bool reverse) {
  WF_PROPAGATE(a);
  wf_array head = wf_full_like(wf_narrow(a, axis, 0, 1), first);
  wf_array rest = wf_narrow(a, axis, reverse, wf_dim(a, axis) - 1);
  return wf_concatenate(WF_ARRAYS(reverse ? rest : head, reverse ? head : rest), axis);
}

// The cotangent of each running total, where `slopes` are theirs with respect to the one before.
static wf_array pull_back(wf_array d, wf_array slopes, const wf_scan_attributes *how) {
  bool back = !how->reverse;
  wf_array factors = flip_if(back, delayed(slopes, wf_weak_int(0), how->axis, back), how->axis);
  wf_array totals = scan_by_pairs(wf_add, flip_if(back, d, how->axis), factors, how->axis);
  return flip_if(back, totals, how->axis);
}

// exp(part - whole), where equal infinities give `at_infinity`.
static wf_array share_of(wf_array part, wf_array whole, double at_infinity) {
  wf_array undefined = wf_logical_and(wf_isinf(part), wf_equal(part, whole));
  return wf_where(undefined, at_infinity, wf_exp(wf_where(undefined, 0.0, wf_sub(part, whole))));
}

static wf_array scan(wf_scan_op op, wf_array a, int axis, bool reverse);

// Where along the axis each running extreme was last seen.
static wf_array winners(wf_array x, wf_array y, int axis, bool reverse) {
  wf_type line = {.ndim = x->ndim};
  int64_t length = wf_dim(x, axis);
  for (int i = 0; i < x->ndim; i++) line.shape[i] = i == x->ndim + axis ? length : 1;
  wf_array places = wf_reshape(wf_iota(length, WF_INT64), wf_type_shape(&line));
  wf_array leads = wf_logical_or(wf_equal(x, y), wf_isnan(x));
  return scan(reverse ? WF_SCAN_MIN : WF_SCAN_MAX,
              wf_where(leads, places, reverse ? length - 1 : 0), axis, reverse);
}

static wf_array vjp(wf_array y, wf_array d, int input) {
  const wf_scan_attributes *how = y->attributes;
  wf_array x = y->inputs[input];
  if (x->size == 0) return NULL;
  switch (how->op) {
  case WF_SCAN_SUM: return scan(WF_SCAN_SUM, d, how->axis, !how->reverse);
  case WF_SCAN_PROD:
    return wf_mul(pull_back(d, x, how), delayed(y, wf_weak_int(1), how->axis, how->reverse));
  case WF_SCAN_LOGADDEXP: {
    wf_array before = delayed(y, wf_weak_float(-INFINITY), how->axis, how->reverse);
    return wf_mul(pull_back(d, share_of(before, y, 0), how), share_of(x, y, 1));
  }
  default:
    return wf_scatter_checked(WF_SCATTER_ADD, wf_zeros_like(x),
                              winners(x, y, how->axis, how->reverse), d, x->ndim + how->axis);
  }
}

const wf_primitive wf_scan_primitive = {.name = "scan",
                                        .role = WF_ROLE_KERNEL,
                                        .kernel = WF_KERNEL_SCAN,
                                        .dense = true,
                                        .batches = true,
                                        .infer = infer,
                                        .vjp = vjp};

// The inclusive scan, in the wide dtype of `a`.
static wf_array scan(wf_scan_op op, wf_array a, int axis, bool reverse) {
  static wf_array (*const combines[])(wf_array, wf_array) = {wf_add, wf_mul, wf_maximum, wf_minimum,
                                                             wf_logaddexp};
  WF_PROPAGATE(a);
  if (a->dtype == WF_COMPLEX64 && op == WF_SCAN_SUM) {
    return wf_make_complex(scan(op, wf_real(a), axis, reverse),
                           scan(op, wf_imag(a), axis, reverse));
  }
  if (a->dtype == WF_COMPLEX64) {
    wf_array totals = scan_by_pairs(combines[op], flip_if(reverse, a, axis), NULL, axis);
    return wf_contiguous(flip_if(reverse, totals, axis));
  }
  wf_scan_attributes how = {op, axis, reverse};
  wf_array wide = wf_contiguous(wf_astype(a, wf_wide_dtype(a->dtype)));
  return wf_apply(&wf_scan_primitive, &how, sizeof how, &wide, 1);
}

// The result over no elements. A cast to an integer saturates.
static wf_array identity(wf_scan_op op, wf_dtype dtype) {
  static const double values[] = {0, 1, -INFINITY, INFINITY, -INFINITY};
  bool is_extreme = op == WF_SCAN_MAX || op == WF_SCAN_MIN;
  double real = dtype == WF_BOOL ? values[op] > 0 : values[op];
  if (dtype != WF_COMPLEX64) return wf_scalar(real, dtype);
  return wf_weak_complex(real, is_extreme ? real : 0);
}

static wf_array run(const char *name, wf_scan_op op, wf_array a, const wf_scan_options *options) {
  WF_PROPAGATE(a);
  wf_scan_options given;
  wf_copy_options(&given, sizeof given, options);
  int axis = 0;
  if (given.axis.is_set && wf_resolve_axis(name, given.axis.value, a->ndim, &axis)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  if (!given.axis.is_set) a = wf_flatten(a);
  if (given.dtype) a = wf_astype(a, given.dtype);
  if (wf_failed(a)) return wf_escape(a);
  axis -= a->ndim;
  wf_dtype dtype = a->dtype;
  if (op == WF_SCAN_SUM && dtype == WF_BOOL && !given.dtype) dtype = WF_INT32;
  if (op == WF_SCAN_LOGADDEXP) dtype = wf_inexact_dtype(dtype);
  if (a->size == 0) return wf_escape(wf_astype(a, dtype));
  wf_array y = wf_astype(scan(op, wf_astype(a, dtype), axis, given.reverse), dtype);
  return wf_escape(given.exclusive ? delayed(y, identity(op, dtype), axis, given.reverse) : y);
}

wf_array(wf_cumsum)(wf_array a, const wf_scan_options *options) {
  return run("cumsum", WF_SCAN_SUM, a, options);
}

wf_array(wf_cumprod)(wf_array a, const wf_scan_options *options) {
  return run("cumprod", WF_SCAN_PROD, a, options);
}

wf_array(wf_cummax)(wf_array a, const wf_scan_options *options) {
  return run("cummax", WF_SCAN_MAX, a, options);
}

wf_array(wf_cummin)(wf_array a, const wf_scan_options *options) {
  return run("cummin", WF_SCAN_MIN, a, options);
}

wf_array(wf_logcumsumexp)(wf_array a, const wf_scan_options *options) {
  return run("logcumsumexp", WF_SCAN_LOGADDEXP, a, options);
}
