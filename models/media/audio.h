// What the files that work on audio share. The checks' messages start with "[caller]".
#pragma once

#include <weft/models/acoustics.h>
#include <weft/models/audio.h>
#include <weft/weft.h>

enum { WF_LEAST_SAMPLE_RATE = 1000, WF_GREATEST_SAMPLE_RATE = 1000000 };

wf_status wf_check_sample_rate(const char *caller, int64_t rate);

// That `signal` is real floats (..., samples), and that `audio` also has at most one other axis.
wf_status wf_check_signal(const char *caller, wf_array signal);
wf_status wf_check_audio(const char *caller, wf_array audio);

// The stretches of `length` samples that fit in `signal`, `hop` apart, as (..., frames, length).
wf_array wf_signal_frames(wf_array signal, int64_t length, int64_t hop);

// Samples with their channels side by side, from malloc, as audio that owns them. With `channels`
// 0 it is (samples).
wf_array wf_audio_adopt(float *interleaved, int64_t count, int64_t channels);

// The other way: an evaluated float32 array whose data are in that order.
wf_array wf_audio_interleave(wf_array audio);
