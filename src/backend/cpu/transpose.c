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

// The next two are for words, where one side's lines are shorter than a vector and lie end to end.
// They move four words at a time, and so run on into the following lines. They leave out at least
// the last three, and return how many they have done.

static int64_t transpose_few_rows(char *target, int64_t target_stride, const char *source,
                                  int64_t source_stride, int64_t rows, int64_t columns) {
  int64_t done = 0;
  for (; done + WF_LANES + 3 <= columns; done += WF_LANES) {
    for (int64_t row = 0; row < rows; row += 4) {
      u32v lines[4];
      load_four_columns(lines, source + done * source_stride + 4 * row, source_stride);
      WF_UNROLL for (int i = 0; i < 4; i++) {
        if (row + i < rows) u32v_store(target + (row + i) * target_stride + 4 * done, lines[i]);
      }
    }
  }
  return done;
}

// In this order each excess is overwritten later.
static int64_t transpose_few_columns(char *target, const char *source, int64_t source_stride,
                                     int64_t rows, int64_t columns) {
  int64_t done = 0;
  for (; done + WF_LANES + 3 <= rows; done += WF_LANES) {
    for (int64_t column = (columns - 1) & -4; column >= 0; column -= 4) {
      u32v quads[4] = {0};
      WF_UNROLL for (int i = 0; i < 4; i++) {
        if (column + i >= columns) continue;
        quads[i] = u32v_load(source + (column + i) * source_stride + 4 * done);
      }
      transpose_quads(quads);
      WF_UNROLL for (int64_t row = 0; row < WF_LANES; row++) {
        memcpy(target + 4 * ((done + row) * columns + column),
               (const char *)&quads[row % 4] + row / 4 * 16, 16);
      }
    }
  }
  return done;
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
  if (size == 4 && rows < WF_LANES && source_stride == 4 * rows) {
    int64_t done = transpose_few_rows(target, target_stride, source, source_stride, rows, columns);
    target += 4 * done, source += done * source_stride, columns -= done;
  } else if (size == 4 && target_stride == 4 * columns) {
    int64_t done = transpose_few_columns(target, source, source_stride, rows, columns);
    target += done * target_stride, source += 4 * done, rows -= done;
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
