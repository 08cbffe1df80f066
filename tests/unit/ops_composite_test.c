// What the conformance table cannot see of the composite ops: memory, messages and fixed values.
#include "unit/expect.h"

static wf_array counting(wf_ints shape) {
  int64_t size = 1;
  for (size_t i = 0; i < shape.count; i++) size *= shape.items[i];
  return evaluated(wf_reshape(wf_arange(0, (double)size, 1, WF_FLOAT32), shape));
}

static const void *address_of(wf_array a) {
  wf_ints strides;
  const void *address = wf_strided_data(a, &strides);
  assert_non_null(address);
  return address;
}

TEST(a_copy_has_memory_of_its_own) {
  static const float data[] = {1, 2, 3};
  wf_array copy;
  {
    WF_SCOPE;
    copy = wf_escape(wf_copy(wf_wrap_data(data, 3, WF_FLOAT32, WF_SHAPE(3), NULL, NULL)));
  }
  assert_ptr_not_equal(address_of(copy), data);
  assert_values(copy, 1, 2, 3);
  assert_ptr_not_equal(address_of(wf_copy(copy)), address_of(copy));
}

TEST(views_share_memory) {
  wf_array a = counting(WF_SHAPE(4, 4));
  const float *first = address_of(a);
  assert_ptr_equal(address_of(wf_view(a, WF_UINT8)), first);
  assert_ptr_equal(address_of(wf_as_strided(a, WF_SHAPE(2), .offset = 3)), first + 3);
  assert_ptr_equal(address_of(wf_diagonal(a, .offset = -1)), first + 4);
  assert_ptr_equal(address_of(wf_flip(a)), first + 15);
}

TEST(a_column_major_array_is_copied_unless_it_is_allowed) {
  wf_array a = counting(WF_SHAPE(2, 3)), lazy = wf_transpose(a);
  assert_ptr_equal(address_of(wf_contiguous(lazy, .allow_column_major = true)), address_of(a));
  wf_array stored = evaluated(wf_transpose(a));
  assert_ptr_equal(address_of(wf_contiguous(stored, .allow_column_major = true)), address_of(a));
  assert_non_null(wf_data(wf_contiguous(stored), WF_FLOAT32));
  assert_non_null(wf_data(wf_contiguous(wf_flip(a), .allow_column_major = true), WF_FLOAT32));
}

TEST(a_view_shows_the_bits_of_floats_and_of_numbers) {
  assert_values(wf_view(FLOATS(1, -2), WF_UINT32), 0x3f800000, 0xc0000000);
  assert_values(wf_view(wf_scalar(1, WF_FLOAT16), WF_INT16), 0x3c00);
  assert_values(wf_view(wf_make_complex(FLOATS(1, 3), FLOATS(2, 4)), WF_FLOAT32), 1, 2, 3, 4);
  wf_array bytes = evaluated(wf_arange(0, 5, 1, WF_UINT8));
  assert_values(wf_view(wf_narrow(bytes, 0, 1, 4), WF_UINT32), 0x04030201);
}

static wf_array weighted_imaginary_parts(const wf_array *x, void *unused) {
  (void)unused;
  return wf_sum(wf_mul(wf_imag(wf_view(x[0], WF_COMPLEX64)), FLOATS(5, 7)));
}

static wf_array sum_of_halves(const wf_array *x, void *unused) {
  (void)unused;
  return wf_sum(wf_view(x[0], WF_FLOAT16));
}

TEST(only_the_view_as_complex_numbers_has_a_gradient) {
  wf_array x = FLOATS(1, 2, 3, 4), gradient;
  wf_value_and_grad(weighted_imaginary_parts, NULL, &x, 1, &gradient);
  assert_values(gradient, 0, 5, 0, 7);
  wf_value_and_grad(sum_of_halves, NULL, &x, 1, &gradient);
  expect_failure(gradient, WF_UNSUPPORTED_ERROR, "[view]");
}

TEST(dependencies_are_computed_and_pass_on_their_failures) {
  wf_array a = FLOATS(1, 2), other = wf_add(a, 1);
  assert_values(wf_depends(a, &other, 1), 1, 2);
  assert_true(wf_is_ready(other));
  wf_array bad = wf_take(a, INTS(5));
  assert_int_equal(WF_EVAL(wf_depends(a, &bad, 1)), WF_INDEX_ERROR);
}

TEST(a_scaled_add_reuses_its_destination) {
  wf_array source = counting(WF_SHAPE(1000)), sum;
  {
    WF_SCOPE;
    sum = wf_escape(wf_scaled_add(evaluated(wf_ones(WF_SHAPE(1000), WF_INT32)), 2, source));
  }
  int64_t before = statistics().in_place;
  assert_ok(WF_EVAL(sum));
  assert_int_equal(statistics().in_place, before + 1);
  assert_values(wf_narrow(sum, 0, 0, 3), 1, 3, 5);
}

TEST(a_scaled_cast_converts_before_it_multiplies) {
  assert_values(wf_scaled_cast(INTS(0, 0), 2, FLOATS(1.5F, -2.5F)), 2, -4);
  wf_array pair = wf_make_complex(FLOATS(1), 2);
  assert_values(wf_view(wf_scaled_add(pair, pair, INTS(3)), WF_FLOAT32), 4, 8);
}

TEST(arrays_like_another_take_a_dtype) {
  wf_array a = FLOATS(1, 2);
  expect_same(wf_zeros_like(a, .dtype = WF_INT32), INTS(0, 0));
  expect_same(wf_ones_like(a, .dtype = WF_INT32), INTS(1, 1));
  expect_same(wf_full_like(a, 7, .dtype = WF_INT32), INTS(7, 7));
}

TEST(comparisons_answer_in_c) {
  assert_true(wf_are_identical(FLOATS(1, NAN), FLOATS(1, NAN)));
  assert_false(wf_are_identical(FLOATS(1, 2), INTS(1, 2)));
  assert_true(wf_are_equal(FLOATS(1, 2), INTS(1, 2)));
  assert_false(wf_are_equal(FLOATS(NAN), FLOATS(NAN)));
  assert_false(wf_are_equal(FLOATS(1), FLOATS(1, 1)));
  assert_true(wf_are_close(FLOATS(1, INFINITY), FLOATS(1.000001F, INFINITY)));
  assert_false(wf_are_close(FLOATS(1), FLOATS(1.000001F), .rtol = WF_FLOAT(0)));
  assert_false(wf_are_close(FLOATS(1), FLOATS(1, 1)));
  assert_false(wf_are_close(FLOATS(1), wf_take(FLOATS(1), INTS(3))));
  assert_int_equal(wf_last_status(), WF_INDEX_ERROR);
}

TEST(comparisons_do_not_round_integers) {
  assert_false(wf_are_equal(INTS(16777217), FLOATS(16777216)));
  assert_false(wf_are_equal(FLOATS(0x1p31F), INTS(INT32_MAX)));
  assert_true(wf_are_equal(FLOATS(-0x1p31F), INTS(INT32_MIN)));
  assert_false(wf_are_equal(wf_astype(INTS(16777217), WF_UINT64), INTS(16777216)));
  assert_false(wf_are_close(INTS(16777217), INTS(16777216), .rtol = WF_FLOAT(0)));
}

TEST(uint64_is_compared_exactly_with_signed_integers) {
  const uint64_t numbers[] = {16777217, 16777216, 16777215, UINT64_MAX};
  wf_array a = wf_from_data(numbers, 4, WF_UINT64, WF_SHAPE(4));
  wf_array b = INTS(16777216, 16777216, 16777216, -1);
  assert_values(wf_equal(a, b), 0, 1, 0, 0);
  assert_values(wf_not_equal(b, a), 1, 0, 1, 1);
  assert_values(wf_less(a, b), 0, 0, 1, 0);
  assert_values(wf_less_equal(b, a), 1, 1, 0, 1);
  assert_values(wf_greater(a, b), 1, 0, 0, 1);
  assert_values(wf_greater_equal(b, a), 0, 1, 1, 0);
  expect_failure(wf_equal(a, INTS(1, 2)), WF_VALUE_ERROR, "[equal]");
}

TEST(norms_of_high_order_do_not_overflow) {
  expect_values(wf_linalg_norm(FLOATS(3, -400), .order = WF_FLOAT(50)), 1e-4, NUMBERS(400));
  expect_values(wf_linalg_norm(FLOATS(30, 400), .order = WF_FLOAT(-50)), 1e-5, NUMBERS(30));
  expect_values(wf_linalg_norm(FLOATS(1e-3F, 0), .order = WF_FLOAT(50)), 1e-9, NUMBERS(1e-3));
  assert_values(wf_linalg_norm(FLOATS(0, 0), .order = WF_FLOAT(3)), 0);
  assert_values(wf_linalg_norm(FLOATS(1, INFINITY), .order = WF_FLOAT(3)), INFINITY);
}

static wf_array deviation(const wf_array *x, void *unused) {
  (void)unused;
  return wf_std(x[0]);
}

TEST(the_deviation_of_equal_elements_has_a_gradient_of_zero) {
  wf_array x = FLOATS(2, 2, 2, 2), gradient;
  assert_values(wf_value_and_grad(deviation, NULL, &x, 1, &gradient), 0);
  assert_values(gradient, 0, 0, 0, 0);
}

TEST(partial_results_of_16_bit_floats_stay_wide) {
  wf_array big = wf_full(WF_SHAPE(4), 60000, WF_FLOAT16), small = wf_full_like(big, 0x1p-8);
  assert_values(wf_max(wf_add_n(WF_ARRAYS(wf_neg(big), big, big))), 60000);
  assert_values(wf_einsum("i,j->", WF_ARRAYS(big, small)), 3750);
  assert_values(wf_avg_pool1d(wf_reshape(big, WF_SHAPE(1, 4, 1)), .window = 4), 60000);
  assert_values(wf_std(ARRAY(WF_FLOAT16, WF_SHAPE(2), -1000, 1000)), 1000);
}

// From left to right, the first product alone would need 256 GB.
TEST(einsum_multiplies_in_a_cheap_order) {
  wf_array v = wf_ones(WF_SHAPE(1 << 18), WF_FLOAT32), row = wf_reshape(v, WF_SHAPE(1, -1));
  wf_array tall = wf_ones(WF_SHAPE(1 << 18, 2), WF_FLOAT32);
  assert_values(wf_einsum("i,j,ai,j->a", WF_ARRAYS(v, v, row, v)), 0x1p36);
  assert_values(wf_max(wf_einsum("ik,jk,j->i", WF_ARRAYS(tall, tall, v))), 0x1p19);
}

TEST(einsum_says_what_is_wrong_with_its_subscripts) {
  static const char *const cases[][2] = {{"i%s", "cannot read"},
                                         {"i..", "cannot read"},
                                         {"...i...", "cannot read"},
                                         {"ij,k", "needs more operands"},
                                         {"ijk", "names 3 axes"},
                                         {"ij->k", "no operand has"},
                                         {"ij->ii", "twice"},
                                         {"ij->i->j", "more than one result"},
                                         {"...i->i", "lacks the"},
                                         {"ii", "lengths 2 and 3"},
                                         {"abcdefghijklmnopq", "more than 16 axes"},
                                         {NULL, "NULL"}};
  wf_array a = counting(WF_SHAPE(2, 3));
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    expect_failure(wf_einsum(cases[i][0], &a, 1), WF_VALUE_ERROR, cases[i][1]);
}

static wf_array transformed_squares(int count) {
  return wf_hadamard_transform(wf_square(wf_arange(1, count + 1, 1, WF_FLOAT32)),
                               .scale = WF_FLOAT(1));
}

// The expected values are MLX 0.32's, for the input 1, 4, 9, ...
TEST(hadamard_matrices_are_those_of_mlx) {
  assert_values(transformed_squares(12), 642, -80, 30, -28, -314, -44, -58, -116, 278, -204, 14,
                -268);
  assert_values(transformed_squares(20), 66, 204, 254, 316, 490, -62, -352, -22, 328, 58, 532, 642,
                532, 402, 492, -1768, -1622, -1572, -1518, -1360);
  assert_values(transformed_squares(28), -1632, -1306, -1164, -1206, -1236, -1058, -672, -1064,
                -866, -1488, -914, -320, -938, -752, -1206, -644, -650, -1084, -1554, -1612, -1062,
                -3622, -4012, -3598, -3360, -3102, -2628, -2974);
  assert_values(transformed_squares(24), 4850, -286, -610, 30, 234, -6, -194, 30, -2438, 74, -306,
                46, -470, -6, -866, 62, 2138, -86, -1554, 78, 106, -6, -2050, 94);
}

TEST(im2col_times_a_weight_is_a_convolution) {
  wf_array x = counting(WF_SHAPE(2, 4, 5, 3)), weight = counting(WF_SHAPE(2, 2, 3, 3));
  wf_array columns = wf_im2col(x, .windows = WF_INTS(2, 3), .padding = 1, .stride = 2);
  wf_array product = wf_inner(columns, wf_flatten(wf_moveaxis(weight, -1, 1), .from = 1));
  expect_same(product,
              wf_reshape(wf_conv2d(x, weight, .padding = 1, .stride = 2), WF_SHAPE(-1, 2)));
}

TEST(ops_with_several_results_give_each_the_error) {
  wf_array parts[2];
  assert_fails(wf_split(FLOATS(1, 2, 3), parts, 2), WF_VALUE_ERROR, "2 equal parts");
  expect_failure(parts[1], WF_VALUE_ERROR, "[split]");
  assert_fails(wf_meshgrid(WF_ARRAYS(parts[0], FLOATS(1)), parts), WF_VALUE_ERROR, "[split]");
  assert_fails(wf_unstack(FLOATS(1), NULL, 1, 0), WF_VALUE_ERROR, "NULL");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_copy_has_memory_of_its_own),
      cmocka_unit_test(views_share_memory),
      cmocka_unit_test(a_column_major_array_is_copied_unless_it_is_allowed),
      cmocka_unit_test(a_view_shows_the_bits_of_floats_and_of_numbers),
      cmocka_unit_test(only_the_view_as_complex_numbers_has_a_gradient),
      cmocka_unit_test(dependencies_are_computed_and_pass_on_their_failures),
      cmocka_unit_test(a_scaled_add_reuses_its_destination),
      cmocka_unit_test(a_scaled_cast_converts_before_it_multiplies),
      cmocka_unit_test(arrays_like_another_take_a_dtype),
      cmocka_unit_test(comparisons_answer_in_c),
      cmocka_unit_test(comparisons_do_not_round_integers),
      cmocka_unit_test(uint64_is_compared_exactly_with_signed_integers),
      cmocka_unit_test(norms_of_high_order_do_not_overflow),
      cmocka_unit_test(the_deviation_of_equal_elements_has_a_gradient_of_zero),
      cmocka_unit_test(partial_results_of_16_bit_floats_stay_wide),
      cmocka_unit_test(einsum_multiplies_in_a_cheap_order),
      cmocka_unit_test(einsum_says_what_is_wrong_with_its_subscripts),
      cmocka_unit_test(hadamard_matrices_are_those_of_mlx),
      cmocka_unit_test(im2col_times_a_weight_is_a_convolution),
      cmocka_unit_test(ops_with_several_results_give_each_the_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
