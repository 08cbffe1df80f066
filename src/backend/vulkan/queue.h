// The device's one queue, on which each command sees what all before it wrote.
#pragma once

#include "backend/gpu/gpu.h"
#include "backend/vulkan/memory.h"

// The most that a kernel's argument takes, which is half the least maxUniformBufferRange.
enum { WF_VULKAN_ARGUMENT_BYTES = WF_GPU_MAX_SLOTS * sizeof(uint64_t) };

typedef struct wf_vulkan_timer wf_vulkan_timer;

// Commands that are submitted together, with host memory for their arguments and copies.
typedef struct wf_vulkan_batch {
  VkCommandPool command_pool;  // its own, so that threads record side by side
  VkCommandBuffer commands;
  wf_vulkan_buffer staging;
  VkDescriptorPool descriptor_pool;
  VkDescriptorSet argument;  // a window on `staging`
  uint64_t end;              // what the timeline reaches when it has run
  wf_vulkan_timer *timer;    // if it is being profiled
  struct wf_vulkan_batch *next;
} wf_vulkan_batch;

// Any thread may use it.
typedef struct wf_vulkan_queue {
  VkQueue handle;
  VkSemaphore timeline;  // counts the batches that have run
  pthread_mutex_t lock;
  _Atomic uint64_t submitted;
  wf_vulkan_batch *spares;  // in the order of their release
  int spare_count;
} wf_vulkan_queue;

VkResult wf_vulkan_start_queue(wf_vulkan_device *device);

// Gives an empty batch with at least that much staging memory. The caller must release it.
wf_status wf_vulkan_begin(wf_vulkan_device *device, size_t staging_bytes, wf_vulkan_batch **batch);

// Add a command. A kernel's argument lies `offset` bytes into the staging memory.
void wf_vulkan_copy(wf_vulkan_batch *batch, VkBuffer from, VkBuffer to, VkBufferCopy region);
void wf_vulkan_dispatch(const wf_vulkan_device *device, wf_vulkan_batch *batch, VkPipeline kernel,
                        uint32_t offset, const uint32_t groups[3]);

// If it fails for lack of memory, nothing ran.
wf_status wf_vulkan_submit(wf_vulkan_device *device, wf_vulkan_batch *batch);

// The batch may still be running. It is used again once it has ended.
void wf_vulkan_release(wf_vulkan_device *device, wf_vulkan_batch *batch);

// VK_SUCCESS if the timeline has reached `end`; if not, it waits or else gives VK_TIMEOUT.
VkResult wf_vulkan_reach(const wf_vulkan_device *device, uint64_t end, bool wait);
