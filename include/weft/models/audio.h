// Audio files and sample rates.
//
// Audio is an array of floats, (channels, samples) or for one channel (samples), in which full
// scale is 1. Sample rates are in hertz, from 1,000 to 1,000,000. Reading needs libsndfile, and
// changing the rate needs soxr; both are loaded at first use.
#ifndef WEFT_MODELS_AUDIO_H
#define WEFT_MODELS_AUDIO_H

#include <weft/array.h>

// A file that is read piece by piece, in constant memory. One thread uses it at a time.
typedef struct wf_audio_reader wf_audio_reader;

typedef struct wf_audio_info {
  size_t size;
  int64_t sample_rate, channels;  // of what is read
  int64_t length;                 // samples of each channel, as stated or estimated; 0 if not known
  int64_t file_sample_rate, file_channels;
  bool can_rewind;  // it is no pipe
} wf_audio_info;

typedef struct wf_audio_options {
  size_t size;
  int64_t sample_rate;  // resample to this; default: the file's own
  bool mono;            // give the mean of the channels, as (samples)
  bool allow_cut;       // read what there is of a file that was cut short, which is else an error
  wf_audio_info *info;  // if set, it is filled; the caller has set its `size`
} wf_audio_options;

// Opens a WAV, FLAC, MP3 or Ogg (Vorbis or Opus) file, or another kind that libsndfile reads. Its
// contents decide, not its name. A pipe may carry WAV. NULL, with an I/O error, for a file that is
// empty, cut short or no audio.
WF_API wf_audio_reader *wf_audio_open(const char *path, const wf_audio_options *options);
WF_API void wf_audio_close(wf_audio_reader *reader);

// The next `count` samples of each channel, as float32. Fewer, and then none, mean the end. Damage
// that shows only now, such as a sample that is not finite, is an I/O error.
WF_API wf_array wf_audio_read(wf_audio_reader *reader, int64_t count);

// Goes back to the first sample.
WF_API wf_status wf_audio_rewind(wf_audio_reader *reader);

// All of a file. The `length` in its info is then exact.
WF_API wf_array wf_audio_load(const char *path, const wf_audio_options *options);

typedef struct wf_audio_save_options {
  size_t size;
  wf_dtype dtype;  // of the file's samples: int16, the default, which clips, or float32
} wf_audio_save_options;

// Writes a WAV file of up to 4 GB. A failure leaves `path` as it was. A sample that is not finite
// is a value error, and so is a name that promises another format, such as "a.mp3".
WF_API wf_status wf_audio_save(const char *path, wf_array audio, int64_t sample_rate,
                               const wf_audio_save_options *options);

// `audio` at another rate, as float32, by soxr's high quality. It evaluates `audio` and works on
// the CPU, so it has no gradient.
WF_API wf_array wf_audio_resample(wf_array audio, int64_t from_rate, int64_t to_rate);

#ifdef WF_SUGAR
#define wf_audio_open(...) WF_CALL_1(wf_audio_open, wf_audio_options, __VA_ARGS__, )
#define wf_audio_load(...) WF_CALL_1(wf_audio_load, wf_audio_options, __VA_ARGS__, )
#define wf_audio_save(...) WF_CALL_3(wf_audio_save, wf_audio_save_options, __VA_ARGS__, )
#endif

#endif
