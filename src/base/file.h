// Where the bytes of a file format come from and go to.
//
// Failures give only the cause, such as "No such file or directory". A format's entry point adds
// its own name and the path.
#pragma once

#include <stdatomic.h>
#include <weft/error.h>

// A whole file in memory, read-only and aligned to 16 bytes. Arrays that point into it share it.
typedef struct wf_source {
  const uint8_t *bytes;
  size_t size;
  bool is_mapped;
  atomic_size_t references;
} wf_source;

// Reads a small file, or maps a large one, and closes it again. NULL on failure.
wf_source *wf_source_open(const char *path);

wf_source *wf_source_retain(wf_source *source);

// Has the signature of wf_wrap_data's `release`. NULL is allowed.
void wf_source_release(void *source);

// What a source is, if it is something that often stands in for the file that was wanted: "empty",
// "a Git LFS pointer...", "an HTML page...", "a zip archive...". Otherwise NULL.
const char *wf_source_impostor(const wf_source *source);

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
