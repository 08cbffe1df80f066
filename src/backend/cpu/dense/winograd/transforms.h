// The three transforms of Winograd's F(4, 3), along one axis and for a vector of channels.
//
// A product of polynomials with 4 and 3 coefficients follows from their values at six points. A
// correlation is that product's transpose, so it too takes 6 multiplications in place of 12, and 36
// in place of 144 along two axes. The points are 0, +-NEAR, +-FAR and infinity. These give under
// half the rounding error of the usual 1 and 2: about 1e-6 of the result's norm.
#pragma once

#include "backend/cpu/simd.h"

enum { TAPS = 3, TILE = 4, POINTS = TILE + TAPS - 1, PLANES = POINTS * POINTS };

#define NEAR 0.625F
#define FAR 1.5F
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)

WF_INLINE f32v scale_add(float scale, f32v a, f32v b) { return f32v_fma(f32v_splat(scale), a, b); }

// The values at the points of the polynomial with `count` coefficients, TAPS or TILE.
WF_INLINE void evaluate(const f32v *c, int count, f32v *values) {
  values[0] = c[0];
  WF_UNROLL for (int i = 1; i < 5; i += 2) {
    float point = i == 1 ? NEAR : FAR;
    f32v even = scale_add(point * point, c[2], c[0]);
    f32v odd = count == TAPS ? c[1] : scale_add(point * point, c[3], c[1]);
    values[i] = scale_add(point, odd, even);
    values[i + 1] = scale_add(-point, odd, even);
  }
  values[5] = c[count - 1];
}

// The dot products of six inputs with each point's Lagrange polynomial, less its divisor.
WF_INLINE void spread(const f32v *d, f32v *values) {
  values[0] = scale_add(NEAR_2 * FAR_2, d[0], scale_add(-(NEAR_2 + FAR_2), d[2], d[4]));
  WF_UNROLL for (int i = 1; i < 5; i += 2) {
    float point = i == 1 ? NEAR : FAR, other = i == 1 ? FAR_2 : NEAR_2;
    f32v even = scale_add(-other, d[2], d[4]), odd = scale_add(-other, d[1], d[3]);
    values[i] = scale_add(point, odd, even);
    values[i + 1] = scale_add(-point, odd, even);
  }
  values[5] = scale_add(NEAR_2 * FAR_2, d[1], scale_add(-(NEAR_2 + FAR_2), d[3], d[5]));
}

// `count` results from six products: the transpose of `evaluate`, with the divisors left out above.
WF_INLINE void collect(const f32v *m, int count, f32v *results) {
  const float near = 0.5F / (NEAR_2 * (NEAR_2 - FAR_2)), far = 0.5F / (FAR_2 * (FAR_2 - NEAR_2));
  f32v near_sum = m[1] + m[2], near_gap = m[1] - m[2];
  f32v far_sum = m[3] + m[4], far_gap = m[3] - m[4];
  results[0] = scale_add(near, near_sum, scale_add(far, far_sum, m[0] * (1 / (NEAR_2 * FAR_2))));
  results[1] = scale_add(near * NEAR, near_gap, far_gap * (far * FAR));
  f32v squares = count == TAPS ? scale_add(far * FAR_2, far_sum, m[5]) : far_sum * (far * FAR_2);
  results[2] = scale_add(near * NEAR_2, near_sum, squares);
  if (count == TAPS) return;
  results[3] =
      scale_add(near * NEAR_2 * NEAR, near_gap, scale_add(far * FAR_2 * FAR, far_gap, m[5]));
}

// Finishes the transform of a square whose `count` columns are done, and stores it in the planes.
WF_INLINE void store_planes(f32v (*columns)[POINTS], int count, float *planes, int64_t stride) {
  WF_UNROLL for (int i = 0; i < POINTS; i++) {
    f32v row[POINTS], values[POINTS];
    WF_UNROLL for (int j = 0; j < count; j++) row[j] = columns[j][i];
    count == POINTS ? spread(row, values) : evaluate(row, count, values);
    WF_UNROLL for (int j = 0; j < POINTS; j++, planes += stride) f32v_store(planes, values[j]);
  }
}

// Turns a vector from each plane into a square of `count` by `count` results.
WF_INLINE void collect_planes(const float *planes, int64_t stride, int count,
                              f32v (*results)[TILE]) {
  f32v rows[POINTS][TILE];
  WF_UNROLL for (int i = 0; i < POINTS; i++) {
    f32v products[POINTS];
    WF_UNROLL for (int j = 0; j < POINTS; j++, planes += stride) products[j] = f32v_load(planes);
    collect(products, count, rows[i]);
  }
  WF_UNROLL for (int j = 0; j < count; j++) {
    f32v products[POINTS], column[TILE];
    WF_UNROLL for (int i = 0; i < POINTS; i++) products[i] = rows[i][j];
    collect(products, count, column);
    WF_UNROLL for (int i = 0; i < count; i++) results[i][j] = column[i];
  }
}
