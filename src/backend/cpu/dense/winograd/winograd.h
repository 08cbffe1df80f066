// Convolution with a 3x3 window and its gradients, by Winograd's method (transforms.h).
//
// The output is cut into tiles of 4x4 pixels. The input under each tile and the weights are
// transformed into 36 planes each, the planes are multiplied as matrices, and the products are
// transformed back. A task transforms all that it needs, so threads share nothing.
//
// The transforms mix a tile's pixels, and would spread an infinity or a NaN to results that do not
// depend on it. So a task that finds one gives up, and the direct kernel then does the whole step.
#pragma once

#include <stdatomic.h>

#include "backend/cpu/dense/real/pack.h"
#include "backend/cpu/dense/window.h"
#include "backend/cpu/dense/winograd/transforms.h"
#include "backend/cpu/epilogue.h"

#define wf_winograd_suits WF_ISA_NAME(wf_winograd_suits)
#define wf_winograd_describe WF_ISA_NAME(wf_winograd_describe)
#define wf_winograd_prepare WF_ISA_NAME(wf_winograd_prepare)
#define wf_winograd_transform WF_ISA_NAME(wf_winograd_transform)

// A transform costs as much as this many more channels or tiles in the products.
enum { CHANNEL_OVERHEAD = 10, TILE_OVERHEAD = 8 };

// Whether the step is a convolution or one of its gradients, and faster this way.
bool wf_winograd_suits(const wf_step *step);

// A row-major array (batch, height, width, channels), as the tiles see it.
typedef struct wf_image {
  const wf_operand *operand;
  int64_t height, width, channels;
  int64_t top, left;  // the place of the first tile's corner
  int side;           // of a tile: POINTS in the input, and TILE in the output
} wf_image;

// What both kernels know. The input's gradient is a convolution from y to x, with turned weights.
typedef struct wf_winograd {
  wf_image input, output;
  int64_t tiles_across, tiles_down, tile_count;
  const float *zeros;  // a pixel of padding
  const wf_epilogue *epilogue;
  const wf_cpu_kernel *direct;
  const void *direct_state;
} wf_winograd;

// The images and their tiles.
wf_winograd wf_winograd_describe(const wf_step *step);

// Fills the rest. The direct kernel's workspace overlaps the caller's, so call this after
// reserving.
wf_status wf_winograd_prepare(wf_winograd *shared, const wf_step *step, wf_arena *arena,
                              wf_prepared *prepared);

// The state that the tasks of one launch get.
typedef struct wf_attempt {
  const void *plan;
  atomic_bool *is_spoilt;
} wf_attempt;

// Where a tile's corner lies in the output.
typedef struct wf_corner {
  int64_t example, row, column;
} wf_corner;

static inline wf_corner wf_corner_of(const wf_winograd *shared, int64_t tile) {
  int64_t row = tile / shared->tiles_across;
  return (wf_corner){row / shared->tiles_down, row % shared->tiles_down * TILE,
                     tile % shared->tiles_across * TILE};
}

// 36 matrices, each with a row for each tile and a column for each channel.
typedef struct wf_planes {
  int64_t row_stride, stride;
  const int64_t *rows;  // multiples of the row stride; NULL if memory ran out
  wf_scratch memory;
} wf_planes;

// Planes are an odd number of cache lines apart, so that they do not compete for the same sets.
static inline wf_planes wf_reserve_planes(wf_prepared *prepared, wf_arena *arena, int64_t tasks,
                                          int64_t rows, int64_t columns) {
  enum { LINE = 64 / sizeof(float) };
  int64_t row_stride = padded(columns) + (columns > PANEL_WIDTH && columns % 128 == 0 ? LINE : 0);
  int64_t stride = wf_round_up(rows * row_stride, LINE) | LINE;
  return (wf_planes){row_stride, stride, wf_multiples(arena, rows, row_stride),
                     wf_reserve_per_thread(prepared, tasks, PLANES * stride * REAL_BYTES)};
}

// Transforms some channels of some tiles into `planes`, in whole vectors that end in zeros.
void wf_winograd_transform(const wf_winograd *shared, const wf_image *image,
                           const wf_launch *launch, wf_range tiles, wf_range channels,
                           const wf_planes *layout, float *planes);

WF_INLINE bool wf_all_finite(f32v sum) { return !mask_any(sum * 0 != 0); }
