// Convolution: the input's patches times the packed weights.
//
// It also gives the input's gradient of a depthwise convolution with no stride, which is another
// such convolution, with the window turned round.
#include "backend/cpu/dense/real/conv.h"

typedef struct convolution {
  const wf_operand *x, *w;
  const wf_epilogue *epilogue;
  bool is_turned;
  wf_conv_sizes sizes;
  wf_conv_shares shares;
  wf_patches patches;
  int64_t panels;  // in a group
  int64_t packing_tasks;
  wf_scratch weights, copy, results;
} convolution;

// Each neighbour gets a copy of the first pixel's weights, shifted to its own taps.
static void widen_weights(const convolution *plan, real *weights, int64_t stride) {
  const wf_conv_sizes *conv = &plan->sizes;
  for (int64_t neighbour = 1; neighbour < plan->patches.widening; neighbour++) {
    for (int64_t tap = 0; tap < conv->taps; tap++) {
      const real *source = weights + tap * conv->inputs * stride;
      real *target = weights + wf_wide_column(&plan->patches, conv, neighbour, tap) * stride;
      for (int64_t c = 0; c < conv->inputs; c++) {
        memcpy(target + c * stride + neighbour * conv->outputs, source + c * stride,
               (size_t)conv->outputs * sizeof(real));
      }
    }
  }
}

static void pack_weights(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_job *job = context;
  const convolution *plan = job->state;
  const wf_conv_sizes *conv = &plan->sizes;
  wf_matrix w = {wf_address_of(job->launch, plan->w),
                 conv->dtype,
                 conv->depth,
                 conv->y_channels,
                 1,
                 conv->depth};
  if (plan->is_turned) {
    w.elements = element_at(w.dtype, w.elements, conv->taps - 1);
    w.row_stride = -1;
  }
  for (int64_t i = task; i < conv->groups * plan->panels; i += plan->packing_tasks) {
    int64_t group = i / plan->panels, column = i % plan->panels * PANEL_WIDTH;
    int64_t columns = wf_min64(PANEL_WIDTH, conv->outputs - column);
    int64_t stride = padded(columns * plan->patches.widening);
    real *weights = (real *)wf_scratch_at(job->launch, plan->weights, group) + column * conv->depth;
    wf_matrix panel = wf_submatrix(w, 0, group * conv->outputs + column, conv->depth, columns);
    if (plan->patches.widening > 1) {
      memset(weights, 0, (size_t)(plan->patches.wide_depth * stride) * sizeof(real));
    }
    wf_pack(weights, stride, &panel);
    widen_weights(plan, weights, stride);
  }
}

static bool all_finite(const real *values, int64_t count) {
  maskv found = {0};
  for (int64_t i = 0; i < count; i += REAL_LANES) {
    found |= load_some_as_real(WF_REAL, values, i, count - i) * 0 != 0;
  }
  return !mask_any((i32v)found);
}

// Computes one panel of channels for a box: `wide_pixels` in each row, then the pixels left over.
static void multiply_box(const convolution *plan, const wf_box *box, int64_t wide_pixels,
                         wf_product product) {
  const wf_patches *patches = &plan->patches;
  int64_t width = box->along[WF_WIDTH].count, rows = box->pixels.count / width;
  wf_product wide = product;
  wide.rows = rows * wide_pixels;
  wide.depth = patches->wide_depth;
  wide.columns *= patches->widening;
  wide.a_rows = patches->wide_pixels;
  wide.c_rows = patches->wide_results;
  if (wide.rows > 0) plan->sizes.multiply(&wide);

  for (int64_t pixel = wide_pixels * patches->widening; pixel < width; pixel++) {
    wf_product single = product;
    single.rows = rows;
    single.a += pixel * patches->pixel_step;
    single.a_rows = patches->row_starts;
    single.c += pixel * plan->shares.span;
    single.c_rows = patches->row_results;
    wf_multiply(&single);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const convolution *plan = ((const wf_job *)context)->state;
  const wf_conv_sizes *conv = &plan->sizes;
  const wf_conv_shares *shares = &plan->shares;
  wf_box box = wf_box_at(&shares->boxes, task % shares->boxes.count);
  int64_t first = task / shares->boxes.count % shares->spans * shares->span;
  int64_t group = task / shares->boxes.count / shares->spans;
  int64_t columns = wf_min64(shares->span, conv->outputs - first), size;

  const real *input = wf_fetch_patches(&plan->patches, conv, &box, wf_address_of(launch, plan->x),
                                       conv->depthwise ? first : group * conv->inputs,
                                       wf_scratch_at(launch, plan->copy, thread), &size);
  int64_t widening = plan->patches.widening;
  const real *weights = wf_scratch_at(launch, plan->weights, group);
  real *output =
      shares->span == conv->y_channels ? wf_epilogue_bypass(plan->epilogue, launch) : NULL;
  real *results = output ? output + box.pixels.first * shares->span
                         : wf_scratch_at(launch, plan->results, thread);
  for (int64_t j = 0; j < columns; j += PANEL_WIDTH) {
    int64_t panel_columns = wf_min64(PANEL_WIDTH, columns - j);
    wf_product product = {.depth = conv->depth,
                          .columns = panel_columns,
                          .a = conv->depthwise ? input + j : input,
                          .a_columns = plan->patches.columns,
                          .b = weights + (first + j) * conv->depth,
                          .b_stride = padded(panel_columns * widening),
                          .c = results + j,
                          .c_is_cold = output != NULL};
    multiply_box(plan, &box, box.along[WF_WIDTH].count / widening, product);
    // A wide window's zero weights spread an infinity or a NaN to pixels that do not meet it.
    // Looking for one afterwards costs least, since the input is then in the cache.
    if (widening > 1 && !all_finite(input, size)) multiply_box(plan, &box, 0, product);
  }
  if (output) return;
  wf_block block = {results,          shares->span, box.pixels.first, group * conv->outputs + first,
                    box.pixels.count, columns};
  wf_epilogue_apply(plan->epilogue, launch, &block);
}

static void run(const void *state, const wf_launch *launch) {
  const convolution *plan = state;
  wf_run_tasks(plan, launch, plan->packing_tasks, pack_weights);
  wf_run_tasks(plan, launch, plan->shares.tasks, run_task);
}

static void turn(wf_window *window) {
  for (int a = 0; a < window->rank; a++) {
    int64_t input = window->input[a];
    window->input[a] = window->output[a];
    window->output[a] = input;
    window->pad_low[a] = (window->size[a] - 1) * window->dilation[a] - window->pad_low[a];
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  convolution *plan = WF_ARENA_NEW(arena, convolution, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->x = &step->inputs[0];
  plan->w = &step->inputs[1];
  plan->is_turned = step->kernel == WF_KERNEL_CONV_INPUT_GRAD;
  wf_conv_attributes how = *(const wf_conv_attributes *)step->attributes;
  if (plan->is_turned) turn(&how.window);
  plan->sizes = wf_conv_sizes_of(&how, plan->x, &step->output);
  const wf_conv_sizes *conv = &plan->sizes;
  plan->shares = wf_share_conv(conv, WF_OUTPUT_SIDE, conv->outputs);
  const wf_conv_shares *shares = &plan->shares;
  if (!wf_plan_patches(&plan->patches, conv, &shares->boxes, shares->span, arena)) {
    return wf_cpu_out_of_memory();
  }

  int64_t weights = plan->patches.wide_depth * padded(conv->outputs * plan->patches.widening);
  plan->panels = wf_ceil_div(conv->outputs, PANEL_WIDTH);
  plan->packing_tasks = wf_min64(wf_tasks_for((double)(conv->groups * weights) * WF_PACK_WORK),
                                 conv->groups * plan->panels);
  plan->weights = wf_reserve(prepared, conv->groups, weights * REAL_BYTES);
  plan->copy = wf_reserve_per_thread(prepared, shares->tasks, plan->patches.size * REAL_BYTES);
  plan->results = wf_reserve_per_thread(prepared, shares->tasks,
                                        shares->boxes.pixels * shares->span * REAL_BYTES);
  return wf_epilogue_prepare(step, WF_REAL, conv->y_channels, arena, &plan->epilogue);
}

const wf_cpu_kernel WF_REAL_NAME(wf_conv) = {prepare, run, true};
