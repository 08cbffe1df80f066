// What the transforms do with one node.
#include "transform/rules.h"

#include <stdlib.h>
#include <weft/transform.h>

#include "core/error.h"
#include "core/trace.h"
#include "ops/ops.h"
#include "runtime/devices.h"
#include "transform/custom.h"

static void set_all(wf_array *arrays, int count, wf_array value) {
  for (int i = 0; i < count; i++) arrays[i] = value;
}

static void apply(const wf_primitive *primitive, const wf_call *call, wf_array *results) {
  if (primitive == &wf_custom_primitive) {
    wf_attach_rules(call, results);
  } else if (primitive == &wf_tuple_primitive) {
    *results = wf_tuple(call->inputs, (size_t)call->input_count);
  } else if (call->output_count) {
    wf_apply_all(primitive, call, results);
  } else {
    *results = wf_apply(primitive, call->attributes, call->attribute_size, call->inputs,
                        call->input_count);
  }
}

void wf_apply_any(const wf_primitive *primitive, wf_call call, wf_array *results) {
  if (!primitive->dense || primitive->role == WF_ROLE_VIEW) {
    apply(primitive, &call, results);
    return;
  }
  wf_array *dense = calloc((size_t)call.input_count + 1, sizeof(wf_array));
  for (int i = 0; dense && i < call.input_count; i++) dense[i] = wf_contiguous(call.inputs[i]);
  call.inputs = dense;
  if (dense) {
    apply(primitive, &call, results);
  } else {
    set_all(results, call.output_count ? call.output_count : 1, &wf_out_of_memory_node);
  }
  free(dense);
}

void wf_reapply(wf_array node, const wf_array *inputs, wf_array *results) {
  wf_call call = wf_call_of(node);
  call.inputs = inputs;
  wf_apply_any(node->primitive, call, results);
}

wf_array wf_result_of(wf_array node, int index) {
  WF_PROPAGATE(node);
  if (!node->output_count) return node;
  return (node->primitive == &wf_custom_primitive ? wf_custom_output : wf_output)(node, index);
}

bool wf_can_decompose(wf_array node) {
  return node->primitive->decompose || node->primitive->decompose_all;
}

void wf_decompose(const wf_array *inputs, wf_array *outputs, void *node) {
  const wf_primitive *primitive = ((wf_array)node)->primitive;
  wf_call call = wf_call_of(node);
  call.inputs = inputs;
  if (call.output_count) {
    primitive->decompose_all(&call, outputs);
  } else {
    outputs[0] = primitive->decompose(&call);
  }
}

// Undoes the broadcasting and promotion between `input` and the node that a cotangent came from.
static wf_array fit_to(wf_array cotangent, wf_array input) {
  if (wf_failed(cotangent)) return cotangent;
  if (!wf_ints_equal(wf_shape(cotangent), wf_shape(input))) {
    int64_t axes[WF_MAX_NDIM];
    size_t count = 0;
    int added = cotangent->ndim - input->ndim;
    for (int axis = 0; axis < cotangent->ndim; axis++) {
      if (axis < added || input->shape[axis - added] != cotangent->shape[axis])
        axes[count++] = axis;
    }
    bool keepdims = count > (size_t)added;
    cotangent = wf_sum(cotangent, .axes = {axes, count}, .keepdims = keepdims);
    if (keepdims && added) cotangent = wf_reshape(cotangent, wf_shape(input));
  }
  return cotangent->dtype == input->dtype ? cotangent : wf_astype(cotangent, input->dtype);
}

static void pull_through_decomposition(wf_array node, const wf_array *cotangents,
                                       wf_array *gradients) {
  wf_array outputs[WF_MAX_OUTPUTS];
  wf_traced_call call = {wf_decompose, node,
                         node->inputs, (size_t)node->input_count,
                         outputs,      (size_t)wf_result_count(node)};
  if (wf_sparse_vjp(&call, cotangents, gradients)) {
    set_all(gradients, node->input_count, wf_last_error_array());
  }
}

void wf_pull_back(wf_array node, const wf_array *cotangents, const bool *wanted,
                  wf_array *gradients) {
  const wf_primitive *primitive = node->primitive;
  set_all(gradients, node->input_count, NULL);
  if (primitive->vjp_all) {
    primitive->vjp_all(node, cotangents, wanted, gradients);
  } else if (primitive->vjp) {
    for (int i = 0; i < node->input_count; i++) {
      if (wanted[i]) gradients[i] = primitive->vjp(node, cotangents[0], i);
    }
  } else if (wf_can_decompose(node)) {
    pull_through_decomposition(node, cotangents, gradients);
  } else {
    set_all(gradients, node->input_count,
            wf_error_array(WF_UNSUPPORTED_ERROR, "[vjp] %s has no gradient", primitive->name));
  }
  for (int i = 0; i < node->input_count; i++) {
    gradients[i] = wanted[i] && gradients[i] ? fit_to(gradients[i], node->inputs[i]) : NULL;
  }
}

wf_setting wf_imitate(wf_array node, wf_region_map *regions) {
  wf_setting earlier = {wf_swap_queue(node->queue), wf_current_region()};
  if (!node->queue.context) wf_swap_queue(earlier.queue);
  if (!regions || !node->region || earlier.region) return earlier;
  if (regions->from != node->region) *regions = (wf_region_map){node->region, wf_new_region()};
  wf_swap_region(regions->to);
  return earlier;
}

void wf_restore(wf_setting setting) {
  wf_swap_queue(setting.queue);
  wf_swap_region(setting.region);
}
