// Memory placement: results take over inputs that die with them, and what remains temporary is
// packed into one arena by lifetime.
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "core/kernels/rowwise.h"
#include "core/shape.h"
#include "plan/draft.h"

enum { ARENA_ALIGNMENT = 256 };

static wf_slot *slot_of(const wf_plan *plan, const wf_operand *operand) {
  return &plan->slots[plan->addresses[operand->address].slot];
}

static void touch(wf_plan *plan, const wf_operand *operands, int count, int step) {
  for (int i = 0; i < count; i++) {
    wf_slot *slot = slot_of(plan, &operands[i]);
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
  return bytes == slot_of(plan, operand)->bytes &&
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
  const wf_slot *slot = slot_of(plan, load);
  if (!dies(draft, step, slot, bytes)) return false;
  const wf_program *program = plan->steps[step].program;
  for (int i = 0; i < program->load_count; i++) {
    const wf_operand *other = &program->loads[i];
    if (slot_of(plan, other) == slot && !fills_slot(plan, other)) return false;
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
    if (!can_overwrite(draft, step, load, slot_of(plan, &program->stores[store])->bytes)) continue;
    int rank = plan->slots[slot_of(plan, load)->home].kind == WF_SLOT_LEAF;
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
  wf_slot *donor = slot_of(plan, logits), *slot = slot_of(plan, store);
  for (int i = 0; step->epilogue && i < step->epilogue->load_count; i++) {
    if (slot_of(plan, &step->epilogue->loads[i]) == donor) return;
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
      wf_slot *slot = slot_of(plan, &program->stores[i]);
      if (slot->first_step != step || !fills_slot(plan, &program->stores[i])) continue;
      const wf_operand *donor = choose_donor(draft, step, i);
      if (donor) take_over(plan, slot, slot_of(plan, donor));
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
         slot_of(plan, program->loads)->home == slot_of(plan, program->stores)->home;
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

// The arena's unused stretches, by offset and never touching.
typedef struct gap {
  int64_t start, end;
} gap;
typedef WF_VECTOR(gap) gap_list;

static int64_t arena_size(const wf_slot *slot) {
  return wf_round_up(wf_max64(slot->bytes, 1), ARENA_ALIGNMENT);
}

static void remove_gap(gap_list *gaps, size_t index) {
  gaps->count--;
  memmove(&gaps->items[index], &gaps->items[index + 1], (gaps->count - index) * sizeof(gap));
}

// Takes the smallest gap that fits, or else grows the arena.
static int64_t claim(gap_list *gaps, int64_t *arena_bytes, int64_t bytes) {
  gap *best = NULL, *last = gaps->count ? &gaps->items[gaps->count - 1] : NULL;
  for (size_t i = 0; i < gaps->count; i++) {
    gap *candidate = &gaps->items[i];
    int64_t room = candidate->end - candidate->start;
    if (room >= bytes && (!best || room < best->end - best->start)) best = candidate;
  }
  if (!best && last && last->end == *arena_bytes) best = last;
  int64_t start = best ? best->start : *arena_bytes;
  if (best && (best->start += bytes) >= best->end) remove_gap(gaps, (size_t)(best - gaps->items));
  // An arena too large for any machine stays so, and is refused when it is allocated.
  *arena_bytes =
      wf_min64(wf_max64(*arena_bytes, start + bytes), (INT64_C(1) << 62) - ARENA_ALIGNMENT);
  return start;
}

static bool vacate(gap_list *gaps, gap freed) {
  size_t index = 0;
  while (index < gaps->count && gaps->items[index].end < freed.start) index++;
  while (index < gaps->count && gaps->items[index].start <= freed.end) {
    freed = (gap){wf_min64(freed.start, gaps->items[index].start),
                  wf_max64(freed.end, gaps->items[index].end)};
    remove_gap(gaps, index);
  }
  if (!WF_RESERVE(gaps, gaps->count + 1)) return false;
  memmove(&gaps->items[index + 1], &gaps->items[index], (gaps->count++ - index) * sizeof(gap));
  gaps->items[index] = freed;
  return true;
}

// A slot's start or end. Within a step, all starts come before all ends.
typedef struct event {
  int64_t time;
  wf_slot *slot;
} event;

static int compare_events(const void *left, const void *right) {
  const event *a = left, *b = right;
  if (a->time != b->time) return a->time < b->time ? -1 : 1;
  return a->slot < b->slot ? -1 : a->slot > b->slot;
}

// What is free while a step runs: the largest gap, and all from `top` to wherever the arena will
// end.
typedef struct vacancy {
  gap largest;
  int64_t top;
} vacancy;

static vacancy find_vacancy(const gap_list *gaps, int64_t arena_bytes) {
  vacancy found = {.top = arena_bytes};
  for (const gap *each = gaps->items; each < gaps->items + gaps->count; each++) {
    if (each->end - each->start > found.largest.end - found.largest.start) found.largest = *each;
    if (each->end == arena_bytes) found.top = each->start;
  }
  return found;
}

static void offer_vacancies(wf_plan *plan, const vacancy *vacancies) {
  for (int i = 0; i < plan->step_count; i++) {
    gap best = vacancies[i].largest;
    if (plan->arena_bytes - vacancies[i].top > best.end - best.start)
      best = (gap){vacancies[i].top, plan->arena_bytes};
    plan->steps[i].spare_offset = best.start - plan->arena_bytes;
    plan->steps[i].spare_bytes = best.end - best.start;
  }
}

static void pack_arena(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  event *events = WF_SCRATCH(draft, event, 2 * (size_t)plan->slot_count);
  vacancy *vacancies = WF_SCRATCH(draft, vacancy, plan->step_count);
  if (draft->failed) return;
  size_t count = 0;
  for (wf_slot *slot = plan->slots; slot < plan->slots + plan->slot_count; slot++) {
    if (slot->kind != WF_SLOT_ARENA || slot->first_step < 0) continue;
    events[count++] = (event){2 * (int64_t)slot->first_step, slot};
    events[count++] = (event){2 * (int64_t)slot->last_step + 1, slot};
  }
  qsort(events, count, sizeof *events, compare_events);
  gap_list gaps = {0};
  int64_t step = 0;
  for (size_t i = 0; i < count && !draft->failed; i++) {
    for (; 2 * step < events[i].time; step++)
      vacancies[step] = find_vacancy(&gaps, plan->arena_bytes);
    wf_slot *slot = events[i].slot;
    if (events[i].time % 2 == 0) {
      slot->arena_offset = claim(&gaps, &plan->arena_bytes, arena_size(slot));
    } else if (!vacate(&gaps, (gap){slot->arena_offset, slot->arena_offset + arena_size(slot)})) {
      draft->failed = true;
    }
  }
  offer_vacancies(plan, vacancies);
  free(gaps.items);
}

void wf_place(wf_draft *draft) {
  find_lifetimes(draft->plan);
  reuse_in_place(draft);
  wf_find_bands(draft);
  if (draft->failed) return;
  pack_arena(draft);
  drop_idle_steps(draft);
}
