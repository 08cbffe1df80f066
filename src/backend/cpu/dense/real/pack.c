// Packing: converting copies by row, by transposing slabs in registers, or element by element.
#include "backend/cpu/dense/real/pack.h"

// Shuffles within each 16 bytes of a vector, its quads, are the only ones that are cheap
// everywhere.
enum { QUAD_LANES = 16 / sizeof(real), LINE_BYTES = 64 };

// How many rows ahead a copy asks for its source. Runs are too short for the processor to notice.
enum { ROWS_AHEAD = 8 };

// The lanes that a shuffle takes for the first quad, and likewise for each other.
#define QUAD(start, a, b, c, d) (start) + (a), (start) + (b), (start) + (c), (start) + (d)
#if WF_LANES == 16
#define EACH_QUAD(...) \
  QUAD(0, __VA_ARGS__), QUAD(4, __VA_ARGS__), QUAD(8, __VA_ARGS__), QUAD(12, __VA_ARGS__)
#elif WF_LANES == 8
#define EACH_QUAD(...) QUAD(0, __VA_ARGS__), QUAD(4, __VA_ARGS__)
#else
#define EACH_QUAD(...) __VA_ARGS__
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, EACH_QUAD(__VA_ARGS__))
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (i32v){EACH_QUAD(__VA_ARGS__)})
#endif
#define LOW_WORDS(a, b) SHUFFLE(a, b, 0, WF_LANES, 1, WF_LANES + 1)
#define HIGH_WORDS(a, b) SHUFFLE(a, b, 2, WF_LANES + 2, 3, WF_LANES + 3)
#define LOW_HALVES(a, b) SHUFFLE(a, b, 0, 1, WF_LANES, WF_LANES + 1)
#define HIGH_HALVES(a, b) SHUFFLE(a, b, 2, 3, WF_LANES + 2, WF_LANES + 3)

// A vector of 16 bytes from each of some places that are `step` bytes apart.
WF_INLINE f32v load_quads(const char *source, int64_t step) {
#if defined(WF_ISA_AVX512)
  __m512 quads = _mm512_castps128_ps512(_mm_loadu_ps((const void *)source));
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps((const void *)(source + step)), 1);
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps((const void *)(source + 2 * step)), 2);
  return _mm512_insertf32x4(quads, _mm_loadu_ps((const void *)(source + 3 * step)), 3);
#elif defined(WF_ISA_AVX2)
  return _mm256_loadu2_m128((const void *)(source + step), (const void *)source);
#else
  (void)step;
  return f32v_load(source);
#endif
}

// Reads 16 bytes of REAL_LANES columns that are `step` bytes apart, as QUAD_LANES rows.
WF_INLINE void load_transposed(const char *source, int64_t step, f32v *rows) {
  f32v in[4];
  WF_UNROLL for (int i = 0; i < QUAD_LANES; i++) {
    in[i] = load_quads(source + i * step, QUAD_LANES * step);
  }
#ifdef WF_REAL_IS_DOUBLE
  rows[0] = LOW_HALVES(in[0], in[1]);
  rows[1] = HIGH_HALVES(in[0], in[1]);
#else
  f32v low[] = {LOW_WORDS(in[0], in[1]), LOW_WORDS(in[2], in[3])};
  f32v high[] = {HIGH_WORDS(in[0], in[1]), HIGH_WORDS(in[2], in[3])};
  rows[0] = LOW_HALVES(low[0], low[1]);
  rows[1] = HIGH_HALVES(low[0], low[1]);
  rows[2] = LOW_HALVES(high[0], high[1]);
  rows[3] = HIGH_HALVES(high[0], high[1]);
#endif
}

// Copies the rows that 16 bytes of each column hold. 16-bit floats are transposed in pairs.
WF_INLINE void pack_slab(wf_dtype dtype, real *target, int64_t stride, const char *source,
                         int64_t step) {
  f32v rows[QUAD_LANES];
  load_transposed(source, step, rows);
  WF_UNROLL for (int i = 0; i < QUAD_LANES; i++) {
    u32v pairs = (u32v)rows[i];
    if (dtype == WF_REAL) {
      u32v_store(target + i * stride, pairs);
    } else if (dtype == WF_BFLOAT16) {
      u32v_store(target + 2 * i * stride, pairs << 16);
      u32v_store(target + (2 * i + 1) * stride, pairs & 0xffff0000);
    } else {
      f32v_store(target + 2 * i * stride, f32v_from_f16(u32v_to_u16(pairs)));
      f32v_store(target + (2 * i + 1) * stride, f32v_from_f16(u32v_to_u16(pairs >> 16)));
    }
  }
}

// A slab at an edge goes through memory.
WF_INLINE void pack_edge(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  char columns[REAL_LANES][16] = {0};
  realv rows[16 / 2];
  for (int64_t j = 0; j < source.columns; j++) {
    const char *column = element_at(dtype, source.elements, j * source.column_stride);
    if (source.rows * element_bytes(dtype) == 16) {
      memcpy(columns[j], column, 16);
      continue;
    }
    for (int64_t at = 0; at < source.rows * element_bytes(dtype); at += element_bytes(dtype)) {
      memcpy(columns[j] + at, column + at, (size_t)element_bytes(dtype));
    }
  }
  pack_slab(dtype, (real *)rows, REAL_LANES, columns[0], 16);
  for (int64_t i = 0; i < source.rows; i++) realv_store(target + i * stride, rows[i]);
}

// Prefetching never faults, so the address need not lie in any object.
WF_INLINE void prefetch(const void *start, int64_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)bytes));
}

WF_INLINE void pack_columns(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  const int64_t slab = 16 / element_bytes(dtype),
                step = source.column_stride * element_bytes(dtype);
  for (int64_t j = 0; j < source.columns; j += REAL_LANES) {
    const char *columns = element_at(dtype, source.elements, j * source.column_stride);
    int64_t i = 0, whole = j + REAL_LANES <= source.columns ? source.rows & -slab : 0;
    for (int64_t at = 0; i < whole; i += slab, at += 16) {
      // The four slabs of a cache line share out the fetching of the next columns' lines.
      WF_UNROLL for (int next = 0; next < REAL_LANES; next += 4) {
        prefetch(columns, (REAL_LANES + next + at / 16 % 4) * step + at);
      }
      pack_slab(dtype, target + i * stride + j, stride, columns + at, step);
    }
    for (; i < source.rows; i += slab) {
      pack_edge(dtype, target + i * stride + j, stride,
                wf_submatrix(source, i, j, slab, REAL_LANES));
    }
  }
}

WF_INLINE void pack_rows(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  int64_t whole = source.columns & -(int64_t)REAL_LANES, rest = source.columns % REAL_LANES;
  int64_t ahead = ROWS_AHEAD * source.row_stride * element_bytes(dtype);
  for (int64_t i = 0; i < source.rows; i++, target += stride) {
    const void *row = element_at(dtype, source.elements, i * source.row_stride);
    for (int64_t j = 0; j < whole; j += REAL_LANES) {
      prefetch(row, ahead + j * element_bytes(dtype));
      realv_store(target + j, load_as_real(dtype, row, j));
    }
    if (rest) realv_store(target + whole, load_some_as_real(dtype, row, whole, rest));
  }
}

// Whole panels of a row-major source, which is read in long runs.
WF_INLINE void deal_rows(wf_dtype dtype, real *target, wf_matrix source) {
  int64_t ahead = ROWS_AHEAD / 2 * source.row_stride * element_bytes(dtype);
  for (int64_t i = 0; i < source.rows; i++, target += PANEL_WIDTH) {
    const void *row = element_at(dtype, source.elements, i * source.row_stride);
    for (int64_t j = 0; j < source.columns; j += PANEL_WIDTH) {
      WF_UNROLL for (int at = 0; at < PANEL_WIDTH; at += REAL_LANES) {
        if (at * element_bytes(dtype) % LINE_BYTES == 0)
          prefetch(row, ahead + (j + at) * element_bytes(dtype));
        realv_store(target + j * source.rows + at, load_as_real(dtype, row, j + at));
      }
    }
  }
}

WF_INLINE void pack_elements(wf_dtype dtype, real *target, int64_t stride, wf_matrix source) {
  const size_t size = (size_t)element_bytes(dtype);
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
  int64_t dealt = source->column_stride == 1 ? source->columns & -(int64_t)PANEL_WIDTH : 0;
  if (dealt > 0) {
    FOR_STORED_DTYPE(source->dtype, deal_rows, target,
                     wf_submatrix(*source, 0, 0, source->rows, dealt));
  }
  for (int64_t j = dealt; j < source->columns; j += PANEL_WIDTH) {
    wf_matrix panel = wf_submatrix(*source, 0, j, source->rows, PANEL_WIDTH);
    wf_pack(target + j * source->rows, padded(panel.columns), &panel);
  }
}
