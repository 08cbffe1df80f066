// The staging ring. A large upload fills one block while the GPU drains those before it.
#include "backend/cuda/transfer.h"

#include <string.h>

#include "base/util.h"

// Leaves the current block with some room.
static unsigned make_room(wf_staging *staging, wf_cu_stream queue) {
  unsigned result = 0;
  if (staging->used == WF_STAGING_BLOCK_BYTES) {
    int next = (staging->current + 1) % WF_STAGING_BLOCKS;
    result = wf_cu.event_record(staging->blocks[staging->current].drained, queue);
    if (!result && staging->blocks[next].drained) {
      result = wf_cu.event_wait(staging->blocks[next].drained);
    }
    if (result) return result;
    staging->current = next;
    staging->used = 0;
  }
  struct wf_staging_block *block = &staging->blocks[staging->current];
  if (!block->drained) result = wf_cu.event_create(&block->drained, WF_CU_EVENT_DISABLE_TIMING);
  if (!result && !block->memory) {
    result = wf_cu.allocate_pinned(&block->memory, WF_STAGING_BLOCK_BYTES);
  }
  return result;
}

wf_status wf_staging_upload(wf_staging *staging, wf_cu_stream queue, wf_cu_address device,
                            const void *host, size_t bytes) {
  for (size_t done = 0, part; done < bytes; done += part) {
    unsigned result = make_room(staging, queue);
    if (result) return wf_cuda_check(result, "get pinned memory for an upload");
    size_t room = WF_STAGING_BLOCK_BYTES - staging->used;
    char *staged = (char *)staging->blocks[staging->current].memory + staging->used;
    part = bytes - done < room ? bytes - done : room;
    memcpy(staged, (const char *)host + done, part);
    staging->used += (size_t)wf_round_up((int64_t)part, 256);
    result = wf_cu.upload(device + done, staged, part, queue);
    if (result) return wf_cuda_check(result, "copy to the GPU");
  }
  return WF_OK;
}
