// The scatter primitive, and the ops that write elements by index.
#include "core/trace.h"
#include "ops/order.h"
#include "ops/places.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_scatter_attributes *how = call->attributes;
  if (call->input_count != 3 || call->attribute_size != sizeof *how) {
    return wf_fail(WF_VALUE_ERROR, "[scatter] takes three inputs and its attributes");
  }
  wf_array a = call->inputs[0], index = call->inputs[1], updates = call->inputs[2];
  bool fits = how->axis >= 0 && how->axis < a->ndim && updates->ndim == a->ndim &&
              updates->dtype == a->dtype && index->dtype == WF_INT64 &&
              wf_ints_equal(wf_shape(index), wf_shape(updates)) &&
              (unsigned)how->op <= WF_SCATTER_MIN &&
              (how->op == WF_SCATTER_ASSIGN || wf_is_wide_real(a->dtype));
  for (int i = 0; fits && i < a->ndim; i++)
    fits = i == how->axis || a->shape[i] == updates->shape[i];
  if (!fits) {
    return wf_fail(WF_VALUE_ERROR, "[scatter] cannot apply %s %s to %s %s along axis %d",
                   wf_dtype_name(updates->dtype), WF_INTS_TEXT(wf_shape(updates)),
                   wf_dtype_name(a->dtype), WF_INTS_TEXT(wf_shape(a)), how->axis);
  }
  *result = wf_type_of(a);
  return WF_OK;
}

wf_array wf_combine(wf_scatter_op op, wf_array a, wf_array update) {
  switch (op) {
  case WF_SCATTER_ADD: return wf_add(a, update);
  case WF_SCATTER_PROD: return wf_mul(a, update);
  case WF_SCATTER_MAX: return wf_maximum(a, update);
  case WF_SCATTER_MIN: return wf_minimum(a, update);
  default: return update;
  }
}

static wf_array apply(wf_scatter_attributes how, wf_array a, wf_array index, wf_array updates);

// 0, 1, ... along the axis of `index`.
static wf_array turns_of(wf_array index, int axis) {
  int64_t count = index->shape[axis];
  return wf_place_axes(wf_iota(count, count > INT32_MAX ? WF_INT64 : WF_INT32), axis, index->ndim);
}

// For each update, the turn of the last one that goes to its place, in an axis of `length`.
static wf_array last_turns(wf_array index, int axis, int64_t length) {
  wf_type table = wf_type_of(index);
  table.shape[axis] = length;
  wf_array turns = wf_broadcast_to(turns_of(index, axis), wf_shape(index));
  wf_array last = wf_scatter_checked(
      WF_SCATTER_MAX, wf_zeros(wf_type_shape(&table), wf_dtype_of(turns)), index, turns, axis);
  return wf_gather_checked(last, index, axis);
}

// An assignment in which the last update wins on any device, since they all write its value.
static wf_array assign_last(wf_array a, wf_array index, wf_array updates, int axis) {
  WF_PROPAGATE(index);
  wf_array last = wf_astype(last_turns(index, axis, a->shape[axis]), WF_INT64);
  return apply((wf_scatter_attributes){.axis = axis}, a, index,
               wf_gather_checked(updates, last, axis));
}

// Updates, sorted so that those for one place are neighbours.
typedef struct groups {
  wf_array index, updates;
  int axis;
} groups;

static groups regrouped(wf_array index, wf_array updates, wf_array order, int axis) {
  return (groups){wf_gather_checked(index, order, axis), wf_gather_checked(updates, order, axis),
                  axis};
}

// Whether each update from `reach` on has the place of the one that far before it.
static wf_array continues(groups sorted, int64_t reach) {
  int64_t count = wf_dim(sorted.index, sorted.axis) - reach;
  return wf_equal(wf_narrow(sorted.index, sorted.axis, 0, count),
                  wf_narrow(sorted.index, sorted.axis, reach, count));
}

// Each update combined with those before it in its group.
static wf_array running_totals(wf_scatter_op op, groups sorted) {
  WF_PROPAGATE(sorted.index);
  wf_array totals = sorted.updates;
  for (int64_t reach = 1, length = sorted.index->shape[sorted.axis]; reach < length; reach *= 2) {
    wf_array earlier = wf_narrow(totals, sorted.axis, 0, length - reach);
    wf_array later = wf_narrow(totals, sorted.axis, reach, length - reach);
    later = wf_where(continues(sorted, reach), wf_combine(op, earlier, later), later);
    totals = wf_narrow_update(totals, later, sorted.axis, reach);
  }
  return totals;
}

// For each update, the product of those for its place that come before it in `order`.
static wf_array product_before(wf_array index, wf_array updates, wf_array order, int axis) {
  groups sorted = regrouped(index, updates, order, axis);
  wf_array ones = wf_ones_like(updates);
  wf_array before =
      wf_narrow(running_totals(WF_SCATTER_PROD, sorted), axis, 0, index->shape[axis] - 1);
  before = wf_narrow_update(ones, wf_where(continues(sorted, 1), before, 1), axis, 1);
  return wf_put_distinct(ones, order, before, axis);
}

// It needs no division, so it is exact at zeros, to any order.
static wf_array product_of_others(wf_array index, wf_array updates, int axis) {
  wf_array order = wf_astype(wf_argsort(index, .axis = WF_INT(axis)), WF_INT64);
  wf_array reversed = wf_slice(order, .step = WF_INTS(-1), .axes = WF_AXES(axis));
  return wf_mul(product_before(index, updates, order, axis),
                product_before(index, updates, reversed, axis));
}

static wf_array extreme_vjp(wf_array y, wf_array d, int input, int axis) {
  wf_array a = y->inputs[0], index = y->inputs[1], updates = y->inputs[2];
  wf_array stays = wf_logical_or(wf_equal(a, y), wf_isnan(a));
  wf_array wins =
      wf_logical_or(wf_equal(updates, wf_gather_checked(y, index, axis)), wf_isnan(updates));
  wf_array share = wf_div(d, wf_scatter_checked(WF_SCATTER_ADD, wf_astype(stays, WF_INT32), index,
                                                wf_astype(wins, WF_INT32), axis));
  if (input == 0) return wf_where(stays, share, 0.0);
  return wf_where(wins, wf_gather_checked(share, index, axis), 0.0);
}

static wf_array vjp(wf_array y, wf_array d, int input) {
  const wf_scatter_attributes *how = y->attributes;
  wf_array a = y->inputs[0], index = y->inputs[1], updates = y->inputs[2];
  int axis = how->axis;
  if (updates->size == 0) return input == 0 ? d : NULL;
  switch (how->op) {
  case WF_SCATTER_ASSIGN: {
    if (input == 0)
      return apply(*how, d, index, wf_broadcast_to(wf_zero(y->dtype), wf_shape(index)));
    wf_array picked = wf_gather_checked(d, index, axis);
    if (how->is_distinct) return picked;
    return wf_where(wf_equal(last_turns(index, axis, a->shape[axis]), turns_of(index, axis)),
                    picked, 0);
  }
  case WF_SCATTER_ADD: return input == 0 ? d : wf_gather_checked(d, index, axis);
  case WF_SCATTER_PROD:
    if (input == 0) return apply(*how, d, index, updates);
    return wf_mul(wf_gather_checked(wf_mul(d, a), index, axis),
                  product_of_others(index, updates, axis));
  default: return extreme_vjp(y, d, input, axis);
  }
}

static wf_array vmap(const wf_batch *batch) {
  wf_scatter_attributes how = *(const wf_scatter_attributes *)batch->node->attributes;
  how.axis++;
  return apply(how, wf_batched_input(batch, 0), wf_batched_input(batch, 1),
               wf_batched_input(batch, 2));
}

static int64_t index_limit(const wf_call *call, int input) {
  const wf_scatter_attributes *how = call->attributes;
  return input == 1 ? call->inputs[0]->shape[how->axis] : -1;
}

const wf_primitive wf_scatter_primitive = {.name = "scatter",
                                           .role = WF_ROLE_KERNEL,
                                           .kernel = WF_KERNEL_SCATTER,
                                           .updates_first_input = true,
                                           .infer = infer,
                                           .index_limit = index_limit,
                                           .vjp = vjp,
                                           .vmap = vmap};

static wf_array apply(wf_scatter_attributes how, wf_array a, wf_array index, wf_array updates) {
  WF_PROPAGATE(a, index, updates);
  const wf_array inputs[] = {a, wf_broadcast_to(index, wf_shape(updates)), updates};
  return wf_apply(&wf_scatter_primitive, &how, sizeof how, inputs, 3);
}

wf_array wf_put_distinct(wf_array a, wf_array index, wf_array updates, int axis) {
  return apply((wf_scatter_attributes){axis, WF_SCATTER_ASSIGN, true}, a, index, updates);
}

static wf_array scatter_complex(wf_scatter_op op, wf_array a, wf_array index, wf_array updates,
                                int axis) {
  if (op == WF_SCATTER_ADD) {
    return wf_make_complex(wf_scatter_checked(op, wf_real(a), index, wf_real(updates), axis),
                           wf_scatter_checked(op, wf_imag(a), index, wf_imag(updates), axis));
  }
  groups sorted =
      regrouped(index, updates, wf_astype(wf_argsort(index, .axis = WF_INT(axis)), WF_INT64), axis);
  wf_array totals =
      wf_combine(op, wf_gather_checked(a, sorted.index, axis), running_totals(op, sorted));
  return assign_last(a, sorted.index, totals, axis);
}

// A GPU's choice among several updates must be the one that their gradient assumes.
static wf_array assign(wf_array a, wf_array index, wf_array updates, int axis) {
  bool is_distinct = updates->shape[axis] < 2;
  bool is_traced = updates->trace && wf_trace_is_active(updates->trace);
  if (is_distinct || !is_traced || wf_default_stream().device.kind == WF_CPU) {
    return apply((wf_scatter_attributes){axis, WF_SCATTER_ASSIGN, is_distinct}, a, index, updates);
  }
  return assign_last(a, index, updates, axis);
}

wf_array wf_scatter_checked(wf_scatter_op op, wf_array a, wf_array index, wf_array updates,
                            int axis) {
  WF_PROPAGATE(a, index, updates);
  if (op == WF_SCATTER_ASSIGN) return assign(a, index, updates, axis);
  if (a->dtype == WF_COMPLEX64) return scatter_complex(op, a, index, updates, axis);
  wf_dtype dtype = wf_wide_dtype(a->dtype);
  // Updates are added one by one. Where many must meet, the result is small, so width is cheap.
  int64_t count = updates->shape[axis];
  bool is_crowded = count > 1024 && count / 16 >= a->shape[axis];
  if (op == WF_SCATTER_ADD && dtype == WF_FLOAT32 && is_crowded) dtype = WF_FLOAT64;
  wf_scatter_attributes how = {.axis = axis, .op = op};
  return wf_astype(apply(how, wf_astype(a, dtype), index, wf_astype(updates, dtype)), a->dtype);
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
