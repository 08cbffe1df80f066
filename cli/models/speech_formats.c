// The forms of a transcript.
#include "speech_formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "../output.h"

static const char SPACES[] = " \t\r\n";

static const struct {
  const char *name, *opening;
} formats[] = {[PLAIN_TEXT] = {"text", ""},
               [SUBRIP] = {"srt", ""},
               [WEBVTT] = {"vtt", "WEBVTT\n\n"},
               [JSON_OBJECT] = {"json", "{\"segments\":["}};

transcript_format format_named(const char *name) {
  transcript_format format = JSON_OBJECT;
  while (format != PLAIN_TEXT && strcasecmp(name, formats[format].name) != 0) format--;
  return format;
}

// Moves `*text` past the spaces at its start, and gives its length without those at its end.
static size_t trim(const char **text) {
  *text += strspn(*text, SPACES);
  size_t length = strlen(*text);
  while (length && strchr(SPACES, (*text)[length - 1])) length--;
  return length;
}

// What stands for the character at `at`, or NULL for itself. A line break or an arrow would end a
// cue, and WebVTT has markup.
static const char *escape_of(transcript_format format, const char *at) {
  if (*at == '\n' || *at == '\r') return " ";
  if (format == SUBRIP) return strncmp(at, "-->", 3) == 0 ? "- " : NULL;
  if (format != WEBVTT) return NULL;
  return *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : NULL;
}

static void print_line(transcript_format format, const char *text) {
  size_t length = trim(&text), start = 0;
  for (size_t i = 0; i < length; i++) {
    const char *escape = escape_of(format, text + i);
    if (!escape) continue;
    print_prose(text + start, i - start);
    fputs(escape, stdout);
    start = i + 1;
  }
  print_prose(text + start, length - start);
  putchar('\n');
}

static void print_time(double seconds, char point) {
  long long time = llround(seconds * 1000);
  printf("%02lld:%02lld:%02lld%c%03lld", time / 3600000, time / 60000 % 60, time / 1000 % 60, point,
         time % 1000);
}

static void print_cue(const transcript *printer, const wf_segment *segment) {
  char point = printer->format == SUBRIP ? ',' : '.';
  if (printer->format == SUBRIP) printf("%zu\n", printer->count);
  print_time(segment->start, point);
  fputs(" --> ", stdout);
  print_time(segment->end, point);
  putchar('\n');
  print_line(printer->format, segment->text);
  putchar('\n');
}

static void print_json_text(const char *text) {
  size_t length = trim(&text);
  fputs("\"text\":", stdout);
  print_json_bytes(text, length);
}

// Leaves the object open.
static void print_json_span(bool is_first, double start, double end, const char *text) {
  printf("%s{\"start\":%.3f,\"end\":%.3f,", is_first ? "" : ",", start, end);
  print_json_text(text);
}

static void print_json_segment(const transcript *printer, const wf_segment *segment) {
  print_json_span(printer->count == 1, segment->start, segment->end, segment->text);
  if (segment->word_count) {
    fputs(",\"words\":[", stdout);
    for (size_t i = 0; i < segment->word_count; i++) {
      const wf_timed_word *word = &segment->words[i];
      print_json_span(i == 0, word->start, word->end, word->text);
      putchar('}');
    }
    putchar(']');
  }
  if (segment->id_count) {
    fputs(",\"ids\":[", stdout);
    for (size_t i = 0; i < segment->id_count; i++) printf(i ? ",%d" : "%d", (int)segment->ids[i]);
    printf(
        "],\"temperature\":%g,\"mean_logprob\":%.6g,\"compression_ratio\":%.6g,"
        "\"no_speech_probability\":%.6g",
        segment->temperature, segment->mean_logprob, segment->compression_ratio,
        segment->no_speech_probability);
  }
  putchar('}');
}

static wf_status keep_text(buffer *all, const char *text) {
  if (!all->file) all->file = open_memstream(&all->bytes, &all->length);
  if (all->file && fputs(text, all->file) >= 0 && fflush(all->file) == 0) return WF_OK;
  return fail_for_memory();
}

wf_status print_segment(transcript *printer, const wf_segment *segment) {
  if (printer->count++ == 0) fputs(formats[printer->format].opening, stdout);
  switch (printer->format) {
  case PLAIN_TEXT: print_line(printer->format, segment->text); return WF_OK;
  case JSON_OBJECT:
    print_json_segment(printer, segment);
    return keep_text(&printer->text, segment->text);
  default: print_cue(printer, segment); return WF_OK;
  }
}

void finish_transcript(transcript *printer, const wf_transcription_info *info) {
  if (printer->count == 0) fputs(formats[printer->format].opening, stdout);
  if (printer->format != JSON_OBJECT) return;
  fputs("],", stdout);
  print_json_text(printer->text.bytes ?: "");
  printf(",\"seconds\":%.3f,\"language\":", info->seconds);
  print_json_string(info->language);
  printf(info->language ? ",\"language_probability\":%.6g}\n" : ",\"language_probability\":null}\n",
         info->language_probability);
}

void free_transcript(transcript *printer) {
  if (printer->text.file) fclose(printer->text.file);
  free(printer->text.bytes);
}
