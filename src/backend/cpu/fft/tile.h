// A tile is WF_LANES Fourier transforms of one length, one in each lane, so that butterflies need
// no shuffle whatever their radix.
#pragma once

#include "backend/cpu/kernel.h"
#include "backend/cpu/simd.h"
#include "core/kernels/fft.h"

#define wf_fft_root WF_ISA_NAME(wf_fft_root)
#define wf_plan_tile WF_ISA_NAME(wf_plan_tile)
#define wf_transform_tile WF_ISA_NAME(wf_transform_tile)

typedef struct c32 {
  float re, im;
} c32;

typedef struct c32v {
  f32v re, im;
} c32v;

WF_INLINE c32v c32v_splat(c32 a) { return (c32v){f32v_splat(a.re), f32v_splat(a.im)}; }
WF_INLINE c32v c32v_add(c32v a, c32v b) { return (c32v){a.re + b.re, a.im + b.im}; }
WF_INLINE c32v c32v_sub(c32v a, c32v b) { return (c32v){a.re - b.re, a.im - b.im}; }
WF_INLINE c32v c32v_swap(c32v a) { return (c32v){a.im, a.re}; }
WF_INLINE c32v c32v_mul(c32v a, c32v b) {
  return (c32v){f32v_fma(a.re, b.re, -(a.im * b.im)), f32v_fma(a.re, b.im, a.im * b.re)};
}

// exp(-2 pi i k / length) for k >= 0, computed in double precision, and exact on the axes.
c32 wf_fft_root(int64_t k, int64_t length);

typedef struct wf_tile_plan {
  int64_t length;
  int stage_count;
  uint8_t radices[WF_FFT_MAX_STAGES];
  const c32 *roots;       // every root of unity of that length
  const int64_t *places;  // where in the tile each input goes
} wf_tile_plan;

// False if memory runs out.
bool wf_plan_tile(int64_t length, wf_arena *arena, wf_tile_plan *plan);

// The forward transform, in place, from inputs at their `places` to results in order.
void wf_transform_tile(const wf_tile_plan *plan, c32v *tile);
