// The reduce primitive, and the reductions that are built directly on it.
#include <inttypes.h>
#include <math.h>

#include "ops/ops.h"

static bool has_axis(uint32_t axes, int axis) { return axes >> axis & 1; }

static wf_type reduced_type(wf_array a, uint32_t axes, bool keepdims) {
  wf_type type = {.dtype = a->dtype};
  for (int axis = 0; axis < a->ndim; axis++) {
    if (!has_axis(axes, axis)) {
      type.shape[type.ndim++] = a->shape[axis];
    } else if (keepdims) {
      type.shape[type.ndim++] = 1;
    }
  }
  return type;
}

// `result`, a reduction of `a`, with or without its axes of length 1.
static wf_array reshape_result(wf_array result, wf_array a, uint32_t axes, bool keepdims) {
  wf_type type = reduced_type(a, axes, keepdims);
  return wf_reshape(result, wf_type_shape(&type));
}

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_reduce_attributes *how = call->attributes;
  *result = reduced_type(call->inputs[0], how->axes, how->keepdims);
  if (how->op == WF_REDUCE_ARGMAX || how->op == WF_REDUCE_ARGMIN) result->dtype = WF_UINT32;
  return WF_OK;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input);

static wf_array vmap(const wf_batch *batch) {
  wf_reduce_attributes how = *(const wf_reduce_attributes *)batch->node->attributes;
  how.axes <<= 1;
  return wf_apply(batch->node->primitive, &how, sizeof how, batch->inputs, 1);
}

static bool check(const wf_call *call) {
  const wf_reduce_attributes *how = call->attributes;
  if (!wf_call_has(call, 1, sizeof *how)) return false;
  wf_array a = call->inputs[0];
  if (wf_wide_dtype(a->dtype) != a->dtype || a->dtype == WF_COMPLEX64 || how->axes >> a->ndim) {
    return false;
  }
  int64_t count = wf_count_along(a, how->axes);
  switch (how->op) {
  case WF_REDUCE_SUM:
  case WF_REDUCE_PROD: return count != 1;
  case WF_REDUCE_MAX:
  case WF_REDUCE_MIN: return count > 1;
  case WF_REDUCE_ARGMAX:
  case WF_REDUCE_ARGMIN:
    return __builtin_popcount(how->axes) == 1 && count > 0 && count - 1 <= UINT32_MAX;
  default: return false;
  }
}

const wf_primitive wf_reduce_primitive = {.name = "reduce",
                                          .role = WF_ROLE_REDUCE,
                                          .kernel = WF_KERNEL_REDUCE,
                                          .check = check,
                                          .infer = infer,
                                          .vjp = vjp,
                                          .vmap = vmap};

// Reduces a real array, giving its wide dtype, or uint32 for an index.
static wf_array reduce(wf_reduce_op op, wf_array a, uint32_t axes, bool keepdims) {
  WF_PROPAGATE(a);
  wf_array wide = wf_astype(a, wf_wide_dtype(a->dtype));
  bool gives_index = op == WF_REDUCE_ARGMAX || op == WF_REDUCE_ARGMIN;
  if (!gives_index && wf_count_along(a, axes) == 1) return reshape_result(wide, a, axes, keepdims);
  wf_reduce_attributes how = {.op = op, .axes = axes, .keepdims = keepdims};
  return wf_apply(&wf_reduce_primitive, &how, sizeof how, &wide, 1);
}

// One level of a product tree: the two halves of an axis, and the element that is left over.
typedef struct halves {
  int axis;
  wf_array left, right;
  wf_array folded;  // left * right, and then the odd element
} halves;

// False when none of `axes` is longer than 1.
static bool fold(wf_array x, uint32_t axes, halves *level) {
  int axis = 0;
  while (axis < x->ndim && !(has_axis(axes, axis) && x->shape[axis] > 1)) axis++;
  if (axis == x->ndim) return false;
  int64_t half = x->shape[axis] / 2;
  wf_array left = wf_narrow(x, axis, 0, half), right = wf_narrow(x, axis, half, half);
  wf_array folded = wf_mul(left, right);
  if (x->shape[axis] % 2) {
    folded = wf_concatenate(WF_ARRAYS(folded, wf_narrow(x, axis, 2 * half, 1)), axis);
  }
  *level = (halves){axis, left, right, folded};
  return true;
}

// `d` times the product of all the other elements. A tree needs no division, so it is exact at
// zeros, to any order. The recursion is as deep as the tree.
static wf_array times_others(wf_array d, wf_array x, uint32_t axes) {
  WF_PROPAGATE(x);
  halves level;
  if (!fold(x, axes, &level)) return d;
  int64_t length = x->shape[level.axis];
  wf_array outer = times_others(d, level.folded, axes);
  wf_array pairs = wf_narrow(outer, level.axis, 0, length / 2);
  const wf_array pieces[] = {wf_mul(pairs, level.right), wf_mul(pairs, level.left),
                             wf_narrow(outer, level.axis, length / 2, length % 2)};
  return wf_concatenate(pieces, length % 2 ? 3 : 2, level.axis);
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  const wf_reduce_attributes *how = node->attributes;
  wf_array x = node->inputs[input];
  if (x->size == 0) return NULL;
  wf_array d = node->ndim ? reshape_result(cotangent, x, how->axes, true) : cotangent;
  if (how->op == WF_REDUCE_SUM) return wf_broadcast_to(d, wf_shape(x));
  if (how->op == WF_REDUCE_PROD) {
    return times_others(reshape_result(d, x, how->axes, true), x, how->axes);
  }
  wf_array wins = wf_logical_or(wf_equal(x, reshape_result(node, x, how->axes, true)), wf_isnan(x));
  return wf_where(wins, wf_div(d, reduce(WF_REDUCE_SUM, wins, how->axes, true)), 0.0);
}

typedef wf_array (*reduction)(wf_array a, uint32_t axes, bool keepdims);

// Checks the arguments of the public op `name`, and runs `body` in a scope.
static wf_array run(const char *name, reduction body, wf_array a,
                    const wf_reduce_options *options) {
  WF_PROPAGATE(a);
  wf_reduce_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  if (wf_resolve_axes(name, given.axes, a->ndim, &axes)) return wf_last_error_array();
  WF_SCOPE;
  return wf_escape(body(a, axes, given.keepdims));
}

// Integer totals stay wide; floats are rounded back.
static wf_array total(wf_reduce_op op, wf_array a, uint32_t axes, bool keepdims) {
  wf_array result = reduce(op, a, axes, keepdims);
  return wf_dtype_is_float(a->dtype) ? wf_astype(result, a->dtype) : result;
}

static wf_array sum(wf_array a, uint32_t axes, bool keepdims) {
  if (a->dtype != WF_COMPLEX64) return total(WF_REDUCE_SUM, a, axes, keepdims);
  return wf_make_complex(reduce(WF_REDUCE_SUM, wf_real(a), axes, keepdims),
                         reduce(WF_REDUCE_SUM, wf_imag(a), axes, keepdims));
}

static wf_array mean(wf_array a, uint32_t axes, bool keepdims) {
  if (a->dtype == WF_COMPLEX64) {
    return wf_make_complex(mean(wf_real(a), axes, keepdims), mean(wf_imag(a), axes, keepdims));
  }
  wf_array wide = reduce(WF_REDUCE_SUM, wf_as_wide_float(a), axes, keepdims);
  return wf_astype(wf_div(wide, (double)wf_count_along(a, axes)), wf_inexact_dtype(a->dtype));
}

// The result over an empty axis.
static wf_array identity(int64_t value, wf_dtype dtype, wf_array a, uint32_t axes, bool keepdims) {
  wf_type type = reduced_type(a, axes, keepdims);
  return wf_full(wf_type_shape(&type), value, dtype);
}

static wf_array product(wf_array a, uint32_t axes, bool keepdims) {
  if (a->dtype != WF_COMPLEX64) return total(WF_REDUCE_PROD, a, axes, keepdims);
  if (wf_count_along(a, axes) == 0) return identity(1, a->dtype, a, axes, keepdims);
  halves level = {.folded = a};
  while (fold(level.folded, axes, &level)) continue;
  return reshape_result(level.folded, a, axes, keepdims);
}

static wf_array refuse_empty(const char *name, wf_array a) {
  return wf_error_array(WF_VALUE_ERROR, "[%s] shape %s has no elements to choose from", name,
                        WF_INTS_TEXT(wf_shape(a)));
}

static wf_array extreme(wf_reduce_op op, wf_array a, uint32_t axes, bool keepdims) {
  if (wf_count_along(a, axes) == 0) return refuse_empty(op == WF_REDUCE_MAX ? "max" : "min", a);
  if (a->dtype != WF_COMPLEX64) return wf_astype(reduce(op, a, axes, keepdims), a->dtype);

  // The imaginary parts break ties between real parts. Both are then picked at the winners, so
  // that the gradient goes to those alone.
  double worst = op == WF_REDUCE_MAX ? -INFINITY : INFINITY;
  wf_array re = wf_real(a), im = wf_imag(a), is_nan = wf_isnan(a);
  wf_array leads = wf_logical_or(wf_equal(re, reduce(op, re, axes, true)), is_nan);
  wf_array contenders = wf_where(leads, im, worst), best_im = reduce(op, contenders, axes, true);
  wf_array wins = wf_logical_or(wf_equal(contenders, best_im), is_nan);
  wf_array best_re = reduce(op, wf_where(wins, re, worst), axes, true);
  return reshape_result(wf_make_complex(best_re, best_im), a, axes, keepdims);
}

static wf_array greatest(wf_array a, uint32_t axes, bool keepdims) {
  return extreme(WF_REDUCE_MAX, a, axes, keepdims);
}

static wf_array least(wf_array a, uint32_t axes, bool keepdims) {
  return extreme(WF_REDUCE_MIN, a, axes, keepdims);
}

static wf_array all(wf_array a, uint32_t axes, bool keepdims) {
  if (wf_count_along(a, axes) == 0) return identity(true, WF_BOOL, a, axes, keepdims);
  return wf_astype(reduce(WF_REDUCE_MIN, wf_astype(a, WF_BOOL), axes, keepdims), WF_BOOL);
}

static wf_array any(wf_array a, uint32_t axes, bool keepdims) {
  if (wf_count_along(a, axes) == 0) return identity(false, WF_BOOL, a, axes, keepdims);
  return wf_astype(reduce(WF_REDUCE_MAX, wf_astype(a, WF_BOOL), axes, keepdims), WF_BOOL);
}

wf_array(wf_sum)(wf_array a, const wf_reduce_options *options) {
  return run("sum", sum, a, options);
}

wf_array(wf_prod)(wf_array a, const wf_reduce_options *options) {
  return run("prod", product, a, options);
}

wf_array(wf_mean)(wf_array a, const wf_reduce_options *options) {
  return run("mean", mean, a, options);
}

wf_array(wf_max)(wf_array a, const wf_reduce_options *options) {
  return run("max", greatest, a, options);
}

wf_array(wf_min)(wf_array a, const wf_reduce_options *options) {
  return run("min", least, a, options);
}

wf_array(wf_all)(wf_array a, const wf_reduce_options *options) {
  return run("all", all, a, options);
}

wf_array(wf_any)(wf_array a, const wf_reduce_options *options) {
  return run("any", any, a, options);
}

static wf_array arg_reduce(const char *name, wf_reduce_op op, wf_array a,
                           const wf_arg_reduce_options *options) {
  WF_PROPAGATE(a);
  wf_arg_reduce_options given;
  wf_copy_options(&given, sizeof given, options);
  int axis = 0;
  if (given.axis.is_set && wf_resolve_axis(name, given.axis.value, a->ndim, &axis)) {
    return wf_last_error_array();
  }
  int64_t length = given.axis.is_set ? a->shape[axis] : a->size;
  if (length == 0) return refuse_empty(name, a);
  if (length - 1 > UINT32_MAX) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] uint32 cannot index %" PRId64 " elements", name,
                          length);
  }
  WF_SCOPE;
  if (a->dtype == WF_COMPLEX64) {
    wf_reduce_op kind = op == WF_REDUCE_ARGMAX ? WF_REDUCE_MAX : WF_REDUCE_MIN;
    uint32_t axes = given.axis.is_set ? 1U << axis : (1U << a->ndim) - 1;
    a = wf_logical_or(wf_equal(a, extreme(kind, a, axes, true)), wf_isnan(a));
    op = WF_REDUCE_ARGMAX;
    if (wf_failed(a)) return wf_escape(a);
  }
  if (given.axis.is_set) return wf_escape(reduce(op, a, 1U << axis, given.keepdims));
  wf_array index = reduce(op, wf_flatten(a), 1, false);
  return wf_escape(reshape_result(index, a, UINT32_MAX, given.keepdims));
}

wf_array(wf_argmax)(wf_array a, const wf_arg_reduce_options *options) {
  return arg_reduce("argmax", WF_REDUCE_ARGMAX, a, options);
}

wf_array(wf_argmin)(wf_array a, const wf_arg_reduce_options *options) {
  return arg_reduce("argmin", WF_REDUCE_ARGMIN, a, options);
}
