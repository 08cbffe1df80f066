// A recording in one channel at a model's rate, of which only the stretch in use is in memory.
#pragma once

#include <weft/models/audio.h>

#include "base/vector.h"

// Starts as {0}. Its samples come from a file or from an array.
typedef struct wf_recording {
  wf_audio_reader *reader;
  wf_array whole;
  bool can_rewind;

  int64_t length;  // as promised, perhaps 0, until the end has been seen
  bool has_ended;  // the buffer reaches the end

  WF_VECTOR(float) buffer;
  int64_t start;  // of the buffer
} wf_recording;

wf_status wf_recording_open(wf_recording *recording, const char *path, int64_t rate,
                            bool allow_cut);
wf_status wf_recording_wrap(wf_recording *recording, wf_array audio, int64_t from, int64_t rate);
void wf_recording_free(wf_recording *recording);

// Samples that a recording lends, until it is next used.
typedef struct wf_samples {
  const float *values;
  int64_t count;
} wf_samples;

// Up to `count` samples from `start`; fewer mean the end. `start` is within the last stretch that
// was asked for, or just after it, unless the recording has been rewound.
wf_status wf_recording_get(wf_recording *recording, int64_t start, int64_t count,
                           wf_samples *samples);
wf_status wf_recording_rewind(wf_recording *recording);

wf_array wf_samples_array(wf_samples samples);

// A silent stretch holds no more than the dither of 16-bit audio. A steady one, such as hiss, hum
// or a tone, lacks the rise and fall of syllables.
typedef enum wf_sound { WF_SOUND_SILENT, WF_SOUND_STEADY, WF_SOUND_LIVELY } wf_sound;

wf_sound wf_sound_of(wf_samples samples, int64_t rate);
