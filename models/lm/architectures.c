// The architectures: for each, a row of the table and the settings that are its own.
#include <math.h>
#include <string.h>

#include "base/util.h"
#include "lm/architecture.h"

// Gives `mixer` to all layers but each `period`th, unless the settings list the layers' kinds.
static void alternate(const wf_config *config, wf_lm *lm, wf_mixer mixer, int64_t period) {
  if (wf_config_find(config, "layer_types")) return;
  for (int64_t i = 0; i < lm->layer_count; i++) {
    if ((i + 1) % period) lm->layers[i].mixer = mixer;
  }
}

static void slide_from(const wf_config *config, wf_lm *lm, int64_t first) {
  if (!lm->window || wf_config_find(config, "layer_types")) return;
  for (int64_t i = first; i < lm->layer_count; i++) lm->layers[i].mixer = WF_SLIDING_ATTENTION;
}

static bool lists(const wf_json *list, int64_t number) {
  for (size_t i = 0; list && i < list->count; i++) {
    if (list->items[i].integer == number) return true;
  }
  return false;
}

static void configure_mistral(const wf_config *config, wf_lm *lm) { slide_from(config, lm, 0); }

static void configure_qwen(const wf_config *config, wf_lm *lm) {
  if (!wf_config_flag(config, "use_sliding_window", false)) return;
  slide_from(config, lm, wf_config_int(config, "max_window_layers", 28));
}

static void configure_qwen3_moe(const wf_config *config, wf_lm *lm) {
  if (wf_config_flag(config, "use_sliding_window", false)) slide_from(config, lm, 0);
  lm->experts.count = wf_config_size(config, "num_experts|num_local_experts", 128);
  lm->experts.used = wf_config_size(config, "num_experts_per_tok", 8);
  lm->experts.width = wf_config_size(config, "moe_intermediate_size", 768);
  lm->experts.normalizes = wf_config_flag(config, "norm_topk_prob", false);
  if (lm->experts.used > lm->experts.count) {
    wf_config_reject(config, "num_experts_per_tok", "at most the number of experts");
  }
  int64_t period = wf_config_size(config, "decoder_sparse_step", 1);
  const wf_json *dense = wf_config_list(config, "mlp_only_layers", WF_JSON_INTEGER);
  for (int64_t i = 0; i < lm->layer_count; i++) {
    lm->layers[i].has_experts = (i + 1) % period == 0 && !lists(dense, i);
  }
}

static void configure_gemma3(const wf_config *config, wf_lm *lm) {
  alternate(config, lm, WF_SLIDING_ATTENTION, wf_config_size(config, "sliding_window_pattern", 6));
  double scale = 1 / sqrt(wf_config_positive(config, "query_pre_attn_scalar", 256));
  for (int64_t i = 0; i < lm->layer_count; i++) lm->layers[i].attention.scale = scale;
  lm->logit_cap = wf_config_number(config, "final_logit_softcapping", 0);
  wf_config_forbid(config, "attn_logit_softcapping");
  wf_config_forbid(config, "use_bidirectional_attention");
}

static void configure_lfm2(const wf_config *config, wf_lm *lm) {
  const wf_json *attending = wf_config_list(config, "full_attn_idxs", WF_JSON_INTEGER);
  if (attending && !wf_config_find(config, "layer_types")) {
    for (int64_t i = 0; i < lm->layer_count; i++) {
      if (!lists(attending, i)) lm->layers[i].mixer = WF_SHORT_CONV;
    }
  }
  lm->conv_width = wf_config_size(config, "conv_L_cache", 3);
  lm->conv_bias = wf_config_flag(config, "conv_bias", false);
  if (!wf_config_flag(config, "block_auto_adjust_ff_dim", true)) return;
  lm->feed_width = 2 * lm->feed_width / 3;
  if (!wf_config_find(config, "block_ffn_dim_multiplier")) return;
  double width = wf_config_positive(config, "block_ffn_dim_multiplier", 1) * (double)lm->feed_width;
  lm->feed_width = wf_round_up((int64_t)fmin(width, WF_CONFIG_MAX_SIZE),
                               wf_config_size(config, "block_multiple_of", 256));
}

static void configure_qwen3_5(const wf_config *config, wf_lm *lm) {
  alternate(config, lm, WF_DELTA_NET, wf_config_size(config, "full_attention_interval", 4));
  lm->conv_width = wf_config_size(config, "linear_conv_kernel_dim", 4);
  lm->delta.key_head_count = wf_config_size(config, "linear_num_key_heads", 16);
  lm->delta.head_count = wf_config_size(config, "linear_num_value_heads", 32);
  lm->delta.key_width = wf_config_size(config, "linear_key_head_dim", 128);
  lm->delta.value_width = wf_config_size(config, "linear_value_head_dim", 128);
  if (lm->delta.head_count % lm->delta.key_head_count) {
    wf_config_reject(config, "linear_num_value_heads", "a multiple of linear_num_key_heads");
  }
}

static void configure_gpt2(const wf_config *config, wf_lm *lm) {
  bool by_width = wf_config_flag(config, "scale_attn_weights", true);
  bool by_depth = wf_config_flag(config, "scale_attn_by_inverse_layer_idx", false);
  for (int64_t i = 0; i < lm->layer_count; i++) {
    double *scale = &lm->layers[i].attention.scale;
    *scale = (by_width ? *scale : 1) / (double)(by_depth ? i + 1 : 1);
  }
  wf_config_forbid(config, "add_cross_attention");
}

#define JSON(...) #__VA_ARGS__

// clang-format off
static const wf_architecture architectures[] = {
    {"llama", .gguf_name = "llama", .defaults = JSON({"max_position_embeddings": 2048})},

    {"mistral", .configure = configure_mistral,
     .defaults = JSON({"num_key_value_heads": 8, "sliding_window": 4096,
                       "max_position_embeddings": 131072})},

    {"qwen2", .gguf_name = "qwen2", .traits = {.query_bias = true}, .configure = configure_qwen,
     .defaults = JSON({"sliding_window": 4096, "max_position_embeddings": 32768})},

    {"qwen3", .gguf_name = "qwen3", .traits = {.head_norms = true}, .configure = configure_qwen,
     .defaults = JSON({"head_dim": 128, "sliding_window": 4096, "max_position_embeddings": 32768})},

    {"qwen3_moe", .gguf_name = "qwen3moe", .traits = {.head_norms = true},
     .configure = configure_qwen3_moe,
     .defaults = JSON({"num_key_value_heads": 4, "sliding_window": 4096,
                       "max_position_embeddings": 32768})},

    {"qwen3_5", "qwen3_5_text", "qwen35", .configure = configure_qwen3_5,
     .traits = {.head_norms = true, .norms_from_one = true, .gated_attention = true},
     .defaults = JSON({"num_key_value_heads": 4, "head_dim": 256, "partial_rotary_factor": 0.25,
                       "max_position_embeddings": 32768}),
     .names = {[WF_PART_BEFORE_FEED] = {.gguf = "post_attention_norm"}}},

    {"phi3", .gguf_name = "phi3", .traits = {.fused_attention = true, .fused_gate = true},
     .configure = configure_mistral,
     .defaults = JSON({"rms_norm_eps": 1e-5, "max_position_embeddings": 4096,
                       "original_max_position_embeddings": 4096}),
     .names = {[WF_PART_UP] = {.folder = "mlp.gate_up_proj"}}},

    // The configurations of Gemma 3 with vision leave out every size that has its default.
    {"gemma3", "gemma3_text", "gemma3", .configure = configure_gemma3,
     .traits = {.head_norms = true, .norms_after = true, .norms_from_one = true,
                .scaled_embeddings = true, .needs_range = true},
     .defaults = JSON({"vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216,
                       "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
                       "head_dim": 256, "hidden_activation": "gelu_pytorch_tanh",
                       "max_position_embeddings": 131072, "tie_word_embeddings": true,
                       "sliding_window": 4096, "rope_theta": 1e6, "rope_local_base_freq": 1e4}),
     .names = {[WF_PART_BEFORE_FEED] = {.folder = "pre_feedforward_layernorm"}}},

    {"lfm2", .gguf_name = "lfm2", .traits = {.head_norms = true}, .configure = configure_lfm2,
     .defaults = JSON({"num_key_value_heads": 8, "norm_eps": 1e-5, "rope_theta": 1e6,
                       "max_position_embeddings": 128000, "tie_word_embeddings": true,
                       "block_ffn_dim_multiplier": 1}),
     .names = {[WF_PART_FINAL_NORM] = {"embedding_norm", "token_embd_norm"},
               [WF_PART_BEFORE_MIXER] = {.folder = "operator_norm"},
               [WF_PART_BEFORE_FEED] = {.folder = "ffn_norm"},
               [WF_PART_OUTPUT] = {.folder = "self_attn.out_proj"},
               [WF_PART_QUERY_NORM] = {.folder = "self_attn.q_layernorm"},
               [WF_PART_KEY_NORM] = {.folder = "self_attn.k_layernorm"},
               [WF_PART_GATE] = {.folder = "feed_forward.w1"},
               [WF_PART_UP] = {.folder = "feed_forward.w3"},
               [WF_PART_DOWN] = {.folder = "feed_forward.w2"}}},

    {"gpt2", .gguf_name = "gpt2", .configure = configure_gpt2,
     .traits = {.layer_norms = true, .fused_attention = true, .no_gate = true,
                .learned_positions = true, .transposed = true},
     .defaults = JSON({"n_positions": 1024, "activation_function": "gelu_new",
                       "layer_norm_epsilon": 1e-5, "tie_word_embeddings": true,
                       "attention_bias": true, "mlp_bias": true}),
     .names = {[WF_PART_EMBEDDING] = {.folder = "wte"},
               [WF_PART_FINAL_NORM] = {.folder = "ln_f"},
               [WF_PART_LAYERS] = {.folder = "h"},
               [WF_PART_BEFORE_MIXER] = {.folder = "ln_1"},
               [WF_PART_BEFORE_FEED] = {.folder = "ln_2"},
               [WF_PART_FUSED] = {.folder = "attn.c_attn"},
               [WF_PART_OUTPUT] = {.folder = "attn.c_proj"},
               [WF_PART_UP] = {.folder = "mlp.c_fc"},
               [WF_PART_DOWN] = {.folder = "mlp.c_proj"}}},
};
// clang-format on

static const wf_part_name usual_names[WF_PART_COUNT] = {
    [WF_PART_EMBEDDING] = {"embed_tokens", "token_embd"},
    [WF_PART_POSITIONS] = {"wpe", "position_embd"},
    [WF_PART_FINAL_NORM] = {"norm", "output_norm"},
    [WF_PART_HEAD] = {"lm_head", "output"},
    [WF_PART_LAYERS] = {"layers", "blk"},
    [WF_PART_BEFORE_MIXER] = {"input_layernorm", "attn_norm"},
    [WF_PART_AFTER_MIXER] = {"post_attention_layernorm", "post_attention_norm"},
    [WF_PART_BEFORE_FEED] = {"post_attention_layernorm", "ffn_norm"},
    [WF_PART_AFTER_FEED] = {"post_feedforward_layernorm", "post_ffw_norm"},
    [WF_PART_QUERY] = {"self_attn.q_proj", "attn_q"},
    [WF_PART_KEY] = {"self_attn.k_proj", "attn_k"},
    [WF_PART_VALUE] = {"self_attn.v_proj", "attn_v"},
    [WF_PART_FUSED] = {"self_attn.qkv_proj", "attn_qkv"},
    [WF_PART_OUTPUT] = {"self_attn.o_proj", "attn_output"},
    [WF_PART_QUERY_NORM] = {"self_attn.q_norm", "attn_q_norm"},
    [WF_PART_KEY_NORM] = {"self_attn.k_norm", "attn_k_norm"},
    [WF_PART_GATE] = {"mlp.gate_proj", "ffn_gate"},
    [WF_PART_UP] = {"mlp.up_proj", "ffn_up"},
    [WF_PART_DOWN] = {"mlp.down_proj", "ffn_down"},
    [WF_PART_ROUTER] = {"mlp.gate", "ffn_gate_inp"},
    [WF_PART_EXPERT_GATES] = {"mlp.switch_mlp.gate_proj", "ffn_gate_exps"},
    [WF_PART_EXPERT_UPS] = {"mlp.switch_mlp.up_proj", "ffn_up_exps"},
    [WF_PART_EXPERT_DOWNS] = {"mlp.switch_mlp.down_proj", "ffn_down_exps"},
    [WF_PART_CONV_INPUT] = {"conv.in_proj", "shortconv.in_proj"},
    [WF_PART_CONV] = {"conv.conv", "shortconv.conv"},
    [WF_PART_CONV_OUTPUT] = {"conv.out_proj", "shortconv.out_proj"},
    [WF_PART_DELTA_INPUT] = {"linear_attn.in_proj_qkv", "attn_qkv"},
    [WF_PART_DELTA_GATE] = {"linear_attn.in_proj_z", "attn_gate"},
    [WF_PART_DELTA_STRENGTH] = {"linear_attn.in_proj_b", "ssm_beta"},
    [WF_PART_DELTA_STEP] = {"linear_attn.in_proj_a", "ssm_alpha"},
    [WF_PART_DELTA_STEP_BIAS] = {"linear_attn.dt_bias", "ssm_dt.bias"},
    [WF_PART_DELTA_DECAY] = {"linear_attn.A_log", "ssm_a"},
    [WF_PART_DELTA_CONV] = {"linear_attn.conv1d", "ssm_conv1d"},
    [WF_PART_DELTA_NORM] = {"linear_attn.norm", "ssm_norm"},
    [WF_PART_DELTA_OUTPUT] = {"linear_attn.out_proj", "ssm_out"},
};

const char *wf_name_of_part(const wf_architecture *architecture, wf_lm_part part, bool is_gguf) {
  const wf_part_name *own = &architecture->names[part], *usual = &usual_names[part];
  if (is_gguf) return own->gguf ? own->gguf : usual->gguf;
  return own->folder ? own->folder : usual->folder;
}

const wf_architecture *wf_find_architecture(const char *name, bool is_gguf) {
  wf_text known = {0};
  const wf_architecture *found = NULL;
  for (size_t i = 0; i < WF_COUNT_OF(architectures); i++) {
    const wf_architecture *row = &architectures[i];
    const char *own = is_gguf ? row->gguf_name : row->name;
    if (!own) continue;
    if (!strcmp(name, own) || (row->text_name && !strcmp(name, row->text_name))) found = row;
    wf_text_printf(&known, "%s%s", known.length ? ", " : "", own);
  }
  if (!found) {
    wf_fail(WF_UNSUPPORTED_ERROR, "the architecture '%.80s' is not supported; these are: %s", name,
            known.failed ? "..." : known.data);
  }
  wf_text_free(&known);
  return found;
}
