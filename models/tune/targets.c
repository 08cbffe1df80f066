// Choosing the modules to tune, and their first values.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/checksum.h"
#include "common/failure.h"
#include "common/folder.h"
#include "tune/tuner.h"

static bool can_tune(const wf_tuner *tuner, const wf_module *module) {
  if (module->part == WF_PART_HEAD && tuner->lm->is_tied) return false;
  return tuner->options.method == WF_TUNE_FULL ||
         (module->linear && module->part != WF_PART_POSITIONS);
}

static bool is_in_reach(const wf_tuner *tuner, const wf_module *module) {
  return module->layer >= tuner->lm->layer_count - tuner->options.layers;
}

static bool matches(const wf_tuner *tuner, const wf_module *module, const char *key) {
  if (strcmp(wf_bare_name(key), module->name) == 0) return true;
  if (!is_in_reach(tuner, module) || !wf_ends_with(module->key, key)) return false;
  size_t before = strlen(module->key) - strlen(key);
  return !before || module->key[before - 1] == '.';
}

static bool is_wanted(const wf_tuner *tuner, const wf_tuner_options *given,
                      const wf_module *module) {
  bool is_named = !given->key_count && is_in_reach(tuner, module);
  for (size_t i = 0; i < given->key_count; i++) is_named |= matches(tuner, module, given->keys[i]);
  return is_named && can_tune(tuner, module);
}

// Lists those of the last layer, and the ones outside the layers.
static wf_status refuse_key(const wf_tuner *tuner, const char *key) {
  wf_text known = {0};
  for (size_t i = 0; i < tuner->lm->module_count; i++) {
    const wf_module *module = &tuner->lm->modules[i];
    bool is_shown = module->layer < 0 || module->layer == tuner->lm->layer_count - 1;
    if (is_shown && can_tune(tuner, module)) {
      wf_text_printf(&known, "%s%s", known.length ? ", " : "", module->key);
    }
  }
  wf_fail(WF_VALUE_ERROR, "the key '%.80s' names nothing to tune; there are, for example: %s", key,
          known.failed ? "..." : known.data);
  wf_text_free(&known);
  return WF_VALUE_ERROR;
}

static wf_status check_keys(const wf_tuner *tuner, const wf_tuner_options *given) {
  for (size_t i = 0; i < given->key_count; i++) {
    if (!given->keys || !given->keys[i]) return wf_fail(WF_VALUE_ERROR, "a key is NULL");
    bool is_used = false;
    for (size_t j = 0; j < tuner->lm->module_count; j++) {
      const wf_module *module = &tuner->lm->modules[j];
      is_used |= can_tune(tuner, module) && matches(tuner, module, given->keys[i]);
    }
    if (!is_used) return refuse_key(tuner, given->keys[i]);
  }
  return WF_OK;
}

static bool has_leaf(const wf_tuner *tuner, const wf_module *module, wf_leaf leaf) {
  wf_tune_method method = tuner->options.method;
  switch (leaf) {
  case WF_LEAF_WEIGHT: return method == WF_TUNE_FULL;
  case WF_LEAF_BIAS: return method == WF_TUNE_FULL && module->original.bias;
  case WF_LEAF_MAGNITUDE: return method == WF_TUNE_DORA;
  default: return method != WF_TUNE_FULL;
  }
}

// Whatever was learnt before goes on being tuned, so that what is saved is the whole of it.
static wf_status check_start(const wf_tuner *tuner, const wf_module *module, bool is_tuned) {
  const wf_tuner_options *options = &tuner->options;
  for (wf_leaf leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
    if (!module->values[leaf] || (is_tuned && has_leaf(tuner, module, leaf))) continue;
    return wf_fail(WF_VALUE_ERROR,
                   "the adapters to start from hold '%s', which would not be tuned; ask for their "
                   "method, layers and keys, or fuse them into the model",
                   wf_leaf_name(tuner->lm, module, leaf, (char[WF_NAME_SIZE]){0}));
  }
  int64_t rank = wf_module_rank(module);
  double scale = module->scale != 0 ? module->scale : options->scale;
  if (!rank || (rank == options->rank && fabs(scale - options->scale) <= 1e-5 * scale)) {
    return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR,
                 "the adapters to start from have rank %" PRId64 " and scale %g, not %" PRId64
                 " and %g; ask for theirs",
                 rank, scale, options->rank, options->scale);
}

// With B at zero the model starts unchanged. A is uniform, as a linear layer's weights are.
static wf_array first_value(const wf_tuner *tuner, wf_module *module, wf_leaf leaf) {
  if (module->values[leaf]) return wf_copy(wf_astype(module->values[leaf], WF_FLOAT32));
  if (leaf != WF_LEAF_LORA_A && leaf != WF_LEAF_LORA_B) {
    return wf_copy(wf_leaf_start(tuner->lm, module, leaf));
  }
  int64_t room[3];
  wf_ints shape = wf_leaf_shape(module, leaf, tuner->options.rank, room);
  if (leaf == WF_LEAF_LORA_B) return wf_zeros(shape, WF_FLOAT32);
  double reach = 1 / sqrt((double)room[module->ndim == 3 ? 2 : 0]);
  uint32_t own = wf_checksum(0, module->name, strlen(module->name));
  return wf_random_uniform(-reach, reach, shape,
                           .key = wf_random_key(wf_derive_seed(tuner->options.seed, own)));
}

static wf_status add_target(wf_tuner *tuner, wf_module *module) {
  wf_target target = {.module = module};
  for (wf_leaf leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
    if (!has_leaf(tuner, module, leaf)) continue;
    WF_SCOPE;
    const char *name = wf_leaf_name(tuner->lm, module, leaf, target.names[leaf]);
    wf_scope inner = wf_scope_open();
    wf_array value = wf_escape(first_value(tuner, module, leaf));
    wf_scope_close(&inner);
    if (WF_EVAL(value) || wf_params_set(tuner->params, name, value)) return wf_last_status();
    tuner->info.parameter_count += wf_size(value);
  }
  return WF_PUSH(&tuner->targets, target) ? WF_OK : wf_no_memory();
}

wf_status wf_choose_targets(wf_tuner *tuner, const wf_tuner_options *given) {
  if (check_keys(tuner, given)) return wf_last_status();
  for (size_t i = 0; i < tuner->lm->module_count; i++) {
    wf_module *module = &tuner->lm->modules[i];
    bool is_tuned = is_wanted(tuner, given, module);
    if (check_start(tuner, module, is_tuned) || (is_tuned && add_target(tuner, module))) {
      return wf_last_status();
    }
  }
  return WF_OK;
}
