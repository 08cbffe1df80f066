// How much memory arrays take on a device, and limits on it.
#ifndef WEFT_MEMORY_H
#define WEFT_MEMORY_H

#include <weft/device.h>

// In bytes. The CPU's figures include the host copies of arrays that a GPU computed.
typedef struct wf_memory_usage {
  size_t size;
  int64_t active;       // held by arrays and by running evals
  int64_t peak;         // the most that was active since the start, or since the last reset
  int64_t cached;       // freed, and kept for reuse
  int64_t limit;        // on active plus cached; an allocation past it is a memory error
  int64_t cache_limit;  // on cached
} wf_memory_usage;

// Fills `usage`, whose `size` the caller has set.
WF_API wf_status wf_get_memory_usage(wf_device device, wf_memory_usage *usage);

WF_API wf_status wf_set_memory_limit(wf_device device, int64_t bytes);
WF_API wf_status wf_set_cache_limit(wf_device device, int64_t bytes);
WF_API wf_status wf_reset_peak_memory(wf_device device);

// Gives cached memory back to the system, on every device. Plans stay, so a loop may call it.
WF_API void wf_free_cached_memory(void);

// The same, and forgets cached plans.
WF_API void wf_clear_caches(void);

#endif
