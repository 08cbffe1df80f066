// `weft kernel check`: compiles a Metal file, or the body of a kernel, and runs nothing.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <weft/kernel.h>

#include "command.h"
#include "output.h"

// One more than the library takes, so that it refuses what is longer.
enum { MAX_SOURCE_BYTES = (4 << 20) + 1, MAX_ITEMS = WF_MAX_KERNEL_INPUTS + 1, MAX_NAME = 128 };

typedef struct request {
  char names[4 * MAX_ITEMS][MAX_NAME];
  size_t name_count;
  wf_template arguments[MAX_ITEMS];
  wf_kernel_buffer inputs[2 * MAX_ITEMS], outputs[MAX_ITEMS];
  const char *scalars[MAX_ITEMS];
  wf_kernel_options kernel;
  wf_kernel_check_options check;
  char source[MAX_SOURCE_BYTES + 1], header[MAX_SOURCE_BYTES + 1];
} request;

static int read_source(const char *path, char *text) {
  FILE *file = fopen(path, "rb");
  size_t length = file ? fread(text, 1, MAX_SOURCE_BYTES, file) : 0;
  const char *problem = !file || ferror(file)   ? strerror(errno)
                        : strlen(text) < length ? "it is not text in UTF-8"
                                                : NULL;
  if (file) fclose(file);
  if (!problem) return EXIT_SUCCESS;
  wf_fail(WF_IO_ERROR, "[kernel] %s: %s", path, problem);
  return report_failure();
}

// Keeps what comes before `separator`, and gives what follows it; NULL if it has none.
static const char *split(request *asked, const char *word, const char *separator,
                         const char **name) {
  size_t length = strcspn(word, separator);
  char *kept = asked->names[asked->name_count++];
  snprintf(kept, MAX_NAME, "%.*s", (int)length, word);
  *name = kept;
  return word[length] ? word + length + 1 : NULL;
}

static bool read_argument(const char *value, wf_template *argument) {
  char *end;
  argument->value = strtoll(value, &end, 10);
  argument->kind = WF_TEMPLATE_INT;
  if (end > value && !*end) return true;
  argument->value = strcmp(value, "true") == 0;
  argument->kind = WF_TEMPLATE_BOOL;
  if (argument->value || strcmp(value, "false") == 0) return true;
  argument->value = wf_dtype_from_name(value);
  argument->kind = WF_TEMPLATE_DTYPE;
  return argument->value != WF_NO_DTYPE;
}

static int read_arguments(const invocation *call, request *asked) {
  const char *word;
  for (size_t i = 0; i < MAX_ITEMS && (word = flag_value_at(call, "template", i)); i++) {
    const char *value = split(asked, word, "=", &asked->arguments[i].name);
    if (!value || !read_argument(value, &asked->arguments[i])) {
      return misuse(call->command,
                    "--template takes NAME=INTEGER, NAME=true, NAME=false or NAME=DTYPE, not",
                    word);
    }
    asked->check.arguments = (wf_templates){asked->arguments, i + 1};
  }
  return EXIT_SUCCESS;
}

// Adds to `list`, whose items are `buffers`.
static int read_buffers(const invocation *call, const char *flag_name, request *asked,
                        wf_kernel_buffer *buffers, wf_kernel_buffers *list) {
  const char *word;
  list->items = buffers;
  for (size_t i = 0; i < MAX_ITEMS && (word = flag_value_at(call, flag_name, i)); i++) {
    wf_kernel_buffer *buffer = &buffers[list->count++];
    const char *type = split(asked, word, ":", &buffer->name);
    buffer->dtype = type ? wf_dtype_from_name(type) : WF_NO_DTYPE;
    if (!type || buffer->dtype) continue;
    buffer->same_as = type;
    bool is_argument = false;
    for (size_t j = 0; j < asked->check.arguments.count; j++)
      is_argument |= strcmp(asked->arguments[j].name, type) == 0;
    if (!is_argument) return misuse(call->command, "there is no dtype or --template called", type);
  }
  return EXIT_SUCCESS;
}

static int read_request(const invocation *call, request *asked) {
  const char *path = call->operands[1], *header = flag_value(call, "header");
  wf_kernel_options *kernel = &asked->kernel;
  *kernel = (wf_kernel_options){
      .size = sizeof *kernel,
      .file = path,
      .language = flag_is(call, "language", "cuda") ? WF_LANGUAGE_CUDA : WF_LANGUAGE_METAL,
      .header = header ? asked->header : NULL,
      .atomic_outputs = flag_value(call, "atomic-outputs") != NULL};
  asked->check = (wf_kernel_check_options){
      .size = sizeof asked->check, .scalars = asked->scalars, .file = path};
  if (flag_value(call, "device"))
    asked->check.device = flag_is(call, "device", "cuda") ? WF_CUDA : WF_CPU;
  int status = read_arguments(call, asked);
  if (!status) status = read_buffers(call, "scalar", asked, asked->inputs, &kernel->inputs);
  for (size_t i = 0; i < kernel->inputs.count; i++)
    asked->scalars[asked->check.scalar_count++] = asked->inputs[i].name;
  if (!status) status = read_buffers(call, "input", asked, asked->inputs, &kernel->inputs);
  if (!status) status = read_buffers(call, "output", asked, asked->outputs, &kernel->outputs);
  bool describes_body =
      kernel->inputs.count || header || kernel->language || kernel->atomic_outputs;
  if (!status && describes_body && !kernel->outputs.count)
    status = misuse(call->command, "a body needs an --output", NULL);
  if (!status && header) status = read_source(header, asked->header);
  return status ? status : read_source(path, asked->source);
}

// Each of the compiler's lines starts a line, where editors and build tools look for it.
static int report_mistakes(void) {
  fputs("weft: ", stderr);
  for (const char *line = wf_last_error(); *line; line += strspn(line, "\n")) {
    size_t length = strcspn(line, "\n");
    print_escaped_bytes(stderr, line, length);
    fputc('\n', stderr);
    line += length;
  }
  return EXIT_FAILURE;
}

static wf_status check(const request *asked) {
  if (!asked->kernel.outputs.count) return (wf_kernel_check_library)(asked->source, &asked->check);
  wf_kernel *kernel = (wf_kernel_new)("kernel", asked->source, &asked->kernel);
  wf_status status = kernel ? (wf_kernel_check)(kernel, &asked->check) : wf_last_status();
  wf_kernel_free(kernel);
  return status;
}

int run_kernel(const invocation *call) {
  request *asked = calloc(1, sizeof *asked);
  if (!asked) return report_no_memory();
  int status = read_request(call, asked);
  if (!status && check(asked)) status = report_mistakes();
  free(asked);
  return status;
}
