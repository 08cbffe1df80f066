// A round without a draft model: one token for each answer. The next is queued on the lazy token
// before that is read, so the device does not wait for the host.
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "common/failure.h"
#include "generate/generation.h"

static bool goes_on(const wf_generation *generation, size_t row) {
  const wf_answer *answer = &generation->answers[generation->rows[row]];
  return !answer->finish && generation->position < answer->limit;
}

// Takes the rows whose answers need no token at this position out of the cache and `last`.
static wf_status drop_rows(wf_generation *generation, wf_choice *last) {
  size_t count = 0;
  for (size_t row = 0; row < generation->row_count; row++) count += goes_on(generation, row);
  if (count == 0) generation->row_count = 0;
  if (count == generation->row_count) return WF_OK;

  int64_t *kept = malloc(count * sizeof *kept);
  if (!kept) return wf_out_of_memory("generate");
  for (size_t row = 0, next = 0; row < generation->row_count; row++) {
    if (!goes_on(generation, row)) continue;
    kept[next] = (int64_t)row;
    generation->rows[next++] = generation->rows[row];
  }
  generation->row_count = count;
  wf_array indices = wf_from_data(kept, count, WF_INT64, WF_SHAPE((int64_t)count));
  last->tokens = wf_take(last->tokens, indices, .axis = WF_INT(0));
  if (last->recent) last->recent = wf_take(last->recent, indices, .axis = WF_INT(0));
  wf_status status = wf_lm_cache_select(generation->cache, (wf_ints){kept, count});
  free(kept);
  return status;
}

// Makes `queued` the choice that follows `last`, unless no row goes on.
static wf_status build_next(wf_generation *generation, wf_choice last) {
  WF_SCOPE;
  generation->queued = (wf_choice){0};
  wf_status status = drop_rows(generation, &last);
  if (status || !generation->row_count) return status;
  wf_array logits = wf_lm_forward(generation->lm, wf_expand_dims(last.tokens, WF_AXES(1)),
                                  .cache = generation->cache);
  generation->queued = wf_choose(generation, wf_squeeze(logits, .axes = WF_AXES(1)), last.recent,
                                 generation->position++);
  wf_choice_retain(&generation->queued);
  return WF_OK;
}

static wf_status queue_next(wf_generation *generation, wf_choice last) {
  wf_status status = build_next(generation, last);
  return status || !generation->row_count ? status : wf_choice_queue(&generation->queued);
}

wf_status wf_plain_round(wf_generation *generation) {
  WF_SCOPE;
  if (generation->position == 0 &&
      queue_next(generation,
                 wf_choice_so_far(generation, generation->answers, generation->answer_count))) {
    return wf_last_status();
  }
  wf_choice ready = generation->queued;
  memcpy(generation->picks.answers, generation->rows,
         generation->row_count * sizeof *generation->rows);
  wf_status status = queue_next(generation, ready);
  if (!status) status = wf_choice_read(generation, &ready);
  wf_choice_release(&ready);
  return status;
}
