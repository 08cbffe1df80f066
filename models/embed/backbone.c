// Loading the transformer of a sentence-transformers folder, and feeding it text.
#include "embed/backbone.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"

static const char *text_member(const wf_json *object, const char *key) {
  const wf_json *value = wf_json_get(object, key);
  return value && value->kind == WF_JSON_STRING ? value->string : "";
}

const char *wf_module_class(const wf_json *module) {
  static const char package[] = "sentence_transformers.";
  const char *type = text_member(module, "type");
  return strncmp(type, package, strlen(package)) == 0 ? strrchr(type, '.') + 1 : type;
}

wf_status wf_module_folder(const wf_backbone *backbone, const wf_json *module,
                           char path[PATH_MAX]) {
  const char *name = text_member(module, "path");
  if (!*name) return wf_format_path(path, "%s", backbone->path);
  if (!strstr(name, "..")) return wf_folder_path(backbone->path, name, path);
  return wf_fail(WF_IO_ERROR, "modules.json names a path outside the model's folder");
}

static wf_array identity(wf_array x) { return x; }

wf_activation wf_torch_activation(const wf_config *config, const char *key, const char *otherwise) {
  const struct {
    const char *ending;
    wf_activation function;
  } known[] = {{".Identity", identity},
               {".Tanh", wf_tanh},
               {".Sigmoid", wf_sigmoid},
               {".ReLU", wf_relu},
               {".GELU", wf_activation_named("gelu")},
               {".SiLU", wf_activation_named("silu")}};
  const char *name = wf_config_text(config, key, otherwise);
  for (size_t i = 0; i < WF_COUNT_OF(known); i++) {
    if (wf_ends_with(name, known[i].ending)) return known[i].function;
  }
  wf_problem_note(config->problem, WF_UNSUPPORTED_ERROR, "the activation '%.80s' is not supported",
                  name);
  return NULL;
}

// Makes `path` the transformer's own folder.
static wf_status read_modules(wf_backbone *backbone, char path[PATH_MAX]) {
  if (!wf_folder_has(backbone->path, "modules.json")) {
    return wf_format_path(path, "%s", backbone->path);
  }
  if (wf_folder_path(backbone->path, "modules.json", path) ||
      wf_read_json_list(path, &backbone->arena, &backbone->modules)) {
    return wf_last_status();
  }
  const wf_json *first = backbone->modules.count ? backbone->modules.items : NULL;
  if (strcmp(wf_module_class(first), "Transformer") == 0) {
    return wf_module_folder(backbone, first, path);
  }
  return wf_fail(WF_UNSUPPORTED_ERROR, "modules.json must begin with a Transformer, not '%.100s'",
                 wf_module_class(first));
}

static wf_status load_encoder(wf_backbone *backbone, const char *path, const wf_bert_kind *kind,
                              bool with_classifier) {
  wf_loader *loader = &backbone->loader;
  wf_config config = {&backbone->config, NULL, &loader->problem};
  loader->dtype = backbone->options.dtype ? backbone->options.dtype : WF_FLOAT32;
  loader->is_exact = true;
  wf_loader_read_quantization(loader, &config);
  if (!backbone->options.random_weights && !(loader->file = wf_load_safetensors(path))) {
    return wf_last_status();
  }
  wf_bert_load(&backbone->bert, kind, &config, loader, with_classifier);
  if (wf_loader_finish(loader) || wf_loader_make_ready(loader)) return wf_last_status();
  backbone->info.architecture = text_member(&backbone->config, "model_type");
  backbone->info.dtype = loader->dtype;
  backbone->info.parameter_count = loader->parameter_count;
  backbone->width = backbone->bert.encoder.settings.width;
  backbone->most_tokens = backbone->bert.max_tokens;
  backbone->tokenizer = backbone->own_tokenizer = wf_tokenizer_load(path);
  return backbone->tokenizer ? WF_OK : wf_last_status();
}

static wf_status load_decoder(wf_backbone *backbone, const char *path) {
  const wf_json *is_causal = wf_json_get(&backbone->config, "is_causal");
  if (is_causal && is_causal->kind == WF_JSON_BOOL && !is_causal->boolean) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "a decoder with 'is_causal' false is not supported");
  }
  backbone->decoder = wf_lm_load(path, .dtype = backbone->options.dtype, .no_head = true,
                                 .random_weights = backbone->options.random_weights);
  wf_lm_info info = {.size = sizeof info};
  if (wf_lm_get_info(backbone->decoder, &info)) {
    // The caller names itself and the model.
    const char *cause = wf_last_error(), *named = strstr(cause, path);
    if (named && named[strlen(path)] == ':') cause = named + strlen(path) + strlen(": ");
    bool is_unknown = strstr(cause, "the architecture") == cause && wf_is_folder(path);
    return wf_fail(wf_last_status(), "%s%s%s", cause, is_unknown ? ", " : "",
                   is_unknown ? wf_bert_kind_names : "");
  }
  backbone->info.architecture = info.architecture;
  backbone->info.dtype = info.dtype;
  backbone->info.parameter_count = info.parameter_count;
  backbone->width = info.width;
  backbone->most_tokens = info.context_length;
  backbone->tokenizer = wf_lm_tokenizer(backbone->decoder);
  return backbone->tokenizer ? WF_OK : wf_last_status();
}

static wf_status load_transformer(wf_backbone *backbone, const char *path, bool with_classifier) {
  if (wf_is_folder(path) && !wf_folder_has(path, "config.json")) {
    return wf_fail(WF_IO_ERROR, "the folder has no config.json");
  }
  if (wf_folder_read_json(path, "config.json", &backbone->arena, &backbone->config)) {
    return wf_last_status();
  }
  const char *type = text_member(&backbone->config, "model_type");
  const wf_bert_kind *kind = wf_find_bert_kind(type);
  if (kind) return load_encoder(backbone, path, kind, with_classifier);
  if (!with_classifier) return load_decoder(backbone, path);
  return wf_fail(WF_UNSUPPORTED_ERROR,
                 "the architecture '%.80s' is not supported for reranking; these are: %s", type,
                 wf_bert_kind_names);
}

// The oldest folders name this file after their architecture.
static wf_status read_own_settings(const char *path, wf_arena *arena, wf_json *own) {
  static const char *const names[] = {"sentence_bert_config.json", "sentence_roberta_config.json",
                                      "sentence_distilbert_config.json",
                                      "sentence_camembert_config.json",
                                      "sentence_xlm-roberta_config.json"};
  for (size_t i = 0; i < WF_COUNT_OF(names); i++) {
    if (wf_folder_read_json(path, names[i], arena, own)) return wf_last_status();
    if (own->count) break;
  }
  return WF_OK;
}

static wf_status read_text_settings(wf_backbone *backbone, const char *path) {
  wf_json own, tokenizer;
  if (read_own_settings(path, &backbone->arena, &own) ||
      wf_folder_read_json(path, "tokenizer_config.json", &backbone->arena, &tokenizer)) {
    return wf_last_status();
  }
  if (wf_json_get(wf_json_get(&own, "modality_config"), "message")) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "a model that reads texts as messages is not supported");
  }
  wf_problem problem = {0};
  wf_config config = {&own, NULL, &problem}, behind = {&tokenizer, NULL, &problem};
  double most = (double)backbone->most_tokens;
  double length = wf_config_positive(&behind, "model_max_length", most);
  length = wf_config_positive(&config, "max_seq_length", length);
  backbone->info.max_tokens = (int64_t)(length < most ? length : most);
  backbone->lowers_case = wf_config_flag(&config, "do_lower_case", false);
  return wf_problem_raise(&problem);
}

wf_status wf_backbone_load(wf_backbone *backbone, const char *model,
                           const wf_embedder_load_options *options, bool with_classifier) {
  wf_embedder_load_options *given = &backbone->options;
  wf_copy_options(given, sizeof *given, options);
  if (wf_check_model_dtype(given->dtype)) return wf_last_status();
  char path[PATH_MAX];
  if (!(backbone->path = wf_find_model(model, given->hub, given->random_weights)) ||
      read_modules(backbone, path) ||
      wf_folder_read_json(backbone->path, "config_sentence_transformers.json", &backbone->arena,
                          &backbone->settings) ||
      load_transformer(backbone, path, with_classifier)) {
    return wf_last_status();
  }
  return read_text_settings(backbone, path);
}

// A failure to find the model names it already.
void wf_backbone_explain(const wf_backbone *backbone, const char *function, const char *model) {
  if (!backbone->path && strncmp(wf_last_error(), "[hub]", strlen("[hub]")) == 0) return;
  wf_fail(wf_last_status(), "[%s] %s: %s", function, model, wf_last_error());
}

void wf_backbone_free(wf_backbone *backbone) {
  wf_tokenizer_free(backbone->own_tokenizer);
  wf_bert_free(&backbone->bert);
  wf_loader_free(&backbone->loader);
  wf_lm_free(backbone->decoder);
  wf_arena_free(&backbone->arena);
  free(backbone->path);
}

const char *wf_backbone_prompt(const wf_backbone *backbone, const char *given, const char *name) {
  if (given && name) return wf_fail(WF_VALUE_ERROR, "give a prompt or its name, not both"), NULL;
  if (given) return given;
  if (!name && !*(name = text_member(&backbone->settings, "default_prompt_name"))) return "";
  const wf_json *prompts = wf_json_get(&backbone->settings, "prompts");
  if (wf_json_get(prompts, name)) return text_member(prompts, name);
  wf_text names = {0};
  for (size_t i = 0; prompts && prompts->kind == WF_JSON_OBJECT && i < prompts->count; i++) {
    wf_text_printf(&names, "%s%.80s", i ? ", " : "", prompts->items[i].key);
  }
  wf_fail(WF_VALUE_ERROR, "the model has no prompt called '%.80s'; it has %s", name,
          names.length && !names.failed ? names.data : "none");
  wf_text_free(&names);
  return NULL;
}

wf_status wf_backbone_limit(const wf_backbone *backbone, int64_t *max_tokens) {
  if (!*max_tokens) *max_tokens = backbone->info.max_tokens;
  if (*max_tokens > 0 && *max_tokens <= backbone->most_tokens) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "the model takes 1 to %" PRId64 " tokens, not %" PRId64,
                 backbone->most_tokens, *max_tokens);
}

// From the first byte that is not UTF-8, the text stays as it is, for the tokenizer to refuse.
static void append_text(wf_text *whole, const char *text, bool lowers_case) {
  const uint8_t *rest = (const uint8_t *)text;
  for (int32_t code; lowers_case && *rest;) {
    utf8proc_ssize_t length = utf8proc_iterate(rest, -1, &code);
    if (length <= 0) break;
    uint8_t lower[4];
    wf_text_append(whole, lower, (size_t)utf8proc_encode_char(utf8proc_tolower(code), lower));
    rest += length;
  }
  wf_text_append(whole, rest, strlen((const char *)rest));
}

wf_status wf_backbone_tokenize(const wf_backbone *backbone, const char *prompt, const char *text,
                               wf_tokenize_options options, wf_tokens *tokens) {
  if (!text) return wf_fail(WF_VALUE_ERROR, "it is NULL");
  wf_text whole = {0};
  append_text(&whole, prompt, backbone->lowers_case);
  wf_text_span typed = {.start = whole.length};
  append_text(&whole, text, backbone->lowers_case);
  typed.end = whole.length;
  options.size = sizeof options;
  if (*prompt && !options.parse_special) {
    options.parse_special = true;
    options.plain_spans = &typed;
    options.plain_span_count = 1;
  }
  wf_status status = whole.failed ? wf_no_memory()
                                  : (wf_tokenize)(backbone->tokenizer,
                                                  whole.length ? whole.data : "", tokens, &options);
  wf_text_free(&whole);
  return status;
}

wf_status wf_note_lost_tokens(size_t index, int64_t lost, int64_t max_tokens, bool truncate,
                              int64_t *lost_tokens) {
  if (lost_tokens) lost_tokens[index] = lost;
  if (!lost || truncate || lost_tokens) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "its %" PRId64 " tokens are more than the limit of %" PRId64
                 "; split it, or set `truncate`",
                 max_tokens + lost, max_tokens);
}

// A decoder's tokens never see the padding that follows them.
wf_array wf_backbone_states(const wf_backbone *backbone, const wf_batch *batch) {
  if (!backbone->decoder) return wf_bert_states(&backbone->bert, batch, backbone->info.dtype);
  return wf_lm_final_states(backbone->decoder, wf_batch_numbers(batch, WF_PADDED, wf_id_at));
}
