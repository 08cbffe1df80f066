// An open device, and the state that the other files keep for it.
#pragma once

#include "backend/vulkan/adapter.h"
#include "backend/vulkan/transfer.h"
#include "core/kernel_cache.h"

struct wf_vulkan_device {
  const wf_vulkan_adapter *adapter;
  VkDevice handle;
  wf_vulkan_memory memory;

  // Runs and uploads go on one queue, in order. Reads have their own, so that they wait for no
  // later run. On a device with one queue family, both are the same VkQueue.
  wf_vulkan_queue work, reads;
  pthread_mutex_t submitting;
  wf_vulkan_pool run_batches, upload_batches, read_batches;
  wf_vulkan_uploads uploads;
  uint64_t last_recording;  // guarded by the graph lock

  // Every kernel has the same layout: its argument, as one uniform buffer at a dynamic offset.
  VkDescriptorSetLayout argument_layout;
  VkPipelineLayout kernel_layout;
  wf_kernel_cache kernels;  // guarded by the graph lock; a handle is a VkPipeline
};

// Starts the driver and the compiler, and counts the devices: at least one if it succeeds.
wf_status wf_vulkan_count_devices(int *count);

// Sets the context's state to a new wf_vulkan_device.
wf_status wf_vulkan_open(wf_context *context);
