// A speech model: what Whisper and wav2vec2 share, and what each provides.
#pragma once

#include <weft/models.h>

#include "common/encoder.h"

// The files of a folder, each of which reads as empty if it is absent.
typedef struct wf_speech_files {
  const char *folder;
  wf_config config, preprocessor;
} wf_speech_files;

typedef struct wf_speech_architecture {
  const char *name;
  const char *first_module;  // whose dtype is the model's own

  // Its network, and its part of a transcription, start as this many zero bytes. Each is given to
  // its function for freeing even if making it failed.
  size_t network_size, state_size;

  // A failure may also be left in the loader's problem.
  wf_status (*load)(wf_speech *speech, const wf_speech_files *files);
  void (*free_network)(void *network);

  // For float32 `audio` (samples).
  wf_array (*forward)(const wf_speech *speech, wf_array audio, wf_array tokens);

  // `advance` hears the next stretch of the recording, and adds its segments.
  wf_status (*start)(wf_transcription *transcription, const wf_transcribe_options *options);
  wf_status (*advance)(wf_transcription *transcription);
  void (*free_state)(void *state);
} wf_speech_architecture;

extern const wf_speech_architecture wf_whisper_architecture, wf_wav2vec2_architecture;

struct wf_speech {
  const wf_speech_architecture *architecture;
  wf_speech_info info;
  void *network;
  wf_loader loader;
  wf_arena arena;
};

// A convolution along time, with weights (outputs, taps, inputs). The bias may be NULL.
typedef struct wf_time_conv {
  wf_array weight, bias;
} wf_time_conv;

// `shape` is the file's: (outputs, inputs, taps).
wf_time_conv wf_time_conv_load(wf_loader *loader, const char *module, wf_ints shape, bool has_bias);

// For x (batch, time, inputs).
wf_array wf_time_conv_apply(const wf_time_conv *conv, wf_array x, const wf_conv_options *options);
