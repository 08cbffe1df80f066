// Each kind of embedder, and a reranker, on GPUs. These pad their batches, where the CPU packs
// them.
#include "each_gpu.h"
#include "tiny_embedders.h"

static wf_array embedded(const char *settings, bool has_modules) {
  put_embedder(settings);
  if (has_modules) put_modules();
  wf_embedder *embedder = load_embedder();
  wf_array vectors = wf_embed(embedder, TEXTS, TEXT_COUNT);
  wf_embedder_free(embedder);
  return vectors;
}

static wf_array bert_with_modules(void) { return embedded(ENCODER("bert"), true); }
static wf_array distilbert(void) { return embedded(ENCODER("distilbert"), false); }
static wf_array roberta(void) { return embedded(ENCODER("roberta"), false); }
static wf_array xlm_roberta(void) { return embedded(ENCODER("xlm-roberta"), false); }
static wf_array mpnet(void) { return embedded(ENCODER("mpnet"), false); }

static wf_array decoder(void) {
  return embedded(LLAMA ", \"architectures\": [\"LlamaForCausalLM\"]", false);
}

static wf_array search(void) {
  wf_array vectors = embedded(ENCODER("bert"), false);
  wf_matches best = wf_cosine_search(vectors, vectors, 3);
  return wf_add(best.scores, wf_astype(best.indices, WF_FLOAT32));
}

static wf_array cross_encoder(void) {
  wf_reranker *reranker = tiny_reranker(ENCODER("bert"));
  wf_array scores = wf_rerank(reranker, "undo", TEXTS, TEXT_COUNT, .raw_scores = true);
  wf_reranker_free(reranker);
  return scores;
}

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {ON_EACH_GPU(bert_with_modules),
                                     ON_EACH_GPU(distilbert),
                                     ON_EACH_GPU(roberta),
                                     ON_EACH_GPU(xlm_roberta),
                                     ON_EACH_GPU(mpnet),
                                     ON_EACH_GPU(decoder),
                                     ON_EACH_GPU(search),
                                     ON_EACH_GPU(cross_encoder)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
