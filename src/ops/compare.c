// Comparing within a tolerance, and comparing whole arrays.
#include <math.h>

#include "ops/ops.h"

// |a - b| as a wide float. Integers are subtracted first, so that neighbours never round together.
static wf_array distance(wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  if (wf_is_inexact(a->dtype)) return wf_abs(wf_sub(wf_as_wide_float(a), wf_as_wide_float(b)));
  wf_dtype dtype = wf_dtype_size(a->dtype) == 8 ? WF_UINT64 : WF_UINT32;
  wf_array gap = wf_sub(wf_astype(wf_maximum(a, b), dtype), wf_astype(wf_minimum(a, b), dtype));
  return wf_astype(gap, WF_FLOAT32);
}

static wf_array or_both_nan(wf_array matches, wf_array a, wf_array b) {
  return wf_logical_or(matches, wf_logical_and(wf_isnan(a), wf_isnan(b)));
}

static wf_array are_close(const char *op, wf_array a, wf_array b, const wf_close_options *options) {
  WF_CHECK_OPERANDS(op, a, b);
  wf_close_options given;
  wf_copy_options(&given, sizeof given, options);
  double rtol = given.rtol.is_set ? given.rtol.value : 1e-5;
  double atol = given.atol.is_set ? given.atol.value : 1e-8;
  if (!(rtol >= 0 && atol >= 0)) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] rtol %g and atol %g must be at least 0", op, rtol,
                          atol);
  }
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(a, b));
  a = wf_astype(wf_convert(op, a, dtype), dtype);
  b = wf_astype(wf_convert(op, b, dtype), dtype);
  WF_PROPAGATE(a, b);
  wf_array bound = wf_add(atol, wf_mul(rtol, wf_abs(wf_as_wide_float(b))));
  wf_array is_near = wf_less_equal(distance(a, b), bound);
  if (!wf_is_inexact(dtype)) return is_near;
  is_near = wf_logical_and(is_near, wf_logical_and(wf_isfinite(a), wf_isfinite(b)));
  is_near = wf_logical_or(is_near, wf_equal(a, b));
  return given.equal_nan ? or_both_nan(is_near, a, b) : is_near;
}

wf_array(wf_isclose)(wf_array a, wf_array b, const wf_close_options *options) {
  WF_SCOPE;
  return wf_escape(are_close("isclose", a, b, options));
}

wf_array(wf_allclose)(wf_array a, wf_array b, const wf_close_options *options) {
  WF_SCOPE;
  return wf_escape(wf_all(are_close("allclose", a, b, options)));
}

// Promotion to a float may round integers, so they must also match in their own dtype. The limit
// rules out a cast that matches by saturating.
static wf_array and_as_integers(wf_array matches, wf_array integers, wf_array other) {
  wf_dtype dtype = integers->dtype;
  if (!wf_dtype_is_integer(dtype)) return matches;
  matches = wf_logical_and(matches, wf_equal(integers, wf_astype(other, dtype)));
  if (!wf_is_inexact(other->dtype)) return matches;
  double limit = ldexp(1, 8 * (int)wf_dtype_size(dtype) - wf_dtype_is_signed_integer(dtype));
  return wf_logical_and(matches, wf_logical_and(wf_less(other, limit), wf_isfinite(other)));
}

wf_array(wf_array_equal)(wf_array a, wf_array b, const wf_equal_options *options) {
  WF_PROPAGATE(a, b);
  wf_equal_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!wf_ints_equal(wf_shape(a), wf_shape(b))) return wf_scalar(0, WF_BOOL);
  WF_SCOPE;
  wf_array matches = wf_equal(a, b);
  if (wf_is_inexact(wf_promote_types(a->dtype, b->dtype))) {
    matches = and_as_integers(and_as_integers(matches, a, b), b, a);
  }
  return wf_escape(wf_all(given.equal_nan ? or_both_nan(matches, a, b) : matches));
}

bool(wf_are_equal)(wf_array a, wf_array b, const wf_equal_options *options) {
  WF_SCOPE;
  return wf_item((wf_array_equal)(a, b, options)) == 1;
}

bool(wf_are_close)(wf_array a, wf_array b, const wf_close_options *options) {
  if (wf_check(a) || wf_check(b) || !wf_ints_equal(wf_shape(a), wf_shape(b))) return false;
  WF_SCOPE;
  return wf_item((wf_allclose)(a, b, options)) == 1;
}

bool wf_are_identical(wf_array a, wf_array b) {
  if (wf_check(a) || wf_check(b) || a->dtype != b->dtype) return false;
  return wf_are_equal(a, b, .equal_nan = true);
}
