// Reading and writing at indices along several axes.
//
// The axes from the first that is indexed to the last are merged into one, which costs nothing in a
// row-major array. The axes outside that span need no index, so whole rows move at once.
#include "ops/places.h"

typedef struct span {
  int first, last;
  wf_type merged;   // the array, with the span as one axis
  wf_type picked;   // the result, with all that the span gives as one axis
  wf_type order;    // the result's axes, as `picked` has them
  wf_type ordered;  // their lengths
  wf_array index;
} span;

wf_array wf_place_axes(wf_array a, int first, int ndim) {
  WF_PROPAGATE(a);
  wf_type type = {.ndim = ndim};
  for (int i = 0; i < ndim; i++) {
    type.shape[i] = i >= first && i < first + a->ndim ? a->shape[i - first] : 1;
  }
  return wf_reshape(a, wf_type_shape(&type));
}

static bool is_whole_axis(wf_array a, const wf_region *part, int axis) {
  return part->length[axis] == a->shape[axis] && part->step[axis] == 1;
}

// A scatter needs all of its target, so with `writes` the span takes in every partial axis too.
static void find_ends(wf_array a, const wf_places *places, bool writes, span *along) {
  along->first = a->ndim;
  along->last = -1;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (!places->indices[axis] && (!writes || is_whole_axis(a, &places->region, axis))) continue;
    if (along->last < 0) along->first = axis;
    along->last = axis;
  }
  if (along->last < 0 && a->ndim > 0) along->first = along->last = 0;
}

static wf_array indices_along(const wf_places *places, int axis) {
  if (places->indices[axis]) return places->indices[axis];
  wf_array start = wf_integer_constant(places->region.start[axis], WF_INT64);
  if (places->result_axis[axis] < 0) return start;
  wf_array steps =
      wf_mul(wf_iota(places->region.length[axis], WF_INT64), places->region.step[axis]);
  return wf_place_axes(wf_add(steps, start), places->result_axis[axis], places->result.ndim);
}

static void append(wf_type *type, int64_t length) { type->shape[type->ndim++] = length; }

static void append_outside(const wf_places *places, int axis, span *along) {
  append(&along->merged, places->region.length[axis]);
  append(&along->picked, places->region.length[axis]);
  if (places->result_axis[axis] >= 0) append(&along->order, places->result_axis[axis]);
}

static void append_span(wf_array a, const wf_places *places, span *along) {
  wf_type inside = places->result;
  uint32_t outside = 0;
  int64_t length = 1, count = 1;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (axis >= along->first && axis <= along->last) {
      wf_array index = indices_along(places, axis);
      along->index = along->index ? wf_add(wf_mul(along->index, a->shape[axis]), index) : index;
      length *= a->shape[axis];
    } else if (places->result_axis[axis] >= 0) {
      outside |= 1U << places->result_axis[axis];
      inside.shape[places->result_axis[axis]] = 1;
    }
  }
  for (int i = 0; i < inside.ndim; i++) {
    if (!(outside >> i & 1)) append(&along->order, i);
    count *= inside.shape[i];
  }
  append(&along->merged, length);
  append(&along->picked, count);
  along->index =
      wf_broadcast_to(along->index ? along->index : wf_zero(WF_INT64), wf_type_shape(&inside));
}

static wf_status find_span(const char *op, wf_array a, const wf_places *places, bool writes,
                           span *along) {
  int64_t size;
  wf_status status = wf_checked_size(op, &places->result, &size);
  if (status) return status;
  *along = (span){0};
  find_ends(a, places, writes, along);
  for (int axis = 0; axis < along->first; axis++) append_outside(places, axis, along);
  append_span(a, places, along);
  for (int axis = along->last + 1; axis < a->ndim; axis++) append_outside(places, axis, along);
  for (int i = 0; i < along->order.ndim; i++)
    append(&along->ordered, places->result.shape[along->order.shape[i]]);
  along->index = wf_place_axes(wf_flatten(along->index), along->first, along->merged.ndim);
  return wf_check(along->index);
}

wf_array wf_read_places(wf_array a, const wf_places *places) {
  span along;
  if (find_span("gather", a, places, false, &along)) return wf_last_error_array();
  wf_region outside = places->region;
  for (int axis = along.first; axis <= along.last; axis++) {
    outside.length[axis] = a->shape[axis];
    outside.step[axis] = 1;
    outside.start[axis] = 0;
  }
  wf_array source = wf_reshape(wf_read_region(a, &outside), wf_type_shape(&along.merged));
  wf_array picked = wf_gather_checked(source, along.index, along.first);
  wf_type back = along.order;
  for (int i = 0; i < back.ndim; i++) back.shape[along.order.shape[i]] = i;
  return wf_transpose(wf_reshape(picked, wf_type_shape(&along.ordered)),
                      .axes = wf_type_shape(&back));
}

wf_array wf_update_places(const char *op, wf_scatter_op how, wf_array a, wf_array updates,
                          const wf_places *places) {
  updates = wf_broadcast_for(op, wf_convert(op, updates, a->dtype), wf_type_shape(&places->result));
  WF_PROPAGATE(updates);
  span along;
  if (find_span(op, a, places, true, &along)) return wf_last_error_array();
  updates = wf_reshape(wf_transpose(updates, .axes = wf_type_shape(&along.order)),
                       wf_type_shape(&along.picked));
  wf_array target = wf_reshape(a, wf_type_shape(&along.merged));
  target = how == WF_SCATTER_ASSIGN && places->are_distinct
               ? wf_put_distinct(target, along.index, updates, along.first)
               : wf_scatter_checked(how, target, along.index, updates, along.first);
  return wf_reshape(target, wf_shape(a));
}
