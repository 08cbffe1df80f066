// An update that covers most of an array, and cannot work in place, copies only the border.
//
// Where an update starts is known only when the plan runs. But along an axis of length n, a window
// of length m covers all but the first and the last n - m elements, wherever it lies. One step for
// each axis copies those two strips, in place of the step that copied everything.
#include <stdlib.h>

#include "core/shape.h"
#include "plan/draft.h"

// Strips are slow to copy and take more steps, so the array must be large and its border thin.
enum { LEAST_SIZE = 1 << 16, BORDER_RATIO = 8 };

static bool has_shape_of(const wf_program *program, wf_array node) {
  return wf_ints_equal((wf_ints){program->shape, (size_t)program->ndim}, wf_shape(node));
}

static bool checks_indices(const wf_program *program) {
  for (int i = 0; i < program->instruction_count; i++) {
    if (program->instructions[i].op == WF_OP_CHECK_INDEX) return true;
  }
  return false;
}

// The program that overwrites most of what a step writes; NULL if there is none.
static const wf_program *covering_window(const wf_draft *draft, int step) {
  const wf_plan *plan = draft->plan;
  const wf_planned *item = draft->step_items[step];
  wf_array node = item->node;
  if (node->primitive->role != WF_ROLE_ASSEMBLE || node->size < LEAST_SIZE ||
      node->ndim == WF_MAX_NDIM || step + 1 == plan->step_count ||
      draft->step_items[step + 1] != item || draft->step_bands[step] ||
      plan->slots[item->slot].kind == WF_SLOT_ALIAS) {
    return NULL;
  }
  const wf_program *whole = plan->steps[step].program, *window = plan->steps[step + 1].program;
  if (!has_shape_of(whole, node) || !has_shape_of(window, node->inputs[1]) || checks_indices(whole))
    return NULL;
  int64_t border = 0;
  for (int axis = 0; axis < node->ndim; axis++) {
    int64_t length = node->shape[axis];
    if (length > 1 && llabs(window->stores->strides[axis]) != whole->stores->strides[axis])
      return NULL;
    border += node->size / length * 2 * (length - window->shape[axis]);
  }
  return border <= node->size / BORDER_RATIO ? window : NULL;
}

// `values` with `first` and `second` in place of the one at `axis`.
static int64_t *split_at(wf_draft *draft, const int64_t *values, int count, int axis, int64_t first,
                         int64_t second) {
  int64_t *split = WF_KEEP(draft, int64_t, count + 1);
  if (!split) return NULL;
  for (int i = 0; i < count; i++) split[i + (i > axis)] = values[i];
  split[axis] = first;
  split[axis + 1] = second;
  return split;
}

static wf_operand *strips_of(wf_draft *draft, const wf_operand *operands, int count,
                             const int64_t *shape, int axis, int64_t gap) {
  wf_operand *strips = WF_KEEP(draft, wf_operand, count);
  for (int i = 0; strips && i < count; i++) {
    const wf_operand *whole = &operands[i];
    int64_t stride = whole->strides[axis];
    strips[i] = *whole;
    strips[i].ndim++;
    strips[i].shape = shape;
    strips[i].strides = split_at(draft, whole->strides, whole->ndim, axis, gap * stride, stride);
  }
  return strips;
}

// The program for the two ends of an axis, which becomes two axes: the end, and the place in it.
static const wf_program *ends_of(wf_draft *draft, const wf_program *whole, int axis,
                                 int64_t covered) {
  wf_program *ends = WF_KEEP(draft, wf_program, 1);
  if (!ends) return NULL;
  *ends = *whole;
  ends->ndim++;
  ends->shape = split_at(draft, whole->shape, whole->ndim, axis, 2, whole->shape[axis] - covered);
  ends->loads = strips_of(draft, whole->loads, whole->load_count, ends->shape, axis, covered);
  ends->stores = strips_of(draft, whole->stores, whole->store_count, ends->shape, axis, covered);
  return ends;
}

// The steps that are kept, with what the draft knows of each.
typedef struct step_list {
  wf_step *steps;
  wf_planned **items;
  wf_bands **bands;
  int count;
} step_list;

static void add(step_list *list, const wf_draft *draft, int step, const wf_program *program) {
  list->items[list->count] = draft->step_items[step];
  list->bands[list->count] = draft->step_bands[step];
  list->steps[list->count] = draft->plan->steps[step];
  list->steps[list->count++].program = program;
}

void wf_copy_only_borders(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  int room = plan->step_count;
  for (int i = 0; i < plan->step_count; i++) room += covering_window(draft, i) ? WF_MAX_NDIM : 0;
  if (!draft->graph->fuse || room == plan->step_count) return;
  step_list list = {WF_KEEP(draft, wf_step, room), WF_SCRATCH(draft, wf_planned *, room),
                    WF_SCRATCH(draft, wf_bands *, room), 0};
  for (int i = 0; i < plan->step_count && !draft->failed; i++) {
    const wf_program *whole = plan->steps[i].program, *window = covering_window(draft, i);
    if (!window) add(&list, draft, i, whole);
    for (int axis = 0; window && axis < whole->ndim; axis++) {
      if (window->shape[axis] == whole->shape[axis]) continue;
      add(&list, draft, i, ends_of(draft, whole, axis, window->shape[axis]));
    }
  }
  if (draft->failed) return;
  plan->steps = list.steps;
  plan->step_count = list.count;
  draft->step_items = list.items;
  draft->step_bands = list.bands;
}
