// Checks each physical device against what the kernels need (see gpu/gpu.h).
#include "backend/vulkan/adapter.h"

#include <stdio.h>
#include <string.h>

#include "backend/vulkan/abilities.h"
#include "base/util.h"

typedef struct feature_chain {
  VkPhysicalDeviceFeatures2 first;
  VkPhysicalDeviceVulkan11Features v11;
  VkPhysicalDeviceVulkan12Features v12;
} feature_chain;

#define REQUIRED_FEATURES(X) \
  X(first.features, shaderInt64) X(v12, bufferDeviceAddress) X(v12, timelineSemaphore)

static void link_features(feature_chain *chain) {
  *chain = (feature_chain){
      .first = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &chain->v11},
      .v11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &chain->v12},
      .v12 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES}};
}

// The first of the families that can do all that is `wanted` and nothing `unwanted`, or else
// `other`.
static uint32_t find_family(const VkQueueFamilyProperties *families, uint32_t count,
                            VkQueueFlags wanted, VkQueueFlags unwanted, uint32_t other) {
  for (uint32_t i = 0; i < count; i++) {
    if ((families[i].queueFlags & (wanted | unwanted)) == wanted) return i;
  }
  return other;
}

// Kernels go to a queue that does not draw, which is quicker on NVIDIA's driver. Reads go to one
// that only copies, which has an engine of its own, or else to the first that computes.
static bool find_queue_families(wf_vulkan_adapter *adapter) {
  VkQueueFamilyProperties families[16];
  uint32_t count = WF_COUNT_OF(families);
  wf_vk.GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
  uint32_t first = find_family(families, count, VK_QUEUE_COMPUTE_BIT, 0, count);
  if (first == count) return false;
  const VkQueueFlags copying =
      VK_QUEUE_TRANSFER_BIT | VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_PROTECTED_BIT;
  adapter->queue_family =
      find_family(families, count, VK_QUEUE_COMPUTE_BIT, VK_QUEUE_GRAPHICS_BIT, first);
  adapter->read_family = find_family(families, count, VK_QUEUE_TRANSFER_BIT, ~copying, first);
  adapter->timestamp_bits = families[adapter->queue_family].timestampValidBits;
  return true;
}

// Names the first thing that the device lacks, or else notes its optional features and gives NULL.
static const char *find_lack(wf_vulkan_adapter *adapter) {
  if (adapter->properties.apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  feature_chain has;
  link_features(&has);
  wf_vk.GetPhysicalDeviceFeatures2(adapter->handle, &has.first);
#define CHECK(group, name) \
  if (!has.group.name) return "the feature " #name;
  REQUIRED_FEATURES(CHECK)
#undef CHECK
  const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
  if (limits->maxComputeWorkGroupInvocations < 256)
    return "a maxComputeWorkGroupInvocations of 256";
  if (limits->maxComputeWorkGroupSize[0] < 256) return "a maxComputeWorkGroupSize of 256";
  if (limits->maxComputeSharedMemorySize < 32768) return "a maxComputeSharedMemorySize of 32768";
  if (!find_queue_families(adapter)) return "a compute queue";
  adapter->target.has_int64_atomics = has.v12.shaderBufferInt64Atomics;
  adapter->target.whole_words =
      !has.v11.storageBuffer16BitAccess || !has.v12.storageBuffer8BitAccess;
  return NULL;
}

static void read_limits(wf_vulkan_adapter *adapter) {
  VkPhysicalDeviceVulkan11Properties v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = &v11};
  wf_vk.GetPhysicalDeviceProperties2(adapter->handle, &all);
  adapter->max_allocation = v11.maxMemoryAllocationSize;

  const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
  wf_gpu_target *target = &adapter->target;
  target->dialect = WF_GPU_GLSL;
  target->keeps_loops = target->may_cut_loops = wf_vulkan_is_software(adapter);
  target->max_group_size =
      (int)wf_min64(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
  target->max_shared_bytes = (int)limits->maxComputeSharedMemorySize;
  memcpy(target->max_groups, limits->maxComputeWorkGroupCount, sizeof target->max_groups);
}

static int rank(const wf_vulkan_adapter *adapter) {
  switch (adapter->properties.deviceType) {
  case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 0;
  case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 1;
  case VK_PHYSICAL_DEVICE_TYPE_CPU: return 3;
  default: return 2;
  }
}

wf_status wf_vulkan_list_adapters(wf_vulkan_adapter *adapters, int *count) {
  VkPhysicalDevice handles[WF_VULKAN_MAX_ADAPTERS];
  uint32_t total = WF_VULKAN_MAX_ADAPTERS;
  *count = 0;
  VkResult result = wf_vk.EnumeratePhysicalDevices(wf_vk.instance, &total, handles);
  // The loader calls it a failure to start when no driver has a device.
  if (result == VK_ERROR_INITIALIZATION_FAILED || (result == VK_SUCCESS && total == 0)) {
    return wf_fail(WF_DEVICE_ERROR,
                   "[vulkan] no driver has a device: install your GPU's, or mesa-vulkan-drivers");
  }
  if (result < 0) return wf_vulkan_check(result, "list the devices");

  char refusal[sizeof adapters->refusal] = "";
  for (uint32_t i = 0; i < total; i++) {
    wf_vulkan_adapter adapter = {.handle = handles[i]};
    wf_vk.GetPhysicalDeviceProperties(adapter.handle, &adapter.properties);
    wf_vk.GetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
    const char *lack = find_lack(&adapter);
    if (lack && !(refusal[0] && wf_vulkan_is_software(&adapter))) {
      snprintf(refusal, sizeof refusal, "%.60s lacks %s", adapter.properties.deviceName, lack);
    }
    if (lack) continue;
    read_limits(&adapter);
    int place = (*count)++;
    for (; place > 0 && rank(&adapters[place - 1]) > rank(&adapter); place--) {
      adapters[place] = adapters[place - 1];
    }
    adapters[place] = adapter;
  }
  if (*count == 0) return wf_fail(WF_DEVICE_ERROR, "[vulkan] %s", refusal);
  if (wf_vulkan_is_software(adapters)) {
    memcpy(adapters->refusal, refusal, sizeof refusal);
    return WF_OK;
  }
  while (wf_vulkan_is_software(&adapters[*count - 1])) --*count;
  return WF_OK;
}

VkResult wf_vulkan_create_device(const wf_vulkan_adapter *adapter, VkDevice *device) {
  feature_chain wanted;
  link_features(&wanted);
#define ENABLE(group, name) wanted.group.name = VK_TRUE;
  REQUIRED_FEATURES(ENABLE)
#undef ENABLE
  wanted.v12.shaderBufferInt64Atomics = adapter->target.has_int64_atomics;
  wanted.v11.storageBuffer16BitAccess = wanted.v12.storageBuffer8BitAccess =
      !adapter->target.whole_words;
  VkDeviceQueueCreateInfo queues[2] = {{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                        .queueFamilyIndex = adapter->queue_family,
                                        .queueCount = 1,
                                        .pQueuePriorities = &(float){1}}};
  queues[1] = queues[0];
  queues[1].queueFamilyIndex = adapter->read_family;
  uint32_t queue_count = adapter->read_family == adapter->queue_family ? 1 : 2;
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &wanted.first,
                             .queueCreateInfoCount = queue_count,
                             .pQueueCreateInfos = queues};
  wf_vulkan_ability_request abilities;
  wf_vulkan_request_abilities(adapter, &info, &wanted.v12, &abilities);
  return wf_vk.CreateDevice(adapter->handle, &info, NULL, device);
}
