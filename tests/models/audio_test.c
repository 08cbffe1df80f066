// Audio files and the acoustic ops, against plain loops and the figures of standards.
#include <weft/models.h>

#include "unit/scratch.h"

static wf_array tone(double hertz, double level, int64_t rate, double seconds) {
  wf_array times = wf_div(wf_arange(0, seconds * (double)rate, 1, WF_FLOAT64), (double)rate);
  return evaluated(wf_astype(wf_mul(wf_sin(wf_mul(times, 2 * M_PI * hertz)), level), WF_FLOAT32));
}

static wf_array noise(wf_ints shape) {
  return evaluated(wf_random_uniform(-1, 1, shape, .key = wf_random_key(1)));
}

static double distance(wf_array a, wf_array b) {
  expect_type(a, WF_FLOAT32, WF_INTS_TEXT(wf_shape(b)));
  return wf_item(wf_max(wf_abs(wf_sub(a, b))));
}

#define assert_near(got, wanted, tolerance)                              \
  do {                                                                   \
    double got_ = got;                                                   \
    if (!(fabs(got_ - (wanted)) <= (tolerance))) fail_msg("%.9g", got_); \
  } while (0)

TEST(a_saved_file_has_the_bytes_of_a_wav_and_clips) {
  static const char wanted[] =
      "RIFF\x2C\0\0\0WAVEfmt \x10\0\0\0\1\0\2\0\x40\x1F\0\0\0\x7D\0\0\4\0\x10\0"
      "data\x08\0\0\0\0\x40\xFF\x7F\0\xC0\0\x80";
  assert_ok(wf_audio_save("a.wav", wf_reshape(FLOATS(0.5, -0.5, 2, -1), WF_SHAPE(2, 2)), 8000));
  char bytes[sizeof wanted];
  FILE *file = fopen("a.wav", "rb");
  assert_int_equal(fread(bytes, 1, sizeof bytes, file), sizeof wanted - 1);
  fclose(file);
  assert_memory_equal(bytes, wanted, sizeof wanted - 1);

  wf_audio_info info = {.size = sizeof info};
  assert_values(wf_audio_load("a.wav", .info = &info), 0.5, -0.5, 32767 / 32768.0, -1);
  assert_true(info.sample_rate == 8000 && info.channels == 2 && info.length == 2);
  assert_values(wf_audio_load("a.wav", .mono = true), 49151 / 65536.0, -0.75);
}

TEST(pieces_of_a_resampled_file_join_to_the_same_tones) {
  wf_array stereo = wf_stack(WF_ARRAYS(tone(440, 0.5, 44100, 1), tone(15000, 0.5, 44100, 1)), 0);
  assert_ok(wf_audio_save("wrongly named.txt", stereo, 44100, .dtype = WF_FLOAT32));
  wf_audio_reader *reader = wf_audio_open("wrongly named.txt", .sample_rate = 16000);
  wf_array first = wf_audio_read(reader, 4999), rest = wf_audio_read(reader, 99999);
  expect_type(wf_audio_read(reader, 1), WF_FLOAT32, "(2,0)");
  assert_ok(wf_audio_rewind(reader));
  assert_near(distance(wf_audio_read(reader, 4999), first), 0, 0);
  wf_audio_close(reader);

  // The second tone is too high for the new rate.
  wf_array all = wf_concatenate(WF_ARRAYS(first, rest), 1), kept = tone(440, 0.5, 16000, 1);
  wf_array wanted = wf_stack(WF_ARRAYS(kept, wf_zeros_like(kept)), 0);
  assert_near(distance(wf_narrow(all, 1, 500, 15000), wf_narrow(wanted, 1, 500, 15000)), 0, 1e-5);
  assert_near(distance(wf_audio_resample(stereo, 44100, 16000), all), 0, 1e-6);
}

static void expect_unreadable(const char *bytes, size_t size, const char *text) {
  put_bytes("bad.wav", "wb", bytes, size);
  assert_fails(wf_check(wf_audio_load("bad.wav")), WF_IO_ERROR, text);
}

TEST(files_that_are_no_whole_audio_name_the_cause) {
  expect_unreadable("", 0, "bad.wav: the file is empty");
  expect_unreadable("Dear diary, today I rained.", 27, "not audio in a known format");
  expect_unreadable("<!DOCTYPE html><html>", 21, "HTML");
  expect_unreadable(
      "\0\0\0\x20"
      "ftypM4A \0\0\0\0",
      16, "MP4 or M4A");
  expect_unreadable("OggS\0\2", 6, "cut short");
  assert_fails(wf_check(wf_audio_load(".")), WF_IO_ERROR, "it is a folder");

  assert_ok(wf_audio_save("cut.wav", wf_zeros(WF_SHAPE(0), WF_FLOAT32), 8000));
  assert_fails(wf_check(wf_audio_load("cut.wav")), WF_IO_ERROR, "holds no samples");
  assert_ok(wf_audio_save("cut.wav", FLOATS(0.5, 0.25, 0.125), 8000));
  for (off_t size = 49; size >= 4; size--) {
    assert_int_equal(truncate("cut.wav", size), 0);
    assert_fails(wf_check(wf_audio_load("cut.wav")), WF_IO_ERROR, "cut short");
    if (size == 48) assert_values(wf_audio_load("cut.wav", .allow_cut = true), 0.5, 0.25);
  }
}

TEST(a_wav_comes_through_a_pipe) {
  int ends[2];
  char path[32];
  assert_int_equal(pipe(ends), 0);
  snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
  assert_ok(wf_audio_save(path, FLOATS(0.5, -0.25), 8000));
  assert_int_equal(close(ends[1]), 0);
  snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
  assert_values(wf_audio_load(path), 0.5, -0.25);
  assert_int_equal(close(ends[0]), 0);
}

TEST(a_failed_save_leaves_the_file) {
  assert_ok(wf_audio_save("kept.wav", FLOATS(0.5), 8000));
  assert_fails(wf_audio_save("kept.wav", FLOATS(NAN), 8000), WF_VALUE_ERROR, "not finite");
  assert_fails(wf_audio_save("kept.wav", FLOATS(0), 0), WF_VALUE_ERROR, "sample rate");
  assert_fails(wf_audio_save("kept.wav", noise(WF_SHAPE(2000, 2)), 8000), WF_VALUE_ERROR,
               "(2000,2)");
  assert_fails(wf_audio_save("kept.MP3", FLOATS(0), 8000), WF_VALUE_ERROR, "only WAV");
  assert_values(wf_audio_load("kept.wav"), 0.5);
}

TEST(the_stft_is_a_sum_over_windowed_and_reflected_samples) {
  enum { COUNT = 23, LENGTH = 8, HOP = 3, FRAMES = COUNT / HOP + 1, BINS = LENGTH / 2 + 1 };
  wf_array signal = noise(WF_SHAPE(COUNT));
  const float *x = wf_data(signal, WF_FLOAT32);
  const float *got = wf_data(wf_contiguous(wf_stft(signal, LENGTH, .hop = HOP)), WF_COMPLEX64);
  for (int i = 0; i < 2 * FRAMES * BINS; i++) {
    double sum = 0;
    for (int n = 0; n < LENGTH; n++) {
      int at = abs(i / 2 / BINS * HOP + n - LENGTH / 2);
      double turn = 2 * M_PI * n / LENGTH, angle = turn * (i / 2 % BINS);
      sum += x[at < COUNT ? at : 2 * COUNT - 2 - at] * (1 - cos(turn)) / 2 *
             (i % 2 ? -sin(angle) : cos(angle));
    }
    assert_near(got[i], sum, 1e-5);
  }
}

TEST(the_inverse_stft_restores_a_batch) {
  wf_array signal = noise(WF_SHAPE(2, 3, 101)), window = wf_signal_window(WF_WINDOW_HAMMING, 11);
  wf_array spectrum = wf_stft(signal, 15, .hop = 4, .window = window);
  wf_array restored = wf_istft(spectrum, 15, .hop = 4, .window = window, .samples = 101);
  assert_near(distance(restored, signal), 0, 1e-5);
  assert_fails(wf_check(wf_istft(spectrum, 16)), WF_VALUE_ERROR, "(..., frames, 9)");
  assert_fails(wf_check(wf_stft(signal, 102, .no_centering = true)), WF_VALUE_ERROR, "101 samples");
  assert_fails(wf_check(wf_stft(signal, 8, .window = window)), WF_VALUE_ERROR, "does not fit");
}

// Below 1 kHz, Slaney's scale is linear.
TEST(mel_filters_are_triangles) {
  wf_array filters = wf_mel_filters(1200, 12, .bands = 2, .unit_peaks = true);
  wf_array wanted =
      wf_reshape(FLOATS(0, .5, 1, .5, 0, 0, 0, 0, 0, 0, .5, 1, .5, 0), WF_SHAPE(2, 7));
  assert_near(distance(wf_transpose(filters), wanted), 0, 1e-6);
  assert_near(distance(wf_mul(wf_mel_filters(1200, 12, .bands = 2), 200), filters), 0, 1e-6);
  assert_fails(wf_check(wf_mel_filters(1200, 12, .high = 601)), WF_VALUE_ERROR, "0 to 601 Hz");
}

// 1 kHz is 1,000 mels, and Kaldi's 23 bands are centred 117 apart from 149.
TEST(kaldis_filter_bank_finds_a_tone) {
  wf_array bank = wf_kaldi_filter_bank(tone(1000, 1, 16000, 0.05), 16000);
  expect_type(bank, WF_FLOAT32, "(3,23)");
  assert_values(wf_argmax(bank, .axis = WF_INT(1)), 7, 7, 7);
  expect_type(evaluated(wf_kaldi_filter_bank(noise(WF_SHAPE(399)), 16000)), WF_FLOAT32, "(0,23)");
}

// BS.1770 says that a full-scale tone of 997 Hz in one front channel reads -3.01.
TEST(loudness_has_the_standards_level_and_gates) {
  wf_array loud = tone(997, 1, 48000, 1);
  assert_near(wf_item(wf_loudness(loud, 48000)), -3.01, 0.005);
  assert_near(wf_item(wf_loudness(wf_stack(WF_ARRAYS(loud, loud), 0), 48000)), 0, 0.005);
  assert_near(wf_item(wf_loudness(tone(997, 0.1, 44100, 0.5), 44100)), -23.01, 0.01);

  // Of 17 blocks, 7 are loud, 3 are 3/4, 1/2 and 1/4 so, and the gate drops the rest.
  wf_array fading = wf_concatenate(WF_ARRAYS(loud, wf_mul(loud, 0.01)), 0);
  assert_near(wf_item(wf_loudness(fading, 48000)), -3.01 + 10 * log10(8.5 / 10), 0.005);
  assert_near(wf_item(wf_loudness(wf_normalize_loudness(fading, 48000, -23), 48000)), -23, 1e-3);

  wf_array faint = wf_mul(loud, 1e-4);
  assert_values(wf_loudness(faint, 48000), -INFINITY);
  assert_near(distance(wf_normalize_loudness(faint, 48000, -23), faint), 0, 0);
  assert_fails(wf_check(wf_loudness(FLOATS(1), 48000)), WF_VALUE_ERROR, "0.4 seconds");
  assert_fails(wf_check(wf_loudness(noise(WF_SHAPE(7, 3200)), 8000)), WF_VALUE_ERROR, "7 channels");
}

static wf_array measure(const wf_array *signal, void *which) {
  switch (*(int *)which) {
  case 0:
    return wf_mean(wf_matmul(wf_spectrogram(*signal, 64), wf_mel_filters(8000, 64, .bands = 8)));
  case 1: return wf_mean(wf_square(wf_istft(wf_square(wf_stft(*signal, 64)), 64)));
  case 2: return wf_mean(wf_kaldi_filter_bank(*signal, 8000));
  default: return wf_loudness(*signal, 8000);
  }
}

TEST(gradients_follow_finite_differences) {
  wf_array signal = noise(WF_SHAPE(4000));
  wf_array step = wf_mul(signal, wf_div(wf_arange(0, 4000, 1, WF_FLOAT32), 4e5));
  for (int which = 0; which < 4; which++) {
    wf_array gradient, ends[] = {wf_sub(signal, step), wf_add(signal, step)};
    assert_ok(wf_check(wf_value_and_grad(measure, &which, &signal, 1, &gradient)));
    double rise = wf_item(measure(&ends[1], &which)) - wf_item(measure(&ends[0], &which));
    assert_near(2 * wf_item(wf_sum(wf_mul(gradient, step))) / rise, 1, 1e-3);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_saved_file_has_the_bytes_of_a_wav_and_clips),
      cmocka_unit_test(pieces_of_a_resampled_file_join_to_the_same_tones),
      cmocka_unit_test(files_that_are_no_whole_audio_name_the_cause),
      cmocka_unit_test(a_wav_comes_through_a_pipe),
      cmocka_unit_test(a_failed_save_leaves_the_file),
      cmocka_unit_test(the_stft_is_a_sum_over_windowed_and_reflected_samples),
      cmocka_unit_test(the_inverse_stft_restores_a_batch),
      cmocka_unit_test(mel_filters_are_triangles),
      cmocka_unit_test(kaldis_filter_bank_finds_a_tone),
      cmocka_unit_test(loudness_has_the_standards_level_and_gates),
      cmocka_unit_test(gradients_follow_finite_differences)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
