// Softmax and its relatives, which subtract the maximum so that no exponential overflows.
#include "ops/rowwise.h"

// No result depends on the shift, so its gradient would be work that cancels.
static wf_array shift_of(wf_array x, wf_ints axes) {
  if (wf_size(x) == 0) return wf_zero(WF_FLOAT32);
  return wf_stop_gradient(wf_max(wf_real(x), .axes = axes, .keepdims = true));
}

wf_array wf_composite_softmax(wf_rowwise_op op, wf_array x, wf_ints axes) {
  wf_array shift = shift_of(x, axes);
  // Or an infinite result would be NaN.
  if (op == WF_ROWWISE_LOGSUMEXP) shift = wf_where(wf_isfinite(shift), shift, 0.0);
  wf_array shifted = wf_sub(x, shift), weights = wf_exp(shifted);
  wf_array total = wf_sum(weights, .axes = axes, .keepdims = true);
  if (op == WF_ROWWISE_SOFTMAX) return wf_div(weights, total);
  return op == WF_ROWWISE_LOGSUMEXP ? wf_add(wf_log(total), shift) : wf_sub(shifted, wf_log(total));
}

static wf_array normalize(const char *name, wf_rowwise_op op, wf_array a, wf_ints axes,
                          bool keepdims) {
  WF_PROPAGATE(a);
  uint32_t mask;
  if (wf_resolve_axes(name, axes, a->ndim, &mask)) return wf_last_error_array();
  wf_dtype dtype = wf_inexact_dtype(a->dtype);
  WF_SCOPE;
  if (dtype != WF_COMPLEX64 && a->ndim > 0 && mask == 1U << (a->ndim - 1)) {
    wf_array y = wf_rowwise((wf_rowwise_attributes){.op = op}, wf_astype(a, dtype), NULL);
    return wf_escape(wf_rowwise_reduces(op) && keepdims ? wf_expand_dims(y, WF_AXES(-1)) : y);
  }
  wf_array y = wf_astype(wf_composite_softmax(op, wf_as_wide_float(a), axes), dtype);
  return wf_escape(keepdims ? y : wf_squeeze(y, .axes = axes));
}

wf_array(wf_softmax)(wf_array a, const wf_softmax_options *options) {
  wf_softmax_options given;
  wf_copy_options(&given, sizeof given, options);
  return normalize("softmax", WF_ROWWISE_SOFTMAX, a, given.axes, true);
}

wf_array(wf_log_softmax)(wf_array a, const wf_softmax_options *options) {
  wf_softmax_options given;
  wf_copy_options(&given, sizeof given, options);
  return normalize("log_softmax", WF_ROWWISE_LOG_SOFTMAX, a, given.axes, true);
}

wf_array(wf_logsumexp)(wf_array a, const wf_reduce_options *options) {
  wf_reduce_options given;
  wf_copy_options(&given, sizeof given, options);
  return normalize("logsumexp", WF_ROWWISE_LOGSUMEXP, a, given.axes, given.keepdims);
}
