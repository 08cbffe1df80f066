// Training across a job of 1, 2 or 4 processes, against the same training in one.
#include "members.h"

enum { BATCH = 16, INPUTS = 64, HIDDEN = 128, CLASSES = 5, STEPS = 12 };

static wf_array logits(wf_params *p, wf_array x, const wf_process_group *shards) {
  x = wf_nn_linear(p, "in", x, .features = INPUTS);
  if (!shards) {
    x = wf_tanh(wf_nn_linear(p, "up", x, .features = HIDDEN));
    return wf_nn_linear(p, "down", x, .features = CLASSES);
  }
  x = wf_tanh(wf_nn_all_to_sharded_linear(p, "up", x, shards, .features = HIDDEN));
  return wf_nn_sharded_to_all_linear(p, "down", x, shards, .features = CLASSES);
}

static wf_array loss(wf_params *p, const wf_array *batch, void *shards) {
  return wf_mean(wf_cross_entropy(logits(p, batch[0], shards), batch[1]));
}

static wf_array inputs(int step) { return normal(WF_SHAPE(BATCH, INPUTS), (uint64_t)step); }
static wf_array labels(int step) {
  return wf_remainder(wf_arange(step, step + BATCH, 1, WF_INT32), CLASSES);
}

static void assert_same_parameters(const wf_params *got, const wf_params *wanted) {
  assert_int_equal(wf_params_count(got), wf_params_count(wanted));
  for (size_t i = 0; i < wf_params_count(wanted); i++) {
    const char *name = wf_params_name(wanted, i);
    assert_close(wf_params_get(got, name), wf_params_get(wanted, name));
  }
}

static wf_optimizer *new_optimizer(void) {
  wf_optimizer *sgd = wf_sgd(0.2, .momentum = 0.9);
  assert_ok(wf_optimizer_set_accumulation(sgd, 2) || wf_optimizer_set_clipping(sgd, .norm = 0.5));
  return sgd;
}

static wf_array take_share(wf_params *params, wf_optimizer *optimizer, int step, wf_array all) {
  return wf_train_step(loss, params, optimizer,
                       WF_ARRAYS(own_part(inputs(step), 0), own_part(all, 0)), NULL);
}

// The buckets hold several gradients, just one, and less than one.
TEST(shares_of_a_batch_learn_what_the_whole_does) {
  wf_params *one = wf_params_new(.seed = 1), *many = wf_params_new(.seed = 1);
  wf_optimizer *alone = new_optimizer(), *together = new_optimizer();
  assert_ok(wf_optimizer_distribute(together, world, .bucket_bytes = 20000));
  for (int step = 0; step < STEPS; step++) {
    WF_SCOPE;
    assert_close(take_share(many, together, step, labels(step)),
                 wf_train_step(loss, one, alone, WF_ARRAYS(inputs(step), labels(step)), NULL));
  }
  assert_same_parameters(many, one);
  wf_array weight = wf_params_get(many, "up.weight");
  assert_same(wf_all_max(weight, world), wf_all_min(weight, world));
  wf_optimizer_free(alone), wf_optimizer_free(together);
  wf_params_free(one), wf_params_free(many);
}

TEST(a_bad_label_on_one_rank_changes_no_rank) {
  wf_params *params = wf_params_new(.seed = 1);
  wf_optimizer *sgd = wf_sgd(0.1);
  assert_ok(wf_optimizer_distribute(sgd, world));
  evaluated(take_share(params, sgd, 0, labels(0)));
  wf_array before = wf_params_get(params, "up.weight");
  wf_status status =
      WF_EVAL(take_share(params, sgd, 1, wf_narrow_update(labels(1), INTS(77), 0, 0)));
  assert_fails(status, rank ? WF_DEVICE_ERROR : WF_INDEX_ERROR, rank ? "another process" : "77");
  assert_same(wf_params_get(params, "up.weight"), before);
  evaluated(take_share(params, sgd, 2, labels(2)));
  assert_values(wf_optimizer_steps(sgd), 2);
  wf_optimizer_free(sgd);
  wf_params_free(params);
}

TEST(gradients_of_mixed_dtypes_keep_theirs) {
  static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT16, WF_FLOAT16, WF_FLOAT64};
  static const char *const names[] = {"a", "b", "c", "d"};
  for (int narrows = 0; narrows < 2; narrows++) {
    wf_dict *gradients = wf_dict_new();
    for (int i = 0; i < 4; i++) {
      wf_array value = wf_scalar(4096 * (2 * rank + i + 5), dtypes[i]);
      wf_dict_set(gradients, names[i], wf_broadcast_to(value, WF_SHAPE(i, 2)));
    }
    assert_ok(wf_average_gradients(gradients, world, .dtype = narrows ? WF_BFLOAT16 : 0));
    for (int i = 0; i < 4; i++) {
      wf_array mean = wf_scalar(4096 * (size + i + 4), dtypes[i]);
      assert_same(wf_dict_at(gradients, (size_t)i), wf_broadcast_to(mean, WF_SHAPE(i, 2)));
    }
    wf_dict_free(gradients);
  }
}

TEST(sharded_layers_learn_what_whole_ones_do) {
  wf_params *one = wf_params_new(.seed = 2), *many = wf_params_new(.seed = 2);
  wf_optimizer *alone = wf_sgd(0.2), *together = wf_sgd(0.2);
  for (int step = 0; step < STEPS; step++) {
    WF_SCOPE;
    wf_array batch[] = {inputs(step), labels(step)};
    assert_close(wf_train_step(loss, many, together, batch, 2, world),
                 wf_train_step(loss, one, alone, batch, 2, NULL));
  }
  assert_int_equal(wf_size(wf_params_get(many, "up.weight")), INPUTS * HIDDEN / size);
  assert_ok(wf_params_unshard(many, "up", 0, world) || wf_params_unshard(many, "down", 1, world));
  assert_same_parameters(many, one);
  wf_optimizer_free(alone), wf_optimizer_free(together);
  wf_params_free(one), wf_params_free(many);
}

TEST(quantised_weights_are_sharded_too) {
  wf_params *params = wf_params_new(.seed = 3);
  evaluated(logits(params, inputs(0), NULL));
  assert_ok(wf_params_quantize(params, "up|down", .group_size = 32));
  wf_array wanted = evaluated(logits(params, inputs(0), NULL));
  assert_fails(wf_params_shard(params, "side", 0, world), WF_VALUE_ERROR, "no parameter");
  if (size > 1) assert_fails(wf_params_shard(params, "*", 0, world), WF_VALUE_ERROR, "'down.");
  assert_ok(wf_params_shard(params, "up", 0, world) || wf_params_shard(params, "down", 1, world));
  assert_close(logits(params, inputs(0), world), wanted);
  wf_params_free(params);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(shares_of_a_batch_learn_what_the_whole_does),
      cmocka_unit_test(a_bad_label_on_one_rank_changes_no_rank),
      cmocka_unit_test(gradients_of_mixed_dtypes_keep_theirs),
      cmocka_unit_test(sharded_layers_learn_what_whole_ones_do),
      cmocka_unit_test(quantised_weights_are_sharded_too),
  };
  return cmocka_run_group_tests(tests, join, NULL);
}
