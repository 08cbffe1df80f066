// The gradient of a convolution's weights: the transpose of the input's patches times y.
//
// The weights are few and the pixels many, so the pixels are cut into chunks, each with sums of its
// own. The cut ignores the number of threads, and so the bits do not depend on it.
#include "backend/cpu/dense/real/conv.h"

enum {
  MOST_CHUNKS = 32,
  CHUNK_PIXELS = 384,      // the fewest that repay adding up another copy of the sums
  PANEL_ELEMENTS = 16384,  // of y, in a box
  CACHED_ELEMENTS = 6144,  // of y, in one product: they stay in the L1 cache
  COPY_ELEMENTS = 65536,   // of x, roughly
  FINISH_ROWS = 256
};

typedef struct gradient {
  const wf_operand *x, *y;
  const wf_epilogue *epilogue;
  wf_conv_sizes sizes;
  wf_boxes boxes;
  wf_patches patches;
  int64_t panels;  // in a group
  int64_t chunks;
  int64_t band_rows, bands;  // a cut of the sums' rows, where threads need more tasks
  int64_t tasks;
  int64_t finish_blocks, finish_tasks;  // blocks in a panel; tasks in all
  // Each chunk has a matrix of sums for each panel of each group: the transpose of its weights.
  int64_t stride;
  const int64_t *sum_rows;
  wf_scratch sums, copy, packed_y, transposed;
} gradient;

static real *sums_of(const gradient *plan, const wf_launch *launch, int64_t chunk, int64_t panel) {
  return wf_scratch_at(launch, plan->sums, panel * plan->chunks + chunk);
}

// The channels of y that a panel covers; panels are counted through all groups.
static wf_range channels_of(const gradient *plan, int64_t panel) {
  int64_t outputs = plan->sizes.outputs, first = panel % plan->panels * PANEL_WIDTH;
  return (wf_range){panel / plan->panels * outputs + first, wf_min64(PANEL_WIDTH, outputs - first)};
}

// Adds a box's wide pixels and then those left over in each row. `y` has a row for each pixel.
static void add_box(const gradient *plan, const wf_box *box, const wf_matrix *y, real *packed,
                    wf_range band, wf_product product) {
  const wf_patches *patches = &plan->patches;
  int64_t width = box->along[WF_WIDTH].count, rows = box->pixels.count / width;
  int64_t widening = patches->widening, wide_pixels = width / widening;
  // Where no pixel is left over, the rows follow on and are packed as one.
  int64_t runs = width % widening ? rows : 1, run_length = rows * wide_pixels / runs;
  for (int64_t i = 0; i < runs; i++) {
    wf_matrix run = {element_at(y->dtype, y->elements, i * width * y->row_stride),
                     y->dtype,
                     run_length,
                     y->columns * widening,
                     y->row_stride * widening,
                     1};
    wf_pack(packed + i * run_length * plan->stride, plan->stride, &run);
  }
  wf_product wide = product;
  wide.rows = band.count;
  wide.columns = y->columns * widening;
  int64_t depth = rows * wide_pixels;
  for (int64_t done = 0; done < depth; done += wide.depth) {
    wide.depth = wf_even_part(depth - done, CACHED_ELEMENTS / plan->stride, 1);
    wide.a_columns = patches->wide_pixels + done;
    wide.b = packed + done * plan->stride;
    plan->sizes.multiply(&wide);
  }

  product.rows = wf_min64(band.count, plan->sizes.depth - band.first);
  product.depth = rows;
  product.columns = y->columns;
  product.a_columns = patches->row_starts;
  for (int64_t pixel = wide_pixels * widening; pixel < width && product.rows > 0; pixel++) {
    wf_matrix column = wf_submatrix(*y, pixel, 0, rows, y->columns);
    column.row_stride *= width;
    wf_pack(packed, plan->stride, &column);
    wf_product single = product;
    single.a += pixel * patches->pixel_step;
    wf_multiply(&single);
  }
}

static void sum_chunk(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const gradient *plan = ((const wf_job *)context)->state;
  const wf_conv_sizes *conv = &plan->sizes;
  int64_t panels = conv->groups * plan->panels;
  int64_t panel = task / plan->bands % panels, chunk = task / plan->bands / panels;
  wf_range channels = channels_of(plan, panel), band = {task % plan->bands * plan->band_rows, 0};
  band.count = wf_min64(plan->band_rows, plan->patches.wide_depth - band.first);
  int64_t x_channel = conv->depthwise ? channels.first : panel / plan->panels * conv->inputs;

  real *packed = wf_scratch_at(launch, plan->packed_y, thread);
  wf_product product = {.a_rows = plan->patches.columns + band.first,
                        .b = packed,
                        .b_stride = plan->stride,
                        .c = sums_of(plan, launch, chunk, panel) + band.first * plan->stride,
                        .c_rows = plan->sum_rows,
                        .accumulate = true};
  memset(product.c, 0, (size_t)(band.count * plan->stride) * sizeof(real));
  int64_t end = (chunk + 1) * plan->boxes.count / plan->chunks, size;
  for (int64_t index = chunk * plan->boxes.count / plan->chunks; index < end; index++) {
    wf_box box = wf_box_at(&plan->boxes, index);
    product.a = wf_fetch_patches(&plan->patches, conv, &box, wf_address_of(launch, plan->x),
                                 x_channel, wf_scratch_at(launch, plan->copy, thread), &size);
    const void *corner = element_at(conv->dtype, wf_address_of(launch, plan->y),
                                    box.pixels.first * conv->y_channels + channels.first);
    wf_matrix y = {corner, conv->dtype, box.pixels.count, channels.count, conv->y_channels, 1};
    add_box(plan, &box, &y, packed, band, product);
  }
}

// Gathers what the other neighbours of a wide pixel have summed into the first one's sums.
static void fold_neighbours(const gradient *plan, real *sums) {
  const wf_conv_sizes *conv = &plan->sizes;
  for (int64_t neighbour = 1; neighbour < plan->patches.widening; neighbour++) {
    for (int64_t tap = 0; tap < conv->taps; tap++) {
      real *target = sums + tap * conv->inputs * plan->stride;
      const real *source = sums + neighbour * conv->outputs +
                           wf_wide_column(&plan->patches, conv, neighbour, tap) * plan->stride;
      for (int64_t c = 0; c < conv->inputs; c++, target += plan->stride, source += plan->stride) {
        for (int64_t o = 0; o < conv->outputs; o++) target[o] += source[o];
      }
    }
  }
}

static void finish_panel(const gradient *plan, const wf_launch *launch, int64_t panel,
                         wf_range rows, real *transposed) {
  real *sums = sums_of(plan, launch, 0, panel);
  int64_t end = (rows.first + rows.count) * plan->stride;
  for (int64_t chunk = 1; chunk < plan->chunks; chunk++) {
    const real *more = sums_of(plan, launch, chunk, panel);
    for (int64_t i = rows.first * plan->stride; i < end; i += REAL_LANES) {
      realv_store(sums + i, realv_load(sums + i) + realv_load(more + i));
    }
  }
  fold_neighbours(plan, sums);

  wf_range channels = channels_of(plan, panel);
  wf_matrix weights = {sums, WF_REAL, channels.count, plan->sizes.depth, 1, plan->stride};
  for (int64_t k = rows.first; k < wf_min64(rows.first + rows.count, weights.columns);
       k += FINISH_ROWS) {
    wf_matrix part = wf_submatrix(weights, 0, k, channels.count, FINISH_ROWS);
    wf_pack(transposed, FINISH_ROWS, &part);
    wf_block block = {transposed, FINISH_ROWS, channels.first, k, part.rows, part.columns};
    wf_epilogue_apply(plan->epilogue, launch, &block);
  }
}

static void finish(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const gradient *plan = ((const wf_job *)context)->state;
  int64_t blocks = plan->sizes.groups * plan->panels * plan->finish_blocks;
  for (int64_t i = task; i < blocks; i += plan->finish_tasks) {
    wf_range rows = {i % plan->finish_blocks * FINISH_ROWS, FINISH_ROWS};
    if (i % plan->finish_blocks == plan->finish_blocks - 1) {
      rows.count = plan->patches.wide_depth - rows.first;
    }
    finish_panel(plan, launch, i / plan->finish_blocks, rows,
                 wf_scratch_at(launch, plan->transposed, thread));
  }
}

static void run(const void *state, const wf_launch *launch) {
  const gradient *plan = state;
  wf_run_tasks(plan, launch, plan->tasks, sum_chunk);
  wf_run_tasks(plan, launch, plan->finish_tasks, finish);
}

static void choose_chunks(gradient *plan) {
  const wf_conv_sizes *conv = &plan->sizes;
  int64_t pixels = wf_pixel_count(conv->axes, WF_OUTPUT_SIDE), chunks = 1;
  while (2 * chunks * conv->groups * plan->panels <= MOST_CHUNKS &&
         2 * chunks * CHUNK_PIXELS <= pixels && 2.0 * (double)chunks * WF_TASK_WORK <= conv->work) {
    chunks *= 2;
  }
  int64_t most = wf_min64(PANEL_ELEMENTS / padded(wf_min64(conv->outputs, PANEL_WIDTH)),
                          wf_max64(COPY_ELEMENTS / conv->inputs, 64));
  plan->boxes = wf_cut_into_boxes(conv->axes, WF_OUTPUT_SIDE, wf_min64(most, pixels / chunks));
  plan->chunks = wf_min64(chunks, plan->boxes.count);
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  gradient *plan = WF_ARENA_NEW(arena, gradient, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->x = &step->inputs[0];
  plan->y = &step->inputs[1];
  plan->sizes = wf_conv_sizes_of(step->attributes, plan->x, plan->y);
  const wf_conv_sizes *conv = &plan->sizes;
  plan->panels = wf_ceil_div(conv->outputs, PANEL_WIDTH);
  choose_chunks(plan);
  int64_t span = wf_min64(conv->outputs, PANEL_WIDTH), panels = conv->groups * plan->panels;
  if (!wf_plan_patches(&plan->patches, conv, &plan->boxes, span, arena)) {
    return wf_cpu_out_of_memory();
  }

  int64_t rows = plan->patches.wide_depth, matrices = plan->chunks * panels;
  int64_t wanted = wf_min64(wf_tasks_for(conv->work), wf_thread_count());
  plan->band_rows = wf_round_up(wf_ceil_div(rows, wf_ceil_div(wanted, matrices)), STRIP_ROWS);
  plan->bands = wf_ceil_div(rows, plan->band_rows);
  plan->tasks = matrices * plan->bands;
  plan->stride = padded(span * plan->patches.widening);
  plan->sum_rows = wf_multiples(arena, plan->band_rows, plan->stride);
  if (!plan->sum_rows) return wf_cpu_out_of_memory();
  // Folding moves sums between rows, so a widened panel is finished whole.
  plan->finish_blocks = plan->patches.widening > 1 ? 1 : wf_ceil_div(rows, FINISH_ROWS);
  plan->finish_tasks =
      wf_min64(wf_tasks_for((double)(matrices * rows * plan->stride) * WF_PACK_WORK),
               panels * plan->finish_blocks);

  plan->sums = wf_reserve(prepared, matrices, rows * plan->stride * REAL_BYTES);
  plan->copy = wf_reserve_per_thread(prepared, plan->tasks, plan->patches.size * REAL_BYTES);
  plan->packed_y =
      wf_reserve_per_thread(prepared, plan->tasks, plan->boxes.pixels * plan->stride * REAL_BYTES);
  plan->transposed =
      wf_reserve_per_thread(prepared, plan->finish_tasks, span * FINISH_ROWS * REAL_BYTES);
  return wf_epilogue_prepare(step, WF_REAL, conv->depth, arena, &plan->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_conv_weight_grad) = {prepare, run, true};
