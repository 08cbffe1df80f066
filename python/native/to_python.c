// Arrays as Python's numbers, lists and text.
#include "binding.h"

// The dtype that an array is read as, which holds its elements exactly.
static wf_dtype readable(wf_dtype dtype) {
  return dtype == WF_FLOAT16 || dtype == WF_BFLOAT16 ? WF_FLOAT32 : dtype;
}

static PyObject *new_number(const void *element, wf_dtype dtype) {
  switch (dtype) {
  case WF_BOOL: return PyBool_FromLong(*(const uint8_t *)element);
  case WF_UINT8: return PyLong_FromLong(*(const uint8_t *)element);
  case WF_UINT16: return PyLong_FromLong(*(const uint16_t *)element);
  case WF_UINT32: return PyLong_FromUnsignedLong(*(const uint32_t *)element);
  case WF_UINT64: return PyLong_FromUnsignedLongLong(*(const uint64_t *)element);
  case WF_INT8: return PyLong_FromLong(*(const int8_t *)element);
  case WF_INT16: return PyLong_FromLong(*(const int16_t *)element);
  case WF_INT32: return PyLong_FromLong(*(const int32_t *)element);
  case WF_INT64: return PyLong_FromLongLong(*(const int64_t *)element);
  case WF_FLOAT32: return PyFloat_FromDouble(*(const float *)element);
  case WF_FLOAT64: return PyFloat_FromDouble(*(const double *)element);
  default: return PyComplex_FromDoubles(((const float *)element)[0], ((const float *)element)[1]);
  }
}

static PyObject *new_nested(const char *first, wf_dtype dtype, wf_ints shape,
                            const int64_t *strides) {
  if (!shape.count) return new_number(first, dtype);
  PyObject *list = PyList_New(shape.items[0]);
  wf_ints inner = {shape.items + 1, shape.count - 1};
  int64_t step = strides[0] * (int64_t)wf_dtype_size(dtype);
  for (int64_t i = 0; list && i < shape.items[0]; i++) {
    PyObject *item = inner.count ? new_nested(first + i * step, dtype, inner, strides + 1)
                                 : new_number(first + i * step, dtype);
    if (!item || PyList_SetItem(list, i, item)) Py_CLEAR(list);
  }
  return list;
}

// Its first `rank` axes, as nested lists.
static PyObject *read_array(PyObject *self, size_t rank) {
  WF_SCOPE;
  wf_array a = hold(self);
  wf_dtype dtype = readable(wf_dtype_of(a));
  // The array itself is evaluated too, or else a second reading would compute it again.
  wf_array wide = dtype == wf_dtype_of(a) ? a : wf_astype(a, dtype);
  if (!wf_is_ready(wide) && !evaluate(WF_ARRAYS(a, wide))) return NULL;
  wf_ints strides;
  const char *first = wf_strided_data(wide, &strides);
  return first ? new_nested(first, dtype, (wf_ints){wf_shape(a).items, rank}, strides.items)
               : raise_failure();
}

PyObject *array_item(PyObject *self, PyObject *unused) {
  (void)unused;
  if (wf_size(handle_of(self)) == 1) return read_array(self, 0);
  if (!is_sound(self)) return NULL;
  return PyErr_Format(PyExc_ValueError,
                      "only an array of one element is a number, and this has shape %s",
                      WF_INTS_TEXT(wf_shape(handle_of(self))));
}

PyObject *array_tolist(PyObject *self, PyObject *unused) {
  (void)unused;
  return read_array(self, wf_shape(handle_of(self)).count);
}

static PyObject *format_array(wf_array a, wf_optional_int decimals) {
  char *text = evaluate(&a, 1) ? wf_to_string(a, .decimals = decimals) : NULL;
  PyObject *made = text ? PyUnicode_FromString(text) : raise_failure();
  free(text);
  return made;
}

FUNCTION(format_array, (a, decimals), format_array(ARRAY(a), MAYBE_INT(decimals)))
