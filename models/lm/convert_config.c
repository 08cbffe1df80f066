// The config.json of a converted model, which mlx-lm must read as transformers read the original.
#include "base/util.h"
#include "lm/architecture.h"

static void set_if_absent(const wf_json_editor *editor, wf_json *object, const char *key,
                          wf_json value) {
  const wf_json *old = wf_json_get(object, key);
  if (!old || old->kind == WF_JSON_NULL) wf_json_set(editor, object, key, value);
}

// mlx-lm reads the rotary settings of most architectures only in their older form.
static void add_older_rotary(const wf_json_editor *editor, const wf_lm *lm, wf_json *text) {
  const wf_json *newer = wf_json_get(text, "rope_parameters");
  const wf_json *full = wf_json_get(newer, "full_attention");
  const wf_rotary *rotary = &lm->rotary[WF_FULL_ATTENTION],
                  *local = &lm->rotary[WF_SLIDING_ATTENTION];
  if (!rotary->pair_count) rotary = local;
  if (!rotary->pair_count) return;
  set_if_absent(editor, text, "rope_theta", wf_json_of_float(rotary->base));
  if (full && local->pair_count) {
    set_if_absent(editor, text, "rope_local_base_freq", wf_json_of_float(local->base));
  }
  const wf_json *scaling = full ? full : newer, *type = wf_json_get(scaling, "rope_type");
  const wf_json *share = wf_json_get(scaling, "partial_rotary_factor");
  if (share) set_if_absent(editor, text, "partial_rotary_factor", *share);
  if (!type || type->kind != WF_JSON_STRING || strcmp(type->string, "default") == 0) return;
  wf_json older = *scaling;
  wf_json_set(editor, &older, "type", *type);
  set_if_absent(editor, text, "rope_scaling", older);
}

// mlx-lm needs some settings that transformers can do without, and has other defaults for some.
static void spell_out(const wf_json_editor *editor, const wf_lm *lm, wf_json *text) {
  set_if_absent(editor, text, "vocab_size", wf_json_of_integer(lm->info.vocabulary_size));
  set_if_absent(editor, text, "head_dim", wf_json_of_integer(lm->head_width));
  set_if_absent(editor, text, "num_key_value_heads", wf_json_of_integer(lm->key_head_count));
  wf_json_unset(editor, text, "tie_embedding");
  wf_json_set(editor, text, "tie_word_embeddings", wf_json_of_flag(lm->is_tied));
  if (lm->traits.learned_positions) {
    set_if_absent(editor, text, "n_ctx", wf_json_of_integer(lm->info.context_length));
  }
  if (lm->experts.count) {
    set_if_absent(editor, text, "num_experts", wf_json_of_integer(lm->experts.count));
  }
  int64_t period = 1;
  while (period <= lm->layer_count && lm->layers[period - 1].mixer != WF_FULL_ATTENTION) period++;
  if (lm->delta.head_count) {
    set_if_absent(editor, text, "full_attention_interval", wf_json_of_integer(period));
  } else if (lm->conv_width) {
    set_if_absent(editor, text, "block_dim", wf_json_of_integer(lm->width));
  } else if (lm->traits.norms_after) {
    set_if_absent(editor, text, "sliding_window_pattern", wf_json_of_integer(period));
  }
  add_older_rotary(editor, lm, text);
}

static void set_dtype(const wf_json_editor *editor, wf_json *object, wf_dtype dtype) {
  if (!dtype) return;
  wf_json name = wf_json_of_text(wf_dtype_name(dtype));
  const char *key = wf_json_get(object, "torch_dtype") ? "torch_dtype" : "dtype";
  wf_json_unset(editor, object, "dtype");
  wf_json_set(editor, object, key, name);
}

wf_json wf_lm_converted_config(const wf_json_editor *editor, const wf_lm *lm, wf_dtype dtype,
                               const wf_json *quantization) {
  wf_json config = lm->config;
  const wf_json *inner = wf_json_get(&config, "text_config");
  if (inner && inner->kind == WF_JSON_OBJECT) {
    wf_json text = *inner;
    spell_out(editor, lm, &text);
    set_dtype(editor, &text, dtype);
    wf_json_set(editor, &config, "text_config", text);
    set_if_absent(editor, &config, "vocab_size", wf_json_of_integer(lm->info.vocabulary_size));
  } else {
    spell_out(editor, lm, &config);
  }
  set_dtype(editor, &config, dtype);
  if (lm->delta.head_count) {
    wf_json_set(editor, &config, "model_type", wf_json_of_text(lm->architecture->name));
  }
  static const char *const keys[] = {"quantization", "quantization_config"};
  for (size_t i = 0; i < WF_COUNT_OF(keys); i++) {
    wf_json_unset(editor, &config, keys[i]);
    if (quantization->count) wf_json_set(editor, &config, keys[i], *quantization);
  }
  return config;
}
