// What the Vulkan back end does when a device lacks something, passes a limit or fails, and that
// the validation layers are heard. Each test replaces some of the real driver's functions.
#include <dlfcn.h>
#include <stdlib.h>

#include "backend/vulkan/abilities.h"
#include "backend/vulkan/mask.h"
#include "backend/vulkan/pipeline.h"
#include "open.h"
#include "unit/scratch.h"

static wf_vulkan_adapter adapters[WF_VULKAN_MAX_ADAPTERS];

static wf_array doubled(void) { return wf_mul(FLOATS(1, 2, 3), 2); }

static size_t hidden_feature;  // its place in VkPhysicalDeviceVulkan12Features
static int hidden_count;       // for how many more devices

static void hide_feature(VkPhysicalDevice handle, VkPhysicalDeviceFeatures2 *features) {
  real.GetPhysicalDeviceFeatures2(handle, features);
  for (VkBaseOutStructure *next = features->pNext; next; next = next->pNext) {
    if (next->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) continue;
    if (hidden_count-- > 0) memset((char *)next + hidden_feature, 0, sizeof(VkBool32));
  }
}

#define HIDE(feature, devices)                                                                     \
  (hidden_feature = offsetof(VkPhysicalDeviceVulkan12Features, feature), hidden_count = (devices), \
   wf_vk.GetPhysicalDeviceFeatures2 = hide_feature)

TEST(a_missing_feature_is_named_or_made_up_for) {
  int count = 0;
  HIDE(bufferDeviceAddress, WF_VULKAN_MAX_ADAPTERS);
  assert_fails(wf_vulkan_list_adapters(adapters, &count), WF_DEVICE_ERROR,
               "lacks the feature bufferDeviceAddress");
  HIDE(storageBuffer8BitAccess, WF_VULKAN_MAX_ADAPTERS);
  assert_ok(wf_vulkan_list_adapters(adapters, &count));
  assert_true(adapters[0].target.whole_words);
}

static VkResult list_three(VkInstance instance, uint32_t *count, VkPhysicalDevice *handles) {
  (void)instance;
  for (*count = 0; *count < 3; ++*count) handles[*count] = device->adapter->handle;
  return VK_SUCCESS;
}

static void report_three_kinds(VkPhysicalDevice handle, VkPhysicalDeviceProperties *properties) {
  static const VkPhysicalDeviceType types[] = {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                               VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                                               VK_PHYSICAL_DEVICE_TYPE_CPU};
  static int calls;
  real.GetPhysicalDeviceProperties(handle, properties);
  properties->deviceType = types[calls++ % 3];
}

TEST(discrete_gpus_come_first_and_software_only_in_place_of_all) {
  int count = 0;
  wf_vk.EnumeratePhysicalDevices = list_three;
  wf_vk.GetPhysicalDeviceProperties = report_three_kinds;
  assert_ok(wf_vulkan_list_adapters(adapters, &count));
  assert_int_equal(count, 2);
  assert_int_equal(adapters[0].properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  assert_int_equal(adapters[1].properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
  HIDE(timelineSemaphore, 2);
  assert_ok(wf_vulkan_list_adapters(adapters, &count));
  assert_true(count == 1 && wf_vulkan_is_software(adapters));
  assert_non_null(strstr(adapters[0].refusal, "lacks the feature timelineSemaphore"));
}

static void *find_default_kind(void *kind) {
  *(wf_device_kind *)kind = wf_default_stream().device.kind;
  return NULL;
}

static wf_device_kind default_kind_if_the_device_were(VkPhysicalDeviceType type) {
  VkPhysicalDeviceType *own = (VkPhysicalDeviceType *)&device->adapter->properties.deviceType;
  VkPhysicalDeviceType before = *own;
  wf_device_kind kind = WF_NO_DEVICE;
  pthread_t thread;
  *own = type;
  assert_int_equal(pthread_create(&thread, NULL, find_default_kind, &kind), 0);
  pthread_join(thread, NULL);
  *own = before;
  return kind;
}

static bool start_loaded_vulkan;

static void the_default_is_a_real_gpu_and_never_software(void **state) {
  (void)state;
  if (wf_device_count(WF_CUDA)) skip();
  if (access("/dev/dri", F_OK) != 0 && wf_vulkan_is_software(device->adapter)) {
    assert_false(start_loaded_vulkan);
  }
  setenv("VK_ADD_DRIVER_FILES", "", 1);  // which stands for a GPU's file in /dev
  assert_int_equal(default_kind_if_the_device_were(VK_PHYSICAL_DEVICE_TYPE_CPU), WF_CPU);
  assert_int_equal(default_kind_if_the_device_were(VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU),
                   WF_VULKAN);
}

static void report_four_families(VkPhysicalDevice handle, uint32_t *count,
                                 VkQueueFamilyProperties *families) {
  (void)handle;
  const VkQueueFlags copies = VK_QUEUE_TRANSFER_BIT | VK_QUEUE_SPARSE_BINDING_BIT, video = 0x20;
  const VkQueueFlags kinds[] = {copies | video, copies | VK_QUEUE_COMPUTE_BIT, copies,
                                VK_QUEUE_COMPUTE_BIT};
  for (*count = 0; *count < 4; ++*count)
    families[*count] = (VkQueueFamilyProperties){.queueFlags = kinds[*count], .queueCount = 1};
}

TEST(reads_get_the_queue_that_only_copies) {
  int count = 0;
  wf_vk.GetPhysicalDeviceQueueFamilyProperties = report_four_families;
  assert_ok(wf_vulkan_list_adapters(adapters, &count));
  assert_true(adapters[0].queue_family == 1 && adapters[0].read_family == 2);
}

static uint32_t asked_type;

static void allow_every_type(VkDevice handle, VkBuffer buffer, VkMemoryRequirements *needs) {
  real.GetBufferMemoryRequirements(handle, buffer, needs);
  needs->memoryTypeBits = UINT32_MAX;
}

static VkResult refuse_memory(VkDevice handle, const VkMemoryAllocateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  (void)handle, (void)allocator, (void)memory;
  asked_type = info->memoryTypeIndex;
  return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static uint32_t type_for(const wf_vulkan_adapter *adapter, wf_vulkan_use use) {
  wf_vulkan_device fresh = {
      .adapter = adapter, .handle = device->handle, .memory.lock = PTHREAD_MUTEX_INITIALIZER};
  asked_type = UINT32_MAX;
  assert_false(wf_vulkan_try_span(&fresh, use, 256, &(wf_vulkan_span){0}));
  free((void *)fresh.memory.blocks.items);
  return asked_type;
}

TEST(each_use_gets_the_memory_that_suits_it) {
  enum { LOCAL = 1, MAPPABLE = 2 | 4, CACHED = 8 };
  wf_vulkan_adapter gpu = *device->adapter;
  gpu.never_maps = false;
  gpu.properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  gpu.memory = (VkPhysicalDeviceMemoryProperties){
      5,
      {{0, 1}, {LOCAL, 0}, {MAPPABLE, 1}, {MAPPABLE | CACHED, 1}, {LOCAL | MAPPABLE, 2}},
      3,
      {{1 << 30, LOCAL}, {1 << 30, 0}, {1 << 28, LOCAL}}};
  wf_vk.GetBufferMemoryRequirements = allow_every_type;
  wf_vk.AllocateMemory = refuse_memory;
  assert_int_equal(type_for(&gpu, WF_VULKAN_ARRAYS), 1);
  assert_int_equal(type_for(&gpu, WF_VULKAN_STAGING), 3);
  assert_int_equal(type_for(&gpu, WF_VULKAN_ARGUMENTS), 4);
  // An integrated GPU's arrays are mapped, unless only a small window can be.
  gpu.properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  assert_int_equal(type_for(&gpu, WF_VULKAN_ARRAYS), 1);
  gpu.memory.memoryTypes[4].heapIndex = 0;
  assert_int_equal(type_for(&gpu, WF_VULKAN_ARRAYS), 4);
  gpu.memory.memoryTypeCount = 4;
  assert_int_equal(type_for(&gpu, WF_VULKAN_ARGUMENTS), UINT32_MAX);
}

TEST(a_mask_only_takes_away_and_a_bad_one_is_refused) {
  wf_vulkan_adapter masked = *device->adapter;
  assert_ok(wf_vulkan_apply_mask(
      &masked, "subgroupShuffle,,maxMemoryAllocationCount=99999999999,maxComputeWorkGroupCount=5"));
  assert_true(masked.target.subgroup_size == 1 && masked.target.max_groups[0] == 5);
  assert_int_equal(masked.properties.limits.maxMemoryAllocationCount,
                   device->adapter->properties.limits.maxMemoryAllocationCount);
  const char *bad[] = {"subgroup",
                       "mappedMemory=1",
                       "maxComputeWorkGroupCount",
                       "maxComputeWorkGroupCount=0",
                       "maxComputeWorkGroupCount=3x",
                       "maxComputeSharedMemorySize=100",
                       "%s"};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
    assert_fails(wf_vulkan_apply_mask(&masked, bad[i]), WF_DEVICE_ERROR, bad[i]);
  }
}

// A driver whose compiled code is this many bytes, and which may refuse what it is given back.
static struct {
  size_t code_size, given_size;
  bool refuses;
} compiler;

static VkResult start_cache(VkDevice handle, const VkPipelineCacheCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkPipelineCache *cache) {
  compiler.given_size = info->initialDataSize;
  if (compiler.refuses && info->initialDataSize) return VK_ERROR_INITIALIZATION_FAILED;
  return real.CreatePipelineCache(handle, &(VkPipelineCacheCreateInfo){.sType = info->sType},
                                  allocator, cache);
}

static VkResult give_code(VkDevice handle, VkPipelineCache cache, size_t *size, void *data) {
  (void)handle, (void)cache;
  *size = compiler.code_size;
  if (data) memset(data, 7, *size);
  return VK_SUCCESS;
}

static VkResult pretend_to_compile(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                   const VkComputePipelineCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
  (void)handle, (void)cache, (void)count, (void)info, (void)allocator, (void)pipeline;
  return VK_SUCCESS;
}

static size_t bytes_given_back(const char *source) {
  VkPipeline pipeline;
  assert_int_equal(wf_vulkan_create_pipeline(device, "test", source, NULL, &pipeline), VK_SUCCESS);
  return compiler.given_size;
}

TEST(a_driver_gets_its_code_back_from_disk_and_may_refuse_it) {
  wf_vk.CreatePipelineCache = start_cache;
  wf_vk.GetPipelineCacheData = give_code;
  wf_vk.CreateComputePipelines = pretend_to_compile;
  compiler.code_size = 100;
  assert_int_equal(bytes_given_back("one"), 0);
  assert_int_equal(bytes_given_back("one"), 100);
  assert_int_equal(bytes_given_back("another"), 0);
  compiler.code_size = 200;
  compiler.refuses = true;
  assert_int_equal(bytes_given_back("one"), 0);
  compiler.refuses = false;
  assert_int_equal(bytes_given_back("one"), 200);
  setenv("WEFT_CACHE_DIR", "/dev/null/absent", 1);
  assert_int_equal(bytes_given_back("one"), 0);
  setenv("WEFT_CACHE_DIR", "cache", 1);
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

static void report_small_buffers(VkPhysicalDevice handle, VkPhysicalDeviceProperties2 *properties) {
  real.GetPhysicalDeviceProperties2(handle, properties);
  VkPhysicalDeviceMaintenance4PropertiesKHR *limits = properties->pNext;
  if (limits->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR)
    limits->maxBufferSize = 1 << 20;
}

TEST(an_allocation_is_no_larger_than_a_buffer_may_be) {
  wf_vulkan_adapter adapter = *device->adapter;
  wf_vk.GetPhysicalDeviceProperties2 = report_small_buffers;
  assert_ok(wf_vulkan_study_abilities(&adapter));
  assert_int_equal(adapter.max_allocation, 1 << 20);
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

int main(void) {
  unsetenv("WEFT_DEVICE");
  setenv("WEFT_VULKAN_VALIDATE", "1", 1);
  setenv("WEFT_CACHE_DIR", "cache", 1);
  wf_default_stream();
  start_loaded_vulkan = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_NOLOAD) != NULL;
  int status = open_device();
  if (status) return status;
  const struct CMUnitTest tests[] = {
      WITH_DRIVER(a_missing_feature_is_named_or_made_up_for),
      WITH_DRIVER(discrete_gpus_come_first_and_software_only_in_place_of_all),
      WITH_DRIVER(the_default_is_a_real_gpu_and_never_software),
      WITH_DRIVER(reads_get_the_queue_that_only_copies),
      WITH_DRIVER(each_use_gets_the_memory_that_suits_it),
      WITH_DRIVER(a_mask_only_takes_away_and_a_bad_one_is_refused),
      WITH_DRIVER(a_driver_gets_its_code_back_from_disk_and_may_refuse_it),
      WITH_DRIVER(a_limit_is_named),
      WITH_DRIVER(an_allocation_is_no_larger_than_a_buffer_may_be),
      WITH_DRIVER(an_eval_that_ran_out_of_memory_can_be_tried_again),
      WITH_DRIVER(a_lost_device_fails_running_and_later_evals),
      WITH_DRIVER(a_missing_barrier_is_a_failure_under_validation),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
