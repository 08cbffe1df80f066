// Finding and replacing the arrays in trees of lists, tuples and dictionaries. A model has
// hundreds, and each step of training walks them several times.
#include "binding.h"

PyObject *hole;

typedef struct walk {
  PyObject *arrays;
  PyObject *outline;  // all else that there is to the tree, as a flat list; NULL if not wanted
  bool is_state;      // only the paths to arrays count, and anything may lie beside them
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

// Takes `key`, as `note` does.
static bool visit_in_state(walk *found, PyObject *key, PyObject *item) {
  Py_ssize_t noted = Py_SIZE(found->outline), array_count = Py_SIZE(found->arrays);
  if (!note(found, key) || !visit(found, item)) return false;
  return Py_SIZE(found->arrays) > array_count ||
         PyList_SetSlice(found->outline, noted, Py_SIZE(found->outline), NULL) == 0;
}

static bool visit_items(walk *found, PyObject *tree) {
  PyObject *key, *value;
  bool ok = true, is_dict = PyDict_Check(tree), is_list = PyList_Check(tree);
  for (Py_ssize_t at = 0; ok && is_dict && PyDict_Next(tree, &at, &key, &value);) {
    ok = found->is_state ? visit_in_state(found, Py_NewRef(key), value)
                         : (!found->outline || note(found, Py_NewRef(key))) && visit(found, value);
  }
  for (Py_ssize_t i = 0; ok && !is_dict && i < Py_SIZE(tree); i++) {
    value = is_list ? PyList_GetItem(tree, i) : PyTuple_GetItem(tree, i);
    ok =
        found->is_state ? visit_in_state(found, PyLong_FromSsize_t(i), value) : visit(found, value);
  }
  return ok;
}

static bool visit(walk *found, PyObject *tree) {
  if (is_array(tree))
    return PyList_Append(found->arrays, tree) == 0 &&
           (!found->outline || note(found, dtype_and_shape(tree)));
  if (!PyTuple_Check(tree) && !PyList_Check(tree) && !PyDict_Check(tree))
    return !found->outline || found->is_state || note_constant(found, tree);
  if (Py_EnterRecursiveCall(" while looking for arrays")) return false;
  bool ok = (!found->outline || note(found, Py_NewRef((PyObject *)Py_TYPE(tree)))) &&
            visit_items(found, tree) && (!found->outline || note(found, Py_NewRef(Py_Ellipsis)));
  Py_LeaveRecursiveCall();
  return ok;
}

PyObject *arrays_in(PyObject *tree) {
  OWNED *found = PyList_New(0);
  return found && visit(&(walk){.arrays = found}, tree) ? Py_NewRef(found) : NULL;
}

static PyObject *survey_call(PyObject *args, PyObject *kwargs, PyObject *state) {
  OWNED *found = PyList_New(0);
  OWNED *outline = PyList_New(0);
  walk given = {found, outline, .is_state = false}, held = {found, outline, .is_state = true};
  if (!found || !outline || !visit(&given, args) || !visit_items(&given, kwargs) ||
      !visit(&held, state))
    return NULL;
  OWNED *key = PyList_AsTuple(outline);
  return key ? PyTuple_Pack(2, found, key) : NULL;
}

FUNCTION(arrays_in, (tree), arrays_in(OBJECT(tree)))
FUNCTION(survey_call, (args, kwargs, state),
         survey_call(OBJECT(args), OBJECT(kwargs), OBJECT(state)))

typedef struct refill {
  PyObject *source;       // an iterator over what takes the places of arrays, and of holes
  bool in_place;          // lists and dictionaries are changed, and not copied
  const char *complaint;  // raised for any other leaf; NULL lets it stay
} refill;

static PyObject *refilled(const refill *how, PyObject *tree);

// The container may let go of the item meanwhile.
static PyObject *refilled_item(const refill *how, PyObject *item) {
  OWNED *held = Py_NewRef(item);
  return refilled(how, held);
}

static PyObject *refilled_dict(const refill *how, PyObject *tree) {
  OWNED *made = how->in_place ? Py_NewRef(tree) : PyDict_New();
  PyObject *key, *value;
  for (Py_ssize_t at = 0; made && PyDict_Next(tree, &at, &key, &value);) {
    OWNED *held_key = Py_NewRef(key);
    OWNED *item = refilled_item(how, value);
    if (!item || PyDict_SetItem(made, held_key, item)) return NULL;
  }
  return Py_XNewRef(made);
}

static PyObject *refilled_sequence(const refill *how, PyObject *tree) {
  bool is_list = PyList_Check(tree), is_changed = false;
  OWNED *made = is_list && how->in_place ? Py_NewRef(tree) : PySequence_List(tree);
  for (Py_ssize_t i = 0; made && i < Py_SIZE(made); i++) {
    PyObject *old = PyList_GetItem(made, i), *item = refilled_item(how, old);
    is_changed |= item != old;
    if (!item || PyList_SetItem(made, i, item)) return NULL;
  }
  if (!made || is_list) return Py_XNewRef(made);
  if (!is_changed) return Py_NewRef(tree);
  bool is_named = !PyTuple_CheckExact(tree) && PyObject_HasAttrString(tree, "_make");
  return is_named ? PyObject_CallMethod(tree, "_make", "(O)", made) : PyList_AsTuple(made);
}

static PyObject *refilled(const refill *how, PyObject *tree) {
  if (is_array(tree) || tree == hole) {
    PyObject *next = PyIter_Next(how->source);
    return next || PyErr_Occurred()
               ? next
               : PyErr_Format(PyExc_ValueError, "a tree has more arrays than it had");
  }
  if (!PyTuple_Check(tree) && !PyList_Check(tree) && !PyDict_Check(tree))
    return how->complaint
               ? PyErr_Format(PyExc_ValueError, "%s, not %R", how->complaint, Py_TYPE(tree))
               : Py_NewRef(tree);
  if (Py_EnterRecursiveCall(" while replacing arrays")) return NULL;
  PyObject *made = PyDict_Check(tree) ? refilled_dict(how, tree) : refilled_sequence(how, tree);
  Py_LeaveRecursiveCall();
  return made;
}

static PyObject *refill_tree(PyObject *tree, PyObject *leaves, bool in_place,
                             const char *complaint) {
  OWNED *source = PyObject_GetIter(leaves);
  return source ? refilled(&(refill){source, in_place, complaint}, tree) : NULL;
}

FUNCTION(filled, (tree, leaves, in_place, complaint),
         refill_tree(OBJECT(tree), OBJECT(leaves), FLAG(in_place), TEXT(complaint)))
