// What each op's options and defaults do to its shape and values. Expected values are NumPy's.
#include "unit/testing.h"

#define F32(...) wf_zeros(WF_SHAPE(__VA_ARGS__), WF_FLOAT32)
#define I32(...) wf_zeros(WF_SHAPE(__VA_ARGS__), WF_INT32)
#define LIST(...) \
  ((const double[]){__VA_ARGS__}), (sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void has_shape(wf_array a, const char *shape) {
  assert_string_equal(wf_failed(a) ? wf_error(a) : WF_INTS_TEXT(wf_shape(a)), shape);
}

static wf_array vector(const double *values, size_t count) {
  return wf_from_data(values, count, WF_FLOAT64, WF_SHAPE((int64_t)count));
}

TEST(reductions_default_to_all_axes) {
  wf_array x = F32(2, 3, 4);
  has_shape(wf_sum(x), "()");
  has_shape((wf_sum)(x, NULL), "()");
  has_shape(wf_sum(x, .axes = WF_AXES()), "(2,3,4)");
  has_shape(wf_max(x, .axes = WF_AXES(-1, 0)), "(3)");
  has_shape(wf_mean(x, .axes = WF_AXES(1), .keepdims = true), "(2,1,4)");
  has_shape(wf_logsumexp(F32(1, 3, 4), .axes = WF_AXES(1)), "(1,4)");
  has_shape(wf_logsumexp(F32(1, 3, 4)), "()");
  has_shape(wf_argmax(x, .keepdims = true), "(1,1,1)");
  has_shape(wf_argmin(x, .axis = WF_INT(0)), "(3,4)");
}

TEST(an_older_option_struct_leaves_later_members_unset) {
  wf_reduce_options older = {offsetof(wf_reduce_options, keepdims), WF_AXES(0), true};
  has_shape((wf_sum)(F32(2, 3), &older), "(3)");
}

TEST(empty_reductions_give_their_identity) {
  wf_array x = F32(2, 0);
  assert_values(wf_sum(x, .axes = WF_AXES(1)), 0, 0);
  assert_values(wf_prod(x), 1);
  assert_values(wf_all(x), 1);
  assert_values(wf_any(x), 0);
  assert_values(wf_logsumexp(x, .axes = WF_AXES(1)), -INFINITY, -INFINITY);
  assert_true(isnan(wf_item(wf_mean(x))));
  has_shape(wf_max(x, .axes = WF_AXES(0)), "(0)");
  has_shape(wf_softmax(x), "(2,0)");
}

TEST(axes_are_merged_added_and_moved) {
  wf_array x = F32(2, 1, 3, 4);
  has_shape(wf_reshape(x, WF_SHAPE(-1, 4)), "(6,4)");
  has_shape(wf_reshape(F32(0, 3), WF_SHAPE(3, -1)), "(3,0)");
  has_shape(wf_flatten(x), "(24)");
  has_shape(wf_flatten(F32()), "(1)");
  has_shape(wf_flatten(x, .from = 1), "(2,12)");
  has_shape(wf_flatten(x, .to = WF_INT(-2)), "(6,4)");
  has_shape(wf_squeeze(x), "(2,3,4)");
  has_shape(wf_expand_dims(x, WF_AXES(0, -1)), "(1,2,1,3,4,1)");
  has_shape(wf_transpose(x), "(4,3,1,2)");
  has_shape(wf_transpose(x, .axes = WF_AXES(0, -1, 1, 2)), "(2,4,1,3)");
  has_shape(wf_swapaxes(x, 0, -1), "(4,1,3,2)");
  has_shape(wf_stack(WF_ARRAYS(x, x), -1), "(2,1,3,4,2)");
  has_shape(wf_concatenate(WF_ARRAYS(x, F32(2, 0, 3, 4), x), 1), "(2,2,3,4)");
  has_shape(wf_take(x, I32(5, 6), .axis = WF_INT(2)), "(2,1,5,6,4)");
  has_shape(wf_take(x, 1, .axis = WF_INT(0)), "(1,3,4)");
  has_shape(wf_take(x, I32(5, 6)), "(5,6)");
  has_shape(wf_take_along_axis(x, I32(1, 5, 7, 4), 2), "(2,5,7,4)");
  has_shape(wf_one_hot(I32(5, 6), 3, WF_NO_DTYPE), "(5,6,3)");
}

TEST(slices_follow_python) {
  wf_array x = vector(LIST(0, 1, 2, 3, 4));
  assert_values(wf_slice(x, .step = WF_INTS(-2)), 4, 2, 0);
  assert_values(wf_slice(x, .start = WF_INTS(-2)), 3, 4);
  assert_values(wf_slice(x, .start = WF_INTS(-99), .stop = WF_INTS(2)), 0, 1);
  assert_values(wf_slice(x, .start = WF_INTS(3), .stop = WF_INTS(0), .step = WF_INTS(-2)), 3, 1);
  assert_values(wf_slice(x, .stop = WF_INTS(INT64_MIN), .step = WF_INTS(INT64_MIN)), 4);
  assert_values(wf_slice(x, .stop = WF_INTS(INT64_MAX), .step = WF_INTS(INT64_MAX)), 0);
  has_shape(wf_slice(x, .start = WF_INTS(4), .stop = WF_INTS(2)), "(0)");
  has_shape(wf_slice(F32(4, 5, 6), .stop = WF_INTS(2), .axes = WF_AXES(-2)), "(4,2,6)");
  assert_values(wf_narrow(x, 0, -3, 2), 2, 3);
  assert_values(wf_slice_update(x, 9, .start = WF_INTS(1), .step = WF_INTS(2)), 0, 9, 2, 9, 4);
  assert_values(wf_slice_update(x, x, .step = WF_INTS(-1)), 4, 3, 2, 1, 0);
  assert_values(wf_narrow_update(x, vector(LIST(7, 8)), 0, 2), 0, 1, 7, 8, 4);
}

TEST(products_and_windows_have_the_shapes_of_their_formulas) {
  has_shape(wf_matmul(F32(3), F32(3)), "()");
  has_shape(wf_matmul(F32(5, 2, 3), F32(3)), "(5,2)");
  has_shape(wf_matmul(F32(3), F32(5, 3, 4)), "(5,4)");
  has_shape(wf_matmul(F32(5, 2, 0), F32(0, 4)), "(5,2,4)");
  has_shape(wf_matmul(F32(6, 1, 2, 3), F32(5, 3, 4)), "(6,5,2,4)");

  wf_array x = F32(2, 9, 8, 4), w = F32(6, 3, 2, 4);
  has_shape(wf_conv2d(x, w), "(2,7,7,6)");
  has_shape(wf_conv2d(x, w, .stride = 2, .padding = 1), "(2,5,5,6)");
  has_shape(wf_conv2d(x, w, .strides = WF_INTS(2, 1), .dilations = WF_INTS(1, 3)), "(2,4,5,6)");
  has_shape(wf_conv1d(F32(2, 9, 4), F32(6, 3, 2), .groups = 2), "(2,7,6)");
  has_shape(wf_max_pool2d(x, .window = 2), "(2,4,4,4)");
  has_shape(wf_max_pool2d(x, .windows = WF_INTS(3, 2), .stride = 1, .padding = 1), "(2,9,9,4)");
  has_shape(wf_max_pool3d(F32(1, 4, 4, 4, 2), .window = 2, .dilation = 2), "(1,1,1,1,2)");
}

TEST(ranges_and_rounding_are_exact) {
  assert_values(wf_arange(1, 2, 0.25, WF_NO_DTYPE), 1, 1.25, 1.5, 1.75);
  assert_values(wf_arange(5, 0, -2, WF_UINT8), 5, 3, 1);
  assert_values(wf_arange(0.5, 5, 1.5, WF_INT32), 0, 2, 4);
  assert_values(wf_sub(wf_arange(0x1p60, 0x1p60 + 256, 100, WF_INT64), 1LL << 60), 0, 100, 200);
  has_shape(wf_arange(3, 1, 1, WF_INT32), "(0)");
  assert_values(wf_round(vector(LIST(0.5, 1.5, -2.5))), 0, 2, -2);
  assert_values(wf_round(vector(LIST(1.26, 1e308)), .decimals = 1), 1.3, 1e308);
  assert_values(wf_round(vector(LIST(1250, 1)), .decimals = -400), 0, 0);
  assert_values(wf_round(wf_astype(vector(LIST(15, 25, -15, -26)), WF_INT8), .decimals = -1), 20,
                20, -20, -30);
}

static wf_array product(const wf_array *inputs, void *unused) {
  (void)unused;
  return wf_prod(inputs[0]);
}

TEST(the_gradient_of_a_product_is_exact_at_zeros) {
  wf_array x = vector(LIST(2, 0, 3, 5, 7)), gradient;
  wf_value_and_grad(product, NULL, &x, 1, &gradient);
  assert_values(gradient, 0, 210, 0, 0, 0);
  x = wf_reshape(vector(LIST(1, 2, 3, 4, 5, 6)), WF_SHAPE(2, 3));
  wf_value_and_grad(product, NULL, &x, 1, &gradient);
  assert_values(gradient, 720, 360, 240, 180, 144, 120);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reductions_default_to_all_axes),
      cmocka_unit_test(an_older_option_struct_leaves_later_members_unset),
      cmocka_unit_test(empty_reductions_give_their_identity),
      cmocka_unit_test(axes_are_merged_added_and_moved),
      cmocka_unit_test(slices_follow_python),
      cmocka_unit_test(products_and_windows_have_the_shapes_of_their_formulas),
      cmocka_unit_test(ranges_and_rounding_are_exact),
      cmocka_unit_test(the_gradient_of_a_product_is_exact_at_zeros),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
