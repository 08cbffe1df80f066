// Finds the devices once, and opens them.
#include "backend/vulkan/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/vulkan/abilities.h"
#include "backend/vulkan/choice.h"
#include "backend/vulkan/compiler.h"
#include "backend/vulkan/mask.h"
#include "base/util.h"
#include "core/once.h"

static struct {
  int count;
  wf_vulkan_adapter adapters[WF_VULKAN_MAX_ADAPTERS];
  _Atomic(wf_vulkan_device *) opened[WF_VULKAN_MAX_ADAPTERS];
} found;

// Exit runs the destructors of drivers and layers, whose threads must be idle by then.
static void wait_for_devices(void) {
  if (wf_vulkan_check_process() != WF_OK) return;
  for (int i = 0; i < found.count; i++) {
    wf_vulkan_device *device = found.opened[i];
    if (device) wf_vulkan_reach(device, &device->work, device->work.submitted, true);
  }
}

static wf_status find_devices(void) {
  int count = 0;
  wf_status status = wf_vulkan_start();
  if (status == WF_OK) status = wf_vulkan_list_adapters(found.adapters, &count);
  if (status == WF_OK) status = wf_vulkan_find_compiler();
  for (int i = 0; i < count && status == WF_OK; i++) {
    status = wf_vulkan_study_abilities(&found.adapters[i]);
    if (status == WF_OK)
      status = wf_vulkan_apply_mask(&found.adapters[i], getenv("WEFT_VULKAN_MASK"));
  }
  if (status == WF_OK) found.count = count;
  return status;
}

wf_status wf_vulkan_count_devices(int *count) {
  static wf_once once = WF_ONCE_INIT;
  *count = 0;
  if (wf_vulkan_check_process() || wf_run_once(&once, find_devices)) return wf_last_status();
  *count = found.count;
  return WF_OK;
}

// Loading the drivers takes tens of milliseconds, and lavapipe brings all of LLVM. On Linux, a
// GPU's driver needs one of these files, unless the user has named a driver that knows another way.
static bool may_have_gpu(void) {
#ifdef __linux__
  static const char *const files[] = {"/dev/nvidiactl", "/dev/dxg", "/dev/kgsl-3d0", "/dev/mali0"};
  static const char *const variables[] = {"VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES",
                                          "VK_ICD_FILENAMES"};
  bool any = false;
  for (size_t i = 0; i < WF_COUNT_OF(files); i++) any |= access(files[i], R_OK | W_OK) == 0;
  for (size_t i = 0; i < WF_COUNT_OF(variables); i++) any |= getenv(variables[i]) != NULL;
  bool has_nodes = access("/dev/dri", F_OK) == 0;
  for (int minor = 128; minor < 192 && has_nodes && !any; minor++) {
    char node[32];
    snprintf(node, sizeof node, "/dev/dri/renderD%d", minor);
    any = access(node, R_OK | W_OK) == 0;
  }
  return any;
#else
  return true;
#endif
}

bool wf_vulkan_has_gpu(void) {
  return may_have_gpu() && wf_vulkan_count_devices(&(int){0}) == WF_OK &&
         !wf_vulkan_is_software(found.adapters);
}

static VkResult create_layouts(wf_vulkan_device *device) {
  const VkDescriptorSetLayoutBinding argument = {
      .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
      .descriptorCount = 1,
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = 1,
      .pBindings = &argument};
  VkDescriptorSetLayout set_layout;
  VkResult result = wf_vk.CreateDescriptorSetLayout(device->handle, &set, NULL, &set_layout);
  if (result != VK_SUCCESS) return result;
  device->argument_layout = set_layout;

  const VkPipelineLayoutCreateInfo kernel = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &set_layout};
  VkPipelineLayout layout;
  result = wf_vk.CreatePipelineLayout(device->handle, &kernel, NULL, &layout);
  if (result == VK_SUCCESS) device->kernel_layout = layout;
  return result;
}

static wf_status start(wf_vulkan_device *device) {
  VkResult result = wf_vulkan_create_device(device->adapter, &device->handle);
  if (result != VK_SUCCESS) return wf_vulkan_check(result, "open the device");
  result = create_layouts(device);
  if (result == VK_SUCCESS) {
    result = wf_vulkan_start_queue(device, &device->work, device->adapter->queue_family);
  }
  if (result == VK_SUCCESS) {
    result = wf_vulkan_start_queue(device, &device->reads, device->adapter->read_family);
  }
  if (result == VK_SUCCESS) return WF_OK;
  wf_vk.DestroySemaphore(device->handle, device->work.timeline, NULL);
  wf_vk.DestroyPipelineLayout(device->handle, device->kernel_layout, NULL);
  wf_vk.DestroyDescriptorSetLayout(device->handle, device->argument_layout, NULL);
  wf_vk.DestroyDevice(device->handle, NULL);
  return wf_vulkan_check(result, "open the device");
}

static int64_t largest_local_heap(const VkPhysicalDeviceMemoryProperties *memory) {
  int64_t size = 0;
  for (uint32_t i = 0; i < memory->memoryHeapCount; i++) {
    const VkMemoryHeap *heap = &memory->memoryHeaps[i];
    if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) size = wf_max64(size, (int64_t)heap->size);
  }
  return size;
}

static void describe(const wf_vulkan_adapter *adapter, char *text, size_t size) {
  const char *name = adapter->properties.deviceName;
  if (adapter->refusal[0]) {
    int first_word = (int)wf_min64((int64_t)strcspn(name, " "), 12);
    snprintf(text, size, "%.*s (Vulkan in software; %.90s)", first_word, name, adapter->refusal);
  } else {
    snprintf(text, size, "%.100s (Vulkan%s)", name,
             wf_vulkan_is_software(adapter) ? " in software" : "");
  }
}

wf_status wf_vulkan_open(wf_context *context) {
  const wf_vulkan_adapter *adapter = &found.adapters[context->device.index];
  if (atexit(wait_for_devices) != 0) return wf_out_of_memory();
  wf_vulkan_device *device = malloc(sizeof *device);
  if (!device) return wf_out_of_memory();
  *device = (wf_vulkan_device){
      .adapter = adapter,
      .memory.lock = PTHREAD_MUTEX_INITIALIZER,
      .submitting = PTHREAD_MUTEX_INITIALIZER,
      .run_batches = {.queue = &device->work,
                      .for_kernels = true,
                      .limit = 256,
                      .lock = PTHREAD_MUTEX_INITIALIZER},
      .upload_batches = {.queue = &device->work, .limit = 16, .lock = PTHREAD_MUTEX_INITIALIZER},
      .read_batches = {.queue = &device->reads, .limit = 4, .lock = PTHREAD_MUTEX_INITIALIZER},
      .uploads.lock = PTHREAD_MUTEX_INITIALIZER,
      .kernels = wf_vulkan_kernel_cache(device)};
  wf_status status = start(device);
  if (status != WF_OK) {
    free(device);
    return status;
  }
  found.opened[context->device.index] = device;
  context->state = device;
  context->memory_size = largest_local_heap(&adapter->memory);
  describe(adapter, context->description, sizeof context->description);
  return WF_OK;
}
