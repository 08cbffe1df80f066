// The gather primitive, and the ops that take elements by index.
#include "ops/index.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_gather_attributes *how = call->attributes;
  if (call->input_count != 2 || call->attribute_size != sizeof *how || how->axis < 0 ||
      call->inputs[1]->dtype != WF_INT64) {
    return wf_fail(WF_VALUE_ERROR, "[gather] takes an array, int64 indices and an axis");
  }
  int axis = how->axis;
  return wf_picked_type("gather", call->inputs[0], call->inputs[1], &axis, result);
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  int axis = ((const wf_gather_attributes *)node->attributes)->axis;
  wf_type type = wf_type_of(node);
  type.shape[axis] = node->inputs[input]->shape[axis];
  wf_dtype dtype = wf_wide_dtype(node->dtype);
  return wf_scatter_checked(WF_SCATTER_ADD, wf_zeros(wf_type_shape(&type), dtype), node->inputs[1],
                            wf_astype(cotangent, dtype), axis);
}

// One source serves the indices of all examples, laid end to end along the axis, so that its
// gradient is not made once for each.
static wf_array gather_shared(const wf_batch *batch, int axis) {
  wf_array index = batch->inputs[1];
  wf_type line = wf_type_of(batch->node->inputs[1]);
  line.shape[axis] *= batch->length;
  index = wf_reshape(wf_moveaxis(index, 0, axis), wf_type_shape(&line));
  wf_array picked = wf_gather_checked(batch->inputs[0], index, axis);
  picked = wf_unflatten(picked, axis, WF_SHAPE(batch->length, batch->node->shape[axis]));
  return wf_moveaxis(picked, axis, 0);
}

static wf_array vmap(const wf_batch *batch) {
  int axis = ((const wf_gather_attributes *)batch->node->attributes)->axis;
  if (!batch->mapped[0]) return gather_shared(batch, axis);
  return wf_gather_checked(batch->inputs[0], wf_batched_input(batch, 1), axis + 1);
}

static int64_t index_limit(const wf_call *call, int input) {
  const wf_gather_attributes *how = call->attributes;
  return input == 1 ? call->inputs[0]->shape[how->axis] : -1;
}

const wf_primitive wf_gather_primitive = {.name = "gather",
                                          .role = WF_ROLE_KERNEL,
                                          .kernel = WF_KERNEL_GATHER,
                                          .infer = infer,
                                          .index_limit = index_limit,
                                          .vjp = vjp,
                                          .vmap = vmap};

wf_array wf_gather_checked(wf_array source, wf_array index, int axis) {
  wf_gather_attributes attributes = {.axis = axis};
  return wf_apply(&wf_gather_primitive, &attributes, sizeof attributes, (wf_array[]){source, index},
                  2);
}

wf_array wf_take_along_axis(wf_array a, wf_array indices, int axis) {
  WF_PROPAGATE(a, indices);
  wf_type type;
  if (wf_picked_type("take_along_axis", a, indices, &axis, &type)) return wf_last_error_array();
  WF_SCOPE;
  wf_array index = wf_checked_indices("take_along_axis", indices, a->shape[axis]);
  return wf_escape(wf_gather_checked(a, index, axis));
}

// Lays the indices out along `axis`, gathers, and gives that axis their shape.
static wf_array take(wf_array a, wf_array indices, int axis) {
  WF_PROPAGATE(a);
  if (a->ndim - 1 + indices->ndim > WF_MAX_NDIM) {
    return wf_error_array(WF_VALUE_ERROR, "[take] the result would have more than %d axes",
                          WF_MAX_NDIM);
  }
  wf_type line = {.ndim = a->ndim}, result = {0};
  for (int i = 0; i < a->ndim; i++) {
    line.shape[i] = i == axis ? indices->size : 1;
    if (i != axis) result.shape[result.ndim++] = a->shape[i];
    for (int j = 0; i == axis && j < indices->ndim; j++) {
      result.shape[result.ndim++] = indices->shape[j];
    }
  }
  wf_array index =
      wf_checked_indices("take", wf_reshape(indices, wf_type_shape(&line)), a->shape[axis]);
  return wf_reshape(wf_gather_checked(a, index, axis), wf_type_shape(&result));
}

wf_array(wf_take)(wf_array a, wf_array indices, const wf_take_options *options) {
  WF_PROPAGATE(a, indices);
  wf_take_options given;
  wf_copy_options(&given, sizeof given, options);
  int axis = 0;
  if (given.axis.is_set && wf_resolve_axis("take", given.axis.value, a->ndim, &axis)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  return wf_escape(take(given.axis.is_set ? a : wf_flatten(a), indices, axis));
}
