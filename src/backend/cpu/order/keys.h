// Sort keys: signed integers of 32 or, if `wide`, 64 bits. Both kinds travel in a u32v, and `wide`
// is a constant wherever speed matters.
#pragma once

#include <weft/dtype.h>

#include "backend/cpu/lanes.h"

WF_INLINE int64_t key_size(bool wide) { return wide ? 8 : 4; }
WF_INLINE int key_lanes(bool wide) { return wide ? WF_LANES_64 : WF_LANES; }
WF_INLINE int64_t highest_key(bool wide) { return wide ? INT64_MAX : INT32_MAX; }

WF_INLINE int64_t key_at(const char *keys, int64_t i, bool wide) {
  return wide ? ((const int64_t *)keys)[i] : ((const int32_t *)keys)[i];
}

WF_INLINE u32v keys_splat(int64_t key, bool wide) {
  return wide ? (u32v)i64v_splat(key) : (u32v)i32v_splat((int32_t)key);
}

WF_INLINE i32v keys_greater(u32v a, u32v b, bool wide) {
  return wide ? (i32v)((i64v)a > (i64v)b) : (i32v)a > (i32v)b;
}

WF_INLINE u32v keys_select(i32v mask, u32v a, u32v b) {
  return (u32v)i32v_select(mask, (i32v)a, (i32v)b);
}

// The greater keys of `a` and `b`, or the lesser.
WF_INLINE u32v keys_extreme(u32v a, u32v b, bool greater, bool wide) {
#if defined(WF_ISA_AVX512)
  __m512i x = (__m512i)a, y = (__m512i)b;
  if (wide) return (u32v)(greater ? _mm512_max_epi64(x, y) : _mm512_min_epi64(x, y));
  return (u32v)(greater ? _mm512_max_epi32(x, y) : _mm512_min_epi32(x, y));
#else
#if defined(WF_ISA_AVX2)
  __m256i x = (__m256i)a, y = (__m256i)b;
  if (!wide) return (u32v)(greater ? _mm256_max_epi32(x, y) : _mm256_min_epi32(x, y));
#endif
  return keys_select(keys_greater(a, b, wide), greater ? a : b, greater ? b : a);
#endif
}

// With wide vectors, keys_above gives a bit for each 32-bit lane whose key is above the pivot, and
// keys_compress moves the lanes that such bits name to the front.
#if defined(WF_ISA_AVX512)
WF_INLINE unsigned keys_above(u32v a, u32v pivot, bool wide) {
  if (wide) return _mm512_movepi32_mask((__m512i)keys_greater(a, pivot, true));
  return _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)pivot);
}

WF_INLINE u32v keys_compress(u32v a, unsigned lanes) {
  return (u32v)_mm512_mask_compress_epi32((__m512i)a, (__mmask16)lanes, (__m512i)a);
}
#elif defined(WF_ISA_AVX2)
WF_INLINE unsigned keys_above(u32v a, u32v pivot, bool wide) {
  return (unsigned)_mm256_movemask_ps((__m256)keys_greater(a, pivot, wide));
}

WF_INLINE u32v keys_compress(u32v a, unsigned lanes) {
  // The places of a nibble's set bits, as hexadecimal digits from the right.
  static const uint16_t places[] = {0, 0,    1,    0x10,  2,    0x20,  0x21,  0x210,
                                    3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
  unsigned low = lanes & 15, high = lanes >> 4 & 15;
  unsigned digits = places[low] | (places[high] + 0x4444U) << 4 * __builtin_popcount(low);
  return u32v_permute(a, (i32v)(u32v_splat(digits) >> (u32v)i32v_iota() * 4));
}
#endif

// The bits of a float's infinity, above which a magnitude is NaN.
WF_INLINE int64_t infinity_bits(bool wide) { return wide ? 0x7ff0000000000000 : 0x7f800000; }
