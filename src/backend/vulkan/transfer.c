// Moves data directly where the device's memory is mapped, and otherwise through batches, in pieces
// of which the host fills or empties one while the device copies another.
#include <string.h>

#include "backend/vulkan/device.h"
#include "base/util.h"

enum { PIECE_BYTES = 4 << 20, LEAST_STAGING_BYTES = 64 << 10 };

static size_t first_piece(size_t bytes) { return bytes < PIECE_BYTES ? bytes : PIECE_BYTES; }

static bool overlap(const wf_vulkan_span *a, const wf_vulkan_span *b) {
  return a->address < b->address + b->size && b->address < a->address + a->size;
}

static VkResult record_uploads(const wf_vulkan_device *device) {
  const wf_vulkan_uploads *waiting = &device->uploads;
  VkResult result = wf_vulkan_begin(device, waiting->batch, false);
  if (result != VK_SUCCESS) return result;
  for (int i = 0; i < waiting->count; i++) {
    wf_vulkan_span from = waiting->batch->staging;
    from.offset += waiting->list[i].staged_at;
    wf_vulkan_copy(waiting->batch, &from, &waiting->list[i].to);
  }
  return wf_vulkan_end(device, waiting->batch);
}

// The caller holds the uploads' lock.
static wf_status submit(wf_vulkan_device *device, wf_vulkan_batch *run) {
  wf_vulkan_uploads *waiting = &device->uploads;
  VkCommandBuffer commands[2];
  uint32_t count = 0;
  if (waiting->batch) {
    VkResult result = record_uploads(device);
    if (result != VK_SUCCESS) return wf_vulkan_check(result, "record commands");
    commands[count++] = waiting->batch->commands;
  }
  if (run) commands[count++] = run->commands;
  if (count == 0) return WF_OK;
  uint64_t end = 0;
  VkResult result = wf_vulkan_submit(device, &device->work, commands, count, &end);
  if (result != VK_SUCCESS) return wf_vulkan_check(result, "submit commands");
  if (run) run->end = end;
  if (waiting->batch) {
    waiting->batch->end = end;
    wf_vulkan_release(waiting->batch);
  }
  waiting->batch = NULL;
  waiting->used = 0;
  waiting->count = 0;
  return WF_OK;
}

wf_status wf_vulkan_submit_work(wf_vulkan_device *device, wf_vulkan_batch *run) {
  pthread_mutex_lock(&device->uploads.lock);
  wf_status status = submit(device, run);
  pthread_mutex_unlock(&device->uploads.lock);
  return status;
}

void wf_vulkan_cancel_uploads(wf_vulkan_device *device, const wf_vulkan_span *freed) {
  wf_vulkan_uploads *waiting = &device->uploads;
  pthread_mutex_lock(&waiting->lock);
  for (int i = waiting->count - 1; i >= 0; i--) {
    if (overlap(&waiting->list[i].to, freed)) waiting->list[i] = waiting->list[--waiting->count];
  }
  pthread_mutex_unlock(&waiting->lock);
}

static bool can_join(const wf_vulkan_uploads *waiting, const wf_vulkan_span *to) {
  if (!waiting->batch) return true;
  for (int i = 0; i < waiting->count; i++) {
    if (overlap(&waiting->list[i].to, to)) return false;
  }
  return waiting->count < (int)WF_COUNT_OF(waiting->list) &&
         waiting->used + to->size <= waiting->batch->staging.size;
}

static wf_status upload_piece(wf_vulkan_device *device, wf_vulkan_span to, const char *host) {
  wf_vulkan_uploads *waiting = &device->uploads;
  wf_status status = can_join(waiting, &to) ? WF_OK : submit(device, NULL);
  if (status != WF_OK) return status;
  // While runs are queued, the memory may still hold an array of theirs.
  bool is_idle =
      wf_vulkan_reach(device, &device->work, device->work.submitted, false) == VK_SUCCESS;
  if (is_idle && to.mapped) {
    memcpy(to.mapped, host, to.size);
    return WF_OK;
  }
  if (!waiting->batch) {
    size_t bytes = to.size < LEAST_STAGING_BYTES ? LEAST_STAGING_BYTES : to.size;
    status = wf_vulkan_take_batch(device, &device->upload_batches, 0, bytes, &waiting->batch);
    if (status != WF_OK) return status;
  }
  memcpy(waiting->batch->staging.mapped + waiting->used, host, to.size);
  waiting->list[waiting->count++] = (struct wf_vulkan_upload){to, waiting->used};
  waiting->used += (size_t)wf_round_up((int64_t)to.size, 256);
  return WF_OK;
}

wf_status wf_vulkan_upload(wf_vulkan_device *device, void *memory, const void *host, size_t bytes) {
  wf_status status = WF_OK;
  pthread_mutex_lock(&device->uploads.lock);
  for (size_t done = 0; done < bytes && status == WF_OK; done += PIECE_BYTES) {
    wf_vulkan_span to = wf_vulkan_locate(device, (char *)memory + done, first_piece(bytes - done));
    status = upload_piece(device, to, (const char *)host + done);
  }
  pthread_mutex_unlock(&device->uploads.lock);
  return status;
}

// Queues a copy of the first piece of `bytes` into a new batch. Gives NULL if that fails.
static wf_vulkan_batch *start_read(wf_vulkan_device *device, const char *memory, size_t bytes) {
  wf_vulkan_span from = wf_vulkan_locate(device, memory, first_piece(bytes));
  wf_vulkan_batch *batch = NULL;
  if (wf_vulkan_take_batch(device, &device->read_batches, 0, from.size, &batch)) return NULL;
  wf_vulkan_span to = batch->staging;
  to.size = from.size;
  VkResult result = wf_vulkan_begin(device, batch, false);
  if (result == VK_SUCCESS) {
    wf_vulkan_copy(batch, &from, &to);
    result = wf_vulkan_end(device, batch);
  }
  if (result == VK_SUCCESS) {
    result = wf_vulkan_submit(device, &device->reads, &batch->commands, 1, &batch->end);
  }
  if (wf_vulkan_check(result, "copy from the device") == WF_OK) return batch;
  wf_vulkan_release(batch);
  return NULL;
}

static wf_status end_read(wf_vulkan_device *device, wf_vulkan_batch *batch, char *host,
                          size_t bytes) {
  VkResult result = wf_vulkan_reach(device, &device->reads, batch->end, true);
  if (result == VK_SUCCESS) memcpy(host, batch->staging.mapped, first_piece(bytes));
  wf_vulkan_release(batch);
  return wf_vulkan_check(result, "copy from the device");
}

wf_status wf_vulkan_download(wf_vulkan_device *device, void *host, const void *memory,
                             size_t bytes) {
  wf_vulkan_span whole = wf_vulkan_locate(device, memory, bytes);
  if (whole.mapped && (whole.is_cached || bytes <= WF_VULKAN_SMALL_BYTES)) {
    memcpy(host, whole.mapped, bytes);
    return WF_OK;
  }
  wf_vulkan_batch *next = start_read(device, memory, bytes);
  for (size_t done = 0; next; done += PIECE_BYTES) {
    wf_vulkan_batch *current = next;
    size_t left = bytes - done, later = left - first_piece(left);
    next = later ? start_read(device, (const char *)memory + done + PIECE_BYTES, later) : NULL;
    wf_status status = end_read(device, current, (char *)host + done, left);
    if (status != WF_OK && next) wf_vulkan_release(next);
    if (status != WF_OK || !later) return status;
  }
  return wf_last_status();
}
