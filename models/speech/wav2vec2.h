// wav2vec2: convolutions over the waveform, an encoder, and a letter or a blank for each frame.
#pragma once

#include "base/text.h"
#include "speech/model.h"

enum { WF_MOST_WAVE_LAYERS = 16 };

typedef struct wf_wave_layer {
  wf_time_conv conv;
  int64_t stride;
  wf_norm norm;  // may be nothing
} wf_wave_layer;

typedef struct wf_wav2vec2 {
  bool standardizes;     // its input
  bool norms_over_time;  // in the first layer alone, and not over the channels in each
  wf_wave_layer layers[WF_MOST_WAVE_LAYERS];
  size_t layer_count;
  wf_activation activation;
  int64_t hop, reach;  // samples from one frame to the next, and that each frame sees

  wf_norm projection_norm, encoder_norm;
  wf_linear projection, head;
  wf_time_conv position_conv;
  int64_t position_groups;
  wf_encoder encoder;

  const char **letters;  // for each id; "" is the blank, and " " parts words
} wf_wav2vec2;

// Its part of a transcription. Frames count from the recording's start.
typedef struct wf_ctc_state {
  int64_t chunk, margin;  // in frames; the margins of a chunk are only context
  int64_t frame;          // the first of the next chunk
  int32_t last_id;

  // The phrase so far: each word is a space and its letters.
  wf_text text;
  WF_VECTOR(wf_timed_word) words;  // without their text
  bool is_in_word;
} wf_ctc_state;

wf_status wf_ctc_load_letters(wf_speech *speech, const wf_speech_files *files);

// Takes in the likeliest id of one frame, and then the end of the recording.
wf_status wf_ctc_take(wf_transcription *transcription, int64_t frame, int32_t id);
wf_status wf_ctc_finish(wf_transcription *transcription);

// The functions of its architecture that transcribe.
wf_status wf_ctc_start(wf_transcription *transcription, const wf_transcribe_options *options);
wf_status wf_ctc_advance(wf_transcription *transcription);
void wf_ctc_free_state(void *state);
