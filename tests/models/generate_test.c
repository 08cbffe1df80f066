// Generations against a plain loop that runs the whole sequence through the model for each token.
#include "models/tiny_lm.h"

enum { VOCABULARY = TINY_VOCABULARY, CONTEXT = 48, COUNT = 12 };

typedef struct answer {
  int32_t ids[CONTEXT + 1];
  float logprobs[CONTEXT + 1];
  size_t count;
  wf_finish finish;
} answer;

static wf_lm *large, *small, *sliding, *recurrent;
static int32_t text[CONTEXT + 1];

static wf_lm *make_model(const char *settings) {
  char all[500];
  snprintf(all, sizeof all,
           "%s, \"max_position_embeddings\": %d, \"dtype\": \"float32\", "
           "\"eos_token_id\": null, \"tie_word_embeddings\": false",
           settings, CONTEXT);
  return tiny_lm(all);
}

static int set_up(void **state) {
  if (enter_scratch(state)) return 1;
  large = make_model(LLAMA);
  small = make_model(LLAMA ", \"num_hidden_layers\": 1, \"vocab_size\": 90");
  sliding = make_model(MISTRAL);
  recurrent = make_model(QWEN3_5);
  for (int i = 0; i <= CONTEXT; i++) text[i] = (i * i * 7 + i * 5 + 3) % VOCABULARY;
  return 0;
}

static int tear_down(void **state) {
  wf_lm_free(large);
  wf_lm_free(small);
  wf_lm_free(sliding);
  wf_lm_free(recurrent);
  return leave_scratch(state);
}

static wf_tokens part(int start, size_t count) { return (wf_tokens){text + start, count}; }

static void read_logprobs(const wf_lm *lm, const int32_t *ids, size_t count, double *logprobs) {
  WF_SCOPE;
  wf_array tokens = wf_from_data(ids, count, WF_INT32, WF_SHAPE(1, (int64_t)count));
  assert_ok(wf_read(wf_lm_forward(lm, tokens, .last = 1), logprobs, VOCABULARY, WF_FLOAT64));
  double sum = 0;
  for (int i = 0; i < VOCABULARY; i++) sum += exp(logprobs[i]);
  for (int i = 0; i < VOCABULARY; i++) logprobs[i] -= log(sum);
}

// Greedy, with a presence penalty over the last five tokens.
static answer plain_loop(const wf_lm *lm, wf_tokens prompt, size_t count, double penalty) {
  int32_t ids[CONTEXT + 1];
  memcpy(ids, prompt.ids, prompt.count * sizeof *ids);
  answer a = {.count = count, .finish = WF_FINISH_MAX_TOKENS};
  for (size_t i = 0, length = prompt.count; i < count; i++, length++) {
    double logprobs[VOCABULARY], costs[VOCABULARY] = {0};
    read_logprobs(lm, ids, length, logprobs);
    for (size_t back = 1; back <= 5 && back <= length; back++) costs[ids[length - back]] = penalty;
    int32_t best = 0;
    for (int32_t id = 0; id < VOCABULARY; id++) {
      if (logprobs[id] - costs[id] > logprobs[best] - costs[best]) best = id;
    }
    a.ids[i] = ids[length] = best;
    a.logprobs[i] = (float)logprobs[best];
  }
  return a;
}

static wf_generation_statistics totals;

static void collect(wf_generation *generation, answer *answers) {
  for (const wf_generated *token; (token = wf_generation_next(generation));) {
    answer *a = &answers[token->prompt];
    assert_int_equal(a->finish, WF_NOT_FINISHED);
    a->logprobs[a->count] = token->logprob;
    a->ids[a->count++] = token->id;
    a->finish = token->finish;
  }
  assert_ok(wf_generation_status(generation));
  totals.size = sizeof totals;
  assert_ok(wf_generation_get_statistics(generation, &totals));
  wf_generation_free(generation);
}

static answer generate(const wf_lm *lm, wf_tokens prompt, const wf_generate_options *options) {
  answer a = {0};
  collect((wf_generate_tokens)(lm, &prompt, 1, options), &a);
  return a;
}

#define CAPPED(...) WF_OPTIONS(wf_generate_options, .max_tokens = WF_INT(COUNT), __VA_ARGS__)
#define PENALTY WF_SAMPLING(.presence_penalty = 100, .penalty_window = 5)
#define WARM WF_SAMPLING(.temperature = WF_FLOAT(1))

static bool are_same(answer a, answer b) {
  return a.count == b.count && a.finish == b.finish &&
         memcmp(a.ids, b.ids, a.count * sizeof *a.ids) == 0;
}

TEST(greedy_tokens_and_their_logprobs_are_the_plain_loops) {
  for (size_t length = 1; length < 12; length += 5) {
    answer expected = plain_loop(large, part(0, length), COUNT, 0);
    answer got = generate(large, part(0, length), CAPPED(.logprobs = true, .prefill_chunk = 4));
    assert_true(are_same(got, expected));
    for (int i = 0; i < COUNT; i++) assert_float_equal(got.logprobs[i], expected.logprobs[i], 1e-4);
    assert_int_equal(totals.generated_tokens, COUNT);
    assert_int_equal(totals.decoded_tokens, COUNT - 1);
  }
}

TEST(the_likeliest_tokens_come_in_order) {
  double expected[VOCABULARY];
  wf_tokens prompt = part(0, 4);
  read_logprobs(large, prompt.ids, prompt.count, expected);
  wf_generation *generation = wf_generate_tokens(large, &prompt, 1, .top_logprobs = 3);
  const wf_generated *token = wf_generation_next(generation);
  assert_int_equal(token->top_count, 3);
  for (int i = 0; i < 3; i++) {
    int likelier = 0;
    for (int id = 0; id < VOCABULARY; id++) likelier += expected[id] > expected[token->top_ids[i]];
    assert_int_equal(likelier, i);
    assert_float_equal(token->top_logprobs[i], expected[token->top_ids[i]], 1e-4);
  }
  wf_generation_free(generation);
}

TEST(penalties_see_the_prompt_and_the_answer) {
  answer expected = plain_loop(large, part(0, 3), COUNT, 100);
  assert_true(are_same(generate(large, part(0, 3), CAPPED(.sampling = PENALTY)), expected));
}

static answer cut_at(answer a, int32_t end) {
  for (size_t i = 0; i < a.count; i++) {
    if (a.ids[i] == end) a.count = i + 1, a.finish = WF_FINISH_END_TOKEN;
  }
  return a;
}

static void check_batch(const wf_lm *lm) {
  wf_tokens prompts[] = {part(0, 9), part(3, 1), part(5, CONTEXT - 8), part(20, 4)};
  answer expected[4], got[4] = {0};
  for (int i = 0; i < 4; i++) expected[i] = plain_loop(lm, prompts[i], i == 2 ? 9 : COUNT, 100);
  expected[2].finish = WF_FINISH_CONTEXT;
  int32_t end = expected[0].ids[3];
  collect(
      (wf_generate_tokens)(lm, prompts, 4,
                           CAPPED(.sampling = PENALTY, .end_tokens = &end, .end_token_count = 1)),
      got);
  for (int i = 0; i < 4; i++) assert_true(are_same(got[i], cut_at(expected[i], end)));
}

TEST(a_batch_answers_each_prompt_as_if_alone) {
  check_batch(large);
  check_batch(sliding);
  check_batch(recurrent);
}

TEST(a_seed_decides_the_draws) {
  answer first = generate(large, part(0, 3), CAPPED(.sampling = WARM, .seed = WF_INT(0)));
  assert_true(
      are_same(first, generate(large, part(0, 3), CAPPED(.sampling = WARM, .seed = WF_INT(0)))));
  assert_false(
      are_same(first, generate(large, part(0, 3), CAPPED(.sampling = WARM, .seed = WF_INT(1)))));
  assert_false(are_same(generate(large, part(0, 3), CAPPED(.sampling = WARM)),
                        generate(large, part(0, 3), CAPPED(.sampling = WARM))));
}

TEST(a_draft_model_changes_no_token) {
  const wf_lm *models[] = {large, sliding}, *drafts[] = {small, sliding, large};
  for (int i = 0; i < 6; i++) {
    const wf_lm *lm = models[i % 2], *draft = drafts[i / 2];
    answer got = generate(lm, part(0, 7), CAPPED(.sampling = PENALTY, .draft = draft));
    assert_true(are_same(got, plain_loop(lm, part(0, 7), COUNT, 100)));
    assert_true(totals.drafted_tokens > 0);
    assert_int_equal(totals.accepted_tokens == totals.drafted_tokens, lm == draft);

    answer alone = generate(lm, part(0, 7), CAPPED(.sampling = WARM, .seed = WF_INT(5)));
    got = generate(lm, part(0, 7), CAPPED(.sampling = WARM, .seed = WF_INT(5), .draft = draft));
    assert_true(are_same(got, alone));
  }
}

TEST(a_full_context_ends_the_answer) {
  answer expected = plain_loop(large, part(0, CONTEXT - 4), 5, 0);
  expected.finish = WF_FINISH_CONTEXT;
  assert_true(are_same(generate(large, part(0, CONTEXT - 4), NULL), expected));
  assert_true(are_same(generate(large, part(0, CONTEXT - 4), CAPPED(.draft = small)), expected));
}

TEST(a_shared_start_is_not_read_again) {
  wf_lm_cache *cache = wf_lm_cache_new(large);
  wf_generate_options none = {.size = sizeof none, .max_tokens = WF_INT(0), .cache = cache};
  assert_int_equal(generate(large, part(0, 6), &none).count, 0);
  const size_t lengths[] = {10, 7, 1}, cached[] = {5, 6, 0};
  for (int i = 0; i < 3; i++) {
    answer got = generate(large, part(0, lengths[i]), CAPPED(.cache = cache));
    assert_int_equal(totals.cached_tokens, cached[i]);
    assert_true(are_same(got, plain_loop(large, part(0, lengths[i]), COUNT, 0)));
  }
  wf_lm_cache_free(cache);
}

// The next turn holds all of the answer, or differs from it after two tokens.
static void check_next_turn(const wf_lm *lm, size_t kept, int64_t cached) {
  wf_lm_cache *cache = wf_lm_cache_new(lm);
  answer first = generate(lm, part(0, 6), CAPPED(.cache = cache));
  int32_t ids[CONTEXT];
  memcpy(ids, text, 6 * sizeof *ids);
  memcpy(ids + 6, first.ids, kept * sizeof *ids);
  ids[6 + kept] = ids[7 + kept] = (first.ids[kept] + 1) % VOCABULARY;
  wf_tokens turn = {ids, 8 + kept};
  answer second = generate(lm, turn, CAPPED(.cache = cache));
  assert_int_equal(totals.cached_tokens, cached);
  assert_true(are_same(second, plain_loop(lm, turn, COUNT, 0)));
  wf_lm_cache_free(cache);
}

TEST(a_conversation_goes_on_in_a_sliding_or_recurrent_cache) {
  check_next_turn(sliding, COUNT, 6 + COUNT - 1);
  check_next_turn(sliding, 2, 8);
  check_next_turn(recurrent, COUNT, 6 + COUNT - 1);
  check_next_turn(recurrent, 2, 0);
}

TEST(decoding_plans_nothing_once_it_is_under_way) {
  wf_tokens prompt = part(0, 3);
  wf_generation *generation =
      wf_generate_tokens(large, &prompt, 1, .logprobs = true,
                         .sampling = WF_SAMPLING(.temperature = WF_FLOAT(1), .top_p = WF_FLOAT(0.9),
                                                 .presence_penalty = 1));
  for (int i = 0; i < 4; i++) assert_non_null(wf_generation_next(generation));
  int64_t plans = statistics().plans;
  for (int i = 0; i < 20; i++) assert_non_null(wf_generation_next(generation));
  assert_int_equal(statistics().plans, plans);
  wf_generation_free(generation);
}

static bool stop_at_once(int64_t done, int64_t total, void *calls) {
  assert_int_equal(done, 5);
  assert_int_equal(total, 20);
  ++*(int *)calls;
  return false;
}

TEST(progress_can_end_the_prefill) {
  int calls = 0;
  answer got = generate(large, part(0, 20),
                        CAPPED(.prefill_chunk = 4, .progress = stop_at_once, .context = &calls));
  assert_int_equal(got.count, 0);
  assert_int_equal(calls, 1);
}

static bool stop_at_the_end(int64_t done, int64_t total, void *unused) {
  (void)unused;
  return done < total;
}

// The last token joins the last chunk, unless that is full.
TEST(a_prompt_may_end_anywhere_in_a_chunk_and_be_given_up_there) {
  const wf_lm *models[] = {large, sliding, recurrent};
  for (int i = 0; i < 3; i++) {
    for (size_t length = 8; length <= 10; length++) {
      wf_tokens prompt = part(0, length);
      wf_lm_cache *cache = wf_lm_cache_new(models[i]);
      answer expected = plain_loop(models[i], prompt, COUNT, 100);
      answer none =
          generate(models[i], prompt,
                   CAPPED(.cache = cache, .prefill_chunk = 4, .progress = stop_at_the_end));
      assert_int_equal(none.count, 0);
      answer resumed = generate(models[i], prompt, CAPPED(.cache = cache, .sampling = PENALTY));
      answer fresh = generate(models[i], prompt, CAPPED(.prefill_chunk = 4, .sampling = PENALTY));
      assert_true(are_same(resumed, expected) && are_same(fresh, expected));
      wf_lm_cache_free(cache);
    }
  }
}

static wf_status refusal(wf_tokens prompt, const wf_generate_options *options) {
  wf_generation *generation = (wf_generate_tokens)(large, &prompt, 1, options);
  assert_null(generation);
  assert_null(wf_generation_next(generation));
  return wf_generation_status(generation);
}

TEST(bad_prompts_and_options_are_refused) {
  assert_fails(refusal(part(0, 0), NULL), WF_VALUE_ERROR, "the prompt is empty");
  assert_fails(refusal(part(0, CONTEXT + 1), NULL), WF_VALUE_ERROR,
               "49 tokens, but the model's context holds 48");
  assert_fails(refusal((wf_tokens){(int32_t[]){96}, 1}, NULL), WF_VALUE_ERROR, "the prompt has 96");
  assert_fails(refusal(part(0, 1), CAPPED(.top_logprobs = 97)), WF_VALUE_ERROR, "top_logprobs");
  assert_fails(refusal(part(0, 1), CAPPED(.draft_tokens = 65)), WF_VALUE_ERROR, "draft_tokens");
  assert_fails(refusal(part(0, 1), CAPPED(.stops = (const char *[]){""}, .stop_count = 1)),
               WF_VALUE_ERROR, "a stop text is empty");
  assert_fails(refusal(part(0, 1), CAPPED(.draft = recurrent)), WF_UNSUPPORTED_ERROR, "recurrent");
  assert_fails(wf_generation_status(wf_generate(wf_lm_load("./absent"), "Hi")), WF_IO_ERROR,
               "absent");
}

TEST(perplexity_is_that_of_the_plain_loop) {
  enum { LENGTH = 10, TOTAL = 34 };
  double sum = 0, logprobs[VOCABULARY];
  int count = 0;
  for (int i = 0; i < TOTAL; i++) {
    if (i % LENGTH == 0) continue;
    read_logprobs(large, text + i - i % LENGTH, (size_t)(i % LENGTH), logprobs);
    sum -= logprobs[text[i]];
    count++;
  }
  wf_tokens all = part(0, TOTAL);
  wf_perplexity result = {.size = sizeof result};
  assert_ok(wf_lm_perplexity(large, &all, &result, .sequence_length = LENGTH, .batch_size = 2));
  assert_int_equal(result.tokens, count);
  assert_float_equal(log(result.perplexity), (sum / count), 1e-5);
  assert_ok(wf_lm_perplexity(large, &all, &result, .sequence_length = LENGTH, .max_sequences = 2));
  assert_int_equal(result.tokens, 2 * (LENGTH - 1));
  assert_fails(wf_lm_perplexity(large, &all, &result, .sequence_length = 49), WF_VALUE_ERROR, "48");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(greedy_tokens_and_their_logprobs_are_the_plain_loops),
      cmocka_unit_test(the_likeliest_tokens_come_in_order),
      cmocka_unit_test(penalties_see_the_prompt_and_the_answer),
      cmocka_unit_test(a_batch_answers_each_prompt_as_if_alone),
      cmocka_unit_test(a_seed_decides_the_draws),
      cmocka_unit_test(a_draft_model_changes_no_token),
      cmocka_unit_test(a_full_context_ends_the_answer),
      cmocka_unit_test(a_shared_start_is_not_read_again),
      cmocka_unit_test(a_conversation_goes_on_in_a_sliding_or_recurrent_cache),
      cmocka_unit_test(decoding_plans_nothing_once_it_is_under_way),
      cmocka_unit_test(progress_can_end_the_prefill),
      cmocka_unit_test(a_prompt_may_end_anywhere_in_a_chunk_and_be_given_up_there),
      cmocka_unit_test(bad_prompts_and_options_are_refused),
      cmocka_unit_test(perplexity_is_that_of_the_plain_loop),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
