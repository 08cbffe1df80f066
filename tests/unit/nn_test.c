// Parameters, layers, losses and batches.
#include "unit/scratch.h"

static int make_params(void **state) {
  *state = wf_params_new();
  return !*state;
}

static int free_params(void **state) {
  wf_params_free(*state);
  return 0;
}

static wf_array ones(wf_ints shape) { return wf_ones(shape, WF_FLOAT32); }

static wf_array weight_of(wf_params *params, const char *layer) {
  wf_nn_linear(params, layer, ones(WF_SHAPE(100)), .features = 50);
  return wf_param(params, layer, "weight", WF_SHAPE(50, 100));
}

static void first_values_depend_only_on_the_seed_and_the_name(void **state) {
  wf_params *reversed = wf_params_new(), *reseeded = wf_params_new(.seed = 1);
  wf_array a = weight_of(*state, "a"), b = weight_of(*state, "b");
  expect_same(weight_of(reversed, "b"), b);
  expect_same(weight_of(reversed, "a"), a);
  assert_string_equal(wf_params_name(reversed, 1), "b.bias");
  assert_true(wf_item(wf_mean(wf_equal(a, b))) < 0.01);
  assert_true(wf_item(wf_mean(wf_equal(a, weight_of(reseeded, "a")))) < 0.01);
  // Uniform within 1 / sqrt(100), whose variance is 0.1^2 / 3.
  expect_values(wf_max(wf_abs(a)), 5e-4, NUMBERS(0.0995));
  expect_values(wf_mean(a), 4e-3, NUMBERS(0));
  expect_values(wf_mean(wf_square(a)), 2e-4, NUMBERS(0.01 / 3));
  wf_params_free(reversed);
  wf_params_free(reseeded);
}

static void linear_multiplies_by_the_transposed_weight(void **state) {
  wf_params *p = *state;
  assert_ok(wf_params_set(p, "fc.weight", ARRAY(WF_FLOAT32, WF_SHAPE(2, 3), 1, 2, 3, 4, 5, 6)));
  assert_ok(wf_params_set(p, "fc.bias", ARRAY(WF_FLOAT32, WF_SHAPE(2), 0.5, -1)));
  wf_array x = ARRAY(WF_BFLOAT16, WF_SHAPE(2, 1, 3), 1, 0, -1, 2, 1, 0);
  expect_same(wf_nn_linear(p, "fc", x, .features = 2),
              ARRAY(WF_BFLOAT16, WF_SHAPE(2, 1, 2), -1.5, -3, 4.5, 12));
  expect_values(wf_nn_linear(p, "fc", x, .features = 2, .no_bias = true), 0,
                NUMBERS(-2, -2, 4, 13));
}

static void conv2d_matches_a_plain_loop(void **state) {
  enum { H = 5, W = 6, C = 4, O = 6, KH = 2, KW = 3, OUT_H = 3, OUT_W = 3 };
  wf_array input = wf_random_normal(WF_SHAPE(1, H, W, C), .key = wf_random_key(0));
  wf_array y = wf_nn_conv2d(*state, "c", input, .channels = O, .kernels = WF_INTS(KH, KW),
                            .stride = 2, .padding = 1, .groups = 2);
  expect_type(y, WF_FLOAT32, "(1,3,3,6)");
  expect_type(wf_params_get(*state, "c.weight"), WF_FLOAT32, "(6,2,3,2)");
  double *x = elements_of(input), *w = elements_of(wf_params_get(*state, "c.weight"));
  double *bias = elements_of(wf_params_get(*state, "c.bias")), expected[OUT_H * OUT_W * O];
  for (int out = 0; out < OUT_H * OUT_W * O; out++) {
    int o = out % O;
    expected[out] = bias[o];
    for (int tap = 0; tap < KH * KW * 2; tap++) {
      int row = out / O / OUT_W * 2 + tap / 2 / KW - 1;
      int column = out / O % OUT_W * 2 + tap / 2 % KW - 1;
      if (row < 0 || row >= H || column < 0 || column >= W) continue;
      expected[out] += x[(row * W + column) * C + o / 3 * 2 + tap % 2] * w[o * KH * KW * 2 + tap];
    }
  }
  expect_values(y, 1e-5, expected, sizeof expected / sizeof *expected);
  free(x);
  free(w);
  free(bias);
}

static void a_misused_layer_is_named(void **state) {
  wf_params *p = *state;
  wf_array x = ones(WF_SHAPE(1, 4, 4, 3));
  assert_ok(wf_check(wf_nn_linear(p, "fc", x, .features = 2)));
  expect_failure(wf_nn_linear(p, "fc", ones(WF_SHAPE(5)), .features = 2), WF_VALUE_ERROR,
                 "'fc.weight' has shape (2,3), but its layer needs (2,5)");
  expect_failure(wf_nn_linear(p, "new", x), WF_VALUE_ERROR, "'new' needs .features");
  expect_failure(wf_nn_linear(p, "new", wf_astype(x, WF_UINT8), .features = 2), WF_TYPE_ERROR,
                 "uint8");
  expect_failure(wf_nn_conv2d(p, "new", x, .channels = 2), WF_VALUE_ERROR, ".kernel");
  expect_failure(wf_nn_conv2d(p, "new", x, .channels = 2, .kernel = 1, .groups = 2), WF_VALUE_ERROR,
                 "2 groups");
  expect_failure(wf_nn_conv2d(p, "new", ones(WF_SHAPE(4, 4)), .channels = 2, .kernel = 1),
                 WF_VALUE_ERROR, "not (4,4)");
  expect_failure(wf_nn_linear(NULL, "fc", x, .features = 2), WF_VALUE_ERROR, "NULL");
  assert_fails(wf_params_set(p, "fc.bias", x), WF_VALUE_ERROR, "'fc.bias' has shape (2)");
  assert_int_equal(wf_params_count(p), 2);
}

static void a_loaded_file_must_hold_the_whole_model(void **state) {
  wf_array saved = weight_of(*state, "a");
  assert_ok(wf_params_save(*state, "weights"));

  wf_params *fresh = wf_params_new(.seed = 5);
  assert_ok(wf_params_load(fresh, "weights"));
  expect_same(weight_of(fresh, "a"), saved);
  expect_failure(weight_of(fresh, "b"), WF_VALUE_ERROR, "has no 'b.weight'");
  wf_params_free(fresh);

  wf_params *larger = wf_params_new(.seed = 5, .dtype = WF_BFLOAT16);
  wf_array b = weight_of(larger, "b"), a = weight_of(larger, "a");
  assert_fails(wf_params_load(larger, "weights"), WF_VALUE_ERROR, "has no 'b.weight'");
  expect_same(weight_of(larger, "a"), a);
  assert_ok(wf_params_load(larger, "weights", .partial = true));
  expect_same(weight_of(larger, "a"), wf_astype(saved, WF_BFLOAT16));
  expect_same(weight_of(larger, "b"), b);
  wf_params_free(larger);
}

static wf_array total_cross_entropy(const wf_array *logits, void *labels) {
  return wf_sum(wf_cross_entropy(*logits, labels));
}

TEST(cross_entropy_matches_pytorch) {
  wf_array logits = ARRAY(WF_FLOAT32, WF_SHAPE(3, 3), 1, 2, 3, 1000, 999, -1000, 0, -INFINITY, 1);
  wf_array labels = ARRAY(WF_UINT8, WF_SHAPE(3), 0, 1, 2), gradient;
  expect_values(wf_cross_entropy(logits, labels), 1e-6,
                NUMBERS(2.40760596, 1.31326169, 0.31326169));
  wf_value_and_grad(total_cross_entropy, labels, &logits, 1, &gradient);
  expect_values(gradient, 1e-6,
                NUMBERS(-0.90996943, 0.24472847, 0.66524096, 0.73105858, -0.73105858, 0, 0.26894142,
                        0, -0.26894142));
  wf_array smoothed = wf_cross_entropy(ARRAY(WF_BFLOAT16, WF_SHAPE(3), 1, 2, 3),
                                       wf_scalar(0, WF_INT64), .label_smoothing = 0.1);
  expect_type(smoothed, WF_FLOAT32, "()");
  expect_values(smoothed, 1e-6, NUMBERS(2.30760596));
}

TEST(cross_entropy_refuses_bad_labels) {
  wf_array logits = ones(WF_SHAPE(2, 3));
  const double bad[] = {3, -1, -3, -128};
  for (size_t i = 0; i < 4; i++) {
    wf_array losses = wf_cross_entropy(logits, ARRAY(WF_INT8, WF_SHAPE(2), 0, bad[i]));
    assert_int_equal(WF_EVAL(losses), WF_INDEX_ERROR);
  }
  expect_failure(wf_cross_entropy(logits, ones(WF_SHAPE(2))), WF_TYPE_ERROR, "integer labels");
  expect_failure(wf_cross_entropy(logits, wf_zeros(WF_SHAPE(2, 1), WF_INT32)), WF_VALUE_ERROR,
                 "(2,3) and (2,1)");
}

// The order in which an epoch gives the numbers 0 to 9, as decimal digits.
static int64_t next_epoch(wf_batches *batches) {
  int64_t digits = 0;
  unsigned seen = 0;
  for (int64_t i = 0; i < wf_batches_per_epoch(batches); i++) {
    wf_array batch[2];
    assert_ok(wf_batches_next(batches, batch));
    expect_same(wf_neg(wf_flatten(batch[1])), batch[0]);
    assert_int_equal(wf_size(batch[0]), i < 2 ? 4 : 2);
    double *numbers = elements_of(batch[0]);
    for (int64_t j = 0; j < wf_size(batch[0]); j++) {
      digits = 10 * digits + (int64_t)numbers[j];
      assert_false(seen >> (int)numbers[j] & 1);
      seen |= 1U << (int)numbers[j];
    }
    free(numbers);
  }
  return digits;
}

TEST(batches_give_each_example_once_an_epoch) {
  wf_array x = wf_arange(0, 10, 1, WF_INT32), y = wf_reshape(wf_neg(x), WF_SHAPE(10, 1));
  wf_batches *all[] = {wf_batches_new(WF_ARRAYS(x, y), 4),
                       wf_batches_new(WF_ARRAYS(x, y), 4, .drop_last = true),
                       wf_batches_new(WF_ARRAYS(x, y), 4, .shuffle = true),
                       wf_batches_new(WF_ARRAYS(x, y), 4, .shuffle = true),
                       wf_batches_new(WF_ARRAYS(x, y), 4, .shuffle = true, .seed = 1)};
  for (int epoch = 0; epoch < 2; epoch++) {
    assert_int_equal(next_epoch(all[0]), 123456789);
    assert_int_equal(next_epoch(all[1]), 1234567);
  }
  int64_t first = next_epoch(all[2]);
  assert_int_not_equal(next_epoch(all[2]), first);
  assert_int_equal(next_epoch(all[3]), first);
  assert_int_not_equal(next_epoch(all[4]), first);
  for (size_t i = 0; i < 5; i++) wf_batches_free(all[i]);

  assert_null(wf_batches_new(WF_ARRAYS(x, ones(WF_SHAPE(9))), 4));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "(10) and (9)");
  assert_null(wf_batches_new(&x, 1, 11, .drop_last = true));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "no batch");
}

#define WITH_PARAMS(test) cmocka_unit_test_setup_teardown(test, make_params, free_params)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_PARAMS(first_values_depend_only_on_the_seed_and_the_name),
      WITH_PARAMS(linear_multiplies_by_the_transposed_weight),
      WITH_PARAMS(conv2d_matches_a_plain_loop),
      WITH_PARAMS(a_misused_layer_is_named),
      WITH_PARAMS(a_loaded_file_must_hold_the_whole_model),
      cmocka_unit_test(cross_entropy_matches_pytorch),
      cmocka_unit_test(cross_entropy_refuses_bad_labels),
      cmocka_unit_test(batches_give_each_example_once_an_epoch),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
