// Command buffers, each with the memory that the host fills for it, and the pools that reuse them.
#pragma once

#include "backend/gpu/gpu.h"
#include "backend/vulkan/queue.h"

// The most that a kernel's argument takes, which is half the least maxUniformBufferRange.
enum { WF_VULKAN_ARGUMENT_BYTES = WF_GPU_MAX_SLOTS * sizeof(uint64_t) };

typedef struct wf_vulkan_timer wf_vulkan_timer;

typedef struct wf_vulkan_batch {
  struct wf_vulkan_pool *pool;
  VkCommandPool command_pool;  // its own, so that threads record side by side
  VkCommandBuffer commands;
  wf_vulkan_span staging;  // mapped
  uint64_t end;            // what the timeline reaches when it has run
  struct wf_vulkan_batch *older;

  // The rest is for batches of kernels.
  wf_vulkan_span copy;  // where kernels see `staging`, if that is not itself on the device
  VkDescriptorPool descriptor_pool;
  VkDescriptorSet argument;  // a window on what kernels see
  uint64_t recording;        // names the commands, if they can be submitted again; else 0
  uint64_t filled_at;        // the run of that recording whose arguments `staging` holds
  bool may_fault;            // whether its kernels are given the wf_fault
  wf_vulkan_timer *timer;    // if it is being profiled
} wf_vulkan_batch;

// The batches that nobody holds. Any thread may use it.
typedef struct wf_vulkan_pool {
  wf_vulkan_queue *queue;
  bool for_kernels;
  int limit;  // with this many, the oldest is waited for and used again
  pthread_mutex_t lock;
  wf_vulkan_batch *newest;
} wf_vulkan_pool;

// Gives a batch that is not running and has that much staging memory: if it can, one that holds
// `recording`, and otherwise one whose `recording` is 0. The caller must release it.
wf_status wf_vulkan_take_batch(wf_vulkan_device *device, wf_vulkan_pool *pool, uint64_t recording,
                               size_t bytes, wf_vulkan_batch **batch);

// The batch may still be running.
void wf_vulkan_release(wf_vulkan_batch *batch);

// Lets the batches that hold a recording be used for anything.
void wf_vulkan_forget(wf_vulkan_pool *pool, uint64_t recording);

// Empties the batch's commands, and starts to record new ones.
VkResult wf_vulkan_begin(const wf_vulkan_device *device, wf_vulkan_batch *batch, bool for_replay);

// Copies as many bytes as `to` has.
void wf_vulkan_copy(wf_vulkan_batch *batch, const wf_vulkan_span *from, const wf_vulkan_span *to);

// Makes the commands of the later `stages` wait for those of the `earlier` ones, and see what they
// wrote. That holds for later batches on the queue too.
void wf_vulkan_barrier(wf_vulkan_batch *batch, VkPipelineStageFlags earlier,
                       VkPipelineStageFlags stages);

// Ends with a barrier, after which the host and all later batches see what it wrote.
VkResult wf_vulkan_end(const wf_vulkan_device *device, wf_vulkan_batch *batch);
