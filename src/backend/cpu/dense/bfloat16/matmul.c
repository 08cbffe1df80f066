// Matrix products of packed bfloat16. A layer of B stays in the L2 cache while the panels of A pass
// it, each a slice at a time from the L1 cache.
#include "backend/cpu/dense/bfloat16/squares.h"
#include "backend/cpu/dense/real/blocks.h"
#include "backend/cpu/dense/real/matvec.h"
#include "base/processors.h"

enum {
  SLICE_DEPTH = 512,
  LAYER_DEPTH = 2 * SLICE_DEPTH,
  MOST_BLOCK_LENGTH = 1024,
  LEAST_CACHE_BYTES = 1 << 20,
  // With fewer columns or less depth, a square is mostly zeros.
  LEAST_LENGTH = SIDE / 2
};

typedef struct matmul {
  wf_blocks blocks;
  const wf_multiplier *multiplier;
  int64_t layer_depth;
  int64_t sum_rows, sum_stride;  // of the memory in which a block is summed
  wf_scratch packed_a, packed_b, sums;
} matmul;

// Adds the product of `a`, which is a panel's rows, and the layer of B that `strip` names.
static void multiply_panel(const matmul *plan, wf_square *packed_a, wf_matrix a, wf_strip strip) {
  int64_t depth = wf_even_part(a.columns, SLICE_DEPTH, SIDE);
  strip.a = packed_a;
  strip.rows = a.rows;
  for (int64_t k = 0; k < a.columns; k += depth) {
    wf_matrix slice = wf_submatrix(a, 0, k, SIDE, depth);
    wf_pack_row_panels(packed_a, &slice);
    strip.squares = wf_ceil_div(slice.columns, SIDE);
    plan->multiplier->multiply(&strip);
    strip.b += strip.squares;
    strip.accumulate = true;
  }
}

static void finish(const matmul *plan, const wf_matmul_block *own, const wf_block *done) {
  if (!own->output) {
    wf_epilogue_apply(plan->blocks.epilogue, own->launch, done);
    return;
  }
  for (int64_t i = 0; i < done->rows; i++) {
    memcpy(own->output + (done->row + i) * plan->blocks.b.columns + done->column,
           (const float *)done->values + i * done->stride, (size_t)done->columns * sizeof(float));
  }
}

static void multiply_block(const void *state, const wf_matmul_block *own) {
  const matmul *plan = state;
  wf_square *packed_a = wf_scratch_at(own->launch, plan->packed_a, own->thread);
  wf_square *packed_b = wf_scratch_at(own->launch, plan->packed_b, own->thread);
  float *sums = wf_scratch_at(own->launch, plan->sums, own->thread);
  if (plan->multiplier->begin) plan->multiplier->begin();
  for (int64_t k = 0; k < own->b.rows; k += plan->layer_depth) {
    wf_matrix layer = wf_submatrix(own->b, k, 0, plan->layer_depth, own->b.columns);
    wf_pack_column_panels(packed_b, &layer);
    wf_strip strip = {.b = packed_b,
                      .panels = wf_ceil_div(layer.columns, SIDE),
                      .panel_stride = wf_ceil_div(layer.rows, SIDE),
                      .c_stride = plan->sum_stride,
                      .accumulate = k > 0};
    for (int64_t i = 0; i < own->a.rows; i += SIDE) {
      wf_matrix panel = wf_submatrix(own->a, i, k, SIDE, layer.rows);
      strip.c = sums + i % plan->sum_rows * plan->sum_stride;
      multiply_panel(plan, packed_a, panel, strip);
      wf_block done = {strip.c,     strip.c_stride, own->row + i,
                       own->column, panel.rows,     layer.columns};
      if (k + layer.rows == own->b.rows) finish(plan, own, &done);
    }
  }
  if (plan->multiplier->end) plan->multiplier->end();
}

bool wf_suits_squares(const wf_step *step) {
  if (step->inputs[0].dtype != WF_BFLOAT16 || step->inputs[1].dtype != WF_BFLOAT16) return false;
  for (int axis = 0; axis < step->output.ndim; axis++) {
    if (step->output.shape[axis] == 0) return false;
  }
  wf_blocks blocks;
  wf_blocks_describe(&blocks, step);
  return blocks.a.rows > MATVEC_ROWS && wf_min64(blocks.b.rows, blocks.b.columns) >= LEAST_LENGTH;
}

// A layer of B fills half of the L2 cache at most.
static int64_t most_columns(int64_t depth) {
  int64_t bytes = wf_max64(wf_core_cache_bytes(), LEAST_CACHE_BYTES) / 2;
  return wf_min64(bytes / (2 * wf_min64(depth, LAYER_DEPTH)), MOST_BLOCK_LENGTH) / SIDE * SIDE;
}

wf_status wf_prepare_squares(const wf_multiplier *multiplier, const wf_step *step, wf_arena *arena,
                             wf_prepared *prepared) {
  matmul *plan = WF_ARENA_NEW(arena, matmul, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->multiplier = multiplier;
  wf_blocks *blocks = &plan->blocks;
  blocks->multiply = multiply_block;
  wf_blocks_describe(blocks, step);
  wf_blocks_choose(blocks, &(wf_block_sizes){.row_unit = SIDE,
                                             .most_rows = MOST_BLOCK_LENGTH,
                                             .column_unit = SIDE,
                                             .most_columns = most_columns(blocks->b.rows),
                                             .speed = multiplier->speed});
  wf_blocks_deal(blocks, prepared);

  int64_t depth = plan->layer_depth = wf_even_part(blocks->part_depth, LAYER_DEPTH, SIDE);
  int64_t columns = wf_round_up(blocks->columns, SIDE), tasks = blocks->tasks;
  // One layer needs only a panel's sums at a time.
  plan->sum_rows = depth >= blocks->part_depth ? SIDE : wf_round_up(blocks->rows, SIDE);
  // An odd number of vectors, so that the rows do not compete for the same sets of the cache.
  plan->sum_stride = columns + WF_LANES;
  plan->packed_a = wf_reserve_per_thread(prepared, tasks, 2 * SIDE * wf_min64(depth, SLICE_DEPTH));
  plan->packed_b = wf_reserve_per_thread(prepared, tasks, 2 * depth * columns);
  plan->sums =
      wf_reserve_per_thread(prepared, tasks, plan->sum_rows * plan->sum_stride * REAL_BYTES);
  return wf_epilogue_prepare(step, WF_FLOAT32, blocks->b.columns, arena, &blocks->epilogue);
}
