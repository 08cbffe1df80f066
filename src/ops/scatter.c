// The scatter primitive, and the ops that write elements by index.
#include "ops/index.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  return WF_OK;
}

// The rule for assigning and adding, which are the scatters that ops build.
static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  const wf_scatter_attributes *how = node->attributes;
  wf_array index = node->inputs[1];
  if (input == 2) return wf_gather_checked(cotangent, index, how->axis);
  if (how->op == WF_SCATTER_ADD) return cotangent;
  wf_array zeros = wf_broadcast_to(wf_zero(node->dtype), wf_shape(index));
  return wf_scatter_checked(WF_SCATTER_ASSIGN, cotangent, index, zeros, how->axis);
}

static const wf_primitive scatter_primitive = {.name = "scatter",
                                               .role = WF_ROLE_KERNEL,
                                               .kernel = WF_KERNEL_SCATTER,
                                               .updates_first_input = true,
                                               .infer = infer,
                                               .vjp = vjp};

wf_array wf_scatter_checked(wf_scatter_op op, wf_array a, wf_array index, wf_array updates,
                            int axis) {
  WF_PROPAGATE(a, index, updates);
  if (op == WF_SCATTER_ADD && a->dtype == WF_COMPLEX64) {
    return wf_make_complex(wf_scatter_checked(op, wf_real(a), index, wf_real(updates), axis),
                           wf_scatter_checked(op, wf_imag(a), index, wf_imag(updates), axis));
  }
  wf_dtype dtype = op == WF_SCATTER_ASSIGN ? a->dtype : wf_wide_dtype(a->dtype);
  const wf_array inputs[] = {wf_astype(a, dtype), wf_broadcast_to(index, wf_shape(updates)),
                             wf_astype(updates, dtype)};
  wf_scatter_attributes how = {.axis = axis, .op = op};
  return wf_astype(wf_apply(&scatter_primitive, &how, sizeof how, inputs, 3), a->dtype);
}

static wf_array scatter_along_axis(const char *name, wf_scatter_op op, wf_array a, wf_array indices,
                                   wf_array values, int axis) {
  WF_PROPAGATE(a, indices, values);
  wf_type picked;
  if (wf_picked_type(name, a, indices, &axis, &picked)) return wf_last_error_array();
  wf_type whole = picked;
  whole.shape[axis] = a->shape[axis];
  WF_SCOPE;
  wf_array index = wf_checked_indices(name, indices, a->shape[axis]);
  values = wf_broadcast_for(name, wf_convert(name, values, a->dtype), wf_type_shape(&picked));
  a = wf_broadcast_for(name, a, wf_type_shape(&whole));
  return wf_escape(wf_scatter_checked(op, a, index, values, axis));
}

wf_array(wf_put_along_axis)(wf_array a, wf_array indices, wf_array values, int axis) {
  return scatter_along_axis("put_along_axis", WF_SCATTER_ASSIGN, a, indices, values, axis);
}

wf_array(wf_scatter_add_axis)(wf_array a, wf_array indices, wf_array values, int axis) {
  return scatter_along_axis("scatter_add_axis", WF_SCATTER_ADD, a, indices, values, axis);
}
