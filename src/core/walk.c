// Putting a graph in order, without recursion.
#include "core/walk.h"

#include <stdlib.h>

#include "core/error.h"

typedef struct frame {
  wf_array node;
  int next_input, input_count;
} frame;

static frame enter(wf_array node, wf_walk_filter descend, const void *context) {
  return (frame){node, 0, descend(node, context)};
}

wf_status wf_walk(const wf_array *roots, size_t count, wf_walk_filter descend, const void *context,
                  wf_node_list *order) {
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

void wf_end_walk(const wf_node_list *order) {
  for (size_t i = 0; i < order->count; i++) order->items[i]->visit = -1;
}
