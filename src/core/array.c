// Arrays from a caller's data, and what can be asked of an array without evaluating it.
#include <inttypes.h>
#include <string.h>
#include <weft/nested.h>

#include "core/buffer.h"
#include "core/node.h"
#include "core/shape.h"

static wf_status check_data(const char *op, const void *data, size_t count, wf_dtype dtype,
                            wf_ints shape, wf_type *type) {
  int64_t size;
  if (wf_make_type(op, dtype, shape, type) || wf_checked_size(op, type, &size)) {
    return wf_last_status();
  }
  if ((size_t)size != count) {
    return wf_fail(WF_VALUE_ERROR, "[%s] shape %s holds %" PRId64 " elements, not %zu", op,
                   WF_INTS_TEXT(shape), size, count);
  }
  return count && !data ? wf_fail(WF_VALUE_ERROR, "[%s] the data is NULL", op) : WF_OK;
}

wf_array wf_from_data(const void *data, size_t count, wf_dtype dtype, wf_ints shape) {
  wf_type type;
  if (check_data("from_data", data, count, dtype, shape, &type)) return wf_last_error_array();
  wf_buffer *buffer = wf_buffer_new(wf_host_context(), count * wf_dtype_size(dtype));
  if (!buffer) return wf_last_error_array();
  if (dtype == WF_BOOL) {  // kernels rely on true being 1
    for (size_t i = 0; i < count; i++) ((bool *)buffer->host)[i] = ((const uint8_t *)data)[i];
  } else if (count) {
    memcpy(buffer->host, data, buffer->bytes);
  }
  return wf_from_buffer(&type, buffer, 0);
}

wf_array wf_from_nested(const void *data, wf_dtype dtype, wf_ints declared, wf_ints shape) {
  wf_type type;
  int64_t size;
  if (wf_make_type("from_nested", dtype, shape, &type) ||
      wf_make_type("from_nested", dtype, declared, &type) ||
      wf_checked_size("from_nested", &type, &size)) {
    return wf_last_error_array();
  }
  if (wf_ints_equal(declared, shape)) return wf_from_data(data, (size_t)size, dtype, shape);
  return wf_error_array(WF_VALUE_ERROR, "[from_nested] the C array has shape %s, not %s",
                        WF_INTS_TEXT(declared), WF_INTS_TEXT(shape));
}

wf_array wf_wrap_data(const void *data, size_t count, wf_dtype dtype, wf_ints shape,
                      void (*release)(void *context), void *context) {
  static const _Alignas(16) char nothing[16];
  wf_type type;
  wf_status status = check_data("wrap_data", data, count, dtype, shape, &type);
  size_t alignment = wf_dtype_size(dtype);
  if (!status && count && (uintptr_t)data % alignment) {
    status =
        wf_fail(WF_VALUE_ERROR, "[wrap_data] the data is not aligned for %s", wf_dtype_name(dtype));
  }
  if (status) {
    wf_array failure = wf_last_error_array();
    if (release) release(context);
    return failure;
  }
  wf_buffer *buffer =
      wf_buffer_borrow(count ? data : nothing, count * wf_dtype_size(dtype), release, context);
  return buffer ? wf_from_buffer(&type, buffer, 0) : wf_last_error_array();
}

wf_dtype wf_dtype_of(wf_array a) { return a ? a->dtype : WF_NO_DTYPE; }
int wf_ndim(wf_array a) { return a ? a->ndim : 0; }
int64_t wf_size(wf_array a) { return a ? a->size : 0; }
int64_t wf_nbytes(wf_array a) { return a ? a->size * (int64_t)wf_dtype_size(a->dtype) : 0; }
wf_ints wf_shape(wf_array a) { return a ? (wf_ints){a->shape, (size_t)a->ndim} : (wf_ints){0}; }

int64_t wf_dim(wf_array a, int axis) {
  if (!wf_dtype_of(a)) {
    wf_check(a);
    return 0;
  }
  return wf_resolve_axis("dim", axis, a->ndim, &axis) ? 0 : a->shape[axis];
}
