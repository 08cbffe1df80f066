// Packing and unpacking through zlib.
#include "io/deflate.h"

#include <stdlib.h>
#include <string.h>

#include "base/zlib.h"
#include "core/error.h"

enum { GZIP_WINDOW = 16 + 15, BARE_WINDOW = -15 };
enum { FIRST_CAPACITY = 1 << 16, LARGEST_PIECE = 1 << 30 };

bool wf_is_gzip(wf_bytes bytes) {
  return bytes.size >= 2 && bytes.data[0] == 0x1f && bytes.data[1] == 0x8b;
}

static size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }

static wf_status zlib_error(int code, const wf_zlib_stream *stream) {
  if (code == WF_ZLIB_MEMORY_ERROR) return wf_out_of_memory();
  if (code == WF_ZLIB_STARVED) return wf_fail(WF_IO_ERROR, "the compressed data is cut short");
  return wf_fail(WF_IO_ERROR, "the compressed data is damaged (%s)",
                 stream->message ? stream->message : "zlib gives no reason");
}

static wf_status run_inflate(const wf_zlib *z, wf_zlib_stream *stream, wf_bytes packed, int window,
                             size_t limit, uint8_t **bytes, size_t *size) {
  const uint8_t *end = packed.data + packed.size;
  stream->next_in = packed.data;
  for (size_t capacity = 0; *size < limit;) {
    if (*size == capacity) {
      capacity = at_most(capacity ? 2 * capacity : FIRST_CAPACITY, limit);
      uint8_t *grown = realloc(*bytes, capacity);
      if (!grown) return wf_out_of_memory();
      *bytes = grown;
    }
    stream->available_in = (unsigned)at_most((size_t)(end - stream->next_in), LARGEST_PIECE);
    stream->next_out = *bytes + *size;
    stream->available_out = (unsigned)at_most(capacity - *size, LARGEST_PIECE);
    int code = z->inflate(stream, 0);
    *size = (size_t)(stream->next_out - *bytes);
    if (code == WF_ZLIB_STREAM_END) {
      // In gzip another member may follow, and so may padding.
      while (stream->next_in < end && *stream->next_in == 0) stream->next_in++;
      if (stream->next_in == end || window == BARE_WINDOW) break;
      code = z->reset_inflate(stream);
    }
    if (code != WF_ZLIB_OK) return zlib_error(code, stream);
  }
  return WF_OK;
}

static wf_source *unpack(wf_bytes packed, int window, size_t limit) {
  wf_zlib z;
  if (wf_zlib_load(&z)) return NULL;
  wf_zlib_stream stream = {0};
  int code = z.start_inflate(&stream, window, WF_ZLIB_VERSION, sizeof stream);
  if (code != WF_ZLIB_OK) {
    zlib_error(code, &stream);
    return NULL;
  }
  uint8_t *bytes = NULL;
  size_t size = 0;
  wf_status status = run_inflate(&z, &stream, packed, window, limit, &bytes, &size);
  z.end_inflate(&stream);
  if (!status) return wf_source_adopt(bytes, size);
  free(bytes);
  return NULL;
}

wf_source *wf_gunzip(wf_bytes packed, size_t limit) { return unpack(packed, GZIP_WINDOW, limit); }
wf_source *wf_inflate(wf_bytes packed, size_t limit) { return unpack(packed, BARE_WINDOW, limit); }

static void run_deflate(const wf_zlib *z, wf_zlib_stream *stream, int flush, wf_text *packed) {
  uint8_t chunk[1 << 14];
  do {
    stream->next_out = chunk;
    stream->available_out = sizeof chunk;
    z->deflate(stream, flush);  // it has no way to fail on a stream that has started
    wf_text_append(packed, chunk, sizeof chunk - stream->available_out);
  } while (stream->available_out == 0);
}

wf_status wf_deflate(const wf_bytes *pieces, size_t count, wf_text *packed) {
  enum { LEVEL = 6, METHOD = 8, MEMORY_LEVEL = 8, FINISH = 4 };
  wf_zlib z;
  if (wf_zlib_load(&z)) return wf_last_status();
  wf_zlib_stream stream = {0};
  int code = z.start_deflate(&stream, LEVEL, METHOD, BARE_WINDOW, MEMORY_LEVEL, 0, WF_ZLIB_VERSION,
                             sizeof stream);
  if (code != WF_ZLIB_OK) return zlib_error(code, &stream);
  for (const wf_bytes *piece = pieces; piece < pieces + count; piece++) {
    for (size_t done = 0; done < piece->size && !packed->failed; done += LARGEST_PIECE) {
      stream.next_in = piece->data + done;
      stream.available_in = (unsigned)at_most(piece->size - done, LARGEST_PIECE);
      run_deflate(&z, &stream, 0, packed);
    }
  }
  run_deflate(&z, &stream, FINISH, packed);
  z.end_deflate(&stream);
  return packed->failed ? wf_out_of_memory() : WF_OK;
}
