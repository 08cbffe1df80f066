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

static wf_status check_options(const wf_generate_options *options, const wf_lm_info *info,
                               size_t count) {
  if (options->max_tokens.is_set && options->max_tokens.value < 0) {
    return REFUSE("max_tokens is negative");
  }
  if (options->prefill_chunk < 0) return REFUSE("prefill_chunk is negative");
  if (options->top_logprobs < 0 || options->top_logprobs > info->vocabulary_size) {
    return REFUSE("top_logprobs must be from 0 to %" PRId64, info->vocabulary_size);
  }
  if (options->draft_tokens < 0 || options->draft_tokens > WF_MAX_DRAFT_TOKENS) {
    return REFUSE("draft_tokens must be from 1 to %d", WF_MAX_DRAFT_TOKENS);
  }
  if (count > 1 && options->cache) return REFUSE("a cache goes with one prompt, not %zu", count);
  if (count > 1 && options->draft) {
    return REFUSE("a draft model goes with one prompt, not %zu", count);
  }
  if (options->cache && wf_lm_cache_rows(options->cache) != 1) {
    return REFUSE("the cache must have one row");
  }
  if (options->end_token_count && !options->end_tokens) return REFUSE("end_tokens is NULL");
  for (size_t i = 0; i < options->stop_count; i++) {
    const char *stop = options->stops ? options->stops[i] : NULL;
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

static bool copy_options(wf_generation *generation) {
  wf_generate_options *options = &generation->options;
  const char **stops = WF_ARENA_NEW(&generation->arena, const char *, options->stop_count + 1);
  wf_lm_cache_options *cache = WF_ARENA_NEW(&generation->arena, wf_lm_cache_options, 1);
  if (!stops || !cache) return false;
  for (size_t i = 0; i < options->stop_count; i++) {
    stops[i] = wf_arena_copy(&generation->arena, options->stops[i], strlen(options->stops[i]) + 1);
    if (!stops[i]) return false;
  }
  options->stops = stops;

  if (!options->draft_tokens) options->draft_tokens = WF_DEFAULT_DRAFT_TOKENS;
  bool on_cpu = wf_default_stream().device.kind == WF_CPU;
  if (!options->prefill_chunk) {
    options->prefill_chunk = on_cpu ? CPU_PREFILL_CHUNK : GPU_PREFILL_CHUNK;
  }
  if (options->top_logprobs) options->logprobs = true;

  wf_copy_options(cache, sizeof *cache, options->cache_options);
  cache->size = sizeof *cache;
  cache->rows = 1;
  if (options->draft) cache->rollback = wf_max64(cache->rollback, options->draft_tokens);
  options->cache_options = cache;
  return join_ids(&generation->arena, &options->end_tokens, &options->end_token_count,
                  generation->info.end_tokens, generation->info.end_token_count);
}

static void suggest(wf_optional_float *setting, double value) {
  if (!setting->is_set && value > 0) *setting = WF_FLOAT(value);
}

// XTC would otherwise keep an answer from ending, and run its lines together.
static bool spare_endings(wf_generation *generation, const wf_tokenizer *tokenizer) {
  wf_sampling *sampling = &generation->sampling;
  wf_tokens line = {0};
  if (tokenizer && wf_tokenize_if_possible(tokenizer, "\n", &line)) return false;
  bool joined =
      line.count == 0 || join_ids(&generation->arena, &sampling->xtc_spared_tokens,
                                  &sampling->xtc_spared_count, &line.ids[line.count - 1], 1);
  wf_tokens_free(&line);
  for (size_t i = 0; i < generation->options.end_token_count && joined; i++) {
    const int32_t *id = &generation->options.end_tokens[i];
    if (*id < 0 || *id >= generation->info.vocabulary_size) continue;
    joined = join_ids(&generation->arena, &sampling->xtc_spared_tokens, &sampling->xtc_spared_count,
                      id, 1);
  }
  return joined;
}

static wf_status settle_sampling(wf_generation *generation, const wf_tokenizer *tokenizer) {
  wf_sampling *sampling = &generation->sampling;
  wf_copy_options(sampling, sizeof *sampling, generation->options.sampling);
  sampling->size = sizeof *sampling;
  suggest(&sampling->temperature, generation->info.temperature);
  suggest(&sampling->top_p, generation->info.top_p);
  suggest(&sampling->min_p, generation->info.min_p);
  suggest(&sampling->repetition_penalty, generation->info.repetition_penalty);
  if (!sampling->top_k.is_set) sampling->top_k = WF_INT(generation->info.top_k);
  if (wf_settle_sampling("generate", sampling, generation->info.vocabulary_size, sampling)) {
    return wf_last_status();
  }
  generation->options.sampling = sampling;

  if (sampling->bias_count) {
    sampling->biases =
        wf_arena_copy(&generation->arena, sampling->biases, sampling->bias_count * sizeof(float));
  }
  if ((sampling->bias_count && !sampling->biases) ||
      !join_ids(&generation->arena, &sampling->biased_tokens, &sampling->bias_count, NULL, 0) ||
      !join_ids(&generation->arena, &sampling->xtc_spared_tokens, &sampling->xtc_spared_count, NULL,
                0) ||
      (sampling->xtc_probability > 0 && !spare_endings(generation, tokenizer))) {
    return wf_out_of_memory("generate");
  }
  if (generation->options.seed.is_set || sampling->temperature.value == 0) return WF_OK;
  WF_SCOPE;
  return wf_item_int64(wf_random_bits(WF_SHAPE()), &generation->options.seed.value);
}

static wf_status add_answer(wf_generation *generation, const wf_tokens *prompt,
                            const wf_tokenizer *tokenizer) {
  generation->rows[generation->row_count++] = generation->answer_count;
  wf_answer *answer = &generation->answers[generation->answer_count++];
  if (check_prompt(prompt, &generation->info)) return wf_last_status();
  if (!WF_RESERVE(&answer->tokens, prompt->count)) return wf_out_of_memory("generate");
  memcpy(answer->tokens.items, prompt->ids, prompt->count * sizeof *prompt->ids);
  answer->tokens.count = prompt->count;
  answer->prompt_length = (int64_t)prompt->count;
  generation->statistics.prompt_tokens += answer->prompt_length;

  // The model never reads an answer's last token, so that needs no room.
  int64_t room = generation->info.context_length - answer->prompt_length + 1;
  bool is_capped =
      generation->options.max_tokens.is_set && generation->options.max_tokens.value <= room;
  answer->limit = is_capped ? generation->options.max_tokens.value : room;
  answer->limit_reason = is_capped ? WF_FINISH_MAX_TOKENS : WF_FINISH_CONTEXT;
  generation->unfinished++;

  answer->transcript = (wf_transcript){.stops = generation->options.stops,
                                       .stop_count = generation->options.stop_count};
  if (!tokenizer) return WF_OK;
  return wf_transcript_start(&answer->transcript, tokenizer, generation->options.continue_text);
}

static bool allocate(wf_generation *generation, size_t count) {
  size_t picks = generation->options.draft ? (size_t)generation->options.draft_tokens + 1 : count;
  size_t tops = picks * (size_t)generation->options.top_logprobs + 1;
  wf_arena *arena = &generation->arena;
  generation->answers = WF_ARENA_NEW(arena, wf_answer, count);
  generation->rows = WF_ARENA_NEW(arena, size_t, count);
  wf_picks room = {.answers = WF_ARENA_NEW(arena, size_t, picks),
                   .tokens = WF_ARENA_NEW(arena, int32_t, picks),
                   .scores = WF_ARENA_NEW(arena, float, picks),
                   .top_ids = WF_ARENA_NEW(arena, int32_t, tops),
                   .top_logprobs = WF_ARENA_NEW(arena, float, tops)};
  generation->picks = room;
  return generation->answers && generation->rows && room.answers && room.tokens && room.scores &&
         room.top_ids && room.top_logprobs;
}

wf_status wf_generation_configure(wf_generation *generation, const wf_lm *lm,
                                  const wf_tokens *prompts, size_t count,
                                  const wf_generate_options *options) {
  generation->lm = lm;
  generation->info.size = sizeof generation->info;
  wf_copy_options(&generation->options, sizeof generation->options, options);
  if (wf_lm_get_info(lm, &generation->info) ||
      check_options(&generation->options, &generation->info, count)) {
    return wf_last_status();
  }
  if (!prompts || !count) return REFUSE("there is no prompt");
  const wf_tokenizer *tokenizer = wf_lm_tokenizer(lm);
  if (!tokenizer && generation->options.stop_count) return wf_last_status();

  if (!copy_options(generation) || !allocate(generation, count)) {
    return wf_out_of_memory("generate");
  }
  wf_status status = settle_sampling(generation, tokenizer);
  for (size_t i = 0; i < count && !status; i++)
    status = add_answer(generation, &prompts[i], tokenizer);
  return status || !generation->options.draft ? status : wf_check_draft(generation);
}
