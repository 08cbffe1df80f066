// jvp, vmap, checkpoints and custom rules, alone and nested. The conformance table checks each op.
#include <stdlib.h>
#include "unit/expect.h"

static wf_array matrix(void) { return wf_reshape(FLOATS(1, 2, 3, 4, 5, 6), WF_SHAPE(2, 3)); }

static void gate(const wf_array *x, wf_array *y, void *unused) {
  (void)unused;
  y[0] = wf_where(wf_greater(x[0], 10), 999, wf_mul(x[0], 2));
  y[1] = wf_argmax(x[0]);
}

TEST(jvp_goes_through_where_and_gives_zeros_for_integers) {
  wf_array x = FLOATS(1, 11), tangent = FLOATS(1, 1), y[2], pushed[2];
  assert_ok(wf_jvp(gate, NULL, &x, 1, &tangent, y, 2, pushed));
  assert_values(y[0], 2, 999);
  assert_values(pushed[0], 2, 0);
  assert_values(pushed[1], 0);
  tangent = FLOATS(1);
  assert_fails(wf_jvp(gate, NULL, &x, 1, &tangent, y, 2, pushed), WF_VALUE_ERROR,
               "its tangent has (1)");
  assert_true(wf_failed(y[1]) && wf_failed(pushed[0]));
}

static wf_array cubes(const wf_array *x, void *unused) {
  (void)unused;
  return wf_sum(wf_mul(wf_square(x[0]), x[0]));
}

// The gradient of the scalar function at `context`, for its one input.
static void gradient_of(const wf_array *x, wf_array *y, void *context) {
  wf_value_and_grad(*(wf_scalar_function *)context, NULL, x, 1, y);
}

TEST(a_jvp_of_a_gradient_is_a_hessian_product) {
  wf_scalar_function f = cubes;
  wf_array x = FLOATS(1, 2), direction = FLOATS(1, 10), gradient, product;
  assert_ok(wf_jvp(gradient_of, &f, &x, 1, &direction, &gradient, 1, &product));
  assert_values(gradient, 3, 12);
  assert_values(product, 6, 120);
}

TEST(a_vmap_of_a_gradient_gives_one_for_each_example) {
  wf_scalar_function f = cubes;
  wf_array x = matrix(), gradients;
  assert_ok(wf_vmap(gradient_of, &f, &x, 1, &gradients, 1, .in_axes = WF_AXES(-1)));
  assert_values(gradients, 3, 48, 12, 75, 27, 108);
}

static void dot_and_copy(const wf_array *x, wf_array *y, void *unused) {
  (void)unused;
  y[0] = wf_matmul(x[0], x[1]);
  y[1] = wf_neg(x[1]);
}

TEST(vmap_takes_unmapped_inputs_and_outputs) {
  wf_array x[] = {matrix(), FLOATS(1, 0, -1)}, y[2];
  assert_ok(wf_vmap(dot_and_copy, NULL, x, 2, y, 2, .in_axes = WF_AXES(0, WF_UNMAPPED),
                    .out_axes = WF_AXES(0, 1)));
  assert_values(y[0], -2, -2);
  assert_values(y[1], -1, -1, 0, 0, 1, 1);
  assert_ok(wf_vmap(dot_and_copy, NULL, x, 2, y, 2, .in_axes = WF_AXES(0, WF_UNMAPPED),
                    .out_axes = WF_AXES(0, WF_UNMAPPED)));
  assert_values(y[1], -1, 0, 1);
}

static void peek(const wf_array *x, wf_array *y, void *unused) {
  (void)unused;
  y[0] = WF_EVAL(x[0]) ? wf_last_error_array() : x[0];
}

TEST(vmap_names_its_mistakes) {
  wf_array x[] = {matrix(), FLOATS(1, 0, -1)}, y[2];
  assert_fails(wf_vmap(dot_and_copy, NULL, x, 2, y, 2), WF_VALUE_ERROR,
               "input 1 has 3 examples, not 2");
  assert_fails(wf_vmap(dot_and_copy, NULL, x, 2, y, 2, .in_axes = WF_AXES(WF_UNMAPPED)),
               WF_VALUE_ERROR, "no input is mapped");
  assert_fails(wf_vmap(dot_and_copy, NULL, x, 2, y, 2, .in_axes = WF_AXES(0, 0, 0)), WF_VALUE_ERROR,
               "3 axes for 2 arrays");
  assert_fails(wf_vmap(dot_and_copy, NULL, x, 2, y, 2, .in_axes = WF_AXES(2)), WF_VALUE_ERROR,
               "axis 2 is out of range");
  assert_fails(wf_vmap(dot_and_copy, NULL, x, 2, y, 2, .in_axes = WF_AXES(0, WF_UNMAPPED),
                       .out_axes = WF_AXES(WF_UNMAPPED)),
               WF_VALUE_ERROR, "output 0 is unmapped");
  assert_fails(wf_vmap(peek, NULL, x, 1, y, 1), WF_VALUE_ERROR, "depends on an input of vmap");
  assert_true(wf_failed(y[0]));
}

TEST(outputs_that_overlap_the_inputs_are_refused) {
  wf_array x[] = {matrix(), matrix(), NULL};
  assert_fails(wf_vmap(dot_and_copy, NULL, x, 2, x + 1, 2), WF_VALUE_ERROR, "overlaps");
  x[1] = matrix();
  assert_fails(wf_checkpoint(gate, NULL, x + 1, 1, x, 2), WF_VALUE_ERROR, "overlaps");
  x[0] = matrix();
  assert_ok(wf_checkpoint(gate, NULL, x, 1, x + 1, 2));
}

static void times(const wf_array *x, wf_array *y, void *captured) {
  y[0] = wf_mul(x[0], *(wf_array *)captured);
}

static void row_times_all(const wf_array *x, wf_array *y, void *all) {
  wf_array factor = x[0];
  wf_vmap(times, &factor, all, 1, y, 1);
}

static wf_array sum_of_products(const wf_array *x, void *unused) {
  (void)unused;
  wf_array second = x[1], products;
  wf_vmap(row_times_all, &second, x, 1, &products, 1);
  return wf_sum(products);
}

TEST(a_gradient_goes_through_nested_vmaps_and_what_they_capture) {
  wf_array x[] = {FLOATS(1, 2), FLOATS(10, 20, 30)}, gradients[2];
  assert_values(wf_value_and_grad(sum_of_products, NULL, x, 2, gradients), 180);
  assert_values(gradients[0], 60, 60);
  assert_values(gradients[1], 3, 3, 3);
}

enum { SIDE = 64, ROWS = 1024, BLOCKS = 8, LAYERS = 8 };

static void block(const wf_array *x, wf_array *y, void *weight) {
  y[0] = x[0];
  for (int i = 0; i < LAYERS; i++) y[0] = wf_relu(wf_matmul(y[0], *(wf_array *)weight));
}

static wf_array deep_network(const wf_array *inputs, void *use_checkpoints) {
  wf_array weight = inputs[0], x = wf_ones(WF_SHAPE(ROWS, SIDE), WF_FLOAT32);
  for (int i = 0; i < BLOCKS; i++) {
    wf_array y;
    if (*(bool *)use_checkpoints) {
      wf_checkpoint(block, &weight, &x, 1, &y, 1);
    } else {
      block(&x, &y, &weight);
    }
    x = y;
  }
  return wf_mean(x);
}

TEST(checkpoints_give_the_same_gradient_in_less_memory) {
  wf_device device = wf_default_stream().device;
  wf_array weight = evaluated(wf_full(WF_SHAPE(SIDE, SIDE), 1.0 / SIDE, WF_FLOAT32));
  int64_t peaks[2];
  for (int i = 0; i < 2; i++) {
    bool use_checkpoints = i;
    wf_array gradient,
        value = wf_value_and_grad(deep_network, &use_checkpoints, &weight, 1, &gradient);
    wf_memory_usage usage = {.size = sizeof usage};
    assert_ok(wf_reset_peak_memory(device) || WF_EVAL(value, gradient) ||
              wf_get_memory_usage(device, &usage));
    peaks[i] = usage.peak - usage.active;
    // Each of the layers gives every weight 1 / SIDE.
    assert_values(wf_stack(WF_ARRAYS(wf_min(gradient), wf_max(gradient)), 0), 1, 1);
  }
  assert_true(peaks[1] < peaks[0] / 2);
}

static wf_array gated_network(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_ones(WF_SHAPE(ROWS, SIDE), WF_FLOAT32);
  for (int i = 0; i < LAYERS; i++) {
    x = wf_matmul(x, inputs[0]);
    x = wf_mul(wf_mul(x, 2), wf_sigmoid(wf_sub(x, 1)));
  }
  return wf_mean(x);
}

TEST(a_gradient_keeps_only_the_input_of_a_formula) {
  wf_device device = wf_default_stream().device;
  wf_array weight = evaluated(wf_full(WF_SHAPE(SIDE, SIDE), 1.0 / SIDE, WF_FLOAT32)), gradient;
  wf_array value = wf_value_and_grad(gated_network, NULL, &weight, 1, &gradient);
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_reset_peak_memory(device) || WF_EVAL(value, gradient) ||
            wf_get_memory_usage(device, &usage));
  // Two arrays for each layer, its input and its product, and a few for the backward pass.
  assert_true(usage.peak - usage.active < (int64_t)sizeof(float) * ROWS * SIDE * (2 * LAYERS + 7));
  // The formula takes 1 to 1 with a slope of 1.5, so layer i from the end adds 1.5^i / SIDE.
  double expected = 3 * (pow(1.5, LAYERS) - 1) / SIDE;
  expect_values(wf_stack(WF_ARRAYS(wf_min(gradient), wf_max(gradient)), 0), 1e-4,
                NUMBERS(expected, expected));
}

static wf_array normed_network(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_ones(WF_SHAPE(ROWS, SIDE), WF_FLOAT32);
  for (int i = 0; i < LAYERS; i++) x = wf_matmul(wf_rms_norm(x, .weight = inputs[1]), inputs[0]);
  return wf_mean(x);
}

TEST(a_gradient_keeps_only_the_input_of_a_norm) {
  wf_device device = wf_default_stream().device;
  wf_array gradients[2],
      weights[] = {evaluated(wf_full(WF_SHAPE(SIDE, SIDE), 1.0 / SIDE, WF_FLOAT32)),
                   evaluated(wf_ones(WF_SHAPE(SIDE), WF_FLOAT32))};
  wf_array value = wf_value_and_grad(normed_network, NULL, weights, 2, gradients);
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_reset_peak_memory(device) || WF_EVAL(value, gradients[0], gradients[1]) ||
            wf_get_memory_usage(device, &usage));
  // One array for each layer and some for the backward pass, where the norms' results would make 3.
  assert_true(usage.peak - usage.active < (int64_t)sizeof(float) * ROWS * SIDE * (LAYERS + 10));
  // A norm undoes any scaling of a row, so only the last layer gives the weights anything.
  expect_values(wf_stack(WF_ARRAYS(wf_mean(gradients[0]), wf_mean(gradients[1])), 0), 1e-4,
                NUMBERS(1.0 / SIDE, 1.0 / SIDE));
}

// x^2 with rules that are wrong on purpose, so that their use shows.
static void square(const wf_array *x, wf_array *y, void *unused) {
  (void)unused;
  y[0] = wf_square(x[0]);
}

static void seven_x(const wf_array *x, const wf_array *y, const wf_array *given, wf_array *results,
                    void *unused) {
  (void)y, (void)unused;
  results[0] = wf_mul(given[0], wf_mul(x[0], 7));
}

static void negate_all(const wf_array *x, const bool *mapped, wf_array *y, void *unused) {
  (void)unused;
  y[0] = mapped[0] ? wf_neg(x[0]) : NULL;
}

static void count_release(void *count) { ++*(int *)count; }

static void call_custom(const wf_array *x, wf_array *y, void *custom) {
  wf_custom_call(custom, x, 1, y, 1);
}

static void map_custom(const wf_array *x, wf_array *y, void *custom) {
  wf_vmap(call_custom, custom, x, 1, y, 1);
}

static void checkpoint_custom(const wf_array *x, wf_array *y, void *custom) {
  wf_checkpoint(map_custom, custom, x, 1, y, 1);
}

TEST(each_transform_uses_its_custom_rule_or_sees_through) {
  for (int rules = 0; rules < 8; rules++) {
    int releases = 0;
    wf_custom_function custom = {sizeof custom,
                                 square,
                                 rules & 1 ? seven_x : NULL,
                                 rules & 2 ? seven_x : NULL,
                                 rules & 4 ? negate_all : NULL,
                                 &releases,
                                 count_release};
    const wf_function callers[] = {call_custom, map_custom, checkpoint_custom};
    for (int caller = 0; caller < 3; caller++) {
      WF_SCOPE;
      bool negates = caller && custom.vmap;
      wf_array x = FLOATS(1, 3), ones = FLOATS(1, 1), y, derivative;
      assert_ok(wf_vjp(callers[caller], &custom, &x, 1, &ones, &y, 1, &derivative));
      assert_values(wf_narrow(y, 0, 1, 1), negates ? -3 : 9);
      assert_values(wf_narrow(derivative, 0, 1, 1), custom.vjp ? 21 : negates ? -1 : 6);
      assert_ok(wf_jvp(callers[caller], &custom, &x, 1, &ones, &y, 1, &derivative));
      assert_values(wf_narrow(derivative, 0, 1, 1), custom.jvp ? 21 : negates ? -1 : 6);
    }
    assert_int_equal(releases, 6);
  }
}

static void wrong_shape(const wf_array *x, const wf_array *y, const wf_array *given,
                        wf_array *results, void *unused) {
  (void)x, (void)y, (void)unused;
  results[0] = wf_sum(given[0]);
}

TEST(a_custom_rule_with_a_wrong_shape_is_an_error) {
  wf_custom_function custom = {sizeof custom, square, .vjp = wrong_shape};
  wf_array x = FLOATS(1, 3), y, gradient;
  assert_fails(wf_vjp(call_custom, &custom, &x, 1, &x, &y, 1, &gradient), WF_VALUE_ERROR,
               "result 0 of the vjp rule has shape (), not (2)");
}

int main(void) {
  setenv("WEFT_THREADS", "2", 1);  // the bounds on memory leave no room for more threads' scratch
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(jvp_goes_through_where_and_gives_zeros_for_integers),
      cmocka_unit_test(a_jvp_of_a_gradient_is_a_hessian_product),
      cmocka_unit_test(a_vmap_of_a_gradient_gives_one_for_each_example),
      cmocka_unit_test(vmap_takes_unmapped_inputs_and_outputs),
      cmocka_unit_test(vmap_names_its_mistakes),
      cmocka_unit_test(outputs_that_overlap_the_inputs_are_refused),
      cmocka_unit_test(a_gradient_goes_through_nested_vmaps_and_what_they_capture),
      cmocka_unit_test(checkpoints_give_the_same_gradient_in_less_memory),
      cmocka_unit_test(a_gradient_keeps_only_the_input_of_a_formula),
      cmocka_unit_test(a_gradient_keeps_only_the_input_of_a_norm),
      cmocka_unit_test(each_transform_uses_its_custom_rule_or_sees_through),
      cmocka_unit_test(a_custom_rule_with_a_wrong_shape_is_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
