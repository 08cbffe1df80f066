// Finds the loader, makes the instance, and listens to the validation layers.
#include "backend/vulkan/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/util.h"
#include "core/error.h"

wf_vulkan_driver wf_vk;

static PFN_vkGetInstanceProcAddr find_function;
static bool forked;

#define FIND(instance, name) ((PFN_vk##name)find_function(instance, "vk" #name))

static struct {
  pthread_mutex_t lock;
  char message[1536];
} validation = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *describe(VkResult result) {
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
  case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
  case VK_ERROR_DEVICE_LOST: return "the device was lost";
  case VK_ERROR_INITIALIZATION_FAILED: return "the driver failed to start";
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    return "there is no driver; install your GPU's, or mesa-vulkan-drivers";
  case VK_ERROR_LAYER_NOT_PRESENT:
    return "a layer is missing; WEFT_VULKAN_VALIDATE needs vulkan-validationlayers";
  default: return "the driver refused";
  }
}

wf_status wf_vulkan_check(VkResult result, const char *action) {
  if (result == VK_SUCCESS) return WF_OK;
  bool memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return wf_fail(memory ? WF_MEMORY_ERROR : WF_DEVICE_ERROR, "[vulkan] cannot %s: %s (VkResult %d)",
                 action, describe(result), (int)result);
}

static void note_fork(void) { forked = true; }

bool wf_vulkan_is_forked(void) { return forked; }

wf_status wf_vulkan_check_process(void) {
  if (!forked) return WF_OK;
  return wf_fail(WF_DEVICE_ERROR, "[vulkan] a child of fork cannot use its parent's GPU");
}

static VKAPI_ATTR VkBool32 VKAPI_CALL keep_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                   VkDebugUtilsMessageTypeFlagsEXT types,
                                                   const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                   void *unused) {
  (void)severity, (void)types, (void)unused;
  pthread_mutex_lock(&validation.lock);
  if (!validation.message[0]) {
    snprintf(validation.message, sizeof validation.message, "%s", data->pMessage);
  }
  pthread_mutex_unlock(&validation.lock);
  return VK_FALSE;
}

wf_status wf_vulkan_check_validation(void) {
  pthread_mutex_lock(&validation.lock);
  wf_status status =
      validation.message[0] ? wf_fail(WF_DEVICE_ERROR, "[vulkan] %s", validation.message) : WF_OK;
  validation.message[0] = '\0';
  pthread_mutex_unlock(&validation.lock);
  return status;
}

// General messages are left out: they are the loader's remarks on drivers for absent hardware.
static VkResult listen_to_layers(void) {
  const VkDebugUtilsMessengerCreateInfoEXT info = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = keep_message};
  VkDebugUtilsMessengerEXT messenger;
  return FIND(wf_vk.instance, CreateDebugUtilsMessengerEXT)(wf_vk.instance, &info, NULL,
                                                            &messenger);
}

static VkResult create_instance(bool validate) {
  const char *layer = "VK_LAYER_KHRONOS_validation";
  const char *extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                              VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const VkValidationFeatureEnableEXT synchronization =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                          .enabledValidationFeatureCount = 1,
                                          .pEnabledValidationFeatures = &synchronization};
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Weft",
                                         .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .pNext = validate ? &checks : NULL,
      .pApplicationInfo = &application,
      .enabledLayerCount = validate,
      .ppEnabledLayerNames = &layer,
      .enabledExtensionCount = validate ? WF_COUNT_OF(extensions) : 0,
      .ppEnabledExtensionNames = extensions};
  VkResult result = FIND(NULL, CreateInstance)(&info, NULL, &wf_vk.instance);
  return result == VK_SUCCESS && validate ? listen_to_layers() : result;
}

PFN_vkVoidFunction wf_vulkan_find_function(const char *name) {
  return find_function(wf_vk.instance, name);
}

wf_status wf_vulkan_start(void) {
  const wf_library loader = {.title = "the Vulkan loader",
                             .remedy = "install libvulkan1",
                             .files = (const char *const[]){"libvulkan.so.1", NULL},
                             .symbols = &(wf_symbol){"vkGetInstanceProcAddr", 0},
                             .symbol_count = 1};
  if (wf_library_load(&loader, (void *)&find_function) != WF_OK) {
    return wf_fail(WF_DEVICE_ERROR, "[vulkan] %s", wf_last_error());
  }
  if (pthread_atfork(NULL, NULL, note_fork) != 0) return wf_out_of_memory();
  const char *validate = getenv("WEFT_VULKAN_VALIDATE");
  VkResult result = create_instance(validate && strcmp(validate, "1") == 0);
  if (result != VK_SUCCESS) return wf_vulkan_check(result, "start Vulkan");

  const char *missing = NULL;
#define LOAD(name) \
  if (!(wf_vk.name = FIND(wf_vk.instance, name))) missing = "vk" #name;
  WF_VULKAN_FUNCTIONS(LOAD)
#undef LOAD
  if (!missing) return WF_OK;
  return wf_fail(WF_DEVICE_ERROR, "[vulkan] the loader is older than Vulkan 1.2: it has no %s",
                 missing);
}
