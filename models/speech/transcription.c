// Starting a transcription, and handing out its segments.
#include "speech/transcription.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/result.h"
#include "common/failure.h"

static wf_transcription *new_transcription(const wf_speech *speech) {
  if (!speech) {
    wf_missing("transcribe", "model");
    return NULL;
  }
  wf_transcription *t = calloc(1, sizeof *t);
  if (t && (t->state = calloc(1, speech->architecture->state_size))) {
    t->speech = speech;
    return t;
  }
  free(t);
  wf_out_of_memory("transcribe");
  return NULL;
}

// `opened` is how opening its recording went.
static wf_transcription *started(wf_transcription *t, wf_status opened,
                                 const wf_transcribe_options *options) {
  t->progress = options->progress;
  t->context = options->context;
  if (!opened && !t->speech->architecture->start(t, options)) return t;
  wf_transcription_free(t);
  return NULL;
}

wf_transcription *(wf_transcribe)(const wf_speech *speech, const char *path,
                                  const wf_transcribe_options *options) {
  wf_transcribe_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_transcription *t = new_transcription(speech);
  if (!t) return NULL;
  int64_t rate = speech->info.sample_rate;
  return started(t, wf_recording_open(&t->recording, path, rate, given.allow_cut), &given);
}

wf_transcription *(wf_transcribe_samples)(const wf_speech *speech, wf_array audio,
                                          int64_t sample_rate,
                                          const wf_transcribe_options *options) {
  wf_transcribe_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_transcription *t = new_transcription(speech);
  if (!t) return NULL;
  int64_t rate = speech->info.sample_rate;
  return started(t, wf_recording_wrap(&t->recording, audio, sample_rate, rate), &given);
}

void wf_transcription_free(wf_transcription *t) {
  if (!t) return;
  t->speech->architecture->free_state(t->state);
  free(t->state);
  wf_recording_free(&t->recording);
  free(t->segments.items);
  wf_arena_free(&t->arena);
  free(t);
}

static double seconds_in(const wf_transcription *t, int64_t samples) {
  return (double)samples / (double)t->speech->info.sample_rate;
}

wf_status wf_transcription_add(wf_transcription *t, wf_segment segment) {
  if (!segment.text[strspn(segment.text, " \t\r\n")]) return WF_OK;
  if (t->recording.has_ended) segment.end = fmin(segment.end, seconds_in(t, t->recording.length));
  segment.start = fmin(segment.start, segment.end);
  segment.text = wf_arena_copy(&t->arena, segment.text, strlen(segment.text) + 1);
  if (segment.id_count) {
    segment.ids = wf_arena_copy(&t->arena, segment.ids, segment.id_count * sizeof *segment.ids);
  }
  if (segment.text && (segment.ids || !segment.id_count) && WF_PUSH(&t->segments, segment)) {
    return WF_OK;
  }
  return wf_out_of_memory("transcribe");
}

void wf_transcription_report(wf_transcription *t) {
  int64_t length = t->recording.length;
  if (t->recording.has_ended && t->heard > length) t->heard = length;
  t->info.seconds = seconds_in(t, t->heard);
  double total = length >= t->heard ? seconds_in(t, length) : 0;
  if (t->progress && !t->progress(t->info.seconds, total, t->context)) t->is_finished = true;
}

const wf_segment *wf_transcription_next(wf_transcription *t) {
  if (!t) return NULL;
  while (t->given == t->segments.count && !t->is_finished) {
    t->given = t->segments.count = 0;
    wf_arena_free(&t->arena);
    WF_SCOPE;
    if (wf_problem_check(&t->problem, t->speech->architecture->advance(t))) {
      t->is_finished = true;
      t->segments.count = 0;
    } else {
      wf_transcription_report(t);
    }
  }
  return t->given < t->segments.count ? &t->segments.items[t->given++] : NULL;
}

wf_status wf_transcription_status(const wf_transcription *t) {
  return t ? wf_problem_raise(&t->problem) : wf_missing("transcription_status", "transcription");
}

wf_status wf_transcription_get_info(const wf_transcription *t, wf_transcription_info *info) {
  if (!t) return wf_missing("transcription_get_info", "transcription");
  wf_copy_result(info, &t->info, sizeof t->info);
  return WF_OK;
}
