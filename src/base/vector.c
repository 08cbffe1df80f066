// Growing arrays of any element type.
#include "base/vector.h"

#include <stdlib.h>
#include <string.h>

bool wf_grow(void *items, size_t *capacity, size_t count, size_t item_size) {
  if (count <= *capacity) return true;
  size_t grown = *capacity < 16 ? 32 : *capacity * 2;
  if (grown < count) grown = count;
  size_t bytes;
  if (__builtin_mul_overflow(grown, item_size, &bytes)) return false;
  void *memory;
  memcpy(&memory, items, sizeof memory);
  memory = realloc(memory, bytes);
  if (!memory) return false;
  memcpy(items, &memory, sizeof memory);
  *capacity = grown;
  return true;
}
