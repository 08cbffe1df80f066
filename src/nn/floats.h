// Computing in float32 at least.
#pragma once

#include <weft/weft.h>

static inline wf_array wf_widened(wf_array x) {
  return wf_failed(x) ? x : wf_astype(x, wf_promote_types(wf_dtype_of(x), WF_FLOAT32));
}

// The same for an argument of `op`, which must be real.
static inline wf_array wf_widened_real(const char *op, wf_array x) {
  if (!x) return wf_error_array(WF_VALUE_ERROR, "[%s] an array is NULL", op);
  if (wf_dtype_of(x) != WF_COMPLEX64) return wf_widened(x);
  return wf_error_array(WF_TYPE_ERROR, "[%s] takes real numbers, not complex64", op);
}

// A result `y`, in the dtype of `x` if that is a float.
static inline wf_array wf_rounded_like(wf_array y, wf_array x) {
  return wf_dtype_is_float(wf_dtype_of(x)) ? wf_astype(y, wf_dtype_of(x)) : y;
}
