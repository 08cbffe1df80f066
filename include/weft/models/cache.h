// What a language model remembers of the tokens that it has read: keys and values, all of them or a
// sliding window, and the state of recurrent layers. One thread uses a cache at a time.
//
// A cache has a row for each sequence of a batch, and rows may differ in length.
#ifndef WEFT_MODELS_CACHE_H
#define WEFT_MODELS_CACHE_H

#include <weft/models/lm.h>

typedef struct wf_lm_cache_options {
  size_t size;
  int64_t rows;      // default: 1
  int bits;          // quantise keys and values to this many; default: do not
  int group_size;    // of that quantisation; default: 64, or less if a head is narrower
  int64_t window;    // every layer sees at most this many tokens, so memory stays bounded
  int64_t rollback;  // the tokens that a sliding window can always take back; default: 0
} wf_lm_cache_options;

// An empty cache for `lm`, which must outlive it; NULL on failure. It grows as it fills.
WF_API wf_lm_cache *wf_lm_cache_new(const wf_lm *lm, const wf_lm_cache_options *options);
WF_API void wf_lm_cache_free(wf_lm_cache *cache);

// How many rows it has, how many tokens a row has taken in, and the memory that all of it holds.
WF_API int64_t wf_lm_cache_rows(const wf_lm_cache *cache);
WF_API int64_t wf_lm_cache_length(const wf_lm_cache *cache, int64_t row);
WF_API int64_t wf_lm_cache_bytes(const wf_lm_cache *cache);

// Replaces `*tokens` with the ids that a row has taken in. It waits for them. A position that was
// read as an embedding has a negative one.
WF_API wf_status wf_lm_cache_tokens(wf_lm_cache *cache, int64_t row, wf_tokens *tokens);

// Computes what wf_lm_forward has added, and no logits: the way through a long prompt in chunks.
WF_API wf_status wf_lm_cache_eval(wf_lm_cache *cache);

// Takes back the last `count` tokens of each row. It is an unsupported error, which changes
// nothing, if a recurrent layer has read them or a sliding window has dropped what came before.
WF_API wf_status wf_lm_cache_trim(wf_lm_cache *cache, int64_t count);

// Forgets every token.
WF_API void wf_lm_cache_clear(wf_lm_cache *cache);

// Makes a cache of one row hold the longest start of `ids` that it can, out of what it holds, and
// returns the length of that: perhaps 0. The last id is always left for the model to read.
WF_API int64_t wf_lm_cache_reuse(wf_lm_cache *cache, const int32_t *ids, size_t count);

// A new cache with the rows of `caches` in order, which were made alike for one model; NULL on
// failure. With one cache, it is a copy.
WF_API wf_lm_cache *wf_lm_cache_concatenate(wf_lm_cache *const *caches, size_t count);

// Keeps only `rows`, in that order.
WF_API wf_status wf_lm_cache_select(wf_lm_cache *cache, wf_ints rows);

// A cache as a safetensors file. Loading one that another model saved, or the same with other
// adapters, is a value error.
WF_API wf_status wf_lm_cache_save(wf_lm_cache *cache, const char *path);
WF_API wf_lm_cache *wf_lm_cache_load(const wf_lm *lm, const char *path);

#ifdef WF_SUGAR
#define wf_lm_cache_new(...) WF_CALL_1(wf_lm_cache_new, wf_lm_cache_options, __VA_ARGS__, )
#endif

#endif
