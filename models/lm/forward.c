// wf_lm_forward: checking a call, and running a pass that changes its cache only if it succeeds.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

static void find_turns(wf_pass *pass, int64_t horizon) {
  for (int kind = 0; kind < WF_ATTENTION_KINDS; kind++) {
    pass->turns[kind] = turns_for(pass, &pass->lm->rotary[kind], horizon);
  }
}

wf_array wf_lm_states(const wf_lm *lm, wf_array tokens, bool recomputes) {
  wf_pass pass = {
      .lm = lm, .rows = wf_dim(tokens, 0), .count = wf_dim(tokens, 1), .recomputes = recomputes};
  find_turns(&pass, 0);
  return wf_decode(&pass, tokens, pass.count);
}

// Whether a sequence of this length takes longrope's long periods.
static bool is_long(const wf_lm *lm, int64_t length) {
  for (const wf_rotary *rotary = lm->rotary; rotary < lm->rotary + WF_ATTENTION_KINDS; rotary++) {
    if (rotary->long_periods && length > rotary->original_length) return true;
  }
  return false;
}

// Its scope closes before any eval, so that nothing holds the cache's old arrays by then.
static wf_array run(const wf_lm *lm, wf_array tokens, wf_array embeddings, wf_lm_cache *cache,
                    int64_t last, int64_t horizon) {
  WF_SCOPE;
  wf_pass pass = {.lm = lm, .cache = cache, .rows = wf_dim(tokens, 0), .count = wf_dim(tokens, 1)};
  pass.embeddings = embeddings;
  tokens = embeddings ? wf_astype(tokens, WF_INT64) : as_ids(lm, tokens);
  if (cache && wf_cache_begin(cache, tokens)) return wf_escape(wf_last_error_array());
  find_turns(&pass, horizon);
  last = last ? wf_min64(last, pass.count) : pass.count;
  wf_array logits = wf_lm_logits(lm, wf_decode(&pass, tokens, last));
  logits = wf_reshape(logits, WF_SHAPE(pass.rows, last, -1));
  if (!cache || wf_failed(logits)) return wf_escape(logits);
  wf_cache_commit(cache, pass.count);
  for (wf_cache_row *row = cache->rows; row < cache->rows + pass.rows; row++) {
    row->is_long = is_long(lm, wf_max64(row->length, horizon));
  }
  return wf_escape(logits);
}

static bool is_stale(const wf_lm_cache *cache, int64_t row, int64_t count) {
  int64_t length = cache->rows[row].length;
  return length && cache->rows[row].is_long != is_long(cache->lm, length + count);
}

// A cache of one row that has read that row's tokens as the start of `count` more.
static wf_lm_cache *read_again(const wf_lm_cache *cache, int64_t row, int64_t count) {
  enum { CHUNK = 512 };
  int64_t length = cache->rows[row].length;
  wf_lm_cache *fresh = wf_cache_new_like(cache, 1);
  for (int64_t start = 0; fresh && start < length; start += CHUNK) {
    wf_scope scope = wf_scope_open();
    wf_array tokens = wf_reshape(wf_narrow(cache->slots->value, 0, row, 1), WF_SHAPE(1, -1));
    tokens = wf_narrow(tokens, 1, start, wf_min64(CHUNK, length - start));
    wf_status status = wf_check(run(cache->lm, tokens, NULL, fresh, 1, length + count));
    wf_scope_close(&scope);
    if (!status && !wf_lm_cache_eval(fresh)) continue;
    wf_lm_cache_free(fresh);
    return NULL;
  }
  return fresh;
}

// Longrope turns all of a sequence differently once it passes a certain length, and the keys of
// the two sides do not mix. So a row that crosses that length is read again from its tokens.
static wf_status refresh(wf_lm_cache *cache, int64_t count) {
  int64_t rows = cache->row_count, done = 0;
  bool is_needed = false;
  for (int64_t row = 0; row < rows; row++) is_needed |= is_stale(cache, row, count);
  if (!is_needed) return WF_OK;
  if (wf_lm_cache_eval(cache)) return wf_last_status();
  wf_lm_cache **parts = calloc((size_t)rows, sizeof(wf_lm_cache *));
  if (!parts) return wf_out_of_memory("lm_forward");
  for (; done < rows; done++) {
    parts[done] = is_stale(cache, done, count) ? read_again(cache, done, count)
                                               : wf_cache_selection(cache, WF_INTS(done));
    if (!parts[done]) break;
  }
  wf_lm_cache *whole = done == rows ? wf_lm_cache_concatenate(parts, (size_t)rows) : NULL;
  while (done > 0) wf_lm_cache_free(parts[--done]);
  free(parts);
  return wf_cache_replace(cache, whole);
}

static wf_status check_embeddings(const wf_lm *lm, wf_array tokens,
                                  const wf_lm_forward_options *given) {
  wf_array values = given->embeddings;
  if (wf_check(values)) return wf_last_status();
  wf_ints wanted = WF_SHAPE(wf_dim(tokens, 0), wf_dim(tokens, 1), lm->width);
  if (!wf_dtype_is_float(wf_dtype_of(values)) || wf_ndim(values) != 3 ||
      memcmp(wf_shape(values).items, wanted.items, 3 * sizeof(int64_t)) != 0) {
    return wf_fail(WF_VALUE_ERROR, "[lm_forward] the embeddings must be floats %s, not %s %s",
                   WF_INTS_TEXT(wanted), wf_dtype_name(wf_dtype_of(values)),
                   WF_INTS_TEXT(wf_shape(values)));
  }
  if (!given->cache || !is_long(lm, INT64_MAX)) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR,
                 "[lm_forward] with longrope, a cache is rebuilt from its tokens, so it cannot "
                 "take embeddings");
}

wf_array(wf_lm_forward)(const wf_lm *lm, wf_array tokens, const wf_lm_forward_options *options) {
  wf_lm_forward_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_call(lm, tokens, &given)) return wf_last_error_array();
  if (lm->lacks_head) {
    return wf_error_array(WF_VALUE_ERROR, "[lm_forward] the model was loaded without its head");
  }
  if (given.embeddings && check_embeddings(lm, tokens, &given)) return wf_last_error_array();
  if (given.cache && refresh(given.cache, wf_dim(tokens, 1))) return wf_last_error_array();
  return run(lm, tokens, given.embeddings, given.cache, given.last, 0);
}

wf_array wf_lm_final_states(const wf_lm *lm, wf_array tokens) {
  if (check_call(lm, tokens, &(wf_lm_forward_options){0})) return wf_last_error_array();
  WF_SCOPE;
  wf_array states = wf_norm_apply(&lm->final_norm, wf_lm_states(lm, as_ids(lm, tokens), false));
  return wf_escape(wf_unflatten(states, 0, wf_shape(tokens)));
}
