// The micro-kernel: a tile of C in registers, updated by one outer product for each step in depth.
#include "backend/cpu/dense/real/product.h"

enum { MOST_ROWS = 8, SHORT_ROWS = 4 };

// Eight rows hide the latency of a multiply-add even one vector wide. The widest tile has only the
// registers for six.
WF_INLINE int tile_rows(int vectors) { return vectors == PANEL_VECTORS ? 6 : MOST_ROWS; }

// A masked store takes AMD's processors some twenty cycles, unless it is AVX-512's.
WF_INLINE void store_first(real *target, realv values, int64_t count) {
#if defined(WF_ISA_AVX2) && !defined(WF_REAL_IS_DOUBLE)
  __m128 rest = _mm256_castps256_ps128(values);
  if (count & 4) {
    _mm_storeu_ps(target, rest);
    rest = _mm256_extractf128_ps(values, 1);
    target += 4;
  }
  if (count & 2) {
    memcpy(target, &rest, 2 * sizeof(real));
    rest = _mm_movehl_ps(rest, rest);
    target += 2;
  }
  if (count & 1) *target = rest[0];
#else
  realv_store_partial(target, values, count);
#endif
}

WF_INLINE void store_row(real *c, const realv *sums, int vectors, int64_t last_lanes, bool add) {
  WF_UNROLL for (int v = 0; v < vectors; v++, c += REAL_LANES) {
    if (v < vectors - 1 || last_lanes == REAL_LANES) {
      realv_store(c, add ? realv_load(c) + sums[v] : sums[v]);
    } else {
      store_first(c, add ? realv_load_partial(c, last_lanes) + sums[v] : sums[v], last_lanes);
    }
  }
}

WF_INLINE void store_tile(const wf_product *product, int64_t row, int rows, int vectors,
                          realv (*sums)[PANEL_VECTORS]) {
  real *c = product->c;
  const int64_t *c_rows = product->c_rows + row, live_rows = product->rows - row;
  const int64_t last_lanes = product->columns - (vectors - 1) * REAL_LANES;
  const bool add = product->accumulate, is_whole = live_rows >= rows && last_lanes == REAL_LANES;
  if (is_whole && add) {
    WF_UNROLL for (int i = 0; i < rows; i++) {
      store_row(c + c_rows[i], sums[i], vectors, REAL_LANES, true);
    }
  } else if (is_whole) {
    WF_UNROLL for (int i = 0; i < rows; i++) {
      store_row(c + c_rows[i], sums[i], vectors, REAL_LANES, false);
    }
  } else {
    WF_UNROLL for (int i = 0; i < rows; i++) {
      if (i < live_rows) store_row(c + c_rows[i], sums[i], vectors, last_lanes, add);
    }
  }
}

WF_INLINE void multiply_tile(const wf_product *product, int64_t row, int rows, int vectors,
                             bool lanewise) {
  // A tile that hangs over the end repeats the last row, and does not store the repeats.
  const int64_t live_rows = product->rows - row, *a_rows = product->a_rows + row;
  int64_t repeated[MOST_ROWS];
  if (__builtin_expect(live_rows < rows, 0)) {
    for (int i = 0; i < rows; i++) repeated[i] = a_rows[wf_min64(i, live_rows - 1)];
    a_rows = repeated;
  }
  const real *a[MOST_ROWS];
  realv sums[MOST_ROWS][PANEL_VECTORS];
  WF_UNROLL for (int i = 0; i < rows; i++) {
    a[i] = product->a + a_rows[i];
    // Left to itself the compiler keeps base and offset apart, and adds them at every step.
    __asm__("" : "+r"(a[i]));
    WF_UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = (realv){0};
  }
  if (product->c_is_cold && live_rows >= rows) {
    WF_UNROLL for (int i = 0; i < rows; i++) {
      const char *c = (const char *)(product->c + product->c_rows[row + i]);
      WF_UNROLL for (int at = 0; at < vectors * WF_SIMD_BYTES; at += 64) __builtin_prefetch(c + at);
      // The row may straddle one more line.
      __builtin_prefetch(c + (int64_t)vectors * WF_SIMD_BYTES - 1);
    }
  }

  const real *b = product->b;
  const int64_t *column = product->a_columns, *end = column + product->depth;
  do {
    realv b_row[PANEL_VECTORS];
    WF_UNROLL for (int v = 0; v < vectors; v++) b_row[v] = realv_load(b + v * REAL_LANES);
    WF_UNROLL for (int i = 0; i < rows; i++) {
      const real *element = a[i] + *column;
      WF_UNROLL for (int v = 0; v < vectors; v++) {
        realv factor = lanewise ? realv_load(element + v * REAL_LANES) : realv_splat(*element);
        sums[i][v] = realv_fma(factor, b_row[v], sums[i][v]);
      }
    }
    b += product->b_stride;
  } while (++column != end);
  store_tile(product, row, rows, vectors, sums);
}

// Short tiles take the last rows wherever that leaves fewer repeats.
WF_INLINE void multiply_rows(const wf_product *product, int vectors, bool lanewise) {
  const int rows = tile_rows(vectors);
  int64_t row = 0;
  for (int64_t left = product->rows; left > SHORT_ROWS; row += rows, left -= rows) {
    if (left > rows && left <= 2 * SHORT_ROWS) break;
    multiply_tile(product, row, rows, vectors, lanewise);
  }
  for (; row < product->rows; row += SHORT_ROWS) {
    multiply_tile(product, row, SHORT_ROWS, vectors, lanewise);
  }
}

WF_INLINE void multiply_block(const wf_product *product, bool lanewise) {
  switch (padded(product->columns) / REAL_LANES) {
  case 1: multiply_rows(product, 1, lanewise); break;
#if WF_REGISTERS == 32
  case 2: multiply_rows(product, 2, lanewise); break;
  case 3: multiply_rows(product, 3, lanewise); break;
#endif
  default: multiply_rows(product, PANEL_VECTORS, lanewise);
  }
}

// Hands `multiply` the depth in blocks that it does not hand back.
static void multiply_deep(const wf_product *whole, void (*multiply)(const wf_product *)) {
  wf_product block = *whole;
  block.depth = wf_even_part(block.depth, BLOCK_DEPTH, 1);
  for (int64_t k = 0; k < whole->depth; k += block.depth) {
    block.depth = wf_min64(block.depth, whole->depth - k);
    block.a_columns = whole->a_columns + k;
    block.b = whole->b + k * whole->b_stride;
    multiply(&block);
    block.accumulate = true;
    block.c_is_cold = false;
  }
}

void wf_multiply(const wf_product *product) {
  if (product->depth > BLOCK_DEPTH) {
    multiply_deep(product, wf_multiply);
  } else {
    multiply_block(product, false);
  }
}

void wf_multiply_lanewise(const wf_product *product) {
  if (product->depth > BLOCK_DEPTH) {
    multiply_deep(product, wf_multiply_lanewise);
  } else {
    multiply_block(product, true);
  }
}
