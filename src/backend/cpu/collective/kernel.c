// The CPU's part in a collective, which is to call on its group's transport.
#include "core/kernels/collective.h"

#include "backend/cpu/kernel.h"
#include "base/util.h"

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  (void)arena;
  const wf_collective_attributes *what = step->attributes;
  int64_t count = wf_element_count(&step->output);
  if (what->collective == WF_REDUCE_SCATTER) count *= what->group->size;
  prepared->state = step;
  prepared->workspace_bytes = (size_t)wf_min64(count, WF_PIECE_BYTES / 8) * 8;
  return WF_OK;
}

static void run(const void *state, const wf_launch *launch) {
  const wf_step *step = state;
  const wf_process_group *group = ((const wf_collective_attributes *)step->attributes)->group;
  wf_fault trouble = {0};
  if (group->agree(step, false, launch->faulted, &trouble) &&
      group->exchange(step, launch->run, &trouble)) {
    return;
  }
  if (!launch->fault->mask) *launch->fault = trouble;
  launch->fault->mask |= step->fault_bit;
}

const wf_cpu_kernel wf_collective_kernel = {.prepare = prepare, .run = run};
