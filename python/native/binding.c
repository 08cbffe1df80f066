// Calling a function by its declaration: matching arguments to parameters, and running its body.
#include "binding.h"

enum { MAX_PARAMETERS = 16 };

typedef struct parameter {
  PyObject *name, *annotation;
  PyObject *usual;  // NULL if it is required
  argument_kind kind;
  bool takes_none;
  int slot;  // among the arguments of the body; the spare one if the body has no use for it
} parameter;

typedef struct declaration {
  PyObject *source;  // keeps the objects and texts here alive
  const char *name;
  int count, positional_only, positional;
  bool is_variadic;  // the parameter after the positional ones takes any further arguments
  parameter parameters[MAX_PARAMETERS];
} declaration;

static binding *bindings;

void register_binding(binding *row) {
  row->next = bindings;
  bindings = row;
}

static int find_keyword(const declaration *declared, PyObject *name) {
  for (int i = declared->positional_only; i < declared->count; i++) {
    if (declared->parameters[i].name == name) return i;
  }
  for (int i = 0; i < declared->count; i++) {
    if (PyUnicode_Compare(declared->parameters[i].name, name) == 0) return i;
  }
  return -1;
}

// Puts each keyword argument at the place of its parameter.
static bool place_keywords(const declaration *declared, PyObject *keywords, PyObject *const *values,
                           PyObject **placed) {
  for (Py_ssize_t i = 0, count = PyTuple_Size(keywords); i < count; i++) {
    PyObject *name = PyTuple_GetItem(keywords, i);
    int at = find_keyword(declared, name);
    if (at < 0 || (declared->is_variadic && at == declared->positional))
      return REFUSE(PyExc_TypeError, "%s() has no parameter %R", declared->name, name);
    if (placed[at]) return REFUSE(PyExc_TypeError, "%s() was given %R twice", declared->name, name);
    placed[at] = values[i];
  }
  return true;
}

static PyObject *refuse(const declaration *declared, const parameter *wanted, PyObject *object) {
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError)) return NULL;
  PyErr_Clear();
  OWNED *found = object ? PyType_GetName(Py_TYPE(object)) : NULL;
  return PyErr_Format(PyExc_TypeError, "%s() needs %R as %U%s%V", declared->name, wanted->name,
                      wanted->annotation, found ? ", but was given this " : "", found, "");
}

static PyObject *run_on(PyObject *place, const binding *row, const argument *arguments) {
  wf_stream stream, earlier = wf_default_stream();
  if (!stream_in(place, &stream)) return NULL;
  if (wf_set_default_stream(stream)) return raise_failure();
  PyObject *result = row->body(arguments);
  wf_set_default_stream(earlier);
  return result;
}

static PyObject *run(const binding *row, PyObject *const *placed, PyObject *const *further,
                     size_t further_count) {
  const declaration *declared = row->declaration;
  argument arguments[MAX_PARAMETERS + 1];
  short_list rooms[MAX_PARAMETERS];
  PyObject *place = NULL;
  WF_SCOPE;
  for (int i = 0; i < declared->count; i++) {
    const parameter *wanted = &declared->parameters[i];
    PyObject *object = placed[i] ? placed[i] : wanted->usual;
    argument *into = &arguments[wanted->slot];
    *into = (argument){0};
    if (declared->is_variadic && i == declared->positional) {
      if (!convert_items(wanted->kind, further, further_count, into, &rooms[i]))
        return refuse(declared, wanted, NULL);
    } else if (object != Py_None || !wanted->takes_none) {
      if (!object || !convert_argument(wanted->kind, object, into, &rooms[i]))
        return refuse(declared, wanted, object);
      if (wanted->kind == KIND_STREAM) place = object;
    }
  }
  PyObject *result = place ? run_on(place, row, arguments) : row->body(arguments);
  if (PyErr_Occurred()) Py_CLEAR(result);
  return result;
}

PyObject *call_binding(const binding *row, PyObject *self, PyObject *const *given, Py_ssize_t count,
                       PyObject *keywords) {
  const declaration *declared = row->declaration;
  PyObject *placed[MAX_PARAMETERS] = {self};
  Py_ssize_t taken = 0;
  for (int at = self != NULL; at < declared->positional && taken < count; at++)
    placed[at] = given[taken++];
  if (taken < count && !declared->is_variadic) {
    return PyErr_Format(PyExc_TypeError, "%s() takes at most %zd positional arguments, not %zd",
                        declared->name, taken, count);
  }
  if (keywords && !place_keywords(declared, keywords, given + count, placed)) return NULL;
  if (!follow_default_device()) return NULL;
  PyObject *result = run(row, placed, given + taken, (size_t)(count - taken));
  release_deferred();
  return result;
}

static binding *find_binding(const char *name) {
  for (binding *row = bindings; row; row = row->next) {
    if (strcmp(row->name, name) == 0) return row;
  }
  PyErr_Format(PyExc_LookupError, "%s has no body in C", name);
  return NULL;
}

// Gives each name in "(a, axis)" to the parameter that has it, which must exist.
static bool assign_slots(declaration *declared, const binding *row) {
  const char *name = row->parameter_names;
  for (int slot = 0; *(name += strspn(name, "(), ")); slot++) {
    size_t length = strcspn(name, "), ");
    OWNED *text = PyUnicode_FromStringAndSize(name, (Py_ssize_t)length);
    if (!text) return false;
    int at = find_keyword(declared, text);
    if (at >= 0) declared->parameters[at].slot = slot;
    if (at < 0 && *name != '_')
      return REFUSE(PyExc_LookupError, "%s does not declare %R", row->name, text);
    name += length;
  }
  return true;
}

static bool read_parameters(declaration *declared, PyObject *parameters) {
  declared->count = (int)PyTuple_Size(parameters);
  if (declared->count > MAX_PARAMETERS)
    return REFUSE(PyExc_ValueError, "%s has too many parameters", declared->name);
  for (int i = 0; i < declared->count; i++) {
    parameter *read = &declared->parameters[i];
    int kind, takes_none;
    if (!PyArg_ParseTuple(PyTuple_GetItem(parameters, i), "UUip|O", &read->name, &read->annotation,
                          &kind, &takes_none, &read->usual)) {
      return false;
    }
    read->kind = (argument_kind)kind;
    read->takes_none = takes_none;
    read->slot = MAX_PARAMETERS;
  }
  return true;
}

// A declaration is never freed, since a function that was made from it may be running.
PyObject *bind_function(PyObject *module, PyObject *arguments) {
  declaration read = {0};
  const char *body, *documentation;
  PyObject *home, *parameters;
  int is_variadic;
  if (!PyArg_ParseTuple(arguments, "ssUsO!iip", &body, &read.name, &home, &documentation,
                        &PyTuple_Type, &parameters, &read.positional_only, &read.positional,
                        &is_variadic)) {
    return NULL;
  }
  binding *row = find_binding(body);
  if (!row || !read_parameters(&read, parameters) || !assign_slots(&read, row)) return NULL;
  declaration *kept = malloc(sizeof *kept);
  if (!kept) return PyErr_NoMemory();
  read.is_variadic = is_variadic;
  read.source = Py_NewRef(arguments);
  *kept = read;
  row->declaration = kept;
  row->function =
      (PyMethodDef){read.name, row->function.ml_meth, METH_FASTCALL | METH_KEYWORDS, documentation};
  return PyCFunction_NewEx(&row->function, module, home);
}

PyObject *bind_method(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *body, *name, *documentation;
  if (!PyArg_ParseTuple(arguments, "sss", &body, &name, &documentation)) return NULL;
  binding *row = find_binding(body);
  if (!row) return NULL;
  if (!row->declaration) return PyErr_Format(PyExc_LookupError, "%s is not declared", body);
  Py_INCREF(arguments);  // for its texts
  row->method =
      (PyMethodDef){name, row->method.ml_meth, METH_FASTCALL | METH_KEYWORDS, documentation};
  return PyDescr_NewMethod(array_type, &row->method);
}
