// Changing the rate of a stream of interleaved samples. Counts are for each channel.
#pragma once

#include "base/audio_libraries.h"

// Starts as {0}.
typedef struct wf_resampler {
  wf_soxr soxr;
  void *state;
} wf_resampler;

wf_status wf_resampler_start(wf_resampler *resampler, int64_t from, int64_t to, int64_t channels);
void wf_resampler_free(wf_resampler *resampler);

// Takes some of `*count` samples and writes some of `*room`, and sets both to how many. Once the
// stream has ended, `input` is NULL until nothing more comes.
wf_status wf_resampler_run(wf_resampler *resampler, const float *input, size_t *count,
                           float *output, size_t *room);

// How many samples `count` become.
static inline int64_t wf_resampled_length(int64_t count, int64_t from, int64_t to) {
  return (int64_t)((double)count * (double)to / (double)from + 0.5);
}
