// Tiny embedders and rerankers with made-up weights, in the folder "model".
#pragma once

#include "models/tiny_lm.h"
#include "models/tiny_tokenizers.h"

#define ENCODER(type) "\"model_type\": \"" type "\", \"max_position_embeddings\": 24"

// They have 6, 3, 9, 2 and 6 tokens, with the two that go around each.
static const char *const TEXTS[] = {"undo cafe.", "un", "cafe cafe undo. un.", "", "und un un"};
enum { TEXT_COUNT = 5 };

static inline void put_embedder(const char *settings) {
  put_config(settings);
  put_text("model/vocab.txt", WORDPIECE_LINES);
  put_json("model/tokenizer_config.json", "{`tokenizer_class`: `BertTokenizer`}");
  remove("model/modules.json");
  remove("model/config_sentence_transformers.json");
}

// Two poolings that skip the prompt, a dense layer to 12, normalisation, and prompts.
static inline void put_modules(void) {
  mkdir("model/1_Pooling", 0777);
  mkdir("model/2_Dense", 0777);
  put_json("model/modules.json",
           "[{`path`: ``, `type`: `sentence_transformers.models.Transformer`},"
           " {`path`: `1_Pooling`, `type`: `sentence_transformers.models.Pooling`},"
           " {`path`: `2_Dense`, `type`: `sentence_transformers.models.Dense`},"
           " {`path`: `3_Normalize`, `type`: `sentence_transformers.models.Normalize`}]");
  put_json("model/1_Pooling/config.json",
           "{`pooling_mode_max_tokens`: true, `pooling_mode_mean_tokens`: true,"
           " `include_prompt`: false}");
  put_json("model/2_Dense/config.json", "{`in_features`: 64, `out_features`: 12}");
  put_json("model/config_sentence_transformers.json",
           "{`prompts`: {`query`: `cafe `, `document`: `un `}, `default_prompt_name`: `document`}");
}

static inline wf_embedder *load_embedder(void) {
  wf_embedder *embedder = wf_embedder_load("model", .random_weights = true);
  assert_ok(!embedder);
  return embedder;
}

static inline wf_reranker *tiny_reranker(const char *settings) {
  put_embedder(settings);
  wf_reranker *reranker = wf_reranker_load("model", .random_weights = true);
  assert_ok(!reranker);
  return reranker;
}
