// Elementary functions on float64 vectors, and the rarer float32 ones by way of them.
//
// They come from glibc's vector library, libmvec, which is within 4 ULP and which -lm brings in.
// Where there is none, each lane goes through libm.
#pragma once

#include "backend/cpu/maths.h"

WF_INLINE f64v f64v_each(double (*function)(double), f64v x) {
  for (int i = 0; i < WF_LANES_64; i++) x[i] = function(x[i]);
  return x;
}

WF_INLINE f64v f64v_each_pair(double (*function)(double, double), f64v x, f64v y) {
  for (int i = 0; i < WF_LANES_64; i++) x[i] = function(x[i], y[i]);
  return x;
}

#if defined(__x86_64__) && defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
// Symbols follow the x86-64 vector function ABI: instruction set, lanes, and a `v` per argument.
#if defined(WF_ISA_AVX512)
#define WF_LIBMVEC "_ZGVeN8"
#elif defined(WF_ISA_AVX2)
#define WF_LIBMVEC "_ZGVdN4"
#else
#define WF_LIBMVEC "_ZGVbN2"
#endif
#define WF_FROM_LIBM(name) f64v f64v_##name(f64v x) __asm__(WF_LIBMVEC "v_" #name);
#define WF_PAIR_FROM_LIBM(name) f64v f64v_##name(f64v x, f64v y) __asm__(WF_LIBMVEC "vv_" #name);
#else
#define WF_FROM_LIBM(name) \
  WF_INLINE f64v f64v_##name(f64v x) { return f64v_each(name, x); }
#define WF_PAIR_FROM_LIBM(name) \
  WF_INLINE f64v f64v_##name(f64v x, f64v y) { return f64v_each_pair(name, x, y); }
#endif

// clang-format off
WF_FROM_LIBM(exp) WF_FROM_LIBM(expm1) WF_FROM_LIBM(erf) WF_FROM_LIBM(erfc)
WF_FROM_LIBM(log) WF_FROM_LIBM(log2) WF_FROM_LIBM(log10) WF_FROM_LIBM(log1p)
WF_FROM_LIBM(sin) WF_FROM_LIBM(cos) WF_FROM_LIBM(tan)
WF_FROM_LIBM(asin) WF_FROM_LIBM(acos) WF_FROM_LIBM(atan)
WF_FROM_LIBM(sinh) WF_FROM_LIBM(cosh) WF_FROM_LIBM(tanh)
WF_FROM_LIBM(asinh) WF_FROM_LIBM(acosh) WF_FROM_LIBM(atanh)
WF_PAIR_FROM_LIBM(pow) WF_PAIR_FROM_LIBM(atan2)

WF_INLINE f64v f64v_abs(f64v x) { return (f64v)((i64v)x & INT64_MAX); }
// clang-format on

WF_INLINE f64v f64v_copysign(f64v magnitude, f64v sign) {
  return (f64v)((i64v)f64v_abs(magnitude) | ((i64v)sign & INT64_MIN));
}

// Adding 2^52 leaves no room for a fraction.
WF_INLINE f64v f64v_rint(f64v x) {
  return f64v_select(f64v_abs(x) < 0x1p52, f64v_copysign(f64v_abs(x) + 0x1p52 - 0x1p52, x), x);
}

WF_INLINE f64v f64v_floor(f64v x) {
  f64v nearest = f64v_rint(x);
  return f64v_select(nearest > x, nearest - 1, nearest);
}

WF_INLINE f64v f64v_ceil(f64v x) { return -f64v_floor(-x); }
WF_INLINE f64v f64v_trunc(f64v x) { return f64v_copysign(f64v_floor(f64v_abs(x)), x); }

WF_INLINE f64v f64v_sigmoid(f64v x) {
  f64v small = f64v_exp(-f64v_abs(x));
  return f64v_select(x < 0, small, f64v_splat(1)) / (1 + small);
}

WF_INLINE f64v f64v_logaddexp(f64v a, f64v b) {
  f64v gap = f64v_select(a == b, (f64v){0}, f64v_abs(a - b));  // equal infinities have none
  return f64v_select(a > b, a, b) + f64v_log1p(f64v_exp(-gap));
}

// Halley's method, from an estimate that is good to two digits.
WF_INLINE f64v f64v_erfinv(f64v x) {
  f64v target = f64v_abs(x), w = -f64v_log1p(-target * target), middle = 4.33 - w / 2;
  f64v linear = target / M_2_SQRTPI,
       curved = f64v_sqrt(f64v_sqrt(middle * middle + 6.8 * w) - middle);
  f64v y = f64v_select(target < 0.1, linear, curved);
  for (int i = 0; i < 3; i++) {
    f64v error = f64v_select(target < 0.5, f64v_erf(y) - target, (1 - target) - f64v_erfc(y));
    y -= error / (M_2_SQRTPI * f64v_exp(-y * y) + y * error);
  }
  y = f64v_select(target == 1, f64v_splat(INFINITY), f64v_select(target < 1e-9, linear, y));
  return f64v_copysign(y, x);
}

WF_INLINE f32v f32v_in_double(f64v (*function)(f64v), f32v x) {
  return f32v_narrow(function(f32v_widen(x).low), function(f32v_widen(x).high));
}

WF_INLINE f32v f32v_pair_in_double(f64v (*function)(f64v, f64v), f32v x, f32v y) {
  return f32v_narrow(function(f32v_widen(x).low, f32v_widen(y).low),
                     function(f32v_widen(x).high, f32v_widen(y).high));
}
