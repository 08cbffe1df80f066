// Python's buffer protocol: lending an array's memory, and copying another object's.
#include "native.h"

// The struct module has no bfloat16. As with MLX, a consumer sees a format that it must refuse.
static const char *const formats[] = {[WF_BOOL] = "?",
                                      [WF_UINT8] = "B",
                                      [WF_UINT16] = "H",
                                      [WF_UINT32] = "I",
                                      [WF_UINT64] = "Q",
                                      [WF_INT8] = "b",
                                      [WF_INT16] = "h",
                                      [WF_INT32] = "i",
                                      [WF_INT64] = "q",
                                      [WF_FLOAT16] = "e",
                                      [WF_FLOAT32] = "f",
                                      [WF_FLOAT64] = "d",
                                      [WF_BFLOAT16] = "bfloat16",
                                      [WF_COMPLEX64] = "Zf"};

// It holds the handle, since the object may be given another while its memory is on loan.
typedef struct loan {
  wf_array lent;
  Py_ssize_t shape[WF_MAX_NDIM], strides[WF_MAX_NDIM];
} loan;

static bool has_flags(int flags, int wanted) { return (flags & wanted) == wanted; }

static bool lend(PyObject *self, Py_buffer *view, int flags) {
  if (flags & PyBUF_WRITABLE) return REFUSE(PyExc_BufferError, "an array's memory is read-only");
  WF_SCOPE;
  wf_array a = hold(self);
  bool needs_rows = !has_flags(flags, PyBUF_STRIDES) || has_flags(flags, PyBUF_C_CONTIGUOUS) ||
                    has_flags(flags, PyBUF_ANY_CONTIGUOUS);
  wf_array lent = has_flags(flags, PyBUF_F_CONTIGUOUS)
                      ? wf_transpose(wf_contiguous(wf_transpose(a)))
                  : needs_rows ? wf_contiguous(a)
                               : a;
  if (!evaluate(WF_ARRAYS(a, lent))) return false;
  wf_ints strides, shape = wf_shape(lent);
  const void *first = wf_strided_data(lent, &strides);
  if (!first) return raise_failure();
  loan *made = PyMem_Malloc(sizeof *made);
  if (!made) return PyErr_NoMemory();
  made->lent = wf_retain(lent);
  Py_ssize_t item_size = (Py_ssize_t)wf_dtype_size(wf_dtype_of(a));
  for (size_t i = 0; i < shape.count; i++) {
    made->shape[i] = shape.items[i];
    made->strides[i] = strides.items[i] * item_size;
  }
  *view = (Py_buffer){.buf = (void *)first,
                      .obj = Py_NewRef(self),
                      .len = wf_nbytes(a),
                      .itemsize = item_size,
                      .readonly = true,
                      .ndim = flags & PyBUF_ND ? (int)shape.count : 1,
                      .format = flags & PyBUF_FORMAT ? (char *)formats[wf_dtype_of(a)] : NULL,
                      .shape = flags & PyBUF_ND ? made->shape : NULL,
                      .strides = has_flags(flags, PyBUF_STRIDES) ? made->strides : NULL,
                      .internal = made};
  return true;
}

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
  view->obj = NULL;
  return lend(self, view, flags) ? 0 : -1;
}

static void release_buffer(PyObject *self, Py_buffer *view) {
  (void)self;
  wf_release(((loan *)view->internal)->lent);
  PyMem_Free(view->internal);
}

const PyType_Slot buffer_slots[] = {
    {Py_bf_getbuffer, get_buffer}, {Py_bf_releasebuffer, release_buffer}, {0}};

// The width of "l" and "n" depends on the platform and on the prefix.
static wf_dtype dtype_of_format(const char *format, Py_ssize_t item_size) {
  if (*format && strchr("lLnN", *format) && !format[1])
    format = strchr("ln", *format) ? (item_size == 8 ? "q" : "i") : (item_size == 8 ? "Q" : "I");
  for (wf_dtype dtype = WF_BOOL; dtype <= WF_COMPLEX64; dtype++) {
    if (strcmp(format, formats[dtype]) == 0 && wf_dtype_size(dtype) == (size_t)item_size)
      return dtype;
  }
  return WF_NO_DTYPE;
}

static wf_array copy_view(const Py_buffer *view) {
  const char *format = view->format ? view->format : "B";
  wf_dtype dtype = dtype_of_format(format + strspn(format, "@=<"), view->itemsize);
  if (!dtype || view->ndim > WF_MAX_NDIM) {
    PyErr_Format(PyExc_ValueError,
                 "an array cannot be made from a buffer of format '%s' with %d axes", format,
                 view->ndim);
    return NULL;
  }
  int64_t lengths[WF_MAX_NDIM];
  for (int i = 0; i < view->ndim; i++) lengths[i] = view->shape[i];
  const void *data = view->buf;
  if (!PyBuffer_IsContiguous(view, 'C')) {
    void *rows = scratch((size_t)view->len, 1);
    if (!rows || PyBuffer_ToContiguous(rows, view, view->len, 'C')) return NULL;
    data = rows;
  }
  return wf_from_data(data, (size_t)(view->len / view->itemsize), dtype,
                      (wf_ints){lengths, (size_t)view->ndim});
}

wf_array copy_buffer(PyObject *object, wf_dtype dtype) {
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO)) return NULL;
  wf_array copy = copy_view(&view);
  PyBuffer_Release(&view);
  // As in MLX, float64 is kept only when it is asked for.
  if (!dtype && wf_dtype_of(copy) == WF_FLOAT64) dtype = WF_FLOAT32;
  return copy && dtype ? wf_astype(copy, dtype) : copy;
}
