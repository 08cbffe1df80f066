// The CPU's vector maths against libm in double precision, on each instruction set.
//
// With a number as its argument, it tries that many batches of each function and prints the errors.
#include <float.h>
#include <stdio.h>

#include "base/half.h"
#include "unit/cpu_steps.h"

enum { BATCH = 1 << 15 };

static wf_context contexts[4];
static int context_count;
static long batch_count = 2;
static bool prints_errors;

static double reciprocal_root(double x) { return 1 / sqrt(x); }
static double logistic(double x) { return 1 / (1 + exp(-x)); }

static double log_of_sum(double x, double y) {
  if (isinf(x) && x == y) return x;
  return fmax(x, y) + log1p(exp(-fabs(x - y)));
}

// By bisection on a logarithmic scale.
static double inverse_erf(double x) {
  double target = fabs(x), low = target / 2, high = target * 8;
  if (!(target < 1)) return target == 1 ? x * INFINITY : NAN;
  for (int i = 0; i < 56; i++) {
    double middle = (low + high) / 2;
    *((target < 0.5 ? erf(middle) < target : erfc(middle) > 1 - target) ? &low : &high) = middle;
  }
  return copysign(low, x);
}

typedef struct function {
  wf_scalar_op op;
  double low, high;  // where half of the samples lie; the rest are any float
  double limit;      // in ULP
  double (*unary)(double);
  double (*binary)(double, double);
} function;

static const function functions[] = {
    {WF_OP_FLOOR, -9, 9, 0, .unary = floor},
    {WF_OP_CEIL, -9, 9, 0, .unary = ceil},
    {WF_OP_TRUNC, -9, 9, 0, .unary = trunc},
    {WF_OP_RINT, -1e7, 1e7, 0, .unary = rint},
    {WF_OP_SQRT, 0, 4, 0.5, .unary = sqrt},
    {WF_OP_RSQRT, 0, 4, 2, .unary = reciprocal_root},
    {WF_OP_EXP, -105, 90, 2, .unary = exp},
    {WF_OP_EXPM1, -2, 2, 3, .unary = expm1},
    {WF_OP_LOG, 0, 3, 2, .unary = log},
    {WF_OP_LOG2, 0, 3, 3, .unary = log2},
    {WF_OP_LOG10, 0, 3, 0.51, .unary = log10},
    {WF_OP_LOG1P, -1, 2, 3, .unary = log1p},
    {WF_OP_SIN, -2e6, 2e6, 2, .unary = sin},
    {WF_OP_COS, -10, 10, 2, .unary = cos},
    {WF_OP_TAN, -100, 100, 4, .unary = tan},
    {WF_OP_SINH, -2, 2, 4, .unary = sinh},
    {WF_OP_COSH, -90, 90, 3, .unary = cosh},
    {WF_OP_TANH, -2, 2, 3, .unary = tanh},
    {WF_OP_TANH, -11, 11, 3, .unary = tanh},
    {WF_OP_ARCTANH, -1, 1, 4, .unary = atanh},
    {WF_OP_ERF, -4.5, 4.5, 2, .unary = erf},
    {WF_OP_ERFINV, -1, 1, 4, .unary = inverse_erf},
    {WF_OP_ERFINV, 0.99, 1, 4, .unary = inverse_erf},
    {WF_OP_ERFINV, 0.99999, 1, 4, .unary = inverse_erf},
    {WF_OP_SIGMOID, -20, 20, 3, .unary = logistic},
    {WF_OP_POWER, -30, 30, 0.51, .binary = pow},
    {WF_OP_LOGADDEXP, -6, 6, 4, .binary = log_of_sum},
};

static const float landmarks[] = {0,
                                  1,
                                  2,
                                  3,
                                  0.5F,
                                  1.5F,
                                  10,
                                  87.5F,
                                  88.7F,
                                  89.4F,
                                  103.9F,
                                  0x1p23F,
                                  0x1.fffffep23F,
                                  0x1.921fb6p0F,
                                  0x1.921fb6p1F,
                                  0x1.fffffep-1F,
                                  FLT_MIN,
                                  FLT_TRUE_MIN,
                                  FLT_MAX,
                                  INFINITY,
                                  NAN};

static float landmark(size_t i) {
  return landmarks[i / 2 % WF_COUNT_OF(landmarks)] * (i % 2 ? -1.0F : 1.0F);
}

static float sample(const function *f, int kind) {
  if (kind == 0) {
    float any = wf_float_from_bits((uint32_t)random_bits());
    return isnan(any) ? NAN : any;
  }
  double value = f->low + (f->high - f->low) * (double)(random_bits() >> 11) * 0x1p-53;
  return (float)(kind == 2 ? rint(value) : value);
}

// Starts with every pair of landmarks.
static void draw(const function *f, float *x, float *y) {
  size_t count = 2 * WF_COUNT_OF(landmarks);
  for (size_t i = 0; i < BATCH; i++) {
    x[i] = i < count * count ? landmark(i) : sample(f, random_below(2));
    y[i] = i < count * count ? landmark(i / count) : sample(f, random_below(3));
  }
}

// Runs the op on `count` elements of x and y, which follow the output in `arrays`.
static void apply(wf_context *context, wf_scalar_op op, wf_dtype dtype, int64_t count,
                  void *const arrays[3]) {
  wf_operand operands[3];
  const int64_t stride = 1;
  for (int i = 0; i < 3; i++) operands[i] = (wf_operand){dtype, 1, &count, &stride, i, 4};
  wf_instruction code[] = {{WF_OP_LOAD, dtype, {0}},
                           {WF_OP_LOAD, dtype, {1}},
                           {op, dtype, {0, wf_scalar_ops[op].arity - 1}}};
  wf_program program = {1, &count, 3, 2, 0, 1, code, operands + 1, NULL, operands, (uint8_t[]){2}};
  run_steps(context, &(wf_step){.kernel = WF_KERNEL_MAP, .program = &program}, 1, arrays);
}

static double error_in_ulp(float got, double exact) {
  if (isnan(exact) || isnan(got)) return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(exact)) return INFINITY;
  if (isinf(got) || isinf((float)exact)) return got == (float)exact ? 0 : INFINITY;
  return fabs(got - exact) / ldexp(1, ilogb(fmax(fabs(exact), FLT_MIN)) - 23);
}

static double worst_error(const function *f) {
  static float x[BATCH], y[BATCH], got[BATCH];
  static double exact[BATCH];
  double worst = 0;
  draw(f, x, y);
  for (int i = 0; i < BATCH; i++) exact[i] = f->unary ? f->unary(x[i]) : f->binary(x[i], y[i]);
  for (wf_context *context = contexts; context < contexts + context_count; context++) {
    apply(context, f->op, WF_FLOAT32, BATCH, (void *[]){got, x, y});
    for (int i = 0; i < BATCH; i++) {
      double error = error_in_ulp(got[i], exact[i]);
      if (error > f->limit) {
        fail_msg("%s(%a, %a) on %s is %a, not %a: %.2f ULP", wf_scalar_ops[f->op].name, x[i], y[i],
                 context->description, got[i], exact[i], error);
      }
      worst = fmax(worst, error);
    }
  }
  return worst;
}

TEST(float32_functions_are_within_their_bounds) {
  for (const function *f = functions; f < functions + WF_COUNT_OF(functions); f++) {
    double worst = 0;
    for (long batch = 0; batch < batch_count; batch++) worst = fmax(worst, worst_error(f));
    if (prints_errors) printf("%-10s %.2f ULP\n", wf_scalar_ops[f->op].name, worst);
  }
}

TEST(a_result_does_not_depend_on_its_neighbours) {
  static float x[BATCH], y[BATCH], together[BATCH];
  for (const function *f = functions; f < functions + WF_COUNT_OF(functions); f++) {
    draw(f, x, y);
    for (wf_context *context = contexts; context < contexts + context_count; context++) {
      apply(context, f->op, WF_FLOAT32, BATCH, (void *[]){together, x, y});
      for (int i = 0; i < BATCH; i += 257) {
        float alone;
        apply(context, f->op, WF_FLOAT32, 1, (void *[]){&alone, x + i, y + i});
        assert_int_equal(wf_float_bits(alone), wf_float_bits(together[i]));
      }
    }
  }
}

TEST(float64_erfinv_has_full_precision) {
  enum { COUNT = 3 * 530 };
  double x[COUNT], got[COUNT];
  for (int i = 0; i < COUNT; i += 3) {
    x[i] = 1 - exp2(-(i + 3) / 30.0);
    x[i + 1] = -exp2(-(i + 3) / 30.0);
    x[i + 2] = (double)i / COUNT;
  }
  apply(contexts, WF_OP_ERFINV, WF_FLOAT64, COUNT, (void *[]){got, x, x});
  for (int i = 0; i < COUNT; i++) {
    double exact = inverse_erf(x[i]);
    if (!(fabs(got[i] - exact) <= 4 * DBL_EPSILON * fabs(exact))) {
      fail_msg("erfinv(%a) is %a, not %a", x[i], got[i], exact);
    }
  }
}

int main(int argc, char **argv) {
  prints_errors = argc > 1;
  if (prints_errors) batch_count = strtol(argv[1], NULL, 10);
  context_count = open_instruction_sets(contexts);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(float32_functions_are_within_their_bounds),
      cmocka_unit_test(a_result_does_not_depend_on_its_neighbours),
      cmocka_unit_test(float64_erfinv_has_full_precision),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
