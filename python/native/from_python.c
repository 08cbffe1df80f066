// Arrays from Python's numbers and nested lists.
#include "native.h"

static wf_array weak_integer(PyObject *object) {
  int overflow;
  int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (!overflow) return wf_weak_int(value);
  uint64_t large = PyLong_AsUnsignedLongLong(object);
  if (!PyErr_Occurred()) return wf_weak_uint(large);
  PyErr_SetString(PyExc_ValueError, "an integer does not fit in 64 bits");
  return NULL;
}

// NULL, without raising, for what is no number.
static wf_array weak_number(PyObject *object) {
  if (PyFloat_Check(object)) return wf_weak_float(PyFloat_AsDouble(object));
  if (PyBool_Check(object)) return wf_weak_bool(object == Py_True);
  if (PyLong_Check(object)) return weak_integer(object);
  if (!PyComplex_Check(object)) return NULL;
  return wf_weak_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
}

// NULL, without raising, for what is no other library's array.
static wf_array foreign_array(PyObject *object, wf_dtype dtype) {
  if (PyObject_CheckBuffer(object)) {
    wf_array copy = copy_buffer(object, dtype);
    // NumPy lends no buffer of bfloat16, but such an array has other ways out.
    if (copy || !PyObject_HasAttrString((PyObject *)Py_TYPE(object), "__array__")) return copy;
    PyErr_Clear();
  }
  OWNED *request = PyTuple_Pack(2, object, dtype_object(dtype));
  OWNED *found = request ? call_python("weft.core._exchange", "copy_foreign", request) : NULL;
  return found && is_array(found) ? hold(found) : NULL;
}

wf_array operand_of(PyObject *object) {
  if (Py_IS_TYPE(object, array_type)) return hold(object);
  wf_array number = weak_number(object);
  if (number || PyErr_Occurred()) return number;
  if (is_array(object)) return hold(object);
  if (object == Py_None || PyBytes_Check(object)) return NULL;
  // NumPy's scalars are as weak as Python's.
  if (!PyObject_CheckBuffer(object) || !PyNumber_Check(object) || PySequence_Check(object))
    return foreign_array(object, WF_NO_DTYPE);
  OWNED *item = PyObject_CallMethod(object, "item", NULL);
  return item ? weak_number(item) : NULL;
}

static int category_of(wf_dtype dtype) {
  return dtype == WF_BOOL ? 0 : wf_dtype_is_integer(dtype) ? 1 : wf_dtype_is_float(dtype) ? 2 : 3;
}

wf_array beside(PyObject *object, wf_array operand, wf_array other) {
  if (Py_IS_TYPE(object, array_type) || !wf_ndim(operand) || is_array(object) ||
      !PyObject_CheckBuffer(object))
    return operand;
  wf_dtype dtype = wf_dtype_of(other);
  return category_of(dtype) < category_of(wf_dtype_of(operand)) ? operand
                                                                : wf_astype(operand, dtype);
}

static bool is_nested(PyObject *object) { return PyList_Check(object) || PyTuple_Check(object); }

// Borrowed.
static PyObject *item_at(PyObject *nested, int64_t at) {
  return PyList_Check(nested) ? PyList_GetItem(nested, at) : PyTuple_GetItem(nested, at);
}

static int64_t length_of(PyObject *nested) {
  return PyList_Check(nested) ? PyList_Size(nested) : PyTuple_Size(nested);
}

// Nested lists. Walking them runs no Python code, so they cannot change between two walks.
typedef struct nest {
  int64_t shape[WF_MAX_NDIM];
  size_t rank, count;
  wf_dtype dtype;  // the widest that a number needs
  bool has_others, is_ragged;
  char *next;  // where the next element goes
} nest;

static wf_dtype dtype_of_integer(PyObject *object) {
  int overflow;
  int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow > 0 ? WF_UINT64 : overflow || value != (int32_t)value ? WF_INT64 : WF_INT32;
}

static int rank_of(wf_dtype dtype) {
  static const int ranks[] = {[WF_BOOL] = 1,   [WF_INT32] = 2,   [WF_INT64] = 3,
                              [WF_UINT64] = 4, [WF_FLOAT32] = 5, [WF_COMPLEX64] = 6};
  return ranks[dtype];
}

static void survey(nest *found, PyObject *object, size_t depth) {
  if (is_nested(object)) {
    int64_t length = length_of(object);
    found->is_ragged |= depth == found->rank || length != found->shape[depth];
    for (int64_t i = 0; !found->is_ragged && i < length; i++)
      survey(found, item_at(object, i), depth + 1);
    return;
  }
  wf_dtype dtype = PyBool_Check(object)      ? WF_BOOL
                   : PyLong_Check(object)    ? dtype_of_integer(object)
                   : PyFloat_Check(object)   ? WF_FLOAT32
                   : PyComplex_Check(object) ? WF_COMPLEX64
                                             : WF_NO_DTYPE;
  if (rank_of(dtype) > rank_of(found->dtype)) found->dtype = dtype;
  found->has_others |= !dtype;
  found->is_ragged |= depth != found->rank;
  found->count++;
}

static double real_part(PyObject *number) {
  return PyLong_Check(number) ? PyLong_AsDouble(number) : PyComplex_RealAsDouble(number);
}

static void store(nest *found, PyObject *object) {
  if (is_nested(object)) {
    for (int64_t i = 0, length = length_of(object); i < length; i++)
      store(found, item_at(object, i));
    return;
  }
  void *to = found->next;
  found->next += wf_dtype_size(found->dtype);
  switch (found->dtype) {
  case WF_BOOL: *(bool *)to = object == Py_True; break;
  case WF_INT32: *(int32_t *)to = (int32_t)PyLong_AsLong(object); break;
  case WF_INT64: *(int64_t *)to = PyLong_AsLongLong(object); break;
  case WF_UINT64: *(uint64_t *)to = PyLong_AsUnsignedLongLong(object); break;
  case WF_FLOAT64: *(double *)to = real_part(object); break;
  case WF_FLOAT32: *(float *)to = (float)real_part(object); break;
  default:
    ((float *)to)[0] = (float)real_part(object);
    ((float *)to)[1] = PyComplex_Check(object) ? (float)PyComplex_ImagAsDouble(object) : 0;
  }
}

// The dtype to store numbers in, on their way to `wanted`.
static wf_dtype carrier(wf_dtype found, wf_dtype wanted) {
  if (found == WF_COMPLEX64 || !wanted) return found;
  if (wanted == WF_FLOAT64 || wanted == WF_COMPLEX64) return wanted;
  if (wf_dtype_is_float(wanted)) return WF_FLOAT32;
  return found == WF_FLOAT32 ? WF_FLOAT64 : found;
}

static wf_array from_numbers(nest *found, PyObject *object, wf_dtype dtype) {
  found->dtype = carrier(found->dtype ? found->dtype : WF_FLOAT32, dtype);
  char *data = found->next = PyMem_Calloc(found->count + 1, wf_dtype_size(found->dtype));
  if (!data) return (wf_array)PyErr_NoMemory();
  store(found, object);
  wf_array a = wf_from_data(data, found->count, found->dtype, (wf_ints){found->shape, found->rank});
  PyMem_Free(data);
  if (!PyErr_Occurred()) return dtype ? wf_astype(a, dtype) : a;
  PyErr_SetString(PyExc_ValueError, "no dtype holds all the integers of this list");
  return NULL;
}

static wf_array from_arrays(PyObject *object, wf_dtype dtype) {
  OWNED *items = PySequence_Tuple(object);
  arrays parts = items ? new_arrays((size_t)PyTuple_Size(items)) : (arrays){0};
  if (!parts.items || Py_EnterRecursiveCall(" while making an array")) return NULL;
  for (size_t i = 0; i < parts.count && !PyErr_Occurred(); i++)
    parts.items[i] = array_of(PyTuple_GetItem(items, (Py_ssize_t)i), dtype);
  Py_LeaveRecursiveCall();
  return PyErr_Occurred() ? NULL : wf_stack(parts.items, parts.count, 0);
}

static wf_array from_nested(PyObject *object, wf_dtype dtype) {
  nest found = {0};
  for (PyObject *first = object; first && is_nested(first);) {
    if (found.rank == WF_MAX_NDIM)
      return wf_error_array(WF_VALUE_ERROR, "[array] lists nest more than %d deep", WF_MAX_NDIM);
    found.shape[found.rank++] = length_of(first);
    first = length_of(first) ? item_at(first, 0) : NULL;
  }
  survey(&found, object, 0);
  if (found.has_others) return from_arrays(object, dtype);
  if (found.is_ragged)
    return wf_error_array(WF_VALUE_ERROR, "[array] the lists differ in length or in depth");
  return from_numbers(&found, object, dtype);
}

wf_array array_of(PyObject *object, wf_dtype dtype) {
  if (is_nested(object)) return from_nested(object, dtype);
  wf_array a = is_array(object) ? hold(object) : weak_number(object);
  if (a) return wf_astype(a, dtype ? dtype : wf_dtype_of(a));
  if (!PyErr_Occurred()) a = foreign_array(object, dtype);
  if (!a && !PyErr_Occurred())
    PyErr_Format(PyExc_ValueError, "an array cannot be made from %R", Py_TYPE(object));
  return a;
}
