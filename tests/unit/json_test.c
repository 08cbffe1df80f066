// The JSON parser, and quoting.
#include "base/json.h"

#include "unit/expect.h"

static wf_arena arena;

static int free_arena(void **state) {
  (void)state;
  wf_arena_free(&arena);
  return 0;
}

// Parses a copy with no NUL after it, so that a sanitizer sees any read past the end.
static wf_status try_parse(const char *text, size_t length, wf_json *value) {
  char *copy = malloc(length ? length : 1);
  assert_non_null(copy);
  wf_status status = wf_json_parse(memcpy(copy, text, length), length, &arena, value);
  free(copy);
  return status;
}

static wf_json parse(const char *text) {
  wf_json value;
  assert_ok(try_parse(text, strlen(text), &value));
  return value;
}

static const char document[] = "{\"a\": [1, -2.5e1, true, null, {}],\r\n\t\"\\u0062\": \"é\\n\"}";

TEST(containers_keep_their_order_and_kinds) {
  wf_json root = parse(document);
  assert_int_equal(root.count, 2);
  assert_string_equal(wf_json_get(&root, "b")->string, "é\n");
  assert_null(wf_json_get(&root, "c"));
  const wf_json *list = wf_json_get(&root, "a");
  const wf_json_kind kinds[] = {WF_JSON_INTEGER, WF_JSON_FLOAT, WF_JSON_BOOL, WF_JSON_NULL,
                                WF_JSON_OBJECT};
  assert_int_equal(list->count, 5);
  for (size_t i = 0; i < 5; i++) assert_int_equal(list->items[i].kind, kinds[i]);
  assert_true(list->items[1].real == -25 && list->items[2].boolean);

  root = parse("\xef\xbb\xbf{\"k\":1,\"k\":2}");
  assert_int_equal(wf_json_get(&root, "k")->integer, 2);
}

TEST(integers_are_exact_to_64_bits) {
  assert_true(parse("9223372036854775807").integer == INT64_MAX);
  assert_true(parse("-9223372036854775808").integer == INT64_MIN);
  wf_json top = parse("18446744073709551615");
  assert_true(top.kind == WF_JSON_UNSIGNED && top.unsigned_integer == UINT64_MAX);
}

TEST(other_numbers_round_to_the_nearest_double) {
  const struct {
    const char *text;
    double value;
  } rows[] = {{"1000000000000000019884624838656", 1e30},
              {"18446744073709551616", 0x1p64},
              {"-9223372036854775809", -0x1p63},
              {"0.1", 0.1},
              {"1.5E+3", 1500},
              {"4.9406564584124654e-324", 0x1p-1074},
              {"1e99999999999999999999", INFINITY},
              {"1.5e-99999999999999999999", 0}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    wf_json value = parse(rows[i].text);
    assert_true(value.kind == WF_JSON_FLOAT && value.real == rows[i].value);
  }
}

TEST(escapes_become_utf8) {
  assert_string_equal(parse("\"\\u00E9\\u20ac\\ud83e\\uddf5\\/\\\\\\\"\"").string,
                      "é€🧵/\\\"");
  assert_int_equal(parse("\"a\\u0000b\"").count, 3);
}

TEST(what_is_not_json_is_refused) {
  // clang-format off
  const char *const texts[] = {
      "[1,]", "[,1]", "[1 2]", "{\"a\":1,}", "{a:1}", "{\"a\" 1}", "1 1", "01", "+1", "- 1", "1.",
      ".5", "1e", "1e+-1", "NaN", "tru", "'a'", "\"\t\"", "\"\\x\"", "\"\\u12\"", "\"\\ud83e\"",
      "\"\\uddf5\"", "\"\\ud83e\\u0041\"", "\"\xc0\x80\"", "\"\xed\xa0\x80\"", "\"\xe2\x82\"",
      "\"\xf4\x90\x80\x80\"", "\"\x80\""};
  // clang-format on
  wf_json value;
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
    if (try_parse(texts[i], strlen(texts[i]), &value) != WF_IO_ERROR) fail_msg("took %s", texts[i]);
  }
  for (size_t length = 0; length < strlen(document); length++) {
    assert_int_equal(try_parse(document, length, &value), WF_IO_ERROR);
  }
  assert_fails(try_parse("[1,\n 2 3]", 9, &value), WF_IO_ERROR, "line 2, column 4: expected ','");
}

TEST(the_slips_of_editing_are_named) {
  const struct {
    const char *text, *message;
  } rows[] = {{"{\"a\":1,\n}", "line 2, column 1: a comma after the last"},
              {"[1, ]", "a comma after the last"},
              {"// mine\n{}", "a comment"},
              {"{/* none */}", "a comment"},
              {"[1 # one\n]", "a comment"},
              {"{} // done", "a comment"},
              {"[NaN]", "NaN or Infinity"},
              {"[-Infinity]", "NaN or Infinity"},
              {"\xff\xfe{", "UTF-16"},
              {"\"# no comment", "never ends"}};
  wf_json value;
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    assert_fails(try_parse(rows[i].text, strlen(rows[i].text), &value), WF_IO_ERROR,
                 rows[i].message);
  }
}

TEST(depth_is_limited) {
  static char text[100000];
  wf_json value;
  memset(text, '[', sizeof text);
  assert_fails(try_parse(text, sizeof text, &value), WF_IO_ERROR, "nested too deeply");
  memset(text + WF_JSON_MAX_DEPTH, ']', WF_JSON_MAX_DEPTH);
  assert_ok(try_parse(text, 2 * (size_t)WF_JSON_MAX_DEPTH, &value));
}

TEST(size_is_limited) {
  wf_json value;
  // Refused before any of it is read.
  assert_fails(wf_json_parse("", (size_t)WF_JSON_MAX_BYTES + 1, &arena, &value), WF_IO_ERROR,
               "256 MiB");
  size_t length = 2 * (size_t)WF_JSON_MAX_VALUES + 1;
  char *zeros = malloc(length);
  assert_non_null(zeros);
  for (size_t i = 0; i < length; i++) zeros[i] = i % 2 ? '0' : ',';
  zeros[0] = '[';
  zeros[length - 1] = ']';
  assert_fails(wf_json_parse(zeros, length, &arena, &value), WF_IO_ERROR, "more than 2^23 values");
  free(zeros);
}

TEST(quoting_escapes_what_it_must) {
  wf_text text = {0};
  const char raw[] = "\"\\/\n\x01\0é";
  assert_true(wf_json_quote(&text, raw, sizeof raw - 1));
  assert_string_equal(text.data, "\"\\\"\\\\/\\n\\u0001\\u0000é\"");
  assert_false(wf_json_quote(&text, "\xff", 1));
  wf_text_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(containers_keep_their_order_and_kinds),
      cmocka_unit_test(integers_are_exact_to_64_bits),
      cmocka_unit_test(other_numbers_round_to_the_nearest_double),
      cmocka_unit_test(escapes_become_utf8),
      cmocka_unit_test(what_is_not_json_is_refused),
      cmocka_unit_test(the_slips_of_editing_are_named),
      cmocka_unit_test(depth_is_limited),
      cmocka_unit_test(size_is_limited),
      cmocka_unit_test(quoting_escapes_what_it_must),
  };
  return cmocka_run_group_tests(tests, NULL, free_arena);
}
