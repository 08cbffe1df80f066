// Changing sample rates with soxr.
#include "media/resampler.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/failure.h"
#include "media/audio.h"

wf_status wf_resampler_start(wf_resampler *resampler, int64_t from, int64_t to, int64_t channels) {
  if (wf_soxr_load(&resampler->soxr)) return wf_last_status();
  // soxr makes its shared tables, and their lock, at first use.
  static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
  const char *error = NULL;
  pthread_mutex_lock(&creating);
  resampler->state = resampler->soxr.create((double)from, (double)to, (unsigned)channels, &error,
                                            NULL, NULL, NULL);
  pthread_mutex_unlock(&creating);
  return resampler->state ? WF_OK : wf_fail(WF_MEMORY_ERROR, "cannot resample: %s", error);
}

void wf_resampler_free(wf_resampler *resampler) {
  if (resampler->state) resampler->soxr.destroy(resampler->state);
  resampler->state = NULL;
}

wf_status wf_resampler_run(wf_resampler *resampler, const float *input, size_t *count,
                           float *output, size_t *room) {
  const char *error =
      resampler->soxr.process(resampler->state, input, *count, count, output, *room, room);
  return error ? wf_fail(WF_MEMORY_ERROR, "cannot resample: %s", error) : WF_OK;
}

// Gives how many samples it wrote, or -1. Small pieces keep soxr's own buffers small.
static int64_t resample_all(wf_resampler *resampler, const float *input, size_t left, float *output,
                            size_t capacity, size_t channels) {
  enum { PIECE = 4096 };
  size_t done = 0, count, room;
  do {
    count = left < PIECE ? left : PIECE;
    room = capacity - done;
    if (wf_resampler_run(resampler, left ? input : NULL, &count, output + done * channels, &room)) {
      return -1;
    }
    input += count * channels;
    left -= count;
    done += room;
  } while (count || room);
  return (int64_t)done;
}

wf_array wf_audio_resample(wf_array audio, int64_t from_rate, int64_t to_rate) {
  if (wf_check_audio("audio_resample", audio) ||
      wf_check_sample_rate("audio_resample", from_rate) ||
      wf_check_sample_rate("audio_resample", to_rate)) {
    return wf_last_error_array();
  }
  if (from_rate == to_rate || wf_size(audio) == 0) return wf_astype(audio, WF_FLOAT32);
  WF_SCOPE;
  const float *input = wf_data(wf_audio_interleave(audio), WF_FLOAT32);
  if (!input) return wf_escape(wf_last_error_array());

  int64_t count = wf_dim(audio, -1), channels = wf_size(audio) / count, made = -1;
  size_t capacity = (size_t)wf_resampled_length(count, from_rate, to_rate) + 2;
  float *output = malloc(capacity * (size_t)channels * sizeof *output);
  wf_resampler resampler = {0};
  if (!output) wf_no_memory();
  if (output && !wf_resampler_start(&resampler, from_rate, to_rate, channels)) {
    made = resample_all(&resampler, input, (size_t)count, output, capacity, (size_t)channels);
  }
  wf_resampler_free(&resampler);
  if (made >= 0) return wf_escape(wf_audio_adopt(output, made, wf_ndim(audio) > 1 ? channels : 0));
  free(output);
  return wf_escape(wf_error_array(wf_last_status(), "[audio_resample] %s", wf_last_error()));
}
