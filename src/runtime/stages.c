// Finding the stages of a graph that spans devices.
#include "runtime/stages.h"

#include <stdlib.h>
#include <weft/scope.h>

#include "core/error.h"
#include "core/kernels/collective.h"
#include "runtime/devices.h"

// The device that computes a node; NULL if it is evaluated, or is a constant that any can.
static wf_context *context_of(wf_array node) {
  return node->buffer || !node->queue.context ? NULL : wf_usable_context(node->queue.context);
}

bool wf_find_graph_queue(wf_graph *graph) {
  graph->queue = (wf_queue){0};
  for (size_t i = 0; i < graph->order.count; i++) {
    wf_array node = graph->order.items[i];
    wf_context *context = context_of(node);
    if (!context) continue;
    if (graph->queue.context && graph->queue.context != context) return false;
    graph->queue = (wf_queue){context, node->queue.stream};
  }
  graph->queue.context = wf_usable_context(graph->queue.context);
  return true;
}

static int compare_waypoints(const void *left, const void *right) {
  const wf_waypoint *a = left, *b = right;
  if (a->stage != b->stage) return a->stage < b->stage ? -1 : 1;
  return (uintptr_t)a->context < (uintptr_t)b->context ? -1 : a->context != b->context;
}

// Updates of state come after all else, so that a fault on any device can stop them all.
// Collectives are listed too, none in an earlier stage than the one before it.
wf_status wf_find_waypoints(const wf_graph *graph, const wf_node_list *targets,
                            wf_waypoint_list *waypoints) {
  size_t count = graph->order.count;
  wf_waypoint *all = waypoints->items = calloc(count, sizeof *all);
  if (!all) return wf_out_of_memory();
  const wf_waypoint *collective = NULL;
  for (size_t i = 0; i < count; i++) {
    wf_array node = graph->order.items[i];
    all[i].context = context_of(node);
    all[i].commits = all[i].context && wf_op_of(node) == WF_OP_COMMIT;
    if (all[i].commits) all[i] = (wf_waypoint){node, all[i].context, count, true};
    for (int j = 0; j < wf_operand_count(node); j++) {
      wf_waypoint *input = &all[node->inputs[j]->visit];
      bool moves = input->context && (input->context != all[i].context || all[i].commits);
      if (moves) input->node = node->inputs[j];
      if (input->stage + moves > all[i].stage) all[i].stage = input->stage + moves;
    }
    if (!all[i].context || !wf_is_collective(node->primitive)) continue;
    size_t least = collective ? collective->stage + (collective->context != all[i].context) : 0;
    if (all[i].stage < least) all[i].stage = least;
    all[i].node = node;
    collective = &all[i];
  }
  for (size_t i = 0; i < targets->count; i++)
    all[targets->items[i]->visit].node = targets->items[i];
  for (size_t i = 0; i < count; i++) {
    if (wf_retain(all[i].node)) all[waypoints->count++] = all[i];
  }
  qsort(all, waypoints->count, sizeof *all, compare_waypoints);
  return WF_OK;
}

size_t wf_stage_end(const wf_waypoint_list *waypoints, size_t first) {
  const wf_waypoint *all = waypoints->items;
  size_t end = first + 1;
  while (end < waypoints->count && compare_waypoints(&all[first], &all[end]) == 0) end++;
  return end;
}
