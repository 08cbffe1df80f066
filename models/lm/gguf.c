// The settings of a GGUF file, rewritten as config.json would give them.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "lm/architecture.h"

typedef struct translation {
  wf_loader *loader;
  const char *architecture;  // GGUF's name, with which most keys begin
  wf_json_editor editor;
  wf_json *object;  // which settings go into
  char key[128];
} translation;

// The key in the file for one that begins with a dot. It lives until the next is asked for.
static const char *whole_key(translation *work, const char *key) {
  snprintf(work->key, sizeof work->key, "%s%s", *key == '.' ? work->architecture : "", key);
  return work->key;
}

static const wf_metadata *find(translation *work, const char *key) {
  return wf_dict_get_metadata_value(work->loader->file, whole_key(work, key));
}

static double number(translation *work, const char *key, double otherwise) {
  double value = otherwise;
  if (!find(work, key)) return otherwise;
  wf_problem_check(&work->loader->problem,
                   wf_dict_get_metadata_float(work->loader->file, work->key, &value));
  return value;
}

static bool has_tensor(const translation *work, const char *name) {
  return wf_loader_has(work->loader, name, "");
}

static void put(translation *work, const char *key, wf_json value) {
  wf_json_set(&work->editor, work->object, key, value);
}

static void put_number(translation *work, const char *key, double value) {
  put(work, key, wf_json_of_float(value));
}

static void put_flag(translation *work, const char *key, bool value) {
  put(work, key, wf_json_of_flag(value));
}

// Sets a list of an array's elements, and gives its items; NULL on failure.
static wf_json *put_numbers(translation *work, const char *key, wf_array a) {
  size_t count = (size_t)wf_size(a);
  const float *numbers = wf_data(wf_astype(a, WF_FLOAT32), WF_FLOAT32);
  if (wf_problem_check(&work->loader->problem, numbers ? WF_OK : wf_last_status())) return NULL;
  wf_json *items = wf_json_set_list(&work->editor, work->object, key, count);
  for (size_t i = 0; numbers && items && i < count; i++) items[i] = wf_json_of_float(numbers[i]);
  return items;
}

static void copy_numbers(translation *work) {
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
    if (find(work, rows[i].from)) {
      put_number(work, rows[i].to, number(work, rows[i].from, 0));
    } else if (rows[i].is_required) {
      wf_problem_note(&work->loader->problem, WF_VALUE_ERROR, "the setting '%s' is missing",
                      work->key);
    }
  }
}

// A model with convolutions lists its key heads by layer, with none for those.
static void put_key_heads(translation *work) {
  const char *key = ".attention.head_count_kv";
  const wf_metadata *heads = find(work, key);
  if (!heads || heads->kind != WF_METADATA_NUMBERS) {
    put_number(work, "num_key_value_heads",
               number(work, key, number(work, ".attention.head_count", 0)));
    return;
  }
  wf_array counts =
      wf_from_data(heads->numbers, heads->count, heads->dtype, WF_SHAPE((int64_t)heads->count));
  wf_json *types = put_numbers(work, "layer_types", counts);
  for (size_t i = 0; types && i < heads->count; i++) {
    if (types[i].real > 0) put(work, "num_key_value_heads", types[i]);
    types[i] = wf_json_of_text(types[i].real > 0 ? "full_attention" : "conv");
  }
}

// It goes under "rope_scaling", so that it does not reach sliding layers with a base of their own.
static void put_rope_scaling(translation *work) {
  static const char *const keys[][2] = {
      {".rope.scale_linear", "factor"},
      {".rope.scaling.factor", "factor"},
      {".rope.scaling.original_context_length", "original_max_position_embeddings"},
      {".rope.scaling.yarn_beta_fast", "beta_fast"},
      {".rope.scaling.yarn_beta_slow", "beta_slow"},
      {".rope.scaling.yarn_attn_factor", "attention_factor"}};
  wf_json scaling = {.kind = WF_JSON_OBJECT}, *config = work->object;
  work->object = &scaling;
  for (size_t i = 0; i < WF_COUNT_OF(keys); i++) {
    if (number(work, keys[i][0], 0) > 0) put_number(work, keys[i][1], number(work, keys[i][0], 0));
  }
  const char *type =
      wf_dict_get_metadata(work->loader->file, whole_key(work, ".rope.scaling.type"));
  if (!type && number(work, ".rope.scaling.factor", number(work, ".rope.scale_linear", 0)) > 0) {
    type = "linear";
  }
  if (has_tensor(work, "rope_factors_long.weight")) {
    type = "longrope";
    put_numbers(work, "long_factor", wf_dict_get(work->loader->file, "rope_factors_long.weight"));
    put_numbers(work, "short_factor", wf_dict_get(work->loader->file, "rope_factors_short.weight"));
    put_number(work, "attention_factor", number(work, ".rope.scaling.attn_factor", 1));
    wf_loader_ignore(work->loader, "rope_factors_");
  }
  put(work, "rope_type", wf_json_of_text(type && strcmp(type, "none") != 0 ? type : "default"));
  work->object = config;
  put(work, "rope_scaling", scaling);
}

// What the file leaves to be worked out from its other settings and its tensors.
static void put_implied(translation *work) {
  double head_share =
      number(work, ".embedding_length", 0) / number(work, ".attention.head_count", 1);
  double head_width = number(work, ".attention.key_length", head_share);
  put_number(work, "head_dim", head_width);
  // The half keeps the product with the head's width from being rounded down.
  double turned = number(work, ".rope.dimension_count", head_width);
  put_number(work, "partial_rotary_factor", turned == head_width ? 1 : (turned + 0.5) / head_width);
  put_flag(work, "rope_traditional", strcmp(work->architecture, "llama") == 0);
  // Gemma 3 27B, with its 62 layers, is the one that does not scale by the width of a head.
  put_number(work, "query_pre_attn_scalar",
             number(work, ".block_count", 0) == 62 ? head_share : head_width);
  put_number(work, "linear_value_head_dim",
             number(work, ".ssm.inner_size", 0) / number(work, ".ssm.time_step_rank", 1));
  put_flag(work, "norm_topk_prob", true);
  put_flag(work, "block_auto_adjust_ff_dim", false);
  put_flag(work, "do_sample", number(work, "general.sampling.temp", 0) > 0);
  put_flag(work, "tie_word_embeddings", !has_tensor(work, "output.weight"));
  put_flag(work, "attention_bias", has_tensor(work, "blk.0.attn_output.bias"));
  put_flag(work, "mlp_bias", has_tensor(work, "blk.0.ffn_down.bias"));
  if (!has_tensor(work, "token_embd.weight")) {
    wf_problem_note(&work->loader->problem, WF_VALUE_ERROR,
                    "the weight 'token_embd.weight' is missing");
    return;
  }
  put_number(work, "vocab_size",
             (double)wf_dim(wf_dict_get(work->loader->file, "token_embd.weight"), 0));
}

// Layers that predict further tokens come last, and are not used.
static void drop_extra_layers(translation *work) {
  double count = number(work, ".block_count", 0), extra = number(work, ".nextn_predict_layers", 0);
  if (!(extra >= 1 && extra <= 16)) return;
  put_number(work, "num_hidden_layers", count - extra);
  for (int i = 1; i <= (int)extra; i++) {
    snprintf(work->key, sizeof work->key, "blk.%g.", count - i);
    wf_loader_ignore(work->loader, work->key);
  }
}

static void put_end_tokens(translation *work) {
  static const char *const keys[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                     "tokenizer.ggml.eom_token_id"};
  wf_json *ids = wf_json_set_list(&work->editor, work->object, "eos_token_id", WF_COUNT_OF(keys));
  for (size_t i = 0; ids && i < WF_COUNT_OF(keys); i++) {
    double id = fmin(fmax(number(work, keys[i], -1), -1), INT32_MAX);
    ids[i] = wf_json_of_integer((int64_t)id);
  }
}

wf_status wf_lm_translate_gguf(wf_lm *lm) {
  WF_SCOPE;
  lm->config.kind = WF_JSON_OBJECT;
  translation work = {
      .loader = &lm->loader, .editor = {&lm->arena, &lm->loader.problem}, .object = &lm->config};
  work.architecture = wf_dict_get_metadata(lm->loader.file, "general.architecture");
  if (!work.architecture) {
    return wf_fail(WF_VALUE_ERROR, "the setting 'general.architecture' is missing");
  }
  const wf_architecture *architecture = wf_find_architecture(work.architecture, true);
  if (!architecture) return wf_last_status();
  if (number(&work, ".expert_count", 0) > 0 && strcmp(work.architecture, "llama") == 0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "the architecture 'llama' with experts is not supported");
  }
  put(&work, "model_type", wf_json_of_text(architecture->name));
  put_number(&work, "sliding_window", 0);
  copy_numbers(&work);
  put_key_heads(&work);
  put_rope_scaling(&work);
  put_implied(&work);
  drop_extra_layers(&work);
  put_end_tokens(&work);
  return wf_problem_raise(&lm->loader.problem);
}
