// Reading and writing blocks whose corners arrays give: the general gather and scatter, and slices
// with a start that is computed.
#include "ops/places.h"

static wf_status check_axes(const char *op, wf_array a, wf_ints axes, size_t count) {
  if (axes.count != count || (count && !axes.items)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] has indices for %zu axes, but names %zu", op, count,
                   axes.items ? axes.count : 0);
  }
  uint32_t mask;
  return wf_resolve_axes(op, axes, a->ndim, &mask);
}

// The shape that the indices broadcast to.
static wf_status find_corners(const char *op, wf_array a, const wf_array *indices, size_t count,
                              wf_ints axes, wf_type *corners) {
  if (wf_check(a) || check_axes(op, a, axes, count)) return wf_last_status();
  if (count && !indices) return wf_fail(WF_VALUE_ERROR, "[%s] the list of indices is NULL", op);
  *corners = (wf_type){.dtype = a->dtype};
  for (size_t i = 0; i < count; i++) {
    if (wf_check(indices[i]) || wf_broadcast_into(op, corners, wf_shape(indices[i]))) {
      return wf_last_status();
    }
  }
  if (corners->ndim + a->ndim <= WF_MAX_NDIM) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] the blocks would have more than %d axes", op, WF_MAX_NDIM);
}

static wf_status check_block(const char *op, wf_array a, wf_ints block) {
  bool fits = block.count == (size_t)a->ndim && (block.items || !block.count);
  for (int i = 0; fits && i < a->ndim; i++) {
    fits = block.items[i] >= 0 && block.items[i] <= a->shape[i];
  }
  if (fits) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] a block of shape %s does not fit shape %s", op,
                 WF_INTS_TEXT(block), WF_INTS_TEXT(wf_shape(a)));
}

// The places of blocks of shape `block`; `places->result` starts as the shape of their corners.
static wf_status find_blocks(const char *op, wf_array a, const wf_array *indices, wf_ints axes,
                             wf_ints block, wf_places *places) {
  if (check_block(op, a, block)) return wf_last_status();
  int corner_rank = places->result.ndim, ndim = corner_rank + a->ndim;
  places->region = wf_whole_region(a);
  places->are_distinct = corner_rank == 0;
  for (int axis = 0; axis < a->ndim; axis++) {
    places->result_axis[axis] = places->result.ndim;
    places->result.shape[places->result.ndim++] = places->region.length[axis] = block.items[axis];
  }
  for (size_t i = 0; i < axes.count; i++) {
    int axis = (int)(axes.items[i] < 0 ? axes.items[i] + a->ndim : axes.items[i]);
    int64_t length = block.items[axis];
    // An empty block uses no index, so its start is never looked at.
    wf_array index = length ? wf_checked_indices(op, indices[i], a->shape[axis])
                            : wf_zeros(wf_shape(indices[i]), WF_INT64);
    index = wf_place_axes(index, corner_rank - indices[i]->ndim, ndim);
    if (length != 1) {
      wf_array steps = wf_place_axes(wf_iota(length, WF_INT64), corner_rank + axis, ndim);
      index = wf_checked_places(op, wf_add(index, steps), a->shape[axis]);
    }
    if (wf_check(index)) return wf_last_status();
    places->indices[axis] = index;
  }
  return WF_OK;
}

static wf_array gather(const char *op, wf_array a, const wf_array *indices, size_t count,
                       wf_ints axes, wf_ints sizes) {
  wf_places places = {0};
  if (find_corners(op, a, indices, count, axes, &places.result) ||
      find_blocks(op, a, indices, axes, sizes, &places)) {
    return wf_last_error_array();
  }
  return wf_read_places(a, &places);
}

wf_array wf_gather(wf_array a, const wf_array *indices, size_t count, wf_ints axes, wf_ints sizes) {
  WF_SCOPE;
  return wf_escape(gather("gather", a, indices, count, axes, sizes));
}

static wf_array scatter(const char *op, wf_scatter_op how, wf_array a, const wf_array *indices,
                        size_t count, wf_array updates, wf_ints axes) {
  WF_PROPAGATE(a, updates);
  wf_places places = {0};
  if (find_corners(op, a, indices, count, axes, &places.result)) return wf_last_error_array();
  int corner_rank = places.result.ndim;
  if (updates->ndim != corner_rank + a->ndim) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] the updates need %d axes, but have shape %s", op,
                          corner_rank + a->ndim, WF_INTS_TEXT(wf_shape(updates)));
  }
  WF_SCOPE;
  wf_ints block = {updates->shape + corner_rank, (size_t)a->ndim};
  if (find_blocks(op, a, indices, axes, block, &places)) return wf_escape(wf_last_error_array());
  return wf_escape(wf_update_places(op, how, a, updates, &places));
}

wf_array wf_scatter(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                    wf_ints axes) {
  return scatter("scatter", WF_SCATTER_ASSIGN, a, indices, count, updates, axes);
}

wf_array wf_scatter_add(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                        wf_ints axes) {
  return scatter("scatter_add", WF_SCATTER_ADD, a, indices, count, updates, axes);
}

wf_array wf_scatter_prod(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                         wf_ints axes) {
  return scatter("scatter_prod", WF_SCATTER_PROD, a, indices, count, updates, axes);
}

wf_array wf_scatter_max(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                        wf_ints axes) {
  return scatter("scatter_max", WF_SCATTER_MAX, a, indices, count, updates, axes);
}

wf_array wf_scatter_min(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                        wf_ints axes) {
  return scatter("scatter_min", WF_SCATTER_MIN, a, indices, count, updates, axes);
}

// One 0-d index for each axis.
static wf_status split_start(const char *op, wf_array a, wf_array start, wf_ints axes,
                             wf_array indices[WF_MAX_NDIM]) {
  if (start->ndim > 1) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the start is a list of indices, not of shape %s", op,
                   WF_INTS_TEXT(wf_shape(start)));
  }
  wf_status status = check_axes(op, a, axes, (size_t)start->size);
  for (int64_t i = 0; !status && i < start->size; i++) {
    indices[i] = start->ndim ? wf_squeeze(wf_narrow(start, 0, i, 1)) : start;
  }
  return status;
}

wf_array(wf_slice_dynamic)(wf_array a, wf_array start, wf_ints axes, wf_ints sizes) {
  WF_PROPAGATE(a, start);
  WF_SCOPE;
  wf_array indices[WF_MAX_NDIM] = {0};
  if (split_start("slice_dynamic", a, start, axes, indices))
    return wf_escape(wf_last_error_array());
  return wf_escape(gather("slice_dynamic", a, indices, axes.count, axes, sizes));
}

wf_array(wf_slice_update_dynamic)(wf_array a, wf_array update, wf_array start, wf_ints axes) {
  static const char op[] = "slice_update_dynamic";
  WF_PROPAGATE(a, update, start);
  WF_SCOPE;
  wf_array indices[WF_MAX_NDIM] = {0};
  if (split_start(op, a, start, axes, indices)) return wf_escape(wf_last_error_array());
  if (update->ndim < a->ndim) {
    update = wf_place_axes(wf_convert(op, update, a->dtype), a->ndim - update->ndim, a->ndim);
  }
  return wf_escape(scatter(op, WF_SCATTER_ASSIGN, a, indices, axes.count, update, axes));
}
