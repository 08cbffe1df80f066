// Transformers over the patches of an image: ViT, and SigLIP in its three forms.
#pragma once

#include "common/encoder.h"

// They differ in their names and in how the table of positions meets an image of another size.
typedef enum wf_tower_kind {
  WF_VIT,             // refuses it; has a class token
  WF_SIGLIP,          // refuses it
  WF_SIGLIP_TILED,    // Idefics3's: takes the nearest position before each patch
  WF_SIGLIP_FLEXIBLE  // SigLIP 2's: interpolates
} wf_tower_kind;

// SigLIP's head, in which one learned query attends to the patches.
typedef struct wf_pooling_head {
  wf_array probe;  // (1, 1, width); NULL if there is no head
  wf_attention attention;
  wf_norm norm;
  wf_linear up, down;
} wf_pooling_head;

// Starts as {0}. It borrows its arrays from the loader.
typedef struct wf_tower {
  wf_tower_kind kind;
  int64_t width, patch_side;
  int64_t rows, columns;  // of the table of positions
  wf_linear patch;
  wf_array class_token;  // ViT's
  wf_array positions;    // (1, positions, width), with that of a class token first
  wf_encoder encoder;
  wf_norm norm;
  wf_pooling_head head;
} wf_tower;

// The weights' names start with `prefix`. A failure is noted in the loader's problem, which must be
// that of `config` too.
void wf_tower_load(wf_tower *tower, wf_tower_kind kind, const wf_config *config, wf_loader *loader,
                   const char *prefix);
void wf_tower_load_head(wf_tower *tower, wf_loader *loader, const char *prefix);
void wf_tower_free(wf_tower *tower);

// `pixels` (batch, height, width, 3) give (batch, positions, width): any class token, and then the
// whole patches, row by row.
wf_array wf_tower_apply(const wf_tower *tower, wf_array pixels);

// Those as (batch, width): the class token, what the head makes of them, or else their mean.
wf_array wf_tower_pool(const wf_tower *tower, wf_array states);
