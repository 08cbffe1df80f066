// The vocabulary for products of bytes, on every instruction set but the baseline.
//
// A vector is seen as parts of 16 bytes. WF_HAS_BYTE_DOTS adds the instruction that sums four
// products into a lane: VNNI on x86-64, and SDOT on AArch64. Each instruction set provides:
//   load_parts          part p from parts[p * 4]
//   shuffle_bytes       byte i takes byte index[i] of its own part; an index is below 16
//   add_byte_products   adds to a tally, in each lane, the products of four codes with four signed
//                       bytes, which may be -128 only if `bits` is 4. Codes of fewer than 8 `bits`
//                       are unsigned, and those of 8 are signed unless WF_BYTE_CODES_ARE_UNSIGNED.
//   tally_total         the sum that each lane of a tally stands for
#pragma once

#include "backend/cpu/simd.h"

typedef uint8_t bytev __attribute__((vector_size(WF_SIMD_BYTES)));
typedef int16_t i16v __attribute__((vector_size(WF_SIMD_BYTES)));

#ifdef WF_HAS_BYTE_DOTS
typedef i32v tally;
WF_INLINE int tally_capacity(int bits) { return INT32_MAX / (4 * 127 << bits); }
WF_INLINE i32v tally_total(tally sums) { return sums; }
#else
typedef i16v tally;
// How many times codes of that many bits can be added to one tally.
WF_INLINE int tally_capacity(int bits) { return bits == 8 ? 1 : INT16_MAX / (2 * 127 << bits); }
#endif

#if defined(WF_HAS_BYTE_DOTS) && !defined(WF_ISA_NEON)
#define WF_BYTE_CODES_ARE_UNSIGNED 1
#else
#define WF_BYTE_CODES_ARE_UNSIGNED 0
#endif

#if defined(WF_ISA_AVX512)

WF_INLINE u32v load_parts(const uint8_t *start, const int64_t *parts) {
  __m512i all = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(start + parts[0])));
  all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(start + parts[4])), 1);
  all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(start + parts[8])), 2);
  return (u32v)_mm512_inserti32x4(all, _mm_loadu_si128((const void *)(start + parts[12])), 3);
}
WF_INLINE u32v shuffle_bytes(u32v a, u32v index) {
  return (u32v)_mm512_shuffle_epi8((__m512i)a, (__m512i)index);
}
WF_INLINE tally add_byte_products(tally sums, u32v codes, u32v factors, int bits) {
  __m512i left = (__m512i)codes, right = (__m512i)factors;
#ifdef WF_HAS_BYTE_DOTS
  (void)bits;
  return (tally)_mm512_dpbusd_epi32((__m512i)sums, left, right);
#else
  if (bits == 8) {
    right = _mm512_mask_sub_epi8(right, _mm512_movepi8_mask(left), _mm512_setzero_si512(), right);
    left = _mm512_abs_epi8(left);
  }
  return sums + (tally)_mm512_maddubs_epi16(left, right);
#endif
}
#ifndef WF_HAS_BYTE_DOTS
WF_INLINE i32v tally_total(tally sums) {
  return (i32v)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1));
}
#endif

#elif defined(WF_ISA_AVX2)

WF_INLINE u32v load_parts(const uint8_t *start, const int64_t *parts) {
  return (u32v)_mm256_loadu2_m128i((const void *)(start + parts[4]),
                                   (const void *)(start + parts[0]));
}
WF_INLINE u32v shuffle_bytes(u32v a, u32v index) {
  return (u32v)_mm256_shuffle_epi8((__m256i)a, (__m256i)index);
}
WF_INLINE tally add_byte_products(tally sums, u32v codes, u32v factors, int bits) {
  __m256i left = (__m256i)codes, right = (__m256i)factors;
#ifdef WF_HAS_BYTE_DOTS
  (void)bits;
  return (tally)_mm256_dpbusd_avx_epi32((__m256i)sums, left, right);
#else
  if (bits == 8) {
    right = _mm256_sign_epi8(right, left);
    left = _mm256_abs_epi8(left);
  }
  return sums + (tally)_mm256_maddubs_epi16(left, right);
#endif
}
#ifndef WF_HAS_BYTE_DOTS
WF_INLINE i32v tally_total(tally sums) {
  return (i32v)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}
#endif

#else

WF_INLINE u32v load_parts(const uint8_t *start, const int64_t *parts) {
  return u32v_load(start + parts[0]);
}
WF_INLINE u32v shuffle_bytes(u32v a, u32v index) {
  return (u32v)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)index);
}
WF_INLINE tally add_byte_products(tally sums, u32v codes, u32v factors, int bits) {
  (void)bits;
  int8x16_t left = (int8x16_t)codes, right = (int8x16_t)factors;
#ifdef WF_HAS_BYTE_DOTS
  return vdotq_s32(sums, left, right);
#else
  return sums +
         vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
#endif
}
#ifndef WF_HAS_BYTE_DOTS
WF_INLINE i32v tally_total(tally sums) { return vpaddlq_s16(sums); }
#endif

#endif
