// Whisper's part of a transcription, and the decoding of one window.
#pragma once

#include "base/zlib.h"
#include "common/id_list.h"
#include "speech/transcription.h"
#include "speech/whisper.h"

enum { WF_MOST_TEMPERATURES = 32 };

typedef struct wf_whisper_state {
  bool translates, has_timestamps, conditions_on_previous;
  double temperatures[WF_MOST_TEMPERATURES];
  size_t temperature_count;
  double compression_threshold, logprob_threshold, no_speech_threshold;
  uint64_t seed;     // of the next draw
  int64_t language;  // its place among the model's, or -1 until there has been speech
  wf_tokens prompt;
  wf_zlib zlib;

  bool has_begun, is_long;
  double peak;         // the greatest log-mel value that has been seen
  int64_t frame;       // the first of the next window
  wf_id_list history;  // what the decoder reads before a window, after the token for that

  // The window in hand, and its latest text.
  wf_whisper_memory memory;
  wf_id_list written;  // without the token that ends it
  wf_segment verdict;  // only its figures are set
  wf_id_list best;     // of the texts at earlier temperatures
} wf_whisper_state;

// Writes the text of the window in the memory, falling back to higher temperatures as need be. It
// leaves none if there is no speech.
wf_status wf_whisper_decode_window(wf_transcription *transcription, wf_sound sound);

// The text of those of `ids` that are text; NULL on failure.
char *wf_whisper_spell(const wf_whisper *whisper, const int32_t *ids, size_t count);
