// Reading and applying the Pooling, Dense and Normalize modules.
#include "embed/modules.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/util.h"
#include "common/folder.h"

// Older folders have a flag for each, and join them in this order.
static const struct {
  wf_pooling pooling;
  const char *name, *flag;
} pooling_names[WF_MAX_POOLINGS] = {
    {WF_POOLING_CLS, "cls", "pooling_mode_cls_token"},
    {WF_POOLING_MAX, "max", "pooling_mode_max_tokens"},
    {WF_POOLING_MEAN, "mean", "pooling_mode_mean_tokens"},
    {WF_POOLING_MEAN_SQRT, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {WF_POOLING_WEIGHTED_MEAN, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {WF_POOLING_LAST, "lasttoken", "pooling_mode_lasttoken"}};

static bool add_pooling(wf_modules *modules, const wf_json *name) {
  for (size_t i = 0; name->kind == WF_JSON_STRING && i < WF_MAX_POOLINGS; i++) {
    if (strcmp(name->string, pooling_names[i].name) != 0) continue;
    if (modules->pooling_count == WF_MAX_POOLINGS) break;
    modules->poolings[modules->pooling_count++] = pooling_names[i].pooling;
    return true;
  }
  return false;
}

static void read_pooling(wf_modules *modules, const wf_config *config) {
  const wf_json *mode = wf_config_find(config, "pooling_mode");
  bool is_list = mode && mode->kind == WF_JSON_ARRAY;
  for (size_t i = 0; mode && i < (is_list ? mode->count : 1); i++) {
    if (add_pooling(modules, is_list ? &mode->items[i] : mode)) continue;
    wf_config_reject(config, "pooling_mode",
                     "cls, max, mean, mean_sqrt_len_tokens, weightedmean or lasttoken");
  }
  for (size_t i = 0; !mode && i < WF_MAX_POOLINGS; i++) {
    if (!wf_config_flag(config, pooling_names[i].flag, false)) continue;
    modules->poolings[modules->pooling_count++] = pooling_names[i].pooling;
  }
  if (!modules->pooling_count) modules->poolings[modules->pooling_count++] = WF_POOLING_MEAN;
  modules->skips_prompt = !wf_config_flag(config, "include_prompt", true);
}

static void require_sentence_vectors(const wf_config *config, const char *key) {
  static const char usual[] = "sentence_embedding";
  if (strcmp(wf_config_text(config, key, usual), usual) != 0) wf_config_forbid(config, key);
}

static void read_dense(wf_modules *modules, wf_backbone *backbone, const wf_config *config,
                       const char *folder, wf_stage *stage) {
  WF_SCOPE;
  wf_config_forbid(config, "use_residual");
  int64_t inputs = modules->dense_width ?: modules->pooling_count * backbone->width;
  modules->dense_width = wf_config_size(config, "out_features", 0);
  stage->activation = wf_torch_activation(config, "activation_function", ".Tanh");
  wf_loader *loader = &stage->loader;
  *loader = (wf_loader){.dtype = WF_FLOAT32, .is_exact = true};
  if (!backbone->options.random_weights && !(loader->file = wf_load_safetensors(folder))) {
    wf_problem_check(config->problem, wf_last_status());
    return;
  }
  stage->layer = wf_loader_linear(loader, "linear", WF_SHAPE(modules->dense_width, inputs),
                                  wf_config_flag(config, "bias", true));
  wf_problem_check(config->problem, wf_loader_finish(loader) ?: wf_loader_make_ready(loader));
  backbone->info.parameter_count += loader->parameter_count;
}

static wf_status read_module(wf_modules *modules, wf_backbone *backbone, const wf_json *module) {
  const char *class = wf_module_class(module);
  bool is_dense = strcmp(class, "Dense") == 0, is_normalize = strcmp(class, "Normalize") == 0;
  if (strcmp(class, "Dropout") == 0) return WF_OK;
  bool fits = modules->pooling_count
                  ? (is_dense || is_normalize) && modules->stage_count < WF_MAX_STAGES
                  : strcmp(class, "Pooling") == 0;
  if (!fits) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "the module '%.100s' is not supported there; after the Transformer come one "
                   "Pooling, and then Dense and Normalize",
                   class);
  }
  char folder[PATH_MAX], path[PATH_MAX];
  wf_json object = {.kind = WF_JSON_OBJECT};
  if (wf_module_folder(backbone, module, folder) || wf_folder_path(folder, "config.json", path) ||
      ((!is_normalize || wf_folder_has(folder, "config.json")) &&
       wf_read_json_object(path, &backbone->arena, &object))) {
    return wf_last_status();
  }
  wf_problem problem = {0};
  wf_config config = {&object, NULL, &problem};
  require_sentence_vectors(&config, "module_input_name");
  require_sentence_vectors(&config, "module_output_name");
  if (is_dense)
    read_dense(modules, backbone, &config, folder, &modules->stages[modules->stage_count]);
  if (is_dense || is_normalize) {
    modules->stage_count++;
  } else {
    read_pooling(modules, &config);
  }
  wf_status status = wf_problem_raise(&problem);
  return status ? wf_fail(status, "its %s module: %s", class, wf_last_error()) : WF_OK;
}

// A GGUF file has no config.json, and holds a decoder.
static wf_pooling usual_pooling(const wf_backbone *backbone, const wf_config *config) {
  const wf_json *classes = wf_config_list(config, "architectures", WF_JSON_STRING);
  bool is_causal = classes && classes->count ? wf_ends_with(classes->items->string, "ForCausalLM")
                                             : !backbone->config.count;
  return is_causal ? WF_POOLING_LAST : WF_POOLING_MEAN;
}

wf_status wf_modules_load(wf_modules *modules, wf_backbone *backbone) {
  for (size_t i = 1; i < backbone->modules.count; i++) {
    if (read_module(modules, backbone, &backbone->modules.items[i])) return wf_last_status();
  }
  wf_problem problem = {0};
  if (!modules->pooling_count) {
    wf_config config = {&backbone->config, NULL, &problem};
    modules->poolings[modules->pooling_count++] = usual_pooling(backbone, &config);
  }
  modules->kept_width =
      wf_config_int(&(wf_config){&backbone->settings, NULL, &problem}, "truncate_dim", 0);
  return wf_problem_raise(&problem);
}

void wf_modules_free(wf_modules *modules) {
  for (int64_t i = 0; i < modules->stage_count; i++) wf_loader_free(&modules->stages[i].loader);
}

int64_t wf_modules_width(const wf_modules *modules, int64_t state_width,
                         const wf_module_choices *choices) {
  if ((unsigned)choices->pooling > WF_POOLING_MEAN_SQRT ||
      (unsigned)choices->length > WF_RAW_LENGTH)
    return wf_fail(WF_VALUE_ERROR, "there is no such pooling or length"), 0;
  if (choices->pooling && modules->pooling_count > 1 && modules->dense_width)
    return wf_fail(WF_VALUE_ERROR, "the model's dense layer needs its own pooling"), 0;
  int64_t pooled = (choices->pooling ? 1 : modules->pooling_count) * state_width;
  int64_t whole = modules->dense_width ?: pooled;
  if (!choices->dimensions) return wf_min64(modules->kept_width ?: whole, whole);
  if (choices->dimensions > 0 && choices->dimensions <= whole) return choices->dimensions;
  wf_fail(WF_VALUE_ERROR, "a vector can keep 1 to %" PRId64 " dimensions, not %" PRId64, whole,
          choices->dimensions);
  return 0;
}

wf_array wf_unit_vectors(wf_array x) {
  wf_array length = wf_sqrt(wf_sum(wf_square(x), .axes = WF_AXES(-1), .keepdims = true));
  return wf_div(x, wf_maximum(length, 1e-12));
}

// Over the positions from `first` up to `lengths` (count, 1, 1). It gives zeros if there are none.
static wf_array pool(wf_pooling pooling, wf_array states, int64_t first, wf_array lengths) {
  wf_array places = wf_arange(0, (double)wf_dim(states, 1), 1, WF_INT32);
  places = wf_reshape(places, WF_SHAPE(-1, 1));
  wf_array counts = wf_logical_and(wf_greater_equal(places, first), wf_less(places, lengths));
  if (pooling == WF_POOLING_MAX) {
    wf_array most = wf_max(wf_where(counts, states, -INFINITY), .axes = WF_AXES(1));
    return wf_where(wf_any(counts, .axes = WF_AXES(1)), most, 0);
  }
  if (pooling == WF_POOLING_CLS) counts = wf_logical_and(counts, wf_equal(places, first));
  if (pooling == WF_POOLING_LAST) {
    counts = wf_logical_and(counts, wf_equal(wf_add(places, 1), lengths));
  }
  wf_array weights = wf_astype(counts, WF_FLOAT32);
  if (pooling == WF_POOLING_WEIGHTED_MEAN) weights = wf_mul(weights, wf_add(places, 1));
  wf_array total = wf_maximum(wf_sum(weights, .axes = WF_AXES(1)), 1);
  if (pooling == WF_POOLING_MEAN_SQRT) total = wf_sqrt(total);
  return wf_div(wf_sum(wf_mul(states, weights), .axes = WF_AXES(1)), total);
}

static wf_array pool_all(const wf_modules *modules, const wf_module_choices *choices,
                         wf_array states, wf_array lengths) {
  int64_t first = modules->skips_prompt ? choices->prompt_tokens : 0;
  states = wf_astype(states, WF_FLOAT32);
  lengths = wf_reshape(lengths, WF_SHAPE(-1, 1, 1));
  if (choices->pooling) return pool(choices->pooling, states, first, lengths);
  wf_array parts[WF_MAX_POOLINGS];
  for (int64_t i = 0; i < modules->pooling_count; i++) {
    parts[i] = pool(modules->poolings[i], states, first, lengths);
  }
  return wf_concatenate(parts, (size_t)modules->pooling_count, 1);
}

wf_array wf_modules_apply(const wf_modules *modules, const wf_module_choices *choices,
                          wf_array states, wf_array lengths) {
  if (wf_failed(states)) return states;
  wf_array x = pool_all(modules, choices, states, lengths);
  int64_t count = modules->stage_count;
  bool ends_by_normalizing = count && !wf_linear_exists(&modules->stages[count - 1].layer);
  if (ends_by_normalizing && choices->length == WF_RAW_LENGTH) count--;
  for (const wf_stage *stage = modules->stages; stage < modules->stages + count; stage++) {
    x = wf_linear_exists(&stage->layer) ? stage->activation(wf_linear_apply(&stage->layer, x))
                                        : wf_unit_vectors(x);
  }
  x = wf_narrow(x, 1, 0, wf_modules_width(modules, wf_dim(states, 2), choices));
  bool was_shortened = ends_by_normalizing && !choices->length && choices->dimensions;
  return was_shortened || choices->length == WF_UNIT_LENGTH ? wf_unit_vectors(x) : x;
}
