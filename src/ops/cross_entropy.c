// The cross-entropy of logits and labels.
#include "ops/index.h"
#include "ops/rowwise.h"

static wf_status check_classes(wf_array logits, wf_array labels) {
  if (wf_check(logits) || wf_check(labels)) return wf_last_status();
  if (!wf_dtype_is_float(wf_dtype_of(logits)) || !wf_dtype_is_integer(wf_dtype_of(labels))) {
    return wf_fail(WF_TYPE_ERROR,
                   "[cross_entropy] takes float logits and integer labels, not %s and %s",
                   wf_dtype_name(wf_dtype_of(logits)), wf_dtype_name(wf_dtype_of(labels)));
  }
  wf_ints shape = wf_shape(logits);
  if (!shape.count || !shape.items[shape.count - 1] ||
      !wf_ints_equal(wf_shape(labels), (wf_ints){shape.items, shape.count - 1})) {
    return wf_fail(WF_VALUE_ERROR,
                   "[cross_entropy] takes logits (...,classes) and labels (...), not %s and %s",
                   WF_INTS_TEXT(shape), WF_INTS_TEXT(wf_shape(labels)));
  }
  return WF_OK;
}

wf_array(wf_cross_entropy)(wf_array logits, wf_array labels,
                           const wf_cross_entropy_options *options) {
  wf_cross_entropy_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_classes(logits, labels)) return wf_last_error_array();
  double smoothing = given.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) {
    return wf_error_array(WF_VALUE_ERROR, "[cross_entropy] label_smoothing %g is not in [0, 1]",
                          smoothing);
  }
  WF_SCOPE;
  wf_rowwise_attributes how = {.op = WF_ROWWISE_CROSS_ENTROPY, .widens = true};
  wf_array loss =
      wf_rowwise(how, logits, wf_checked_places("cross_entropy", labels, wf_dim(logits, -1)));
  if (smoothing == 0) return wf_escape(loss);
  how.op = WF_ROWWISE_LOG_SOFTMAX;
  wf_array spread = wf_mean(wf_rowwise(how, logits, NULL), .axes = WF_AXES(-1));
  return wf_escape(wf_sub(wf_mul(loss, 1 - smoothing), wf_mul(spread, smoothing)));
}
