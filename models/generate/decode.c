// A round without a draft model: one token for each answer. The next is queued on the lazy token
// before that is read, so the device does not wait for the host.
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "common/failure.h"
#include "generate/generation.h"

static bool goes_on(const wf_generation *g, size_t row) {
  const wf_answer *answer = &g->answers[g->rows[row]];
  return !answer->finish && g->position < answer->limit;
}

// Takes the rows whose answers need no token at this position out of the cache and `last`.
static wf_status drop_rows(wf_generation *g, wf_choice *last) {
  size_t count = 0;
  for (size_t row = 0; row < g->row_count; row++) count += goes_on(g, row);
  if (count == 0) g->row_count = 0;
  if (count == g->row_count) return WF_OK;

  int64_t *kept = malloc(count * sizeof *kept);
  if (!kept) return wf_out_of_memory("generate");
  for (size_t row = 0, next = 0; row < g->row_count; row++) {
    if (!goes_on(g, row)) continue;
    kept[next] = (int64_t)row;
    g->rows[next++] = g->rows[row];
  }
  g->row_count = count;
  wf_array indices = wf_from_data(kept, count, WF_INT64, WF_SHAPE((int64_t)count));
  last->tokens = wf_take(last->tokens, indices, .axis = WF_INT(0));
  if (last->recent) last->recent = wf_take(last->recent, indices, .axis = WF_INT(0));
  wf_status status = wf_lm_cache_select(g->cache, (wf_ints){kept, count});
  free(kept);
  return status;
}

// Makes `queued` the choice that follows `last`, unless no row goes on.
static wf_status build_next(wf_generation *g, wf_choice last) {
  WF_SCOPE;
  g->queued = (wf_choice){0};
  wf_status status = drop_rows(g, &last);
  if (status || !g->row_count) return status;
  wf_array logits =
      wf_lm_forward(g->lm, wf_expand_dims(last.tokens, WF_AXES(1)), .cache = g->cache);
  g->queued = wf_choose(g, wf_squeeze(logits, .axes = WF_AXES(1)), last.recent, g->position++);
  wf_choice_retain(&g->queued);
  return WF_OK;
}

static wf_status queue_next(wf_generation *g, wf_choice last) {
  wf_status status = build_next(g, last);
  return status || !g->row_count ? status : wf_choice_queue(&g->queued);
}

wf_status wf_plain_round(wf_generation *g) {
  WF_SCOPE;
  if (g->position == 0 && queue_next(g, wf_choice_so_far(g, g->answers, g->answer_count))) {
    return wf_last_status();
  }
  wf_choice ready = g->queued;
  memcpy(g->picks.answers, g->rows, g->row_count * sizeof *g->rows);
  wf_status status = queue_next(g, ready);
  if (!status) status = wf_choice_read(g, &ready);
  wf_choice_release(&ready);
  return status;
}
