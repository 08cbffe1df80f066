// Reads and writes the drivers' pipeline caches. Any failure of a cache is only a miss.
#include "backend/vulkan/pipeline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/disk_cache.h"

static void identify(const wf_vulkan_adapter *adapter, const char *compiler, wf_text *identity) {
  const VkPhysicalDeviceProperties *facts = &adapter->properties;
  wf_text_printf(identity, "pipeline from %s, for %" PRIx32 ":%" PRIx32 ", driver %" PRIx32 " ",
                 compiler, facts->vendorID, facts->deviceID, facts->driverVersion);
  for (size_t i = 0; i < VK_UUID_SIZE; i++) {
    wf_text_printf(identity, "%02x", facts->pipelineCacheUUID[i]);
  }
  wf_text_printf(identity, ", subgroups of %d", adapter->target.subgroup_size);
}

// A driver that keeps nothing, as lavapipe, gives only the header.
static void save(const wf_vulkan_device *device, VkPipelineCache cache, const char *identity,
                 const char *source) {
  wf_text data = {0};
  if (wf_vk.GetPipelineCacheData(device->handle, cache, &data.length, NULL) != VK_SUCCESS ||
      data.length <= sizeof(VkPipelineCacheHeaderVersionOne)) {
    return;
  }
  data.data = malloc(data.length);
  if (data.data &&
      wf_vk.GetPipelineCacheData(device->handle, cache, &data.length, data.data) == VK_SUCCESS) {
    wf_disk_cache_write(identity, source, &data);
  }
  free(data.data);
}

// Starts from `kept`, and saves what it makes if that is empty.
static VkResult create(const wf_vulkan_device *device, const char *identity, const char *source,
                       const wf_text *kept, const VkComputePipelineCreateInfo *info,
                       VkPipeline *pipeline) {
  const VkPipelineCacheCreateInfo start = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                           .initialDataSize = kept->length,
                                           .pInitialData = kept->data};
  VkPipelineCache cache;
  VkResult result = wf_vk.CreatePipelineCache(device->handle, &start, NULL, &cache);
  if (result != VK_SUCCESS) return result;
  result = wf_vk.CreateComputePipelines(device->handle, cache, 1, info, NULL, pipeline);
  if (result == VK_SUCCESS && kept->length == 0) save(device, cache, identity, source);
  wf_vk.DestroyPipelineCache(device->handle, cache, NULL);
  return result;
}

VkResult wf_vulkan_create_pipeline(const wf_vulkan_device *device, const char *compiler,
                                   const char *source, const VkComputePipelineCreateInfo *info,
                                   VkPipeline *pipeline) {
  wf_text identity = {0}, kept = {0};
  identify(device->adapter, compiler, &identity);
  VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (!identity.failed && wf_disk_cache_read(identity.data, source, &kept)) {
    result = create(device, identity.data, source, &kept, info, pipeline);
  }
  if (!identity.failed && result != VK_SUCCESS) {
    result = create(device, identity.data, source, &(wf_text){0}, info, pipeline);
  }
  wf_text_free(&identity);
  wf_text_free(&kept);
  return result;
}
