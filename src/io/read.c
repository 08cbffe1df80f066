// Copying an array out to a caller's memory.
#include <inttypes.h>
#include <string.h>
#include <weft/math.h>
#include <weft/scope.h>
#include <weft/shape.h>

#include "core/shape.h"
#include "runtime/devices.h"

// The array is on the host by now. A GPU might lack the dtype, or have other work queued.
static wf_array converted_on_host(wf_array a, wf_dtype dtype) {
  wf_queue earlier = wf_swap_queue((wf_queue){0});
  wf_array converted = wf_set_default_device((wf_device){WF_CPU, 0})
                           ? wf_last_error_array()
                           : wf_contiguous(wf_astype(a, dtype));
  wf_swap_queue(earlier);
  return converted;
}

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
    data = wf_data(converted_on_host(a, dtype), dtype);
    if (!data) return wf_last_status();
  }
  if (count) memcpy(out, data, count * wf_dtype_size(dtype));
  return WF_OK;
}
