// Finding a place in the model for each tensor of a file of adapters.
#include "lm/adapter_file.h"

#include <libgen.h>
#include <math.h>
#include <string.h>

#include "base/util.h"
#include "common/folder.h"
#include "common/folder_update.h"

typedef struct reading {
  wf_lm *lm;
  wf_config config;  // with no object if there is no such file
  wf_problem problem;
  bool is_peft;
} reading;

// PyTorch's layouts, and transformers' norms, as mlx-lm's.
static wf_array from_peft(const wf_lm *lm, const wf_module *module, wf_leaf leaf, wf_array a) {
  if (leaf == WF_LEAF_LORA_A || leaf == WF_LEAF_LORA_B) return wf_contiguous(wf_transpose(a));
  if (leaf != WF_LEAF_WEIGHT) return a;
  if (module->linear) return lm->traits.transposed && module->layer >= 0 ? wf_transpose(a) : a;
  if (module->ndim == 3) return wf_swapaxes(a, -1, -2);
  bool is_less_one = lm->delta.head_count && module->part < WF_PART_CONV_INPUT;
  return is_less_one ? wf_add(wf_astype(a, WF_FLOAT32), 1) : a;
}

static void take(reading *reader, const char *name, wf_array a) {
  wf_leaf leaf;
  wf_module *module = wf_lm_find_leaf(reader->lm, name, &leaf);
  if (!module) {
    wf_problem_note(&reader->problem, WF_VALUE_ERROR,
                    "the model has no place for '%.200s'; was it tuned from another?", name);
  } else if (!wf_dtype_is_float(wf_dtype_of(a))) {
    wf_problem_note(&reader->problem, WF_TYPE_ERROR, "'%.200s' holds %s, not floats", name,
                    wf_dtype_name(wf_dtype_of(a)));
  } else {
    if (reader->is_peft) a = from_peft(reader->lm, module, leaf, a);
    if (!wf_problem_check(&reader->problem, wf_check(a))) wf_module_set(module, leaf, a);
  }
}

static void check_module(reading *reader, const wf_module *module) {
  const wf_array *values = module->values;
  bool has_first = values[WF_LEAF_LORA_A], has_second = values[WF_LEAF_LORA_B];
  if (has_first != has_second || (values[WF_LEAF_MAGNITUDE] && !has_first)) {
    wf_problem_note(&reader->problem, WF_VALUE_ERROR, "one of the two matrices for '%s' is missing",
                    module->name);
  }
  for (wf_leaf leaf = 0; leaf < WF_LEAF_COUNT; leaf++) {
    if (!values[leaf]) continue;
    int64_t room[3];
    wf_ints wanted = wf_leaf_shape(module, leaf, wf_max64(wf_module_rank(module), 1), room);
    wf_ints found = wf_shape(values[leaf]);
    if (found.count == wanted.count && !memcmp(found.items, room, found.count * sizeof *room)) {
      continue;
    }
    wf_problem_note(&reader->problem, WF_VALUE_ERROR,
                    "'%s' has shape %s, but this model calls for %s; was it tuned from another?",
                    wf_leaf_name(reader->lm, module, leaf, (char[WF_NAME_SIZE]){0}),
                    WF_INTS_TEXT(found), WF_INTS_TEXT(wanted));
  }
}

// PEFT's patterns are regular expressions for the end of a module's name. Plain names are enough.
static double peft_alpha(reading *reader, const wf_module *module) {
  wf_config patterns = wf_config_section(&reader->config, "alpha_pattern");
  patterns.behind = NULL;
  for (size_t i = 0; patterns.object && i < patterns.object->count; i++) {
    const char *pattern = patterns.object->items[i].key, *bare = wf_bare_name(pattern);
    if (strpbrk(pattern, "^$*+?()[]{}|\\")) {
      wf_problem_note(&reader->problem, WF_UNSUPPORTED_ERROR,
                      "'alpha_pattern' takes names, and no expression such as '%.80s'", pattern);
    }
    if (!wf_ends_with(module->name, bare)) continue;
    size_t before = strlen(module->name) - strlen(bare);
    if (!before || module->name[before - 1] == '.') return wf_config_number(&patterns, pattern, 0);
  }
  return wf_config_number(&reader->config, "lora_alpha", 8);
}

static double scale_of(reading *reader, const wf_module *module) {
  if (!wf_config_find(&reader->config, "peft_type")) {
    wf_config own = wf_config_section(&reader->config, "lora_parameters");
    own.behind = NULL;
    if (!wf_config_find(&own, "scale")) wf_config_reject(&own, "scale", "a number");
    return wf_config_number(&own, "scale", 0);
  }
  double rank = (double)wf_module_rank(module);
  return peft_alpha(reader, module) /
         (wf_config_flag(&reader->config, "use_rslora", false) ? sqrt(rank) : rank);
}

// Refuses the variants of PEFT's whose tensors look like LoRA's, and mean something else.
static void check_peft(reading *reader) {
  static const char *const rebasing[] = {"pissa", "olora", "corda", "loftq", "lora_ga"};
  const char *type = wf_config_text(&reader->config, "peft_type", "LORA");
  if (strcmp(type, "LORA") != 0) {
    wf_problem_note(&reader->problem, WF_UNSUPPORTED_ERROR,
                    "the peft_type '%.80s' is not supported", type);
  }
  wf_config_forbid(&reader->config, "layer_replication");
  wf_config_forbid(&reader->config, "alora_invocation_tokens");
  wf_config_forbid(&reader->config, "use_qalora");
  const wf_json *start = wf_config_find(&reader->config, "init_lora_weights");
  for (size_t i = 0; start && start->kind == WF_JSON_STRING && i < WF_COUNT_OF(rebasing); i++) {
    if (strncmp(start->string, rebasing[i], strlen(rebasing[i])) != 0) continue;
    wf_problem_note(&reader->problem, WF_UNSUPPORTED_ERROR,
                    "'%s' changes the model's own weights; have PEFT convert it to plain LoRA",
                    rebasing[i]);
  }
}

// mlx-lm's adapter on tied embeddings reaches the head too. PEFT's does only if it is asked to.
static void settle_tie(reading *reader) {
  bool parts = reader->is_peft && !wf_config_flag(&reader->config, "ensure_weight_tying", false);
  for (size_t i = 0; i < reader->lm->module_count; i++) {
    const wf_module *module = &reader->lm->modules[i];
    bool unties = module->part == WF_PART_HEAD || (parts && module->part == WF_PART_EMBEDDING);
    if (unties && wf_module_is_tuned(module)) reader->lm->is_tied = false;
  }
}

static wf_status take_all(reading *reader, const char *path) {
  WF_SCOPE;
  wf_dict *file = wf_load(path, .format = WF_FORMAT_SAFETENSORS);
  if (!file) return wf_last_status();
  if (!wf_dict_count(file)) wf_problem_note(&reader->problem, WF_VALUE_ERROR, "it holds no tensor");
  check_peft(reader);
  for (size_t i = 0; i < wf_dict_count(file) && !reader->problem.status; i++) {
    reader->is_peft = strncmp(wf_dict_name(file, i), "base_model.", strlen("base_model.")) == 0;
    take(reader, wf_dict_name(file, i), wf_dict_at(file, i));
  }
  wf_dict_free(file);
  for (size_t i = 0; i < reader->lm->module_count; i++) {
    wf_module *module = &reader->lm->modules[i];
    check_module(reader, module);
    if (reader->config.object && wf_module_rank(module)) module->scale = scale_of(reader, module);
  }
  if (!reader->problem.status) settle_tie(reader);
  if (!reader->problem.status) return WF_OK;
  return wf_fail(reader->problem.status, "%s: %s", path, reader->problem.message);
}

// With no `name`, they are mlx-lm's or else PEFT's.
static wf_status find_weights(const char *folder, const char *name, char path[PATH_MAX]) {
  bool exists;
  if (wf_folder_find_latest(folder, name ? name : WF_ADAPTER_WEIGHTS, path, &exists))
    return wf_last_status();
  if (exists || name) return WF_OK;
  if (wf_folder_has(folder, WF_PEFT_WEIGHTS)) return wf_folder_path(folder, WF_PEFT_WEIGHTS, path);
  return wf_fail(WF_IO_ERROR, "%s holds neither " WF_ADAPTER_WEIGHTS " nor " WF_PEFT_WEIGHTS,
                 folder);
}

static wf_status read_config(wf_lm *lm, const char *folder, wf_json *config) {
  char path[PATH_MAX];
  bool exists;
  if (wf_folder_find_latest(folder, WF_ADAPTER_CONFIG, path, &exists)) return wf_last_status();
  return exists ? wf_read_json_object(path, &lm->arena, config) : WF_OK;
}

wf_status wf_lm_read_adapters(wf_lm *lm, const char *path, bool needs_config) {
  char copy[PATH_MAX], weights[PATH_MAX];
  if (wf_lm_list_modules(lm) || wf_format_path(copy, "%s", path)) return wf_last_status();
  if (!*path) return wf_fail(WF_IO_ERROR, "the path of the adapters is empty");
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  bool is_file = *name && !wf_is_folder(path);
  const char *folder = is_file ? dirname(copy) : path;
  wf_json config = {0};
  if (read_config(lm, folder, &config) || find_weights(folder, is_file ? name : NULL, weights))
    return wf_last_status();
  reading reader = {.lm = lm};
  reader.config = (wf_config){config.count ? &config : NULL, NULL, &reader.problem};
  if (take_all(&reader, weights)) return wf_last_status();
  if (config.count || !needs_config) return WF_OK;
  return wf_fail(WF_IO_ERROR, "%s/" WF_ADAPTER_CONFIG " is missing or empty", folder);
}

wf_status wf_lm_apply_adapters(wf_lm *lm) {
  for (size_t i = 0; i < lm->module_count; i++) {
    wf_module *module = &lm->modules[i];
    if (wf_module_apply(lm, module)) return wf_last_status();
    for (int j = 0; j < WF_MODULE_ARRAYS; j++) {
      if (module->held[j] && wf_eval(&module->held[j], 1)) return wf_last_status();
    }
  }
  return WF_OK;
}
