// Derivatives, checkpoints and vmap. core/_transforms.py turns trees into the lists that they take.
#include "callback.h"

static wf_array run_to_value(const wf_array *inputs, void *context) {
  wf_array value;
  spread(run_task(inputs, context), &value, 1);
  return value;
}

// A function may keep its arguments, as a model does its parameters. They become the inputs again.
static void restore_inputs(const task *ended, arrays inputs) {
  size_t count;
  const wf_array *traced = wf_tuple_items(ended->traced, &count);
  for (size_t i = 0; ended->stand_ins && i < count; i++) {
    array_object *kept = (array_object *)PyList_GetItem(ended->stand_ins, (Py_ssize_t)i);
    if (kept->handle != traced[i]) continue;
    wf_release(kept->handle);
    kept->handle = wf_retain(inputs.items[i]);
  }
}

// Takes both, of which either may be NULL.
static PyObject *new_pair(PyObject *first, PyObject *second) {
  OWNED *left = first;
  OWNED *right = second;
  return left && right ? PyTuple_Pack(2, left, right) : NULL;
}

static PyObject *gradients_of(PyObject *function, arrays inputs) {
  TASK call = {function, .input_count = inputs.count};
  arrays gradients = new_arrays(inputs.count);
  if (!gradients.items) return NULL;
  wf_array value =
      wf_value_and_grad(run_to_value, &call, inputs.items, inputs.count, gradients.items);
  restore_inputs(&call, inputs);
  return wf_check(value) ? raise_failure() : new_list(gradients);
}

static PyObject *pull_back(PyObject *function, arrays inputs, arrays cotangents) {
  if (!cotangents.count)
    return PyErr_Format(PyExc_ValueError, "[vjp] each output needs a cotangent, and there is none");
  TASK call = {function, inputs.count, .output_count = cotangents.count};
  arrays outputs = new_arrays(cotangents.count), gradients = new_arrays(inputs.count);
  if (PyErr_Occurred()) return NULL;
  wf_status failure = wf_vjp(run_to_outputs, &call, inputs.items, inputs.count, cotangents.items,
                             outputs.items, outputs.count, gradients.items);
  restore_inputs(&call, inputs);
  return failure ? raise_failure() : new_pair(new_list(outputs), new_list(gradients));
}

static PyObject *push_forward(PyObject *function, arrays inputs, arrays tangents) {
  if (inputs.count != tangents.count)
    return PyErr_Format(PyExc_ValueError, "[jvp] %zu inputs have %zu tangents", inputs.count,
                        tangents.count);
  TASK call = {function, .input_count = inputs.count};
  wf_array outputs, pushed;
  wf_status failure =
      wf_jvp(run_to_tuple, &call, inputs.items, inputs.count, tangents.items, &outputs, 1, &pushed);
  restore_inputs(&call, inputs);
  return failure ? raise_failure() : new_pair(unpack(outputs), unpack(pushed));
}

static PyObject *call_checkpointed(PyObject *function, arrays inputs) {
  TASK call = {function, .input_count = inputs.count};
  wf_array outputs;
  wf_checkpoint(run_to_tuple, &call, inputs.items, inputs.count, &outputs, 1);
  restore_inputs(&call, inputs);
  return unpack(outputs);
}

FUNCTION(gradients_of, (function, inputs), gradients_of(OBJECT(function), ARRAYS(inputs)))
FUNCTION(pull_back, (function, inputs, cotangents),
         pull_back(OBJECT(function), ARRAYS(inputs), ARRAYS(cotangents)))
FUNCTION(push_forward, (function, inputs, tangents),
         push_forward(OBJECT(function), ARRAYS(inputs), ARRAYS(tangents)))
FUNCTION(call_checkpointed, (function, inputs), call_checkpointed(OBJECT(function), ARRAYS(inputs)))

// wf_vmap must be told how many outputs there are, so the function is traced first, and mapped
// later.
typedef struct traced_graph {
  task call;
  wf_array outputs;  // a retained tuple
} traced_graph;

static void trace(const wf_array *inputs, wf_array *unused, void *context) {
  (void)unused;
  traced_graph *graph = context;
  graph->outputs = wf_retain(run_task(inputs, &graph->call));
}

static void rebuild(const wf_array *inputs, wf_array *results, void *context) {
  const traced_graph *graph = context;
  size_t input_count, count;
  const wf_array *stand_ins = wf_tuple_items(graph->call.traced, &input_count);
  const wf_array *outputs = wf_tuple_items(graph->outputs, &count);
  wf_rebuild(stand_ins, inputs, input_count, outputs, results, count);
}

static PyObject *map_traced(traced_graph *graph, arrays inputs, wf_ints in_axes,
                            PyObject *get_out_axes) {
  OWNED *axes = PyObject_CallNoArgs(get_out_axes);
  argument out_axes;
  short_list room;
  size_t count;
  wf_tuple_items(graph->outputs, &count);
  if (!axes || !convert_argument(KIND_INTS, axes, &out_axes, &room)) return NULL;
  arrays results = new_arrays(count);
  if (!results.items || wf_vmap(rebuild, graph, inputs.items, inputs.count, results.items, count,
                                .in_axes = in_axes, .out_axes = out_axes.ints))
    return raise_failure();
  return new_list(results);
}

static PyObject *call_mapped(PyObject *function, arrays inputs, wf_ints in_axes,
                             PyObject *get_out_axes) {
  traced_graph graph = {.call = {function, .input_count = inputs.count}};
  bool failed = wf_vmap(trace, &graph, inputs.items, inputs.count, NULL, 0, .in_axes = in_axes) ||
                wf_check(graph.outputs);
  PyObject *results = failed ? raise_failure() : map_traced(&graph, inputs, in_axes, get_out_axes);
  end_task(&graph.call);
  wf_release(graph.outputs);
  return results;
}

FUNCTION(call_mapped, (function, inputs, in_axes, get_out_axes),
         call_mapped(OBJECT(function), ARRAYS(inputs), INTS(in_axes), OBJECT(get_out_axes)))
