// wf_lm_forward: checking a call, and running a pass that changes its cache only if it succeeds.
#include <inttypes.h>

#include "base/util.h"
#include "common/failure.h"
#include "lm/cache.h"
#include "lm/pass.h"

static wf_status check_call(const wf_lm *lm, wf_array tokens, const wf_lm_forward_options *given) {
  if (!lm) return wf_missing("lm_forward", "model");
  if (wf_check(tokens)) return wf_last_status();
  if (!wf_dtype_is_integer(wf_dtype_of(tokens))) {
    return wf_fail(WF_TYPE_ERROR, "[lm_forward] tokens are integers, not %s",
                   wf_dtype_name(wf_dtype_of(tokens)));
  }
  if (wf_ndim(tokens) != 2 || wf_size(tokens) == 0) {
    return wf_fail(WF_VALUE_ERROR,
                   "[lm_forward] tokens must be (batch, positions) and not empty, not %s",
                   WF_INTS_TEXT(wf_shape(tokens)));
  }
  if (given->last < 0) return wf_fail(WF_VALUE_ERROR, "[lm_forward] `last` is negative");
  const wf_lm_cache *cache = given->cache;
  if (cache && cache->lm != lm) {
    return wf_fail(WF_VALUE_ERROR, "[lm_forward] the cache was made for another model");
  }
  if (cache && cache->row_count != wf_dim(tokens, 0)) {
    return wf_fail(WF_VALUE_ERROR, "[lm_forward] the cache has %" PRId64 " rows, and the tokens %s",
                   cache->row_count, WF_INTS_TEXT(wf_shape(tokens)));
  }
  int64_t length = wf_dim(tokens, 1) + (cache ? wf_cache_extent(cache, WF_TOKEN_SHELF) : 0);
  if (length <= lm->info.context_length) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[lm_forward] %" PRId64 " tokens are more than the model's context of %" PRId64
                 "; shorten the text, or start anew",
                 length, lm->info.context_length);
}

// A negative id is out of range, and must not count from the end of the vocabulary.
static wf_array as_ids(const wf_lm *lm, wf_array tokens) {
  tokens = wf_astype(tokens, WF_INT64);
  return wf_where(wf_less(tokens, 0), wf_sub(tokens, lm->info.vocabulary_size), tokens);
}

// `horizon` is the least length that the sequences count as having, for rope scaling.
static wf_turns turns_for(const wf_pass *pass, const wf_rotary *rotary, int64_t horizon) {
  if (!rotary->pair_count) return (wf_turns){0};
  wf_lm_cache *cache = pass->cache;
  if (cache && !wf_cache_is_even(cache, WF_TOKEN_SHELF)) {
    return wf_turns_for_rows(rotary, wf_cache_fills(cache, WF_TOKEN_SHELF), pass->rows,
                             pass->count);
  }
  int64_t start = cache ? cache->rows[0].length : 0;
  return wf_turns_from(rotary, start, pass->count, wf_max64(start + pass->count, horizon));
}

// Its scope closes before any eval, so that nothing holds the cache's old arrays by then.
static wf_array run(const wf_lm *lm, wf_array tokens, wf_lm_cache *cache, int64_t last,
                    int64_t horizon) {
  WF_SCOPE;
  wf_pass pass = {.lm = lm, .cache = cache, .rows = wf_dim(tokens, 0), .count = wf_dim(tokens, 1)};
  tokens = as_ids(lm, tokens);
  if (cache && wf_cache_begin(cache, tokens)) return wf_escape(wf_last_error_array());
  for (int kind = 0; kind < WF_ATTENTION_KINDS; kind++) {
    pass.turns[kind] = turns_for(&pass, &lm->rotary[kind], horizon);
  }
  wf_array logits = wf_decode(&pass, tokens, last ? wf_min64(last, pass.count) : pass.count);
  if (cache && !wf_failed(logits)) wf_cache_commit(cache, pass.count);
  return wf_escape(logits);
}

wf_array(wf_lm_forward)(const wf_lm *lm, wf_array tokens, const wf_lm_forward_options *options) {
  wf_lm_forward_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_call(lm, tokens, &given)) return wf_last_error_array();
  return run(lm, tokens, given.cache, given.last, 0);
}
