// Moving lanes within the 16-byte parts of vectors, which is cheaper than moving them across.
#pragma once

#include "backend/cpu/lanes.h"

// Within each part, the low or the high halves of `a` and `b`, in alternate runs of 1 or 2 lanes.
WF_INLINE u32v interleave(u32v a, u32v b, int run, int half) {
  i32v lane = i32v_iota(), place = run == 1 ? (lane & 3) >> 1 : lane & 1;
  return u32v_shuffle(a, b, (lane & ~3) + 2 * half + place + (((lane & run) != 0) & WF_LANES));
}

// Transposes the square of lanes that each part of four vectors makes.
WF_INLINE void transpose_parts(u32v four[4]) {
  u32v paired[4];
  WF_UNROLL for (int i = 0; i < 4; i++) {
    paired[i] = interleave(four[i & 2], four[(i & 2) + 1], 1, i & 1);
  }
  WF_UNROLL for (int i = 0; i < 4; i++) {
    four[i] = interleave(paired[i / 2], paired[i / 2 + 2], 2, i & 1);
  }
}

WF_INLINE f32v add_halves(f32v a, f32v b, int run) {
  return (f32v)interleave((u32v)a, (u32v)b, run, 0) + (f32v)interleave((u32v)a, (u32v)b, run, 1);
}

// The sum of each vector's lanes. All are taken in the same order.
WF_INLINE void f32v_sum_four(float target[4], const f32v four[4]) {
  typedef float part __attribute__((vector_size(16)));
  union {
    f32v whole;
    part parts[WF_LANES / 4];
  } sums = {add_halves(add_halves(four[0], four[1], 1), add_halves(four[2], four[3], 1), 2)};
  part total = sums.parts[0];
  WF_UNROLL for (int i = 1; i < WF_LANES / 4; i++) total += sums.parts[i];
  memcpy(target, &total, sizeof total);
}
