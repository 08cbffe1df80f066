// Defining a kernel: copying what the user gave, and refusing what no launch could use.
#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

enum { MAX_SOURCE_BYTES = 4 << 20, MAX_SHARED_BYTES = 48 << 10 };

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

const wf_thread_attribute wf_thread_attributes[] = {{"dispatch_quadgroups_per_threadgroup", "uint"},
                                                    {"dispatch_simdgroups_per_threadgroup", "uint"},
                                                    {"dispatch_threads_per_threadgroup", "uint3"},
                                                    {"grid_origin", "uint3"},
                                                    {"grid_size", "uint3"},
                                                    {"quadgroup_index_in_threadgroup", "uint"},
                                                    {"quadgroups_per_threadgroup", "uint"},
                                                    {"simdgroup_index_in_threadgroup", "uint"},
                                                    {"simdgroups_per_threadgroup", "uint"},
                                                    {"thread_execution_width", "uint"},
                                                    {"thread_index_in_quadgroup", "uint"},
                                                    {"thread_index_in_simdgroup", "uint"},
                                                    {"thread_index_in_threadgroup", "uint"},
                                                    {"thread_position_in_grid", "uint3"},
                                                    {"thread_position_in_threadgroup", "uint3"},
                                                    {"threadgroup_position_in_grid", "uint3"},
                                                    {"threadgroups_per_grid", "uint3"},
                                                    {"threads_per_grid", "uint3"},
                                                    {"threads_per_simdgroup", "uint"},
                                                    {"threads_per_threadgroup", "uint3"},
                                                    {0}};

bool wf_is_identifier(const char *name) {
  return name && *name && !name[strspn(name, NAME_LETTERS)] && !strchr("0123456789", *name);
}

int wf_find_buffer(wf_kernel_buffers buffers, const char *name) {
  for (size_t i = 0; i < buffers.count; i++) {
    if (strcmp(buffers.items[i].name, name) == 0) return (int)i;
  }
  return -1;
}

int wf_find_template(wf_templates templates, const char *name) {
  for (size_t i = 0; i < templates.count; i++) {
    if (strcmp(templates.items[i].name, name) == 0) return (int)i;
  }
  return -1;
}

// Replaces a caller's text, which may be NULL, with the kernel's copy.
static bool keep_text(wf_kernel *kernel, const char **text) {
  return !*text || (*text = wf_arena_copy(&kernel->arena, *text, strlen(*text) + 1));
}

static wf_status check_count(const wf_kernel *kernel, const char *what, const void *items,
                             size_t count, size_t limit) {
  if (count && !items)
    return wf_fail(WF_VALUE_ERROR, "[%s] the list of %s is NULL", kernel->name, what);
  if (count <= limit) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] it has %zu %s; the limit is %zu", kernel->name, count, what,
                 limit);
}

static wf_status check_name(const wf_kernel *kernel, const char *name) {
  if (wf_is_identifier(name)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the name \"%s\" is no identifier", kernel->name,
                 name ? name : "");
}

static wf_status keep_buffers(wf_kernel *kernel, wf_kernel_buffers *list, const char *what,
                              size_t limit) {
  wf_status status = check_count(kernel, what, list->items, list->count, limit);
  if (status || !list->count) return status;
  wf_kernel_buffer *items = wf_arena_copy(&kernel->arena, list->items, list->count * sizeof *items);
  if (!(list->items = items)) return wf_out_of_memory();
  for (wf_kernel_buffer *buffer = items; buffer < items + list->count; buffer++) {
    if (check_name(kernel, buffer->name)) return WF_VALUE_ERROR;
    if (!keep_text(kernel, &buffer->name) || !keep_text(kernel, &buffer->same_as) ||
        !keep_text(kernel, &buffer->updates)) {
      return wf_out_of_memory();
    }
  }
  return WF_OK;
}

static wf_status keep_parameters(wf_kernel *kernel, wf_templates *list) {
  wf_status status = check_count(kernel, "template parameters", list->items, list->count,
                                 WF_MAX_TEMPLATE_ARGUMENTS);
  if (status || !list->items) return status;
  wf_template *items = WF_ARENA_NEW(&kernel->arena, wf_template, list->count + 1);
  if (!items) return wf_out_of_memory();
  for (size_t i = 0; i < list->count; i++) {
    items[i] = list->items[i];
    if (check_name(kernel, items[i].name)) return WF_VALUE_ERROR;
    if (!keep_text(kernel, &items[i].name)) return wf_out_of_memory();
  }
  list->items = items;
  return WF_OK;
}

static wf_status keep_all(wf_kernel *kernel) {
  wf_kernel_options *options = &kernel->options;
  const char **texts[] = {&kernel->name, &kernel->source, &options->header, &options->file, NULL};
  for (const char ***text = texts; *text; text++) {
    if (**text && strnlen(**text, MAX_SOURCE_BYTES + 1) > MAX_SOURCE_BYTES) {
      return wf_fail(WF_VALUE_ERROR, "[kernel] the source is longer than %d MiB",
                     MAX_SOURCE_BYTES >> 20);
    }
    if (!keep_text(kernel, *text)) return wf_out_of_memory();
  }
  // Editors may start a file with a byte-order mark, which is legal only there.
  if (kernel->source && strncmp(kernel->source, "\xEF\xBB\xBF", 3) == 0) kernel->source += 3;
  if (options->header && strncmp(options->header, "\xEF\xBB\xBF", 3) == 0) options->header += 3;
  wf_status status = keep_buffers(kernel, &options->inputs, "inputs", WF_MAX_KERNEL_INPUTS);
  if (!status) status = keep_buffers(kernel, &options->outputs, "outputs", WF_MAX_KERNEL_OUTPUTS);
  return status ? status : keep_parameters(kernel, &options->parameters);
}

wf_kernel *wf_begin_kernel(const char *name, const char *source, const wf_kernel_options *options) {
  if (!name || !source) {
    wf_fail(WF_VALUE_ERROR, "[kernel] the %s is NULL", name ? "source or callback" : "name");
    return NULL;
  }
  wf_kernel *kernel = calloc(1, sizeof *kernel);
  if (!kernel) {
    wf_out_of_memory();
    return NULL;
  }
  kernel->name = name;
  kernel->source = source;
  wf_copy_options(&kernel->options, sizeof kernel->options, options);
  if (keep_all(kernel) == WF_OK) return kernel;
  wf_kernel_free(kernel);
  return NULL;
}

static wf_status check_buffer(const wf_kernel *kernel, const wf_kernel_buffer *buffer) {
  const wf_kernel_options *options = &kernel->options;
  int input = wf_find_buffer(options->inputs, buffer->name);
  int output = wf_find_buffer(options->outputs, buffer->name);
  const wf_kernel_buffer *first =
      input >= 0 ? &options->inputs.items[input] : &options->outputs.items[output];
  if (first != buffer && !(kernel->library_call && buffer->updates)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] two buffers are called %s", kernel->name, buffer->name);
  }
  if (buffer->dtype && !wf_dtype_size(buffer->dtype)) {
    return wf_fail(WF_TYPE_ERROR, "[%s] the dtype of %s is no dtype", kernel->name, buffer->name);
  }
  if (!buffer->same_as) return WF_OK;
  int parameter = wf_find_template(options->parameters, buffer->same_as);
  bool is_dtype = parameter < 0 ? !options->parameters.items && wf_is_identifier(buffer->same_as)
                                : options->parameters.items[parameter].kind == WF_TEMPLATE_DTYPE;
  if (is_dtype) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] %s is the same as %s, which is no dtype parameter",
                 kernel->name, buffer->name, buffer->same_as);
}

static wf_status find_updates(wf_kernel *kernel) {
  const wf_kernel_options *options = &kernel->options;
  uint64_t taken = 0;
  for (size_t i = 0; i < options->outputs.count; i++) {
    const wf_kernel_buffer *output = &options->outputs.items[i];
    int input = kernel->updated[i] =
        output->updates ? wf_find_buffer(options->inputs, output->updates) : -1;
    if (!output->updates) continue;
    if (input < 0 || taken >> input & 1) {
      return wf_fail(WF_VALUE_ERROR, "[%s] %s updates %s, which %s", kernel->name, output->name,
                     output->updates, input < 0 ? "is no input" : "another output updates too");
    }
    taken |= UINT64_C(1) << input;
  }
  return WF_OK;
}

static wf_status check_definition(wf_kernel *kernel) {
  const wf_kernel_options *options = &kernel->options;
  if (!options->outputs.count)
    return wf_fail(WF_VALUE_ERROR, "[%s] it has no outputs", kernel->name);
  for (size_t i = 0; i < options->parameters.count; i++) {
    const wf_template *parameter = &options->parameters.items[i];
    if (parameter->kind < WF_TEMPLATE_INT || parameter->kind > WF_TEMPLATE_DTYPE ||
        wf_find_template(options->parameters, parameter->name) != (int)i) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the parameter %s has no kind, or comes twice",
                     kernel->name, parameter->name);
    }
  }
  wf_status status = WF_OK;
  for (size_t i = 0; !status && i < options->inputs.count; i++) {
    const wf_kernel_buffer *input = &options->inputs.items[i];
    status = input->updates ? wf_fail(WF_VALUE_ERROR, "[%s] %s is an input, so it updates nothing",
                                      kernel->name, input->name)
                            : check_buffer(kernel, input);
  }
  for (size_t i = 0; !status && i < options->outputs.count; i++) {
    status = check_buffer(kernel, &options->outputs.items[i]);
  }
  return status ? status : find_updates(kernel);
}

wf_kernel *wf_end_kernel(wf_kernel *kernel, wf_status status) {
  if (!status && check_definition(kernel) == WF_OK) return kernel;
  wf_kernel_free(kernel);
  return NULL;
}

// Whether `name` and then `suffix` are a whole word of the body.
static bool mentions(const wf_kernel *kernel, const char *name, const char *suffix) {
  for (const char *at = kernel->source; (at = strstr(at, name)); at++) {
    const char *end = at + strlen(name);
    if (at > kernel->source && strchr(NAME_LETTERS, at[-1])) continue;
    if (strncmp(end, suffix, strlen(suffix)) == 0 && !strspn(end + strlen(suffix), NAME_LETTERS)) {
      return true;
    }
  }
  return false;
}

static wf_status check_language(const wf_kernel *kernel) {
  const wf_kernel_options *options = &kernel->options;
  bool is_cuda = options->language == WF_LANGUAGE_CUDA;
  if (!is_cuda && options->language != WF_LANGUAGE_METAL) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %d is no language", kernel->name, options->language);
  }
  if (is_cuda ? options->atomic_outputs : options->shared_memory != 0) {
    return wf_fail(WF_VALUE_ERROR, "[%s] atomic_outputs is for Metal, and shared_memory for CUDA",
                   kernel->name);
  }
  if (options->shared_memory >= 0 && options->shared_memory <= MAX_SHARED_BYTES) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] shared_memory is %d; it must be from 0 to %d", kernel->name,
                 options->shared_memory, MAX_SHARED_BYTES);
}

wf_kernel *(wf_kernel_new)(const char *name, const char *body, const wf_kernel_options *options) {
  wf_kernel *kernel = wf_begin_kernel(name, body, options);
  if (!kernel) return NULL;
  for (int i = 0; wf_thread_attributes[i].name; i++) {
    kernel->attributes |= (uint32_t)mentions(kernel, wf_thread_attributes[i].name, "") << i;
  }
  for (size_t i = 0; i < kernel->options.inputs.count; i++) {
    const char *input = kernel->options.inputs.items[i].name;
    bool is_described = mentions(kernel, input, "_shape") || mentions(kernel, input, "_strides") ||
                        mentions(kernel, input, "_ndim");
    kernel->described |= (uint64_t)is_described << i;
  }
  return wf_end_kernel(kernel, check_language(kernel));
}

wf_kernel *(wf_kernel_from_callback)(const char *name, wf_kernel_callback callback,
                                     const wf_kernel_options *options) {
  static const uint8_t nothing;
  wf_kernel_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_array owner =
      given.release ? wf_wrap_data(&nothing, 1, WF_UINT8, WF_SHAPE(1), given.release, given.context)
                    : NULL;
  if (owner && wf_check(owner)) return NULL;
  wf_kernel *kernel = wf_begin_kernel(name, callback ? "" : NULL, options);
  if (!kernel) return NULL;
  kernel->source = NULL;
  kernel->callback = callback;
  kernel->context_owner = wf_retain(owner);
  return wf_end_kernel(kernel, WF_OK);
}

void wf_kernel_free(wf_kernel *kernel) {
  if (!kernel) return;
  wf_release(kernel->context_owner);
  wf_arena_free(&kernel->arena);
  free(kernel);
}
