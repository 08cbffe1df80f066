// The slice and slice_update primitives, which read and write one strided region of an array.
#include <inttypes.h>
#include <string.h>

#include "ops/ops.h"

// `start` comes last because it is read at each run: a plan serves a region wherever it lies.
typedef struct region {
  int64_t length[WF_MAX_NDIM], step[WF_MAX_NDIM];
  int64_t start[WF_MAX_NDIM];
} region;

static wf_array read_region(wf_array a, const region *part);
static wf_array write_region(const char *op, wf_array a, wf_array update, const region *part);

static void map_region(wf_array node, wf_index_map *map) {
  const region *part = node->attributes;
  wf_identity_map(node->ndim, map);
  memcpy(map->step, part->step, sizeof map->step);
  map->start = part->start;
}

static wf_status infer_slice(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  memcpy(result->shape, ((const region *)call->attributes)->length, sizeof result->shape);
  return WF_OK;
}

static bool slice_index_map(wf_array node, int input, wf_index_map *map) {
  (void)input;
  map_region(node, map);
  return true;
}

static wf_array slice_vjp(wf_array node, wf_array cotangent, int input) {
  return write_region("slice", wf_zeros_like(node->inputs[input]), cotangent, node->attributes);
}

static const wf_primitive slice_primitive = {.name = "slice",
                                             .role = WF_ROLE_VIEW,
                                             .fixed_attribute_size = offsetof(region, start),
                                             .infer = infer_slice,
                                             .index_map = slice_index_map,
                                             .vjp = slice_vjp};

static wf_status infer_update(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  return WF_OK;
}

static bool update_index_map(wf_array node, int input, wf_index_map *map) {
  if (input == 0) {
    wf_identity_map(node->ndim, map);
  } else {
    map_region(node, map);
  }
  return true;
}

static wf_array update_vjp(wf_array node, wf_array cotangent, int input) {
  if (input == 1) return read_region(cotangent, node->attributes);
  return write_region("slice_update", cotangent, wf_zero(node->dtype), node->attributes);
}

static const wf_primitive update_primitive = {.name = "slice_update",
                                              .role = WF_ROLE_ASSEMBLE,
                                              .fixed_attribute_size = offsetof(region, start),
                                              .infer = infer_update,
                                              .index_map = update_index_map,
                                              .vjp = update_vjp};

static region whole_region(wf_array a) {
  region part = {0};
  for (int axis = 0; axis < a->ndim; axis++) {
    part.length[axis] = a->shape[axis];
    part.step[axis] = 1;
  }
  return part;
}

static bool is_whole(wf_array a, const region *part) {
  region whole = whole_region(a);
  return memcmp(part, &whole, sizeof whole) == 0;
}

static wf_array read_region(wf_array a, const region *part) {
  WF_PROPAGATE(a);
  if (is_whole(a, part)) return wf_unchanged(a);
  return wf_apply(&slice_primitive, part, sizeof *part, &a, 1);
}

static wf_array write_region(const char *op, wf_array a, wf_array update, const region *part) {
  WF_PROPAGATE(a, update);
  WF_SCOPE;
  wf_ints shape = {part->length, (size_t)a->ndim};
  update = wf_broadcast_for(op, wf_convert(op, update, a->dtype), shape);
  if (wf_failed(update) || is_whole(a, part)) return wf_escape(update);
  if (update->size == 0) return wf_escape(a);
  return wf_escape(wf_apply(&update_primitive, part, sizeof *part, (wf_array[]){a, update}, 2));
}

// Python's rule: a bound counts from the end if negative, and is clamped to just outside the axis.
static int64_t clamp_bound(int64_t bound, int64_t length, int64_t step) {
  int64_t low = step > 0 ? 0 : -1, high = low + length;
  if (bound < 0) bound += length;
  return bound < low ? low : bound > high ? high : bound;
}

// Narrows `axis` of a region that has all of it by entry `i` of the lists.
static wf_status cut_axis(const char *op, const wf_slice_options *lists, size_t i, int axis,
                          region *part) {
  int64_t step = lists->step.items ? lists->step.items[i] : 1;
  if (step == 0) return wf_fail(WF_VALUE_ERROR, "[%s] the step along axis %d is 0", op, axis);
  int64_t start = step > 0 ? 0 : INT64_MAX, stop = step > 0 ? INT64_MAX : INT64_MIN;
  if (lists->start.items) start = lists->start.items[i];
  if (lists->stop.items) stop = lists->stop.items[i];
  start = clamp_bound(start, part->length[axis], step);
  stop = clamp_bound(stop, part->length[axis], step);

  int64_t length = 0;
  if (step > 0 && start < stop) length = (stop - start - 1) / step + 1;
  if (step < 0 && start > stop) length = (stop - start + 1) / step + 1;
  part->length[axis] = length;
  part->start[axis] = length > 0 ? start : 0;
  part->step[axis] = length > 1 ? step : 1;  // a step that is never taken could overflow a stride
  return WF_OK;
}

static wf_status find_region(const char *op, wf_array a, const wf_slice_options *options,
                             region *part) {
  wf_slice_options given;
  wf_copy_options(&given, sizeof given, options);
  const wf_ints lists[] = {given.start, given.stop, given.step, given.axes};
  wf_ints first = {0};
  for (int i = 0; i < 4; i++) {
    if (!first.items && lists[i].items) first = lists[i];
    if (lists[i].items && lists[i].count != first.count) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the lists have different lengths, %zu and %zu", op,
                     first.count, lists[i].count);
    }
  }
  if (first.count > (size_t)a->ndim) {
    return wf_fail(WF_VALUE_ERROR, "[%s] shape %s does not have %zu axes", op,
                   WF_INTS_TEXT(wf_shape(a)), first.count);
  }
  uint32_t mask;
  wf_status status = wf_resolve_axes(op, given.axes, a->ndim, &mask);
  *part = whole_region(a);
  for (size_t i = 0; !status && i < first.count; i++) {
    int axis = given.axes.items ? (int)given.axes.items[i] : (int)i;
    status = cut_axis(op, &given, i, axis < 0 ? axis + a->ndim : axis, part);
  }
  return status;
}

wf_array(wf_slice)(wf_array a, const wf_slice_options *options) {
  WF_PROPAGATE(a);
  region part;
  if (find_region("slice", a, options, &part)) return wf_last_error_array();
  return read_region(a, &part);
}

wf_array(wf_slice_update)(wf_array a, wf_array update, const wf_slice_options *options) {
  WF_PROPAGATE(a, update);
  region part;
  if (find_region("slice_update", a, options, &part)) return wf_last_error_array();
  return write_region("slice_update", a, update, &part);
}

static wf_status find_range(const char *op, wf_array a, int axis, int64_t start, int64_t length,
                            region *part) {
  int64_t first = start < 0 ? start + a->shape[axis] : start;
  if (first < 0 || length < 0 || length > a->shape[axis] - first) {
    return wf_fail(length < 0 ? WF_VALUE_ERROR : WF_INDEX_ERROR,
                   "[%s] %" PRId64 " elements from %" PRId64 " do not fit axis %d of shape %s", op,
                   length, start, axis, WF_INTS_TEXT(wf_shape(a)));
  }
  *part = whole_region(a);
  part->length[axis] = length;
  part->start[axis] = length > 0 ? first : 0;
  return WF_OK;
}

wf_array wf_narrow(wf_array a, int axis, int64_t start, int64_t length) {
  WF_PROPAGATE(a);
  region part;
  if (wf_resolve_axis("narrow", axis, a->ndim, &axis) ||
      find_range("narrow", a, axis, start, length, &part)) {
    return wf_last_error_array();
  }
  return read_region(a, &part);
}

wf_array wf_narrow_update(wf_array a, wf_array update, int axis, int64_t start) {
  WF_PROPAGATE(a, update);
  if (update->ndim != a->ndim) {
    return wf_error_array(WF_VALUE_ERROR, "[narrow_update] shapes %s and %s differ in rank",
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(update)));
  }
  region part;
  if (wf_resolve_axis("narrow_update", axis, a->ndim, &axis) ||
      find_range("narrow_update", a, axis, start, update->shape[axis], &part)) {
    return wf_last_error_array();
  }
  return write_region("narrow_update", a, update, &part);
}
