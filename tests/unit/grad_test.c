// The gradient transform itself; the conformance table checks each op's rule.
#include "unit/testing.h"

static wf_array cube(const wf_array *inputs, void *peek) {
  wf_array square = wf_mul(inputs[0], inputs[0]);
  if (peek) *(double *)peek = wf_item(wf_sum(square));
  return wf_sum(wf_mul(square, inputs[0]));
}

static wf_array slope_of_cube(const wf_array *inputs, void *peek) {
  wf_array gradient;
  wf_value_and_grad(cube, peek, inputs, 1, &gradient);
  return wf_sum(gradient);
}

TEST(gradients_nest_and_the_function_may_evaluate) {
  wf_array x = FLOATS(1, 2), first, second;
  double peeked = 0;
  assert_values(wf_value_and_grad(cube, &peeked, &x, 1, &first), 9);
  assert_true(peeked == 5);
  assert_values(first, 3, 12);
  assert_values(wf_value_and_grad(slope_of_cube, &peeked, &x, 1, &second), 15);
  assert_values(second, 6, 12);
}

static wf_array times_captured(const wf_array *inputs, void *captured) {
  return wf_sum(wf_mul(inputs[0], *(wf_array *)captured));
}

// d/dy (x * y) at y = x, times x. Confusing the two variables gives a slope other than 2x.
static wf_array inner_slope_times_x(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = inputs[0], gradient;
  wf_value_and_grad(times_captured, &x, &x, 1, &gradient);
  return wf_sum(wf_mul(gradient, x));
}

TEST(an_input_is_told_apart_from_other_uses_of_its_array) {
  wf_array x = FLOATS(3), gradient;
  wf_value_and_grad(times_captured, &x, &x, 1, &gradient);
  assert_values(gradient, 3);
  wf_value_and_grad(inner_slope_times_x, NULL, &x, 1, &gradient);
  assert_values(gradient, 6);
}

static void three_outputs(const wf_array *inputs, wf_array *outputs, void *unused) {
  (void)unused;
  outputs[0] = wf_mul(inputs[0], wf_stop_gradient(inputs[1]));
  outputs[1] = inputs[0];
  outputs[2] = wf_add(inputs[2], 1);
}

TEST(vjp_sums_over_outputs_and_gives_zeros_where_nothing_flows) {
  wf_array inputs[] = {FLOATS(1, 2), FLOATS(3, 4), INTS(5)}, outputs[3], gradients[3];
  wf_array cotangents[] = {FLOATS(1, 10), FLOATS(100, 100), INTS(1)};
  assert_ok(wf_vjp(three_outputs, NULL, inputs, 3, cotangents, outputs, 3, gradients));
  assert_values(outputs[0], 3, 8);
  assert_values(gradients[0], 103, 140);
  assert_values(gradients[1], 0, 0);
  assert_values(gradients[2], 0);
  assert_int_equal(wf_dtype_of(gradients[2]), WF_INT32);

  cotangents[1] = FLOATS(1);
  assert_fails(wf_vjp(three_outputs, NULL, inputs, 3, cotangents, outputs, 3, gradients),
               WF_VALUE_ERROR, "output 1 has shape (2), but its cotangent has (1)");
  assert_true(wf_failed(outputs[0]) && wf_failed(gradients[2]));
}

static wf_array times_own_bits(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array bits = wf_view(wf_stop_gradient(inputs[0]), WF_FLOAT16);
  return wf_sum(wf_mul(inputs[0], wf_view(bits, WF_FLOAT32)));
}

TEST(an_op_behind_stop_gradient_needs_no_rule) {
  wf_array x = FLOATS(2, 3), gradient;
  assert_values(wf_value_and_grad(times_own_bits, NULL, &x, 1, &gradient), 13);
  assert_values(gradient, 2, 3);
}

static wf_array used_often(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array uses[1000];
  for (int i = 0; i < 1000; i++) uses[i] = inputs[0];
  return wf_sum(wf_stack(uses, 1000, 0));
}

TEST(the_gradients_of_many_uses_add_up_wide) {
  wf_array x = wf_scalar(1, WF_BFLOAT16), gradient;
  wf_value_and_grad(used_often, NULL, &x, 1, &gradient);
  assert_int_equal(wf_dtype_of(gradient), WF_BFLOAT16);
  assert_values(gradient, 1000);
}

static wf_array constant(const wf_array *inputs, void *result) {
  (void)inputs;
  return *(wf_array *)result;
}

TEST(a_function_with_no_single_float_value_is_refused) {
  const struct {
    wf_array result;
    wf_status kind;
    const char *text;
  } cases[] = {{FLOATS(1, 2), WF_VALUE_ERROR, "one value, not shape (2)"},
               {INTS(1), WF_TYPE_ERROR, "a float, not int32"},
               {NULL, WF_VALUE_ERROR, "did not set output 0"},
               {wf_error_array(WF_IO_ERROR, "no data"), WF_IO_ERROR, "no data"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    wf_array x = FLOATS(1), result = cases[i].result, gradient;
    assert_fails(wf_check(wf_value_and_grad(constant, &result, &x, 1, &gradient)), cases[i].kind,
                 cases[i].text);
    assert_true(wf_failed(gradient));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gradients_nest_and_the_function_may_evaluate),
      cmocka_unit_test(an_input_is_told_apart_from_other_uses_of_its_array),
      cmocka_unit_test(vjp_sums_over_outputs_and_gives_zeros_where_nothing_flows),
      cmocka_unit_test(an_op_behind_stop_gradient_needs_no_rule),
      cmocka_unit_test(the_gradients_of_many_uses_add_up_wide),
      cmocka_unit_test(a_function_with_no_single_float_value_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
