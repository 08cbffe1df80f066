// Reads the mask: features that it takes away, and limits that it lowers.
#include "backend/vulkan/mask.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static bool is_name(const char *text, size_t length, const char *name) {
  return strlen(name) == length && strncmp(text, name, length) == 0;
}

static bool hide_feature(wf_vulkan_adapter *adapter, const char *name, size_t length) {
  wf_gpu_target *target = &adapter->target;
  if (is_name(name, length, "storageBuffer8BitAccess") ||
      is_name(name, length, "storageBuffer16BitAccess")) {
    target->whole_words = true;
    target->matrices = WF_GPU_NO_MATRICES;
  } else if (is_name(name, length, "shaderBufferInt64Atomics")) {
    target->has_int64_atomics = false;
  } else if (is_name(name, length, "subgroupShuffle")) {
    target->subgroup_size = 1;
    target->matrices = WF_GPU_NO_MATRICES;
    adapter->pins_subgroups = false;
  } else if (is_name(name, length, "cooperativeMatrix")) {
    target->matrices = WF_GPU_NO_MATRICES;
  } else if (is_name(name, length, "emulatedMatrices")) {
    if (target->subgroup_size > 1 && !target->whole_words)
      target->matrices = WF_GPU_EMULATED_MATRICES;
  } else if (is_name(name, length, "shaderIntegerDotProduct")) {
    target->has_byte_dots = false;
  } else if (is_name(name, length, "floatControls")) {
    target->keeps_subnormals = target->keeps_specials = target->converts_halves = false;
  } else if (is_name(name, length, "mappedMemory")) {
    adapter->never_maps = true;
  } else if (is_name(name, length, "transferQueue")) {
    adapter->read_family = adapter->queue_family;
  } else {
    return false;
  }
  return true;
}

static uint32_t lowered(uint32_t limit, int64_t value) { return (uint32_t)wf_min64(limit, value); }

static bool lower_limit(wf_vulkan_adapter *adapter, const char *name, size_t length,
                        int64_t value) {
  VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
  wf_gpu_target *target = &adapter->target;
  if (is_name(name, length, "maxMemoryAllocationSize")) {
    if (adapter->max_allocation > (uint64_t)value) adapter->max_allocation = (uint64_t)value;
  } else if (is_name(name, length, "maxMemoryAllocationCount")) {
    limits->maxMemoryAllocationCount = lowered(limits->maxMemoryAllocationCount, value);
  } else if (is_name(name, length, "maxComputeWorkGroupCount")) {
    target->max_groups[0] = lowered(target->max_groups[0], value);
  } else if (is_name(name, length, "maxComputeWorkGroupInvocations") && value >= 256) {
    target->max_group_size = (int)wf_min64(target->max_group_size, value);
  } else if (is_name(name, length, "maxComputeSharedMemorySize") && value >= 32768) {
    target->max_shared_bytes = (int)wf_min64(target->max_shared_bytes, value);
  } else {
    return false;
  }
  return true;
}

static bool apply_item(wf_vulkan_adapter *adapter, const char *item, size_t length) {
  size_t name_length = strcspn(item, "=,");
  if (name_length == length) return hide_feature(adapter, item, length);
  char *end;
  int64_t value = strtoll(item + name_length + 1, &end, 10);
  return end == item + length && value > 0 && lower_limit(adapter, item, name_length, value);
}

wf_status wf_vulkan_apply_mask(wf_vulkan_adapter *adapter, const char *mask) {
  for (size_t length; mask && *mask; mask += length + (mask[length] == ',')) {
    length = strcspn(mask, ",");
    if (length == 0 || apply_item(adapter, mask, length)) continue;
    return wf_fail(WF_DEVICE_ERROR,
                   "[vulkan] WEFT_VULKAN_MASK has \"%.*s\", which is no feature that can be hidden "
                   "and no limit that can be that low",
                   (int)wf_min64((int64_t)length, 80), mask);
  }
  return WF_OK;
}
