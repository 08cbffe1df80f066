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
  wf_transcription *transcription = calloc(1, sizeof *transcription);
  if (transcription && (transcription->state = calloc(1, speech->architecture->state_size))) {
    transcription->speech = speech;
    return transcription;
  }
  free(transcription);
  wf_out_of_memory("transcribe");
  return NULL;
}

// `opened` is how opening its recording went.
static wf_transcription *started(wf_transcription *transcription, wf_status opened,
                                 const wf_transcribe_options *options) {
  transcription->progress = options->progress;
  transcription->context = options->context;
  if (!opened && !transcription->speech->architecture->start(transcription, options)) {
    return transcription;
  }
  wf_transcription_free(transcription);
  return NULL;
}

wf_transcription *(wf_transcribe)(const wf_speech *speech, const char *path,
                                  const wf_transcribe_options *options) {
  wf_transcribe_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_transcription *transcription = new_transcription(speech);
  if (!transcription) return NULL;
  int64_t rate = speech->info.sample_rate;
  return started(transcription,
                 wf_recording_open(&transcription->recording, path, rate, given.allow_cut), &given);
}

wf_transcription *(wf_transcribe_samples)(const wf_speech *speech, wf_array audio,
                                          int64_t sample_rate,
                                          const wf_transcribe_options *options) {
  wf_transcribe_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_transcription *transcription = new_transcription(speech);
  if (!transcription) return NULL;
  int64_t rate = speech->info.sample_rate;
  return started(transcription,
                 wf_recording_wrap(&transcription->recording, audio, sample_rate, rate), &given);
}

void wf_transcription_free(wf_transcription *transcription) {
  if (!transcription) return;
  transcription->speech->architecture->free_state(transcription->state);
  free(transcription->state);
  wf_recording_free(&transcription->recording);
  free(transcription->segments.items);
  wf_arena_free(&transcription->arena);
  free(transcription);
}

static double seconds_in(const wf_transcription *transcription, int64_t samples) {
  return (double)samples / (double)transcription->speech->info.sample_rate;
}

wf_status wf_transcription_add(wf_transcription *transcription, wf_segment segment) {
  if (!segment.text[strspn(segment.text, " \t\r\n")]) return WF_OK;
  if (transcription->recording.has_ended) {
    segment.end = fmin(segment.end, seconds_in(transcription, transcription->recording.length));
  }
  segment.start = fmin(segment.start, segment.end);
  segment.text = wf_arena_copy(&transcription->arena, segment.text, strlen(segment.text) + 1);
  if (segment.id_count) {
    segment.ids =
        wf_arena_copy(&transcription->arena, segment.ids, segment.id_count * sizeof *segment.ids);
  }
  if (segment.text && (segment.ids || !segment.id_count) &&
      WF_PUSH(&transcription->segments, segment)) {
    return WF_OK;
  }
  return wf_out_of_memory("transcribe");
}

void wf_transcription_report(wf_transcription *transcription) {
  int64_t length = transcription->recording.length;
  if (transcription->recording.has_ended && transcription->heard > length) {
    transcription->heard = length;
  }
  transcription->info.seconds = seconds_in(transcription, transcription->heard);
  double total = length >= transcription->heard ? seconds_in(transcription, length) : 0;
  if (transcription->progress &&
      !transcription->progress(transcription->info.seconds, total, transcription->context))
    transcription->is_finished = true;
}

const wf_segment *wf_transcription_next(wf_transcription *transcription) {
  if (!transcription) return NULL;
  while (transcription->given == transcription->segments.count && !transcription->is_finished) {
    transcription->given = transcription->segments.count = 0;
    wf_arena_free(&transcription->arena);
    WF_SCOPE;
    if (wf_problem_check(&transcription->problem,
                         transcription->speech->architecture->advance(transcription))) {
      transcription->is_finished = true;
      transcription->segments.count = 0;
    } else {
      wf_transcription_report(transcription);
    }
  }
  return transcription->given < transcription->segments.count
             ? &transcription->segments.items[transcription->given++]
             : NULL;
}

wf_status wf_transcription_status(const wf_transcription *transcription) {
  return transcription ? wf_problem_raise(&transcription->problem)
                       : wf_missing("transcription_status", "transcription");
}

wf_status wf_transcription_get_info(const wf_transcription *transcription,
                                    wf_transcription_info *info) {
  if (!transcription) return wf_missing("transcription_get_info", "transcription");
  wf_copy_result(info, &transcription->info, sizeof transcription->info);
  return WF_OK;
}
