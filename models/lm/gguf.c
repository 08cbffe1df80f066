// The settings of a GGUF file, rewritten as config.json would give them.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "lm/architecture.h"

typedef struct translation {
  wf_loader *loader;
  const char *architecture;  // GGUF's name, with which most keys begin
  wf_arena *arena;
  WF_VECTOR(wf_json) settings;
  char key[128];
} translation;

// The key in the file for one that begins with a dot. It lives until the next is asked for.
static const char *whole_key(translation *t, const char *key) {
  snprintf(t->key, sizeof t->key, "%s%s", *key == '.' ? t->architecture : "", key);
  return t->key;
}

static const wf_metadata *find(translation *t, const char *key) {
  return wf_dict_get_metadata_value(t->loader->file, whole_key(t, key));
}

static double number(translation *t, const char *key, double otherwise) {
  double value = otherwise;
  if (!find(t, key)) return otherwise;
  wf_problem_check(&t->loader->problem,
                   wf_dict_get_metadata_float(t->loader->file, t->key, &value));
  return value;
}

static bool has_tensor(const translation *t, const char *name) {
  return wf_loader_has(t->loader, name, "");
}

// A later setting takes the place of an earlier one with the same key.
static void put(translation *t, const char *key, wf_json value) {
  value.key = key;
  value.key_length = strlen(key);
  if (WF_PUSH(&t->settings, value)) return;
  wf_problem_note(&t->loader->problem, WF_MEMORY_ERROR, "out of memory");
}

static wf_json real(double value) { return (wf_json){.kind = WF_JSON_FLOAT, .real = value}; }
static wf_json flag(bool value) { return (wf_json){.kind = WF_JSON_BOOL, .boolean = value}; }

static wf_json string(const char *text) {
  return (wf_json){.kind = WF_JSON_STRING, .count = strlen(text), .string = text};
}

// Adds a list and gives its items to fill in; NULL if there is no memory.
static wf_json *put_list(translation *t, const char *key, size_t count) {
  wf_json *items = WF_ARENA_NEW(t->arena, wf_json, count + 1);
  if (items) put(t, key, (wf_json){.kind = WF_JSON_ARRAY, .count = count, .items = items});
  if (!items) wf_problem_note(&t->loader->problem, WF_MEMORY_ERROR, "out of memory");
  return items;
}

// The same for the elements of an array, as numbers.
static wf_json *put_numbers(translation *t, const char *key, wf_array a) {
  size_t count = (size_t)wf_size(a);
  const double *numbers = wf_data(wf_astype(a, WF_FLOAT64), WF_FLOAT64);
  if (wf_problem_check(&t->loader->problem, numbers ? WF_OK : wf_last_status())) return NULL;
  wf_json *items = put_list(t, key, count);
  for (size_t i = 0; items && i < count; i++) items[i] = real(numbers[i]);
  return items;
}

static void copy_numbers(translation *t) {
  static const struct {
    const char *from, *to;
    bool is_required;
  } rows[] = {
      {".context_length", "max_position_embeddings", true},
      {".embedding_length", "hidden_size", true},
      {".block_count", "num_hidden_layers", true},
      {".attention.head_count", "num_attention_heads", true},
      {".feed_forward_length", "intermediate_size", false},
      {".attention.layer_norm_rms_epsilon", "rms_norm_eps", false},
      {".attention.layer_norm_epsilon", "layer_norm_epsilon", false},
      {".attention.sliding_window", "sliding_window", false},
      {".attention.sliding_window_pattern", "sliding_window_pattern", false},
      {".final_logit_softcapping", "final_logit_softcapping", false},
      {".rope.freq_base", "rope_theta", false},
      {".rope.freq_base_swa", "rope_local_base_freq", false},
      {".expert_count", "num_experts", false},
      {".expert_used_count", "num_experts_per_tok", false},
      {".expert_feed_forward_length", "moe_intermediate_size", false},
      {".shortconv.l_cache", "conv_L_cache", false},
      {".full_attention_interval", "full_attention_interval", false},
      {".ssm.conv_kernel", "linear_conv_kernel_dim", false},
      {".ssm.state_size", "linear_key_head_dim", false},
      {".ssm.group_count", "linear_num_key_heads", false},
      {".ssm.time_step_rank", "linear_num_value_heads", false},
      {"general.sampling.temp", "temperature", false},
      {"general.sampling.top_k", "top_k", false},
      {"general.sampling.top_p", "top_p", false},
      {"general.sampling.min_p", "min_p", false},
      {"general.sampling.penalty_repeat", "repetition_penalty", false},
  };
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) {
    if (find(t, rows[i].from)) {
      put(t, rows[i].to, real(number(t, rows[i].from, 0)));
    } else if (rows[i].is_required) {
      wf_problem_note(&t->loader->problem, WF_VALUE_ERROR, "the setting '%s' is missing", t->key);
    }
  }
}

// A model with convolutions lists its key heads by layer, with none for those.
static void put_key_heads(translation *t) {
  const char *key = ".attention.head_count_kv";
  const wf_metadata *heads = find(t, key);
  if (!heads || heads->kind != WF_METADATA_NUMBERS) {
    put(t, "num_key_value_heads", real(number(t, key, number(t, ".attention.head_count", 0))));
    return;
  }
  wf_array counts =
      wf_from_data(heads->numbers, heads->count, heads->dtype, WF_SHAPE((int64_t)heads->count));
  wf_json *types = put_numbers(t, "layer_types", counts);
  for (size_t i = 0; types && i < heads->count; i++) {
    if (types[i].real > 0) put(t, "num_key_value_heads", types[i]);
    types[i] = string(types[i].real > 0 ? "full_attention" : "conv");
  }
}

// It goes under "rope_scaling", so that it does not reach sliding layers with a base of their own.
static void put_rope_scaling(translation *t) {
  static const char *const keys[][2] = {
      {".rope.scale_linear", "factor"},
      {".rope.scaling.factor", "factor"},
      {".rope.scaling.original_context_length", "original_max_position_embeddings"},
      {".rope.scaling.yarn_beta_fast", "beta_fast"},
      {".rope.scaling.yarn_beta_slow", "beta_slow"},
      {".rope.scaling.yarn_attn_factor", "attention_factor"}};
  size_t start = t->settings.count;
  for (size_t i = 0; i < WF_COUNT_OF(keys); i++) {
    if (number(t, keys[i][0], 0) > 0) put(t, keys[i][1], real(number(t, keys[i][0], 0)));
  }
  const char *type = wf_dict_get_metadata(t->loader->file, whole_key(t, ".rope.scaling.type"));
  if (!type && number(t, ".rope.scaling.factor", number(t, ".rope.scale_linear", 0)) > 0) {
    type = "linear";
  }
  if (has_tensor(t, "rope_factors_long.weight")) {
    type = "longrope";
    put_numbers(t, "long_factor", wf_dict_get(t->loader->file, "rope_factors_long.weight"));
    put_numbers(t, "short_factor", wf_dict_get(t->loader->file, "rope_factors_short.weight"));
    put(t, "attention_factor", real(number(t, ".rope.scaling.attn_factor", 1)));
    wf_loader_ignore(t->loader, "rope_factors_");
  }
  put(t, "rope_type", string(type && strcmp(type, "none") != 0 ? type : "default"));
  size_t count = t->settings.count - start;
  wf_json *items = wf_arena_copy(t->arena, t->settings.items + start, count * sizeof(wf_json));
  if (!items) wf_problem_note(&t->loader->problem, WF_MEMORY_ERROR, "out of memory");
  t->settings.count = start;
  put(t, "rope_scaling", (wf_json){.kind = WF_JSON_OBJECT, .count = count, .items = items});
}

// What the file leaves to be worked out from its other settings and its tensors.
static void put_implied(translation *t) {
  double head_share = number(t, ".embedding_length", 0) / number(t, ".attention.head_count", 1);
  double head_width = number(t, ".attention.key_length", head_share);
  put(t, "head_dim", real(head_width));
  // The half keeps the product with the head's width from being rounded down.
  double turned = number(t, ".rope.dimension_count", head_width);
  put(t, "partial_rotary_factor", real(turned == head_width ? 1 : (turned + 0.5) / head_width));
  put(t, "rope_traditional", flag(strcmp(t->architecture, "llama") == 0));
  // Gemma 3 27B, with its 62 layers, is the one that does not scale by the width of a head.
  put(t, "query_pre_attn_scalar",
      real(number(t, ".block_count", 0) == 62 ? head_share : head_width));
  put(t, "linear_value_head_dim",
      real(number(t, ".ssm.inner_size", 0) / number(t, ".ssm.time_step_rank", 1)));
  put(t, "norm_topk_prob", flag(true));
  put(t, "block_auto_adjust_ff_dim", flag(false));
  put(t, "do_sample", flag(number(t, "general.sampling.temp", 0) > 0));
  put(t, "tie_word_embeddings", flag(!has_tensor(t, "output.weight")));
  put(t, "attention_bias", flag(has_tensor(t, "blk.0.attn_output.bias")));
  put(t, "mlp_bias", flag(has_tensor(t, "blk.0.ffn_down.bias")));
  if (!has_tensor(t, "token_embd.weight")) {
    wf_problem_note(&t->loader->problem, WF_VALUE_ERROR,
                    "the weight 'token_embd.weight' is missing");
    return;
  }
  put(t, "vocab_size", real((double)wf_dim(wf_dict_get(t->loader->file, "token_embd.weight"), 0)));
}

// Layers that predict further tokens come last, and are not used.
static void drop_extra_layers(translation *t) {
  double count = number(t, ".block_count", 0), extra = number(t, ".nextn_predict_layers", 0);
  if (!(extra >= 1 && extra <= 16)) return;
  put(t, "num_hidden_layers", real(count - extra));
  for (int i = 1; i <= (int)extra; i++) {
    snprintf(t->key, sizeof t->key, "blk.%g.", count - i);
    wf_loader_ignore(t->loader, t->key);
  }
}

static void put_end_tokens(translation *t) {
  static const char *const keys[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                     "tokenizer.ggml.eom_token_id"};
  wf_json *ids = put_list(t, "eos_token_id", WF_COUNT_OF(keys));
  for (size_t i = 0; ids && i < WF_COUNT_OF(keys); i++) {
    double id = fmin(fmax(number(t, keys[i], -1), -1), INT32_MAX);
    ids[i] = (wf_json){.kind = WF_JSON_INTEGER, .integer = (int64_t)id};
  }
}

wf_status wf_lm_translate_gguf(wf_lm *lm) {
  WF_SCOPE;
  translation t = {.loader = &lm->loader, .arena = &lm->arena};
  t.architecture = wf_dict_get_metadata(lm->loader.file, "general.architecture");
  if (!t.architecture) {
    return wf_fail(WF_VALUE_ERROR, "the setting 'general.architecture' is missing");
  }
  const wf_architecture *architecture = wf_find_architecture(t.architecture, true);
  if (!architecture) return wf_last_status();
  put(&t, "model_type", string(architecture->name));
  copy_numbers(&t);
  put_key_heads(&t);
  put_rope_scaling(&t);
  put_implied(&t);
  drop_extra_layers(&t);
  put_end_tokens(&t);
  size_t count = t.settings.count;
  wf_json *items = wf_arena_copy(&lm->arena, t.settings.items, count * sizeof(wf_json));
  free(t.settings.items);
  if (!items) return wf_fail(WF_MEMORY_ERROR, "out of memory");
  lm->config = (wf_json){.kind = WF_JSON_OBJECT, .count = count, .items = items};
  return wf_problem_raise(&lm->loader.problem);
}
