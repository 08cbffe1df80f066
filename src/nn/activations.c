// Activation functions: each is a formula of float32 or float64 numbers, and a public wrapper.
#include <math.h>
#include <weft/weft.h>

#include "nn/floats.h"

static wf_array relu2(wf_array x) { return wf_square(wf_relu(x)); }
static wf_array relu6(wf_array x) { return wf_minimum(wf_relu(x), 6); }
static wf_array hardswish(wf_array x) { return wf_mul(x, wf_div(relu6(wf_add(x, 3)), 6)); }
static wf_array hard_tanh(wf_array x) { return wf_clip(x, -1, 1); }
static wf_array softplus(wf_array x) { return wf_logaddexp(x, 0); }
static wf_array log_sigmoid(wf_array x) { return wf_neg(softplus(wf_neg(x))); }
static wf_array softsign(wf_array x) { return wf_div(x, wf_add(wf_abs(x), 1)); }
static wf_array mish(wf_array x) { return wf_mul(x, wf_tanh(softplus(x))); }
static wf_array gelu_sigmoid(wf_array x) { return wf_mul(x, wf_sigmoid(wf_mul(x, 1.702))); }

static wf_array gelu(wf_array x) {
  return wf_mul(x, wf_mul(wf_add(wf_erf(wf_mul(x, M_SQRT1_2)), 1), 0.5));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
static wf_array gelu_tanh(wf_array x) {
  double slope = 2 * sqrt(2 / M_PI);
  return wf_mul(x, wf_sigmoid(wf_mul(x, wf_add(wf_mul(wf_square(x), 0.044715 * slope), slope))));
}

// Without the minimum, the branch that is not taken could overflow and make the gradient NaN.
static wf_array exponential_unit(wf_array x, double alpha, double rate) {
  return wf_where(wf_greater(x, 0), x, wf_mul(wf_expm1(wf_mul(wf_minimum(0, x), rate)), alpha));
}

static wf_array elu(wf_array x, double alpha) { return exponential_unit(x, alpha, 1); }
static wf_array celu(wf_array x, double alpha) { return exponential_unit(x, alpha, 1 / alpha); }
static wf_array selu(wf_array x) { return wf_mul(elu(x, 1.6732632423543772), 1.0507009873554805); }

static wf_array leaky_relu(wf_array x, double slope) {
  return wf_where(wf_greater(x, 0), x, wf_mul(x, slope));
}

static wf_array hard_shrink(wf_array x, double threshold) {
  return wf_where(wf_less_equal(wf_abs(x), threshold), 0, x);
}

static wf_array softshrink(wf_array x, double threshold) {
  return wf_sub(x, wf_clip(x, -threshold, threshold));
}

static wf_array binary_step(wf_array x, double threshold) {
  return wf_astype(wf_greater_equal(x, threshold), wf_dtype_of(x));
}

static wf_array apply(const char *op, wf_activation formula, wf_array x) {
  WF_SCOPE;
  return wf_escape(wf_rounded_like(formula(wf_widened_real(op, x)), x));
}

static wf_array apply_with(const char *op, wf_array (*formula)(wf_array, double), wf_array x,
                           double setting, bool is_valid) {
  if (!wf_failed(x) && (!is_valid || !isfinite(setting))) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] its second argument cannot be %g", op, setting);
  }
  WF_SCOPE;
  return wf_escape(wf_rounded_like(formula(wf_widened_real(op, x), setting), x));
}

wf_array wf_relu2(wf_array x) { return apply("relu2", relu2, x); }
wf_array wf_relu6(wf_array x) { return apply("relu6", relu6, x); }
wf_array wf_selu(wf_array x) { return apply("selu", selu, x); }
wf_array wf_gelu(wf_array x) { return apply("gelu", gelu, x); }
wf_array wf_gelu_tanh(wf_array x) { return apply("gelu_tanh", gelu_tanh, x); }
wf_array wf_gelu_sigmoid(wf_array x) { return apply("gelu_sigmoid", gelu_sigmoid, x); }
wf_array wf_mish(wf_array x) { return apply("mish", mish, x); }
wf_array wf_hardswish(wf_array x) { return apply("hardswish", hardswish, x); }
wf_array wf_softplus(wf_array x) { return apply("softplus", softplus, x); }
wf_array wf_log_sigmoid(wf_array x) { return apply("log_sigmoid", log_sigmoid, x); }
wf_array wf_softsign(wf_array x) { return apply("softsign", softsign, x); }
wf_array wf_hard_tanh(wf_array x) { return apply("hard_tanh", hard_tanh, x); }

wf_array wf_leaky_relu(wf_array x, double slope) {
  return apply_with("leaky_relu", leaky_relu, x, slope, true);
}

wf_array wf_elu(wf_array x, double alpha) { return apply_with("elu", elu, x, alpha, true); }

wf_array wf_celu(wf_array x, double alpha) {
  return apply_with("celu", celu, x, alpha, alpha != 0);
}

wf_array wf_hard_shrink(wf_array x, double threshold) {
  return apply_with("hard_shrink", hard_shrink, x, threshold, threshold >= 0);
}

wf_array wf_softshrink(wf_array x, double threshold) {
  return apply_with("softshrink", softshrink, x, threshold, threshold >= 0);
}

wf_array wf_binary_step(wf_array x, double threshold) {
  return apply_with("binary_step", binary_step, x, threshold, true);
}

// One product loses little in 16 bits, and language models run this at every token.
wf_array wf_silu(wf_array x) {
  WF_SCOPE;
  return wf_escape(wf_mul(x, wf_sigmoid(x)));
}

wf_array wf_prelu(wf_array x, wf_array slope) {
  WF_SCOPE;
  wf_array wide = wf_widened_real("prelu", x);
  wf_array y = wf_where(wf_greater(wide, 0), wide, wf_mul(wide, wf_widened_real("prelu", slope)));
  return wf_escape(wf_rounded_like(y, x));
}

wf_array wf_softmin(wf_array x, int axis) {
  WF_SCOPE;
  wf_array y = wf_softmax(wf_neg(wf_widened_real("softmin", x)), .axes = WF_AXES(axis));
  return wf_escape(wf_rounded_like(y, x));
}

wf_array wf_glu(wf_array x, int axis) {
  WF_SCOPE;
  wf_array halves[2];
  wf_split(wf_widened_real("glu", x), halves, 2, .axis = axis);
  return wf_escape(wf_rounded_like(wf_mul(halves[0], wf_sigmoid(halves[1])), x));
}
