// What the targets for tokenizers share: a file is loaded, and then put to work.
#pragma once

#include "base/json.h"
#include "fuzz/fuzz.h"
#include "models/tiny_tokenizers.h"

// Ids that are decoded one at a time must give the text that they give together.
static inline void check_decoding(const wf_tokenizer *tokenizer, const int32_t *ids, size_t count) {
  size_t length, done = 0;
  char *whole = wf_detokenize(tokenizer, ids, count, .length = &length);
  if (!whole) return;
  REQUIRE(wf_is_utf8(whole, length));
  wf_detokenizer *stream = wf_detokenizer_new(tokenizer);
  for (size_t i = 0, added; i <= count; i++, done += added) {
    const char *piece = i < count ? wf_detokenizer_push(stream, ids[i], &added)
                                  : wf_detokenizer_finish(stream, &added);
    REQUIRE(piece && added <= length - done && memcmp(piece, whole + done, added) == 0);
  }
  REQUIRE(done == length);
  wf_detokenizer_free(stream);
  free(whole);
}

static inline int try_tokenizer(const uint8_t *data, size_t size) {
  static const char *const texts[] = {"", "ab aab<a> b <b> </s><s><u>",
                                      " Undo cafe\u0301. é İﬁ 世🌍\t1111 aA'll\r\n\n  "};
  wf_tokenizer *tokenizer = wf_tokenizer_load(input_path(data, size));
  if (!is_accepted(tokenizer)) return 0;
  wf_tokens tokens = {0};
  for (size_t i = 0; i < WF_COUNT_OF(texts); i++) {
    wf_tokenize(tokenizer, texts[i], &tokens, .max_tokens = 4);
    if (wf_tokenize(tokenizer, texts[i], &tokens, .parse_special = true)) continue;
    check_decoding(tokenizer, tokens.ids, tokens.count);
  }
  wf_tokens_free(&tokens);
  int32_t ids[20];
  for (size_t i = 0; i < WF_COUNT_OF(ids); i++) ids[i] = (int32_t)i;
  check_decoding(tokenizer, ids, WF_COUNT_OF(ids));
  wf_tokenizer_free(tokenizer);
  return 0;
}
