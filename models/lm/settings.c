// The settings that all architectures share, from config.json and generation_config.json.
#include <math.h>
#include <string.h>

#include "base/util.h"
#include "common/encoder.h"
#include "common/failure.h"
#include "lm/architecture.h"

enum { MAX_LAYERS = 4096 };

static void read_sizes(const wf_config *config, wf_lm *lm) {
  lm->info.vocabulary_size = wf_config_size(config, "vocab_size", 0);
  lm->info.context_length = wf_config_size(config, "max_position_embeddings|n_positions", 0);
  lm->width = wf_config_size(config, "hidden_size|n_embd", 0);
  lm->feed_width = wf_config_size(config, "block_ff_dim|intermediate_size|n_inner", 4 * lm->width);
  lm->layer_count = wf_config_size(config, "num_hidden_layers|n_layer", 0);
  lm->head_count = wf_config_size(config, "num_attention_heads|n_head", 0);
  lm->key_head_count = wf_config_size(config, "num_key_value_heads", lm->head_count);
  lm->head_width = wf_config_size(config, "head_dim", lm->width / lm->head_count);
  lm->window = wf_config_int(config, "sliding_window", 0);
  if (lm->layer_count > MAX_LAYERS) {
    wf_config_reject(config, "num_hidden_layers|n_layer", "at most 4096");
  }
  if (lm->head_count % lm->key_head_count) {
    wf_config_reject(config, "num_key_value_heads", "a divisor of the number of heads");
  }
}

static void read_choices(const wf_config *config, wf_lm *lm) {
  lm->eps = wf_config_number(config, "rms_norm_eps|norm_eps|layer_norm_epsilon", 1e-6);
  lm->attention_bias = wf_config_flag(config, "attention_bias", false);
  lm->feed_bias = wf_config_flag(config, "mlp_bias", false);
  lm->is_tied = wf_config_flag(config, "tie_embedding|tie_word_embeddings", false);
  lm->info.dtype = wf_dtype_from_name(wf_config_text(config, "dtype|torch_dtype", ""));
  lm->activation =
      wf_config_activation(config, "hidden_activation|hidden_act|activation_function", "silu");
}

static const char *const mixer_names[] = {[WF_FULL_ATTENTION] = "full_attention",
                                          [WF_SLIDING_ATTENTION] = "sliding_attention",
                                          [WF_SHORT_CONV] = "conv",
                                          [WF_DELTA_NET] = "linear_attention"};

static void read_layer_types(const wf_config *config, wf_lm *lm) {
  const wf_json *types = wf_config_list(config, "layer_types", WF_JSON_STRING);
  if (!types) return;
  if (types->count != (size_t)lm->layer_count) {
    wf_config_reject(config, "layer_types", "a list with an item for each layer");
    return;
  }
  for (size_t i = 0; i < types->count; i++) {
    const char *name = types->items[i].string;
    size_t kind = 0;
    while (kind < WF_COUNT_OF(mixer_names) && strcmp(name, mixer_names[kind]) != 0) kind++;
    bool is_known = kind < WF_ATTENTION_KINDS || (kind == WF_SHORT_CONV && lm->conv_width) ||
                    (kind == WF_DELTA_NET && lm->delta.head_count);
    if (is_known) lm->layers[i].mixer = (wf_mixer)kind;
    if (!is_known) {
      wf_problem_note(config->problem, WF_UNSUPPORTED_ERROR,
                      "the layer type '%.80s' is not supported in %s", name, lm->info.architecture);
    }
  }
}

// Newer files have rope_parameters, perhaps for each kind of layer. Older ones have rope_scaling,
// which does not reach sliding layers that have a base of their own.
static void read_rotary(const wf_config *config, wf_lm *lm, wf_mixer kind) {
  wf_config shared = wf_config_section(config, "rope_parameters");
  wf_config own = wf_config_section(&shared, mixer_names[kind]);
  wf_config older = wf_config_section(&own, "rope_scaling");
  bool is_local = kind == WF_SLIDING_ATTENTION && wf_config_find(config, "rope_local_base_freq");
  if (is_local) own.behind = config;
  bool has_older_base = is_local && !wf_json_get(own.object, "rope_theta");
  wf_rotary_read(is_local ? &own : &older, has_older_base ? "rope_local_base_freq" : "rope_theta",
                 lm->head_width, lm->info.context_length, &lm->arena, &lm->rotary[kind]);
}

static void read_positions(const wf_config *config, wf_lm *lm) {
  bool is_used[WF_DELTA_NET + 1] = {0};
  for (int64_t i = 0; i < lm->layer_count; i++) is_used[lm->layers[i].mixer] = true;
  if (is_used[WF_SLIDING_ATTENTION] && !lm->window) {
    wf_config_reject(config, "sliding_window", "above 0");
  }
  int64_t context_length = lm->info.context_length;
  for (int kind = 0; kind < WF_ATTENTION_KINDS && !lm->traits.learned_positions; kind++) {
    if (is_used[kind]) read_rotary(config, lm, (wf_mixer)kind);
    context_length = wf_max64(context_length, lm->rotary[kind].context_length);
  }
  lm->info.context_length = context_length;
}

void wf_lm_add_end_token(wf_lm *lm, int64_t id) {
  size_t *count = &lm->info.end_token_count;
  for (size_t i = 0; i < *count; i++) {
    if (lm->end_tokens[i] == id) return;
  }
  if (id >= 0 && id < lm->info.vocabulary_size && *count < WF_MAX_END_TOKENS) {
    lm->end_tokens[(*count)++] = (int32_t)id;
  }
}

static void read_end_tokens(const wf_config *config, wf_lm *lm) {
  const wf_json *ends = wf_config_find(config, "eos_token_id");
  if (ends && ends->kind == WF_JSON_INTEGER) {
    wf_lm_add_end_token(lm, ends->integer);
    return;
  }
  ends = wf_config_list(config, "eos_token_id", WF_JSON_INTEGER);
  for (size_t i = 0; ends && i < ends->count; i++) wf_lm_add_end_token(lm, ends->items[i].integer);
}

// A value that changes nothing is reported as 0, which means no such step.
static double unless_one(double value) { return value == 1 ? 0 : value; }

wf_status wf_lm_read_generation(wf_lm *lm, const wf_json *object) {
  wf_problem problem = {0};
  const wf_config config = {object, NULL, &problem};
  read_end_tokens(&config, lm);
  lm->info.repetition_penalty = unless_one(wf_config_number(&config, "repetition_penalty", 0));
  if (wf_config_flag(&config, "do_sample", false)) {
    const wf_json *top_k = wf_config_find(&config, "top_k");
    bool is_off = top_k && wf_config_as_number(top_k) == -1;
    lm->info.top_k = is_off ? 0 : wf_config_int(&config, "top_k", 0);
    lm->info.temperature = wf_config_number(&config, "temperature", 1);
    lm->info.top_p = unless_one(wf_config_number(&config, "top_p", 0));
    lm->info.min_p = wf_config_number(&config, "min_p", 0);
  }
  return wf_problem_raise(&problem);
}

// Some models that see are a vision tower beside a decoder of any architecture.
static const char *decoder_type(const wf_config *whole, const char *name) {
  static const struct {
    const char *name, *usual_decoder;
  } wrappers[] = {{"idefics3", "llama"}, {"smolvlm", "llama"}, {"lfm2_vl", "lfm2"}};
  for (size_t i = 0; name && i < WF_COUNT_OF(wrappers); i++) {
    if (strcmp(name, wrappers[i].name) != 0) continue;
    wf_config text = wf_config_section(whole, "text_config");
    text.behind = NULL;
    return wf_config_text(&text, "model_type", wrappers[i].usual_decoder);
  }
  return name;
}

static wf_status choose_architecture(wf_lm *lm, wf_json *defaults) {
  wf_problem problem = {0};
  const wf_config whole = {&lm->config, NULL, &problem};
  const char *name = wf_config_text(&whole, "model_type", NULL);
  if (!name) wf_config_reject(&whole, "model_type", "a string");
  const char *decoder = decoder_type(&whole, name);
  if (problem.status) return wf_problem_raise(&problem);
  const wf_architecture *architecture = lm->architecture = wf_find_architecture(decoder, false);
  if (!architecture) return wf_last_status();
  lm->info.architecture = name;
  lm->has_tower = decoder != name;
  lm->traits = architecture->traits;
  return wf_json_parse(architecture->defaults, strlen(architecture->defaults), &lm->arena,
                       defaults);
}

wf_status wf_lm_configure(wf_lm *lm) {
  wf_json defaults;
  if (choose_architecture(lm, &defaults)) return wf_last_status();
  wf_problem problem = {0};
  const wf_config assumed = {&defaults, NULL, &problem}, whole = {&lm->config, &assumed, &problem};
  const wf_config config = wf_config_section(&whole, "text_config");
  read_sizes(&config, lm);
  read_choices(&config, lm);
  lm->is_tied |= wf_config_flag(&whole, "tie_embedding|tie_word_embeddings", false);
  wf_loader_read_quantization(&lm->loader, &whole);
  read_end_tokens(&whole, lm);
  read_end_tokens(&config, lm);
  if (problem.status) return wf_problem_raise(&problem);

  lm->layers = WF_ARENA_NEW(&lm->arena, wf_lm_layer, (size_t)lm->layer_count);
  if (!lm->layers) return wf_no_memory();
  for (int64_t i = 0; i < lm->layer_count; i++) {
    lm->layers[i].attention.scale = 1 / sqrt((double)lm->head_width);
  }
  if (lm->architecture->configure) lm->architecture->configure(&config, lm);
  read_layer_types(&config, lm);
  read_positions(&config, lm);
  return wf_problem_raise(&problem);
}
