// Recording a call of a user's function: the nodes between its inputs and its outputs, in order.
// Each transform is one sweep over such a tape, with a value for each of its places.
#pragma once

#include <weft/grad.h>

#include "base/arena.h"
#include "core/outputs.h"

typedef struct wf_traced_call {
  wf_function function;
  void *context;
  const wf_array *inputs;
  size_t input_count;
  wf_array *outputs;
  size_t output_count;
} wf_traced_call;

// A node with several results has a place for each. Its entry is at the first, and those at the
// others have no node. The views that pick those results are not on the tape.
typedef struct wf_tape_entry {
  wf_array node;
  const int *inputs;  // the place of each input; -1 for one that depends on no input of the call
} wf_tape_entry;

// The first `input_count` entries stand for the call's inputs; each other follows its own inputs.
typedef struct wf_tape {
  wf_tape_entry *entries;
  size_t count, input_count, output_count;
  int *outputs;  // as for an entry's inputs
  int most_inputs;
  wf_arena memory;
  bool tracing;
} wf_tape;

// Makes the new node that the function sees in place of one of its inputs.
typedef wf_array (*wf_stand_in)(wf_array input, size_t index, const void *context);

// A stand-in with the input's value, told apart from other uses of the same array.
wf_array wf_tracer(wf_array input, size_t index, const void *context);

extern const wf_primitive wf_tracer_primitive, wf_stop_gradient_primitive, wf_tuple_primitive;

// A stand-in with no value. `primitive` has the symbol role, and the transform's name.
wf_array wf_symbol(const wf_primitive *primitive, const wf_type *type);

// Checks the call, makes it, and fills the zeroed `tape`. Its nodes keep their inputs, even if they
// are evaluated, until it is freed, which it must be whether or not this fails. They and the call's
// outputs live in the current scope.
wf_status wf_record(const wf_traced_call *call, wf_stand_in stand_in, const void *context,
                    wf_tape *tape);

// The same for a call that has been made, and whose inputs are symbols, so that no node on the tape
// can be evaluated.
wf_status wf_record_past(const wf_traced_call *call, wf_tape *tape);
void wf_tape_free(wf_tape *tape);

// `count` zeroed elements that live as long as the tape; NULL after recording the failure.
void *wf_tape_alloc(wf_tape *tape, size_t count, size_t size);
#define WF_TAPE_NEW(tape, type, count) ((type *)wf_tape_alloc(tape, count, sizeof(type)))

// Calls the function, untraced, in a scope of its own, from which its outputs escape.
wf_status wf_call_function(const wf_traced_call *call);

static inline int wf_result_count(wf_array node) {
  return node->output_count ? node->output_count : 1;
}

static inline bool wf_is_differentiable(wf_array a) {
  return wf_dtype_is_float(a->dtype) || a->dtype == WF_COMPLEX64;
}

// As wf_close_with, for the call's outputs and `count` derivatives together.
wf_status wf_close_with_both(wf_scope *scope, wf_status status, const wf_traced_call *call,
                             wf_array *derivatives, size_t count);
