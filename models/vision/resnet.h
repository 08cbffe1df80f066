// ResNet, with basic or bottleneck blocks.
#pragma once

#include "common/loader.h"

// A convolution with its batch norm folded in.
typedef struct wf_resnet_conv {
  wf_array filters, bias;
  int64_t stride;
} wf_resnet_conv;

typedef struct wf_resnet_block {
  wf_resnet_conv convs[3];
  int conv_count;
  wf_resnet_conv shortcut;  // has no filters where the block keeps its input's shape
} wf_resnet_block;

// Starts as {0}. It borrows its arrays from the loader.
typedef struct wf_resnet {
  wf_resnet_conv stem;
  WF_VECTOR(wf_resnet_block) blocks;
  wf_activation activation;
  int64_t width;  // of the last stage
} wf_resnet;

// As wf_tower_load.
void wf_resnet_load(wf_resnet *net, const wf_config *config, wf_loader *loader, const char *prefix);
void wf_resnet_free(wf_resnet *net);

// `pixels` (batch, height, width, 3) give features (batch, width).
wf_array wf_resnet_apply(const wf_resnet *net, wf_array pixels);
