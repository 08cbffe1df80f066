// A transcription: a recording, how far it has been heard, and the segments that wait to be given.
#pragma once

#include "speech/model.h"
#include "speech/recording.h"

struct wf_transcription {
  const wf_speech *speech;
  void *state;  // the architecture's
  wf_transcribe_progress progress;
  void *context;

  wf_recording recording;
  int64_t heard;  // samples
  bool is_finished;
  wf_transcription_info info;
  wf_problem problem;

  WF_VECTOR(wf_segment) segments;
  size_t given;
  wf_arena arena;  // what those point to
};

// Queues a copy of `segment`, with its times cut to the recording, unless its text is blank.
wf_status wf_transcription_add(wf_transcription *transcription, wf_segment segment);

// Tells the caller how far it is, and finishes it if the caller says so.
void wf_transcription_report(wf_transcription *transcription);
