// Results that go into a caller's struct, which may be from older or newer headers.
#pragma once

#include <string.h>

// Both structs begin with their size. It copies the members that both have, and takes NULL too.
static inline void wf_copy_result(void *into, const void *source, size_t size) {
  size_t room = into ? *(size_t *)into : 0;
  if (room < size) size = room;
  if (size <= sizeof room) return;
  memcpy((char *)into + sizeof room, (const char *)source + sizeof room, size - sizeof room);
}
