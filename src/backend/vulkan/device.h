// An open device, and the state that the other files keep for it.
#pragma once

#include "backend/vulkan/adapter.h"
#include "backend/vulkan/queue.h"
#include "core/kernel_cache.h"

struct wf_vulkan_device {
  const wf_vulkan_adapter *adapter;
  VkDevice handle;
  wf_vulkan_memory memory;
  wf_vulkan_queue queue;

  // Every kernel has the same layout: its argument, as one uniform buffer at a dynamic offset.
  VkDescriptorSetLayout argument_layout;
  VkPipelineLayout kernel_layout;
  wf_kernel_cache kernels;  // guarded by the graph lock; a handle is a VkPipeline

  // The one wf_fault that kernels see. A run copies its own record in first, and out last.
  wf_vulkan_buffer fault;
};

// Starts the driver and the compiler, and counts the devices: at least one if it succeeds.
wf_status wf_vulkan_count_devices(int *count);

// Sets the context's state to a new wf_vulkan_device.
wf_status wf_vulkan_open(wf_context *context);
