// Vector loops that reduce rows and columns. Each is written once, and inlined for every op and
// dtype; lanes travel as u32v whatever they hold.
#include "backend/cpu/fold.h"

#include <math.h>

#include "backend/cpu/lanes.h"
#include "backend/cpu/prefetch.h"
#include "base/util.h"

// How many vectors are summed side by side, to hide the latency of an add.
enum { STRANDS = 4, SHORT_LINE_BYTES = 8 * WF_SIMD_BYTES };

// How many lines are read side by side. Memory gives several streams faster than one.
enum { STREAMS = 4 };

typedef struct rule {
  wf_reduce_op op;
  wf_dtype dtype;
} rule;

WF_INLINE int64_t size_of(wf_dtype dtype) {
  return dtype == WF_FLOAT64 || dtype == WF_INT64 || dtype == WF_UINT64 ? 8 : 4;
}

// Where a > b.
WF_INLINE i32v exceeds(wf_dtype dtype, u32v a, u32v b) {
  switch (dtype) {
  case WF_FLOAT32: return (f32v)a > (f32v)b;
  case WF_FLOAT64: return (i32v)((f64v)a > (f64v)b);
  case WF_INT32: return (i32v)a > (i32v)b;
  case WF_INT64: return (i32v)((i64v)a > (i64v)b);
  case WF_UINT32: return a > b;
  default: return (i32v)((u64v)a > (u64v)b);
  }
}

WF_INLINE u32v extreme(rule how, u32v a, u32v b) {
  if (how.dtype == WF_FLOAT32) {
    f32v x = (f32v)a, y = (f32v)b;
    return (u32v)f32v_select(x != x, x,
                             how.op == WF_REDUCE_MAX ? f32v_larger(x, y) : f32v_smaller(x, y));
  }
  i32v takes_b = how.op == WF_REDUCE_MAX ? exceeds(how.dtype, b, a) : exceeds(how.dtype, a, b);
  if (how.dtype == WF_FLOAT64) takes_b |= (i32v)((f64v)b != (f64v)b);
  return (u32v)i32v_select(takes_b, (i32v)b, (i32v)a);
}

WF_INLINE u32v combine(rule how, u32v a, u32v b) {
  if (how.op == WF_REDUCE_MAX || how.op == WF_REDUCE_MIN) return extreme(how, a, b);
  bool adds = how.op == WF_REDUCE_SUM;
  switch (how.dtype) {
  case WF_FLOAT32: return (u32v)(adds ? (f32v)a + (f32v)b : (f32v)a * (f32v)b);
  case WF_FLOAT64: return (u32v)(adds ? (f64v)a + (f64v)b : (f64v)a * (f64v)b);
  case WF_UINT32: return adds ? a + b : a * b;
  default: return (u32v)(adds ? (u64v)a + (u64v)b : (u64v)a * (u64v)b);
  }
}

WF_INLINE u32v identity(rule how) {
  if (how.op == WF_REDUCE_SUM) return (u32v){0};
  bool is_product = how.op == WF_REDUCE_PROD, is_max = how.op == WF_REDUCE_MAX;
  switch (how.dtype) {
  case WF_FLOAT32: return (u32v)f32v_splat(is_product ? 1 : is_max ? -INFINITY : INFINITY);
  case WF_FLOAT64: return (u32v)f64v_splat(is_product ? 1 : is_max ? -INFINITY : INFINITY);
  case WF_INT32: return (u32v)i32v_splat(is_max ? INT32_MIN : INT32_MAX);
  case WF_INT64: return (u32v)i64v_splat(is_max ? INT64_MIN : INT64_MAX);
  case WF_UINT32: return (u32v)i32v_splat(is_product ? 1 : is_max ? 0 : -1);
  default: return (u32v)i64v_splat(is_product ? 1 : is_max ? 0 : -1);
  }
}

// At most one vector, padded with the identity.
WF_INLINE u32v load_some(rule how, const char *source, int64_t bytes) {
  u32v loaded = load_bytes(source, (size_t)bytes & ~(size_t)3);
  if (how.op == WF_REDUCE_SUM) return loaded;
  return loaded | (identity(how) & (u32v)(i32v_iota() >= (int32_t)bytes / 4));
}

WF_INLINE void deliver(rule how, char *results, u32v value, int64_t bytes, bool accumulate) {
  size_t words = (size_t)bytes & ~(size_t)3;
  if (accumulate) value = combine(how, load_bytes(results, words), value);
  store_bytes(results, value, words);
}

// Every lane becomes the fold of them all.
WF_INLINE u32v fold_lanes(rule how, u32v a) {
  if (WF_LANES > 8) a = combine(how, a, u32v_swap(a, 8));
  if (WF_LANES > 4) a = combine(how, a, u32v_swap(a, 4));
  a = combine(how, a, u32v_swap(a, 2));
  return size_of(how.dtype) == 4 ? combine(how, a, u32v_swap(a, 1)) : a;
}

// Folds each of `count` lines, which are `pitch` bytes apart, down to one vector.
WF_INLINE void fold_along(rule how, u32v *totals, int count, const char *values, int64_t pitch,
                          int64_t bytes) {
  enum { STEP = 4 * WF_SIMD_BYTES };
  WF_UNROLL for (int i = 0; i < count; i++) totals[i] = identity(how);
  int64_t at = 0;
  for (; at + STEP <= bytes; at += STEP) {
    WF_UNROLL for (int i = 0; i < count; i++) {
      u32v four[4];
      WF_UNROLL for (int64_t j = 0; j < 4; j++) {
        const char *next = values + i * pitch + at + j * WF_SIMD_BYTES;
        if (count == 1 && j * WF_SIMD_BYTES % WF_CACHE_LINE == 0) prefetch_far(next, WF_LONG_LEAD);
        four[j] = u32v_load(next);
      }
      u32v step = combine(how, combine(how, four[0], four[1]), combine(how, four[2], four[3]));
      totals[i] = combine(how, totals[i], step);
    }
  }
  for (; at < bytes; at += WF_SIMD_BYTES) {
    WF_UNROLL for (int i = 0; i < count; i++) {
      const char *next = values + i * pitch + at;
      u32v rest = at + WF_SIMD_BYTES <= bytes ? u32v_load(next) : load_some(how, next, bytes - at);
      totals[i] = combine(how, totals[i], rest);
    }
  }
}

// Gives the results of `count` lines, from line `first` on, that are `apart` lines apart.
WF_INLINE void fold_long_lines(rule how, char *results, wf_matrices all, int64_t first, int count,
                               int64_t apart, bool accumulate) {
  int64_t size = size_of(how.dtype), pitch = (all.rows + all.gap) * size;
  u32v totals[STREAMS];
  fold_along(how, totals, count, all.values + first * pitch, apart * pitch, all.rows * size);
  WF_UNROLL for (int i = 0; i < count; i++) {
    char *result = results + (first + i * apart) * size;
    u32v total = fold_lanes(how, totals[i]);
    if (accumulate) total = combine(how, u32v_repeat(result, (int)size), total);
    memcpy(result, &total, (size_t)size);
  }
}

// Halves the number of vectors. Lanes with bit `distance` go to the later of each pair.
WF_INLINE void fold_pairs(rule how, u32v lines[WF_LANES], int distance) {
  i32v lane = i32v_iota(), own = lane + (((lane & distance) != 0) & WF_LANES);
  WF_UNROLL for (int i = 0; i < WF_LANES; i += 2 * distance) {
    u32v a = lines[i], b = lines[i + distance];
    lines[i] = combine(how, u32v_shuffle(a, b, own), u32v_swap(u32v_shuffle(b, a, own), distance));
  }
}

// Folds up to WF_LANES of `count` short lines of 32-bit elements into a lane each. Where more lines
// follow, whole vectors are loaded, since some processors are slow at masked loads.
WF_INLINE u32v fold_short_lines(rule how, const char *values, int64_t count, int64_t bytes,
                                bool has_margin) {
  int64_t last = (bytes - 1) & -WF_SIMD_BYTES;
  i32v is_live = i32v_iota() < (int32_t)(bytes - last) / 4;
  const char *starts[WF_LANES];
  u32v lines[WF_LANES];
  WF_UNROLL for (int i = 0; i < WF_LANES; i++) {
    starts[i] = values + (has_margin || i < count ? i : 0) * bytes;
    lines[i] = has_margin
                   ? (u32v)i32v_select(is_live, i32v_load(starts[i] + last), (i32v)identity(how))
                   : load_some(how, starts[i] + last, bytes - last);
  }
  for (int64_t at = 0; at < last; at += WF_SIMD_BYTES) {
    WF_UNROLL for (int i = 0; i < WF_LANES; i++) {
      lines[i] = combine(how, lines[i], u32v_load(starts[i] + at));
    }
  }
  fold_pairs(how, lines, 1);
  fold_pairs(how, lines, 2);
  if (WF_LANES > 4) fold_pairs(how, lines, 4);
  if (WF_LANES > 8) fold_pairs(how, lines, 8);
  return lines[0];
}

WF_INLINE void fold_lines(rule how, char *results, wf_matrices all, bool accumulate) {
  int64_t size = size_of(how.dtype), bytes = all.rows * size, i = 0;
  if (size == 4 && bytes > 0 && bytes <= SHORT_LINE_BYTES && all.gap == 0) {
    for (; (all.count - i - WF_LANES) * bytes >= WF_SIMD_BYTES; i += WF_LANES) {
      prefetch_ahead(all.values + i * bytes, WF_LANES * bytes);
      u32v totals = fold_short_lines(how, all.values + i * bytes, WF_LANES, bytes, true);
      if (accumulate) totals = combine(how, u32v_load(results + i * size), totals);
      u32v_store(results + i * size, totals);
    }
    for (; i < all.count; i += WF_LANES) {
      u32v totals = fold_short_lines(how, all.values + i * bytes, all.count - i, bytes, false);
      deliver(how, results + i * size, totals, wf_min64(all.count - i, WF_LANES) * size,
              accumulate);
    }
    return;
  }
  int64_t apart = all.count / STREAMS;
  for (; i < apart; i++) fold_long_lines(how, results, all, i, STREAMS, apart, accumulate);
  for (i *= STREAMS; i < all.count; i++) fold_long_lines(how, results, all, i, 1, 0, accumulate);
}

// `vectors` whole vectors of columns. `stride` is in bytes.
WF_INLINE void fold_strip(rule how, char *results, const char *values, int64_t rows, int64_t stride,
                          int vectors, bool accumulate) {
  u32v totals[STRANDS] = {identity(how), identity(how), identity(how), identity(how)};
  for (int64_t row = 0; row < rows; row++) {
    WF_UNROLL for (int64_t i = 0; i < vectors; i++) {
      totals[i] = combine(how, totals[i], u32v_load(values + row * stride + i * WF_SIMD_BYTES));
    }
  }
  WF_UNROLL for (int64_t i = 0; i < vectors; i++) {
    char *target = results + i * WF_SIMD_BYTES;
    u32v_store(target, accumulate ? combine(how, u32v_load(target), totals[i]) : totals[i]);
  }
}

WF_INLINE void fold_columns(rule how, char *results, const char *values, int64_t rows,
                            int64_t stride, int64_t bytes, bool accumulate) {
  enum { STEP = STRANDS * WF_SIMD_BYTES };
  int64_t at = 0;
  for (; at + STEP <= bytes; at += STEP) {
    fold_strip(how, results + at, values + at, rows, stride, STRANDS, accumulate);
  }
  for (; at + WF_SIMD_BYTES <= bytes; at += WF_SIMD_BYTES) {
    fold_strip(how, results + at, values + at, rows, stride, 1, accumulate);
  }
  if (at == bytes) return;
  u32v total = identity(how);
  for (int64_t row = 0; row < rows; row++) {
    total = combine(how, total, load_some(how, values + row * stride + at, bytes - at));
  }
  deliver(how, results + at, total, bytes - at, accumulate);
}

// Packed rows of a few columns are folded as fewer and wider rows, which fill whole vectors, and
// then what that leaves. Returns false if the matrices do not call for it.
static bool fold_widened(wf_fold *fold, int64_t size, char *results, const wf_matrices *all,
                         bool accumulate) {
  enum { STEP = STRANDS * WF_SIMD_BYTES };
  int64_t bytes = all->width * size, factor = 1;
  if (all->stride != all->width || bytes >= STEP) return false;
  while (bytes * factor % WF_SIMD_BYTES != 0 || bytes * factor < STEP) factor *= 2;
  if (all->rows < 4 * factor) return false;
  int64_t wide_rows = all->rows / factor, wide = all->width * factor;
  for (int64_t i = 0; i < all->count; i++) {
    _Alignas(WF_SIMD_BYTES) char totals[STEP * WF_LANES];
    const char *values = all->values + i * all->rows * bytes;
    fold(totals, &(wf_matrices){values, 1, wide_rows, wide, wide, 0}, false);
    int64_t left = all->rows % factor * all->width;
    if (left)
      fold(totals, &(wf_matrices){values + wide_rows * wide * size, 1, 1, left, left, 0}, true);
    fold(results + i * bytes, &(wf_matrices){totals, 1, factor, all->width, all->width, 0},
         accumulate);
  }
  return true;
}

WF_INLINE void fold_matrices(rule how, wf_fold *self, char *results, const wf_matrices *matrices,
                             bool accumulate) {
  wf_matrices all = *matrices;
  int64_t size = size_of(how.dtype), stride = all.stride * size, bytes = all.width * size;
  if (all.stride == 1) {
    fold_lines(how, results, all, accumulate);
  } else if (!fold_widened(self, size, results, matrices, accumulate)) {
    for (int64_t i = 0; i < all.count; i++) {
      fold_columns(how, results + i * bytes, all.values + i * all.rows * stride, all.rows, stride,
                   bytes, accumulate);
    }
  }
}

// Signed sums and products wrap as unsigned ones do.
// clang-format off
#define FOLDS(X)                                                    \
  X(SUM, FLOAT32) X(PROD, FLOAT32) X(MAX, FLOAT32) X(MIN, FLOAT32)  \
  X(SUM, FLOAT64) X(PROD, FLOAT64) X(MAX, FLOAT64) X(MIN, FLOAT64)  \
  X(SUM, UINT32)  X(PROD, UINT32)  X(MAX, UINT32)  X(MIN, UINT32)   \
  X(SUM, UINT64)  X(PROD, UINT64)  X(MAX, UINT64)  X(MIN, UINT64)   \
                                   X(MAX, INT32)   X(MIN, INT32)    \
                                   X(MAX, INT64)   X(MIN, INT64)
// clang-format on

#define DEFINE(op, dtype)                                                                        \
  static void fold_##op##_##dtype(char *results, const wf_matrices *matrices, bool accumulate) { \
    fold_matrices((rule){WF_REDUCE_##op, WF_##dtype}, fold_##op##_##dtype, results, matrices,    \
                  accumulate);                                                                   \
  }
#define ENTRY(op, dtype) [WF_REDUCE_##op][WF_##dtype] = fold_##op##_##dtype,

FOLDS(DEFINE)

wf_fold *wf_fold_for(wf_reduce_op op, wf_dtype dtype) {
  static wf_fold *const folds[WF_REDUCE_MIN + 1][WF_COMPLEX64 + 1] = {FOLDS(ENTRY)};
  if (op == WF_REDUCE_ARGMAX) op = WF_REDUCE_MAX;
  if (op == WF_REDUCE_ARGMIN) op = WF_REDUCE_MIN;
  if (op <= WF_REDUCE_PROD && dtype == WF_INT32) dtype = WF_UINT32;
  if (op <= WF_REDUCE_PROD && dtype == WF_INT64) dtype = WF_UINT64;
  return folds[op][dtype];
}

WF_INLINE i32v is_nan(wf_dtype dtype, u32v a) {
  if (dtype == WF_FLOAT32) return (f32v)a != (f32v)a;
  return dtype == WF_FLOAT64 ? (i32v)((f64v)a != (f64v)a) : (i32v){0};
}

// Where `a` is better than `b`; NaN is the best.
WF_INLINE i32v beats(wf_dtype dtype, bool is_max, u32v a, u32v b) {
  return exceeds(dtype, is_max ? a : b, is_max ? b : a) | (is_nan(dtype, a) & ~is_nan(dtype, b));
}

// The first of `count` elements that the best of them, in every lane of `best`, does not beat.
WF_INLINE int64_t find_in_line(wf_dtype dtype, bool is_max, const char *values, int64_t count,
                               u32v best) {
  int64_t size = size_of(dtype), bytes = count * size, at = 0;
  while (at + WF_SIMD_BYTES < bytes &&
         !mask_any(~beats(dtype, is_max, best, u32v_load(values + at)))) {
    at += WF_SIMD_BYTES;
  }
  u32v last = load_bytes(values + at, (size_t)wf_min64(bytes - at, WF_SIMD_BYTES) & ~(size_t)3);
  u32v lanes = (u32v)(i32v_iota() | beats(dtype, is_max, best, last));
  return (at + 4 * (int64_t)fold_lanes((rule){WF_REDUCE_MIN, WF_UINT32}, lanes)[0]) / size;
}

WF_INLINE void locate_in_lines(wf_dtype dtype, bool is_max, wf_matrices all, const char *best,
                               int64_t first_row, wf_leaders leaders) {
  int size = (int)size_of(dtype);
  for (int64_t i = 0; i < all.count; i++) {
    char *leader = leaders.values + i * size;
    u32v wanted = u32v_repeat(best + i * size, size);
    if (first_row > 0 && !beats(dtype, is_max, wanted, u32v_repeat(leader, size))[0]) continue;
    int64_t row = find_in_line(dtype, is_max, all.values + i * all.rows * size, all.rows, wanted);
    memcpy(leader, &wanted, (size_t)size);
    leaders.rows[i] = (uint32_t)(first_row + row);
  }
}

// One matrix, of at most one vector of columns.
WF_INLINE void locate_in_strip(wf_dtype dtype, bool is_max, wf_matrices all, const char *best,
                               int64_t first_row, wf_leaders leaders) {
  int64_t size = size_of(dtype);
  size_t bytes = (size_t)(all.width * size);
  u32v wanted = load_bytes(best, bytes), before = {0};
  i32v improved = i32v_splat(-1), rows = {0};
  if (first_row > 0) {
    before = load_bytes(leaders.values, bytes);
    improved = beats(dtype, is_max, wanted, before);
    if (!mask_any(improved)) return;
  }
  for (int64_t row = all.rows - 1; row >= 0; row--) {
    i32v worse =
        beats(dtype, is_max, wanted, load_bytes(all.values + row * all.stride * size, bytes));
    rows = i32v_select(worse, rows, i32v_splat((int32_t)row));
  }
  store_bytes(leaders.values, (u32v)i32v_select(improved, (i32v)wanted, (i32v)before), bytes);
  for (int64_t column = 0; column < all.width; column++) {
    int64_t lane = column * size / 4;
    if (improved[lane]) leaders.rows[column] = (uint32_t)(first_row + rows[lane]);
  }
}

WF_INLINE void locate(wf_dtype dtype, bool is_max, wf_matrices all, const char *best,
                      int64_t first_row, wf_leaders leaders) {
  if (all.stride == 1) {
    locate_in_lines(dtype, is_max, all, best, first_row, leaders);
    return;
  }
  int64_t size = size_of(dtype), lanes = WF_SIMD_BYTES / size;
  for (int64_t i = 0; i < all.count; i++) {
    for (int64_t column = 0; column < all.width; column += lanes) {
      int64_t at = i * all.width + column;
      wf_matrices strip = {all.values + (i * all.rows * all.stride + column) * size,
                           1,
                           all.rows,
                           wf_min64(lanes, all.width - column),
                           all.stride,
                           0};
      locate_in_strip(dtype, is_max, strip, best + at * size, first_row,
                      (wf_leaders){leaders.values + at * size, leaders.rows + at});
    }
  }
}

void wf_locate_best(wf_reduce_op op, wf_dtype dtype, const wf_matrices *matrices, const char *best,
                    int64_t first_row, wf_leaders leaders) {
  bool is_max = op == WF_REDUCE_ARGMAX;
  switch (dtype) {
  case WF_FLOAT32: locate(WF_FLOAT32, is_max, *matrices, best, first_row, leaders); break;
  case WF_FLOAT64: locate(WF_FLOAT64, is_max, *matrices, best, first_row, leaders); break;
  case WF_INT32: locate(WF_INT32, is_max, *matrices, best, first_row, leaders); break;
  case WF_INT64: locate(WF_INT64, is_max, *matrices, best, first_row, leaders); break;
  case WF_UINT32: locate(WF_UINT32, is_max, *matrices, best, first_row, leaders); break;
  default: locate(WF_UINT64, is_max, *matrices, best, first_row, leaders);
  }
}
