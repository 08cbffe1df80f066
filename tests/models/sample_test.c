// wf_sample against probabilities that are worked out by hand.
#include <stdlib.h>
#include <weft/models.h>

#include "unit/testing.h"

enum { SIZE = 6, DRAWS = 20000 };

static const double chances[SIZE] = {0.05, 0.4, 0.02, 0.25, 0.16, 0.12};

// The same logits in each row, shifted so that they are not log-probabilities already.
static wf_array many_rows(void) {
  wf_array row = wf_add(wf_log(wf_from_data(chances, SIZE, WF_FLOAT64, WF_SHAPE(SIZE))), 3);
  return wf_broadcast_to(wf_astype(row, WF_FLOAT32), WF_SHAPE(DRAWS, SIZE));
}

// Tokens come in proportion to `weights`, within five standard deviations, and never if that is 0.
static void assert_drawn(const wf_sampling *sampling, const double weights[SIZE]) {
  static int32_t tokens[DRAWS];
  wf_array drawn = wf_sample(many_rows(), sampling, .key = wf_random_key(1));
  assert_int_equal(wf_dtype_of(drawn), WF_INT32);
  assert_ok(wf_read(drawn, tokens, DRAWS, WF_INT32));
  double counts[SIZE] = {0}, total = 0;
  for (int i = 0; i < DRAWS; i++) counts[tokens[i]]++;
  for (int i = 0; i < SIZE; i++) total += weights[i];
  for (int i = 0; i < SIZE; i++) {
    double p = weights[i] / total;
    if (fabs(counts[i] - p * DRAWS) <= 5 * sqrt(DRAWS * p * (1 - p))) continue;
    fail_msg("token %d came %.0f times, not about %.0f", i, counts[i], p * DRAWS);
  }
}

#define WARM(...) WF_SAMPLING(.temperature = WF_FLOAT(1), __VA_ARGS__)
#define WEIGHTS(...) ((const double[SIZE]){__VA_ARGS__})

TEST(the_default_is_greedy) { assert_drawn(NULL, WEIGHTS(0, 1)); }

TEST(temperature_is_a_root_of_the_probabilities) {
  assert_drawn(WARM(), chances);
  assert_drawn(WF_SAMPLING(.temperature = WF_FLOAT(0.5)), WEIGHTS(25, 1600, 4, 625, 256, 144));
  assert_drawn(WF_SAMPLING(.temperature = WF_FLOAT(1e-300)), WEIGHTS(0, 1));
}

TEST(top_k_keeps_that_many) {
  assert_drawn(WARM(.top_k = WF_INT(3)), WEIGHTS(0, 40, 0, 25, 16, 0));
  assert_drawn(WARM(.top_k = WF_INT(1000)), chances);
}

TEST(top_p_keeps_the_fewest_that_reach_it) {
  assert_drawn(WARM(.top_p = WF_FLOAT(0.66)), WEIGHTS(0, 40, 0, 25, 16, 0));
  assert_drawn(WARM(.top_p = WF_FLOAT(0.64)), WEIGHTS(0, 40, 0, 25, 0, 0));
  assert_drawn(WARM(.top_p = WF_FLOAT(0)), WEIGHTS(0, 1));
}

// If top-k went first and scaled what it left to a sum of 1, two tokens would reach 0.7.
TEST(top_p_sees_the_whole_vocabulary_and_no_temperature) {
  assert_drawn(WARM(.top_p = WF_FLOAT(0.7), .top_k = WF_INT(3)), WEIGHTS(0, 40, 0, 25, 16, 0));
  assert_drawn(WF_SAMPLING(.top_p = WF_FLOAT(0.7), .temperature = WF_FLOAT(0.5)),
               WEIGHTS(0, 1600, 0, 625, 256, 0));
}

TEST(min_p_is_relative_to_the_likeliest) {
  assert_drawn(WARM(.min_p = WF_FLOAT(0.35)), WEIGHTS(0, 40, 0, 25, 16, 0));
  assert_drawn(WARM(.min_p = WF_FLOAT(0.9), .min_tokens_to_keep = 2), WEIGHTS(0, 40, 0, 25, 0, 0));
}

TEST(xtc_leaves_the_least_of_the_likely) {
  wf_optional_float threshold = WF_FLOAT(0.15);
  assert_drawn(WARM(.xtc_probability = 1, .xtc_threshold = threshold), WEIGHTS(5, 0, 2, 0, 16, 12));
  assert_drawn(WARM(.xtc_probability = 1, .xtc_threshold = threshold, .top_k = WF_INT(2)),
               WEIGHTS(0, 0, 0, 0, 16, 12));
  assert_drawn(WARM(.xtc_probability = 1, .xtc_threshold = threshold,
                    .xtc_spared_tokens = (int32_t[]){3}, .xtc_spared_count = 1),
               WEIGHTS(5, 0, 2, 25, 16, 12));
  const double boost = 1 + 1 / 0.35;
  assert_drawn(WARM(.xtc_probability = 0.5, .xtc_threshold = threshold),
               WEIGHTS(5 * boost, 40, 2 * boost, 25, 16 * boost, 12 * boost));
}

TEST(biases_add_to_logits) {
  assert_drawn(WARM(.biased_tokens = (int32_t[]){1, 2}, .biases = (float[]){-INFINITY, logf(10)},
                    .bias_count = 2),
               WEIGHTS(5, 0, 20, 25, 16, 12));
}

static wf_array greedy(wf_array logits, const wf_sampling *sampling, wf_array recent) {
  return wf_sample(wf_reshape(logits, WF_SHAPE(1, -1)), sampling,
                   .recent = wf_reshape(recent, WF_SHAPE(1, -1)));
}

TEST(the_repetition_penalty_lowers_logits_of_either_sign_once) {
  const wf_sampling *twice = WF_SAMPLING(.repetition_penalty = WF_FLOAT(2));
  assert_values(greedy(FLOATS(4, 2.1F, 0), twice, INTS(0)), 1);
  assert_values(greedy(FLOATS(4, 1.9F, 0), twice, INTS(0, 0)), 0);
  assert_values(greedy(FLOATS(-1, -1.9F, -9), twice, INTS(0)), 1);
  assert_values(greedy(FLOATS(0, 3, 4), twice, INTS(-1, -1)), 2);
}

TEST(presence_counts_once_and_frequency_each_time_within_the_window) {
  wf_array logits = FLOATS(4, 2.5F, 0), recent = INTS(0, 0, 2);
  assert_values(greedy(logits, WF_SAMPLING(.presence_penalty = 1), recent), 0);
  assert_values(greedy(logits, WF_SAMPLING(.presence_penalty = 2), recent), 1);
  assert_values(greedy(logits, WF_SAMPLING(.frequency_penalty = 1), recent), 1);
  assert_values(greedy(logits, WF_SAMPLING(.frequency_penalty = 1, .penalty_window = 2), recent),
                0);
}

TEST(a_setting_out_of_range_is_named) {
  wf_array logits = many_rows();
  const struct {
    const wf_sampling *sampling;
    const char *text;
  } cases[] = {
      {WF_SAMPLING(.temperature = WF_FLOAT(-1)), "temperature is -1"},
      {WF_SAMPLING(.top_p = WF_FLOAT(NAN)), "top_p is"},
      {WF_SAMPLING(.xtc_threshold = WF_FLOAT(0.6)), "xtc_threshold"},
      {WF_SAMPLING(.repetition_penalty = WF_FLOAT(0)), "repetition_penalty"},
      {WF_SAMPLING(.biased_tokens = (int32_t[]){6}, .biases = (float[]){1}, .bias_count = 1),
       "biased_tokens has 6"},
      {WF_SAMPLING(.biased_tokens = (int32_t[]){0}, .bias_count = 1), "a bias must be"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    assert_fails(wf_check(wf_sample(logits, cases[i].sampling)), WF_VALUE_ERROR, cases[i].text);
  }
  assert_fails(wf_check(wf_sample(FLOATS(1, 2), NULL)), WF_VALUE_ERROR, "(rows, vocabulary)");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_default_is_greedy),
      cmocka_unit_test(temperature_is_a_root_of_the_probabilities),
      cmocka_unit_test(top_k_keeps_that_many),
      cmocka_unit_test(top_p_keeps_the_fewest_that_reach_it),
      cmocka_unit_test(top_p_sees_the_whole_vocabulary_and_no_temperature),
      cmocka_unit_test(min_p_is_relative_to_the_likeliest),
      cmocka_unit_test(xtc_leaves_the_least_of_the_likely),
      cmocka_unit_test(biases_add_to_logits),
      cmocka_unit_test(the_repetition_penalty_lowers_logits_of_either_sign_once),
      cmocka_unit_test(presence_counts_once_and_frequency_each_time_within_the_window),
      cmocka_unit_test(a_setting_out_of_range_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
