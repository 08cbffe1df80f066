// What kernels that take a softmax share, on rows that are padded to whole vectors.
#pragma once

#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/maths.h"

#ifdef WF_REAL_IS_DOUBLE
WF_INLINE realv realv_exp(realv x) {
  for (int i = 0; i < REAL_LANES; i++) x[i] = exp(x[i]);
  return x;
}
#define realv_decay realv_exp
WF_INLINE real real_log(real x) { return log(x); }
WF_INLINE realv realv_larger(realv a, realv b) { return realv_select(a > b, a, b); }
#else
#define realv_exp f32v_exp
#define real_log logf

// exp(x) for x <= 0, or 0 where products with it would soon be subnormal, which is slow.
WF_INLINE realv realv_decay(realv x) {
  i32v vanishes = x < -80.0F;
  exp_parts parts = split_exp((f32v)((i32v)x & ~vanishes));
  f32v scale = power_of_two(parts.n);
  return (f32v)((i32v)f32v_fma(parts.fraction, scale, scale) & ~vanishes);
}

#define realv_larger f32v_larger
#endif

// Sets the lanes after a row's last element.
WF_INLINE void fill_padding(real *row, int64_t length, real value) {
  int64_t whole = length & -(int64_t)REAL_LANES;
  if (whole == length) return;
  static const real lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  maskv is_live = realv_load(lanes) < (real)(length - whole);
  realv_store(row + whole, realv_select(is_live, realv_load(row + whole), realv_splat(value)));
}

// The greatest of `start` and the elements that are not NaN.
WF_INLINE real greatest_of(const real *row, int64_t length, real start) {
  realv peaks = realv_splat(start);
  for (int64_t j = 0; j < length; j += REAL_LANES) peaks = realv_larger(realv_load(row + j), peaks);
  WF_UNROLL for (int i = 0; i < REAL_LANES; i++) start = peaks[i] > start ? peaks[i] : start;
  return start;
}

// Long sums go in blocks of this many elements, which are added in double precision.
enum { SUM_BLOCK = 64 * REAL_LANES };

// row = (row - shift) * scale
WF_INLINE void shift_and_scale(real *row, int64_t length, real shift, real scale) {
  for (int64_t j = 0; j < length; j += REAL_LANES) {
    realv_store(row + j, (realv_load(row + j) - shift) * scale);
  }
}
