// Making a plan: the order in which nodes run, and the passes over them.
#include <stdlib.h>

#include "base/util.h"
#include "core/error.h"
#include "core/kernels/collective.h"
#include "core/statistics.h"
#include "plan/draft.h"

// While the schedule is sorted, an item's position holds its round.
static int compare_items(const void *left, const void *right) {
  const wf_planned *a = *(wf_planned *const *)left, *b = *(wf_planned *const *)right;
  if (a->position != b->position) return a->position < b->position ? -1 : 1;
  if (a->node->sequence != b->node->sequence) return a->node->sequence < b->node->sequence ? -1 : 1;
  return a < b ? -1 : a > b;
}

// Nodes run in the order that the program built them, which keeps lifetimes as short as its author
// would expect. Commits wait for an odd round of their own: by then every fault has been raised,
// and the old state has been read for the last time, so it can be overwritten. No collective is in
// an earlier round than the one before it.
static void schedule(wf_draft *draft) {
  int collective_round = 0;
  for (int i = 0; i < draft->count; i++) {
    wf_array node = draft->graph->order.items[i];
    wf_planned *item = draft->schedule[i] = &draft->items[i];
    *item = (wf_planned){.node = node, .flags = draft->graph->flags[i], .slot = -1, .scalar = -1};
    if (item->flags & WF_NODE_LEAF) continue;
    for (int j = 0; j < wf_operand_count(node); j++) {
      int round = wf_planned_of(draft, node->inputs[j])->position;
      if (round + round % 2 > item->position) item->position = round + round % 2;
    }
    item->position += wf_op_of(node) == WF_OP_COMMIT;
    if (!wf_is_collective(node->primitive)) continue;
    if (item->position < collective_round) item->position = collective_round;
    collective_round = item->position;
    draft->plan->communicates = true;
  }
  qsort(draft->schedule, draft->count, sizeof(wf_planned *), compare_items);
  for (int i = 0; i < draft->count; i++) draft->schedule[i]->position = i;
}

static wf_status run_passes(wf_draft *draft) {
  static void (*const passes[])(wf_draft *) = {schedule, wf_lay_out, wf_rate_recomputing, wf_fuse,
                                               wf_emit,  wf_place,   wf_copy_only_borders};
  draft->items = WF_SCRATCH(draft, wf_planned, draft->count);
  draft->schedule = WF_SCRATCH(draft, wf_planned *, draft->count);
  for (size_t i = 0; i < WF_COUNT_OF(passes) && !draft->failed; i++) passes[i](draft);
  if (draft->failed) return wf_out_of_memory();
  wf_explain(draft);
  wf_join_bands(draft);
  return draft->failed ? wf_out_of_memory() : WF_OK;
}

static wf_status prepare(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  wf_workspace_needs needs = {.own_bytes = WF_SCRATCH(draft, size_t, plan->step_count)};
  if (draft->failed) return wf_out_of_memory();
  void *executable = NULL;
  wf_status status = plan->context->backend->prepare(plan->context, plan->steps, plan->step_count,
                                                     &executable, &needs);
  if (status) return status;
  plan->executable = executable;
  plan->workspace_bytes = needs.shared_bytes;
  wf_pack_with_workspaces(draft, needs.own_bytes);
  return draft->failed ? wf_out_of_memory() : WF_OK;
}

wf_status wf_build_plan(const wf_graph *graph, wf_plan **made) {
  wf_plan *plan = calloc(1, sizeof *plan);
  if (!plan) return wf_out_of_memory();
  plan->references = 1;
  plan->context = graph->queue.context;
  wf_draft draft = {.graph = graph, .plan = plan, .count = (int)graph->order.count};
  wf_status status = run_passes(&draft);
  if (!status && plan->step_count) status = prepare(&draft);
  wf_arena_free(&draft.scratch);
  free(draft.addresses.items);
  if (status) {
    wf_plan_release(plan);
    return status;
  }
  wf_totals.plans++;
  *made = plan;
  return WF_OK;
}

void wf_plan_release(wf_plan *plan) {
  if (!plan || atomic_fetch_sub_explicit(&plan->references, 1, memory_order_acq_rel) != 1) return;
  if (plan->executable) plan->context->backend->discard(plan->context, plan->executable);
  wf_arena_free(&plan->memory);
  free(plan);
}
