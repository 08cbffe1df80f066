// What convolution and its two gradients share: their sizes, and the patches of the input.
//
// Each is a product with the matrix whose rows are output pixels and whose columns are taps and
// input channels. That matrix is never built. A task copies the input under its box of pixels once,
// converted and padded, and the micro-kernel reads the patches there through tables of offsets.
#pragma once

#include "backend/cpu/dense/real/pack.h"
#include "backend/cpu/dense/window.h"
#include "backend/cpu/epilogue.h"

#define wf_conv_sizes_of WF_REAL_NAME(wf_conv_sizes_of)
#define wf_share_conv WF_REAL_NAME(wf_share_conv)
#define wf_plan_patches WF_REAL_NAME(wf_plan_patches)
#define wf_fetch_patches WF_REAL_NAME(wf_fetch_patches)
#define wf_wide_column WF_REAL_NAME(wf_wide_column)

// A depthwise convolution counts as one group with one input channel, and multiplies lanewise.
typedef struct wf_conv_sizes {
  wf_axis axes[WF_PIXEL_AXES];
  wf_dtype dtype;
  bool depthwise;
  int64_t groups;
  int64_t inputs, outputs;         // channels of a group
  int64_t x_channels, y_channels;  // of all groups
  int64_t taps, depth;             // depth = taps * inputs
  double work;
  void (*multiply)(const wf_product *);
} wf_conv_sizes;

wf_conv_sizes wf_conv_sizes_of(const wf_conv_attributes *attributes, const wf_operand *x,
                               const wf_operand *y);

// A cut of a result into tasks: boxes of pixels, by groups, by spans of a group's channels.
typedef struct wf_conv_shares {
  wf_boxes boxes;
  int64_t span, spans;
  int64_t tasks;
} wf_conv_shares;

wf_conv_shares wf_share_conv(const wf_conv_sizes *conv, wf_side side, int64_t channels);

// The layout of the input under a box, and the tables that find patches in it.
//
// A few output channels would leave most of a vector empty. Then `widening` neighbours in a row are
// computed as one wide pixel, with all their channels and a window that covers all their windows.
// The ordinary window's columns come first in the wide one's table, so the same tables and weights
// serve the pixels that are left over at the end of a row.
typedef struct wf_patches {
  int64_t channels;
  // Along an axis whose windows skip more than they meet, the copy holds window after window.
  bool compacted[WF_PIXEL_AXES];
  int64_t pitches[WF_PIXEL_AXES];  // from one place to the next
  int64_t size;                    // of the copy
  bool is_contiguous;              // it is a run of the input, as that lies in memory

  int64_t widening, wide_depth;
  int64_t pixel_step;                   // from a pixel's patch to that of the next in its row
  int64_t *columns;                     // the offset of each element within a wide patch
  int64_t *wide_pixels, *row_starts;    // where patches start: in the copy,
  int64_t *wide_results, *row_results;  // and where their results go, `span` to a pixel
} wf_patches;

// False if memory ran out. A depthwise convolution copies only `span` channels at a time.
bool wf_plan_patches(wf_patches *patches, const wf_conv_sizes *conv, const wf_boxes *boxes,
                     int64_t span, wf_arena *arena);

// The input under `box` from `channel` on: either `copy`, filled, or a part of `x` itself. Sets
// `*size` to its number of elements.
const real *wf_fetch_patches(const wf_patches *patches, const wf_conv_sizes *conv,
                             const wf_box *box, const void *x, int64_t channel, real *copy,
                             int64_t *size);

// The column of a wide patch that holds the first channel of `tap` for the pixel `neighbour`.
int64_t wf_wide_column(const wf_patches *patches, const wf_conv_sizes *conv, int64_t neighbour,
                       int64_t tap);
