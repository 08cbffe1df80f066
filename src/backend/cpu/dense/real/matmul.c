// Matrix products in `real`: how each block is packed, multiplied and finished.
#include "backend/cpu/dense/real/blocks.h"
#include "backend/cpu/dense/real/matvec.h"
#include "base/processors.h"

enum {
  BAND_ROWS = 4 * STRIP_ROWS,  // of A, packed at once if A needs it
  MOST_BLOCK_ROWS = 11 * BAND_ROWS,
  MOST_WIDENING = 8,
  // A matrix this small stays in the L1 or L2 cache whatever its strides.
  CACHED_ELEMENTS = 16384
};

typedef struct matmul {
  wf_blocks blocks;
  bool is_flipped;  // the result is a column, computed as the row B^T A^T
  bool packs_a, packs_b;
  int64_t layer_depth;
  int64_t band_stride;           // of a packed band of A
  int64_t sum_rows, sum_stride;  // of the memory in which a block is summed
  const int64_t *a_rows, *a_columns, *c_rows;
  wf_scratch packed_a, packed_b, results;  // for each thread
} matmul;

// A layer of a block of B, whose columns from `first_packed` on are packed.
typedef struct layer {
  wf_matrix b;
  int64_t first_packed;
  bool finishes;  // the sums then go through the epilogue, each strip while it is in the cache
} layer;

// Multiplies the band of A that starts at `row` of the block.
static void multiply_band(const matmul *plan, const wf_matmul_block *own, const layer *by,
                          int64_t row, wf_product band) {
  const wf_matrix *b = &by->b;
  for (int64_t i = 0; i < band.rows; i += STRIP_ROWS) {
    wf_product product = band;
    product.rows = wf_min64(STRIP_ROWS, band.rows - i);
    product.a_rows += i;
    real *sums = band.c + (row + i) % plan->sum_rows * plan->sum_stride;
    for (int64_t j = 0; j < b->columns; j += PANEL_WIDTH) {
      bool packed = j >= by->first_packed;
      product.columns = wf_min64(PANEL_WIDTH, b->columns - j);
      product.b =
          packed ? band.b + (j - by->first_packed) * b->rows : (const real *)b->elements + j;
      product.b_stride = packed ? padded(product.columns) : b->row_stride;
      product.c = sums + j;
      wf_multiply(&product);
    }
    wf_block strip = {sums,        plan->sum_stride, own->row + row + i,
                      own->column, product.rows,     b->columns};
    if (by->finishes) wf_epilogue_apply(plan->blocks.epilogue, own->launch, &strip);
  }
}

static void multiply_block(const void *state, const wf_matmul_block *own) {
  const matmul *plan = state;
  const wf_matrix *a = &own->a, *b = &own->b;
  real *packed_a = wf_scratch_at(own->launch, plan->packed_a, own->thread);
  real *packed_b = wf_scratch_at(own->launch, plan->packed_b, own->thread);
  real *sums = own->output ? own->output + own->row * plan->sum_stride + own->column
                           : wf_scratch_at(own->launch, plan->results, own->thread);
  // Unpacked, B still needs a copy of a last panel that ends inside a vector.
  int64_t first_packed = b->columns - (b->columns % REAL_LANES ? b->columns % PANEL_WIDTH : 0);
  if (plan->packs_b) first_packed = 0;
  for (int64_t k = 0; k < b->rows; k += plan->layer_depth) {
    layer by = {wf_submatrix(*b, k, 0, plan->layer_depth, b->columns), first_packed,
                .finishes = !own->output && k + plan->layer_depth >= b->rows};
    if (first_packed < b->columns) {
      wf_matrix panels = wf_submatrix(by.b, 0, first_packed, by.b.rows, b->columns);
      wf_pack_panels(packed_b, &panels);
    }
    for (int64_t i = 0; i < a->rows; i += BAND_ROWS) {
      wf_matrix band = wf_submatrix(*a, i, k, BAND_ROWS, by.b.rows);
      if (plan->packs_a) wf_pack(packed_a, plan->band_stride, &band);
      wf_product product = {.rows = band.rows,
                            .depth = by.b.rows,
                            .a = plan->packs_a ? packed_a : band.elements,
                            .a_rows = plan->a_rows,
                            .a_columns = plan->a_columns,
                            .b = packed_b,
                            .c = sums,
                            .c_rows = plan->c_rows,
                            .accumulate = k > 0,
                            .c_is_cold = true};
      multiply_band(plan, own, &by, i, product);
    }
  }
}

static void multiply_few_rows(const void *state, const wf_matmul_block *own) {
  const matmul *plan = state;
  real *results = wf_scratch_at(own->launch, plan->results, own->thread);
  wf_matvec(results, plan->blocks.columns, &own->a, &own->b,
            wf_scratch_at(own->launch, plan->packed_a, own->thread));
  wf_block done = {results,     plan->blocks.columns, own->row,
                   own->column, own->a.rows,          own->b.columns};
  if (plan->is_flipped) {
    done = (wf_block){results,        1, own->row * plan->blocks.b.columns + own->column, 0,
                      own->b.columns, 1};
  }
  wf_epilogue_apply(plan->blocks.epilogue, own->launch, &done);
}

static bool has_unit_stride(const wf_matrix *matrix) {
  return matrix->row_stride == 1 || matrix->column_stride == 1;
}

static void flip(wf_blocks *blocks) {
  wf_blocks old = *blocks;
  blocks->a_operand = old.b_operand;
  blocks->b_operand = old.a_operand;
  blocks->a = wf_transposed(old.b);
  blocks->b = wf_transposed(old.a);
  memcpy(blocks->a_strides, old.b_strides, sizeof old.b_strides);
  memcpy(blocks->b_strides, old.a_strides, sizeof old.a_strides);
}

// A block of B fills half of the L2 cache. A shallow product is bound by the memory of its result
// and its epilogue, which streams well only in long rows, so its blocks are wider.
static int64_t block_panels(int64_t depth) {
  int64_t widening = wf_min64(wf_max64(BLOCK_DEPTH / wf_max64(depth, 1) / 2, 1), MOST_WIDENING);
  int64_t panel_bytes = (int64_t)BLOCK_DEPTH * PANEL_VECTORS * WF_SIMD_BYTES;
  int64_t fitting = wf_core_cache_bytes() / 2 / panel_bytes;
  return widening * wf_min64(wf_max64(fitting, FEWEST_BLOCK_PANELS), 2 * FEWEST_BLOCK_PANELS);
}

static bool plan_packing(matmul *plan, wf_arena *arena, wf_prepared *prepared) {
  const wf_blocks *blocks = &plan->blocks;
  const wf_matrix *a = &blocks->a, *b = &blocks->b;
  int64_t depth = plan->layer_depth = wf_even_part(blocks->part_depth, BLOCK_DEPTH, 8);
  plan->packs_a =
      a->dtype != WF_REAL || (a->column_stride != 1 && a->rows * a->columns > CACHED_ELEMENTS);
  plan->packs_b = b->dtype != WF_REAL || b->column_stride != 1 ||
                  b->rows * b->columns > CACHED_ELEMENTS || blocks->rows > 2 * STRIP_ROWS;

  if (plan->packs_a) {
    // An odd number of vectors, so that the rows do not compete for the same sets of the cache.
    plan->band_stride = padded(depth) | REAL_LANES;
    plan->packed_a =
        wf_reserve_per_thread(prepared, blocks->tasks, BAND_ROWS * plan->band_stride * REAL_BYTES);
  }
  plan->packed_b =
      wf_reserve_per_thread(prepared, blocks->tasks, depth * padded(blocks->columns) * REAL_BYTES);
  plan->a_rows = wf_multiples(arena, BAND_ROWS, plan->packs_a ? plan->band_stride : a->row_stride);
  plan->a_columns = wf_multiples(arena, depth, plan->packs_a ? 1 : a->column_stride);
  return plan->a_rows && plan->a_columns;
}

// A block is summed in the output if it can be. One layer of depth needs only a strip at a time.
static bool plan_sums(matmul *plan, const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  const wf_blocks *blocks = &plan->blocks;
  bool in_place = blocks->parts > 1 || wf_can_bypass_epilogue(step, WF_REAL);
  bool by_strips = !in_place && plan->layer_depth >= blocks->b.rows;
  plan->sum_rows = by_strips ? STRIP_ROWS : blocks->rows;
  plan->sum_stride = in_place ? blocks->b.columns : blocks->columns;
  int64_t bytes = in_place ? 0 : plan->sum_rows * plan->sum_stride * REAL_BYTES;
  plan->results = wf_reserve_per_thread(prepared, blocks->tasks, bytes);
  plan->c_rows = wf_multiples(arena, STRIP_ROWS, plan->sum_stride);
  return plan->c_rows;
}

static bool plan_blocks(matmul *plan, const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  plan->blocks.multiply = multiply_block;
  wf_blocks_choose(
      &plan->blocks,
      &(wf_block_sizes){.row_unit = 6,
                        .most_rows = MOST_BLOCK_ROWS,
                        .column_unit = PANEL_WIDTH,
                        .most_columns = block_panels(plan->blocks.b.rows) * PANEL_WIDTH,
                        .speed = 1});
  wf_blocks_deal(&plan->blocks, prepared);
  return plan_packing(plan, arena, prepared) && plan_sums(plan, step, arena, prepared);
}

static void plan_few_rows(matmul *plan, wf_prepared *prepared) {
  wf_blocks *blocks = &plan->blocks;
  int64_t m = blocks->a.rows, n = blocks->b.columns;
  int64_t tasks = wf_min64(wf_blocks_worth(blocks), wf_thread_count());
  int64_t span = wf_ceil_div(n, wf_ceil_div(tasks, blocks->products));
  blocks->multiply = multiply_few_rows;
  blocks->rows = m;
  blocks->columns = wf_even_part(n, wf_min64(span, MATVEC_COLUMNS), REAL_LANES);
  wf_blocks_deal(blocks, prepared);
  plan->results = wf_reserve_per_thread(prepared, blocks->tasks, m * blocks->columns * REAL_BYTES);
  plan->packed_a =
      wf_reserve_per_thread(prepared, blocks->tasks, wf_matvec_scratch_bytes(m, blocks->columns));
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  matmul *plan = WF_ARENA_NEW(arena, matmul, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  wf_blocks *blocks = &plan->blocks;
  wf_blocks_describe(blocks, step);
  int64_t row_length = blocks->b.columns;
  plan->is_flipped = row_length == 1 && blocks->a.rows > 1 && has_unit_stride(&blocks->a);
  if (plan->is_flipped) flip(blocks);
  if (blocks->a.rows <= MATVEC_ROWS && has_unit_stride(&blocks->b)) {
    plan_few_rows(plan, prepared);
  } else if (!plan_blocks(plan, step, arena, prepared)) {
    return wf_cpu_out_of_memory();
  }
  return wf_epilogue_prepare(step, WF_REAL, row_length, arena, &blocks->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_matmul) = {prepare, wf_blocks_run, true};
