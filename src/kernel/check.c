// Compiling a kernel ahead of any launch, so that a mistake in it can fail a build.
#include <string.h>

#include "backend/cpu/custom/compiler.h"
#include "backend/cuda/custom.h"
#include "core/error.h"
#include "core/lock.h"
#include "kernel/signature.h"

static wf_status compile(const wf_custom_code *code, wf_device_kind device) {
  if (device == WF_CUDA || (!device && code->language == WF_LANGUAGE_CUDA))
    return wf_cuda_check_custom(code);
  wf_custom_entry entry;
  wf_lock_graph();
  wf_status status = wf_cpu_compile_custom(code, &entry);
  wf_unlock_graph();
  return status;
}

static wf_dtype dtype_for(const wf_kernel_buffer *buffer, wf_templates arguments) {
  wf_dtype dtype = wf_contract_dtype(buffer, arguments);
  return wf_dtype_size(dtype) ? dtype : WF_FLOAT32;
}

static wf_status check_arguments(wf_templates arguments) {
  for (size_t i = 0; i < arguments.count; i++) {
    if (arguments.items && arguments.items[i].name) continue;
    return wf_fail(WF_VALUE_ERROR, "[kernel] template argument %zu has no name", i);
  }
  return WF_OK;
}

wf_status(wf_kernel_check)(const wf_kernel *kernel, const wf_kernel_check_options *options) {
  if (!kernel) return wf_fail(WF_VALUE_ERROR, "[kernel] the kernel is NULL");
  wf_kernel_check_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_arguments(given.arguments)) return WF_VALUE_ERROR;
  wf_kernel_buffers inputs = kernel->options.inputs, outputs = kernel->options.outputs;
  wf_instance instance = {0};
  for (size_t i = 0; i < inputs.count; i++) {
    instance.dtypes[i] = dtype_for(&inputs.items[i], given.arguments);
    instance.ranks[i] = 1;
  }
  for (size_t i = 0; i < given.scalar_count; i++) {
    const char *name = given.scalars && given.scalars[i] ? given.scalars[i] : "";
    int input = wf_find_buffer(inputs, name);
    if (input < 0)
      return wf_fail(WF_VALUE_ERROR, "[%s] it has no input called \"%s\"", kernel->name, name);
    instance.ranks[input] = 0;
  }
  wf_status status = wf_resolve_arguments(kernel, given.arguments, &instance);
  if (status || kernel->callback) return status;
  for (size_t i = 0; i < outputs.count; i++) {
    instance.dtypes[inputs.count + i] =
        kernel->updated[i] < 0 ? dtype_for(&outputs.items[i], wf_arguments_of(&instance))
                               : instance.dtypes[kernel->updated[i]];
  }
  const wf_custom_code *code = wf_code_of(kernel, &instance, false);
  return code ? compile(code, given.device) : wf_last_status();
}

static wf_status check_function(const char *name, const char *source,
                                const wf_kernel_check_options *given) {
  wf_kernel *kernel = wf_kernel_from_library(name, source, .file = given->file);
  if (!kernel) return wf_last_status();
  wf_template arguments[WF_MAX_TEMPLATE_ARGUMENTS];
  size_t count = 0;
  for (size_t i = 0; i < kernel->options.parameters.count; i++) {
    const wf_template *parameter = &kernel->options.parameters.items[i];
    int at = wf_find_template(given->arguments, parameter->name);
    if (at >= 0) {
      arguments[count++] = given->arguments.items[at];
    } else if (parameter->kind == WF_TEMPLATE_DTYPE) {
      arguments[count++] = (wf_template){parameter->name, WF_TEMPLATE_DTYPE, WF_FLOAT32};
    }
  }
  wf_status status =
      wf_kernel_check(kernel, .device = given->device, .arguments = {arguments, count});
  wf_kernel_free(kernel);
  return status;
}

wf_status(wf_kernel_check_library)(const char *source, const wf_kernel_check_options *options) {
  wf_kernel_check_options given;
  wf_copy_options(&given, sizeof given, options);
  // This holds the source to its limit before it is read.
  wf_kernel *whole =
      check_arguments(given.arguments) ? NULL : wf_begin_kernel("kernel", source, NULL);
  if (!whole) return wf_last_status();
  wf_tokens tokens = wf_tokenize_source(whole->source);
  int at = wf_next_kernel_function(&tokens, -1);
  wf_status status =
      at >= 0 ? WF_OK
              : wf_fail(WF_VALUE_ERROR,
                        "[kernel] %s has no kernel function, or its brackets do not match",
                        given.file ? given.file : "the library");
  for (; !status && at >= 0; at = wf_next_kernel_function(&tokens, at)) {
    status = check_function(wf_token_text(&tokens, at), source, &given);
  }
  if (wf_check_tokens(&tokens, "kernel")) status = wf_last_status();
  wf_free_source_tokens(&tokens);
  wf_kernel_free(whole);
  return status;
}
