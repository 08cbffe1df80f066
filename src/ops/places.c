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
static void find_ends(wf_array a, const wf_places *p, bool writes, span *s) {
  s->first = a->ndim;
  s->last = -1;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (!p->indices[axis] && (!writes || is_whole_axis(a, &p->region, axis))) continue;
    if (s->last < 0) s->first = axis;
    s->last = axis;
  }
  if (s->last < 0 && a->ndim > 0) s->first = s->last = 0;
}

static wf_array indices_along(const wf_places *p, int axis) {
  if (p->indices[axis]) return p->indices[axis];
  wf_array start = wf_integer_constant(p->region.start[axis], WF_INT64);
  if (p->result_axis[axis] < 0) return start;
  wf_array steps = wf_mul(wf_iota(p->region.length[axis], WF_INT64), p->region.step[axis]);
  return wf_place_axes(wf_add(steps, start), p->result_axis[axis], p->result.ndim);
}

static void append(wf_type *type, int64_t length) { type->shape[type->ndim++] = length; }

static void append_outside(const wf_places *p, int axis, span *s) {
  append(&s->merged, p->region.length[axis]);
  append(&s->picked, p->region.length[axis]);
  if (p->result_axis[axis] >= 0) append(&s->order, p->result_axis[axis]);
}

static void append_span(wf_array a, const wf_places *p, span *s) {
  wf_type inside = p->result;
  uint32_t outside = 0;
  int64_t length = 1, count = 1;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (axis >= s->first && axis <= s->last) {
      wf_array index = indices_along(p, axis);
      s->index = s->index ? wf_add(wf_mul(s->index, a->shape[axis]), index) : index;
      length *= a->shape[axis];
    } else if (p->result_axis[axis] >= 0) {
      outside |= 1U << p->result_axis[axis];
      inside.shape[p->result_axis[axis]] = 1;
    }
  }
  for (int i = 0; i < inside.ndim; i++) {
    if (!(outside >> i & 1)) append(&s->order, i);
    count *= inside.shape[i];
  }
  append(&s->merged, length);
  append(&s->picked, count);
  s->index = wf_broadcast_to(s->index ? s->index : wf_zero(WF_INT64), wf_type_shape(&inside));
}

static wf_status find_span(const char *op, wf_array a, const wf_places *p, bool writes, span *s) {
  int64_t size;
  wf_status status = wf_checked_size(op, &p->result, &size);
  if (status) return status;
  *s = (span){0};
  find_ends(a, p, writes, s);
  for (int axis = 0; axis < s->first; axis++) append_outside(p, axis, s);
  append_span(a, p, s);
  for (int axis = s->last + 1; axis < a->ndim; axis++) append_outside(p, axis, s);
  for (int i = 0; i < s->order.ndim; i++) append(&s->ordered, p->result.shape[s->order.shape[i]]);
  s->index = wf_place_axes(wf_flatten(s->index), s->first, s->merged.ndim);
  return wf_check(s->index);
}

wf_array wf_read_places(wf_array a, const wf_places *places) {
  span s;
  if (find_span("gather", a, places, false, &s)) return wf_last_error_array();
  wf_region outside = places->region;
  for (int axis = s.first; axis <= s.last; axis++) {
    outside.length[axis] = a->shape[axis];
    outside.step[axis] = 1;
    outside.start[axis] = 0;
  }
  wf_array source = wf_reshape(wf_read_region(a, &outside), wf_type_shape(&s.merged));
  wf_array picked = wf_gather_checked(source, s.index, s.first);
  wf_type back = s.order;
  for (int i = 0; i < back.ndim; i++) back.shape[s.order.shape[i]] = i;
  return wf_transpose(wf_reshape(picked, wf_type_shape(&s.ordered)), .axes = wf_type_shape(&back));
}

wf_array wf_update_places(const char *op, wf_scatter_op how, wf_array a, wf_array updates,
                          const wf_places *places) {
  updates = wf_broadcast_for(op, wf_convert(op, updates, a->dtype), wf_type_shape(&places->result));
  WF_PROPAGATE(updates);
  span s;
  if (find_span(op, a, places, true, &s)) return wf_last_error_array();
  updates =
      wf_reshape(wf_transpose(updates, .axes = wf_type_shape(&s.order)), wf_type_shape(&s.picked));
  wf_array target = wf_reshape(a, wf_type_shape(&s.merged));
  target = how == WF_SCATTER_ASSIGN && places->are_distinct
               ? wf_put_distinct(target, s.index, updates, s.first)
               : wf_scatter_checked(how, target, s.index, updates, s.first);
  return wf_reshape(target, wf_shape(a));
}
