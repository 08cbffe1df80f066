// Compiled functions, their files, and pictures of graphs.
//
// A capsule holds traces but no Python function, so it is part of no cycle. Each call says which
// function to trace.
#include "callback.h"

static const char CAPSULE[] = "weft.compiled";

static _Thread_local task *to_trace;

// A file holds no tuples, so a signature to be saved has a count of outputs.
static void trace(const wf_array *inputs, wf_array *outputs, void *unused) {
  (void)unused;
  (to_trace->output_count ? run_to_outputs : run_to_tuple)(inputs, outputs, to_trace);
}

#define TRACING(call, ...)            \
  ({                                  \
    task *outer = to_trace;           \
    to_trace = (call);                \
    wf_status traced = (__VA_ARGS__); \
    to_trace = outer;                 \
    traced;                           \
  })

static void free_compiled(PyObject *capsule) {
  wf_compiled_free(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *new_capsule(wf_compiled *compiled) {
  PyObject *capsule = compiled ? PyCapsule_New(compiled, CAPSULE, free_compiled) : raise_failure();
  if (!capsule) wf_compiled_free(compiled);
  return capsule;
}

#define TRACES ((wf_compiled *)PyCapsule_GetPointer(OBJECT(traces), CAPSULE))

static PyObject *call_compiled(wf_compiled *compiled, PyObject *function, arrays inputs) {
  TASK call = {function, .input_count = inputs.count};
  wf_array outputs;
  TRACING(&call, wf_compiled_call(compiled, inputs.items, inputs.count, &outputs, 1));
  return unpack(outputs);
}

FUNCTION(new_traces, (_), new_capsule(wf_compile(trace, NULL)))
FUNCTION(call_compiled, (traces, function, inputs),
         call_compiled(TRACES, OBJECT(function), ARRAYS(inputs)))

// One for each input, of which an empty one is positional.
static const char **names_in(PyObject *names, size_t count) {
  const char **texts = scratch(count, sizeof *texts);
  for (size_t i = 0; texts && i < count; i++) {
    if (!(texts[i] = text_in(PyTuple_GetItem(names, (Py_ssize_t)i)))) return NULL;
  }
  return texts;
}

static wf_status add_signature(wf_compiled *compiled, PyObject *function, arrays inputs,
                               PyObject *names, size_t output_count, bool shapeless) {
  TASK call = {function, inputs.count, .output_count = output_count};
  const char **texts = names_in(names, inputs.count);
  if (!texts) return WF_VALUE_ERROR;
  return TRACING(&call,
                 wf_compiled_add_signature(compiled, inputs.items, inputs.count, output_count,
                                           .names = texts, .shapeless = shapeless));
}

static wf_status save_compiled(const char *path, wf_compiled *compiled, const char *metadata) {
  wf_dict *facts = wf_dict_new();
  wf_status failure = metadata ? wf_dict_set_metadata(facts, "metadata", metadata) : WF_OK;
  if (!failure) failure = wf_compiled_save(compiled, path, facts);
  wf_dict_free(facts);
  return failure;
}

static PyObject *metadata_of(const wf_compiled *compiled) {
  const char *text = wf_dict_get_metadata(wf_compiled_metadata(compiled), "metadata");
  return PyUnicode_FromString(text ? text : "");
}

static PyObject *call_loaded(wf_compiled *compiled, arrays inputs, PyObject *names) {
  size_t index;
  wf_signature signature = {.size = sizeof signature};
  const char **texts = names_in(names, inputs.count);
  if (!texts ||
      wf_compiled_find_signature(compiled, inputs.items, inputs.count, &index, .names = texts) ||
      wf_compiled_get_signature(compiled, index, &signature)) {
    return raise_failure();
  }
  arrays outputs = new_arrays(signature.output_count);
  wf_compiled_call(compiled, inputs.items, inputs.count, outputs.items, outputs.count,
                   .names = texts);
  return new_list(outputs);
}

ACTION(add_signature, (traces, function, inputs, names, output_count, shapeless),
       add_signature(TRACES, OBJECT(function), ARRAYS(inputs), OBJECT(names),
                     (size_t)POSITIVE(output_count), FLAG(shapeless)))
ACTION(save_traces, (path, traces, metadata), save_compiled(TEXT(path), TRACES, TEXT(metadata)))
FUNCTION(load_traces, (path), new_capsule(WITHOUT_GIL(wf_compiled_load(TEXT(path)))))
FUNCTION(metadata_of, (traces), metadata_of(TRACES))
FUNCTION(call_loaded, (traces, inputs, names), call_loaded(TRACES, ARRAYS(inputs), OBJECT(names)))

static PyObject *format_graph(arrays outputs, PyObject *named) {
  wf_dict *names = dict_of(named, NULL);
  char *text = names ? wf_format_graph(outputs.items, outputs.count, .names = names) : NULL;
  PyObject *made = text ? PyUnicode_FromString(text) : raise_failure();
  free(text);
  wf_dict_free(names);
  return made;
}

FUNCTION(format_graph, (outputs, named), format_graph(ARRAYS(outputs), OBJECT(named)))
