// The device's memory: a few large allocations, cut into spans.
#pragma once

#include <pthread.h>

#include "backend/vulkan/driver.h"
#include "base/vector.h"

typedef struct wf_vulkan_device wf_vulkan_device;

// What memory is for. No two uses share an allocation, since a span that the core has freed may
// still be in use by queued work, and only other queued work may follow that without waiting.
typedef enum wf_vulkan_use {
  WF_VULKAN_ARRAYS,        // on the device, and mapped if that is the host's memory too
  WF_VULKAN_SMALL_ARRAYS,  // on the device and mapped, which not every device offers
  WF_VULKAN_ARGUMENTS,     // the same
  WF_VULKAN_STAGING,       // on the host
  WF_VULKAN_USE_COUNT
} wf_vulkan_use;

// Bytes of a buffer. All zeros is none.
typedef struct wf_vulkan_span {
  VkBuffer buffer;
  VkDeviceSize offset, size;
  VkDeviceAddress address;
  char *mapped;    // NULL if the host cannot reach it; always coherent, so nothing is flushed
  bool is_cached;  // the host reads it as fast as its own memory
} wf_vulkan_span;

typedef struct wf_vulkan_block wf_vulkan_block;

// Any thread may use it.
typedef struct wf_vulkan_memory {
  pthread_mutex_t lock;
  WF_VECTOR(wf_vulkan_block *) blocks;  // in order of address
  VkDeviceSize held[WF_VULKAN_USE_COUNT];
} wf_vulkan_memory;

// Gives a span whose address is a multiple of 256, or an error that names the limit that it met.
wf_status wf_vulkan_take_span(wf_vulkan_device *device, wf_vulkan_use use, size_t bytes,
                              wf_vulkan_span *span);

// The same, but a failure is only false.
bool wf_vulkan_try_span(wf_vulkan_device *device, wf_vulkan_use use, size_t bytes,
                        wf_vulkan_span *span);

// Leaves it as zeros. No queued work may use it.
void wf_vulkan_free_span(wf_vulkan_device *device, wf_vulkan_span *span);

// The core's memory, which it knows by device address. Queued work may still use what is freed.
wf_status wf_vulkan_allocate(wf_vulkan_device *device, size_t bytes, void **memory);
void wf_vulkan_deallocate(wf_vulkan_device *device, void *memory, size_t bytes);

// Bytes that lie inside such memory.
wf_vulkan_span wf_vulkan_locate(wf_vulkan_device *device, const void *memory, size_t bytes);

// The host reads an array of up to this size across the bus, which is quicker than a queued copy.
enum { WF_VULKAN_SMALL_BYTES = 512 };
