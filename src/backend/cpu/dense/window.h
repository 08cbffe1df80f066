// The geometry of sliding windows, and the boxes into which tasks cut an array of pixels.
#pragma once

#include "backend/cpu/dense/work.h"

// Every window is seen as having four axes: the batch, then depth, height and width. Those that
// it lacks have one tap and one place.
enum { WF_BATCH, WF_DEPTH, WF_HEIGHT, WF_WIDTH, WF_PIXEL_AXES };

typedef struct wf_axis {
  int64_t size, stride, dilation, pad, input, output;
} wf_axis;

static inline void wf_axes_of(const wf_window *window, int64_t batch, wf_axis *axes) {
  for (int a = 0; a < WF_PIXEL_AXES; a++) axes[a] = (wf_axis){1, 1, 1, 0, 1, 1};
  axes[WF_BATCH].input = axes[WF_BATCH].output = batch;
  for (int i = 0; i < window->rank; i++) {
    axes[WF_PIXEL_AXES - window->rank + i] =
        (wf_axis){window->size[i],    window->stride[i], window->dilation[i],
                  window->pad_low[i], window->input[i],  window->output[i]};
  }
}

// The input place that a tap of an output place meets.
static inline int64_t wf_place(const wf_axis *axis, int64_t output, int64_t tap) {
  return output * axis->stride + tap * axis->dilation - axis->pad;
}

typedef struct wf_range {
  int64_t first, count;
} wf_range;

// One of the parts of `total` that are `length` long; the last may be shorter.
static inline wf_range wf_part_of(int64_t total, int64_t length, int64_t index) {
  return (wf_range){index * length, wf_min64(length, total - index * length)};
}

// The i below `limit` for which origin + i * step lies in `within`.
static inline wf_range wf_steps_within(int64_t origin, int64_t step, int64_t limit,
                                       wf_range within) {
  int64_t first = wf_max64(within.first - origin, 0);
  int64_t end = wf_max64(within.first + within.count - origin, 0);
  if (step != 1) first = wf_ceil_div(first, step), end = wf_ceil_div(end, step);
  first = wf_min64(first, limit);
  return (wf_range){first, wf_min64(end, limit) - first};
}

// The output places at which some of `taps` may meet `inputs`.
static inline wf_range wf_outputs_meeting(const wf_axis *axis, wf_range taps, wf_range inputs) {
  int64_t reach = (taps.count - 1) * axis->dilation;
  return wf_steps_within(wf_place(axis, 0, taps.first), axis->stride, axis->output,
                         (wf_range){inputs.first - reach, inputs.count + reach});
}

// A cut of the input's or the output's pixels into boxes. A box is whole along the axes after
// `axis` and one place long along those before it, so its pixels are consecutive in memory.
typedef struct wf_boxes {
  int64_t shape[WF_PIXEL_AXES];
  int64_t extent[WF_PIXEL_AXES];  // of a box; the last along `axis` may be shorter
  int axis;
  int64_t pixels, count;  // in a box that is not short; of boxes
} wf_boxes;

typedef struct wf_box {
  wf_range along[WF_PIXEL_AXES];
  wf_range pixels;
} wf_box;

typedef enum wf_side { WF_INPUT_SIDE, WF_OUTPUT_SIDE } wf_side;

static inline int64_t wf_pixel_count(const wf_axis *axes, wf_side side) {
  int64_t count = 1;
  for (int a = 0; a < WF_PIXEL_AXES; a++) {
    count *= side == WF_INPUT_SIDE ? axes[a].input : axes[a].output;
  }
  return count;
}

static inline wf_boxes wf_cut_into_boxes(const wf_axis *axes, wf_side side, int64_t most_pixels) {
  wf_boxes boxes = {.axis = WF_BATCH, .pixels = 1, .count = 1};
  for (int a = WF_WIDTH; a >= 0; a--) {
    int64_t length = side == WF_INPUT_SIDE ? axes[a].input : axes[a].output;
    int64_t most = boxes.count > 1 ? 1 : wf_max64(most_pixels / boxes.pixels, 1);
    boxes.shape[a] = length;
    boxes.extent[a] = wf_even_part(length, most, 1);
    if (boxes.count == 1) boxes.axis = a;
    boxes.pixels *= boxes.extent[a];
    boxes.count *= wf_ceil_div(length, boxes.extent[a]);
  }
  return boxes;
}

static inline wf_box wf_box_at(const wf_boxes *boxes, int64_t index) {
  wf_box box = {.pixels = {0, 1}};
  int64_t step = 1;
  for (int a = WF_WIDTH; a >= 0; a--) {
    int64_t first = 0;
    if (a <= boxes->axis) {
      int64_t count = wf_ceil_div(boxes->shape[a], boxes->extent[a]);
      first = index % count * boxes->extent[a];
      index /= count;
    }
    box.along[a] = (wf_range){first, wf_min64(boxes->extent[a], boxes->shape[a] - first)};
    box.pixels.first += first * step;
    box.pixels.count *= box.along[a].count;
    step *= boxes->shape[a];
  }
  return box;
}

// Lists the offsets of a grid's points in row-major order, and returns their number.
static inline int64_t wf_list_grid(int64_t *offsets, const int64_t *counts, const int64_t *steps) {
  int64_t *next = offsets;
  for (int64_t i = 0; i < counts[0]; i++) {
    for (int64_t j = 0; j < counts[1]; j++) {
      for (int64_t k = 0; k < counts[2]; k++) {
        int64_t row = i * steps[0] + j * steps[1] + k * steps[2];
        for (int64_t l = 0; l < counts[3]; l++) *next++ = row + l * steps[3];
      }
    }
  }
  return next - offsets;
}
