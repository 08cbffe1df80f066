// The one thread pool. Workers spin briefly and then sleep; a child of fork starts its own.
#pragma once

#include <stdint.h>

// How many threads share parallel work, the caller included: WEFT_THREADS, or else what the CPU
// affinity and quota allow. It never changes.
int wf_thread_count(void);

// `thread` is below wf_thread_count() and differs between the tasks of one call that run at once.
typedef void (*wf_task)(void *context, int64_t index, int thread);

// Runs task(context, index, thread) for each index below `count`, and returns when all are done.
// It cannot fail: when the pool is busy or has no workers, the caller does the work.
void wf_parallel_for(int64_t count, wf_task task, void *context);
