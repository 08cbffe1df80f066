// Max pooling of integers and bools, one element at a time.
#include <string.h>

#include "backend/cpu/dense/window.h"
#include "backend/cpu/epilogue.h"

enum { BOX_ELEMENTS = 4096 };

typedef struct pooling {
  const wf_operand *x;
  const wf_epilogue *epilogue;
  wf_axis axes[WF_PIXEL_AXES];
  int64_t channels;
  size_t element_size;
  uint64_t sign_bit;  // flipping it orders signed integers as unsigned ones
  wf_boxes boxes;
  wf_scratch results;
} pooling;

static void keep_greater(const pooling *pool, char *best, const char *pixel) {
  size_t size = pool->element_size;
  for (int64_t c = 0; c < pool->channels; c++, best += size, pixel += size) {
    uint64_t old = 0, new = 0;
    memcpy(&old, best, size);
    memcpy(&new, pixel, size);
    if ((new ^ pool->sign_bit) > (old ^ pool->sign_bit)) memcpy(best, pixel, size);
  }
}

static void pool_pixel(const pooling *pool, const char *x, int64_t pixel, char *best) {
  int64_t first = 0, counts[WF_PIXEL_AXES], steps[WF_PIXEL_AXES];
  int64_t pixel_bytes = pool->channels * (int64_t)pool->element_size, step = pixel_bytes;
  for (int a = WF_WIDTH; a >= 0; a--) {
    const wf_axis *axis = &pool->axes[a];
    int64_t origin = wf_place(axis, pixel % axis->output, 0);
    wf_range taps = wf_steps_within(origin, axis->dilation, axis->size, (wf_range){0, axis->input});
    first += (origin + taps.first * axis->dilation) * step;
    counts[a] = taps.count;
    steps[a] = taps.count > 1 ? axis->dilation * step : 0;
    step *= axis->input;
    pixel /= axis->output;
  }
  memcpy(best, x + first, (size_t)pixel_bytes);
  for (int64_t d = 0; d < counts[WF_DEPTH]; d++) {
    for (int64_t h = 0; h < counts[WF_HEIGHT]; h++) {
      const char *row = x + first + d * steps[WF_DEPTH] + h * steps[WF_HEIGHT];
      for (int64_t w = 0; w < counts[WF_WIDTH]; w++) {
        keep_greater(pool, best, row + w * steps[WF_WIDTH]);
      }
    }
  }
}

static void pool_box(void *context, int64_t index, int thread) {
  const wf_job *job = context;
  const pooling *pool = job->state;
  wf_range pixels = wf_box_at(&pool->boxes, index).pixels;
  char *results = wf_scratch_at(job->launch, pool->results, thread);
  for (int64_t i = 0; i < pixels.count; i++) {
    pool_pixel(pool, wf_address_of(job->launch, pool->x), pixels.first + i,
               results + i * pool->channels * (int64_t)pool->element_size);
  }
  wf_block block = {results, pool->channels, pixels.first, 0, pixels.count, pool->channels};
  wf_epilogue_apply(pool->epilogue, job->launch, &block);
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  pooling *pool = WF_ARENA_NEW(arena, pooling, 1);
  if (!pool) return wf_cpu_out_of_memory();
  prepared->state = pool;
  const wf_operand *x = pool->x = &step->inputs[0];
  wf_axes_of(step->attributes, x->shape[0], pool->axes);
  pool->channels = x->shape[x->ndim - 1];
  pool->element_size = wf_dtype_size(x->dtype);
  pool->sign_bit = (uint64_t)wf_dtype_is_signed_integer(x->dtype) << (8 * pool->element_size - 1);
  pool->boxes = wf_cut_into_boxes(pool->axes, WF_OUTPUT_SIDE, BOX_ELEMENTS / pool->channels);
  pool->results =
      wf_reserve_per_thread(prepared, pool->boxes.count,
                            pool->boxes.pixels * pool->channels * (int64_t)pool->element_size);
  return wf_epilogue_prepare(step, x->dtype, pool->channels, arena, &pool->epilogue);
}

static void run(const void *state, const wf_launch *launch) {
  const pooling *pool = state;
  wf_run_tasks(pool, launch, pool->boxes.count, pool_box);
}

const wf_cpu_kernel WF_ISA_NAME(wf_integer_max_pool) = {prepare, run, true};
