// Checking a caller's indices, and one-hot rows, which need no more than that.
#include "ops/index.h"

#include <inttypes.h>

#include "ops/map.h"

static wf_array check(const char *op, wf_array indices, int64_t length, bool wraps) {
  WF_PROPAGATE(indices);
  if (!wf_dtype_is_integer(indices->dtype)) {
    return wf_refuse_dtype(op, "integer indices", indices->dtype);
  }
  // A bad index is replaced by 0, which an empty axis does not have either.
  if (length == 0 && indices->size > 0) {
    return wf_error_array(WF_INDEX_ERROR, "[%s] an empty axis has nothing to index", op);
  }
  // A huge index must not wrap into a negative one, which would be valid.
  if (indices->dtype == WF_UINT64) {
    indices = wf_minimum(indices, wf_integer_constant(INT64_MAX, WF_UINT64));
  }
  const wf_array operands[] = {wf_astype(indices, WF_INT64),
                               wf_integer_constant(wraps ? length : -length, WF_INT64)};
  return wf_map(WF_OP_CHECK_INDEX, operands);
}

wf_array wf_checked_indices(const char *op, wf_array indices, int64_t length) {
  return check(op, indices, length, true);
}

wf_array wf_checked_places(const char *op, wf_array places, int64_t length) {
  return check(op, places, length, false);
}

WF_NO_SLOPE(check_index);

wf_status wf_picked_type(const char *op, wf_array a, wf_array indices, int *axis, wf_type *type) {
  wf_status status = wf_resolve_axis(op, *axis, a->ndim, axis);
  if (status) return status;
  *type = wf_type_of(a);
  bool fits = indices->ndim == a->ndim;
  for (int i = 0; fits && i < a->ndim; i++) {
    if (i == *axis || a->shape[i] == 1) type->shape[i] = indices->shape[i];
    fits = indices->shape[i] == type->shape[i] || indices->shape[i] == 1;
  }
  if (fits) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] indices of shape %s do not fit shape %s along axis %d", op,
                 WF_INTS_TEXT(wf_shape(indices)), WF_INTS_TEXT(wf_shape(a)), *axis);
}

wf_array wf_one_hot(wf_array labels, int64_t classes, wf_dtype dtype) {
  WF_PROPAGATE(labels);
  if (classes < 0) {
    return wf_error_array(WF_VALUE_ERROR, "[one_hot] cannot have %" PRId64 " classes", classes);
  }
  if (labels->ndim == WF_MAX_NDIM) {
    return wf_error_array(WF_VALUE_ERROR, "[one_hot] the result would have more than %d axes",
                          WF_MAX_NDIM);
  }
  wf_type row;
  if (wf_make_type("one_hot", dtype ? dtype : WF_FLOAT32, WF_SHAPE(classes), &row)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_array index = wf_checked_places("one_hot", wf_expand_dims(labels, WF_AXES(-1)), classes);
  wf_dtype narrowest = classes <= INT32_MAX ? WF_INT32 : WF_INT64;  // twice the lanes
  wf_array is_hot = wf_equal(wf_astype(index, narrowest), wf_iota(classes, narrowest));
  return wf_escape(wf_astype(is_hot, row.dtype));
}
