// Reading audio files: libsndfile decodes a block, its channels are mixed, and soxr resamples it.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/result.h"
#include "base/system_error.h"
#include "base/util.h"
#include "base/vector.h"
#include "common/failure.h"
#include "common/problem.h"
#include "media/audio.h"
#include "media/audio_container.h"
#include "media/resampler.h"

enum { BLOCK = 4096 };

struct wf_audio_reader {
  char *path;
  wf_audio_options options;
  wf_audio_info info;
  wf_problem problem;

  wf_audio_file file;  // of a pipe, only the descriptor is used
  wf_sndfile library;
  void *decoder;
  wf_resampler resampler;

  // Counts of samples for each channel, at the file's rate. `promised` may be 0.
  int64_t promised, decoded;
  bool has_ended;

  // Those from `next` up to `filled` have yet to be given out.
  float *block;
  size_t next, filled;
};

static wf_status cut_short(void) {
  return wf_fail(WF_IO_ERROR, "the file is cut short, as by a copy or a download that stopped");
}

static wf_status open_file(wf_audio_reader *reader) {
  struct stat status;
  wf_audio_file *file = &reader->file;
  file->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC);
  if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
    return wf_system_failure(errno);
  if (S_ISFIFO(status.st_mode)) return WF_OK;
  if (!S_ISREG(status.st_mode)) {
    return wf_fail(WF_IO_ERROR, "it is a %s", S_ISDIR(status.st_mode) ? "folder" : "device");
  }
  reader->info.can_rewind = true;
  if (status.st_size == 0) return wf_fail(WF_IO_ERROR, "the file is empty");
  file->size = status.st_size;
  wf_container_skip_tags(file);
  wf_container_state state = wf_container_inspect(file);
  if (state == WF_CONTAINER_JOINED) {
    return wf_fail(WF_IO_ERROR,
                   "it is several files end to end, and libsndfile would read only the first; "
                   "convert it, as with `ffmpeg -i FILE sound.wav`");
  }
  if (state == WF_CONTAINER_WHOLE || reader->options.allow_cut) return WF_OK;
  if (state == WF_CONTAINER_CUT) return cut_short();
  return wf_fail(WF_IO_ERROR, "the file is damaged: an Ogg page is spoiled or missing");
}

// libsndfile closes a descriptor that it fails to open, whatever it is told, so it gets its own.
static wf_status open_decoder(wf_audio_reader *reader, bool overstates, wf_sndfile_info *format) {
  static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
  bool is_pipe = !reader->info.can_rewind;
  int copy = is_pipe ? fcntl(reader->file.descriptor, F_DUPFD_CLOEXEC, 0) : 0;
  if (copy < 0) return wf_system_failure(errno);
  reader->file.place = 0;
  reader->file.is_overstated = overstates;
  pthread_mutex_lock(&opening);
  reader->decoder =
      is_pipe ? reader->library.open(copy, WF_SFM_READ, format, true)
              : reader->library.open_io(&wf_audio_file_io, WF_SFM_READ, format, &reader->file);
  int error = reader->decoder ? 0 : reader->library.error(NULL);
  if (!reader->decoder) {
    wf_fail(WF_IO_ERROR, "the file is damaged or cut short (%s)", reader->library.message(NULL));
  }
  pthread_mutex_unlock(&opening);
  if (reader->decoder) return WF_OK;
  if (is_pipe) {
    return wf_fail(WF_IO_ERROR, "the pipe carries no WAV; save another format as a file first");
  }
  bool is_unknown =
      error == WF_SF_ERR_UNRECOGNISED_FORMAT || wf_container_foreign_kind(&reader->file);
  return is_unknown ? wf_container_explain(&reader->file) : WF_IO_ERROR;
}

static wf_status describe(wf_audio_reader *reader, const wf_sndfile_info *format) {
  wf_audio_info *info = &reader->info;
  if (format->sample_rate < WF_LEAST_SAMPLE_RATE || format->sample_rate > WF_GREATEST_SAMPLE_RATE) {
    return wf_fail(WF_IO_ERROR, "its sample rate of %d Hz is not from %d to %d",
                   format->sample_rate, WF_LEAST_SAMPLE_RATE, WF_GREATEST_SAMPLE_RATE);
  }
  info->file_sample_rate = format->sample_rate;
  info->file_channels = format->channels;
  info->sample_rate = reader->options.sample_rate ?: format->sample_rate;
  info->channels = reader->options.mono ? 1 : format->channels;

  bool has_length = info->can_rewind && format->frames < (int64_t)1 << 48;
  int64_t length = has_length ? format->frames : 0;
  info->length = wf_resampled_length(length, info->file_sample_rate, info->sample_rate);
  int kind = format->format & WF_SF_FORMAT_TYPEMASK;
  bool is_estimate =
      kind == WF_SF_FORMAT_MPEG && has_length && !wf_mpeg_states_length(&reader->file);
  reader->promised = is_estimate || kind == WF_SF_FORMAT_OGG ? 0 : length;
  if (!is_estimate) return WF_OK;
  reader->library.close(reader->decoder);
  reader->decoder = NULL;
  return open_decoder(reader, true, &(wf_sndfile_info){0});
}

static void mix_channels(wf_audio_reader *reader) {
  size_t channels = (size_t)reader->info.file_channels;
  for (size_t i = 0; i < reader->filled; i++) {
    double sum = 0;
    for (size_t c = 0; c < channels; c++) sum += reader->block[i * channels + c];
    reader->block[i] = (float)(sum / (double)channels);
  }
}

static wf_status check_end(const wf_audio_reader *reader, bool has_failed) {
  double seconds = (double)reader->decoded / (double)reader->info.file_sample_rate;
  if (reader->options.allow_cut && reader->decoded) return WF_OK;
  if (reader->decoded < reader->promised || (has_failed && !reader->promised)) {
    return wf_fail(WF_IO_ERROR, "the file is cut short or damaged after %.2f seconds", seconds);
  }
  return reader->decoded ? WF_OK : wf_fail(WF_IO_ERROR, "the file holds no samples");
}

static wf_status decode_block(wf_audio_reader *reader) {
  int64_t count = wf_max64(reader->library.read(reader->decoder, reader->block, BLOCK), 0);
  if (reader->file.error) return wf_system_failure(reader->file.error);
  bool has_failed = reader->library.error(reader->decoder), is_finite = true;
  for (int64_t i = 0; i < count * reader->info.file_channels; i++) {
    is_finite &= isfinite(reader->block[i]) != 0;
  }
  if (!is_finite) return wf_fail(WF_IO_ERROR, "the file holds samples that are not finite");
  reader->next = 0;
  reader->filled = (size_t)count;
  reader->decoded += count;
  if (reader->info.channels != reader->info.file_channels) mix_channels(reader);
  reader->has_ended = count == 0 || has_failed;
  return reader->has_ended ? check_end(reader, has_failed) : WF_OK;
}

static void stop(wf_audio_reader *reader) {
  if (reader->decoder) reader->library.close(reader->decoder);
  wf_resampler_free(&reader->resampler);
  free(reader->block);
  reader->decoder = reader->block = NULL;
}

// It decodes the first block too, so that a file with no samples fails now.
static wf_status start(wf_audio_reader *reader) {
  const wf_audio_info *info = &reader->info;
  wf_sndfile_info format = {0};
  if (open_decoder(reader, false, &format) || describe(reader, &format)) return wf_last_status();
  reader->block = malloc(BLOCK * (size_t)format.channels * sizeof(float));
  if (!reader->block) return wf_no_memory();
  if (info->sample_rate != info->file_sample_rate &&
      wf_resampler_start(&reader->resampler, format.sample_rate, info->sample_rate,
                         info->channels)) {
    return wf_last_status();
  }
  reader->decoded = 0;
  return decode_block(reader);
}

// Makes the latest failure the reader's own, for good. After a read that failed, any other is only
// its symptom.
static wf_status fail(wf_audio_reader *reader) {
  if (reader->file.error) wf_system_failure(reader->file.error);
  wf_problem_note(&reader->problem, wf_last_status(), "[audio] %.500s: %s", reader->path,
                  wf_last_error());
  return wf_problem_raise(&reader->problem);
}

wf_audio_reader *(wf_audio_open)(const char *path, const wf_audio_options *options) {
  wf_audio_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!path) wf_fail(WF_VALUE_ERROR, "[audio] the path is NULL");
  if (!path || (given.sample_rate && wf_check_sample_rate("audio", given.sample_rate))) return NULL;
  wf_audio_reader *reader = calloc(1, sizeof *reader);
  if (reader) reader->path = strdup(path);
  if (!reader || !reader->path) {
    free(reader);
    wf_out_of_memory("audio");
    return NULL;
  }
  reader->options = given;
  if (open_file(reader) || wf_sndfile_load(&reader->library) || start(reader)) {
    fail(reader);
    wf_audio_close(reader);
    return NULL;
  }
  wf_copy_result(given.info, &reader->info, sizeof reader->info);
  return reader;
}

void wf_audio_close(wf_audio_reader *reader) {
  if (!reader) return;
  stop(reader);
  if (reader->file.descriptor >= 0) close(reader->file.descriptor);
  free(reader->path);
  free(reader);
}

wf_status wf_audio_rewind(wf_audio_reader *reader) {
  if (!reader) return wf_missing("audio_rewind", "reader");
  if (wf_problem_raise(&reader->problem)) return wf_last_status();
  if (!reader->info.can_rewind) {
    return wf_fail(WF_IO_ERROR, "[audio] %s: a pipe cannot be read again", reader->path);
  }
  stop(reader);
  return start(reader) ? fail(reader) : WF_OK;
}

// Writes some of `*room` samples, and sets that to how many. None means the end.
static wf_status produce(wf_audio_reader *reader, float *output, size_t *room) {
  size_t channels = (size_t)reader->info.channels;
  for (;;) {
    if (reader->next == reader->filled && !reader->has_ended && decode_block(reader)) {
      return wf_last_status();
    }
    const float *input = reader->block + reader->next * channels;
    size_t count = reader->filled - reader->next, made = *room;
    bool is_drained = count == 0;
    if (!reader->resampler.state) {
      made = count = count < made ? count : made;
      memcpy(output, input, count * channels * sizeof *output);
    } else if (wf_resampler_run(&reader->resampler, count ? input : NULL, &count, output, &made)) {
      return wf_last_status();
    }
    reader->next += count;
    if (!made && !is_drained) continue;
    *room = made;
    return WF_OK;
  }
}

// The memory grows with what is found, since neither `count` nor a header can be trusted with it.
wf_array wf_audio_read(wf_audio_reader *reader, int64_t count) {
  if (!reader) wf_missing("audio_read", "reader");
  if (!reader || wf_problem_raise(&reader->problem)) return wf_last_error_array();
  if (count < 1) return wf_error_array(WF_VALUE_ERROR, "[audio_read] the count must be above 0");
  size_t channels = (size_t)reader->info.channels, done = 0;
  WF_VECTOR(float) samples = {0};
  for (size_t room = 1; room && (int64_t)done < count; done += room) {
    room = (size_t)wf_min64(count - (int64_t)done, BLOCK);
    bool has_room = WF_RESERVE(&samples, (done + room) * channels);
    if (has_room ? produce(reader, samples.items + done * channels, &room) : wf_no_memory()) {
      free(samples.items);
      fail(reader);
      return wf_last_error_array();
    }
  }
  return wf_audio_adopt(samples.items, (int64_t)done, reader->options.mono ? 0 : (int64_t)channels);
}

wf_array(wf_audio_load)(const char *path, const wf_audio_options *options) {
  wf_audio_reader *reader = (wf_audio_open)(path, options);
  wf_array audio = wf_audio_read(reader, INT64_MAX);
  if (!wf_failed(audio)) {
    reader->info.length = wf_dim(audio, -1);
    wf_copy_result(reader->options.info, &reader->info, sizeof reader->info);
  }
  wf_audio_close(reader);
  return audio;
}
