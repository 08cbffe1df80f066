// Windows, and the short-time Fourier transform with its inverse.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/util.h"
#include "media/audio.h"

enum { LONGEST_FRAME = 1 << 24 };

static wf_array symmetric_window(wf_window_kind kind, int64_t length) {
  switch (kind) {
  case WF_WINDOW_HANN: return wf_hanning(length);
  case WF_WINDOW_HAMMING: return wf_hamming(length);
  case WF_WINDOW_BLACKMAN: return wf_blackman(length);
  case WF_WINDOW_BARTLETT: return wf_bartlett(length);
  case WF_WINDOW_POVEY: return wf_power(wf_relu(wf_hanning(length)), 0.85);
  case WF_WINDOW_RECTANGULAR: return wf_ones(WF_SHAPE(length), WF_FLOAT32);
  }
  return wf_error_array(WF_VALUE_ERROR, "[window] %d is no kind of window", (int)kind);
}

wf_array(wf_window)(wf_window_kind kind, int64_t length, const wf_window_options *options) {
  wf_window_options given;
  wf_copy_options(&given, sizeof given, options);
  if (length < 1 || length > LONGEST_FRAME) {
    return wf_error_array(WF_VALUE_ERROR, "[window] the length must be from 1 to %d, not %" PRId64,
                          LONGEST_FRAME, length);
  }
  if (given.symmetric || length == 1) return symmetric_window(kind, length);
  return wf_narrow(symmetric_window(kind, length + 1), 0, 0, length);
}

static wf_array padded(wf_array signal, int64_t before, int64_t after, wf_pad_mode mode) {
  return wf_pad(signal, .before = WF_INTS(before), .after = WF_INTS(after), .axes = WF_AXES(-1),
                .mode = mode);
}

// Fills in the defaults, and makes the window as long as a frame.
static wf_status settle(const char *caller, int64_t length, const wf_stft_options *options,
                        wf_stft_options *settled) {
  wf_copy_options(settled, sizeof *settled, options);
  if (length < 1 || length > LONGEST_FRAME || settled->hop < 0 || settled->hop > LONGEST_FRAME) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the length and the hop must be from 1 to %d", caller,
                   LONGEST_FRAME);
  }
  if (!settled->hop) settled->hop = wf_max64(length / 4, 1);
  wf_array window = settled->window ?: wf_window(WF_WINDOW_HANN, length);
  if (wf_check_signal(caller, window)) return wf_last_status();
  int64_t spare = length - wf_size(window);
  if (wf_ndim(window) != 1 || spare < 0 || spare == length) {
    return wf_fail(WF_VALUE_ERROR, "[%s] a window of shape %s does not fit frames of %" PRId64,
                   caller, WF_INTS_TEXT(wf_shape(window)), length);
  }
  window = wf_astype(window, WF_FLOAT32);
  settled->window = spare ? padded(window, spare / 2, spare - spare / 2, WF_PAD_CONSTANT) : window;
  return wf_check(settled->window);
}

wf_array(wf_stft)(wf_array signal, int64_t length, const wf_stft_options *options) {
  WF_SCOPE;
  wf_stft_options how;
  if (wf_check_signal("stft", signal) || settle("stft", length, options, &how)) {
    return wf_escape(wf_last_error_array());
  }
  if (wf_dim(signal, -1) < (how.uncentered ? length : 1)) {
    return wf_escape(wf_error_array(WF_VALUE_ERROR,
                                    "[stft] %" PRId64 " samples do not fill a frame of %" PRId64,
                                    wf_dim(signal, -1), length));
  }
  signal = wf_astype(signal, WF_FLOAT32);
  if (!how.uncentered) {
    wf_pad_mode mode = how.pad_with_zeros ? WF_PAD_CONSTANT : WF_PAD_REFLECT;
    signal = padded(signal, length / 2, length / 2, mode);
  }
  return wf_escape(wf_rfft(wf_mul(wf_signal_frames(signal, length, how.hop), how.window)));
}

wf_array(wf_spectrogram)(wf_array signal, int64_t length, const wf_stft_options *options) {
  WF_SCOPE;
  wf_array spectrum = (wf_stft)(signal, length, options);
  return wf_escape(wf_add(wf_square(wf_real(spectrum)), wf_square(wf_imag(spectrum))));
}

// The sum of frames (..., count, length) that lie `hop` apart, as (..., samples).
static wf_array overlap_add(wf_array frames, int64_t hop) {
  if (wf_failed(frames)) return frames;
  int64_t count = wf_dim(frames, -2), length = wf_dim(frames, -1), shape[WF_MAX_NDIM];
  int64_t rows = wf_size(frames) / count / length, samples = (count - 1) * hop + length;
  size_t ndim = (size_t)wf_ndim(frames) - 1;
  memcpy(shape, wf_shape(frames).items, ndim * sizeof *shape);
  shape[ndim - 1] = samples;
  wf_array sums = wf_col2im(wf_reshape(frames, WF_SHAPE(rows * count, length)),
                            WF_SHAPE(rows, samples, 1), .window = length, .stride = hop);
  return wf_reshape(sums, (wf_ints){shape, ndim});
}

static wf_status check_spectrum(wf_array spectrum, int64_t length, const wf_stft_options *how) {
  if (how->samples < 0) return wf_fail(WF_VALUE_ERROR, "[istft] `samples` is negative");
  if (wf_ndim(spectrum) >= 2 && wf_dim(spectrum, -2) && wf_dim(spectrum, -1) == length / 2 + 1) {
    return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR, "[istft] the spectrum must be (..., frames, %" PRId64 "), not %s",
                 length / 2 + 1, WF_INTS_TEXT(wf_shape(spectrum)));
}

wf_array(wf_istft)(wf_array spectrum, int64_t length, const wf_stft_options *options) {
  WF_SCOPE;
  wf_stft_options how;
  if (wf_check(spectrum) || settle("istft", length, options, &how) ||
      check_spectrum(spectrum, length, &how)) {
    return wf_escape(wf_last_error_array());
  }
  wf_array sums = overlap_add(wf_mul(wf_irfft(spectrum, .length = length), how.window), how.hop);
  wf_array squares = wf_broadcast_to(wf_square(how.window), WF_SHAPE(wf_dim(spectrum, -2), length));
  wf_array coverage = overlap_add(squares, how.hop);
  wf_array signal = wf_div(sums, wf_where(wf_greater(coverage, 1e-11), coverage, INFINITY));
  if (wf_failed(signal)) return wf_escape(signal);

  int64_t margin = how.uncentered ? 0 : length / 2, found = wf_dim(signal, -1) - margin;
  int64_t wanted = how.samples ?: found - margin;
  signal = wf_narrow(signal, -1, margin, wf_min64(wanted, found));
  return wf_escape(wanted > found ? padded(signal, 0, wanted - found, WF_PAD_CONSTANT) : signal);
}
