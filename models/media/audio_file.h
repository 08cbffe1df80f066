// The bytes of a regular audio file, for Weft and for libsndfile. Both take a read that fails for
// the file's end, so the failure is kept here, and has the last word.
#pragma once

#include "base/audio_libraries.h"

typedef struct wf_audio_file {
  int descriptor;
  int64_t start, size;  // of the bytes that count; offsets begin there
  int error;            // the errno of the first read that failed, or 0

  // Bytes that are read in place of the file's own.
  struct {
    int64_t offset, count;
    uint8_t bytes[32];
  } patch;

  int64_t place;       // that libsndfile has come to
  bool is_overstated;  // it is told a size so large that no length estimated from it is too small
} wf_audio_file;

// Gives how many of `count` bytes there were.
int64_t wf_audio_file_read(wf_audio_file *file, int64_t offset, void *bytes, int64_t count);

// Its context is a wf_audio_file.
extern const wf_sndfile_io wf_audio_file_io;
