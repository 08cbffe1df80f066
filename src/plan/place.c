// Memory placement: results take over inputs that die with them, and what remains temporary goes
// into one arena.
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "core/kernels/rowwise.h"
#include "core/shape.h"
#include "plan/draft.h"

static void touch(wf_plan *plan, const wf_operand *operands, int count, int step) {
  for (int i = 0; i < count; i++) {
    wf_slot *slot = wf_slot_of(plan, &operands[i]);
    if (slot->first_step < 0) slot->first_step = step;
    slot->last_step = step;
  }
}

static void find_lifetimes(wf_plan *plan) {
  for (int i = 0; i < plan->step_count; i++) {
    const wf_step *step = &plan->steps[i];
    touch(plan, step->inputs, step->input_count, i);
    if (step->kernel != WF_KERNEL_MAP && !step->epilogue) touch(plan, &step->output, 1, i);
    const wf_program *programs[] = {step->program, step->epilogue};
    for (size_t j = 0; j < WF_COUNT_OF(programs); j++) {
      if (!programs[j]) continue;
      touch(plan, programs[j]->loads, programs[j]->load_count, i);
      touch(plan, programs[j]->stores, programs[j]->store_count, i);
    }
  }
}

// Whether the operand goes through all of its slot in order.
static bool fills_slot(const wf_plan *plan, const wf_operand *operand) {
  int64_t bytes = (int64_t)wf_dtype_size(operand->dtype);
  for (int axis = 0; axis < operand->ndim; axis++) bytes *= operand->shape[axis];
  return bytes == wf_slot_of(plan, operand)->bytes &&
         wf_is_dense(operand->ndim, operand->shape, operand->strides);
}

// Whether a slot of `bytes` is read for the last time by a step.
static bool dies(const wf_draft *draft, int step, const wf_slot *slot, int64_t bytes) {
  const wf_planned *item = &draft->items[slot->node];
  if (item->survives || (item->flags & (WF_NODE_LEAF | WF_NODE_REUSABLE)) == WF_NODE_LEAF)
    return false;
  return slot->bytes == bytes && slot->last_step == step && !slot->overwritten;
}

// Whether a map step may write `bytes` over what `load` reads.
static bool can_overwrite(const wf_draft *draft, int step, const wf_operand *load, int64_t bytes) {
  const wf_plan *plan = draft->plan;
  const wf_slot *slot = wf_slot_of(plan, load);
  if (!dies(draft, step, slot, bytes)) return false;
  const wf_program *program = plan->steps[step].program;
  for (int i = 0; i < program->load_count; i++) {
    const wf_operand *other = &program->loads[i];
    if (wf_slot_of(plan, other) == slot && !fills_slot(plan, other)) return false;
  }
  return true;
}

// The load whose memory a store should take. State goes back to its own buffer, and other results
// prefer a buffer to the arena, which keeps addresses the same from run to run.
static const wf_operand *choose_donor(const wf_draft *draft, int step, int store) {
  const wf_plan *plan = draft->plan;
  const wf_program *program = plan->steps[step].program;
  const wf_instruction *value = &program->instructions[program->stored[store]];
  const wf_instruction *old =
      value->op == WF_OP_COMMIT ? &program->instructions[value->arguments[1]] : NULL;
  const wf_operand *best = NULL;
  int best_rank = -1;
  for (int i = 0; i < program->load_count; i++) {
    const wf_operand *load = &program->loads[i];
    if (!can_overwrite(draft, step, load, wf_slot_of(plan, &program->stores[store])->bytes))
      continue;
    int rank = wf_home_of(plan, load)->kind == WF_SLOT_LEAF;
    if (old && old->op == WF_OP_LOAD && old->arguments[0] == i) rank = 2;
    if (rank > best_rank) {
      best = load;
      best_rank = rank;
    }
  }
  return best;
}

static void take_over(wf_plan *plan, wf_slot *slot, wf_slot *donor) {
  wf_slot *home = &plan->slots[donor->home];
  donor->overwritten = true;
  if (home->kind == WF_SLOT_ARENA) home->kind = slot->kind;
  plan->in_place_count += donor->kind == WF_SLOT_LEAF;
  slot->kind = WF_SLOT_ALIAS;
  slot->home = donor->home;
}

static void reuse_logits(wf_draft *draft, int index) {
  wf_plan *plan = draft->plan;
  const wf_step *step = &plan->steps[index];
  if (!wf_rowwise_works_in_place(((const wf_rowwise_attributes *)step->attributes)->op)) return;
  const wf_operand *logits = step->inputs,
                   *store = step->epilogue ? step->epilogue->stores : &step->output;
  wf_slot *donor = wf_slot_of(plan, logits), *slot = wf_slot_of(plan, store);
  for (int i = 0; step->epilogue && i < step->epilogue->load_count; i++) {
    if (wf_slot_of(plan, &step->epilogue->loads[i]) == donor) return;
  }
  if (fills_slot(plan, logits) && fills_slot(plan, store) &&
      dies(draft, index, donor, slot->bytes)) {
    take_over(plan, slot, donor);
  }
}

static void reuse_in_place(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  for (int step = 0; step < plan->step_count; step++) {
    const wf_program *program = plan->steps[step].program;
    if (plan->steps[step].kernel == WF_KERNEL_ROWWISE) reuse_logits(draft, step);
    if (plan->steps[step].kernel != WF_KERNEL_MAP) continue;
    for (int i = 0; i < program->store_count; i++) {
      wf_slot *slot = wf_slot_of(plan, &program->stores[i]);
      if (slot->first_step != step || !fills_slot(plan, &program->stores[i])) continue;
      const wf_operand *donor = choose_donor(draft, step, i);
      if (donor) take_over(plan, slot, wf_slot_of(plan, donor));
    }
  }
  for (int i = 0; i < plan->slot_count; i++) {
    wf_slot *home = &plan->slots[plan->slots[i].home];
    if (plan->slots[i].last_step > home->last_step) home->last_step = plan->slots[i].last_step;
  }
}

// A copy onto itself, as when an update finds that it can work on its input.
static bool does_nothing(const wf_plan *plan, const wf_step *step) {
  const wf_program *program = step->program;
  return step->kernel == WF_KERNEL_MAP && program->instruction_count == 1 &&
         program->load_count == 1 && program->store_count == 1 &&
         wf_home_of(plan, program->loads) == wf_home_of(plan, program->stores);
}

static void drop_idle_steps(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  int kept = 0;
  for (int i = 0; i < plan->step_count; i++) {
    if (does_nothing(plan, &plan->steps[i])) continue;
    draft->step_items[kept] = draft->step_items[i];
    draft->step_bands[kept] = draft->step_bands[i];
    plan->steps[kept++] = plan->steps[i];
  }
  plan->step_count = kept;
}

void wf_place(wf_draft *draft) {
  find_lifetimes(draft->plan);
  reuse_in_place(draft);
  wf_find_bands(draft);
  if (draft->failed) return;
  wf_pack(draft);
  drop_idle_steps(draft);
}
