// Rows for the elementary functions.
#include <complex.h>
#include <math.h>

#include "reference.h"

static long double rsqrt_real(long double a) { return 1 / sqrtl(a); }
static long double sigmoid_real(long double a) { return 1 / (1 + expl(-a)); }

// Newton's method from a rough guess, on erfc near the ends, where erf has lost its digits.
static long double erfinv_real(long double a) {
  long double y = fabsl(a), slope_at_zero = 1.1283791670955125738961589031215L;
  if (!(y < 1)) return y == 1 ? a * INFINITY : NAN;
  long double x = y < 0.5L ? y / slope_at_zero : sqrtl(-logl(1 - y * y));
  for (int i = 0; i < 40; i++) {
    long double excess = y < 0.5L ? erfl(x) - y : (1 - y) - erfcl(x);
    long double step = excess / (slope_at_zero * expl(-x * x));
    x -= step;
    if (fabsl(step) <= 1e-11L * x) break;
  }
  return copysignl(x, a);
}

static long double logaddexp_real(long double a, long double b) {
  if (isinf(a) && a == b) return a;
  return (a > b ? a : b) + log1pl(expl(-fabsl(a - b)));
}

static double complex rsqrt_complex(double complex a) { return 1 / csqrt(a); }
static double complex expm1_complex(double complex a) { return cexp(a) - 1; }
static double complex log2_complex(double complex a) { return clog(a) / log(2); }
static double complex log10_complex(double complex a) { return clog(a) / log(10); }
static double complex log1p_complex(double complex a) { return clog(1 + a); }

// The range is where gradients are checked; values are checked everywhere.
#define FUNCTION(op, of_real, of_complex, from, to)                   \
  {#op,                                                               \
   .unary = wf_##op,                                                  \
   .scalar = {.real = of_real, .complex1 = of_complex},               \
   .dtypes = REALS,                                                   \
   .inputs = {{from, to}},                                            \
   .measure = ULP,                                                    \
   .gradient = SMOOTH},                                               \
  {                                                                   \
#op "/complex", .unary = wf_##op,                                 \
                    .scalar = {.complex1 = of_complex },              \
                               .dtypes = COMPLEX,                     \
                               .forms = FORMS("(7,67)", "()", "(0)"), \
                               .inputs = {{-3, 3 } }, .measure = ULP  \
  }

#define REAL_FUNCTION .dtypes = REALS, .refuses = COMPLEX, .measure = ULP, .gradient = SMOOTH

static double _Complex logaddexp_complex(double _Complex a, double _Complex b) {
  return clog(cexp(a) + cexp(b));
}

static const row functions[] = {
    FUNCTION(sqrt, sqrtl, csqrt, 0.2, 9),
    FUNCTION(rsqrt, rsqrt_real, rsqrt_complex, 0.2, 9),
    FUNCTION(exp, expl, cexp, -4, 2),
    FUNCTION(expm1, expm1l, expm1_complex, -2, 2),
    FUNCTION(log, logl, clog, 0.2, 9),
    FUNCTION(log2, log2l, log2_complex, 0.2, 9),
    FUNCTION(log10, log10l, log10_complex, 0.2, 9),
    FUNCTION(log1p, log1pl, log1p_complex, -0.8, 9),
    FUNCTION(sin, sinl, csin, -7, 7),
    FUNCTION(cos, cosl, ccos, -7, 7),
    FUNCTION(tan, tanl, ctan, -1.3, 1.3),
    FUNCTION(arcsin, asinl, casin, -0.9, 0.9),
    FUNCTION(arccos, acosl, cacos, -0.9, 0.9),
    FUNCTION(arctan, atanl, catan, -4, 4),
    FUNCTION(sinh, sinhl, csinh, -3, 3),
    FUNCTION(cosh, coshl, ccosh, -3, 3),
    FUNCTION(tanh, tanhl, ctanh, -2, 2),
    FUNCTION(arcsinh, asinhl, casinh, -4, 4),
    FUNCTION(arccosh, acoshl, cacosh, 1.2, 9),
    FUNCTION(arctanh, atanhl, catanh, -0.9, 0.9),
    {"erf", .unary = wf_erf, .scalar.real = erfl, REAL_FUNCTION},
    {"erfinv", .unary = wf_erfinv, .scalar.real = erfinv_real, .inputs = {{-0.9, 0.9}},
     REAL_FUNCTION},
    {"sigmoid", .unary = wf_sigmoid, .scalar.real = sigmoid_real, .inputs = {{-3, 3}},
     REAL_FUNCTION},
    {"arctan2", .binary = wf_arctan2, .scalar.real2 = atan2l, .inputs = {{0.2, 3}, {-3, 3}},
     REAL_FUNCTION},
    {"logaddexp", .binary = wf_logaddexp,
     .scalar = {.real2 = logaddexp_real, .complex2 = logaddexp_complex}, .dtypes = ALL_DTYPES,
     .measure = ULP, .gradient = SMOOTH, .any_zero_sign = true,
     .looser = {.floor = 0.5,
                .dtypes = REALS,
                .because = "near 0 it is the difference of two terms of up to log 2"}},
};

REGISTER(functions)
