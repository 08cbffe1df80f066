// Elementary functions on float32 vectors.
//
// Each is within 4 ULP everywhere, with or without FMA, and treats zeros, infinities and NaN as
// libm does. A lane's result never depends on the other lanes. The polynomials are minimax fits for
// the relative error of the result, with the lowest power first.
#pragma once

#include <math.h>

#include "backend/cpu/lanes.h"
#include "base/util.h"

WF_INLINE f32v f32v_polynomial(f32v x, const float *terms, int count) {
  f32v sum = f32v_splat(terms[count - 1]);
  WF_UNROLL for (int i = count - 2; i >= 0; i--) sum = f32v_fma(sum, x, f32v_splat(terms[i]));
  return sum;
}

WF_INLINE f64v f64v_polynomial(f64v x, const double *terms, int count) {
  f64v sum = f64v_splat(terms[count - 1]);
  WF_UNROLL for (int i = count - 2; i >= 0; i--) sum = f64v_fma(sum, x, f64v_splat(terms[i]));
  return sum;
}

#define WF_POLYNOMIAL(type, x, terms) type##_polynomial(x, terms, WF_COUNT_OF(terms))

// A scalar function of each lane.
WF_INLINE f32v f32v_each(double (*function)(double), f32v x) {
  for (int i = 0; i < WF_LANES; i++) x[i] = (float)function(x[i]);
  return x;
}
WF_INLINE f32v f32v_each_pair(double (*function)(double, double), f32v x, f32v y) {
  for (int i = 0; i < WF_LANES; i++) x[i] = (float)function(x[i], y[i]);
  return x;
}

// `result`, with a scalar function's in the rare lanes that the vector code cannot handle.
WF_INLINE f32v f32v_patch(f32v result, i32v rare, double (*function)(double), f32v x) {
  if (__builtin_expect(!mask_any(rare), 1)) return result;
  return f32v_select(rare, f32v_each(function, x), result);
}
WF_INLINE f32v f32v_patch_pair(f32v result, i32v rare, double (*function)(double, double), f32v x,
                               f32v y) {
  if (__builtin_expect(!mask_any(rare), 1)) return result;
  return f32v_select(rare, f32v_each_pair(function, x, y), result);
}

// a / b to about half an ULP, for a finite b >= 1. The divider is too narrow for 16 lanes.
WF_INLINE f32v quotient(f32v a, f32v b) {
#ifdef WF_ISA_AVX512
  f32v reciprocal = _mm512_rcp14_ps(b), estimate = a * reciprocal;
  return f32v_fma(f32v_fma(-estimate, b, a), reciprocal, estimate);
#else
  return a / b;
#endif
}

// Adding one of these rounds to a whole number, and leaves it in the low bits.
#define WF_ROUNDER 0x1.8p23F
#define WF_ROUNDER_64 0x1.8p52

// ln 2 in two parts, the first so short that its product with any exponent is exact.
#define WF_LN2_HIGH 0.693145751953125F
#define WF_LN2_LOW 1.42860682e-6F

// e^x = 2^n (1 + fraction), for |x| < 128.
typedef struct exp_parts {
  u32v n;  // in the low bits
  f32v fraction;
} exp_parts;

WF_INLINE exp_parts split_exp(f32v x) {
  static const float terms[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F,
                                0.0013870646F};
  f32v rounded = f32v_fma(x, f32v_splat((float)M_LOG2E), f32v_splat(WF_ROUNDER));
  f32v n = rounded - WF_ROUNDER;
  f32v r = f32v_fma(n, f32v_splat(-WF_LN2_LOW), f32v_fma(n, f32v_splat(-WF_LN2_HIGH), x));
  return (exp_parts){(u32v)rounded, f32v_fma(WF_POLYNOMIAL(f32v, r, terms), r * r, r)};
}

// 2^n, for -126 <= n <= 127 in the low nine bits.
WF_INLINE f32v power_of_two(u32v n) { return (f32v)((n << 23) + (127U << 23)); }

WF_INLINE f32v f32v_exp(f32v x) {
  // Underflowing is slow on many processors, and masked logits would do it all the time.
  i32v vanishes = x < -104.0F;
  exp_parts parts = split_exp(f32v_smaller(f32v_splat(89), (f32v)((i32v)x & ~vanishes)));
  u32v half = parts.n >> 1;  // 2^n itself may be out of range
  f32v scale = power_of_two(half);
  f32v result = f32v_fma(parts.fraction, scale, scale) * power_of_two(parts.n - half);
  return (f32v)((i32v)result & ~vanishes);
}

// Up to this magnitude nothing in an exponential overflows or is subnormal, so the next function
// gives the same bits as the last.
#define WF_MODERATE 64.0F

WF_INLINE f32v moderate_exp(f32v x) {
  exp_parts parts = split_exp(x);
  f32v scale = power_of_two(parts.n);
  return f32v_fma(parts.fraction, scale, scale);
}

// For -87 < x < 88.
WF_INLINE f32v expm1_in_range(f32v x) {
  exp_parts parts = split_exp(x);
  f32v scale = power_of_two(parts.n);
  return f32v_fma(parts.fraction, scale, scale - 1);
}

WF_INLINE f32v f32v_expm1(f32v x) {
  f32v result = f32v_copysign(expm1_in_range(f32v_larger(f32v_splat(-20), x)), x);
  return f32v_patch(result, x > 87.0F, expm1, x);
}

// tanh |x| = h / (h + 1), where h = expm1(2 |x|) / 2. This is split_exp with the factors of two
// folded into its constants, and with ln 2 in one part, since tanh flattens before that matters.
WF_INLINE f32v f32v_tanh(f32v x) {
  static const float terms[] = {2 * 0.49999997F, 4 * 0.16666546F, 8 * 0.041667435F,
                                16 * 0.008366259F, 32 * 0.0013870646F};
  const float rounder = WF_ROUNDER + 127;  // with the exponent's bias
  f32v magnitude = f32v_smaller(f32v_splat(10), f32v_abs(x));
  f32v rounded = f32v_fma(magnitude, f32v_splat((float)(2 * M_LOG2E)), f32v_splat(rounder));
  f32v r = f32v_fma(rounded - rounder, f32v_splat((float)(-M_LN2 / 2)), magnitude);
  f32v scale = (f32v)((u32v)rounded << 23), half = f32v_splat(0.5F);
  f32v h = f32v_fma(f32v_fma(WF_POLYNOMIAL(f32v, r, terms), r * r, r), scale,
                    f32v_fma(scale, half, -half));
  return f32v_copysign(quotient(h, h + 1), x);
}

WF_INLINE f32v f32v_sinh(f32v x) {
  f32v grown = expm1_in_range(f32v_abs(x));
  f32v result = f32v_copysign(0.5F * (grown + grown / (grown + 1)), x);
  return f32v_patch(result, f32v_abs(x) > 87.0F, sinh, x);
}

WF_INLINE f32v f32v_cosh(f32v x) {
  f32v grown = f32v_exp(f32v_abs(x));
  return f32v_patch(0.5F * grown + 0.5F / grown, f32v_abs(x) > 87.0F, cosh, x);
}

WF_INLINE f32v sigmoid_by(f32v (*exponential)(f32v), f32v x) {
  f32v small = exponential(-f32v_abs(x));
  return quotient(f32v_select(x < 0, small, f32v_splat(1)), 1 + small);
}
WF_INLINE f32v f32v_sigmoid(f32v x) { return sigmoid_by(f32v_exp, x); }
WF_INLINE f32v moderate_sigmoid(f32v x) { return sigmoid_by(moderate_exp, x); }

WF_INLINE f32v f32v_erf(f32v x) {
  // erf(x) / x - 1 in x^2 below 1; log2 erfc(x) in x - 1 from there to 4, where erf rounds to 1.
  static const float near[] = {0.12837917F,  -0.37612626F,   0.11283579F,  -0.026853347F,
                               0.005187162F, -0.0007997853F, 7.806903e-05F};
  static const float far[] = {-2.6684167F,   -3.8072124F,  -1.2165194F,
                              -0.059187926F, 0.013021814F, -0.0016597186F};
  // 2^r for |r| <= 1/2. erfc is so far below 1 that it needs no more than this.
  static const float power[] = {1.0000001F,  0.69314694F,  0.2402212F,
                                0.05550713F, 0.009675545F, 0.0013276482F};
  const float rounder = WF_ROUNDER + 127;  // with the exponent's bias
  f32v magnitude = f32v_smaller(f32v_splat(4), f32v_abs(x));
  f32v inner = f32v_fma(WF_POLYNOMIAL(f32v, magnitude * magnitude, near), magnitude, magnitude);
  f32v exponent = WF_POLYNOMIAL(f32v, magnitude - 1, far), rounded = exponent + rounder;
  f32v outer = f32v_fma(-WF_POLYNOMIAL(f32v, exponent - (rounded - rounder), power),
                        (f32v)((u32v)rounded << 23), f32v_splat(1));
  return f32v_copysign(f32v_select(magnitude >= 1, outer, inner), x);
}

// x = 2^exponent (1 + fraction) with sqrt(1/2) <= 1 + fraction < sqrt(2), for a finite x > 0.
typedef struct log_parts {
  f32v exponent, fraction;
} log_parts;

WF_INLINE log_parts split_log(f32v x) {
  const uint32_t root_half = 0x3f3504f3;
  i32v subnormal = x < 0x1p-126F;
  u32v offset = (u32v)f32v_select(subnormal, x * 0x1p23F, x) - root_half;
  return (log_parts){f32v_from_i32v(((i32v)offset >> 23) - (subnormal & 23)),
                     (f32v)((offset & 0x7fffff) + root_half) - 1};
}

WF_INLINE f32v log1p_of_fraction(f32v fraction) {
  static const float terms[] = {-0.49999988F, 0.33333325F,  -0.250016F,  0.20002002F,  -0.16608754F,
                                0.1418115F,   -0.13244762F, 0.12909202F, -0.076235786F};
  return f32v_fma(WF_POLYNOMIAL(f32v, fraction, terms), fraction * fraction, fraction);
}

// log(x) + correction, for a finite x > 0.
WF_INLINE f32v log_in_range(f32v x, f32v correction) {
  log_parts parts = split_log(x);
  f32v small = f32v_fma(parts.exponent, f32v_splat(WF_LN2_LOW), correction);
  return f32v_fma(parts.exponent, f32v_splat(WF_LN2_HIGH),
                  log1p_of_fraction(parts.fraction) + small);
}

// `result` where x is finite and positive, and else what any logarithm of x is.
WF_INLINE f32v finish_log(f32v result, f32v x) {
  i32v usual = (u32v)x - 1 < 0x7f7fffff;
  if (__builtin_expect(!mask_any(~usual), 1)) return result;
  f32v special = f32v_select(x == 0, f32v_splat(-INFINITY), f32v_select(x < 0, f32v_splat(NAN), x));
  return f32v_select(usual, result, special);
}

WF_INLINE f32v f32v_log(f32v x) { return finish_log(log_in_range(x, f32v_splat(0)), x); }

WF_INLINE f32v f32v_log2(f32v x) {
  log_parts parts = split_log(x);
  f32v natural = log1p_of_fraction(parts.fraction);
  return finish_log(f32v_fma(natural, f32v_splat((float)M_LOG2E), parts.exponent), x);
}

WF_INLINE f32v f32v_log1p(f32v x) {
  f32v sum = 1 + x, lost = x - (sum - 1);
  return finish_log(f32v_copysign(log_in_range(sum, lost / sum), x), sum);
}

WF_INLINE f32v f32v_arctanh(f32v x) {
  f32v magnitude = f32v_abs(x);
  return f32v_copysign(0.5F * f32v_log1p((magnitude + magnitude) / (1 - magnitude)), x);
}

// log2 to about 36 bits, by the series of 2 atanh(f / (2 + f)).
WF_INLINE f64v precise_log2_of_parts(f64v exponent, f64v fraction) {
  static const double terms[] = {1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13};
  f64v ratio = fraction / (2 + fraction);
  return f64v_fma(WF_POLYNOMIAL(f64v, ratio * ratio, terms), ratio * (2 * M_LOG2E), exponent);
}

WF_INLINE f64pair precise_log2(f32v x) {
  log_parts parts = split_log(x);
  f64pair exponent = f32v_widen(parts.exponent), fraction = f32v_widen(parts.fraction);
  return (f64pair){precise_log2_of_parts(exponent.low, fraction.low),
                   precise_log2_of_parts(exponent.high, fraction.high)};
}

// 2^x to about 32 bits for |x| < 1000, by Taylor's series.
WF_INLINE f64v precise_exp2(f64v x) {
  static const double terms[] = {1,         1,         1.0 / 2,    1.0 / 6,    1.0 / 24,
                                 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320};
  f64v rounded = x + WF_ROUNDER_64, r = (x - (rounded - WF_ROUNDER_64)) * M_LN2;
  return (f64v)((u64v)WF_POLYNOMIAL(f64v, r, terms) + ((u64v)rounded << 52));
}

// This and pow work in double precision, so that results which can be exact are.
WF_INLINE f32v f32v_log10(f32v x) {
  f64pair binary = precise_log2(x);
  return finish_log(f32v_narrow(binary.low * (M_LN2 / M_LN10), binary.high * (M_LN2 / M_LN10)), x);
}

WF_INLINE f32v f32v_pow(f32v x, f32v y) {
  f64pair logarithm = precise_log2(f32v_abs(x)), power = f32v_widen(y);
  f64v low = logarithm.low * power.low, high = logarithm.high * power.high;
  i32v zero = x == 0, whole = f32v_rint(y) == y, odd = whole & (f32v_rint(0.5F * y) != 0.5F * y);
  i32v magnitude = (i32v)f32v_narrow(precise_exp2(low), precise_exp2(high)) & ~zero;
  f32v result = (f32v)((magnitude | (odd & (i32v)x & INT32_MIN)) | ((x < 0) & ~whole & 0x7fc00000));
  i32v usual = (f32v_abs(x) < INFINITY) & (f32v_abs(f32v_narrow(low, high)) < 1000);
  return f32v_patch_pair(result, ~i32v_select(zero, y > 0, usual), pow, x, y);
}

// x = quadrant pi/2 + r with |r| <= pi/4, for |x| <= WF_LARGE_ANGLE.
#define WF_LARGE_ANGLE 0x1p20F
typedef struct angle_parts {
  u32v quadrant;      // in the low bits
  f32v sine, cosine;  // of r
} angle_parts;

// The first part of pi/2 has 33 bits, so its product with the count is exact.
WF_INLINE f64v subtract_quadrants(f64v x, f64v count) {
  f64v rough = f64v_fma(count, f64v_splat(-0x1.921fb544p0), x);
  return f64v_fma(count, f64v_splat(-0x1.0b4611a626331p-34), rough);
}

WF_INLINE angle_parts split_angle(f32v x) {
  static const float sine[] = {-0.16666655F, 0.008332188F, -0.00019517995F};
  static const float cosine[] = {1, -0.5F, 0.041666646F, -0.0013887308F, 2.4432093e-05F};
  f64pair wide = f32v_widen(x);
  f64v low = f64v_fma(wide.low, f64v_splat(M_2_PI), f64v_splat(WF_ROUNDER_64)) - WF_ROUNDER_64;
  f64v high = f64v_fma(wide.high, f64v_splat(M_2_PI), f64v_splat(WF_ROUNDER_64)) - WF_ROUNDER_64;
  f32v r = f32v_narrow(subtract_quadrants(wide.low, low), subtract_quadrants(wide.high, high));
  f32v square = r * r;
  return (angle_parts){(u32v)(f32v_narrow(low, high) + WF_ROUNDER),
                       f32v_copysign(f32v_fma(WF_POLYNOMIAL(f32v, square, sine), square * r, r), r),
                       WF_POLYNOMIAL(f32v, square, cosine)};
}

// The sine of the angle that lies `turns` quadrants further on.
WF_INLINE f32v turned_sine(angle_parts parts, uint32_t turns) {
  u32v quadrant = parts.quadrant + turns;
  f32v magnitude = f32v_select((quadrant & 1) != 0, parts.cosine, parts.sine);
  return (f32v)((u32v)magnitude ^ (quadrant & 2) << 30);
}

WF_INLINE f32v f32v_sin(f32v x) {
  return f32v_patch(turned_sine(split_angle(x), 0), f32v_abs(x) > WF_LARGE_ANGLE, sin, x);
}

WF_INLINE f32v f32v_cos(f32v x) {
  return f32v_patch(turned_sine(split_angle(x), 1), f32v_abs(x) > WF_LARGE_ANGLE, cos, x);
}

WF_INLINE f32v f32v_tan(f32v x) {
  angle_parts parts = split_angle(x);
  f32v result = turned_sine(parts, 0) / turned_sine(parts, 1);
  return f32v_patch(result, f32v_abs(x) > WF_LARGE_ANGLE, tan, x);
}

WF_INLINE f32v f32v_erfinv(f32v x) {
  // erfinv(x) / x - 1 in w = -log(1 - x^2) below 5; erfinv(x) / x in sqrt(w) - 3 above.
  static const float near[] = {-0.1137731F,    0.23201482F,    0.011542798F,  -0.0023213122F,
                               -0.0001417304F, 5.3265354e-05F, 8.865241e-07F, -1.3380276e-06F,
                               1.5041098e-07F, -5.5498943e-09F};
  static const float far[] = {2.8329768F,      1.0016752F,    0.009445346F,  -0.007641144F,
                              0.0056847213F,   -0.003581573F, 0.0014928052F, -8.259284e-05F,
                              -0.00031646623F, 0.00013066625F};
  f32v w = -log_in_range((1 - x) * (1 + x), f32v_splat(0));
  f32v result = f32v_fma(WF_POLYNOMIAL(f32v, w, near), x, x);
  i32v in_tail = (w >= 5) | (f32v_abs(x) >= 1);
  if (mask_any(in_tail)) {
    f32v ratio = WF_POLYNOMIAL(f32v, f32v_sqrt(w) - 3, far);
    f32v beyond = f32v_select(f32v_abs(x) == 1, f32v_splat(INFINITY), f32v_splat(NAN));
    result = f32v_select(in_tail, x * f32v_select(f32v_abs(x) < 1, ratio, beyond), result);
  }
  return f32v_copysign(result, x);
}
