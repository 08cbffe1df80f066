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

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(addmm_scales_a_product_that_float16_cannot_hold),
      cmocka_unit_test(uniform_numbers_cover_a_range_wider_than_the_largest_float),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
