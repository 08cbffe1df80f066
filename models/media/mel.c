// Mel filters, and Kaldi's filter bank.
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "media/audio.h"

// Slaney's scale is 15 mels at its knee of 1 kHz, and from there takes 27 for each factor of 6.4.
static double to_mel(double hertz, wf_mel_scale scale) {
  if (scale != WF_MEL_SLANEY) return 1127 * log1p(hertz / 700);
  return hertz < 1000 ? hertz * 15 / 1000 : 15 + 27 * log(hertz / 1000) / log(6.4);
}

static double to_hertz(double mel, wf_mel_scale scale) {
  if (scale != WF_MEL_SLANEY) return 700 * expm1(mel / 1127);
  return mel < 15 ? mel * 1000 / 15 : 1000 * pow(6.4, (mel - 15) / 27);
}

// Writes one column of the filters, whose bins are `spacing` hertz apart.
static void draw_triangle(const wf_mel_options *how, int64_t band, int64_t bins, double spacing,
                          float *filters) {
  double low = to_mel(how->low, how->scale), high = to_mel(how->high, how->scale);
  double mels[3], hertz[3];
  for (int i = 0; i < 3; i++) {
    mels[i] = low + (high - low) * (double)(band + i) / (double)(how->bands + 1);
    hertz[i] = to_hertz(mels[i], how->scale);
  }
  bool is_in_mels = how->scale == WF_MEL_KALDI;
  const double *corners = is_in_mels ? mels : hertz;
  double height = how->unit_peaks ? 1 : 2 / (hertz[2] - hertz[0]);
  for (int64_t bin = (int64_t)(hertz[0] / spacing); bin < bins; bin++) {
    double at = is_in_mels ? to_mel((double)bin * spacing, how->scale) : (double)bin * spacing;
    if (at >= corners[2]) break;
    double rising = (at - corners[0]) / (corners[1] - corners[0]);
    double falling = (corners[2] - at) / (corners[2] - corners[1]);
    filters[bin * how->bands + band] = (float)(height * fmax(0, fmin(rising, falling)));
  }
}

static wf_array mel_filters(const char *caller, int64_t rate, int64_t length, wf_mel_options how) {
  enum { MOST_BANDS = 4096, LONGEST_FRAME = 1 << 17 };
  if (how.bands < 1 || how.bands > MOST_BANDS || length < 2 || length > LONGEST_FRAME) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] it takes 1 to %d bands, and frames of 2 to %d",
                          caller, MOST_BANDS, LONGEST_FRAME);
  }
  if (!(how.low >= 0 && how.low < how.high && how.high <= (double)rate / 2)) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] %g to %g Hz is no range within 0 to %g", caller,
                          how.low, how.high, (double)rate / 2);
  }
  if ((unsigned)how.scale > WF_MEL_KALDI) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] %d is no mel scale", caller, (int)how.scale);
  }
  int64_t bins = length / 2 + 1;
  size_t count = (size_t)(bins * how.bands);
  float *filters = calloc(count, sizeof *filters);
  if (!filters) return wf_error_array(WF_MEMORY_ERROR, "[%s] out of memory", caller);
  for (int64_t band = 0; band < how.bands; band++) {
    draw_triangle(&how, band, bins, (double)rate / (double)length, filters);
  }
  return wf_wrap_data(filters, count, WF_FLOAT32, WF_SHAPE(bins, how.bands), free, filters);
}

wf_array(wf_mel_filters)(int64_t sample_rate, int64_t length, const wf_mel_options *options) {
  wf_mel_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_sample_rate("mel_filters", sample_rate)) return wf_last_error_array();
  if (!given.bands) given.bands = 80;
  if (given.high == 0) given.high = (double)sample_rate / 2;
  return mel_filters("mel_filters", sample_rate, length, given);
}

// Kaldi rounds down. Gives 0 for a time that makes no sense.
static int64_t samples_in(double seconds, double otherwise, int64_t rate) {
  if (seconds == 0) seconds = otherwise;
  return seconds > 0 && seconds <= 60 ? (int64_t)(seconds * (double)rate + 1e-6) : 0;
}

static wf_array conditioned(wf_array frames, int64_t length, const wf_kaldi_options *how) {
  if (how->dither != 0) {
    wf_array noise = wf_random_normal(wf_shape(frames), .key = how->key);
    frames = wf_add(frames, wf_mul(noise, how->dither));
  }
  if (!how->keep_offset) {
    frames = wf_sub(frames, wf_mean(frames, .axes = WF_AXES(-1), .keepdims = true));
  }
  wf_array earlier = wf_concatenate(
      WF_ARRAYS(wf_narrow(frames, -1, 0, 1), wf_narrow(frames, -1, 0, length - 1)), -1);
  frames = wf_sub(frames, wf_mul(earlier, how->preemphasis.is_set ? how->preemphasis.value : 0.97));
  return wf_mul(frames,
                wf_signal_window(how->window ?: WF_WINDOW_POVEY, length, .symmetric = true));
}

wf_array(wf_kaldi_filter_bank)(wf_array signal, int64_t sample_rate,
                               const wf_kaldi_options *options) {
  static const char name[] = "kaldi_filter_bank";
  wf_kaldi_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_signal(name, signal) || wf_check_sample_rate(name, sample_rate)) {
    return wf_last_error_array();
  }
  int64_t length = samples_in(given.frame_seconds, 0.025, sample_rate), points = 2;
  int64_t hop = samples_in(given.hop_seconds, 0.01, sample_rate);
  if (length < 2 || hop < 1) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] a frame takes 2 samples to 60 seconds, a hop 1",
                          name);
  }
  while (points < length) points *= 2;

  WF_SCOPE;
  wf_array filters = mel_filters(
      name, sample_rate, points,
      (wf_mel_options){.bands = given.bands ?: 23,
                       .low = given.low.is_set ? given.low.value : 20,
                       .high = given.high > 0 ? given.high : (double)sample_rate / 2 + given.high,
                       .scale = WF_MEL_KALDI,
                       .unit_peaks = true});
  wf_array frames = wf_signal_frames(wf_astype(signal, WF_FLOAT32), length, hop);
  wf_array spectrum = wf_rfft(conditioned(frames, length, &given), .length = points);
  wf_array power = wf_add(wf_square(wf_real(spectrum)), wf_square(wf_imag(spectrum)));
  return wf_escape(wf_log(wf_maximum(wf_matmul(power, filters), FLT_EPSILON)));
}
