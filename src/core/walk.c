// Putting a graph in order, without recursion.
#include "core/walk.h"

#include <stdlib.h>

#include "core/error.h"

typedef struct frame {
  wf_array node;
  int next_input, input_count;
} frame;

int wf_to_operands(wf_array node, const void *context) {
  (void)context;
  return wf_operand_count(node);
}

static frame enter(wf_array node, wf_walk_filter descend, const void *context) {
  return (frame){node, 0, descend(node, context)};
}

wf_status wf_walk_graph(const wf_array *roots, size_t count, wf_walk_filter descend,
                        const void *context, wf_node_list *order) {
  WF_VECTOR(frame) stack = {0};
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++) {
    if (roots[i]->visit < 0) ok = WF_PUSH(&stack, enter(roots[i], descend, context));
    while (ok && stack.count) {
      frame *top = &stack.items[stack.count - 1];
      if (top->next_input < top->input_count) {
        wf_array input = top->node->inputs[top->next_input++];
        if (input->visit < 0) ok = WF_PUSH(&stack, enter(input, descend, context));
      } else {
        ok = order->count < INT32_MAX && WF_PUSH(order, top->node);
        if (ok) top->node->visit = (int32_t)order->count - 1;
        stack.count--;
      }
    }
  }
  free(stack.items);
  return ok ? WF_OK : wf_out_of_memory();
}

static bool is_in_turn(const wf_node_list *order) {
  uint64_t latest = 0;
  for (size_t i = 0; i < order->count; i++) {
    if (!order->items[i]->primitive->keeps_turn) continue;
    if (order->items[i]->sequence < latest) return false;
    latest = order->items[i]->sequence;
  }
  return true;
}

static int compare_sequences(const void *left, const void *right) {
  uint64_t a = (*(const wf_array *)left)->sequence, b = (*(const wf_array *)right)->sequence;
  return (a > b) - (a < b);
}

// A node reaches only older ones, so walking from each in turn meets none too early.
wf_status wf_walk_in_turn(const wf_array *roots, size_t count, wf_walk_filter descend,
                          const void *context, wf_node_list *order) {
  wf_status status = wf_walk_graph(roots, count, descend, context, order);
  if (status || is_in_turn(order)) return status;
  wf_node_list turns = {0};
  if (!WF_RESERVE(&turns, order->count)) return wf_out_of_memory();
  for (size_t i = 0; i < order->count; i++) {
    if (order->items[i]->primitive->keeps_turn) turns.items[turns.count++] = order->items[i];
  }
  qsort(turns.items, turns.count, sizeof(wf_array), compare_sequences);
  wf_end_walk(order);
  order->count = 0;
  status = wf_walk_graph(turns.items, turns.count, descend, context, order);
  free(turns.items);
  return status ? status : wf_walk_graph(roots, count, descend, context, order);
}

void wf_end_walk(const wf_node_list *order) {
  for (size_t i = 0; i < order->count; i++) order->items[i]->visit = -1;
}
