// A growing string.
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/vector.h"

static bool make_room(wf_text *text, size_t length) {
  if (!text->failed && !wf_grow(&text->data, &text->capacity, text->length + length + 1, 1)) {
    text->failed = true;
  }
  return !text->failed;
}

void wf_text_append(wf_text *text, const void *bytes, size_t length) {
  if (!make_room(text, length)) return;
  if (length) memcpy(text->data + text->length, bytes, length);
  text->length += length;
  text->data[text->length] = '\0';
}

void wf_text_printf(wf_text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length < 0) text->failed = true;
  if (!make_room(text, (size_t)length)) return;
  va_start(arguments, format);
  text->length += (size_t)vsnprintf(text->data + text->length, length + 1, format, arguments);
  va_end(arguments);
}

void wf_text_free(wf_text *text) {
  free(text->data);
  *text = (wf_text){0};
}
