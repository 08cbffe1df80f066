// Checks and layouts of audio arrays.
#include "media/audio.h"

#include <inttypes.h>
#include <stdlib.h>

wf_status wf_check_sample_rate(const char *caller, int64_t rate) {
  if (rate >= WF_LEAST_SAMPLE_RATE && rate <= WF_GREATEST_SAMPLE_RATE) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] a sample rate must be from %d to %d Hz, not %" PRId64,
                 caller, WF_LEAST_SAMPLE_RATE, WF_GREATEST_SAMPLE_RATE, rate);
}

wf_status wf_check_signal(const char *caller, wf_array signal) {
  if (wf_check(signal)) return wf_last_status();
  if (!wf_dtype_is_float(wf_dtype_of(signal))) {
    return wf_fail(WF_TYPE_ERROR, "[%s] samples are real floats, not %s", caller,
                   wf_dtype_name(wf_dtype_of(signal)));
  }
  if (wf_ndim(signal) > 0 && wf_ndim(signal) < WF_MAX_NDIM - 1) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] a signal is (..., samples) with up to %d axes, not %s",
                 caller, WF_MAX_NDIM - 2, WF_INTS_TEXT(wf_shape(signal)));
}

wf_status wf_check_audio(const char *caller, wf_array audio) {
  enum { MOST_CHANNELS = 1024 };  // as in libsndfile
  if (wf_check_signal(caller, audio)) return wf_last_status();
  int64_t channels = wf_ndim(audio) == 1 ? 1 : wf_dim(audio, 0);
  if (wf_ndim(audio) <= 2 && channels > 0 && channels <= MOST_CHANNELS) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[%s] audio is (samples) or (channels, samples) with 1 to %d channels, not %s",
                 caller, MOST_CHANNELS, WF_INTS_TEXT(wf_shape(audio)));
}

wf_array wf_signal_frames(wf_array signal, int64_t length, int64_t hop) {
  if (wf_failed(signal)) return signal;
  int last = wf_ndim(signal) - 1;
  int64_t shape[WF_MAX_NDIM], strides[WF_MAX_NDIM], stride = wf_dim(signal, last);
  shape[last] = stride < length ? 0 : (stride - length) / hop + 1;
  shape[last + 1] = length;
  strides[last] = hop;
  strides[last + 1] = 1;
  for (int axis = last - 1; axis >= 0; axis--) {
    shape[axis] = wf_dim(signal, axis);
    strides[axis] = stride;
    stride *= shape[axis];
  }
  size_t ndim = (size_t)last + 2;
  return wf_as_strided(signal, ((wf_ints){shape, ndim}), .strides = {strides, ndim});
}

wf_array wf_audio_adopt(float *interleaved, int64_t count, int64_t channels) {
  wf_ints shape = {(int64_t[]){count, channels}, channels ? 2 : 1};
  size_t size = (size_t)(count * (channels ? channels : 1));
  return wf_transpose(wf_wrap_data(interleaved, size, WF_FLOAT32, shape, free, interleaved));
}

wf_array wf_audio_interleave(wf_array audio) {
  wf_array interleaved = wf_contiguous(wf_transpose(wf_astype(audio, WF_FLOAT32)));
  return WF_EVAL(interleaved) ? wf_last_error_array() : interleaved;
}
