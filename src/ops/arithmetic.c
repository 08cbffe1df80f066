// Arithmetic, extremes and rounding, each op beside its slope.
#include <float.h>
#include <math.h>

#include "ops/map.h"

wf_array(wf_add)(wf_array a, wf_array b) { return wf_binary(WF_OP_ADD, a, b); }
wf_array wf_add_slope(wf_point p) { return p.d; }

wf_array(wf_sub)(wf_array a, wf_array b) { return wf_binary(WF_OP_SUB, a, b); }
wf_array wf_sub_slope(wf_point p) { return p.input == 0 ? p.d : wf_neg(p.d); }

wf_array(wf_mul)(wf_array a, wf_array b) { return wf_binary(WF_OP_MUL, a, b); }
wf_array wf_mul_slope(wf_point p) { return wf_mul(p.d, p.input == 0 ? p.b : p.a); }

wf_array(wf_div)(wf_array a, wf_array b) { return wf_binary(WF_OP_DIV, a, b); }
wf_array wf_div_slope(wf_point p) {
  return wf_div(p.input == 0 ? p.d : wf_neg(wf_mul(p.d, p.y)), p.b);
}

wf_array(wf_power)(wf_array a, wf_array b) { return wf_binary(WF_OP_POWER, a, b); }

// b a^(b - 1) and y log(a). At a = 0, a base of 1 keeps 0 * infinity out of slopes that are 0.
wf_array wf_power_slope(wf_point p) {
  wf_array at_zero = wf_equal(p.a, 0.0);
  if (p.input == 1) return wf_mul(p.d, wf_mul(p.y, wf_log(wf_where(at_zero, 1.0, p.a))));
  wf_array base = wf_where(wf_logical_and(at_zero, wf_equal(p.b, 0.0)), 1.0, p.a);
  return wf_mul(p.d, wf_mul(p.b, wf_power(base, wf_sub(p.b, 1.0))));
}

wf_array wf_neg(wf_array a) {
  if (a && a->dtype == WF_BOOL) return wf_refuse_dtype("neg", "numbers", WF_BOOL);
  return wf_unary(WF_OP_NEG, a);
}

wf_array wf_neg_slope(wf_point p) { return wf_neg(p.d); }

wf_array wf_square(wf_array a) { return wf_mul(a, a); }

wf_array wf_reciprocal(wf_array a) {
  WF_SCOPE;
  return wf_escape(wf_div(1.0, a));
}

wf_array(wf_floor_divide)(wf_array a, wf_array b) { return wf_binary(WF_OP_FLOOR_DIVIDE, a, b); }
WF_NO_SLOPE(floor_divide);

wf_array(wf_remainder)(wf_array a, wf_array b) { return wf_binary(WF_OP_REMAINDER, a, b); }
wf_array wf_remainder_slope(wf_point p) {
  return p.input == 0 ? p.d : wf_neg(wf_mul(p.d, wf_floor_divide(p.a, p.b)));
}

wf_array wf_abs(wf_array a) { return wf_unary(WF_OP_ABS, a); }
wf_array wf_abs_slope(wf_point p) { return wf_mul(p.d, wf_sign(p.a)); }

wf_array wf_sign(wf_array a) { return wf_unary(WF_OP_SIGN, a); }
WF_NO_SLOPE(sign);

// The slope of an op that gives `a` where `a_wins`, and `b` elsewhere.
static wf_array winner_slope(wf_point p, wf_array a_wins) {
  return p.input == 0 ? wf_where(a_wins, p.d, 0.0) : wf_where(a_wins, 0.0, p.d);
}

wf_array(wf_maximum)(wf_array a, wf_array b) { return wf_binary(WF_OP_MAXIMUM, a, b); }
wf_array wf_maximum_slope(wf_point p) { return winner_slope(p, wf_greater(p.a, p.b)); }

wf_array(wf_minimum)(wf_array a, wf_array b) { return wf_binary(WF_OP_MINIMUM, a, b); }
wf_array wf_minimum_slope(wf_point p) { return winner_slope(p, wf_less(p.a, p.b)); }

wf_array wf_relu(wf_array a) { return wf_unary(WF_OP_RELU, a); }

// From the output, so that a layer that ends in relu need not store its input too.
wf_array wf_relu_slope(wf_point p) {
  wf_array zero = wf_zero(p.y->dtype);
  return wf_where(wf_less(zero, p.y), p.d, zero);
}

wf_array(wf_clip)(wf_array a, wf_array low, wf_array high) {
  WF_CHECK_OPERANDS("clip", a, low ? low : a, high ? high : a);
  if (!low && !high) return wf_error_array(WF_VALUE_ERROR, "[clip] needs at least one bound");
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(a, low ? low : a, high ? high : a));
  WF_SCOPE;
  a = wf_convert("clip", a, dtype);
  if (low) a = wf_maximum(a, wf_convert("clip", low, dtype));
  if (high) a = wf_minimum(a, wf_convert("clip", high, dtype));
  return wf_escape(a);
}

static wf_array to_whole(wf_scalar_op op, wf_array a) {
  WF_PROPAGATE(a);
  return wf_is_inexact(a->dtype) ? wf_unary(op, a) : wf_unchanged(a);
}

wf_array wf_floor(wf_array a) { return to_whole(WF_OP_FLOOR, a); }
WF_NO_SLOPE(floor);

wf_array wf_ceil(wf_array a) { return to_whole(WF_OP_CEIL, a); }
WF_NO_SLOPE(ceil);

wf_array wf_trunc(wf_array a) { return to_whole(WF_OP_TRUNC, a); }
WF_NO_SLOPE(trunc);

// To a multiple of 10^digits, in integers, since a float would lose the low bits.
static wf_array round_integer(wf_array a, int64_t digits) {
  wf_dtype dtype = a->dtype == WF_UINT64 ? WF_UINT64 : WF_INT64;
  if (digits > (dtype == WF_UINT64 ? 19 : 18)) return wf_zeros_like(a);
  uint64_t unit = 1;
  while (digits--) unit *= 10;
  wf_array x = wf_astype(a, dtype), quotient = wf_floor_divide(x, unit);
  wf_array tie_breaker = wf_bitwise_and(quotient, 1);
  wf_array up = wf_greater(wf_add(wf_remainder(x, unit), tie_breaker), unit / 2);
  return wf_mul(wf_add(quotient, up), unit);
}

static wf_array round_float(wf_array a, int decimals) {
  wf_array x = wf_stop_gradient(wf_as_wide_float(a));
  double unit = pow(10, fabs((double)decimals));
  if (decimals > 0) {
    // A number that overflows when scaled has no digits that far down.
    wf_array scaled = wf_mul(x, unit);
    return wf_where(wf_isfinite(scaled), wf_div(wf_round(scaled), unit), x);
  }
  if (unit > (a->dtype == WF_FLOAT64 ? DBL_MAX : FLT_MAX)) return wf_where(wf_isfinite(x), 0.0, x);
  return wf_mul(wf_round(wf_div(x, unit)), unit);
}

wf_array(wf_round)(wf_array a, const wf_round_options *options) {
  WF_PROPAGATE(a);
  wf_round_options given;
  wf_copy_options(&given, sizeof given, options);
  int decimals = given.decimals;
  bool is_inexact = wf_is_inexact(a->dtype);
  if (decimals == 0 || (decimals > 0 && !is_inexact)) return to_whole(WF_OP_RINT, a);
  WF_SCOPE;
  if (a->dtype == WF_COMPLEX64) {
    return wf_escape(
        wf_make_complex(round_float(wf_real(a), decimals), round_float(wf_imag(a), decimals)));
  }
  wf_array rounded = is_inexact ? round_float(a, decimals) : round_integer(a, -(int64_t)decimals);
  return wf_escape(wf_astype(rounded, a->dtype));
}

WF_NO_SLOPE(rint);
