// The transpose primitive, which permutes axes.
#include "ops/ops.h"

typedef struct permutation {
  uint8_t source[WF_MAX_NDIM];  // the input's axis for each of the result's
} permutation;

static wf_array permute(wf_array a, const permutation *order);

static wf_status infer(const wf_call *call, wf_type *result) {
  const permutation *order = call->attributes;
  wf_array a = call->inputs[0];
  *result = wf_type_of(a);
  for (int axis = 0; axis < a->ndim; axis++) result->shape[axis] = a->shape[order->source[axis]];
  return WF_OK;
}

static bool index_map(wf_array node, int input, wf_index_map *map) {
  (void)input;
  const permutation *order = node->attributes;
  for (int axis = 0; axis < node->ndim; axis++) {
    map->axis[axis] = order->source[axis];
    map->step[axis] = 1;
  }
  return true;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  const permutation *order = node->attributes;
  permutation inverse = {0};
  for (int axis = 0; axis < node->ndim; axis++) inverse.source[order->source[axis]] = (uint8_t)axis;
  return permute(cotangent, &inverse);
}

static wf_array vmap(const wf_batch *batch) {
  const permutation *order = batch->node->attributes;
  permutation shifted = {0};
  for (int axis = 0; axis < batch->node->ndim; axis++)
    shifted.source[axis + 1] = (uint8_t)(order->source[axis] + 1);
  return permute(batch->inputs[0], &shifted);
}

static bool check(const wf_call *call) {
  const permutation *order = call->attributes;
  if (!wf_call_has(call, 1, sizeof *order)) return false;
  int ndim = call->inputs[0]->ndim;
  uint32_t seen = 0;
  for (int axis = 0; axis < ndim; axis++) {
    if (order->source[axis] < ndim) seen |= 1U << order->source[axis];
  }
  return seen == (1U << ndim) - 1;
}

const wf_primitive wf_transpose_primitive = {.name = "transpose",
                                             .role = WF_ROLE_VIEW,
                                             .check = check,
                                             .infer = infer,
                                             .index_map = index_map,
                                             .vjp = vjp,
                                             .vmap = vmap};

static wf_array permute(wf_array a, const permutation *order) {
  for (int axis = 0; axis < a->ndim; axis++) {
    if (order->source[axis] != axis) {
      return wf_apply(&wf_transpose_primitive, order, sizeof *order, &a, 1);
    }
  }
  return wf_unchanged(a);
}

wf_array(wf_transpose)(wf_array a, const wf_axes_options *options) {
  WF_PROPAGATE(a);
  wf_axes_options given;
  wf_copy_options(&given, sizeof given, options);
  if (given.axes.items && given.axes.count != (size_t)a->ndim) {
    return wf_error_array(WF_VALUE_ERROR, "[transpose] shape %s needs %d axes, not %zu",
                          WF_INTS_TEXT(wf_shape(a)), a->ndim, given.axes.count);
  }
  uint32_t mask;
  if (wf_resolve_axes("transpose", given.axes, a->ndim, &mask)) return wf_last_error_array();
  permutation order = {0};
  for (int axis = 0; axis < a->ndim; axis++) {
    int64_t source = given.axes.items ? given.axes.items[axis] : -1 - axis;
    order.source[axis] = (uint8_t)(source < 0 ? source + a->ndim : source);
  }
  return permute(a, &order);
}

wf_array wf_swapaxes(wf_array a, int first, int second) {
  WF_PROPAGATE(a);
  if (wf_resolve_axis("swapaxes", first, a->ndim, &first) ||
      wf_resolve_axis("swapaxes", second, a->ndim, &second)) {
    return wf_last_error_array();
  }
  permutation order = {0};
  for (int axis = 0; axis < a->ndim; axis++) order.source[axis] = (uint8_t)axis;
  order.source[first] = (uint8_t)second;
  order.source[second] = (uint8_t)first;
  return permute(a, &order);
}
