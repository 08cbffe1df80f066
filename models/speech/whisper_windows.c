// Moving Whisper through a recording. Each window starts where the last whole phrase ended.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "common/failure.h"
#include "speech/whisper_decode.h"

static size_t history_room(const wf_whisper *whisper) {
  return (size_t)whisper->context_length / 2 - 1;
}

// Adds to the history, which keeps only its latest ids.
static wf_status remember(const wf_whisper *whisper, wf_id_list *history, const int32_t *ids,
                          size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (history->count == history_room(whisper)) {
      memmove(history->items, history->items + 1, --history->count * sizeof *ids);
    }
    if (!WF_PUSH(history, ids[i])) return wf_out_of_memory("transcribe");
  }
  return WF_OK;
}

static wf_status reset_history(const wf_whisper *whisper, wf_whisper_state *state) {
  state->history.count = 0;
  return remember(whisper, &state->history, state->prompt.ids, state->prompt.count);
}

static wf_status take_prompt(const wf_whisper *whisper, wf_whisper_state *state,
                             const char *prompt) {
  prompt = prompt ? prompt + strspn(prompt, " \t\r\n") : "";
  size_t length = strlen(prompt);
  while (length && strchr(" \t\r\n", prompt[length - 1])) length--;
  if (!length) return WF_OK;
  wf_text text = {0};
  wf_text_append(&text, " ", 1);
  wf_text_append(&text, prompt, length);
  wf_status status = text.failed ? wf_out_of_memory("transcribe")
                                 : wf_tokenize(whisper->tokenizer, text.data, &state->prompt,
                                               .no_special_tokens = true);
  wf_text_free(&text);
  if (status || state->prompt.count <= history_room(whisper)) {
    return status ?: reset_history(whisper, state);
  }
  return wf_fail(WF_VALUE_ERROR,
                 "[transcribe] the prompt has %zu tokens, and there is room for %zu",
                 state->prompt.count, history_room(whisper));
}

static wf_status take_language(wf_transcription *transcription,
                               const wf_transcribe_options *options) {
  const wf_whisper *whisper = transcription->speech->network;
  wf_whisper_state *state = transcription->state;
  const char *name = options->language ?: whisper->is_multilingual ? whisper->language : "en";
  state->language = name ? wf_whisper_find_language(transcription->speech, name) : -1;
  if (!whisper->is_multilingual && (state->language < 0 || options->translate)) {
    return wf_fail(WF_VALUE_ERROR, "[transcribe] this model only transcribes English");
  }
  if (!name) return WF_OK;
  if (state->language < 0) {
    return wf_fail(WF_VALUE_ERROR,
                   "[transcribe] the model knows no language '%.80s'; give a code such as fr, or "
                   "an English name",
                   name);
  }
  transcription->info.language = transcription->speech->info.languages[state->language];
  transcription->info.language_probability = 1;
  return WF_OK;
}

static wf_status take_temperatures(wf_whisper_state *state, const wf_transcribe_options *options) {
  static const double usual[] = {0, 0.2, 0.4, 0.6, 0.8, 1};
  const double *temperatures = options->temperature_count ? options->temperatures : usual;
  state->temperature_count = options->temperature_count ?: WF_COUNT_OF(usual);
  bool is_sound = temperatures && state->temperature_count <= WF_MOST_TEMPERATURES;
  for (size_t i = 0; is_sound && i < state->temperature_count; i++) {
    state->temperatures[i] = temperatures[i];
    is_sound = isfinite(temperatures[i]) && temperatures[i] >= 0;
  }
  if (is_sound) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[transcribe] it takes up to %d finite temperatures, none below 0",
                 WF_MOST_TEMPERATURES);
}

static double or_else(wf_optional_float given, double otherwise) {
  return given.is_set ? given.value : otherwise;
}

wf_status wf_whisper_start(wf_transcription *transcription, const wf_transcribe_options *options) {
  wf_whisper_state *state = transcription->state;
  state->translates = options->translate;
  state->has_timestamps = options->timestamps;
  state->conditions_on_previous = options->condition_on_previous;
  state->compression_threshold = or_else(options->compression_threshold, 2.4);
  state->logprob_threshold = or_else(options->logprob_threshold, -1);
  state->no_speech_threshold = or_else(options->no_speech_threshold, 0.6);
  state->seed = options->seed * 0x9E3779B97F4A7C15u;  // so that two seeds share no draws
  state->peak = -INFINITY;
  if (take_temperatures(state, options) || take_language(transcription, options) ||
      take_prompt(transcription->speech->network, state, options->prompt)) {
    return wf_last_status();
  }
  return wf_zlib_load(&state->zlib);
}

void wf_whisper_free_state(void *whisper_state) {
  wf_whisper_state *state = whisper_state;
  wf_tokens_free(&state->prompt);
  wf_whisper_memory_free(&state->memory);
  free(state->history.items);
  free(state->written.items);
  free(state->best.items);
}

// What the model hears at once. It has no frames if the recording is over.
typedef struct window {
  int64_t frame_count;
  wf_sound sound;
  wf_array log_mel;
} window;

// A short recording is padded with silence to the length of a window. Frames that reach past either
// end of a recording see its reflection.
static wf_status window_at(wf_transcription *transcription, int64_t frame, window *found) {
  const wf_whisper *whisper = transcription->speech->network;
  int64_t hop = whisper->hop, half = whisper->frame_length / 2, span = whisper->frame_count * hop;
  int64_t middle = frame * hop, first = wf_max64(middle - half, 0);
  wf_samples samples;
  *found = (window){0};
  if (wf_recording_get(&transcription->recording, first, middle + span + half - first, &samples)) {
    return wf_last_status();
  }
  int64_t end = first + samples.count;
  if (end - middle < hop) return WF_OK;
  found->sound = wf_sound_of(samples, transcription->speech->info.sample_rate);

  wf_array signal = wf_samples_array(samples);
  if (!((wf_whisper_state *)transcription->state)->is_long) {
    signal = wf_pad(signal, .after = WF_INTS(span - end));
    end = span;
  }
  found->frame_count = wf_min64((end - middle) / hop, whisper->frame_count);
  int64_t before = first - (middle - half);
  signal =
      wf_pad(signal, .before = WF_INTS(before), .after = WF_INTS(half), .mode = WF_PAD_REFLECT);
  signal = wf_narrow(signal, 0, 0, (found->frame_count - 1) * hop + 2 * half);
  found->log_mel = wf_whisper_log_mel(whisper, signal);
  return wf_check(found->log_mel);
}

static wf_status note_peak(wf_whisper_state *state, wf_array log_mel) {
  float peak;
  if (wf_read(wf_max(log_mel), &peak, 1, WF_FLOAT32)) return wf_last_status();
  state->peak = fmax(state->peak, peak);
  return WF_OK;
}

// The features' floor lies below the peak of the whole recording, so a long one is first read for
// that, which also finds any damage early. Of a pipe, the peak so far must do.
static wf_status begin(wf_transcription *transcription) {
  const wf_whisper *whisper = transcription->speech->network;
  wf_whisper_state *state = transcription->state;
  int64_t span = whisper->frame_count * whisper->hop;
  wf_samples samples;
  if (wf_recording_get(&transcription->recording, 0, span + 1, &samples)) return wf_last_status();
  state->has_begun = true;
  state->is_long = samples.count > span;
  state->has_timestamps |= state->is_long;
  if (!state->is_long || !transcription->recording.can_rewind) return WF_OK;
  for (int64_t frame = 0; !transcription->is_finished; frame += whisper->frame_count) {
    WF_SCOPE;
    window next;
    if (window_at(transcription, frame, &next)) return wf_last_status();
    if (!next.frame_count) break;
    if (note_peak(state, next.log_mel)) return wf_last_status();
    wf_transcription_report(transcription);
  }
  return wf_recording_rewind(&transcription->recording);
}

// The frames are counted from the window's first.
static wf_status add_phrase(wf_transcription *transcription, const int32_t *ids, size_t count,
                            int64_t first, int64_t last) {
  const wf_whisper *whisper = transcription->speech->network;
  wf_whisper_state *state = transcription->state;
  double rate = (double)transcription->speech->info.sample_rate;
  wf_segment segment = state->verdict;
  segment.start = (double)((state->frame + first) * whisper->hop) / rate;
  segment.end = (double)((state->frame + last) * whisper->hop) / rate;
  segment.ids = ids;
  segment.id_count = count;
  char *text = wf_whisper_spell(whisper, ids, count);
  if (!(segment.text = text)) return wf_last_status();
  wf_status status = wf_transcription_add(transcription, segment);
  free(text);
  if (status || !state->conditions_on_previous) return status;
  return remember(whisper, &state->history, ids, count);
}

// Two timestamps in a row part two phrases. A text that ends with a lone one, or has no such pair,
// covers its window. Otherwise its last phrase is unfinished, and `*frames` is cut to leave it out.
static wf_status add_phrases(wf_transcription *transcription, int64_t *frames) {
  const wf_whisper_state *state = transcription->state;
  const int32_t *ids = state->written.items;
  int64_t zero = ((const wf_whisper *)transcription->speech->network)->ids.first_time, latest = 0;
  size_t count = state->written.count, start = 0;
  for (size_t i = 1; state->has_timestamps && i < count; i++) {
    if (ids[i] < zero || ids[i - 1] >= zero) continue;
    latest = 2 * (ids[i] - zero);
    bool is_last = i + 1 == count;
    if (is_last ? !start : ids[i + 1] < zero) continue;
    if (add_phrase(transcription, ids + start, i + 1 - start, 2 * (ids[start] - zero), latest)) {
      return wf_last_status();
    }
    start = i + 1;
  }
  if (!start) return count ? add_phrase(transcription, ids, count, 0, latest ?: *frames) : WF_OK;
  if (start < count) *frames = wf_min64(2 * (ids[start - 1] - zero), *frames);
  return WF_OK;
}

wf_status wf_whisper_advance(wf_transcription *transcription) {
  const wf_whisper *whisper = transcription->speech->network;
  wf_whisper_state *state = transcription->state;
  if (!state->has_begun) return begin(transcription);
  window next;
  if (window_at(transcription, state->frame, &next)) return wf_last_status();
  if (!next.frame_count) {
    transcription->is_finished = true;
    transcription->heard = transcription->recording.length;
    return WF_OK;
  }
  if (next.sound != WF_SOUND_SILENT) {
    if (WF_EVAL(next.log_mel) || note_peak(state, next.log_mel)) return wf_last_status();
    wf_array features = wf_whisper_features(whisper, next.log_mel, wf_weak_float(state->peak));
    if (WF_EVAL(features) || wf_whisper_listen(whisper, features, &state->memory) ||
        wf_whisper_decode_window(transcription, next.sound) ||
        add_phrases(transcription, &next.frame_count)) {
      return wf_last_status();
    }
    // A text that took a high temperature is a poor guide to the next.
    if (state->verdict.temperature >= 0.5 && reset_history(whisper, state)) return wf_last_status();
  }
  state->frame += next.frame_count;
  transcription->heard = state->frame * whisper->hop;
  return WF_OK;
}
