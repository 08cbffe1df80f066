// NumPy's subscripts, which become a region if they are only integers and ranges, and otherwise
// places.
#include <inttypes.h>

#include "ops/mask.h"
#include "ops/places.h"

typedef struct selection {
  const char *op;
  wf_array a;
  int spare_axes;  // those that an ellipsis stands for
  int axis;        // the next of a's to be given a subscript
  bool has_arrays;
  wf_type picked;  // the shape that the arrays broadcast to
  int picked_at;   // where that goes among the result's other axes
  wf_places places;
} selection;

static bool is_mask(const wf_subscript *subscript) {
  return subscript->kind == WF_SUBSCRIPT_ARRAY && subscript->array->dtype == WF_BOOL;
}

static bool picks(const wf_subscript *subscript) {
  return subscript->kind == WF_SUBSCRIPT_ARRAY || subscript->kind == WF_SUBSCRIPT_INTEGER;
}

static wf_status survey(selection *self, wf_subscripts at) {
  if (at.count && !at.items) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the list of subscripts is NULL", self->op);
  }
  size_t used = 0, ellipses = 0;
  for (size_t i = 0; i < at.count; i++) {
    const wf_subscript *subscript = &at.items[i];
    if ((unsigned)subscript->kind > WF_SUBSCRIPT_ARRAY) {
      return wf_fail(WF_VALUE_ERROR, "[%s] there is no subscript of kind %d", self->op,
                     subscript->kind);
    }
    if (subscript->kind == WF_SUBSCRIPT_ARRAY && wf_check(subscript->array))
      return wf_last_status();
    self->has_arrays |= subscript->kind == WF_SUBSCRIPT_ARRAY;
    ellipses += subscript->kind == WF_SUBSCRIPT_ELLIPSIS;
    used += is_mask(subscript) ? subscript->array->ndim
                               : picks(subscript) || subscript->kind == WF_SUBSCRIPT_RANGE;
  }
  if (ellipses > 1) return wf_fail(WF_INDEX_ERROR, "[%s] has %zu ellipses", self->op, ellipses);
  if (used > (size_t)self->a->ndim) {
    return wf_fail(WF_INDEX_ERROR, "[%s] shape %s does not have %zu axes", self->op,
                   WF_INTS_TEXT(wf_shape(self->a)), used);
  }
  self->spare_axes = self->a->ndim - (int)used;
  return WF_OK;
}

static wf_status check_rank(const selection *self, int added) {
  if (self->places.result.ndim + added <= WF_MAX_NDIM) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the result would have more than %d axes", self->op,
                 WF_MAX_NDIM);
}

static wf_status add_result_axis(selection *self, int64_t length) {
  wf_status status = check_rank(self, 1);
  if (!status) self->places.result.shape[self->places.result.ndim++] = length;
  return status;
}

// Gives the next `count` axes, as the region has them, to the result.
static wf_status keep_axes(selection *self, int count) {
  wf_status status = WF_OK;
  for (; !status && count > 0; count--, self->axis++) {
    self->places.result_axis[self->axis] = self->places.result.ndim;
    status = add_result_axis(self, self->places.region.length[self->axis]);
  }
  return status;
}

static wf_status take_range(selection *self, const wf_subscript *subscript) {
  int64_t start = subscript->start == WF_OPEN && subscript->step < 0 ? INT64_MAX : subscript->start;
  int64_t stop = subscript->stop == WF_OPEN && subscript->step > 0 ? INT64_MAX : subscript->stop;
  wf_status status =
      wf_cut_axis(self->op, &self->places.region, self->axis, start, stop, subscript->step);
  return status ? status : keep_axes(self, 1);
}

static wf_status take_integer(selection *self, int64_t index) {
  int axis = self->axis++;
  int64_t length = self->a->shape[axis];
  if (index < -length || index >= length) {
    return wf_fail(WF_INDEX_ERROR, "[%s] %" PRId64 " is out of range for axis %d of shape %s",
                   self->op, index, axis, WF_INTS_TEXT(wf_shape(self->a)));
  }
  self->places.result_axis[axis] = -1;
  self->places.region.start[axis] = index < 0 ? index + length : index;
  self->places.region.length[axis] = 1;
  return WF_OK;
}

static wf_status take_array(selection *self, const wf_subscript *subscript) {
  if (is_mask(subscript) && wf_check_mask(self->op, self->a, subscript->array, self->axis))
    return wf_last_status();
  wf_array indices = is_mask(subscript) ? wf_true_places(self->op, subscript->array)
                                        : wf_checked_indices(self->op, subscript->array,
                                                             self->a->shape[self->axis]);
  if (wf_check(indices)) return wf_last_status();
  if (!is_mask(subscript)) {
    self->places.indices[self->axis++] = indices;
    self->places.are_distinct &= indices->size == 1;
  }
  for (int i = 0; is_mask(subscript) && i < subscript->array->ndim; i++) {
    self->places.indices[self->axis++] = wf_indices_along(indices, subscript->array, i);
  }
  wf_type before = self->picked;
  if (!wf_broadcast_into(self->op, &self->picked, wf_shape(indices))) return WF_OK;
  return wf_fail(WF_INDEX_ERROR, "[%s] indices of shapes %s and %s do not broadcast together",
                 self->op, WF_INTS_TEXT(wf_type_shape(&before)), WF_INTS_TEXT(wf_shape(indices)));
}

static wf_status take_subscript(selection *self, const wf_subscript *subscript) {
  switch (subscript->kind) {
  case WF_SUBSCRIPT_INTEGER: return take_integer(self, subscript->start);
  case WF_SUBSCRIPT_RANGE: return take_range(self, subscript);
  case WF_SUBSCRIPT_NEW_AXIS: return add_result_axis(self, 1);
  case WF_SUBSCRIPT_ELLIPSIS: return keep_axes(self, self->spare_axes);
  default: return take_array(self, subscript);
  }
}

static wf_status insert_picked_axes(selection *self) {
  wf_places *places = &self->places;
  int at = self->picked_at, added = self->picked.ndim;
  wf_status status = check_rank(self, added);
  if (status) return status;
  for (int i = places->result.ndim - 1; i >= at; i--)
    places->result.shape[i + added] = places->result.shape[i];
  for (int i = 0; i < added; i++) places->result.shape[at + i] = self->picked.shape[i];
  places->result.ndim += added;
  for (int axis = 0; axis < self->a->ndim; axis++) {
    wf_array index = places->indices[axis];
    if (index)
      places->indices[axis] = wf_place_axes(index, at + added - index->ndim, places->result.ndim);
    if (places->result_axis[axis] >= at) places->result_axis[axis] += added;
  }
  return WF_OK;
}

static wf_status select_places(const char *op, wf_array a, wf_subscripts at, selection *self) {
  *self = (selection){.op = op, .a = a, .picked_at = -1};
  self->places =
      (wf_places){.result.dtype = a->dtype, .region = wf_whole_region(a), .are_distinct = true};
  wf_status status = survey(self, at);
  for (size_t i = 0; !status && i < at.count; i++) {
    // A second run of picks sends them all to the front.
    if (picks(&at.items[i]) && (i == 0 || !picks(&at.items[i - 1]))) {
      self->picked_at = self->picked_at < 0 ? self->places.result.ndim : 0;
    }
    status = take_subscript(self, &at.items[i]);
  }
  if (!status) status = keep_axes(self, a->ndim - self->axis);
  return status || !self->has_arrays ? status : insert_picked_axes(self);
}

wf_array wf_index(wf_array a, wf_subscripts at) {
  WF_PROPAGATE(a);
  WF_SCOPE;
  selection chosen;
  if (select_places("index", a, at, &chosen)) return wf_escape(wf_last_error_array());
  const wf_places *places = &chosen.places;
  if (chosen.has_arrays) return wf_escape(wf_read_places(a, places));
  return wf_escape(wf_reshape(wf_read_region(a, &places->region), wf_type_shape(&places->result)));
}

// Whether the subscript is one mask, and the values have no axis that counts its places.
static bool fills_mask(wf_array a, wf_subscripts at, wf_array values) {
  if (at.count != 1 || !at.items || at.items->kind != WF_SUBSCRIPT_ARRAY) return false;
  return wf_dtype_of(at.items->array) == WF_BOOL && values->ndim <= a->ndim - at.items->array->ndim;
}

static wf_array update(wf_scatter_op how, wf_array a, wf_subscripts at, wf_array values) {
  static const char op[] = "index_update";
  values = wf_convert(op, values, a->dtype);
  WF_PROPAGATE(values);
  if (fills_mask(a, at, values)) {
    wf_array mask = at.items->array;
    if (wf_check_mask(op, a, mask, 0)) return wf_last_error_array();
    values = wf_combine(how, a, wf_broadcast_for(op, values, wf_shape(a)));
    return wf_where(wf_place_axes(mask, 0, a->ndim), values, a);
  }
  selection chosen;
  if (select_places(op, a, at, &chosen)) return wf_last_error_array();
  const wf_places *places = &chosen.places;
  while (wf_ndim(values) > places->result.ndim && values->shape[0] == 1) {
    values = wf_squeeze(values, .axes = WF_AXES(0));
  }
  if (chosen.has_arrays) return wf_update_places(op, how, a, values, places);
  values = wf_reshape(wf_broadcast_for(op, values, wf_type_shape(&places->result)),
                      (wf_ints){places->region.length, (size_t)a->ndim});
  return wf_update_region(op, how, a, values, &places->region);
}

wf_array(wf_index_update)(wf_array a, wf_subscripts at, wf_array values,
                          const wf_index_update_options *options) {
  static const wf_scatter_op ops[] = {WF_SCATTER_ASSIGN, WF_SCATTER_ADD, WF_SCATTER_PROD,
                                      WF_SCATTER_MAX, WF_SCATTER_MIN};
  WF_PROPAGATE(a, values);
  wf_index_update_options given;
  wf_copy_options(&given, sizeof given, options);
  if ((unsigned)given.op > WF_UPDATE_MIN) {
    return wf_error_array(WF_VALUE_ERROR, "[index_update] there is no op %d", given.op);
  }
  WF_SCOPE;
  return wf_escape(update(ops[given.op], a, at, values));
}
