// Makes, fills, submits and recycles batches.
#include <stdlib.h>

#include "backend/vulkan/device.h"

// With this many released batches, the host waits for one rather than make another.
enum { MAX_SPARES = 16 };

VkResult wf_vulkan_start_queue(wf_vulkan_device *device) {
  wf_vk.GetDeviceQueue(device->handle, device->adapter->queue_family, 0, &device->queue.handle);
  const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                      .pNext = &type};
  VkSemaphore timeline;
  VkResult result = wf_vk.CreateSemaphore(device->handle, &info, NULL, &timeline);
  if (result == VK_SUCCESS) device->queue.timeline = timeline;
  return result;
}

VkResult wf_vulkan_reach(const wf_vulkan_device *device, uint64_t end, bool wait) {
  const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    .semaphoreCount = 1,
                                    .pSemaphores = &device->queue.timeline,
                                    .pValues = &end};
  return wf_vk.WaitSemaphores(device->handle, &info, wait ? UINT64_MAX : 0);
}

static VkResult create_commands(const wf_vulkan_device *device, wf_vulkan_batch *batch) {
  const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                             .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                             .queueFamilyIndex = device->adapter->queue_family};
  VkCommandPool pool;
  VkResult result = wf_vk.CreateCommandPool(device->handle, &pool_info, NULL, &pool);
  if (result != VK_SUCCESS) return result;
  batch->command_pool = pool;
  const VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = pool,
                                            .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                            .commandBufferCount = 1};
  return wf_vk.AllocateCommandBuffers(device->handle, &info, &batch->commands);
}

static VkResult create_argument(const wf_vulkan_device *device, wf_vulkan_batch *batch) {
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
  const VkDescriptorPoolCreateInfo pool_info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
      .maxSets = 1,
      .poolSizeCount = 1,
      .pPoolSizes = &size};
  VkDescriptorPool pool;
  VkResult result = wf_vk.CreateDescriptorPool(device->handle, &pool_info, NULL, &pool);
  if (result != VK_SUCCESS) return result;
  batch->descriptor_pool = pool;
  const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = pool,
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &device->argument_layout};
  return wf_vk.AllocateDescriptorSets(device->handle, &info, &batch->argument);
}

static wf_vulkan_batch *create_batch(const wf_vulkan_device *device) {
  wf_vulkan_batch *batch = calloc(1, sizeof *batch);
  VkResult result = batch ? create_commands(device, batch) : VK_ERROR_OUT_OF_HOST_MEMORY;
  if (result == VK_SUCCESS) result = create_argument(device, batch);
  if (result == VK_SUCCESS) return batch;
  if (batch) {
    wf_vk.DestroyDescriptorPool(device->handle, batch->descriptor_pool, NULL);
    wf_vk.DestroyCommandPool(device->handle, batch->command_pool, NULL);
  }
  free(batch);
  wf_vulkan_check(result, "make a command buffer");
  return NULL;
}

static wf_vulkan_batch *take_spare(wf_vulkan_device *device) {
  wf_vulkan_queue *queue = &device->queue;
  pthread_mutex_lock(&queue->lock);
  wf_vulkan_batch *oldest = queue->spares;
  bool usable = oldest && (queue->spare_count >= MAX_SPARES ||
                           wf_vulkan_reach(device, oldest->end, false) != VK_TIMEOUT);
  if (usable) {
    queue->spares = oldest->next;
    queue->spare_count--;
  }
  pthread_mutex_unlock(&queue->lock);
  return usable ? oldest : NULL;
}

void wf_vulkan_release(wf_vulkan_device *device, wf_vulkan_batch *batch) {
  wf_vulkan_queue *queue = &device->queue;
  pthread_mutex_lock(&queue->lock);
  wf_vulkan_batch **link = &queue->spares;
  while (*link) link = &(*link)->next;
  *link = batch;
  batch->next = NULL;
  queue->spare_count++;
  pthread_mutex_unlock(&queue->lock);
}

// The argument's window has a fixed length, and must fit wherever it starts.
static wf_status reserve_staging(wf_vulkan_device *device, wf_vulkan_batch *batch, size_t bytes) {
  if (batch->staging.size >= bytes + WF_VULKAN_ARGUMENT_BYTES) return WF_OK;
  size_t capacity = 1 << 16;
  while (capacity < bytes) capacity *= 2;
  wf_vulkan_destroy_buffer(device, &batch->staging);
  wf_status status = wf_vulkan_create_buffer(device, WF_VULKAN_ON_HOST,
                                             capacity + WF_VULKAN_ARGUMENT_BYTES, &batch->staging);
  if (status != WF_OK) return status;
  const VkDescriptorBufferInfo window = {batch->staging.handle, 0, WF_VULKAN_ARGUMENT_BYTES};
  const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = batch->argument,
                                      .descriptorCount = 1,
                                      .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
                                      .pBufferInfo = &window};
  wf_vk.UpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
  return WF_OK;
}

wf_status wf_vulkan_begin(wf_vulkan_device *device, size_t staging_bytes, wf_vulkan_batch **batch) {
  wf_vulkan_batch *taken = take_spare(device);
  if (!taken) taken = create_batch(device);
  if (!taken) return wf_last_status();
  const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  VkResult result = wf_vulkan_reach(device, taken->end, true);
  if (result == VK_SUCCESS) result = wf_vk.ResetCommandPool(device->handle, taken->command_pool, 0);
  if (result == VK_SUCCESS) result = wf_vk.BeginCommandBuffer(taken->commands, &info);
  wf_status status = wf_vulkan_check(result, "record commands");
  if (status == WF_OK) status = reserve_staging(device, taken, staging_bytes);
  if (status == WF_OK) {
    *batch = taken;
  } else {
    wf_vulkan_release(device, taken);
  }
  return status;
}

// Makes `stage` wait for every earlier command, in earlier batches too, and see what they wrote.
static void add_barrier(wf_vulkan_batch *batch, VkPipelineStageFlags stage, VkAccessFlags access) {
  const VkMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
      .dstAccessMask = access};
  wf_vk.CmdPipelineBarrier(batch->commands,
                           VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                           stage, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void wf_vulkan_copy(wf_vulkan_batch *batch, VkBuffer from, VkBuffer to, VkBufferCopy region) {
  add_barrier(batch, VK_PIPELINE_STAGE_TRANSFER_BIT,
              VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
  wf_vk.CmdCopyBuffer(batch->commands, from, to, 1, &region);
}

void wf_vulkan_dispatch(const wf_vulkan_device *device, wf_vulkan_batch *batch, VkPipeline kernel,
                        uint32_t offset, const uint32_t groups[3]) {
  add_barrier(batch, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
              VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
  wf_vk.CmdBindPipeline(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel);
  wf_vk.CmdBindDescriptorSets(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                              device->kernel_layout, 0, 1, &batch->argument, 1, &offset);
  wf_vk.CmdDispatch(batch->commands, groups[0], groups[1], groups[2]);
}

wf_status wf_vulkan_submit(wf_vulkan_device *device, wf_vulkan_batch *batch) {
  add_barrier(batch, VK_PIPELINE_STAGE_HOST_BIT,
              VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  VkResult result = wf_vk.EndCommandBuffer(batch->commands);
  if (result != VK_SUCCESS) return wf_vulkan_check(result, "record commands");

  wf_vulkan_queue *queue = &device->queue;
  pthread_mutex_lock(&queue->lock);
  uint64_t end = queue->submitted + 1;
  const VkTimelineSemaphoreSubmitInfo signal = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &end};
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &signal,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &batch->commands,
                             .signalSemaphoreCount = 1,
                             .pSignalSemaphores = &queue->timeline};
  result = wf_vk.QueueSubmit(queue->handle, 1, &info, VK_NULL_HANDLE);
  if (result == VK_SUCCESS) queue->submitted = batch->end = end;
  pthread_mutex_unlock(&queue->lock);
  return wf_vulkan_check(result, "submit commands");
}
