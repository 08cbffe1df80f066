// A generation's life: it starts, runs rounds, and hands out their picks until each answer ends.
#include "generate/generation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weft/models/chat.h>
#include <weft/scope.h>

#include "base/result.h"
#include "common/failure.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

wf_generation *(wf_generate_tokens)(const wf_lm *lm, const wf_tokens *prompts, size_t count,
                                    const wf_generate_options *options) {
  wf_generation *generation = lm ? calloc(1, sizeof *generation) : NULL;
  if (!lm) wf_missing("generate", "model");
  if (lm && !generation) wf_out_of_memory("generate");
  if (!generation || !wf_generation_configure(generation, lm, prompts, count, options)) {
    return generation;
  }
  wf_generation_free(generation);
  return NULL;
}

wf_generation *(wf_generate)(const wf_lm *lm, const char *text,
                             const wf_generate_options *options) {
  const wf_tokenizer *tokenizer = wf_lm_tokenizer(lm);
  if (!tokenizer) return NULL;
  wf_generate_options own;
  wf_copy_options(&own, sizeof own, options);
  own.size = sizeof own;

  wf_tokens prompt = {0};
  wf_status status;
  if (wf_tokenizer_chat_template(tokenizer, NULL)) {
    status = wf_chat_tokenize(tokenizer, (&(wf_chat_message){"user", text}), 1, &prompt);
  } else {
    status = wf_tokenize(tokenizer, text, &prompt);
    own.continue_text = true;
  }
  wf_generation *generation = status ? NULL : (wf_generate_tokens)(lm, &prompt, 1, &own);
  wf_tokens_free(&prompt);
  return generation;
}

void wf_generation_free(wf_generation *generation) {
  if (!generation) return;
  wf_choice_release(&generation->queued);
  if (generation->cache != generation->options.cache) wf_lm_cache_free(generation->cache);
  wf_lm_cache_free(generation->draft_cache);
  for (size_t i = 0; i < generation->answer_count; i++) {
    free(generation->answers[i].tokens.items);
    wf_transcript_free(&generation->answers[i].transcript);
    for (size_t j = 0; j < generation->answers[i].embedded_count; j++) {
      wf_release(generation->answers[i].embedded[j].values);
    }
  }
  wf_arena_free(&generation->arena);
  free(generation);
}

static wf_status run_round(wf_generation *generation) {
  generation->picks.count = generation->picks.next = 0;
  return generation->options.draft ? wf_speculative_round(generation) : wf_plain_round(generation);
}

static wf_status start(wf_generation *generation) {
  generation->started = true;
  double start_time = now();
  wf_status status = wf_prefill(generation);
  if (generation->answers->limit == 0) generation->unfinished = 0;
  if (!status && generation->unfinished) status = run_round(generation);
  generation->first_token_time = now();
  generation->statistics.prompt_seconds = generation->first_token_time - start_time;
  return status;
}

static bool is_end_token(const wf_generation *generation, int32_t id) {
  for (size_t i = 0;
       i < generation->options.end_token_count && !generation->options.ignore_end_tokens; i++) {
    if (generation->options.end_tokens[i] == id) return true;
  }
  return false;
}

// Adds a token to its answer, and finds whether that ends it.
static wf_status extend(const wf_generation *generation, wf_answer *answer, int32_t id) {
  if (!WF_PUSH(&answer->tokens, id)) return wf_out_of_memory("generate");
  bool is_end = is_end_token(generation, id);
  bool is_full = (int64_t)answer->tokens.count == answer->prompt_length + answer->limit;
  if (wf_transcript_push(&answer->transcript, is_end ? -1 : id, is_end || is_full)) {
    return wf_last_status();
  }
  if (is_full) answer->finish = answer->limit_reason;
  if (is_end) answer->finish = WF_FINISH_END_TOKEN;
  if (answer->transcript.stopped) answer->finish = WF_FINISH_STOP_TEXT;
  return WF_OK;
}

static wf_status hand_out(wf_generation *generation, size_t pick) {
  const wf_picks *picks = &generation->picks;
  wf_answer *answer = &generation->answers[picks->answers[pick]];
  if (extend(generation, answer, picks->tokens[pick])) return wf_last_status();
  if (answer->finish) generation->unfinished--;

  const wf_text *text = &answer->transcript.ready;
  size_t top = (size_t)generation->options.top_logprobs;
  generation->token =
      (wf_generated){.prompt = picks->answers[pick],
                     .id = picks->tokens[pick],
                     .finish = answer->finish,
                     .text = text->data ? text->data : "",
                     .length = text->length,
                     .logprob = generation->options.logprobs ? picks->scores[pick] : 0,
                     .top_ids = picks->top_ids + pick * top,
                     .top_logprobs = picks->top_logprobs + pick * top,
                     .top_count = top};
  generation->statistics.generated_tokens++;
  generation->statistics.decoded_tokens += generation->statistics.decode_seconds > 0;
  return WF_OK;
}

// Leaves `token` as the next one, and says whether there was one.
static bool advance(wf_generation *generation) {
  if (!generation->started) generation->status = start(generation);
  while (!generation->status && generation->unfinished) {
    if (generation->picks.next == generation->picks.count) {
      generation->status = run_round(generation);
      generation->statistics.decode_seconds = now() - generation->first_token_time;
      continue;
    }
    // A row is computed once more before its end is known.
    size_t pick = generation->picks.next++;
    if (generation->answers[generation->picks.answers[pick]].finish) continue;
    generation->status = hand_out(generation, pick);
    return !generation->status;
  }
  return false;
}

// A cache's advice on memory, which follows a semicolon, gives way to ours.
static void keep_failure(wf_generation *generation) {
  const char *cause = wf_last_error();
  if (generation->status != WF_MEMORY_ERROR) {
    snprintf(generation->message, sizeof generation->message, "%s", cause);
    return;
  }
  snprintf(generation->message, sizeof generation->message,
           "%.*s; try a shorter prompt, fewer prompts, smaller prefill chunks, a quantised cache "
           "or a smaller model",
           (int)strcspn(cause, ";"), cause);
}

const wf_generated *wf_generation_next(wf_generation *generation) {
  if (wf_generation_status(generation)) return NULL;
  if (advance(generation)) return &generation->token;
  if (generation->status) keep_failure(generation);
  wf_generation_status(generation);
  return NULL;
}

wf_status wf_generation_status(const wf_generation *generation) {
  if (!generation) return wf_missing("generate", "generation");
  return generation->status ? wf_fail(generation->status, "%s", generation->message) : WF_OK;
}

wf_status wf_generation_get_statistics(const wf_generation *generation,
                                       wf_generation_statistics *statistics) {
  if (!generation) return wf_missing("generate", "generation");
  wf_copy_result(statistics, &generation->statistics, sizeof *statistics);
  return WF_OK;
}
