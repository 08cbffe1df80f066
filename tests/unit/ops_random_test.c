// Random numbers, against values that were read from MLX 0.32.
#include "unit/testing.h"

#define LIST(...) \
  ((const double[]){__VA_ARGS__}), (sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void is_within(double bound, wf_array a, const double *expected, size_t count) {
  double values[16];
  if (wf_read(a, values, count, WF_FLOAT64)) fail_msg("%s", wf_last_error());
  for (size_t i = 0; i < count; i++) {
    if (fabs(values[i] - expected[i]) <= bound) continue;
    fail_msg("element %zu is %.17g, not %.17g", i, values[i], expected[i]);
  }
}

static void is(wf_array a, const double *expected, size_t count) {
  is_within(0, a, expected, count);
}

TEST(keys_split_as_in_mlx) {
  is(wf_random_split(wf_random_key(0), 2), LIST(4146024105, 967050713, 2718843009, 1272950319));
  is(wf_random_split(wf_random_key((7ULL << 32) + 9), 3),
     LIST(1292300866, 1497733052, 533071927, 3767477245, 761891235, 1243716603));
}

TEST(narrow_bits_are_the_bytes_of_the_words) {
  wf_array key = wf_random_key(0);
  const uint32_t words[] = {4146024105, 967050713, 2718843009, 1272950319};
  wf_array bytes = wf_random_bits(WF_SHAPE(3, 5), .dtype = WF_UINT8, .key = key);
  wf_array halves = wf_random_bits(WF_SHAPE(7), .dtype = WF_UINT16, .key = key);
  assert_int_equal(WF_EVAL(bytes, halves), WF_OK);
  assert_memory_equal(wf_data(bytes, WF_UINT8), words, 15);
  assert_memory_equal(wf_data(halves, WF_UINT16), words, 14);
}

TEST(uniform_has_the_bits_of_mlx) {
  wf_array key = wf_random_key(0);
  is(wf_random_uniform(0, 1, WF_SHAPE(), .key = key), LIST(0.41845712F));
  is(wf_random_uniform(-2, 3.3, WF_SHAPE(5), .key = key),
     LIST(1.0448529720306396, -1.4716637134552002, 0.08374953269958496, 2.7391457557678223,
          1.1618027687072754));
  is(wf_random_uniform(-2, 3.3, WF_SHAPE(5), .key = key, .dtype = WF_FLOAT16),
     LIST(1.046875, -1.4716796875, 0.083984375, 2.73828125, 1.162109375));
  is(wf_random_uniform(-2, 3.3, WF_SHAPE(5), .key = key, .dtype = WF_BFLOAT16),
     LIST(1.046875, -1.46875, 0.078125, 2.75, 1.171875));
  is_within(1e-7, wf_random_uniform(0, 1, WF_SHAPE(), .key = key, .dtype = WF_FLOAT64),
            LIST(0.41845712));
}

TEST(other_distributions_agree_with_mlx) {
  wf_array key = wf_random_key(0);
  is_within(1e-6, wf_random_normal(WF_SHAPE(5), .key = key),
            LIST(0.18784416, -1.28334212, -0.27109155, 1.24905992, 0.24447002));
  is_within(2e-6, wf_random_normal(WF_SHAPE(), .key = key, .loc = 3, .scale = WF_FLOAT(2)),
            LIST(3 - 2 * 0.20584205));
  wf_array z = wf_random_normal(WF_SHAPE(3), .key = key, .dtype = WF_COMPLEX64);
  is_within(1e-6, wf_real(z), LIST(0.13282588, 0.45920810, 0.17286640));
  is_within(1e-6, wf_imag(z), LIST(-0.90745991, 0.88321877, -0.08304928));
  is(wf_random_randint(-5, 100, WF_SHAPE(5), .key = key), LIST(55, 5, 36, 88, 57));
  is(wf_random_bernoulli(0.3, .shape = WF_SHAPE(12), .key = key),
     LIST(0, 1, 0, 0, 0, 0, 0, 1, 0, 1, 1, 0));
}

TEST(distributions_on_the_line_agree_with_mlx) {
  wf_array key = wf_random_key(0);
  is_within(1e-6, wf_random_truncated_normal(-1, 2, WF_SHAPE(5), .key = key),
            LIST(0.32904294, -0.70547354, -0.048913356, 1.2298584, 0.37723759));
  is_within(1e-6, wf_random_gumbel(WF_SHAPE(5), .key = key),
            LIST(0.59013182, -0.83539695, 0.068773717, 2.1905968, 0.66055512));
  is_within(2e-6, wf_random_laplace(WF_SHAPE(5), .key = key, .loc = 1, .scale = WF_FLOAT(2)),
            LIST(0.67731094, 4.2251635, 1.4807813, -2.1057072, 0.57080674));
  wf_array scale = wf_reshape(FLOATS(2, 3), WF_SHAPE(2, 1));
  is_within(3e-6, wf_random_normal_broadcast(FLOATS(1, -1), scale, WF_SHAPE(2, 2), .key = key),
            LIST(4.6321745, -2.5097694, 2.0196676, -2.604506));
}

TEST(multivariate_normal_agrees_with_mlx) {
  wf_array means = wf_reshape(FLOATS(1, -1, 0, 5), WF_SHAPE(2, 2));
  wf_array covariance = wf_reshape(FLOATS(2, 0.6F, 0.6F, 1), WF_SHAPE(2, 2));
  is_within(
      3e-6,
      wf_random_multivariate_normal(means, covariance, WF_SHAPE(2, 1), .key = wf_random_key(0)),
      LIST(1.0142266, -1.3529611, -0.097954869, 6.5184741, -0.23565698, 0.72485697, -0.90623677,
           5.8750343));
}

TEST(choices_agree_with_mlx) {
  wf_array key = wf_random_key(0),
           logits = wf_reshape(FLOATS(0, 1, 0.5F, 1, 0, -0.5F), WF_SHAPE(2, 3));
  is(wf_random_categorical(logits, .key = key), LIST(2, 0));
  is(wf_random_categorical(logits, .key = key, .axis = WF_INT(0)), LIST(1, 1, 0));
  is(wf_random_categorical(logits, .key = key, .shape = WF_SHAPE(6, 2)),
     LIST(1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0));
  is(wf_random_categorical(logits, .key = key, .samples = WF_INT(6)),
     LIST(1, 2, 0, 2, 2, 0, 0, 1, 0, 0, 0, 0));
  is(wf_random_categorical(logits, .key = key, .axis = WF_INT(0), .samples = WF_INT(4)),
     LIST(0, 1, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1));
  is(wf_random_categorical(FLOATS(0, 1, 0.5F), .key = key, .samples = WF_INT(12)),
     LIST(2, 0, 1, 2, 1, 2, 1, 0, 1, 0, 1, 1));
  logits = wf_random_normal(WF_SHAPE(50000), .key = wf_random_key(3));
  is(wf_random_categorical(logits, .key = key), LIST(20184));
  is(wf_random_categorical(wf_expand_dims(logits, WF_AXES(0)), .key = key), LIST(20934));
  is(wf_random_permutation(10, .key = key), LIST(3, 6, 7, 4, 0, 2, 5, 1, 9, 8));
  is(wf_random_shuffle(wf_reshape(wf_arange(0, 8, 1, WF_INT32), WF_SHAPE(2, 4)), 1, .key = key),
     LIST(1, 3, 2, 0, 5, 7, 6, 4));
}

TEST(a_seed_gives_the_sequence_of_mlx) {
  wf_random_seed(5);
  wf_array first = wf_random_uniform(0, 1, WF_SHAPE(3));
  is(wf_random_uniform(0, 1, WF_SHAPE(3)),
     LIST(0.6723387837409973, 0.031405482441186905, 0.014829898253083229));
  is(first, LIST(0.17823846638202667, 0.9954615831375122, 0.09477576613426208));
}

TEST(randint_reaches_every_integer_of_its_range) {
  wf_random_seed(1);
  wf_array bytes = wf_random_randint(0, 256, WF_SHAPE(8192), .dtype = WF_UINT8);
  is(wf_all(wf_any(wf_one_hot(bytes, 256, WF_BOOL), .axes = WF_AXES(0))), LIST(1));
  is(wf_random_randint(4, 2, WF_SHAPE(2)), LIST(4, 4));

  // The mean of 8192 fair bits has a standard deviation of 0.0055.
  wf_array wide = wf_random_randint(INT64_MIN, INT64_MAX, WF_SHAPE(8192), .dtype = WF_INT64);
  is_within(0.025, wf_mean(wf_bitwise_and(wide, 1)), LIST(0.5));
  is_within(0.025, wf_mean(wf_less(wide, 0)), LIST(0.5));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(keys_split_as_in_mlx),
      cmocka_unit_test(narrow_bits_are_the_bytes_of_the_words),
      cmocka_unit_test(uniform_has_the_bits_of_mlx),
      cmocka_unit_test(other_distributions_agree_with_mlx),
      cmocka_unit_test(distributions_on_the_line_agree_with_mlx),
      cmocka_unit_test(multivariate_normal_agrees_with_mlx),
      cmocka_unit_test(choices_agree_with_mlx),
      cmocka_unit_test(a_seed_gives_the_sequence_of_mlx),
      cmocka_unit_test(randint_reaches_every_integer_of_its_range),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
