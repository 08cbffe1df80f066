// The arrays that one step of a generation computes from logits, and their way to the host.
#include <math.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "base/util.h"
#include "generate/generation.h"
#include "generate/sample.h"

// The last `count` tokens of each answer, padded in front with -1.
static wf_array last_tokens(const wf_answer *answers, size_t rows, size_t count) {
  int32_t *ids = malloc(rows * count * sizeof *ids);
  if (!ids) return wf_error_array(WF_MEMORY_ERROR, "[generate] out of memory");
  for (size_t row = 0; row < rows; row++) {
    size_t length = answers[row].tokens.count;
    for (size_t back = 1; back <= count; back++) {
      ids[(row + 1) * count - back] =
          back <= length ? answers[row].tokens.items[length - back] : -1;
    }
  }
  return wf_wrap_data(ids, rows * count, WF_INT32, WF_SHAPE((int64_t)rows, (int64_t)count), free,
                      ids);
}

wf_choice wf_choice_so_far(const wf_generation *generation, const wf_answer *answers,
                           size_t count) {
  wf_choice choice = {.tokens = wf_flatten(last_tokens(answers, count, 1))};
  if (wf_has_penalties(&generation->sampling)) {
    choice.recent = last_tokens(answers, count, (size_t)generation->sampling.penalty_window);
  }
  return choice;
}

wf_array wf_remember(wf_array recent, wf_array tokens) {
  if (!recent) return NULL;
  wf_array kept = wf_slice(recent, .start = WF_INTS(1), .axes = WF_AXES(1));
  return wf_concatenate(WF_ARRAYS(kept, wf_expand_dims(tokens, WF_AXES(1))), 1);
}

// A key depends only on the seed and the position, so a draft model changes no draw, and its own
// draws tend to agree with the large model's.
static wf_array key_at(const wf_generation *generation, int64_t position) {
  if (generation->sampling.temperature.value == 0) return NULL;
  return wf_random_key((uint64_t)generation->options.seed.value * 0x9e3779b97f4a7c15 +
                       (uint64_t)position);
}

wf_choice wf_choose(const wf_generation *generation, wf_array logits, wf_array recent,
                    int64_t position) {
  wf_choice choice = {0};
  choice.tokens = wf_sample(logits, &generation->sampling, .recent = recent,
                            .key = key_at(generation, position));
  choice.recent = wf_remember(recent, choice.tokens);

  wf_array scores = wf_astype(logits, WF_FLOAT32);
  if (generation->options.logprobs) scores = wf_log_softmax(scores, .axes = WF_AXES(1));
  choice.scores = wf_take_along_axis(scores, wf_expand_dims(choice.tokens, WF_AXES(1)), 1);
  if (generation->options.top_logprobs) {
    wf_array rising = wf_argtopk(scores, generation->options.top_logprobs);
    choice.top_ids = wf_astype(wf_flip(rising, .axes = WF_AXES(1)), WF_INT32);
    choice.top_logprobs = wf_take_along_axis(scores, choice.top_ids, 1);
  }
  return choice;
}

wf_status wf_choice_queue(const wf_choice *choice) {
  wf_array present[WF_COUNT_OF(choice->arrays)];
  size_t count = 0;
  for (size_t i = 0; i < WF_COUNT_OF(choice->arrays); i++) {
    if (choice->arrays[i]) present[count++] = choice->arrays[i];
  }
  return wf_async_eval(present, count);
}

wf_status wf_choice_read(wf_generation *generation, const wf_choice *choice) {
  wf_picks *picks = &generation->picks;
  size_t first = picks->count, rows = (size_t)wf_size(choice->tokens);
  size_t top = (size_t)generation->options.top_logprobs;
  if (wf_read(choice->tokens, picks->tokens + first, rows, WF_INT32) ||
      wf_read(choice->scores, picks->scores + first, rows, WF_FLOAT32) ||
      (top && wf_read(choice->top_ids, picks->top_ids + first * top, rows * top, WF_INT32)) ||
      (top &&
       wf_read(choice->top_logprobs, picks->top_logprobs + first * top, rows * top, WF_FLOAT32))) {
    return wf_last_status();
  }
  for (size_t row = 0; row < rows; row++) {
    if (!isnan(picks->scores[first + row])) continue;
    return wf_fail(WF_VALUE_ERROR,
                   "[generate] the model's logits are NaN: its weights are damaged, "
                   "or it overflows and needs bfloat16 or float32 as its dtype");
  }
  picks->count += rows;
  return WF_OK;
}

void wf_choice_retain(const wf_choice *choice) {
  for (size_t i = 0; i < WF_COUNT_OF(choice->arrays); i++) {
    if (choice->arrays[i]) wf_retain(choice->arrays[i]);
  }
}

void wf_choice_release(wf_choice *choice) {
  for (size_t i = 0; i < WF_COUNT_OF(choice->arrays); i++) wf_release(choice->arrays[i]);
  *choice = (wf_choice){0};
}
