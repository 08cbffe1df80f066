// JSON, and the printing of what was parsed.
#include "base/json.h"

#include "common/json_print.h"
#include "fuzz/fuzz.h"

static void add_seeds(void) {
  add_file_seeds("data/tuner_1/*.json");
  add_json_seed("[0, -1.5e+3, 18446744073709551615, -9223372036854775808, true, false, null]");
  add_json_seed("\xef\xbb\xbf{`a`: {`é🌍`: [[], {}]},\r\n `a`: `\\n\\u0000\\ud83c\\udf0d\\/`}");
}

static void check_texts(const wf_json *value) {
  if (value->key)
    REQUIRE(wf_is_utf8(value->key, value->key_length) && !value->key[value->key_length]);
  if (value->kind == WF_JSON_STRING) {
    REQUIRE(wf_is_utf8(value->string, value->count) && !value->string[value->count]);
  } else if (value->kind == WF_JSON_ARRAY || value->kind == WF_JSON_OBJECT) {
    for (size_t i = 0; i < value->count; i++) check_texts(&value->items[i]);
  }
}

FUZZ_TARGET(json, add_seeds, 10000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  wf_arena arena = {0};
  wf_json value, again;
  if (is_accepted(!wf_json_parse((const char *)data, size, &arena, &value))) {
    check_texts(&value);
    wf_text printed = {0};
    wf_json_print(&printed, &value);
    REQUIRE(!wf_json_parse(printed.data, printed.length, &arena, &again));
    wf_text_free(&printed);
  }
  wf_arena_free(&arena);
  return 0;
}
