// Moving through a recording, and telling silence from sound.
#include "speech/recording.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "common/failure.h"
#include "media/audio.h"

wf_status wf_recording_open(wf_recording *recording, const char *path, int64_t rate,
                            bool allow_cut) {
  wf_audio_info info = {.size = sizeof info};
  recording->reader =
      wf_audio_open(path, .sample_rate = rate, .mono = true, .allow_cut = allow_cut, .info = &info);
  recording->length = info.length;
  recording->can_rewind = info.can_rewind;
  return recording->reader ? WF_OK : wf_last_status();
}

wf_status wf_recording_wrap(wf_recording *recording, wf_array audio, int64_t from, int64_t rate) {
  if (wf_check_audio("transcribe", audio) || wf_check_sample_rate("transcribe", from)) {
    return wf_last_status();
  }
  WF_SCOPE;
  audio = wf_astype(audio, WF_FLOAT32);
  if (wf_ndim(audio) == 2) audio = wf_mean(audio, .axes = WF_AXES(0));
  bool is_finite;
  if (wf_item_bool(wf_all(wf_isfinite(audio)), &is_finite)) return wf_last_status();
  if (!is_finite) return wf_fail(WF_VALUE_ERROR, "[transcribe] a sample is not finite");
  audio = wf_contiguous(wf_audio_resample(audio, from, rate));
  if (WF_EVAL(audio)) return wf_last_status();
  recording->whole = wf_retain(audio);
  recording->length = wf_size(audio);
  recording->can_rewind = true;
  return WF_OK;
}

void wf_recording_free(wf_recording *recording) {
  wf_audio_close(recording->reader);
  wf_release(recording->whole);
  free(recording->buffer.items);
}

// Makes the buffer hold `count` samples, or reach the end.
static wf_status fill(wf_recording *recording, int64_t count) {
  int64_t held = (int64_t)recording->buffer.count, end = recording->start + held;
  if (held >= count || recording->has_ended) return WF_OK;
  if (!WF_RESERVE(&recording->buffer, (size_t)count)) return wf_out_of_memory("transcribe");
  WF_SCOPE;
  wf_array more = recording->reader ? wf_audio_read(recording->reader, count - held)
                                    : wf_narrow(recording->whole, 0, end,
                                                wf_min64(count - held, recording->length - end));
  if (wf_read(more, recording->buffer.items + held, (size_t)wf_size(more), WF_FLOAT32)) {
    return wf_last_status();
  }
  recording->buffer.count += (size_t)wf_size(more);
  recording->has_ended = held + wf_size(more) < count;
  if (recording->has_ended) recording->length = end + wf_size(more);
  return WF_OK;
}

wf_status wf_recording_get(wf_recording *recording, int64_t start, int64_t count,
                           wf_samples *samples) {
  int64_t passed = wf_min64(start - recording->start, (int64_t)recording->buffer.count);
  if (passed > 0) {
    recording->start += passed;
    recording->buffer.count -= (size_t)passed;
    memmove(recording->buffer.items, recording->buffer.items + passed,
            recording->buffer.count * sizeof(float));
  }
  if (fill(recording, count)) return wf_last_status();
  *samples =
      (wf_samples){recording->buffer.items, wf_min64(count, (int64_t)recording->buffer.count)};
  return WF_OK;
}

wf_status wf_recording_rewind(wf_recording *recording) {
  recording->start = 0;
  recording->buffer.count = 0;
  recording->has_ended = false;
  return recording->reader ? wf_audio_rewind(recording->reader) : WF_OK;
}

wf_array wf_samples_array(wf_samples samples) {
  return wf_from_data(samples.values, (size_t)samples.count, WF_FLOAT32, WF_SHAPE(samples.count));
}

// Of the steps from sample to sample, so that an offset or a rumble counts for little.
static double power_of(const float *values, int64_t count) {
  double sum = 0;
  for (int64_t i = 1; i < count; i++) {
    double step = values[i] - values[i - 1];
    sum += step * step;
  }
  return sum / (double)count;
}

// It goes by tenths of a second. Sound is steady if three in four of those that are not silent
// come within 6 dB of the loudest.
wf_sound wf_sound_of(wf_samples samples, int64_t rate) {
  static const double SILENCE = 5e-5 * 5e-5;
  int64_t length = wf_min64(rate / 10, samples.count), audible = 0, loud = 0;
  double loudest = 0;
  for (int64_t at = 0; length && at + length <= samples.count; at += length) {
    loudest = fmax(loudest, power_of(samples.values + at, length));
  }
  if (loudest < SILENCE) return WF_SOUND_SILENT;
  for (int64_t at = 0; at + length <= samples.count; at += length) {
    double power = power_of(samples.values + at, length);
    audible += power >= SILENCE;
    loud += power >= SILENCE && 4 * power >= loudest;
  }
  return 4 * loud > 3 * audible ? WF_SOUND_STEADY : WF_SOUND_LIVELY;
}
