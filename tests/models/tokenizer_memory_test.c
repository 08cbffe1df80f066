// Loading a tokenizer, encoding and decoding, with each allocation failing in turn.
#include "faults/trials.h"
#include "models/tiny_tokenizers.h"

static const char *model;
static wf_dict *metadata;  // used if `model` is NULL
static char *first_text;

// A run that reports no failure must give what the first run gave.
static wf_status round_trip(void) {
  wf_tokenizer *tokenizer = model ? wf_tokenizer_load(model) : wf_tokenizer_from_gguf(metadata);
  wf_tokens tokens = {0};
  wf_status status = wf_tokenize(
      tokenizer, "aab <a> undo. é a\u0301\u0323 <b>aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa</s>",
      &tokens, .parse_special = true);
  char *text = status ? NULL : wf_detokenize(tokenizer, tokens.ids, tokens.count);
  if (!text) {
    status = wf_last_status();
  } else if (!first_text) {
    first_text = strdup(text);
  } else if (strcmp(text, first_text) != 0) {
    status = WF_VALUE_ERROR;
  }
  free(text);
  wf_tokens_free(&tokens);
  wf_tokenizer_free(tokenizer);
  return status;
}

static void fail_each_allocation(const char *path, wf_dict *file) {
  model = path;
  metadata = file;
  assert_true(fail_each_allocation_of(round_trip) > 10);
  wf_dict_free(file);
  free(first_text);
  first_text = NULL;
}

TEST(json_files_survive_any_failed_allocation) {
  put_json("bytes.json", BYTE_LEVEL);
  put_json("unigram.json", UNIGRAM);
  fail_each_allocation("bytes.json", NULL);
  fail_each_allocation("unigram.json", NULL);
}

TEST(folders_survive_any_failed_allocation) {
  put_older_folders();
  put_text("gpt2/chat_template.jinja", "Hello");
  put_json("bert/tokenizer_config.json", "{`clean_up_tokenization_spaces`: true}");
  fail_each_allocation("gpt2", NULL);
  fail_each_allocation("bert", NULL);
}

TEST(gguf_files_survive_any_failed_allocation) {
  wf_dict *file = sentencepiece_gguf();
  assert_ok(wf_save("tiny.gguf", file));
  fail_each_allocation("tiny.gguf", file);
  fail_each_allocation(NULL, byte_level_gguf("qwen2"));
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(json_files_survive_any_failed_allocation),
                                     cmocka_unit_test(folders_survive_any_failed_allocation),
                                     cmocka_unit_test(gguf_files_survive_any_failed_allocation)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
