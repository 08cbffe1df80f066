// The array type: its life, its attributes, and its conversions to Python's numbers.
#include "binding.h"
// This needs Python.h before it.
#include <structmember.h>

PyTypeObject *array_type;
static wf_array blank;  // the error array that __new__ leaves in an object

bool is_sound(PyObject *array) {
  return handle_of(array) != blank || !wf_check(blank) || raise_failure();
}

PyObject *new_array(wf_array a) {
  if (wf_check(a)) return raise_failure();
  array_object *made = PyObject_New(array_object, array_type);
  if (!made) return NULL;
  made->handle = wf_retain(a);
  made->weak_references = NULL;
  return (PyObject *)made;
}

PyObject *new_list(arrays list) {
  PyObject *made = PyErr_Occurred() ? NULL : PyList_New((Py_ssize_t)list.count);
  for (size_t i = 0; made && i < list.count; i++) {
    PyObject *item = new_array(list.items[i]);
    if (!item || PyList_SetItem(made, (Py_ssize_t)i, item)) Py_CLEAR(made);
  }
  return made;
}

PyObject *new_tuple(arrays list) {
  OWNED *items = new_list(list);
  return items ? PyList_AsTuple(items) : NULL;
}

PyObject *new_int_tuple(wf_ints ints) {
  PyObject *made = PyTuple_New((Py_ssize_t)ints.count);
  for (size_t i = 0; made && i < ints.count; i++) {
    PyObject *item = PyLong_FromLongLong(ints.items[i]);
    if (!item || PyTuple_SetItem(made, (Py_ssize_t)i, item)) Py_CLEAR(made);
  }
  return made;
}

bool assign_handle(PyObject *array, wf_array a) {
  if (PyErr_Occurred() || wf_check(a)) return raise_failure();
  wf_array old = handle_of(array);
  ((array_object *)array)->handle = wf_retain(a);
  wf_release(old);
  return true;
}

static PyObject *allocate(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  array_object *made = (array_object *)PyType_GenericNew(type, arguments, keywords);
  if (made) made->handle = wf_retain(blank);
  return (PyObject *)made;
}

static int initialise(PyObject *self, PyObject *arguments, PyObject *keywords) {
  static char *names[] = {"val", "dtype", NULL};
  PyObject *value, *dtype = Py_None;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:array", names, &value, &dtype))
    return -1;
  if (value == Py_None || (dtype != Py_None && !dtype_in(dtype))) {
    PyErr_Format(
        PyExc_TypeError,
        value == Py_None ? "array() needs a value, not None" : "array() needs a Dtype, not %R",
        dtype);
    return -1;
  }
  WF_SCOPE;
  return follow_default_device() && assign_handle(self, array_of(value, dtype_in(dtype))) ? 0 : -1;
}

static void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  if (((array_object *)self)->weak_references) PyObject_ClearWeakRefs(self);
  wf_release(handle_of(self));
  (type == array_type ? PyObject_Free : (freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
  release_deferred();
}

// == compares elements, so an array is a key only as itself.
static Py_hash_t hash(PyObject *self) { return (Py_hash_t)((uintptr_t)self >> 4); }

#define GETTER(name, value)                                                            \
  static PyObject *get_##name(PyObject *self, __attribute__((unused)) void *closure) { \
    wf_array a = handle_of(self);                                                      \
    return is_sound(self) ? value : NULL;                                              \
  }

static PyObject *apply(wf_array (*op)(wf_array), wf_array a) {
  WF_SCOPE;
  wf_autorelease(wf_retain(a));
  return follow_default_device() ? new_array(op(a)) : NULL;
}

static wf_array reverse_axes(wf_array a) { return wf_transpose(a); }

static wf_array transpose_matrices(wf_array a) { return wf_swapaxes(a, -1, -2); }

GETTER(shape, new_int_tuple(wf_shape(a)))
GETTER(ndim, PyLong_FromLong(wf_ndim(a)))
GETTER(size, PyLong_FromLongLong(wf_size(a)))
GETTER(dtype, Py_NewRef(dtype_object(wf_dtype_of(a))))
GETTER(itemsize, PyLong_FromSize_t(wf_dtype_size(wf_dtype_of(a))))
GETTER(nbytes, PyLong_FromLongLong(wf_nbytes(a)))
GETTER(real, apply(wf_real, a))
GETTER(imag, apply(wf_imag, a))
GETTER(T, apply(reverse_axes, a))
GETTER(mT, apply(transpose_matrices, a))

static PyGetSetDef attributes[] = {
    {"shape", get_shape, NULL, "The length of each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"size", get_size, NULL, "The number of elements.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"itemsize", get_itemsize, NULL, "The bytes of one element.", NULL},
    {"nbytes", get_nbytes, NULL, "The bytes of all elements.", NULL},
    {"real", get_real, NULL, "The real parts.", NULL},
    {"imag", get_imag, NULL, "The imaginary parts.", NULL},
    {"T", get_T, NULL, "The array with its axes reversed.", NULL},
    {"mT", get_mT, NULL, "The array with its last two axes exchanged.", NULL},
    {0}};

static PyObject *as_int(PyObject *self) {
  OWNED *item = array_item(self, NULL);
  return item ? PyNumber_Long(item) : NULL;
}

static PyObject *as_float(PyObject *self) {
  OWNED *item = array_item(self, NULL);
  return item ? PyNumber_Float(item) : NULL;
}

static int as_bool(PyObject *self) {
  OWNED *item = array_item(self, NULL);
  return item ? PyObject_IsTrue(item) : -1;
}

static PyObject *as_index(PyObject *self) {
  wf_array a = handle_of(self);
  if (wf_ndim(a) == 0 && wf_dtype_is_integer(wf_dtype_of(a))) return array_item(self, NULL);
  return PyErr_Format(PyExc_TypeError, "only an integer array with no axes can be an index");
}

static PyMethodDef methods[] = {
    {"item", array_item, METH_NOARGS,
     "item($self, /)\n--\n\nEvaluates an array of one element, and gives that as a number."},
    {"tolist", array_tolist, METH_NOARGS,
     "tolist($self, /)\n--\n\nEvaluates the array, and gives it as nested lists of numbers."},
    {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(array_object, weak_references), READONLY, NULL},
    {0}};

static const PyType_Slot own_slots[] = {
    {Py_tp_doc,
     "array(val, dtype=None)\n--\n\n"
     "A lazy n-dimensional array, copied from a number, nested lists or another array."},
    {Py_tp_new, allocate},
    {Py_tp_init, initialise},
    {Py_tp_dealloc, deallocate},
    {Py_tp_hash, hash},
    {Py_tp_getset, attributes},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_nb_int, as_int},
    {Py_nb_float, as_float},
    {Py_nb_bool, as_bool},
    {Py_nb_index, as_index},
    {0}};

bool create_array_type(void) {
  const PyType_Slot *parts[] = {own_slots, operator_slots, subscript_slots, buffer_slots};
  PyType_Slot slots[Py_am_send + 1] = {0}, *next = slots;  // there are no more kinds of slot
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    for (const PyType_Slot *slot = parts[i]; slot->slot; slot++) *next++ = *slot;
  }
  WF_SCOPE;
  blank = wf_retain(wf_error_array(WF_TYPE_ERROR, "[array] its __init__ has not run"));
  PyType_Spec spec = {"weft.core.array", sizeof(array_object), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  array_type = (PyTypeObject *)PyType_FromSpec(&spec);
  return array_type != NULL;
}
