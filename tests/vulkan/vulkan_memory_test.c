// Fails each allocation of a Vulkan run in turn, be it Weft's or the driver's. The failure must be
// a memory error, and the same arrays must then give the right result.
#include <stdlib.h>

#include "faults/allocator.h"
#include "open.h"

// The driver's functions take their turn with the C allocator's.
static bool driver_has_memory(void) {
  void *volatile block = malloc(1);
  bool given = block != NULL;
  free(block);
  return given;
}

// clang-format off
#define FALLIBLE_FUNCTIONS(X) \
  X(CreateBuffer, (VkDevice a, const VkBufferCreateInfo *b, const VkAllocationCallbacks *c, VkBuffer *d), (a, b, c, d)) \
  X(AllocateMemory, (VkDevice a, const VkMemoryAllocateInfo *b, const VkAllocationCallbacks *c, VkDeviceMemory *d), (a, b, c, d)) \
  X(BindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), (a, b, c, d)) \
  X(AllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c), (a, b, c)) \
  X(AllocateDescriptorSets, (VkDevice a, const VkDescriptorSetAllocateInfo *b, VkDescriptorSet *c), (a, b, c)) \
  X(BeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (a, b)) \
  X(EndCommandBuffer, (VkCommandBuffer a), (a)) \
  X(QueueSubmit, (VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d), (a, b, c, d))
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are lists that bring their own
#define DEFINE(name, parameters, arguments)                                         \
  static VkResult fallible_##name parameters {                                      \
    return driver_has_memory() ? real.name arguments : VK_ERROR_OUT_OF_HOST_MEMORY; \
  }
FALLIBLE_FUNCTIONS(DEFINE)
// NOLINTEND(bugprone-macro-parentheses)

// Takes the pool's batches out of use, so that the next run has to make its own.
static void set_aside(wf_vulkan_pool *pool) {
  static wf_vulkan_batch *aside;
  while (pool->newest) {
    wf_vulkan_batch *batch = pool->newest;
    pool->newest = batch->older;
    batch->older = aside;
    aside = batch;
  }
}

// Gives whether an allocation failed. The input is large enough to get a block of its own.
static bool run_with_failure(int64_t count) {
  enum { LENGTH = 300000, RUNS = 2 };
  static float input[LENGTH];
  WF_SCOPE;
  wf_clear_caches();
  set_aside(&device->run_batches);
  set_aside(&device->upload_batches);
  set_aside(&device->read_batches);
  wf_array results[RUNS];
  for (int i = 0; i < RUNS; i++) {
    input[LENGTH - 1] = (float)(count + i);
    results[i] =
        wf_take(wf_from_data(input, LENGTH, WF_FLOAT32, WF_SHAPE(LENGTH)), INTS(LENGTH - 1));
  }
  fail_allocation(count, false);
  wf_status status = WF_OK;
  for (int i = 0; i < RUNS && !status; i++)
    status = wf_read(results[i], &(float){0}, 1, WF_FLOAT32);
  bool failed = stop_failing();
  if (status) assert_true(failed && status == WF_MEMORY_ERROR);
  for (int i = 0; i < RUNS; i++) assert_values(results[i], (double)(count + i));
  return failed;
}

TEST(every_allocation_of_a_run_may_fail) {
  assert_false(run_with_failure(1 << 20));  // which compiles the kernels
#define REPLACE(name, parameters, arguments) wf_vk.name = fallible_##name;
  FALLIBLE_FUNCTIONS(REPLACE)
  int64_t count = 0;
  while (run_with_failure(count)) count++;
  assert_true(count > 20);
}

int main(void) {
  int status = open_device();
  if (status) return status;
  const struct CMUnitTest tests[] = {WITH_DRIVER(every_allocation_of_a_run_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
