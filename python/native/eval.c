// Evaluating the arrays in trees of lists, tuples and dictionaries.
#include "binding.h"

static bool are_ready(const wf_array *list, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!wf_is_ready(list[i])) return false;
  }
  return true;
}

// Between two waits, Python's signal handlers run. If one raises, the work goes on unawaited.
bool evaluate(const wf_array *list, size_t count) {
  if (are_ready(list, count)) return !wf_eval(list, count) || raise_failure();
  for (bool is_done = false; !is_done;) {
    if (WITHOUT_GIL(wf_eval_within(list, count, 0.1, &is_done))) return raise_failure();
    if (PyErr_CheckSignals()) return false;
  }
  return true;
}

static bool collect(PyObject *tree, PyObject *found) {
  if (is_array(tree)) return PyList_Append(found, tree) == 0;
  bool is_list = PyList_Check(tree), is_dict = PyDict_Check(tree);
  if (!is_list && !is_dict && !PyTuple_Check(tree)) return true;
  if (Py_EnterRecursiveCall(" while looking for arrays")) return false;
  bool ok = true;
  PyObject *value;
  if (is_dict) {
    for (Py_ssize_t at = 0; ok && PyDict_Next(tree, &at, NULL, &value);) ok = collect(value, found);
  } else {
    for (Py_ssize_t i = 0; ok && i < Py_SIZE(tree); i++)
      ok = collect(is_list ? PyList_GetItem(tree, i) : PyTuple_GetItem(tree, i), found);
  }
  Py_LeaveRecursiveCall();
  return ok;
}

static PyObject *arrays_in(PyObject *tree) {
  OWNED *found = PyList_New(0);
  return found && (!tree || collect(tree, found)) ? Py_NewRef(found) : NULL;
}

FUNCTION(arrays_in, (tree), arrays_in(OBJECT(tree)))

static PyObject *evaluate_tree(PyObject *tree, bool waits) {
  OWNED *found = arrays_in(tree);
  argument targets;
  short_list room;
  if (!found || !convert_argument(KIND_ARRAYS, found, &targets, &room)) return NULL;
  if (!waits)
    return none_unless(WITHOUT_GIL(wf_async_eval(targets.list.items, targets.list.count)));
  return evaluate(targets.list.items, targets.list.count) ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(evaluate, (tree, waits), evaluate_tree(OBJECT(tree), FLAG(waits)))

// What tells one of a compiled function's traces from another, as bytes.
static PyObject *describe(arrays list) {
  int64_t *words = PyMem_Malloc((list.count * (WF_MAX_NDIM + 1) + 1) * sizeof *words),
          *next = words;
  if (!words) return PyErr_NoMemory();
  for (size_t i = 0; i < list.count; i++) {
    wf_ints shape = wf_shape(list.items[i]);
    *next++ = -(int64_t)wf_dtype_of(list.items[i]);
    for (size_t axis = 0; axis < shape.count; axis++) *next++ = shape.items[axis];
  }
  PyObject *bytes = PyBytes_FromStringAndSize((char *)words, (char *)next - (char *)words);
  PyMem_Free(words);
  return bytes;
}

FUNCTION(describe, (arrays), describe(ARRAYS(arrays)))
