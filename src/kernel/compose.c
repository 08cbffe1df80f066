// Writes the function around a body, and the call by which a device enters a kernel.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "kernel/kernel.h"

static const char *type_name(wf_dtype dtype) {
  static const char *const names[] = {
      [WF_BOOL] = "bool",           [WF_UINT8] = "uint8_t",        [WF_UINT16] = "uint16_t",
      [WF_UINT32] = "uint32_t",     [WF_UINT64] = "uint64_t",      [WF_INT8] = "int8_t",
      [WF_INT16] = "int16_t",       [WF_INT32] = "int32_t",        [WF_INT64] = "int64_t",
      [WF_FLOAT16] = "float16_t",   [WF_FLOAT32] = "float",        [WF_FLOAT64] = "double",
      [WF_BFLOAT16] = "bfloat16_t", [WF_COMPLEX64] = "complex64_t"};
  return names[dtype];
}

// Tells the compiler where the next line comes from. Any name stays inside its quotes.
static void put_place(wf_text *text, int line, const char *file, const char *suffix) {
  wf_text_printf(text, "\n#line %d \"", line > 0 ? line : 1);
  for (const unsigned char *c = (const unsigned char *)file; *c; c++) {
    if (*c < ' ' || *c == '"' || *c == '\\') {
      wf_text_printf(text, "\\%03o", *c);
    } else {
      wf_text_append(text, c, 1);
    }
  }
  wf_text_printf(text, "%s\"\n", suffix);
}

static void put_users_source(const wf_kernel *kernel, wf_text *text) {
  const wf_kernel_options *options = &kernel->options;
  put_place(text, options->line, options->file ? options->file : kernel->name, "");
  wf_text_append(text, kernel->source, strlen(kernel->source));
}

// A function's parameters, and the arguments that the entry gives for them.
typedef struct signature {
  const wf_kernel *kernel;
  const wf_instance *instance;
  wf_text *parameters, *arguments;
  int count;
} signature;

// Adds a parameter, unless its name is made up and the user has taken it. If so, it gives false.
static bool declare(signature *to, const char *type, const char *name, const char *suffix) {
  const wf_kernel_options *options = &to->kernel->options;
  char whole[256];
  snprintf(whole, sizeof whole, "%s%s", name, suffix);
  if (*suffix && (wf_find_buffer(options->inputs, whole) >= 0 ||
                  wf_find_buffer(options->outputs, whole) >= 0 ||
                  wf_find_template(wf_arguments_of(to->instance), whole) >= 0)) {
    return false;
  }
  wf_text_printf(to->parameters, "%s\n    %s %s%s", to->count ? "," : "", type, name, suffix);
  if (to->count++) wf_text_printf(to->arguments, ", ");
  return true;
}

static void add_buffer(signature *to, int index) {
  const wf_kernel_options *options = &to->kernel->options;
  int output = index - (int)options->inputs.count;
  bool is_metal = options->language == WF_LANGUAGE_METAL;
  bool is_reference = is_metal && output < 0 && to->instance->ranks[index] == 0;
  bool is_atomic = output >= 0 && options->atomic_outputs;
  char type[64];
  snprintf(type, sizeof type, "%s%s%s%s%s%s", output < 0 ? "const " : "", is_metal ? "device " : "",
           is_atomic ? "atomic<" : "", type_name(to->instance->dtypes[index]), is_atomic ? ">" : "",
           is_reference ? "&" : "*");
  declare(to, type,
          output < 0 ? options->inputs.items[index].name : options->outputs.items[output].name, "");
  wf_text_printf(to->arguments, "weft::%s{words[%d]}", is_reference ? "referent" : "pointer",
                 WF_CUSTOM_FIRST_ADDRESS + index);
}

// Gives the word after the input's description, which starts at `word`.
static int add_description(signature *to, int input, int word) {
  const char *name = to->kernel->options.inputs.items[input].name;
  bool is_metal = to->kernel->options.language == WF_LANGUAGE_METAL;
  int rank = to->instance->ranks[input];
  if (declare(to, is_metal ? "const constant int*" : "const Shape", name, "_shape")) {
    wf_text_printf(to->arguments, "{(const int*)(words + %d)}", word + rank);
  }
  if (declare(to, is_metal ? "const constant int64_t*" : "const Strides", name, "_strides")) {
    wf_text_printf(to->arguments, "{(const int64_t*)(words + %d)}", word);
  }
  if (declare(to, "const int", name, "_ndim")) wf_text_printf(to->arguments, "%d", rank);
  return word + rank + (int)wf_ceil_div(rank, 2);
}

static void add_parameters(signature *to) {
  const wf_kernel *kernel = to->kernel;
  int count = (int)(kernel->options.inputs.count + kernel->options.outputs.count);
  for (int i = 0; i < count; i++) add_buffer(to, i);
  for (int i = 0, word = WF_CUSTOM_FIRST_ADDRESS + count; i < WF_MAX_KERNEL_INPUTS; i++) {
    if (kernel->described >> i & 1) word = add_description(to, i, word);
  }
  for (int i = 0; kernel->options.language == WF_LANGUAGE_METAL && wf_thread_attributes[i].name;
       i++) {
    if (!(kernel->attributes >> i & 1)) continue;
    declare(to, wf_thread_attributes[i].type, wf_thread_attributes[i].name, "");
    wf_text_printf(to->arguments, "at.%s()", wf_thread_attributes[i].name);
  }
}

static void put_function(const wf_kernel *kernel, const wf_instance *instance, wf_text *text,
                         wf_text *arguments) {
  static const char *const kinds[] = {
      [WF_TEMPLATE_INT] = "int", [WF_TEMPLATE_BOOL] = "bool", [WF_TEMPLATE_DTYPE] = "typename"};
  put_place(text, 1, kernel->name, " (header)");
  if (kernel->options.header) wf_text_printf(text, "%s\n", kernel->options.header);
  put_place(text, 1, kernel->name, " (signature)");
  for (size_t i = 0; i < instance->argument_count; i++) {
    const wf_template *argument = &instance->arguments[i];
    wf_text_printf(text, "%s%s %s%s", i ? ", " : "template <", kinds[argument->kind],
                   argument->name, i + 1 == instance->argument_count ? ">\n" : "");
  }
  wf_text_printf(text, "WEFT_INLINE void weft_body(");
  add_parameters(&(signature){kernel, instance, text, arguments, 0});
  wf_text_printf(text, ") {");
  put_users_source(kernel, text);
  wf_text_printf(text, "\n}");
}

static void put_template_arguments(const wf_instance *instance, wf_text *text) {
  for (size_t i = 0; i < instance->argument_count; i++) {
    const wf_template *argument = &instance->arguments[i];
    wf_text_printf(text, "%s", i ? ", " : "<");
    if (argument->kind == WF_TEMPLATE_INT) {
      wf_text_printf(text, "%" PRId64, argument->value);
    } else if (argument->kind == WF_TEMPLATE_BOOL) {
      wf_text_printf(text, "%s", argument->value ? "true" : "false");
    } else {
      wf_text_printf(text, "%s", type_name((wf_dtype)argument->value));
    }
  }
  if (instance->argument_count) wf_text_printf(text, ">");
}

void wf_compose_kernel(const wf_kernel *kernel, const wf_instance *instance, wf_text *text) {
  wf_text arguments = {0};
  if (kernel->library_call) {
    put_users_source(kernel, text);
    wf_text_printf(&arguments, "%s", kernel->library_call);
  } else {
    put_function(kernel, instance, text, &arguments);
  }
  wf_text_printf(text, "\n");
  put_place(text, 1, kernel->name, " (launch)");
  wf_text_printf(text,
                 "WEFT_INLINE void weft_run(const uint64_t* words, const weft::place& at) {\n  %s",
                 kernel->library_call ? kernel->name : "weft_body");
  put_template_arguments(instance, text);
  wf_text_printf(text, "(%s);\n}\n", arguments.data ? arguments.data : "");
  text->failed |= arguments.failed;
  wf_text_free(&arguments);
}
