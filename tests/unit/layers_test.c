// Layers, activations and losses at values worked out by hand, and their errors. The comparisons
// with MLX, in values and gradients, are in tests/python/test_nn.py.
#include "unit/expect.h"

static wf_array ramp(wf_ints shape) {
  return wf_reshape(wf_arange(0, (double)wf_size(wf_zeros(shape, WF_FLOAT32)), 1, WF_FLOAT32),
                    shape);
}

static wf_array total(const wf_array *inputs, void *activation) {
  return wf_sum((*(wf_activation *)activation)(inputs[0]));
}

TEST(activations_follow_their_formulas_and_stay_finite) {
  struct {
    wf_activation function;
    double at_minus_one, at_two;
  } rows[] = {{wf_gelu, -0.5 * erfc(M_SQRT1_2), erfc(-M_SQRT2)},
              {wf_gelu_tanh, -0.158808, 1.954598},
              {wf_gelu_sigmoid, -1 / (1 + exp(1.702)), 2 / (1 + exp(-3.404))},
              {wf_silu, -1 / (1 + exp(1)), 2 / (1 + exp(-2))},
              {wf_mish, -tanh(log1p(exp(-1))), 2 * tanh(log1p(exp(2)))},
              {wf_selu, -1.111331, 2.101402},
              {wf_log_sigmoid, -log1p(exp(1)), -log1p(exp(-2))},
              {wf_hardswish, -1 / 3.0, 5 / 3.0},
              {wf_softsign, -0.5, 2 / 3.0}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    expect_values(rows[i].function(INTS(-1, 2)), 2e-6,
                  NUMBERS(rows[i].at_minus_one, rows[i].at_two));
    wf_array far = ARRAY(WF_FLOAT16, WF_SHAPE(3), -5000, 0, 5000), slope;
    wf_value_and_grad(total, &rows[i].function, &far, 1, &slope);
    expect_type(rows[i].function(far), WF_FLOAT16, "(3)");
    assert_values(wf_all(wf_isfinite(slope)), 1);
  }
  expect_failure(wf_gelu(wf_scalar(1, WF_COMPLEX64)), WF_TYPE_ERROR, "[gelu]");
  expect_failure(wf_celu(FLOATS(1), 0), WF_VALUE_ERROR, "[celu]");
  expect_failure(wf_mish(NULL), WF_VALUE_ERROR, "NULL");
  assert_true(wf_failed(wf_glu(FLOATS(1, 2, 3), 0)));
}

TEST(losses_take_impossible_events_and_refuse_broadcasting) {
  wf_array logs = FLOATS(0, -INFINITY);
  assert_values(wf_soft_cross_entropy(logs, FLOATS(1, 0)), 0);
  assert_values(wf_kl_div_loss(logs, logs), 0);
  assert_values(wf_binary_cross_entropy(FLOATS(0, 1), FLOATS(1, 1), .probabilities = true), 100, 0);
  assert_values(wf_huber_loss(FLOATS(1, -4), INTS(0, 0), 2), 0.5, 6);
  assert_values(wf_cosine_similarity_loss(FLOATS(0, 0), FLOATS(1, 2)), 0);
  expect_type(wf_mse_loss(wf_ones(WF_SHAPE(2), WF_BFLOAT16), INTS(1, 2)), WF_FLOAT32, "(2)");
  expect_failure(wf_mse_loss(ramp(WF_SHAPE(2, 1)), FLOATS(1, 2)), WF_VALUE_ERROR,
                 "(2,1) and (2) differ");
  expect_failure(wf_nll_loss(ramp(WF_SHAPE(2, 3)), INTS(0)), WF_VALUE_ERROR, "labels (1)");
  assert_int_equal(WF_EVAL(wf_nll_loss(ramp(WF_SHAPE(2, 3)), INTS(0, -1))), WF_INDEX_ERROR);
}

static wf_array normed_loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  wf_array y = wf_nn_batch_norm(p, "norm", batch[0], .momentum = WF_FLOAT(0.5));
  return wf_sum(wf_cross_entropy(y, batch[1]));
}

TEST(only_a_step_that_succeeds_advances_running_statistics) {
  wf_params *p = wf_params_new();
  wf_optimizer *sgd = wf_sgd(0.1, .weight_decay = 1);
  wf_array x = ARRAY(WF_FLOAT32, WF_SHAPE(2, 1), 2, 6);
  // Set from outside, as a file would: nothing says yet that it is state.
  assert_ok(wf_params_set(p, "norm.running_mean", FLOATS(2)));
  assert_ok(WF_EVAL(wf_train_step(normed_loss, p, sgd, WF_ARRAYS(x, INTS(0, 0)), NULL)));
  assert_int_equal(WF_EVAL(wf_train_step(normed_loss, p, sgd, WF_ARRAYS(x, INTS(0, 9)), NULL)),
                   WF_INDEX_ERROR);
  assert_ok(wf_params_set_mode(p, WF_MODE_TRAIN));
  expect_values(wf_nn_batch_norm(p, "norm", x), 1e-5, NUMBERS(-0.9, 0.9));
  expect_failure(wf_nn_batch_norm(p, "norm", ramp(WF_SHAPE(1, 1))), WF_VALUE_ERROR, "two values");
  assert_ok(wf_params_set_mode(p, WF_MODE_EVAL));
  expect_values(wf_nn_batch_norm(p, "norm", x), 1e-5, NUMBERS(-0.9 / sqrt(4.5), 2.7 / sqrt(4.5)));
  assert_ok(WF_EVAL(wf_train_step(normed_loss, p, sgd, WF_ARRAYS(x, INTS(0, 0)), NULL)));
  assert_values(wf_params_get(p, "norm.running_mean"), 3);
  assert_values(wf_params_get(p, "norm.running_var"), 4.5);
  assert_false(wf_params_is_trainable(p, "norm.running_var"));
  wf_optimizer_free(sgd);
  wf_params_free(p);
}

TEST(dropout_acts_only_in_training) {
  wf_params *p = wf_params_new();
  wf_array x = wf_ones(WF_SHAPE(40, 3, 50), WF_BFLOAT16);
  expect_same(wf_nn_dropout(p, x, 0.75), x);
  assert_ok(wf_params_set_mode(p, WF_MODE_TRAIN));
  wf_random_seed(0);
  wf_array y = wf_nn_dropout1d(p, x, 0.75);
  assert_values(wf_max(y), 4);
  expect_values(wf_mean(y), 0.15, NUMBERS(1));
  expect_same(wf_min(y, .axes = WF_AXES(1)), wf_max(y, .axes = WF_AXES(1)));
  expect_failure(wf_nn_dropout(p, x, 1), WF_VALUE_ERROR, "rate 1");
  expect_failure(wf_nn_dropout3d(p, x, 0.5), WF_VALUE_ERROR, "4 or 5 axes");
  wf_params_free(p);
}

TEST(upsampling_interpolates_between_centres_or_corners) {
  wf_array x = ARRAY(WF_FLOAT32, WF_SHAPE(1, 2, 1), 0, 12);
  assert_values(wf_upsample(x, .lengths = WF_INTS(3)), 0, 0, 12);
  assert_values(wf_upsample(x, .scale = 2, .mode = WF_UPSAMPLE_LINEAR), 0, 3, 9, 12);
  expect_values(wf_upsample(x, .scale = 2, .mode = WF_UPSAMPLE_LINEAR, .align_corners = true), 1e-5,
                NUMBERS(0, 4, 8, 12));
  expect_failure(wf_upsample(x), WF_VALUE_ERROR, ".scale");
  expect_failure(wf_upsample(x, .scale = 0.1), WF_VALUE_ERROR, "2 into 0");
  expect_failure(wf_upsample(x, .scale = INFINITY), WF_VALUE_ERROR, "2 into inf");
}

TEST(a_recurrent_layer_goes_on_from_its_last_state) {
  wf_params *p = wf_params_new();
  wf_array x = wf_sin(ramp(WF_SHAPE(2, 5, 3))), hidden, cell;
  wf_array whole = wf_nn_lstm(p, "l", x, .features = 4);
  wf_nn_lstm(p, "l", wf_narrow(x, 1, 0, 2), .features = 4, .last_hidden = &hidden,
             .last_cell = &cell);
  wf_array rest =
      wf_nn_lstm(p, "l", wf_narrow(x, 1, 2, 3), .features = 4, .hidden = hidden, .cell = cell);
  assert_true(wf_are_close(rest, wf_narrow(whole, 1, 2, 3), .atol = WF_FLOAT(1e-6)));
  expect_failure(wf_nn_gru(p, "g", x, .features = 4, .last_cell = &cell), WF_VALUE_ERROR,
                 "no cell");
  assert_true(wf_failed(cell));
  expect_failure(wf_nn_rnn(p, "r", wf_narrow(x, 1, 0, 0), .features = 4), WF_VALUE_ERROR,
                 "one position");
  wf_params_free(p);
}

TEST(a_causal_transformer_does_not_look_ahead) {
  wf_params *p = wf_params_new();
  wf_array x = wf_sin(ramp(WF_SHAPE(2, 5, 8)));
  const wf_nn_transformer_options *how =
      WF_OPTIONS(wf_nn_transformer_options, .heads = 4, .key_heads = 2, .causal = true,
                 .rope = WF_OPTIONS(wf_rope_options, ));
  wf_array whole = (wf_nn_transformer)(p, "t", x, 2, how);
  wf_array start = (wf_nn_transformer)(p, "t", wf_narrow(x, 1, 0, 3), 2, how);
  assert_true(wf_are_close(start, wf_narrow(whole, 1, 0, 3), .atol = WF_FLOAT(1e-5)));
  expect_type(wf_params_get(p, "t.layers.1.attention.key_proj.weight"), WF_FLOAT32, "(4,8)");
  expect_failure(wf_nn_attention(p, "a", x, .heads = 3), WF_VALUE_ERROR, "3 heads do not divide 8");
  expect_values(wf_alibi(2, 1, 2), 1e-7, NUMBERS(-1 / 16.0, 0, -1 / 256.0, 0));
  wf_params_free(p);
}

static wf_array tied_loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  wf_array x = wf_nn_embedding(p, "words", batch[0], .count = 3, .features = 64);
  return wf_sum(wf_nn_linear(p, "words", x, .features = 3));
}

TEST(quantised_layers_stay_close_and_are_not_trained) {
  wf_params *p = wf_params_new();
  wf_dict *gradients = wf_dict_new();
  wf_array ids = INTS(2, 0), dense = tied_loss(p, &ids, NULL);
  assert_fails(wf_params_quantize(p, "word"), WF_VALUE_ERROR, "'word' matches no weight");
  assert_ok(wf_params_quantize(p, "*", .bits = 8, .group_size = 32));
  expect_type(wf_params_get(p, "words.weight"), WF_UINT32, "(3,16)");
  expect_values(wf_params_value_and_grad(tied_loss, p, &ids, 1, NULL, gradients), 0.02,
                NUMBERS(wf_item(dense)));
  assert_int_equal(wf_dict_count(gradients), 1);
  assert_string_equal(wf_dict_name(gradients, 0), "words.bias");
  expect_failure(wf_nn_linear(p, "words", FLOATS(1, 2, 3), .features = 3), WF_VALUE_ERROR, "(3,3)");
  assert_int_equal(WF_EVAL(wf_nn_embedding(p, "e", INTS(-1), .count = 3, .features = 2)),
                   WF_INDEX_ERROR);
  wf_dict_free(gradients);
  wf_params_free(p);
}

TEST(an_initializer_sets_the_weight_and_zeroes_the_bias) {
  wf_params *p = wf_params_new();
  wf_array y = wf_nn_conv_transpose1d(p, "c", ramp(WF_SHAPE(1, 3, 1)), .channels = 1, .kernel = 2,
                                      .stride = 2, .initializer = wf_init_constant,
                                      .context = WF_INIT(.value = 3));
  assert_values(y, 0, 0, 3, 3, 6, 6);
  wf_array he = wf_init_he_uniform(WF_SHAPE(200, 5, 10), wf_random_key(0), WF_INIT(.gain = 2));
  expect_values(wf_var(he), 0.004, NUMBERS(4 / 50.0));
  expect_failure(wf_init_glorot_normal(WF_SHAPE(3), NULL, NULL), WF_VALUE_ERROR, "two axes");
  wf_params_free(p);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(activations_follow_their_formulas_and_stay_finite),
      cmocka_unit_test(losses_take_impossible_events_and_refuse_broadcasting),
      cmocka_unit_test(only_a_step_that_succeeds_advances_running_statistics),
      cmocka_unit_test(dropout_acts_only_in_training),
      cmocka_unit_test(upsampling_interpolates_between_centres_or_corners),
      cmocka_unit_test(a_recurrent_layer_goes_on_from_its_last_state),
      cmocka_unit_test(a_causal_transformer_does_not_look_ahead),
      cmocka_unit_test(quantised_layers_stay_close_and_are_not_trained),
      cmocka_unit_test(an_initializer_sets_the_weight_and_zeroes_the_bias),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
