// What scans, sorts and searches share.
#pragma once

#include "core/kernels/order.h"
#include "ops/ops.h"

// Whether the kernels of core/kernels/order.h take `dtype`.
static inline bool wf_is_wide_real(wf_dtype dtype) {
  return wf_dtype_size(dtype) >= 4 && dtype != WF_COMPLEX64;
}

// Signed integers that compare as wf_argsort orders `a`: int64 for a dtype of 8 bytes, else int32.
wf_array wf_order_keys(wf_array a);
