// Unpacking gzip through zlib's stable binary interface, which is declared here so that building
// needs no zlib.
#include "io/gzip.h"

#include <stdlib.h>

#include "base/library.h"
#include "base/util.h"

typedef struct zlib_stream {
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
} zlib_stream;

enum { ZLIB_OK = 0, ZLIB_STREAM_END = 1, ZLIB_MEMORY_ERROR = -4, ZLIB_STARVED = -5 };
enum { GZIP_WINDOW_BITS = 16 + 15, FIRST_CAPACITY = 1 << 16, LARGEST_PIECE = 1 << 30 };

typedef struct zlib {
  int (*start)(zlib_stream *stream, int window_bits, const char *version, int stream_size);
  int (*inflate)(zlib_stream *stream, int flush);
  int (*reset)(zlib_stream *stream);
  int (*end)(zlib_stream *stream);
} zlib;

// The system's loader remembers the library, so looking it up for each file costs little.
static wf_status load_zlib(zlib *functions) {
  static const char *const files[] = {"libz.so.1", "libz.1.dylib", NULL};
  static const wf_symbol symbols[] = {{"inflateInit2_", offsetof(zlib, start)},
                                      {"inflate", offsetof(zlib, inflate)},
                                      {"inflateReset", offsetof(zlib, reset)},
                                      {"inflateEnd", offsetof(zlib, end)}};
  static const wf_library library = {.title = "zlib",
                                     .remedy = "install zlib1g, or unpack the file with gunzip",
                                     .files = files,
                                     .symbols = symbols,
                                     .symbol_count = WF_COUNT_OF(symbols)};
  if (!wf_library_load(&library, functions)) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "%s", wf_last_error());
}

bool wf_is_gzip(const wf_source *source) {
  return source->size >= 2 && source->bytes[0] == 0x1f && source->bytes[1] == 0x8b;
}

static size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }

static wf_status zlib_error(int code, const zlib_stream *stream) {
  if (code == ZLIB_MEMORY_ERROR) return wf_fail(WF_MEMORY_ERROR, "out of memory");
  if (code == ZLIB_STARVED) return wf_fail(WF_IO_ERROR, "the gzip data is cut short");
  return wf_fail(WF_IO_ERROR, "the gzip data is damaged (%s)",
                 stream->message ? stream->message : "zlib gives no reason");
}

static wf_status unpack(const zlib *z, zlib_stream *stream, const wf_source *source, size_t limit,
                        uint8_t **bytes, size_t *size) {
  const uint8_t *end = source->bytes + source->size;
  stream->next_in = source->bytes;
  for (size_t capacity = 0; *size < limit;) {
    if (*size == capacity) {
      capacity = at_most(capacity ? 2 * capacity : FIRST_CAPACITY, limit);
      uint8_t *grown = realloc(*bytes, capacity);
      if (!grown) return wf_fail(WF_MEMORY_ERROR, "out of memory");
      *bytes = grown;
    }
    stream->available_in = (unsigned)at_most((size_t)(end - stream->next_in), LARGEST_PIECE);
    stream->next_out = *bytes + *size;
    stream->available_out = (unsigned)at_most(capacity - *size, LARGEST_PIECE);
    int code = z->inflate(stream, 0);
    *size = (size_t)(stream->next_out - *bytes);
    if (code == ZLIB_STREAM_END) {
      // Another member may follow, and so may padding.
      while (stream->next_in < end && *stream->next_in == 0) stream->next_in++;
      if (stream->next_in == end) break;
      code = z->reset(stream);
    }
    if (code != ZLIB_OK) return zlib_error(code, stream);
  }
  return WF_OK;
}

wf_status wf_gunzip(const wf_source *source, size_t limit, uint8_t **bytes, size_t *size) {
  *bytes = NULL;
  *size = 0;
  zlib z;
  wf_status status = load_zlib(&z);
  if (status) return status;
  zlib_stream stream = {0};
  int code = z.start(&stream, GZIP_WINDOW_BITS, "1.2", sizeof stream);
  if (code != ZLIB_OK) return zlib_error(code, &stream);
  status = unpack(&z, &stream, source, limit, bytes, size);
  z.end(&stream);
  return status;
}
