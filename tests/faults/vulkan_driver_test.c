// What the Vulkan back end does when a device lacks something, passes a limit or fails, and that
// the validation layers are heard. Each test replaces some of the real driver's functions.
#include <stdio.h>
#include <stdlib.h>

#include "backend/vulkan/device.h"
#include "unit/lavapipe.h"
#include "unit/testing.h"

static wf_vulkan_device *device;
static wf_vulkan_driver real;
static wf_vulkan_adapter adapters[WF_VULKAN_MAX_ADAPTERS];

static wf_array doubled(void) { return wf_mul(FLOATS(1, 2, 3), 2); }

static void report_no_addresses(VkPhysicalDevice handle, VkPhysicalDeviceFeatures2 *features) {
  real.GetPhysicalDeviceFeatures2(handle, features);
  for (VkBaseOutStructure *next = features->pNext; next; next = next->pNext) {
    if (next->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) continue;
    ((VkPhysicalDeviceVulkan12Features *)next)->bufferDeviceAddress = VK_FALSE;
  }
}

TEST(a_missing_feature_is_named) {
  int count = 0;
  wf_vk.GetPhysicalDeviceFeatures2 = report_no_addresses;
  assert_fails(wf_vulkan_list_adapters(adapters, &count), WF_DEVICE_ERROR,
               "lacks the feature bufferDeviceAddress");
}

static VkResult list_three(VkInstance instance, uint32_t *count, VkPhysicalDevice *handles) {
  (void)instance;
  for (*count = 0; *count < 3; ++*count) handles[*count] = device->adapter->handle;
  return VK_SUCCESS;
}

static void report_worst_first(VkPhysicalDevice handle, VkPhysicalDeviceProperties *properties) {
  static const VkPhysicalDeviceType types[] = {VK_PHYSICAL_DEVICE_TYPE_CPU,
                                               VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                               VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
  static int calls;
  real.GetPhysicalDeviceProperties(handle, properties);
  properties->deviceType = types[calls++ % 3];
}

TEST(real_gpus_come_before_software) {
  int count = 0;
  wf_vk.EnumeratePhysicalDevices = list_three;
  wf_vk.GetPhysicalDeviceProperties = report_worst_first;
  assert_ok(wf_vulkan_list_adapters(adapters, &count));
  assert_int_equal(count, 3);
  assert_int_equal(adapters[0].properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  assert_int_equal(adapters[2].properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_CPU);
}

TEST(a_limit_is_named) {
  const wf_vulkan_adapter *whole = device->adapter;
  wf_vulkan_adapter small = *whole;
  assert_values(doubled(), 2, 4, 6);
  device->adapter = &small;
  wf_array large = wf_arange(0, 1 << 20, 1, WF_INT32);
  small.max_allocation = 1 << 20;
  assert_fails(WF_EVAL(large), WF_MEMORY_ERROR, "maxMemoryAllocationSize is 1048576");
  small = *whole;
  small.properties.limits.maxMemoryAllocationCount = 1;
  assert_fails(WF_EVAL(large), WF_MEMORY_ERROR, "maxMemoryAllocationCount is 1");
  wf_clear_caches();
  small = *whole;
  small.properties.limits.maxComputeWorkGroupCount[0] = 2;
  assert_fails(WF_EVAL(large), WF_UNSUPPORTED_ERROR, "maxComputeWorkGroupCount is 2");
  device->adapter = whole;
}

static VkResult refuse_memory(VkDevice handle, const VkMemoryAllocateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  (void)handle, (void)info, (void)allocator, (void)memory;
  return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static VkResult refuse_work(VkQueue queue, uint32_t count, const VkSubmitInfo *work,
                            VkFence fence) {
  (void)queue, (void)count, (void)work, (void)fence;
  return VK_ERROR_OUT_OF_HOST_MEMORY;
}

TEST(an_eval_that_ran_out_of_memory_can_be_tried_again) {
  wf_array result = doubled(), large = wf_arange(0, 1 << 22, 1, WF_INT32);
  wf_clear_caches();
  size_t blocks = device->memory.blocks.count;
  wf_vk.AllocateMemory = refuse_memory;
  assert_fails(WF_EVAL(large), WF_MEMORY_ERROR, "out of device memory");
  assert_int_equal(device->memory.blocks.count, blocks);
  wf_vk = real;
  wf_vk.QueueSubmit = refuse_work;
  assert_fails(WF_EVAL(result), WF_MEMORY_ERROR, "out of host memory");
  wf_vk = real;
  assert_values(result, 2, 4, 6);
}

static VkResult report_loss(VkDevice handle, VkSemaphore timeline, uint64_t *value) {
  (void)handle, (void)timeline, *value = 0;
  return VK_ERROR_DEVICE_LOST;
}

TEST(a_lost_device_fails_running_and_later_evals) {
  assert_values(doubled(), 2, 4, 6);
  wf_array running = doubled();
  assert_ok(wf_async_eval(&running, 1));
  wf_vk.GetSemaphoreCounterValue = report_loss;
  assert_fails(WF_EVAL(running), WF_DEVICE_ERROR, "the device was lost");
  assert_fails(WF_EVAL(doubled()), WF_DEVICE_ERROR, "the device was lost");
}

TEST(a_missing_barrier_is_a_failure_under_validation) {
  wf_vulkan_batch *batch = NULL;
  assert_ok(wf_vulkan_check_validation());
  assert_ok(wf_vulkan_take_batch(device, &device->upload_batches, 0, 8, &batch));
  assert_int_equal(wf_vulkan_begin(device, batch, false), VK_SUCCESS);
  wf_vulkan_span first = batch->staging, second = first;
  first.size = second.size = 4;
  second.offset += 4;
  wf_vulkan_copy(batch, &first, &second);
  wf_vulkan_copy(batch, &second, &first);
  wf_vulkan_release(batch);
  assert_fails(WF_EVAL(doubled()), WF_DEVICE_ERROR, "SYNC-HAZARD");
}

static int restore_driver(void **state) {
  (void)state;
  wf_vk = real;
  return 0;
}

int main(void) {
  wf_queue queue;
  setenv("WEFT_VULKAN_VALIDATE", "1", 1);
  if (wf_set_default_device((wf_device){WF_VULKAN, 0}) || wf_current_queue(&queue)) {
    printf("%s\n", wf_last_error());
    return wf_device_count(WF_VULKAN) ? 1 : 77;
  }
  device = queue.context->state;
  real = wf_vk;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(a_missing_feature_is_named, restore_driver),
      cmocka_unit_test_teardown(real_gpus_come_before_software, restore_driver),
      cmocka_unit_test(a_limit_is_named),
      cmocka_unit_test_teardown(an_eval_that_ran_out_of_memory_can_be_tried_again, restore_driver),
      cmocka_unit_test_teardown(a_lost_device_fails_running_and_later_evals, restore_driver),
      cmocka_unit_test(a_missing_barrier_is_a_failure_under_validation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
