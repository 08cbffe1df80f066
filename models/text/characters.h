// Unicode characters in UTF-8 text, and the classes that tokenizers sort them into.
#pragma once

#include <string.h>

#include "base/text.h"

// Text that something else owns. It is valid UTF-8 unless a comment says otherwise.
typedef struct wf_chars {
  const char *data;
  size_t length;
} wf_chars;

#define WF_CHARS(literal) ((wf_chars){"" literal, sizeof(literal) - 1})

// What SentencePiece writes for a space.
#define WF_SPACE_MARK "\u2581"

static inline wf_chars wf_chars_of(const char *string) {
  return (wf_chars){string, strlen(string)};
}

static inline wf_chars wf_chars_in(const wf_text *text) {
  return (wf_chars){text->data ? text->data : "", text->length};
}

static inline wf_chars wf_chars_cut(wf_chars text, size_t start, size_t end) {
  return (wf_chars){text.data + start, end - start};
}

static inline bool wf_chars_start_with(wf_chars text, wf_chars start) {
  return start.length <= text.length &&
         (!start.length || memcmp(text.data, start.data, start.length) == 0);
}

static inline bool wf_chars_equal(wf_chars a, wf_chars b) {
  return a.length == b.length && wf_chars_start_with(a, b);
}

static inline void wf_put_chars(wf_text *out, wf_chars text) {
  wf_text_append(out, text.data, text.length);
}

static inline bool wf_continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// The character at `*at`, which moves past it.
static inline int32_t wf_next_character(wf_chars text, size_t *at) {
  uint8_t lead = (uint8_t)text.data[(*at)++];
  if (lead < 0x80) return lead;
  int following = 1 + (lead >= 0xe0) + (lead >= 0xf0);
  int32_t code = lead & 0x3f >> following;
  while (following--) code = code << 6 | (text.data[(*at)++] & 0x3f);
  return code;
}

// The character before `*at`, which moves to its start.
static inline int32_t wf_previous_character(wf_chars text, size_t *at) {
  while (wf_continues_character(text.data[--*at])) continue;
  size_t start = *at;
  return wf_next_character(text, &start);
}

void wf_put_character(wf_text *out, int32_t code);

// Of bytes that need not be UTF-8: how many at their start belong to one character, or to the
// start of one; at least 1. `*missing` is how many more it needs, or -1 if no bytes could mend it.
size_t wf_measure_character(wf_chars bytes, int *missing);

bool wf_is_white_space(int32_t code);
bool wf_is_numeric(int32_t code);
bool wf_is_punctuation(int32_t code);  // with all of ASCII's symbols, as BERT has it
bool wf_is_word_character(int32_t code);

// Where the white space that starts at `at` ends, and where that which ends at `at` starts.
size_t wf_skip_white_space(wf_chars text, size_t at);
size_t wf_skip_white_space_back(wf_chars text, size_t at);

// Byte-level vocabularies spell each byte as one visible character, all of them below this.
enum { WF_BYTE_ALPHABET_END = 0x144 };
void wf_spell_bytes(wf_text *out, wf_chars bytes);

// The byte that a character spells, or -1.
int wf_spelled_byte(int32_t code);

// Appends `text` in one of Unicode's four normal forms, in time that is near linear for any text.
void wf_put_normal_form(wf_text *out, wf_chars text, bool compose, bool compatible);
