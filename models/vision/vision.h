// The part of a vision-language model that turns pixels into the decoder's embeddings.
#pragma once

#include <weft/models/vision.h>

#include "vision/image_folder.h"
#include "vision/tower.h"

// How an image was split, and how many tokens stand for each tile and for the whole; 0 for none.
typedef struct wf_image_layout {
  int64_t rows, columns, tile_tokens, whole_tokens;
} wf_image_layout;

struct wf_vision {
  wf_image_folder folder;
  wf_tower tower;

  // The projector: squares of patches are merged, and go through what there is of these layers.
  int64_t merge_side;
  wf_norm norm;
  wf_linear hidden, output;
  wf_activation activation;

  wf_tokenizer *tokenizer;
  int32_t placeholder;
  uint64_t identity;  // of the weights and their dtype

  // Writes what stands for an image in a prompt.
  void (*spell)(const wf_vision *vision, wf_image_layout layout, wf_text *text);
  bool marks_tiles;  // with tokens that say where each lies; LFM2-VL may do without
};

// The lazy embeddings (tokens, the decoder's width) of `pixels` (height, width, 3).
wf_array wf_vision_embed(const wf_vision *vision, wf_array pixels);
