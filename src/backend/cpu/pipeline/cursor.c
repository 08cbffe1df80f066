// Copying between strided arrays and packed buffers.
#include "backend/cpu/pipeline/cursor.h"

#include "backend/cpu/lanes.h"
#include "base/util.h"

void wf_layout_of(int ndim, const int64_t *shape, const int64_t *strides, size_t element_size,
                  wf_layout *layout) {
  int64_t size = (int64_t)element_size;
  layout->element_size = (int)size;
  layout->shape[0] = layout->shape[1] = 1;
  layout->strides[0] = size;
  layout->strides[1] = 0;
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
    if (to.stride == size) {
      for (int64_t at = 0; at < whole; at += WF_SIMD_BYTES) {
        u32v_store(target + at, u32v_load(buffer + at));
      }
      if (whole < bytes) store_bytes(target + whole, u32v_load(buffer + whole), bytes - whole);
    } else {
      for (int64_t i = 0; i < to.length; i++)
        memcpy(target + i * to.stride, buffer + i * size, size);
    }
  }
}

void wf_cursor_read(wf_cursor *cursor, char *buffer, int64_t count) {
  int size = cursor->layout->element_size;
  while (count > 0) {
    runs from = take_runs(cursor, count);
    switch (size) {
    case 1: read_runs(from, buffer, 1); break;
    case 2: read_runs(from, buffer, 2); break;
    case 4: read_runs(from, buffer, 4); break;
    default: read_runs(from, buffer, 8);
    }
    buffer += from.count * from.length * size;
    count -= from.count * from.length;
  }
}

void wf_cursor_write(wf_cursor *cursor, const char *buffer, int64_t count) {
  int size = cursor->layout->element_size;
  while (count > 0) {
    runs to = take_runs(cursor, count);
    switch (size) {
    case 1: write_runs(to, buffer, 1); break;
    case 2: write_runs(to, buffer, 2); break;
    case 4: write_runs(to, buffer, 4); break;
    default: write_runs(to, buffer, 8);
    }
    buffer += to.count * to.length * size;
    count -= to.count * to.length;
  }
}
