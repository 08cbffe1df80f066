// Audio and speech with each allocation failing in turn, and over recordings of any length.
#include "faults/trials.h"
#include "models/tiny_speech.h"

static wf_speech *speech;

static wf_status finish(wf_transcription *t) {
  while (wf_transcription_next(t)) continue;
  wf_status status = wf_transcription_status(t);
  wf_transcription_free(t);
  return status;
}

static wf_status transcribe(void) {
  WF_SCOPE;
  return finish(wf_transcribe(speech, "sound.wav", GREEDY, .timestamps = true));
}

static wf_status load_models(void) {
  WF_SCOPE;
  wf_speech *whisper = wf_speech_load("whisper", .random_weights = true);
  wf_speech *wav2vec2 = whisper ? wf_speech_load("wav2vec2", .random_weights = true) : NULL;
  wf_status status = wav2vec2 ? WF_OK : wf_last_status();
  wf_speech_free(whisper);
  wf_speech_free(wav2vec2);
  return status;
}

static wf_status convert_audio(void) {
  WF_SCOPE;
  wf_array audio = wf_audio_resample(wf_audio_load("sound.wav", .sample_rate = 3000), 3000, 8000);
  return wf_audio_save("copy.wav", wf_istft(wf_stft(audio, 16), 16), 8000);
}

static void prepare(wf_speech *model, int64_t samples) {
  assert_ok(!(speech = model));
  assert_ok(wf_audio_save("sound.wav", tiny_sound(samples), TINY_RATE));
}

TEST(whisper_survives_any_failed_allocation) {
  prepare(tiny_whisper("`max_target_positions`: 12, `decoder_layers`: 1"), 300);
  assert_true(fail_each_allocation_of(transcribe) > 10);
  wf_speech_free(speech);
}

TEST(wav2vec2_and_audio_survive_any_failed_allocation) {
  prepare(tiny_wav2vec2(""), 300);
  assert_true(fail_each_allocation_of(transcribe) > 10);
  assert_true(fail_each_allocation_of(convert_audio) > 10);
  wf_speech_free(speech);
}

TEST(loading_survives_any_failed_allocation) {
  wf_speech_free(tiny_whisper("`decoder_layers`: 1"));
  wf_speech_free(tiny_wav2vec2(""));
  assert_true(fail_each_allocation_of(load_models) > 10);
}

// `most` has the greatest memory in use during the first half of a recording, and the second.
static bool note_memory(double done, double total, void *most) {
  int64_t *half = (int64_t *)most + (done > total / 2);
  if (active_memory() > *half) *half = active_memory();
  return true;
}

TEST(memory_does_not_grow_with_a_recording) {
  for (int i = 0; i < 2; i++) {
    prepare(i ? tiny_wav2vec2("") : tiny_whisper(""), 10 * TINY_RATE);
    int64_t most[2] = {0};
    assert_ok(finish(wf_transcribe(speech, "sound.wav", GREEDY, .chunk_seconds = 1,
                                   .progress = note_memory, .context = most)));
    assert_in_range(most[1], 1, most[0]);
    wf_speech_free(speech);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(whisper_survives_any_failed_allocation),
      cmocka_unit_test(wav2vec2_and_audio_survive_any_failed_allocation),
      cmocka_unit_test(loading_survives_any_failed_allocation),
      cmocka_unit_test(memory_does_not_grow_with_a_recording)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
