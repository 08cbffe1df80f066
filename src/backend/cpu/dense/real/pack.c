// Packing: converting copies by row, by transposing squares in registers, or element by element.
#include "backend/cpu/dense/real/pack.h"

// Lanes i and i + REAL_LANES, for each i in the half of the lanes that starts at `first`.
#define PAIRS_1(first) (first), (first) + REAL_LANES
#define PAIRS_2(first) PAIRS_1(first), PAIRS_1((first) + 1)
#define PAIRS_4(first) PAIRS_2(first), PAIRS_2((first) + 2)
#define PAIRS_8(first) PAIRS_4(first), PAIRS_4((first) + 4)
#if REAL_LANES == 16
#define PAIRS PAIRS_8
#elif REAL_LANES == 8
#define PAIRS PAIRS_4
#elif REAL_LANES == 4
#define PAIRS PAIRS_2
#else
#define PAIRS PAIRS_1
#endif

#ifdef __clang__
#define INTERLEAVE(a, b, first) __builtin_shufflevector(a, b, PAIRS(first))
#else
#define INTERLEAVE(a, b, first) __builtin_shuffle(a, b, (maskv){PAIRS(first)})
#endif

// A perfect shuffle rotates the bits of an element's place by one, so log2(lanes) of them swap its
// row and column.
WF_INLINE void transpose_square(realv *rows) {
  enum { HALF = REAL_LANES / 2 };
  WF_UNROLL for (int round = 0; round < __builtin_ctz(REAL_LANES); round++) {
    realv mixed[REAL_LANES];
    WF_UNROLL for (int i = 0; i < HALF; i++) {
      mixed[2 * i] = INTERLEAVE(rows[i], rows[i + HALF], 0);
      mixed[2 * i + 1] = INTERLEAVE(rows[i], rows[i + HALF], HALF);
    }
    WF_UNROLL for (int i = 0; i < REAL_LANES; i++) rows[i] = mixed[i];
  }
}

WF_INLINE void pack_rows(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  int64_t whole = source.columns & -(int64_t)REAL_LANES, rest = source.columns % REAL_LANES;
  for (int64_t i = 0; i < source.rows; i++, target += stride) {
    const void *row = element_at(dtype, source.elements, i * source.row_stride);
    for (int64_t j = 0; j < whole; j += REAL_LANES) {
      realv_store(target + j, load_as_real(dtype, row, j));
    }
    if (rest) realv_store(target + whole, load_some_as_real(dtype, row, whole, rest));
  }
}

// A square at an edge goes through memory, which keeps the unrolled code to one copy.
static __attribute__((noinline)) void pack_edge(real *target, int64_t stride, wf_matrix source) {
  realv square[REAL_LANES] = {0};
  wf_matrix columns = wf_transposed(source);
  wf_pack((real *)square, REAL_LANES, &columns);
  transpose_square(square);
  for (int64_t i = 0; i < source.rows; i++) realv_store(target + i * stride, square[i]);
}

WF_INLINE void pack_columns(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  for (int64_t j = 0; j < source.columns; j += REAL_LANES) {
    for (int64_t i = 0; i < source.rows; i += REAL_LANES) {
      real *corner = target + i * stride + j;
      if (i + REAL_LANES > source.rows || j + REAL_LANES > source.columns) {
        pack_edge(corner, stride, wf_submatrix(source, i, j, REAL_LANES, REAL_LANES));
        continue;
      }
      realv square[REAL_LANES];
      WF_UNROLL for (int lane = 0; lane < REAL_LANES; lane++) {
        square[lane] = load_as_real(dtype, source.elements, i + (j + lane) * source.column_stride);
      }
      transpose_square(square);
      WF_UNROLL for (int lane = 0; lane < REAL_LANES; lane++) {
        realv_store(corner + lane * stride, square[lane]);
      }
    }
  }
}

WF_INLINE void pack_elements(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  const size_t size = dtype == WF_REAL ? sizeof(real) : 2;
  for (int64_t i = 0; i < source.rows; i++) {
    for (int64_t j = 0; j < source.columns; j += REAL_LANES) {
      char gathered[sizeof(realv)] = {0};
      for (int64_t lane = 0; lane < wf_min64(REAL_LANES, source.columns - j); lane++) {
        int64_t offset = i * source.row_stride + (j + lane) * source.column_stride;
        memcpy(gathered + lane * size, element_at(dtype, source.elements, offset), size);
      }
      realv_store(target + i * stride + j, load_as_real(dtype, gathered, 0));
    }
  }
}

void wf_pack(real *target, int64_t stride, const wf_matrix *source) {
  if (source->column_stride == 1) {
    FOR_STORED_DTYPE(source->dtype, pack_rows, target, stride, *source);
  } else if (source->row_stride == 1 && source->rows > 1) {
    FOR_STORED_DTYPE(source->dtype, pack_columns, target, stride, *source);
  } else {
    FOR_STORED_DTYPE(source->dtype, pack_elements, target, stride, *source);
  }
}

void wf_pack_panels(real *target, const wf_matrix *source) {
  // A few rows at a time across all the panels, so that a row-major source is read in long runs.
  int64_t band = source->column_stride == 1 && source->columns > PANEL_WIDTH ? 8 : source->rows;
  for (int64_t i = 0; i < source->rows; i += band) {
    for (int64_t j = 0; j < source->columns; j += PANEL_WIDTH) {
      wf_matrix part = wf_submatrix(*source, i, j, band, PANEL_WIDTH);
      int64_t stride = padded(part.columns);
      wf_pack(target + j * source->rows + i * stride, stride, &part);
    }
  }
}
