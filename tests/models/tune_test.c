// Fine-tuning tiny models: gradients against differences, and what is saved against what was
// learnt.
#include "base/util.h"
#include "models/tiny_tuning.h"

#define FOUR_BITS ", \"quantization\": {\"bits\": 4, \"group_size\": 32}"
#define TIED ", \"tie_word_embeddings\": true"

static double loss_of(const tiny_run *run) {
  double loss = NAN;
  assert_ok(wf_lm_loss(run->lm, run->examples, &loss, .batch_size = 5));
  return loss;
}

static wf_array logits_of(const wf_lm *lm) {
  return evaluated(wf_lm_forward(lm, tiny_text(0, 12)));
}

static wf_dict *adapters_of(const tiny_run *run) {
  assert_ok(wf_tuner_save(run->tuner, "adapters", .no_checkpoint = true));
  return wf_load("adapters/adapters.safetensors");
}

// Frees both.
static double squared_distance(wf_dict *first, wf_dict *second) {
  double sum = 0;
  assert_true(wf_dict_count(first) && wf_dict_count(first) == wf_dict_count(second));
  for (size_t i = 0; i < wf_dict_count(first); i++) {
    sum += wf_item(wf_sum(wf_square(wf_sub(wf_dict_at(first, i), wf_dict_at(second, i)))));
  }
  wf_dict_free(first);
  wf_dict_free(second);
  return sum;
}

static wf_lm *exact_lm(const char *settings) {
  put_config(settings);
  return wf_lm_load("model", .random_weights = true, .dtype = WF_FLOAT32);
}

TEST(the_loss_is_the_mean_over_what_follows_the_prompts) {
  wf_lm *lm = tiny_lm(LLAMA);
  wf_lm_examples *examples = wf_lm_examples_new(lm, .max_tokens = 41);
  const int64_t lengths[] = {2, 50, 33, 7, 41}, prompts[] = {0, 30, 1, 7, 0};
  double sum = 0, loss = 0;
  int count = 0;
  for (int row = 0; row < 5; row++) {
    wf_array ids = tiny_text(row, lengths[row]);
    assert_ok(wf_lm_examples_add(examples, wf_data(ids, WF_INT32), (size_t)lengths[row],
                                 (size_t)prompts[row]));
    const float *logs =
        wf_data(wf_log_softmax(wf_lm_forward(lm, ids), .axes = WF_AXES(-1)), WF_FLOAT32);
    for (int64_t i = wf_max64(prompts[row], 1); i < wf_min64(lengths[row], 41); i++, count++) {
      sum -= logs[(i - 1) * TINY_VOCABULARY + ((const int32_t *)wf_data(ids, WF_INT32))[i]];
    }
  }
  for (int64_t batch_size = 1; batch_size <= 7; batch_size += 2) {
    assert_ok(wf_lm_loss(lm, examples, &loss, .batch_size = batch_size));
    assert_float_equal(loss, sum / count, 1e-5);
  }
  wf_lm_examples_info info = {.size = sizeof info};
  assert_ok(wf_lm_examples_get_info(examples, &info));
  assert_true(info.count == 4 && info.cut == 1 && info.left_out == 1 && info.tokens == 117);
  wf_lm_examples_free(examples);
  wf_lm_free(lm);
}

// A small step of rate * g lowers the loss by rate * |g|^2, only if g is the gradient.
TEST(each_architecture_descends_its_gradient) {
  const char *all[] = {LLAMA, (LLAMA FOUR_BITS), GEMMA, LFM2, QWEN3_5, EXPERTS, GPT2};
  for (size_t i = 0; i < 2 * WF_COUNT_OF(all); i++) {
    WF_SCOPE;
    const double rate = 2e-4;
    tiny_run run = START(exact_lm(all[i / 2]), wf_sgd(rate), .batch_size = 5, .scale = 4,
                         .method = i % 2 ? WF_TUNE_FULL : WF_TUNE_LORA);
    assert_ok(take_steps(&run, 1));
    wf_dict *before = adapters_of(&run);
    double first = loss_of(&run);
    assert_float_equal(wf_item(wf_tuner_step(run.tuner)), first, 1e-5);
    double ratio = (first - loss_of(&run)) * rate / squared_distance(before, adapters_of(&run));
    if (!(fabs(ratio - 1) < 0.03)) fail_msg("%s, method %zu: %g", all[i / 2], i % 2, ratio);
    end_run(&run);
  }
}

TEST(saved_and_fused_adapters_give_the_tuned_model) {
  const char *outer[] = {"model.embed_tokens", "down_proj"};
  const struct {
    const char *settings;
    wf_tune_method method;
    size_t key_count;
  } rows[] = {{LLAMA, WF_TUNE_LORA, 0},   {LLAMA TIED, WF_TUNE_DORA, 2},
              {EXPERTS, WF_TUNE_DORA, 0}, {QWEN3_5, WF_TUNE_FULL, 0},
              {GEMMA, WF_TUNE_FULL, 0},   {LLAMA TIED, WF_TUNE_FULL, 2}};
  for (size_t i = 0; i < WF_COUNT_OF(rows); i++) {
    WF_SCOPE;
    wf_dict_free(saved_weights(rows[i].settings));
    wf_lm *lm = wf_lm_load("model");
    wf_array plain = logits_of(lm);
    tiny_run run = START(lm, wf_adam(0.003), .method = rows[i].method, .keys = outer,
                         .key_count = rows[i].key_count);
    assert_alike(logits_of(lm), plain);
    double before = loss_of(&run);
    assert_ok(take_steps(&run, 4));
    assert_true(loss_of(&run) < before - 0.05);
    char fused[] = {'f', (char)('0' + i), 0};
    assert_ok(wf_tuner_save(run.tuner, "adapters") ||
              wf_lm_convert("model", fused, .adapter_path = "adapters"));
    wf_lm *others[] = {wf_lm_load("model", .adapter_path = "adapters"), wf_lm_load(fused)};
    for (int j = 0; j < 2; j++) {
      assert_alike(logits_of(others[j]), logits_of(lm));
      wf_lm_free(others[j]);
    }
    end_run(&run);
  }
}

TEST(recomputing_blocks_changes_nothing_but_the_memory) {
  wf_dict *results[2];
  int64_t peaks[2];
  for (int i = 0; i < 2; i++) {
    tiny_run run = START(tiny_lm(LLAMA ", \"num_hidden_layers\": 6"), wf_sgd(0.01), .batch_size = 5,
                         .dropout = 0.2, .recompute = i);
    wf_memory_usage usage = {.size = sizeof usage};
    wf_device device = wf_default_stream().device;
    assert_ok(wf_reset_peak_memory(device) || wf_get_memory_usage(device, &usage));
    peaks[i] = -usage.active;
    assert_ok(take_steps(&run, 2) || wf_get_memory_usage(device, &usage));
    peaks[i] += usage.peak;
    results[i] = adapters_of(&run);
    end_run(&run);
  }
  assert_true(squared_distance(results[0], results[1]) < 1e-10);
  assert_true(peaks[1] < peaks[0] * 2 / 3);
}

// The length of a step of SGD shows that of the gradient.
TEST(sixteen_bit_models_take_about_the_same_step) {
  const wf_dtype dtypes[] = {WF_FLOAT32, WF_BFLOAT16, WF_FLOAT16};
  double lengths[3];
  wf_dict_free(saved_weights(LLAMA));
  for (int i = 0; i < 3; i++) {
    tiny_run run = START(wf_lm_load("model", .dtype = dtypes[i]), wf_sgd(0.002), .batch_size = 5);
    wf_dict *before = adapters_of(&run);
    assert_ok(take_steps(&run, 1));
    lengths[i] = squared_distance(before, adapters_of(&run));
    assert_float_equal(lengths[i] / lengths[0], 1, 0.05);
    end_run(&run);
  }
}

static tiny_run resumable(uint64_t seed) {
  wf_optimizer *adam = wf_adam(0.01);
  assert_ok(wf_optimizer_set_accumulation(adam, 2));
  return START(tiny_lm(LLAMA), adam, .method = WF_TUNE_DORA, .batch_size = 2, .dropout = 0.1,
               .seed = seed);
}

TEST(a_resumed_run_ends_with_the_same_bits) {
  tiny_run whole = resumable(3), rest = resumable(3), other = resumable(4);
  assert_ok(wf_tuner_resume(whole.tuner, "deep/run") || take_steps(&whole, 5) ||
            wf_tuner_save(whole.tuner, "deep/run", .numbered = true) || take_steps(&whole, 5));
  assert_int_equal(access("deep/run/0000005_adapters.safetensors", F_OK), 0);
  assert_ok(wf_tuner_resume(rest.tuner, "deep/run") || take_steps(&rest, 5));
  double distance = squared_distance(adapters_of(&whole), adapters_of(&rest));
  assert_true(wf_default_stream().device.kind == WF_CPU ? distance == 0 : distance < 1e-6);
  assert_fails(wf_tuner_resume(other.tuner, "deep/run"), WF_VALUE_ERROR, "differ in their options");
  end_run(&whole);
  end_run(&rest);
  end_run(&other);
}

TEST(a_save_touches_nothing_that_is_in_its_way) {
  tiny_run run = resumable(3);
  assert_false(mkdir("taken", 0777) || mkdir("taken/checkpoint.safetensors", 0777) ||
               mkdir("mine", 0777) || symlink("../mine", "taken/.weft-draft"));
  put_text("mine/notes", "a");
  assert_fails(wf_tuner_save(run.tuner, "taken"), WF_IO_ERROR, ".weft-draft is in the way");
  assert_false(access("mine/notes", F_OK) || unlink("taken/.weft-draft"));
  assert_fails(wf_tuner_save(run.tuner, "taken"), WF_IO_ERROR, "not a regular file");
  assert_false(rmdir("taken/checkpoint.safetensors") || rmdir("taken"));
  end_run(&run);
}

static tiny_run small_run(void) {
  return START(exact_lm(LLAMA), wf_adam(0.01), .method = WF_TUNE_DORA, .batch_size = 2, .rank = 1,
               .layers = 1, .keys = (const char *[]){"k_proj"}, .key_count = 1);
}

// The folder is what such a run saved after two steps.
TEST(a_folder_of_version_1_still_loads_and_resumes) {
  const char *folder = WEFT_TEST_DATA "/tuner_1";
  tiny_run whole = small_run(), rest = small_run();
  wf_lm *adapted =
      wf_lm_load("model", .random_weights = true, .dtype = WF_FLOAT32, .adapter_path = folder);
  assert_ok(!adapted || take_steps(&whole, 2));
  assert_alike(logits_of(adapted), logits_of(whole.lm));
  assert_ok(take_steps(&whole, 3) || wf_tuner_resume(rest.tuner, folder) || take_steps(&rest, 3));
  assert_true(squared_distance(adapters_of(&whole), adapters_of(&rest)) < 1e-6);
  wf_lm_free(adapted);
  end_run(&whole);
  end_run(&rest);
}

TEST(a_checkpoint_of_a_later_version_is_refused) {
  tiny_run run = small_run();
  wf_dict *file = wf_load(WEFT_TEST_DATA "/tuner_1/checkpoint.safetensors");
  assert_string_equal(wf_dict_get_metadata(file, "extra/tuner"), "1");
  assert_false(mkdir("later", 0777));
  assert_ok(wf_dict_set_metadata(file, "extra/tuner", "2") ||
            wf_save("later/checkpoint.safetensors", file));
  assert_fails(wf_tuner_resume(run.tuner, "later"), WF_UNSUPPORTED_ERROR, "version 2");
  wf_dict_free(file);
  end_run(&run);
}

// Each of the five examples has 8 + 5 * row ids, of which max(row, 1) are not predicted.
TEST(an_epoch_takes_every_example_once) {
  tiny_run run = START(tiny_lm(LLAMA), wf_sgd(0), .batch_size = 2, .layers = 1);
  wf_tuner_info info = {.size = sizeof info};
  for (int64_t epoch = 1; epoch <= 3; epoch++) {
    assert_ok(take_steps(&run, 3) || wf_tuner_get_info(run.tuner, &info));
    assert_int_equal(info.tokens, epoch * (90 - 11));
  }
  assert_int_equal(info.parameter_count, 8 * (2 * (32 + 64) + 2 * (32 + 32) + 3 * (32 + 64)));
  end_run(&run);
}

TEST(a_cache_is_for_the_adapters_that_filled_it) {
  wf_dict_free(saved_weights(LLAMA));
  tiny_run run = START(wf_lm_load("model"), wf_adam(0.01), .seed = 1);
  assert_ok(take_steps(&run, 1) || wf_tuner_save(run.tuner, "adapters"));
  wf_lm *same = wf_lm_load("model", .adapter_path = "adapters"), *plain = wf_lm_load("model");
  wf_lm_cache *cache = wf_lm_cache_new(run.lm);
  assert_ok(WF_EVAL(wf_lm_forward(run.lm, tiny_text(0, 5), .cache = cache)) ||
            wf_lm_cache_save(cache, "cache"));
  wf_lm_cache_free(cache);
  assert_ok(!(cache = wf_lm_cache_load(same, "cache")) || take_steps(&run, 1));
  assert_fails(wf_lm_cache_load(plain, "cache") ? WF_OK : wf_last_status(), WF_VALUE_ERROR,
               "other adapters");
  assert_null(wf_lm_cache_load(run.lm, "cache"));
  wf_lm_cache_free(cache);
  wf_lm_free(same);
  wf_lm_free(plain);
  end_run(&run);
}

static wf_status refusal(const wf_tuner_options *options) {
  tiny_run run = start_run(tiny_lm(LLAMA), wf_sgd(0), options);
  wf_status status = run.tuner ? WF_OK : wf_last_status();
  end_run(&run);
  return status;
}

#define REFUSAL(...) refusal(WF_OPTIONS(wf_tuner_options, __VA_ARGS__))

TEST(options_that_do_not_fit_are_refused) {
  tiny_run run = START(tiny_lm(LLAMA), wf_sgd(1e30), .rank = 4, .scale = 2);
  assert_ok(wf_tuner_save(run.tuner, "start") || take_steps(&run, 3));
  assert_fails(wf_tuner_save(run.tuner, "start"), WF_VALUE_ERROR, "no longer finite");
  mkdir("peft", 0777);
  put_text("peft/adapter_model.safetensors", "");
  assert_fails(wf_tuner_save(run.tuner, "peft"), WF_VALUE_ERROR, "PEFT's adapters");
  end_run(&run);
  assert_ok(REFUSAL(.start_from = "start/adapters.safetensors", .rank = 4, .scale = 2));
  assert_fails(REFUSAL(.start_from = "start", .rank = 4), WF_VALUE_ERROR, "rank 4 and scale 2,");
  assert_fails(REFUSAL(.start_from = "start", .layers = 1), WF_VALUE_ERROR, "layers.0.self_attn");
  assert_fails(REFUSAL(.layers = 3), WF_VALUE_ERROR, "3 layers of 2");
  assert_fails(REFUSAL(.dropout = 1), WF_VALUE_ERROR, "dropout 1");
  assert_fails(REFUSAL(.keys = (const char *[]){"proj"}, .key_count = 1), WF_VALUE_ERROR,
               "mlp.up_proj");
}

static wf_status load_with(const char *config, const char *name, wf_ints shape) {
  wf_dict *file = wf_dict_new();
  assert_ok(wf_dict_set(file, "model.layers.0.mlp.up_proj.lora_a",
                        wf_ones(WF_SHAPE(32, 2), WF_FLOAT32)) ||
            wf_dict_set(file, name, wf_ones(shape, WF_FLOAT32)));
  mkdir("odd", 0777);
  assert_ok(wf_save("odd/adapters.safetensors", file));
  wf_dict_free(file);
  put_text("odd/adapter_config.json", config);
  wf_lm *lm = wf_lm_load("model", .random_weights = true, .adapter_path = "odd");
  wf_lm_free(lm);
  return lm ? WF_OK : wf_last_status();
}

TEST(adapters_that_do_not_fit_are_refused) {
  const char *good = JSON({"lora_parameters" : {"scale" : 2}}), *b = "layers.0.mlp.up_proj.lora_b";
  put_config(LLAMA);
  assert_ok(load_with(good, b, WF_SHAPE(2, 64)));
  assert_fails(load_with(good, b, WF_SHAPE(3, 64)), WF_VALUE_ERROR, "calls for (2,64)");
  assert_fails(load_with(good, "layers.0.mlp.up_proj.m", WF_SHAPE(64)), WF_VALUE_ERROR,
               "is missing");
  assert_fails(load_with(good, "layers.2.mlp.up_proj.lora_b", WF_SHAPE(2, 64)), WF_VALUE_ERROR,
               "no place");
  assert_fails(load_with(good, "norm.lora_b", WF_SHAPE()), WF_VALUE_ERROR, "no place");
  assert_fails(load_with(JSON({"lora_parameters" : {}}), b, WF_SHAPE(2, 64)), WF_VALUE_ERROR,
               "'scale' is missing");
  assert_fails(load_with(JSON({"peft_type" : "IA3"}), b, WF_SHAPE(2, 64)), WF_UNSUPPORTED_ERROR,
               "IA3");
  assert_fails(load_with("{}", b, WF_SHAPE(2, 64)), WF_IO_ERROR, "missing or empty");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_loss_is_the_mean_over_what_follows_the_prompts),
      cmocka_unit_test(each_architecture_descends_its_gradient),
      cmocka_unit_test(saved_and_fused_adapters_give_the_tuned_model),
      cmocka_unit_test(recomputing_blocks_changes_nothing_but_the_memory),
      cmocka_unit_test(sixteen_bit_models_take_about_the_same_step),
      cmocka_unit_test(a_resumed_run_ends_with_the_same_bits),
      cmocka_unit_test(a_save_touches_nothing_that_is_in_its_way),
      cmocka_unit_test(a_folder_of_version_1_still_loads_and_resumes),
      cmocka_unit_test(a_checkpoint_of_a_later_version_is_refused),
      cmocka_unit_test(an_epoch_takes_every_example_once),
      cmocka_unit_test(a_cache_is_for_the_adapters_that_filled_it),
      cmocka_unit_test(options_that_do_not_fit_are_refused),
      cmocka_unit_test(adapters_that_do_not_fit_are_refused),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
