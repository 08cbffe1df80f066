// Finds the passages nearest to a query, and lets a cross-encoder order them.
// Usage: search [QUERY [EMBEDDER [RERANKER]]]
#include <stdio.h>
#include <weft/models.h>

enum { PASSAGES = 5, NEAREST = 3 };

static const char *const passages[PASSAGES] = {
    "Bread rises because yeast turns sugar into gas.",
    "Sunlight scatters off the air, and blue light scatters the most.",
    "The night sky is full of stars that are long gone.",
    "A blue whale can be thirty metres long.",
    "Tides follow the pull of the Moon.",
};

static wf_status search(const wf_embedder *embedder, const wf_reranker *reranker,
                        const char *query) {
  WF_SCOPE;
  wf_array corpus = wf_embed(embedder, passages, PASSAGES);
  wf_matches near =
      wf_cosine_search(wf_embed(embedder, &query, 1, .truncate = true), corpus, NEAREST);
  uint32_t found[NEAREST];
  if (wf_read(near.indices, found, NEAREST, WF_UINT32)) return wf_last_status();

  const char *candidates[NEAREST];
  for (int i = 0; i < NEAREST; i++) candidates[i] = passages[found[i]];
  wf_array scores = wf_rerank(reranker, query, candidates, NEAREST, .truncate = true);
  wf_matches best = wf_best_matches(scores, NEAREST);
  float score[NEAREST];
  if (wf_read(best.indices, found, NEAREST, WF_UINT32)) return wf_last_status();
  if (wf_read(best.scores, score, NEAREST, WF_FLOAT32)) return wf_last_status();
  for (int i = 0; i < NEAREST; i++) printf("%7.3f  %s\n", score[i], candidates[found[i]]);
  return WF_OK;
}

int main(int argc, char **argv) {
  wf_embedder *embedder =
      wf_embedder_load(argc > 2 ? argv[2] : "sentence-transformers/all-MiniLM-L6-v2");
  wf_reranker *reranker =
      wf_reranker_load(argc > 3 ? argv[3] : "cross-encoder/ms-marco-MiniLM-L6-v2");
  wf_status status = search(embedder, reranker, argc > 1 ? argv[1] : "Why is the sky blue?");
  if (status) fprintf(stderr, "%s\n", wf_last_error());
  wf_reranker_free(reranker);
  wf_embedder_free(embedder);
  return status != WF_OK;
}
