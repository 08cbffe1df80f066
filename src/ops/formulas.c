// Element-wise ops that are short formulas in other ones.
#include <float.h>
#include <math.h>

#include "core/outputs.h"
#include "ops/ops.h"

wf_array wf_positive(wf_array a) {
  WF_PROPAGATE(a);
  return wf_unchanged(a);
}

// The recursion is as deep as the logarithm of `count`.
static wf_array add_in_pairs(const wf_array *arrays, size_t count, wf_dtype dtype) {
  if (count == 1) return wf_astype(wf_convert("add_n", *arrays, dtype), wf_wide_dtype(dtype));
  wf_array first = add_in_pairs(arrays, count / 2, dtype);
  return wf_add(first, add_in_pairs(arrays + count / 2, count - count / 2, dtype));
}

wf_array wf_add_n(const wf_array *arrays, size_t count) {
  if (!arrays || count == 0) return wf_error_array(WF_VALUE_ERROR, "[add_n] needs an array");
  wf_array failure = wf_broadcast_failure("add_n", arrays, count);
  if (failure) return failure;
  wf_dtype dtype = wf_common_dtype(arrays, count);
  WF_SCOPE;
  return wf_escape(wf_astype(add_in_pairs(arrays, count, dtype), dtype));
}

wf_status(wf_divmod)(wf_array a, wf_array b, wf_array results[2]) {
  if (!results) return wf_fail(WF_VALUE_ERROR, "[divmod] the list of results is NULL");
  wf_scope scope = wf_scope_open();
  wf_array failure = wf_broadcast_failure("divmod", WF_ARRAYS(a, b));
  results[0] = failure ? failure : wf_floor_divide(a, b);
  results[1] = failure ? failure : wf_remainder(a, b);
  return wf_close_with(&scope, WF_OK, results, 2);
}

static wf_array scale_angle(wf_array a, double factor) {
  WF_PROPAGATE(a);
  WF_SCOPE;
  wf_array scaled = a->dtype == WF_COMPLEX64
                        ? wf_make_complex(wf_mul(wf_real(a), factor), wf_mul(wf_imag(a), factor))
                        : wf_mul(wf_as_wide_float(a), factor);
  return wf_escape(wf_astype(scaled, wf_inexact_dtype(a->dtype)));
}

wf_array wf_degrees(wf_array a) { return scale_angle(a, 180 / acos(-1)); }

wf_array wf_radians(wf_array a) { return scale_angle(a, acos(-1) / 180); }

static wf_array equals_infinity(wf_array a, double infinity) {
  WF_PROPAGATE(a);
  if (!wf_is_inexact(a->dtype)) return wf_zeros(wf_shape(a), WF_BOOL);
  WF_SCOPE;
  return wf_escape(wf_equal(a, infinity));
}

wf_array wf_isposinf(wf_array a) { return equals_infinity(a, INFINITY); }

wf_array wf_isneginf(wf_array a) { return equals_infinity(a, -INFINITY); }

wf_array(wf_logical_xor)(wf_array a, wf_array b) {
  WF_CHECK_OPERANDS("logical_xor", a, b);
  WF_SCOPE;
  return wf_escape(wf_bitwise_xor(wf_astype(a, WF_BOOL), wf_astype(b, WF_BOOL)));
}

static double greatest_finite(wf_dtype dtype) {
  switch (dtype) {
  case WF_FLOAT16: return 0x1.ffcp15;
  case WF_BFLOAT16: return 0x1.fep127;
  case WF_FLOAT64: return DBL_MAX;
  default: return FLT_MAX;
  }
}

static wf_array replace_special(wf_array a, const wf_nan_to_num_options *given) {
  double limit = greatest_finite(wf_dtype_of(a));
  wf_array result = wf_where(wf_isnan(a), given->nan, a);
  result = wf_where(wf_isposinf(a), given->posinf.is_set ? given->posinf.value : limit, result);
  return wf_where(wf_isneginf(a), given->neginf.is_set ? given->neginf.value : -limit, result);
}

wf_array(wf_nan_to_num)(wf_array a, const wf_nan_to_num_options *options) {
  WF_PROPAGATE(a);
  wf_nan_to_num_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!wf_is_inexact(a->dtype)) return wf_unchanged(a);
  WF_SCOPE;
  if (a->dtype != WF_COMPLEX64) return wf_escape(replace_special(a, &given));
  return wf_escape(
      wf_make_complex(replace_special(wf_real(a), &given), replace_special(wf_imag(a), &given)));
}
