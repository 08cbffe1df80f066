// The vocabulary of simd.h for AVX-512 (F, BW, DQ and VL).
#pragma once

#include <immintrin.h>

#define WF_REGISTERS 32

WF_INLINE f32v f32v_fma(f32v a, f32v b, f32v c) { return _mm512_fmadd_ps(a, b, c); }
WF_INLINE f64v f64v_fma(f64v a, f64v b, f64v c) { return _mm512_fmadd_pd(a, b, c); }
WF_INLINE f32v f32v_larger(f32v a, f32v b) { return _mm512_max_ps(a, b); }
WF_INLINE f32v f32v_smaller(f32v a, f32v b) { return _mm512_min_ps(a, b); }
WF_INLINE f32v f32v_sqrt(f32v a) { return _mm512_sqrt_ps(a); }
WF_INLINE f64v f64v_sqrt(f64v a) { return _mm512_sqrt_pd(a); }
WF_INLINE f32v f32v_floor(f32v a) { return _mm512_floor_ps(a); }
WF_INLINE f32v f32v_ceil(f32v a) { return _mm512_ceil_ps(a); }
WF_INLINE f32v f32v_trunc(f32v a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_ZERO); }
WF_INLINE f32v f32v_rint(f32v a) { return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT); }

WF_INLINE bool mask_any(i32v mask) { return _mm512_movepi32_mask((__m512i)mask) != 0; }

WF_INLINE u32v u32v_from_u8(u8v a) { return (u32v)_mm512_cvtepu8_epi32((__m128i)a); }
WF_INLINE u32v u32v_from_u16(u16v a) { return (u32v)_mm512_cvtepu16_epi32((__m256i)a); }
WF_INLINE u8v u32v_to_u8(u32v a) { return (u8v)_mm512_cvtepi32_epi8((__m512i)a); }
WF_INLINE u16v u32v_to_u16(u32v a) { return (u16v)_mm512_cvtepi32_epi16((__m512i)a); }
WF_INLINE f32v f32v_from_f16(u16v a) { return _mm512_cvtph_ps((__m256i)a); }
WF_INLINE u16v f32v_to_f16(f32v a) {
  return (u16v)_mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT);
}

WF_INLINE __mmask64 first_bytes(size_t bytes) {
  return bytes >= 64 ? UINT64_MAX : (UINT64_C(1) << bytes) - 1;
}
WF_INLINE u32v load_bytes(const void *source, size_t bytes) {
  return (u32v)_mm512_maskz_loadu_epi8(first_bytes(bytes), source);
}
WF_INLINE void store_bytes(void *target, u32v a, size_t bytes) {
  _mm512_mask_storeu_epi8(target, first_bytes(bytes), (__m512i)a);
}

WF_INLINE void u32v_stream(void *target, u32v a) { _mm512_stream_ps(target, (__m512)a); }
WF_INLINE void finish_streaming(void) { _mm_sfence(); }

WF_INLINE u32v u32v_permute(u32v a, i32v index) {
  return (u32v)_mm512_permutexvar_epi32((__m512i)index, (__m512i)a);
}
