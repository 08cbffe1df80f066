// Loading and running a language model with caches, with each allocation failing in turn.
#include "faults/trials.h"
#include "models/tiny_lm.h"

static wf_lm *shared_lm;

static wf_status load(void) {
  wf_lm *lm = wf_lm_load("model");
  wf_status status = lm ? WF_OK : wf_last_status();
  wf_lm_free(lm);
  return status;
}

static wf_status read_tokens(wf_lm_cache *cache, int64_t count) {
  WF_SCOPE;
  if (!cache) return wf_last_status();
  wf_array tokens = wf_ones(WF_SHAPE(wf_lm_cache_rows(cache), count), WF_INT32);
  return WF_EVAL(wf_lm_forward(shared_lm, tokens, .cache = cache));
}

static wf_status use_caches(void) {
  wf_lm_cache *caches[3] = {wf_lm_cache_new(shared_lm)};
  bool failed = read_tokens(caches[0], 2) || wf_lm_cache_save(caches[0], "cache.safetensors") ||
                !(caches[1] = wf_lm_cache_load(shared_lm, "cache.safetensors")) ||
                !(caches[2] = wf_lm_cache_concatenate(caches, 2)) || read_tokens(caches[2], 1) ||
                wf_lm_cache_select(caches[2], WF_INTS(1));
  wf_status status = failed ? wf_last_status() : WF_OK;
  for (int i = 0; i < 3; i++) wf_lm_cache_free(caches[i]);
  return status;
}

#define ONE_LAYER ", \"num_hidden_layers\": 1"

TEST(loading_gives_a_memory_error_and_leaks_nothing) {
  wf_dict_free(saved_weights(EXPERTS ONE_LAYER));
  assert_true(fail_each_allocation_of(load) > 100);
}

// The third token takes longrope past its original length, so the rows are read again.
TEST(caches_give_a_memory_error_and_leak_nothing) {
  shared_lm = tiny_lm(LLAMA ONE_LAYER
                      ", \"head_dim\": 2, \"rope_scaling\": {\"type\": \"longrope\", "
                      "\"short_factor\": [1], \"long_factor\": [2], "
                      "\"original_max_position_embeddings\": 2}");
  assert_true(fail_each_allocation_of(use_caches) > 100);
  wf_lm_free(shared_lm);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(loading_gives_a_memory_error_and_leaks_nothing),
      cmocka_unit_test(caches_give_a_memory_error_and_leak_nothing),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
