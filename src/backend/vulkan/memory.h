// Buffers, and the flat addresses by which the core and the kernels know them.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backend/vulkan/driver.h"
#include "base/vector.h"

typedef struct wf_vulkan_device wf_vulkan_device;

typedef enum wf_vulkan_place { WF_VULKAN_ON_DEVICE, WF_VULKAN_ON_HOST } wf_vulkan_place;

// A buffer with memory of its own. All zeros is no buffer.
typedef struct wf_vulkan_buffer {
  VkBuffer handle;
  VkDeviceMemory memory;
  size_t size;
  VkDeviceAddress address;  // if it is on the device
  void *mapped;             // if it is on the host; coherent
} wf_vulkan_buffer;

// Any thread may use it.
typedef struct wf_vulkan_memory {
  atomic_uint allocation_count;
  pthread_mutex_t lock;
  WF_VECTOR(wf_vulkan_buffer) blocks;  // what the core has allocated, in order of address
} wf_vulkan_memory;

wf_status wf_vulkan_create_buffer(wf_vulkan_device *device, wf_vulkan_place place, size_t bytes,
                                  wf_vulkan_buffer *buffer);
void wf_vulkan_destroy_buffer(wf_vulkan_device *device, wf_vulkan_buffer *buffer);

// The core's memory: device addresses that are multiples of 256. No queued work may use what is
// deallocated.
wf_status wf_vulkan_allocate(wf_vulkan_device *device, size_t bytes, void **memory);
void wf_vulkan_deallocate(wf_vulkan_device *device, void *memory);

// The buffer that holds an address inside such memory, and how far into it that lies.
VkBuffer wf_vulkan_locate(wf_vulkan_device *device, const void *memory, VkDeviceSize *offset);
