// Copies between the host and the device, in order with everything else on the queue.
#pragma once

#include "backend/vulkan/device.h"

// Queues the copy; `host` may change once it returns.
wf_status wf_vulkan_upload(wf_vulkan_device *device, void *memory, const void *host, size_t bytes);

// Waits for the copy.
wf_status wf_vulkan_download(wf_vulkan_device *device, void *host, const void *memory,
                             size_t bytes);
