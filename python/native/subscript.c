// a[index], a[index] = values, and the updates behind a.at[index].
#include "binding.h"

// An index may add as many axes as it takes, and have an ellipsis.
enum { MAX_SUBSCRIPTS = 2 * WF_MAX_NDIM + 1 };

static bool read_range(PyObject *slice, wf_subscript *into) {
  Py_ssize_t start, stop, step;
  if (PySlice_Unpack(slice, &start, &stop, &step)) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) return false;
    return REFUSE(PyExc_ValueError, "the bounds of a slice must be integers or None");
  }
  // The least integer lies before the start of any axis, but Weft reads it as no bound.
  *into = WF_RANGE(start + (start == WF_OPEN), stop + (stop == WF_OPEN), step);
  return true;
}

static bool read_indices(PyObject *object, wf_subscript *into) {
  bool is_list = PyList_Check(object) || PyTuple_Check(object);
  wf_array indices = is_list ? array_of(object, WF_NO_DTYPE) : operand_of(object);
  if (PyErr_Occurred()) return false;
  if (!indices || PyBool_Check(object))
    return REFUSE(PyExc_ValueError, "an array cannot be indexed by %R", Py_TYPE(object));
  if (is_list && !wf_size(indices)) indices = wf_astype(indices, WF_INT32);
  *into = wf_array_subscript(indices);
  return true;
}

static bool read_subscript(PyObject *object, wf_subscript *into) {
  if (PySlice_Check(object)) return read_range(object, into);
  if (object == Py_None || object == Py_Ellipsis) {
    *into = object == Py_None ? WF_NEW_AXIS : WF_ELLIPSIS;
    return true;
  }
  bool is_integer =
      PyLong_CheckExact(object) || (!is_array(object) && !PyBool_Check(object) &&
                                    PyIndex_Check(object) && !PySequence_Check(object));
  if (!is_integer) return read_indices(object, into);
  *into = wf_integer_subscript(PyNumber_AsSsize_t(object, NULL));
  return into->start != -1 || !PyErr_Occurred();
}

// With no items after raising.
static wf_subscripts read_index(PyObject *index, wf_subscript room[MAX_SUBSCRIPTS]) {
  if (!PyTuple_Check(index)) return (wf_subscripts){read_subscript(index, room) ? room : NULL, 1};
  size_t count = (size_t)PyTuple_Size(index);
  bool is_read = count <= MAX_SUBSCRIPTS ||
                 REFUSE(PyExc_ValueError, "an index has %zu parts, which is too many", count);
  for (size_t i = 0; is_read && i < count; i++)
    is_read = read_subscript(PyTuple_GetItem(index, (Py_ssize_t)i), &room[i]);
  return (wf_subscripts){is_read ? room : NULL, count};
}

static bool is_mask(const wf_subscript *subscript) {
  return subscript->kind == WF_SUBSCRIPT_ARRAY && wf_dtype_of(subscript->array) == WF_BOOL;
}

static bool has_mask(wf_subscripts at) {
  for (size_t i = 0; i < at.count; i++) {
    if (is_mask(&at.items[i])) return true;
  }
  return false;
}

static PyObject *get(PyObject *self, PyObject *index) {
  WF_SCOPE;
  wf_subscript room[MAX_SUBSCRIPTS];
  wf_subscripts at = follow_default_device() ? read_index(index, room) : (wf_subscripts){0};
  if (!at.items) return NULL;
  if (!has_mask(at)) return new_array(wf_index(handle_of(self), at));
  wf_array a = hold(self);
  return new_array(WITHOUT_GIL(wf_index(a, at)));  // a mask is evaluated
}

static wf_array updated(wf_array a, PyObject *index, wf_array values, wf_update_op op) {
  wf_subscript room[MAX_SUBSCRIPTS];
  wf_subscripts at = read_index(index, room);
  if (!at.items) return NULL;
  if (!has_mask(at)) return wf_index_update(a, at, values, .op = op);
  // As in MLX, there may be more values than a lone mask has places for.
  if (at.count == 1 && op == WF_UPDATE_ASSIGN) return wf_masked_scatter(a, room[0].array, values);
  return WITHOUT_GIL(wf_index_update(a, at, values, .op = op));
}

static int set(PyObject *self, PyObject *index, PyObject *value) {
  if (!value) {
    PyErr_SetString(PyExc_TypeError, "the elements of an array cannot be deleted");
    return -1;
  }
  WF_SCOPE;
  wf_array values = follow_default_device() ? operand_of(value) : NULL;
  wf_dtype dtype = wf_dtype_of(handle_of(self));
  if (!PyErr_Occurred()) values = values ? bound_for(dtype, value, values) : array_of(value, dtype);
  return values && assign_handle(self, updated(hold(self), index, values, WF_UPDATE_ASSIGN)) ? 0
                                                                                             : -1;
}

OP(index_update, (a, index, values, op),
   updated(ARRAY(a), OBJECT(index), BOUND_FOR(wf_dtype_of(ARRAY(a)), values),
           CHOICE(op, "assign", "add", "multiply", "maximum", "minimum")))

static Py_ssize_t length(PyObject *self) {
  wf_ints shape = wf_shape(handle_of(self));
  if (shape.count) return (Py_ssize_t)shape.items[0];
  if (is_sound(self)) PyErr_SetString(PyExc_TypeError, "an array with no axes has no length");
  return -1;
}

// With this slot an array is a sequence, to reversed() for one.
static PyObject *get_row(PyObject *self, Py_ssize_t row) {
  OWNED *index = PyLong_FromSsize_t(row);
  return index ? get(self, index) : NULL;
}

const PyType_Slot subscript_slots[] = {{Py_mp_subscript, get}, {Py_mp_ass_subscript, set},
                                       {Py_mp_length, length}, {Py_sq_length, length},
                                       {Py_sq_item, get_row},  {0}};
