// A run of fine-tuning on a tiny model, for tests to look at.
#pragma once

#include "models/tiny_lm.h"

typedef struct tiny_run {
  wf_lm *lm;
  wf_lm_examples *examples;
  wf_optimizer *optimizer;
  wf_tuner *tuner;
} tiny_run;

// Five examples of unequal lengths, with prompts; NULL on failure.
static inline wf_lm_examples *tiny_examples(const wf_lm *lm) {
  wf_lm_examples *examples = wf_lm_examples_new(lm);
  for (int32_t row = 0; examples && row < 5; row++) {
    int32_t ids[40];
    for (int32_t i = 0; i < 40; i++) ids[i] = (i * i + 17 * row) % TINY_VOCABULARY;
    if (!wf_lm_examples_add(examples, ids, 8 + 5 * (size_t)row, (size_t)row)) continue;
    wf_lm_examples_free(examples);
    return NULL;
  }
  return examples;
}

// It takes the model and the optimizer over. `tuner` is NULL on failure.
static inline tiny_run start_run(wf_lm *lm, wf_optimizer *optimizer,
                                 const wf_tuner_options *options) {
  tiny_run run = {lm, tiny_examples(lm), optimizer, NULL};
  run.tuner = (wf_tuner_new)(lm, run.examples, optimizer, options);
  return run;
}

#define START(lm, optimizer, ...) \
  start_run(lm, optimizer, WF_OPTIONS(wf_tuner_options, __VA_ARGS__))

static inline wf_status take_steps(const tiny_run *run, int count) {
  for (int step = 0; step < count; step++) {
    WF_SCOPE;
    if (WF_EVAL(wf_tuner_step(run->tuner))) return wf_last_status();
  }
  return WF_OK;
}

static inline void end_run(const tiny_run *run) {
  wf_tuner_free(run->tuner);
  wf_optimizer_free(run->optimizer);
  wf_lm_examples_free(run->examples);
  wf_lm_free(run->lm);
}
