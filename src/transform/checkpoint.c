// Checkpoints. The forward pass only marks nodes with a region. The backward pass gives their rules
// fresh twins, so nothing refers to the originals any more; and since the planner runs nodes in the
// order they were built, the twins are not computed before they are needed.
#include "transform/checkpoint.h"

#include <stdlib.h>
#include <weft/transform.h>

#include "base/vector.h"
#include "core/error.h"
#include "core/trace.h"
#include "transform/rules.h"

wf_status wf_checkpoint(wf_function function, void *context, const wf_array *inputs,
                        size_t input_count, wf_array *outputs, size_t output_count) {
  uint32_t outer = wf_current_region();
  wf_swap_region(outer ? outer : wf_new_region());
  wf_status status = wf_call_function(
      &(wf_traced_call){function, context, inputs, input_count, outputs, output_count});
  wf_swap_region(outer);
  return status;
}

// The entry behind one input of the entry at `place`, if it is in the same region; else -1.
static int input_in_region(const wf_tape *tape, int place, int input) {
  int source = tape->entries[place].inputs[input];
  while (source >= 0 && !tape->entries[source].node) source--;
  bool inside = source >= (int)tape->input_count &&
                tape->entries[source].node->region == tape->entries[place].node->region;
  return inside ? source : -1;
}

// For an entry whose inputs in its region have their twins. `inputs` is scratch.
static wf_array make_twin(const wf_tape *tape, int place, const wf_array *twins, wf_array *inputs) {
  const wf_tape_entry *entry = &tape->entries[place];
  wf_array node = entry->node;
  for (int i = 0; i < node->input_count; i++) {
    int source = input_in_region(tape, place, i);
    inputs[i] =
        source < 0 ? node->inputs[i] : wf_result_of(twins[source], entry->inputs[i] - source);
    WF_PROPAGATE(inputs[i]);
  }
  wf_type type = wf_type_of(node);
  wf_array twin = wf_new_node(node->primitive, &type, node->attributes, node->attribute_size,
                              inputs, node->input_count);
  if (!twin) return wf_last_error_array();
  twin->queue = node->queue;
  twin->output_count = node->output_count;
  return wf_autorelease(twin);
}

wf_array wf_recompute(const wf_tape *tape, int place, wf_array *twins) {
  if (twins[place]) return twins[place];
  WF_VECTOR(int) stack = {0};
  wf_array *inputs = calloc((size_t)tape->most_inputs, sizeof(wf_array));
  bool ok = inputs && WF_PUSH(&stack, place);
  while (ok && stack.count) {
    size_t depth = stack.count;
    int top = stack.items[depth - 1];
    for (int i = 0; ok && !twins[top] && i < tape->entries[top].node->input_count; i++) {
      int source = input_in_region(tape, top, i);
      if (source >= 0 && !twins[source]) ok = WF_PUSH(&stack, source);
    }
    if (!ok || stack.count > depth) continue;
    if (!twins[top]) twins[top] = make_twin(tape, top, twins, inputs);
    stack.count--;
  }
  free(stack.items);
  free(inputs);
  return ok ? twins[place] : &wf_out_of_memory_node;
}
