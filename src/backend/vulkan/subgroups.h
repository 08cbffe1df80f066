// What a device's subgroups can do for the kernels: shuffle at a known size, and multiply matrices.
#pragma once

#include "backend/vulkan/adapter.h"

// Sets the target's subgroup size and matrices, and the adapter's `pins_subgroups`. The compiler
// must have been found.
wf_status wf_vulkan_study_subgroups(wf_vulkan_adapter *adapter);

// The parts of a VkDeviceCreateInfo that those need.
typedef struct wf_vulkan_subgroup_request {
  const char *extensions[2];
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT sizes;
  VkPhysicalDeviceCooperativeMatrixFeaturesNV matrices;  // KHR's has the same members
} wf_vulkan_subgroup_request;

// Adds them to `info`, which has no extensions yet, and to `features`, which is in its chain.
void wf_vulkan_request_subgroups(const wf_vulkan_adapter *adapter, VkDeviceCreateInfo *info,
                                 VkPhysicalDeviceVulkan12Features *features,
                                 wf_vulkan_subgroup_request *request);
