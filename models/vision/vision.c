// The vision-language architectures: each one's projector, and how it frames an image in a prompt.
#include "vision/vision.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"

static void spell_placeholders(const wf_vision *vision, int64_t count, wf_text *text) {
  const char *token = wf_tokenizer_spell(vision->tokenizer, vision->placeholder);
  while (count--) wf_text_append(text, token, strlen(token));
}

static void spell_idefics3(const wf_vision *vision, wf_image_layout layout, wf_text *text) {
  static const char border[] = "<fake_token_around_image>";
  for (int64_t row = 1; row <= layout.rows; row++) {
    for (int64_t column = 1; column <= layout.columns; column++) {
      wf_text_printf(text, "%s<row_%" PRId64 "_col_%" PRId64 ">", border, row, column);
      spell_placeholders(vision, layout.tile_tokens, text);
    }
    wf_text_printf(text, row < layout.rows ? "\n" : "\n\n");
  }
  wf_text_printf(text, "%s<global-img>", border);
  spell_placeholders(vision, layout.whole_tokens, text);
  wf_text_printf(text, "%s", border);
}

static void spell_lfm2(const wf_vision *vision, wf_image_layout layout, wf_text *text) {
  bool marks = vision->marks_tiles;
  if (marks) wf_text_printf(text, "<|image_start|>");
  for (int64_t row = 1; row <= layout.rows; row++) {
    for (int64_t column = 1; column <= layout.columns; column++) {
      if (marks) wf_text_printf(text, "<|img_row_%" PRId64 "_col_%" PRId64 "|>", row, column);
      spell_placeholders(vision, layout.tile_tokens, text);
    }
  }
  if (marks && layout.rows && layout.whole_tokens) wf_text_printf(text, "<|img_thumbnail|>");
  spell_placeholders(vision, layout.whole_tokens, text);
  if (marks) wf_text_printf(text, "<|image_end|>");
}

// Loads the tower, and gives the width of what the projector reads.
static int64_t load_tower(wf_vision *vision, wf_tower_kind kind, const char *const *prefixes,
                          const char *merge_key) {
  wf_image_folder *from = &vision->folder;
  wf_config config = wf_config_section(&from->config, "vision_config");
  config.behind = NULL;
  const char *prefix = wf_image_folder_find(from, prefixes, "post_layernorm");
  wf_tower_load(&vision->tower, kind, &config, &from->loader, prefix);
  vision->merge_side = wf_config_size(&from->config, merge_key, 2);
  if (vision->merge_side <= 64)
    return vision->tower.width * vision->merge_side * vision->merge_side;
  wf_config_reject(&from->config, merge_key, "at most 64");
  return 1;
}

static void load_idefics3(wf_vision *vision, int64_t width) {
  wf_image_folder *from = &vision->folder;
  int64_t inputs = load_tower(vision, WF_SIGLIP_TILED,
                              WF_PREFIXES("model.vision_model", "vision_model"), "scale_factor");
  const char *module = "connector.modality_projection.proj";
  char name[WF_NAME_SIZE];
  wf_module_name(name, wf_image_folder_find(from, WF_PREFIXES("model", ""), module), module);
  vision->output = wf_loader_linear(&from->loader, name, WF_SHAPE(width, inputs), false);
  vision->spell = spell_idefics3;
}

static void load_lfm2(wf_vision *vision, int64_t width) {
  wf_image_folder *from = &vision->folder;
  wf_loader *loader = &from->loader;
  const wf_config *config = &from->config;
  int64_t inputs = load_tower(vision, WF_SIGLIP_FLEXIBLE,
                              WF_PREFIXES("model.vision_tower.vision_model", "model.vision_tower",
                                          "vision_tower.vision_model", "vision_tower"),
                              "downsample_factor");
  int64_t inner = wf_config_size(config, "projector_hidden_size", 2560);
  bool has_bias = wf_config_flag(config, "projector_bias", true);
  const char *prefix = wf_image_folder_find(
      from, WF_PREFIXES("model.multi_modal_projector", "multi_modal_projector"), "linear_1");
  char name[WF_NAME_SIZE];
  if (wf_config_flag(config, "projector_use_layernorm", true)) {
    wf_module_name(name, prefix, "layer_norm");
    vision->norm = wf_loader_norm(loader, name, inputs, true, 1e-5, 0);
  }
  wf_module_name(name, prefix, "linear_1");
  vision->hidden = wf_loader_linear(loader, name, WF_SHAPE(inner, inputs), has_bias);
  wf_module_name(name, prefix, "linear_2");
  vision->output = wf_loader_linear(loader, name, WF_SHAPE(width, inner), has_bias);
  vision->activation = wf_config_activation(config, "projector_hidden_act", "gelu");

  wf_json settings = {0};
  wf_problem_check(&loader->problem, wf_folder_read_json(from->path, "processor_config.json",
                                                         &from->arena, &settings));
  wf_config processor = {&settings, NULL, &loader->problem};
  vision->marks_tiles = wf_config_flag(&processor, "use_image_special_tokens", true);
  vision->spell = spell_lfm2;
}

static const struct architecture {
  const char *type;
  int32_t usual_placeholder;
  void (*load)(wf_vision *vision, int64_t decoder_width);
} architectures[] = {{"idefics3", 128257, load_idefics3},
                     {"smolvlm", 128257, load_idefics3},
                     {"lfm2_vl", 396, load_lfm2}};

static const struct architecture *find_architecture(const char *type) {
  for (size_t i = 0; i < WF_COUNT_OF(architectures); i++) {
    if (strcmp(type, architectures[i].type) == 0) return &architectures[i];
  }
  wf_fail(WF_UNSUPPORTED_ERROR,
          "Weft shows no images to the architecture '%.80s', only to idefics3, smolvlm and lfm2_vl",
          type);
  return NULL;
}

static wf_status load_tokenizer(wf_vision *vision) {
  vision->tokenizer = wf_tokenizer_load(vision->folder.path);
  if (!vision->tokenizer) return wf_last_status();
  if (wf_tokenizer_spell(vision->tokenizer, vision->placeholder)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "the tokenizer lacks the image_token_id, %" PRId32,
                 vision->placeholder);
}

static wf_status load(wf_vision *vision, const char *model, const wf_vision_load_options *given) {
  static const char *const unused[] = {"text_model.", "language_model.", "lm_head.", ".head."};
  WF_SCOPE;
  wf_image_folder *from = &vision->folder;
  if (wf_image_folder_open(from, model, given->hub)) return wf_last_status();
  const struct architecture *architecture = find_architecture(from->type);
  wf_image_folder_choices choices = {given->dtype, given->random_weights, given->no_splitting,
                                     given->hub};
  if (!architecture || wf_image_folder_fetch(from, model, choices)) return wf_last_status();
  wf_config decoder = wf_config_section(&from->config, "text_config");
  architecture->load(vision, wf_config_size(&decoder, "hidden_size", 0));
  vision->placeholder = (int32_t)wf_config_int(&from->config, "image_token_id|image_token_index",
                                               architecture->usual_placeholder);
  for (size_t i = 0; i < WF_COUNT_OF(unused); i++) wf_loader_ignore(&from->loader, unused[i]);
  uint32_t fingerprint;
  if (wf_image_folder_finish(from) || wf_loader_fingerprint(&from->loader, &fingerprint))
    return wf_last_status();
  vision->identity = (uint64_t)from->loader.dtype << 32 | fingerprint;
  return load_tokenizer(vision);
}

wf_vision *(wf_vision_load)(const char *model, const wf_vision_load_options *options) {
  wf_vision_load_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_vision *vision = calloc(1, sizeof *vision);
  wf_status status = vision ? load(vision, model, &given) : wf_no_memory();
  if (!status) return vision;
  if (!vision || vision->folder.path) {
    wf_fail(status, "[vision_load] %s: %s", model, wf_last_error());
  }
  wf_vision_free(vision);
  return NULL;
}

void wf_vision_free(wf_vision *vision) {
  if (!vision) return;
  wf_tokenizer_free(vision->tokenizer);
  wf_tower_free(&vision->tower);
  wf_image_folder_free(&vision->folder);
  free(vision);
}

wf_array wf_vision_embed(const wf_vision *vision, wf_array pixels) {
  WF_SCOPE;
  const wf_tower *tower = &vision->tower;
  wf_array x = wf_tower_apply(tower, wf_expand_dims(pixels, WF_AXES(0)));
  x = wf_reshape(x, WF_SHAPE(wf_dim(pixels, 0) / tower->patch_side, -1, tower->width));
  x = wf_flatten(wf_image_patches(x, vision->merge_side), .to = WF_INT(1));
  x = wf_norm_apply(&vision->norm, x);
  if (vision->activation) x = vision->activation(wf_linear_apply(&vision->hidden, x));
  return wf_escape(wf_linear_apply(&vision->output, x));
}
