// Vectorising a function of one example: a sweep over its tape in which every value that differs
// between examples carries them along its first axis.
#include <inttypes.h>
#include <stdlib.h>
#include <weft/transform.h>

#include "core/error.h"
#include "ops/ops.h"
#include "transform/custom.h"
#include "transform/rules.h"

static const wf_primitive example_primitive = {.name = "vmap", .role = WF_ROLE_SYMBOL};

static wf_status map_decomposition(const wf_batch *batch, wf_array *results) {
  size_t count = (size_t)batch->node->input_count;
  int64_t *axes = calloc(count, sizeof *axes);
  if (!axes) return wf_out_of_memory();
  for (size_t i = 0; i < count; i++) axes[i] = batch->mapped[i] ? 0 : WF_UNMAPPED;
  wf_status status = wf_vmap(wf_decompose, batch->node, batch->inputs, count, results,
                             (size_t)wf_result_count(batch->node), .in_axes = {axes, count});
  free(axes);
  return status;
}

static wf_status map_one_by_one(const wf_batch *batch, wf_array *scratch, wf_array *results) {
  wf_array node = batch->node, one[WF_MAX_OUTPUTS];
  size_t length = (size_t)batch->length;
  wf_array *all = calloc(length * wf_result_count(node) + 1, sizeof(wf_array));
  if (!all) return wf_out_of_memory();
  for (size_t example = 0; example < length; example++) {
    for (int i = 0; i < node->input_count; i++) {
      wf_array input = batch->inputs[i];
      if (batch->mapped[i])
        input = wf_squeeze(wf_narrow(input, 0, (int64_t)example, 1), .axes = WF_AXES(0));
      scratch[i] = input;
    }
    wf_reapply(node, scratch, one);
    for (int i = 0; i < wf_result_count(node); i++) all[i * length + example] = one[i];
  }
  for (int i = 0; i < wf_result_count(node); i++) {
    results[i] = length ? wf_stack(&all[i * length], length, 0)
                        : wf_repeat_example(wf_zeros_like(wf_result_of(node, i)), 0);
  }
  free(all);
  return WF_OK;
}

// `scratch` has room for the node's inputs.
static wf_status map_node(const wf_batch *batch, wf_array *scratch, wf_array *results) {
  wf_array node = batch->node;
  const wf_primitive *primitive = node->primitive;
  if (primitive == &wf_custom_primitive) return wf_custom_vmap(batch, results);
  if (wf_first_failure(batch->inputs, node->input_count)) return wf_last_status();
  bool has_room = node->ndim < WF_MAX_NDIM;
  for (int i = 0; i < node->input_count; i++) has_room &= node->inputs[i]->ndim < WF_MAX_NDIM;
  if (!has_room) {
    return wf_fail(WF_VALUE_ERROR, "[vmap] %s would need more than %d axes", primitive->name,
                   WF_MAX_NDIM);
  }
  if (primitive->vmap && (*results = primitive->vmap(batch))) return WF_OK;
  if (primitive->batches) {
    for (int i = 0; i < node->input_count; i++) scratch[i] = wf_batched_input(batch, i);
    wf_reapply(node, scratch, results);
    return WF_OK;
  }
  return wf_can_decompose(node) ? map_decomposition(batch, results)
                                : map_one_by_one(batch, scratch, results);
}

// Fills `values`, which has the mapped inputs, for every place that depends on one. A failure stays
// with the values that it concerns, since a custom rule may not need them.
static wf_status run_forward(wf_tape *tape, int64_t length, wf_array *values) {
  wf_array *inputs = WF_TAPE_NEW(tape, wf_array, 2 * (size_t)tape->most_inputs);
  bool *mapped = WF_TAPE_NEW(tape, bool, tape->most_inputs);
  if (!inputs || !mapped) return WF_MEMORY_ERROR;
  wf_region_map regions = {0};
  for (size_t place = tape->input_count; place < tape->count; place++) {
    const wf_tape_entry *entry = &tape->entries[place];
    bool any_mapped = false;
    for (int i = 0; entry->node && i < entry->node->input_count; i++) {
      mapped[i] = entry->inputs[i] >= 0 && values[entry->inputs[i]];
      inputs[i] = mapped[i] ? values[entry->inputs[i]] : entry->node->inputs[i];
      any_mapped |= mapped[i];
    }
    if (!any_mapped) continue;
    wf_setting setting = wf_imitate(entry->node, &regions);
    wf_status status = map_node(&(wf_batch){entry->node, inputs, mapped, length},
                                inputs + tape->most_inputs, &values[place]);
    wf_restore(setting);
    for (int i = 0; status && i < wf_result_count(entry->node); i++)
      values[place + i] = wf_last_error_array();
  }
  return WF_OK;
}

static int64_t axis_at(wf_ints axes, size_t index) {
  return axes.items ? axes.items[axes.count == 1 ? 0 : index] : 0;
}

static wf_status check_axis_count(const char *option, wf_ints axes, size_t count) {
  if (!axes.items || axes.count == 1 || axes.count == count) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[vmap] %s has %zu axes for %zu arrays", option, axes.count,
                 count);
}

static wf_status count_examples(const wf_traced_call *call, wf_ints in_axes, int64_t *length) {
  if (wf_first_failure(call->inputs, call->input_count)) return wf_last_status();
  *length = -1;
  for (size_t i = 0; i < call->input_count; i++) {
    wf_array input = call->inputs[i];
    int axis = 0;
    if (axis_at(in_axes, i) == WF_UNMAPPED) continue;
    if (wf_resolve_axis("vmap", axis_at(in_axes, i), input->ndim, &axis)) return wf_last_status();
    if (*length >= 0 && input->shape[axis] != *length) {
      return wf_fail(WF_VALUE_ERROR, "[vmap] input %zu has %" PRId64 " examples, not %" PRId64, i,
                     input->shape[axis], *length);
    }
    *length = input->shape[axis];
  }
  return *length < 0 ? wf_fail(WF_VALUE_ERROR, "[vmap] no input is mapped") : WF_OK;
}

// The checked axis of a mapped input, or -1.
static int mapped_axis(wf_array input, size_t index, const wf_ints *in_axes) {
  int64_t axis = axis_at(*in_axes, index);
  return axis == WF_UNMAPPED ? -1 : (int)(axis < 0 ? axis + input->ndim : axis);
}

static wf_array one_example(wf_array input, size_t index, const void *in_axes) {
  int dropped = mapped_axis(input, index, in_axes);
  if (dropped < 0) return wf_tracer(input, index, NULL);
  wf_type type = {.dtype = input->dtype};
  for (int axis = 0; axis < input->ndim; axis++) {
    if (axis != dropped) type.shape[type.ndim++] = input->shape[axis];
  }
  return wf_symbol(&example_primitive, &type);
}

// `value` has all examples of the output, or is NULL if they are all the same.
static wf_array place_examples(wf_array output, size_t index, wf_array value, int64_t length,
                               int64_t out_axis) {
  if (output->primitive == &wf_tuple_primitive)
    return wf_error_array(WF_TYPE_ERROR, "[vmap] output %zu is a tuple", index);
  if (out_axis == WF_UNMAPPED) {
    if (!value) return output;
    return wf_error_array(WF_VALUE_ERROR,
                          "[vmap] output %zu is unmapped, but depends on a mapped input", index);
  }
  int axis = 0;
  if (wf_resolve_axis("vmap", out_axis, output->ndim + 1, &axis)) return wf_last_error_array();
  return wf_moveaxis(value ? value : wf_repeat_example(output, length), 0, axis);
}

static wf_status vmap(const wf_traced_call *call, const wf_vmap_options *options, wf_tape *tape) {
  int64_t length = 0;
  if (check_axis_count("in_axes", options->in_axes, call->input_count) ||
      check_axis_count("out_axes", options->out_axes, call->output_count) ||
      count_examples(call, options->in_axes, &length) ||
      wf_record(call, one_example, &options->in_axes, tape)) {
    return wf_last_status();
  }
  wf_array *values = WF_TAPE_NEW(tape, wf_array, tape->count);
  if (!values) return WF_MEMORY_ERROR;
  for (size_t i = 0; i < call->input_count; i++) {
    int axis = mapped_axis(call->inputs[i], i, &options->in_axes);
    if (axis >= 0) values[i] = wf_moveaxis(call->inputs[i], axis, 0);
  }
  wf_status status = run_forward(tape, length, values);
  for (size_t i = 0; !status && i < call->output_count; i++) {
    wf_array value = tape->outputs[i] < 0 ? NULL : values[tape->outputs[i]];
    call->outputs[i] =
        place_examples(call->outputs[i], i, value, length, axis_at(options->out_axes, i));
  }
  return status;
}

wf_status(wf_vmap)(wf_function function, void *context, const wf_array *inputs, size_t input_count,
                   wf_array *outputs, size_t output_count, const wf_vmap_options *options) {
  wf_vmap_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_tape tape = {0};
  wf_scope scope = wf_scope_open();
  wf_status status =
      vmap(&(wf_traced_call){function, context, inputs, input_count, outputs, output_count}, &given,
           &tape);
  wf_tape_free(&tape);
  return wf_close_with(&scope, status, outputs, output_count);
}
