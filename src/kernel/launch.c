// Launching a kernel: checking the launch once, and then binding it to arrays.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "core/constant.h"
#include "core/error.h"
#include "core/outputs.h"
#include "core/shape.h"
#include "kernel/kernel.h"
#include "ops/ops.h"

enum { DEFAULT_GROUP_SIZE = 256 };

struct wf_kernel_launch {
  wf_stream stream;
  wf_array context_owner;
  wf_type *input_types;  // if it is prepared; they follow it in memory
  wf_any_attributes attributes;
};

static wf_status check_count(const char *op, const char *what, size_t given, size_t wanted) {
  if (given == wanted) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] it has %zu %s%s, but is given %zu", op, wanted, what,
                 wanted == 1 ? "" : "s", given);
}

static wf_status read_inputs(const wf_kernel *kernel, const wf_array *inputs, size_t count,
                             wf_instance *instance) {
  if (check_count(kernel->name, "input", count, kernel->options.inputs.count))
    return WF_VALUE_ERROR;
  if (wf_first_failure(inputs, count)) return wf_last_status();
  for (size_t i = 0; i < count; i++) {
    instance->dtypes[i] = inputs[i]->dtype;
    instance->ranks[i] = inputs[i]->ndim;
    for (int axis = 0; kernel->described >> i & 1 && axis < inputs[i]->ndim; axis++) {
      if (inputs[i]->shape[axis] <= INT32_MAX) continue;
      return wf_fail(WF_VALUE_ERROR, "[%s] the shape of %s does not fit in int32", kernel->name,
                     kernel->options.inputs.items[i].name);
    }
  }
  return WF_OK;
}

static wf_status find_result(const wf_kernel *kernel, int index, const wf_array *inputs,
                             const wf_launch_options *options, const wf_instance *instance,
                             wf_custom_result *result) {
  const wf_kernel_buffer *buffer = &kernel->options.outputs.items[index];
  wf_kernel_output asked =
      options->outputs.items ? options->outputs.items[index] : (wf_kernel_output){0};
  result->updated = kernel->updated[index];
  wf_array model = kernel->options.inputs.count ? inputs[wf_max64(result->updated, 0)] : NULL;
  if (!asked.dtype && result->updated < 0)
    asked.dtype = wf_contract_dtype(buffer, wf_arguments_of(instance));
  if (!model && (!asked.dtype || !asked.shape.items)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %s needs a shape and a dtype", kernel->name, buffer->name);
  }
  if (model && !asked.dtype) asked.dtype = model->dtype;
  if (model && !asked.shape.items) asked.shape = wf_shape(model);
  wf_type type;
  int64_t size;
  if (wf_make_type(kernel->name, asked.dtype, asked.shape, &type) ||
      wf_checked_size(kernel->name, &type, &size)) {
    return wf_last_status();
  }
  if (model && result->updated >= 0 &&
      (asked.dtype != model->dtype || !wf_ints_equal(asked.shape, wf_shape(model)))) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %s must be %s %s, as is %s, which it updates",
                   kernel->name, buffer->name, wf_dtype_name(model->dtype),
                   WF_INTS_TEXT(wf_shape(model)), buffer->updates);
  }
  // Attributes are compared as bytes, so the lengths past the rank stay zero.
  result->type.dtype = type.dtype;
  result->type.ndim = type.ndim;
  memcpy(result->type.shape, type.shape, (size_t)type.ndim * sizeof(int64_t));
  if (options->init_value.is_set) {
    result->fill = wf_number_bits(
        (wf_number){.dtype = WF_FLOAT64, .real = options->init_value.value}, type.dtype);
  }
  return wf_check_contract(kernel, buffer, type.dtype, wf_arguments_of(instance));
}

// Reads up to three lengths of which each is at most `longest`, and the product at most `most`.
static wf_status read_extent(const char *op, const char *what, wf_ints given, int64_t longest,
                             int64_t most, int64_t extent[3]) {
  if (given.count < 1 || given.count > 3) {
    return wf_fail(WF_VALUE_ERROR, "[%s] a %s has 1 to 3 lengths, not %zu", op, what, given.count);
  }
  int64_t product = 1;
  for (size_t axis = 0; axis < 3; axis++) {
    int64_t length = extent[axis] = axis < given.count ? given.items[axis] : 1;
    if (length < 1) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the %s %s has no threads", op, what,
                     WF_INTS_TEXT(given));
    }
    if (length > longest || __builtin_mul_overflow(product, length, &product) || product > most) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the %s %s has more than %" PRId64 " threads%s", op, what,
                     WF_INTS_TEXT(given), length > longest ? longest : most,
                     length > longest && longest < most ? " along an axis" : "");
    }
  }
  return WF_OK;
}

static wf_status read_grid(const char *op, const wf_launch_options *options,
                           wf_custom_attributes *launch) {
  int64_t size = 0, group_size = DEFAULT_GROUP_SIZE;
  wf_checked_size(op, &launch->results[0].type, &size);
  // An empty output needs no threads, and is never computed.
  size = wf_max64(size, 1);
  wf_ints grid = options->grid.items ? options->grid : (wf_ints){&size, 1};
  wf_ints group = options->threadgroup.items ? options->threadgroup : (wf_ints){&group_size, 1};
  if (read_extent(op, "grid", grid, UINT32_MAX, INT64_C(1) << 62, launch->grid))
    return WF_VALUE_ERROR;
  return read_extent(op, "threadgroup", group, WF_MAX_THREADGROUP_SIZE, WF_MAX_THREADGROUP_SIZE,
                     launch->group);
}

static wf_status check_launch(const wf_kernel *kernel, const wf_array *inputs, size_t input_count,
                              const wf_launch_options *given, wf_kernel_launch *launch) {
  if (!kernel) return wf_fail(WF_VALUE_ERROR, "[kernel] the kernel is NULL");
  wf_launch_options options;
  wf_copy_options(&options, sizeof options, given);
  memset(launch, 0, sizeof *launch);
  launch->stream = options.stream;
  launch->context_owner = kernel->context_owner;
  wf_custom_attributes *attributes = &launch->attributes.custom;
  attributes->context = kernel->callback ? kernel->options.context : NULL;
  attributes->fills = options.init_value.is_set;

  wf_instance instance = {0};
  size_t output_count = kernel->options.outputs.count;
  wf_status status = read_inputs(kernel, inputs, input_count, &instance);
  if (!status) status = wf_resolve_arguments(kernel, options.arguments, &instance);
  if (!status && options.outputs.items)
    status = check_count(kernel->name, "output", options.outputs.count, output_count);
  for (size_t i = 0; !status && i < output_count; i++) {
    status = find_result(kernel, (int)i, inputs, &options, &instance, &attributes->results[i]);
    instance.dtypes[input_count + i] = attributes->results[i].type.dtype;
  }
  if (!status && !kernel->callback) status = read_grid(kernel->name, &options, attributes);
  if (status) return status;
  attributes->code = wf_code_of(kernel, &instance, options.verbose);
  return attributes->code ? WF_OK : wf_last_status();
}

static wf_status apply_here(const wf_kernel_launch *launch, const wf_array *given,
                            wf_array *outputs) {
  const wf_custom_code *code = launch->attributes.custom.code;
  if (code->language == WF_LANGUAGE_CUDA && wf_default_stream().device.kind != WF_CUDA) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] a kernel in CUDA runs only on a CUDA device",
                   code->name);
  }
  wf_array inputs[WF_MAX_KERNEL_INPUTS + 1];
  int count = 0;
  for (; count < code->input_count; count++) inputs[count] = given[count];
  if (launch->context_owner) inputs[count++] = launch->context_owner;
  return wf_apply_kernel(&launch->attributes.custom, inputs, count, outputs);
}

static wf_status apply(const wf_kernel_launch *launch, const wf_array *inputs, wf_array *outputs,
                       size_t output_count) {
  const wf_custom_code *code = launch->attributes.custom.code;
  if (check_count(code->name, "output", outputs ? output_count : 0, (size_t)code->output_count))
    return WF_VALUE_ERROR;
  if (launch->stream.device.kind == WF_NO_DEVICE) return apply_here(launch, inputs, outputs);
  wf_stream earlier = wf_default_stream();
  if (wf_set_default_stream(launch->stream)) return wf_last_status();
  wf_status status = apply_here(launch, inputs, outputs);
  if (earlier.device.kind != WF_NO_DEVICE) wf_set_default_stream(earlier);
  return status;
}

wf_status(wf_kernel_call)(const wf_kernel *kernel, const wf_array *inputs, size_t input_count,
                          wf_array *outputs, size_t output_count,
                          const wf_launch_options *options) {
  wf_scope scope = wf_scope_open();
  wf_kernel_launch launch;
  wf_status status = check_launch(kernel, inputs, input_count, options, &launch);
  if (!status) status = apply(&launch, inputs, outputs, output_count);
  return wf_close_with(&scope, status, outputs, output_count);
}

wf_array(wf_kernel_apply)(const wf_kernel *kernel, const wf_array *inputs, size_t input_count,
                          const wf_launch_options *options) {
  wf_array output = NULL;
  (wf_kernel_call)(kernel, inputs, input_count, &output, 1, options);
  return output;
}

wf_kernel_launch *(wf_kernel_prepare)(const wf_kernel *kernel, const wf_array *inputs,
                                      size_t input_count, const wf_launch_options *options) {
  WF_SCOPE;
  wf_kernel_launch checked;
  if (check_launch(kernel, inputs, input_count, options, &checked)) return NULL;
  wf_kernel_launch *launch = malloc(sizeof *launch + input_count * sizeof(wf_type));
  if (!launch) {
    wf_out_of_memory();
    return NULL;
  }
  memcpy(launch, &checked, sizeof checked);
  launch->input_types = (wf_type *)(launch + 1);
  for (size_t i = 0; i < input_count; i++) launch->input_types[i] = wf_type_of(inputs[i]);
  wf_retain(launch->context_owner);
  return launch;
}

static wf_status check_rebinding(const wf_kernel_launch *launch, const wf_array *inputs,
                                 size_t count) {
  if (!launch) return wf_fail(WF_VALUE_ERROR, "[kernel] the launch is NULL");
  const wf_custom_code *code = launch->attributes.custom.code;
  if (check_count(code->name, "input", count, (size_t)code->input_count)) return WF_VALUE_ERROR;
  if (wf_first_failure(inputs, count)) return wf_last_status();
  for (size_t i = 0; i < count; i++) {
    const wf_type *type = &launch->input_types[i];
    bool same_dtype = type->dtype == inputs[i]->dtype;
    if (same_dtype && wf_ints_equal(wf_type_shape(type), wf_shape(inputs[i]))) continue;
    return wf_fail(same_dtype ? WF_VALUE_ERROR : WF_TYPE_ERROR,
                   "[%s] input %zu is %s %s, but the launch was prepared for %s %s", code->name, i,
                   wf_dtype_name(inputs[i]->dtype), WF_INTS_TEXT(wf_shape(inputs[i])),
                   wf_dtype_name(type->dtype), WF_INTS_TEXT(wf_type_shape(type)));
  }
  return WF_OK;
}

wf_status wf_kernel_launch_call(const wf_kernel_launch *launch, const wf_array *inputs,
                                size_t input_count, wf_array *outputs, size_t output_count) {
  wf_scope scope = wf_scope_open();
  wf_status status = check_rebinding(launch, inputs, input_count);
  if (!status) status = apply(launch, inputs, outputs, output_count);
  return wf_close_with(&scope, status, outputs, output_count);
}

void wf_kernel_launch_free(wf_kernel_launch *launch) {
  if (launch) wf_release(launch->context_owner);
  free(launch);
}
