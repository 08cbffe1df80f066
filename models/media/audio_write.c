// Writing WAV files. It takes no library, and goes through the same safe rename as other files.
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/util.h"
#include "media/audio.h"

enum { LONGEST_HEADER = 58, PCM_FORMAT = 1, FLOAT_FORMAT = 3 };

typedef struct wave {
  const float *samples;  // interleaved
  int64_t count, channels, rate;
  int width;  // of a sample: 2 bytes for an integer, or 4 for a float
} wave;

static uint8_t *put_number(uint8_t *at, int64_t number, int width) {
  for (int i = 0; i < width; i++) *at++ = (uint8_t)((uint64_t)number >> 8 * i);
  return at;
}

static uint8_t *put_name(uint8_t *at, const char name[4]) {
  for (int i = 0; i < 4; i++) *at++ = (uint8_t)name[i];
  return at;
}

// A format other than integers has an empty extension, and a chunk with its length.
static wf_status write_header(const wf_sink *sink, const wave *sound) {
  bool is_float = sound->width == 4;
  int64_t bytes = sound->count * sound->width, size = is_float ? LONGEST_HEADER : 44;
  uint8_t header[LONGEST_HEADER], *at = header;
  at = put_name(put_number(put_name(at, "RIFF"), size - 8 + bytes, 4), "WAVE");
  at = put_number(put_name(at, "fmt "), is_float ? 18 : 16, 4);
  at = put_number(put_number(at, is_float ? FLOAT_FORMAT : PCM_FORMAT, 2), sound->channels, 2);
  at = put_number(put_number(at, sound->rate, 4), sound->rate * sound->channels * sound->width, 4);
  at = put_number(put_number(at, sound->channels * sound->width, 2), 8 * (int64_t)sound->width, 2);
  if (is_float) {
    at = put_number(put_name(put_number(at, 0, 2), "fact"), 4, 4);
    at = put_number(at, sound->count / sound->channels, 4);
  }
  put_number(put_name(at, "data"), bytes, 4);
  return sink->write(sink->context, header, (size_t)size);
}

static int64_t encoded(float sample, int width) {
  if (width == 2) return lrintf(fminf(fmaxf(sample * 32768, INT16_MIN), INT16_MAX));
  uint32_t bits;
  memcpy(&bits, &sample, sizeof bits);
  return bits;
}

static wf_status write_wave(const wf_sink *sink, const void *context) {
  const wave *sound = context;
  wf_status status = write_header(sink, sound);
  for (int64_t i = 0; i < sound->count && !status;) {
    uint8_t piece[16384], *at = piece;
    while (i < sound->count && at < piece + sizeof piece) {
      at = put_number(at, encoded(sound->samples[i++], sound->width), sound->width);
    }
    status = sink->write(sink->context, piece, (size_t)(at - piece));
  }
  return status;
}

static wf_status check_name(const char *path) {
  static const char *const others[] = {".mp3",  ".flac", ".ogg", ".oga",
                                       ".opus", ".m4a",  ".aac", ".aiff"};
  const char *ending = strrchr(path, '.');
  for (size_t i = 0; ending && i < WF_COUNT_OF(others); i++) {
    if (strcasecmp(ending, others[i]) != 0) continue;
    return wf_fail(WF_VALUE_ERROR, "only WAV is written, so end the name in .wav");
  }
  return WF_OK;
}

static wf_status save(const char *path, wf_array audio, int64_t rate, wf_dtype dtype) {
  if (dtype != WF_INT16 && dtype != WF_FLOAT32) {
    return wf_fail(WF_TYPE_ERROR, "the dtype must be int16 or float32");
  }
  wave sound = {.count = wf_size(audio), .rate = rate, .width = dtype == WF_INT16 ? 2 : 4};
  sound.channels = wf_ndim(audio) == 1 ? 1 : wf_dim(audio, 0);
  if (sound.count > (UINT32_MAX - LONGEST_HEADER) / sound.width) {
    return wf_fail(WF_VALUE_ERROR, "a WAV file holds at most 4 GB");
  }
  if (check_name(path)) return wf_last_status();
  WF_SCOPE;
  if (sound.count && !(sound.samples = wf_data(wf_audio_interleave(audio), WF_FLOAT32))) {
    return wf_last_status();
  }
  for (int64_t i = 0; i < sound.count; i++) {
    if (!isfinite(sound.samples[i])) return wf_fail(WF_VALUE_ERROR, "a sample is not finite");
  }
  return wf_replace_file(path, write_wave, &sound);
}

wf_status(wf_audio_save)(const char *path, wf_array audio, int64_t sample_rate,
                         const wf_audio_save_options *options) {
  wf_audio_save_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!path) return wf_fail(WF_VALUE_ERROR, "[audio_save] the path is NULL");
  if (wf_check_audio("audio_save", audio) || wf_check_sample_rate("audio_save", sample_rate)) {
    return wf_last_status();
  }
  wf_status status = save(path, audio, sample_rate, given.dtype ?: WF_INT16);
  return status ? wf_fail(status, "[audio_save] %s: %s", path, wf_last_error()) : WF_OK;
}
