// Ties Python's declarations of functions to their bodies in C.
//
// A function is declared once, in Python, with the decorator in core/_declare.py. Its annotations
// say how each argument is converted. Its body is a row that names the parameters it reads:
//
//   OP(tile, (a, reps), wf_tile(ARRAY(a), INTS(reps)))
//
// The names are (_) if there are none.
//
// A body runs in a scope of its own, and on the stream that a `stream` argument names. A helper
// that refuses an argument raises and gives something harmless, and the call then fails.
#pragma once

#include "native.h"

// A converted argument. Only the member for its kind is set, and None leaves all at zero.
typedef struct argument {
  PyObject *object;  // as it was given; NULL for None
  wf_array array;
  arrays list;
  wf_ints ints;
  int64_t integer;  // or a flag, or a dtype; beside `ints`, whether they were one integer
  double real;
  const char *text;
} argument;

typedef struct binding {
  const char *name, *parameter_names;
  PyObject *(*body)(const void *arguments);
  PyMethodDef function, method;
  struct declaration *declaration;
  struct binding *next;
} binding;

void register_binding(binding *row);

// `self`, unless it is NULL, is the first argument.
PyObject *call_binding(const binding *row, PyObject *self, PyObject *const *given, Py_ssize_t count,
                       PyObject *keywords);

#define WITHOUT_PARENTHESES(...) __VA_ARGS__
#define METHOD_OF(entry) \
  { .ml_meth = (PyCFunction)(void (*)(void))(entry) }

// A function whose body gives a new reference, or NULL after raising. CPython passes no closure to
// a C function, so each has entry points of its own.
#define FUNCTION(name, parameters, ...)                                                            \
  static binding binding_##name;                                                                   \
  static PyObject *body_##name(const void *arguments) {                                            \
    __attribute__((unused)) const struct {                                                         \
      argument WITHOUT_PARENTHESES parameters;                                                     \
    } *given = arguments;                                                                          \
    return __VA_ARGS__;                                                                            \
  }                                                                                                \
  static PyObject *function_##name(__attribute__((unused)) PyObject *module,                       \
                                   PyObject *const *given, Py_ssize_t count, PyObject *keywords) { \
    return call_binding(&binding_##name, NULL, given, count, keywords);                            \
  }                                                                                                \
  static PyObject *method_##name(PyObject *self, PyObject *const *given, Py_ssize_t count,         \
                                 PyObject *keywords) {                                             \
    return call_binding(&binding_##name, self, given, count, keywords);                            \
  }                                                                                                \
  __attribute__((constructor)) static void register_##name(void) {                                 \
    binding_##name = (binding){                                                                    \
        #name, #parameters, body_##name, METHOD_OF(function_##name), METHOD_OF(method_##name),     \
        NULL,  NULL};                                                                              \
    register_binding(&binding_##name);                                                             \
  }

// One whose body gives an array, or a status.
#define OP(name, parameters, ...) FUNCTION(name, parameters, new_array(__VA_ARGS__))
#define ACTION(name, parameters, ...) FUNCTION(name, parameters, none_unless(__VA_ARGS__))

#define OBJECT(name) (given->name.object)
#define IS_GIVEN(name) (OBJECT(name) != NULL)
#define ARRAY(name) (given->name.array)
#define ARRAYS(name) (given->name.list)
#define SPREAD(name) ARRAYS(name).items, ARRAYS(name).count
#define INTS(name) (given->name.ints)
#define INT(name) (given->name.integer)
#define FLAG(name) (INT(name) != 0)
#define DTYPE(name) ((wf_dtype)INT(name))
#define REAL(name) (given->name.real)
#define TEXT(name) (given->name.text)
#define MAYBE_INT(name) ((wf_optional_int){INT(name), IS_GIVEN(name)})
#define MAYBE_REAL(name) ((wf_optional_float){REAL(name), IS_GIVEN(name)})

// An operand as it meets another, and one on its way to a dtype.
#define BESIDE(other, name) beside(OBJECT(other), ARRAY(other), OBJECT(name), ARRAY(name))
#define BOUND_FOR(dtype, name) bound_for(dtype, OBJECT(name), ARRAY(name))

// An array, flattened if the argument `axis` is None.
#define FLAT_WITHOUT_AXIS(name) (IS_GIVEN(axis) ? ARRAY(name) : wf_flatten(ARRAY(name)))

// An integer for a C int, such as an axis.
#define SMALL(name) small_integer(&given->name, #name)
int small_integer(const argument *given, const char *name);

// An integer for an option in which Weft reads 0 as the default. None gives 0.
#define POSITIVE(name) positive_integer(&given->name, #name)
int positive_integer(const argument *given, const char *name);

// The position of a text among the choices.
#define CHOICE(name, ...) choose(TEXT(name), #name, (const char *const[]){__VA_ARGS__, NULL})
int choose(const char *text, const char *name, const char *const *choices);

// arguments.c

// The same numbers as in core/_declare.py.
typedef enum argument_kind {
  KIND_OBJECT,
  KIND_ARRAY,
  KIND_OPERAND,
  KIND_ARRAYS,
  KIND_INT,
  KIND_INTS,
  KIND_FLAG,
  KIND_REAL,
  KIND_DTYPE,
  KIND_TEXT,
  KIND_STREAM
} argument_kind;

// Where a short list lies, so that most calls allocate nothing.
typedef union short_list {
  int64_t ints[WF_MAX_NDIM];
  wf_array arrays[WF_MAX_NDIM];
} short_list;

// Both give false if an object is not of the kind, and may then have raised. The second takes the
// items of a list.
bool convert_argument(argument_kind kind, PyObject *object, argument *into, short_list *room);
bool convert_items(argument_kind kind, PyObject *const *items, size_t count, argument *into,
                   short_list *room);
