// Many small allocations that are freed together.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Starts as {0}.
typedef struct wf_arena {
  struct wf_arena_chunk *chunk;
  size_t used;   // of the newest chunk
  size_t total;  // bytes in all chunks
} wf_arena;

// Zeroed memory, aligned to 16 bytes; NULL if there is none.
void *wf_arena_alloc(wf_arena *arena, size_t bytes);
void *wf_arena_copy(wf_arena *arena, const void *source, size_t bytes);
void wf_arena_free(wf_arena *arena);

#define WF_ARENA_NEW(arena, type, count) ((type *)wf_arena_alloc(arena, sizeof(type) * (count)))
