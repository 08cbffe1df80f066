// What the files of the extension module weft._native share.
//
// Unless it says otherwise, a function here needs the GIL, and one that gives NULL or false has
// raised. No scope stays open while Python runs, except around a transform's callback.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

typedef struct arrays {
  wf_array *items;
  size_t count;
} arrays;

// A variable that gives up its reference however its block is left.
#define OWNED __attribute__((cleanup(drop_reference))) PyObject
static inline void drop_reference(PyObject **object) { Py_XDECREF(*object); }

// The value of an expression that touches no Python object, while other threads run.
#define WITHOUT_GIL(...)                               \
  ({                                                   \
    PyThreadState *saved_thread = PyEval_SaveThread(); \
    __auto_type unlocked_value = (__VA_ARGS__);        \
    PyEval_RestoreThread(saved_thread);                \
    unlocked_value;                                    \
  })

// Raises an exception with a message as for PyErr_Format, and gives false.
#define REFUSE(...) (PyErr_Format(__VA_ARGS__), false)

// module.c

// Raises the thread's latest failure, unless an exception is already on its way. Gives NULL.
PyObject *raise_failure(void);

// None, or NULL after raising the failure.
PyObject *none_unless(wf_status failure);

// The object of a dtype, which is borrowed; and the dtype of an object, or WF_NO_DTYPE.
PyObject *dtype_object(wf_dtype dtype);
wf_dtype dtype_in(PyObject *object);

// Calls a function of one of the package's modules with one argument, or with NULL for none.
PyObject *call_python(const char *module, const char *function, PyObject *argument);

// Zeroed memory that the current scope owns.
void *scratch(size_t count, size_t size);

// Room for results; with a count of 0 after raising.
arrays new_arrays(size_t count);

// binding.c

PyObject *bind_function(PyObject *module, PyObject *arguments);
PyObject *bind_method(PyObject *module, PyObject *arguments);

// array.c

// Assigning to an array, or to a part of it, gives the object another handle.
typedef struct array_object {
  PyObject_HEAD wf_array handle;  // retained; an error array until __init__ has run
  PyObject *weak_references;
} array_object;

extern PyTypeObject *array_type;
bool create_array_type(void);

static inline bool is_array(PyObject *object) { return PyObject_TypeCheck(object, array_type); }

// Borrowed, and so only until Python code or another thread runs.
static inline wf_array handle_of(PyObject *array) { return ((array_object *)array)->handle; }

// Raises for an array whose __init__ has not run.
bool is_sound(PyObject *array);

// The handle, in the current scope.
static inline wf_array hold(PyObject *array) { return wf_autorelease(wf_retain(handle_of(array))); }

// Each raises the failure of an error array.
PyObject *new_array(wf_array a);
PyObject *new_list(arrays list);
PyObject *new_tuple(arrays list);
bool assign_handle(PyObject *array, wf_array a);

PyObject *new_int_tuple(wf_ints ints);

// operators.c and subscript.c: the slots of the array type, each ending with a zeroed one.

extern const PyType_Slot operator_slots[], subscript_slots[];

// from_python.c

// An array, a number as a weak scalar, or another library's array. For anything else it gives NULL
// without raising.
wf_array operand_of(PyObject *object);

// The operand that `object` gave, on its way to `dtype`. NumPy's float64 does not pass through
// float32.
wf_array bound_for(wf_dtype dtype, PyObject *object, wf_array operand);

// The same, as it meets the operand `other`. As in MLX, NumPy's arrays are weak beside ours: they
// take its dtype, unless that is of a lower category.
wf_array beside(PyObject *other_object, wf_array other, PyObject *object, wf_array operand);

// What array(object, dtype) holds.
wf_array array_of(PyObject *object, wf_dtype dtype);

// to_python.c

PyObject *array_item(PyObject *self, PyObject *unused);
PyObject *array_tolist(PyObject *self, PyObject *unused);

// buffer.c

extern const PyType_Slot buffer_slots[];

// A copy of an object's buffer, as `dtype` if that is set.
wf_array copy_buffer(PyObject *object, wf_dtype dtype);

// trees.c

// Stands in a tree for an array that should not be kept alive.
extern PyObject *hole;

// A list of the arrays in a tree, in order.
PyObject *arrays_in(PyObject *tree);

// eval.c

// Evaluates while other threads run.
bool evaluate(const wf_array *list, size_t count);

// streams.c

// Makes this thread's default stream follow the latest change of the default device.
bool follow_default_device(void);

// The stream that a Stream, a Device or the like stands for.
bool stream_in(PyObject *object, wf_stream *stream);

// release.c

// Something that Weft lets go of on any thread, but that needs the GIL to be freed.
typedef struct deferred {
  void (*free)(struct deferred *self);
  struct deferred *next;
} deferred;

// Takes a `deferred`, and needs no GIL.
void release_later(void *item);

// Frees what is waiting.
void release_deferred(void);

// arguments.c

// The UTF-8 of a str, or the bytes of a bytes, which live as long as the object.
const char *text_in(PyObject *object);

// files.c

// Arrays and metadata from two Python dictionaries. The second may be NULL.
wf_dict *dict_of(PyObject *named, PyObject *metadata);
