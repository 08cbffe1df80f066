// Optimizers against PyTorch in float64, and what a training step promises.
#include "unit/expect.h"

static wf_array wave_loss(wf_params *params, const wf_array *batch, void *context) {
  (void)context;
  return wf_sum(wf_sin(wf_mul(wf_params_get(params, "w"), batch[0])));
}

// Six steps on sum(sin(w * step)) from w = [1, -2, 0.5], with the learning rate halved after three.
static void expect_path(wf_optimizer *optimizer, wf_dtype dtype, const double expected[3]) {
  wf_params *params = wf_params_new();
  assert_ok(wf_params_set(params, "w", ARRAY(dtype, WF_SHAPE(3), 1, -2, 0.5)));
  for (int step = 1; step <= 6; step++) {
    if (step == 4) assert_ok(wf_optimizer_set_learning_rate(optimizer, 0.05));
    wf_array frequency = wf_scalar(step, dtype);
    assert_ok(wf_check(wf_train_step(wave_loss, params, optimizer, &frequency, 1, NULL)));
  }
  expect_values(wf_params_get(params, "w"), dtype == WF_FLOAT64 ? 1e-11 : 1e-5, expected, 3);
  assert_true(wf_item(wf_optimizer_steps(optimizer)) == 6);
  wf_optimizer_free(optimizer);
  wf_params_free(params);
}

TEST(each_optimizer_follows_pytorch) {
  for (wf_dtype dtype = WF_FLOAT32; dtype <= WF_FLOAT64; dtype++) {
    expect_path(wf_sgd(0.1), dtype, (double[]){0.700850420299, -1.604796119603, -0.213557954461});
    expect_path(wf_sgd(0.1, .momentum = 0.9), dtype,
                (double[]){0.780240243333, -1.624138806887, -0.374705955654});
    expect_path(wf_sgd(0.1, .momentum = 0.8, .weight_decay = 0.05, .nesterov = true), dtype,
                (double[]){0.725428460943, -0.964358003174, -0.372225538945});
    expect_path(wf_adam(0.1), dtype, (double[]){1.009287210667, -1.812904144947, 0.057576833170});
    expect_path(wf_adam(0.1, .beta1 = WF_FLOAT(0), .beta2 = WF_FLOAT(0.9), .eps = 1e-2,
                        .weight_decay = 0.3),
                dtype, (double[]){0.952524404433, -1.771447739826, -0.067338464102});
    expect_path(wf_adamw(0.1), dtype, (double[]){1.005643825416, -1.803612065939, 0.056240468671});
    expect_path(wf_adamw(0.1, .beta1 = WF_FLOAT(0.8), .beta2 = WF_FLOAT(0.9),
                         .weight_decay = WF_FLOAT(0.3)),
                dtype, (double[]){0.909279176795, -1.568842285098, 0.017142160097});
  }
}

TEST(adam_counts_only_the_steps_that_a_parameter_took) {
  wf_params *params = wf_params_new();
  wf_optimizer *adam = wf_adam(0.1);
  wf_dict *gradients = wf_dict_new();
  assert_ok(wf_params_set(params, "a", wf_scalar(1, WF_FLOAT32)));
  assert_ok(wf_params_set(params, "b", wf_scalar(1, WF_FLOAT32)));
  for (int step = 1; step <= 6; step++) {
    wf_array gradient = wf_scalar(step, WF_FLOAT32);
    assert_ok(wf_dict_set(gradients, "a", gradient));
    if (step == 3 || step == 4 || step == 6) assert_ok(wf_dict_set(gradients, "b", gradient));
    assert_ok(wf_optimizer_update(adam, params, gradients));
    wf_dict_clear(gradients);
    assert_ok(wf_optimizer_commit(adam, params, NULL, 0));
  }
  // The second gradient is refused after the first has been staged.
  assert_ok(wf_dict_set(gradients, "a", wf_scalar(1, WF_FLOAT32)));
  assert_ok(wf_dict_set(gradients, "b", wf_ones(WF_SHAPE(2), WF_FLOAT32)));
  assert_fails(wf_optimizer_update(adam, params, gradients), WF_VALUE_ERROR, "'b' has shape ()");

  expect_values(wf_params_get(params, "a"), 1e-6, NUMBERS(0.41727368));
  expect_values(wf_params_get(params, "b"), 1e-6, NUMBERS(0.70184487));
  wf_dict_free(gradients);
  wf_optimizer_free(adam);
  wf_params_free(params);
}

TEST(bad_settings_are_refused) {
  assert_null(wf_sgd(NAN));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "learning rate");
  assert_null(wf_sgd(0.1, .nesterov = true));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "needs momentum");
  assert_null(wf_adam(0.1, .beta2 = WF_FLOAT(1)));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "beta2");
  expect_failure(wf_train_step(wave_loss, NULL, NULL, NULL, 0, NULL), WF_VALUE_ERROR, "NULL");
}

static wf_array slope_loss(wf_params *params, const wf_array *batch, void *context) {
  (void)context;
  wf_array sum = wf_scalar(0, WF_FLOAT32);
  for (size_t i = 0; i < wf_params_count(params); i++) {
    sum = wf_add(sum, wf_sum(wf_mul(wf_params_get(params, wf_params_name(params, i)), batch[0])));
  }
  return sum;
}

// A step in which every element's gradient is `slope`.
static void step_down(wf_params *params, wf_optimizer *optimizer, double slope) {
  wf_array batch = wf_scalar(slope, WF_FLOAT32);
  assert_ok(WF_EVAL(wf_train_step(slope_loss, params, optimizer, &batch, 1, NULL)));
}

static wf_params *scalars(const char *const *names, wf_dtype dtype) {
  wf_params *params = wf_params_new();
  for (; *names; names++) assert_ok(wf_params_set(params, *names, wf_scalar(1, dtype)));
  return params;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(patterns_freeze_whole_names_and_layers) {
  wf_params *params =
      scalars(NAMES("a.1.weight", "a.1.bias", "a.10.weight", "ab", "b[0]"), WF_FLOAT32);
  wf_optimizer *sgd = wf_sgd(1, .weight_decay = 0.5);
  assert_ok(wf_params_freeze(params, "a.1|b[0]") || wf_params_unfreeze(params, "*.bias"));
  step_down(params, sgd, 2);
  const double expected[] = {1, -1.5, -1.5, -1.5, 1};
  for (size_t i = 0; i < 5; i++) {
    assert_values(wf_params_get(params, wf_params_name(params, i)), expected[i]);
  }
  assert_ok(wf_params_freeze(params, "*"));
  assert_false(wf_params_is_trainable(params, "a.1.bias"));
  wf_array slope = wf_scalar(1, WF_FLOAT32);
  expect_failure(wf_train_step(slope_loss, params, sgd, &slope, 1, NULL), WF_VALUE_ERROR,
                 "no parameter has a gradient");
  assert_ok(wf_params_unfreeze(params, "*.bias"));
  assert_true(wf_params_is_trainable(params, "a.1.bias"));
  wf_optimizer_free(sgd);
  wf_params_free(params);
}

TEST(groups_have_their_own_rules_and_share_the_schedule) {
  wf_params *params = scalars(NAMES("head", "bias"), WF_FLOAT32);
  assert_ok(wf_params_set(params, "matrix", wf_ones(WF_SHAPE(1, 1), WF_FLOAT32)));
  wf_optimizer *sgd = wf_sgd(1), *lion = wf_lion(4);
  assert_ok(wf_optimizer_add_group(sgd, lion, .pattern = "head"));
  assert_ok(wf_optimizer_add_group(sgd, wf_sgd(0.25), .max_ndim = WF_INT(1)));
  assert_ok(wf_optimizer_add_phase(sgd, WF_CURVE_EXPONENTIAL, .decay = 0.5));
  step_down(params, sgd, 2);
  step_down(params, sgd, 2);
  expect_values(wf_params_get(params, "head"), 1e-6, NUMBERS(1 - 4 - 2));
  expect_values(wf_params_get(params, "bias"), 1e-6, NUMBERS(1 - 0.5 - 0.25));
  expect_values(wf_params_get(params, "matrix"), 1e-6, NUMBERS(1 - 2 - 1));
  assert_fails(wf_optimizer_add_group(sgd, wf_sgd(1), .pattern = "x"), WF_VALUE_ERROR,
               "first update");
  assert_fails(wf_optimizer_set_accumulation(lion, 2), WF_VALUE_ERROR, "is a group");
  wf_optimizer_free(sgd);
  wf_params_free(params);
}

TEST(a_schedule_joins_its_phases_and_then_holds) {
  wf_optimizer *sgd = wf_sgd(2);
  assert_ok(wf_optimizer_add_phase(sgd, WF_CURVE_LINEAR, .steps = 2, .from = WF_FLOAT(0), .to = 1));
  assert_ok(wf_optimizer_add_phase(sgd, WF_CURVE_CONSTANT, .steps = 1));
  assert_ok(wf_optimizer_add_phase(sgd, WF_CURVE_COSINE, .steps = 3, .to = 0.5));
  assert_ok(
      wf_optimizer_add_phase(sgd, WF_CURVE_EXPONENTIAL, .steps = 4, .decay = 0.5, .period = 2));
  expect_values(wf_optimizer_rate_at(sgd, wf_arange(0, 13, 1, WF_INT32)), 1e-6,
                NUMBERS(0, 1, 2, 2, 1.75, 1.25, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.25));
  assert_fails(wf_optimizer_add_phase(sgd, WF_CURVE_COSINE), WF_VALUE_ERROR, ".steps");
  assert_fails(wf_optimizer_add_phase(sgd, WF_CURVE_EXPONENTIAL), WF_VALUE_ERROR, ".decay");
  wf_optimizer_free(sgd);
}

static wf_status double_a(wf_dict *gradients, void *calls) {
  ++*(int *)calls;
  return wf_dict_set(gradients, "a", wf_mul(wf_dict_get(gradients, "a"), 2));
}

TEST(gradients_are_accumulated_then_transformed_then_clipped) {
  wf_params *params = scalars(NAMES("a", "b"), WF_FLOAT32);
  wf_optimizer *sgd = wf_sgd(1);
  int calls = 0;
  assert_ok(wf_optimizer_set_accumulation(sgd, 3) ||
            wf_optimizer_set_transform(sgd, double_a, &calls) ||
            wf_optimizer_set_clipping(sgd, .value = 4, .norm = 1));
  for (int round = 0; round < 2; round++) {
    step_down(params, sgd, 1);
    step_down(params, sgd, 2);
    expect_values(wf_params_get(params, "a"), 1e-6, NUMBERS(1 - round * 0.8));
    step_down(params, sgd, 6);  // the means (3, 3) become (6, 3), (4, 3) and (0.8, 0.6)
    expect_values(wf_optimizer_gradient_norm(sgd), 1e-6, NUMBERS(5));
  }
  expect_values(wf_params_get(params, "b"), 1e-6, NUMBERS(1 - 2 * 0.6));
  assert_int_equal(calls, 2);
  assert_values(wf_optimizer_steps(sgd), 2);
  wf_optimizer_free(sgd);
  wf_params_free(params);
}

TEST(master_weights_let_small_updates_add_up) {
  for (int enabled = 0; enabled < 2; enabled++) {
    wf_params *params = scalars(NAMES("a"), WF_BFLOAT16);
    wf_optimizer *sgd = wf_sgd(0x1p-10);
    assert_ok(wf_optimizer_set_master_weights(sgd, enabled));
    for (int step = 0; step < 16; step++) step_down(params, sgd, 1);
    assert_values(wf_params_get(params, "a"), enabled ? 1 - 0x1p-6 : 1);
    assert_ok(wf_params_set(params, "a", wf_scalar(4, WF_FLOAT32)));
    step_down(params, sgd, 1024);
    assert_values(wf_params_get(params, "a"), 3);
    wf_optimizer_free(sgd);
    wf_params_free(params);
  }
}

typedef struct trainer {
  wf_params *params;
  wf_optimizer *optimizer;
  int calls;
} trainer;

static trainer new_trainer(void) { return (trainer){wf_params_new(), wf_adam(0.05), 0}; }

static void free_trainer(trainer *t) {
  wf_optimizer_free(t->optimizer);
  wf_params_free(t->params);
}

static wf_array classifier_loss(wf_params *params, const wf_array *batch, void *context) {
  ((trainer *)context)->calls++;
  wf_array hidden = wf_tanh(wf_nn_linear(params, "hidden", batch[0], .features = 64));
  return wf_mean(wf_cross_entropy(wf_nn_linear(params, "out", hidden, .features = 3), batch[1]));
}

// Takes a step and waits for it.
static wf_array step_on(trainer *t, wf_array x, wf_array labels) {
  wf_array loss = wf_train_step(classifier_loss, t->params, t->optimizer, WF_ARRAYS(x, labels), t);
  WF_EVAL(loss);
  return loss;
}

static wf_array inputs(wf_dtype dtype) { return ARRAY(dtype, WF_SHAPE(3, 2), 1, 0, 0, 1, -1, -1); }
static wf_array labels(double last) { return ARRAY(WF_INT32, WF_SHAPE(3), 0, 1, last); }

static double good_step(trainer *t, wf_dtype dtype) {
  WF_SCOPE;
  wf_array loss = step_on(t, inputs(dtype), labels(2));
  assert_ok(wf_check(loss));
  return wf_item(loss);
}

TEST(the_first_step_finds_and_trains_the_parameters) {
  trainer t = new_trainer();
  double first = good_step(&t, WF_BFLOAT16), last = good_step(&t, WF_BFLOAT16);
  assert_true(last < first);
  for (int step = 2; step < 30; step++) last = good_step(&t, WF_BFLOAT16);
  assert_true(last < 0.01);
  assert_int_equal(t.calls, 31);
  expect_type(wf_params_get(t.params, "out.weight"), WF_FLOAT32, "(3,64)");
  free_trainer(&t);
}

TEST(later_steps_plan_nothing_and_update_in_place) {
  trainer t = new_trainer();
  for (int step = 0; step < 3; step++) good_step(&t, WF_FLOAT32);
  wf_statistics before = {.size = sizeof before}, after = before;
  wf_get_statistics(&before);
  assert_ok(wf_optimizer_set_learning_rate(t.optimizer, 0.001));
  good_step(&t, WF_FLOAT32);
  wf_get_statistics(&after);
  assert_int_equal(after.plans, before.plans);
  assert_int_equal(after.evals, before.evals + 1);
  assert_true(after.in_place - before.in_place >= 12);  // four parameters, with two moments each
  free_trainer(&t);
}

static void fail_by_shape(trainer *t) {
  expect_failure(step_on(t, wf_ones(WF_SHAPE(4, 7), WF_FLOAT32), labels(2)), WF_VALUE_ERROR, "(");
}

static void fail_by_label(trainer *t) {
  assert_int_equal(wf_error_kind(step_on(t, inputs(WF_FLOAT32), labels(3))), WF_INDEX_ERROR);
}

static void fail_by_memory(trainer *t) {
  wf_device device = wf_default_stream().device;
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(device, &usage));
  assert_ok(wf_set_memory_limit(device, usage.active + (8 << 20)));
  wf_array loss =
      step_on(t, wf_ones(WF_SHAPE(1 << 20, 2), WF_FLOAT32), wf_zeros(WF_SHAPE(1 << 20), WF_INT32));
  assert_ok(wf_set_memory_limit(device, usage.limit));
  assert_int_equal(wf_error_kind(loss), WF_MEMORY_ERROR);
}

// A run with failures before every step, the first included, keeps level with a run without.
TEST(a_failed_step_changes_nothing) {
  void (*const failures[])(trainer *) = {fail_by_shape, fail_by_label, fail_by_memory};
  for (size_t i = 0; i < 3; i++) {
    trainer lucky = new_trainer(), unlucky = new_trainer();
    for (int step = 0; step < 4; step++) {
      WF_SCOPE;
      failures[i](&unlucky);
      failures[i](&unlucky);
      assert_true(good_step(&unlucky, WF_FLOAT32) == good_step(&lucky, WF_FLOAT32));
    }
    assert_true(wf_item(wf_optimizer_steps(unlucky.optimizer)) == 4);
    free_trainer(&lucky);
    free_trainer(&unlucky);
  }
}

// On the CPU the bad step reports it, and on a GPU the next one does.
TEST(a_loop_that_never_reads_its_loss_hears_of_a_bad_label_once) {
  trainer t = new_trainer();
  int reports = 0;
  for (int step = 0; step < 5; step++) {
    wf_array batch[] = {inputs(WF_FLOAT32), labels(step == 2 ? -1 : 2)};
    wf_array loss = wf_train_step(classifier_loss, t.params, t.optimizer, batch, 2, &t);
    reports += wf_error_kind(loss) == WF_INDEX_ERROR;
  }
  assert_int_equal(reports, 1);
  assert_true(wf_item(wf_optimizer_steps(t.optimizer)) == 4);
  free_trainer(&t);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_optimizer_follows_pytorch),
      cmocka_unit_test(adam_counts_only_the_steps_that_a_parameter_took),
      cmocka_unit_test(bad_settings_are_refused),
      cmocka_unit_test(patterns_freeze_whole_names_and_layers),
      cmocka_unit_test(groups_have_their_own_rules_and_share_the_schedule),
      cmocka_unit_test(a_schedule_joins_its_phases_and_then_holds),
      cmocka_unit_test(gradients_are_accumulated_then_transformed_then_clipped),
      cmocka_unit_test(master_weights_let_small_updates_add_up),
      cmocka_unit_test(the_first_step_finds_and_trains_the_parameters),
      cmocka_unit_test(later_steps_plan_nothing_and_update_in_place),
      cmocka_unit_test(a_failed_step_changes_nothing),
      cmocka_unit_test(a_loop_that_never_reads_its_loss_hears_of_a_bad_label_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
