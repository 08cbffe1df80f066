// The slice and slice_update primitives, which read and write one strided region of an array.
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "core/lock.h"
#include "core/trace.h"
#include "ops/index.h"
#include "ops/slice.h"

static wf_array write_region(const char *op, wf_array a, wf_array update, const wf_region *part);

static void map_region(wf_array node, wf_index_map *map) {
  const wf_region *part = node->attributes;
  wf_identity_map(node->ndim, map);
  memcpy(map->step, part->step, sizeof map->step);
  map->start = part->start;
}

static bool lies_in(const wf_region *part, int axis, int64_t length) {
  int64_t start = part->start[axis], count = part->length[axis], last;
  if (count <= 0) return count == 0;
  if (__builtin_mul_overflow(count - 1, part->step[axis], &last) ||
      __builtin_add_overflow(start, last, &last)) {
    return false;
  }
  return start >= 0 && start < length && last >= 0 && last < length && part->step[axis] != 0;
}

// The type of the region, for a call that should have `input_count` inputs.
static wf_status infer_region(const wf_call *call, int input_count, wf_type *result) {
  const wf_region *part = call->attributes;
  bool fits = call->input_count == input_count && call->attribute_size == sizeof *part;
  if (fits) *result = wf_type_of(call->inputs[0]);
  for (int axis = 0; fits && axis < result->ndim; axis++) {
    fits = lies_in(part, axis, result->shape[axis]);
    result->shape[axis] = part->length[axis];
  }
  return fits ? WF_OK : wf_fail(WF_VALUE_ERROR, "[slice] the region does not lie in its array");
}

static wf_status infer_slice(const wf_call *call, wf_type *result) {
  return infer_region(call, 1, result);
}

// The node's region in every example.
static wf_region batched_region(const wf_batch *batch) {
  const wf_region *part = batch->node->attributes;
  wf_region all = {.length = {batch->length}, .step = {1}};
  for (int axis = 0; axis < batch->node->ndim; axis++) {
    all.length[axis + 1] = part->length[axis];
    all.step[axis + 1] = part->step[axis];
    all.start[axis + 1] = part->start[axis];
  }
  return all;
}

static bool slice_index_map(wf_array node, int input, wf_index_map *map) {
  (void)input;
  map_region(node, map);
  return true;
}

// A region of every element only reverses axes, which undoes itself and needs no array of zeros.
static wf_array slice_vjp(wf_array node, wf_array cotangent, int input) {
  if (node->size && node->size == node->inputs[input]->size) {
    return wf_read_region(cotangent, node->attributes);
  }
  return write_region("slice", wf_zeros_like(node->inputs[input]), cotangent, node->attributes);
}

static wf_array slice_vmap(const wf_batch *batch) {
  wf_region part = batched_region(batch);
  return wf_read_region(batch->inputs[0], &part);
}

const wf_primitive wf_slice_primitive = {.name = "slice",
                                         .role = WF_ROLE_VIEW,
                                         .fixed_attribute_size = offsetof(wf_region, start),
                                         .infer = infer_slice,
                                         .index_map = slice_index_map,
                                         .vjp = slice_vjp,
                                         .vmap = slice_vmap};

static wf_status infer_update(const wf_call *call, wf_type *result) {
  wf_status status = infer_region(call, 2, result);
  if (status) return status;
  wf_array update = call->inputs[1];
  if (update->dtype != result->dtype || !wf_ints_equal(wf_shape(update), wf_type_shape(result))) {
    return wf_fail(WF_VALUE_ERROR, "[slice_update] the update does not match its region");
  }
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
  if (input == 1) return wf_read_region(cotangent, node->attributes);
  return write_region("slice_update", cotangent, wf_zero(node->dtype), node->attributes);
}

static wf_array update_vmap(const wf_batch *batch) {
  wf_region part = batched_region(batch);
  return write_region("slice_update", wf_batched_input(batch, 0), wf_batched_input(batch, 1),
                      &part);
}

const wf_primitive wf_slice_update_primitive = {.name = "slice_update",
                                                .role = WF_ROLE_ASSEMBLE,
                                                .fixed_attribute_size = offsetof(wf_region, start),
                                                .infer = infer_update,
                                                .index_map = update_index_map,
                                                .vjp = update_vjp,
                                                .vmap = update_vmap};

static bool are_apart(const wf_region *a, const wf_region *b, int ndim) {
  for (int axis = 0; axis < ndim; axis++) {
    int64_t a_end = a->start[axis] + (a->length[axis] - 1) * a->step[axis];
    int64_t b_end = b->start[axis] + (b->length[axis] - 1) * b->step[axis];
    if (wf_max64(a->start[axis], a_end) < wf_min64(b->start[axis], b_end)) return true;
    if (wf_max64(b->start[axis], b_end) < wf_min64(a->start[axis], a_end)) return true;
  }
  return false;
}

// A chain of updates whose regions are apart, as a concatenation, if they are slabs along one axis
// that cover the whole array. It then needs no zeros beneath them.
static wf_array without_base(wf_array chain) {
  enum { MOST_SLABS = 16 };
  wf_array slabs[MOST_SLABS];
  int64_t starts[MOST_SLABS], covered = 0;
  int count = 0, axis = 0;
  while (axis + 1 < chain->ndim && chain->inputs[1]->shape[axis] == chain->shape[axis]) axis++;
  for (wf_array link = chain; link->primitive == &wf_slice_update_primitive;
       link = link->inputs[0]) {
    const wf_region *part = link->attributes;
    wf_region slab = wf_whole_region(chain);
    slab.length[axis] = part->length[axis];
    slab.start[axis] = part->start[axis];
    if (count == MOST_SLABS || memcmp(part, &slab, sizeof slab) != 0) return chain;
    int at = count++;
    for (; at > 0 && starts[at - 1] > slab.start[axis]; at--) {
      starts[at] = starts[at - 1];
      slabs[at] = slabs[at - 1];
    }
    starts[at] = slab.start[axis];
    slabs[at] = link->inputs[1];
    covered += slab.length[axis];
  }
  return covered == chain->shape[axis] ? wf_concatenate(slabs, (size_t)count, axis) : chain;
}

wf_array wf_join_regions(wf_array earlier, wf_array next) {
  const wf_primitive *update = &wf_slice_update_primitive;
  if (earlier->primitive != update || next->primitive != update) return NULL;
  for (wf_array link = earlier; link->primitive == update; link = link->inputs[0]) {
    if (!are_apart(link->attributes, next->attributes, next->ndim)) return NULL;
  }
  wf_array joined = write_region("slice", earlier, next->inputs[1], next->attributes);
  return wf_failed(joined) ? joined : without_base(joined);
}

wf_region wf_whole_region(wf_array a) {
  wf_region part = {0};
  for (int axis = 0; axis < a->ndim; axis++) {
    part.length[axis] = a->shape[axis];
    part.step[axis] = 1;
  }
  return part;
}

static bool is_whole(wf_array a, const wf_region *part) {
  wf_region whole = wf_whole_region(a);
  return memcmp(part, &whole, sizeof whole) == 0;
}

wf_array wf_read_region(wf_array a, const wf_region *part) {
  WF_PROPAGATE(a);
  if (is_whole(a, part)) return wf_unchanged(a);
  return wf_apply(&wf_slice_primitive, part, sizeof *part, &a, 1);
}

wf_array wf_prefix_source(wf_array a, int axis) {
  if (a->primitive != &wf_slice_primitive || wf_is_tracing()) return NULL;
  wf_lock_graph();
  wf_array source = a->buffer ? NULL : a->inputs[0];
  bool is_stored = source && (source->buffer || source->primitive->role == WF_ROLE_ASSEMBLE);
  source = is_stored ? wf_retain(source) : NULL;
  wf_unlock_graph();
  if (!source) return NULL;
  wf_region prefix = wf_whole_region(source);
  prefix.length[axis] = a->shape[axis];
  source = wf_autorelease(source);
  return !wf_failed(source) && memcmp(a->attributes, &prefix, sizeof prefix) == 0 ? source : NULL;
}

static wf_array write_region(const char *op, wf_array a, wf_array update, const wf_region *part) {
  WF_PROPAGATE(a, update);
  WF_SCOPE;
  wf_ints shape = {part->length, (size_t)a->ndim};
  update = wf_broadcast_for(op, wf_convert(op, update, a->dtype), shape);
  if (wf_failed(update) || is_whole(a, part)) return wf_escape(update);
  if (update->size == 0) return wf_escape(a);
  return wf_escape(
      wf_apply(&wf_slice_update_primitive, part, sizeof *part, (wf_array[]){a, update}, 2));
}

wf_array wf_update_region(const char *op, wf_scatter_op how, wf_array a, wf_array update,
                          const wf_region *part) {
  WF_PROPAGATE(a, update);
  if (how == WF_SCATTER_ASSIGN) return write_region(op, a, update, part);
  WF_SCOPE;
  wf_ints shape = {part->length, (size_t)a->ndim};
  update = wf_broadcast_for(op, wf_convert(op, update, a->dtype), shape);
  return wf_escape(write_region(op, a, wf_combine(how, wf_read_region(a, part), update), part));
}

// Python's rule: a bound counts from the end if negative, and is clamped to just outside the axis.
static int64_t clamp_bound(int64_t bound, int64_t length, int64_t step) {
  int64_t low = step > 0 ? 0 : -1, high = low + length;
  if (bound < 0) bound += length;
  return bound < low ? low : bound > high ? high : bound;
}

wf_status wf_cut_axis(const char *op, wf_region *part, int axis, int64_t start, int64_t stop,
                      int64_t step) {
  if (step == 0) return wf_fail(WF_VALUE_ERROR, "[%s] the step along axis %d is 0", op, axis);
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

// Narrows `axis` by entry `i` of the lists.
static wf_status cut_axis(const char *op, const wf_slice_options *lists, size_t i, int axis,
                          wf_region *part) {
  int64_t step = lists->step.items ? lists->step.items[i] : 1;
  int64_t start = step > 0 ? 0 : INT64_MAX, stop = step > 0 ? INT64_MAX : INT64_MIN;
  if (lists->start.items) start = lists->start.items[i];
  if (lists->stop.items) stop = lists->stop.items[i];
  return wf_cut_axis(op, part, axis, start, stop, step);
}

static wf_status find_region(const char *op, wf_array a, const wf_slice_options *options,
                             wf_region *part) {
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
  *part = wf_whole_region(a);
  for (size_t i = 0; !status && i < first.count; i++) {
    int axis = given.axes.items ? (int)given.axes.items[i] : (int)i;
    status = cut_axis(op, &given, i, axis < 0 ? axis + a->ndim : axis, part);
  }
  return status;
}

wf_array(wf_slice)(wf_array a, const wf_slice_options *options) {
  WF_PROPAGATE(a);
  wf_region part;
  if (find_region("slice", a, options, &part)) return wf_last_error_array();
  return wf_read_region(a, &part);
}

static wf_array update_slice(const char *op, wf_scatter_op how, wf_array a, wf_array update,
                             const wf_slice_options *options) {
  WF_PROPAGATE(a, update);
  wf_region part;
  if (find_region(op, a, options, &part)) return wf_last_error_array();
  return wf_update_region(op, how, a, update, &part);
}

wf_array(wf_slice_update)(wf_array a, wf_array update, const wf_slice_options *options) {
  return update_slice("slice_update", WF_SCATTER_ASSIGN, a, update, options);
}

wf_array(wf_slice_update_add)(wf_array a, wf_array update, const wf_slice_options *options) {
  return update_slice("slice_update_add", WF_SCATTER_ADD, a, update, options);
}

wf_array(wf_slice_update_prod)(wf_array a, wf_array update, const wf_slice_options *options) {
  return update_slice("slice_update_prod", WF_SCATTER_PROD, a, update, options);
}

wf_array(wf_slice_update_max)(wf_array a, wf_array update, const wf_slice_options *options) {
  return update_slice("slice_update_max", WF_SCATTER_MAX, a, update, options);
}

wf_array(wf_slice_update_min)(wf_array a, wf_array update, const wf_slice_options *options) {
  return update_slice("slice_update_min", WF_SCATTER_MIN, a, update, options);
}

static wf_status find_range(const char *op, wf_array a, int axis, int64_t start, int64_t length,
                            wf_region *part) {
  int64_t first = start < 0 ? start + a->shape[axis] : start;
  if (first < 0 || length < 0 || length > a->shape[axis] - first) {
    return wf_fail(length < 0 ? WF_VALUE_ERROR : WF_INDEX_ERROR,
                   "[%s] %" PRId64 " elements from %" PRId64 " do not fit axis %d of shape %s", op,
                   length, start, axis, WF_INTS_TEXT(wf_shape(a)));
  }
  *part = wf_whole_region(a);
  part->length[axis] = length;
  part->start[axis] = length > 0 ? first : 0;
  return WF_OK;
}

wf_array wf_narrow(wf_array a, int axis, int64_t start, int64_t length) {
  WF_PROPAGATE(a);
  wf_region part;
  if (wf_resolve_axis("narrow", axis, a->ndim, &axis) ||
      find_range("narrow", a, axis, start, length, &part)) {
    return wf_last_error_array();
  }
  return wf_read_region(a, &part);
}

wf_array wf_narrow_update(wf_array a, wf_array update, int axis, int64_t start) {
  WF_PROPAGATE(a, update);
  if (update->ndim != a->ndim) {
    return wf_error_array(WF_VALUE_ERROR, "[narrow_update] shapes %s and %s differ in rank",
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(update)));
  }
  wf_region part;
  if (wf_resolve_axis("narrow_update", axis, a->ndim, &axis) ||
      find_range("narrow_update", a, axis, start, update->shape[axis], &part)) {
    return wf_last_error_array();
  }
  return write_region("narrow_update", a, update, &part);
}
