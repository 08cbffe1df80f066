// A GGUF file with a tiny Llama and its tokenizer.
#pragma once

#include "base/util.h"
#include "models/tiny_tokenizers.h"

static inline void put_gguf_model(const char *path) {
  WF_SCOPE;
  const struct {
    const char *name;
    int32_t value;
  } settings[] = {{"llama.context_length", 64},
                  {"llama.embedding_length", 8},
                  {"llama.feed_forward_length", 8},
                  {"llama.block_count", 1},
                  {"llama.attention.head_count", 1}};
  const char *tensors[] = {"output_norm",    "blk.0.attn_norm",   "blk.0.ffn_norm", "token_embd",
                           "blk.0.attn_q",   "blk.0.attn_k",      "blk.0.attn_v",   "blk.0.ffn_up",
                           "blk.0.ffn_gate", "blk.0.attn_output", "blk.0.ffn_down"};
  wf_dict *file = sentencepiece_gguf();
  assert_ok(wf_dict_set_metadata(file, "general.architecture", "llama"));
  for (size_t i = 0; i < WF_COUNT_OF(settings); i++)
    set_numbers(file, settings[i].name, WF_INT32, &settings[i].value, 1);
  for (size_t i = 0; i < WF_COUNT_OF(tensors); i++) {
    char name[64];
    snprintf(name, sizeof name, "%s.weight", tensors[i]);
    wf_ints shape = strstr(name, "norm") ? WF_SHAPE(8) : WF_SHAPE(strstr(name, "embd") ? 13 : 8, 8);
    assert_ok(wf_dict_set(file, name, wf_random_uniform(-1, 1, shape, .key = wf_random_key(i))));
  }
  assert_ok(wf_save(path, file));
  wf_dict_free(file);
}
