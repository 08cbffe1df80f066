// Tokenizers with tiny vocabularies: ids, text, streaming, long runs, and files good and bad.
#include <pthread.h>
#include <time.h>

#include "base/text.h"
#include "base/util.h"
#include "models/tiny_tokenizers.h"

#define IDS(...) (const int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)

static wf_tokenizer *loaded(wf_tokenizer *tokenizer) {
  if (!tokenizer) fail_msg("%s", wf_last_error());
  return tokenizer;
}

static wf_tokenizer *from_json(const char *json) {
  put_json("tiny.json", json);
  return wf_tokenizer_load("tiny.json");
}

static wf_tokenizer *from_gguf(wf_dict *file) {
  wf_tokenizer *tokenizer = wf_tokenizer_from_gguf(file);
  wf_dict_free(file);
  return tokenizer;
}

static void check_ids(const wf_tokenizer *tokenizer, const char *text, const char *expected,
                      const wf_tokenize_options *options) {
  wf_tokens tokens = {0};
  wf_text ids = {0};
  assert_ok((wf_tokenize)(tokenizer, text, &tokens, options));
  for (size_t i = 0; i < tokens.count; i++) wf_text_printf(&ids, i ? " %d" : "%d", tokens.ids[i]);
  assert_string_equal(ids.data ? ids.data : "", expected);
  wf_text_free(&ids);
  wf_tokens_free(&tokens);
}

#define expect_ids(...) WF_CALL_3(check_ids, wf_tokenize_options, __VA_ARGS__, )

// `expected` has a | after the piece of each id. What was held back follows the last.
static void expect_pieces(const wf_tokenizer *tokenizer, const int32_t *ids, size_t count,
                          const char *expected) {
  wf_detokenizer *stream = wf_detokenizer_new(tokenizer);
  char *whole = wf_detokenize(tokenizer, ids, count);
  for (int round = 0; round < 2; round++) {
    wf_text pieces = {0}, joined = {0};
    for (size_t i = 0; i <= count; i++) {
      const char *piece = i < count ? wf_detokenizer_push(stream, ids[i], NULL)
                                    : wf_detokenizer_finish(stream, NULL);
      wf_text_printf(&pieces, i < count ? "%s|" : "%s", piece);
      wf_text_printf(&joined, "%s", piece);
    }
    assert_string_equal(pieces.data, expected);
    assert_string_equal(joined.data, whole);
    wf_text_free(&pieces);
    wf_text_free(&joined);
  }
  free(whole);
  wf_detokenizer_free(stream);
}

static void expect_refusal(const wf_tokenizer *tokenizer, wf_status kind, const char *text) {
  if (tokenizer) fail_msg("no failure with \"%s\"", text);
  assert_fails(wf_last_status(), kind, text);
}

TEST(bpe_merges_by_rank_and_then_from_the_left) {
  wf_tokenizer *t = loaded(from_json(BYTE_LEVEL));
  expect_ids(t, "aab ab", "12 0 5 6 12");
  expect_ids(t, "aaa\né", "4 0 3 7 8", .no_special_tokens = true);
  expect_ids(t, "", "", .no_special_tokens = true);
  expect_ids(t, "a\0bb", "12 0 11 1 12", .length = WF_INT(3));
  assert_int_equal(wf_tokenizer_size(t), 14);
  assert_int_equal(wf_tokenizer_find(t, "Ġab"), 6);
  assert_int_equal(wf_tokenizer_find(t, "ba"), -1);
  assert_string_equal(wf_tokenizer_spell(t, 13), "<b>");
  assert_null(wf_tokenizer_spell(t, 14));
  assert_null(wf_tokenizer_spell(t, -1));
  wf_tokenizer_free(t);
}

TEST(typed_text_never_becomes_a_special_token) {
  wf_tokenizer *t = loaded(from_json(BYTE_LEVEL));
  expect_ids(t, "<a> <b> b", "12 9 0 10 13 1 12");
  expect_ids(t, "<a> <b> b", "12 12 13 1 12", .parse_special = true);
  wf_text_span spans[] = {{1, 1}, {5, 6}, {9, 10}};
  expect_ids(t, "<a><a><a><a>", "12 9 0 10 12 9 0 10", .no_special_tokens = true,
             .parse_special = true, .plain_spans = spans, .plain_span_count = 3);
  wf_tokenizer_free(t);

  // Here the model itself has the token, with the best of scores.
  t = loaded(from_json(UNIGRAM));
  expect_ids(t, "a</s>", "5 8 9");
  expect_ids(t, "a</s>", "5 1", .parse_special = true);
  expect_ids(t, "a</s>", "5 8 9", .parse_special = true, .plain_spans = &(wf_text_span){0, 5},
             .plain_span_count = 1);
  wf_tokenizer_free(t);
}

TEST(unigram_takes_the_best_path_and_fuses_unknowns) {
  wf_tokenizer *t = loaded(from_json(UNIGRAM));
  expect_ids(t, "ab a", "2 6 5");
  expect_ids(t, "aab世界b", "5 6 0 4");
  expect_pieces(t, IDS(5, 6, 5), "a|ab| a|");
  wf_tokenizer_free(t);
}

TEST(streaming_holds_back_only_what_is_unsettled) {
  wf_tokenizer *t = loaded(from_json(BYTE_LEVEL));
  expect_pieces(t, IDS(6, 7, 8, 99, -1, 12), " ab||é|||<a>|");
  expect_pieces(t, IDS(8, 7, 0, 7), "\ufffd||\ufffda||\ufffd");
  size_t length;
  const int32_t ids[] = {12, 0, 11, 13};
  char *text = wf_detokenize(t, ids, 4, .skip_special = true, .length = &length);
  assert_int_equal(length, 5);
  assert_memory_equal(text, "a\0<b>", 6);
  free(text);
  wf_tokenizer_free(t);

  t = loaded(from_gguf(sentencepiece_gguf()));
  expect_pieces(t, IDS(5, 8, 3, 4, 3, 7, 12), "| a||é||\ufffdb||");
  wf_tokenizer_free(t);
}

TEST(a_template_may_name_tokens_that_have_bars) {
  wf_tokenizer *t = loaded(from_json(
      "{`model`: {`vocab`: {`a`:0, `<|s|>`:1}, `merges`: []}, `post_processor`: {"
      "`type`:`TemplateProcessing`, `single`: [{`SpecialToken`: {`id`:`<|s|>`}}, {`Sequence`: {}}],"
      "`special_tokens`: {`<|s|>`: {`ids`: [1]}}}}"));
  expect_ids(t, "a", "1 0");
  wf_tokenizer_free(t);
}

TEST(older_folders_load) {
  put_older_folders();
  wf_tokenizer *t = loaded(wf_tokenizer_load("bert"));
  expect_ids(t, "UNDOD. Café undx", "1 5 6 7 8 9 0 2");
  expect_pieces(t, IDS(5, 6, 8, 9), "un|do|.| cafe|");
  wf_tokenizer_free(t);

  t = loaded(wf_tokenizer_load("gpt2"));
  expect_ids(t, "aab ab<b>", "12 0 5 6 13");
  assert_int_equal(wf_tokenizer_role(t, "eos_token"), 14);
  assert_int_equal(wf_tokenizer_role(t, "unk_token"), -1);
  wf_tokenizer_free(t);
}

TEST(any_line_ends_and_a_byte_order_mark_are_read) {
  put_older_folders();
  put_text("bert/vocab.txt", "\ufeff[UNK]\r\n[CLS] \r[SEP]\r\nun");
  put_text("gpt2/merges.txt", "\ufeff#version: 0.2\r\na b \r\n\r\na a");
  wf_tokenizer *bert = loaded(wf_tokenizer_load("bert")), *gpt2 = loaded(wf_tokenizer_load("gpt2"));
  expect_ids(bert, "un x", "1 3 0 2");
  expect_ids(gpt2, "aaab", "12 4 5");
  wf_tokenizer_free(bert);
  wf_tokenizer_free(gpt2);
}

static void expect_template(const char *name, const char *source) {
  wf_tokenizer *t = loaded(wf_tokenizer_load("chat"));
  assert_string_equal(wf_tokenizer_chat_template(t, name), source);
  assert_null(wf_tokenizer_chat_template(t, "absent"));
  wf_tokenizer_free(t);
}

TEST(later_sources_of_chat_templates_override_earlier_ones) {
  mkdir("chat", 0700);
  put_json("chat/tokenizer.json", UNIGRAM);
  put_json("chat/chat_template.json", "{`chat_template`: `one`}");
  expect_template(NULL, "one");
  put_json("chat/tokenizer_config.json",
           "{`chat_template`: [{`name`:`default`, `template`:`two`},"
           " {`name`:`tool_use`, `template`:`three`}]}");
  expect_template(NULL, "two");
  expect_template("tool_use", "three");
  put_text("chat/chat_template.jinja", "four\r\n");
  expect_template("default", "four\r\n");
  mkdir("chat/additional_chat_templates", 0700);
  put_text("chat/additional_chat_templates/tool_use.jinja", "five");
  expect_template("tool_use", "five");
}

TEST(sentencepiece_gguf_merges_by_score) {
  wf_dict *file = sentencepiece_gguf();
  wf_tokenizer *t = loaded(wf_tokenizer_from_gguf(file));
  expect_ids(t, "ab aaé", "1 5 9 8 6 3 4");
  expect_ids(t, "a<u>a</s>", "1 8 11 8 2", .parse_special = true);
  expect_ids(t, "a</s>", "1 8 0");
  assert_int_equal(wf_tokenizer_size(t), 13);
  wf_tokenizer_free(t);

  set_numbers(file, "tokenizer.ggml.add_space_prefix", WF_BOOL, &(bool){false}, 1);
  set_numbers(file, "tokenizer.ggml.add_bos_token", WF_BOOL, &(bool){false}, 1);
  set_numbers(file, "tokenizer.ggml.add_eos_token", WF_BOOL, &(bool){true}, 1);
  assert_ok(wf_save("tiny.gguf", file));
  wf_dict_free(file);
  t = loaded(wf_tokenizer_load("tiny.gguf"));
  expect_ids(t, "aaa", "10 6 2");
  expect_pieces(t, IDS(8), " a|");
  wf_tokenizer_free(t);
}

TEST(gguf_names_its_pre_tokenizer) {
  static const char *const cases[][2] = {
      {"gpt-2", "2 7 3 3 8 5"},           {"smollm", "0 0 0 0 7 3 3 8 5"},
      {"qwen2", "0 0 0 0 7 3 3 8 5"},     {"qwen35", "0 0 0 0 7 3 3 8 5"},
      {"llama-bpe", "9 1 0 0 7 3 3 8 5"}, {"tekken", "9 0 0 0 0 7 3 3 8 3 4"},
      {"gpt-4o", "1 0 0 7 3 3 8 3 4"}};
  for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
    wf_tokenizer *t = loaded(from_gguf(byte_level_gguf(cases[i][0])));
    expect_ids(t, "1111 aa\naA", cases[i][1]);
    assert_string_equal(wf_tokenizer_chat_template(t, NULL), "Hi");
    assert_string_equal(wf_tokenizer_chat_template(t, "rag"), "Look");
    wf_tokenizer_free(t);
  }
}

// `count` copies of `unit` give `ids` ids, which give the text back if it `survives`. Quadratic
// time would take minutes.
static void expect_run(const wf_tokenizer *t, const char *unit, size_t count, size_t ids,
                       bool survives) {
  wf_text text = {0};
  wf_tokens tokens = {0};
  for (size_t i = 0; i < count; i++) wf_text_append(&text, unit, strlen(unit));
  clock_t start = clock();
  assert_ok(wf_tokenize(t, text.data, &tokens, .no_special_tokens = true));
  char *decoded = wf_detokenize(t, tokens.ids, tokens.count);
  assert_true(clock() - start < 20 * CLOCKS_PER_SEC);
  assert_int_equal(tokens.count, ids);
  assert_int_equal(strcmp(decoded, text.data) == 0, survives);
  free(decoded);
  wf_text_free(&text);
  wf_tokens_free(&tokens);
}

TEST(long_runs_take_linear_time_and_little_stack) {
  enum { RUN = 1 << 19 };
  put_older_folders();
  wf_tokenizer *all[] = {
      from_json(BYTE_LEVEL),
      from_json(UNIGRAM),
      wf_tokenizer_load("bert"),
      from_gguf(sentencepiece_gguf()),
      from_gguf(byte_level_gguf("tekken")),
      from_json("{`model`: {`vocab`: {`?`:0}, `unk_token`:`?`}, `pre_tokenizer`: {`type`:`Split`,"
                " `pattern`: {`Regex`:`(?:a|bc)+`}, `behavior`:`Isolated`}}")};
  expect_run(all[0], "a", RUN, RUN / 2, true);
  expect_run(all[0], "\n", RUN, RUN, true);
  expect_run(all[0], "\u0301\u0323", RUN / 4, 0, false);
  expect_run(all[1], "a", RUN + 1, RUN / 2 + 1, true);
  expect_run(all[1], "x", RUN, 2, false);
  expect_run(all[2], "d", RUN, 1, false);
  expect_run(all[3], "é", RUN / 2, RUN + 1, true);
  expect_run(all[4], "A", RUN, RUN, true);
  expect_run(all[4], " ", RUN, RUN, true);
  expect_run(all[5], "a", RUN / 16, 1, false);
  for (size_t i = 0; i < WF_COUNT_OF(all); i++) wf_tokenizer_free(all[i]);
}

static void *count_right_answers(void *tokenizer) {
  wf_tokens tokens = {0};
  uintptr_t right = 0;
  for (int i = 0; i < 500; i++) {
    right += !wf_tokenize(tokenizer, "aab ab", &tokens) && tokens.count == 5 && tokens.ids[3] == 6;
  }
  wf_tokens_free(&tokens);
  return (void *)right;
}

TEST(threads_share_a_tokenizer) {
  wf_tokenizer *t = loaded(from_json(BYTE_LEVEL));
  pthread_t other;
  void *right;
  assert_int_equal(pthread_create(&other, NULL, count_right_answers, t), 0);
  assert_int_equal((uintptr_t)count_right_answers(t), 500);
  pthread_join(other, &right);
  assert_int_equal((uintptr_t)right, 500);
  wf_tokenizer_free(t);
}

TEST(bad_text_is_refused_and_keeps_the_tokens) {
  wf_tokenizer *t = loaded(from_json(BYTE_LEVEL));
  wf_tokens tokens = {0};
  assert_ok(wf_tokenize(t, "a", &tokens));
  static const char *const broken[] = {"a\xc3", "a\x80", "a\xc0\x80", "a\xed\xa0\x80",
                                       "a\xf4\x90\x80\x80"};
  for (size_t i = 0; i < WF_COUNT_OF(broken); i++) {
    assert_fails(wf_tokenize(t, broken[i], &tokens), WF_VALUE_ERROR, "not UTF-8 at byte 1");
  }
  assert_fails(wf_tokenize(t, "a", &tokens, .length = WF_INT(-1)), WF_VALUE_ERROR, "negative");
  assert_fails(wf_tokenize(t, "a", &tokens, .length = WF_INT(INT32_MAX)), WF_VALUE_ERROR, "2 GiB");
  assert_fails(
      wf_tokenize(t, "a", &tokens, .plain_spans = &(wf_text_span){0, 2}, .plain_span_count = 1),
      WF_VALUE_ERROR, "outside the text");
  wf_tokenizer_free(t);

  t =
      loaded(from_json("{`model`: {`vocab`: {`a`:0}}, `normalizer`: {`type`:`Replace`,"
                       " `pattern`: {`Regex`:`(a+)+\\\\d`}, `content`:``}}"));
  assert_fails(wf_tokenize(t, "b", &tokens), WF_VALUE_ERROR, "cannot spell \"b\"");
  assert_fails(wf_tokenize(t, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", &tokens),
               WF_UNSUPPORTED_ERROR, "takes too long");
  wf_tokenizer_free(t);
  t = loaded(from_json("{`model`: {`vocab`: {`a`:0}, `merges`: [], `unk_token`: `?`}}"));
  assert_fails(wf_tokenize(t, "aba", &tokens), WF_VALUE_ERROR, "cannot spell \"b\"");
  wf_tokenizer_free(t);
  assert_fails(wf_tokenize(wf_tokenizer_load("./absent"), "a", &tokens), WF_IO_ERROR, "absent");
  assert_null(wf_detokenizer_push(wf_detokenizer_new(NULL), 0, NULL));
  assert_fails(wf_last_status(), WF_IO_ERROR, "absent");
  assert_int_equal(tokens.count, 3);
  wf_tokens_free(&tokens);
}

#define WITH(section) "{`model`: {`vocab`: {`a`:0}}, " section "}"
#define SPLIT(regex)                                                                         \
  WITH("`pre_tokenizer`: {`type`:`Split`, `behavior`:`Removed`, `pattern`: {`Regex`:`" regex \
       "`}"                                                                                  \
       "}")
#define MAP(base64) \
  WITH("`normalizer`: {`type`:`Precompiled`, `precompiled_charsmap`:`" base64 "`}")

TEST(what_is_unknown_is_refused_by_name) {
  static const char *const cases[][2] = {
      {"{`model`: {`type`:`Magic`}}", "the model \"Magic\""},
      {"{`model`: {`vocab`: {`a`:0}, `merges`: [], `dropout`: 0.1}}", "dropout"},
      {WITH("`normalizer`: {`type`:`Sequence`, `normalizers`: [{`type`:`Odd`}]}"),
       "normalizer: the type \"Odd\""},
      {WITH("`pre_tokenizer`: {`type`:`UnicodeScripts`}"), "UnicodeScripts"},
      {WITH("`pre_tokenizer`: {`type`:`Punctuation`, `behavior`:`Shy`}"), "behavior \"Shy\""},
      {WITH("`decoder`: {`type`:`Odd`}"), "decoder: the type \"Odd\""},
      {WITH("`post_processor`: {`type`:`Odd`}"), "post-processor \"Odd\""},
      {SPLIT("[a-z&&b]"), "intersection"},
      {SPLIT("a{1,3}+"), "repeated interval"}};
  for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
    expect_refusal(from_json(cases[i][0]), WF_UNSUPPORTED_ERROR, cases[i][1]);
  }
  expect_refusal(from_gguf(byte_level_gguf("qwen")), WF_UNSUPPORTED_ERROR, "pre \"qwen\"");
  wf_dict *file = sentencepiece_gguf();
  assert_ok(wf_dict_set_metadata(file, "tokenizer.ggml.model", "rwkv"));
  expect_refusal(from_gguf(file), WF_UNSUPPORTED_ERROR, "model \"rwkv\"");
  put_older_folders();
  put_json("gpt2/tokenizer_config.json", "{`tokenizer_class`: `CLIPTokenizer`}");
  expect_refusal(wf_tokenizer_load("gpt2"), WF_UNSUPPORTED_ERROR, "CLIPTokenizer");
}

TEST(damaged_files_name_the_cause) {
  static const char *const cases[][2] = {
      {"", "tiny.json: the file is empty"},
      {"{`model`: {`vocab`: {`a`", "ends too soon"},
      {"{}", "[tokenizer_load] tiny.json: \"model\" is missing"},
      {"{`model`: {`vocab`: {}}}", "vocabulary is empty"},
      {"{`model`: {`vocab`: {`a`:-1}}}", "the id -1"},
      {"{`model`: {`vocab`: {`a`:4000000000}}}", "the id 4000000000"},
      {"{`model`: {`vocab`: {`a`:`0`}}}", "the id of \"a\""},
      {"{`model`: {`vocab`: {`a`:0}, `merges`: [`a a`]}}", "merge of \"a\" and \"a\""},
      {"{`model`: {`vocab`: {`a`:0}, `merges`: [`a`]}}", "not two tokens"},
      {"{`model`: {`vocab`: [[`a`,0]], `unk_id`: 1}}", "unk_id"},
      {"{`model`: {`vocab`: [[`a`]]}}", "token 0"},
      {WITH("`added_tokens`: [{`content`:`b`, `special`:1}]"), "'special' must be true or false"},
      {WITH("`decoder`: {`type`:`Metaspace`, `replacement`:``}"), "not one character"},
      {WITH("`post_processor`: {`type`:`BertProcessing`, `cls`:[], `sep`:[]}"), "has no id"},
      {SPLIT("(a"), "in the regular expression (a"},
      {MAP("!"), "not base64"},
      {MAP("/wAAAA=="), "character map is damaged"}};
  for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
    expect_refusal(from_json(cases[i][0]), WF_IO_ERROR, cases[i][1]);
  }
  mkdir("bare", 0700);
  expect_refusal(wf_tokenizer_load("bare"), WF_IO_ERROR, "bare: there is no tokenizer.json");
  put_text("bare/vocab.txt", "version https://git-lfs.github.com/spec/v1\n");
  expect_refusal(wf_tokenizer_load("bare"), WF_IO_ERROR, "bare/vocab.txt: the file is a Git LFS");
  put_text("bare/vocab.txt", "caf\xe9\n");
  expect_refusal(wf_tokenizer_load("bare"), WF_IO_ERROR, "not UTF-8");
  expect_refusal(from_gguf(wf_dict_new()), WF_IO_ERROR, "tokenizer.ggml.model is missing");
  wf_dict *file = sentencepiece_gguf();
  set_numbers(file, "tokenizer.ggml.scores", WF_FLOAT32, (float[]){0, 0}, 2);
  expect_refusal(from_gguf(file), WF_IO_ERROR, "one float32 for each token");
}

// A tokenizer whose section, which `start` opens, is a list of `count` of `item`.
static wf_tokenizer *with_many(const char *start, const char *item, int count) {
  wf_text json = {0};
  wf_text_printf(&json, "{`model`: {`vocab`: {`a`:0}, `unk_token`:`a`}, %s [%s", start, item);
  for (int i = 1; i < count; i++) wf_text_printf(&json, ", %s", item);
  wf_text_printf(&json, "]}}");
  wf_tokenizer *tokenizer = from_json(json.data);
  wf_text_free(&json);
  return tokenizer;
}

#define SEQUENCE(section, list) "`" section "`: {`type`:`Sequence`, `" list "`:"
#define FOURFOLD "{`type`:`Replace`, `pattern`: {`String`:`a`}, `content`:`aaaa`}"

// Each of these would make at least a terabyte of one or two letters.
TEST(steps_cannot_multiply_a_text_without_bound) {
  static const char *const encoders[][2] = {
      {SEQUENCE("normalizer", "normalizers"), FOURFOLD},
      {SEQUENCE("normalizer", "normalizers"), "{`type`:`ByteLevel`}"},
      {SEQUENCE("normalizer", "normalizers"),  // a becomes aa
       "{`type`:`Precompiled`, `precompiled_charsmap`:`DAAAAACAAQBhDQAAAAAAgGFhAA==`}"},
      {SEQUENCE("pre_tokenizer", "pretokenizers"),
       "{`type`:`ByteLevel`, `add_prefix_space`:false, `use_regex`:false}"}};
  for (size_t i = 0; i < WF_COUNT_OF(encoders); i++) {
    wf_tokenizer *t = loaded(with_many(encoders[i][0], encoders[i][1], 48));
    assert_fails(wf_tokenize(t, "a é", &(wf_tokens){0}), WF_UNSUPPORTED_ERROR,
                 "more than 256 bytes");
    wf_tokenizer_free(t);
  }
  static const char *const decoders[] = {FOURFOLD, "{`type`:`Fuse`}, " FOURFOLD};
  for (size_t i = 0; i < WF_COUNT_OF(decoders); i++) {
    wf_tokenizer *t = loaded(with_many(SEQUENCE("decoder", "decoders"), decoders[i], 24));
    assert_null(wf_detokenize(t, IDS(0)));
    assert_fails(wf_last_status(), WF_UNSUPPORTED_ERROR, "write too much");
    wf_tokenizer_free(t);
  }
  expect_refusal(
      with_many("`added_tokens`: [{`content`:`aa`}], " SEQUENCE("normalizer", "normalizers"),
                FOURFOLD, 24),
      WF_UNSUPPORTED_ERROR, "more than 256 bytes");
}

TEST(lists_of_steps_and_of_framing_tokens_are_limited) {
  expect_refusal(with_many(SEQUENCE("decoder", "decoders"), "{`type`:`Fuse`}", 49),
                 WF_UNSUPPORTED_ERROR, "more than 48 steps");
  expect_refusal(with_many(SEQUENCE("post_processor", "processors"),
                           "{`type`:`BertProcessing`, `cls`:[`a`,0], `sep`:[`a`,0]}", 1025),
                 WF_UNSUPPORTED_ERROR, "more than 1024 tokens");
  expect_refusal(with_many("`post_processor`: {`type`:`TemplateProcessing`, `single`:",
                           "{`SpecialToken`: {`id`:`a`}}", 1025),
                 WF_UNSUPPORTED_ERROR, "more than 1024 tokens");
}

// Whatever one byte of a file becomes, it is refused with its name or gives a tokenizer that works.
TEST(any_damage_is_survived) {
  static const char *const files[] = {BYTE_LEVEL, UNIGRAM, MAP("CAAAAGEFAAAAAACAw6kA")};
  int survivors = 0;
  for (size_t i = 0; i < WF_COUNT_OF(files); i++) {
    char *json = strdup(files[i]);
    for (size_t at = 0; json[at]; json[at] = files[i][at], at++) {
      json[at] = "7z "[at % 3];
      wf_tokenizer *t = from_json(json);
      wf_tokens tokens = {0};
      if (!t) assert_non_null(strstr(wf_last_error(), "tiny.json"));
      if (t && !wf_tokenize(t, "aab <a> é</s>", &tokens, .parse_special = true)) survivors++;
      if (t) free(wf_detokenize(t, tokens.ids, tokens.count));
      wf_tokens_free(&tokens);
      wf_tokenizer_free(t);
    }
    free(json);
  }
  assert_true(survivors > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bpe_merges_by_rank_and_then_from_the_left),
      cmocka_unit_test(typed_text_never_becomes_a_special_token),
      cmocka_unit_test(unigram_takes_the_best_path_and_fuses_unknowns),
      cmocka_unit_test(streaming_holds_back_only_what_is_unsettled),
      cmocka_unit_test(a_template_may_name_tokens_that_have_bars),
      cmocka_unit_test(older_folders_load),
      cmocka_unit_test(any_line_ends_and_a_byte_order_mark_are_read),
      cmocka_unit_test(later_sources_of_chat_templates_override_earlier_ones),
      cmocka_unit_test(sentencepiece_gguf_merges_by_score),
      cmocka_unit_test(gguf_names_its_pre_tokenizer),
      cmocka_unit_test(long_runs_take_linear_time_and_little_stack),
      cmocka_unit_test(threads_share_a_tokenizer),
      cmocka_unit_test(bad_text_is_refused_and_keeps_the_tokens),
      cmocka_unit_test(what_is_unknown_is_refused_by_name),
      cmocka_unit_test(damaged_files_name_the_cause),
      cmocka_unit_test(steps_cannot_multiply_a_text_without_bound),
      cmocka_unit_test(lists_of_steps_and_of_framing_tokens_are_limited),
      cmocka_unit_test(any_damage_is_survived),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
