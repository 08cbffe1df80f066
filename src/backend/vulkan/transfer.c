// Moves data through the batches' staging memory, in pieces that keep it small.
#include "backend/vulkan/transfer.h"

#include <string.h>

enum { PIECE_BYTES = 4 << 20 };

static size_t first_piece(size_t bytes) { return bytes < PIECE_BYTES ? bytes : PIECE_BYTES; }

wf_status wf_vulkan_upload(wf_vulkan_device *device, void *memory, const void *host, size_t bytes) {
  wf_status status = WF_OK;
  for (size_t done = 0; done < bytes && status == WF_OK; done += PIECE_BYTES) {
    VkBufferCopy region = {.size = first_piece(bytes - done)};
    VkBuffer buffer = wf_vulkan_locate(device, (char *)memory + done, &region.dstOffset);
    wf_vulkan_batch *batch = NULL;
    status = wf_vulkan_begin(device, region.size, &batch);
    if (status != WF_OK) break;
    memcpy(batch->staging.mapped, (const char *)host + done, region.size);
    wf_vulkan_copy(batch, batch->staging.handle, buffer, region);
    status = wf_vulkan_submit(device, batch);
    wf_vulkan_release(device, batch);
  }
  return status;
}

wf_status wf_vulkan_download(wf_vulkan_device *device, void *host, const void *memory,
                             size_t bytes) {
  wf_status status = WF_OK;
  for (size_t done = 0; done < bytes && status == WF_OK; done += PIECE_BYTES) {
    VkBufferCopy region = {.size = first_piece(bytes - done)};
    VkBuffer buffer = wf_vulkan_locate(device, (const char *)memory + done, &region.srcOffset);
    wf_vulkan_batch *batch = NULL;
    status = wf_vulkan_begin(device, region.size, &batch);
    if (status != WF_OK) break;
    wf_vulkan_copy(batch, buffer, batch->staging.handle, region);
    status = wf_vulkan_submit(device, batch);
    if (status == WF_OK) {
      status = wf_vulkan_check(wf_vulkan_reach(device, batch->end, true), "copy from the device");
    }
    if (status == WF_OK) memcpy((char *)host + done, batch->staging.mapped, region.size);
    wf_vulkan_release(device, batch);
  }
  return status;
}
