// Many small allocations that are freed together.
#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16, SMALLEST_CHUNK = 4096, LARGEST_CHUNK = 1 << 20 };

struct wf_arena_chunk {
  struct wf_arena_chunk *older;
  size_t capacity;
  _Alignas(ALIGNMENT) char bytes[];
};

void *wf_arena_alloc(wf_arena *arena, size_t bytes) {
  bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (!arena->chunk || bytes > arena->chunk->capacity - arena->used) {
    size_t capacity = arena->total < SMALLEST_CHUNK ? SMALLEST_CHUNK : arena->total;
    if (capacity > LARGEST_CHUNK) capacity = LARGEST_CHUNK;
    if (capacity < bytes) capacity = bytes;
    struct wf_arena_chunk *chunk = malloc(sizeof *chunk + capacity);
    if (!chunk) return NULL;
    *chunk = (struct wf_arena_chunk){arena->chunk, capacity};
    *arena = (wf_arena){chunk, 0, arena->total + capacity};
  }
  char *memory = arena->chunk->bytes + arena->used;
  arena->used += bytes;
  return memset(memory, 0, bytes);
}

void *wf_arena_copy(wf_arena *arena, const void *source, size_t bytes) {
  void *copy = wf_arena_alloc(arena, bytes);
  return copy && bytes ? memcpy(copy, source, bytes) : copy;
}

void wf_arena_free(wf_arena *arena) {
  while (arena->chunk) {
    struct wf_arena_chunk *older = arena->chunk->older;
    free(arena->chunk);
    arena->chunk = older;
  }
  *arena = (wf_arena){0};
}
