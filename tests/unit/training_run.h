// A small training run that has every kind of state that a checkpoint holds.
#pragma once

#include "unit/testing.h"

typedef struct run {
  wf_params *params;
  wf_optimizer *optimizer;
  wf_batches *batches;
} run;

#define PARTS_OF(r) .optimizer = (r).optimizer, .batches = (r).batches

static inline wf_array run_loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  wf_array x = wf_nn_linear(p, "hidden", wf_astype(batch[0], WF_BFLOAT16), .features = 4);
  wf_array mean = wf_param(p, "hidden", "mean", WF_SHAPE(4), .is_state = true);
  wf_array next = wf_mul(wf_add(mean, wf_mean(x, .axes = WF_AXES(0))), 0.5);
  if (wf_param_advance(p, "hidden", "mean", next)) return wf_last_error_array();
  x = wf_mul(wf_sub(x, mean), wf_random_uniform(0.5, 1, wf_shape(x)));
  return wf_mean(wf_cross_entropy(wf_nn_linear(p, "out", x, .features = 2), batch[1]));
}

static inline wf_status start_run(run *r, uint64_t seed) {
  WF_SCOPE;
  wf_random_seed(seed);
  wf_array inputs = wf_sin(wf_reshape(wf_arange(0, 21, 1, WF_FLOAT32), WF_SHAPE(7, 3)));
  *r = (run){0};
  bool failed = !(r->params = wf_params_new(.seed = seed, .dtype = WF_BFLOAT16)) ||
                !(r->optimizer = wf_adamw(0.05)) ||
                !(r->batches = wf_batches_new(WF_ARRAYS(inputs, INTS(0, 1, 1, 0, 1, 0, 0)), 2,
                                              .shuffle = true, .seed = seed, .drop_last = true)) ||
                wf_optimizer_add_group(r->optimizer, wf_adafactor(0.05), .pattern = "out") ||
                wf_optimizer_add_phase(r->optimizer, WF_CURVE_COSINE, .steps = 500) ||
                wf_optimizer_set_accumulation(r->optimizer, 2) ||
                wf_optimizer_set_clipping(r->optimizer, .norm = 0.5);
  return failed ? wf_last_status() : WF_OK;
}

static inline wf_status run_until(run r, int64_t position) {
  wf_status status = WF_OK;
  while (!status && wf_batches_position(r.batches) < position) {
    WF_SCOPE;
    wf_array batch[2];
    wf_batches_next(r.batches, batch);
    status = WF_EVAL(wf_train_step(run_loss, r.params, r.optimizer, batch, 2, NULL));
  }
  return status;
}

static inline void end_run(run r) {
  wf_batches_free(r.batches);
  wf_optimizer_free(r.optimizer);
  wf_params_free(r.params);
}
