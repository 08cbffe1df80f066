// Reads the prompts into caches, in chunks, so that a long one needs little memory.
#include <weft/weft.h>

#include "base/util.h"
#include "common/failure.h"
#include "generate/generation.h"

static void choose_first(wf_generation *generation, wf_array logits) {
  wf_array recent = wf_choice_so_far(generation, generation->answers, 1).recent;
  generation->queued =
      wf_choose(generation, wf_squeeze(logits, .axes = WF_AXES(1)), recent, generation->position++);
  wf_choice_retain(&generation->queued);
}

// The scope closes before the eval, so that nothing holds the cache's old arrays.
static wf_status add_chunk(wf_generation *generation, const wf_lm *lm, wf_lm_cache *cache,
                           const wf_answer *answer, int64_t count, const int64_t *done) {
  WF_SCOPE;
  int64_t at = wf_lm_cache_length(cache, 0);
  wf_array embeddings = NULL;
  if (done && wf_gather_embeddings(generation, answer, at, count, *done, &embeddings)) {
    return wf_last_status();
  }
  if (!generation->unfinished) return WF_OK;
  const int32_t *ids = embeddings ? answer->marked : answer->tokens.items;
  wf_array tokens = wf_from_data(ids + at, (size_t)count, WF_INT32, WF_SHAPE(1, count));
  if (lm != generation->lm) tokens = wf_fit_to_draft(generation, tokens);
  wf_array logits = wf_lm_forward(lm, tokens, .cache = cache, .last = 1, .embeddings = embeddings);
  if (wf_check(logits)) return wf_last_status();
  if (at + count == answer->prompt_length) choose_first(generation, logits);
  return WF_OK;
}

void wf_report_progress(wf_generation *generation, int64_t done) {
  wf_progress progress = generation->options.progress;
  if (!progress || !generation->unfinished) return;
  if (!progress(done, generation->statistics.prompt_tokens, generation->options.context)) {
    generation->unfinished = 0;
  }
}

// `done` counts tokens for the caller's progress function; it is NULL for the draft model.
static wf_status read_prompt(wf_generation *generation, const wf_lm *lm, wf_lm_cache *cache,
                             const wf_answer *answer, int64_t *done) {
  int64_t end = answer->prompt_length - 1, at = wf_lm_cache_length(cache, 0);
  bool may_choose = generation->answer_count == 1 && !generation->options.draft && answer->limit;
  if (done) *done += at + 1;
  while (at < end && generation->unfinished) {
    int64_t count = wf_min64(generation->options.prefill_chunk, end - at);
    // The last token joins a chunk that has room, which saves a pass over the weights.
    bool chooses = may_choose && count < generation->options.prefill_chunk;
    if (add_chunk(generation, lm, cache, answer, count + chooses, done) ||
        (generation->position && wf_choice_queue(&generation->queued)) || wf_lm_cache_eval(cache)) {
      return wf_last_status();
    }
    at += count;
    if (done) wf_report_progress(generation, *done += count);
  }
  return WF_OK;
}

static wf_lm_cache *new_cache(const wf_generation *generation, const wf_lm *lm) {
  return (wf_lm_cache_new)(lm, generation->options.cache_options);
}

static wf_status prefill_one(wf_generation *generation) {
  const wf_answer *answer = generation->answers;
  generation->cache =
      generation->options.cache ? generation->options.cache : new_cache(generation, generation->lm);
  if (!generation->cache) return wf_last_status();
  const int32_t *ids = answer->marked ? answer->marked : answer->tokens.items;
  generation->statistics.cached_tokens =
      wf_lm_cache_reuse(generation->cache, ids, answer->tokens.count);
  int64_t done = 0;
  wf_status status = read_prompt(generation, generation->lm, generation->cache, answer, &done);
  if (status || !generation->options.draft) return status;

  generation->draft_cache =
      wf_lm_cache_new(generation->options.draft, .rollback = generation->options.draft_tokens);
  if (!generation->draft_cache) return wf_last_status();
  return read_prompt(generation, generation->options.draft, generation->draft_cache, answer, NULL);
}

// Each prompt is read alone, so none is padded, and then the caches become the rows of one.
static wf_status prefill_batch(wf_generation *generation) {
  wf_lm_cache **caches = WF_ARENA_NEW(&generation->arena, wf_lm_cache *, generation->answer_count);
  if (!caches) return wf_out_of_memory("generate");
  wf_status status = WF_OK;
  int64_t done = 0;
  for (size_t i = 0; i < generation->answer_count && !status; i++) {
    caches[i] = new_cache(generation, generation->lm);
    status = caches[i] ? read_prompt(generation, generation->lm, caches[i], &generation->answers[i],
                                     &done)
                       : wf_last_status();
  }
  if (!status) generation->cache = wf_lm_cache_concatenate(caches, generation->answer_count);
  for (size_t i = 0; i < generation->answer_count; i++) wf_lm_cache_free(caches[i]);
  return generation->cache ? WF_OK : wf_last_status();
}

wf_status wf_prefill(wf_generation *generation) {
  return generation->answer_count == 1 ? prefill_one(generation) : prefill_batch(generation);
}
