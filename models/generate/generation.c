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
  wf_generation *g = lm ? calloc(1, sizeof *g) : NULL;
  if (!lm) wf_missing("generate", "model");
  if (lm && !g) wf_out_of_memory("generate");
  if (!g || !wf_generation_configure(g, lm, prompts, count, options)) return g;
  wf_generation_free(g);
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
  wf_generation *g = status ? NULL : (wf_generate_tokens)(lm, &prompt, 1, &own);
  wf_tokens_free(&prompt);
  return g;
}

void wf_generation_free(wf_generation *generation) {
  wf_generation *g = generation;
  if (!g) return;
  wf_choice_release(&g->queued);
  if (g->cache != g->options.cache) wf_lm_cache_free(g->cache);
  wf_lm_cache_free(g->draft_cache);
  for (size_t i = 0; i < g->answer_count; i++) {
    free(g->answers[i].tokens.items);
    wf_transcript_free(&g->answers[i].transcript);
    for (size_t j = 0; j < g->answers[i].embedded_count; j++) {
      wf_release(g->answers[i].embedded[j].values);
    }
  }
  wf_arena_free(&g->arena);
  free(g);
}

static wf_status run_round(wf_generation *g) {
  g->picks.count = g->picks.next = 0;
  return g->options.draft ? wf_speculative_round(g) : wf_plain_round(g);
}

static wf_status start(wf_generation *g) {
  g->started = true;
  double start_time = now();
  wf_status status = wf_prefill(g);
  if (g->answers->limit == 0) g->unfinished = 0;
  if (!status && g->unfinished) status = run_round(g);
  g->first_token_time = now();
  g->statistics.prompt_seconds = g->first_token_time - start_time;
  return status;
}

static bool is_end_token(const wf_generation *g, int32_t id) {
  for (size_t i = 0; i < g->options.end_token_count && !g->options.ignore_end_tokens; i++) {
    if (g->options.end_tokens[i] == id) return true;
  }
  return false;
}

// Adds a token to its answer, and finds whether that ends it.
static wf_status extend(const wf_generation *g, wf_answer *answer, int32_t id) {
  if (!WF_PUSH(&answer->tokens, id)) return wf_out_of_memory("generate");
  bool is_end = is_end_token(g, id);
  bool is_full = (int64_t)answer->tokens.count == answer->prompt_length + answer->limit;
  if (wf_transcript_push(&answer->transcript, is_end ? -1 : id, is_end || is_full)) {
    return wf_last_status();
  }
  if (is_full) answer->finish = answer->limit_reason;
  if (is_end) answer->finish = WF_FINISH_END_TOKEN;
  if (answer->transcript.stopped) answer->finish = WF_FINISH_STOP_TEXT;
  return WF_OK;
}

static wf_status hand_out(wf_generation *g, size_t pick) {
  const wf_picks *picks = &g->picks;
  wf_answer *answer = &g->answers[picks->answers[pick]];
  if (extend(g, answer, picks->tokens[pick])) return wf_last_status();
  if (answer->finish) g->unfinished--;

  const wf_text *text = &answer->transcript.ready;
  size_t top = (size_t)g->options.top_logprobs;
  g->token = (wf_generated){.prompt = picks->answers[pick],
                            .id = picks->tokens[pick],
                            .finish = answer->finish,
                            .text = text->data ? text->data : "",
                            .length = text->length,
                            .logprob = g->options.logprobs ? picks->scores[pick] : 0,
                            .top_ids = picks->top_ids + pick * top,
                            .top_logprobs = picks->top_logprobs + pick * top,
                            .top_count = top};
  g->statistics.generated_tokens++;
  g->statistics.decoded_tokens += g->statistics.decode_seconds > 0;
  return WF_OK;
}

// Leaves `token` as the next one, and says whether there was one.
static bool advance(wf_generation *g) {
  if (!g->started) g->status = start(g);
  while (!g->status && g->unfinished) {
    if (g->picks.next == g->picks.count) {
      g->status = run_round(g);
      g->statistics.decode_seconds = now() - g->first_token_time;
      continue;
    }
    // A row is computed once more before its end is known.
    size_t pick = g->picks.next++;
    if (g->answers[g->picks.answers[pick]].finish) continue;
    g->status = hand_out(g, pick);
    return !g->status;
  }
  return false;
}

// A cache's advice on memory, which follows a semicolon, gives way to ours.
static void keep_failure(wf_generation *g) {
  const char *cause = wf_last_error();
  if (g->status != WF_MEMORY_ERROR) {
    snprintf(g->message, sizeof g->message, "%s", cause);
    return;
  }
  snprintf(g->message, sizeof g->message,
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
