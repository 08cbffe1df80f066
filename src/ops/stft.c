// The short-time Fourier transform and its inverse.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/util.h"
#include "ops/ops.h"

enum { LONGEST_FRAME = 1 << 24 };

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
  if ((unsigned)settled->norm > WF_FFT_FORWARD) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %d is no norm", caller, (int)settled->norm);
  }
  if (!settled->hop) settled->hop = wf_max64(length / 4, 1);
  wf_array window = settled->window ?: wf_narrow(wf_hanning(length + (length > 1)), 0, 0, length);
  if (wf_check(window)) return wf_last_status();
  int64_t spare = length - wf_size(window);
  if (wf_ndim(window) != 1 || spare < 0 || spare == length) {
    return wf_fail(WF_VALUE_ERROR, "[%s] a window of shape %s does not fit frames of %" PRId64,
                   caller, WF_INTS_TEXT(wf_shape(window)), length);
  }
  window = wf_astype(window, WF_FLOAT32);
  settled->window = spare ? padded(window, spare / 2, spare - spare / 2, WF_PAD_CONSTANT) : window;
  return wf_check(settled->window);
}

// The stretches of `length` samples that lie `hop` apart, as (..., count, length).
static wf_array frames_of(wf_array signal, int64_t length, int64_t hop) {
  WF_PROPAGATE(signal);
  int last = signal->ndim - 1;
  int64_t samples = signal->shape[last], count = (samples - length) / hop + 1,
          shape[WF_MAX_NDIM + 1];
  memcpy(shape, signal->shape, (size_t)last * sizeof *shape);
  shape[last] = count;
  shape[last + 1] = length;
  wf_array frames = wf_as_strided(signal, WF_SHAPE(wf_size(signal) / samples, count, length),
                                  .strides = WF_INTS(samples, hop, 1));
  return wf_reshape(frames, (wf_ints){shape, (size_t)last + 2});
}

wf_array(wf_stft)(wf_array signal, int64_t length, const wf_stft_options *options) {
  WF_SCOPE;
  wf_stft_options how;
  if (wf_check(signal) || settle("stft", length, options, &how)) {
    return wf_escape(wf_last_error_array());
  }
  if (wf_dim(signal, -1) < (how.no_centering ? length : 1)) {
    return wf_escape(wf_error_array(WF_VALUE_ERROR,
                                    "[stft] %" PRId64 " samples do not fill a frame of %" PRId64,
                                    wf_dim(signal, -1), length));
  }
  signal = wf_astype(signal, signal->dtype == WF_COMPLEX64 ? WF_COMPLEX64 : WF_FLOAT32);
  if (!how.no_centering) {
    wf_pad_mode mode = how.pad_with_zeros   ? WF_PAD_CONSTANT
                       : how.pad_with_edges ? WF_PAD_EDGE
                                            : WF_PAD_REFLECT;
    signal = padded(signal, length / 2, length / 2, mode);
  }
  wf_array frames = wf_mul(frames_of(signal, length, how.hop), how.window);
  return wf_escape(how.two_sided ? wf_fft(frames, .norm = how.norm)
                                 : wf_rfft(frames, .norm = how.norm));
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
  int64_t bins = how->two_sided ? length : length / 2 + 1;
  if (wf_ndim(spectrum) >= 2 && wf_dim(spectrum, -2) && wf_dim(spectrum, -1) == bins) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[istft] the spectrum must be (..., frames, %" PRId64 "), not %s",
                 bins, WF_INTS_TEXT(wf_shape(spectrum)));
}

wf_array(wf_istft)(wf_array spectrum, int64_t length, const wf_stft_options *options) {
  WF_SCOPE;
  wf_stft_options how;
  if (wf_check(spectrum) || settle("istft", length, options, &how) ||
      check_spectrum(spectrum, length, &how)) {
    return wf_escape(wf_last_error_array());
  }
  wf_array frames = how.two_sided ? wf_real(wf_ifft(spectrum, .norm = how.norm))
                                  : wf_irfft(spectrum, .length = length, .norm = how.norm);
  wf_array sums = overlap_add(wf_mul(frames, how.window), how.hop);
  wf_array squares = wf_broadcast_to(wf_square(how.window), WF_SHAPE(wf_dim(spectrum, -2), length));
  wf_array coverage = overlap_add(squares, how.hop);
  wf_array signal = wf_div(sums, wf_where(wf_greater(coverage, 1e-11), coverage, INFINITY));
  if (wf_failed(signal)) return wf_escape(signal);

  int64_t margin = how.no_centering ? 0 : length / 2, found = wf_dim(signal, -1) - margin;
  int64_t wanted = how.samples ?: found - margin;
  signal = wf_narrow(signal, -1, margin, wf_min64(wanted, found));
  return wf_escape(wanted > found ? padded(signal, 0, wanted - found, WF_PAD_CONSTANT) : signal);
}
