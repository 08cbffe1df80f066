// Embedders, search and rerankers. Their values are compared with others' in tests/transformers.
#include "embed/modules.h"
#include "models/tiny_embedders.h"

static wf_array row_of(wf_array a, int64_t index) { return wf_narrow(a, 0, index, 1); }

static wf_array pooled(wf_pooling pooling, int64_t prompt_tokens) {
  wf_array states = ARRAY(WF_FLOAT32, WF_SHAPE(2, 4, 1), 1, 7, 4, 2, -3, -5, 100, 100);
  wf_module_choices choices = {pooling, .prompt_tokens = prompt_tokens};
  return wf_modules_apply(&(wf_modules){.skips_prompt = true}, &choices, states, INTS(4, 2));
}

TEST(each_pooling_leaves_out_padding_and_the_prompt) {
  assert_values(pooled(WF_POOLING_MEAN, 0), 3.5, -4);
  assert_values(pooled(WF_POOLING_CLS, 0), 1, -3);
  assert_values(pooled(WF_POOLING_LAST, 0), 2, -5);
  assert_values(pooled(WF_POOLING_MAX, 0), 7, -3);
  expect_values(pooled(WF_POOLING_WEIGHTED_MEAN, 0), 1e-6, NUMBERS(3.5, -13.0 / 3));
  expect_values(pooled(WF_POOLING_MEAN_SQRT, 0), 1e-6, NUMBERS(7, -8 / sqrt(2)));
  assert_values(pooled(WF_POOLING_MEAN, 2), 3, 0);
  assert_values(pooled(WF_POOLING_MAX, 2), 4, 0);
}

TEST(a_vector_does_not_depend_on_its_batch) {
  const char *const models[] = {ENCODER("bert"), ENCODER("roberta"), ENCODER("mpnet"), GEMMA, LFM2};
  for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
    put_embedder(models[i]);
    wf_embedder *embedder = load_embedder();
    wf_array all = wf_embed(embedder, TEXTS, TEXT_COUNT);
    expect_type(all, WF_FLOAT32, "(5,32)");
    assert_alike(wf_embed(embedder, TEXTS, TEXT_COUNT, .batch_tokens = 10), all);
    for (int k = 0; k < TEXT_COUNT; k++)
      assert_alike(wf_embed(embedder, &TEXTS[k], 1), row_of(all, k));
    expect_type(wf_embed(embedder, NULL, 0), WF_FLOAT32, "(0,32)");
    wf_embedder_free(embedder);
  }
}

TEST(a_long_text_is_refused_or_cut_and_reported) {
  put_embedder(ENCODER("bert"));
  wf_embedder *embedder = load_embedder();
  expect_failure(wf_embed(embedder, TEXTS, 3, .max_tokens = 6), WF_VALUE_ERROR,
                 "text 2: its 9 tokens are more than the limit of 6");
  int64_t lost[3];
  wf_array cut = wf_embed(embedder, TEXTS, 3, .max_tokens = 6, .lost_tokens = lost);
  assert_memory_equal(lost, ((int64_t[]){0, 0, 3}), sizeof lost);
  assert_alike(row_of(cut, 2), wf_embed(embedder, &(const char *){"cafe cafe undo"}, 1));
  expect_failure(wf_embed(embedder, TEXTS, 1, .max_tokens = 25), WF_VALUE_ERROR, "1 to 24 tokens");
  expect_failure(wf_embed(embedder, TEXTS, 1, .max_tokens = 2), WF_VALUE_ERROR, "no room");
  wf_embedder_free(embedder);
}

static wf_array lengths_of(wf_array x) { return wf_sqrt(wf_sum(wf_square(x), .axes = WF_AXES(1))); }

TEST(a_folder_has_its_own_modules_and_prompts) {
  put_embedder(ENCODER("bert"));
  put_modules();
  wf_embedder *embedder = load_embedder();
  wf_embedder_info info = {.size = sizeof info};
  assert_ok(wf_embedder_get_info(embedder, &info));
  assert_int_equal(info.dimensions, 12);
  assert_string_equal(wf_embedder_prompt(embedder, "query"), "cafe ");

  wf_array usual = wf_embed(embedder, TEXTS, 2);
  expect_values(lengths_of(usual), 1e-6, NUMBERS(1, 1));
  assert_alike(wf_embed(embedder, TEXTS, 2, .prompt = "un "), usual);
  assert_true(relative_error(wf_embed(embedder, TEXTS, 2, .prompt_name = "query"), usual) > 0.01);
  wf_array start = wf_narrow(wf_embed(embedder, TEXTS, 2, .length = WF_RAW_LENGTH), 1, 0, 5);
  assert_alike(wf_embed(embedder, TEXTS, 2, .dimensions = 5),
               wf_div(start, wf_reshape(lengths_of(start), WF_SHAPE(2, 1))));

  expect_failure(wf_embed(embedder, TEXTS, 1, .prompt_name = "x"), WF_VALUE_ERROR,
                 "query, document");
  expect_failure(wf_embed(embedder, TEXTS, 1, .dimensions = 13), WF_VALUE_ERROR, "1 to 12");
  expect_failure(wf_embed(embedder, TEXTS, 1, .pooling = WF_POOLING_CLS), WF_VALUE_ERROR, "dense");
  wf_embedder_free(embedder);
}

static bool stop(int64_t done, int64_t total, void *heard) {
  *(int64_t *)heard = 100 * done + total;
  return false;
}

TEST(texts_stay_text_and_bad_ones_are_named) {
  put_embedder(ENCODER("bert"));
  wf_embedder *embedder = load_embedder();
  const char *texts[] = {"[SEP]", "? ? ?", "caf\xe9"};
  wf_array plain = wf_embed(embedder, texts, 2, .prompt = "[MASK] ");
  assert_alike(row_of(plain, 0), row_of(plain, 1));
  wf_array parsed = wf_embed(embedder, texts, 1, .prompt = "[MASK] ", .parse_special = true);
  assert_true(relative_error(parsed, row_of(plain, 0)) > 0.01);
  expect_failure(wf_embed(embedder, texts, 3), WF_VALUE_ERROR,
                 "text 2: [tokenize] the text is not");
  int64_t heard;
  expect_failure(
      wf_embed(embedder, texts, 2, .batch_tokens = 1, .progress = stop, .context = &heard),
      WF_IO_ERROR, "stopped");
  assert_int_equal(heard, 102);
  wf_embedder_free(embedder);
}

static void expect_refusal(wf_status kind, const char *text) {
  assert_null(wf_embedder_load("model", .random_weights = true));
  assert_fails(wf_last_status(), kind, text);
}

TEST(what_is_not_supported_is_refused_by_name) {
  put_embedder(ENCODER("t5"));
  expect_refusal(WF_UNSUPPORTED_ERROR, "[embedder_load] model: the architecture 't5'");
  assert_non_null(strstr(wf_last_error(), "mpnet"));
  put_embedder(ENCODER("bert") ", \"position_embedding_type\": \"relative_key\"");
  expect_refusal(WF_UNSUPPORTED_ERROR, "position_embedding_type");
  put_embedder(ENCODER("bert") ", \"num_attention_heads\": 5");
  expect_refusal(WF_VALUE_ERROR, "5 heads");
  put_embedder(ENCODER("bert"));
  put_modules();
  put_json("model/1_Pooling/config.json", "{`pooling_mode`: `median`}");
  expect_refusal(WF_VALUE_ERROR, "its Pooling module: the setting 'pooling_mode'");
  put_json("model/modules.json",
           "[{`type`: `sentence_transformers.Transformer`}, {`type`: `my.Own`}]");
  expect_refusal(WF_UNSUPPORTED_ERROR, "'my.Own'");
  put_text("model/modules.json", "");
  expect_refusal(WF_IO_ERROR, "modules.json: the file is empty");
}

TEST(a_decoder_without_its_head_gives_only_states) {
  put_config(LLAMA);
  wf_lm *lm = wf_lm_load("model", .random_weights = true, .no_head = true);
  expect_type(wf_lm_final_states(lm, tiny_text(0, 3)), WF_FLOAT32, "(1,3,32)");
  expect_failure(wf_lm_forward(lm, tiny_text(0, 3)), WF_VALUE_ERROR, "without its head");
  wf_lm_free(lm);
}

TEST(search_orders_by_cosine) {
  wf_array corpus = ARRAY(WF_FLOAT16, WF_SHAPE(5, 2), 0, 9, 3, 4, 0, 0, -2, 0, 6, 8);
  wf_matches best = wf_cosine_search(ARRAY(WF_FLOAT32, WF_SHAPE(2, 2), 2, 0, 0, 1), corpus, 2);
  assert_values(best.indices, 1, 4, 0, 1);
  expect_values(best.scores, 1e-6, NUMBERS(0.6, 0.6, 1, 0.8));
  assert_values(wf_cosine_search(FLOATS(-1, 0), corpus, 99).indices, 3, 0, 2, 1, 4);
  assert_values(wf_best_matches(FLOATS(NAN, -1, 2), 3).indices, 2, 1, 0);
  expect_failure(wf_cosine_search(FLOATS(1, 2, 3), corpus, 1).indices, WF_VALUE_ERROR, "one width");
}

TEST(a_reranker_scores_each_pair_alone) {
  wf_reranker *reranker = tiny_reranker(ENCODER("bert"));
  wf_array raw = wf_rerank(reranker, "undo", TEXTS, TEXT_COUNT, .raw_scores = true);
  wf_array scores = wf_rerank(reranker, "undo", TEXTS, TEXT_COUNT);
  assert_alike(scores, wf_div(1, wf_add(1, wf_exp(wf_neg(raw)))));
  assert_alike(wf_rerank(reranker, "undo", &TEXTS[1], 1), row_of(scores, 1));
  int64_t lost;
  assert_alike(wf_rerank(reranker, "undo", &TEXTS[2], 1, .max_tokens = 7, .lost_tokens = &lost),
               wf_rerank(reranker, "undo", &(const char *){"cafe cafe"}, 1));
  assert_int_equal(lost, 5);
  expect_failure(wf_rerank(reranker, "undo", TEXTS, 1, .max_tokens = 7), WF_VALUE_ERROR,
                 "document 0");
  wf_reranker_free(reranker);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_pooling_leaves_out_padding_and_the_prompt),
      cmocka_unit_test(a_vector_does_not_depend_on_its_batch),
      cmocka_unit_test(a_long_text_is_refused_or_cut_and_reported),
      cmocka_unit_test(a_folder_has_its_own_modules_and_prompts),
      cmocka_unit_test(texts_stay_text_and_bad_ones_are_named),
      cmocka_unit_test(what_is_not_supported_is_refused_by_name),
      cmocka_unit_test(a_decoder_without_its_head_gives_only_states),
      cmocka_unit_test(search_orders_by_cosine),
      cmocka_unit_test(a_reranker_scores_each_pair_alone)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
