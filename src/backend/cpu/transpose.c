// Transposes a matrix one square of vector registers at a time.
#include "backend/cpu/transpose.h"

WF_INLINE u32v load_line(const char *source, int size) {
  return size == 1 ? u32v_from_u8(u8v_load(source)) : u32v_from_u16(u16v_load(source));
}

WF_INLINE void store_line(char *target, u32v line, int size) {
  if (size == 1) u8v_store(target, u32v_to_u8(line));
  if (size == 2) u16v_store(target, u32v_to_u16(line));
}

WF_INLINE void transpose_words(char *target, int64_t target_stride, const char *source,
                               int64_t source_stride) {
  WF_UNROLL for (int64_t row = 0; row < WF_LANES; row += 4) {
    u32v lines[4];
    load_four_columns(lines, source + 4 * row, source_stride);
    WF_UNROLL for (int i = 0; i < 4; i++) u32v_store(target + (row + i) * target_stride, lines[i]);
  }
}

WF_INLINE void transpose_square(char *target, int64_t target_stride, const char *source,
                                int64_t source_stride, int size) {
  if (size == 4) {
    transpose_words(target, target_stride, source, source_stride);
    return;
  }
  u32v lines[WF_LANES];
  WF_UNROLL for (int i = 0; i < WF_LANES; i++) lines[i] =
      load_line(source + i * source_stride, size);
  u32v_transpose(lines);
  WF_UNROLL for (int i = 0; i < WF_LANES; i++)
      store_line(target + i * target_stride, lines[i], size);
}

// A few short pieces of many lines are no pattern that a processor foresees.
WF_INLINE void prefetch_lines(const char *source, int64_t stride) {
  WF_UNROLL for (int i = 0; i < WF_LANES; i++) {
    __builtin_prefetch((const void *)((uintptr_t)source + (uintptr_t)(i * stride)), 0, 2);
  }
}

// The last square of a row or column overlaps the one before it.
WF_INLINE int64_t square_at(int64_t start, int64_t length) {
  return start + WF_LANES <= length ? start : length - WF_LANES;
}

WF_INLINE void transpose(char *target, int64_t target_stride, const char *source,
                         int64_t source_stride, int64_t rows, int64_t columns, int size) {
  if (size <= 4 && rows >= WF_LANES && columns >= WF_LANES) {
    for (int64_t j = 0; j < columns; j += WF_LANES) {
      for (int64_t i = 0; i < rows; i += WF_LANES) {
        int64_t row = square_at(i, rows), column = square_at(j, columns);
        if (i * size % 64 == 0 && j + WF_LANES < columns) {
          prefetch_lines(source + (j + WF_LANES) * source_stride + i * size, source_stride);
        }
        transpose_square(target + row * target_stride + column * size, target_stride,
                         source + column * source_stride + row * size, source_stride, size);
      }
    }
    return;
  }
  // A few source lines at a time, which stay in the cache whatever their stride.
  enum { LINES = 8 };
  for (int64_t first = 0; first < columns; first += LINES) {
    int64_t end = first + LINES < columns ? first + LINES : columns;
    for (int64_t row = 0; row < rows; row++) {
      for (int64_t column = first; column < end; column++) {
        memcpy(target + row * target_stride + column * size,
               source + column * source_stride + row * size, (size_t)size);
      }
    }
  }
}

void wf_transpose_block(char *target, int64_t target_stride, const char *source,
                        int64_t source_stride, int64_t rows, int64_t columns, int element_size) {
  switch (element_size) {
  case 1: transpose(target, target_stride, source, source_stride, rows, columns, 1); break;
  case 2: transpose(target, target_stride, source, source_stride, rows, columns, 2); break;
  case 4: transpose(target, target_stride, source, source_stride, rows, columns, 4); break;
  default: transpose(target, target_stride, source, source_stride, rows, columns, 8);
  }
}
