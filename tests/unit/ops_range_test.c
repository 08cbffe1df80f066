// Results that fit their dtype come out right even where a step on the way would not fit.
#include "unit/testing.h"

TEST(addmm_scales_a_product_that_float16_cannot_hold) {
  wf_array a = wf_full(WF_SHAPE(1, 1), 512, WF_FLOAT16);
  assert_values(wf_addmm(wf_ones_like(a), a, a, .alpha = WF_FLOAT(1.0 / 1024)), 257);
}

TEST(uniform_numbers_cover_a_range_wider_than_the_largest_float) {
  wf_array x =
      wf_random_uniform(-6e4, 6e4, WF_SHAPE(1000), .dtype = WF_FLOAT16, .key = wf_random_key(0));
  double least = wf_item(wf_min(x)), greatest = wf_item(wf_max(x));
  assert_true(least >= -6e4 && least < -5e4 && greatest > 5e4 && greatest <= 6e4);
}

TEST(ranges_may_be_wider_than_the_largest_float) {
  const double big = 0x1.8p127;
  assert_values(wf_div(wf_linspace(-big, big, 2), big), -1, 1);
  assert_values(wf_div(wf_linspace(-big, big, 5), big), -1, -0.5, 0, 0.5, 1);
  assert_values(wf_div(wf_arange(-big, 1.25 * big, big / 2, WF_FLOAT32), big), -1, -0.5, 0, 0.5, 1);
  assert_values(wf_div(wf_arange(big, -2 * big, -2 * big, WF_FLOAT32), big), 1, -1);
}

TEST(the_median_of_two_equal_numbers_is_that_number_at_any_size) {
  const float pairs[] = {0x1p-149F, 0x1p-149F, 0x1.8p127F, 0x1.8p127F};
  wf_array a = wf_from_data(pairs, 4, WF_FLOAT32, WF_SHAPE(2, 2));
  assert_values(wf_equal(a, wf_median(a, .axes = WF_AXES(1), .keepdims = true)), 1, 1, 1, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(addmm_scales_a_product_that_float16_cannot_hold),
      cmocka_unit_test(uniform_numbers_cover_a_range_wider_than_the_largest_float),
      cmocka_unit_test(ranges_may_be_wider_than_the_largest_float),
      cmocka_unit_test(the_median_of_two_equal_numbers_is_that_number_at_any_size),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
