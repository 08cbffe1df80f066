// A round with a draft model, which guesses some tokens. The large model reads all of them at once
// and makes its own choice after each; those hold for as long as the guesses were the same.
#include <inttypes.h>
#include <string.h>
#include <weft/weft.h>

#include "base/util.h"
#include "generate/generation.h"

static wf_status check_rollback(const wf_lm *lm, const wf_lm_info *info) {
  WF_SCOPE;
  wf_lm_cache *cache = wf_lm_cache_new(lm, .rollback = 1);
  if (!cache) return wf_last_status();
  wf_status status =
      wf_check(wf_lm_forward(lm, wf_zeros(WF_SHAPE(1, 2), WF_INT32), .cache = cache));
  if (!status) status = wf_lm_cache_trim(cache, 1);
  wf_lm_cache_free(cache);
  if (status != WF_UNSUPPORTED_ERROR) return status;
  return wf_fail(status,
                 "[generate] a model of type %s has recurrent layers, which cannot take back a "
                 "wrong guess; generate without a draft model",
                 info->architecture);
}

static wf_status check_vocabularies(const wf_tokenizer *large, const wf_tokenizer *small) {
  int64_t shared =
      large && small ? wf_min64(wf_tokenizer_size(large), wf_tokenizer_size(small)) : 0;
  int64_t different = 0;
  for (int32_t id = 0; id < shared; id++) {
    const char *a = wf_tokenizer_spell(large, id), *b = wf_tokenizer_spell(small, id);
    different += a && b && strcmp(a, b) != 0;
  }
  // The sizes of one family often name a few spare tokens differently.
  if (different <= shared / 100) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[generate] the draft model has another tokenizer: %" PRId64
                 " of its tokens differ",
                 different);
}

wf_status wf_check_draft(wf_generation *generation) {
  const wf_lm *draft = generation->options.draft;
  generation->draft_info.size = sizeof generation->draft_info;
  if (wf_lm_get_info(draft, &generation->draft_info) ||
      check_vocabularies(wf_lm_tokenizer(generation->lm), wf_lm_tokenizer(draft)) ||
      check_rollback(generation->lm, &generation->info) ||
      check_rollback(draft, &generation->draft_info)) {
    return wf_last_status();
  }
  int64_t context = generation->draft_info.context_length;
  if (generation->answers->prompt_length <= context) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "[generate] the prompt is longer than the draft model's context of %" PRId64
                 " tokens; generate without it",
                 context);
}

wf_array wf_fit_to_draft(const wf_generation *generation, wf_array tokens) {
  return wf_minimum(tokens, generation->draft_info.vocabulary_size - 1);
}

// The draft model's logits after `tokens`, cut or padded to the large model's vocabulary.
static wf_array draft_logits(const wf_generation *generation, wf_array tokens) {
  int64_t own = generation->draft_info.vocabulary_size, wanted = generation->info.vocabulary_size;
  tokens = wf_expand_dims(wf_fit_to_draft(generation, tokens), WF_AXES(0));
  wf_array logits =
      wf_lm_forward(generation->options.draft, tokens, .cache = generation->draft_cache, .last = 1);
  logits = wf_reshape(logits, WF_SHAPE(1, own));
  if (own >= wanted) return wf_narrow(logits, 1, 0, wanted);
  wf_array never = wf_full(WF_SHAPE(1, wanted - own), -1e4, wf_dtype_of(logits));
  return wf_concatenate(WF_ARRAYS(logits, never), 1);
}

static wf_array guess(const wf_generation *generation, wf_array tokens, wf_array recent,
                      int64_t position) {
  WF_SCOPE;
  return wf_escape(
      wf_choose(generation, draft_logits(generation, tokens), recent, position).tokens);
}

// Extends `tokens`, which begins with the answer's last, by `count` guesses. recents[i] is what
// the penalties see after tokens[i].
static wf_status draft(const wf_generation *generation, wf_array *tokens, wf_array *recents,
                       int64_t count, int64_t position) {
  const wf_answer *answer = generation->answers;
  int64_t known = wf_lm_cache_length(generation->draft_cache, 0),
          lag = (int64_t)answer->tokens.count - known;
  wf_array unread =
      wf_from_data(answer->tokens.items + known, (size_t)lag, WF_INT32, WF_SHAPE(lag));
  for (int64_t i = 0; i < count; i++) {
    unread = tokens[i + 1] = guess(generation, unread, recents[i], position + i);
    recents[i + 1] = wf_remember(recents[i], unread);
    if (wf_async_eval(&unread, 1)) return wf_last_status();
  }
  return WF_OK;
}

static wf_array large_logits(const wf_generation *generation, const wf_array *tokens,
                             size_t count) {
  WF_SCOPE;
  wf_array row = wf_stack(tokens, count, 1);
  return wf_escape(wf_squeeze(wf_lm_forward(generation->lm, row, .cache = generation->cache),
                              .axes = WF_AXES(0)));
}

static wf_status verify(wf_generation *generation, const wf_array *tokens, const wf_array *recents,
                        int64_t guesses, int64_t position) {
  wf_array logits = large_logits(generation, tokens, (size_t)guesses + 1);
  if (wf_async_eval(&logits, 1)) return wf_last_status();
  for (int64_t i = 0;; i++) {
    wf_choice choice = wf_choose(generation, wf_narrow(logits, 0, i, 1), recents[i], position + i);
    if (wf_choice_queue(&choice) || wf_choice_read(generation, &choice)) return wf_last_status();
    if (i == guesses) return WF_OK;
    int64_t guessed;
    if (wf_item_int64(tokens[i + 1], &guessed)) return wf_last_status();
    if (guessed != generation->picks.tokens[i]) return WF_OK;
  }
}

static wf_status keep_at_most(wf_lm_cache *cache, int64_t length) {
  int64_t excess = wf_lm_cache_length(cache, 0) - length;
  return excess > 0 ? wf_lm_cache_trim(cache, excess) : WF_OK;
}

wf_status wf_speculative_round(wf_generation *generation) {
  WF_SCOPE;
  const wf_answer *answer = generation->answers;
  int64_t length = (int64_t)answer->tokens.count, position = length - answer->prompt_length;
  int64_t room = generation->draft_info.context_length - length + 1;
  int64_t guesses = wf_min64(generation->options.draft_tokens, answer->limit - position - 1);
  guesses = wf_max64(0, wf_min64(guesses, room));

  wf_choice last = wf_choice_so_far(generation, answer, 1);
  wf_array tokens[WF_MAX_DRAFT_TOKENS + 1] = {last.tokens};
  wf_array recents[WF_MAX_DRAFT_TOKENS + 1] = {last.recent};
  if (draft(generation, tokens, recents, guesses, position) ||
      verify(generation, tokens, recents, guesses, position)) {
    return wf_last_status();
  }
  int64_t accepted = (int64_t)generation->picks.count - 1;
  generation->statistics.drafted_tokens += guesses;
  generation->statistics.accepted_tokens += accepted;
  if (keep_at_most(generation->cache, length + accepted)) return wf_last_status();
  return keep_at_most(generation->draft_cache, length + accepted);
}
