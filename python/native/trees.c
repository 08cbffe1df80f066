// Walking trees of lists, tuples and dictionaries, for the uses that are too frequent for Python.
#include "binding.h"

typedef struct walk {
  PyObject *arrays;
  PyObject *outline;  // all else that there is to the tree, as a flat list; NULL if not wanted
} walk;

// Takes `token`, which is NULL after an exception.
static bool note(walk *found, PyObject *token) {
  OWNED *taken = token;
  return taken && PyList_Append(found->outline, taken) == 0;
}

static PyObject *dtype_and_shape(PyObject *array) {
  int64_t words[1 + WF_MAX_NDIM] = {wf_dtype_of(handle_of(array))};
  wf_ints shape = wf_shape(handle_of(array));
  for (size_t axis = 0; axis < shape.count; axis++) words[1 + axis] = shape.items[axis];
  return PyBytes_FromStringAndSize((char *)words, (Py_ssize_t)((1 + shape.count) * sizeof *words));
}

// Its type tells 1 from True. A float goes by its bits, so that -0.0 is not 0.0, and NaN is NaN.
static bool note_constant(walk *found, PyObject *leaf) {
  if (!note(found, Py_NewRef((PyObject *)Py_TYPE(leaf)))) return false;
  if (PyFloat_Check(leaf))
    return note(found, PyBytes_FromStringAndSize((char *)&(double){PyFloat_AsDouble(leaf)},
                                                 sizeof(double)));
  if (leaf == Py_None || PyLong_Check(leaf) || PyUnicode_Check(leaf) || dtype_in(leaf))
    return note(found, Py_NewRef(leaf));
  return REFUSE(PyExc_ValueError,
                "[compile] an argument holds arrays, numbers, strings or None, not %R",
                Py_TYPE(leaf));
}

static bool visit(walk *found, PyObject *tree);

static bool visit_items(walk *found, PyObject *tree) {
  PyObject *key, *value;
  bool ok = true, is_dict = PyDict_Check(tree), is_list = PyList_Check(tree);
  for (Py_ssize_t at = 0; ok && is_dict && PyDict_Next(tree, &at, &key, &value);)
    ok = (!found->outline || note(found, Py_NewRef(key))) && visit(found, value);
  for (Py_ssize_t i = 0; ok && !is_dict && i < Py_SIZE(tree); i++)
    ok = visit(found, is_list ? PyList_GetItem(tree, i) : PyTuple_GetItem(tree, i));
  return ok;
}

static bool visit(walk *found, PyObject *tree) {
  if (is_array(tree))
    return PyList_Append(found->arrays, tree) == 0 &&
           (!found->outline || note(found, dtype_and_shape(tree)));
  if (!PyTuple_Check(tree) && !PyList_Check(tree) && !PyDict_Check(tree))
    return !found->outline || note_constant(found, tree);
  if (Py_EnterRecursiveCall(" while looking for arrays")) return false;
  bool ok = (!found->outline || note(found, Py_NewRef((PyObject *)Py_TYPE(tree)))) &&
            visit_items(found, tree) && (!found->outline || note(found, Py_NewRef(Py_Ellipsis)));
  Py_LeaveRecursiveCall();
  return ok;
}

PyObject *arrays_in(PyObject *tree) {
  OWNED *found = PyList_New(0);
  return found && visit(&(walk){found, NULL}, tree) ? Py_NewRef(found) : NULL;
}

// State may hold anything beside its arrays.
static PyObject *survey_call(PyObject *args, PyObject *kwargs, PyObject *state) {
  OWNED *found = PyList_New(0);
  OWNED *outline = PyList_New(0);
  OWNED *held = state == Py_None ? Py_NewRef(state) : arrays_in(state);
  walk all = {found, outline};
  if (!found || !outline || !held || !visit(&all, args) || !visit_items(&all, kwargs) ||
      (held != Py_None && !visit(&all, held)))
    return NULL;
  OWNED *key = PyList_AsTuple(outline);
  return key ? PyTuple_Pack(2, found, key) : NULL;
}

FUNCTION(arrays_in, (tree), arrays_in(OBJECT(tree)))
FUNCTION(survey_call, (args, kwargs, state),
         survey_call(OBJECT(args), OBJECT(kwargs), OBJECT(state)))
