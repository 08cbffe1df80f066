// What a device can do for the kernels beyond what they need: shuffle in subgroups of a known size,
// multiply matrices and bytes, and follow IEEE's rules.
#pragma once

#include "backend/vulkan/adapter.h"

// Notes them in the adapter and its target. The compiler must have been found.
wf_status wf_vulkan_study_abilities(wf_vulkan_adapter *adapter);

// The parts of a VkDeviceCreateInfo that those need.
typedef struct wf_vulkan_ability_request {
  const char *extensions[3];
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dots;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT sizes;
  VkPhysicalDeviceCooperativeMatrixFeaturesNV matrices;  // KHR's has the same members
} wf_vulkan_ability_request;

// Adds them to `info`, which has no extensions yet, and to `features`, which is in its chain.
void wf_vulkan_request_abilities(const wf_vulkan_adapter *adapter, VkDeviceCreateInfo *info,
                                 VkPhysicalDeviceVulkan12Features *features,
                                 wf_vulkan_ability_request *request);
