// Banding: neighbouring steps that work row by row on large arrays, such as a softmax written in
// plain ops, run together on one band of rows at a time. core/kernels/bands.h has the rules.
#include <stdlib.h>

#include "base/pool.h"
#include "base/processors.h"
#include "base/util.h"
#include "plan/draft.h"

enum {
  LEAST_SHARED_BYTES = 2 << 20,  // that pass between the steps; less would stay in a cache anyway
  BAND_BYTES = 192 << 10,
  LONGEST_ROW_BYTES = 1 << 20,
  LEAST_BANDS = 32,  // whatever the number of threads, on which no result may depend
  ALIGNED_ROWS = 16
};

// How a run of steps uses the memory of one slot.
typedef struct usage {
  wf_slot *home;
  int first_step, last_step;
  int64_t row_bytes;        // the greatest stride between rows
  bool is_written, strays;  // the second if a row touches what is not its own share of the slot
} usage;

typedef struct run {
  int first, end;  // steps
  int64_t rows;
  int operand_count, usage_count;
  usage usages[WF_MAX_BANDED_OPERANDS];
} run;

// Whether the operand has evenly spaced rows, which do not run across each other in memory.
static bool has_rows(const wf_operand *operand, int64_t rows) {
  int last = wf_row_axes(operand->ndim, operand->shape, rows) - 1;
  if (last < 0) return false;
  int64_t stride = operand->strides[last], covered = operand->shape[last];
  for (int axis = last - 1; axis >= 0; axis--) {
    if (operand->shape[axis] > 1 && operand->strides[axis] != stride * covered) return false;
    covered *= operand->shape[axis];
  }
  for (int axis = last + 1; stride && axis < operand->ndim; axis++) {
    if (operand->shape[axis] > 1 && llabs(operand->strides[axis]) > llabs(stride)) return false;
  }
  return true;
}

static bool add_operands(const wf_plan *plan, run *steps, const wf_operand *operands, int count,
                         bool are_written) {
  for (const wf_operand *operand = operands; count-- > 0; operand++) {
    if (++steps->operand_count > WF_MAX_BANDED_OPERANDS || !has_rows(operand, steps->rows))
      return false;
    wf_slot *home = wf_home_of(plan, operand);
    usage *use = steps->usages;
    while (use < steps->usages + steps->usage_count && use->home != home) use++;
    if (use == steps->usages + steps->usage_count)
      steps->usages[steps->usage_count++] = (usage){.home = home, .first_step = steps->end};
    int64_t row_bytes = wf_row_bytes(operand, steps->rows);
    use->last_step = steps->end;
    use->row_bytes = wf_max64(use->row_bytes, llabs(row_bytes));
    use->is_written |= are_written;
    use->strays |= home->bytes % steps->rows != 0 || row_bytes != home->bytes / steps->rows;
    if (use->is_written && use->strays) return false;
  }
  return true;
}

static bool add_program(const wf_plan *plan, run *steps, const wf_program *program) {
  for (int i = 0; i < program->instruction_count; i++) {
    if (program->instructions[i].op == WF_OP_COMMIT) return false;
  }
  return add_operands(plan, steps, program->loads, program->load_count, false) &&
         add_operands(plan, steps, program->stores, program->store_count, true);
}

static bool can_be_banded(const wf_step *step) {
  return step->kernel == WF_KERNEL_MAP || step->kernel == WF_KERNEL_REDUCE;
}

// Adds the next step, which has to touch rows that an earlier one does. False spoils the run.
static bool extend(const wf_plan *plan, run *steps) {
  const wf_step *step = &plan->steps[steps->end];
  if (!can_be_banded(step)) return false;
  int row_axes = wf_row_axes(step->program->ndim, step->program->shape, steps->rows);
  if (row_axes == 0 || !add_program(plan, steps, step->program)) return false;
  if (step->kernel == WF_KERNEL_REDUCE) {
    uint32_t reduced = ((const wf_reduce_attributes *)step->attributes)->axes;
    if (reduced & ((1U << row_axes) - 1)) return false;
    if (!(step->epilogue ? add_program(plan, steps, step->epilogue)
                         : add_operands(plan, steps, &step->output, 1, true))) {
      return false;
    }
  }
  bool is_linked = steps->end == steps->first;
  for (const usage *use = steps->usages; use < steps->usages + steps->usage_count; use++) {
    is_linked |= use->row_bytes && use->first_step < steps->end && use->last_step == steps->end;
  }
  steps->end++;
  return is_linked;
}

static void start_run(run *steps, int first, int64_t rows) {
  steps->first = steps->end = first;
  steps->rows = rows;
  steps->operand_count = steps->usage_count = 0;
}

// Makes the longest run from `first` with that many rows, and returns the rows of a band; 0 if the
// run is not worth banding.
static int64_t find_run(const wf_plan *plan, int first, int64_t rows, run *steps) {
  int end = first;
  start_run(steps, first, rows);
  while (end < plan->step_count && extend(plan, steps)) end++;
  if (end - first < 2) return 0;
  start_run(steps, first, rows);
  while (steps->end < end) extend(plan, steps);

  int64_t row_bytes = 0, shared_bytes = 0;
  for (const usage *use = steps->usages; use < steps->usages + steps->usage_count; use++) {
    if (use->row_bytes > LONGEST_ROW_BYTES) return 0;
    row_bytes += use->row_bytes;
    if (use->first_step < use->last_step) shared_bytes += use->row_bytes;
  }
  if (row_bytes > LONGEST_ROW_BYTES || shared_bytes < wf_ceil_div(LEAST_SHARED_BYTES, rows))
    return 0;
  int64_t band_rows =
      wf_max64(1, wf_min64(BAND_BYTES / wf_max64(row_bytes, 1), rows / LEAST_BANDS));
  return band_rows > ALIGNED_ROWS ? band_rows / ALIGNED_ROWS * ALIGNED_ROWS : band_rows;
}

// The rows that give the longest run, and among equals the shortest rows; 0 if none gives one.
static int64_t choose_rows(const wf_plan *plan, int first, run *trial) {
  const wf_step *step = &plan->steps[first];
  int64_t rows = 1, best = 0;
  int best_end = 0;
  for (int axis = 0; can_be_banded(step) && axis < step->program->ndim; axis++) {
    rows *= step->program->shape[axis];
    if (rows < LEAST_BANDS || !find_run(plan, first, rows, trial) || trial->end < best_end)
      continue;
    best = rows;
    best_end = trial->end;
  }
  return best;
}

// The steps now run side by side, so their slots all live throughout.
static void adopt(wf_draft *draft, const run *steps, int64_t band_rows) {
  wf_plan *plan = draft->plan;
  wf_bands *bands = WF_KEEP(draft, wf_bands, 1);
  bool *is_local = WF_KEEP(draft, bool, plan->address_count);
  if (draft->failed) return;
  *bands = (wf_bands){.rows = steps->rows, .band_rows = band_rows, .is_local = is_local};
  for (int step = steps->first; step < steps->end; step++) draft->step_bands[step] = bands;
  for (const usage *use = steps->usages; use < steps->usages + steps->usage_count; use++) {
    wf_slot *home = use->home;
    if (home->kind == WF_SLOT_ARENA && home->first_step >= steps->first &&
        home->last_step < steps->end) {
      home->bytes = wf_scratch_stride(use->row_bytes * band_rows) * wf_thread_count();
      for (int i = 0; i < plan->address_count; i++) {
        is_local[i] |= &plan->slots[plan->slots[plan->addresses[i].slot].home] == home;
      }
    }
    if (home->first_step > steps->first) home->first_step = steps->first;
    if (home->last_step < steps->end - 1) home->last_step = steps->end - 1;
  }
}

void wf_find_bands(wf_draft *draft) {
  const wf_plan *plan = draft->plan;
  draft->step_bands = WF_SCRATCH(draft, wf_bands *, plan->step_count);
  if (!draft->graph->fuse || plan->context->device.kind != WF_CPU) return;
  run steps;
  for (int step = 0; step < plan->step_count && !draft->failed; step++) {
    int64_t rows = choose_rows(plan, step, &steps);
    if (!rows) continue;
    adopt(draft, &steps, find_run(plan, step, rows, &steps));
    step = steps.end - 1;
  }
}

void wf_join_bands(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  int kept = 0;
  for (int first = 0, end; first < plan->step_count && !draft->failed; first = end) {
    wf_bands *bands = draft->step_bands[first];
    end = first + 1;
    while (bands && end < plan->step_count && draft->step_bands[end] == bands) end++;
    wf_step step = plan->steps[end - 1];
    if (bands) {
      bands->step_count = end - first;
      bands->steps =
          wf_arena_copy(&plan->memory, plan->steps + first, (size_t)(end - first) * sizeof step);
      draft->failed = !bands->steps;
      const wf_operand *output = step.kernel == WF_KERNEL_MAP ? step.program->stores : &step.output;
      step = (wf_step){.kernel = WF_KERNEL_BANDS,
                       .name = "bands",
                       .attributes = bands,
                       .output = *output,
                       .moment = step.moment};
    }
    plan->steps[kept++] = step;
  }
  plan->step_count = kept;
}
