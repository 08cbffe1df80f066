// The view and as_strided primitives, which read the row-major bytes of their input in a new way.
#include <inttypes.h>
#include <stdlib.h>

#include "ops/index.h"

static wf_status infer_view(const wf_call *call, wf_type *result) {
  if (call->input_count != 1 || call->attribute_size != sizeof(int32_t)) {
    return wf_fail(WF_VALUE_ERROR, "[view] takes one array and a dtype");
  }
  wf_array a = call->inputs[0];
  *result = wf_type_of(a);
  result->dtype = (wf_dtype)(*(const int32_t *)call->attributes);
  int64_t from = (int64_t)wf_dtype_size(a->dtype), to = (int64_t)wf_dtype_size(result->dtype);
  if (to == 0 || result->dtype == WF_BOOL) {
    return wf_fail(WF_TYPE_ERROR, "[view] %d is no dtype of numbers", (int)result->dtype);
  }
  if (from == to) return WF_OK;
  if (a->ndim == 0 || a->shape[a->ndim - 1] * from % to) {
    return wf_fail(WF_VALUE_ERROR, "[view] shape %s of %s has no last axis that divides into %s",
                   WF_INTS_TEXT(wf_shape(a)), wf_dtype_name(a->dtype),
                   wf_dtype_name(result->dtype));
  }
  result->shape[a->ndim - 1] = a->shape[a->ndim - 1] * from / to;
  return WF_OK;
}

static int64_t view_overlay(wf_array node, int64_t *strides) {
  wf_dense_strides(node->ndim, node->shape, strides);
  return 0;
}

static wf_array view_vjp(wf_array node, wf_array cotangent, int input) {
  wf_dtype from = node->inputs[input]->dtype, to = node->dtype;
  if ((from == WF_COMPLEX64 && to == WF_FLOAT32) || (from == WF_FLOAT32 && to == WF_COMPLEX64)) {
    return wf_view(cotangent, from);
  }
  return wf_error_array(WF_UNSUPPORTED_ERROR, "[view] the bits of %s as %s have no gradient",
                        wf_dtype_name(from), wf_dtype_name(to));
}

const wf_primitive wf_view_primitive = {.name = "view",
                                        .role = WF_ROLE_VIEW,
                                        .dense = true,
                                        .batches = true,
                                        .infer = infer_view,
                                        .overlay = view_overlay,
                                        .vjp = view_vjp};

wf_array wf_view(wf_array a, wf_dtype dtype) {
  WF_PROPAGATE(a);
  if (dtype == a->dtype) return wf_unchanged(a);
  // Kernels rely on a bool being 0 or 1.
  int32_t stored = dtype == WF_BOOL ? WF_UINT8 : (int32_t)dtype;
  WF_SCOPE;
  return wf_escape(wf_astype(wf_apply(&wf_view_primitive, &stored, sizeof stored, &a, 1), dtype));
}

// A stride that is never taken is 0, and so is the offset of an empty result.
typedef struct striding {
  int64_t offset, ndim;
  int64_t shape[WF_MAX_NDIM], strides[WF_MAX_NDIM];
} striding;

static bool stays_inside(const striding *how, int64_t size) {
  int64_t first = how->offset, last = how->offset;
  bool is_empty = false;
  for (int axis = 0; axis < how->ndim; axis++) {
    int64_t reach = how->strides[axis], *end = reach < 0 ? &first : &last;
    is_empty |= how->shape[axis] == 0;
    if (how->shape[axis] > 1 && __builtin_mul_overflow(how->shape[axis] - 1, reach, &reach)) {
      return false;
    }
    if (__builtin_add_overflow(*end, reach, end)) return false;
  }
  return is_empty ? first == 0 && last == 0 : first >= 0 && last < size;
}

static wf_status infer_strided(const wf_call *call, wf_type *result) {
  const striding *how = call->attributes;
  if (call->input_count != 1 || call->attribute_size != sizeof *how) {
    return wf_fail(WF_VALUE_ERROR, "[as_strided] takes one array, a shape and strides");
  }
  wf_array a = call->inputs[0];
  wf_ints shape = {how->shape, (size_t)how->ndim}, strides = {how->strides, shape.count};
  wf_status status = wf_make_type("as_strided", a->dtype, shape, result);
  if (status || stays_inside(how, a->size)) return status;
  return wf_fail(WF_INDEX_ERROR,
                 "[as_strided] shape %s with strides %s from %" PRId64
                 " reaches outside an array of %" PRId64 " elements",
                 WF_INTS_TEXT(shape), WF_INTS_TEXT(strides), how->offset, a->size);
}

static int64_t strided_overlay(wf_array node, int64_t *strides) {
  const striding *how = node->attributes;
  for (int axis = 0; axis < node->ndim; axis++) strides[axis] = how->strides[axis];
  return how->offset * (int64_t)wf_dtype_size(node->dtype);
}

static wf_array strided_vjp(wf_array node, wf_array cotangent, int input) {
  if (node->size == 0) return NULL;
  wf_array a = node->inputs[input], counter = wf_iota(a->size, WF_INT64);
  wf_array places = wf_apply(node->primitive, node->attributes, sizeof(striding), &counter, 1);
  wf_array sums = wf_scatter_checked(WF_SCATTER_ADD, wf_zeros(WF_SHAPE(a->size), a->dtype),
                                     wf_flatten(places), wf_flatten(cotangent), 0);
  return wf_reshape(sums, wf_shape(a));
}

static wf_array strided_vmap(const wf_batch *batch) {
  const striding *how = batch->node->attributes;
  wf_type type = wf_batched_type(batch->node, batch->length);
  int64_t strides[WF_MAX_NDIM] = {batch->length ? batch->inputs[0]->size / batch->length : 0};
  for (int axis = 0; axis < how->ndim; axis++) strides[1 + axis] = how->strides[axis];
  return wf_as_strided(batch->inputs[0], wf_type_shape(&type),
                       .strides = {strides, (size_t)type.ndim}, .offset = how->offset);
}

const wf_primitive wf_as_strided_primitive = {.name = "as_strided",
                                              .role = WF_ROLE_VIEW,
                                              .infer = infer_strided,
                                              .overlay = strided_overlay,
                                              .vjp = strided_vjp,
                                              .vmap = strided_vmap};

wf_array(wf_as_strided)(wf_array a, wf_ints shape, const wf_as_strided_options *options) {
  WF_PROPAGATE(a);
  wf_as_strided_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_type type;
  int64_t size;
  if (wf_make_type("as_strided", a->dtype, shape, &type) ||
      wf_checked_size("as_strided", &type, &size)) {
    return wf_last_error_array();
  }
  if (given.strides.items && given.strides.count != shape.count) {
    return wf_error_array(WF_VALUE_ERROR, "[as_strided] shape %s needs %zu strides, not %zu",
                          WF_INTS_TEXT(shape), shape.count, given.strides.count);
  }
  striding how = {.offset = size ? given.offset : 0, .ndim = type.ndim};
  wf_dense_strides(type.ndim, type.shape, how.strides);
  for (int axis = 0; axis < type.ndim; axis++) {
    how.shape[axis] = type.shape[axis];
    if (given.strides.items) how.strides[axis] = given.strides.items[axis];
    if (size == 0 || type.shape[axis] == 1) how.strides[axis] = 0;
  }
  return wf_apply(&wf_as_strided_primitive, &how, sizeof how, &a, 1);
}

// An overlay needs all of its input in memory, even to show none of it.
wf_array wf_depends(wf_array a, const wf_array *dependencies, size_t count) {
  WF_PROPAGATE(a);
  if (count && !dependencies) return wf_error_array(WF_VALUE_ERROR, "[depends] the list is NULL");
  wf_array *pieces = count < SIZE_MAX ? calloc(count + 1, sizeof(wf_array)) : NULL;
  if (!pieces) return wf_error_array(WF_MEMORY_ERROR, "[depends] out of memory");
  WF_SCOPE;
  for (size_t i = 0; i < count; i++)
    pieces[i] = wf_astype(wf_as_strided(dependencies[i], WF_SHAPE(0)), a->dtype);
  pieces[count] = wf_flatten(a);
  wf_array joined = wf_concatenate(pieces, count + 1, 0);
  free(pieces);
  return wf_escape(wf_reshape(joined, wf_shape(a)));
}
