// Tiny language models with made-up weights, in the current folder, and checks of their logits.
#pragma once

#include <weft/models.h>

#include "lm/model.h"
#include "unit/scratch.h"

enum { TINY_VOCABULARY = 96 };

#define JSON(...) #__VA_ARGS__

// Each of these follows the sizes that all share, and may replace some.
// clang-format off
#define LLAMA JSON("model_type": "llama")
#define GEMMA JSON("model_type": "gemma3_text", "sliding_window": 9, "sliding_window_pattern": 2)
#define MISTRAL JSON("model_type": "mistral", "sliding_window": 9)
#define LFM2 JSON("model_type": "lfm2", "full_attn_idxs": [1], "block_multiple_of": 32)
#define QWEN3_5 JSON("model_type": "qwen3_5_text", "full_attention_interval": 2, \
                     "linear_num_key_heads": 1, "linear_num_value_heads": 2,     \
                     "linear_key_head_dim": 8, "linear_value_head_dim": 16)
#define EXPERTS JSON("model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, \
                     "moe_intermediate_size": 32)
#define GPT2 JSON("model_type": "gpt2")
// clang-format on

// Makes the folder "model" hold a config.json with these settings.
static inline void put_config(const char *settings) {
  char text[2048];
  snprintf(text, sizeof text,
           "{\"vocab_size\": %d, \"hidden_size\": 32, \"intermediate_size\": 64, \"head_dim\": 32, "
           "\"num_hidden_layers\": 2, \"num_attention_heads\": 2, \"num_key_value_heads\": 1, "
           "\"max_position_embeddings\": 4096, %s}",
           TINY_VOCABULARY, settings);
  mkdir("model", 0777);
  put_text("model/config.json", text);
}

static inline wf_lm *tiny_lm(const char *settings) {
  put_config(settings);
  wf_lm *lm = wf_lm_load("model", .random_weights = true);
  assert_ok(!lm);
  return lm;
}

// The tensors of a tiny model, which are also saved in its folder.
static inline wf_dict *saved_weights(const char *settings) {
  wf_lm *lm = tiny_lm(settings);
  wf_dict *weights = wf_dict_new();
  for (size_t i = 0; i < lm->loader.weights.count; i++) {
    const wf_loaded *weight = &lm->loader.weights.items[i];
    char name[WF_NAME_SIZE + 8];
    snprintf(name, sizeof name, "%s%s", weight->name, weight->is_matrix ? ".weight" : "");
    if (weight->stored.parts.data) assert_ok(wf_dict_set(weights, name, weight->stored.parts.data));
  }
  wf_lm_free(lm);
  assert_ok(wf_save("model/model.safetensors", weights));
  return weights;
}

// The ids (1, count) from position `start` of one endless text.
static inline wf_array tiny_text(int64_t start, int64_t count) {
  wf_array places = wf_arange((double)start, (double)(start + count), 1, WF_INT32);
  wf_array ids = wf_remainder(wf_floor_divide(wf_square(places), 3), TINY_VOCABULARY);
  return evaluated(wf_reshape(ids, WF_SHAPE(1, count)));
}

static inline double relative_error(wf_array got, wf_array wanted) {
  expect_type(got, wf_dtype_of(wanted), WF_INTS_TEXT(wf_shape(wanted)));
  return sqrt(wf_item(wf_sum(wf_square(wf_sub(got, wanted)))) / wf_item(wf_sum(wf_square(wanted))));
}

#define assert_alike(got, wanted)                        \
  do {                                                   \
    double error_ = relative_error(got, wanted);         \
    if (!(error_ < 1e-4)) fail_msg("off by %g", error_); \
  } while (0)
