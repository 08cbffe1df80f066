// What a preprocessor_config.json says, and the ways of fitting an image to a model.
#pragma once

#include <weft/models/image.h>

#include "common/config.h"

// Those that the settings do not give are 0.
typedef struct wf_image_sizes {
  int64_t height, width, shortest_edge, longest_edge, max_height, max_width;
} wf_image_sizes;

// Fills `pixels` from an RGB image, with uint8 arrays that may have failed.
typedef void wf_image_fit(const wf_image_processor *processor, wf_array image, wf_pixels *pixels);

struct wf_image_processor {
  wf_image_fit *fit;
  bool over_white, resizes, splits;
  wf_image_resize_options resampling;
  wf_image_sizes size, crop, pad;
  float scale, mean[3], deviation[3];

  double crop_share;  // ConvNeXt: how much of the shorter side is kept
  int64_t tile_side;  // of those that split

  // LFM2-VL's. A token covers a square of `token_side` pixels.
  int64_t patch_side, token_side, min_tokens, max_tokens, min_tiles, max_tiles;
  double area_tolerance;
  bool has_thumbnail;
};

// The processor of a resolved folder; NULL on failure, which gives only the cause.
wf_image_processor *wf_image_processor_read(const char *path, bool no_splitting);

wf_image_fit wf_fit_plainly, wf_fit_convnext, wf_fit_idefics3, wf_fit_lfm2;
