// The vocabulary of simd.h in portable C, which becomes SSE2 on x86-64.
#pragma once

#include <math.h>

#include "backend/cpu/simd/four_lanes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define WF_REGISTERS 16

WF_INLINE f32v f32v_fma(f32v a, f32v b, f32v c) { return a * b + c; }
WF_INLINE f64v f64v_fma(f64v a, f64v b, f64v c) { return a * b + c; }

WF_INLINE u32v select_bits(i32v mask, u32v a, u32v b) {
  return ((u32v)mask & a) | (~(u32v)mask & b);
}

#ifdef __SSE2__
WF_INLINE f32v f32v_larger(f32v a, f32v b) { return _mm_max_ps(a, b); }
WF_INLINE f32v f32v_smaller(f32v a, f32v b) { return _mm_min_ps(a, b); }
WF_INLINE f32v f32v_sqrt(f32v a) { return _mm_sqrt_ps(a); }
WF_INLINE f64v f64v_sqrt(f64v a) { return _mm_sqrt_pd(a); }
WF_INLINE bool mask_any(i32v mask) { return _mm_movemask_ps((__m128)mask) != 0; }
#else
WF_INLINE f32v f32v_larger(f32v a, f32v b) { return (f32v)select_bits(a > b, (u32v)a, (u32v)b); }
WF_INLINE f32v f32v_smaller(f32v a, f32v b) { return (f32v)select_bits(a < b, (u32v)a, (u32v)b); }
WF_INLINE f32v f32v_sqrt(f32v a) {
  return (f32v){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}
WF_INLINE f64v f64v_sqrt(f64v a) { return (f64v){sqrt(a[0]), sqrt(a[1])}; }
WF_INLINE bool mask_any(i32v mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }
#endif

// A whole number never has the opposite sign to what it was rounded from, even when it is zero.
WF_INLINE f32v with_sign_of(f32v whole, f32v a) {
  return (f32v)(((u32v)whole & 0x7fffffff) | ((u32v)a & 0x80000000));
}
WF_INLINE f32v one_where(i32v mask) { return (f32v)(mask & 0x3f800000); }

// Adding 2^23 pushes the fraction out; anything larger has none.
WF_INLINE f32v f32v_rint(f32v a) {
  f32v magnitude = (f32v)((u32v)a & 0x7fffffff), whole = magnitude + 0x1p23F - 0x1p23F;
  return with_sign_of((f32v)select_bits(magnitude < 0x1p23F, (u32v)whole, (u32v)a), a);
}
WF_INLINE f32v f32v_floor(f32v a) {
  f32v nearest = f32v_rint(a);
  return with_sign_of(nearest - one_where(nearest > a), a);
}
WF_INLINE f32v f32v_ceil(f32v a) { return -f32v_floor(-a); }
WF_INLINE f32v f32v_trunc(f32v a) {
  return with_sign_of(f32v_floor((f32v)((u32v)a & 0x7fffffff)), a);
}

// These two follow base/half.h.
WF_INLINE f32v f32v_from_f16(u16v a) {
  u32v bits = u32v_from_u16(a), sign = (bits & 0x8000) << 16, magnitude = (bits & 0x7fff) << 13;
  return (f32v)(sign | select_bits((i32v)magnitude >= 0x0f800000, magnitude | 0x7f800000,
                                   (u32v)((f32v)magnitude * 0x1p112F)));
}
WF_INLINE u16v f32v_to_f16(f32v a) {
  u32v bits = (u32v)a & 0x7fffffff;
  u32v normal = (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13;
  u32v subnormal = (u32v)((f32v)bits + 0.5F) - 0x3f000000;
  u32v special = 0x7c00 | ((u32v)((i32v)bits > 0x7f800000) & 0x200);
  u32v finite = select_bits((i32v)bits < 0x38800000, subnormal, normal);
  return u32v_to_u16(((u32v)a >> 16 & 0x8000) |
                     select_bits((i32v)bits >= 0x47800000, special, finite));
}
