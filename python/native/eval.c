// Evaluating arrays while other threads and signal handlers run.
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
