// Speech to text, with Whisper or wav2vec2. Threads may share a model.
#ifndef WEFT_MODELS_SPEECH_H
#define WEFT_MODELS_SPEECH_H

#include <weft/array.h>
#include <weft/models/hub.h>

typedef struct wf_speech wf_speech;

typedef struct wf_speech_load_options {
  size_t size;
  wf_dtype dtype;       // of the activations; default: the model's own
  bool random_weights;  // make the weights up, in the shapes that config.json gives: for timing
  const wf_hub_options *hub;
} wf_speech_load_options;

// Loads a model for the thread's default device; NULL on failure.
WF_API wf_speech *wf_speech_load(const char *model, const wf_speech_load_options *options);
WF_API void wf_speech_free(wf_speech *speech);

// Pointers in it live as long as the model.
typedef struct wf_speech_info {
  size_t size;
  const char *architecture;  // "whisper" or "wav2vec2"
  wf_dtype dtype;            // of the activations
  int64_t sample_rate;       // that it listens at
  int64_t vocabulary_size;
  int64_t parameter_count, weight_bytes;
  const char *const *languages;  // the codes that it can be told, such as "en"
  size_t language_count;
} wf_speech_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_speech_get_info(const wf_speech *speech, wf_speech_info *info);

typedef struct wf_speech_forward_options {
  size_t size;
  wf_array tokens;  // for Whisper, which needs them: the decoder's integer ids (positions)
} wf_speech_forward_options;

// The lazy logits for `audio` (samples) at the model's rate: (frames, vocabulary) from wav2vec2,
// and (positions, vocabulary) from Whisper, for which more than 30 seconds is a value error.
WF_API wf_array wf_speech_forward(const wf_speech *speech, wf_array audio,
                                  const wf_speech_forward_options *options);

// A transcript in progress, whose memory does not grow with the recording. One thread uses it at a
// time. The model must outlive it; everything in the options is copied.
typedef struct wf_transcription wf_transcription;

// Hears how many seconds of the recording are done; `total` is 0 if it is not known. Returning
// false ends the transcription.
typedef bool (*wf_transcribe_progress)(double done, double total, void *context);

typedef struct wf_transcribe_options {
  size_t size;
  wf_transcribe_progress progress;
  void *context;   // for `progress`
  bool allow_cut;  // as in wf_audio_options

  // For wav2vec2: how much it hears at once, from 1 to 300; default: 30. Chunks overlap by a third.
  double chunk_seconds;

  // The rest is for Whisper. wav2vec2 refuses the first three, and ignores the others.
  const char *language;  // a code or an English name; default: the one that it detects
  bool translate;        // into English
  const char *prompt;    // text that is taken to come before the recording, to suggest spellings

  // Have it time each phrase. Otherwise a recording of up to 30 seconds is one segment.
  bool timestamps;
  bool condition_on_previous;  // it also reads what it wrote for the windows before

  // A window is decoded at each temperature in turn (default: 0, 0.2, ..., 1), until zlib shrinks
  // its text by at most `compression_threshold` (default: 2.4) and its tokens' mean log-probability
  // is at least `logprob_threshold` (default: -1). If no text passes, the best is kept.
  const double *temperatures;
  size_t temperature_count;
  wf_optional_float compression_threshold, logprob_threshold;
  uint64_t seed;

  // A window gives no text if it is silent, or if the model gives "no speech" a probability above
  // this (default: 0.6) and either the sound is steady or the text misses `logprob_threshold`.
  wf_optional_float no_speech_threshold;
} wf_transcribe_options;

// Starts on an audio file (models/audio.h), at any rate and with any channels; NULL on failure.
// The work is done in wf_transcription_next.
WF_API wf_transcription *wf_transcribe(const wf_speech *speech, const char *path,
                                       const wf_transcribe_options *options);

// The same for `audio` (channels, samples) or (samples).
WF_API wf_transcription *wf_transcribe_samples(const wf_speech *speech, wf_array audio,
                                               int64_t sample_rate,
                                               const wf_transcribe_options *options);

// Ends a transcription, finished or not.
WF_API void wf_transcription_free(wf_transcription *transcription);

typedef struct wf_timed_word {
  double start, end;
  const char *text;
} wf_timed_word;

// A phrase. Later versions may add members at the end.
typedef struct wf_segment {
  double start, end;  // in seconds
  const char *text;   // not empty; it starts with a space where texts need one between them

  const wf_timed_word *words;  // from wav2vec2
  size_t word_count;

  // From Whisper: the phrase's ids, timestamps included, and how its window was decoded.
  const int32_t *ids;
  size_t id_count;
  double temperature, mean_logprob, compression_ratio, no_speech_probability;
} wf_segment;

// The next segment, which lives until the next call; NULL at the end, or after a failure.
WF_API const wf_segment *wf_transcription_next(wf_transcription *transcription);

// If the transcription has failed or is NULL, makes that the thread's latest failure, and returns
// it.
WF_API wf_status wf_transcription_status(const wf_transcription *transcription);

typedef struct wf_transcription_info {
  size_t size;
  double seconds;               // of the recording that are done
  const char *language;         // a code that lives as long as the model; NULL if none is known yet
  double language_probability;  // 1 unless it was detected
} wf_transcription_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_transcription_get_info(const wf_transcription *transcription,
                                           wf_transcription_info *info);

#ifdef WF_SUGAR
#define wf_speech_load(...) WF_CALL_1(wf_speech_load, wf_speech_load_options, __VA_ARGS__, )
#define wf_speech_forward(...) \
  WF_CALL_2(wf_speech_forward, wf_speech_forward_options, __VA_ARGS__, )
#define wf_transcribe(...) WF_CALL_2(wf_transcribe, wf_transcribe_options, __VA_ARGS__, )
#define wf_transcribe_samples(...) \
  WF_CALL_3(wf_transcribe_samples, wf_transcribe_options, __VA_ARGS__, )
#endif

#endif
