// Transcribing with tiny models: decoding, timestamps, windows, silence, CTC, and what is refused.
#include "base/util.h"
#include "models/tiny_speech.h"
#include "speech/transcription.h"
#include "speech/wav2vec2.h"

#define HEAR(speech, audio, ...) wf_transcribe_samples(speech, audio, TINY_RATE, __VA_ARGS__)

static wf_speech *loaded(wf_speech *speech) {
  assert_ok(!speech);
  return speech;
}

// All its segments as "start-end text;", in a buffer that lives until the next call but one.
static const char *written(wf_transcription *t) {
  static char texts[2][4096];
  static int turn;
  char *text = texts[turn ^= 1];
  int length = *text = 0;
  for (const wf_segment *s; (s = wf_transcription_next(t));) {
    length += snprintf(text + length, sizeof *texts - (size_t)length, "%.3f-%.3f%s;", s->start,
                       s->end, s->text);
    assert_in_range(length, 0, sizeof *texts - 1);
  }
  assert_ok(wf_transcription_status(t));
  wf_transcription_free(t);
  return text;
}

static void expect_refusal(const void *made, wf_status kind, const char *text) {
  if (made) fail_msg("no failure with \"%s\"", text);
  assert_fails(wf_last_status(), kind, text);
}

// The likeliest id that is not banned after `ids`, from a pass with no cache.
static int32_t likeliest(const wf_speech *speech, wf_array audio, const int32_t *ids, int64_t count,
                         bool is_first) {
  wf_array tokens = wf_from_data(ids, (size_t)count, WF_INT32, WF_SHAPE(count));
  float logits[WHISPER_VOCABULARY];
  wf_array all = wf_speech_forward(speech, audio, .tokens = tokens);
  assert_ok(wf_read(wf_narrow(all, 0, count - 1, 1), logits, WHISPER_VOCABULARY, WF_FLOAT32));
  int32_t best = 0;
  for (int32_t id = 1; id < WHISPER_VOCABULARY; id++) {
    bool is_banned = (id >= START && id < NO_TIMES) || (is_first && (id == 2 || id == END));
    if (!is_banned && logits[id] > logits[best]) best = id;
  }
  return best;
}

static void expect_the_text_of_whole_passes(const char *settings) {
  wf_speech *speech = loaded(tiny_whisper(settings));
  wf_array audio = tiny_sound(700);
  int32_t ids[16] = {PREVIOUS, 2, 1, START, FRENCH, TRANSLATE, NO_TIMES}, count = 7;
  for (; count < 16 && (count == 7 || ids[count - 1] != END); count++) {
    ids[count] = likeliest(speech, audio, ids, count, count == 7);
  }
  wf_transcription *t =
      HEAR(speech, audio, GREEDY, .language = "French", .translate = true, .prompt = " b\n");
  const wf_segment *segment = wf_transcription_next(t);
  assert_non_null(segment);
  assert_int_equal(segment->id_count, count - 7 - (ids[count - 1] == END));
  assert_memory_equal(segment->ids, ids + 7, segment->id_count * sizeof *ids);
  assert_true(segment->start == 0 && segment->end == 700.0 / TINY_RATE);
  assert_string_equal(written(t), "");
  wf_speech_free(speech);
}

// At a width of 32, the head is first applied in 8 bits.
TEST(cached_decoding_follows_the_logits_of_whole_passes) {
  expect_the_text_of_whole_passes("");
  expect_the_text_of_whole_passes("`d_model`: 32");
}

static bool note_progress(double done, double total, void *last) {
  assert_true(done >= *(double *)last && done <= total && total == 2);
  *(double *)last = done;
  return true;
}

TEST(a_long_recording_gives_ordered_phrases_between_timestamps) {
  wf_speech *speech = loaded(tiny_whisper(""));
  double done = 0, end = 0;
  wf_transcription *t =
      HEAR(speech, tiny_sound(2 * TINY_RATE), GREEDY, .condition_on_previous = true,
           .progress = note_progress, .context = &done);
  int count = 0;
  for (const wf_segment *s; (s = wf_transcription_next(t)); count++) {
    assert_true(s->start >= end && s->end >= s->start && s->end <= 2);
    assert_true(s->ids[0] >= FIRST_TIME && s->ids[1] < END);
    end = s->end;
  }
  wf_transcription_info info = {.size = sizeof info};
  assert_ok(wf_transcription_get_info(t, &info));
  assert_true(count > 3 && done == 2 && info.seconds == 2);
  assert_true(strstr("en fr", info.language) && info.language_probability >= 0.5);
  written(t);
  wf_speech_free(speech);
}

TEST(a_file_and_its_samples_give_one_transcript) {
  wf_array audio = tiny_sound(9000);
  wf_array stereo = wf_stack(WF_ARRAYS(wf_mul(audio, 2), wf_zeros_like(audio)), 0);
  assert_ok(wf_audio_save("stereo.wav", stereo, TINY_RATE, .dtype = WF_FLOAT32));
  wf_speech *models[] = {loaded(tiny_whisper("")), loaded(tiny_wav2vec2(""))};
  for (size_t i = 0; i < WF_COUNT_OF(models); i++) {
    const char *text = written(HEAR(models[i], audio, GREEDY, .chunk_seconds = 1));
    assert_true(strlen(text) > 20);
    assert_string_equal(
        text, written(wf_transcribe(models[i], "stereo.wav", GREEDY, .chunk_seconds = 1)));
    assert_string_equal(written(HEAR(models[i], wf_mul(audio, 1e-5), GREEDY)), "");
    assert_string_equal(written(HEAR(models[i], wf_narrow(audio, 0, 0, 0), GREEDY)), "");
    wf_speech_free(models[i]);
  }
}

// The figures of its only segment.
static wf_segment verdict_of(wf_transcription *t) {
  const wf_segment *segment = wf_transcription_next(t);
  assert_non_null(segment);
  wf_segment verdict = *segment;
  assert_string_equal(written(t), "");
  return verdict;
}

static double temperature_kept(const wf_speech *speech, double first, double second,
                               double least_logprob, double most_compression) {
  return verdict_of(HEAR(speech, tiny_sound(TINY_WINDOW), .temperatures = (double[]){first, second},
                         .temperature_count = 2, .logprob_threshold = WF_FLOAT(least_logprob),
                         .compression_threshold = WF_FLOAT(most_compression),
                         .no_speech_threshold = WF_FLOAT(1)))
      .temperature;
}

// The greedy text is the likelier, and repeats itself more.
TEST(a_poor_text_is_written_again_and_the_best_is_kept) {
  wf_speech *speech = loaded(tiny_whisper(""));
  wf_segment greedy = verdict_of(HEAR(speech, tiny_sound(TINY_WINDOW), GREEDY));
  assert_true(temperature_kept(speech, 50, 0, -99, 99) == 50);
  assert_true(temperature_kept(speech, 50, 0, greedy.mean_logprob - 1e-6, 99) == 0);
  assert_true(temperature_kept(speech, 0, 50, -99, greedy.compression_ratio - 1e-6) == 50);
  assert_true(temperature_kept(speech, 0, 50, 0, 99) == 0);
  assert_true(temperature_kept(speech, 0, 50, 0, greedy.compression_ratio - 1e-6) == 50);
  wf_speech_free(speech);
}

TEST(a_doubted_window_is_dropped_if_its_text_is_unlikely_or_its_sound_steady) {
  wf_speech *speech = loaded(tiny_whisper(""));
  wf_array lively = tiny_sound(TINY_WINDOW);
  wf_array tone = wf_sin(wf_arange(0, TINY_WINDOW, 1, WF_FLOAT32));
#define DOUBTED(audio, least) \
  HEAR(speech, audio, .no_speech_threshold = WF_FLOAT(0), .logprob_threshold = WF_FLOAT(least))
  assert_string_not_equal(written(DOUBTED(lively, -99)), "");
  assert_string_equal(written(DOUBTED(lively, 0)), "");
  assert_string_equal(written(DOUBTED(tone, -99)), "");
  assert_string_not_equal(written(HEAR(speech, tone, GREEDY)), "");
  wf_speech_free(speech);
}

static bool stop_at_once(double done, double total, void *unused) {
  return (void)done, (void)total, (void)unused, false;
}

TEST(progress_can_end_a_transcription) {
  wf_speech *speech = loaded(tiny_whisper(""));
  assert_string_equal(written(HEAR(speech, tiny_sound(9000), GREEDY, .progress = stop_at_once)),
                      "");
  wf_speech_free(speech);
}

TEST(ctc_merges_repeats_drops_blanks_and_parts_phrases_at_pauses) {
  mkdir("wav2vec2", 0777);
  put_json("wav2vec2/tokenizer_config.json", "{`do_lower_case`: true}");
  wf_speech *speech = loaded(tiny_wav2vec2(""));
  remove("wav2vec2/tokenizer_config.json");
  wf_transcription *t = HEAR(speech, tiny_sound(10), .chunk_seconds = 1);
  const int32_t ids[] = {1, 2, 2, 0, 2, 3, 1, 0, 1, 3, 3, 1};
  for (size_t i = 0; i < WF_COUNT_OF(ids); i++) assert_ok(wf_ctc_take(t, (int64_t)i, ids[i]));
  assert_ok(wf_ctc_take(t, 200, 2) || wf_ctc_finish(t));
  const wf_segment *first = wf_transcription_next(t);
  assert_string_equal(first->text, " aaé é");
  assert_int_equal(first->word_count, 2);
  assert_string_equal(first->words[0].text, "aaé");
  assert_true(first->words[0].end == 0.03 && first->words[1].start == 0.045);
  assert_string_equal(written(t), "1.000-1.005 a;");
  wf_speech_free(speech);
}

TEST(ctc_keeps_a_letter_that_is_heard_again_after_a_silent_chunk) {
  wf_speech *speech = loaded(tiny_wav2vec2(""));
  wf_transcription *t = HEAR(speech, wf_mul(tiny_sound(3 * TINY_RATE), 0), .chunk_seconds = 1);
  assert_ok(wf_ctc_take(t, 0, 2) || wf_ctc_advance(t));
  assert_ok(wf_ctc_take(t, 200, 2) || wf_ctc_finish(t));
  assert_string_equal(written(t), "0.000-0.005 A;1.000-1.005 A;");
  wf_speech_free(speech);
}

TEST(wrong_options_and_samples_are_refused) {
  wf_speech *whisper = loaded(tiny_whisper("")), *wav2vec2 = loaded(tiny_wav2vec2(""));
  wf_speech *english = loaded(tiny_whisper("`is_multilingual`: false"));
  wf_array audio = tiny_sound(100);
  expect_refusal(HEAR(whisper, audio, .language = "de"), WF_VALUE_ERROR, "no language 'de'");
  expect_refusal(HEAR(english, audio, .language = "fr"), WF_VALUE_ERROR, "only transcribes");
  expect_refusal(HEAR(whisper, audio, .prompt = "abababab"), WF_VALUE_ERROR, "room for 7");
  expect_refusal(HEAR(whisper, audio, .temperatures = (double[]){-1}, .temperature_count = 1),
                 WF_VALUE_ERROR, "temperatures");
  expect_refusal(HEAR(wav2vec2, audio, .translate = true), WF_VALUE_ERROR, "does not translate");
  expect_refusal(HEAR(wav2vec2, audio, .chunk_seconds = NAN), WF_VALUE_ERROR, "a chunk takes");
  expect_refusal(HEAR(whisper, wf_div(audio, 0), GREEDY), WF_VALUE_ERROR, "not finite");
  expect_refusal(HEAR(whisper, INTS(1, 2), GREEDY), WF_TYPE_ERROR, "real floats");
  expect_refusal(wf_transcribe(whisper, "absent.wav"), WF_IO_ERROR, "absent.wav: No such file");
  expect_refusal(wf_transcribe(NULL, "other.wav"), WF_IO_ERROR, "absent.wav");
  assert_fails(wf_check(wf_speech_forward(whisper, audio)), WF_VALUE_ERROR, "`tokens`");
  assert_fails(wf_check(wf_speech_forward(wav2vec2, FLOATS(1))), WF_VALUE_ERROR, "35 samples");
  assert_string_not_equal(written(HEAR(english, tiny_sound(3000), GREEDY, .language = "en")), "");
  wf_speech_free(whisper);
  wf_speech_free(english);
  wf_speech_free(wav2vec2);
}

TEST(wrong_models_are_refused) {
  expect_refusal(tiny_whisper("`model_type`: `bert`"), WF_UNSUPPORTED_ERROR, "'bert'");
  expect_refusal(tiny_whisper("`vocab_size`: 306"), WF_VALUE_ERROR, "lacks <|startofprev|>");
  expect_refusal(tiny_whisper("`d_model`: 15"), WF_VALUE_ERROR, "2 heads");
  expect_refusal(tiny_wav2vec2("`conv_stride`: [5]"), WF_VALUE_ERROR, "'conv_stride'");
  expect_refusal(tiny_wav2vec2("`add_adapter`: true"), WF_UNSUPPORTED_ERROR, "'add_adapter'");
  expect_refusal(tiny_wav2vec2("`num_conv_pos_embedding_groups`: 3"), WF_VALUE_ERROR, "groups");
  expect_refusal(wf_speech_load("whisper"), WF_IO_ERROR, "safetensors");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(cached_decoding_follows_the_logits_of_whole_passes),
      cmocka_unit_test(a_long_recording_gives_ordered_phrases_between_timestamps),
      cmocka_unit_test(a_file_and_its_samples_give_one_transcript),
      cmocka_unit_test(a_poor_text_is_written_again_and_the_best_is_kept),
      cmocka_unit_test(a_doubted_window_is_dropped_if_its_text_is_unlikely_or_its_sound_steady),
      cmocka_unit_test(progress_can_end_a_transcription),
      cmocka_unit_test(ctc_merges_repeats_drops_blanks_and_parts_phrases_at_pauses),
      cmocka_unit_test(ctc_keeps_a_letter_that_is_heard_again_after_a_silent_chunk),
      cmocka_unit_test(wrong_options_and_samples_are_refused),
      cmocka_unit_test(wrong_models_are_refused)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
