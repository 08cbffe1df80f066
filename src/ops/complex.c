// Scalar ops on complex64, written in float32 ops on the parts.
//
// The formulas avoid overflow on the way to a result that fits, and let the sign of a zero choose
// the side of a branch cut. The inverse functions follow Kahan, "Branch cuts for complex elementary
// functions". Gradients come from the real ops, so a formula must be smooth wherever its function
// is: it uses negate_if, since wf_abs has no slope at 0.
#include <float.h>
#include <math.h>

#include "ops/map.h"

typedef struct parts {
  wf_array re, im;
} parts;

static parts split(wf_array z) { return (parts){wf_real(z), wf_imag(z)}; }
static wf_array join(parts z) { return wf_make_complex(z.re, z.im); }
static parts swap(parts z) { return (parts){z.im, z.re}; }
static parts scale(parts z, double by) { return (parts){wf_mul(z.re, by), wf_mul(z.im, by)}; }

static wf_array largest_part(parts z) { return wf_maximum(wf_abs(z.re), wf_abs(z.im)); }
static wf_array sign_bit(wf_array x) { return wf_less(wf_bitcast(x, WF_INT32), 0); }
static wf_array negate_if(wf_array mask, wf_array x) { return wf_where(mask, wf_neg(x), x); }
static wf_array one_if_zero(wf_array x) { return wf_where(wf_equal(x, 0.0), 1.0, x); }

// x * factor, which is 0 for a factor of 0 even if x has overflowed.
static wf_array damp(wf_array x, wf_array factor) {
  return wf_mul(wf_where(wf_equal(factor, 0.0), wf_clip(x, -FLT_MAX, FLT_MAX), x), factor);
}

// The parts by magnitude, with their signs, and a ratio in [-1, 1] that is safe to square.
typedef struct ranking {
  wf_array real_is_major, major, minor, ratio;
} ranking;

static ranking rank_parts(parts z) {
  wf_array is_major = wf_logical_or(wf_less_equal(wf_abs(z.im), wf_abs(z.re)), wf_isinf(z.re));
  wf_array major = wf_where(is_major, z.re, z.im), minor = wf_where(is_major, z.im, z.re);
  wf_array ratio = wf_where(wf_isinf(major), 0.0, wf_div(minor, one_if_zero(major)));
  return (ranking){is_major, major, minor, ratio};
}

static wf_array magnitude(parts z) {
  ranking ranked = rank_parts(z);
  return wf_mul(wf_abs(ranked.major), wf_sqrt(wf_add(1.0, wf_square(ranked.ratio))));
}

static parts negative(parts z) { return (parts){wf_neg(z.re), wf_neg(z.im)}; }
static parts one_plus(parts z) { return (parts){wf_add(1.0, z.re), z.im}; }
static parts add(parts a, parts b) { return (parts){wf_add(a.re, b.re), wf_add(a.im, b.im)}; }
static parts subtract(parts a, parts b) { return (parts){wf_sub(a.re, b.re), wf_sub(a.im, b.im)}; }

static parts multiply(parts a, parts b) {
  return (parts){wf_sub(wf_mul(a.re, b.re), wf_mul(a.im, b.im)),
                 wf_add(wf_mul(a.re, b.im), wf_mul(a.im, b.re))};
}

// Smith's method, whose sums can reach twice the largest part.
static parts divide(parts a, parts b) {
  wf_array is_huge = wf_greater(wf_maximum(largest_part(a), largest_part(b)), FLT_MAX / 2);
  wf_array by = wf_where(is_huge, 0.5, 1.0);
  a = (parts){wf_mul(a.re, by), wf_mul(a.im, by)};
  b = (parts){wf_mul(b.re, by), wf_mul(b.im, by)};
  ranking ranked = rank_parts(b);
  wf_array u = wf_where(ranked.real_is_major, a.re, a.im),
           v = wf_where(ranked.real_is_major, a.im, a.re);
  wf_array divisor = wf_add(ranked.major, wf_mul(ranked.minor, ranked.ratio));
  wf_array im = wf_div(wf_sub(wf_mul(u, ranked.ratio), v), divisor);
  return (parts){wf_div(wf_add(u, wf_mul(v, ranked.ratio)), divisor),
                 negate_if(ranked.real_is_major, im)};
}

static parts direction(parts z) {
  wf_array major = one_if_zero(largest_part(z));
  z = (parts){wf_div(z.re, major), wf_div(z.im, major)};
  wf_array length = one_if_zero(magnitude(z));
  return (parts){wf_div(z.re, length), wf_div(z.im, length)};
}

static parts nearest(parts z) { return (parts){wf_round(z.re), wf_round(z.im)}; }

static parts square_root(parts z) {
  // Scaling keeps |x| + |z| from overflowing, and from losing the bits of subnormal parts.
  wf_array is_large = wf_greater(largest_part(z), 1.0);
  wf_array in = wf_where(is_large, 0.25, 0x1p24), out = wf_where(is_large, 2.0, 0x1p-12);
  wf_array is_left = wf_less(z.re, 0.0), is_below = sign_bit(z.im), is_steep = wf_isinf(z.im);
  parts w = {wf_mul(negate_if(is_left, z.re), in), wf_mul(z.im, in)};
  wf_array major = wf_mul(wf_sqrt(wf_mul(wf_add(w.re, magnitude(w)), 0.5)), out);
  wf_array minor = wf_where(is_steep, z.im, wf_div(z.im, one_if_zero(wf_mul(major, 2.0))));
  major = wf_where(is_steep, INFINITY, major);
  return (parts){wf_where(is_left, negate_if(is_below, minor), major),
                 wf_where(is_left, negate_if(is_below, major), minor)};
}

static parts inverse_root(parts z) {
  return divide((parts){wf_scalar(1, WF_FLOAT32), wf_zero(WF_FLOAT32)}, square_root(z));
}

// exp(x) comes in two halves, as it can overflow where exp(x) cos(y) does not.
static parts exponential(parts z) {
  wf_array half = wf_exp(wf_mul(z.re, 0.5));
  return (parts){damp(half, damp(half, wf_cos(z.im))), damp(half, damp(half, wf_sin(z.im)))};
}

// exp(x) cos(y) - 1 = expm1(x) cos(y) - 2 sin(y / 2)^2, which does not cancel near 0.
static parts exponential_minus_one(parts z) {
  wf_array versine = wf_mul(2.0, wf_square(wf_sin(wf_mul(z.im, 0.5))));
  return (parts){wf_sub(wf_mul(wf_expm1(z.re), wf_cos(z.im)), versine), exponential(z).im};
}

static parts logarithm(parts z) {
  ranking ranked = rank_parts(z);
  return (parts){
      wf_add(wf_log(wf_abs(ranked.major)), wf_mul(0.5, wf_log1p(wf_square(ranked.ratio)))),
      wf_arctan2(z.im, z.re)};
}

static parts logarithm2(parts z) { return scale(logarithm(z), M_LOG2E); }
static parts logarithm10(parts z) { return scale(logarithm(z), M_LOG10E); }

// Near 0, |1 + z|^2 - 1 is formed without adding the 1.
static parts logarithm_of_one_plus(parts z) {
  wf_array is_small = wf_less(largest_part(z), 0.5);
  wf_array x = wf_where(is_small, z.re, 0.0), y = wf_where(is_small, z.im, 0.0);
  wf_array near = wf_mul(0.5, wf_log1p(wf_add(wf_mul(x, wf_add(2.0, x)), wf_square(y))));
  parts far = logarithm(one_plus(z));
  return (parts){wf_where(is_small, near, far.re), far.im};
}

static wf_array is_zero(parts z) { return wf_logical_and(wf_equal(z.re, 0), wf_equal(z.im, 0)); }

// exp(b log(a)). 0^b is 1 for b = 0, 0 for a positive real part, and NaN otherwise.
static parts power(parts a, parts b) {
  wf_array at_zero = is_zero(a);
  parts y = exponential(multiply(b, logarithm((parts){wf_where(at_zero, 1.0, a.re), a.im})));
  wf_array is_limit = wf_logical_and(at_zero, wf_logical_not(is_zero(b)));
  wf_array limit = wf_where(wf_greater(b.re, 0.0), 0.0, NAN);
  return (parts){wf_where(is_limit, limit, y.re), wf_where(is_limit, limit, y.im)};
}

static parts hyperbolic_sine(parts z) {
  return (parts){damp(wf_sinh(z.re), wf_cos(z.im)), damp(wf_cosh(z.re), wf_sin(z.im))};
}

static parts hyperbolic_cosine(parts z) {
  return (parts){damp(wf_cosh(z.re), wf_cos(z.im)), damp(wf_sinh(z.re), wf_sin(z.im))};
}

// Past |x| = 20 the real part is 1 or -1, and the imaginary part falls as exp(-2 |x|).
static parts hyperbolic_tangent(parts z) {
  wf_array x = wf_clip(z.re, -20.0, 20.0), s = wf_sinh(x), t = wf_tan(z.im);
  wf_array beta_s = wf_mul(wf_add(1.0, wf_square(t)), s), divisor = wf_add(1.0, wf_mul(beta_s, s));
  wf_array tail = wf_exp(wf_mul(-2.0, wf_relu(wf_sub(wf_abs(z.re), 20.0))));
  return (parts){wf_div(wf_mul(beta_s, wf_cosh(x)), divisor), wf_mul(wf_div(t, divisor), tail)};
}

static parts arc_sine(parts z) {
  parts u = square_root(one_plus(negative(z))), v = square_root(one_plus(z));
  return (parts){wf_arctan2(z.re, wf_sub(wf_mul(u.re, v.re), wf_mul(u.im, v.im))),
                 wf_arcsinh(wf_sub(wf_mul(u.re, v.im), wf_mul(u.im, v.re)))};
}

static parts arc_cosine(parts z) {
  parts u = square_root(one_plus(negative(z))), v = square_root(one_plus(z));
  return (parts){wf_mul(2.0, wf_arctan2(u.re, v.re)),
                 wf_arcsinh(wf_sub(wf_mul(v.re, u.im), wf_mul(v.im, u.re)))};
}

static parts area_cosine(parts z) {
  parts u = square_root((parts){wf_sub(z.re, 1.0), z.im}), v = square_root(one_plus(z));
  return (parts){wf_arcsinh(wf_add(wf_mul(u.re, v.re), wf_mul(u.im, v.im))),
                 wf_mul(2.0, wf_arctan2(u.im, v.re))};
}

// log((1 + z) / (1 - z)) / 2. For x >= 0, with far = |1 + z| and near = |1 - z|,
// far / near = 1 + 4 x / (far + near) / near, and the real part is odd in x.
static parts area_tangent(parts z) {
  wf_array is_left = sign_bit(z.re), x = negate_if(is_left, z.re);
  parts sum = {wf_add(1.0, x), z.im}, difference = {wf_sub(1.0, x), z.im};
  wf_array far = magnitude(sum), near = magnitude(difference);
  wf_array excess = wf_div(wf_mul(4.0, wf_div(x, wf_add(far, near))), near);
  wf_array angle = wf_add(wf_arctan2(z.im, sum.re), wf_arctan2(z.im, difference.re));
  return scale((parts){negate_if(is_left, wf_log1p(excess)), angle}, 0.5);
}

// Exchanging the parts on the way in and out turns an odd hyperbolic function into its circular
// twin, and back.
static parts sine(parts z) { return swap(hyperbolic_sine(swap(z))); }
static parts tangent(parts z) { return swap(hyperbolic_tangent(swap(z))); }
static parts area_sine(parts z) { return swap(arc_sine(swap(z))); }
static parts arc_tangent(parts z) { return swap(area_tangent(swap(z))); }
static parts cosine(parts z) { return hyperbolic_cosine((parts){wf_neg(z.im), z.re}); }

static parts (*const unary_formulas[WF_OP_COUNT])(parts) = {
    [WF_OP_NEG] = negative,
    [WF_OP_SIGN] = direction,
    [WF_OP_RINT] = nearest,
    [WF_OP_SQRT] = square_root,
    [WF_OP_RSQRT] = inverse_root,
    [WF_OP_EXP] = exponential,
    [WF_OP_EXPM1] = exponential_minus_one,
    [WF_OP_LOG] = logarithm,
    [WF_OP_LOG2] = logarithm2,
    [WF_OP_LOG10] = logarithm10,
    [WF_OP_LOG1P] = logarithm_of_one_plus,
    [WF_OP_SIN] = sine,
    [WF_OP_COS] = cosine,
    [WF_OP_TAN] = tangent,
    [WF_OP_ARCSIN] = arc_sine,
    [WF_OP_ARCCOS] = arc_cosine,
    [WF_OP_ARCTAN] = arc_tangent,
    [WF_OP_SINH] = hyperbolic_sine,
    [WF_OP_COSH] = hyperbolic_cosine,
    [WF_OP_TANH] = hyperbolic_tangent,
    [WF_OP_ARCSINH] = area_sine,
    [WF_OP_ARCCOSH] = area_cosine,
    [WF_OP_ARCTANH] = area_tangent,
};

static parts (*const binary_formulas[WF_OP_COUNT])(parts, parts) = {
    [WF_OP_ADD] = add,    [WF_OP_SUB] = subtract, [WF_OP_MUL] = multiply,
    [WF_OP_DIV] = divide, [WF_OP_POWER] = power,
};

// The real parts decide, unless they are equal. With a NaN in any part, only "not equal" holds.
static wf_array compare(wf_scalar_op op, parts a, parts b) {
  wf_array has_nan = wf_logical_or(wf_isnan(a.im), wf_isnan(b.im));
  return wf_where(wf_logical_or(wf_equal(a.re, b.re), has_nan), wf_binary(op, a.im, b.im),
                  wf_binary(op, a.re, b.re));
}

// The greater real part is taken out first, so that neither exponential overflows.
static wf_array log_add_exp(wf_array a, wf_array b) {
  wf_array greater = wf_stop_gradient(wf_maximum(wf_real(a), wf_real(b)));
  wf_array shift = wf_where(wf_isfinite(greater), greater, 0);
  return wf_add(wf_log(wf_add(wf_exp(wf_sub(a, shift)), wf_exp(wf_sub(b, shift)))), shift);
}

wf_array wf_complex_map(wf_scalar_op op, const wf_array *operands) {
  wf_array a = operands[0], b = wf_scalar_ops[op].arity > 1 ? operands[1] : NULL;
  if (unary_formulas[op]) return join(unary_formulas[op](split(a)));
  if (binary_formulas[op]) return join(binary_formulas[op](split(a), split(b)));
  if (wf_scalar_ops[op].rule == WF_RULE_COMPARE) return compare(op, split(a), split(b));
  switch (op) {
  case WF_OP_ABS: return magnitude(split(a));
  case WF_OP_LOGADDEXP: return log_add_exp(a, b);
  case WF_OP_MAXIMUM: return wf_where(wf_logical_or(wf_isnan(a), wf_less(b, a)), a, b);
  case WF_OP_MINIMUM: return wf_where(wf_logical_or(wf_isnan(a), wf_less(a, b)), a, b);
  default: return wf_refuse_dtype(wf_scalar_ops[op].name, "real numbers", WF_COMPLEX64);
  }
}
