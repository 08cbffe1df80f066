// Printing a transcript, a segment at a time, as text, SubRip, WebVTT or JSON.
#pragma once

#include "record.h"

typedef enum transcript_format { PLAIN_TEXT, SUBRIP, WEBVTT, JSON_OBJECT } transcript_format;

// For "text", "srt", "vtt" or "json".
transcript_format format_named(const char *name);

// Starts with only its format set, and must then stay where it is.
typedef struct transcript {
  transcript_format format;
  size_t count;  // of the segments so far
  buffer text;   // all of them, for JSON
} transcript;

wf_status print_segment(transcript *printer, const wf_segment *segment);
void finish_transcript(transcript *printer, const wf_transcription_info *info);
void free_transcript(transcript *printer);
