// Listing a model's modules, and their names.
#include "lm/modules.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"

enum { MOST_IN_LAYER = 16, MOST_OUTSIDE = 4 };

static wf_module *add(wf_lm *lm, int64_t layer, wf_lm_part part, wf_array like) {
  wf_module *module = &lm->modules[lm->module_count++];
  *module = (wf_module){.part = part, .layer = layer, .ndim = (size_t)wf_ndim(like)};
  for (size_t axis = 0; axis < module->ndim; axis++) module->shape[axis] = wf_dim(like, (int)axis);
  module->key = wf_name_of_part(lm->architecture, part, false);
  const char *layers = wf_name_of_part(lm->architecture, WF_PART_LAYERS, false);
  if (layer < 0) snprintf(module->name, WF_NAME_SIZE, "%s", module->key);
  if (layer >= 0)
    snprintf(module->name, WF_NAME_SIZE, "%s.%" PRId64 ".%s", layers, layer, module->key);
  return module;
}

static void add_linear(wf_lm *lm, int64_t layer, wf_lm_part part, wf_linear *linear) {
  if (!wf_linear_exists(linear)) return;
  wf_array dense = wf_matrix_dense(linear->weight, WF_FLOAT32);
  if (wf_problem_check(&lm->loader.problem, wf_check(dense))) return;
  wf_module *module = add(lm, layer, part, dense);
  module->linear = linear;
  module->original = *linear;
  module->weight = &linear->weight.parts.data;
  module->bias = &linear->bias;
}

// `bias` may be NULL.
static void add_array(wf_lm *lm, int64_t layer, wf_lm_part part, wf_array *weight, wf_array *bias) {
  if (!*weight) return;
  wf_module *module = add(lm, layer, part, *weight);
  module->original = (wf_linear){.weight.parts.data = *weight, .bias = bias ? *bias : NULL};
  module->weight = weight;
  module->bias = bias;
}

static void add_norm(wf_lm *lm, int64_t layer, wf_lm_part part, wf_norm *norm) {
  add_array(lm, layer, part, &norm->weight, &norm->bias);
}

static void add_attention(wf_lm *lm, int64_t layer, wf_lm_attention *attention) {
  add_linear(lm, layer, WF_PART_QUERY, &attention->query);
  add_linear(lm, layer, WF_PART_KEY, &attention->key);
  add_linear(lm, layer, WF_PART_VALUE, &attention->value);
  add_linear(lm, layer, WF_PART_FUSED, &attention->fused);
  add_linear(lm, layer, WF_PART_OUTPUT, &attention->output);
  add_norm(lm, layer, WF_PART_QUERY_NORM, &attention->query_norm);
  add_norm(lm, layer, WF_PART_KEY_NORM, &attention->key_norm);
}

static void add_short_conv(wf_lm *lm, int64_t layer, wf_short_conv *mixer) {
  add_linear(lm, layer, WF_PART_CONV_INPUT, &mixer->input);
  add_array(lm, layer, WF_PART_CONV, &mixer->conv.taps, &mixer->conv.bias);
  add_linear(lm, layer, WF_PART_CONV_OUTPUT, &mixer->output);
}

static void add_delta_net(wf_lm *lm, int64_t layer, wf_delta_net *mixer) {
  add_linear(lm, layer, WF_PART_DELTA_INPUT, &mixer->input);
  add_linear(lm, layer, WF_PART_DELTA_GATE, &mixer->gate);
  add_linear(lm, layer, WF_PART_DELTA_STRENGTH, &mixer->strength);
  add_linear(lm, layer, WF_PART_DELTA_STEP, &mixer->step);
  add_array(lm, layer, WF_PART_DELTA_CONV, &mixer->conv.taps, &mixer->conv.bias);
  add_array(lm, layer, WF_PART_DELTA_STEP_BIAS, &mixer->step_bias, NULL);
  add_array(lm, layer, WF_PART_DELTA_DECAY, &mixer->decay_rate, NULL);
  add_norm(lm, layer, WF_PART_DELTA_NORM, &mixer->norm);
  add_linear(lm, layer, WF_PART_DELTA_OUTPUT, &mixer->output);
}

static void add_layer(wf_lm *lm, int64_t index) {
  WF_SCOPE;
  wf_lm_layer *layer = &lm->layers[index];
  add_norm(lm, index, WF_PART_BEFORE_MIXER, &layer->before_mixer);
  switch (layer->mixer) {
  case WF_SHORT_CONV: add_short_conv(lm, index, &layer->short_conv); break;
  case WF_DELTA_NET: add_delta_net(lm, index, &layer->delta_net); break;
  default: add_attention(lm, index, &layer->attention);
  }
  add_norm(lm, index, WF_PART_AFTER_MIXER, &layer->after_mixer);
  add_norm(lm, index, WF_PART_BEFORE_FEED, &layer->before_feed);
  bool stacks = layer->has_experts;
  add_linear(lm, index, WF_PART_ROUTER, &layer->feed.router);
  add_linear(lm, index, stacks ? WF_PART_EXPERT_GATES : WF_PART_GATE, &layer->feed.gate);
  add_linear(lm, index, stacks ? WF_PART_EXPERT_UPS : WF_PART_UP, &layer->feed.up);
  add_linear(lm, index, stacks ? WF_PART_EXPERT_DOWNS : WF_PART_DOWN, &layer->feed.down);
  add_norm(lm, index, WF_PART_AFTER_FEED, &layer->after_feed);
}

wf_status wf_lm_list_modules(wf_lm *lm) {
  if (lm->modules) return WF_OK;
  lm->modules = calloc(MOST_OUTSIDE + MOST_IN_LAYER * (size_t)lm->layer_count, sizeof(wf_module));
  if (!lm->modules) return wf_no_memory();
  WF_SCOPE;
  lm->loader.problem = (wf_problem){0};
  add_linear(lm, -1, WF_PART_EMBEDDING, &lm->embedding);
  add_linear(lm, -1, WF_PART_POSITIONS, &lm->positions);
  for (int64_t layer = 0; layer < lm->layer_count; layer++) add_layer(lm, layer);
  add_norm(lm, -1, WF_PART_FINAL_NORM, &lm->final_norm);
  add_linear(lm, -1, WF_PART_HEAD, &lm->head);
  if (lm->loader.problem.status) wf_lm_free_modules(lm);
  return wf_problem_raise(&lm->loader.problem);
}

void wf_lm_free_modules(wf_lm *lm) {
  for (; lm->module_count; lm->module_count--) {
    wf_module *module = &lm->modules[lm->module_count - 1];
    for (int leaf = 0; leaf < WF_LEAF_COUNT; leaf++) wf_release(module->values[leaf]);
    for (int i = 0; i < WF_MODULE_ARRAYS; i++) wf_release(module->held[i]);
    wf_release(module->squared_norms);
  }
  free(lm->modules);
  lm->modules = NULL;
}

const char *wf_bare_name(const char *name) {
  static const char *const prefixes[] = {"base_model.", "model.", "language_model.", "transformer.",
                                         "text_model."};
  for (size_t i = 0; i < WF_COUNT_OF(prefixes);) {
    size_t length = strlen(prefixes[i]);
    bool is_there = strncmp(name, prefixes[i], length) == 0;
    if (is_there) name += length;
    i = is_there ? 0 : i + 1;
  }
  return name;
}

static wf_module *find_module(const wf_lm *lm, const char *name, size_t length) {
  for (size_t i = 0; i < lm->module_count; i++) {
    wf_module *module = &lm->modules[i];
    if (strncmp(module->name, name, length) == 0 && !module->name[length]) return module;
  }
  return NULL;
}

// The longer of two endings that overlap comes first.
static const struct {
  const char *ending;
  wf_leaf leaf;
} endings[] = {{".lora_a", WF_LEAF_LORA_A},
               {".lora_b", WF_LEAF_LORA_B},
               {".m", WF_LEAF_MAGNITUDE},
               {".lora_A.weight", WF_LEAF_LORA_A},
               {".lora_B.weight", WF_LEAF_LORA_B},
               {".lora_embedding_A", WF_LEAF_LORA_A},
               {".lora_embedding_B", WF_LEAF_LORA_B},
               {".lora_magnitude_vector.weight", WF_LEAF_MAGNITUDE},
               {".lora_magnitude_vector", WF_LEAF_MAGNITUDE},
               {".base_layer.weight", WF_LEAF_WEIGHT},
               {".base_layer.bias", WF_LEAF_BIAS},
               {".weight", WF_LEAF_WEIGHT},
               {".bias", WF_LEAF_BIAS},
               {"", WF_LEAF_WEIGHT}};

wf_module *wf_lm_find_leaf(const wf_lm *lm, const char *name, wf_leaf *leaf) {
  name = wf_bare_name(name);
  size_t row = 0;
  while (!wf_ends_with(name, endings[row].ending)) row++;
  *leaf = endings[row].leaf;
  wf_module *module = find_module(lm, name, strlen(name) - strlen(endings[row].ending));
  if (!module || *leaf == WF_LEAF_WEIGHT) return module;
  return (*leaf == WF_LEAF_BIAS ? module->original.bias != NULL : module->linear != NULL) ? module
                                                                                          : NULL;
}

// mlx-lm keeps the text model of one that also sees under "language_model".
const char *wf_mlx_name(const wf_lm *lm, const char *bare, char name[WF_NAME_SIZE]) {
  const wf_json *inner = wf_json_get(&lm->config, "text_config");
  bool is_wrapped = (inner && inner->kind == WF_JSON_OBJECT) || lm->delta.head_count;
  snprintf(name, WF_NAME_SIZE, "%s%s%.160s", is_wrapped ? "language_model." : "",
           strstr(bare, "lm_head") ? "" : "model.", bare);
  return name;
}

const char *wf_leaf_name(const wf_lm *lm, const wf_module *module, wf_leaf leaf,
                         char name[WF_NAME_SIZE]) {
  static const char *const own[] = {".weight", ".bias", ".lora_a", ".lora_b", ".m"};
  bool is_bare = module->part == WF_PART_DELTA_STEP_BIAS || module->part == WF_PART_DELTA_DECAY;
  size_t length = strlen(wf_mlx_name(lm, module->name, name));
  snprintf(name + length, WF_NAME_SIZE - length, "%s", is_bare ? "" : own[leaf]);
  return name;
}

bool wf_module_is_tuned(const wf_module *module) {
  for (int leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
    if (module->values[leaf]) return true;
  }
  return false;
}

wf_ints wf_leaf_shape(const wf_module *module, wf_leaf leaf, int64_t rank, int64_t room[3]) {
  size_t ndim = module->ndim;
  memcpy(room, module->shape, sizeof module->shape);
  if (leaf == WF_LEAF_WEIGHT) return (wf_ints){room, ndim};
  if (leaf == WF_LEAF_BIAS) return (wf_ints){room, 1};
  if (leaf == WF_LEAF_MAGNITUDE) return (wf_ints){room, ndim - 1};
  bool is_first = leaf == WF_LEAF_LORA_A;
  if (ndim == 3) {
    room[is_first ? 1 : 2] = rank;
    return (wf_ints){room, 3};
  }
  // A table's rows come first, and a linear layer's inputs.
  int64_t length = module->shape[is_first == wf_is_plain_linear(module)];
  room[0] = is_first ? length : rank;
  room[1] = is_first ? rank : length;
  return (wf_ints){room, 2};
}

int64_t wf_module_rank(const wf_module *module) {
  wf_array first = module->values[WF_LEAF_LORA_A];
  return first && wf_ndim(first) > 1 ? wf_dim(first, 1) : 0;
}

void wf_module_set(wf_module *module, wf_leaf leaf, wf_array value) {
  if (value) wf_retain(value);
  wf_release(module->values[leaf]);
  module->values[leaf] = value;
}

wf_status wf_lm_adapter_checksum(const wf_lm *lm, uint32_t *sum) {
  enum { SAMPLE_BYTES = 1 << 20 };
  for (size_t i = 0; i < lm->module_count; i++) {
    const wf_module *module = &lm->modules[i];
    if (!wf_module_is_tuned(module)) continue;
    WF_SCOPE;
    *sum = wf_checksum(*sum, module->name, strlen(module->name));
    *sum = wf_checksum(*sum, &module->scale, sizeof module->scale);
    for (int leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
      wf_array a = module->values[leaf];
      if (!a) continue;
      const void *bytes = wf_data(wf_contiguous(a), wf_dtype_of(a));
      if (!bytes) return wf_last_status();
      *sum = wf_checksum(*sum, bytes, (size_t)wf_min64(wf_nbytes(a), SAMPLE_BYTES));
    }
  }
  return WF_OK;
}
