// A user's kernel as it was defined, and the steps from there to a node.
#pragma once

#include "base/arena.h"
#include "core/kernels/custom.h"

// Nothing changes once it is made. `arena` holds all that it points to.
struct wf_kernel {
  wf_arena arena;
  const char *name;
  wf_kernel_options options;
  int updated[WF_MAX_KERNEL_OUTPUTS];  // the input that each output starts as, or -1

  const char *source;        // a body or a library; NULL for a callback
  const char *library_call;  // the arguments of a library's function, as C++; else NULL
  uint32_t attributes;       // a bit for each of wf_thread_attributes that a body mentions
  uint64_t described;        // and for each input whose shape, strides or rank it mentions
  wf_kernel_callback callback;
  wf_array context_owner;  // an input of each launch, whose end releases the callback's context
};

typedef struct wf_thread_attribute {
  const char *name, *type;
} wf_thread_attribute;

// It ends in an entry with no name.
extern const wf_thread_attribute wf_thread_attributes[];

// What a kernel's code depends on.
typedef struct wf_instance {
  wf_dtype dtypes[WF_MAX_KERNEL_INPUTS + WF_MAX_KERNEL_OUTPUTS];  // of inputs, then of outputs
  int ranks[WF_MAX_KERNEL_INPUTS];
  wf_template arguments[WF_MAX_TEMPLATE_ARGUMENTS];
  size_t argument_count;
} wf_instance;

// kernel.c

// Begins a kernel by copying its name, source and options, which it checks. NULL on failure.
wf_kernel *wf_begin_kernel(const char *name, const char *source, const wf_kernel_options *options);

// Checks its buffers and parameters, once they are final. It frees a kernel that fails, or whose
// `status` is a failure, and gives NULL.
wf_kernel *wf_end_kernel(wf_kernel *kernel, wf_status status);

bool wf_is_identifier(const char *name);

// The place of a name in a list, or -1.
int wf_find_buffer(wf_kernel_buffers buffers, const char *name);
int wf_find_template(wf_templates templates, const char *name);

// contract.c

// Sets the instance's arguments from those `given` and from its inputs' dtypes, which it checks.
wf_status wf_resolve_arguments(const wf_kernel *kernel, wf_templates given, wf_instance *instance);

// The dtype that a buffer's contract asks for, or WF_NO_DTYPE.
wf_dtype wf_contract_dtype(const wf_kernel_buffer *buffer, wf_templates arguments);

wf_status wf_check_contract(const wf_kernel *kernel, const wf_kernel_buffer *buffer, wf_dtype dtype,
                            wf_templates arguments);

static inline wf_templates wf_arguments_of(const wf_instance *instance) {
  return (wf_templates){instance->arguments, instance->argument_count};
}

// compose.c: appends the whole source of an instance, in the kernel's own language.
void wf_compose_kernel(const wf_kernel *kernel, const wf_instance *instance, wf_text *text);

// code.c: finds or makes an instance's code. NULL on failure.
const wf_custom_code *wf_code_of(const wf_kernel *kernel, const wf_instance *instance,
                                 bool verbose);

// primitive.c: applies a launch. Inputs past those of the code are only kept alive.
wf_status wf_apply_kernel(const wf_custom_attributes *attributes, const wf_array *inputs,
                          int input_count, wf_array *outputs);

static inline size_t wf_custom_attribute_size(int output_count) {
  return sizeof(wf_custom_attributes) + (size_t)output_count * sizeof(wf_custom_result);
}

// Room for the attributes of any launch.
typedef union wf_any_attributes {
  wf_custom_attributes custom;
  char room[sizeof(wf_custom_attributes) + WF_MAX_KERNEL_OUTPUTS * sizeof(wf_custom_result)];
} wf_any_attributes;
