// Picks from the kernel libraries what one kernel needs.
#include "backend/gpu/library.h"

#include <stdlib.h>
#include <string.h>

#include "base/vector.h"

typedef struct span {
  const char *start, *end;
} span;

static const char *end_of_line(const char *line, const char *end) {
  const char *newline = memchr(line, '\n', (size_t)(end - line));
  return newline ? newline + 1 : end;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_in_name(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

void wf_gpu_append_code(wf_text *text, const char *code, size_t length) {
  const char *end = code + length;
  for (const char *line = code, *next; line < end; line = next) {
    next = end_of_line(line, end);
    const char *first = line + strspn(line, " ");
    if (*first != '\n' && !starts_with(first, "//")) {
      wf_text_append(text, line, (size_t)(next - line));
    }
  }
}

static bool mentions(const wf_text *users, span name) {
  size_t length = (size_t)(name.end - name.start);
  const char *end = users->data + users->length;
  for (const char *at = users->data; (at = memmem(at, (size_t)(end - at), name.start, length));
       at += length) {
    if ((at == users->data || !is_in_name(at[-1])) && !is_in_name(at[length])) return true;
  }
  return false;
}

// A line that defines something has its name just before its first parenthesis.
static bool is_needed(span paragraph, const wf_text *users) {
  for (const char *line = paragraph.start, *next; line < paragraph.end; line = next) {
    next = end_of_line(line, paragraph.end);
    if (!starts_with(line, "FUNCTION ") && !starts_with(line, "#define ")) continue;
    span name = {.end = memchr(line, '(', (size_t)(next - line))};
    if (!name.end) continue;
    for (name.start = name.end; is_in_name(name.start[-1]);) name.start--;
    if (name.start < name.end && mentions(users, name)) return true;
  }
  return false;
}

void wf_gpu_choose_paragraphs(const char *library, wf_text *users, wf_text *chosen) {
  WF_VECTOR(span) needed = {0};
  for (const char *end = library + strlen(library); end > library && !users->failed;) {
    span paragraph = {end - 1, end};
    while (paragraph.start > library && memcmp(paragraph.start - 1, "\n\n", 2) != 0) {
      paragraph.start--;
    }
    end = paragraph.start;
    if (!is_needed(paragraph, users)) continue;
    wf_gpu_append_code(users, paragraph.start, (size_t)(paragraph.end - paragraph.start));
    if (!WF_PUSH(&needed, paragraph)) users->failed = true;
  }
  while (needed.count > 0) {
    span paragraph = needed.items[--needed.count];
    wf_gpu_append_code(chosen, paragraph.start, (size_t)(paragraph.end - paragraph.start));
  }
  chosen->failed |= users->failed;
  free(needed.items);
}
