// Makes, records and recycles batches.
#include <stdlib.h>

#include "backend/vulkan/device.h"

static VkResult create_commands(const wf_vulkan_device *device, wf_vulkan_batch *batch) {
  const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                             .queueFamilyIndex = batch->pool->queue->family};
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

static wf_vulkan_batch *create_batch(const wf_vulkan_device *device, wf_vulkan_pool *pool) {
  wf_vulkan_batch *batch = calloc(1, sizeof *batch);
  if (batch) batch->pool = pool;
  VkResult result = batch ? create_commands(device, batch) : VK_ERROR_OUT_OF_HOST_MEMORY;
  if (result == VK_SUCCESS && pool->for_kernels) result = create_argument(device, batch);
  if (result == VK_SUCCESS) return batch;
  if (batch) {
    wf_vk.DestroyDescriptorPool(device->handle, batch->descriptor_pool, NULL);
    wf_vk.DestroyCommandPool(device->handle, batch->command_pool, NULL);
  }
  free(batch);
  wf_vulkan_check(result, "make a command buffer");
  return NULL;
}

// Prefers the recording, then the newest batch that is free, and then the oldest of a full pool.
static wf_vulkan_batch **choose_spare(wf_vulkan_pool *pool, uint64_t recording) {
  wf_vulkan_batch **unused = NULL, **oldest = NULL;
  int count = 0;
  for (wf_vulkan_batch **link = &pool->newest; *link; link = &(*link)->older, count++) {
    const wf_vulkan_batch *batch = *link;
    if (recording && batch->recording == recording) return link;
    if (!unused && !batch->recording && batch->end <= pool->queue->reached) unused = link;
    oldest = link;
  }
  return unused ? unused : count >= pool->limit ? oldest : NULL;
}

static wf_vulkan_batch *take_spare(wf_vulkan_pool *pool, uint64_t recording) {
  pthread_mutex_lock(&pool->lock);
  wf_vulkan_batch **link = choose_spare(pool, recording), *batch = link ? *link : NULL;
  if (batch) *link = batch->older;
  pthread_mutex_unlock(&pool->lock);
  return batch;
}

void wf_vulkan_release(wf_vulkan_batch *batch) {
  wf_vulkan_pool *pool = batch->pool;
  pthread_mutex_lock(&pool->lock);
  batch->older = pool->newest;
  pool->newest = batch;
  pthread_mutex_unlock(&pool->lock);
}

void wf_vulkan_forget(wf_vulkan_pool *pool, uint64_t recording) {
  pthread_mutex_lock(&pool->lock);
  for (wf_vulkan_batch *batch = pool->newest; batch; batch = batch->older) {
    if (batch->recording == recording) batch->recording = 0;
  }
  pthread_mutex_unlock(&pool->lock);
}

// Kernels would be slow to read their arguments across the bus, so those lie on the device: where
// the host can write them, or else where the batch copies them.
static wf_status take_argument_memory(wf_vulkan_device *device, wf_vulkan_batch *batch,
                                      size_t bytes) {
  if (!wf_vulkan_try_span(device, WF_VULKAN_ARGUMENTS, bytes, &batch->staging)) {
    wf_status status = wf_vulkan_take_span(device, WF_VULKAN_ARRAYS, bytes, &batch->copy);
    if (status == WF_OK) {
      status = wf_vulkan_take_span(device, WF_VULKAN_STAGING, bytes, &batch->staging);
    }
    if (status != WF_OK) return status;
  }
  const wf_vulkan_span *seen = batch->copy.size ? &batch->copy : &batch->staging;
  const VkDescriptorBufferInfo window = {seen->buffer, seen->offset, WF_VULKAN_ARGUMENT_BYTES};
  const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = batch->argument,
                                      .descriptorCount = 1,
                                      .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
                                      .pBufferInfo = &window};
  wf_vk.UpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
  return WF_OK;
}

static wf_status reserve(wf_vulkan_device *device, wf_vulkan_batch *batch, size_t bytes) {
  // The argument's window has a fixed length, and must fit wherever it starts.
  if (batch->pool->for_kernels) bytes += WF_VULKAN_ARGUMENT_BYTES;
  if (batch->staging.size >= bytes) return WF_OK;
  size_t capacity = 1 << 14;
  while (capacity < bytes) capacity *= 2;
  wf_vulkan_free_span(device, &batch->staging);
  wf_vulkan_free_span(device, &batch->copy);
  if (batch->pool->for_kernels) return take_argument_memory(device, batch, capacity);
  return wf_vulkan_take_span(device, WF_VULKAN_STAGING, capacity, &batch->staging);
}

wf_status wf_vulkan_take_batch(wf_vulkan_device *device, wf_vulkan_pool *pool, uint64_t recording,
                               size_t bytes, wf_vulkan_batch **batch) {
  wf_vulkan_batch *taken = take_spare(pool, recording);
  if (!taken) taken = create_batch(device, pool);
  if (!taken) return wf_last_status();
  if (taken->recording != recording) taken->recording = 0;
  wf_status status =
      wf_vulkan_check(wf_vulkan_reach(device, pool->queue, taken->end, true), "record commands");
  if (status == WF_OK) status = reserve(device, taken, bytes);
  if (status == WF_OK) {
    *batch = taken;
  } else {
    wf_vulkan_release(taken);
  }
  return status;
}

VkResult wf_vulkan_begin(const wf_vulkan_device *device, wf_vulkan_batch *batch, bool for_replay) {
  const VkCommandBufferBeginInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
      .flags = for_replay ? 0 : VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  VkResult result = wf_vk.ResetCommandPool(device->handle, batch->command_pool, 0);
  return result != VK_SUCCESS ? result : wf_vk.BeginCommandBuffer(batch->commands, &info);
}

void wf_vulkan_copy(wf_vulkan_batch *batch, const wf_vulkan_span *from, const wf_vulkan_span *to) {
  const VkBufferCopy region = {from->offset, to->offset, to->size};
  wf_vk.CmdCopyBuffer(batch->commands, from->buffer, to->buffer, 1, &region);
}

static VkAccessFlags accesses_of(VkPipelineStageFlags stages) {
  VkAccessFlags accesses = 0;
  if (stages & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) {
    accesses |= VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;
  }
  if (stages & VK_PIPELINE_STAGE_TRANSFER_BIT) {
    accesses |= VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  }
  if (stages & VK_PIPELINE_STAGE_HOST_BIT) {
    accesses |= VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT;
  }
  return accesses;
}

void wf_vulkan_barrier(wf_vulkan_batch *batch, VkPipelineStageFlags earlier,
                       VkPipelineStageFlags stages) {
  VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask = accesses_of(earlier) & (VK_ACCESS_SHADER_WRITE_BIT |
                                                                      VK_ACCESS_TRANSFER_WRITE_BIT),
                             .dstAccessMask = accesses_of(stages)};
  // Only a copy writes arguments, so kernels need not drop their cached constants for each other.
  if ((earlier & VK_PIPELINE_STAGE_TRANSFER_BIT) &&
      (stages & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT)) {
    barrier.dstAccessMask |= VK_ACCESS_UNIFORM_READ_BIT;
  }
  wf_vk.CmdPipelineBarrier(batch->commands, earlier, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

VkResult wf_vulkan_end(const wf_vulkan_device *device, wf_vulkan_batch *batch) {
  VkPipelineStageFlags stages = VK_PIPELINE_STAGE_TRANSFER_BIT;
  if (batch->pool->queue == &device->work) stages |= VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  wf_vulkan_barrier(batch, stages, stages | VK_PIPELINE_STAGE_HOST_BIT);
  return wf_vk.EndCommandBuffer(batch->commands);
}
