// The speech models and the acoustic ops on GPUs.
#include "each_gpu.h"
#include "models/tiny_speech.h"

static wf_array logits_of(wf_speech *speech, wf_array tokens) {
  wf_array logits =
      evaluated(wf_speech_forward(speech, tiny_sound(tokens ? 700 : 3000), .tokens = tokens));
  wf_speech_free(speech);
  return logits;
}

static wf_array whisper_logits(void) {
  return logits_of(tiny_whisper(""), INTS(START, ENGLISH, TRANSCRIBE, FIRST_TIME, 0, 1));
}

// The times, figures and ids of each segment, over several windows.
static wf_array whisper_transcript(void) {
  wf_speech *speech = tiny_whisper("");
  wf_transcription *t = wf_transcribe_samples(speech, tiny_sound(2500), TINY_RATE, GREEDY);
  wf_array all = FLOATS(0);
  for (const wf_segment *s; (s = wf_transcription_next(t));) {
    wf_array ids = wf_from_data(s->ids, s->id_count, WF_INT32, WF_SHAPE((int64_t)s->id_count));
    wf_array figures = FLOATS((float)s->start, (float)s->end, (float)s->mean_logprob * 10);
    all = wf_concatenate(WF_ARRAYS(all, figures, wf_astype(ids, WF_FLOAT32)), 0);
  }
  assert_ok(wf_transcription_status(t));
  wf_transcription_free(t);
  wf_speech_free(speech);
  return all;
}

static wf_array wav2vec2_logits(void) { return logits_of(tiny_wav2vec2(""), NULL); }

static wf_array wav2vec2_logits_with_layer_norms(void) {
  return logits_of(
      tiny_wav2vec2(
          "`feat_extract_norm`: `layer`, `do_stable_layer_norm`: true, `conv_bias`: true"),
      NULL);
}

static wf_array inverse_of_a_changed_spectrum(void) {
  return wf_istft(wf_square(wf_stft(tiny_sound(700), 40)), 40);
}

static wf_array kaldi_filter_bank(void) { return wf_kaldi_filter_bank(tiny_sound(2000), 8000); }
static wf_array loudness(void) { return wf_loudness(tiny_sound(9000), 8000); }

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {ON_EACH_GPU(whisper_logits),
                                     ON_EACH_GPU(whisper_transcript),
                                     ON_EACH_GPU(wav2vec2_logits),
                                     ON_EACH_GPU(wav2vec2_logits_with_layer_norms),
                                     ON_EACH_GPU(inverse_of_a_changed_spectrum),
                                     ON_EACH_GPU(kaldi_filter_bank),
                                     ON_EACH_GPU(loudness)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
