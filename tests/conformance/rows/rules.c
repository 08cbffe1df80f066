// Rules that need a test of their own: wide sums, huge sizes, gradients at ties, and
// what survives a failure.
#include <math.h>
#include <string.h>

#include "harness.h"
#include "reference.h"

static const tolerance AS_A_SUM = {.measure = NORM};

static tensor list(wf_dtype dtype, const double *values, int count) {
  tensor t = zeros(dtype, DIMS(count));
  for (int i = 0; i < count; i++) t.at[i] = fit(number(values[i]), dtype);
  return t;
}

#define LIST(dtype, ...) list(dtype, (double[]){__VA_ARGS__}, COUNT(((double[]){__VA_ARGS__})))
#define FLOAT_LIST(...) LIST(WF_FLOAT32, __VA_ARGS__)

static wf_array stored(wf_array a) {
  a = wf_contiguous(a);
  return WF_EVAL(a) == WF_OK ? a : wf_last_error_array();
}

static void sums_accumulate_wide(void) {
  wf_array ones = stored(wf_ones(WF_SHAPE(20000), WF_FLOAT16));
  expect("a sum of ones", wf_sum(ones), constant(20000, WF_FLOAT16), EXACTLY);
  expect("a dot product", wf_matmul(ones, ones), constant(20000, WF_FLOAT16), EXACTLY);
  wf_array many = stored(wf_ones(WF_SHAPE(100000), WF_FLOAT16));
  expect("a mean whose sum float16 cannot hold", wf_mean(many), constant(1, WF_FLOAT16), EXACTLY);
  wf_array logits =
      wf_random_normal(WF_SHAPE(32000), .dtype = WF_BFLOAT16, .key = wf_random_key(1));
  expect("a softmax's total", wf_sum(wf_softmax(logits)), constant(1, WF_BFLOAT16), AS_A_SUM);
  wf_array square = stored(wf_ones(WF_SHAPE(8, 4096), WF_BFLOAT16));
  expect("a product of ones", wf_matmul(square, wf_transpose(square)),
         ref_broadcast(constant(4096, WF_BFLOAT16), DIMS(8, 8)), EXACTLY);
}

static void long_sums_go_in_blocks(void) {
  wf_array lazy = wf_full(WF_SHAPE(10000000), 0.1, WF_FLOAT32);
  expect("a broadcast", wf_sum(lazy), constant(1e6, WF_FLOAT32), AS_A_SUM);
  wf_array tenths = stored(lazy);
  expect("a row", wf_sum(tenths), constant(1e6, WF_FLOAT32), AS_A_SUM);
  expect("two columns", wf_sum(wf_reshape(tenths, WF_SHAPE(-1, 2)), .axes = WF_AXES(0)),
         FLOAT_LIST(5e5, 5e5), AS_A_SUM);
  expect("a dot product", wf_matmul(tenths, tenths), constant(1e5, WF_FLOAT32), AS_A_SUM);
  wf_array places = wf_zeros(WF_SHAPE(10000000), WF_INT32);
  expect("a scatter", wf_scatter_add_axis(wf_zeros(WF_SHAPE(2), WF_FLOAT32), places, tenths, 0),
         FLOAT_LIST(1e6, 0), AS_A_SUM);
  wf_array rows = wf_broadcast_to(wf_narrow(tenths, 0, 0, 3000001), WF_SHAPE(8, 3000001));
  expect("a deep matrix product", wf_matmul(rows, wf_transpose(rows)),
         ref_broadcast(constant(30000.01, WF_FLOAT32), DIMS(8, 8)), AS_A_SUM);
}

static void nan_is_the_greatest(void) {
  expect("argmax", wf_argmax(to_array(FLOAT_LIST(3, NAN, 1, 5))), constant(1, WF_UINT32), EXACTLY);
}

static void integer_arithmetic_is_defined(void) {
  wf_array a = to_array(LIST(WF_INT32, -7, 1, 2)), b = to_array(LIST(WF_INT32, 2, 0, -1));
  expect("floor_divide", wf_floor_divide(a, b), LIST(WF_INT32, -4, 0, -2), EXACTLY);
  expect("remainder", wf_remainder(a, b), LIST(WF_INT32, 1, 0, 0), EXACTLY);
  expect("power", wf_power(a, b), LIST(WF_INT32, 49, 1, 0), EXACTLY);
}

static void numbers_are_weak(void) {
  for (wf_dtype dtype = WF_UINT8; dtype <= WF_COMPLEX64; dtype++) {
    wf_array three = to_array(constant(3, dtype));
    expect("times an integer", wf_mul(three, 2), constant(6, dtype), EXACTLY);
    expect("times a float", wf_mul(three, 0.5), constant(1.5, floating(dtype)), EXACTLY);
  }
}

// The only 2 lies past 2^31, in an array that takes no memory.
static void sizes_are_64_bit(void) {
  tensor column = ref_broadcast(constant(1, WF_UINT8), DIMS(32769, 1));
  column.at[32768] = number(2);
  wf_array huge = wf_broadcast_to(to_array(column), WF_SHAPE(32769, 65536));
  expect("max", wf_max(huge), constant(2, WF_UINT8), EXACTLY);
}

static void sizes_are_checked(void) {
  expect_failure(wf_zeros(WF_SHAPE(65536, 65536, 65536, 65536), WF_UINT8), WF_VALUE_ERROR);
}

static wf_array greatest(const wf_array *x, void *unused) { return wf_max(x[0]); }
static wf_array product(const wf_array *x, void *unused) { return wf_prod(x[0]); }
static wf_array rectified(const wf_array *x, void *unused) { return wf_sum(wf_relu(x[0])); }
static wf_array at_least_1(const wf_array *x, void *unused) { return wf_sum(wf_maximum(x[0], 1)); }

static wf_array half_stopped(const wf_array *x, void *unused) {
  return wf_sum(wf_mul(x[0], wf_stop_gradient(x[0])));
}

static void expect_gradient(const char *what, wf_scalar_function f, tensor at, tensor want) {
  wf_array x = to_array(at), gradient;
  wf_value_and_grad(f, NULL, &x, 1, &gradient);
  expect(what, gradient, want, (tolerance){.any_zero_sign = true});
}

static void gradients_at_kinks_are_as_documented(void) {
  expect_gradient("max", greatest, FLOAT_LIST(3, 1, 3), FLOAT_LIST(0.5, 0, 0.5));
  expect_gradient("relu", rectified, FLOAT_LIST(-1, 0, 2), FLOAT_LIST(0, 0, 1));
  expect_gradient("maximum", at_least_1, FLOAT_LIST(0, 1, 2), FLOAT_LIST(0, 0, 1));
  expect_gradient("prod with a zero", product, FLOAT_LIST(2, 0, 3), FLOAT_LIST(0, 6, 0));
  expect_gradient("prod with two zeros", product, FLOAT_LIST(0, 0, 3), FLOAT_LIST(0, 0, 0));
}

static void stop_gradient_makes_a_constant(void) {
  expect_gradient("the gradient", half_stopped, FLOAT_LIST(2, -3), FLOAT_LIST(2, -3));
}

// Steps 2 and 5 have a bad label, and the second of them meets a replayed plan.
static void state_survives_a_bad_index(void) {
  tensor want = FLOAT_LIST(1, 2, 3, 4, 5);
  wf_array state = wf_retain(to_array(want));
  for (int step = 0; step < 8; step++) {
    bool is_bad = step % 3 == 2;
    tensor label = LIST(WF_INT32, is_bad ? 5 : step % 5);
    {
      WF_SCOPE;
      wf_update(&state, wf_add(state, wf_take(state, to_array(label))));
    }
    wf_status status = WF_EVAL(state);
    if (status != (is_bad ? WF_INDEX_ERROR : WF_OK)) fail("step %d gives status %d", step, status);
    if (!is_bad) want = ref_add(want, ref_take(want, label, 0));
    expect("the state", state, want, EXACTLY);
  }
  wf_release(state);
}

static void a_failure_spares_other_results(void) {
  wf_array x = to_array(FLOAT_LIST(1, 2, 3, 4, 5));
  wf_array bad = wf_add(wf_take(x, to_array(LIST(WF_INT32, 5))), 1), good = wf_neg(x);
  if (WF_EVAL(bad, good) != WF_INDEX_ERROR) fail("the eval reports no index error");
  expect_failure(wf_sum(bad), WF_INDEX_ERROR);
  if (wf_error(bad) && !strchr(wf_error(bad), '5')) fail("no index is named: %s", wf_error(bad));
  expect("the other result", good, FLOAT_LIST(-1, -2, -3, -4, -5), EXACTLY);
}

static const row rules[] = {
    {"rule/sums accumulate wide", .test = sums_accumulate_wide},
    {"rule/long sums go in blocks", .test = long_sums_go_in_blocks, .is_large = true},
    {"rule/NaN is the greatest", .test = nan_is_the_greatest},
    {"rule/integer arithmetic is defined", .test = integer_arithmetic_is_defined},
    {"rule/numbers are weak", .test = numbers_are_weak},
    {"rule/sizes are 64-bit", .test = sizes_are_64_bit, .is_large = true},
    {"rule/sizes are checked", .test = sizes_are_checked},
    {"rule/gradients at kinks", .test = gradients_at_kinks_are_as_documented},
    {"rule/state survives a bad index", .test = state_survives_a_bad_index},
    {"rule/a failure spares other results", .test = a_failure_spares_other_results},
    {"stop_gradient", .test = stop_gradient_makes_a_constant},
};

REGISTER(rules)
