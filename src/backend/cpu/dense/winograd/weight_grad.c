// The gradient of a convolution's weights by Winograd's method: the planes of y, transposed, times
// those of x. A task takes a span of each one's channels, and a chunk of the tiles. Each chunk has
// sums of its own, and their number ignores the threads, so the bits do too.
#include "backend/cpu/dense/winograd/winograd.h"

enum {
  BLOCK_TILES = 72,
  SPAN = 64,        // channels, which few tiles may double
  AMPLE_TASKS = 32  // no more chunks are made than give this many
};

typedef struct gradient {
  wf_winograd shared;
  int64_t block_tiles, blocks, chunks;
  int64_t span, x_spans, y_spans;
  int64_t row_length, finish_tasks;
  wf_planes x, y, products;
  const int64_t *channel_offsets;  // 0, 1, 2, ...
  bool sums_in_place;              // the first chunk's sums are the output
  wf_scratch sums;
} gradient;

static float *sums_of(const gradient *plan, const wf_launch *launch, int64_t chunk) {
  if (plan->sums_in_place && chunk == 0) return wf_epilogue_bypass(plan->shared.epilogue, launch);
  return wf_scratch_at(launch, plan->sums, chunk - plan->sums_in_place);
}

// Transforms products back into `sums`, and returns whether they are finite.
static bool collect_strip(const gradient *plan, const float *products, int64_t rows,
                          int64_t columns, float *sums, bool adds) {
  int64_t tap_step = plan->shared.input.channels;
  f32v total = {0};
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t c = 0; c < columns; c += WF_LANES) {
      f32v square[TILE][TILE];
      collect_planes(products + plan->products.rows[row] + c, plan->products.stride, TAPS, square);
      WF_UNROLL for (int tap = 0; tap < TAPS * TAPS; tap++) {
        float *target = sums + row * plan->row_length + tap * tap_step + c;
        f32v sum = square[tap / TAPS][tap % TAPS];
        total += sum;
        if (adds) sum += load_some_as_real(WF_FLOAT32, target, 0, columns - c);
        store_some(target, sum, columns - c);
      }
    }
  }
  return wf_all_finite(total);
}

// Multiplies the planes of a block of tiles into `sums`, which starts at the spans' first channels.
static bool multiply_block(const gradient *plan, const wf_launch *launch, int thread,
                           wf_product block, float *sums) {
  const float *x = wf_scratch_at(launch, plan->x.memory, thread);
  const float *y = wf_scratch_at(launch, plan->y.memory, thread);
  float *products = wf_scratch_at(launch, plan->products.memory, thread);
  for (int64_t i = 0; i < block.rows; i += STRIP_ROWS) {
    for (int64_t j = 0; j < block.columns; j += PANEL_WIDTH) {
      int64_t rows = wf_min64(STRIP_ROWS, block.rows - i);
      int64_t columns = wf_min64(PANEL_WIDTH, block.columns - j);
      for (int p = 0; p < PLANES; p++) {
        wf_multiply(&(wf_product){.rows = rows,
                                  .depth = block.depth,
                                  .columns = padded(columns),
                                  .a = y + p * plan->y.stride + i,
                                  .a_rows = plan->channel_offsets,
                                  .a_columns = plan->y.rows,
                                  .b = x + p * plan->x.stride + j,
                                  .b_stride = plan->x.row_stride,
                                  .c = products + p * plan->products.stride,
                                  .c_rows = plan->products.rows});
      }
      float *corner = sums + i * plan->row_length + j;
      if (!collect_strip(plan, products, rows, columns, corner, block.accumulate)) return false;
    }
  }
  return true;
}

static void sum_chunk(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const wf_attempt *attempt = ((const wf_job *)context)->state;
  const gradient *plan = attempt->plan;
  const wf_winograd *shared = &plan->shared;
  wf_range inputs = wf_part_of(shared->input.channels, plan->span, task % plan->x_spans);
  task /= plan->x_spans;
  wf_range outputs = wf_part_of(shared->output.channels, plan->span, task % plan->y_spans);
  int64_t chunk = task / plan->y_spans, first = chunk * plan->blocks / plan->chunks;
  float *sums = sums_of(plan, launch, chunk) + outputs.first * plan->row_length + inputs.first;
  for (int64_t i = first; i < (chunk + 1) * plan->blocks / plan->chunks; i++) {
    if (*attempt->is_spoilt) return;
    wf_range tiles = wf_part_of(shared->tile_count, plan->block_tiles, i);
    wf_winograd_transform(shared, &shared->input, launch, tiles, inputs, &plan->x,
                          wf_scratch_at(launch, plan->x.memory, thread));
    wf_winograd_transform(shared, &shared->output, launch, tiles, outputs, &plan->y,
                          wf_scratch_at(launch, plan->y.memory, thread));
    wf_product block = {outputs.count, tiles.count, inputs.count, .accumulate = i > first};
    if (!multiply_block(plan, launch, thread, block, sums)) *attempt->is_spoilt = true;
  }
}

// Adds up the chunks for some output channels.
static void finish(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const gradient *plan = ((const wf_job *)context)->state;
  int64_t length = plan->row_length;
  for (int64_t row = task; row < plan->shared.output.channels; row += plan->finish_tasks) {
    float *sums = sums_of(plan, launch, 0) + row * length;
    for (int64_t chunk = 1; chunk < plan->chunks; chunk++) {
      add_run(sums, sums_of(plan, launch, chunk) + row * length, length);
    }
    if (plan->sums_in_place) continue;
    wf_epilogue_apply(plan->shared.epilogue, launch, &(wf_block){sums, length, row, 0, 1, length});
  }
}

static void run(const void *state, const wf_launch *launch) {
  const gradient *plan = state;
  atomic_bool is_spoilt = false;
  wf_run_tasks(&(wf_attempt){plan, &is_spoilt}, launch,
               plan->chunks * plan->x_spans * plan->y_spans, sum_chunk);
  if (is_spoilt) {
    plan->shared.direct->run(plan->shared.direct_state, launch);
  } else {
    wf_run_tasks(plan, launch, plan->finish_tasks, finish);
  }
}

static void choose_tasks(gradient *plan) {
  int64_t inputs = plan->shared.input.channels, outputs = plan->shared.output.channels;
  int64_t squares = wf_ceil_div(inputs, SPAN) * wf_ceil_div(outputs, SPAN);
  int64_t tiles = plan->shared.tile_count, blocks = wf_ceil_div(tiles, BLOCK_TILES);
  // A power of two shares out evenly.
  plan->chunks = 1;
  while (2 * plan->chunks * squares <= AMPLE_TASKS && 3 * plan->chunks <= 2 * blocks)
    plan->chunks *= 2;
  plan->block_tiles = wf_ceil_div(tiles, wf_round_up(blocks, plan->chunks));
  plan->blocks = wf_ceil_div(tiles, plan->block_tiles);
  bool doubles = 2 * plan->block_tiles <= BLOCK_TILES && squares >= 4 * wf_thread_count();
  plan->span = doubles ? 2 * SPAN : SPAN;
  plan->x_spans = wf_ceil_div(inputs, plan->span);
  plan->y_spans = wf_ceil_div(outputs, plan->span);
  plan->row_length = inputs * TAPS * TAPS;
  int64_t passes = plan->chunks - plan->sums_in_place;
  plan->finish_tasks = wf_tasks_for((double)(passes * outputs * plan->row_length) * WF_PACK_WORK);
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  gradient *plan = WF_ARENA_NEW(arena, gradient, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->shared = wf_winograd_describe(step);
  plan->sums_in_place = wf_can_bypass_epilogue(step, WF_FLOAT32);
  choose_tasks(plan);
  int64_t inputs = plan->shared.input.channels, outputs = plan->shared.output.channels;
  int64_t tasks = plan->chunks * plan->x_spans * plan->y_spans, tiles = plan->block_tiles;
  plan->x = wf_reserve_planes(prepared, arena, tasks, tiles, wf_min64(inputs, plan->span));
  plan->y = wf_reserve_planes(prepared, arena, tasks, tiles, wf_min64(outputs, plan->span));
  plan->products = wf_reserve_planes(prepared, arena, tasks, STRIP_ROWS, PANEL_WIDTH);
  plan->sums = wf_reserve(prepared, plan->chunks - plan->sums_in_place,
                          outputs * plan->row_length * REAL_BYTES);
  plan->channel_offsets = wf_multiples(arena, STRIP_ROWS, 1);
  if (!plan->x.rows || !plan->y.rows || !plan->products.rows || !plan->channel_offsets) {
    return wf_cpu_out_of_memory();
  }
  return wf_winograd_prepare(&plan->shared, step, arena, prepared);
}

const wf_cpu_kernel WF_ISA_NAME(wf_winograd_weight_grad) = {prepare, run, true};
