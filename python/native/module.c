// The module weft._native, and its links to the parts of the package that are written in Python.
#include "native.h"

static PyObject *dtypes[WF_COMPLEX64 + 1];
static PyObject *exception_for;  // kept, since nothing can be imported while Python ends

PyObject *dtype_object(wf_dtype dtype) { return dtypes[dtype]; }

wf_dtype dtype_in(PyObject *object) {
  for (wf_dtype dtype = WF_COMPLEX64; dtype; dtype--) {
    if (object == dtypes[dtype]) return dtype;
  }
  return WF_NO_DTYPE;
}

static PyObject *import_from(const char *module, const char *name) {
  OWNED *found = PyImport_ImportModule(module);
  return found ? PyObject_GetAttrString(found, name) : NULL;
}

PyObject *call_python(const char *module, const char *function, PyObject *argument) {
  OWNED *callable = import_from(module, function);
  return callable ? PyObject_CallFunctionObjArgs(callable, argument, NULL) : NULL;
}

PyObject *raise_failure(void) {
  if (PyErr_Occurred()) return NULL;
  OWNED *failure = Py_BuildValue("(iy)", (int)wf_last_status(), wf_last_error());
  OWNED *error = failure ? PyObject_CallFunctionObjArgs(exception_for, failure, NULL) : NULL;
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
  OWNED *by_name = import_from("weft._dtypes", "BY_NAME");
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
  exception_for = import_from("weft._errors", "exception_for");
  OWNED *module =
      exception_for && find_dtypes() && create_array_type() ? PyModule_Create(&definition) : NULL;
  hole = module ? PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type) : NULL;
  if (!hole || PyModule_AddObjectRef(module, "hole", hole) ||
      PyModule_AddObjectRef(module, "array", (PyObject *)array_type) ||
      PyModule_AddStringConstant(module, "version", wf_version())) {
    return NULL;
  }
  return Py_NewRef(module);
}
