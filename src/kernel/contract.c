// A launch's template arguments and dtypes, held against what its kernel declares.
#include <inttypes.h>

#include "kernel/kernel.h"

static const char *const kind_names[] = {
    [WF_TEMPLATE_INT] = "an int32", [WF_TEMPLATE_BOOL] = "a bool", [WF_TEMPLATE_DTYPE] = "a dtype"};

static bool is_of_its_kind(wf_template argument) {
  if (argument.value != (int32_t)argument.value) return false;
  if (argument.kind == WF_TEMPLATE_DTYPE) return wf_dtype_size((wf_dtype)argument.value) != 0;
  return argument.kind == WF_TEMPLATE_INT || argument.value == 0 || argument.value == 1;
}

static wf_status add_argument(const wf_kernel *kernel, wf_template argument,
                              wf_instance *instance) {
  const char *op = kernel->name, *name = argument.name ? argument.name : "";
  if (!wf_is_identifier(name) || argument.kind < WF_TEMPLATE_INT ||
      argument.kind > WF_TEMPLATE_DTYPE) {
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] the template argument \"%s\" needs a kind, and an identifier for a name",
                   op, name);
  }
  wf_templates declared = kernel->options.parameters;
  int parameter = wf_find_template(declared, name);
  if (declared.items && parameter < 0) {
    return wf_fail(WF_VALUE_ERROR, "[%s] it has no template parameter called %s", op, name);
  }
  wf_template_kind kind = parameter < 0 ? argument.kind : declared.items[parameter].kind;
  if (kind != argument.kind || !is_of_its_kind(argument)) {
    return wf_fail(WF_TYPE_ERROR, "[%s] the template argument %s must be %s", op, name,
                   kind_names[kind]);
  }
  if (wf_find_template(wf_arguments_of(instance), name) >= 0) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the template argument %s is given twice", op, name);
  }
  if (instance->argument_count == WF_MAX_TEMPLATE_ARGUMENTS) {
    return wf_fail(WF_VALUE_ERROR, "[%s] it has more than %d template arguments", op,
                   WF_MAX_TEMPLATE_ARGUMENTS);
  }
  instance->arguments[instance->argument_count++] = argument;
  return WF_OK;
}

static wf_status put_in_declared_order(const wf_kernel *kernel, wf_instance *instance) {
  wf_templates declared = kernel->options.parameters;
  for (size_t i = 0; i < declared.count; i++) {
    int at = wf_find_template(wf_arguments_of(instance), declared.items[i].name);
    if (at < 0) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the template argument %s is missing", kernel->name,
                     declared.items[i].name);
    }
    wf_template displaced = instance->arguments[i];
    instance->arguments[i] = instance->arguments[at];
    instance->arguments[at] = displaced;
  }
  return WF_OK;
}

wf_status wf_resolve_arguments(const wf_kernel *kernel, wf_templates given, wf_instance *instance) {
  if (given.count && !given.items) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the list of template arguments is NULL", kernel->name);
  }
  instance->argument_count = 0;
  wf_status status = WF_OK;
  for (size_t i = 0; !status && i < given.count; i++) {
    status = add_argument(kernel, given.items[i], instance);
  }
  for (size_t i = 0; !status && i < kernel->options.inputs.count; i++) {
    const wf_kernel_buffer *input = &kernel->options.inputs.items[i];
    wf_dtype dtype = instance->dtypes[i];
    if (input->same_as && wf_find_template(wf_arguments_of(instance), input->same_as) < 0) {
      status =
          add_argument(kernel, (wf_template){input->same_as, WF_TEMPLATE_DTYPE, dtype}, instance);
    }
    if (!status) status = wf_check_contract(kernel, input, dtype, wf_arguments_of(instance));
  }
  return status ? status : put_in_declared_order(kernel, instance);
}

static wf_dtype dtype_argument(wf_templates arguments, const char *name) {
  int at = name ? wf_find_template(arguments, name) : -1;
  if (at < 0 || arguments.items[at].kind != WF_TEMPLATE_DTYPE) return WF_NO_DTYPE;
  return (wf_dtype)arguments.items[at].value;
}

wf_dtype wf_contract_dtype(const wf_kernel_buffer *buffer, wf_templates arguments) {
  return buffer->dtype ? buffer->dtype : dtype_argument(arguments, buffer->same_as);
}

wf_status wf_check_contract(const wf_kernel *kernel, const wf_kernel_buffer *buffer, wf_dtype dtype,
                            wf_templates arguments) {
  const char *op = kernel->name, *found = wf_dtype_name(dtype);
  if (buffer->dtype && buffer->dtype != dtype) {
    return wf_fail(WF_TYPE_ERROR, "[%s] %s must be %s, not %s", op, buffer->name,
                   wf_dtype_name(buffer->dtype), found);
  }
  if (buffer->any_float && !wf_dtype_is_float(dtype)) {
    return wf_fail(WF_TYPE_ERROR, "[%s] %s must be a float, not %s", op, buffer->name, found);
  }
  wf_dtype wanted = dtype_argument(arguments, buffer->same_as);
  if (!buffer->same_as || wanted == dtype) return WF_OK;
  return wf_fail(WF_TYPE_ERROR, "[%s] %s must have the dtype of %s, which is %s, not %s", op,
                 buffer->name, buffer->same_as, wanted ? wf_dtype_name(wanted) : "not given",
                 found);
}
