// Records of training data as ids, and JSONL files as people save them.
#include "tune/examples.h"
#include "base/util.h"
#include "models/tiny_lm.h"
#include "models/tiny_tokenizers.h"

// A user's turn is "<" and the text, and an assistant's is ">", the text and the end token.
#define TEMPLATE                                                                 \
  "{% for m in messages %}{{ '<' if m.role == 'user' else '>' }}{{ m.content }}" \
  "{{ '<a>' if m.role == 'assistant' }}{% endfor %}{{ '>' if add_generation_prompt }}"

static wf_lm *lm;

static int set_up(void **state) {
  if (enter_scratch(state)) return 1;
  mkdir("model", 0777);
  put_json("model/tokenizer.json",
           "{`model`: {`vocab`:" BYTE_VOCABULARY
           ", `merges`: [`a b`]},"
           " `pre_tokenizer`: {`type`:`ByteLevel`, `add_prefix_space`:false},"
           " `added_tokens`: [{`id`:12, `content`:`<a>`, `special`:true}]}");
  put_json("model/tokenizer_config.json", "{`eos_token`: `<a>`}");
  lm = tiny_lm(LLAMA);
  return 0;
}

static int tear_down(void **state) {
  wf_lm_free(lm);
  return leave_scratch(state);
}

// The examples of a file, each as its ids with a | before the first target; or the failure.
static const char *read_as(const char *file, const wf_lm_examples_options *options) {
  static char text[2048];
  put_json("data.jsonl", file);
  wf_lm_examples *examples = (wf_lm_examples_new)(lm, options);
  wf_status status = wf_lm_examples_read(examples, "data.jsonl");
  assert_true(!status || !examples->list.count);
  int at = snprintf(text, sizeof text, "%s", status ? wf_last_error() : "");
  for (size_t row = 0; row < examples->list.count; row++) {
    const wf_example *example = &examples->list.items[row];
    for (int64_t i = 0; i < example->length; i++) {
      const char *before = i == example->first_target ? "|" : i ? " " : row ? "; " : "";
      at += snprintf(text + at, sizeof text - (size_t)at, "%s%d", before,
                     examples->ids.items[example->start + (size_t)i]);
    }
  }
  wf_lm_examples_free(examples);
  return text;
}

#define READ(file, ...) read_as(file, WF_OPTIONS(wf_lm_examples_options, __VA_ARGS__))
#define CHAT "{`messages`: [{`role`:`user`, `content`:`b`}, {`role`:`assistant`, `content`:`<a>`}]}"
#define PAIR "{`prompt`: `ba`, `completion`: `b b`}"

TEST(each_kind_of_record_gives_its_ids) {
  assert_string_equal(READ("{`text`: `b<a>ab`, `prompt`: null}", ), "1|12 5 12");
  assert_string_equal(READ("{`body`: `b<a>`}", .text_key = "body"), "1|12");
  assert_string_equal(READ("{`input_ids`: [7, 8, 9, 3]}", .max_tokens = 3), "7|8 9");
  assert_string_equal(READ(CHAT, .chat_template = TEMPLATE), "9|1 10 9 0 10 12");
  assert_string_equal(
      READ(CHAT, .chat_template = TEMPLATE, .parse_special = true, .mask_prompt = true),
      "9 1 10|12 12");
  assert_string_equal(READ(PAIR, .chat_template = TEMPLATE, .mask_prompt = true),
                      "9 1 0 10|1 2 1 12");
  // With no template, "ab" straddles the prompt's end.
  assert_string_equal(READ(PAIR, .mask_prompt = true), "1|5 2 1 12");
}

TEST(ids_that_transformers_made_keep_their_padding_and_labels) {
  assert_string_equal(READ("{`input_ids`: [0, 7, 8, 0], `attention_mask`: [0, 1, 1, 0]}", ), "7|8");
  assert_string_equal(
      READ("{`input_ids`: [6, 7, 8, 9, 0], `labels`: [-100, -100, 8, 9, -100]}", .mask_prompt = 1),
      "6 7|8 9");
  assert_string_equal(READ("{`input_ids`: [6, 7], `labels`: [-100, -100]}", ), "");
}

#define ONE "{`text`: `a`}"
#define TWO "{`text`: `bb`}"

TEST(a_file_reads_the_same_however_it_was_saved) {
  const char *files[] = {ONE "\n" TWO "\n", "\xef\xbb\xbf" ONE "\r\n" TWO "\r\n", ONE "\r" TWO,
                         "\xef\xbb\xbf\n \t\n" ONE "  \n\r\n\n " TWO "\n\n "};
  for (size_t i = 0; i < WF_COUNT_OF(files); i++)
    assert_string_equal(READ(files[i], ), "0|12; 1|1 12");
}

TEST(a_bad_record_is_reported_with_its_line) {
  const char *rows[][2] = {
      {ONE "\r\n\r\n{`text` `a`}", "data.jsonl: line 3, column 9: expected ':'"},
      {ONE "\n{`text`: 3}", "line 2: \"text\" must be a string"},
      {"\n[" ONE "]", "line 2: a record must be a JSON object"},
      {"[\n" ONE "\n]", "line 1: a record must be a JSON object on a line"},
      {"{\n `text`: `a`\n}", "line 1: a record must be a JSON object on a line"},
      {"{`prompt`: `a`}", "line 1: the record has no \"text\""},
      {"{`messages`: [{`from`: `human`, `value`: `a`}]}", "line 1: message 1 must be an object"},
      {CHAT, "no default chat template"},
      {"{`input_ids`: [1, 96]}", "the id 96 is not among the model's 96"},
      {"{`input_ids`: [1, -1]}", "must be a list of token ids"},
      {"{`input_ids`: [1, 2], `attention_mask`: [1]}", "an integer for each token id"},
      {"{`input_ids`: [1, 2], `labels`: [2, 3]}", "\"labels\" must be the ids"},
      {"{`input_ids`: [1, 2, 3], `labels`: [1, -100, 3]}", "\"labels\" must be the ids"},
      {ONE "\n{`text`: `\xe9`}", "line 2, column"},
      {"\xff\xfe{", "UTF-16"}};
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) {
    const char *message = READ(rows[i][0], );
    if (!strstr(message, rows[i][1])) fail_msg("%s", message);
  }
  assert_non_null(strstr(READ(ONE, .mask_prompt = true), "no prompt to mask"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_kind_of_record_gives_its_ids),
      cmocka_unit_test(ids_that_transformers_made_keep_their_padding_and_labels),
      cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
      cmocka_unit_test(a_bad_record_is_reported_with_its_line),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
