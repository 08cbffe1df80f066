// The dequantize kernel. Groups follow on from row to row, so it reads the array as one long row.
#include "backend/cpu/epilogue.h"
#include "backend/cpu/quant/weights.h"
#include "backend/cpu/tasks.h"

typedef struct dequantize {
  const wf_step *step;
  const wf_epilogue *epilogue;
  int64_t size, task_length;
} dequantize;

typedef struct job {
  const dequantize *plan;
  const wf_launch *launch;
  wf_quant_rows weights;
} job;

static void run_task(void *context, int64_t task, int thread) {
  (void)thread;
  const job *work = context;
  const dequantize *plan = work->plan;
  float *output = wf_epilogue_bypass(plan->epilogue, work->launch);
  _Alignas(64) float values[WF_LONGEST_STRETCH];
  int64_t end = wf_min64((task + 1) * plan->task_length, plan->size);
  for (int64_t start = task * plan->task_length; start < end; start += WF_LONGEST_STRETCH) {
    wf_quant_tile tile = {&work->weights, 0, 1, start, wf_min64(WF_LONGEST_STRETCH, end - start)};
    wf_decode_tile(&tile, output ? output + start : values, 0);
    if (output) continue;
    wf_epilogue_apply(plan->epilogue, work->launch,
                      &(wf_block){values, tile.length, 0, start, 1, tile.length});
  }
}

static void run(const void *state, const wf_launch *launch) {
  const dequantize *plan = state;
  const wf_quant_format *format = plan->step->attributes;
  job work = {plan, launch, wf_quant_rows_of(*format, plan->step->inputs, launch)};
  wf_parallel_for(wf_ceil_div(plan->size, plan->task_length), run_task, &work);
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  dequantize *plan = WF_ARENA_NEW(arena, dequantize, 1);
  if (!plan) return wf_cpu_out_of_memory();
  prepared->state = plan;
  plan->step = step;
  plan->size = 1;
  for (int axis = 0; axis < step->output.ndim; axis++) plan->size *= step->output.shape[axis];
  int64_t stretches = wf_ceil_div(plan->size, WF_LONGEST_STRETCH);
  plan->task_length = wf_items_per_task(stretches, 2 * WF_LONGEST_STRETCH) * WF_LONGEST_STRETCH;
  return wf_epilogue_prepare(step, WF_FLOAT32, plan->size, arena, &plan->epilogue);
}

const wf_cpu_kernel WF_ISA_NAME(wf_dequantize_kernel) = {prepare, run, true};
