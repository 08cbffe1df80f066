// The members of a tokenizer's JSON objects.
#include "text/reader.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/config.h"

void wf_reader_refuse(wf_tokenizer_reader *reader, wf_status kind, const char *format, ...) {
  if (reader->status) return;
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  reader->status = wf_fail(kind, "%s", message);
}

bool wf_reader_allocated(wf_tokenizer_reader *reader, bool succeeded) {
  if (!reader->status) reader->status = wf_tokenizer_allocated(succeeded);
  return !reader->status;
}

const wf_json *wf_optional_member(wf_tokenizer_reader *reader, const wf_json *object,
                                  const char *key, wf_json_kind kind) {
  // A key may be a token such as "<|end|>", which a setting's would read as three spellings.
  const wf_json *member = wf_json_get(object, key);
  if (member && member->kind == kind) return reader->status ? NULL : member;
  wf_problem problem = {0};
  member = wf_config_typed(&(wf_config){object, NULL, &problem}, key, kind);
  if (problem.status) wf_reader_refuse(reader, WF_IO_ERROR, "%s", problem.message);
  return reader->status ? NULL : member;
}

const wf_json *wf_needed_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                                wf_json_kind kind) {
  static const wf_json empty = {.string = ""};
  const wf_json *member = wf_optional_member(reader, object, key, kind);
  if (!member) wf_reader_refuse(reader, WF_IO_ERROR, "\"%s\" is missing", key);
  return member ? member : &empty;
}

bool wf_flag_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                    bool fallback) {
  const wf_json *member = wf_optional_member(reader, object, key, WF_JSON_BOOL);
  return member ? member->boolean : fallback;
}

int64_t wf_count_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                        int64_t fallback) {
  const wf_json *member = wf_optional_member(reader, object, key, WF_JSON_INTEGER);
  if (member && member->integer < 0)
    wf_reader_refuse(reader, WF_IO_ERROR, "\"%s\" is negative", key);
  return member && !reader->status ? member->integer : fallback;
}

wf_chars wf_text_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                        const char *fallback) {
  const wf_json *member = fallback ? wf_optional_member(reader, object, key, WF_JSON_STRING)
                                   : wf_needed_member(reader, object, key, WF_JSON_STRING);
  if (!member) return wf_chars_of(fallback ? fallback : "");
  const char *copy = wf_tokenizer_keep(reader->tokenizer, wf_chars_of_json(member));
  return wf_reader_allocated(reader, copy) ? (wf_chars){copy, member->count} : WF_CHARS("");
}
