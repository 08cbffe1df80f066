// Growing arrays of any element type.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Makes the malloc'ed array whose pointer is at `items` hold at least `count` elements.
// False if memory ran out, which leaves it as it was.
bool wf_grow(void *items, size_t *capacity, size_t count, size_t item_size);

// Starts as {0}; free `items` when done.
#define WF_VECTOR(type)     \
  struct {                  \
    type *items;            \
    size_t count, capacity; \
  }

// Both are false if memory ran out.
#define WF_RESERVE(vector, total)   \
  ((total) <= (vector)->capacity || \
   wf_grow(&(vector)->items, &(vector)->capacity, total, sizeof(__typeof__(*(vector)->items))))
#define WF_PUSH(vector, ...)                  \
  (WF_RESERVE(vector, (vector)->count + 1) && \
   ((vector)->items[(vector)->count++] = __VA_ARGS__, true))
