// Adding, moving, reversing and rolling axes.
#include "core/outputs.h"
#include "ops/ops.h"

wf_array wf_atleast_1d(wf_array a) {
  WF_PROPAGATE(a);
  return a->ndim >= 1 ? wf_unchanged(a) : wf_reshape(a, WF_SHAPE(1));
}

wf_array wf_atleast_2d(wf_array a) {
  WF_PROPAGATE(a);
  return a->ndim >= 2 ? wf_unchanged(a) : wf_reshape(a, WF_SHAPE(1, a->size));
}

wf_array wf_atleast_3d(wf_array a) {
  WF_PROPAGATE(a);
  if (a->ndim >= 3) return wf_unchanged(a);
  return a->ndim == 2 ? wf_expand_dims(a, WF_AXES(2)) : wf_reshape(a, WF_SHAPE(1, a->size, 1));
}

// Replaces a -1 among `lengths`, and says whether they then multiply to `length`.
static bool divide_axis(int64_t length, int64_t *lengths, size_t count) {
  int64_t known = 1, *inferred = NULL;
  for (size_t i = 0; i < count; i++) {
    if (lengths[i] == -1 && !inferred) {
      inferred = &lengths[i];
    } else if (lengths[i] < 0 || __builtin_mul_overflow(known, lengths[i], &known)) {
      return false;
    }
  }
  if (!inferred) return known == length;
  *inferred = known ? length / known : 0;
  return known && length % known == 0;
}

wf_array wf_unflatten(wf_array a, int axis, wf_ints shape) {
  WF_PROPAGATE(a);
  if (wf_resolve_axis("unflatten", axis, a->ndim, &axis)) return wf_last_error_array();
  size_t most = (size_t)(WF_MAX_NDIM + 1 - a->ndim);
  if (!shape.items || shape.count == 0 || shape.count > most) {
    return wf_error_array(WF_VALUE_ERROR, "[unflatten] needs 1 to %zu lengths, not %s", most,
                          WF_INTS_TEXT(shape));
  }
  wf_type type = wf_type_of(a);
  type.ndim = axis;
  for (size_t i = 0; i < shape.count; i++) type.shape[type.ndim++] = shape.items[i];
  for (int later = axis + 1; later < a->ndim; later++) type.shape[type.ndim++] = a->shape[later];
  if (!divide_axis(a->shape[axis], type.shape + axis, shape.count)) {
    return wf_error_array(WF_VALUE_ERROR, "[unflatten] axis %d of shape %s does not make %s", axis,
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(shape));
  }
  return wf_reshape(a, wf_type_shape(&type));
}

wf_array wf_moveaxis(wf_array a, int source, int destination) {
  WF_PROPAGATE(a);
  if (wf_resolve_axis("moveaxis", source, a->ndim, &source) ||
      wf_resolve_axis("moveaxis", destination, a->ndim, &destination)) {
    return wf_last_error_array();
  }
  int64_t order[WF_MAX_NDIM];
  for (int axis = 0; axis < a->ndim; axis++) {
    int other = axis - (axis > destination);
    order[axis] = axis == destination ? source : other + (other >= source);
  }
  return wf_transpose(a, .axes = {order, (size_t)a->ndim});
}

wf_status wf_broadcast_arrays(const wf_array *arrays, size_t count, wf_array *results) {
  const char *op = "broadcast_arrays";
  wf_scope scope = wf_scope_open();
  wf_status status = WF_OK;
  if (count && (!arrays || !results)) status = wf_fail(WF_VALUE_ERROR, "[%s] a list is NULL", op);
  wf_type type = {0};
  for (size_t i = 0; !status && i < count; i++) {
    status = wf_check(arrays[i]);
    if (!status) status = wf_broadcast_into(op, &type, wf_shape(arrays[i]));
  }
  for (size_t i = 0; !status && i < count; i++)
    results[i] = wf_broadcast_for(op, arrays[i], wf_type_shape(&type));
  return wf_close_with(&scope, status, results, count);
}

wf_array(wf_flip)(wf_array a, const wf_axes_options *options) {
  WF_PROPAGATE(a);
  wf_axes_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  if (wf_resolve_axes("flip", given.axes, a->ndim, &axes)) return wf_last_error_array();
  int64_t steps[WF_MAX_NDIM];
  for (int axis = 0; axis < a->ndim; axis++) steps[axis] = axes >> axis & 1 ? -1 : 1;
  return wf_slice(a, .step = {steps, (size_t)a->ndim});
}

static wf_array roll_axis(wf_array a, int axis, int64_t shift) {
  WF_PROPAGATE(a);
  int64_t length = a->shape[axis], wrapped = length ? (shift % length + length) % length : 0;
  if (wrapped == 0) return a;
  int64_t rest = length - wrapped;
  return wf_concatenate(WF_ARRAYS(wf_narrow(a, axis, rest, wrapped), wf_narrow(a, axis, 0, rest)),
                        axis);
}

wf_array(wf_roll)(wf_array a, wf_ints shifts, const wf_axes_options *options) {
  WF_PROPAGATE(a);
  wf_axes_options given;
  wf_copy_options(&given, sizeof given, options);
  size_t count = given.axes.items ? given.axes.count : shifts.count;
  if (!shifts.items || (shifts.count != 1 && shifts.count != count)) {
    return wf_error_array(WF_VALUE_ERROR, "[roll] shifts %s do not match axes %s",
                          WF_INTS_TEXT(shifts), WF_INTS_TEXT(given.axes));
  }
  WF_SCOPE;
  wf_array rolled = given.axes.items ? a : wf_flatten(a);
  for (size_t i = 0; i < count; i++) {
    int axis = 0;
    if (given.axes.items && wf_resolve_axis("roll", given.axes.items[i], a->ndim, &axis)) {
      return wf_escape(wf_last_error_array());
    }
    rolled = roll_axis(rolled, axis, shifts.items[shifts.count == 1 ? 0 : i]);
  }
  return wf_escape(wf_reshape(rolled, wf_shape(a)));
}
