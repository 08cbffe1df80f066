// Uploads through a ring of pinned memory, so that the caller need not wait for the queue.
#pragma once

#include "backend/cuda/driver.h"

enum { WF_STAGING_BLOCKS = 4, WF_STAGING_BLOCK_BYTES = 2 << 20 };

// Starts as {0}. Blocks are made at first use and filled in turn.
typedef struct wf_staging {
  struct wf_staging_block {
    void *memory;
    wf_cu_event drained;  // follows the last copy out of the block
  } blocks[WF_STAGING_BLOCKS];
  int current;
  size_t used;  // of the current block
} wf_staging;

// Queues a copy; `host` may change once it returns. It waits only when the ring is full.
wf_status wf_staging_upload(wf_staging *staging, wf_cu_stream queue, wf_cu_address device,
                            const void *host, size_t bytes);
