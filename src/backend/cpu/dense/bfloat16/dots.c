// The micro-kernel for AVX512-BF16, whose dot product adds two steps of depth to each lane at once.
#include "backend/cpu/dense/bfloat16/choice.h"
#include "backend/cpu/dense/bfloat16/squares.h"
#include "backend/cpu/dense/real/blocks.h"

enum { TILE_ROWS = 8 };

WF_INLINE f32v add_dots(f32v sums, u32v a, u32v b) {
  return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

WF_INLINE void multiply_tile(const wf_strip *strip, int64_t row, const wf_square *b, float *c) {
  f32v sums[TILE_ROWS][2];
  WF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
    WF_UNROLL for (int half = 0; half < 2; half++) {
      const float *place = c + i * strip->c_stride + half * WF_LANES;
      sums[i][half] = strip->accumulate ? f32v_load(place) : (f32v){0};
    }
  }
  for (const wf_square *a = strip->a; a < strip->a + strip->squares; a++, b++) {
    for (int pair = 0; pair < WF_LANES; pair++) {
      u32v left = b->lines[pair], right = b->lines[WF_LANES + pair];
      WF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        u32v factors = u32v_splat(a->lines[row + i][pair]);
        sums[i][0] = add_dots(sums[i][0], factors, left);
        sums[i][1] = add_dots(sums[i][1], factors, right);
      }
    }
  }
  WF_UNROLL for (int i = 0; i < TILE_ROWS; i++) {
    f32v_store(c + i * strip->c_stride, sums[i][0]);
    f32v_store(c + i * strip->c_stride + WF_LANES, sums[i][1]);
  }
}

static void multiply(const wf_strip *strip) {
  for (int64_t panel = 0; panel < strip->panels; panel++) {
    for (int64_t row = 0; row < strip->rows; row += TILE_ROWS) {
      multiply_tile(strip, row, strip->b + panel * strip->panel_stride,
                    strip->c + row * strip->c_stride + panel * SIDE);
    }
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  static const wf_multiplier dots = {.multiply = multiply, .speed = 2};
  return wf_prepare_squares(&dots, step, arena, prepared);
}

const wf_cpu_kernel *wf_dots_matmul_for(const wf_step *step) {
  static const wf_cpu_kernel kernel = {prepare, wf_blocks_run, true};
  return wf_suits_squares(step) ? &kernel : NULL;
}
