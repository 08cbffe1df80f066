// Rows for arithmetic and rounding.
#include <complex.h>
#include <math.h>

#include "reference.h"

static long double div_real(long double a, long double b) { return a / b; }
static double complex div_complex(double complex a, double complex b) { return a / b; }
static long double reciprocal_real(long double a) { return 1 / a; }
static double complex reciprocal_complex(double complex a) { return 1 / a; }
static double complex sign_complex(double complex a) { return a == 0 ? 0 : a / cabs(a); }
static long double sign_real(long double a) { return isnan(a) ? a : (a > 0) - (a < 0); }

static element neg(element a, element b, wf_dtype dtype) { return element_neg(a); }
static element square(element a, element b, wf_dtype dtype) { return element_mul(a, a); }
static element relu(element a, element b, wf_dtype dtype) {
  return scalar_maximum(a, number(0), dtype);
}

static wide same_integer(wide a, wide b, wf_dtype dtype) { return a; }
static wide abs_integer(wide a, wide b, wf_dtype dtype) { return a < 0 ? -a : a; }
static wide sign_integer(wide a, wide b, wf_dtype dtype) { return (a > 0) - (a < 0); }

static wide remainder_integer(wide a, wide b, wf_dtype dtype) {
  return b == 0 ? 0 : (a % b + b) % b;
}

static wide floor_divide_integer(wide a, wide b, wf_dtype dtype) {
  return b == 0 ? 0 : (a - remainder_integer(a, b, dtype)) / b;
}

static wide power_integer(wide a, wide b, wf_dtype dtype) {
  if (b < 0) return a == 1 || a == -1 ? (b % 2 ? a : 1) : 0;
  uint64_t result = 1;
  for (uint64_t base = (uint64_t)a; b > 0; b /= 2, base *= base)
    if (b % 2) result *= base;
  return result;
}

static long double remainder_real(long double a, long double b) {
  long double rest = fmodl(a, b);
  return rest == 0 ? copysignl(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static long double floor_divide_real(long double a, long double b) {
  if (b == 0) return a / b;
  long double rest = fmodl(a, b), quotient = rintl((a - rest) / b);
  if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
  return quotient == 0 ? copysignl(0, a / b) : quotient;
}

static tensor magnitude(const tensor *x, form *f) {
  tensor out = zeros(WF_FLOAT32, x->shape);
  for (int64_t i = 0; i < out.size; i++) out.at[i].real = hypot(x->at[i].real, x->at[i].imag);
  return out;
}

static wf_array call_clip(const wf_array *x, form *f) {
  return (wf_clip)(x[0], option(f, "low", 1) ? x[1] : NULL, option(f, "high", 1) ? x[2] : NULL);
}

static tensor clip(const tensor *x, form *f) {
  tensor raised = option(f, "low", 1) ? ref_maximum(x[0], x[1]) : x[0];
  return option(f, "high", 1) ? ref_minimum(raised, x[2]) : raised;
}

static wf_array call_round(const wf_array *x, form *f) {
  return wf_round(x[0], .decimals = (int)option(f, "decimals", 0));
}

static tensor round_to_decimals(const tensor *x, form *f) {
  int64_t decimals = option(f, "decimals", 0);
  double scale = pow(10, fabs((double)decimals));
  tensor out = rounded(x[0]);
  if (is_integral(out.dtype) && decimals >= 0) return out;
  for (element *e = out.at; e < out.at + out.size; e++) {
    double real = decimals < 0 ? rint(e->real / scale) * scale : rint(e->real * scale) / scale;
    double imag = decimals < 0 ? rint(e->imag / scale) * scale : rint(e->imag * scale) / scale;
    *e = (element){real, imag, number(real).integer};
  }
  return out;
}

// Values that scale exactly by ten, so that a tie is a tie in every precision.
static void fill_quarters(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = number((double)(random_below(241) - 120 * is_signed(t->dtype)) /
                      (is_integral(t->dtype) ? 1 : 4));
}

#define ROUNDING(op, of_real)                                   \
  {                                                             \
#op, .unary = wf_##op,                                      \
         .scalar = {.real = of_real, .integer = same_integer }, \
                   .dtypes = REALS,                             \
                   .refuses = COMPLEX,                          \
                   .inputs = {{-9, 9 } }, .gradient = KINKED    \
  }

static const row arithmetic[] = {
    {"add", .binary = wf_add, .scalar.generic = scalar_add, .dtypes = ALL_DTYPES,
     .gradient = SMOOTH},
    {"sub", .binary = wf_sub, .scalar.generic = scalar_sub, .dtypes = ALL_DTYPES,
     .gradient = SMOOTH},
    {"mul", .binary = wf_mul, .scalar.generic = scalar_mul, .dtypes = ALL_DTYPES, .measure = ULP,
     .gradient = SMOOTH},
    {"div", .binary = wf_div, .scalar = {.real2 = div_real, .complex2 = div_complex},
     .dtypes = ALL_DTYPES, .inputs = {{-3, 3}, {0.5, 4}}, .measure = ULP, .gradient = SMOOTH},
    {"power", .binary = wf_power,
     .scalar = {.real2 = powl, .integer = power_integer, .complex2 = cpow}, .dtypes = ALL_DTYPES,
     .inputs = {{0.4, 3}, {-2, 3}}, .measure = ULP, .gradient = SMOOTH},
    {"floor_divide", .binary = wf_floor_divide,
     .scalar = {.real2 = floor_divide_real, .integer = floor_divide_integer}, .dtypes = REALS,
     .refuses = COMPLEX, .inputs = {{-9, 9}, {0.7, 4}}, .measure = ULP, .gradient = KINKED},
    {"remainder", .binary = wf_remainder,
     .scalar = {.real2 = remainder_real, .integer = remainder_integer}, .dtypes = REALS,
     .refuses = COMPLEX, .inputs = {{-9, 9}, {0.7, 4}}, .measure = ULP, .gradient = KINKED},
    {"neg", .unary = wf_neg, .scalar.generic = neg, .dtypes = ALL_DTYPES & ~ONLY(WF_BOOL),
     .refuses = ONLY(WF_BOOL), .gradient = SMOOTH},
    {"square", .unary = wf_square, .scalar.generic = square, .dtypes = ALL_DTYPES, .measure = ULP,
     .gradient = SMOOTH},
    {"reciprocal", .unary = wf_reciprocal,
     .scalar = {.real = reciprocal_real, .complex1 = reciprocal_complex}, .dtypes = ALL_DTYPES,
     .inputs = {{0.3, 5}}, .measure = ULP, .gradient = SMOOTH},
    {"abs", .unary = wf_abs, .scalar = {.real = fabsl, .integer = abs_integer}, .dtypes = REALS,
     .gradient = KINKED},
    {"abs/complex", .unary = wf_abs, .reference = magnitude, .dtypes = COMPLEX, .measure = ULP},
    {"sign", .unary = wf_sign, .scalar = {.real = sign_real, .integer = sign_integer},
     .dtypes = REALS, .any_zero_sign = true, .gradient = KINKED},
    {"sign/complex", .unary = wf_sign, .scalar.complex1 = sign_complex, .dtypes = COMPLEX,
     .measure = ULP},
    {"maximum", .binary = wf_maximum, .scalar.generic = scalar_maximum, .dtypes = ALL_DTYPES,
     .any_zero_sign = true, .gradient = KINKED},
    {"minimum", .binary = wf_minimum, .scalar.generic = scalar_minimum, .dtypes = ALL_DTYPES,
     .any_zero_sign = true, .gradient = KINKED},
    {"relu", .unary = wf_relu, .scalar.generic = relu, .dtypes = REALS, .any_zero_sign = true,
     .gradient = KINKED},
    {"clip", .call = call_clip, .reference = clip, .dtypes = REALS,
     .forms =
         FORMS("(7,67) (67) (7,1)", "(19) number number", "(19) () () low=0", "(19) () () high=0",
               "() () ()", "(0) () ()", "(19) () () low=0 high=0 fails=value"),
     .inputs = {{-4, 4}, {-3, 1}, {-1, 3}}, .any_zero_sign = true, .gradient = KINKED},
    ROUNDING(floor, floorl),
    ROUNDING(ceil, ceill),
    ROUNDING(trunc, truncl),
    {"round", .call = call_round, .reference = round_to_decimals, .dtypes = ALL_DTYPES,
     .forms = FORMS("(7,67)", "()", "(0)"), .inputs = {{-9, 9}}, .gradient = KINKED},
    {"round/decimals", .call = call_round, .reference = round_to_decimals,
     .dtypes = INTEGERS | FLOATS, .forms = FORMS("(7,67) decimals=1", "(7,67) decimals=-1"),
     .inputs = {{.fill = fill_quarters}}, .measure = ULP},
};

REGISTER(arithmetic)
