// Reading an audio file at any place, and libsndfile's callbacks that do so.
#include "media/audio_file.h"

#include <errno.h>
#include <unistd.h>

int64_t wf_audio_file_read(wf_audio_file *file, int64_t offset, void *bytes, int64_t count) {
  int64_t done = 0;
  while (done < count && offset < file->size - done && !file->error) {
    ssize_t more = pread(file->descriptor, (char *)bytes + done, (size_t)(count - done),
                         file->start + offset + done);
    if (more == 0) break;
    if (more > 0) done += more;
    if (more < 0 && errno != EINTR) file->error = errno;
  }
  for (int64_t i = 0; i < file->patch.count; i++) {
    int64_t at = file->patch.offset + i - offset;
    if (at >= 0 && at < done) ((uint8_t *)bytes)[at] = file->patch.bytes[i];
  }
  return done;
}

static int64_t size_of(void *context) { return ((const wf_audio_file *)context)->size; }

// The MP3 decoder learns the size by seeking to the end. No frame is 64 times as large as another.
static int64_t seek(int64_t offset, int whence, void *context) {
  wf_audio_file *file = context;
  int64_t from = whence == SEEK_END ? file->size : whence == SEEK_CUR ? file->place : 0;
  if (offset < -from || offset > INT64_MAX / 128 - from) return -1;
  file->place = from + offset;
  return whence == SEEK_END && file->is_overstated ? 64 * file->place : file->place;
}

static int64_t read_on(void *bytes, int64_t count, void *context) {
  wf_audio_file *file = context;
  int64_t done = wf_audio_file_read(file, file->place, bytes, count);
  file->place += done;
  return done;
}

static int64_t place_in(void *context) { return ((const wf_audio_file *)context)->place; }

const wf_sndfile_io wf_audio_file_io = {size_of, seek, read_on, .tell = place_in};
