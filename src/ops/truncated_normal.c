// The truncated normal distribution, by inverting its distribution function.
#include <math.h>

#include "ops/random.h"

// Past this, erf is too near 1 to tell points apart well, so tails are measured by their logarithm.
static double tail_start(wf_dtype dtype) { return dtype == WF_FLOAT64 ? 2 : 1; }

// So far out, every draw rounds to the nearer bound; and squares still fit.
static const double tail_end = 1e15;

// The upper tail's share over the density, for x >= tail_start, by Laplace's continued fraction.
static wf_array mills_ratio(wf_array x, wf_dtype dtype) {
  int depth = dtype == WF_FLOAT64 ? 56 : 20;
  // The rest of the fraction is near the root of r = x + depth / r.
  wf_array rest = wf_mul(wf_add(x, wf_sqrt(wf_add(wf_square(x), 4.0 * depth + 2))), 0.5);
  for (int k = depth; k > 0; k--) rest = wf_add(x, wf_div(k, rest));
  return wf_reciprocal(rest);
}

// The logarithm of the tail's share at x over that at `near`, given their Mills ratios.
static wf_array log_share(wf_array x, wf_array ratio, wf_array near, wf_array near_ratio) {
  wf_array exponent = wf_mul(wf_mul(wf_sub(x, near), wf_add(x, near)), 0.5);
  return wf_sub(wf_log(wf_div(ratio, near_ratio)), exponent);
}

// The point that has `beyond` of the range from `near` to `far` past it. Newton's method starts
// from the answer for a constant Mills ratio.
static wf_array tail_quantile(wf_array near, wf_array far, wf_array beyond, wf_dtype dtype) {
  near = wf_clip(near, tail_start(dtype), tail_end);
  far = wf_clip(far, near, tail_end);
  wf_array near_ratio = mills_ratio(near, dtype);
  wf_array outside = wf_exp(log_share(far, mills_ratio(far, dtype), near, near_ratio));
  wf_array wanted = wf_log(wf_add(outside, wf_mul(beyond, wf_sub(1, outside))));
  wf_array x = wf_sqrt(wf_sub(wf_square(near), wf_mul(2, wanted)));
  for (int step = 0; step < (dtype == WF_FLOAT64 ? 4 : 3); step++) {
    wf_array ratio = mills_ratio(x, dtype);
    x = wf_add(x, wf_mul(wf_sub(log_share(x, ratio, near, near_ratio), wanted), ratio));
  }
  return x;
}

static wf_array central_quantile(wf_array low, wf_array high, wf_array fraction, wf_dtype dtype) {
  double edge = 1 - (dtype == WF_FLOAT64 ? 0x1p-53 : 0x1p-24);
  wf_array first = wf_erf(wf_mul(low, M_SQRT1_2)), last = wf_erf(wf_mul(high, M_SQRT1_2));
  wf_array between = wf_add(wf_mul(wf_sub(last, first), fraction), first);
  return wf_mul(wf_erfinv(wf_clip(between, -edge, edge)), M_SQRT2);
}

// Whether `side * bound` may be past tail_start. A constant, as it usually is, is known now.
static bool may_be_in_tail(wf_array bound, int side) {
  if (bound->primitive != &wf_constant_primitive) return true;
  const wf_constant_attributes *constant = bound->attributes;
  return side * wf_load_number(&constant->bits, bound->dtype).real > tail_start(bound->dtype);
}

static wf_array quantile(wf_array low, wf_array high, wf_array fraction, wf_dtype dtype) {
  WF_PROPAGATE(low, high);
  wf_array x = central_quantile(low, high, fraction, dtype);
  if (!may_be_in_tail(low, 1) && !may_be_in_tail(high, -1)) return x;
  wf_array is_left = wf_less(high, 0), near = wf_where(is_left, wf_neg(high), low);
  wf_array beyond = wf_where(is_left, wf_maximum(fraction, 0x1p-54), wf_sub(1, fraction));
  wf_array tail = tail_quantile(near, wf_where(is_left, wf_neg(low), high), beyond, dtype);
  return wf_where(wf_greater(near, tail_start(dtype)), wf_where(is_left, wf_neg(tail), tail), x);
}

wf_array(wf_random_truncated_normal)(wf_array low, wf_array high, wf_ints shape,
                                     const wf_random_options *options) {
  const char *op = "random_truncated_normal";
  WF_PROPAGATE(low, high);
  wf_random_options given;
  if (wf_read_float_options(op, options, &given) || wf_check_parameter(op, low, shape) ||
      wf_check_parameter(op, high, shape)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_dtype work = wf_wide_dtype(given.dtype);
  low = wf_astype(low, work);
  high = wf_astype(high, work);
  wf_array fraction = wf_unit_uniform(op, wf_key_or_next(op, given.key), shape, work);
  wf_array x = wf_maximum(wf_minimum(quantile(low, high, fraction, work), high), low);
  return wf_escape(wf_astype(x, given.dtype));
}
