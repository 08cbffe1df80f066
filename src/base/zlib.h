// zlib's stable binary interface, which is declared here so that building needs no zlib.
#pragma once

#include <weft/error.h>

typedef struct wf_zlib_stream {
  const uint8_t *next_in;
  unsigned available_in;
  unsigned long total_in;
  uint8_t *next_out;
  unsigned available_out;
  unsigned long total_out;
  const char *message;
  void *state, *allocate, *release, *opaque;
  int data_type;
  unsigned long checksum, reserved;
} wf_zlib_stream;

#define WF_ZLIB_VERSION "1.2"

enum { WF_ZLIB_OK = 0, WF_ZLIB_STREAM_END = 1, WF_ZLIB_MEMORY_ERROR = -4, WF_ZLIB_STARVED = -5 };

typedef struct wf_zlib {
  int (*start_inflate)(wf_zlib_stream *stream, int window_bits, const char *version, int size);
  int (*inflate)(wf_zlib_stream *stream, int flush);
  int (*reset_inflate)(wf_zlib_stream *stream);
  int (*end_inflate)(wf_zlib_stream *stream);
  int (*start_deflate)(wf_zlib_stream *stream, int level, int method, int window_bits,
                       int memory_level, int strategy, const char *version, int size);
  int (*deflate)(wf_zlib_stream *stream, int flush);
  int (*end_deflate)(wf_zlib_stream *stream);
} wf_zlib;

// The system's loader remembers the library, so asking again costs little.
wf_status wf_zlib_load(wf_zlib *functions);
