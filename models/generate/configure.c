// Checks a generation's prompts and options, copies them, and fills in the model's defaults.
#include <inttypes.h>
#include <string.h>
#include <weft/weft.h>

#include "base/json.h"
#include "base/util.h"
#include "common/failure.h"
#include "generate/generation.h"
#include "generate/sample.h"

enum { CPU_PREFILL_CHUNK = 512, GPU_PREFILL_CHUNK = 2048 };

#define REFUSE(...) wf_fail(WF_VALUE_ERROR, "[generate] " __VA_ARGS__)

static wf_status check_options(const wf_generate_options *o, const wf_lm_info *info, size_t count) {
  if (o->max_tokens.is_set && o->max_tokens.value < 0) return REFUSE("max_tokens is negative");
  if (o->prefill_chunk < 0) return REFUSE("prefill_chunk is negative");
  if (o->top_logprobs < 0 || o->top_logprobs > info->vocabulary_size) {
    return REFUSE("top_logprobs must be from 0 to %" PRId64, info->vocabulary_size);
  }
  if (o->draft_tokens < 0 || o->draft_tokens > WF_MAX_DRAFT_TOKENS) {
    return REFUSE("draft_tokens must be from 1 to %d", WF_MAX_DRAFT_TOKENS);
  }
  if (count > 1 && o->cache) return REFUSE("a cache goes with one prompt, not %zu", count);
  if (count > 1 && o->draft) return REFUSE("a draft model goes with one prompt, not %zu", count);
  if (o->cache && wf_lm_cache_rows(o->cache) != 1) return REFUSE("the cache must have one row");
  if (o->end_token_count && !o->end_tokens) return REFUSE("end_tokens is NULL");
  for (size_t i = 0; i < o->stop_count; i++) {
    const char *stop = o->stops ? o->stops[i] : NULL;
    if (!stop || !*stop) return REFUSE("a stop text is empty");
    if (!wf_is_utf8(stop, strlen(stop))) return REFUSE("a stop text is not UTF-8");
  }
  return WF_OK;
}

static wf_status check_prompt(const wf_tokens *prompt, const wf_lm_info *info) {
  if (!prompt->count || !prompt->ids) return REFUSE("the prompt is empty");
  if (prompt->count > (uint64_t)info->context_length) {
    return REFUSE("the prompt has %zu tokens, but the model's context holds %" PRId64
                  "; shorten it, or use a model with a longer context",
                  prompt->count, info->context_length);
  }
  return wf_check_ids("generate", "the prompt", prompt->ids, prompt->count, info->vocabulary_size);
}

// Two lists of ids as one in the arena. `first` is replaced by it.
static bool join_ids(wf_arena *arena, const int32_t **first, size_t *count, const int32_t *more,
                     size_t more_count) {
  int32_t *ids = WF_ARENA_NEW(arena, int32_t, *count + more_count + 1);
  if (!ids) return false;
  for (size_t i = 0; i < *count; i++) ids[i] = (*first)[i];
  for (size_t i = 0; i < more_count; i++) ids[*count + i] = more[i];
  *first = ids;
  *count += more_count;
  return true;
}

static bool copy_options(wf_generation *g) {
  wf_generate_options *o = &g->options;
  const char **stops = WF_ARENA_NEW(&g->arena, const char *, o->stop_count + 1);
  wf_lm_cache_options *cache = WF_ARENA_NEW(&g->arena, wf_lm_cache_options, 1);
  if (!stops || !cache) return false;
  for (size_t i = 0; i < o->stop_count; i++) {
    stops[i] = wf_arena_copy(&g->arena, o->stops[i], strlen(o->stops[i]) + 1);
    if (!stops[i]) return false;
  }
  o->stops = stops;

  if (!o->draft_tokens) o->draft_tokens = WF_DEFAULT_DRAFT_TOKENS;
  bool on_cpu = wf_default_stream().device.kind == WF_CPU;
  if (!o->prefill_chunk) o->prefill_chunk = on_cpu ? CPU_PREFILL_CHUNK : GPU_PREFILL_CHUNK;
  if (o->top_logprobs) o->logprobs = true;

  wf_copy_options(cache, sizeof *cache, o->cache_options);
  cache->size = sizeof *cache;
  cache->rows = 1;
  if (o->draft) cache->rollback = wf_max64(cache->rollback, o->draft_tokens);
  o->cache_options = cache;
  return join_ids(&g->arena, &o->end_tokens, &o->end_token_count, g->info.end_tokens,
                  g->info.end_token_count);
}

static void suggest(wf_optional_float *setting, double value) {
  if (!setting->is_set && value > 0) *setting = WF_FLOAT(value);
}

// XTC would otherwise keep an answer from ending, and run its lines together.
static bool spare_endings(wf_generation *g, const wf_tokenizer *tokenizer) {
  wf_sampling *s = &g->sampling;
  wf_tokens line = {0};
  if (tokenizer && wf_tokenize_if_possible(tokenizer, "\n", &line)) return false;
  bool joined = line.count == 0 || join_ids(&g->arena, &s->xtc_spared_tokens, &s->xtc_spared_count,
                                            &line.ids[line.count - 1], 1);
  wf_tokens_free(&line);
  for (size_t i = 0; i < g->options.end_token_count && joined; i++) {
    const int32_t *id = &g->options.end_tokens[i];
    if (*id < 0 || *id >= g->info.vocabulary_size) continue;
    joined = join_ids(&g->arena, &s->xtc_spared_tokens, &s->xtc_spared_count, id, 1);
  }
  return joined;
}

static wf_status settle_sampling(wf_generation *g, const wf_tokenizer *tokenizer) {
  wf_sampling *s = &g->sampling;
  wf_copy_options(s, sizeof *s, g->options.sampling);
  s->size = sizeof *s;
  suggest(&s->temperature, g->info.temperature);
  suggest(&s->top_p, g->info.top_p);
  suggest(&s->min_p, g->info.min_p);
  suggest(&s->repetition_penalty, g->info.repetition_penalty);
  if (!s->top_k.is_set) s->top_k = WF_INT(g->info.top_k);
  if (wf_settle_sampling("generate", s, g->info.vocabulary_size, s)) return wf_last_status();
  g->options.sampling = s;

  if (s->bias_count) s->biases = wf_arena_copy(&g->arena, s->biases, s->bias_count * sizeof(float));
  if ((s->bias_count && !s->biases) ||
      !join_ids(&g->arena, &s->biased_tokens, &s->bias_count, NULL, 0) ||
      !join_ids(&g->arena, &s->xtc_spared_tokens, &s->xtc_spared_count, NULL, 0) ||
      (s->xtc_probability > 0 && !spare_endings(g, tokenizer))) {
    return wf_out_of_memory("generate");
  }
  if (g->options.seed.is_set || s->temperature.value == 0) return WF_OK;
  WF_SCOPE;
  return wf_item_int64(wf_random_bits(WF_SHAPE()), &g->options.seed.value);
}

static wf_status add_answer(wf_generation *g, const wf_tokens *prompt,
                            const wf_tokenizer *tokenizer) {
  g->rows[g->row_count++] = g->answer_count;
  wf_answer *answer = &g->answers[g->answer_count++];
  if (check_prompt(prompt, &g->info)) return wf_last_status();
  if (!WF_RESERVE(&answer->tokens, prompt->count)) return wf_out_of_memory("generate");
  memcpy(answer->tokens.items, prompt->ids, prompt->count * sizeof *prompt->ids);
  answer->tokens.count = prompt->count;
  answer->prompt_length = (int64_t)prompt->count;
  g->statistics.prompt_tokens += answer->prompt_length;

  // The model never reads an answer's last token, so that needs no room.
  int64_t room = g->info.context_length - answer->prompt_length + 1;
  bool is_capped = g->options.max_tokens.is_set && g->options.max_tokens.value <= room;
  answer->limit = is_capped ? g->options.max_tokens.value : room;
  answer->limit_reason = is_capped ? WF_FINISH_MAX_TOKENS : WF_FINISH_CONTEXT;
  g->unfinished++;

  answer->transcript =
      (wf_transcript){.stops = g->options.stops, .stop_count = g->options.stop_count};
  if (!tokenizer) return WF_OK;
  return wf_transcript_start(&answer->transcript, tokenizer, g->options.continue_text);
}

static bool allocate(wf_generation *g, size_t count) {
  size_t picks = g->options.draft ? (size_t)g->options.draft_tokens + 1 : count;
  size_t tops = picks * (size_t)g->options.top_logprobs + 1;
  wf_arena *arena = &g->arena;
  g->answers = WF_ARENA_NEW(arena, wf_answer, count);
  g->rows = WF_ARENA_NEW(arena, size_t, count);
  wf_picks p = {.answers = WF_ARENA_NEW(arena, size_t, picks),
                .tokens = WF_ARENA_NEW(arena, int32_t, picks),
                .scores = WF_ARENA_NEW(arena, float, picks),
                .top_ids = WF_ARENA_NEW(arena, int32_t, tops),
                .top_logprobs = WF_ARENA_NEW(arena, float, tops)};
  g->picks = p;
  return g->answers && g->rows && p.answers && p.tokens && p.scores && p.top_ids && p.top_logprobs;
}

wf_status wf_generation_configure(wf_generation *g, const wf_lm *lm, const wf_tokens *prompts,
                                  size_t count, const wf_generate_options *options) {
  g->lm = lm;
  g->info.size = sizeof g->info;
  wf_copy_options(&g->options, sizeof g->options, options);
  if (wf_lm_get_info(lm, &g->info) || check_options(&g->options, &g->info, count)) {
    return wf_last_status();
  }
  if (!prompts || !count) return REFUSE("there is no prompt");
  const wf_tokenizer *tokenizer = wf_lm_tokenizer(lm);
  if (!tokenizer && g->options.stop_count) return wf_last_status();

  if (!copy_options(g) || !allocate(g, count)) return wf_out_of_memory("generate");
  wf_status status = settle_sampling(g, tokenizer);
  for (size_t i = 0; i < count && !status; i++) status = add_answer(g, &prompts[i], tokenizer);
  return status || !g->options.draft ? status : wf_check_draft(g);
}
