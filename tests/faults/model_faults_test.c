// Loading, running, tuning and converting models, with each file call or allocation failing in
// turn. The longer trials run only with the argument "slow".
#include <stdlib.h>

#include "base/util.h"
#include "faults/workloads.h"
#include "models/tiny_embedders.h"
#include "models/tiny_gguf.h"

static const char *path, *adapter_path;
static double own_answer[RESULT_COUNT];

static wf_status answers_as_before(const wf_lm *lm) {
  double got[RESULT_COUNT] = {0};
  if (answer(lm, got)) return wf_last_status();
  wf_synchronize(wf_default_stream());
  for (int i = 0; i < RESULT_COUNT; i++) {
    if (fabs(got[i] - own_answer[i]) > 1e-4) return right_if(false);
  }
  return WF_OK;
}

static wf_status has_all_settings(const wf_lm *lm) {
  const wf_tokenizer *tokenizer = wf_lm_tokenizer(lm);
  wf_lm_info info = {.size = sizeof info};
  if (!tokenizer || wf_lm_get_info(lm, &info)) return wf_last_status();
  int found = 0;
  for (size_t i = 0; i < info.end_token_count; i++)
    found += info.end_tokens[i] == 90 || info.end_tokens[i] == 13;
  return right_if(found == 2 && wf_tokenizer_chat_template(tokenizer, "short"));
}

static wf_status load_and_answer(void) {
  wf_lm *lm = wf_lm_load(path, .adapter_path = adapter_path);
  wf_status status = !lm ? wf_last_status() : strchr(path, '.') ? WF_OK : has_all_settings(lm);
  if (!status) status = answers_as_before(lm);
  wf_lm_free(lm);
  return status;
}

// The answer comes from the model that was tuned, which has never read the adapters' file.
TEST(a_model_with_adapters_loads_whole_or_gives_an_error) {
  put_model();
  put_records();
  tiny_run run = start_tuning();
  assert_ok(step_until(run.tuner, 1) || wf_tuner_save(run.tuner, "start") ||
            answer(run.lm, own_answer));
  end_run(&run);
  path = "model";
  adapter_path = "start";
  assert_true(fail_each_file_call_of(load_and_answer, all_or_nothing) > 80);
}

TEST(a_gguf_model_loads_whole_or_gives_an_error) {
  path = "model.gguf";
  adapter_path = NULL;
  put_gguf_model(path);
  wf_lm *lm = wf_lm_load(path);
  assert_ok(answer(lm, own_answer));
  wf_lm_free(lm);
  assert_true(fail_each_file_call_of(load_and_answer, all_or_nothing) > 5);
}

static wf_status load_older_tokenizer(void) {
  wf_tokenizer *tokenizer = wf_tokenizer_load("gpt2");
  if (!tokenizer) return wf_last_status();
  bool is_whole = wf_tokenizer_find(tokenizer, "<b>") == 13 &&
                  wf_tokenizer_role(tokenizer, "bos_token") == 12 &&
                  wf_tokenizer_chat_template(tokenizer, NULL);
  wf_tokenizer_free(tokenizer);
  return right_if(is_whole);
}

TEST(an_older_tokenizer_loads_whole_or_gives_an_error) {
  put_older_folders();
  assert_true(fail_each_file_call_of(load_older_tokenizer, all_or_nothing) > 50);
}

static wf_status load_modules(void) {
  wf_embedder *embedder = wf_embedder_load("model", .random_weights = true);
  wf_embedder_info info = {.size = sizeof info};
  wf_status status = wf_embedder_get_info(embedder, &info);
  wf_embedder_free(embedder);
  return status ? status : right_if(info.dimensions == 12 && info.max_tokens == 7);
}

TEST(an_embedder_loads_whole_or_gives_an_error) {
  put_embedder(ENCODER("bert") ", \"num_hidden_layers\": 1");
  put_modules();
  put_json("model/sentence_roberta_config.json", "{`max_seq_length`: 7}");
  assert_true(fail_each_file_call_of(load_modules, all_or_nothing) > 50);
}

static wf_status find_the_folder(void) {
  char *found = wf_hub_resolve("org/model");
  wf_status status = found ? right_if(strcmp(found, "org/model") == 0) : wf_last_status();
  free(found);
  return status;
}

#define COMMIT "0123456789012345678901234567890123456789"

TEST(a_folder_that_cannot_be_reached_is_not_taken_for_a_name_on_the_hub) {
  const char *folders[] = {"org",
                           "org/model",
                           "models--org--model",
                           "models--org--model/refs",
                           "models--org--model/snapshots",
                           ("models--org--model/snapshots/" COMMIT)};
  for (size_t i = 0; i < WF_COUNT_OF(folders); i++) assert_int_equal(mkdir(folders[i], 0777), 0);
  put_text("models--org--model/refs/main", COMMIT);
  put_text("models--org--model/snapshots/" COMMIT "/model.safetensors", "a");
  assert_true(fail_each_file_call_of(find_the_folder, all_or_nothing) > 1);
}

static wf_lm *base_lm;
static wf_lm_cache *cache;

static wf_status save_cache(void) { return wf_lm_cache_save(cache, "prompt"); }

static wf_status load_cache(void) {
  wf_lm_cache *loaded = wf_lm_cache_load(base_lm, "prompt");
  wf_status status = loaded ? right_if(wf_lm_cache_length(loaded, 0) == 3) : wf_last_status();
  wf_lm_cache_free(loaded);
  return status;
}

TEST(a_prompt_cache_is_saved_whole_or_not_at_all_and_loaded) {
  base_lm = tiny_lm(LLAMA ", \"num_hidden_layers\": 1");
  cache = wf_lm_cache_new(base_lm);
  assert_ok(save_cache() || WF_EVAL(wf_lm_forward(base_lm, tiny_text(0, 3), .cache = cache)));
  assert_true(fail_each_file_call_of(save_cache, all_or_nothing) > 40);
  assert_true(fail_each_file_call_of(load_cache, all_or_nothing) > 5);
  wf_lm_cache_free(cache);
  wf_lm_free(base_lm);
}

// With this many tensors, reading them all for the model's fingerprint makes a scope grow.
TEST(a_prompt_cache_never_names_its_model_wrongly) {
  wf_dict_free(saved_weights(LLAMA ", \"num_hidden_layers\": 30, \"hidden_size\": 2"));
  base_lm = wf_lm_load("model");
  cache = wf_lm_cache_new(base_lm);
  assert_true(fail_each_allocation_on_files(save_cache, all_or_nothing) > 10);
  wf_lm_cache_free(cache);
  wf_lm_free(base_lm);
}

static tiny_run tuning;

// The random state in its checkpoint is the thread's.
static wf_status save_tuner(void) {
  wf_random_seed(1);
  return wf_tuner_save(tuning.tuner, "start");
}

// A run that began anew here would go on to save over all that had been learnt.
static wf_status resume_tuner(void) {
  tiny_run run = {.lm = wf_lm_load("model"), .optimizer = wf_sgd(0.1)};
  bool failed = !run.lm || !(run.examples = wf_lm_examples_new(run.lm)) ||
                wf_lm_examples_read(run.examples, "train.jsonl") ||
                !(run.tuner = wf_tuner_new(run.lm, run.examples, run.optimizer, TUNING)) ||
                wf_tuner_resume(run.tuner, "start");
  wf_status status = failed ? wf_last_status() : right_if(steps_of(run.tuner) == 1);
  end_run(&run);
  return status;
}

TEST(a_tuner_resumes_or_gives_an_error) {
  put_tuning();
  assert_true(fail_each_file_call_of(resume_tuner, all_or_nothing) > 20);
}

// The save replaces that of another run, whose adapters have the same shapes and another scale.
static tiny_run start_other_tuning(void) {
  tiny_run run = {.lm = wf_lm_load("model"), .optimizer = wf_sgd(0.1)};
  run.examples = wf_lm_examples_new(run.lm);
  assert_ok(wf_lm_examples_read(run.examples, "train.jsonl"));
  assert_ok(!(run.tuner = wf_tuner_new(run.lm, run.examples, run.optimizer, TUNING, .scale = 3)));
  return run;
}

static wf_array old_logits, new_logits;

static bool adapters_give(const char *adapters, wf_array logits) {
  WF_SCOPE;
  wf_lm *lm = wf_lm_load("model", .adapter_path = adapters);
  if (!lm) fail_trial("%s", wf_last_error());
  double distance = wf_item(wf_max(wf_abs(wf_sub(wf_lm_forward(lm, tiny_text(0, 3)), logits))));
  wf_lm_free(lm);
  return distance < 1e-6;
}

static void one_save_or_the_other(wf_status status) {
  if (!status) expect_files(&current.after, &current.after);
  if (!status) return;
  bool is_new = adapters_give("start", new_logits);
  if (!adapters_give("start/adapters.safetensors", is_new ? new_logits : old_logits))
    fail_trial("the adapters are a mix");
  if (!is_new && current.fault != KILLED) expect_files(&current.before, &current.before);
  tiny_run run = is_new ? start_other_tuning() : start_tuning();
  if (wf_tuner_resume(run.tuner, "start") || steps_of(run.tuner) != 1 + is_new)
    fail_trial("the checkpoint is not that of the adapters");
  end_run(&run);
}

static void prepare_second_save(void) {
  put_tuning();
  assert_int_equal(chmod("start/checkpoint.safetensors", 0600), 0);
  tiny_run first = start_tuning();
  tuning = start_other_tuning();
  assert_ok(step_until(first.tuner, 1) || step_until(tuning.tuner, 1) ||
            step_until(tuning.tuner, 2));
  old_logits = wf_lm_forward(first.lm, tiny_text(0, 3));
  new_logits = wf_lm_forward(tuning.lm, tiny_text(0, 3));
  assert_ok(WF_EVAL(old_logits, new_logits));
  assert_false(adapters_give("start", new_logits));
  end_run(&first);
}

TEST(a_killed_save_leaves_the_old_run_or_the_new) {
  prepare_second_save();
  assert_true(kill_at_each_file_call_of(save_tuner, one_save_or_the_other) > 40);
  struct stat info;
  assert_true(stat("start/checkpoint.safetensors", &info) == 0 && (info.st_mode & 0777) == 0600);
  end_run(&tuning);
}

TEST(a_failed_save_leaves_the_old_run_or_the_new) {
  prepare_second_save();
  assert_true(fail_each_file_call_of(save_tuner, one_save_or_the_other) > 100);
  end_run(&tuning);
}

TEST(processes_that_save_at_once_take_turns) {
  prepare_second_save();
  begin_trials(save_tuner, one_save_or_the_other);
  pid_t child = fork();
  wf_status status = WF_OK;
  for (int i = 0; i < 50 && !status; i++) status = save_tuner();
  if (child == 0) _exit((int)status);
  int end;
  assert_true(waitpid(child, &end, 0) == child && end == 0);
  assert_ok(status);
  one_save_or_the_other(WF_OK);
  end_trials();
  end_run(&tuning);
}

static wf_status convert(void) {
  return wf_lm_convert("model", "fused", .adapter_path = "start", .dtype = WF_FLOAT16);
}

TEST(a_converted_model_appears_whole_or_not_at_all) {
  put_tuning();
  assert_int_equal(mkdir("fused", 0777), 0);
  assert_true(fail_each_file_call_of(convert, all_or_nothing) > 200);
  restore_tree(&(tree){0});
  put_tuning();
  assert_true(fail_each_allocation_on_files(convert, all_or_nothing) > 100);
}

static void fail_each_allocation(wf_status (*work)(void)) {
  knows_wanted = false;
  assert_true(fail_each_allocation_of(work) > 100);
}

TEST(training_goes_on) { fail_each_allocation(train_and_resume); }

TEST(a_folder_loads_and_generates) {
  put_model();
  fail_each_allocation(load_and_generate);
}

TEST(a_gguf_file_loads_and_generates) {
  put_gguf_model("model.gguf");
  assert_int_equal(rename("model.gguf", "model"), 0);
  fail_each_allocation(load_and_generate);
}

TEST(tuning_goes_on) {
  put_tuning();
  fail_each_allocation(resume_and_tune);
}

int main(int count, char **arguments) {
  setenv("HF_HUB_CACHE", ".", 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  const struct CMUnitTest quick[] = {
      WITH_FILES(a_model_with_adapters_loads_whole_or_gives_an_error),
      WITH_FILES(a_gguf_model_loads_whole_or_gives_an_error),
      WITH_FILES(an_older_tokenizer_loads_whole_or_gives_an_error),
      WITH_FILES(an_embedder_loads_whole_or_gives_an_error),
      WITH_FILES(a_folder_that_cannot_be_reached_is_not_taken_for_a_name_on_the_hub),
      WITH_FILES(a_prompt_cache_is_saved_whole_or_not_at_all_and_loaded),
      WITH_FILES(a_tuner_resumes_or_gives_an_error),
      WITH_FILES(a_killed_save_leaves_the_old_run_or_the_new),
      WITH_FILES(processes_that_save_at_once_take_turns),
  };
  const struct CMUnitTest slow[] = {
      WITH_FILES(a_prompt_cache_never_names_its_model_wrongly),
      WITH_FILES(a_failed_save_leaves_the_old_run_or_the_new),
      WITH_FILES(a_converted_model_appears_whole_or_not_at_all),
      WITH_FILES(training_goes_on),
      WITH_FILES(a_folder_loads_and_generates),
      WITH_FILES(a_gguf_file_loads_and_generates),
      WITH_FILES(tuning_goes_on),
  };
  if (count > 1 && strcmp(arguments[1], "slow") == 0)
    return cmocka_run_group_tests(slow, enter_scratch, leave_scratch);
  return cmocka_run_group_tests(quick, enter_scratch, leave_scratch);
}
