// Where the bytes of a file format come from and go to.
//
// Failures give only the cause, such as "No such file or directory". A format's entry point adds
// its own name and the path.
#pragma once

#include <stdatomic.h>
#include <weft/error.h>

// Bytes that something else owns.
typedef struct wf_bytes {
  const uint8_t *data;
  size_t size;
} wf_bytes;

// A whole file in memory, read-only and aligned to 16 bytes. Arrays that point into it share it.
typedef struct wf_source {
  wf_bytes bytes;
  bool is_mapped;
  atomic_size_t references;
} wf_source;

// Reads a small file, or maps a large one, and closes it again. NULL on failure.
wf_source *wf_source_open(const char *path);

// Takes over memory from malloc, which it frees if it fails.
wf_source *wf_source_adopt(void *data, size_t size);

wf_source *wf_source_retain(wf_source *source);

// Has the signature of wf_wrap_data's `release`. NULL is allowed.
void wf_source_release(void *source);

// Lets the memory behind some of a mapped file's bytes go. They are read again if they are needed.
void wf_source_evict(const wf_source *source, wf_bytes bytes);

// What a file is, if it is something that often stands in for the file that was wanted: "empty",
// "a Git LFS pointer...", "an HTML page...", "a zip archive...". Otherwise NULL.
const char *wf_impostor(wf_bytes bytes);

// Takes bytes in order. `write` takes all of them or fails through wf_fail.
typedef struct wf_sink {
  wf_status (*write)(void *context, const void *bytes, size_t size);
  void *context;
} wf_sink;

typedef wf_status (*wf_producer)(const wf_sink *sink, const void *context);

// Makes `path` hold what `produce` writes, or else leaves it as it was: the bytes go to a new file
// beside it, which is flushed to disk and renamed. A symbolic link is followed, and an old file's
// permissions are kept. A device or a pipe is written to directly.
wf_status wf_replace_file(const char *path, wf_producer produce, const void *context);
