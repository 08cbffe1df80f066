// Roots, exponentials, and circular, hyperbolic and error functions, each beside its slope.
#include <math.h>

#include "ops/map.h"

// 1 - a^2, factored so that it stays accurate near 1 and -1.
static wf_array one_minus_square(wf_array a) { return wf_mul(wf_sub(1.0, a), wf_add(1.0, a)); }

wf_array wf_sqrt(wf_array a) { return wf_unary(WF_OP_SQRT, a); }
wf_array wf_sqrt_slope(wf_point p) { return wf_div(p.d, wf_mul(2.0, p.y)); }

wf_array wf_rsqrt(wf_array a) { return wf_unary(WF_OP_RSQRT, a); }
wf_array wf_rsqrt_slope(wf_point p) { return wf_mul(p.d, wf_div(wf_mul(-0.5, p.y), p.a)); }

wf_array wf_exp(wf_array a) { return wf_unary(WF_OP_EXP, a); }
wf_array wf_exp_slope(wf_point p) { return wf_mul(p.d, p.y); }

wf_array wf_expm1(wf_array a) { return wf_unary(WF_OP_EXPM1, a); }
wf_array wf_expm1_slope(wf_point p) { return wf_mul(p.d, wf_exp(p.a)); }

wf_array wf_log(wf_array a) { return wf_unary(WF_OP_LOG, a); }
wf_array wf_log_slope(wf_point p) { return wf_div(p.d, p.a); }

wf_array wf_log2(wf_array a) { return wf_unary(WF_OP_LOG2, a); }
wf_array wf_log2_slope(wf_point p) { return wf_div(wf_mul(p.d, M_LOG2E), p.a); }

wf_array wf_log10(wf_array a) { return wf_unary(WF_OP_LOG10, a); }
wf_array wf_log10_slope(wf_point p) { return wf_div(wf_mul(p.d, M_LOG10E), p.a); }

wf_array wf_log1p(wf_array a) { return wf_unary(WF_OP_LOG1P, a); }
wf_array wf_log1p_slope(wf_point p) { return wf_div(p.d, wf_add(1.0, p.a)); }

wf_array(wf_logaddexp)(wf_array a, wf_array b) { return wf_binary(WF_OP_LOGADDEXP, a, b); }

// sigmoid(a - b), where two equal infinities count as a tie.
wf_array wf_logaddexp_slope(wf_point p) {
  wf_array lead = p.input == 0 ? wf_sub(p.a, p.b) : wf_sub(p.b, p.a);
  wf_array both_infinite = wf_logical_and(wf_equal(p.a, p.b), wf_isinf(p.a));
  return wf_mul(p.d, wf_sigmoid(wf_where(both_infinite, 0.0, lead)));
}

wf_array wf_sigmoid(wf_array a) { return wf_unary(WF_OP_SIGMOID, a); }
wf_array wf_sigmoid_slope(wf_point p) { return wf_mul(p.d, wf_mul(p.y, wf_sub(1.0, p.y))); }

wf_array wf_sin(wf_array a) { return wf_unary(WF_OP_SIN, a); }
wf_array wf_sin_slope(wf_point p) { return wf_mul(p.d, wf_cos(p.a)); }

wf_array wf_cos(wf_array a) { return wf_unary(WF_OP_COS, a); }
wf_array wf_cos_slope(wf_point p) { return wf_mul(p.d, wf_neg(wf_sin(p.a))); }

wf_array wf_tan(wf_array a) { return wf_unary(WF_OP_TAN, a); }
wf_array wf_tan_slope(wf_point p) { return wf_mul(p.d, wf_add(1.0, wf_square(p.y))); }

wf_array wf_arcsin(wf_array a) { return wf_unary(WF_OP_ARCSIN, a); }
wf_array wf_arcsin_slope(wf_point p) { return wf_mul(p.d, wf_rsqrt(one_minus_square(p.a))); }

wf_array wf_arccos(wf_array a) { return wf_unary(WF_OP_ARCCOS, a); }
wf_array wf_arccos_slope(wf_point p) { return wf_neg(wf_arcsin_slope(p)); }

wf_array wf_arctan(wf_array a) { return wf_unary(WF_OP_ARCTAN, a); }
wf_array wf_arctan_slope(wf_point p) { return wf_div(p.d, wf_add(1.0, wf_square(p.a))); }

wf_array(wf_arctan2)(wf_array a, wf_array b) { return wf_binary(WF_OP_ARCTAN2, a, b); }
wf_array wf_arctan2_slope(wf_point p) {
  wf_array radius_squared = wf_add(wf_square(p.a), wf_square(p.b));
  return wf_mul(p.d, wf_div(p.input == 0 ? p.b : wf_neg(p.a), radius_squared));
}

wf_array wf_sinh(wf_array a) { return wf_unary(WF_OP_SINH, a); }
wf_array wf_sinh_slope(wf_point p) { return wf_mul(p.d, wf_cosh(p.a)); }

wf_array wf_cosh(wf_array a) { return wf_unary(WF_OP_COSH, a); }
wf_array wf_cosh_slope(wf_point p) { return wf_mul(p.d, wf_sinh(p.a)); }

wf_array wf_tanh(wf_array a) { return wf_unary(WF_OP_TANH, a); }
wf_array wf_tanh_slope(wf_point p) { return wf_mul(p.d, wf_sub(1.0, wf_square(p.y))); }

wf_array wf_arcsinh(wf_array a) { return wf_unary(WF_OP_ARCSINH, a); }
wf_array wf_arcsinh_slope(wf_point p) { return wf_mul(p.d, wf_rsqrt(wf_add(1.0, wf_square(p.a)))); }

wf_array wf_arccosh(wf_array a) { return wf_unary(WF_OP_ARCCOSH, a); }
wf_array wf_arccosh_slope(wf_point p) {
  return wf_mul(p.d, wf_mul(wf_rsqrt(wf_sub(p.a, 1.0)), wf_rsqrt(wf_add(p.a, 1.0))));
}

wf_array wf_arctanh(wf_array a) { return wf_unary(WF_OP_ARCTANH, a); }
wf_array wf_arctanh_slope(wf_point p) { return wf_div(p.d, one_minus_square(p.a)); }

wf_array wf_erf(wf_array a) { return wf_unary(WF_OP_ERF, a); }
wf_array wf_erf_slope(wf_point p) {
  return wf_mul(p.d, wf_mul(M_2_SQRTPI, wf_exp(wf_neg(wf_square(p.a)))));
}

wf_array wf_erfinv(wf_array a) { return wf_unary(WF_OP_ERFINV, a); }
wf_array wf_erfinv_slope(wf_point p) {
  return wf_mul(p.d, wf_mul(1 / M_2_SQRTPI, wf_exp(wf_square(p.y))));
}
