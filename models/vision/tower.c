// Loading and running a vision transformer.
#include "vision/tower.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <weft/models/image.h>

#include "vision/filters.h"

typedef struct names {
  const char *patch, *positions, *blocks, *norm;
  wf_encoder_names block;
} names;

static const names vit_names = {"embeddings.patch_embeddings.projection",
                                "embeddings.position_embeddings",
                                "encoder.layer",
                                "layernorm",
                                {{"attention.attention.query", "attention.attention.key",
                                  "attention.attention.value", "attention.output.dense"},
                                 "layernorm_before",
                                 "intermediate.dense",
                                 "output.dense",
                                 "layernorm_after"}};

static const names siglip_names = {
    "embeddings.patch_embedding",
    "embeddings.position_embedding",
    "encoder.layers",
    "post_layernorm",
    {{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"},
     "layer_norm1",
     "mlp.fc1",
     "mlp.fc2",
     "layer_norm2"}};

static void read_grid(wf_tower *tower, const wf_config *config) {
  if (tower->kind == WF_SIGLIP_FLEXIBLE) {
    int64_t count = wf_config_size(config, "num_patches", 256);
    tower->rows = tower->columns = llround(sqrt((double)count));
    if (tower->rows * tower->rows != count) wf_config_reject(config, "num_patches", "a square");
    return;
  }
  const wf_json *sides = wf_config_find(config, "image_size");
  bool is_pair = sides && sides->kind == WF_JSON_ARRAY && sides->count == 2 &&
                 wf_config_list(config, "image_size", WF_JSON_INTEGER);
  int64_t height = is_pair ? sides->items[0].integer : wf_config_size(config, "image_size", 224);
  int64_t width = is_pair ? sides->items[1].integer : height;
  tower->rows = height / tower->patch_side;
  tower->columns = width / tower->patch_side;
  if (tower->rows < 1 || tower->columns < 1 || height > WF_CONFIG_MAX_SIZE ||
      width > WF_CONFIG_MAX_SIZE) {
    wf_config_reject(config, "image_size", "from patch_size to 16777216");
  }
}

static wf_encoder_settings read_settings(wf_tower *tower, const wf_config *config) {
  bool is_vit = tower->kind == WF_VIT, is_tiled = tower->kind == WF_SIGLIP_TILED;
  wf_encoder_settings usual = {
      .block_count = 12,
      .width = is_tiled ? 1152 : 768,
      .head_count = is_tiled ? 16 : 12,
      .feed_width = 3072,
      .activation = wf_activation_named(is_vit ? "gelu" : "gelu_pytorch_tanh"),
      .eps = is_vit ? 1e-12 : 1e-6,
      .norm_first = true,
      .biases = wf_config_flag(config, "qkv_bias", true) ? WF_ALL_BIASES : WF_ONLY_OUTPUT_BIAS};
  wf_encoder_settings settings = wf_encoder_configure(config, usual);
  wf_expect_rgb(config);
  tower->width = settings.width;
  tower->patch_side = wf_config_size(config, "patch_size", is_tiled ? 32 : 16);
  read_grid(tower, config);
  return settings;
}

// A convolution whose stride is its window is a linear layer on patches. SigLIP 2 stores it so.
static wf_linear load_patch_layer(const wf_tower *tower, wf_loader *loader, const char *module) {
  int64_t side = tower->patch_side;
  if (tower->kind == WF_SIGLIP_FLEXIBLE) {
    return wf_loader_linear(loader, module, WF_SHAPE(tower->width, side * side * 3), true);
  }
  wf_array filters = wf_read_filters(loader, module, tower->width, side, 3);
  wf_matrix flat = {.parts.data = wf_flatten(filters, .from = 1)};
  wf_linear layer = wf_loader_keep_matrix(loader, module, flat);
  wf_loader_add_bias(loader, module, tower->width, &layer);
  return layer;
}

static wf_array load_positions(const wf_tower *tower, wf_loader *loader, const char *name) {
  int64_t count = tower->rows * tower->columns;
  if (tower->kind == WF_VIT) {
    return wf_loader_array(loader, name, "", WF_SHAPE(1, 1 + count, tower->width));
  }
  wf_matrix stored = wf_loader_read_matrix(loader, name, WF_SHAPE(count, tower->width));
  wf_array table = stored.is_quantized ? wf_dequantize(stored.parts) : stored.parts.data;
  table = wf_expand_dims(wf_astype(table, loader->dtype), WF_AXES(0));
  return wf_loader_keep(loader, name, ".weight", NULL, table);
}

void wf_tower_load(wf_tower *tower, wf_tower_kind kind, const wf_config *config, wf_loader *loader,
                   const char *prefix) {
  WF_SCOPE;
  tower->kind = kind;
  wf_encoder_settings settings = read_settings(tower, config);
  if (loader->problem.status) return;
  const names *own = kind == WF_VIT ? &vit_names : &siglip_names;
  char name[WF_NAME_SIZE];
  tower->patch = load_patch_layer(tower, loader, wf_module_name(name, prefix, own->patch));
  tower->positions = load_positions(tower, loader, wf_module_name(name, prefix, own->positions));
  if (kind == WF_VIT) {
    wf_module_name(name, prefix, "embeddings.cls_token");
    tower->class_token = wf_loader_array(loader, name, "", WF_SHAPE(1, 1, tower->width));
  }
  wf_module_name(name, prefix, own->blocks);
  wf_encoder_load(&tower->encoder, loader, name, &own->block, settings);
  wf_module_name(name, prefix, own->norm);
  tower->norm = wf_loader_norm(loader, name, tower->width, true, settings.eps, 0);
}

// PyTorch's own attention layer keeps its three projections in one matrix.
void wf_tower_load_head(wf_tower *tower, wf_loader *loader, const char *prefix) {
  WF_SCOPE;
  const wf_encoder_settings *settings = &tower->encoder.settings;
  int64_t width = tower->width, inner = settings->feed_width;
  wf_pooling_head *head = &tower->head;
  char name[WF_NAME_SIZE];
  wf_module_name(name, prefix, "head.attention.in_proj");
  wf_array weights = wf_loader_read(loader, name, "_weight", WF_SHAPE(3 * width, width));
  wf_array biases = wf_loader_read(loader, name, "_bias", WF_SHAPE(3 * width));
  wf_linear *parts[] = {&head->attention.query, &head->attention.key, &head->attention.value};
  for (int i = 0; i < 3; i++) {
    wf_matrix weight = {.parts.data = wf_narrow(weights, 0, i * width, width)};
    wf_array bias = wf_astype(wf_narrow(biases, 0, i * width, width), loader->dtype);
    *parts[i] = wf_loader_keep_matrix(loader, name, weight);
    parts[i]->bias = wf_loader_keep(loader, name, "_bias", NULL, bias);
  }
  head->attention.head_count = settings->head_count;
  wf_module_name(name, prefix, "head.attention.out_proj");
  head->attention.output = wf_loader_linear(loader, name, WF_SHAPE(width, width), true);
  wf_module_name(name, prefix, "head.probe");
  head->probe = wf_loader_array(loader, name, "", WF_SHAPE(1, 1, width));
  wf_module_name(name, prefix, "head.layernorm");
  head->norm = wf_loader_norm(loader, name, width, true, settings->eps, 0);
  wf_module_name(name, prefix, "head.mlp.fc1");
  head->up = wf_loader_linear(loader, name, WF_SHAPE(inner, width), true);
  wf_module_name(name, prefix, "head.mlp.fc2");
  head->down = wf_loader_linear(loader, name, WF_SHAPE(width, inner), true);
}

void wf_tower_free(wf_tower *tower) { wf_encoder_free(&tower->encoder); }

// The weights (to, from) of a bilinear resize along one axis, which widens when it shrinks.
static wf_array interpolation(int64_t from, int64_t to) {
  double scale = (double)from / (double)to;
  wf_array centres = wf_sub(wf_mul(wf_arange(0.5, (double)to, 1, WF_FLOAT32), scale), 0.5);
  wf_array distances =
      wf_sub(wf_arange(0, (double)from, 1, WF_FLOAT32), wf_expand_dims(centres, WF_AXES(1)));
  wf_array weights = wf_maximum(wf_sub(1, wf_div(wf_abs(distances), fmax(scale, 1))), 0);
  return wf_div(weights, wf_sum(weights, .axes = WF_AXES(1), .keepdims = true));
}

// For each of `to` places along an axis, the one of `from` that it falls in. transformers compares
// float32 fractions, so a place on a boundary may fall in the one before, and here it does too.
static wf_array buckets(int64_t from, int64_t to) {
  int32_t *places = malloc((size_t)to * sizeof *places);
  if (!places) return wf_error_array(WF_MEMORY_ERROR, "out of memory");
  double step = 1 / (double)from;
  for (int32_t i = 0, place = 0; i < to; i++) {
    while (place + 1 < from && (float)(step + place * step) <= (float)i * (1 / (float)to)) place++;
    places[i] = place;
  }
  wf_array result = wf_from_data(places, (size_t)to, WF_INT32, WF_SHAPE(to));
  free(places);
  return result;
}

static wf_array positions_for(const wf_tower *tower, int64_t rows, int64_t columns) {
  bool fits = rows == tower->rows && columns == tower->columns;
  if (fits && tower->kind != WF_SIGLIP_TILED) return tower->positions;
  if (tower->kind == WF_VIT || tower->kind == WF_SIGLIP) {
    return wf_error_array(
        WF_VALUE_ERROR, "[image_model] the model takes images of %" PRId64 " x %" PRId64 " pixels",
        tower->columns * tower->patch_side, tower->rows * tower->patch_side);
  }
  wf_array table = wf_reshape(tower->positions, WF_SHAPE(tower->rows, tower->columns, -1));
  if (tower->kind == WF_SIGLIP_TILED) {
    table = wf_take(table, buckets(tower->rows, rows), .axis = WF_INT(0));
    table = wf_take(table, buckets(tower->columns, columns), .axis = WF_INT(1));
  } else {
    table = wf_matmul(interpolation(tower->columns, columns), table);
    table = wf_matmul(interpolation(tower->rows, rows), wf_flatten(table, .from = 1));
  }
  table = wf_reshape(table, WF_SHAPE(1, rows * columns, tower->width));
  return wf_astype(table, wf_dtype_of(tower->positions));
}

static wf_array embed(const wf_tower *tower, wf_array pixels) {
  WF_SCOPE;
  int64_t batch = wf_dim(pixels, 0), side = tower->patch_side;
  int64_t rows = wf_dim(pixels, 1) / side, columns = wf_dim(pixels, 2) / side;
  wf_array positions = positions_for(tower, rows, columns);
  if (wf_failed(positions)) return wf_escape(positions);
  pixels = wf_narrow(wf_narrow(pixels, 1, 0, rows * side), 2, 0, columns * side);
  wf_array patches = wf_image_patches(wf_astype(pixels, wf_dtype_of(positions)), side);
  wf_array x = wf_linear_apply(&tower->patch, wf_flatten(patches, .from = 1, .to = WF_INT(2)));
  if (tower->class_token) {
    wf_array first = wf_broadcast_to(tower->class_token, WF_SHAPE(batch, 1, tower->width));
    x = wf_concatenate(WF_ARRAYS(first, x), 1);
  }
  return wf_escape(wf_add(x, positions));
}

wf_array wf_tower_apply(const wf_tower *tower, wf_array pixels) {
  if (wf_failed(pixels)) return pixels;
  WF_SCOPE;
  wf_array x = wf_encoder_apply(&tower->encoder, embed(tower, pixels), NULL);
  return wf_escape(wf_norm_apply(&tower->norm, x));
}

wf_array wf_tower_pool(const wf_tower *tower, wf_array states) {
  if (wf_failed(states)) return states;
  if (tower->class_token) return wf_squeeze(wf_narrow(states, 1, 0, 1), .axes = WF_AXES(1));
  const wf_pooling_head *head = &tower->head;
  if (!head->probe) return wf_mean(states, .axes = WF_AXES(1));
  wf_array probes = wf_broadcast_to(head->probe, WF_SHAPE(wf_dim(states, 0), 1, tower->width));
  wf_array x = wf_attention_apply(&head->attention, probes, states, NULL);
  wf_array inner = wf_linear_apply(&head->up, wf_norm_apply(&head->norm, x));
  x = wf_add(x, wf_linear_apply(&head->down, tower->encoder.settings.activation(inner)));
  return wf_squeeze(x, .axes = WF_AXES(1));
}
