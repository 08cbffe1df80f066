// How many processors this process may use, how many threads its user asks for, and their cache.
#pragma once

#include <stdint.h>

enum { WF_MAX_THREADS = 1024 };

// What the CPU affinity and the control groups' quotas allow; at least 1.
int wf_usable_processors(void);

// The size of the L2 cache, or 0 where the system does not say.
int64_t wf_core_cache_bytes(void);

// WEFT_THREADS: 0 if it is unset or empty, and -1 unless it is a number from 1 to WF_MAX_THREADS.
int wf_requested_threads(void);

// The size from which an array will have left the caches by the time that it is read again.
int64_t wf_uncacheable_bytes(void);

// From one thread's `bytes` of scratch to the next thread's. A processor fetches far past what it
// reads, and would keep taking a neighbour's lines away, so they lie some kilobytes apart.
int64_t wf_scratch_stride(int64_t bytes);
