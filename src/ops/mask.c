// Ops on the places that a mask picks, most of whose shapes therefore depend on data.
#include "ops/mask.h"

#include "core/error.h"
#include "core/outputs.h"
#include "ops/order.h"
#include "ops/places.h"

// How many true elements there are up to each one.
static wf_array running_count(wf_array mask) {
  return wf_cumsum(mask, .dtype = wf_size(mask) > INT32_MAX ? WF_INT64 : WF_INT32);
}

static wf_status read_total(const char *op, wf_array counts, int64_t *total) {
  wf_array last = wf_narrow(counts, 0, -1, 1);
  wf_status status = wf_read(last, total, 1, WF_INT64);
  if (status != WF_VALUE_ERROR || wf_failed(last)) return status;
  wf_saved_failure cause;
  wf_save_failure(&cause);
  return wf_fail(status, "[%s] needs values to know the shape of its result: %s", op,
                 cause.message);
}

wf_array wf_true_places(const char *op, wf_array mask) {
  WF_PROPAGATE(mask);
  if (mask->size == 0) return wf_zeros(WF_SHAPE(0), WF_INT64);
  wf_array counts = running_count(mask);
  int64_t total = 0;
  if (read_total(op, counts, &total)) return wf_last_error_array();
  // The false elements all go to a place at the front, which is then left out.
  wf_array targets = wf_astype(wf_where(wf_flatten(mask), counts, 0), WF_INT64);
  wf_array places = wf_put_distinct(wf_zeros(WF_SHAPE(total + 1), WF_INT64), targets,
                                    wf_iota(mask->size, WF_INT64), 0);
  return wf_narrow(places, 0, 1, total);
}

wf_array wf_indices_along(wf_array places, wf_array mask, int axis) {
  int64_t stride = 1;
  for (int i = axis + 1; i < mask->ndim; i++) stride *= mask->shape[i];
  if (stride > 1) places = wf_floor_divide(places, stride);
  return axis > 0 ? wf_remainder(places, mask->shape[axis]) : places;
}

wf_status wf_check_mask(const char *op, wf_array a, wf_array mask, int first) {
  if (mask->dtype != WF_BOOL) return wf_check(wf_refuse_dtype(op, "a bool mask", mask->dtype));
  if (first + mask->ndim <= a->ndim &&
      wf_ints_equal(wf_shape(mask), (wf_ints){a->shape + first, (size_t)mask->ndim})) {
    return WF_OK;
  }
  return wf_fail(WF_INDEX_ERROR, "[%s] a mask of shape %s does not match shape %s from axis %d", op,
                 WF_INTS_TEXT(wf_shape(mask)), WF_INTS_TEXT(wf_shape(a)), first);
}

wf_array wf_nonzero(wf_array a) {
  WF_PROPAGATE(a);
  if (a->ndim == 0) return wf_error_array(WF_VALUE_ERROR, "[nonzero] a 0-d array has no indices");
  WF_SCOPE;
  wf_array places = wf_true_places("nonzero", wf_astype(a, WF_BOOL)), rows[WF_MAX_NDIM];
  for (int axis = 0; axis < a->ndim; axis++) rows[axis] = wf_indices_along(places, a, axis);
  return wf_escape(wf_stack(rows, (size_t)a->ndim, 0));
}

// The shape of `a`, with the axes of the mask as one.
static wf_status find_rows(const char *op, wf_array a, wf_array mask, wf_type *rows) {
  wf_status status = wf_check_mask(op, a, mask, 0);
  if (status) return status;
  if (a->ndim - mask->ndim == WF_MAX_NDIM) {
    return wf_fail(WF_VALUE_ERROR, "[%s] would need more than %d axes", op, WF_MAX_NDIM);
  }
  *rows = (wf_type){a->dtype, 1, {mask->size}};
  for (int axis = mask->ndim; axis < a->ndim; axis++) rows->shape[rows->ndim++] = a->shape[axis];
  return WF_OK;
}

wf_array wf_masked_select(wf_array a, wf_array mask) {
  WF_PROPAGATE(a, mask);
  wf_type rows = {0};
  if (find_rows("masked_select", a, mask, &rows)) return wf_last_error_array();
  WF_SCOPE;
  wf_array places = wf_place_axes(wf_true_places("masked_select", mask), 0, rows.ndim);
  return wf_escape(wf_gather_checked(wf_reshape(a, wf_type_shape(&rows)), places, 0));
}

// For each element of the mask, the row of `values` that it takes if it is true.
static wf_array rows_in_turn(const char *op, wf_array values, wf_array mask, wf_type rows) {
  rows.shape[0] = values->shape[0];
  values = wf_broadcast_for(op, values, wf_type_shape(&rows));
  wf_array turns = wf_where(wf_flatten(mask), wf_sub(running_count(mask), 1), 0);
  if (rows.shape[0] == 0 && !wf_failed(values)) {
    // False elements need something to read; a true one then asks for the row after it.
    rows.shape[0] = 1;
    values = wf_zeros(wf_type_shape(&rows), rows.dtype);
    turns = wf_astype(wf_flatten(mask), WF_INT32);
  }
  return wf_take(values, turns, .axis = WF_INT(0));
}

wf_array(wf_masked_scatter)(wf_array a, wf_array mask, wf_array values) {
  static const char op[] = "masked_scatter";
  WF_PROPAGATE(a, mask, values);
  wf_type rows = {0};
  if (find_rows(op, a, mask, &rows)) return wf_last_error_array();
  WF_SCOPE;
  values = wf_convert(op, values, a->dtype);
  if (wf_ndim(values) >= rows.ndim) {
    values = wf_reshape(rows_in_turn(op, values, mask, rows), wf_shape(a));
  }
  values = wf_broadcast_for(op, values, wf_shape(a));
  return wf_escape(wf_where(wf_place_axes(mask, 0, a->ndim), values, a));
}

// Whether each element of a sorted line differs from the one before. All NaN are alike.
static wf_array starts_of_runs(wf_array sorted) {
  int64_t length = wf_size(sorted);
  if (length == 0) return wf_astype(sorted, WF_BOOL);
  wf_array before = wf_narrow(sorted, 0, 0, length - 1),
           after = wf_narrow(sorted, 0, 1, length - 1);
  wf_array differs = wf_logical_and(wf_not_equal(wf_order_keys(before), wf_order_keys(after)),
                                    wf_logical_not(wf_isnan(before)));
  return wf_concatenate(WF_ARRAYS(wf_ones(WF_SHAPE(1), WF_BOOL), differs), 0);
}

enum { VALUES, FIRST, INVERSE, COUNTS, UNIQUE_RESULTS };

static void find_unique(wf_array a, bool needs_order, wf_array results[UNIQUE_RESULTS]) {
  wf_array flat = wf_flatten(a);
  wf_array order = needs_order ? wf_astype(wf_argsort(flat), WF_INT64) : NULL;
  wf_array sorted = order ? wf_gather_checked(flat, order, 0) : wf_sort(flat);
  wf_array is_start = starts_of_runs(sorted), starts = wf_true_places("unique", is_start);
  wf_array ends = wf_concatenate(WF_ARRAYS(starts, wf_full(WF_SHAPE(1), wf_size(a), WF_INT64)), 0);
  results[VALUES] = results[FIRST] = results[INVERSE] = wf_gather_checked(sorted, starts, 0);
  results[COUNTS] = wf_sub(wf_slice(ends, .start = WF_INTS(1)), starts);
  if (!order) return;
  wf_array runs = wf_sub(wf_cumsum(is_start, .dtype = WF_INT64), 1);
  results[FIRST] = wf_gather_checked(order, starts, 0);
  results[INVERSE] = wf_reshape(wf_put_distinct(wf_zeros_like(runs), order, runs, 0), wf_shape(a));
}

// Run r of the sorted line starts after all the elements of earlier runs.
static void find_unique_sized(wf_array a, int64_t size, wf_array fill,
                              wf_array results[UNIQUE_RESULTS]) {
  int64_t length = wf_size(a);
  wf_array flat = wf_flatten(a), order = wf_astype(wf_argsort(flat), WF_INT64);
  wf_array sorted = wf_take(flat, order);
  wf_array runs = wf_sub(wf_cumsum(starts_of_runs(sorted), .dtype = WF_INT64), 1);
  wf_array bounds = wf_astype(wf_searchsorted(runs, wf_iota(size + 1, WF_INT64)), WF_INT64);
  wf_array is_used = wf_less(wf_narrow(bounds, 0, 0, size), length);
  wf_array starts = wf_where(is_used, wf_narrow(bounds, 0, 0, size), 0);
  results[COUNTS] = wf_diff(bounds);
  results[FIRST] = length ? wf_take(order, starts) : starts;
  results[VALUES] = length ? wf_take(sorted, starts) : wf_zeros(WF_SHAPE(size), a->dtype);
  if (fill) {
    fill = wf_reshape(wf_convert("unique", fill, a->dtype), WF_SHAPE());
    results[VALUES] = wf_where(is_used, results[VALUES], fill);
  }
  runs = wf_minimum(runs, size ? size - 1 : 0);
  results[INVERSE] = wf_reshape(wf_put_distinct(wf_zeros_like(runs), order, runs, 0), wf_shape(a));
}

static wf_array give_unique(wf_scope *scope, wf_status status, wf_array results[UNIQUE_RESULTS],
                            const wf_unique_options *given) {
  wf_close_with(scope, status, results, UNIQUE_RESULTS);
  if (given->first) *given->first = results[FIRST];
  if (given->inverse) *given->inverse = results[INVERSE];
  if (given->counts) *given->counts = results[COUNTS];
  return results[VALUES];
}

wf_array(wf_unique)(wf_array a, const wf_unique_options *options) {
  wf_unique_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_array results[UNIQUE_RESULTS] = {0};
  wf_scope scope = wf_scope_open();
  wf_status status = wf_check(a);
  if (!status) find_unique(a, given.first || given.inverse, results);
  return give_unique(&scope, status, results, &given);
}

wf_array(wf_unique_sized)(wf_array a, int64_t size, wf_array fill,
                          const wf_unique_options *options) {
  wf_unique_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_array results[UNIQUE_RESULTS] = {0};
  wf_scope scope = wf_scope_open();
  wf_status status = wf_check(a);
  if (!status && (size < 0 || size > UINT32_MAX))
    status = wf_fail(WF_VALUE_ERROR, "[unique] the size must be from 0 to %u", UINT32_MAX);
  if (!status && size && !fill && !wf_size(a))
    status = wf_fail(WF_VALUE_ERROR, "[unique] an empty array has no element to fill with");
  if (!status && fill) status = wf_check(fill);
  if (!status && fill && fill->size != 1) {
    status = wf_fail(WF_VALUE_ERROR, "[unique] the fill must be one element, not shape %s",
                     WF_INTS_TEXT(wf_shape(fill)));
  }
  if (!status) find_unique_sized(a, size, fill, results);
  return give_unique(&scope, status, results, &given);
}
