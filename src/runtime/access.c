// Lending the elements of an array to the host.
#include <inttypes.h>
#include <math.h>
#include <weft/eval.h>

#include "core/buffer.h"
#include "core/constant.h"
#include "core/shape.h"

const void *wf_strided_data(wf_array a, wf_ints *strides) {
  if (wf_eval(&a, 1)) return NULL;
  void *memory = NULL;
  wf_lock_graph();
  wf_status status = wf_buffer_locate(a->buffer, wf_host_context(), &memory);
  wf_unlock_graph();
  if (status) return NULL;
  if (strides) *strides = (wf_ints){a->strides, (size_t)a->ndim};
  return (const char *)memory + (a->size ? a->offset : 0);
}

const void *wf_data(wf_array a, wf_dtype dtype) {
  if (wf_check(a)) return NULL;
  if (a->dtype != dtype) {
    wf_fail(WF_TYPE_ERROR, "[data] the array holds %s, not %s", wf_dtype_name(a->dtype),
            wf_dtype_name(dtype));
    return NULL;
  }
  wf_ints strides = {0};
  const void *data = wf_strided_data(a, &strides);
  if (!data || wf_is_dense(a->ndim, a->shape, strides.items)) return data;
  wf_fail(WF_VALUE_ERROR, "[data] shape %s with strides %s is not row-major; use wf_contiguous",
          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(strides));
  return NULL;
}

static const void *only_element(wf_array a) {
  if (wf_check(a)) return NULL;
  if (a->size != 1) {
    wf_fail(WF_VALUE_ERROR, "[item] shape %s holds %" PRId64 " elements, not one",
            WF_INTS_TEXT(wf_shape(a)), a->size);
    return NULL;
  }
  if (a->primitive->role != WF_ROLE_CONSTANT) return wf_strided_data(a, NULL);
  return &((const wf_constant_attributes *)a->attributes)->bits;
}

double wf_item(wf_array a) {
  if (wf_dtype_of(a) == WF_COMPLEX64) {
    wf_fail(WF_TYPE_ERROR, "[item] the array is complex; read it with wf_read");
    return NAN;
  }
  const void *element = only_element(a);
  if (!element) return NAN;
  wf_bits bits = wf_number_bits(wf_load_number(element, a->dtype), WF_FLOAT64);
  return wf_load_number(&bits, WF_FLOAT64).real;
}
