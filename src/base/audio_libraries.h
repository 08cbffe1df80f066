// The stable binary interfaces of libsndfile and soxr, declared here so that building needs
// neither.
#pragma once

#include <weft/error.h>

// Each is libsndfile's constant of the same name.
enum {
  WF_SFM_READ = 0x10,
  WF_SF_ERR_UNRECOGNISED_FORMAT = 1,
  WF_SF_FORMAT_OGG = 0x200000,
  WF_SF_FORMAT_MPEG = 0x230000,
  WF_SF_FORMAT_TYPEMASK = 0x0FFF0000,
};

typedef struct wf_sndfile_info {
  int64_t frames;  // INT64_MAX if that is not known
  int sample_rate, channels, format, sections, is_seekable;
} wf_sndfile_info;

typedef struct wf_sndfile_io {
  int64_t (*size)(void *context);
  int64_t (*seek)(int64_t offset, int whence, void *context);
  int64_t (*read)(void *bytes, int64_t count, void *context);
  int64_t (*write)(const void *bytes, int64_t count, void *context);
  int64_t (*tell)(void *context);
} wf_sndfile_io;

typedef struct wf_sndfile {
  void *(*open)(int descriptor, int mode, wf_sndfile_info *info, int closes_descriptor);
  void *(*open_io)(const wf_sndfile_io *io, int mode, wf_sndfile_info *info, void *context);
  int64_t (*read)(void *file, float *interleaved, int64_t frames);
  int (*close)(void *file);

  // With NULL, these tell of the latest `open` on any thread.
  int (*error)(void *file);
  const char *(*message)(void *file);
} wf_sndfile;

// Its errors are strings. With no specifications, it takes interleaved floats at high quality.
typedef struct wf_soxr {
  void *(*create)(double from, double to, unsigned channels, const char **error, const void *io,
                  const void *quality, const void *runtime);
  const char *(*process)(void *resampler, const void *input, size_t count, size_t *taken,
                         void *output, size_t room, size_t *made);
  void (*destroy)(void *resampler);
} wf_soxr;

wf_status wf_sndfile_load(wf_sndfile *functions);
wf_status wf_soxr_load(wf_soxr *functions);
