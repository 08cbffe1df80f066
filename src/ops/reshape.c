// The reshape primitive, and the ops that merge, add or drop axes with it.
#include <inttypes.h>

#include "ops/ops.h"

// Each axis of the result must lie within one axis of the input. Merging axes needs their strides.
static bool index_map(wf_array node, int input, wf_index_map *map) {
  wf_array whole = node->inputs[input];
  if (node->size == 0) return false;
  int source = whole->ndim;
  int64_t length = 1, covered = 1;  // of the source axis, from its fast end
  for (int axis = node->ndim - 1; axis >= 0; axis--) {
    if (node->shape[axis] == 1) continue;
    while (covered == length) {
      length = whole->shape[--source];
      covered = 1;
    }
    map->axis[axis] = source;
    map->step[axis] = covered;
    covered *= node->shape[axis];
    if (covered > length) return false;
  }
  return true;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  return wf_reshape(cotangent, wf_shape(node->inputs[input]));
}

static wf_array vmap(const wf_batch *batch) {
  wf_type type = wf_batched_type(batch->node, batch->length);
  return wf_reshape(batch->inputs[0], wf_type_shape(&type));
}

static bool check(const wf_call *call) {
  wf_type type;
  int64_t size = 0;
  return wf_has_given_shape(call, 0, &type) && !wf_checked_size("reshape", &type, &size) &&
         size == call->inputs[0]->size;
}

const wf_primitive wf_reshape_primitive = {.name = "reshape",
                                           .role = WF_ROLE_VIEW,
                                           .check = check,
                                           .infer = wf_infer_given_shape,
                                           .index_map = index_map,
                                           .vjp = vjp,
                                           .vmap = vmap};

// For a type with as many elements as `a`.
static wf_array reshape(wf_array a, const wf_type *type) {
  if (wf_ints_equal(wf_shape(a), wf_type_shape(type))) return wf_unchanged(a);
  return wf_apply_with_shape(&wf_reshape_primitive, a, wf_type_shape(type));
}

wf_array wf_reshape(wf_array a, wf_ints shape) {
  WF_PROPAGATE(a);
  int64_t lengths[WF_MAX_NDIM], size;
  wf_ints known = shape;
  int inferred = -1;
  if (shape.items && shape.count <= WF_MAX_NDIM) {
    for (int axis = 0; axis < (int)shape.count; axis++) {
      lengths[axis] = shape.items[axis] == -1 ? 1 : shape.items[axis];
      if (shape.items[axis] != -1) continue;
      if (inferred >= 0) {
        return wf_error_array(WF_VALUE_ERROR, "[reshape] shape %s has more than one -1",
                              WF_INTS_TEXT(shape));
      }
      inferred = axis;
    }
    known.items = lengths;
  }
  wf_type type;
  if (wf_make_type("reshape", a->dtype, known, &type) || wf_checked_size("reshape", &type, &size)) {
    return wf_last_error_array();
  }
  if (inferred >= 0 ? size == 0 || a->size % size != 0 : size != a->size) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[reshape] the %" PRId64 " elements of shape %s do not make shape %s",
                          a->size, WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(shape));
  }
  if (inferred >= 0) type.shape[inferred] = a->size / size;
  return reshape(a, &type);
}

wf_array(wf_flatten)(wf_array a, const wf_flatten_options *options) {
  WF_PROPAGATE(a);
  wf_flatten_options given;
  wf_copy_options(&given, sizeof given, options);
  int ndim = a->ndim ? a->ndim : 1, from, to;
  if (wf_resolve_axis("flatten", given.from, ndim, &from) ||
      wf_resolve_axis("flatten", given.to.is_set ? given.to.value : -1, ndim, &to)) {
    return wf_last_error_array();
  }
  if (from > to) {
    return wf_error_array(WF_VALUE_ERROR, "[flatten] axis %d comes after axis %d", from, to);
  }
  wf_type type = {.ndim = ndim - (to - from)};
  type.shape[from] = 1;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (axis >= from && axis <= to) {
      type.shape[from] *= a->shape[axis];
    } else {
      type.shape[axis < from ? axis : axis - (to - from)] = a->shape[axis];
    }
  }
  return reshape(a, &type);
}

wf_array(wf_squeeze)(wf_array a, const wf_axes_options *options) {
  WF_PROPAGATE(a);
  wf_axes_options given;
  wf_copy_options(&given, sizeof given, options);
  uint32_t axes;
  if (wf_resolve_axes("squeeze", given.axes, a->ndim, &axes)) return wf_last_error_array();
  wf_type type = {0};
  for (int axis = 0; axis < a->ndim; axis++) {
    bool is_chosen = axes >> axis & 1;
    if (is_chosen && a->shape[axis] == 1) continue;
    if (is_chosen && given.axes.items) {
      return wf_error_array(WF_VALUE_ERROR, "[squeeze] axis %d of shape %s does not have length 1",
                            axis, WF_INTS_TEXT(wf_shape(a)));
    }
    type.shape[type.ndim++] = a->shape[axis];
  }
  return reshape(a, &type);
}

wf_array wf_expand_dims(wf_array a, wf_ints axes) {
  WF_PROPAGATE(a);
  if (!axes.items || axes.count == 0) return wf_unchanged(a);
  if (axes.count > (size_t)(WF_MAX_NDIM - a->ndim)) {
    return wf_error_array(WF_VALUE_ERROR, "[expand_dims] the result would have more than %d axes",
                          WF_MAX_NDIM);
  }
  wf_type type = {.ndim = a->ndim + (int)axes.count};
  uint32_t added;
  if (wf_resolve_axes("expand_dims", axes, type.ndim, &added)) return wf_last_error_array();
  for (int axis = 0, source = 0; axis < type.ndim; axis++) {
    type.shape[axis] = added >> axis & 1 ? 1 : a->shape[source++];
  }
  return reshape(a, &type);
}
