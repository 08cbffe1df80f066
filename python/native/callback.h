// Python functions from a list of arrays to a list of arrays, as Weft's callbacks.
//
// An exception in one stays raised while Weft unwinds with an error array, and is what the caller
// then sees. No other callback runs in between.
#pragma once

#include "binding.h"

typedef struct task {
  PyObject *function;
  size_t input_count, output_count;
  PyObject *stand_ins;  // the list that the function was given
  wf_array traced;      // a retained tuple of what that list held at first
} task;

#define TASK __attribute__((cleanup(end_task))) task

void end_task(task *ended);

// These take a task. The first two give all its outputs as one tuple.
wf_array run_task(const wf_array *inputs, void *context);
void run_to_tuple(const wf_array *inputs, wf_array *outputs, void *context);
void run_to_outputs(const wf_array *inputs, wf_array *outputs, void *context);

// A tuple of the arrays in a function's `result`, which it takes. NULL gives an error array, and so
// does None, which is how a function fails without raising.
wf_array pack(PyObject *result);

// The arrays of a tuple, as a Python list.
PyObject *unpack(wf_array tuple);

// The same as `wanted` outputs, which are error arrays if the tuple has another number.
void spread(wf_array tuple, wf_array *outputs, size_t wanted);

static inline arrays borrowed(const wf_array *items, size_t count) {
  return (arrays){(wf_array *)items, count};
}
