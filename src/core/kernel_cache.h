// Turns kernel sources into loaded kernels, compiling each once: per process, and where there is a
// disk cache (core/disk_cache.h), per machine.
#pragma once

#include <weft/error.h>

#include "base/text.h"
#include "base/vector.h"

// A kernel that was asked for. It lives as long as its cache.
typedef struct wf_cached_kernel {
  void *handle;  // what `load` gave; NULL until then
  struct wf_cached_kernel *next;
  uint64_t hash;
  bool pending;
  char source[];
} wf_cached_kernel;

// A back end sets the first five members and leaves the rest zero. One thread uses it at a time.
typedef struct wf_kernel_cache {
  // All that a binary depends on besides its source: the compiler's version, target and options.
  const char *identity;
  // Appends the binary for `source`. Several threads call it at once.
  wf_status (*compile)(void *context, const char *source, wf_text *binary);
  // Loads a binary, on the thread that called wf_kernel_cache_build unless `loads_in_parallel`.
  wf_status (*load)(void *context, const char *source, const wf_text *binary, void **handle);
  void *context;
  bool loads_in_parallel;  // which suits a driver that compiles the binary once more

  wf_cached_kernel **buckets;
  size_t bucket_count, count;
  WF_VECTOR(wf_cached_kernel *) pending;
} wf_kernel_cache;

// Finds the kernel with this source, or notes it for the next build. NULL if memory ran out.
wf_cached_kernel *wf_kernel_cache_request(wf_kernel_cache *cache, const char *source);

// Gives a handle to every kernel requested since the last build, compiling in parallel. After a
// failure, a kernel that is left without one must be requested again.
wf_status wf_kernel_cache_build(wf_kernel_cache *cache);

// Frees the cache's own memory. The handles are the back end's.
void wf_kernel_cache_free(wf_kernel_cache *cache);
