// Stop texts in streamed text.
#include "generate/transcript.h"

#include <stdio.h>

#include "models/tiny_tokenizers.h"

// Pushes the pieces, which are separated by '|', and compares what came out, separated likewise.
static void assert_stream(const char *pieces, const char *const stops[2], const char *expected) {
  wf_transcript transcript = {.stops = stops, .stop_count = stops[1] ? 2 : 1};
  char seen[100] = "";
  for (bool is_last = false; !is_last && !transcript.stopped;) {
    size_t length = strcspn(pieces, "|"), at = strlen(seen);
    is_last = !pieces[length];
    assert_ok(wf_transcript_push_text(&transcript, pieces, length, is_last));
    snprintf(seen + at, sizeof seen - at, "%s%s", transcript.ready.data,
             transcript.stopped ? "$" : "|");
    pieces += length + 1;
  }
  wf_transcript_free(&transcript);
  assert_string_equal(seen, expected);
}

#define STOPS(...) ((const char *const[2]){__VA_ARGS__})

TEST(a_stop_may_lie_within_a_piece_or_across_several) {
  assert_stream("one|twENDo|three", STOPS("END"), "one|tw$");
  assert_stream("aE|N|Db", STOPS("END"), "a||$");
}

TEST(held_text_comes_out_when_it_proves_no_stop) {
  assert_stream("aE|N|x|y", STOPS("END"), "a||ENx|y|");
  assert_stream("aE|N", STOPS("END"), "a|EN|");
  assert_stream("aa|a|b", STOPS("aab"), "|a|$");
}

TEST(the_earliest_stop_wins) {
  assert_stream("xabcd", STOPS("c", "abcd"), "x$");
  assert_stream("xab|c|d", STOPS("c", "abcd"), "x|ab$");
}

TEST(characters_stay_whole) { assert_stream("é|è|x", STOPS("èy"), "é||èx|"); }

TEST(a_stop_may_be_a_special_token) {
  put_json("tokenizer.json", BYTE_LEVEL);
  wf_tokenizer *tokenizer = wf_tokenizer_load("tokenizer.json");
  const int32_t a = 0, lead_byte = 7, special = 12;
  wf_transcript transcript = {.stops = (const char *[]){"ab", "Ã", "<a>"}, .stop_count = 3};
  assert_ok(wf_transcript_start(&transcript, tokenizer, false));
  assert_ok(wf_transcript_push(&transcript, lead_byte, false));
  assert_ok(wf_transcript_push(&transcript, a, false));
  assert_false(transcript.stopped);
  assert_ok(wf_transcript_push(&transcript, special, false));
  assert_true(transcript.stopped);
  assert_string_equal(transcript.ready.data, "a");
  wf_transcript_free(&transcript);
  wf_tokenizer_free(tokenizer);
}

TEST(a_vocabulary_need_not_spell_the_word_that_a_continuation_follows) {
  put_json("digits.json", "{`model`: {`type`:`WordLevel`, `vocab`: {`1`:0}, `unk_token`:`?`}}");
  wf_tokenizer *tokenizer = wf_tokenizer_load("digits.json");
  wf_transcript transcript = {0};
  assert_ok(wf_transcript_start(&transcript, tokenizer, true));
  assert_ok(wf_transcript_push(&transcript, 0, true));
  assert_string_equal(transcript.ready.data, "1");
  wf_transcript_free(&transcript);
  wf_tokenizer_free(tokenizer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_stop_may_lie_within_a_piece_or_across_several),
      cmocka_unit_test(held_text_comes_out_when_it_proves_no_stop),
      cmocka_unit_test(the_earliest_stop_wins),
      cmocka_unit_test(characters_stay_whole),
      cmocka_unit_test(a_stop_may_be_a_special_token),
      cmocka_unit_test(a_vocabulary_need_not_spell_the_word_that_a_continuation_follows),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
