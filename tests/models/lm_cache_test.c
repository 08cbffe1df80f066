// Caches of every kind, against the same models run without one.
#include "base/util.h"
#include "models/tiny_lm.h"

// Reads the next `count` tokens of the text into a cache of one row.
static wf_array go_on(const wf_lm *lm, wf_lm_cache *cache, int64_t count) {
  return wf_lm_forward(lm, tiny_text(wf_lm_cache_length(cache, 0), count), .cache = cache);
}

static wf_array without_cache(const wf_lm *lm, int64_t start, int64_t count) {
  return wf_lm_forward(lm, tiny_text(0, start + count), .last = count);
}

static void expect_to_go_on(const wf_lm *lm, wf_lm_cache *cache, int64_t count) {
  WF_SCOPE;
  wf_array wanted = without_cache(lm, wf_lm_cache_length(cache, 0), count);
  assert_alike(go_on(lm, cache, count), wanted);
}

static wf_lm_cache *cache_of(const wf_lm *lm, int64_t count) {
  WF_SCOPE;
  wf_lm_cache *cache = wf_lm_cache_new(lm);
  if (count) assert_ok(wf_check(go_on(lm, cache, count)));
  return cache;
}

static const char *const all_kinds[] = {LLAMA, GEMMA, LFM2, QWEN3_5, GPT2};

TEST(chunks_and_single_tokens_give_the_logits_of_the_whole) {
  static const int64_t chunks[] = {1, 3, 250, 1, 1, 1, 70, 1};
  for (size_t kind = 0; kind < WF_COUNT_OF(all_kinds); kind++) {
    wf_lm *lm = tiny_lm(all_kinds[kind]);
    wf_lm_cache *cache = wf_lm_cache_new(lm);
    wf_array whole = without_cache(lm, 0, 328);
    for (size_t i = 0; i < WF_COUNT_OF(chunks); i++) {
      wf_array wanted = wf_narrow(whole, 1, wf_lm_cache_length(cache, 0), chunks[i]);
      assert_alike(go_on(lm, cache, chunks[i]), wanted);
    }
    wf_lm_cache_free(cache);
    wf_lm_free(lm);
  }
}

// Greedy decoding, which queues each step on a token that is not yet known.
static void decode(const wf_lm *lm, wf_lm_cache *cache, int steps) {
  wf_array token = wf_retain(wf_zeros(WF_SHAPE(wf_lm_cache_rows(cache), 1), WF_UINT32));
  assert_ok(WF_EVAL(token));
  for (int step = 0; step < steps; step++) {
    wf_scope scope = wf_scope_open();
    wf_array logits = wf_lm_forward(lm, token, .cache = cache, .last = 1);
    wf_array next = wf_retain(wf_argmax(logits, .axis = WF_INT(-1)));
    wf_scope_close(&scope);
    assert_ok(wf_async_eval(&next, 1) || WF_EVAL(token));
    wf_release(token);
    token = next;
  }
  assert_ok(WF_EVAL(token));
  wf_release(token);
}

TEST(decoding_keeps_to_one_plan_and_writes_in_place) {
  // What must be updated in place: the tokens, keys and values, and a delta net's state.
  static const struct {
    const char *settings;
    int bits, arrays;
  } cases[] = {{LLAMA, 0, 5}, {LLAMA, 4, 13}, {GEMMA, 0, 5},  {EXPERTS, 0, 5},
               {LFM2, 0, 3},  {GPT2, 0, 5},   {QWEN3_5, 0, 4}};
  enum { STEPS = 40 };
  for (size_t i = 0; i < 2 * WF_COUNT_OF(cases); i++) {
    wf_lm *lm = tiny_lm(cases[i / 2].settings);
    wf_lm_cache *parts[2];
    for (int j = 0; j < 2; j++) {
      parts[j] = wf_lm_cache_new(lm, .bits = cases[i / 2].bits);
      decode(lm, parts[j], 1 + j);
    }
    wf_lm_cache *cache = wf_lm_cache_concatenate(parts, 1 + i % 2);
    decode(lm, cache, 2);
    int64_t memory = active_memory();
    wf_statistics before = statistics();
    decode(lm, cache, STEPS);
    assert_int_equal(statistics().plans - before.plans, 0);
    assert_in_range(statistics().in_place - before.in_place, STEPS * cases[i / 2].arrays,
                    INT32_MAX);
    assert_in_range(active_memory(), 0, memory + wf_lm_cache_bytes(cache) / 4);
    wf_lm_cache_free(cache);
    for (int j = 0; j < 2; j++) wf_lm_cache_free(parts[j]);
    wf_lm_free(lm);
  }
}

TEST(a_window_bounds_the_memory_and_acts_as_a_sliding_model_does) {
  wf_lm *lm = tiny_lm(LLAMA), *sliding = tiny_lm(MISTRAL);
  wf_lm_cache *cache = wf_lm_cache_new(lm, .window = 9);
  assert_ok(wf_check(go_on(lm, cache, 900)));
  assert_alike(go_on(lm, cache, 1), without_cache(sliding, 900, 1));
  // Two layers keep 256 keys and values of 32 floats, and there are 1,024 ids.
  assert_int_equal(wf_lm_cache_bytes(cache), 4 * (4 * 256 * 32 + 1024));
  for (int i = 0; i < 7; i++) assert_ok(wf_check(go_on(lm, cache, 100)));
  assert_alike(go_on(lm, cache, 2), without_cache(sliding, 1601, 2));
  assert_int_equal(wf_lm_cache_bytes(cache), 4 * (4 * 256 * 32 + 1792));
  wf_lm_cache_free(cache);
  wf_lm_free(lm);
  wf_lm_free(sliding);
}

TEST(a_quantised_cache_is_smaller_and_nearly_exact) {
  wf_lm *lm = tiny_lm(GEMMA);
  wf_lm_cache *plain = cache_of(lm, 260);
  for (int bits = 4; bits <= 8; bits += 4) {
    wf_lm_cache *cache = wf_lm_cache_new(lm, .bits = bits);
    assert_ok(wf_check(go_on(lm, cache, 260)));
    assert_true(wf_lm_cache_bytes(cache) < wf_lm_cache_bytes(plain) * (bits + 3) / 32);
    assert_ok(wf_check(go_on(lm, cache, 255)));
    double error = relative_error(go_on(lm, cache, 4), without_cache(lm, 515, 4));
    assert_true(error > 0 && error < 4.0 / (1 << bits));
    wf_lm_cache_free(cache);
  }
  wf_lm_cache_free(plain);
  wf_lm_free(lm);
}

TEST(trimming_takes_tokens_back_as_far_as_the_rollback_allows) {
  wf_lm *lm = tiny_lm(GEMMA);
  wf_lm_cache *cache = wf_lm_cache_new(lm, .rollback = 5);
  assert_ok(wf_check(go_on(lm, cache, 256)));
  assert_ok(wf_check(wf_lm_forward(lm, tiny_text(7, 1), .cache = cache)));
  assert_fails(wf_lm_cache_trim(cache, 7), WF_UNSUPPORTED_ERROR, "a larger rollback");
  assert_fails(wf_lm_cache_trim(cache, 258), WF_VALUE_ERROR, "258 of 257 tokens");
  assert_fails(wf_lm_cache_trim(cache, -1), WF_VALUE_ERROR, "-1 of 257 tokens");
  assert_ok(wf_lm_cache_trim(cache, 6));
  assert_int_equal(wf_lm_cache_length(cache, 0), 251);
  expect_to_go_on(lm, cache, 8);
  wf_lm_cache_free(cache);
  wf_lm_free(lm);
}

TEST(reuse_keeps_the_shared_start_if_the_layers_allow) {
  int32_t ids[30];
  assert_ok(wf_read(tiny_text(0, 30), ids, 30, WF_INT32));
  for (int is_recurrent = 0; is_recurrent < 2; is_recurrent++) {
    wf_lm *lm = tiny_lm(is_recurrent ? QWEN3_5 : GEMMA);
    wf_lm_cache *cache = cache_of(lm, 20);
    assert_int_equal(wf_lm_cache_reuse(cache, ids, 30), 20);
    assert_int_equal(wf_lm_cache_trim(cache, 1), is_recurrent ? WF_UNSUPPORTED_ERROR : WF_OK);
    assert_int_equal(wf_lm_cache_reuse(cache, ids, 12), is_recurrent ? 0 : 11);
    expect_to_go_on(lm, cache, 3);
    assert_int_equal(wf_lm_cache_reuse(cache, ids + 5, 20), 0);
    expect_to_go_on(lm, cache, 3);
    wf_lm_cache_free(cache);
    wf_lm_free(lm);
  }
}

enum { ROWS = 3 };

// Row i has read lengths[i] tokens of the text, and reads `count` more.
static void expect_rows_to_go_on(const wf_lm *lm, wf_lm_cache *cache, int64_t *lengths,
                                 int64_t count) {
  WF_SCOPE;
  wf_array tokens[ROWS], wanted[ROWS];
  for (size_t i = 0; i < ROWS; lengths[i++] += count) {
    assert_int_equal(wf_lm_cache_length(cache, (int64_t)i), lengths[i]);
    tokens[i] = tiny_text(lengths[i], count);
    wanted[i] = without_cache(lm, lengths[i], count);
  }
  assert_alike(wf_lm_forward(lm, wf_concatenate(tokens, ROWS, 0), .cache = cache),
               wf_concatenate(wanted, ROWS, 0));
}

TEST(rows_of_different_lengths_are_joined_selected_saved_and_loaded) {
  for (size_t kind = 0; kind < WF_COUNT_OF(all_kinds); kind++) {
    wf_lm *lm = tiny_lm(all_kinds[kind]);
    wf_lm_cache *parts[] = {cache_of(lm, 4), cache_of(lm, 0), cache_of(lm, 254)};
    wf_lm_cache *cache = wf_lm_cache_concatenate(parts, 3);
    int64_t lengths[] = {4, 0, 254};
    expect_rows_to_go_on(lm, cache, lengths, 1);
    expect_rows_to_go_on(lm, cache, lengths, 6);
    expect_to_go_on(lm, parts[0], 2);
    assert_ok(wf_lm_cache_select(cache, WF_INTS(-1, 0, 2)));
    assert_ok(wf_lm_cache_save(cache, "cache.safetensors"));
    wf_lm_cache_free(cache);
    assert_ok(!(cache = wf_lm_cache_load(lm, "cache.safetensors")));
    expect_rows_to_go_on(lm, cache, (int64_t[]){261, 11, 261}, 2);
    wf_tokens tokens = {0};
    assert_ok(wf_lm_cache_tokens(cache, 1, &tokens));
    expect_same(wf_from_data(tokens.ids, tokens.count, WF_INT32, WF_SHAPE(1, 13)),
                tiny_text(0, 13));
    wf_tokens_free(&tokens);
    for (int i = 0; i < 3; i++) wf_lm_cache_free(parts[i]);
    wf_lm_cache_free(cache);
    wf_lm_free(lm);
  }
}

TEST(an_empty_cache_and_a_quantised_one_survive_a_file) {
  wf_lm *lm = tiny_lm(QWEN3_5);
  for (int64_t length = 0; length <= 5; length += 5) {
    wf_lm_cache *cache = wf_lm_cache_new(lm, .bits = 6, .window = 4);
    if (length) assert_ok(wf_check(go_on(lm, cache, length)));
    assert_ok(wf_lm_cache_save(cache, "cache.safetensors"));
    wf_lm_cache *loaded = wf_lm_cache_load(lm, "cache.safetensors");
    expect_same(go_on(lm, loaded, 3), go_on(lm, cache, 3));
    wf_lm_cache_free(loaded);
    wf_lm_cache_free(cache);
  }
  wf_lm_free(lm);
}

// One layer of each kind, so that the file has every sort of tensor.
#define FIXTURE WEFT_TEST_DATA "/lm_cache_1.safetensors"
#define FIXTURE_LAYERS \
  ", \"layer_types\": [\"linear_attention\", \"sliding_attention\", \"full_attention\"]"
#define FIXTURE_MODEL \
  QWEN3_5 FIXTURE_LAYERS ", \"head_dim\": 8, \"num_hidden_layers\": 3, \"sliding_window\": 3"

TEST(a_file_of_version_1_still_loads) {
  wf_lm *lm = tiny_lm(FIXTURE_MODEL);
  wf_lm_cache *cache = wf_lm_cache_load(lm, FIXTURE);
  assert_ok(!cache);
  assert_int_equal(wf_lm_cache_length(cache, 0), 6);
  expect_to_go_on(lm, cache, 2);
  wf_lm_cache_free(cache);
  wf_lm_free(lm);
}

static void expect_refusal(const wf_lm *lm, wf_dict *file, wf_status kind, const char *text) {
  assert_ok(wf_save("bad.safetensors", file));
  assert_null(wf_lm_cache_load(lm, "bad.safetensors"));
  assert_fails(wf_last_status(), kind, text);
}

TEST(a_file_that_is_damaged_newer_or_another_models_is_refused) {
  wf_lm *lm = tiny_lm(FIXTURE_MODEL), *other = tiny_lm(FIXTURE_MODEL ", \"rope_theta\": 500");
  wf_dict *file = wf_load(FIXTURE);
  expect_refusal(other, file, WF_VALUE_ERROR, "saved by another model");
  wf_dict_remove(file, "layers.2.values");
  expect_refusal(lm, file, WF_IO_ERROR, "'layers.2.values' should be float32 (1,1,6,8)");
  wf_dict_set(file, "rows", ARRAY(WF_INT64, WF_SHAPE(1, 4), 7, 0, 0, 0));
  expect_refusal(lm, file, WF_IO_ERROR, "'tokens' should be int32 (1,1,7,1)");
  wf_dict_set(file, "rows", ARRAY(WF_INT64, WF_SHAPE(1, 4), 6, 0, 5, 0));
  expect_refusal(lm, file, WF_IO_ERROR, "lengths of row 0 are damaged");
  wf_dict_set_metadata(file, "version", "2");
  expect_refusal(lm, file, WF_UNSUPPORTED_ERROR, "version 2");
  wf_dict_remove_metadata(file, "format");
  expect_refusal(lm, file, WF_IO_ERROR, "not a cache");
  wf_dict_free(file);
  wf_lm_free(other);
  wf_lm_free(lm);
}

TEST(a_call_that_fails_leaves_the_cache_as_it_was) {
  wf_lm *lm = tiny_lm(GEMMA), *other = tiny_lm(GEMMA);
  wf_lm_cache *cache = cache_of(lm, 12);
  expect_failure(go_on(lm, cache, 4085), WF_VALUE_ERROR, "4097 tokens are more than");
  expect_failure(go_on(other, cache, 1), WF_VALUE_ERROR, "another model");
  expect_failure(wf_lm_forward(lm, wf_zeros(WF_SHAPE(2, 1), WF_INT32), .cache = cache),
                 WF_VALUE_ERROR, "the cache has 1 rows");
  assert_fails(wf_lm_cache_select(cache, WF_INTS(1)), WF_INDEX_ERROR, "no row 1");
  assert_ok(wf_lm_cache_eval(cache));

  wf_device device = wf_default_stream().device;
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(device, &usage));
  assert_ok(wf_set_memory_limit(device, usage.active + 200000));
  expect_failure(go_on(lm, cache, 4000), WF_MEMORY_ERROR, "quantise the cache");
  assert_ok(wf_set_memory_limit(device, usage.limit));
  expect_to_go_on(lm, cache, 2);
  wf_lm_cache_free(cache);
  wf_lm_free(other);
  wf_lm_free(lm);
}

TEST(options_that_make_no_sense_are_refused) {
  wf_lm *lm = tiny_lm(LLAMA);
  assert_null(wf_lm_cache_new(lm, .bits = 7));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "not 7");
  assert_null(wf_lm_cache_new(lm, .bits = 4, .group_size = 64));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "divide a head's 32 features");
  assert_null(wf_lm_cache_new(lm, .rows = -1));
  assert_null(wf_lm_cache_new(lm, .window = -1));
  wf_lm_cache *unlike[] = {wf_lm_cache_new(lm), wf_lm_cache_new(lm, .bits = 8)};
  assert_null(wf_lm_cache_concatenate(unlike, 2));
  assert_fails(wf_lm_cache_eval(NULL), WF_VALUE_ERROR, "differ in their model or options");
  for (int i = 0; i < 2; i++) wf_lm_cache_free(unlike[i]);
  wf_lm_free(lm);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(chunks_and_single_tokens_give_the_logits_of_the_whole),
      cmocka_unit_test(decoding_keeps_to_one_plan_and_writes_in_place),
      cmocka_unit_test(a_window_bounds_the_memory_and_acts_as_a_sliding_model_does),
      cmocka_unit_test(a_quantised_cache_is_smaller_and_nearly_exact),
      cmocka_unit_test(trimming_takes_tokens_back_as_far_as_the_rollback_allows),
      cmocka_unit_test(reuse_keeps_the_shared_start_if_the_layers_allow),
      cmocka_unit_test(rows_of_different_lengths_are_joined_selected_saved_and_loaded),
      cmocka_unit_test(an_empty_cache_and_a_quantised_one_survive_a_file),
      cmocka_unit_test(a_file_of_version_1_still_loads),
      cmocka_unit_test(a_file_that_is_damaged_newer_or_another_models_is_refused),
      cmocka_unit_test(a_call_that_fails_leaves_the_cache_as_it_was),
      cmocka_unit_test(options_that_make_no_sense_are_refused),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
