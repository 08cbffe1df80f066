// Recording a call of a user's function.
#include "transform/tape.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/lock.h"
#include "core/trace.h"
#include "core/walk.h"

static wf_status same_type(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  return WF_OK;
}

static bool same_places(wf_array node, int input, wf_index_map *map) {
  (void)input;
  for (int axis = 0; axis < node->ndim; axis++) {
    map->axis[axis] = axis;
    map->step[axis] = 1;
  }
  return true;
}

static wf_array pass_cotangent(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)input;
  return cotangent;
}

static wf_array block_cotangent(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)cotangent, (void)input;
  return NULL;
}

// Stands in for an input of the function, so that other uses of the same array are not mistaken
// for it. Like stop_gradient it is a view, and costs nothing to run.
static const wf_primitive tracer_primitive = {.name = "tracer",
                                              .role = WF_ROLE_VIEW,
                                              .infer = same_type,
                                              .index_map = same_places,
                                              .vjp = pass_cotangent};

static const wf_primitive stop_gradient_primitive = {.name = "stop_gradient",
                                                     .role = WF_ROLE_VIEW,
                                                     .infer = same_type,
                                                     .index_map = same_places,
                                                     .vjp = block_cotangent};

wf_array wf_stop_gradient(wf_array a) { return wf_apply(&stop_gradient_primitive, NULL, 0, &a, 1); }

// The inputs of a node that may depend on the tracers, whose first has the sequence at `context`.
static int follows_tracers(wf_array node, const void *context) {
  bool follows = node->sequence > *(const uint64_t *)context && wf_trace_is_active(node->trace);
  return follows ? node->input_count : 0;
}

// Adds an entry for `node` if any input has one, and returns its place or -1.
static int add_entry(wf_tape *tape, wf_array node, const int *places, int **spare) {
  bool depends = false;
  for (int i = 0; i < node->input_count; i++) {
    (*spare)[i] = places[node->inputs[i]->visit];
    depends |= (*spare)[i] >= 0;
  }
  if (!depends) return -1;
  tape->entries[tape->count] = (wf_tape_entry){node, *spare};
  *spare += node->input_count;
  return (int)tape->count++;
}

static wf_status fill(wf_tape *tape, const wf_node_list *order, const wf_array *tracers,
                      const wf_array *outputs, const uint64_t *start) {
  size_t edges = 0;
  for (size_t i = 0; i < order->count; i++) edges += order->items[i]->input_count;
  int *places = WF_ARENA_NEW(&tape->memory, int, order->count + edges + tape->output_count);
  tape->entries = WF_ARENA_NEW(&tape->memory, wf_tape_entry, order->count + tape->input_count);
  if (!places || !tape->entries) return wf_out_of_memory();
  tape->outputs = places + order->count;
  int *spare = tape->outputs + tape->output_count;

  for (size_t i = 0; i < order->count; i++) places[i] = -1;
  for (; tape->count < tape->input_count; tape->count++) {
    wf_array tracer = tape->entries[tape->count].node = tracers[tape->count];
    if (tracer->visit >= 0) places[tracer->visit] = (int)tape->count;
  }
  for (size_t i = 0; i < order->count; i++) {
    wf_array node = order->items[i];
    if (places[i] < 0 && follows_tracers(node, start))
      places[i] = add_entry(tape, node, places, &spare);
  }
  for (size_t i = 0; i < tape->output_count; i++) tape->outputs[i] = places[outputs[i]->visit];
  return WF_OK;
}

static wf_status call_in_scope(const wf_traced_call *call, const wf_array *tracers) {
  WF_SCOPE;
  for (size_t i = 0; i < call->output_count; i++) call->outputs[i] = NULL;
  call->function(tracers, call->outputs, call->context);
  for (size_t i = 0; i < call->output_count; i++) {
    if (call->outputs[i] && wf_check(call->outputs[i])) return wf_last_status();
  }
  for (size_t i = 0; i < call->output_count; i++) {
    if (!call->outputs[i]) {
      return wf_fail(WF_VALUE_ERROR, "[transform] the function did not set output %zu", i);
    }
    call->outputs[i] = wf_escape(call->outputs[i]);
    if (wf_check(call->outputs[i])) return wf_last_status();
  }
  return WF_OK;
}

wf_status wf_record(const wf_traced_call *call, wf_tape *tape) {
  uint64_t trace = 0, start = 0;
  if (wf_first_failure(call->inputs, call->input_count) || wf_begin_trace(&trace)) {
    return wf_last_status();
  }
  *tape = (wf_tape){
      .input_count = call->input_count, .output_count = call->output_count, .tracing = true};
  wf_array *tracers = WF_ARENA_NEW(&tape->memory, wf_array, call->input_count);
  if (!tracers) return wf_out_of_memory();
  for (size_t i = 0; i < call->input_count; i++) {
    tracers[i] = wf_apply(&tracer_primitive, NULL, 0, &call->inputs[i], 1);
    if (wf_check(tracers[i])) return wf_last_status();
    tracers[i]->trace = trace;
    if (i == 0) start = tracers[i]->sequence;
  }
  wf_status status = call_in_scope(call, tracers);
  if (status) return status;

  wf_node_list order = {0};
  wf_lock_graph();
  status = wf_walk(call->outputs, call->output_count, follows_tracers, &start, &order);
  if (!status) status = fill(tape, &order, tracers, call->outputs, &start);
  wf_end_walk(&order);
  wf_unlock_graph();
  free(order.items);
  return status;
}

void wf_tape_free(wf_tape *tape) {
  if (tape->tracing) wf_end_trace();
  wf_arena_free(&tape->memory);
  *tape = (wf_tape){0};
}
