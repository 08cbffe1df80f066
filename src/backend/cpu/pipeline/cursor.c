// Copying between strided arrays and packed buffers.
#include "backend/cpu/pipeline/cursor.h"

#include <stdlib.h>

#include "backend/cpu/lanes.h"
#include "base/util.h"

void wf_layout_of(int ndim, const int64_t *shape, const int64_t *strides, size_t element_size,
                  wf_layout *layout) {
  int64_t size = (int64_t)element_size;
  layout->element_size = (int)size;
  layout->shape[0] = layout->shape[1] = 1;
  layout->strides[0] = size;
  layout->strides[1] = 0;
  layout->pattern = NULL;
  int rank = 0;
  for (int axis = ndim - 1; axis >= 0; axis--) {
    if (shape[axis] == 1) continue;
    if (rank > 0 && strides[axis] * size == layout->strides[rank - 1] * layout->shape[rank - 1]) {
      layout->shape[rank - 1] *= shape[axis];
    } else {
      layout->shape[rank] = shape[axis];
      layout->strides[rank++] = strides[axis] * size;
    }
  }
  layout->ndim = rank < 2 ? 2 : rank;
}

enum { PATTERN_LENGTH = 512, LEAST_PATTERNED = 4096 };

// Where the elements of a few neighbouring runs lie, counted from the first.
typedef struct wf_pattern {
  int32_t length;
  int32_t *offsets;
  // If each WF_LANES elements in a row lie within one vector of memory: for each element, where the
  // vector that it begins lies, and how many elements that spans. Else NULL.
  struct window {
    int32_t first, count;
  } * windows;
} wf_pattern;

static bool wants_pattern(const wf_layout *layout) {
  int64_t count = 1, stride = layout->strides[0];
  for (int axis = 0; axis < layout->ndim; axis++) count *= layout->shape[axis];
  if (count < LEAST_PATTERNED) return false;
  if (stride == 0) return layout->shape[0] < 8;
  if (stride != layout->element_size) return layout->shape[0] < 32;
  return layout->shape[0] < (layout->strides[1] == 0 || layout->shape[1] < 16 ? 8 : 4);
}

// False if memory runs out.
static bool find_windows(wf_pattern *pattern, wf_arena *arena) {
  struct window found[2 * PATTERN_LENGTH];
  int count = pattern->length - WF_LANES + 1;
  for (int i = 0; i < count; i++) {
    int64_t low = pattern->offsets[i], high = low;
    for (int lane = 1; lane < WF_LANES; lane++) {
      low = wf_min64(low, pattern->offsets[i + lane]);
      high = wf_max64(high, pattern->offsets[i + lane]);
    }
    if (high - low >= WF_LANES) return true;
    found[i] = (struct window){(int32_t)low, (int32_t)(high - low + 1)};
  }
  if (count > 0) pattern->windows = wf_arena_copy(arena, found, (size_t)count * sizeof *found);
  return count <= 0 || pattern->windows;
}

// The table for `runs` runs that are each made of the innermost `joined` axes.
static wf_pattern *make_pattern(const wf_layout *layout, int joined, int64_t run, int64_t runs,
                                wf_arena *arena) {
  wf_pattern *pattern = WF_ARENA_NEW(arena, wf_pattern, 1);
  int32_t *offsets = WF_ARENA_NEW(arena, int32_t, run * runs);
  if (!pattern || !offsets) return NULL;
  int64_t filled = 1;
  for (int axis = 0; axis <= joined; axis++) {
    int64_t step = layout->strides[axis] / layout->element_size;
    int64_t end = filled * (axis < joined ? layout->shape[axis] : runs);
    for (int64_t i = filled; i < end; i++) offsets[i] = (int32_t)(offsets[i - filled] + step);
    filled = end;
  }
  *pattern = (wf_pattern){(int32_t)filled, offsets, NULL};
  bool permutes = WF_LANES > 4 && layout->element_size == 4;
  return !permutes || find_windows(pattern, arena) ? pattern : NULL;
}

const wf_layout *wf_layout_with_pattern(const wf_layout *layout, wf_arena *arena) {
  if (!wants_pattern(layout)) return layout;
  int joined = 1;
  int64_t run = layout->shape[0];
  while (run * layout->shape[joined] <= PATTERN_LENGTH) run *= layout->shape[joined++];
  for (int axis = 0; axis <= joined; axis++) {
    if (llabs(layout->strides[axis]) > INT32_MAX / (2 * PATTERN_LENGTH)) return layout;
  }
  wf_layout *result = WF_ARENA_NEW(arena, wf_layout, 1);
  if (!result) return NULL;
  *result = (wf_layout){layout->ndim - joined + 1, layout->element_size, {run}, {0}, NULL};
  for (int axis = 1; axis < result->ndim; axis++) {
    result->shape[axis] = layout->shape[joined + axis - 1];
    result->strides[axis] = layout->strides[joined + axis - 1];
  }
  result->pattern = make_pattern(layout, joined, run, PATTERN_LENGTH / run + 1, arena);
  return result->pattern ? result : NULL;
}

// Some processors are slow at masked loads. So a window is loaded whole if it ends before an
// element that is wanted, and is not loaded at all if the last one holds it.
WF_INLINE void read_windows(char *buffer, const char *memory, const int32_t *offsets,
                            const struct window *windows, int64_t count) {
  struct window held = {0};
  u32v near = {0};
  int32_t last_whole = offsets[count - 1] - WF_LANES + 1;
  for (int64_t i = 0; i < count; i += WF_LANES) {
    if (windows[i].first <= last_whole) {
      held = (struct window){windows[i].first, WF_LANES};
      near = u32v_load(memory + 4 * (int64_t)held.first);
    } else if (windows[i].first != held.first || windows[i].count > held.count) {
      held = windows[i];
      near = u32v_load_partial(memory + 4 * (int64_t)held.first, held.count);
    }
    u32v_store(buffer + 4 * i, u32v_permute(near, i32v_load(offsets + i) - held.first));
  }
}

// Moves as many of the next `count` elements as the pattern reaches, and returns how many.
WF_INLINE int64_t follow_pattern(wf_cursor *cursor, char *buffer, int64_t count, int64_t size,
                                 bool reads) {
  const wf_layout *layout = cursor->layout;
  const wf_pattern *pattern = layout->pattern;
  int64_t run = layout->shape[0], phase = cursor->index[0], i = 0;
  int64_t end = wf_min64(pattern->length, (layout->shape[1] - cursor->index[1]) * run);
  count = wf_min64(count, end - phase);
  char *memory = cursor->base + cursor->offset;
  const int32_t *offsets = pattern->offsets + phase;
  if (size == 4 && reads && pattern->windows && count >= WF_LANES) {
    i = count / WF_LANES * WF_LANES;
    read_windows(buffer, memory, offsets, pattern->windows + phase, i);
  }
  _Pragma("GCC unroll 8") for (; i < count; i++) {
    char *packed = buffer + size * i, *element = memory + size * offsets[i];
    memcpy(reads ? packed : element, reads ? element : packed, (size_t)size);
  }
  uint32_t reached = (uint32_t)(phase + count);
  cursor->index[0] = reached % (uint32_t)run;
  wf_cursor_step(cursor, 1, reached / (uint32_t)run);
  return count;
}

// Some runs of equal length, which are packed in the buffer.
typedef struct runs {
  char *memory;
  int64_t count, length;
  int64_t run_stride, stride;  // in bytes
} runs;

// Takes as many of the next `count` elements as form whole runs, or else part of one.
WF_INLINE runs take_runs(wf_cursor *cursor, int64_t count) {
  const wf_layout *layout = cursor->layout;
  runs taken = {cursor->base + cursor->offset, 1, wf_min64(count, wf_cursor_left_in_run(cursor)),
                layout->strides[1], layout->strides[0]};
  if (taken.length == layout->shape[0] && count >= 2 * taken.length) {
    taken.count = wf_min64(count / taken.length, layout->shape[1] - cursor->index[1]);
    wf_cursor_step(cursor, 1, taken.count);
  } else {
    wf_cursor_step(cursor, 0, taken.length);
  }
  return taken;
}

// Whole vectors go to the buffer; each run overwrites the excess of the one before.
WF_INLINE void read_runs(runs from, char *buffer, int size) {
  int64_t bytes = from.length * size, whole = bytes & -WF_SIMD_BYTES;
  if (from.stride == size) {
    for (int64_t run = 0; run < from.count; run++, buffer += bytes) {
      const char *source = from.memory + run * from.run_stride;
      for (int64_t at = 0; at < whole; at += WF_SIMD_BYTES) {
        u32v_store(buffer + at, u32v_load(source + at));
      }
      if (whole < bytes) u32v_store(buffer + whole, load_bytes(source + whole, bytes - whole));
    }
  } else if (from.stride == 0) {
    for (int64_t run = 0; run < from.count; run++, buffer += bytes) {
      u32v repeated = u32v_repeat(from.memory + run * from.run_stride, size);
      for (int64_t at = 0; at < bytes; at += WF_SIMD_BYTES) u32v_store(buffer + at, repeated);
    }
  } else {
    for (int64_t run = 0; run < from.count; run++, buffer += bytes) {
      const char *source = from.memory + run * from.run_stride;
      int64_t i = 0;
      for (; size == 4 && from.stride == -4 && i + WF_LANES <= from.length; i += WF_LANES) {
        u32v reversed = u32v_load(source - 4 * (i + WF_LANES - 1));
        u32v_store(buffer + 4 * i, u32v_swap(reversed, WF_LANES - 1));
      }
      for (; i < from.length; i++) memcpy(buffer + i * size, source + i * from.stride, size);
    }
  }
}

WF_INLINE void write_runs(runs to, const char *buffer, int size) {
  int64_t bytes = to.length * size, whole = bytes & -WF_SIMD_BYTES;
  for (int64_t run = 0; run < to.count; run++, buffer += bytes) {
    char *target = to.memory + run * to.run_stride;
    if (to.stride == size && whole > 0) {
      for (int64_t at = 0; at < whole; at += WF_SIMD_BYTES) {
        u32v_store(target + at, u32v_load(buffer + at));
      }
      // The last vector overlaps the one before, since some processors are slow at masked stores.
      u32v_store(target + bytes - WF_SIMD_BYTES, u32v_load(buffer + bytes - WF_SIMD_BYTES));
    } else if (to.stride == size) {
      store_bytes(target, u32v_load(buffer), bytes);
    } else {
      for (int64_t i = 0; i < to.length; i++)
        memcpy(target + i * to.stride, buffer + i * size, size);
    }
  }
}

WF_INLINE void move_as(wf_cursor *cursor, char *buffer, int64_t count, int size, bool reads) {
  for (int64_t moved; count > 0; count -= moved, buffer += moved * size) {
    if (cursor->layout->pattern) {
      moved = follow_pattern(cursor, buffer, count, size, reads);
      continue;
    }
    runs next = take_runs(cursor, count);
    reads ? read_runs(next, buffer, size) : write_runs(next, buffer, size);
    moved = next.count * next.length;
  }
}

WF_INLINE void move(wf_cursor *cursor, char *buffer, int64_t count, bool reads) {
  switch (cursor->layout->element_size) {
  case 1: move_as(cursor, buffer, count, 1, reads); break;
  case 2: move_as(cursor, buffer, count, 2, reads); break;
  case 4: move_as(cursor, buffer, count, 4, reads); break;
  default: move_as(cursor, buffer, count, 8, reads);
  }
}

void wf_cursor_read(wf_cursor *cursor, char *buffer, int64_t count) {
  move(cursor, buffer, count, true);
}

void wf_cursor_write(wf_cursor *cursor, const char *buffer, int64_t count) {
  move(cursor, (char *)buffer, count, false);
}
