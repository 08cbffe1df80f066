// Kernels with several results.
#include "core/outputs.h"

#include "base/util.h"
#include "core/shape.h"

enum { PART_ALIGNMENT = 256 };

static wf_status lay_out(const wf_primitive *primitive, const wf_call *call, wf_type *types,
                         int64_t *offsets) {
  wf_status status = primitive->infer(call, types);
  offsets[0] = 0;
  for (int i = 0; !status && i < call->output_count; i++) {
    int64_t size = 0;
    status = wf_checked_size(primitive->name, &types[i], &size);
    int64_t bytes = wf_round_up(size * (int64_t)wf_dtype_size(types[i].dtype), PART_ALIGNMENT);
    offsets[i + 1] = wf_min64(offsets[i], (INT64_C(1) << 62) - 1) + bytes;  // too large stays so
  }
  return status;
}

void wf_pack_layout(wf_array pack, wf_type *types, int64_t *offsets) {
  wf_call call = wf_call_of(pack);
  lay_out(pack->primitive, &call, types, offsets);
}

static int64_t overlay(wf_array node, int64_t *strides) {
  wf_dense_strides(node->ndim, node->shape, strides);
  return ((const wf_output_attributes *)node->attributes)->offset;
}

const wf_primitive wf_output_primitive = {
    .name = "output", .role = WF_ROLE_VIEW, .dense = true, .overlay = overlay};

static wf_array output(wf_array pack, const wf_type *types, const int64_t *offsets, int index) {
  wf_output_attributes part = {index, offsets[index]};
  wf_array node = wf_new_node(&wf_output_primitive, &types[index], &part, sizeof part, &pack, 1);
  if (!node) return wf_last_error_array();
  node->queue = pack->queue;
  return wf_autorelease(node);
}

wf_array wf_output(wf_array pack, int index) {
  WF_PROPAGATE(pack);
  wf_type types[WF_MAX_OUTPUTS];
  int64_t offsets[WF_MAX_OUTPUTS + 1];
  wf_pack_layout(pack, types, offsets);
  return output(pack, types, offsets, index);
}

// NULL if the call should be decomposed.
static wf_array new_pack(const wf_primitive *primitive, const wf_call *call, wf_type *types,
                         int64_t *offsets) {
  wf_array failure = wf_first_failure(call->inputs, call->input_count);
  if (failure) return failure;
  wf_queue queue;
  if (lay_out(primitive, call, types, offsets) || wf_current_queue(&queue)) {
    return wf_last_error_array();
  }
  if (!wf_choose_queue(primitive, call, types, &queue)) return NULL;
  wf_type bytes = {WF_UINT8, 1, {offsets[call->output_count]}};
  wf_array pack = wf_new_node(primitive, &bytes, call->attributes, call->attribute_size,
                              call->inputs, call->input_count);
  if (!pack) return wf_last_error_array();
  pack->queue = queue;
  pack->output_count = call->output_count;
  return wf_autorelease(pack);
}

wf_status wf_apply_all(const wf_primitive *primitive, const wf_call *call, wf_array *outputs) {
  wf_type types[WF_MAX_OUTPUTS];
  int64_t offsets[WF_MAX_OUTPUTS + 1];
  wf_scope scope = wf_scope_open();
  wf_array pack = new_pack(primitive, call, types, offsets);
  if (!pack) primitive->decompose_all(call, outputs);
  for (int i = 0; pack && i < call->output_count; i++) {
    outputs[i] = wf_failed(pack) ? pack : output(pack, types, offsets, i);
  }
  return wf_close_with(&scope, WF_OK, outputs, call->output_count);
}

wf_status wf_close_with(wf_scope *scope, wf_status status, wf_array *outputs, size_t count) {
  for (size_t i = 0; !status && i < count; i++) {
    outputs[i] = wf_escape(outputs[i]);
    status = wf_check(outputs[i]);
  }
  wf_scope_close(scope);
  wf_array failure = status ? wf_last_error_array() : NULL;
  for (size_t i = 0; failure && outputs && i < count; i++) outputs[i] = failure;
  return status;
}
