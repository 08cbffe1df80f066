// JSONL files of examples for fine-tuning.
#include "fuzz/fuzz.h"
#include "lm/model.h"
#include "models/tiny_tokenizers.h"
#include "tune/examples.h"

static void add_seeds(void) {
  add_json_seed("{`text`: `a <s>`}\r\n\n{`prompt`: `aA`, `completion`: `1111`}\n");
  add_json_seed(
      "{`input_ids`: [1, 2, 3, 0], `labels`: [-100, 2, 3, -100],"
      " `attention_mask`: [1, 1, 1, 0]}");
  add_json_seed(
      "{`messages`: [{`role`: `user`, `content`: [{`text`: `a`}]},"
      " {`role`: `assistant`, `tool_calls`: [1.5]}], `tools`: [{`a`: null}]}");
}

// Examples need only a model's tokenizer and its sizes.
static const wf_lm *model(void) {
  static wf_lm lm = {.info = {.vocabulary_size = 10, .context_length = 16}};
  if (!lm.tokenizer) {
    wf_dict *file = byte_level_gguf("gpt-2");
    REQUIRE(!wf_dict_set_metadata(file, "tokenizer.chat_template",
                                  "{{ tools }}{% for m in messages %}<s>{{ m }}{% endfor %}"));
    lm.tokenizer = wf_tokenizer_from_gguf(file);
    REQUIRE(lm.tokenizer);
    wf_dict_free(file);
  }
  return &lm;
}

static wf_status read_examples(const char *path, bool mask_prompt) {
  wf_lm_examples *examples = wf_lm_examples_new(model(), .mask_prompt = mask_prompt);
  REQUIRE(examples);
  wf_status status = wf_lm_examples_read(examples, path);
  REQUIRE(!status || !examples->list.count);
  for (size_t i = 0; i < examples->list.count; i++) {
    wf_example example = examples->list.items[i];
    REQUIRE(example.first_target > 0 && example.first_target < example.length);
    REQUIRE(example.start + (size_t)example.length <= examples->ids.count);
  }
  wf_lm_examples_free(examples);
  return status;
}

FUZZ_TARGET(records, add_seeds, 2000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *path = input_path(data, size);
  read_examples(path, true);
  is_accepted(!read_examples(path, false));
  return 0;
}
