// The named products of vectors and tensors.
#include <inttypes.h>

#include "ops/contraction.h"

static wf_array contract_axes(const char *op, wf_array a, wf_array b, wf_ints a_axes,
                              wf_ints b_axes) {
  uint32_t a_paired, b_paired;
  if (wf_resolve_axes(op, a_axes, a->ndim, &a_paired) ||
      wf_resolve_axes(op, b_axes, b->ndim, &b_paired)) {
    return wf_last_error_array();
  }
  wf_factor factors[] = {{.array = a}, {.array = b}};
  wf_labels result = {0};
  for (int axis = 0; axis < a->ndim; axis++) {
    wf_push_label(&factors[0].labels, 'a' + axis);
    if (!(a_paired >> axis & 1)) wf_push_label(&result, 'a' + axis);
  }
  for (int axis = 0; axis < b->ndim; axis++) {
    wf_push_label(&factors[1].labels, 'A' + axis);
    if (!(b_paired >> axis & 1)) wf_push_label(&result, 'A' + axis);
  }
  for (size_t i = 0; i < a_axes.count; i++) {
    int64_t a_axis = a_axes.items[i] + (a_axes.items[i] < 0 ? a->ndim : 0);
    int64_t b_axis = b_axes.items[i] + (b_axes.items[i] < 0 ? b->ndim : 0);
    if (a->shape[a_axis] != b->shape[b_axis]) {
      return wf_error_array(WF_VALUE_ERROR, "[%s] shapes %s and %s: %" PRId64 " != %" PRId64, op,
                            WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)), a->shape[a_axis],
                            b->shape[b_axis]);
    }
    factors[1].labels.at[b_axis] = factors[0].labels.at[a_axis];
  }
  return wf_contract(op, factors, 2, &result, NULL);
}

wf_array(wf_tensordot)(wf_array a, wf_array b, const wf_tensordot_options *options) {
  WF_PROPAGATE(a, b);
  wf_tensordot_options given;
  wf_copy_options(&given, sizeof given, options);
  if (given.a_axes.items || given.b_axes.items) {
    if (given.count.is_set || !given.a_axes.items || !given.b_axes.items ||
        given.a_axes.count != given.b_axes.count) {
      return wf_error_array(WF_VALUE_ERROR,
                            "[tensordot] takes .count, or .a_axes and .b_axes of one length");
    }
    return contract_axes("tensordot", a, b, given.a_axes, given.b_axes);
  }
  int64_t count = given.count.is_set ? given.count.value : 2;
  if (count < 0 || count > a->ndim || count > b->ndim) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[tensordot] cannot pair %" PRId64 " axes of shapes %s and %s", count,
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  int64_t axes[WF_MAX_NDIM];
  for (int axis = 0; axis < WF_MAX_NDIM; axis++) axes[axis] = axis;
  return contract_axes("tensordot", a, b, (wf_ints){axes + a->ndim - count, (size_t)count},
                       (wf_ints){axes, (size_t)count});
}

wf_array wf_inner(wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  if (a->ndim == 0 || b->ndim == 0) return wf_mul(a, b);
  return contract_axes("inner", a, b, WF_AXES(-1), WF_AXES(-1));
}

wf_array wf_outer(wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  WF_SCOPE;
  return wf_escape(wf_mul(wf_reshape(a, WF_SHAPE(a->size, 1)), wf_flatten(b)));
}

static wf_array dot_last_axes(wf_array a, wf_array b) {
  WF_CHECK_OPERANDS("vecdot", a, b);
  wf_dtype dtype = wf_promote_types(a->dtype, b->dtype), wide = wf_wide_dtype(dtype);
  wf_array terms = wf_mul(wf_conjugate(wf_astype(a, wide)), wf_astype(b, wide));
  return wf_astype(wf_sum(terms, .axes = WF_AXES(-1)), wf_is_inexact(dtype) ? dtype : wide);
}

wf_array(wf_vecdot)(wf_array a, wf_array b, const wf_vecdot_options *options) {
  WF_PROPAGATE(a, b);
  wf_vecdot_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t axis = given.axis.is_set ? given.axis.value : -1;
  int a_axis, b_axis;
  if (wf_resolve_axis("vecdot", axis, a->ndim, &a_axis) ||
      wf_resolve_axis("vecdot", axis, b->ndim, &b_axis)) {
    return wf_last_error_array();
  }
  if (a->shape[a_axis] != b->shape[b_axis]) {
    return wf_error_array(WF_VALUE_ERROR, "[vecdot] shapes %s and %s differ along axis %" PRId64,
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)), axis);
  }
  WF_SCOPE;
  return wf_escape(dot_last_axes(wf_moveaxis(a, a_axis, -1), wf_moveaxis(b, b_axis, -1)));
}

static wf_array widen_and_scale(wf_array a, wf_dtype wide, wf_optional_float factor) {
  a = wf_astype(a, wide);
  return factor.is_set && factor.value != 1 ? wf_mul(a, factor.value) : a;
}

wf_array(wf_addmm)(wf_array c, wf_array a, wf_array b, const wf_addmm_options *options) {
  WF_PROPAGATE(c, a, b);
  wf_addmm_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(c, a, b)), wide = wf_wide_dtype(dtype);
  if (!wf_is_inexact(dtype)) return wf_refuse_dtype("addmm", "floats or complex64", dtype);
  WF_SCOPE;
  // In float16, the product could overflow before alpha brings it back.
  wf_dtype inner =
      dtype == WF_FLOAT16 && given.alpha.is_set && given.alpha.value != 1 ? wide : dtype;
  wf_array result =
      wf_matmul(wf_astype(wf_astype(a, dtype), inner), wf_astype(wf_astype(b, dtype), inner));
  if (wf_failed(result)) return wf_escape(result);
  if (wf_check_broadcast("addmm", c, wf_shape(result))) return wf_escape(wf_last_error_array());
  result = widen_and_scale(result, wide, given.alpha);
  if (!given.beta.is_set || given.beta.value != 0) {
    result = wf_add(result, widen_and_scale(c, wide, given.beta));
  }
  return wf_escape(wf_astype(result, dtype));
}
