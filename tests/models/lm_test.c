// Loading and converting language models, above all from bad input, and passes without a cache.
#include <dirent.h>

#include "base/util.h"
#include "lm/model.h"
#include "models/tiny_lm.h"

#define assert_refused(lm, kind, text)          \
  do {                                          \
    assert_null(lm);                            \
    assert_fails(wf_last_status(), kind, text); \
  } while (0)

static wf_lm_info info_of(const wf_lm *lm) {
  wf_lm_info info = {.size = sizeof info};
  assert_ok(wf_lm_get_info(lm, &info));
  return info;
}

TEST(a_bad_setting_is_named) {
  static const struct {
    const char *settings;
    wf_status kind;
    const char *text;
  } cases[] = {
      {"\"model_type\": \"mamba\"", WF_UNSUPPORTED_ERROR,
       "'mamba' is not supported; these are: ll"},
      {"\"model_type\": null", WF_VALUE_ERROR, "'model_type' is missing"},
      {LLAMA ", \"hidden_size\": null", WF_VALUE_ERROR, "'hidden_size' is missing"},
      {LLAMA ", \"hidden_size\": \"32\"", WF_VALUE_ERROR, "'hidden_size' must be a whole number"},
      {LLAMA ", \"num_attention_heads\": 0", WF_VALUE_ERROR, "'num_attention_heads' must be"},
      {LLAMA ", \"num_key_value_heads\": 3", WF_VALUE_ERROR, "must be a divisor"},
      {LLAMA ", \"num_hidden_layers\": 1e6", WF_VALUE_ERROR, "at most 4096"},
      {LLAMA ", \"vocab_size\": 1e30", WF_VALUE_ERROR, "'vocab_size' must be"},
      {LLAMA ", \"rms_norm_eps\": -1", WF_VALUE_ERROR, "'rms_norm_eps' must be"},
      {LLAMA ", \"head_dim\": 7", WF_VALUE_ERROR, "an even number of rotary features"},
      {LLAMA ", \"hidden_act\": \"xielu\"", WF_UNSUPPORTED_ERROR, "activation 'xielu'"},
      {LLAMA ", \"eos_token_id\": [\"a\"]", WF_VALUE_ERROR, "'eos_token_id' must be"},
      {LLAMA ", \"rope_scaling\": {\"type\": \"x\"}", WF_UNSUPPORTED_ERROR, "rope scaling 'x'"},
      {LLAMA ", \"rope_scaling\": {\"type\": \"linear\"}", WF_VALUE_ERROR, "'factor' is missing"},
      {LLAMA ", \"rope_scaling\": {\"type\": \"longrope\", \"short_factor\": [1]}", WF_VALUE_ERROR,
       "'short_factor' must be"},
      {LLAMA ", \"layer_types\": [\"conv\", \"conv\"]", WF_UNSUPPORTED_ERROR, "layer type 'conv'"},
      {LLAMA ", \"layer_types\": []", WF_VALUE_ERROR, "an item for each layer"},
      {LLAMA ", \"quantization_config\": {\"quant_method\": \"awq\"}", WF_UNSUPPORTED_ERROR,
       "quantised by 'awq'"},
      {LLAMA ", \"quantization\": {\"mode\": \"Q4_0\"}", WF_UNSUPPORTED_ERROR, "mode 'Q4_0'"},
      {LLAMA ", \"quantization\": {\"bits\": 7, \"group_size\": 32}", WF_VALUE_ERROR, "not 7"},
      {GEMMA ", \"attn_logit_softcapping\": 50", WF_UNSUPPORTED_ERROR, "'attn_logit_softcapping'"},
      {GEMMA ", \"sliding_window\": null", WF_VALUE_ERROR, "'sliding_window' is missing"},
      {EXPERTS ", \"num_experts_per_tok\": 5", WF_VALUE_ERROR, "at most the number of experts"},
      {LLAMA ",", WF_IO_ERROR, "config.json: line 1"},
  };
  for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
    put_config(cases[i].settings);
    assert_refused(wf_lm_load("model", .random_weights = true), cases[i].kind, cases[i].text);
  }
}

static void expect_bad_weights(const wf_dict *weights, wf_status kind, const char *text) {
  assert_ok(wf_save("model/model.safetensors", weights));
  assert_refused(wf_lm_load("model"), kind, text);
}

TEST(a_weight_that_is_unexpected_misshapen_or_missing_is_named) {
  wf_dict *weights = saved_weights(LLAMA);
  const char *name = "model.layers.1.mlp.up_proj.weight";
  wf_dict_set(weights, "score.weight", FLOATS(1));
  expect_bad_weights(weights, WF_VALUE_ERROR, "'score.weight' is unexpected");
  wf_dict_set(weights, name, wf_zeros(WF_SHAPE(32, 64), WF_FLOAT32));
  expect_bad_weights(weights, WF_VALUE_ERROR,
                     "up_proj.weight' has shape (32,64), but the settings call for (64,32)");
  wf_dict_set(weights, name, wf_zeros(WF_SHAPE(64, 4), WF_UINT32));
  expect_bad_weights(weights, WF_TYPE_ERROR, "holds uint32");
  wf_dict_set(weights, "model.layers.1.mlp.up_proj.scales", wf_zeros(WF_SHAPE(64, 1), WF_FLOAT32));
  expect_bad_weights(weights, WF_VALUE_ERROR, "'quantization' does not say how");
  put_config(LLAMA ", \"quantization\": {\"group_size\": 32}");
  expect_bad_weights(weights, WF_VALUE_ERROR, "'model.layers.1.mlp.up_proj.biases' is missing");
  wf_dict_remove(weights, name);
  expect_bad_weights(weights, WF_VALUE_ERROR, "'model.layers.1.mlp.up_proj.weight' is missing");
  wf_dict_free(weights);
}

TEST(a_path_that_holds_no_model_is_refused) {
  put_config(LLAMA);
  remove("model/model.safetensors");
  assert_refused(wf_lm_load("model"), WF_IO_ERROR, "model.safetensors");
  assert_refused(wf_lm_load("."), WF_IO_ERROR, "no config.json");
  assert_refused(wf_lm_load("model/config.json"), WF_IO_ERROR, "GGUF");
  assert_refused(wf_lm_load("model", .dtype = WF_INT8), WF_TYPE_ERROR, "not int8");
  assert_null(wf_lm_load(NULL));

  wf_dict *file = wf_dict_new();
  static const char *const architectures[] = {"rwkv7", "llama"};
  static const char *const texts[] = {"'rwkv7' is not supported", "'llama.context_length' is miss"};
  for (int i = 0; i < 2; i++) {
    assert_ok(wf_dict_set_metadata(file, "general.architecture", architectures[i]));
    assert_ok(wf_save("model.gguf", file));
    assert_refused(wf_lm_load("model.gguf"), i ? WF_VALUE_ERROR : WF_UNSUPPORTED_ERROR, texts[i]);
  }
  wf_dict_free(file);
}

TEST(info_has_the_sizes_the_end_tokens_and_the_way_of_sampling) {
  put_config(LLAMA);
  put_text("model/generation_config.json",
           "{\"eos_token_id\": [7, 2], \"do_sample\": true, \"top_k\": 20, \"top_p\": 1.0}");
  wf_lm *lm = tiny_lm(LLAMA
                      ", \"eos_token_id\": 2, \"torch_dtype\": \"bfloat16\", "
                      "\"quantization\": {\"group_size\": 32, \"lm_head\": false}");
  remove("model/generation_config.json");
  wf_lm_info info = info_of(lm);
  int64_t norms = 5 * 32, head = 96 * 32, others = head + 2 * (2 * 64 + 2 * 32 + 3 * 64) * 32;
  assert_string_equal(info.architecture, "llama");
  assert_int_equal(info.dtype, WF_BFLOAT16);
  assert_int_equal(info.parameter_count, norms + head + others);
  assert_int_equal(info.weight_bytes, 2 * (norms + head) + others / 2 + others / 32 * 4);
  assert_int_equal(info.end_token_count, 2);
  assert_memory_equal(info.end_tokens, ((int32_t[]){2, 7}), 2 * sizeof(int32_t));
  assert_true(info.temperature == 1 && info.top_k == 20 && info.top_p == 0);
  assert_refused(wf_lm_tokenizer(lm), WF_IO_ERROR, "tokenizer");
  expect_type(wf_lm_forward(lm, tiny_text(0, 3), .last = 9), WF_BFLOAT16, "(1,3,96)");
  wf_lm_free(lm);
}

TEST(weights_take_no_memory_unless_a_dtype_is_asked_for) {
  wf_dict_free(saved_weights(LLAMA));
  wf_device cpu = {WF_CPU, 0};
  if (wf_default_stream().device.kind != WF_CPU) skip();
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(cpu, &usage));
  assert_ok(wf_set_memory_limit(cpu, usage.active + 4096));
  wf_lm *lm = wf_lm_load("model");
  assert_ok(!lm);
  wf_lm *copy = wf_lm_load("model", .dtype = WF_FLOAT16);
  assert_ok(wf_set_memory_limit(cpu, usage.limit));
  assert_refused(copy, WF_MEMORY_ERROR, "use a quantised or smaller model, or ask for no dtype");
  wf_lm_free(lm);
}

TEST(bad_tokens_are_refused) {
  wf_lm *lm = tiny_lm(LLAMA);
  expect_failure(wf_lm_forward(lm, INTS(1, 2)), WF_VALUE_ERROR, "(batch, positions)");
  expect_failure(wf_lm_forward(lm, wf_zeros(WF_SHAPE(1, 0), WF_INT32)), WF_VALUE_ERROR, "empty");
  expect_failure(wf_lm_forward(lm, wf_zeros(WF_SHAPE(1, 1), WF_FLOAT32)), WF_TYPE_ERROR,
                 "integers");
  expect_failure(wf_lm_forward(lm, tiny_text(0, 4097)), WF_VALUE_ERROR, "context of 4096");
  static const double ids[] = {TINY_VOCABULARY, -1};
  wf_lm_cache *cache = wf_lm_cache_new(lm);
  for (size_t i = 0; i < WF_COUNT_OF(ids); i++) {
    wf_array bad = wf_lm_forward(lm, wf_full(WF_SHAPE(1, 1), ids[i], WF_INT32), .cache = cache);
    assert_int_equal(WF_EVAL(bad), WF_INDEX_ERROR);
    wf_lm_cache_clear(cache);
    assert_ok(WF_EVAL(wf_lm_forward(lm, tiny_text(0, 2), .cache = cache)));
  }
  wf_lm_cache_free(cache);
  wf_lm_free(lm);
}

// The loss as a function of the weight of the first norm, which every later layer depends on.
static wf_array loss(const wf_array *inputs, void *context) {
  wf_lm *lm = context;
  lm->layers[0].before_mixer.weight = inputs[0];
  return wf_mean(wf_cross_entropy(wf_lm_forward(lm, tiny_text(0, 70)), tiny_text(1, 70)));
}

TEST(a_pass_without_a_cache_has_the_gradient_of_finite_differences) {
  static const char *const kinds[] = {GEMMA,
                                      LFM2,
                                      QWEN3_5,
                                      GPT2,
                                      EXPERTS ", \"num_experts_per_tok\": 4",
                                      LLAMA ", \"quantization\": {\"group_size\": 32}"};
  for (size_t i = 0; i < WF_COUNT_OF(kinds); i++) {
    put_config(kinds[i]);
    wf_lm *lm = wf_lm_load("model", .random_weights = true, .dtype = WF_FLOAT32);
    wf_array weight = lm->layers[0].before_mixer.weight, gradient;
    assert_ok(wf_check(wf_value_and_grad(loss, lm, &weight, 1, &gradient)));
    double length = sqrt(wf_item(wf_sum(wf_square(gradient)))), step = 0.01;
    wf_array nudge = wf_mul(gradient, step / length);
    wf_array above = wf_add(weight, nudge), below = wf_sub(weight, nudge);
    double slope = (wf_item(loss(&above, lm)) - wf_item(loss(&below, lm))) / (2 * step);
    if (!(fabs(slope / length - 1) < 0.02)) fail_msg("%s: %g, not %g", kinds[i], length, slope);
    wf_lm_free(lm);
  }
}

static int entries_in(const char *path) {
  DIR *listing = opendir(path);
  int count = -2;
  while (listing && readdir(listing)) count++;
  if (listing) closedir(listing);
  return count;
}

TEST(converting_never_touches_a_folders_files_and_leaves_nothing_when_it_fails) {
  wf_dict_free(saved_weights(LLAMA));
  put_text("model/merges.txt", "a b");
  assert_fails(wf_lm_convert("model", "model"), WF_IO_ERROR, "exists already");
  assert_fails(wf_lm_convert("model", "model/merges.txt"), WF_IO_ERROR, "exists already");
  assert_fails(wf_lm_convert("model", "out/a", .bits = 8), WF_VALUE_ERROR, "only when quantising");
  assert_fails(wf_lm_convert("model", "out/a", .quantize = true, .bits = 7), WF_VALUE_ERROR,
               "not 7");
  assert_fails(wf_lm_convert("model/config.json", "out/a"), WF_UNSUPPORTED_ERROR, "only a folder");
  assert_int_equal(symlink("nowhere", "model/vocab.json"), 0);
  assert_fails(wf_lm_convert("model", "out/a"), WF_IO_ERROR, "vocab.json");
  assert_int_equal(entries_in("out"), 0);
  remove("model/vocab.json");
  assert_ok(wf_lm_convert("model", "out/a/", .quantize = true, .bits = 8, .group_size = 32));
  assert_int_equal(entries_in("out"), 1);
  assert_int_equal(entries_in("out/a"), 4);
  remove("model/merges.txt");
}

TEST(a_converted_model_is_close_to_the_first_but_cannot_use_its_saved_cache) {
  wf_dict_free(saved_weights(LLAMA));
  assert_ok(wf_lm_convert("model", "packed", .quantize = true, .bits = 8, .group_size = 32));
  wf_lm *lm = wf_lm_load("model"), *packed = wf_lm_load("packed");
  wf_lm_cache *cache = wf_lm_cache_new(lm);
  wf_array wanted = wf_lm_forward(lm, tiny_text(0, 9), .cache = cache);
  assert_true(relative_error(wf_lm_forward(packed, tiny_text(0, 9)), wanted) < 0.04);
  assert_true(info_of(packed).weight_bytes < info_of(lm).weight_bytes / 3);
  assert_ok(wf_lm_cache_save(cache, "cache.safetensors"));
  assert_refused(wf_lm_cache_load(packed, "cache.safetensors"), WF_VALUE_ERROR, "another model");
  wf_lm_cache_free(cache);
  wf_lm_free(packed);
  wf_lm_free(lm);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_setting_is_named),
      cmocka_unit_test(a_weight_that_is_unexpected_misshapen_or_missing_is_named),
      cmocka_unit_test(a_path_that_holds_no_model_is_refused),
      cmocka_unit_test(info_has_the_sizes_the_end_tokens_and_the_way_of_sampling),
      cmocka_unit_test(weights_take_no_memory_unless_a_dtype_is_asked_for),
      cmocka_unit_test(bad_tokens_are_refused),
      cmocka_unit_test(a_pass_without_a_cache_has_the_gradient_of_finite_differences),
      cmocka_unit_test(converting_never_touches_a_folders_files_and_leaves_nothing_when_it_fails),
      cmocka_unit_test(a_converted_model_is_close_to_the_first_but_cannot_use_its_saved_cache),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
