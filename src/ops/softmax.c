// Softmax and its relatives, which subtract the maximum so that no exponential overflows.
#include "ops/ops.h"

// An error array if `op` cannot take these arguments; otherwise NULL.
static wf_array find_failure(const char *op, wf_array a, wf_ints axes) {
  WF_PROPAGATE(a);
  uint32_t mask;
  return wf_resolve_axes(op, axes, a->ndim, &mask) ? wf_last_error_array() : NULL;
}

// No result depends on the shift, so its gradient would be work that cancels.
static wf_array shift_of(wf_array x, wf_ints axes) {
  if (wf_size(x) == 0) return wf_zero(WF_FLOAT32);
  return wf_stop_gradient(wf_max(wf_real(x), .axes = axes, .keepdims = true));
}

static wf_array normalize(const char *op, bool in_logs, wf_array a,
                          const wf_softmax_options *options) {
  wf_softmax_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_array failure = find_failure(op, a, given.axes);
  if (failure) return failure;
  WF_SCOPE;
  wf_array x = wf_as_wide_float(a);
  wf_array shifted = wf_sub(x, shift_of(x, given.axes));
  wf_array weights = wf_exp(shifted);
  wf_array total = wf_sum(weights, .axes = given.axes, .keepdims = true);
  wf_array y = in_logs ? wf_sub(shifted, wf_log(total)) : wf_div(weights, total);
  return wf_escape(wf_astype(y, wf_inexact_dtype(a->dtype)));
}

wf_array(wf_softmax)(wf_array a, const wf_softmax_options *options) {
  return normalize("softmax", false, a, options);
}

wf_array(wf_log_softmax)(wf_array a, const wf_softmax_options *options) {
  return normalize("log_softmax", true, a, options);
}

wf_array(wf_logsumexp)(wf_array a, const wf_reduce_options *options) {
  wf_reduce_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_array failure = find_failure("logsumexp", a, given.axes);
  if (failure) return failure;
  WF_SCOPE;
  wf_array x = wf_as_wide_float(a), shift = shift_of(x, given.axes);
  shift = wf_where(wf_isfinite(shift), shift, 0.0);  // or an infinite result would be NaN
  wf_array total = wf_sum(wf_exp(wf_sub(x, shift)), .axes = given.axes, .keepdims = true);
  wf_array y = wf_astype(wf_add(wf_log(total), shift), wf_inexact_dtype(a->dtype));
  return wf_escape(given.keepdims ? y : wf_squeeze(y, .axes = given.axes));
}
