// Immutable UTF-8 strings that remember, for each byte, whether it came from the caller's data.
#pragma once

#include <string.h>

#include "chat/jinja/run.h"

// A view of part of a buffer. Without a buffer, the bytes are the template's own. Starts as {0}.
//
// Appending to the string that ends where its buffer is filled to claims the room after it, and
// other views do not notice. So `text = text + piece` in a loop takes linear time and memory.
typedef struct jinja_string {
  const char *bytes;  // with no NUL after them
  size_t length;
  struct jinja_buffer *buffer;
} jinja_string;

// For "%.*s" in a message.
#define JINJA_SHOW(string) \
  (int)((string).length < 800 ? (string).length : 800), (string).length ? (string).bytes : ""

static inline jinja_string jinja_literal(const char *text) {
  return (jinja_string){text, strlen(text), NULL};
}

static inline bool jinja_same(jinja_string a, jinja_string b) {
  return a.length == b.length && (!a.length || !memcmp(a.bytes, b.bytes, a.length));
}

static inline bool jinja_spells(jinja_string a, const char *text) {
  return jinja_same(a, jinja_literal(text));
}

// The bytes from `start` up to `end`.
static inline jinja_string jinja_cut(jinja_string string, size_t start, size_t end) {
  return start < end ? (jinja_string){string.bytes + start, end - start, string.buffer}
                     : (jinja_string){0};
}

bool jinja_is_data(jinja_string string, size_t at);

void jinja_append(jinja_run *run, jinja_string *to, jinja_string piece);
void jinja_append_bytes(jinja_run *run, jinja_string *to, const char *bytes, size_t length,
                        bool is_data);
void jinja_append_text(jinja_run *run, jinja_string *to, const char *text);
void jinja_append_character(jinja_run *run, jinja_string *to, int32_t character, bool is_data);
void jinja_append_repeated(jinja_run *run, jinja_string *to, jinja_string piece, int64_t times);

// A copy that ends in a NUL.
char *jinja_terminated(jinja_run *run, jinja_string string);

// The code point at `*at`, which moves past it; and the one before `*at`, which moves to it.
int32_t jinja_next(jinja_string string, size_t *at);
int32_t jinja_previous(jinja_string string, size_t *at);

size_t jinja_count_characters(jinja_run *run, jinja_string string);

// Where code point number `index` starts; the length if there are too few.
size_t jinja_offset_of(jinja_run *run, jinja_string string, size_t index);

// The offset of the first `part` at or after `from`, or of the last; -1 if there is none.
int64_t jinja_find(jinja_run *run, jinja_string string, jinja_string part, size_t from);
int64_t jinja_find_last(jinja_run *run, jinja_string string, jinja_string part);

// As Python's str.isspace.
bool jinja_is_space(int32_t character);

typedef enum jinja_sides { JINJA_LEFT = 1, JINJA_RIGHT = 2, JINJA_BOTH = 3 } jinja_sides;

// Without any of `characters` at its ends, or without white space if that is NULL.
jinja_string jinja_strip(jinja_run *run, jinja_string string, jinja_sides sides,
                         const jinja_string *characters);

typedef enum jinja_case { JINJA_LOWER, JINJA_UPPER, JINJA_CAPITALIZED, JINJA_TITLE } jinja_case;

// As Python's lower, upper, capitalize and title.
jinja_string jinja_change_case(jinja_run *run, jinja_string string, jinja_case wanted);

// Whether `string` has letters with case, and all have the one wanted: JINJA_LOWER or JINJA_UPPER.
bool jinja_has_case(jinja_run *run, jinja_string string, jinja_case wanted);
