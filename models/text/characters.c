// Unicode characters: their classes, the byte-level alphabet and the normal forms.
#include "text/characters.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/vector.h"

void wf_put_character(wf_text *out, int32_t code) {
  uint8_t bytes[4];
  wf_text_append(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

size_t wf_measure_character(wf_chars bytes, int *missing) {
  uint8_t lead = (uint8_t)bytes.data[0];
  *missing = lead < 0x80                  ? 0
             : lead < 0xc2 || lead > 0xf4 ? -1
                                          : 1 + (lead >= 0xe0) + (lead >= 0xf0);
  // The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF.
  uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  size_t length = 1;
  for (; *missing > 0 && length < bytes.length; length++, --*missing, low = 0x80, high = 0xbf) {
    uint8_t next = (uint8_t)bytes.data[length];
    if (next >= low && next <= high) continue;
    *missing = -1;
    break;
  }
  return length;
}

static bool has_category(int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

bool wf_is_white_space(int32_t code) {
  if (code < 0xa0) return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85;
  return has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool wf_is_numeric(int32_t code) {
  if (code < 0x80) return code >= '0' && code <= '9';
  return has_category(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool wf_is_punctuation(int32_t code) {
  if (code < 0x80) return code > ' ' && code < 0x7f && (code == '_' || !wf_is_word_character(code));
  return has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool wf_is_word_character(int32_t code) {
  bool is_joiner = code == 0x200c || code == 0x200d;
  bool is_enclosed_letter = (code >= 0x24b6 && code <= 0x24e9) ||
                            (code >= 0x1f130 && code <= 0x1f189 && (code - 0x1f130) % 32 < 26);
  return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         utf8proc_category(code) == UTF8PROC_CATEGORY_PC || is_joiner || is_enclosed_letter;
}

size_t wf_skip_white_space(wf_chars text, size_t at) {
  for (size_t next = at; at < text.length && wf_is_white_space(wf_next_character(text, &next));) {
    at = next;
  }
  return at;
}

size_t wf_skip_white_space_back(wf_chars text, size_t at) {
  for (size_t next = at; at > 0 && wf_is_white_space(wf_previous_character(text, &next));)
    at = next;
  return at;
}

// Visible bytes stand for themselves. The rest, which are 0 to 32, 127 to 160 and 173, take the
// characters from U+0100 on.
static int32_t spell_byte(uint8_t byte) {
  if (byte <= ' ') return 0x100 + byte;
  if (byte >= 0x7f && byte <= 0xa0) return 0x121 + byte - 0x7f;
  return byte == 0xad ? 0x143 : byte;
}

int wf_spelled_byte(int32_t code) {
  if (code < 0x100) return spell_byte((uint8_t)code) == code ? code : -1;
  if (code <= 0x120) return code - 0x100;
  if (code <= 0x142) return code - 0x121 + 0x7f;
  return code == 0x143 ? 0xad : -1;
}

void wf_spell_bytes(wf_text *out, wf_chars bytes) {
  uint8_t batch[256];
  for (size_t i = 0; i < bytes.length;) {
    size_t filled = 0;
    for (; i < bytes.length && filled + 2 <= sizeof batch; i++) {
      int32_t code = spell_byte((uint8_t)bytes.data[i]);
      if (code >= 0x80) batch[filled++] = (uint8_t)(0xc0 | code >> 6);
      batch[filled++] = (uint8_t)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    }
    wf_text_append(out, batch, filled);
  }
}

typedef WF_VECTOR(int32_t) codes;

static int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// Sorts by combining class, and keeps the order within one. utf8proc's own way is quadratic.
static bool sort_marks(int32_t *marks, size_t count) {
  size_t starts[257] = {0};
  int32_t *sorted = malloc(count * sizeof *sorted);
  if (!sorted) return false;
  for (size_t i = 0; i < count; i++) starts[combining_class(marks[i]) + 1]++;
  for (size_t i = 1; i < 257; i++) starts[i] += starts[i - 1];
  for (size_t i = 0; i < count; i++) sorted[starts[combining_class(marks[i])]++] = marks[i];
  memcpy(marks, sorted, count * sizeof *sorted);
  free(sorted);
  return true;
}

static bool order_marks(codes *run) {
  for (size_t start = 0, end; start < run->count; start = end + 1) {
    bool in_order = true;
    int last = 0;
    for (end = start; end < run->count; end++) {
      int class = combining_class(run->items[end]);
      if (!class) break;
      in_order &= class >= last;
      last = class;
    }
    if (!in_order && !sort_marks(run->items + start, end - start)) return false;
  }
  return true;
}

static bool decompose(wf_chars text, bool compatible, codes *run) {
  enum { LONGEST_DECOMPOSITION = 32 };  // U+FDFA has 18
  utf8proc_option_t options = UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0);
  run->count = 0;
  for (size_t at = 0; at < text.length;) {
    if (!WF_RESERVE(run, run->count + LONGEST_DECOMPOSITION)) return false;
    run->count +=
        (size_t)utf8proc_decompose_char(wf_next_character(text, &at), run->items + run->count,
                                        LONGEST_DECOMPOSITION, options, NULL);
  }
  return order_marks(run);
}

void wf_put_normal_form(wf_text *out, wf_chars text, bool compose, bool compatible) {
  codes run = {0};
  // ASCII stays as it is, but for a character that the next one may combine with.
  for (size_t done = 0, end; done < text.length && !out->failed; done = end) {
    size_t start = done;
    while (start < text.length && (uint8_t)text.data[start] < 0x80) start++;
    for (end = start; end < text.length && (uint8_t)text.data[end] >= 0x80;) end++;
    if (start > done) start--;
    wf_put_chars(out, wf_chars_cut(text, done, start));
    if (!decompose(wf_chars_cut(text, start, end), compatible, &run)) {
      out->failed = true;
    } else if (compose) {
      run.count = (size_t)utf8proc_normalize_utf32(run.items, (utf8proc_ssize_t)run.count,
                                                   UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    }
    for (size_t i = 0; i < run.count; i++) wf_put_character(out, run.items[i]);
  }
  free(run.items);
}
