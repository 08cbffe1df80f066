// Replaces the driver's functions that allocate.
#include "fallible.h"

#include <stdlib.h>

#include "backend/vulkan/compiler.h"
#include "faults/allocator.h"
#include "open.h"

static bool driver_has_memory(void) {
  void *volatile block = malloc(1);
  bool given = block != NULL;
  free(block);
  return given;
}

// clang-format off
#define FALLIBLE_FUNCTIONS(X) \
  X(BindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), (a, b, c, d)) \
  X(MapMemory, (VkDevice a, VkDeviceMemory b, VkDeviceSize c, VkDeviceSize d, VkMemoryMapFlags e, void **f), (a, b, c, d, e, f)) \
  X(CreateComputePipelines, (VkDevice a, VkPipelineCache b, uint32_t c, const VkComputePipelineCreateInfo *d, const VkAllocationCallbacks *e, VkPipeline *f), (a, b, c, d, e, f)) \
  X(GetPipelineCacheData, (VkDevice a, VkPipelineCache b, size_t *c, void *d), (a, b, c, d)) \
  X(AllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c), (a, b, c)) \
  X(AllocateDescriptorSets, (VkDevice a, const VkDescriptorSetAllocateInfo *b, VkDescriptorSet *c), (a, b, c)) \
  X(ResetCommandPool, (VkDevice a, VkCommandPool b, VkCommandPoolResetFlags c), (a, b, c)) \
  X(BeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (a, b)) \
  X(EndCommandBuffer, (VkCommandBuffer a), (a)) \
  X(QueueSubmit, (VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d), (a, b, c, d))

#define OBJECTS(X) \
  X(AllocateMemory, FreeMemory, VkDeviceMemory, VkMemoryAllocateInfo) \
  X(CreateBuffer, DestroyBuffer, VkBuffer, VkBufferCreateInfo) \
  X(CreateCommandPool, DestroyCommandPool, VkCommandPool, VkCommandPoolCreateInfo) \
  X(CreateDescriptorPool, DestroyDescriptorPool, VkDescriptorPool, VkDescriptorPoolCreateInfo) \
  X(CreateShaderModule, DestroyShaderModule, VkShaderModule, VkShaderModuleCreateInfo) \
  X(CreatePipelineCache, DestroyPipelineCache, VkPipelineCache, VkPipelineCacheCreateInfo)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are types, and lists that bring their
// own
#define DEFINE(name, parameters, arguments)                                         \
  static VkResult fallible_##name parameters {                                      \
    return driver_has_memory() ? real.name arguments : VK_ERROR_OUT_OF_HOST_MEMORY; \
  }
FALLIBLE_FUNCTIONS(DEFINE)

#define DEFINE_PAIR(create, destroy, type, info)                                                   \
  static VkResult fallible_##create(VkDevice a, const info *b, const VkAllocationCallbacks *c,     \
                                    type *d) {                                                     \
    VkResult result = driver_has_memory() ? real.create(a, b, c, d) : VK_ERROR_OUT_OF_HOST_MEMORY; \
    count_blocks(result == VK_SUCCESS);                                                            \
    return result;                                                                                 \
  }                                                                                                \
  static void counted_##destroy(VkDevice a, type b, const VkAllocationCallbacks *c) {              \
    count_blocks(b ? -1 : 0);                                                                      \
    real.destroy(a, b, c);                                                                         \
  }
OBJECTS(DEFINE_PAIR)
// NOLINTEND(bugprone-macro-parentheses)

int open_fallible_device(void) {
  int status = open_device();
  if (status) return status;
#define REPLACE(name, parameters, arguments) wf_vk.name = fallible_##name;
#define REPLACE_PAIR(create, destroy, type, info) \
  wf_vk.create = fallible_##create, wf_vk.destroy = counted_##destroy;
  FALLIBLE_FUNCTIONS(REPLACE)
  OBJECTS(REPLACE_PAIR)
  return 0;
}

void destroy_batches(void) {
  wf_vulkan_pool *pools[] = {&device->run_batches, &device->upload_batches, &device->read_batches};
  wf_vulkan_submit_work(device, NULL);
  for (int i = 0; i < 3; i++) {
    for (wf_vulkan_batch *batch; (batch = pools[i]->newest); free(batch)) {
      pools[i]->newest = batch->older;
      wf_vulkan_reach(device, pools[i]->queue, batch->end, true);
      wf_vk.DestroyCommandPool(device->handle, batch->command_pool, NULL);
      wf_vk.DestroyDescriptorPool(device->handle, batch->descriptor_pool, NULL);
      wf_vulkan_free_span(device, &batch->staging);
      wf_vulkan_free_span(device, &batch->copy);
    }
  }
}

void forget_kernels(void) {
  wf_clear_caches();
  wf_kernel_cache_free(&device->kernels);
  device->kernels = wf_vulkan_kernel_cache(device);
}
