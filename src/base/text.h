// A growing string. Running out of memory is remembered, so that one check covers many appends.
#pragma once

#include <weft/common.h>

// Starts as {0}. `data` is NULL until the first append, and ends in a NUL after it.
typedef struct wf_text {
  char *data;
  size_t length, capacity;
  bool failed;
} wf_text;

void wf_text_append(wf_text *text, const void *bytes, size_t length);
void wf_text_printf(wf_text *text, const char *format, ...) WF_PRINTF(2, 3);
void wf_text_free(wf_text *text);
