// The broadcast primitive. Maps broadcast their own operands; this is for the other ops.
#include "ops/ops.h"

static bool index_map(wf_array node, int input, wf_index_map *map) {
  wf_array whole = node->inputs[input];
  int added = node->ndim - whole->ndim;
  for (int axis = 0; axis < whole->ndim; axis++) {
    map->axis[added + axis] = axis;
    map->step[added + axis] = whole->shape[axis] == 1 ? 0 : 1;
  }
  return true;
}

static wf_array vmap(const wf_batch *batch) {
  wf_type type = wf_batched_type(batch->node, batch->length);
  return wf_broadcast_to(wf_aligned_input(batch, 0), wf_type_shape(&type));
}

static bool check(const wf_call *call) {
  wf_type type;
  return wf_has_given_shape(call, 0, &type) &&
         !wf_check_broadcast("broadcast", call->inputs[0], wf_type_shape(&type));
}

const wf_primitive wf_broadcast_primitive = {.name = "broadcast",
                                             .role = WF_ROLE_VIEW,
                                             .check = check,
                                             .infer = wf_infer_given_shape,
                                             .index_map = index_map,
                                             .vjp = wf_pass_cotangent,
                                             .vmap = vmap};

wf_status wf_check_broadcast(const char *op, wf_array a, wf_ints shape) {
  int added = (int)shape.count - a->ndim;
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < a->ndim; axis++) {
    fits = a->shape[axis] == 1 || a->shape[axis] == shape.items[added + axis];
  }
  if (fits) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] shape %s does not broadcast to %s", op,
                 WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(shape));
}

wf_array wf_broadcast_for(const char *op, wf_array a, wf_ints shape) {
  WF_PROPAGATE(a);
  wf_type type;
  if (wf_make_type(op, a->dtype, shape, &type) || wf_check_broadcast(op, a, shape)) {
    return wf_last_error_array();
  }
  if (wf_ints_equal(wf_shape(a), shape)) return wf_unchanged(a);
  return wf_apply_with_shape(&wf_broadcast_primitive, a, shape);
}

wf_array wf_broadcast_to(wf_array a, wf_ints shape) {
  return wf_broadcast_for("broadcast_to", a, shape);
}
