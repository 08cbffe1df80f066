// Users' own kernels, in Metal's language and in CUDA. core/_kernels.py makes each list a tuple.
#include "binding.h"

static const char CAPSULE[] = "weft.kernel";

static wf_kernel_buffers buffers_named(PyObject *names) {
  size_t count = (size_t)PyTuple_Size(names);
  wf_kernel_buffer *buffers = scratch(count, sizeof *buffers);
  for (size_t i = 0; buffers && i < count; i++)
    buffers[i].name = text_in(PyTuple_GetItem(names, (Py_ssize_t)i));
  return (wf_kernel_buffers){buffers, count};
}

static void free_kernel(PyObject *capsule) {
  wf_kernel_free(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *new_kernel(const char *name, const char *source,
                            const wf_kernel_options *options) {
  wf_kernel *kernel = PyErr_Occurred() ? NULL : (wf_kernel_new)(name, source, options);
  PyObject *capsule = kernel ? PyCapsule_New(kernel, CAPSULE, free_kernel) : raise_failure();
  if (!capsule) wf_kernel_free(kernel);
  return capsule;
}

FUNCTION(new_kernel,
         (language, name, input_names, output_names, source, header, strided, atomic_outputs,
          shared_memory),
         new_kernel(TEXT(name), TEXT(source),
                    WF_OPTIONS(wf_kernel_options, .language = CHOICE(language, "metal", "cuda"),
                               .inputs = buffers_named(OBJECT(input_names)),
                               .outputs = buffers_named(OBJECT(output_names)),
                               .header = TEXT(header), .strided = FLAG(strided),
                               .atomic_outputs = FLAG(atomic_outputs),
                               .shared_memory = SMALL(shared_memory))))

// Each of `models` has the shape and dtype of an output.
static wf_kernel_outputs outputs_like(arrays models) {
  wf_kernel_output *outputs = scratch(models.count, sizeof *outputs);
  for (size_t i = 0; outputs && i < models.count; i++)
    outputs[i] = (wf_kernel_output){wf_shape(models.items[i]), wf_dtype_of(models.items[i])};
  return (wf_kernel_outputs){outputs, models.count};
}

static bool read_template(PyObject *pair, wf_template *into) {
  PyObject *value;
  if (!PyArg_ParseTuple(pair, "sO:template", &into->name, &value)) return false;
  into->kind = dtype_in(value)       ? WF_TEMPLATE_DTYPE
               : PyBool_Check(value) ? WF_TEMPLATE_BOOL
                                     : WF_TEMPLATE_INT;
  if (!dtype_in(value) && !PyIndex_Check(value))
    return REFUSE(PyExc_ValueError, "the template argument %s must be a bool, an int or a Dtype",
                  into->name);
  into->value = dtype_in(value) ? dtype_in(value) : PyLong_AsLongLong(value);
  return !PyErr_Occurred();
}

static wf_templates templates_in(PyObject *pairs) {
  size_t count = (size_t)PyTuple_Size(pairs);
  wf_template *items = scratch(count, sizeof *items);
  for (size_t i = 0; items && i < count; i++) {
    if (!read_template(PyTuple_GetItem(pairs, (Py_ssize_t)i), &items[i])) break;
  }
  return (wf_templates){items, count};
}

static PyObject *launch(PyObject *capsule, arrays inputs, const wf_launch_options *options) {
  const wf_kernel *kernel = PyCapsule_GetPointer(capsule, CAPSULE);
  arrays outputs = new_arrays(options->outputs.count);
  if (PyErr_Occurred() ||
      (wf_kernel_call)(kernel, inputs.items, inputs.count, outputs.items, outputs.count, options))
    return raise_failure();
  return new_list(outputs);
}

FUNCTION(launch, (kernel, inputs, models, grid, threadgroup, template, init_value, verbose),
         launch(OBJECT(kernel), ARRAYS(inputs),
                WF_OPTIONS(wf_launch_options, .outputs = outputs_like(ARRAYS(models)),
                           .grid = INTS(grid), .threadgroup = INTS(threadgroup),
                           .arguments = templates_in(OBJECT(template)),
                           .init_value = MAYBE_REAL(init_value), .verbose = FLAG(verbose))))
