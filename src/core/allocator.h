// A device's memory, cached by size: fresh allocations cost page faults on the host and driver
// calls on a GPU. It also keeps the figures and limits of weft/memory.h.
#pragma once

#include <weft/memory.h>

#include "core/backend.h"

typedef struct wf_allocation {
  void *memory;
  wf_context *context;
  int64_t bytes;
  struct wf_allocation *next;  // while it is cached
} wf_allocation;

// Holds an allocator's state, so that a context needs no allocation that could fail.
enum { WF_SIZE_CLASSES = 1024 };
struct wf_allocator {
  wf_allocation *cached[WF_SIZE_CLASSES];
  uint64_t last_used[WF_SIZE_CLASSES], clock;
  wf_memory_usage usage;
};

// Gives `context` that allocator, with limits that suit its memory.
void wf_allocator_init(wf_context *context, wf_allocator *allocator);

// At least `bytes` of the device's memory, or NULL after recording the failure.
wf_allocation *wf_allocate(wf_context *context, size_t bytes);
void wf_deallocate(wf_allocation *block);

// Locks all allocators, so that a caller may read or set `usage`.
void wf_lock_allocators(void);
void wf_unlock_allocators(void);

// Gives cached memory back until at most `bytes` are left.
void wf_trim_cache(wf_context *context, int64_t bytes);
