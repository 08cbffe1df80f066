// The micro-kernel: a tile of C in registers, updated by one outer product for each step in depth.
#include "backend/cpu/dense/real/product.h"

enum { MOST_ROWS = 8 };

// Eight rows hide the latency of a multiply-add even one vector wide. The widest tile has only the
// registers for six.
WF_INLINE int tile_rows(int vectors) { return vectors == PANEL_VECTORS ? 6 : MOST_ROWS; }

WF_INLINE void store_row(real *c, const realv *sums, int vectors, int64_t last_lanes, bool add) {
  WF_UNROLL for (int v = 0; v < vectors; v++, c += REAL_LANES) {
    if (v < vectors - 1 || last_lanes == REAL_LANES) {
      realv_store(c, add ? realv_load(c) + sums[v] : sums[v]);
    } else {
      realv sum = add ? realv_load_partial(c, last_lanes) + sums[v] : sums[v];
      realv_store_partial(c, sum, last_lanes);
    }
  }
}

WF_INLINE void multiply_tile(const wf_product *product, int64_t row, int vectors, bool lanewise) {
  const int rows = tile_rows(vectors);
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

  const int64_t last_lanes = product->columns - (vectors - 1) * REAL_LANES;
  WF_UNROLL for (int i = 0; i < rows; i++) {
    if (i >= live_rows) break;
    store_row(product->c + product->c_rows[row + i], sums[i], vectors, last_lanes,
              product->accumulate);
  }
}

WF_INLINE void multiply_panel(const wf_product *whole, int vectors, bool lanewise) {
  wf_product block = *whole;
  if (block.depth > BLOCK_DEPTH) block.depth = wf_even_part(block.depth, BLOCK_DEPTH, 1);
  for (int64_t k = 0; k < whole->depth; k += block.depth) {
    block.depth = wf_min64(block.depth, whole->depth - k);
    block.a_columns = whole->a_columns + k;
    block.b = whole->b + k * whole->b_stride;
    for (int64_t row = 0; row < block.rows; row += tile_rows(vectors)) {
      multiply_tile(&block, row, vectors, lanewise);
    }
    block.accumulate = true;
  }
}

WF_INLINE void multiply(const wf_product *product, bool lanewise) {
  switch (padded(product->columns) / REAL_LANES) {
  case 1: multiply_panel(product, 1, lanewise); break;
#if WF_REGISTERS == 32
  case 2: multiply_panel(product, 2, lanewise); break;
  case 3: multiply_panel(product, 3, lanewise); break;
#endif
  default: multiply_panel(product, PANEL_VECTORS, lanewise);
  }
}

void wf_multiply(const wf_product *product) { multiply(product, false); }
void wf_multiply_lanewise(const wf_product *product) { multiply(product, true); }
