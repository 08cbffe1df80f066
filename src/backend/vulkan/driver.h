// Loads Vulkan, makes the process's instance, and turns the driver's codes into errors.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>
#include <weft/error.h>

// clang-format off
#define WF_VULKAN_FUNCTIONS(X) \
  X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties) \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2) \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties) \
  X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) \
  X(CreateSemaphore) X(DestroySemaphore) X(WaitSemaphores) X(GetSemaphoreCounterValue) \
  X(AllocateMemory) X(FreeMemory) X(MapMemory) \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) \
  X(GetBufferDeviceAddress) \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) \
  X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData) \
  X(CreatePipelineLayout) X(DestroyPipelineLayout) \
  X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) \
  X(CreateDescriptorPool) X(DestroyDescriptorPool) X(AllocateDescriptorSets) \
  X(UpdateDescriptorSets) \
  X(CreateCommandPool) X(DestroyCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) \
  X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults) \
  X(CmdResetQueryPool) X(CmdWriteTimestamp) \
  X(BeginCommandBuffer) X(EndCommandBuffer) \
  X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdDispatch) X(CmdCopyBuffer) X(CmdPipelineBarrier)
// clang-format on

typedef struct wf_vulkan_driver {
  VkInstance instance;
#define WF_MEMBER(name) PFN_vk##name name;
  WF_VULKAN_FUNCTIONS(WF_MEMBER)
#undef WF_MEMBER
} wf_vulkan_driver;

// Set once wf_vulkan_start has succeeded.
extern wf_vulkan_driver wf_vk;

// Makes the instance, with the validation layers if WEFT_VULKAN_VALIDATE is 1. Call it once.
wf_status wf_vulkan_start(void);

// An extension's function, or NULL.
PFN_vkVoidFunction wf_vulkan_find_function(const char *name);

// A driver does not survive fork. This fails in the child of a process that had started one, and
// must be asked before any call to the driver and before taking any of this back end's locks.
wf_status wf_vulkan_check_process(void);
bool wf_vulkan_is_forked(void);  // the same question, with no error

// WF_OK for VK_SUCCESS; else a memory or device error: "[vulkan] cannot <action>: <cause>".
wf_status wf_vulkan_check(VkResult result, const char *action);

// Fails with the first thing that the validation layers have said since the last call, if any.
wf_status wf_vulkan_check_validation(void);
