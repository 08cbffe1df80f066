// The machine's physical devices: which can run the kernels, and what each offers.
#pragma once

#include "backend/gpu/gpu.h"
#include "backend/vulkan/driver.h"

typedef struct wf_vulkan_adapter {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  VkDeviceSize max_allocation;
  uint32_t queue_family;    // of the queue that runs kernels
  uint32_t timestamp_bits;  // 0 if that queue has no timestamps
  uint32_t read_family;     // of the one that copies to the host: another, if there is one
  bool never_maps;      // the host is to keep out of the device's memory even where it can map it
  bool pins_subgroups;  // each pipeline must ask for the target's subgroup size
  wf_gpu_target target;
  char refusal[128];  // for software, why a GPU was not listed in its place, if there is one
} wf_vulkan_adapter;

enum { WF_VULKAN_MAX_ADAPTERS = 32 };

// Lists those that can be used: discrete GPUs, then other hardware, or else software. If there is
// none, it fails and names what one lacks.
wf_status wf_vulkan_list_adapters(wf_vulkan_adapter *adapters, int *count);

static inline bool wf_vulkan_is_software(const wf_vulkan_adapter *adapter) {
  return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

// Makes a logical device with a queue of each family, and with the features that the target
// promises.
VkResult wf_vulkan_create_device(const wf_vulkan_adapter *adapter, VkDevice *device);
