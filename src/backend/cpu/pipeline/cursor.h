// Walking through an array's elements in row-major order, whatever its strides.
#pragma once

#include "backend/cpu/kernel.h"

#define wf_layout_of WF_ISA_NAME(wf_layout_of)
#define wf_layout_with_pattern WF_ISA_NAME(wf_layout_with_pattern)
#define wf_cursor_read WF_ISA_NAME(wf_cursor_read)
#define wf_cursor_write WF_ISA_NAME(wf_cursor_write)

// An array's axes, collapsed as far as its own strides allow. The innermost comes first, and there
// are always at least two. A run is the elements along the innermost.
typedef struct wf_layout {
  int ndim;
  int element_size;
  int64_t shape[WF_MAX_NDIM];
  int64_t strides[WF_MAX_NDIM];  // in bytes
  // If not NULL, a run's elements lie where this table says, and the innermost stride is 0.
  const struct wf_pattern *pattern;
} wf_layout;

// `shape` and `strides` are as an operand has them.
void wf_layout_of(int ndim, const int64_t *shape, const int64_t *strides, size_t element_size,
                  wf_layout *layout);

// The same elements, with runs that are too short for a loop joined by a pattern. Gives `layout`
// itself if that would gain nothing, and NULL if memory runs out.
const wf_layout *wf_layout_with_pattern(const wf_layout *layout, wf_arena *arena);

static inline bool wf_layout_is_contiguous(const wf_layout *layout) {
  return layout->shape[1] == 1 && layout->strides[0] == layout->element_size;
}

typedef struct wf_cursor {
  const wf_layout *layout;
  char *base;      // the array's first element
  int64_t offset;  // of the next element, in bytes
  int64_t index[WF_MAX_NDIM];
} wf_cursor;

// Moves to the element that is `position` from the first, in row-major order.
static inline void wf_cursor_seek(wf_cursor *cursor, int64_t position) {
  const wf_layout *layout = cursor->layout;
  int64_t offset = 0;
  for (int axis = 0; axis < layout->ndim; axis++) {
    int64_t length = layout->shape[axis], outer = position < length ? 0 : position / length;
    cursor->index[axis] = position - outer * length;
    offset += cursor->index[axis] * layout->strides[axis];
    position = outer;
  }
  cursor->offset = offset;
}

// Moves `count` places along `axis`, at most to its end. Past the last element it starts again.
static inline void wf_cursor_step(wf_cursor *cursor, int axis, int64_t count) {
  const wf_layout *layout = cursor->layout;
  for (; axis < layout->ndim; axis++, count = 1) {
    cursor->offset += count * layout->strides[axis];
    cursor->index[axis] += count;
    if (cursor->index[axis] < layout->shape[axis]) return;
    cursor->offset -= layout->shape[axis] * layout->strides[axis];
    cursor->index[axis] = 0;
  }
}

static inline int64_t wf_cursor_left_in_run(const wf_cursor *cursor) {
  return cursor->layout->shape[0] - cursor->index[0];
}

// Each copies the next `count` elements, to or from a packed buffer, and moves past them. Both may
// touch one vector's worth of the buffer beyond its elements.
void wf_cursor_read(wf_cursor *cursor, char *buffer, int64_t count);
void wf_cursor_write(wf_cursor *cursor, const char *buffer, int64_t count);
