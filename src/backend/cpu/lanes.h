// Moving values between the lanes of vectors, and between 32- and 64-bit lanes.
#pragma once

#include "backend/cpu/simd.h"

// WF_LANES_64 elements of 32 bits.
typedef float f32half __attribute__((vector_size(WF_SIMD_BYTES / 2)));
typedef int32_t i32half __attribute__((vector_size(WF_SIMD_BYTES / 2)));
typedef uint32_t u32half __attribute__((vector_size(WF_SIMD_BYTES / 2)));

// Lane i is lane index[i] of `a` followed by `b`. It is fast when `index` folds to a constant.
WF_INLINE u32v u32v_shuffle(u32v a, u32v b, i32v index) {
#ifdef __clang__
  u32v result = {0};
  WF_UNROLL for (int i = 0; i < WF_LANES; i++) {
    result[i] = index[i] < WF_LANES ? a[index[i] % WF_LANES] : b[index[i] % WF_LANES];
  }
  return result;
#else
  return __builtin_shuffle(a, b, index);
#endif
}

// A vector full of copies of one element.
WF_INLINE u32v u32v_repeat(const void *element, int size) {
  uint64_t bits = 0;
  memcpy(&bits, element, (size_t)size);
  if (size == 8) return (u32v)i64v_splat((int64_t)bits);
  return u32v_splat((uint32_t)bits * (size == 1 ? 0x01010101 : size == 2 ? 0x00010001 : 1));
}

// Lane i trades places with lane i ^ distance.
WF_INLINE u32v u32v_swap(u32v a, int distance) {
  return u32v_shuffle(a, a, i32v_iota() ^ distance);
}

// Trades the lanes of each row that have bit `distance` for those of its partner that lack it.
WF_INLINE void exchange_lanes(u32v rows[WF_LANES], int distance) {
  i32v lane = i32v_iota(), from_partner = (lane & distance) != 0;
  i32v first = (lane & ~distance) + (from_partner & WF_LANES), second = first + distance;
  WF_UNROLL for (int row = 0; row < WF_LANES; row++) {
    if (row & distance) continue;
    u32v a = rows[row], b = rows[row | distance];
    rows[row] = u32v_shuffle(a, b, first);
    rows[row | distance] = u32v_shuffle(a, b, second);
  }
}

// Transposes each square of four lanes by four rows.
WF_INLINE void transpose_quads(u32v rows[4]) {
  i32v lane = i32v_iota(), quad = lane & ~3, odd = lane & 1, upper = lane >> 1 & 1;
  i32v singles = quad + upper + odd * WF_LANES, pairs = quad + odd + upper * WF_LANES;
  u32v a = u32v_shuffle(rows[0], rows[1], singles), b = u32v_shuffle(rows[0], rows[1], singles + 2);
  u32v c = u32v_shuffle(rows[2], rows[3], singles), d = u32v_shuffle(rows[2], rows[3], singles + 2);
  rows[0] = u32v_shuffle(a, c, pairs);
  rows[1] = u32v_shuffle(a, c, pairs + 2);
  rows[2] = u32v_shuffle(b, d, pairs);
  rows[3] = u32v_shuffle(b, d, pairs + 2);
}

// Transposes a square of lanes.
WF_INLINE void u32v_transpose(u32v rows[WF_LANES]) {
  WF_UNROLL for (int row = 0; row < WF_LANES; row += 4) transpose_quads(rows + row);
  if (WF_LANES > 4) exchange_lanes(rows, 4);
  if (WF_LANES > 8) exchange_lanes(rows, 8);
}

// The WF_LANES elements of an f32v, in double precision.
typedef struct f64pair {
  f64v low, high;
} f64pair;

// Compilers split a conversion of all the lanes at once into the best instructions.
typedef double f64wide __attribute__((vector_size(WF_SIMD_BYTES * 2)));
typedef union f64split {
  f64wide whole;
  f64pair pair;
} f64split;

WF_INLINE f64pair f32v_widen(f32v a) {
  return (f64split){.whole = __builtin_convertvector(a, f64wide)}.pair;
}
WF_INLINE f32v f32v_narrow(f64v low, f64v high) {
  return __builtin_convertvector((f64split){.pair = {low, high}}.whole, f32v);
}
