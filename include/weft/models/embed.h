// Texts as vectors, as sentence-transformers makes them; search among vectors; and reranking with a
// cross-encoder. Threads may share a model.
#ifndef WEFT_MODELS_EMBED_H
#define WEFT_MODELS_EMBED_H

#include <weft/array.h>
#include <weft/models/hub.h>

typedef struct wf_embedder wf_embedder;
typedef struct wf_reranker wf_reranker;

typedef struct wf_embedder_load_options {
  size_t size;
  wf_dtype dtype;       // of the activations; default: float32, and for a decoder its own
  bool random_weights;  // make the weights up, in the shapes that the folder's settings give
  const wf_hub_options *hub;
} wf_embedder_load_options;

// Loads a BERT, DistilBERT, RoBERTa, XLM-R or MPNet encoder, or any decoder of models/lm.h, for the
// thread's default device; NULL on failure. The folder's sentence-transformers modules, prompts and
// length apply. With none, a causal model gives its last token's state, and another the mean.
WF_API wf_embedder *wf_embedder_load(const char *model, const wf_embedder_load_options *options);
WF_API void wf_embedder_free(wf_embedder *embedder);

// Pointers in it live as long as the model.
typedef struct wf_embedder_info {
  size_t size;
  const char *architecture;  // config.json's model_type, such as "bert"
  wf_dtype dtype;            // of the activations
  int64_t dimensions;        // of a vector, with the folder's own pooling
  int64_t max_tokens;        // where a text is cut by default, special tokens included
  int64_t parameter_count;
} wf_embedder_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_embedder_get_info(const wf_embedder *embedder, wf_embedder_info *info);

// The folder's prompt with a name such as "query", or NULL. It lives as long as the model.
WF_API const char *wf_embedder_prompt(const wf_embedder *embedder, const char *name);

// How the states of a text's tokens become one vector.
typedef enum wf_pooling {
  WF_POOLING_OF_MODEL = 0,
  WF_POOLING_MEAN,
  WF_POOLING_CLS,  // the first token's
  WF_POOLING_LAST,
  WF_POOLING_MAX,
  WF_POOLING_WEIGHTED_MEAN,  // the token at position i, from 1, has the weight i
  WF_POOLING_MEAN_SQRT,      // the sum over the root of the count
} wf_pooling;

typedef enum wf_vector_length {
  WF_LENGTH_OF_MODEL = 0,  // 1 if the folder's last module normalises
  WF_UNIT_LENGTH,
  WF_RAW_LENGTH,  // leave that module out
} wf_vector_length;

// A text with more than `max_tokens` is a value error, unless `truncate` or `lost_tokens` is set.
typedef struct wf_embed_options {
  size_t size;
  const char *prompt;       // goes before each text; default: the folder's default one, if any
  const char *prompt_name;  // in place of that: one of the folder's
  wf_pooling pooling;
  wf_vector_length length;
  int64_t dimensions;  // keep only the first so many; vectors of length 1 get that length again

  int64_t max_tokens;    // default: the folder's
  bool truncate;         // cut the end off a longer text
  int64_t *lost_tokens;  // the same, and this gets how many tokens each text lost
  bool parse_special;    // a text may spell special tokens, as it may in transformers
  int64_t batch_tokens;  // about how many tokens to read at once; the default suits the device
  wf_progress progress;  // counts texts; returning false makes the call fail with an I/O error
  void *context;         // for `progress`
} wf_embed_options;

// The vectors of `texts`, as an evaluated float32 array (count, dimensions). Texts of like length
// are read together, so pass many at once. A text's vector does not depend on the others, apart
// from rounding.
WF_API wf_array wf_embed(const wf_embedder *embedder, const char *const *texts, size_t count,
                         const wf_embed_options *options);

// The cosines (queries, items) between rows of `queries` (queries, dimensions) and of `corpus`
// (items, dimensions), in float32 or wider. A query of one axis gives (items). A vector of zeros
// has a cosine of 0 with any other.
WF_API wf_array wf_cosine_similarity(wf_array queries, wf_array corpus);

typedef struct wf_matches {
  wf_array indices;  // uint32
  wf_array scores;
} wf_matches;

// The `count` greatest of `scores` (..., items) along its last axis, or all if there are fewer, the
// best first. Equal scores keep their order, and NaN comes last. Both arrays are lazy; on failure
// both are error arrays.
WF_API wf_matches wf_best_matches(wf_array scores, int64_t count);

// The best matches by wf_cosine_similarity.
WF_API wf_matches wf_cosine_search(wf_array queries, wf_array corpus, int64_t count);

// Loads a cross-encoder: one of those encoders, with a head for sequence classification that has
// one label. NULL on failure.
WF_API wf_reranker *wf_reranker_load(const char *model, const wf_embedder_load_options *options);
WF_API void wf_reranker_free(wf_reranker *reranker);

// As for an embedder, with `dimensions` 1.
WF_API wf_status wf_reranker_get_info(const wf_reranker *reranker, wf_embedder_info *info);

// As in wf_embed_options, for the query and a document together. The longer of the two is cut
// first.
typedef struct wf_rerank_options {
  size_t size;
  bool raw_scores;  // leave out the folder's activation, which by default is a sigmoid

  int64_t max_tokens;
  bool truncate;
  int64_t *lost_tokens;
  bool parse_special;
  int64_t batch_tokens;
  wf_progress progress;
  void *context;
} wf_rerank_options;

// How well each document answers `query`, as an evaluated float32 array (count) in the documents'
// order. wf_best_matches ranks them.
WF_API wf_array wf_rerank(const wf_reranker *reranker, const char *query,
                          const char *const *documents, size_t count,
                          const wf_rerank_options *options);

#ifdef WF_SUGAR
#define wf_embedder_load(...) WF_CALL_1(wf_embedder_load, wf_embedder_load_options, __VA_ARGS__, )
#define wf_embed(...) WF_CALL_3(wf_embed, wf_embed_options, __VA_ARGS__, )
#define wf_reranker_load(...) WF_CALL_1(wf_reranker_load, wf_embedder_load_options, __VA_ARGS__, )
#define wf_rerank(...) WF_CALL_4(wf_rerank, wf_rerank_options, __VA_ARGS__, )
#endif

#endif
