// The tokenizers in GGUF files' metadata.
#include "fuzz/tokenizers.h"

static void add_seeds(void) {
  wf_dict *files[] = {sentencepiece_gguf(), byte_level_gguf("gpt-2"), byte_level_gguf("qwen2")};
  set_numbers(files[0], "tokenizer.ggml.add_space_prefix", WF_BOOL, &(bool){true}, 1);
  set_numbers(files[0], "tokenizer.ggml.unknown_token_id", WF_UINT32, &(uint32_t){0}, 1);
  set_numbers(files[1], "tokenizer.ggml.add_bos_token", WF_BOOL, &(bool){true}, 1);
  for (size_t i = 0; i < WF_COUNT_OF(files); i++) {
    add_dict_seed(files[i], (wf_save_options){.format = WF_FORMAT_GGUF});
    wf_dict_free(files[i]);
  }
}

FUZZ_TARGET(tokenizer_gguf, add_seeds, 2000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return try_tokenizer(data, size); }
