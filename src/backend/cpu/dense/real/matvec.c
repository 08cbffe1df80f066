// Matrix-vector kernels: dot products with B's columns, or a weighted sum of its rows.
#include "backend/cpu/dense/real/matvec.h"

#include "backend/cpu/parts.h"
#include "backend/cpu/prefetch.h"

enum {
  STREAMS = 4,                                // rows or columns of B that are read side by side
  ROWS_AT_ONCE = WF_REGISTERS == 32 ? 4 : 3,  // of A, each with STREAMS vectors of sums
  SUM_DEPTH = 512,       // less than MATVEC_DEPTH, since each of these sums is one chain
  NARROW_COLUMNS = 256,  // so few that the sums of B's rows are best kept in registers
  FETCHED_ROWS = 12,     // how far ahead those rows are asked for
  PAIR = 2 * REAL_LANES
};

// Packed rows of A, and the rows of C that their products are added to.
typedef struct band {
  real *a, *c;
  int64_t a_stride, c_stride;
} band;

// Calls function(dtype, rows, ...) with constant numbers of rows that add up to `count`.
#define FOR_EACH_BAND(function, dtype, whole, count, ...)                                  \
  for (int64_t done = 0; done < (count); done += ROWS_AT_ONCE) {                           \
    band part = {(whole).a + done * (whole).a_stride, (whole).c + done * (whole).c_stride, \
                 (whole).a_stride, (whole).c_stride};                                      \
    switch (wf_min64((count)-done, ROWS_AT_ONCE)) {                                        \
    case 1: function(dtype, 1, part, __VA_ARGS__); break;                                  \
    case 2: function(dtype, 2, part, __VA_ARGS__); break;                                  \
    case 3: function(dtype, 3, part, __VA_ARGS__); break;                                  \
    default: function(dtype, ROWS_AT_ONCE, part, __VA_ARGS__);                             \
    }                                                                                      \
  }

WF_INLINE void dot_step(wf_dtype dtype, int rows, realv sums[][STREAMS], band left,
                        const void *const *columns, int64_t k, int64_t count) {
  WF_UNROLL for (int s = 0; s < STREAMS; s++) {
    realv values = load_some_as_real(dtype, columns[s], k, count);
    WF_UNROLL for (int i = 0; i < rows; i++) {
      sums[i][s] = realv_fma(realv_load(left.a + i * left.a_stride + k), values, sums[i][s]);
    }
  }
}

// Two vectors of B. A bfloat16 becomes a float32 by a shift or a mask, if the even
// elements make one vector and the odd ones the other; split_evens puts A in that order.
WF_INLINE void load_pair(wf_dtype dtype, realv pair[2], const void *column, int64_t k) {
  if (dtype == WF_BFLOAT16) {
    u32v both = u32v_load(element_at(dtype, column, k));
    pair[0] = (realv)(both << 16);
    pair[1] = (realv)(both & 0xffff0000);
    return;
  }
  WF_UNROLL for (int64_t half = 0; half < 2; half++) {
#if defined(WF_ISA_AVX2) && !defined(WF_REAL_IS_DOUBLE)
    if (dtype == WF_FLOAT16) {
      u16v bits = u16v_load(element_at(dtype, column, k + half * REAL_LANES));
      __asm__("" : "+x"(bits));  // early Zen processors convert faster from a register
      pair[half] = f32v_from_f16(bits);
      continue;
    }
#endif
    pair[half] = load_as_real(dtype, column, k + half * REAL_LANES);
  }
}

static void split_evens(real *row, int64_t length) {
  for (real *at = row; at + PAIR <= row + length; at += PAIR) {
    u32v first = u32v_load(at), second = u32v_load(at + REAL_LANES);
    u32v_store(at, u32v_shuffle(first, second, 2 * i32v_iota()));
    u32v_store(at + REAL_LANES, u32v_shuffle(first, second, 2 * i32v_iota() + 1));
  }
}

WF_INLINE void dot_pair(wf_dtype dtype, int rows, realv sums[][STREAMS], band left,
                        const void *const *columns, int64_t k) {
  WF_UNROLL for (int s = 0; s < STREAMS; s++) {
    realv pair[2];
    prefetch_ahead(element_at(dtype, columns[s], k), PAIR * element_bytes(dtype));
    load_pair(dtype, pair, columns[s], k);
    WF_UNROLL for (int i = 0; i < rows; i++) {
      const real *factors = left.a + i * left.a_stride + k;
      sums[i][s] = realv_fma(realv_load(factors), pair[0], sums[i][s]);
      sums[i][s] = realv_fma(realv_load(factors + REAL_LANES), pair[1], sums[i][s]);
    }
  }
}

// Sets the products with STREAMS columns that are `gap` apart, as far as B has them.
WF_INLINE void set_dots(wf_dtype dtype, int rows, band left, const wf_matrix *b, int64_t first,
                        int64_t gap) {
  const void *columns[STREAMS];
  int64_t places[STREAMS], k = 0;
  realv sums[ROWS_AT_ONCE][STREAMS] = {0};
  WF_UNROLL for (int s = 0; s < STREAMS; s++) {
    places[s] = wf_min64(first + s * gap, b->columns - 1);
    columns[s] = element_at(dtype, b->elements, places[s] * b->column_stride);
  }
  for (; k + PAIR <= b->rows; k += PAIR) dot_pair(dtype, rows, sums, left, columns, k);
  for (; k < b->rows; k += REAL_LANES) dot_step(dtype, rows, sums, left, columns, k, b->rows - k);
  WF_UNROLL for (int i = 0; i < rows; i++) {
    real totals[STREAMS];
#ifdef WF_REAL_IS_DOUBLE
    WF_UNROLL for (int s = 0; s < STREAMS; s++) totals[s] = realv_sum(sums[i][s]);
#else
    f32v_sum_four(totals, sums[i]);
#endif
    WF_UNROLL for (int s = 0; s < STREAMS; s++) left.c[i * left.c_stride + places[s]] = totals[s];
  }
}

// Each stream runs on through a quarter of the columns. What lies ahead of a stream is then
// what it reads next, however short the columns are.
WF_INLINE void dot_block(wf_dtype dtype, band left, int64_t count, const wf_matrix *given) {
  const wf_matrix b = *given;
  for (int64_t i = 0; dtype == WF_BFLOAT16 && i < count; i++) {
    split_evens(left.a + i * left.a_stride, b.rows);
  }
  int64_t gap = wf_ceil_div(b.columns, STREAMS);
  for (int64_t j = 0; j < gap; j++) FOR_EACH_BAND(set_dots, dtype, left, count, &b, j, gap)
}

// Sets C to the weighted sums of B's rows, over STREAMS whole vectors from column `first`.
WF_INLINE void sum_narrow_rows(wf_dtype dtype, int rows, band left, const wf_matrix *b,
                               int64_t first) {
  realv sums[ROWS_AT_ONCE][STREAMS] = {0};
  for (int64_t k = 0; k < b->rows; k++) {
    const void *row = element_at(dtype, b->elements, k * b->row_stride + first);
    // Only the first pass over the rows waits for memory. The address may lie past the matrix.
    for (int64_t at = 0; first == 0 && at < b->columns * element_bytes(dtype);
         at += WF_CACHE_LINE) {
      int64_t ahead = FETCHED_ROWS * b->row_stride * element_bytes(dtype) + at;
      __builtin_prefetch((const void *)((uintptr_t)row + (uintptr_t)ahead));
    }
    WF_UNROLL for (int s = 0; s < STREAMS; s++) {
      realv values = load_as_real(dtype, row, (int64_t)s * REAL_LANES);
      WF_UNROLL for (int i = 0; i < rows; i++) {
        sums[i][s] = realv_fma(realv_splat(left.a[i * left.a_stride + k]), values, sums[i][s]);
      }
    }
  }
  WF_UNROLL for (int i = 0; i < rows; i++) {
    real *c = left.c + i * left.c_stride + first;
    WF_UNROLL for (int s = 0; s < STREAMS; s++)
        realv_store(c + (int64_t)s * REAL_LANES, sums[i][s]);
  }
}

// Adds to `c` the `count` rows of B from `first` on, each times its element of the packed row `a`.
WF_INLINE void add_rows(wf_dtype dtype, real *c, const real *a, const wf_matrix *b, int64_t first,
                        int count) {
  const void *rows[STREAMS];
  realv factors[STREAMS];
  WF_UNROLL for (int s = 0; s < count; s++) {
    rows[s] = element_at(dtype, b->elements, (first + s) * b->row_stride);
    factors[s] = realv_splat(a[first + s]);
  }
  for (int64_t j = 0, columns = b->columns; j < columns; j += REAL_LANES) {
    realv sum = realv_load(c + j);
    WF_UNROLL for (int s = 0; s < count; s++) {
      sum = realv_fma(factors[s], load_some_as_real(dtype, rows[s], j, columns - j), sum);
    }
    realv_store(c + j, sum);
  }
}

WF_INLINE void sum_block(wf_dtype dtype, band left, int64_t count, const wf_matrix *given) {
  const int64_t width = (int64_t)STREAMS * REAL_LANES;
  wf_matrix b = *given;
  int64_t j = 0, k = 0;
  for (; b.columns <= NARROW_COLUMNS && j + width <= b.columns; j += width) {
    FOR_EACH_BAND(sum_narrow_rows, dtype, left, count, &b, j)
  }
  if (j == b.columns) return;
  b = wf_submatrix(b, 0, j, b.rows, b.columns);
  real *c = left.c + j;
  for (; k + STREAMS <= b.rows; k += STREAMS) {
    for (int64_t i = 0; i < count; i++) {
      add_rows(dtype, c + i * left.c_stride, left.a + i * left.a_stride, &b, k, STREAMS);
    }
  }
  for (; k < b.rows; k++) {
    for (int64_t i = 0; i < count; i++) {
      add_rows(dtype, c + i * left.c_stride, left.a + i * left.a_stride, &b, k, 1);
    }
  }
}

void wf_matvec(real *c, int64_t stride, const wf_matrix *a, const wf_matrix *b, void *scratch) {
  bool dots = b->row_stride == 1 && (b->column_stride != 1 || b->columns == 1);
  int64_t depth = dots ? MATVEC_DEPTH : SUM_DEPTH, size = a->rows * stride;
  // The blocks of a long sum are added up in double precision.
  double *totals = scratch;
  real *rows = (real *)(totals + size);
  for (int64_t k = 0; k < b->rows; k += depth) {
    wf_matrix a_block = wf_submatrix(*a, 0, k, a->rows, depth);
    wf_matrix b_block = wf_submatrix(*b, k, 0, depth, b->columns);
    wf_pack(rows, padded(a_block.columns), &a_block);
    memset(c, 0, (size_t)size * sizeof(real));
    band left = {rows, c, padded(a_block.columns), stride};
    if (dots) {
      FOR_STORED_DTYPE(b->dtype, dot_block, left, a->rows, &b_block);
    } else {
      FOR_STORED_DTYPE(b->dtype, sum_block, left, a->rows, &b_block);
    }
    if (b->rows <= depth) return;
    for (int64_t j = 0; j < size; j++) totals[j] = k == 0 ? c[j] : totals[j] + c[j];
  }
  for (int64_t j = 0; j < size; j++) c[j] = (real)totals[j];
}
