// Cuts spans from blocks by first fit. A block is one allocation, with one buffer over all of it.
// The core caches what it frees, so a loop that has settled never comes here.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/vulkan/device.h"
#include "base/util.h"
#include "core/error.h"

// Vulkan promises less, so each block is this much longer and is used from its first such address.
enum { ALIGNMENT = 256 };

// A new block is as large as all before it of the same use, within these bounds.
enum { FIRST_BLOCK_BYTES = 2 << 20, LARGEST_BLOCK_BYTES = 256 << 20 };

_Static_assert(sizeof(void *) == sizeof(VkDeviceAddress), "the core holds addresses as pointers");

typedef struct gap {
  VkDeviceAddress start, end;
} gap;

struct wf_vulkan_block {
  wf_vulkan_use use;
  VkDeviceMemory memory;
  wf_vulkan_span whole;
  size_t span_count;
  WF_VECTOR(gap) gaps;  // in order and apart, with room for as many as freeing can leave
};

enum {
  LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT
};

// The first of the `allowed` types that has all the `flags` and no special ones, or -1.
static int find_type(const wf_vulkan_adapter *adapter, uint32_t allowed, uint32_t flags) {
  for (uint32_t i = 0; i < adapter->memory.memoryTypeCount; i++) {
    uint32_t has = adapter->memory.memoryTypes[i].propertyFlags;
    bool is_plain = !(has & ~(uint32_t)(LOCAL | MAPPABLE | CACHED));
    if ((allowed >> i & 1) && is_plain && (has & flags) == flags) return (int)i;
  }
  return -1;
}

static int find_mappable_type(const wf_vulkan_adapter *adapter, uint32_t allowed, uint32_t flags) {
  int cached = find_type(adapter, allowed, flags | MAPPABLE | CACHED);
  return cached >= 0 ? cached : find_type(adapter, allowed, flags | MAPPABLE);
}

static VkDeviceSize heap_size(const wf_vulkan_adapter *adapter, int type) {
  return adapter->memory.memoryHeaps[adapter->memory.memoryTypes[type].heapIndex].size;
}

// Every buffer is promised a local type and a mappable one, but not one that is both.
static int choose_type(const wf_vulkan_adapter *adapter, uint32_t allowed, wf_vulkan_use use,
                       bool *maps) {
  *maps = true;
  if (use == WF_VULKAN_STAGING) return find_mappable_type(adapter, allowed, 0);
  int both = adapter->never_maps ? -1 : find_mappable_type(adapter, allowed, LOCAL);
  if (use != WF_VULKAN_ARRAYS) return both;
  int local = find_type(adapter, allowed, LOCAL);
  *maps = both >= 0 && adapter->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU &&
          heap_size(adapter, both) >= heap_size(adapter, local);
  return *maps ? both : local;
}

static VkResult create_buffer(const wf_vulkan_device *device, wf_vulkan_span *whole) {
  const uint32_t families[] = {device->adapter->queue_family, device->adapter->read_family};
  const VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = whole->size,
      .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
               VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
               VK_BUFFER_USAGE_TRANSFER_DST_BIT,
      .sharingMode =
          families[0] == families[1] ? VK_SHARING_MODE_EXCLUSIVE : VK_SHARING_MODE_CONCURRENT,
      .queueFamilyIndexCount = WF_COUNT_OF(families),
      .pQueueFamilyIndices = families};
  VkBuffer buffer;
  VkResult result = wf_vk.CreateBuffer(device->handle, &info, NULL, &buffer);
  if (result == VK_SUCCESS) whole->buffer = buffer;
  return result;
}

static VkResult give_memory(const wf_vulkan_device *device, wf_vulkan_block *block) {
  const wf_vulkan_adapter *adapter = device->adapter;
  wf_vulkan_span *whole = &block->whole;
  VkMemoryRequirements needs;
  wf_vk.GetBufferMemoryRequirements(device->handle, whole->buffer, &needs);
  bool maps;
  int type = choose_type(adapter, needs.memoryTypeBits, block->use, &maps);
  if (type < 0 || needs.size > heap_size(adapter, type)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const VkMemoryAllocateFlagsInfo addressable = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .pNext = &addressable,
                                     .allocationSize = needs.size,
                                     .memoryTypeIndex = (uint32_t)type};
  VkDeviceMemory memory;
  VkResult result = wf_vk.AllocateMemory(device->handle, &info, NULL, &memory);
  if (result != VK_SUCCESS) return result;
  block->memory = memory;
  result = wf_vk.BindBufferMemory(device->handle, whole->buffer, memory, 0);
  if (result != VK_SUCCESS) return result;
  const VkBufferDeviceAddressInfo whose = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                           .buffer = whole->buffer};
  whole->address = wf_vk.GetBufferDeviceAddress(device->handle, &whose);
  if (!maps) return VK_SUCCESS;
  whole->is_cached = adapter->memory.memoryTypes[type].propertyFlags & CACHED;
  return wf_vk.MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, (void **)&whole->mapped);
}

static void destroy_block(const wf_vulkan_device *device, wf_vulkan_block *block) {
  wf_vk.DestroyBuffer(device->handle, block->whole.buffer, NULL);
  wf_vk.FreeMemory(device->handle, block->memory, NULL);
  free(block->gaps.items);
  free(block);
}

// How many blocks begin at or before an address.
static size_t count_up_to(const wf_vulkan_memory *all, VkDeviceAddress address) {
  size_t low = 0, high = all->blocks.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (all->blocks.items[middle]->whole.address <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Adds a block of `size` bytes, of which all but ALIGNMENT can be used.
static VkResult add_block(wf_vulkan_device *device, wf_vulkan_use use, VkDeviceSize size) {
  wf_vulkan_memory *all = &device->memory;
  if (all->blocks.count >= device->adapter->properties.limits.maxMemoryAllocationCount) {
    return VK_ERROR_TOO_MANY_OBJECTS;
  }
  wf_vulkan_block *block = malloc(sizeof *block);
  if (!block) return VK_ERROR_OUT_OF_HOST_MEMORY;
  *block = (wf_vulkan_block){.use = use, .whole.size = size};
  bool has_room = WF_RESERVE(&all->blocks, all->blocks.count + 1) && WF_RESERVE(&block->gaps, 2);
  VkResult result = has_room ? create_buffer(device, &block->whole) : VK_ERROR_OUT_OF_HOST_MEMORY;
  if (result == VK_SUCCESS) result = give_memory(device, block);
  if (result != VK_SUCCESS) {
    destroy_block(device, block);
    return result;
  }
  VkDeviceAddress start = block->whole.address + -block->whole.address % ALIGNMENT;
  block->gaps.items[block->gaps.count++] = (gap){start, start + size - ALIGNMENT};
  size_t place = count_up_to(all, start);
  wf_vulkan_block **slot = &all->blocks.items[place];
  memmove((void *)(slot + 1), (void *)slot, (all->blocks.count++ - place) * sizeof *slot);
  *slot = block;
  all->held[use] += size;
  return VK_SUCCESS;
}

// A span that would fill most of a block gets one of its own, as does any when memory is short.
static VkResult grow(wf_vulkan_device *device, wf_vulkan_use use, VkDeviceSize bytes) {
  VkDeviceSize size = FIRST_BLOCK_BYTES;
  while (size < device->memory.held[use] && size < LARGEST_BLOCK_BYTES) size *= 2;
  while (size > device->adapter->max_allocation) size /= 2;
  if (2 * bytes + ALIGNMENT <= size && add_block(device, use, size) == VK_SUCCESS)
    return VK_SUCCESS;
  return add_block(device, use, bytes + ALIGNMENT);
}

static wf_vulkan_span part_of(const wf_vulkan_block *block, VkDeviceAddress address,
                              VkDeviceSize size) {
  wf_vulkan_span span = block->whole;
  span.offset = address - span.address;
  span.address = address;
  span.size = size;
  if (span.mapped) span.mapped += span.offset;
  return span;
}

// VK_INCOMPLETE if no gap is large enough.
static VkResult cut(wf_vulkan_memory *all, wf_vulkan_use use, VkDeviceSize size,
                    wf_vulkan_span *span) {
  for (size_t i = 0; i < all->blocks.count; i++) {
    wf_vulkan_block *block = all->blocks.items[i];
    for (size_t j = 0; block->use == use && j < block->gaps.count; j++) {
      if (block->gaps.items[j].end - block->gaps.items[j].start < size) continue;
      if (!WF_RESERVE(&block->gaps, block->span_count + 2)) return VK_ERROR_OUT_OF_HOST_MEMORY;
      gap *found = &block->gaps.items[j];
      *span = part_of(block, found->start, size);
      block->span_count++;
      found->start += size;
      if (found->start == found->end) {
        memmove(found, found + 1, (--block->gaps.count - j) * sizeof *found);
      }
      return VK_SUCCESS;
    }
  }
  return VK_INCOMPLETE;
}

static VkDeviceSize rounded(size_t bytes) { return bytes ? bytes + -bytes % ALIGNMENT : ALIGNMENT; }

static bool is_too_large(const wf_vulkan_device *device, size_t bytes) {
  return bytes > SIZE_MAX / 4 || rounded(bytes) + ALIGNMENT > device->adapter->max_allocation;
}

static VkResult take(wf_vulkan_device *device, wf_vulkan_use use, size_t bytes,
                     wf_vulkan_span *span) {
  wf_vulkan_memory *all = &device->memory;
  pthread_mutex_lock(&all->lock);
  VkResult result = cut(all, use, rounded(bytes), span);
  if (result == VK_INCOMPLETE) {
    result = grow(device, use, rounded(bytes));
    if (result == VK_SUCCESS) result = cut(all, use, rounded(bytes), span);
  }
  pthread_mutex_unlock(&all->lock);
  return result;
}

bool wf_vulkan_try_span(wf_vulkan_device *device, wf_vulkan_use use, size_t bytes,
                        wf_vulkan_span *span) {
  bool maps;
  return choose_type(device->adapter, UINT32_MAX, use, &maps) >= 0 &&
         !is_too_large(device, bytes) && take(device, use, bytes, span) == VK_SUCCESS;
}

wf_status wf_vulkan_take_span(wf_vulkan_device *device, wf_vulkan_use use, size_t bytes,
                              wf_vulkan_span *span) {
  const wf_vulkan_adapter *adapter = device->adapter;
  if (is_too_large(device, bytes)) {
    return wf_fail(
        WF_MEMORY_ERROR,
        "[vulkan] cannot allocate %zu bytes: maxBufferSize or maxMemoryAllocationSize is %" PRIu64,
        bytes, adapter->max_allocation);
  }
  VkResult result = take(device, use, bytes, span);
  if (result != VK_ERROR_TOO_MANY_OBJECTS) return wf_vulkan_check(result, "allocate memory");
  return wf_fail(WF_MEMORY_ERROR,
                 "[vulkan] cannot allocate memory: maxMemoryAllocationCount is %" PRIu32,
                 adapter->properties.limits.maxMemoryAllocationCount);
}

static void add_gap(wf_vulkan_block *block, gap freed) {
  gap *gaps = block->gaps.items;
  size_t first = 0, count = block->gaps.count;
  while (first < count && gaps[first].end < freed.start) first++;
  size_t rest = first;
  if (rest < count && gaps[rest].end == freed.start) freed.start = gaps[rest++].start;
  if (rest < count && gaps[rest].start == freed.end) freed.end = gaps[rest++].end;
  memmove(gaps + first + 1, gaps + rest, (count - rest) * sizeof *gaps);
  gaps[first] = freed;
  block->gaps.count = first + 1 + count - rest;
}

// Gives the block if this left it empty, in which case it is no longer listed.
static wf_vulkan_block *give_back(wf_vulkan_memory *all, VkDeviceAddress address, size_t bytes) {
  pthread_mutex_lock(&all->lock);
  size_t place = count_up_to(all, address) - 1;
  wf_vulkan_block **slot = &all->blocks.items[place], *block = *slot;
  add_gap(block, (gap){address, address + rounded(bytes)});
  bool is_empty = --block->span_count == 0;
  if (is_empty) {
    memmove((void *)slot, (void *)(slot + 1), (--all->blocks.count - place) * sizeof *slot);
    all->held[block->use] -= block->whole.size;
  }
  pthread_mutex_unlock(&all->lock);
  return is_empty ? block : NULL;
}

// Queued work may use other parts of an emptied block of arrays. If it cannot be waited for, the
// block is lost rather than freed under it.
static void destroy_when_idle(wf_vulkan_device *device, wf_vulkan_block *block) {
  bool holds_arrays = block->use == WF_VULKAN_ARRAYS || block->use == WF_VULKAN_SMALL_ARRAYS;
  VkResult result = VK_SUCCESS;
  if (holds_arrays) result = wf_vulkan_reach(device, &device->work, device->work.submitted, true);
  if (result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST) destroy_block(device, block);
}

void wf_vulkan_free_span(wf_vulkan_device *device, wf_vulkan_span *span) {
  wf_vulkan_block *empty =
      span->size ? give_back(&device->memory, span->address, span->size) : NULL;
  if (empty) destroy_when_idle(device, empty);
  *span = (wf_vulkan_span){0};
}

wf_status wf_vulkan_allocate(wf_vulkan_device *device, size_t bytes, void **memory) {
  wf_vulkan_span span = {0};
  bool found = bytes <= WF_VULKAN_SMALL_BYTES &&
               wf_vulkan_try_span(device, WF_VULKAN_SMALL_ARRAYS, bytes, &span);
  wf_status status = found ? WF_OK : wf_vulkan_take_span(device, WF_VULKAN_ARRAYS, bytes, &span);
  *memory = (void *)(uintptr_t)span.address;
  return status;
}

void wf_vulkan_deallocate(wf_vulkan_device *device, void *memory, size_t bytes) {
  wf_vulkan_span span = wf_vulkan_locate(device, memory, rounded(bytes));
  wf_vulkan_cancel_uploads(device, &span);
  wf_vulkan_free_span(device, &span);
}

wf_vulkan_span wf_vulkan_locate(wf_vulkan_device *device, const void *memory, size_t bytes) {
  wf_vulkan_memory *all = &device->memory;
  VkDeviceAddress address = (uintptr_t)memory;
  pthread_mutex_lock(&all->lock);
  wf_vulkan_span span = part_of(all->blocks.items[count_up_to(all, address) - 1], address, bytes);
  pthread_mutex_unlock(&all->lock);
  return span;
}
