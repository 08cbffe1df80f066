// Convolution and its input's gradient by Winograd's method. A task takes a block of tiles and a
// span of output channels. It transforms the tiles once, and the weights a little at a time.
#include <math.h>

#include "backend/cpu/dense/winograd/winograd.h"

enum {
  MOST_TILES = 96,
  MOST_TILE_CHANNELS = 24576,  // tiles by channels, which bounds a block's planes and results
  LAYER_CHANNELS = 64          // of the input, whose weights are transformed together
};

typedef struct convolution {
  wf_winograd shared;
  const wf_operand *w;
  bool is_turned;
  int64_t block_tiles, blocks, span, spans, layer;
  wf_planes inputs, weights, products;
  const int64_t *channel_offsets;  // 0, 1, 2, ...
  wf_scratch taps, results;
} convolution;

// Packs each tap's weights as a matrix of input by output channels, and transforms them.
static void transform_weights(const convolution *plan, const wf_launch *launch, wf_range inputs,
                              wf_range outputs, float *taps, float *planes) {
  int64_t tap_step = plan->w->shape[3], filter_step = tap_step * TAPS * TAPS;
  int64_t stride = plan->weights.row_stride, tap_size = inputs.count * stride;
  for (int tap = 0; tap < TAPS * TAPS; tap++) {
    const void *first = element_at(plan->w->dtype, wf_address_of(launch, plan->w), tap * tap_step);
    wf_matrix w = {first, plan->w->dtype, plan->w->shape[0], tap_step, filter_step, 1};
    w = wf_submatrix(plan->is_turned ? w : wf_transposed(w), inputs.first, outputs.first,
                     inputs.count, outputs.count);
    wf_pack(taps + (plan->is_turned ? TAPS * TAPS - 1 - tap : tap) * tap_size, stride, &w);
  }
  for (int64_t row = 0; row < tap_size; row += stride) {
    for (int64_t at = row; at < row + outputs.count; at += WF_LANES) {
      f32v columns[TAPS][POINTS];
      WF_UNROLL for (int j = 0; j < TAPS; j++) {
        f32v column[TAPS];
        WF_UNROLL for (int i = 0; i < TAPS; i++) {
          column[i] = f32v_load(taps + (i * TAPS + j) * tap_size + at);
        }
        evaluate(column, TAPS, columns[j]);
      }
      store_planes(columns, TAPS, planes + at, plan->weights.stride);
    }
  }
}

static void multiply_panel(const convolution *plan, const wf_launch *launch, int thread,
                           int64_t tiles, wf_range outputs) {
  const float *inputs = wf_scratch_at(launch, plan->inputs.memory, thread);
  float *weights = wf_scratch_at(launch, plan->weights.memory, thread);
  float *products = wf_scratch_at(launch, plan->products.memory, thread);
  int64_t channels = plan->shared.input.channels;
  for (int64_t c = 0; c < channels; c += plan->layer) {
    wf_range layer = {c, wf_min64(plan->layer, channels - c)};
    transform_weights(plan, launch, layer, outputs, wf_scratch_at(launch, plan->taps, thread),
                      weights);
    for (int p = 0; p < PLANES; p++) {
      wf_multiply(&(wf_product){.rows = tiles,
                                .depth = layer.count,
                                .columns = padded(outputs.count),
                                .a = inputs + p * plan->inputs.stride + c,
                                .a_rows = plan->inputs.rows,
                                .a_columns = plan->channel_offsets,
                                .b = weights + p * plan->weights.stride,
                                .b_stride = plan->weights.row_stride,
                                .c = products + p * plan->products.stride,
                                .c_rows = plan->products.rows,
                                .accumulate = c > 0});
    }
  }
}

// The results are four rows of pixels, in which a block's tiles stand side by side.
static int64_t result_offset(const convolution *plan, int64_t row, int64_t pixel) {
  return (row * (plan->block_tiles * TILE + 1) + pixel) * plan->span;
}

// Returns whether the results are finite.
static bool collect_panel(const convolution *plan, const float *products, int64_t tiles,
                          int64_t columns, float *results) {
  f32v total = {0};
  for (int64_t t = 0; t < tiles; t++, products += plan->products.row_stride) {
    for (int64_t c = 0; c < columns; c += WF_LANES) {
      f32v square[TILE][TILE];
      collect_planes(products + c, plan->products.stride, TILE, square);
      WF_UNROLL for (int i = 0; i < TILE; i++) {
        float *row = results + result_offset(plan, i, t * TILE) + c;
        WF_UNROLL for (int j = 0; j < TILE; j++) f32v_store(row + j * plan->span, square[i][j]);
        total += (square[i][0] + square[i][1]) + (square[i][2] + square[i][3]);
      }
    }
  }
  return wf_all_finite(total);
}

static void finish(const convolution *plan, const wf_launch *launch, wf_range tiles,
                   wf_range outputs, const float *results) {
  const wf_image *output = &plan->shared.output;
  for (int64_t t = 0; t < tiles.count;) {
    wf_corner corner = wf_corner_of(&plan->shared, tiles.first + t);
    int64_t pixels = wf_min64((tiles.count - t) * TILE, output->width - corner.column);
    for (int64_t i = 0; i < wf_min64(TILE, output->height - corner.row); i++) {
      int64_t row = corner.example * output->height + corner.row + i;
      wf_block block = {results + result_offset(plan, i, t * TILE),
                        plan->span,
                        row * output->width + corner.column,
                        outputs.first,
                        pixels,
                        outputs.count};
      wf_epilogue_apply(plan->shared.epilogue, launch, &block);
    }
    t += wf_ceil_div(pixels, TILE);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const wf_attempt *attempt = ((const wf_job *)context)->state;
  const convolution *plan = attempt->plan;
  const wf_winograd *shared = &plan->shared;
  if (*attempt->is_spoilt) return;
  wf_range tiles = wf_part_of(shared->tile_count, plan->block_tiles, task / plan->spans);
  wf_range outputs = wf_part_of(shared->output.channels, plan->span, task % plan->spans);
  wf_winograd_transform(shared, &shared->input, launch, tiles,
                        (wf_range){0, shared->input.channels}, &plan->inputs,
                        wf_scratch_at(launch, plan->inputs.memory, thread));
  float *results = wf_scratch_at(launch, plan->results, thread);
  for (int64_t j = 0; j < outputs.count; j += PANEL_WIDTH) {
    wf_range panel = {outputs.first + j, wf_min64(PANEL_WIDTH, outputs.count - j)};
    multiply_panel(plan, launch, thread, tiles.count, panel);
    const float *products = wf_scratch_at(launch, plan->products.memory, thread);
    if (!collect_panel(plan, products, tiles.count, panel.count, results + j)) {
      *attempt->is_spoilt = true;
      return;
    }
  }
  finish(plan, launch, tiles, outputs, results);
}

static void run(const void *state, const wf_launch *launch) {
  const convolution *plan = state;
  atomic_bool is_spoilt = false;
  wf_run_tasks(&(wf_attempt){plan, &is_spoilt}, launch, plan->blocks * plan->spans, run_task);
  if (is_spoilt) plan->shared.direct->run(plan->shared.direct_state, launch);
}

// Chooses the tasks with which the busiest thread ends soonest.
static void choose_tasks(convolution *plan) {
  int64_t tiles = plan->shared.tile_count, outputs = plan->shared.output.channels;
  int64_t most = wf_max64(MOST_TILE_CHANNELS / plan->shared.input.channels, STRIP_ROWS);
  int64_t threads = wf_thread_count(), fewest = wf_ceil_div(tiles, wf_min64(most, MOST_TILES));
  double least_time = INFINITY;
  for (int64_t parts = fewest; parts < fewest + threads; parts++) {
    int64_t block = wf_min64(wf_round_up(wf_ceil_div(tiles, parts), 6), tiles);
    int64_t fewest_spans = wf_ceil_div(outputs * block, MOST_TILE_CHANNELS);
    for (int64_t spans = fewest_spans; spans < fewest_spans + threads; spans++) {
      int64_t span =
          wf_min64(wf_round_up(wf_ceil_div(outputs, spans), PANEL_WIDTH), padded(outputs));
      int64_t tasks = wf_ceil_div(tiles, block) * wf_ceil_div(outputs, span);
      double time = (double)wf_ceil_div(tasks, threads) *
                    (double)(block * span + block * CHANNEL_OVERHEAD + span * TILE_OVERHEAD);
      if (time >= least_time) continue;
      least_time = time;
      plan->block_tiles = block;
      plan->span = span;
    }
  }
  plan->blocks = wf_ceil_div(tiles, plan->block_tiles);
  plan->spans = wf_ceil_div(outputs, plan->span);
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  convolution *plan = WF_ARENA_NEW(arena, convolution, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->shared = wf_winograd_describe(step);
  plan->w = &step->inputs[1];
  plan->is_turned = step->kernel == WF_KERNEL_CONV_INPUT_GRAD;
  choose_tasks(plan);
  int64_t tasks = plan->blocks * plan->spans, channels = plan->shared.input.channels;
  int64_t panel = wf_min64(plan->span, PANEL_WIDTH);
  plan->layer = wf_even_part(channels, LAYER_CHANNELS, WF_LANES);
  plan->inputs = wf_reserve_planes(prepared, arena, tasks, plan->block_tiles, channels);
  plan->weights = wf_reserve_planes(prepared, arena, tasks, plan->layer, panel);
  plan->products = wf_reserve_planes(prepared, arena, tasks, plan->block_tiles, panel);
  plan->taps =
      wf_reserve_per_thread(prepared, tasks, plan->layer * panel * TAPS * TAPS * REAL_BYTES);
  plan->results = wf_reserve_per_thread(prepared, tasks, result_offset(plan, TILE, 0) * REAL_BYTES);
  plan->channel_offsets = wf_multiples(arena, plan->layer, 1);
  if (!plan->inputs.rows || !plan->weights.rows || !plan->products.rows || !plan->channel_offsets) {
    return wf_cpu_out_of_memory();
  }
  return wf_winograd_prepare(&plan->shared, step, arena, prepared);
}

const wf_cpu_kernel WF_ISA_NAME(wf_winograd_conv) = {prepare, run, true};
