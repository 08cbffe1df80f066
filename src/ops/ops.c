// Helpers for checking and converting operands.
#include "ops/ops.h"

#include <string.h>

wf_array wf_unchanged(wf_array a) {
  return a->weak ? wf_astype(a, a->dtype) : wf_autorelease(wf_retain(a));
}

wf_array wf_convert(const char *op, wf_array a, wf_dtype dtype) {
  if (a->dtype == dtype) return a;
  return a->weak ? wf_settle_weak(op, a, dtype) : wf_astype(a, dtype);
}

wf_array wf_refuse_dtype(const char *op, const char *wanted, wf_dtype dtype) {
  return wf_error_array(WF_TYPE_ERROR, "[%s] takes %s, not %s", op, wanted, wf_dtype_name(dtype));
}

wf_array wf_broadcast_failure(const char *op, const wf_array *arrays, size_t count) {
  wf_array failure = wf_first_failure(arrays, count);
  if (failure) return failure;
  wf_type type = wf_type_of(arrays[0]);
  for (size_t i = 1; i < count; i++) {
    if (wf_broadcast_into(op, &type, wf_shape(arrays[i]))) return wf_last_error_array();
  }
  return NULL;
}

wf_dtype wf_wide_dtype(wf_dtype dtype) {
  switch (dtype) {
  case WF_BOOL:
  case WF_INT8:
  case WF_INT16: return WF_INT32;
  case WF_UINT8:
  case WF_UINT16: return WF_UINT32;
  case WF_FLOAT16:
  case WF_BFLOAT16: return WF_FLOAT32;
  default: return dtype;
  }
}

wf_array wf_as_wide_float(wf_array a) {
  return wf_astype(a, wf_wide_dtype(wf_inexact_dtype(a->dtype)));
}

int64_t wf_count_along(wf_array a, uint32_t axes) {
  int64_t count = 1;
  for (int axis = 0; axis < a->ndim; axis++) count *= axes >> axis & 1 ? a->shape[axis] : 1;
  return count;
}

wf_array wf_apply_with_shape(const wf_primitive *primitive, wf_array a, wf_ints shape) {
  wf_shape_attributes attributes = {.ndim = (int64_t)shape.count};
  for (size_t i = 0; i < shape.count; i++) attributes.shape[i] = shape.items[i];
  return wf_apply(primitive, &attributes, (1 + shape.count) * sizeof(int64_t), &a, 1);
}

wf_status wf_infer_given_shape(const wf_call *call, wf_type *result) {
  const wf_shape_attributes *attributes = call->attributes;
  result->dtype = call->inputs[0]->dtype;
  result->ndim = (int)attributes->ndim;
  memcpy(result->shape, attributes->shape, (size_t)result->ndim * sizeof(int64_t));
  return WF_OK;
}

bool wf_has_given_shape(const wf_call *call, size_t offset, wf_type *type) {
  if (call->attribute_size < offset + sizeof(int64_t)) return false;
  const int64_t *words = (const int64_t *)call->attributes + offset / sizeof(int64_t);
  wf_ints shape = {words + 1, (size_t)words[0]};
  return shape.count <= WF_MAX_NDIM &&
         wf_call_has(call, 1, offset + (1 + shape.count) * sizeof(int64_t)) &&
         !wf_make_type("shape", call->inputs[0]->dtype, shape, type);
}

bool wf_check_unary(const wf_call *call) { return wf_call_has(call, 1, 0); }

void wf_identity_map(int ndim, wf_index_map *map) {
  for (int axis = 0; axis < ndim; axis++) {
    map->axis[axis] = axis;
    map->step[axis] = 1;
  }
}

wf_status wf_infer_first_type(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  return WF_OK;
}

bool wf_same_places(wf_array node, int input, wf_index_map *map) {
  (void)input;
  wf_identity_map(node->ndim, map);
  return true;
}

wf_array wf_pass_cotangent(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)input;
  return cotangent;
}

wf_type wf_batched_type(wf_array a, int64_t length) {
  wf_type type = {a->dtype, a->ndim + 1, {length}};
  for (int axis = 0; axis < a->ndim; axis++) type.shape[axis + 1] = a->shape[axis];
  return type;
}

wf_array wf_repeat_example(wf_array a, int64_t length) {
  WF_PROPAGATE(a);
  if (a->ndim == WF_MAX_NDIM) {
    return wf_error_array(WF_VALUE_ERROR, "[vmap] an array would need more than %d axes",
                          WF_MAX_NDIM);
  }
  wf_type type = wf_batched_type(a, length);
  return wf_broadcast_for("vmap", a, wf_type_shape(&type));
}

wf_array wf_batched_input(const wf_batch *batch, int input) {
  wf_array a = batch->inputs[input];
  return batch->mapped[input] ? a : wf_repeat_example(a, batch->length);
}

wf_array wf_aligned_input(const wf_batch *batch, int input) {
  wf_array a = batch->inputs[input];
  if (!batch->mapped[input]) return a;
  wf_type type = {.ndim = batch->node->ndim + 1, .shape = {batch->length}};
  int added = type.ndim - a->ndim;
  for (int axis = 1; axis < type.ndim; axis++)
    type.shape[axis] = axis > added ? a->shape[axis - added] : 1;
  return wf_reshape(a, wf_type_shape(&type));
}
