// Complex functions and their gradients, against the C library in double precision.
#include <complex.h>
#include <float.h>
#include <math.h>

#include "base/util.h"
#include "unit/testing.h"

// Both zeros for the branch cuts, the branch points, and parts whose squares leave float32's range.
static const float parts[] = {0.0F,    -0.0F,  1,  -1,  0.3F, -0.7F,  1.5F,  -2.5F, 1e-4F,
                              -1e-30F, 1e-38F, 30, -85, 89,   -1e10F, 3e25F, 2e38F};
enum { PART_COUNT = WF_COUNT_OF(parts), COUNT = PART_COUNT * PART_COUNT };

static double complex pair(double real, double imag) { return __builtin_complex(real, imag); }
static double complex point(int i) { return pair(parts[i / PART_COUNT], parts[i % PART_COUNT]); }

static wf_array from_values(const float complex *values, int count) {
  return wf_from_data(values, (size_t)count, WF_COMPLEX64, WF_SHAPE(count));
}

// Every point, starting from the one at `shift`.
static wf_array grid(int shift) {
  float complex values[COUNT];
  for (int i = 0; i < COUNT; i++) values[i] = (float complex)point((i + shift) % COUNT);
  return from_values(values, COUNT);
}

// A formula rounds about ten times, so the bound is on the error's norm over the result's.
static bool is_close(double complex got, double complex expected, double bound) {
  return cabs(got - expected) <= bound * cabs(expected) + FLT_MIN;
}

// Counts the points where `result` is wrong. Those where the true value overflows are passed over.
static int count_wrong(const char *name, wf_array result, const double complex *expected) {
  float complex got[COUNT];
  if (wf_read(result, got, COUNT, WF_COMPLEX64)) fail_msg("%s", wf_last_error());
  int wrong = 0;
  for (int i = 0; i < COUNT; i++) {
    if (!(cabs(expected[i]) < FLT_MAX) || is_close(got[i], expected[i], 2e-6) || wrong++ > 3)
      continue;
    print_error("%s(%g, %g) is (%g, %g), not (%g, %g)\n", name, creal(point(i)), cimag(point(i)),
                creal(got[i]), cimag(got[i]), creal(expected[i]), cimag(expected[i]));
  }
  return wrong;
}

static double complex magnitude(double complex z) { return cabs(z); }
static double complex direction(double complex z) { return z == 0 ? 0 : z / cabs(z); }
static double complex inverse(double complex z) { return 1 / z; }
static double complex inverse_root(double complex z) { return 1 / csqrt(z); }
static double complex log_base_2(double complex z) { return clog(z) / log(2); }

static double complex exp_minus_one(double complex z) {
  return cabs(z) < 1e-6 ? z + z * z / 2 : cexp(z) - 1;
}

static double complex log_one_plus(double complex z) {
  return cabs(z) < 1e-6 ? z - z * z / 2 : clog(pair(1 + creal(z), cimag(z)));
}

typedef struct function {
  const char *name;
  wf_array (*op)(wf_array);
  double complex (*reference)(double complex);
} function;

static const function functions[] = {
    {"abs", wf_abs, magnitude},
    {"sign", wf_sign, direction},
    {"reciprocal", wf_reciprocal, inverse},
    {"sqrt", wf_sqrt, csqrt},
    {"rsqrt", wf_rsqrt, inverse_root},
    {"exp", wf_exp, cexp},
    {"expm1", wf_expm1, exp_minus_one},
    {"log", wf_log, clog},
    {"log2", wf_log2, log_base_2},
    {"log1p", wf_log1p, log_one_plus},
    {"sin", wf_sin, csin},
    {"cos", wf_cos, ccos},
    {"tan", wf_tan, ctan},
    {"sinh", wf_sinh, csinh},
    {"cosh", wf_cosh, ccosh},
    {"tanh", wf_tanh, ctanh},
    {"arcsin", wf_arcsin, casin},
    {"arccos", wf_arccos, cacos},
    {"arctan", wf_arctan, catan},
    {"arcsinh", wf_arcsinh, casinh},
    {"arccosh", wf_arccosh, cacosh},
    {"arctanh", wf_arctanh, catanh},
};

TEST(functions_hold_on_branch_cuts_and_near_overflow) {
  int wrong = 0;
  for (const function *f = functions; f < functions + WF_COUNT_OF(functions); f++) {
    WF_SCOPE;
    double complex expected[COUNT];
    for (int i = 0; i < COUNT; i++) expected[i] = f->reference(point(i));
    wrong += count_wrong(f->name, f->op(grid(0)), expected);
  }
  assert_int_equal(wrong, 0);
}

TEST(division_does_not_overflow_on_the_way) {
  for (int shift = 0; shift < COUNT; shift += 23) {
    WF_SCOPE;
    double complex expected[COUNT];
    for (int i = 0; i < COUNT; i++) expected[i] = point(i) / point((i + shift) % COUNT);
    assert_int_equal(count_wrong("div", wf_div(grid(0), grid(shift)), expected), 0);
  }
}

// A real loss that weighs the two parts of the result differently.
static wf_array loss(const wf_array *inputs, void *context) {
  wf_array y = ((const function *)context)->op(inputs[0]);
  return wf_sum(wf_add(wf_real(y), wf_mul(wf_imag(y), 2)));
}

static double slope_along(const function *f, double complex z, double complex step) {
  double complex change = (f->reference(z + step) - f->reference(z - step)) / (2 * cabs(step));
  return creal(change) + 2 * cimag(change);
}

TEST(gradients_match_differences_even_where_formulas_switch) {
  const float complex points[] = {0.3F + 0.3F * I, -1.5F + 0.7F * I, 0.6F * I, 0.6F, 1 - 2 * I};
  enum { POINTS = WF_COUNT_OF(points) };
  for (const function *f = functions; f < functions + WF_COUNT_OF(functions); f++) {
    WF_SCOPE;
    wf_array z = from_values(points, POINTS), gradient;
    wf_value_and_grad(loss, (void *)f, &z, 1, &gradient);
    float complex got[POINTS];
    assert_int_equal(wf_read(gradient, got, POINTS, WF_COMPLEX64), WF_OK);
    for (int i = 0; i < POINTS; i++) {
      if (f->op == wf_arccosh && cimag(points[i]) == 0) continue;  // on its branch cut
      double complex expected =
          pair(slope_along(f, points[i], 1e-6), slope_along(f, points[i], 1e-6 * I));
      if (!is_close(got[i], expected, 1e-5)) fail_msg("%s at point %d", f->name, i);
    }
  }
}

static void is(wf_array a, double complex expected) {
  float complex got;
  assert_int_equal(wf_read(a, &got, 1, WF_COMPLEX64), WF_OK);
  if (!is_close(got, expected, 2e-6)) fail_msg("got (%g, %g)", creal(got), cimag(got));
}

TEST(reductions_products_and_order_work_on_the_parts) {
  const float complex v[] = {1 + 2 * I, 3 - I, 3 + I, -2 + 5 * I, -2};
  wf_array z = from_values(v, 5), zero = wf_zeros(WF_SHAPE(), WF_COMPLEX64);
  is(wf_mean(z), (3 + 7 * I) / 5);
  is(wf_prod(z), v[0] * v[1] * v[2] * v[3] * v[4]);
  is(wf_max(z), v[2]);
  is(wf_min(z), v[4]);
  is(wf_matmul(z, wf_conjugate(z)), 58);
  double complex total = 0;
  for (int i = 0; i < 5; i++) total += cexp(v[i]);
  is(wf_logsumexp(z), clog(total));
  is(wf_take(wf_softmax(z), 0), cexp(v[0]) / total);
  is(wf_take(wf_log_softmax(z), 0), v[0] - clog(total));
  is(wf_sum(wf_less(z, wf_weak_complex(3, 0))), 4);
  is(wf_power(wf_take(z, 0), wf_take(z, 1)), cpow(v[0], v[1]));
  is(wf_power(zero, 0), 1);
  is(wf_power(zero, 2), 0);
  is(wf_astype(wf_weak_complex(0, 1), WF_BOOL), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(functions_hold_on_branch_cuts_and_near_overflow),
      cmocka_unit_test(division_does_not_overflow_on_the_way),
      cmocka_unit_test(gradients_match_differences_even_where_formulas_switch),
      cmocka_unit_test(reductions_products_and_order_work_on_the_parts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
