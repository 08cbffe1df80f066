// Whisper: an encoder that hears a window of log-mel frames, and a decoder that writes its text.
#pragma once

#include "speech/model.h"

// The ids that steer the decoder. Text lies below `end`, and timestamps from `first_time` up.
typedef struct wf_whisper_ids {
  int32_t end, start, first_language, translate, transcribe, previous, no_speech, no_timestamps;
  int32_t first_time, latest_opening_time;
} wf_whisper_ids;

typedef struct wf_whisper_block {
  wf_attention self, cross;
  wf_linear up, down;
  wf_norm self_norm, cross_norm, feed_norm;
} wf_whisper_block;

typedef struct wf_whisper {
  // A window is `frame_count` frames, `hop` samples apart. A timestamp counts pairs of them.
  int64_t frame_length, hop, frame_count;
  wf_array mel_filters;

  wf_time_conv convs[2];
  wf_array sound_positions;
  wf_encoder encoder;
  wf_norm encoder_norm;

  int64_t context_length;
  wf_linear embedding, text_positions, head;
  WF_VECTOR(wf_whisper_block) blocks;
  wf_norm decoder_norm;
  wf_quantized sketch;  // of the head; it may be absent

  wf_tokenizer *tokenizer;
  wf_whisper_ids ids;
  bool is_multilingual;
  const char *language;  // that its makers chose, or NULL

  // 0 or -infinity for each id: at the first token of a text, and at the others.
  wf_array opening_bans, bans;
} wf_whisper;

// Loads the tokenizer, and finds the ids, the languages and the bans.
wf_status wf_whisper_load_vocabulary(wf_speech *speech, const wf_speech_files *files);

// The place among the model's languages of a code or an English name, or -1.
int64_t wf_whisper_find_language(const wf_speech *speech, const char *name);

// The logarithms (frames, bands) for `signal`, which starts and ends half a frame beyond them.
wf_array wf_whisper_log_mel(const wf_whisper *whisper, wf_array signal);

// Those as the encoder takes them, given the greatest of the recording.
wf_array wf_whisper_features(const wf_whisper *whisper, wf_array log_mel, wf_array peak);

// Keys and values (1, heads, positions, width), which it retains, for each block of the decoder.
// Starts as {0}. Those of the text have room for the whole context, so that decoding keeps to one
// plan; setting `length` to 0 forgets them.
typedef struct wf_whisper_memory {
  wf_array *sound, *text;
  size_t count;  // of each
  int64_t length;
} wf_whisper_memory;

// Runs the encoder, and empties the text.
wf_status wf_whisper_listen(const wf_whisper *whisper, wf_array features,
                            wf_whisper_memory *memory);
void wf_whisper_memory_free(wf_whisper_memory *memory);

// Adds `ids` to the text, and gives the lazy float32 logits (1, vocabulary) of what follows.
wf_array wf_whisper_read(const wf_whisper *whisper, wf_whisper_memory *memory, const int32_t *ids,
                         size_t count);

// The functions of its architecture that transcribe.
wf_status wf_whisper_start(wf_transcription *transcription, const wf_transcribe_options *options);
wf_status wf_whisper_advance(wf_transcription *transcription);
void wf_whisper_free_state(void *state);
