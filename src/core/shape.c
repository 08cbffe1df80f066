// Arithmetic on shapes, axes and strides.
#include "core/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clear.h"

bool wf_ints_equal(wf_ints a, wf_ints b) {
  if (a.count != b.count) return false;
  for (size_t i = 0; i < a.count; i++) {
    if (a.items[i] != b.items[i]) return false;
  }
  return true;
}

const char *wf_format_ints(wf_ints ints, char text[WF_SHAPE_TEXT_SIZE]) {
  size_t length = 0;
  text[length++] = '(';
  for (size_t i = 0; ints.items && i < ints.count && i < WF_MAX_NDIM; i++) {
    length += snprintf(text + length, WF_SHAPE_TEXT_SIZE - length, "%s%" PRId64, i ? "," : "",
                       ints.items[i]);
  }
  const char *end = ints.count > WF_MAX_NDIM ? ",...)" : ")";
  memcpy(text + length, end, strlen(end) + 1);
  return text;
}

wf_status wf_checked_size(const char *op, const wf_type *type, int64_t *size) {
  int64_t bytes = (int64_t)wf_dtype_size(type->dtype), count = 1;
  for (int axis = 0; axis < type->ndim; axis++) {
    int64_t length = type->shape[axis];
    if (length && (__builtin_mul_overflow(bytes, length, &bytes) || bytes >> 62)) {
      return wf_fail(WF_VALUE_ERROR, "[%s] shape %s of %s is too large", op,
                     WF_INTS_TEXT(wf_type_shape(type)), wf_dtype_name(type->dtype));
    }
    count *= length;
  }
  *size = count;
  return WF_OK;
}

wf_status wf_make_type(const char *op, wf_dtype dtype, wf_ints shape, wf_type *type) {
  if (!wf_dtype_size(dtype)) return wf_fail(WF_TYPE_ERROR, "[%s] %d is no dtype", op, (int)dtype);
  if (shape.count > WF_MAX_NDIM) {
    return wf_fail(WF_VALUE_ERROR, "[%s] %zu axes, but an array has at most %d", op, shape.count,
                   WF_MAX_NDIM);
  }
  if (shape.count && !shape.items) return wf_fail(WF_VALUE_ERROR, "[%s] the shape is NULL", op);
  wf_clear(type, sizeof *type);
  type->dtype = dtype;
  type->ndim = (int)shape.count;
  for (int axis = 0; axis < type->ndim; axis++) {
    type->shape[axis] = shape.items[axis];
    if (type->shape[axis] < 0) {
      return wf_fail(WF_VALUE_ERROR, "[%s] shape %s has a negative length", op,
                     WF_INTS_TEXT(shape));
    }
  }
  int64_t size;
  return wf_checked_size(op, type, &size);
}

wf_status wf_broadcast_into(const char *op, wf_type *type, wf_ints shape) {
  if (!shape.count || wf_ints_equal(wf_type_shape(type), shape)) return WF_OK;
  int count = (int)shape.count, ndim = type->ndim > count ? type->ndim : count;
  int64_t result[WF_MAX_NDIM];
  for (int back = 1; back <= ndim; back++) {
    int64_t ours = back <= type->ndim ? type->shape[type->ndim - back] : 1;
    int64_t theirs = back <= count ? shape.items[count - back] : 1;
    if (ours != theirs && ours != 1 && theirs != 1) {
      return wf_fail(WF_VALUE_ERROR,
                     "[%s] shapes %s and %s do not broadcast: %" PRId64 " != %" PRId64, op,
                     WF_INTS_TEXT(wf_type_shape(type)), WF_INTS_TEXT(shape), ours, theirs);
    }
    result[ndim - back] = ours == 1 ? theirs : ours;
  }
  type->ndim = ndim;
  for (int axis = 0; axis < ndim; axis++) type->shape[axis] = result[axis];
  return WF_OK;
}

wf_status wf_resolve_axis(const char *op, int64_t axis, int ndim, int *resolved) {
  if (axis < -ndim || axis >= ndim) {
    return wf_fail(WF_VALUE_ERROR, "[%s] axis %" PRId64 " is out of range for rank %d", op, axis,
                   ndim);
  }
  *resolved = (int)(axis < 0 ? axis + ndim : axis);
  return WF_OK;
}

wf_status wf_resolve_axes(const char *op, wf_ints axes, int ndim, uint32_t *mask) {
  *mask = axes.items ? 0 : (1U << ndim) - 1;
  for (size_t i = 0; axes.items && i < axes.count; i++) {
    int axis = 0;
    wf_status status = wf_resolve_axis(op, axes.items[i], ndim, &axis);
    if (status) return status;
    if (*mask >> axis & 1) {
      return wf_fail(WF_VALUE_ERROR, "[%s] axis %d is named twice in %s", op, axis,
                     WF_INTS_TEXT(axes));
    }
    *mask |= 1U << axis;
  }
  return WF_OK;
}

void wf_dense_strides(int ndim, const int64_t *shape, int64_t *strides) {
  int64_t stride = 1;
  for (int axis = ndim - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    if (shape[axis]) stride *= shape[axis];
  }
}

bool wf_is_dense(int ndim, const int64_t *shape, const int64_t *strides) {
  bool dense = true;
  int64_t stride = 1;
  for (int axis = ndim - 1; axis >= 0; axis--) {
    if (shape[axis] == 0) return true;
    if (shape[axis] != 1 && strides[axis] != stride) dense = false;
    stride *= shape[axis];
  }
  return dense;
}
