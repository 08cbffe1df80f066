// Matrix-vector kernels: dot products with B's columns, or a weighted sum of its rows.
#include "backend/cpu/dense/real/matvec.h"

enum {
  STREAMS = 4,     // rows or columns of B that are read side by side
  SUM_DEPTH = 512  // less than MATVEC_DEPTH, since each of these sums is one chain
};

WF_INLINE void dot_step(wf_dtype dtype, realv *sums, const real *a, const void *const *columns,
                        int64_t k, int64_t count) {
  realv factor = realv_load(a + k);
  WF_UNROLL for (int s = 0; s < STREAMS; s++) {
    sums[s] = realv_fma(factor, load_some_as_real(dtype, columns[s], k, count), sums[s]);
  }
}

// Adds to `c` the products of a packed row with STREAMS columns, the last repeated if need be.
WF_INLINE void add_dots(wf_dtype dtype, real *c, const real *a, const wf_matrix *b, int64_t first) {
  const void *columns[STREAMS];
  realv even[STREAMS], odd[STREAMS];
  WF_UNROLL for (int s = 0; s < STREAMS; s++) {
    int64_t column = wf_min64(first + s, b->columns - 1);
    columns[s] = element_at(dtype, b->elements, column * b->column_stride);
    even[s] = odd[s] = (realv){0};
  }
  int64_t k = 0;
  for (; k + 2 * REAL_LANES <= b->rows; k += 2 * REAL_LANES) {
    dot_step(dtype, even, a, columns, k, REAL_LANES);
    dot_step(dtype, odd, a, columns, k + REAL_LANES, REAL_LANES);
  }
  for (; k < b->rows; k += REAL_LANES) dot_step(dtype, even, a, columns, k, b->rows - k);
  WF_UNROLL for (int s = 0; s < STREAMS; s++) {
    if (first + s < b->columns) c[first + s] += realv_sum(even[s] + odd[s]);
  }
}

WF_INLINE void dot_block(wf_dtype dtype, real *c, int64_t stride, const real *rows, int64_t count,
                         const wf_matrix *b) {
  int64_t depth = padded(b->rows);
  for (int64_t j = 0; j < b->columns; j += STREAMS) {
    for (int64_t i = 0; i < count; i++) add_dots(dtype, c + i * stride, rows + i * depth, b, j);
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

WF_INLINE void sum_block(wf_dtype dtype, real *c, int64_t stride, const real *rows, int64_t count,
                         const wf_matrix *b) {
  int64_t depth = padded(b->rows), k = 0;
  for (; k + STREAMS <= b->rows; k += STREAMS) {
    for (int64_t i = 0; i < count; i++) {
      add_rows(dtype, c + i * stride, rows + i * depth, b, k, STREAMS);
    }
  }
  for (; k < b->rows; k++) {
    for (int64_t i = 0; i < count; i++) {
      add_rows(dtype, c + i * stride, rows + i * depth, b, k, 1);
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
    if (dots) {
      FOR_STORED_DTYPE(b->dtype, dot_block, c, stride, rows, a->rows, &b_block);
    } else {
      FOR_STORED_DTYPE(b->dtype, sum_block, c, stride, rows, a->rows, &b_block);
    }
    if (b->rows <= depth) return;
    for (int64_t j = 0; j < size; j++) totals[j] = k == 0 ? c[j] : totals[j] + c[j];
  }
  for (int64_t j = 0; j < size; j++) c[j] = (real)totals[j];
}
