// Gives each buffer its own allocation, and finds the buffer behind an address.
#include <inttypes.h>
#include <string.h>

#include "backend/vulkan/device.h"
#include "core/error.h"

// Vulkan promises less, so each block is this much longer and is used from its first such address.
enum { ALIGNMENT = 256 };

_Static_assert(sizeof(void *) == sizeof(VkDeviceAddress), "the core holds addresses as pointers");

// The first of the `allowed` memory types that has all the `flags`, or -1.
static int find_type(const wf_vulkan_device *device, uint32_t allowed,
                     VkMemoryPropertyFlags flags) {
  const VkPhysicalDeviceMemoryProperties *memory = &device->adapter->memory;
  for (uint32_t i = 0; i < memory->memoryTypeCount; i++) {
    if ((allowed >> i & 1) && (memory->memoryTypes[i].propertyFlags & flags) == flags)
      return (int)i;
  }
  return -1;
}

// Every buffer is promised a local type, and a coherent one. Reading back is slow unless cached.
static int choose_type(const wf_vulkan_device *device, uint32_t allowed, wf_vulkan_place place) {
  if (place == WF_VULKAN_ON_DEVICE) {
    return find_type(device, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  }
  VkMemoryPropertyFlags coherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  int cached = find_type(device, allowed, coherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return cached >= 0 ? cached : find_type(device, allowed, coherent);
}

static VkResult give_memory(wf_vulkan_device *device, wf_vulkan_place place,
                            wf_vulkan_buffer *buffer) {
  VkMemoryRequirements needs;
  wf_vk.GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
  const VkPhysicalDeviceMemoryProperties *offered = &device->adapter->memory;
  int type = choose_type(device, needs.memoryTypeBits, place);
  if (type < 0 || needs.size > offered->memoryHeaps[offered->memoryTypes[type].heapIndex].size) {
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  const VkMemoryAllocateFlagsInfo addressable = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .pNext = place == WF_VULKAN_ON_DEVICE ? &addressable : NULL,
                                     .allocationSize = needs.size,
                                     .memoryTypeIndex = (uint32_t)type};
  VkDeviceMemory memory;
  VkResult result = wf_vk.AllocateMemory(device->handle, &info, NULL, &memory);
  if (result != VK_SUCCESS) return result;
  buffer->memory = memory;
  result = wf_vk.BindBufferMemory(device->handle, buffer->handle, memory, 0);
  if (result != VK_SUCCESS) return result;
  if (place == WF_VULKAN_ON_HOST) {
    return wf_vk.MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, &buffer->mapped);
  }
  const VkBufferDeviceAddressInfo whose = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                           .buffer = buffer->handle};
  buffer->address = wf_vk.GetBufferDeviceAddress(device->handle, &whose);
  return VK_SUCCESS;
}

// Counts one more allocation, unless it would pass a limit.
static wf_status admit(wf_vulkan_device *device, size_t bytes) {
  const wf_vulkan_adapter *adapter = device->adapter;
  if (bytes > adapter->max_allocation) {
    return wf_fail(WF_MEMORY_ERROR,
                   "[vulkan] cannot allocate %zu bytes: maxMemoryAllocationSize is %" PRIu64, bytes,
                   adapter->max_allocation);
  }
  uint32_t limit = adapter->properties.limits.maxMemoryAllocationCount;
  if (device->memory.allocation_count++ < limit) return WF_OK;
  device->memory.allocation_count--;
  return wf_fail(WF_MEMORY_ERROR,
                 "[vulkan] cannot allocate memory: maxMemoryAllocationCount is %" PRIu32, limit);
}

wf_status wf_vulkan_create_buffer(wf_vulkan_device *device, wf_vulkan_place place, size_t bytes,
                                  wf_vulkan_buffer *buffer) {
  *buffer = (wf_vulkan_buffer){0};
  wf_status status = admit(device, bytes);
  if (status != WF_OK) return status;
  buffer->size = bytes;
  VkBufferUsageFlags usage =
      place == WF_VULKAN_ON_HOST
          ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
          : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  const VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer handle;
  VkResult result = wf_vk.CreateBuffer(device->handle, &info, NULL, &handle);
  if (result == VK_SUCCESS) {
    buffer->handle = handle;
    result = give_memory(device, place, buffer);
  }
  if (result != VK_SUCCESS) wf_vulkan_destroy_buffer(device, buffer);
  return wf_vulkan_check(result, "allocate memory");
}

void wf_vulkan_destroy_buffer(wf_vulkan_device *device, wf_vulkan_buffer *buffer) {
  if (buffer->size == 0) return;
  wf_vk.DestroyBuffer(device->handle, buffer->handle, NULL);
  wf_vk.FreeMemory(device->handle, buffer->memory, NULL);
  device->memory.allocation_count--;
  *buffer = (wf_vulkan_buffer){0};
}

// How many blocks begin at or before an address.
static size_t count_up_to(const wf_vulkan_memory *all, VkDeviceAddress address) {
  size_t low = 0, high = all->blocks.count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (all->blocks.items[middle].address <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

wf_status wf_vulkan_allocate(wf_vulkan_device *device, size_t bytes, void **memory) {
  wf_vulkan_buffer block;
  wf_status status =
      wf_vulkan_create_buffer(device, WF_VULKAN_ON_DEVICE, bytes + ALIGNMENT, &block);
  if (status != WF_OK) return status;
  wf_vulkan_memory *all = &device->memory;
  pthread_mutex_lock(&all->lock);
  bool has_room = WF_RESERVE(&all->blocks, all->blocks.count + 1);
  if (has_room) {
    size_t place = count_up_to(all, block.address);
    wf_vulkan_buffer *slot = &all->blocks.items[place];
    memmove(slot + 1, slot, (all->blocks.count++ - place) * sizeof *slot);
    *slot = block;
  }
  pthread_mutex_unlock(&all->lock);
  if (!has_room) {
    wf_vulkan_destroy_buffer(device, &block);
    return wf_out_of_memory();
  }
  *memory = (void *)(uintptr_t)(block.address + -block.address % ALIGNMENT);
  return WF_OK;
}

void wf_vulkan_deallocate(wf_vulkan_device *device, void *memory) {
  wf_vulkan_memory *all = &device->memory;
  pthread_mutex_lock(&all->lock);
  size_t place = count_up_to(all, (uintptr_t)memory) - 1;
  wf_vulkan_buffer *slot = &all->blocks.items[place], block = *slot;
  memmove(slot, slot + 1, (--all->blocks.count - place) * sizeof *slot);
  pthread_mutex_unlock(&all->lock);
  wf_vulkan_destroy_buffer(device, &block);
}

VkBuffer wf_vulkan_locate(wf_vulkan_device *device, const void *memory, VkDeviceSize *offset) {
  wf_vulkan_memory *all = &device->memory;
  pthread_mutex_lock(&all->lock);
  wf_vulkan_buffer block = all->blocks.items[count_up_to(all, (uintptr_t)memory) - 1];
  pthread_mutex_unlock(&all->lock);
  *offset = (uintptr_t)memory - block.address;
  return block.handle;
}
