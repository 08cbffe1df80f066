// Decoding one window: its language, the rules for timestamps, and when to try again.
#include "speech/whisper_decode.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/failure.h"

char *wf_whisper_spell(const wf_whisper *whisper, const int32_t *ids, size_t count) {
  int32_t *text = malloc((count + 1) * sizeof *text);
  if (!text) {
    wf_out_of_memory("transcribe");
    return NULL;
  }
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (ids[i] < whisper->ids.end) text[kept++] = ids[i];
  }
  char *spelled = wf_detokenize(whisper->tokenizer, text, kept);
  free(text);
  return spelled;
}

// How many times smaller zlib makes a text, which is large for one that repeats itself.
static wf_status compression_ratio(const wf_zlib *zlib, const char *text, double *ratio) {
  enum { USUAL_LEVEL = -1, DEFLATED = 8, WINDOW_BITS = 15, MEMORY_LEVEL = 8, FINISH = 4 };
  wf_zlib_stream stream = {.next_in = (const uint8_t *)text,
                           .available_in = (unsigned)strlen(text)};
  if (zlib->start_deflate(&stream, USUAL_LEVEL, DEFLATED, WINDOW_BITS, MEMORY_LEVEL, 0,
                          WF_ZLIB_VERSION, sizeof stream) != WF_ZLIB_OK) {
    return wf_out_of_memory("transcribe");
  }
  uint8_t ignored[1024];
  do {
    stream.next_out = ignored;
    stream.available_out = sizeof ignored;
  } while (zlib->deflate(&stream, FINISH) == WF_ZLIB_OK);
  *ratio = (double)stream.total_in / (double)stream.total_out;
  zlib->end_deflate(&stream);
  return WF_OK;
}

// The ids that may come next: those from `first_text` that are no timestamps, and the timestamps
// from `first_time` to `last_time`.
typedef struct allowance {
  int32_t first_text, first_time, last_time;
} allowance;

// A text opens with an early timestamp. Each phrase lies between two, and they never go back.
static allowance next_allowance(const wf_whisper_ids *ids, const wf_id_list *written) {
  size_t count = written->count, timed = count;
  if (count == 0) return (allowance){ids->first_time, ids->first_time, ids->latest_opening_time};
  while (timed > 1 && written->items[timed - 1] < ids->first_time) timed--;
  int32_t latest = written->items[timed - 1];
  if (timed < count) return (allowance){0, latest + 1, INT32_MAX};
  bool opens_phrase = count == 1 || written->items[count - 2] >= ids->first_time;
  return opens_phrase ? (allowance){0, INT32_MAX, 0} : (allowance){ids->end, latest, INT32_MAX};
}

// A timestamp also comes whenever they are together likelier than any other token.
static wf_array with_timestamp_rules(const wf_whisper_ids *ids, allowance allowed,
                                     wf_array scores) {
  int64_t size = wf_dim(scores, 1);
  wf_array id = wf_arange(0, (double)size, 1, WF_INT32);
  wf_array is_text =
      wf_logical_and(wf_greater_equal(id, allowed.first_text), wf_less(id, ids->no_timestamps));
  wf_array is_time = wf_logical_and(wf_greater_equal(id, allowed.first_time),
                                    wf_less_equal(id, allowed.last_time));
  scores = wf_where(wf_logical_or(is_text, is_time), scores, -INFINITY);
  wf_array times = wf_logsumexp(wf_narrow(scores, 1, ids->first_time, size - ids->first_time));
  wf_array is_due = wf_greater(times, wf_max(wf_narrow(scores, 1, 0, ids->first_time)));
  return wf_where(wf_logical_and(is_due, wf_less(id, ids->first_time)), -INFINITY, scores);
}

// Reads `ids`, and gives the next token and its log-probability, as two floats. Its scope closes
// before their eval, so that the memory is updated in place.
static wf_array choose(const wf_whisper *whisper, wf_whisper_state *state, const int32_t *ids,
                       size_t count) {
  WF_SCOPE;
  wf_array scores = wf_add(wf_whisper_read(whisper, &state->memory, ids, count),
                           state->written.count ? whisper->bans : whisper->opening_bans);
  if (wf_failed(scores)) return wf_escape(scores);
  if (state->has_timestamps) {
    allowance allowed = next_allowance(&whisper->ids, &state->written);
    scores = with_timestamp_rules(&whisper->ids, allowed, scores);
  }
  double temperature = state->verdict.temperature;
  wf_array token =
      wf_sample(scores, WF_SAMPLING(.temperature = WF_FLOAT(temperature), .top_k = WF_INT(50)),
                .key = temperature > 0 ? wf_random_key(state->seed++) : NULL);
  wf_array logprob = wf_sub(wf_take(scores, token), wf_logsumexp(scores));
  return wf_escape(wf_concatenate(WF_ARRAYS(wf_astype(token, WF_FLOAT32), logprob), 0));
}

// Reads `task`, and then writes until the end token or the end of the context.
static wf_status write_text(const wf_whisper *whisper, wf_whisper_state *state, const int32_t *task,
                            size_t count) {
  double sum = 0, steps = 0;
  state->written.count = 0;
  for (int32_t id; state->memory.length + (int64_t)count < whisper->context_length; count = 1) {
    WF_SCOPE;
    float choice[2];
    if (wf_read(choose(whisper, state, task, count), choice, 2, WF_FLOAT32)) {
      return wf_last_status();
    }
    if (isnan(choice[1])) {
      return wf_fail(WF_VALUE_ERROR, "[transcribe] the logits are not finite; try float32");
    }
    sum += choice[1];
    steps++;
    if ((id = (int32_t)choice[0]) == whisper->ids.end) break;
    if (!WF_PUSH(&state->written, id)) return wf_out_of_memory("transcribe");
    task = &state->written.items[state->written.count - 1];
  }
  state->verdict.mean_logprob = sum / steps;
  char *text = wf_whisper_spell(whisper, state->written.items, state->written.count);
  if (!text) return wf_last_status();
  wf_status status = compression_ratio(&state->zlib, text, &state->verdict.compression_ratio);
  free(text);
  return status;
}

// What follows the start token alone is a language.
static wf_status detect_language(wf_transcription *transcription, int64_t *language,
                                 double *probability) {
  const wf_whisper *whisper = transcription->speech->network;
  wf_whisper_memory *memory = &((wf_whisper_state *)transcription->state)->memory;
  WF_SCOPE;
  wf_array logits =
      wf_narrow(wf_whisper_read(whisper, memory, &whisper->ids.start, 1), 1,
                whisper->ids.first_language, (int64_t)transcription->speech->info.language_count);
  memory->length = 0;
  wf_array best = wf_argmax(logits), share = wf_exp(wf_sub(wf_max(logits), wf_logsumexp(logits)));
  if (WF_EVAL(best, share) || wf_read(share, probability, 1, WF_FLOAT64)) return wf_last_status();
  return wf_item_int64(best, language);
}

// Reads the history and the start token, after which the model says if there is no speech.
static wf_status read_opening(const wf_whisper *whisper, wf_whisper_state *state) {
  wf_id_list *ids = &state->written;
  size_t count = state->history.count;
  if (!WF_RESERVE(ids, count + 2)) return wf_out_of_memory("transcribe");
  ids->count = 0;
  if (count) ids->items[ids->count++] = whisper->ids.previous;
  for (size_t i = 0; i < count; i++) ids->items[ids->count++] = state->history.items[i];
  ids->items[ids->count++] = whisper->ids.start;
  WF_SCOPE;
  wf_array logits = wf_whisper_read(whisper, &state->memory, ids->items, ids->count);
  ids->count = 0;
  wf_array logprob = wf_sub(wf_narrow(logits, 1, whisper->ids.no_speech, 1), wf_logsumexp(logits));
  return wf_read(wf_exp(logprob), &state->verdict.no_speech_probability, 1, WF_FLOAT64);
}

// Gives how many ids say what to do. They follow the start token, which is read again, as there may
// be no others.
static size_t spell_task(const wf_whisper *whisper, const wf_whisper_state *state, int64_t language,
                         int32_t task[4]) {
  const wf_whisper_ids *ids = &whisper->ids;
  size_t count = 0;
  task[count++] = ids->start;
  if (whisper->is_multilingual) {
    task[count++] = ids->first_language + (int32_t)language;
    task[count++] = state->translates ? ids->translate : ids->transcribe;
  }
  if (!state->has_timestamps) task[count++] = ids->no_timestamps;
  return count;
}

// One that does not repeat itself is better than one that does, and then the likelier is.
static bool is_better(const wf_whisper_state *state, const wf_segment *a, const wf_segment *b) {
  bool repeats = a->compression_ratio > state->compression_threshold;
  if (repeats != (b->compression_ratio > state->compression_threshold)) return !repeats;
  return a->mean_logprob > b->mean_logprob;
}

static void swap_with_best(wf_whisper_state *state, wf_segment *best) {
  wf_id_list ids = state->written;
  state->written = state->best;
  state->best = ids;
  wf_segment verdict = state->verdict;
  state->verdict = *best;
  *best = verdict;
}

// Leaves the first text that is good enough, or else the best. Of a window that `is_doubted` to
// hold speech, an unlikely text is invented.
static wf_status write_best_text(const wf_whisper *whisper, wf_whisper_state *state,
                                 int64_t language, bool is_doubted) {
  int32_t task[4];
  size_t count = spell_task(whisper, state, language, task);
  int64_t opening = state->memory.length - 1;
  wf_segment best = state->verdict;
  for (size_t i = 0; i < state->temperature_count; i++) {
    state->memory.length = opening;
    state->verdict.temperature = state->temperatures[i];
    if (write_text(whisper, state, task, count)) return wf_last_status();
    bool is_unsure = state->verdict.mean_logprob < state->logprob_threshold;
    if (is_unsure && is_doubted) {
      state->written.count = 0;
      return WF_OK;
    }
    if (!is_unsure && state->verdict.compression_ratio <= state->compression_threshold) {
      return WF_OK;
    }
    if (i == 0 || is_better(state, &state->verdict, &best)) swap_with_best(state, &best);
  }
  swap_with_best(state, &best);
  return WF_OK;
}

wf_status wf_whisper_decode_window(wf_transcription *transcription, wf_sound sound) {
  const wf_whisper *whisper = transcription->speech->network;
  wf_whisper_state *state = transcription->state;
  int64_t language = state->language;
  double probability = transcription->info.language_probability;
  if ((language < 0 && detect_language(transcription, &language, &probability)) ||
      read_opening(whisper, state)) {
    return wf_last_status();
  }
  bool is_doubted = state->verdict.no_speech_probability > state->no_speech_threshold;
  if (is_doubted && sound == WF_SOUND_STEADY) return WF_OK;
  if (write_best_text(whisper, state, language, is_doubted)) return wf_last_status();
  if (!state->written.count) return WF_OK;
  state->language = language;
  transcription->info.language = transcription->speech->info.languages[language];
  transcription->info.language_probability = probability;
  return WF_OK;
}
