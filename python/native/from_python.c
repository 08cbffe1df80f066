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

// NumPy's arrays are sequences even with no axes, and its scalars are not.
static bool is_numpy_array(PyObject *object) {
  return object && !Py_IS_TYPE(object, array_type) && PyObject_CheckBuffer(object) &&
         PySequence_Check(object) && !is_array(object);
}

wf_array bound_for(wf_dtype dtype, PyObject *object, wf_array operand) {
  if (!is_numpy_array(object) || !dtype || PyErr_Occurred()) return operand;
  bool may_be_narrowed = wf_dtype_of(operand) == WF_FLOAT32 && dtype != WF_FLOAT32;
  return may_be_narrowed ? array_of(object, dtype) : wf_astype(operand, dtype);
}

wf_array beside(PyObject *other_object, wf_array other, PyObject *object, wf_array operand) {
  if (!is_numpy_array(object)) return operand;
  wf_dtype own = wf_dtype_of(operand), dtype = wf_dtype_of(other);
  if (!is_array(other_object)) return wf_astype(operand, wf_promote_types(own, dtype));
  return category_of(dtype) < category_of(own) ? operand : bound_for(dtype, object, operand);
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
  wf_dtype dtype;           // the widest that a number needs
  int64_t least, greatest;  // among 0 and the integers, which saturate
  bool has_others, is_ragged;
  char *next;  // where the next element goes
} nest;

static wf_dtype survey_integer(nest *found, PyObject *object) {
  int overflow;
  int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) value = overflow > 0 ? INT64_MAX : INT64_MIN;
  if (value < found->least) found->least = value;
  if (value > found->greatest) found->greatest = value;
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
                   : PyLong_Check(object)    ? survey_integer(found, object)
                   : PyFloat_Check(object)   ? WF_FLOAT32
                   : PyComplex_Check(object) ? WF_COMPLEX64
                                             : WF_NO_DTYPE;
  if (rank_of(dtype) > rank_of(found->dtype)) found->dtype = dtype;
  found->has_others |= !dtype;
  found->is_ragged |= depth != found->rank;
  found->count++;
}

static double real_part(PyObject *number) {
  return PyFloat_Check(number)  ? PyFloat_AsDouble(number)
         : PyLong_Check(number) ? PyLong_AsDouble(number)
                                : PyComplex_RealAsDouble(number);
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

// As in MLX, integers of 32 bits wrap into a narrower dtype, and longer ones are refused.
static bool would_lose_bits(const nest *found, wf_dtype wanted) {
  if (!wf_dtype_is_integer(wanted) || wf_dtype_size(wanted) == sizeof(int64_t)) return false;
  return found->least < INT32_MIN ||
         found->greatest > (wanted == WF_UINT32 ? (int64_t)UINT32_MAX : INT32_MAX);
}

static wf_array from_numbers(nest *found, PyObject *object, wf_dtype dtype, char *room) {
  if (found->is_ragged)
    return wf_error_array(WF_VALUE_ERROR, "[array] the lists differ in length or in depth");
  if (would_lose_bits(found, dtype))
    return wf_error_array(WF_TYPE_ERROR, "[array] an integer of this list does not fit in %s",
                          wf_dtype_name(dtype));
  found->dtype = carrier(found->dtype ? found->dtype : WF_FLOAT32, dtype);
  found->next = room;
  store(found, object);
  wf_array a = wf_from_data(room, found->count, found->dtype, (wf_ints){found->shape, found->rank});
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

// Room for elements of any dtype. Lists that hold one list many times may have more items than any
// walk could visit, so this comes first.
static char *room_for(const nest *found) {
  size_t bytes = sizeof(int64_t);
  for (size_t axis = 0; axis < found->rank && found->shape[axis]; axis++) {
    if (__builtin_mul_overflow(bytes, found->shape[axis], &bytes)) return NULL;
  }
  return PyMem_Malloc(bytes);
}

static wf_array from_nested(PyObject *object, wf_dtype dtype) {
  nest found = {0};
  for (PyObject *first = object; first && is_nested(first);) {
    if (found.rank == WF_MAX_NDIM)
      return wf_error_array(WF_VALUE_ERROR, "[array] lists nest more than %d deep", WF_MAX_NDIM);
    found.shape[found.rank++] = length_of(first);
    first = length_of(first) ? item_at(first, 0) : NULL;
  }
  char *room = room_for(&found);
  if (!room)
    return wf_error_array(WF_MEMORY_ERROR, "[array] there is no room for lists of shape %s",
                          WF_INTS_TEXT(((wf_ints){found.shape, found.rank})));
  survey(&found, object, 0);
  wf_array a =
      found.has_others ? from_arrays(object, dtype) : from_numbers(&found, object, dtype, room);
  PyMem_Free(room);
  return a;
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
