// The gradient of a convolution's input. A task owns a box of input pixels. For each tap it adds y
// times that tap's weights to the pixels that the tap meets, so it multiplies no padding, and none
// of the zeros that a stride would put between the elements of y.
#include "backend/cpu/dense/real/conv.h"

typedef struct gradient {
  const wf_operand *y, *w;
  const wf_epilogue *epilogue;
  wf_conv_sizes sizes;
  wf_conv_shares shares;
  int64_t channels, depth;  // of a group: those of x that it gives, those of y that each sums
  // Few channels would leave a vector mostly empty. Then a pass takes a whole row of the window,
  // whose pixels are neighbours in memory. It may spill into a margin at each end of a row of sums.
  int64_t taps_per_pass, passes, margin;
  int64_t steps[WF_PIXEL_AXES], y_steps[WF_PIXEL_AXES];  // between places of the sums, and of y
  int64_t sum_count, most_rows;
  const int64_t *y_columns;
  int64_t packing_tasks;
  bool copies_y;
  wf_scratch weights, y_copy, sums, y_rows, sum_rows;
} gradient;

// The pixels of y that one pass multiplies, and where their products go.
typedef struct pass_rows {
  int64_t counts[WF_PIXEL_AXES];
  int64_t count;
  int64_t *y_rows, *sum_rows;
} pass_rows;

// Packs this task's share of the weights, and converts its share of y.
static void pack_operands(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const gradient *plan = ((const wf_job *)context)->state;
  const wf_conv_sizes *conv = &plan->sizes;
  for (int64_t i = task; i < conv->groups * plan->passes; i += plan->packing_tasks) {
    int64_t first = i / plan->passes * conv->outputs * conv->depth +
                    i % plan->passes * plan->taps_per_pass * conv->inputs;
    wf_matrix w = {element_at(conv->dtype, wf_address_of(launch, plan->w), first),
                   conv->dtype,
                   plan->depth,
                   plan->taps_per_pass * plan->channels,
                   conv->depth,
                   conv->depthwise ? conv->depth : 1};
    wf_pack_panels(wf_scratch_at(launch, plan->weights, i), &w);
  }
  if (!plan->copies_y) return;
  int64_t size = plan->y_steps[WF_BATCH] * conv->axes[WF_BATCH].output;
  int64_t share = padded(wf_ceil_div(size, plan->packing_tasks)), first = task * share;
  if (first >= size) return;
  wf_matrix y = {wf_address_of(launch, plan->y), conv->dtype, 1, size, 0, 1};
  y = wf_submatrix(y, 0, first, 1, share);
  wf_pack((real *)wf_scratch_at(launch, plan->y_copy, 0) + first, 0, &y);
}

// Lists the rows unless the pass before had the same. Where the products of neighbours in a row
// overlap, the width goes slowest: a load that overlaps a recent store in part has to wait for it.
static void list_rows(const gradient *plan, const int64_t *counts, pass_rows *rows) {
  if (memcmp(counts, rows->counts, sizeof rows->counts) == 0) return;
  memcpy(rows->counts, counts, sizeof rows->counts);
  int64_t ordered[WF_PIXEL_AXES], y_steps[WF_PIXEL_AXES], sum_steps[WF_PIXEL_AXES];
  for (int a = 0; a < WF_PIXEL_AXES; a++) {
    int place = plan->taps_per_pass > 1 ? (a + 1) % WF_PIXEL_AXES : a;
    ordered[place] = counts[a];
    y_steps[place] = plan->y_steps[a];
    sum_steps[place] = counts[a] > 1 ? plan->steps[a] * plan->sizes.axes[a].stride : 0;
  }
  wf_list_grid(rows->y_rows, ordered, y_steps);
  rows->count = wf_list_grid(rows->sum_rows, ordered, sum_steps);
}

// Points `product` at the first pixels of y and of the sums for a pass. False if it misses the box.
static bool aim_pass(const gradient *plan, const wf_box *box, int64_t pass, pass_rows *rows,
                     wf_product *product) {
  int64_t counts[WF_PIXEL_AXES], tap = pass * plan->taps_per_pass;
  int64_t y_offset = 0, sum_offset = plan->margin * plan->steps[WF_WIDTH];
  for (int a = WF_WIDTH; a >= 0; a--) {
    const wf_axis *axis = &plan->sizes.axes[a];
    wf_range taps = {tap % axis->size, a == WF_WIDTH ? plan->taps_per_pass : 1};
    wf_range outputs = wf_outputs_meeting(axis, taps, box->along[a]);
    if (outputs.count == 0) return false;
    counts[a] = outputs.count;
    y_offset += outputs.first * plan->y_steps[a];
    sum_offset +=
        (wf_place(axis, outputs.first, taps.first) - box->along[a].first) * plan->steps[a];
    tap /= axis->size;
  }
  list_rows(plan, counts, rows);
  product->rows = rows->count;
  product->a += y_offset;
  product->c += sum_offset;
  return true;
}

static void close_margins(const gradient *plan, const wf_box *box, real *sums) {
  int64_t width = box->along[WF_WIDTH].count, length = width * plan->shares.span;
  const real *row = sums + plan->margin * plan->shares.span;
  for (int64_t i = 0; i < box->pixels.count / width; i++) {
    memmove(sums + i * length, row + i * plan->steps[WF_HEIGHT], (size_t)length * sizeof(real));
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const gradient *plan = ((const wf_job *)context)->state;
  const wf_conv_sizes *conv = &plan->sizes;
  const wf_conv_shares *shares = &plan->shares;
  wf_box box = wf_box_at(&shares->boxes, task % shares->boxes.count);
  int64_t first = task / shares->boxes.count % shares->spans * shares->span;
  int64_t group = task / shares->boxes.count / shares->spans;
  int64_t channels = wf_min64(shares->span, plan->channels - first);

  const real *y =
      plan->copies_y ? wf_scratch_at(launch, plan->y_copy, 0) : wf_address_of(launch, plan->y);
  real *sums = wf_scratch_at(launch, plan->sums, thread);
  memset(sums, 0, (size_t)plan->sum_count * sizeof(real));
  pass_rows rows = {.y_rows = wf_scratch_at(launch, plan->y_rows, thread),
                    .sum_rows = wf_scratch_at(launch, plan->sum_rows, thread)};
  for (int64_t pass = 0; pass < plan->passes; pass++) {
    wf_product product = {.depth = plan->depth,
                          .a = y + (conv->depthwise ? first : group * conv->outputs),
                          .a_rows = rows.y_rows,
                          .a_columns = plan->y_columns,
                          .c = sums,
                          .c_rows = rows.sum_rows,
                          .accumulate = true};
    if (!aim_pass(plan, &box, pass, &rows, &product)) continue;
    const real *weights = wf_scratch_at(launch, plan->weights, group * plan->passes + pass);
    for (int64_t j = 0, columns = channels * plan->taps_per_pass; j < columns; j += PANEL_WIDTH) {
      wf_product panel = product;
      panel.columns = wf_min64(PANEL_WIDTH, columns - j);
      panel.a += conv->depthwise ? j : 0;
      panel.b = weights + (first + j) * plan->depth;
      panel.b_stride = padded(panel.columns);
      panel.c += j;
      conv->multiply(&panel);
    }
  }
  if (plan->margin > 0) close_margins(plan, &box, sums);
  wf_block block = {
      sums,    shares->span, box.pixels.first, group * plan->channels + first, box.pixels.count,
      channels};
  wf_epilogue_apply(plan->epilogue, launch, &block);
}

static void run(const void *state, const wf_launch *launch) {
  const gradient *plan = state;
  wf_run_tasks(plan, launch, plan->packing_tasks, pack_operands);
  wf_run_tasks(plan, launch, plan->shares.tasks, run_task);
}

static void lay_out(gradient *plan) {
  const wf_conv_sizes *conv = &plan->sizes;
  const wf_axis *width = &conv->axes[WF_WIDTH];
  const wf_boxes *boxes = &plan->shares.boxes;
  bool by_rows = !conv->depthwise && plan->channels < PANEL_WIDTH && width->dilation == 1;
  plan->taps_per_pass = by_rows ? width->size : 1;
  plan->passes = conv->taps / plan->taps_per_pass;
  bool spills = boxes->extent[WF_WIDTH] < width->input || width->pad > 0 ||
                wf_place(width, width->output - 1, width->size - 1) >= width->input;
  plan->margin = spills ? plan->taps_per_pass - 1 : 0;

  int64_t y_step = conv->y_channels;
  plan->sum_count = plan->shares.span;
  for (int a = WF_WIDTH; a >= 0; a--) {
    plan->steps[a] = plan->sum_count;
    plan->y_steps[a] = y_step;
    plan->sum_count *= boxes->extent[a] + (a == WF_WIDTH ? 2 * plan->margin : 0);
    y_step *= conv->axes[a].output;
  }
  plan->most_rows = plan->sum_count / plan->shares.span;
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  gradient *plan = WF_ARENA_NEW(arena, gradient, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->y = &step->inputs[0];
  plan->w = &step->inputs[1];
  plan->sizes = wf_conv_sizes_of(step->attributes, &step->output, plan->y);
  const wf_conv_sizes *conv = &plan->sizes;
  plan->channels = conv->x_channels / conv->groups;
  plan->depth = conv->depthwise ? 1 : conv->outputs;
  plan->shares = wf_share_conv(conv, WF_INPUT_SIDE, plan->channels);
  lay_out(plan);
  plan->y_columns = wf_multiples(arena, plan->depth, 1);
  if (!plan->y_columns) return wf_cpu_out_of_memory();

  plan->copies_y = conv->dtype != WF_REAL || (conv->depthwise && plan->channels % REAL_LANES != 0);
  int64_t y_size = plan->copies_y ? plan->y_steps[WF_BATCH] * conv->axes[WF_BATCH].output : 0;
  int64_t weights = plan->depth * padded(plan->taps_per_pass * plan->channels);
  int64_t matrices = conv->groups * plan->passes, tasks = plan->shares.tasks;
  plan->packing_tasks = wf_tasks_for((double)(matrices * weights + y_size) * WF_PACK_WORK);
  plan->weights = wf_reserve(prepared, matrices, weights * REAL_BYTES);
  plan->y_copy = wf_reserve(prepared, 1, y_size * REAL_BYTES);
  plan->sums = wf_reserve_per_thread(prepared, tasks, plan->sum_count * REAL_BYTES);
  plan->y_rows = wf_reserve_per_thread(prepared, tasks, plan->most_rows * (int64_t)sizeof(int64_t));
  plan->sum_rows =
      wf_reserve_per_thread(prepared, tasks, plan->most_rows * (int64_t)sizeof(int64_t));
  return wf_epilogue_prepare(step, WF_REAL, conv->x_channels, arena, &plan->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_conv_input_grad) = {prepare, run, true};
