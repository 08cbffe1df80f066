// Tiny models of images with made-up weights, in the folder "model", and made-up images.
#pragma once

#include "models/tiny_lm.h"
#include "models/tiny_tokenizers.h"

// clang-format off
#define TOWER JSON("hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, \
                   "num_attention_heads": 2, "image_size": 16, "patch_size": 4)
#define LABELS JSON("id2label": {"2": "owl", "0": "cat", "1": "dog"})
#define VIT JSON("model_type": "vit") "," TOWER "," LABELS
#define SIGLIP JSON("model_type": "siglip") "," TOWER "," LABELS
#define RESNET JSON("model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8, 16], \
                    "depths": [1, 1]) "," LABELS

// These follow tiny_lm.h's sizes. The placeholder is the tokenizer's "<a>".
#define IDEFICS3 JSON("model_type": "idefics3", "image_token_id": 12, "vision_config":) "{" TOWER "}"
#define LFM2_VL JSON("model_type": "lfm2_vl", "image_token_id": 12, "full_attn_idxs": [1], \
                     "block_multiple_of": 32, "projector_hidden_size": 24, "vision_config":) \
                "{" TOWER ", \"num_patches\": 9}"

// Each kind of processor finds its own settings here.
#define PROCESSING JSON({"size": {"height": 16, "width": 16, "longest_edge": 32},       \
                         "max_image_size": {"longest_edge": 16}, "tile_size": 16,       \
                         "encoder_patch_size": 4, "min_image_tokens": 2,                \
                         "max_image_tokens": 6, "max_tiles": 2})
// clang-format on

enum { PLACEHOLDER = 12 };

static inline wf_array tiny_image(int64_t height, int64_t width, uint64_t seed) {
  wf_array shades =
      wf_random_uniform(0, 256, WF_SHAPE(height, width, 3), .key = wf_random_key(seed));
  return evaluated(wf_astype(shades, WF_UINT8));
}

static inline void put_image_model(const char *settings) {
  put_config(settings);
  put_text("model/preprocessor_config.json", "{\"size\": {\"height\": 16, \"width\": 16}}");
  if (strstr(settings, "resnet")) put_text("model/preprocessor_config.json", "{\"size\": 16}");
}

static inline wf_image_model *tiny_image_model(const char *settings) {
  put_image_model(settings);
  wf_image_model *model = wf_image_model_load("model", .random_weights = true);
  assert_ok(!model);
  return model;
}

static inline void put_model_that_sees(const char *settings) {
  put_config(settings);
  put_text("model/preprocessor_config.json", PROCESSING);
  put_json("model/tokenizer.json", BYTE_LEVEL);
  put_text("model/chat_template.jinja",
           "{% for m in messages %}aa{% for part in m.content %}"
           "{{ '<a>' if part.type == 'image' else part.text }}{% endfor %}{% endfor %}>");
}

static inline wf_vision *tiny_vision(const char *settings) {
  put_model_that_sees(settings);
  wf_vision *vision = wf_vision_load("model", .random_weights = true);
  assert_ok(!vision);
  return vision;
}

// The log-probabilities of the four likeliest first tokens, after which the generation is freed.
static inline wf_array first_choice(wf_generation *generation, int64_t *cached) {
  const wf_generated *token = wf_generation_next(generation);
  assert_ok(!token);
  wf_array logprobs = wf_from_data(token->top_logprobs, 4, WF_FLOAT32, WF_SHAPE(4));
  wf_generation_statistics totals = {.size = sizeof totals};
  assert_ok(wf_generation_get_statistics(generation, &totals));
  if (cached) *cached = totals.cached_tokens;
  wf_generation_free(generation);
  return logprobs;
}

#define FIRST_CHOICE(lm, prompt, cached, option)                                              \
  first_choice(                                                                               \
      wf_generate_prompts(lm, prompt, 1, .max_tokens = WF_INT(1), .top_logprobs = 4, option), \
      cached)
