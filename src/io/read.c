// Copying an array out to a caller's memory.
#include <inttypes.h>
#include <string.h>
#include <weft/math.h>
#include <weft/scope.h>
#include <weft/shape.h>

#include "core/shape.h"

wf_status wf_read(wf_array a, void *out, size_t count, wf_dtype dtype) {
  if (wf_check(a)) return wf_last_status();
  if (count != (size_t)a->size) {
    return wf_fail(WF_VALUE_ERROR, "[read] shape %s holds %" PRId64 " elements, not %zu",
                   WF_INTS_TEXT(wf_shape(a)), a->size, count);
  }
  if (count && !out) return wf_fail(WF_VALUE_ERROR, "[read] the destination is NULL");
  wf_ints strides = {0};
  const void *data = wf_strided_data(a, &strides);
  if (!data) return wf_last_status();
  WF_SCOPE;
  if (dtype != a->dtype || !wf_is_dense(a->ndim, a->shape, strides.items)) {
    data = wf_data(wf_contiguous(wf_astype(a, dtype)), dtype);
    if (!data) return wf_last_status();
  }
  if (count) memcpy(out, data, count * wf_dtype_size(dtype));
  return WF_OK;
}
