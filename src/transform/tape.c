// Recording a call of a user's function.
#include "transform/tape.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/lock.h"
#include "core/trace.h"
#include "core/walk.h"
#include "transform/custom.h"

wf_array wf_symbol(const wf_primitive *primitive, const wf_type *type) {
  wf_array symbol = wf_new_node(primitive, type, NULL, 0, NULL, 0);
  return symbol ? wf_autorelease(symbol) : wf_last_error_array();
}

void *wf_tape_alloc(wf_tape *tape, size_t count, size_t size) {
  void *memory = wf_arena_alloc(&tape->memory, count * size);
  if (!memory) wf_out_of_memory();
  return memory;
}

// What is known of the nodes that depend on the stand-ins.
typedef struct dependents {
  uint64_t start;  // their sequences are above this one
  bool are_lazy;   // else they are marked with an active trace
} dependents;

// The inputs of a node that may be one of them.
static int follow(wf_array node, const void *context) {
  const dependents *known = context;
  if (node->sequence <= known->start) return 0;
  return (known->are_lazy ? !node->buffer : wf_trace_is_active(node->trace)) ? node->input_count
                                                                             : 0;
}

// The place of `node`, which gets an entry if it needs one; -1 if no input has a place.
static int add_entry(wf_tape *tape, wf_array node, const int *places, int **spare) {
  if (node->primitive == &wf_output_primitive || node->primitive == &wf_custom_output_primitive) {
    int pack = places[node->inputs[node->input_count - 1]->visit];
    return pack < 0 ? -1 : pack + (int)((const wf_output_attributes *)node->attributes)->index;
  }
  bool depends = false;
  for (int i = 0; i < node->input_count; i++) {
    (*spare)[i] = places[node->inputs[i]->visit];
    depends |= (*spare)[i] >= 0;
  }
  if (!depends) return -1;
  int place = (int)tape->count;
  tape->entries[place] = (wf_tape_entry){node, *spare};
  tape->count += wf_result_count(node);
  *spare += node->input_count;
  if (node->input_count > tape->most_inputs) tape->most_inputs = node->input_count;
  return place;
}

static wf_status fill(wf_tape *tape, const wf_node_list *order, const wf_traced_call *call,
                      const dependents *known) {
  size_t edges = 0, results = tape->input_count;
  for (size_t i = 0; i < order->count; i++) {
    edges += order->items[i]->input_count;
    results += wf_result_count(order->items[i]);
  }
  int *places = WF_TAPE_NEW(tape, int, order->count + edges + tape->output_count);
  tape->entries = WF_TAPE_NEW(tape, wf_tape_entry, results);
  if (!places || !tape->entries) return WF_MEMORY_ERROR;
  tape->outputs = places + order->count;
  int *spare = tape->outputs + tape->output_count;

  for (size_t i = 0; i < order->count; i++) places[i] = -1;
  for (; tape->count < tape->input_count; tape->count++) {
    wf_array stand_in = tape->entries[tape->count].node = call->inputs[tape->count];
    if (stand_in->visit >= 0) places[stand_in->visit] = (int)tape->count;
  }
  for (size_t i = 0; i < order->count; i++) {
    wf_array node = order->items[i];
    if (places[i] < 0 && follow(node, known)) places[i] = add_entry(tape, node, places, &spare);
  }
  for (size_t i = 0; i < tape->output_count; i++)
    tape->outputs[i] = places[call->outputs[i]->visit];
  return WF_OK;
}

static wf_status walk(wf_tape *tape, const wf_traced_call *call, dependents known) {
  wf_node_list order = {0};
  wf_lock_graph();
  wf_status status = wf_walk_in_turn(call->outputs, call->output_count, follow, &known, &order);
  if (!status) status = fill(tape, &order, call, &known);
  wf_end_walk(&order);
  wf_unlock_graph();
  free(order.items);
  return status;
}

static bool outputs_overlap_inputs(const wf_traced_call *call) {
  uintptr_t inputs = (uintptr_t)call->inputs, outputs = (uintptr_t)call->outputs;
  if (inputs <= outputs) {
    return call->output_count && (outputs - inputs) / sizeof(wf_array) < call->input_count;
  }
  return call->input_count && (inputs - outputs) / sizeof(wf_array) < call->output_count;
}

static wf_status check_call(const wf_traced_call *call) {
  if (!call->function || (call->output_count && !call->outputs)) {
    return wf_fail(WF_VALUE_ERROR, "[transform] the function or its list of outputs is NULL");
  }
  if (outputs_overlap_inputs(call)) {
    return wf_fail(WF_VALUE_ERROR, "[transform] the list of outputs overlaps the list of inputs");
  }
  return wf_first_failure(call->inputs, call->input_count) ? wf_last_status() : WF_OK;
}

wf_status wf_call_function(const wf_traced_call *call) {
  wf_scope scope = wf_scope_open();
  wf_status status = check_call(call);
  if (!status) {
    for (size_t i = 0; i < call->output_count; i++) call->outputs[i] = NULL;
    call->function(call->inputs, call->outputs, call->context);
  }
  for (size_t i = 0; !status && i < call->output_count; i++) {
    if (call->outputs[i]) status = wf_check(call->outputs[i]);
  }
  for (size_t i = 0; !status && i < call->output_count; i++) {
    if (call->outputs[i]) continue;
    status = wf_fail(WF_VALUE_ERROR, "[transform] the function did not set output %zu", i);
  }
  return wf_close_with(&scope, status, call->outputs, call->output_count);
}

wf_status wf_record(const wf_traced_call *call, wf_stand_in stand_in, const void *context,
                    wf_tape *tape) {
  uint64_t trace = 0, start = UINT64_MAX;
  if (check_call(call) || wf_begin_trace(&trace)) return wf_last_status();
  *tape = (wf_tape){
      .input_count = call->input_count, .output_count = call->output_count, .tracing = true};
  wf_array *stand_ins = WF_TAPE_NEW(tape, wf_array, call->input_count);
  if (!stand_ins) return WF_MEMORY_ERROR;
  for (size_t i = 0; i < call->input_count; i++) {
    stand_ins[i] = stand_in(call->inputs[i], i, context);
    if (wf_check(stand_ins[i])) return wf_last_status();
    stand_ins[i]->trace = trace;
    if (i == 0) start = stand_ins[i]->sequence;
  }
  wf_traced_call traced = *call;
  traced.inputs = stand_ins;
  uint32_t region = wf_swap_region(0);  // a checkpoint around a transform means nothing inside it
  wf_status status = wf_call_function(&traced);
  wf_swap_region(region);
  return status ? status : walk(tape, &traced, (dependents){start, false});
}

wf_status wf_record_past(const wf_traced_call *call, wf_tape *tape) {
  *tape = (wf_tape){.input_count = call->input_count, .output_count = call->output_count};
  dependents known = {UINT64_MAX, true};
  for (size_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i]->sequence < known.start) known.start = call->inputs[i]->sequence;
  }
  return walk(tape, call, known);
}

void wf_tape_free(wf_tape *tape) {
  if (tape->tracing) wf_end_trace();
  wf_arena_free(&tape->memory);
  *tape = (wf_tape){0};
}

wf_status wf_close_with_both(wf_scope *scope, wf_status status, const wf_traced_call *call,
                             wf_array *derivatives, size_t count) {
  for (size_t i = 0; !status && i < count; i++) {
    derivatives[i] = wf_escape(derivatives[i]);
    status = wf_check(derivatives[i]);
  }
  status = wf_close_with(scope, status, call->outputs, call->output_count);
  wf_array failure = status ? wf_last_error_array() : NULL;
  for (size_t i = 0; failure && derivatives && i < count; i++) derivatives[i] = failure;
  return status;
}
