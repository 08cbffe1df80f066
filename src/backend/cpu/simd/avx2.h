// The vocabulary of simd.h for AVX2, with FMA and F16C.
#pragma once

#include <immintrin.h>

#define WF_REGISTERS 16

WF_INLINE f32v f32v_fma(f32v a, f32v b, f32v c) { return _mm256_fmadd_ps(a, b, c); }
WF_INLINE f64v f64v_fma(f64v a, f64v b, f64v c) { return _mm256_fmadd_pd(a, b, c); }
WF_INLINE f32v f32v_larger(f32v a, f32v b) { return _mm256_max_ps(a, b); }
WF_INLINE f32v f32v_smaller(f32v a, f32v b) { return _mm256_min_ps(a, b); }
WF_INLINE f32v f32v_sqrt(f32v a) { return _mm256_sqrt_ps(a); }
WF_INLINE f64v f64v_sqrt(f64v a) { return _mm256_sqrt_pd(a); }
WF_INLINE f32v f32v_floor(f32v a) { return _mm256_floor_ps(a); }
WF_INLINE f32v f32v_ceil(f32v a) { return _mm256_ceil_ps(a); }
WF_INLINE f32v f32v_trunc(f32v a) { return _mm256_round_ps(a, _MM_FROUND_TO_ZERO); }
WF_INLINE f32v f32v_rint(f32v a) { return _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT); }

WF_INLINE bool mask_any(i32v mask) { return _mm256_movemask_ps((__m256)mask) != 0; }

WF_INLINE u32v u32v_from_u8(u8v a) {
  return (u32v)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)a));
}
WF_INLINE u32v u32v_from_u16(u16v a) { return (u32v)_mm256_cvtepu16_epi32((__m128i)a); }
WF_INLINE u16v u32v_to_u16(u32v a) {
  __m256i low = (__m256i)(a & 0xffff);
  return (u16v)_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
}
WF_INLINE u8v u32v_to_u8(u32v a) {
  __m128i words = (__m128i)u32v_to_u16(a & 0xff);
  return (u8v)_mm_cvtsi128_si64(_mm_packus_epi16(words, words));
}
WF_INLINE f32v f32v_from_f16(u16v a) { return _mm256_cvtph_ps((__m128i)a); }
WF_INLINE u16v f32v_to_f16(f32v a) { return (u16v)_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT); }

// Masks cover whole 32-bit words, so other sizes need more.
WF_INLINE __m256i first_words(size_t bytes) {
  return (__m256i)((i32v){0, 4, 8, 12, 16, 20, 24, 28} < (int32_t)bytes);
}
WF_INLINE u32v load_bytes(const void *source, size_t bytes) {
  u32v words = (u32v)_mm256_maskload_ps(source, first_words(bytes / 4 * 4));
  if (bytes % 4 == 0) return words;
  // The rest comes through a register, since loading a vector that was just stored in parts stalls.
  const uint8_t *rest = (const uint8_t *)source + bytes / 4 * 4;
  uint32_t last = rest[0];
  if (bytes % 4 > 1) last |= (uint32_t)rest[1] << 8;
  if (bytes % 4 > 2) last |= (uint32_t)rest[2] << 16;
  return words | ((u32v)((u32v){0, 1, 2, 3, 4, 5, 6, 7} == (uint32_t)(bytes / 4)) & last);
}
WF_INLINE void store_bytes(void *target, u32v a, size_t bytes) {
  if (bytes % 4 == 0) {
    _mm256_maskstore_ps(target, first_words(bytes), (__m256)a);
  } else {
    memcpy(target, &a, bytes);
  }
}

WF_INLINE void u32v_stream(void *target, u32v a) { _mm256_stream_ps(target, (__m256)a); }
WF_INLINE void finish_streaming(void) { _mm_sfence(); }

WF_INLINE u32v u32v_permute(u32v a, i32v index) {
  return (u32v)_mm256_permutevar8x32_epi32((__m256i)a, (__m256i)index);
}
