// The module weft._native, and its links to the parts of the package that are written in Python.
#include "native.h"

static PyObject *dtypes[WF_COMPLEX64 + 1];

PyObject *dtype_object(wf_dtype dtype) { return dtypes[dtype]; }

wf_dtype dtype_in(PyObject *object) {
  for (wf_dtype dtype = WF_COMPLEX64; dtype; dtype--) {
    if (object == dtypes[dtype]) return dtype;
  }
  return WF_NO_DTYPE;
}

PyObject *call_python(const char *module, const char *function, PyObject *argument) {
  OWNED *found = PyImport_ImportModule(module);
  OWNED *callable = found ? PyObject_GetAttrString(found, function) : NULL;
  return callable ? PyObject_CallFunctionObjArgs(callable, argument, NULL) : NULL;
}

PyObject *raise_failure(void) {
  if (PyErr_Occurred()) return NULL;
  OWNED *failure = Py_BuildValue("(iy)", (int)wf_last_status(), wf_last_error());
  OWNED *error = failure ? call_python("weft._errors", "exception_for", failure) : NULL;
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  return NULL;
}

PyObject *none_unless(wf_status failure) { return failure ? raise_failure() : Py_NewRef(Py_None); }

// A scope owns only arrays, so the memory goes in as an array's.
void *scratch(size_t count, size_t size) {
  void *memory = count < PY_SSIZE_T_MAX / size ? calloc(count + 1, size) : NULL;
  if (!memory) return PyErr_NoMemory();
  bool failed = wf_check(wf_wrap_data(memory, 1, WF_UINT8, WF_SHAPE(), free, memory));
  return failed ? raise_failure() : memory;
}

arrays new_arrays(size_t count) {
  wf_array *items = scratch(count, sizeof(wf_array));
  return (arrays){items, items ? count : 0};
}

static bool find_dtypes(void) {
  OWNED *module = PyImport_ImportModule("weft._dtypes");
  OWNED *by_name = module ? PyObject_GetAttrString(module, "BY_NAME") : NULL;
  if (!by_name) return false;
  dtypes[WF_NO_DTYPE] = Py_None;
  for (wf_dtype dtype = WF_BOOL; dtype <= WF_COMPLEX64; dtype++) {
    dtypes[dtype] = PyMapping_GetItemString(by_name, wf_dtype_name(dtype));
    if (!dtypes[dtype]) return false;
  }
  return true;
}

static PyMethodDef functions[] = {{"bind_function", bind_function, METH_VARARGS, NULL},
                                  {"bind_method", bind_method, METH_VARARGS, NULL},
                                  {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weft._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  OWNED *module = find_dtypes() && create_array_type() ? PyModule_Create(&definition) : NULL;
  if (!module || PyModule_AddObjectRef(module, "array", (PyObject *)array_type) ||
      PyModule_AddStringConstant(module, "version", wf_version())) {
    return NULL;
  }
  return Py_NewRef(module);
}
