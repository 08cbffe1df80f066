// Submits commands, and waits for them.
#include "backend/vulkan/device.h"
#include "core/profile.h"

// A thread that sleeps in the driver wakes tens of microseconds late, so it first polls this long.
enum { POLL_NANOSECONDS = 5000000 };

VkResult wf_vulkan_start_queue(wf_vulkan_device *device, wf_vulkan_queue *queue, uint32_t family) {
  queue->family = family;
  wf_vk.GetDeviceQueue(device->handle, family, 0, &queue->handle);
  const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                      .pNext = &type};
  VkSemaphore timeline;
  VkResult result = wf_vk.CreateSemaphore(device->handle, &info, NULL, &timeline);
  if (result == VK_SUCCESS) queue->timeline = timeline;
  return result;
}

VkResult wf_vulkan_submit(wf_vulkan_device *device, wf_vulkan_queue *queue,
                          const VkCommandBuffer *commands, uint32_t count, uint64_t *end) {
  pthread_mutex_lock(&device->submitting);
  uint64_t seen = device->work.reached, next = queue->submitted + 1;
  uint32_t wait_count = queue == &device->reads;
  const VkTimelineSemaphoreSubmitInfo values = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = wait_count,
      .pWaitSemaphoreValues = &seen,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &next};
  const VkSubmitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
      .pNext = &values,
      .waitSemaphoreCount = wait_count,
      .pWaitSemaphores = &device->work.timeline,
      .pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_TRANSFER_BIT},
      .commandBufferCount = count,
      .pCommandBuffers = commands,
      .signalSemaphoreCount = 1,
      .pSignalSemaphores = &queue->timeline};
  VkResult result = wf_vk.QueueSubmit(queue->handle, 1, &info, VK_NULL_HANDLE);
  if (result == VK_SUCCESS) queue->submitted = *end = next;
  pthread_mutex_unlock(&device->submitting);
  return result;
}

static VkResult look(const wf_vulkan_device *device, wf_vulkan_queue *queue, uint64_t end) {
  uint64_t value = 0, known = queue->reached;
  VkResult result = wf_vk.GetSemaphoreCounterValue(device->handle, queue->timeline, &value);
  if (result != VK_SUCCESS) return result;
  // Some drivers tell of a lost device only by releasing every waiter.
  if (value == UINT64_MAX) return VK_ERROR_DEVICE_LOST;
  while (known < value && !atomic_compare_exchange_weak(&queue->reached, &known, value)) continue;
  return value >= end ? VK_SUCCESS : VK_TIMEOUT;
}

VkResult wf_vulkan_reach(const wf_vulkan_device *device, wf_vulkan_queue *queue, uint64_t end,
                         bool wait) {
  if (queue->reached >= end) return VK_SUCCESS;
  VkResult result = look(device, queue, end);
  if (!wait) return result;
  // A software device needs the processor itself.
  int64_t patience = wf_vulkan_is_software(device->adapter) ? 0 : POLL_NANOSECONDS;
  for (int64_t stop = wf_profile_clock() + patience;
       result == VK_TIMEOUT && wf_profile_clock() < stop;) {
    result = look(device, queue, end);
  }
  const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    .semaphoreCount = 1,
                                    .pSemaphores = &queue->timeline,
                                    .pValues = &end};
  while (result == VK_TIMEOUT) {
    result = wf_vk.WaitSemaphores(device->handle, &info, UINT64_MAX);
    if (result == VK_SUCCESS) result = look(device, queue, end);
  }
  return result;
}
