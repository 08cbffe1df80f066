// Converting Python's arguments to C, by the kinds that their annotations name.
#include "binding.h"

static bool read_integer(PyObject *object, int64_t *integer) {
  *integer = PyLong_AsLongLong(object);
  return *integer != -1 || !PyErr_Occurred();
}

// Makes the list of `into` hold `count` items, and gives their memory.
static void *make_room(argument_kind kind, size_t count, argument *into, short_list *room) {
  void *items = count <= WF_MAX_NDIM ? room : scratch(count, sizeof(int64_t));
  if (kind == KIND_INTS) {
    into->ints = (wf_ints){items, count};
  } else {
    into->list = (arrays){items, count};
  }
  return items;
}

static bool read_item(argument_kind kind, PyObject *object, void *items, size_t at) {
  if (kind == KIND_INTS) return read_integer(object, (int64_t *)items + at);
  return is_array(object) && (((wf_array *)items)[at] = hold(object));
}

static bool read_sequence(argument_kind kind, PyObject *object, argument *into, short_list *room) {
  if (PyUnicode_Check(object) || PyBytes_Check(object)) return false;
  // A tuple cannot change while an item's __index__ runs.
  OWNED *tuple = PySequence_Check(object) ? PySequence_Tuple(object) : NULL;
  size_t count = tuple ? (size_t)PyTuple_Size(tuple) : 0;
  void *items = tuple ? make_room(kind, count, into, room) : NULL;
  for (size_t i = 0; items && i < count; i++) {
    if (!read_item(kind, PyTuple_GetItem(tuple, (Py_ssize_t)i), items, i)) return false;
  }
  return items != NULL;
}

// One integer counts as a list of one.
static bool read_integers(PyObject *object, argument *into, short_list *room) {
  if (!PyTuple_CheckExact(object) && PyIndex_Check(object)) {
    into->integer = read_integer(object, make_room(KIND_INTS, 1, into, room));
    if (into->integer) return true;
    // An array of any rank has an __index__.
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) return false;
    PyErr_Clear();
  }
  return read_sequence(KIND_INTS, object, into, room);
}

const char *text_in(PyObject *object) {
  if (!object) return NULL;
  bool is_bytes = PyBytes_Check(object);
  if (!is_bytes && !PyUnicode_Check(object)) {
    PyErr_Format(PyExc_TypeError, "%R is not a string", object);
    return NULL;
  }
  Py_ssize_t length = Py_SIZE(object);
  const char *text = is_bytes ? PyBytes_AsString(object) : PyUnicode_AsUTF8AndSize(object, &length);
  if (!text || strlen(text) == (size_t)length) return text;
  PyErr_Format(PyExc_ValueError, "%R has a null character in it", object);
  return NULL;
}

bool convert_argument(argument_kind kind, PyObject *object, argument *into, short_list *room) {
  into->object = object;
  switch (kind) {
  case KIND_ARRAY: return is_array(object) && (into->array = hold(object));
  case KIND_OPERAND: return (into->array = operand_of(object)) != NULL;
  case KIND_ARRAYS: return read_sequence(kind, object, into, room);
  case KIND_INT: return read_integer(object, &into->integer);
  case KIND_INTS: return read_integers(object, into, room);
  case KIND_FLAG:
    if (object == Py_False) return true;
    return PyNumber_Check(object) && (into->integer = PyObject_IsTrue(object)) >= 0;
  case KIND_REAL:
    into->real = PyLong_CheckExact(object) ? PyLong_AsDouble(object) : PyFloat_AsDouble(object);
    return into->real != -1 || !PyErr_Occurred();
  case KIND_DTYPE: return (into->integer = dtype_in(object)) != WF_NO_DTYPE;
  case KIND_TEXT: return (into->text = text_in(object)) != NULL;
  default: return true;
  }
}

bool convert_items(argument_kind kind, PyObject *const *items, size_t count, argument *into,
                   short_list *room) {
  // Both a.reshape(2, 3) and a.reshape((2, 3)).
  if (kind == KIND_INTS && count == 1) return convert_argument(kind, items[0], into, room);
  void *converted = make_room(kind, count, into, room);
  for (size_t i = 0; converted && i < count; i++) {
    if (!read_item(kind, items[i], converted, i)) return false;
  }
  if (count) into->object = items[0];
  return converted != NULL;
}

int small_integer(const argument *given, const char *name) {
  if (given->integer == (int)given->integer) return (int)given->integer;
  PyErr_Format(PyExc_ValueError, "%s is %lld, which is out of range", name,
               (long long)given->integer);
  return 0;
}

int positive_integer(const argument *given, const char *name) {
  if (!given->object || given->integer > 0) return small_integer(given, name);
  PyErr_Format(PyExc_ValueError, "%s is %lld, but must be positive", name,
               (long long)given->integer);
  return 0;
}

int choose(const char *text, const char *name, const char *const *choices) {
  char listed[256] = "";
  for (int i = 0; choices[i]; i++) {
    if (!text || strcmp(text, choices[i]) == 0) return i;
  }
  for (size_t i = 0, length = 0; choices[i]; i++, length = strlen(listed))
    snprintf(listed + length, sizeof listed - length, "%s'%s'", i ? ", " : "", choices[i]);
  PyErr_Format(PyExc_ValueError, "%s is '%s', but must be one of %s", name, text, listed);
  return 0;
}
