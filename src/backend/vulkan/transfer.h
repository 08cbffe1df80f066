// Copies between the host and the device.
#pragma once

#include "backend/vulkan/batch.h"

// The uploads that wait to be submitted with the next run. Any thread may use it.
typedef struct wf_vulkan_uploads {
  pthread_mutex_t lock;
  wf_vulkan_batch *batch;  // whose staging memory holds their bytes, up to `used`
  size_t used;
  int count;
  struct wf_vulkan_upload {
    wf_vulkan_span to;  // no two overlap
    size_t staged_at;
  } list[64];
} wf_vulkan_uploads;

// Copies after every run that has been submitted, and before any later one. `host` may change once
// it returns.
wf_status wf_vulkan_upload(wf_vulkan_device *device, void *memory, const void *host, size_t bytes);

// Drops the waiting uploads into memory that is being freed.
void wf_vulkan_cancel_uploads(wf_vulkan_device *device, const wf_vulkan_span *freed);

// Submits the waiting uploads and then `run`, if it is not NULL. After a failure they still wait.
wf_status wf_vulkan_submit_work(wf_vulkan_device *device, wf_vulkan_batch *run);

// Copies now. What wrote the memory has been waited for, and nothing else need be.
wf_status wf_vulkan_download(wf_vulkan_device *device, void *host, const void *memory,
                             size_t bytes);
