// Calling Python functions from Weft's transforms.
#include "callback.h"

void end_task(task *ended) {
  Py_XDECREF(ended->stand_ins);
  wf_release(ended->traced);
}

PyObject *unpack(wf_array tuple) {
  size_t count;
  const wf_array *items = wf_tuple_items(tuple, &count);
  return wf_check(tuple) ? raise_failure() : new_list(borrowed(items, count));
}

wf_array pack(PyObject *result) {
  OWNED *taken = result;
  argument read;
  short_list room;
  if (taken && taken != Py_None) {
    if (convert_argument(KIND_ARRAYS, taken, &read, &room))
      return wf_tuple(read.list.items, read.list.count);
    if (!PyErr_Occurred())
      PyErr_SetString(PyExc_ValueError, "a transformed function must give arrays");
  }
  return wf_error_array(WF_VALUE_ERROR, "the function raised an exception");
}

void spread(wf_array tuple, wf_array *outputs, size_t wanted) {
  size_t count;
  const wf_array *items = wf_tuple_items(tuple, &count);
  if (!wf_failed(tuple) && count != wanted)
    tuple = wf_error_array(WF_VALUE_ERROR, "the function gave %zu arrays, where %zu are needed",
                           count, wanted);
  for (size_t i = 0; i < wanted; i++) outputs[i] = wf_failed(tuple) ? tuple : items[i];
}

wf_array run_task(const wf_array *inputs, void *context) {
  task *running = context;
  end_task(running);
  running->traced = wf_retain(wf_tuple(inputs, running->input_count));
  running->stand_ins = new_list(borrowed(inputs, running->input_count));
  OWNED *copy = running->stand_ins ? PySequence_List(running->stand_ins) : NULL;
  return pack(copy ? PyObject_CallFunctionObjArgs(running->function, copy, NULL) : NULL);
}

void run_to_tuple(const wf_array *inputs, wf_array *outputs, void *context) {
  outputs[0] = run_task(inputs, context);
}

void run_to_outputs(const wf_array *inputs, wf_array *outputs, void *context) {
  spread(run_task(inputs, context), outputs, ((task *)context)->output_count);
}
