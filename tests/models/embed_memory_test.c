// Loading embedders, embedding and reranking, with each allocation failing in turn.
#include "faults/trials.h"
#include "models/tiny_embedders.h"

#define ONE_LAYER ", \"num_hidden_layers\": 1"

static wf_embedder *embedder;
static wf_reranker *reranker;
static double expected;  // the sum of what the first run gave

static wf_status compare(wf_array results) {
  double sum;
  if (wf_read(wf_sum(results), &sum, 1, WF_FLOAT64)) return wf_last_status();
  if (!expected) expected = sum;
  return fabs(sum - expected) < 1e-4 ? WF_OK : WF_VALUE_ERROR;
}

static wf_status load(void) {
  WF_SCOPE;
  wf_embedder *loaded = wf_embedder_load("model", .random_weights = true);
  wf_embedder_free(loaded);
  return loaded ? WF_OK : wf_last_status();
}

static wf_status embed(void) {
  WF_SCOPE;
  return compare(wf_embed(embedder, TEXTS, 2));
}

static wf_status rerank(void) {
  WF_SCOPE;
  return compare(wf_rerank(reranker, "un", TEXTS, 1));
}

TEST(embedding_survives_any_failed_allocation) {
  put_embedder(ENCODER("mpnet") ONE_LAYER);
  put_modules();
  embedder = load_embedder();
  expected = 0;
  assert_true(fail_each_allocation_of(load) > 10);
  assert_true(fail_each_allocation_of(embed) > 10);
  wf_embedder_free(embedder);
}

TEST(reranking_survives_any_failed_allocation) {
  reranker = tiny_reranker(ENCODER("bert") ONE_LAYER);
  expected = 0;
  assert_true(fail_each_allocation_of(rerank) > 10);
  wf_reranker_free(reranker);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(embedding_survives_any_failed_allocation),
                                     cmocka_unit_test(reranking_survives_any_failed_allocation)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
