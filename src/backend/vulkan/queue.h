// A queue, with the timeline that counts what it has run.
#pragma once

#include <stdatomic.h>

#include "backend/vulkan/memory.h"

// Any thread may use it.
typedef struct wf_vulkan_queue {
  VkQueue handle;
  uint32_t family;
  VkSemaphore timeline;
  _Atomic uint64_t submitted;
  _Atomic uint64_t reached;  // as far as the host has seen
} wf_vulkan_queue;

VkResult wf_vulkan_start_queue(wf_vulkan_device *device, wf_vulkan_queue *queue, uint32_t family);

// Submits command buffers, and gives what the timeline reaches once they have run. On the queue for
// reads, they see all that the host knows to have ended on the other. If it fails for lack of
// memory, nothing ran.
VkResult wf_vulkan_submit(wf_vulkan_device *device, wf_vulkan_queue *queue,
                          const VkCommandBuffer *commands, uint32_t count, uint64_t *end);

// VK_SUCCESS if the timeline has reached `end`; if not, it waits or else gives VK_TIMEOUT.
VkResult wf_vulkan_reach(const wf_vulkan_device *device, wf_vulkan_queue *queue, uint64_t end,
                         bool wait);
