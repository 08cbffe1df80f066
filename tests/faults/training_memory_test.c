// Layers, optimizers, loaders and checkpoints, with each of their allocations failing in turn.
#include "faults/trials.h"
#include "unit/scratch.h"
#include "unit/training_run.h"

static wf_status resume_and_save(void) {
  run r;
  wf_dict *extra = wf_dict_new();
  bool failed = start_run(&r, 1) || !extra || wf_params_freeze(r.params, "*.bias") ||
                wf_load_checkpoint("run", r.params, PARTS_OF(r), .extra = extra) ||
                run_until(r, 2) ||
                wf_save_checkpoint("/dev/null", r.params, PARTS_OF(r), .extra = extra);
  wf_dict_free(extra);
  end_run(r);
  return failed ? wf_last_status() : WF_OK;
}

TEST(a_resumed_run_survives) {
  run r;
  assert_ok(start_run(&r, 1) || run_until(r, 1) ||
            wf_save_checkpoint("run", r.params, PARTS_OF(r)));
  end_run(r);
  assert_true(fail_each_allocation_of(resume_and_save) > 100);
}

static wf_status build_layers(void) {
  WF_SCOPE;
  wf_params *p = wf_params_new();
  if (!p) return wf_last_status();
  wf_params_set_mode(p, WF_MODE_TRAIN);
  wf_array x =
      wf_nn_embedding(p, "words", wf_zeros(WF_SHAPE(1, 2), WF_INT32), .count = 2, .features = 32);
  if (wf_check(x) || wf_params_quantize(p, "*", .group_size = 32)) x = wf_last_error_array();
  x = wf_nn_gru(p, "gru", wf_nn_linear(p, "words", x, .features = 2), .features = 2);
  x = wf_nn_group_norm(p, "groups", wf_nn_batch_norm(p, "batch", x), .groups = 2);
  x = wf_nn_attention(p, "attention", wf_nn_dropout(p, x, 0.5), .heads = 1);
  x = wf_upsample(x, .scale = 2, .mode = WF_UPSAMPLE_LINEAR);
  wf_params_free(p);
  return wf_check(wf_soft_cross_entropy(x, wf_gelu(x), .label_smoothing = 0.1));
}

TEST(layers_survive) { assert_true(fail_each_allocation_of(build_layers) > 100); }

static wf_status load_numbers(const int64_t *examples, size_t count, wf_array *batch,
                              void *context) {
  (void)context;
  *batch = wf_from_data(examples, count, WF_INT64, WF_SHAPE((int64_t)count));
  return wf_check(*batch);
}

static wf_status take_a_batch(void) {
  WF_SCOPE;
  wf_array batch;
  wf_batches *batches = wf_batches_from_loader(load_numbers, NULL, 4, 1, 2, .shuffle = true);
  wf_status status = batches ? wf_batches_next(batches, &batch) : wf_last_status();
  wf_batches_free(batches);
  return status;
}

TEST(a_loader_survives) { assert_true(fail_each_allocation_of(take_a_batch) > 1); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_resumed_run_survives),
      cmocka_unit_test(layers_survive),
      cmocka_unit_test(a_loader_survives),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
