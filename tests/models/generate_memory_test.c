// Generating and scoring text, with each allocation failing in turn.
#include "faults/trials.h"
#include "models/tiny_lm.h"
#include "models/tiny_tokenizers.h"

static wf_lm *lm;
static int32_t ids[] = {0, 1, 4, 5, 2, 6};
static uint64_t expected;  // what the first run gave, as a hash

// A run that reports no failure must give what the first run gave.
static wf_status compare(uint64_t result) {
  if (!expected) expected = result;
  return result == expected ? WF_OK : WF_VALUE_ERROR;
}

// A failure must give its advice only once.
static wf_status finish(wf_generation *generation) {
  uint64_t hash = 1;
  for (const wf_generated *token; (token = wf_generation_next(generation));) {
    hash = hash * 31 + (uint64_t)token->id;
    for (size_t i = 0; i < token->length; i++) hash = hash * 31 + (uint8_t)token->text[i];
  }
  wf_status status = wf_generation_status(generation);
  if (strchr(wf_last_error(), ';') != strrchr(wf_last_error(), ';')) status = WF_VALUE_ERROR;
  wf_generation_free(generation);
  wf_synchronize(wf_default_stream());  // work that was queued ahead still holds memory
  return status ? status : compare(hash);
}

static wf_status sample_text(void) {
  WF_SCOPE;
  return finish(wf_generate(
      lm, "ab", .max_tokens = WF_INT(2), .seed = WF_INT(1), .stops = (const char *[]){"bbb"},
      .stop_count = 1, .top_logprobs = 2,
      .sampling =
          WF_SAMPLING(.temperature = WF_FLOAT(1), .xtc_probability = 0.5, .presence_penalty = 1,
                      .biased_tokens = &ids[3], .biases = (float[]){50}, .bias_count = 1)));
}

// The context has room for one token of the first answer, and two of the second.
static wf_status answer_a_batch(void) {
  WF_SCOPE;
  return finish(wf_generate_tokens(lm, ((wf_tokens[]){{ids, 6}, {ids, 5}}), 2));
}

static wf_status speculate(void) {
  WF_SCOPE;
  return finish(wf_generate_tokens(lm, (&(wf_tokens){ids, 1}), 1, .max_tokens = WF_INT(2),
                                   .draft = lm, .draft_tokens = 1));
}

static wf_status score(void) {
  WF_SCOPE;
  wf_perplexity result = {.size = sizeof result};
  wf_status status = wf_lm_perplexity(lm, (&(wf_tokens){ids, 4}), &result);
  wf_synchronize(wf_default_stream());
  return status ? status : compare((uint64_t)(result.perplexity * 10));
}

static void fail_each_allocation(wf_status (*work)(void)) {
  put_config(LLAMA);
  put_json("model/tokenizer.json", BYTE_LEVEL);
  lm = tiny_lm(LLAMA ", \"num_hidden_layers\": 1, \"max_position_embeddings\": 6");
  expected = 0;
  assert_true(fail_each_allocation_of(work) > 10);
  wf_lm_free(lm);
}

TEST(sampling_text_survives_any_failed_allocation) { fail_each_allocation(sample_text); }
TEST(a_batch_survives_any_failed_allocation) { fail_each_allocation(answer_a_batch); }
TEST(speculation_survives_any_failed_allocation) { fail_each_allocation(speculate); }
TEST(perplexity_survives_any_failed_allocation) { fail_each_allocation(score); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(sampling_text_survives_any_failed_allocation),
                                     cmocka_unit_test(a_batch_survives_any_failed_allocation),
                                     cmocka_unit_test(speculation_survives_any_failed_allocation),
                                     cmocka_unit_test(perplexity_survives_any_failed_allocation)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
