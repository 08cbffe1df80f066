// Recording a call of a user's function: the nodes between its inputs and its outputs, in order.
#pragma once

#include <weft/grad.h>

#include "base/arena.h"
#include "core/node.h"

typedef struct wf_traced_call {
  wf_function function;
  void *context;
  const wf_array *inputs;
  size_t input_count;
  wf_array *outputs;
  size_t output_count;
} wf_traced_call;

typedef struct wf_tape_entry {
  wf_array node;
  const int *inputs;  // the entry of each input; -1 for one that depends on no input of the call
} wf_tape_entry;

// The first `input_count` entries stand for the call's inputs; each other follows its own inputs.
typedef struct wf_tape {
  wf_tape_entry *entries;
  size_t count, input_count, output_count;
  int *outputs;  // as for an entry's inputs
  wf_arena memory;
  bool tracing;
} wf_tape;

// Calls the function and fills the zeroed `tape`. Its nodes keep their inputs, even if they are
// evaluated, until it is freed, which it must be whether or not this fails. They and the call's
// outputs live in the current scope.
wf_status wf_record(const wf_traced_call *call, wf_tape *tape);
void wf_tape_free(wf_tape *tape);
