// Loading and running a ResNet, in the layout that transformers saves.
#include "vision/resnet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/encoder.h"
#include "vision/filters.h"

enum { MAX_STAGES = 16, MAX_DEPTH = 1024 };

typedef struct design {
  size_t stage_count;
  int64_t widths[MAX_STAGES], depths[MAX_STAGES];
  bool has_bottlenecks, strides_first;  // in a bottleneck's first convolution, not its second
} design;

// `usual` has four items.
static size_t read_list(const wf_config *config, const char *key, const int64_t *usual,
                        int64_t most, int64_t items[MAX_STAGES]) {
  const wf_json *list = wf_config_list(config, key, WF_JSON_INTEGER);
  size_t count = list ? list->count : 4;
  bool fits = count > 0 && count <= MAX_STAGES;
  for (size_t i = 0; fits && i < count; i++) {
    items[i] = list ? list->items[i].integer : usual[i];
    fits = items[i] > 0 && items[i] <= most;
  }
  if (!fits) wf_config_reject(config, key, "a list of 1 to 16 sizes");
  return fits ? count : 0;
}

static design read_design(const wf_config *config) {
  design layout = {.strides_first = wf_config_flag(config, "downsample_in_bottleneck", false)};
  layout.stage_count = read_list(config, "hidden_sizes", (int64_t[]){256, 512, 1024, 2048},
                                 WF_CONFIG_MAX_SIZE, layout.widths);
  if (read_list(config, "depths", (int64_t[]){3, 4, 6, 3}, MAX_DEPTH, layout.depths) !=
      layout.stage_count) {
    wf_config_reject(config, "depths", "as long as hidden_sizes");
  }
  const char *type = wf_config_text(config, "layer_type", "bottleneck");
  layout.has_bottlenecks = strcmp(type, "bottleneck") == 0;
  if (!layout.has_bottlenecks && strcmp(type, "basic") != 0) {
    wf_config_reject(config, "layer_type", "\"basic\" or \"bottleneck\"");
  }
  wf_expect_rgb(config);
  return layout;
}

static wf_array statistic(wf_loader *loader, const char *norm, const char *suffix, int64_t width) {
  return wf_astype(wf_loader_read(loader, norm, suffix, WF_SHAPE(width)), WF_FLOAT32);
}

static wf_resnet_conv load_conv(wf_loader *loader, const char *block, const char *part,
                                int64_t outputs, int64_t side, int64_t inputs, int64_t stride) {
  WF_SCOPE;
  char layer[WF_NAME_SIZE], conv[WF_NAME_SIZE], norm[WF_NAME_SIZE];
  wf_module_name(conv, wf_module_name(layer, block, part), "convolution");
  wf_module_name(norm, layer, "normalization");
  wf_array filters = wf_read_filters(loader, conv, outputs, side, inputs);
  wf_array variance = statistic(loader, norm, ".running_var", outputs);
  if (!loader->file) variance = wf_add(variance, 1);  // one that is made up lies around 0
  wf_array gain =
      wf_div(statistic(loader, norm, ".weight", outputs), wf_sqrt(wf_add(variance, 1e-5)));
  wf_array shift = wf_mul(statistic(loader, norm, ".running_mean", outputs), gain);
  wf_array bias =
      wf_astype(wf_sub(statistic(loader, norm, ".bias", outputs), shift), loader->dtype);
  filters = wf_astype(wf_mul(filters, wf_reshape(gain, WF_SHAPE(-1, 1, 1, 1))), loader->dtype);
  return (wf_resnet_conv){wf_loader_keep(loader, conv, ".weight", NULL, wf_contiguous(filters)),
                          wf_loader_keep(loader, norm, ".bias", NULL, bias), stride};
}

static wf_resnet_block load_block(wf_loader *loader, const char *name, const design *layout,
                                  int64_t inputs, int64_t outputs, int64_t stride) {
  wf_resnet_block block = {.conv_count = layout->has_bottlenecks ? 3 : 2};
  if (layout->has_bottlenecks) {
    int64_t inner = outputs / 4, first_stride = layout->strides_first ? stride : 1;
    block.convs[0] = load_conv(loader, name, "layer.0", inner, 1, inputs, first_stride);
    block.convs[1] = load_conv(loader, name, "layer.1", inner, 3, inner, stride / first_stride);
    block.convs[2] = load_conv(loader, name, "layer.2", outputs, 1, inner, 1);
  } else {
    block.convs[0] = load_conv(loader, name, "layer.0", outputs, 3, inputs, stride);
    block.convs[1] = load_conv(loader, name, "layer.1", outputs, 3, outputs, 1);
  }
  if (inputs != outputs || stride != 1) {
    block.shortcut = load_conv(loader, name, "shortcut", outputs, 1, inputs, stride);
  }
  return block;
}

void wf_resnet_load(wf_resnet *net, const wf_config *config, wf_loader *loader,
                    const char *prefix) {
  design layout = read_design(config);
  bool halves_at_once = wf_config_flag(config, "downsample_in_first_stage", false);
  net->activation = wf_config_activation(config, "hidden_act", "relu");
  net->width = wf_config_size(config, "embedding_size", 64);
  net->stem = load_conv(loader, prefix, "embedder.embedder", net->width, 7, 3, 2);
  for (size_t stage = 0; stage < layout.stage_count; stage++) {
    for (int i = 0; i < layout.depths[stage] && !loader->problem.status; i++) {
      char place[64], name[WF_NAME_SIZE];
      snprintf(place, sizeof place, "encoder.stages.%zu.layers.%d", stage, i);
      int64_t stride = i == 0 && (stage || halves_at_once) ? 2 : 1;
      wf_resnet_block block = load_block(loader, wf_module_name(name, prefix, place), &layout,
                                         net->width, layout.widths[stage], stride);
      net->width = layout.widths[stage];
      wf_problem_allocated(&loader->problem, WF_PUSH(&net->blocks, block));
    }
  }
  wf_loader_ignore(loader, ".num_batches_tracked");
}

void wf_resnet_free(wf_resnet *net) { free(net->blocks.items); }

static wf_array convolve(const wf_resnet_conv *conv, wf_array x) {
  int64_t padding = wf_dim(conv->filters, 1) / 2;
  return wf_add(wf_conv2d(x, conv->filters, .stride = conv->stride, .padding = padding),
                conv->bias);
}

static wf_array apply_block(const wf_resnet *net, const wf_resnet_block *block, wf_array x) {
  WF_SCOPE;
  wf_array kept = block->shortcut.filters ? convolve(&block->shortcut, x) : x;
  for (int i = 0; i < block->conv_count; i++) x = convolve(&block->convs[i], i ? wf_relu(x) : x);
  return wf_escape(net->activation(wf_add(x, kept)));
}

wf_array wf_resnet_apply(const wf_resnet *net, wf_array pixels) {
  WF_SCOPE;
  wf_array x =
      net->activation(convolve(&net->stem, wf_astype(pixels, wf_dtype_of(net->stem.bias))));
  x = wf_max_pool2d(x, .window = 3, .stride = 2, .padding = 1);
  for (size_t i = 0; i < net->blocks.count; i++) x = apply_block(net, &net->blocks.items[i], x);
  return wf_escape(wf_mean(x, .axes = WF_AXES(1, 2)));
}
