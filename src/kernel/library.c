// A kernel from a whole Metal file: binding inputs and outputs to a function's buffers.
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "kernel/signature.h"

// The buffers that are const, or those that are not, in the order of their indices.
static wf_kernel_buffers declared_buffers(const wf_prototype *signature, bool is_const,
                                          wf_kernel_buffer *buffers) {
  size_t count = 0;
  for (size_t i = 0; i < signature->parameter_count; i++) {
    const wf_parameter *parameter = &signature->parameters[i];
    if (parameter->attribute || parameter->is_const != is_const) continue;
    size_t at = count++;
    for (; at > 0 && buffers[at - 1].index.value > parameter->index; at--)
      buffers[at] = buffers[at - 1];
    buffers[at] = (wf_kernel_buffer){.name = parameter->name,
                                     .dtype = parameter->dtype,
                                     .same_as = parameter->same_as,
                                     .index = WF_INT(parameter->index)};
  }
  return (wf_kernel_buffers){buffers, count};
}

static bool is_bound_to(const wf_kernel_buffer *buffer, const wf_parameter *parameter) {
  if (parameter->attribute) return false;
  return buffer->index.is_set ? buffer->index.value == parameter->index
                              : strcmp(buffer->name, parameter->name) == 0;
}

// The first of `buffers` that is bound to `parameter`, or -1.
static int find_bound(wf_kernel_buffers buffers, const wf_parameter *parameter) {
  for (size_t i = 0; i < buffers.count; i++) {
    if (is_bound_to(&buffers.items[i], parameter)) return (int)i;
  }
  return -1;
}

static wf_status check_all_bound(const wf_kernel *kernel, const wf_prototype *signature,
                                 wf_kernel_buffers buffers) {
  for (size_t i = 0; i < buffers.count; i++) {
    bool is_bound = false;
    for (size_t j = 0; j < signature->parameter_count; j++) {
      is_bound |= find_bound(buffers, &signature->parameters[j]) == (int)i;
    }
    if (is_bound) continue;
    return wf_fail(WF_VALUE_ERROR, "[%s] the function has no buffer of its own for %s",
                   kernel->name, buffers.items[i].name);
  }
  return WF_OK;
}

static wf_status bind_parameter(wf_kernel *kernel, const wf_parameter *parameter, wf_text *call) {
  if (parameter->attribute) {
    wf_text_printf(call, "weft::attribute(at.%s())", parameter->attribute);
    return WF_OK;
  }
  wf_kernel_buffers inputs = kernel->options.inputs, outputs = kernel->options.outputs;
  int input = find_bound(inputs, parameter), output = find_bound(outputs, parameter);
  if (output >= 0 ? parameter->is_const : input < 0) {
    return wf_fail(
        WF_VALUE_ERROR, "[%s] %s, at [[buffer(%" PRId64 ")]], %s", kernel->name, parameter->name,
        parameter->index,
        output >= 0 ? "is const, so it is no output" : "has no input or output bound to it");
  }
  // The list is the kernel's own copy.
  if (input >= 0 && output >= 0)
    ((wf_kernel_buffer *)outputs.items)[output].updates = inputs.items[input].name;
  wf_text_printf(call, "weft::%s{words[%d]}", parameter->is_reference ? "referent" : "pointer",
                 WF_CUSTOM_FIRST_ADDRESS + (output < 0 ? input : (int)inputs.count + output));
  return WF_OK;
}

static wf_status bind(wf_kernel *kernel, const wf_prototype *signature) {
  wf_status status = check_all_bound(kernel, signature, kernel->options.inputs);
  if (!status) status = check_all_bound(kernel, signature, kernel->options.outputs);
  wf_text call = {0};
  for (size_t i = 0; !status && i < signature->parameter_count; i++) {
    if (i) wf_text_printf(&call, ", ");
    status = bind_parameter(kernel, &signature->parameters[i], &call);
  }
  kernel->library_call = call.data ? wf_arena_copy(&kernel->arena, call.data, call.length + 1) : "";
  if (!status && (call.failed || !kernel->library_call)) status = wf_out_of_memory();
  wf_text_free(&call);
  return status;
}

static wf_kernel *from_function(wf_tokens *tokens, int function, const wf_kernel *given) {
  wf_prototype signature;
  if (wf_read_signature(tokens, function, &signature)) return NULL;
  wf_kernel_buffer inputs[WF_MAX_PARAMETERS], outputs[WF_MAX_PARAMETERS];
  wf_kernel_options options = given->options;
  options.size = sizeof options;
  if (!options.inputs.items) options.inputs = declared_buffers(&signature, true, inputs);
  if (!options.outputs.items) options.outputs = declared_buffers(&signature, false, outputs);
  options.parameters = (wf_templates){signature.templates, signature.template_count};
  wf_kernel *kernel = wf_begin_kernel(given->name, given->source, &options);
  return kernel ? wf_end_kernel(kernel, bind(kernel, &signature)) : NULL;
}

static wf_kernel *from_tokens(wf_tokens *tokens, const wf_kernel *given) {
  wf_text others = {0};
  int at = -1;
  while ((at = wf_next_kernel_function(tokens, at)) >= 0) {
    const char *name = wf_token_text(tokens, at);
    if (strcmp(name, given->name) == 0) break;
    wf_text_printf(&others, "%s%s", others.length ? ", " : "", name);
  }
  wf_status status = others.failed ? wf_out_of_memory() : wf_check_tokens(tokens, given->name);
  if (!status && at < 0) {
    status = wf_fail(WF_VALUE_ERROR, "[%s] the library has no such kernel function; it has %s",
                     given->name, others.length ? others.data : "none");
  }
  wf_text_free(&others);
  return status ? NULL : from_function(tokens, at, given);
}

wf_kernel *(wf_kernel_from_library)(const char *name, const char *source,
                                    const wf_kernel_options *options) {
  wf_kernel *given = wf_begin_kernel(name, source, options), *kernel = NULL;
  if (!given) return NULL;
  if (given->options.language || given->options.header || given->options.atomic_outputs ||
      given->options.shared_memory) {
    wf_fail(WF_VALUE_ERROR,
            "[%s] language, header, atomic_outputs and shared_memory are only for a body", name);
  } else {
    wf_tokens tokens = wf_tokenize_source(given->source);
    kernel = from_tokens(&tokens, given);
    wf_free_source_tokens(&tokens);
  }
  wf_kernel_free(given);
  return kernel;
}
