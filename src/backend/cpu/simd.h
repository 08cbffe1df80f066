// The vector vocabulary: GNU vector types, and the few operations that C's operators lack.
//
// Arithmetic and comparisons are written with operators; a comparison gives a mask, whose lanes are
// all ones or all zeros. A cast between vector types keeps the bits. No pointer need be aligned.
//
// The header of each instruction set, in simd/, provides:
//   f32v_fma, f64v_fma         a * b + c; rounded once, but twice on the baseline
//   f32v_larger, f32v_smaller  a > b ? a : b and a < b ? a : b, so b if either is NaN
//   f32v_sqrt, f64v_sqrt
//   f32v_floor, f32v_ceil, f32v_trunc, f32v_rint
//   mask_any                   whether any lane of a mask is set
//   u32v_from_u8, u32v_from_u16, u32v_to_u8, u32v_to_u16   zero-extend, and keep the low bits
//   f32v_from_f16, f32v_to_f16
//   load_bytes, store_bytes    the first `bytes` of a vector; the rest loads as zeros
//   u32v_stream, finish_streaming   an aligned store that may bypass the cache, and its fence
//   u32v_permute               lane i takes lane index[i]; with 8 or 16 lanes, the index wraps
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(WF_ISA_AVX512)
#define WF_SIMD_BYTES 64
#elif defined(WF_ISA_AVX2)
#define WF_SIMD_BYTES 32
#else
#define WF_SIMD_BYTES 16
#endif
#define WF_LANES (WF_SIMD_BYTES / 4)
#define WF_LANES_64 (WF_SIMD_BYTES / 8)

// Instrumenting every inlined and unrolled copy of a kernel takes minutes, so a build with
// sanitizers forces neither.
#ifdef WF_SANITIZED
#define WF_INLINE static inline
#else
#define WF_INLINE static inline __attribute__((always_inline))
#endif

// Unrolls the next loop in full, which keeps an array of vectors in registers.
#ifdef WF_SANITIZED
#define WF_UNROLL
#elif defined(__clang__)  // given a count, it unrolls before inlining has made the bound a constant
#define WF_UNROLL _Pragma("clang loop unroll(full)")
#else
#define WF_UNROLL _Pragma("GCC unroll 32")
#endif

typedef float f32v __attribute__((vector_size(WF_SIMD_BYTES)));
typedef int32_t i32v __attribute__((vector_size(WF_SIMD_BYTES)));
typedef uint32_t u32v __attribute__((vector_size(WF_SIMD_BYTES)));
typedef double f64v __attribute__((vector_size(WF_SIMD_BYTES)));
typedef int64_t i64v __attribute__((vector_size(WF_SIMD_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(WF_SIMD_BYTES)));
// WF_LANES narrow elements.
typedef uint16_t u16v __attribute__((vector_size(WF_SIMD_BYTES / 2)));
typedef uint8_t u8v __attribute__((vector_size(WF_SIMD_BYTES / 4)));

#if defined(WF_ISA_AVX512)
#include "backend/cpu/simd/avx512.h"
#elif defined(WF_ISA_AVX2)
#include "backend/cpu/simd/avx2.h"
#elif defined(WF_ISA_NEON)
#include "backend/cpu/simd/neon.h"
#else
#include "backend/cpu/simd/baseline.h"
#endif

// Subtracting zero, unlike adding it, keeps the sign of -0 and so costs nothing.
WF_INLINE f32v f32v_splat(float value) { return value - (f32v){0}; }
WF_INLINE f64v f64v_splat(double value) { return value - (f64v){0}; }
WF_INLINE i32v i32v_splat(int32_t value) { return value - (i32v){0}; }
WF_INLINE u32v u32v_splat(uint32_t value) { return value - (u32v){0}; }
WF_INLINE i64v i64v_splat(int64_t value) { return value - (i64v){0}; }

// 0, 1, 2, ...
WF_INLINE i32v i32v_iota(void) {
  static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  i32v result;
  memcpy(&result, numbers, sizeof result);
  return result;
}

// mask ? a : b
WF_INLINE i32v i32v_select(i32v mask, i32v a, i32v b) { return (mask & a) | (~mask & b); }
WF_INLINE i64v i64v_select(i64v mask, i64v a, i64v b) { return (mask & a) | (~mask & b); }
WF_INLINE f32v f32v_select(i32v mask, f32v a, f32v b) {
  return (f32v)i32v_select(mask, (i32v)a, (i32v)b);
}
WF_INLINE f64v f64v_select(i64v mask, f64v a, f64v b) {
  return (f64v)i64v_select(mask, (i64v)a, (i64v)b);
}

WF_INLINE f32v f32v_abs(f32v a) { return (f32v)((i32v)a & INT32_MAX); }
WF_INLINE f32v f32v_copysign(f32v magnitude, f32v sign) {
  return (f32v)i32v_select(i32v_splat(INT32_MAX), (i32v)magnitude, (i32v)sign);
}
WF_INLINE f32v f32v_from_i32v(i32v a) { return __builtin_convertvector(a, f32v); }
// Truncates; the result is unspecified out of range.
WF_INLINE i32v i32v_from_f32v(f32v a) { return __builtin_convertvector(a, i32v); }

// The nearest bfloat16 in the high half of each lane, above bits that mean nothing.
WF_INLINE u32v f32v_nearest_bf16(f32v a) {
  u32v bits = (u32v)a;
  return (u32v)i32v_select(a != a, (i32v)(bits | 0x400000),
                           (i32v)(bits + 0x7fff + (bits >> 16 & 1)));
}
WF_INLINE f32v f32v_from_bf16(u16v bits) { return (f32v)(u32v_from_u16(bits) << 16); }
WF_INLINE u16v f32v_to_bf16(f32v a) { return u32v_to_u16(f32v_nearest_bf16(a) >> 16); }

// Defines TYPE_load(source), TYPE_store(target, value), and their _partial forms. Those take a
// count from 0 to the number of lanes, touch no memory past it, and load the other lanes as zeros.
#define WF_DEFINE_ACCESS(type)                                                                    \
  WF_INLINE type type##_load(const void *source) {                                                \
    type value;                                                                                   \
    memcpy(&value, source, sizeof value);                                                         \
    return value;                                                                                 \
  }                                                                                               \
  WF_INLINE void type##_store(void *target, type value) { memcpy(target, &value, sizeof value); } \
  WF_INLINE type type##_load_partial(const void *source, int64_t count) {                         \
    type value = {0};                                                                             \
    u32v whole = load_bytes(source, (size_t)count * sizeof value[0]);                             \
    memcpy(&value, &whole, sizeof value);                                                         \
    return value;                                                                                 \
  }                                                                                               \
  WF_INLINE void type##_store_partial(void *target, type value, int64_t count) {                  \
    u32v whole = {0};                                                                             \
    memcpy(&whole, &value, sizeof value);                                                         \
    store_bytes(target, whole, (size_t)count * sizeof value[0]);                                  \
  }

WF_DEFINE_ACCESS(f32v)
WF_DEFINE_ACCESS(i32v)
WF_DEFINE_ACCESS(u32v)
WF_DEFINE_ACCESS(f64v)
WF_DEFINE_ACCESS(i64v)
WF_DEFINE_ACCESS(u16v)
WF_DEFINE_ACCESS(u8v)

// The sum of the lanes, taken pairwise in a fixed order.
WF_INLINE float f32v_sum(f32v a) {
  typedef float quad __attribute__((vector_size(16)));
  union {
    f32v whole;
    quad parts[WF_LANES / 4];
  } split = {a};
  WF_UNROLL for (int width = WF_LANES / 8; width > 0; width /= 2) {
    WF_UNROLL for (int i = 0; i < width; i++) split.parts[i] += split.parts[i + width];
  }
  quad last = split.parts[0];
  return (last[0] + last[2]) + (last[1] + last[3]);
}

WF_INLINE double f64v_sum(f64v a) {
  double even = a[0], odd = a[1];
  WF_UNROLL for (int i = 2; i < WF_LANES_64; i += 2) {
    even += a[i];
    odd += a[i + 1];
  }
  return even + odd;
}
