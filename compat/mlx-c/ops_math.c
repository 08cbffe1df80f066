// Ops that work element by element.
#include "values.h"

int mlx_abs(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_abs(IN(a))); }

int mlx_arccos(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_arccos(IN(a))); }

int mlx_arccosh(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_arccosh(IN(a))); }

int mlx_arcsin(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_arcsin(IN(a))); }

int mlx_arcsinh(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_arcsinh(IN(a))); }

int mlx_arctan(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_arctan(IN(a))); }

int mlx_arctanh(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_arctanh(IN(a))); }

int mlx_bitwise_invert(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_bitwise_invert(IN(a)));
}

int mlx_ceil(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_ceil(IN(a))); }

int mlx_conjugate(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_conjugate(IN(a)));
}

int mlx_cos(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_cos(IN(a))); }

int mlx_cosh(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_cosh(IN(a))); }

int mlx_degrees(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_degrees(IN(a))); }

int mlx_erf(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_erf(IN(a))); }

int mlx_erfinv(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_erfinv(IN(a))); }

int mlx_exp(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_exp(IN(a))); }

int mlx_expm1(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_expm1(IN(a))); }

int mlx_floor(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_floor(IN(a))); }

int mlx_imag(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_imag(IN(a))); }

int mlx_isfinite(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_isfinite(IN(a)));
}

int mlx_isinf(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_isinf(IN(a))); }

int mlx_isnan(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_isnan(IN(a))); }

int mlx_isneginf(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_isneginf(IN(a)));
}

int mlx_isposinf(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_isposinf(IN(a)));
}

int mlx_log(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_log(IN(a))); }

int mlx_log10(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_log10(IN(a))); }

int mlx_log1p(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_log1p(IN(a))); }

int mlx_log2(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_log2(IN(a))); }

int mlx_logical_not(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_logical_not(IN(a)));
}

int mlx_positive(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_positive(IN(a)));
}

int mlx_radians(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_radians(IN(a))); }

int mlx_real(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_real(IN(a))); }

int mlx_reciprocal(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_reciprocal(IN(a)));
}

int mlx_rsqrt(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_rsqrt(IN(a))); }

int mlx_sigmoid(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_sigmoid(IN(a))); }

int mlx_sign(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_sign(IN(a))); }

int mlx_sin(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_sin(IN(a))); }

int mlx_sinh(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_sinh(IN(a))); }

int mlx_sqrt(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_sqrt(IN(a))); }

int mlx_square(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_square(IN(a))); }

int mlx_stop_gradient(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_stop_gradient(IN(a)));
}

int mlx_tan(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_tan(IN(a))); }

int mlx_tanh(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_tanh(IN(a))); }

int mlx_trunc(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_trunc(IN(a))); }

int mlx_negative(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_neg(IN(a))); }

int mlx_subtract(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_sub(IN(a), IN(b)));
}

int mlx_multiply(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_mul(IN(a), IN(b)));
}

int mlx_divide(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_div(IN(a), IN(b)));
}

int mlx_add(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_add(IN(a), IN(b)));
}

int mlx_arctan2(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_arctan2(IN(a), IN(b)));
}

int mlx_bitwise_and(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_bitwise_and(IN(a), IN(b)));
}

int mlx_bitwise_or(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_bitwise_or(IN(a), IN(b)));
}

int mlx_bitwise_xor(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_bitwise_xor(IN(a), IN(b)));
}

int mlx_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_equal(IN(a), IN(b)));
}

int mlx_floor_divide(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_floor_divide(IN(a), IN(b)));
}

int mlx_greater(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_greater(IN(a), IN(b)));
}

int mlx_greater_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_greater_equal(IN(a), IN(b)));
}

int mlx_left_shift(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_left_shift(IN(a), IN(b)));
}

int mlx_less(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_less(IN(a), IN(b)));
}

int mlx_less_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_less_equal(IN(a), IN(b)));
}

int mlx_logaddexp(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_logaddexp(IN(a), IN(b)));
}

int mlx_logical_and(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_logical_and(IN(a), IN(b)));
}

int mlx_logical_or(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_logical_or(IN(a), IN(b)));
}

int mlx_logical_xor(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_logical_xor(IN(a), IN(b)));
}

int mlx_maximum(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_maximum(IN(a), IN(b)));
}

int mlx_minimum(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_minimum(IN(a), IN(b)));
}

int mlx_not_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_not_equal(IN(a), IN(b)));
}

int mlx_power(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_power(IN(a), IN(b)));
}

int mlx_remainder(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_remainder(IN(a), IN(b)));
}

int mlx_right_shift(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_right_shift(IN(a), IN(b)));
}

static wf_status divmod(mlx_vector_array *res, wf_array a, wf_array b) {
  wf_array results[2];
  wf_divmod(a, b, results);
  return mlxc_give_arrays(res, (mlxc_arrays){results, 2});
}

int mlx_divmod(mlx_vector_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return CALL_ON(s, divmod(res, IN(a), IN(b)));
}

int mlx_astype(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_astype(IN(a), DTYPE(dtype)));
}

int mlx_clip(mlx_array *res, mlx_array a, mlx_array a_min, mlx_array a_max, mlx_stream s) {
  return OP(res, s, wf_clip(IN(a), MAYBE(a_min), MAYBE(a_max)));
}

int mlx_round(mlx_array *res, mlx_array a, int decimals, mlx_stream s) {
  return OP(res, s, wf_round(IN(a), .decimals = decimals));
}

int mlx_where(mlx_array *res, mlx_array condition, mlx_array x, mlx_array y, mlx_stream s) {
  return OP(res, s, wf_where(IN(condition), IN(x), IN(y)));
}

int mlx_nan_to_num(mlx_array *res, mlx_array a, float nan, mlx_optional_float posinf,
                   mlx_optional_float neginf, mlx_stream s) {
  return OP(res, s,
            wf_nan_to_num(IN(a), .nan = nan, .posinf = MAYBE_FLOAT(posinf),
                          .neginf = MAYBE_FLOAT(neginf)));
}

int mlx_allclose(mlx_array *res, mlx_array a, mlx_array b, double rtol, double atol, bool equal_nan,
                 mlx_stream s) {
  return OP(res, s,
            wf_allclose(IN(a), IN(b), .rtol = WF_FLOAT(rtol), .atol = WF_FLOAT(atol),
                        .equal_nan = equal_nan));
}

int mlx_isclose(mlx_array *res, mlx_array a, mlx_array b, double rtol, double atol, bool equal_nan,
                mlx_stream s) {
  return OP(res, s,
            wf_isclose(IN(a), IN(b), .rtol = WF_FLOAT(rtol), .atol = WF_FLOAT(atol),
                       .equal_nan = equal_nan));
}

int mlx_array_equal(mlx_array *res, mlx_array a, mlx_array b, bool equal_nan, mlx_stream s) {
  return OP(res, s, wf_array_equal(IN(a), IN(b), .equal_nan = equal_nan));
}
