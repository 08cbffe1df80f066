// Windows and spectrograms.
#include <inttypes.h>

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
  return wf_error_array(WF_VALUE_ERROR, "[signal_window] %d is no kind of window", (int)kind);
}

wf_array(wf_signal_window)(wf_window_kind kind, int64_t length, const wf_window_options *options) {
  wf_window_options given;
  wf_copy_options(&given, sizeof given, options);
  if (length < 1 || length > LONGEST_FRAME) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[signal_window] the length must be from 1 to %d, not %" PRId64,
                          LONGEST_FRAME, length);
  }
  WF_SCOPE;
  bool is_whole = given.symmetric || length == 1;
  return wf_escape(wf_narrow(symmetric_window(kind, is_whole ? length : length + 1), 0, 0, length));
}

wf_array(wf_spectrogram)(wf_array signal, int64_t length, const wf_stft_options *options) {
  WF_SCOPE;
  if (wf_check_signal("spectrogram", signal)) return wf_escape(wf_last_error_array());
  wf_array spectrum = (wf_stft)(signal, length, options);
  return wf_escape(wf_add(wf_square(wf_real(spectrum)), wf_square(wf_imag(spectrum))));
}
