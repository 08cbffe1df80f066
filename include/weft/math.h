// Ops that work element by element, and softmax.
//
// Operands broadcast together as in NumPy and are promoted to one dtype (wf_promote_types). In C,
// an operand of an op with several may be a number (array.h). NaN and infinity behave as in NumPy,
// and integers wrap. Shapes that do not broadcast are a value error; a dtype that an op does not
// take is a type error. Ops take complex64 only where that is said.
#ifndef WEFT_MATH_H
#define WEFT_MATH_H

#include <weft/array.h>

// `a` as `dtype`. Float to integer truncates and saturates, with NaN giving 0; integer to integer
// wraps; anything but zero is true; complex to real drops the imaginary part.
WF_API wf_array wf_astype(wf_array a, wf_dtype dtype);

// Arithmetic on any dtype. On bool, add is "or" and mul is "and"; neg refuses it. div gives float32
// for bool and integers. An integer to a negative power is 0, unless it is 1 or -1.
WF_API wf_array wf_add(wf_array a, wf_array b);
WF_API wf_array wf_sub(wf_array a, wf_array b);
WF_API wf_array wf_mul(wf_array a, wf_array b);
WF_API wf_array wf_div(wf_array a, wf_array b);
WF_API wf_array wf_power(wf_array a, wf_array b);
WF_API wf_array wf_neg(wf_array a);
WF_API wf_array wf_square(wf_array a);
WF_API wf_array wf_reciprocal(wf_array a);

// `a` itself: the unary plus.
WF_API wf_array wf_positive(wf_array a);

// The sum of one or more arrays, added in pairs. 16-bit floats are rounded once.
WF_API wf_array wf_add_n(const wf_array *arrays, size_t count);

// Python's // and %: the quotient is floored, and the remainder has the sign of `b`. An integer
// divided by zero gives 0.
WF_API wf_array wf_floor_divide(wf_array a, wf_array b);
WF_API wf_array wf_remainder(wf_array a, wf_array b);

// Both at once: the quotient, then the remainder. On failure each is the error array.
WF_API wf_status wf_divmod(wf_array a, wf_array b, wf_array results[2]);

// The magnitude, which is float32 for complex64; and a / |a|, which is 0 at 0.
WF_API wf_array wf_abs(wf_array a);
WF_API wf_array wf_sign(wf_array a);

// The greater or lesser operand, or NaN if either is. Complex numbers are ordered as in wf_less.
// On a tie the gradient goes to `b`.
WF_API wf_array wf_maximum(wf_array a, wf_array b);
WF_API wf_array wf_minimum(wf_array a, wf_array b);

// maximum(a, 0). Its slope at 0 is 0.
WF_API wf_array wf_relu(wf_array a);

// minimum(maximum(a, low), high). One of the bounds may be NULL.
WF_API wf_array wf_clip(wf_array a, wf_array low, wf_array high);

// Rounding down, up and towards zero. Bool and integers stay as they are.
WF_API wf_array wf_floor(wf_array a);
WF_API wf_array wf_ceil(wf_array a);
WF_API wf_array wf_trunc(wf_array a);

typedef struct wf_round_options {
  size_t size;
  int decimals;  // places after the point; below zero, before it
} wf_round_options;

// Rounds to the nearest, with ties to even, and keeps the dtype. Takes complex64.
WF_API wf_array wf_round(wf_array a, const wf_round_options *options);

// Functions of floats and complex64, with the branch cuts of C's <complex.h>. Bool and integers
// give float32. Where a complex argument has an infinite part, the result may be NaN. rsqrt is 1 /
// sqrt(a), expm1 is exp(a) - 1 and log1p is log(1 + a).
WF_API wf_array wf_sqrt(wf_array a);
WF_API wf_array wf_rsqrt(wf_array a);
WF_API wf_array wf_exp(wf_array a);
WF_API wf_array wf_expm1(wf_array a);
WF_API wf_array wf_log(wf_array a);
WF_API wf_array wf_log2(wf_array a);
WF_API wf_array wf_log10(wf_array a);
WF_API wf_array wf_log1p(wf_array a);
WF_API wf_array wf_sin(wf_array a);
WF_API wf_array wf_cos(wf_array a);
WF_API wf_array wf_tan(wf_array a);
WF_API wf_array wf_arcsin(wf_array a);
WF_API wf_array wf_arccos(wf_array a);
WF_API wf_array wf_arctan(wf_array a);
WF_API wf_array wf_sinh(wf_array a);
WF_API wf_array wf_cosh(wf_array a);
WF_API wf_array wf_tanh(wf_array a);
WF_API wf_array wf_arcsinh(wf_array a);
WF_API wf_array wf_arccosh(wf_array a);
WF_API wf_array wf_arctanh(wf_array a);

// Functions of real floats; bool and integers give float32. sigmoid is 1 / (1 + exp(-a)), arctan2
// is the angle of the point (b, a), and logaddexp is log(exp(a) + exp(b)) without overflow;
// it takes complex64 too.
WF_API wf_array wf_erf(wf_array a);
WF_API wf_array wf_erfinv(wf_array a);
WF_API wf_array wf_sigmoid(wf_array a);
WF_API wf_array wf_arctan2(wf_array a, wf_array b);
WF_API wf_array wf_logaddexp(wf_array a, wf_array b);

// Radians as degrees, and degrees as radians. Bool and integers give float32. Takes complex64.
WF_API wf_array wf_degrees(wf_array a);
WF_API wf_array wf_radians(wf_array a);

// Comparisons of any dtype, giving bool. Complex numbers are ordered by their real parts, and then
// by their imaginary parts.
WF_API wf_array wf_equal(wf_array a, wf_array b);
WF_API wf_array wf_not_equal(wf_array a, wf_array b);
WF_API wf_array wf_less(wf_array a, wf_array b);
WF_API wf_array wf_less_equal(wf_array a, wf_array b);
WF_API wf_array wf_greater(wf_array a, wf_array b);
WF_API wf_array wf_greater_equal(wf_array a, wf_array b);

// Tests of any dtype, giving bool. A complex number is NaN or infinite if either part is.
WF_API wf_array wf_isnan(wf_array a);
WF_API wf_array wf_isinf(wf_array a);
WF_API wf_array wf_isfinite(wf_array a);

// Whether elements of any dtype equal the positive or the negative infinity, giving bool.
WF_API wf_array wf_isposinf(wf_array a);
WF_API wf_array wf_isneginf(wf_array a);

typedef struct wf_nan_to_num_options {
  size_t size;
  double nan;
  wf_optional_float posinf;  // default: the dtype's greatest finite value
  wf_optional_float neginf;  // default: its least
} wf_nan_to_num_options;

// Replaces NaN and the infinities, in each part of complex64. Bool and integers stay as they are.
WF_API wf_array wf_nan_to_num(wf_array a, const wf_nan_to_num_options *options);

// Logic on any dtype, in which anything but zero is true, giving bool.
WF_API wf_array wf_logical_not(wf_array a);
WF_API wf_array wf_logical_and(wf_array a, wf_array b);
WF_API wf_array wf_logical_or(wf_array a, wf_array b);
WF_API wf_array wf_logical_xor(wf_array a, wf_array b);

// The bits of bool and integers. A shift of bool gives uint8, and a right shift keeps the sign.
// A count that is negative, or the dtype's width or more, shifts every bit out.
WF_API wf_array wf_bitwise_invert(wf_array a);
WF_API wf_array wf_bitwise_and(wf_array a, wf_array b);
WF_API wf_array wf_bitwise_or(wf_array a, wf_array b);
WF_API wf_array wf_bitwise_xor(wf_array a, wf_array b);
WF_API wf_array wf_left_shift(wf_array a, wf_array b);
WF_API wf_array wf_right_shift(wf_array a, wf_array b);

// `a` where `condition` is not zero, and `b` elsewhere. Any dtypes.
WF_API wf_array wf_where(wf_array condition, wf_array a, wf_array b);

// The float32 parts of complex64, and its conjugate. A real array is its own real part and
// conjugate, and has zeros for its imaginary part.
WF_API wf_array wf_real(wf_array a);
WF_API wf_array wf_imag(wf_array a);
WF_API wf_array wf_conjugate(wf_array a);

// The complex64 array with these real parts and imaginary parts.
WF_API wf_array wf_make_complex(wf_array real, wf_array imag);

typedef struct wf_softmax_options {
  size_t size;
  wf_ints axes;  // default: all of them, so a batch of logits needs .axes = WF_AXES(-1)
} wf_softmax_options;

// exp(a) / sum(exp(a)) and its logarithm, without overflow, in a's shape. Bool and integers give
// float32; 16-bit floats are computed in float32 and rounded once. Takes complex64.
WF_API wf_array wf_softmax(wf_array a, const wf_softmax_options *options);
WF_API wf_array wf_log_softmax(wf_array a, const wf_softmax_options *options);

#ifdef WF_SUGAR
#define wf_add(a, b) (wf_add)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_sub(a, b) (wf_sub)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_mul(a, b) (wf_mul)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_div(a, b) (wf_div)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_power(a, b) (wf_power)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_floor_divide(a, b) (wf_floor_divide)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_remainder(a, b) (wf_remainder)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_divmod(a, b, results) (wf_divmod)(WF_OPERAND(a), WF_OPERAND(b), results)
#define wf_maximum(a, b) (wf_maximum)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_minimum(a, b) (wf_minimum)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_arctan2(a, b) (wf_arctan2)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_logaddexp(a, b) (wf_logaddexp)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_equal(a, b) (wf_equal)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_not_equal(a, b) (wf_not_equal)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_less(a, b) (wf_less)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_less_equal(a, b) (wf_less_equal)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_greater(a, b) (wf_greater)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_greater_equal(a, b) (wf_greater_equal)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_logical_and(a, b) (wf_logical_and)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_logical_or(a, b) (wf_logical_or)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_logical_xor(a, b) (wf_logical_xor)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_bitwise_and(a, b) (wf_bitwise_and)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_bitwise_or(a, b) (wf_bitwise_or)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_bitwise_xor(a, b) (wf_bitwise_xor)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_left_shift(a, b) (wf_left_shift)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_right_shift(a, b) (wf_right_shift)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_make_complex(a, b) (wf_make_complex)(WF_OPERAND(a), WF_OPERAND(b))
#define wf_clip(a, low, high) (wf_clip)(WF_OPERAND(a), WF_OPERAND(low), WF_OPERAND(high))
#define wf_where(condition, a, b) (wf_where)(WF_OPERAND(condition), WF_OPERAND(a), WF_OPERAND(b))
#define wf_nan_to_num(...) WF_CALL_1(wf_nan_to_num, wf_nan_to_num_options, __VA_ARGS__, )
#define wf_round(...) WF_CALL_1(wf_round, wf_round_options, __VA_ARGS__, )
#define wf_softmax(...) WF_CALL_1(wf_softmax, wf_softmax_options, __VA_ARGS__, )
#define wf_log_softmax(...) WF_CALL_1(wf_log_softmax, wf_softmax_options, __VA_ARGS__, )
#endif

#endif
