// Functions with derivative and vmap rules of their own.
#include "callback.h"

// One call of such a function. It lives for as long as a rule may run.
typedef struct custom_call {
  deferred base;
  PyObject *rules;  // has the methods vjp, jvp and vmap, over lists of arrays
  size_t input_count;
  arrays outputs;  // its items are borrowed while the call is being made
} custom_call;

static void free_call(deferred *item) {
  Py_DECREF(((custom_call *)item)->rules);
  free(item);
}

static void give_outputs(const wf_array *inputs, wf_array *outputs, void *context) {
  (void)inputs;
  const custom_call *call = context;
  for (size_t i = 0; i < call->outputs.count; i++) outputs[i] = call->outputs.items[i];
}

// Takes `third`, which is NULL after an exception.
static wf_array apply_rule(const custom_call *call, const char *name, const wf_array *inputs,
                           const wf_array *outputs, PyObject *third) {
  OWNED *taken = third;
  OWNED *first = new_list(borrowed(inputs, call->input_count));
  OWNED *second = new_list(borrowed(outputs, outputs ? call->outputs.count : 0));
  return pack(first && second && taken
                  ? PyObject_CallMethod(call->rules, name, "OOO", first, second, taken)
                  : NULL);
}

static void vjp_rule(const wf_array *inputs, const wf_array *outputs, const wf_array *cotangents,
                     wf_array *gradients, void *context) {
  const custom_call *call = context;
  PyObject *given = new_list(borrowed(cotangents, call->outputs.count));
  spread(apply_rule(call, "vjp", inputs, outputs, given), gradients, call->input_count);
}

static void jvp_rule(const wf_array *inputs, const wf_array *outputs, const wf_array *tangents,
                     wf_array *output_tangents, void *context) {
  const custom_call *call = context;
  PyObject *given = new_list(borrowed(tangents, call->input_count));
  spread(apply_rule(call, "jvp", inputs, outputs, given), output_tangents, call->outputs.count);
}

static void vmap_rule(const wf_array *inputs, const bool *mapped, wf_array *outputs,
                      void *context) {
  const custom_call *call = context;
  PyObject *flags = PyErr_Occurred() ? NULL
                                     : PyBytes_FromStringAndSize((const char *)mapped,
                                                                 (Py_ssize_t)call->input_count);
  spread(apply_rule(call, "vmap", inputs, NULL, flags), outputs, call->outputs.count);
}

// The function has run already, since Weft needs to be told how many outputs it has.
static PyObject *attach_rules(arrays inputs, arrays outputs, PyObject *rules, bool has_vjp,
                              bool has_jvp, bool has_vmap) {
  arrays results = new_arrays(outputs.count);
  custom_call *call = results.items ? malloc(sizeof *call) : NULL;
  if (!call) return PyErr_NoMemory();
  *call = (custom_call){{free_call, NULL}, Py_NewRef(rules), inputs.count, outputs};
  wf_custom_function custom = {.size = sizeof custom,
                               .function = give_outputs,
                               .vjp = has_vjp ? vjp_rule : NULL,
                               .jvp = has_jvp ? jvp_rule : NULL,
                               .vmap = has_vmap ? vmap_rule : NULL,
                               .context = call,
                               .release = release_later};
  wf_custom_call(&custom, inputs.items, inputs.count, results.items, results.count);
  return new_list(results);
}

FUNCTION(attach_rules, (inputs, outputs, rules, vjp, jvp, vmap),
         attach_rules(ARRAYS(inputs), ARRAYS(outputs), OBJECT(rules), FLAG(vjp), FLAG(jvp),
                      FLAG(vmap)))
