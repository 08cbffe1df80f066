// Loss functions.
#include <math.h>
#include <weft/weft.h>

#include "nn/floats.h"
#include "nn/layer.h"
#include "nn/options.h"
#include "nn/params.h"

// `a` in float32 at least, if it has the shape of `like`.
static wf_array matching(const char *op, wf_array a, wf_array like) {
  if (wf_failed(like)) return wf_widened_real(op, like);
  if (wf_failed(a) || wf_has_shape(a, wf_shape(like))) return wf_widened_real(op, a);
  return wf_error_array(WF_VALUE_ERROR, "[%s] shapes %s and %s differ", op,
                        WF_INTS_TEXT(wf_shape(like)), WF_INTS_TEXT(wf_shape(a)));
}

static wf_array difference(const char *op, wf_array a, wf_array b) {
  return wf_sub(wf_widened_real(op, a), matching(op, b, a));
}

static wf_status check_positive(const char *op, const char *name, double value) {
  if (value > 0 && isfinite(value)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] %s must be above 0, not %g", op, name, value);
}

static wf_array row_sums(wf_array a) { return wf_sum(a, .axes = WF_AXES(-1)); }

// p * a, in which an event that never happens counts for nothing even if `a` is infinite.
static wf_array weighted(wf_array p, wf_array a) {
  return wf_mul(p, wf_where(wf_logical_or(p, wf_isfinite(a)), a, 0));
}

wf_array(wf_soft_cross_entropy)(wf_array logits, wf_array targets,
                                const wf_cross_entropy_options *options) {
  static const char op[] = "soft_cross_entropy";
  wf_cross_entropy_options given;
  wf_copy_options(&given, sizeof given, options);
  double smoothing = given.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] label_smoothing %g is not in [0, 1]", op,
                          smoothing);
  }
  WF_SCOPE;
  wf_array logs = wf_log_softmax(wf_widened_real(op, logits), .axes = WF_AXES(-1));
  wf_array p = matching(op, targets, logs);
  if (smoothing > 0 && !wf_failed(p)) {
    p = wf_add(wf_mul(p, 1 - smoothing), smoothing / (double)wf_dim(p, -1));
  }
  return wf_escape(wf_neg(row_sums(weighted(p, logs))));
}

// max(log(p), -100), whose slope at 0 is 0 rather than NaN.
static wf_array bounded_log(wf_array p) {
  wf_array is_zero = wf_equal(p, 0);
  return wf_where(is_zero, -100, wf_maximum(wf_log(wf_where(is_zero, 1, p)), -100));
}

wf_array(wf_binary_cross_entropy)(wf_array inputs, wf_array targets,
                                  const wf_binary_cross_entropy_options *options) {
  static const char op[] = "binary_cross_entropy";
  wf_binary_cross_entropy_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_array x = wf_widened_real(op, inputs), t = matching(op, targets, x);
  if (!given.probabilities) return wf_escape(wf_sub(wf_softplus(x), wf_mul(x, t)));
  wf_array if_false = wf_mul(wf_sub(1, t), bounded_log(wf_sub(1, x)));
  return wf_escape(wf_neg(wf_add(wf_mul(t, bounded_log(x)), if_false)));
}

wf_array wf_nll_loss(wf_array log_probabilities, wf_array labels) {
  WF_SCOPE;
  wf_array x = wf_widened_real("nll_loss", log_probabilities);
  if (wf_check(x) || wf_check(labels)) return wf_escape(wf_last_error_array());
  wf_ints shape = wf_shape(x);
  if (!shape.count || !wf_has_shape(labels, (wf_ints){shape.items, shape.count - 1})) {
    return wf_escape(wf_error_array(WF_VALUE_ERROR, "[nll_loss] labels %s do not fit %s",
                                    WF_INTS_TEXT(wf_shape(labels)), WF_INTS_TEXT(shape)));
  }
  wf_array places = wf_expand_dims(wf_strict_indices("nll_loss", labels), WF_AXES(-1));
  return wf_escape(wf_neg(wf_squeeze(wf_take_along_axis(x, places, -1), .axes = WF_AXES(-1))));
}

wf_array wf_kl_div_loss(wf_array inputs, wf_array targets) {
  WF_SCOPE;
  wf_array log_ratio = wf_neg(difference("kl_div_loss", inputs, targets));
  if (wf_failed(log_ratio)) return wf_escape(log_ratio);
  return wf_escape(row_sums(weighted(wf_exp(wf_widened(targets)), log_ratio)));
}

wf_array wf_l1_loss(wf_array predictions, wf_array targets) {
  WF_SCOPE;
  return wf_escape(wf_abs(difference("l1_loss", predictions, targets)));
}

wf_array wf_mse_loss(wf_array predictions, wf_array targets) {
  WF_SCOPE;
  return wf_escape(wf_square(difference("mse_loss", predictions, targets)));
}

wf_array wf_log_cosh_loss(wf_array predictions, wf_array targets) {
  WF_SCOPE;
  wf_array d = difference("log_cosh_loss", predictions, targets);
  return wf_escape(wf_sub(wf_logaddexp(d, wf_neg(d)), M_LN2));
}

static wf_array huber(wf_array d, double delta) {
  wf_array near = wf_clip(d, -delta, delta);
  return wf_mul(near, wf_sub(d, wf_mul(near, 0.5)));
}

wf_array wf_huber_loss(wf_array predictions, wf_array targets, double delta) {
  if (check_positive("huber_loss", "delta", delta)) return wf_last_error_array();
  WF_SCOPE;
  return wf_escape(huber(difference("huber_loss", predictions, targets), delta));
}

wf_array wf_smooth_l1_loss(wf_array predictions, wf_array targets, double beta) {
  if (check_positive("smooth_l1_loss", "beta", beta)) return wf_last_error_array();
  WF_SCOPE;
  return wf_escape(wf_div(huber(difference("smooth_l1_loss", predictions, targets), beta), beta));
}

wf_array(wf_gaussian_nll_loss)(wf_array means, wf_array targets, wf_array variances,
                               const wf_gaussian_nll_options *options) {
  static const char op[] = "gaussian_nll_loss";
  wf_gaussian_nll_options given;
  wf_copy_options(&given, sizeof given, options);
  double eps = wf_nonzero_or(given.eps, 1e-6);
  if (check_positive(op, "eps", eps)) return wf_last_error_array();
  WF_SCOPE;
  wf_array d = difference(op, means, targets), v = wf_maximum(matching(op, variances, d), eps);
  wf_array twice = wf_add(wf_log(v), wf_div(wf_square(d), v));
  return wf_escape(wf_mul(given.full ? wf_add(twice, log(2 * M_PI)) : twice, 0.5));
}

wf_array wf_hinge_loss(wf_array inputs, wf_array targets) {
  WF_SCOPE;
  wf_array x = wf_widened_real("hinge_loss", inputs);
  return wf_escape(wf_relu(wf_sub(1, wf_mul(x, matching("hinge_loss", targets, x)))));
}

wf_array wf_margin_ranking_loss(wf_array first, wf_array second, wf_array targets, double margin) {
  static const char op[] = "margin_ranking_loss";
  WF_SCOPE;
  wf_array lead = difference(op, first, second);
  return wf_escape(wf_relu(wf_sub(margin, wf_mul(lead, matching(op, targets, lead)))));
}

static wf_array distance(wf_array a, wf_array b, double p, double eps) {
  wf_array d = difference("triplet_loss", a, b);
  if (p == 2) return wf_sqrt(wf_add(row_sums(wf_square(d)), eps));
  return wf_power(wf_add(row_sums(wf_power(wf_abs(d), p)), eps), 1 / p);
}

wf_array(wf_triplet_loss)(wf_array anchors, wf_array positives, wf_array negatives,
                          const wf_triplet_options *options) {
  wf_triplet_options given;
  wf_copy_options(&given, sizeof given, options);
  double p = wf_nonzero_or(given.p, 2), eps = wf_nonzero_or(given.eps, 1e-6);
  if (check_positive("triplet_loss", "eps", eps)) return wf_last_error_array();
  if (!(p >= 1 && isfinite(p))) {
    return wf_error_array(WF_VALUE_ERROR, "[triplet_loss] p must be finite and at least 1, not %g",
                          p);
  }
  WF_SCOPE;
  wf_array gap = wf_sub(distance(anchors, positives, p, eps), distance(anchors, negatives, p, eps));
  return wf_escape(wf_relu(wf_add(gap, wf_float_or(given.margin, 1))));
}

// The root of 0 would make the gradient of a zero vector NaN.
static wf_array length_of(wf_array a) { return wf_sqrt(wf_maximum(row_sums(wf_square(a)), 1e-37)); }

wf_array wf_cosine_similarity_loss(wf_array a, wf_array b) {
  static const char op[] = "cosine_similarity_loss";
  WF_SCOPE;
  a = wf_widened_real(op, a);
  b = matching(op, b, a);
  wf_array lengths = wf_maximum(wf_mul(length_of(a), length_of(b)), 1e-8);
  return wf_escape(wf_div(row_sums(wf_mul(a, b)), lengths));
}
