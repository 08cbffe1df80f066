// Transposes a matrix one square of vector registers at a time.
#include "backend/cpu/transpose.h"

#include "backend/cpu/prefetch.h"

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

// Stores lane i of four vectors as four words in row i.
WF_INLINE void store_four_columns(char *target, int64_t stride, u32v columns[4]) {
  transpose_quads(columns);
  WF_UNROLL for (int64_t row = 0; row < WF_LANES; row++) {
    memcpy(target + row * stride, (const char *)&columns[row % 4] + row / 4 * 16, 16);
  }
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
      store_four_columns(target + 4 * (done * columns + column), 4 * columns, quads);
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

// Each of the next three interleaves one vector of each line.

WF_INLINE void interleave_pair(char *target, const char *source, const int64_t *starts) {
  u32v a = u32v_load(source + starts[0]), b = u32v_load(source + starts[1]);
  i32v lane = i32v_iota(), low = (lane >> 1) + (lane & 1) * WF_LANES;
  u32v_store(target, u32v_shuffle(a, b, low));
  u32v_store(target + WF_SIMD_BYTES, u32v_shuffle(a, b, low + WF_LANES / 2));
}

// For four lines or more. The last four overlap those before them.
WF_INLINE void interleave_by_fours(char *target, const char *source, const int64_t *starts,
                                   int64_t count) {
  for (int64_t j = 0; j < count; j += 4) {
    int64_t first = j + 4 <= count ? j : count - 4;
    u32v columns[4];
    WF_UNROLL for (int i = 0; i < 4; i++) columns[i] = u32v_load(source + starts[first + i]);
    store_four_columns(target + 4 * first, 4 * count, columns);
  }
}

enum { MOST_BLENDED = 9 };

// With an odd count, a line's words all end in different lanes, so one shuffle puts them there.
// Lane i of each result then comes from the line that is i after its first lane's, which takes a
// round of blends for each bit of i. The count must be a constant.
WF_INLINE void interleave_by_blends(char *target, const char *source, const int64_t *starts,
                                    int count) {
  const i32v lane = i32v_iota();
  const int inverse = count * count * count;  // modulo 16
  u32v lines[MOST_BLENDED], blended[MOST_BLENDED];
  WF_UNROLL for (int j = 0; j < count; j++) {
    u32v line = u32v_load(source + starts[j]);
    lines[j] = u32v_shuffle(line, line, (lane - j) * inverse & (WF_LANES - 1));
  }
  WF_UNROLL for (int round = 0; round < __builtin_ctz(WF_LANES); round++) {
    i32v choice = lane + (lane >> round & 1) * WF_LANES;
    WF_UNROLL for (int j = 0; j < count; j++) {
      blended[j] = u32v_shuffle(lines[j], lines[(j + (1 << round)) % count], choice);
    }
    WF_UNROLL for (int j = 0; j < count; j++) lines[j] = blended[j];
  }
  WF_UNROLL for (int64_t j = 0; j < count; j++) {
    u32v_store(target + j * WF_SIMD_BYTES, lines[j * WF_LANES % count]);
  }
}

// `fixed_count` is that of the lines as a constant, or 0 for any from four up.
WF_INLINE void interleave(char *target, const char *source, int64_t step, int64_t matrices,
                          wf_lines lines, int fixed_count) {
  int64_t count = fixed_count ? fixed_count : lines.count;
  for (; matrices > 0; matrices--, source += step, target += 4 * count * lines.length) {
    for (int64_t i = 0; i < lines.length; i += WF_LANES) {
      int64_t row = square_at(i, lines.length);
      char *rows = target + 4 * row * count;
      prefetch_ahead(rows, count * WF_SIMD_BYTES);
      if (fixed_count == 2) {
        interleave_pair(rows, source + 4 * row, lines.starts);
      } else if (fixed_count) {
        interleave_by_blends(rows, source + 4 * row, lines.starts, fixed_count);
      } else {
        interleave_by_fours(rows, source + 4 * row, lines.starts, count);
      }
    }
  }
}

void wf_interleave_words(char *target, const char *source, int64_t step, int64_t matrices,
                         const wf_lines *lines) {
  switch (lines->count) {
  case 2: interleave(target, source, step, matrices, *lines, 2); break;
  case 3: interleave(target, source, step, matrices, *lines, 3); break;
  case 5: interleave(target, source, step, matrices, *lines, 5); break;
  case 7: interleave(target, source, step, matrices, *lines, 7); break;
  case 9: interleave(target, source, step, matrices, *lines, 9); break;
  default: interleave(target, source, step, matrices, *lines, 0);
  }
}
