// Training, generating, saving and loading from start to end, for trials on any device. A call that
// fails is made again on the same objects. That must succeed, and lead to the results of a run in
// which nothing failed.
#pragma once

#include "faults/file_trials.h"
#include "models/tiny_tokenizers.h"
#include "models/tiny_tuning.h"

enum { RESULT_COUNT = 4 };

static wf_status survived;
static double wanted[RESULT_COUNT];
static bool knows_wanted;

#define FAILS_TWICE(call) ((call) && (survived = wf_last_status(), (call)))

// Gives the failure that was survived, if any. The first results are those that later ones must be.
static inline wf_status conclude(bool failed, const double results[RESULT_COUNT]) {
  wf_status status = survived;
  survived = WF_OK;
  if (failed) return wf_fail(WF_VALUE_ERROR, "a call failed twice: %s", wf_last_error());
  if (!knows_wanted) memcpy(wanted, results, sizeof wanted);
  knows_wanted = true;
  for (int i = 0; i < RESULT_COUNT; i++) {
    if (fabs(results[i] - wanted[i]) <= 1e-5 * fabs(wanted[i])) continue;
    return wf_fail(WF_VALUE_ERROR, "result %d is %g, not %g", i, results[i], wanted[i]);
  }
  return status;
}

static inline wf_status read_number(wf_array a, double *number) {
  return wf_read(a, number, 1, WF_FLOAT64);
}

static inline wf_array line_loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  return wf_mean(wf_square(wf_nn_linear(p, "line", batch[0], .features = 1)));
}

static inline wf_status take_step(wf_params *params, wf_optimizer *optimizer, wf_array *loss) {
  wf_array batch = wf_reshape(FLOATS(1, 2, 3, 4), WF_SHAPE(2, 2));
  return wf_check(*loss = wf_train_step(line_loss, params, optimizer, &batch, 1, NULL));
}

// The third step replays the second, and the last goes on from a checkpoint.
static inline wf_status train_and_resume(void) {
  double losses[RESULT_COUNT];
  wf_params *params = NULL;
  wf_optimizer *optimizer = NULL;
  bool failed = FAILS_TWICE(!(params = wf_params_new(.seed = 1))) ||
                FAILS_TWICE(!(optimizer = wf_sgd(0.01, .momentum = 0.9)));
  for (int step = 0; step < RESULT_COUNT && !failed; step++) {
    WF_SCOPE;
    wf_array loss;
    failed = (step == RESULT_COUNT - 1 &&
              (FAILS_TWICE(wf_save_checkpoint("run", params, .optimizer = optimizer)) ||
               FAILS_TWICE(wf_load_checkpoint("run", params, .optimizer = optimizer)))) ||
             FAILS_TWICE(take_step(params, optimizer, &loss)) ||
             FAILS_TWICE(read_number(loss, &losses[step]));
  }
  wf_optimizer_free(optimizer);
  wf_params_free(params);
  return conclude(failed, losses);
}

// A folder "model" with each kind of file that a model has.
static inline void put_model(void) {
  wf_dict_free(saved_weights(LLAMA ", \"num_hidden_layers\": 1, \"dtype\": \"float32\", "
                                   "\"tie_word_embeddings\": false"));
  put_json("model/tokenizer.json", BYTE_LEVEL);
  put_json("model/tokenizer_config.json", "{`eos_token`: `<b>`}");
  put_json("model/generation_config.json", "{`eos_token_id`: 90}");
  put_text("model/chat_template.jinja", "{{ messages[0].content }}aa");
  mkdir("model/additional_chat_templates", 0777);
  put_text("model/additional_chat_templates/short.jinja", "b");
}

// Gives two tokens, and their log-probabilities.
static inline wf_status answer(const wf_lm *lm, double results[RESULT_COUNT]) {
  wf_generation *generation =
      wf_generate(lm, "ab", .max_tokens = WF_INT(2), .ignore_end_tokens = true, .top_logprobs = 1);
  for (const wf_generated *token; (token = wf_generation_next(generation)); results += 2) {
    results[0] = token->id;
    results[1] = token->logprob;
  }
  wf_status status = wf_generation_status(generation);
  wf_generation_free(generation);
  return status;
}

static inline wf_status load_and_generate(void) {
  double results[RESULT_COUNT] = {0};
  wf_lm *lm = NULL;
  bool failed = FAILS_TWICE(!(lm = wf_lm_load("model"))) || FAILS_TWICE(answer(lm, results));
  wf_lm_free(lm);
  wf_synchronize(wf_default_stream());
  return conclude(failed, results);
}

#define TUNING .keys = (const char *[]){"down_proj"}, .key_count = 1, .rank = 1, .batch_size = 1

static inline int64_t steps_of(const wf_tuner *tuner) {
  wf_tuner_info info = {.size = sizeof info};
  wf_tuner_get_info(tuner, &info);
  return info.steps;
}

static inline wf_status step_until(wf_tuner *tuner, int64_t steps) {
  WF_SCOPE;
  return steps_of(tuner) < steps ? wf_check(wf_tuner_step(tuner)) : WF_OK;
}

static inline void put_records(void) {
  put_json("train.jsonl", "{`text`: `ab aab`}\n{`prompt`: `b`, `completion`: `ab`}\n");
}

// The file names the model by its weights and adapters.
static inline wf_status save_and_load_a_cache(const wf_lm *lm) {
  wf_lm_cache *cache = wf_lm_cache_new(lm), *loaded = NULL;
  bool failed =
      !cache || wf_lm_cache_save(cache, "prompt") || !(loaded = wf_lm_cache_load(lm, "prompt"));
  wf_lm_cache_free(cache);
  wf_lm_cache_free(loaded);
  return failed ? wf_last_status() : WF_OK;
}

// Goes on from the folder "start", saves in "adapters", and reads that back.
static inline wf_status resume_and_tune(void) {
  double results[RESULT_COUNT] = {0};
  tiny_run run = {0};
  bool failed =
      FAILS_TWICE(!(run.lm = wf_lm_load("model"))) ||
      FAILS_TWICE(!(run.examples = wf_lm_examples_new(run.lm))) ||
      FAILS_TWICE(wf_lm_examples_read(run.examples, "train.jsonl")) ||
      FAILS_TWICE(!(run.optimizer = wf_sgd(0.1))) ||
      FAILS_TWICE(!(run.tuner = wf_tuner_new(run.lm, run.examples, run.optimizer, TUNING))) ||
      FAILS_TWICE(wf_tuner_resume(run.tuner, "start")) || FAILS_TWICE(step_until(run.tuner, 2)) ||
      FAILS_TWICE(wf_lm_loss(run.lm, run.examples, results)) ||
      FAILS_TWICE(save_and_load_a_cache(run.lm)) ||
      FAILS_TWICE(wf_tuner_save(run.tuner, "adapters")) ||
      FAILS_TWICE(wf_tuner_resume(run.tuner, "adapters"));
  end_run(&run);
  return conclude(failed, results);
}

// A run on "model" and "train.jsonl" that has taken no step.
static inline tiny_run start_tuning(void) {
  tiny_run run = {.lm = wf_lm_load("model"), .optimizer = wf_sgd(0.1)};
  run.examples = wf_lm_examples_new(run.lm);
  assert_ok(wf_lm_examples_read(run.examples, "train.jsonl"));
  assert_ok(!(run.tuner = wf_tuner_new(run.lm, run.examples, run.optimizer, TUNING)));
  return run;
}

// The model, its examples, and in "start" the adapters and the checkpoint of one step.
static inline void put_tuning(void) {
  put_model();
  put_records();
  tiny_run run = start_tuning();
  assert_ok(step_until(run.tuner, 1) || wf_tuner_save(run.tuner, "start"));
  end_run(&run);
}
