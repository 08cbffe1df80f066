// Comparisons, tests, logic, bit ops and selection.
#include <math.h>

#include "ops/map.h"

// uint64 beside a signed integer promotes to float32, in which neighbours would round together.
static bool would_round(wf_array a, wf_array b) {
  return a && b && a->dtype != b->dtype && wf_dtype_is_integer(a->dtype) &&
         wf_dtype_is_integer(b->dtype) && wf_dtype_is_float(wf_common_dtype(WF_ARRAYS(a, b)));
}

static wf_array compare(wf_scalar_op op, wf_array a, wf_array b) {
  if (!would_round(a, b)) return wf_binary(op, a, b);
  bool first_is_signed = wf_dtype_is_signed_integer(a->dtype);
  WF_SCOPE;
  wf_array as_unsigned = wf_binary(op, wf_astype(a, WF_UINT64), wf_astype(b, WF_UINT64));
  wf_array is_negative = wf_less(first_is_signed ? a : b, 0);
  bool if_negative = op == WF_OP_NOT_EQUAL || (op != WF_OP_EQUAL && first_is_signed);
  return wf_escape(wf_where(is_negative, if_negative, as_unsigned));
}

wf_array(wf_equal)(wf_array a, wf_array b) { return compare(WF_OP_EQUAL, a, b); }
WF_NO_SLOPE(equal);

wf_array(wf_not_equal)(wf_array a, wf_array b) { return compare(WF_OP_NOT_EQUAL, a, b); }
WF_NO_SLOPE(not_equal);

wf_array(wf_less)(wf_array a, wf_array b) { return compare(WF_OP_LESS, a, b); }
WF_NO_SLOPE(less);

wf_array(wf_less_equal)(wf_array a, wf_array b) { return compare(WF_OP_LESS_EQUAL, a, b); }
WF_NO_SLOPE(less_equal);

// `op` with its operands exchanged, and messages that begin with `name`.
static wf_array mirrored(const char *name, wf_scalar_op op, wf_array a, wf_array b) {
  WF_CHECK_OPERANDS(name, a, b);
  if (would_round(a, b)) return compare(op, b, a);
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(a, b));
  WF_SCOPE;
  return wf_escape(wf_binary(op, wf_convert(name, b, dtype), wf_convert(name, a, dtype)));
}

wf_array(wf_greater)(wf_array a, wf_array b) { return mirrored("greater", WF_OP_LESS, a, b); }

wf_array(wf_greater_equal)(wf_array a, wf_array b) {
  return mirrored("greater_equal", WF_OP_LESS_EQUAL, a, b);
}

wf_array wf_isnan(wf_array a) { return wf_not_equal(a, a); }

wf_array wf_isinf(wf_array a) {
  WF_PROPAGATE(a);
  if (!wf_is_inexact(a->dtype)) return wf_zeros(wf_shape(a), WF_BOOL);
  WF_SCOPE;
  if (a->dtype != WF_COMPLEX64) return wf_escape(wf_equal(wf_abs(a), INFINITY));
  return wf_escape(wf_logical_or(wf_isinf(wf_real(a)), wf_isinf(wf_imag(a))));
}

wf_array wf_isfinite(wf_array a) {
  WF_PROPAGATE(a);
  if (!wf_is_inexact(a->dtype)) return wf_ones(wf_shape(a), WF_BOOL);
  WF_SCOPE;
  if (a->dtype != WF_COMPLEX64) return wf_escape(wf_less(wf_abs(a), INFINITY));
  return wf_escape(wf_logical_and(wf_isfinite(wf_real(a)), wf_isfinite(wf_imag(a))));
}

wf_array wf_logical_not(wf_array a) {
  WF_PROPAGATE(a);
  WF_SCOPE;
  return wf_escape(wf_equal(a, wf_zero(a->dtype)));
}

wf_array(wf_logical_and)(wf_array a, wf_array b) {
  WF_CHECK_OPERANDS("logical_and", a, b);
  WF_SCOPE;
  return wf_escape(wf_bitwise_and(wf_astype(a, WF_BOOL), wf_astype(b, WF_BOOL)));
}

wf_array(wf_logical_or)(wf_array a, wf_array b) {
  WF_CHECK_OPERANDS("logical_or", a, b);
  WF_SCOPE;
  return wf_escape(wf_bitwise_or(wf_astype(a, WF_BOOL), wf_astype(b, WF_BOOL)));
}

wf_array wf_bitwise_invert(wf_array a) {
  WF_PROPAGATE(a);
  if (wf_is_inexact(a->dtype)) {
    return wf_refuse_dtype("bitwise_invert", "integers or bool", a->dtype);
  }
  WF_SCOPE;
  return wf_escape(wf_bitwise_xor(a, wf_integer_constant(-1, a->dtype)));
}

wf_array(wf_bitwise_and)(wf_array a, wf_array b) { return wf_binary(WF_OP_BITWISE_AND, a, b); }
WF_NO_SLOPE(bitwise_and);

wf_array(wf_bitwise_or)(wf_array a, wf_array b) { return wf_binary(WF_OP_BITWISE_OR, a, b); }
WF_NO_SLOPE(bitwise_or);

wf_array(wf_bitwise_xor)(wf_array a, wf_array b) { return wf_binary(WF_OP_BITWISE_XOR, a, b); }
WF_NO_SLOPE(bitwise_xor);

static wf_array shift(wf_scalar_op op, wf_array a, wf_array b) {
  WF_PROPAGATE(a, b);
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(a, b));
  return wf_map_in(dtype == WF_BOOL ? WF_UINT8 : dtype, op, a, b);
}

wf_array(wf_left_shift)(wf_array a, wf_array b) { return shift(WF_OP_LEFT_SHIFT, a, b); }
WF_NO_SLOPE(left_shift);

wf_array(wf_right_shift)(wf_array a, wf_array b) { return shift(WF_OP_RIGHT_SHIFT, a, b); }
WF_NO_SLOPE(right_shift);

wf_array(wf_where)(wf_array condition, wf_array a, wf_array b) {
  WF_PROPAGATE(condition, a, b);
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(a, b));
  WF_SCOPE;
  const wf_array operands[] = {wf_astype(condition, WF_BOOL), wf_convert("where", a, dtype),
                               wf_convert("where", b, dtype)};
  return wf_escape(wf_map(WF_OP_WHERE, operands));
}

wf_array wf_where_slope(wf_point p) {
  return p.input == 1 ? wf_where(p.a, p.d, 0.0) : wf_where(p.a, 0.0, p.d);
}
