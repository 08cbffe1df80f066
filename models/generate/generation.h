// The state of a generation, and the parts that move it on.
//
// Work goes in rounds. A round leaves *picks* on the host, which wf_generation_next hands out: one
// for each unfinished answer or, with a draft model, several for the one answer.
#pragma once

#include <weft/models/generate.h>

#include "base/arena.h"
#include "base/vector.h"
#include "generate/transcript.h"

enum { WF_MAX_DRAFT_TOKENS = 64 };

typedef struct wf_answer {
  WF_VECTOR(int32_t) tokens;  // the prompt, and then those that have been handed out
  int64_t prompt_length;
  int64_t limit;           // the most tokens that the answer may have
  wf_finish limit_reason;  // what reaching that means
  wf_finish finish;
  wf_transcript transcript;

  // The prompt's embeddings, retained, and its ids with negative marks in their places; or NULL.
  wf_embedded *embedded;
  size_t embedded_count;
  int32_t *marked;
} wf_answer;

// Lazy tokens for some rows and what is told about them. An array that is not needed is NULL.
typedef union wf_choice {
  struct {
    wf_array tokens;                 // (rows)
    wf_array scores;                 // their log-probabilities if asked for, and else their logits
    wf_array top_ids, top_logprobs;  // (rows, top_logprobs)
    wf_array recent;                 // (rows, penalty_window), ending in `tokens`
  };
  wf_array arrays[5];
} wf_choice;

typedef struct wf_picks {
  size_t count, next;
  size_t *answers;
  int32_t *tokens, *top_ids;
  float *scores, *top_logprobs;
} wf_picks;

struct wf_generation {
  const wf_lm *lm;
  wf_lm_info info, draft_info;
  wf_generate_options options;  // with defaults filled in, and lists that live in `arena`
  wf_sampling sampling;
  wf_arena arena;

  wf_answer *answers;
  size_t answer_count, unfinished;
  wf_lm_cache *cache, *draft_cache;

  // Without a draft model: the choice that is being computed, retained; which token of the answers
  // it is; and the answer of each of its rows.
  wf_choice queued;
  int64_t position;
  size_t *rows, row_count;

  wf_picks picks;
  wf_generated token;
  wf_generation_statistics statistics;
  double first_token_time;
  bool started;
  wf_status status;
  char message[2048];
};

// Checks what the caller gave, and fills a zeroed generation with copies of it.
wf_status wf_generation_configure(wf_generation *generation, const wf_lm *lm,
                                  const wf_tokens *prompts, size_t count,
                                  const wf_generate_options *options);

// Makes the caches hold all of each prompt but its last token. It may read a lone prompt whole, and
// then queues the first choice. If the caller's progress function ends the generation, no answer is
// left unfinished.
wf_status wf_prefill(wf_generation *generation);

// Makes `*embeddings` what wf_lm_forward needs for `count` of a prompt's positions from `start`,
// or NULL. `done` is what the caller's progress function heard last; it may end the generation.
wf_status wf_gather_embeddings(wf_generation *generation, const wf_answer *answer, int64_t start,
                               int64_t count, int64_t done, wf_array *embeddings);

// Tells the caller that `done` tokens have been read, and ends the generation if it says so.
void wf_report_progress(wf_generation *generation, int64_t done);

// The last token of each of `count` answers, as if it had just been chosen.
wf_choice wf_choice_so_far(const wf_generation *generation, const wf_answer *answers, size_t count);

// Chooses the answers' token number `position` from `logits` (rows, vocabulary).
wf_choice wf_choose(const wf_generation *generation, wf_array logits, wf_array recent,
                    int64_t position);

// `recent`, which may be NULL, moved on by `tokens`.
wf_array wf_remember(wf_array recent, wf_array tokens);

// Starts computing a choice.
wf_status wf_choice_queue(const wf_choice *choice);

// Waits for a choice, and adds its rows to the picks, whose answers the caller sets.
wf_status wf_choice_read(wf_generation *generation, const wf_choice *choice);

void wf_choice_retain(const wf_choice *choice);
void wf_choice_release(wf_choice *choice);

// One round, without and with a draft model. The picks are empty before it.
wf_status wf_plain_round(wf_generation *generation);
wf_status wf_speculative_round(wf_generation *generation);

// Fills `draft_info`, and fails unless the draft model can stand in for the large one.
wf_status wf_check_draft(wf_generation *generation);

// `tokens` for the draft model, which may have fewer spare ids than the large one.
wf_array wf_fit_to_draft(const wf_generation *generation, wf_array tokens);
