// Building, searching and case-mapping strings, with each byte's origin carried along.
#include "chat/jinja/string.h"

#include <utf8proc.h>

#include "base/util.h"

// `capacity` bytes of text, and then as many flags: whether each byte is the caller's data.
struct jinja_buffer {
  size_t used, capacity;
  char bytes[];
};

bool jinja_is_data(jinja_string string, size_t at) {
  return string.buffer && string.bytes[string.buffer->capacity + at];
}

static void copy_into(struct jinja_buffer *buffer, jinja_string piece) {
  if (!piece.length) return;
  char *end = buffer->bytes + buffer->used;
  memcpy(end, piece.bytes, piece.length);
  if (piece.buffer) {
    memcpy(end + buffer->capacity, piece.bytes + piece.buffer->capacity, piece.length);
  }
  buffer->used += piece.length;
}

static bool can_grow_in_place(jinja_string string, size_t more) {
  return string.buffer &&
         string.bytes + string.length == string.buffer->bytes + string.buffer->used &&
         more <= string.buffer->capacity - string.buffer->used;
}

void jinja_append(jinja_run *run, jinja_string *to, jinja_string piece) {
  jinja_spend_bytes(run, piece.length);
  if (!piece.length) return;
  size_t length = to->length + piece.length;
  if (length > JINJA_MAX_STRING) {
    jinja_fail(run, "a string or the output is longer than %d MiB", JINJA_MAX_STRING >> 20);
  }
  if (!can_grow_in_place(*to, piece.length)) {
    size_t capacity = wf_min64(length + length / 2 + 16, JINJA_MAX_STRING);
    struct jinja_buffer *buffer = jinja_allocate(run, sizeof *buffer + 2 * capacity, 1);
    buffer->capacity = capacity;
    copy_into(buffer, *to);
    *to = (jinja_string){buffer->bytes, to->length, buffer};
  }
  copy_into(to->buffer, piece);
  to->length = length;
}

void jinja_append_bytes(jinja_run *run, jinja_string *to, const char *bytes, size_t length,
                        bool is_data) {
  jinja_append(run, to, (jinja_string){bytes, length, NULL});
  if (!is_data || !length) return;
  memset(to->buffer->bytes + to->buffer->capacity + to->buffer->used - length, true, length);
}

void jinja_append_text(jinja_run *run, jinja_string *to, const char *text) {
  jinja_append(run, to, jinja_literal(text));
}

void jinja_append_character(jinja_run *run, jinja_string *to, int32_t character, bool is_data) {
  uint8_t bytes[4];
  jinja_append_bytes(run, to, (char *)bytes, utf8proc_encode_char(character, bytes), is_data);
}

void jinja_append_repeated(jinja_run *run, jinja_string *to, jinja_string piece, int64_t times) {
  for (int64_t i = 0; piece.length && i < times; i++) jinja_append(run, to, piece);
}

char *jinja_terminated(jinja_run *run, jinja_string string) {
  char *copy = jinja_allocate(run, string.length + 1, 1);
  return string.length ? memcpy(copy, string.bytes, string.length) : copy;
}

static bool continues(char byte) { return (byte & 0xC0) == 0x80; }

int32_t jinja_next(jinja_string string, size_t *at) {
  int32_t character = (uint8_t)string.bytes[*at];
  int64_t length = 1;
  if (character >= 0x80) {
    length = utf8proc_iterate((const uint8_t *)string.bytes + *at, string.length - *at, &character);
  }
  *at += wf_max64(length, 1);
  return length > 0 ? character : 0xFFFD;
}

int32_t jinja_previous(jinja_string string, size_t *at) {
  --*at;
  while (*at && continues(string.bytes[*at])) --*at;
  size_t start = *at;
  return jinja_next(string, &start);
}

size_t jinja_count_characters(jinja_run *run, jinja_string string) {
  jinja_spend_bytes(run, string.length);
  size_t count = 0;
  for (size_t at = 0; at < string.length; at++) count += !continues(string.bytes[at]);
  return count;
}

size_t jinja_offset_of(jinja_run *run, jinja_string string, size_t index) {
  size_t at = 0;
  while (at < string.length && (continues(string.bytes[at]) || index--)) at++;
  jinja_spend_bytes(run, at);
  return at;
}

int64_t jinja_find(jinja_run *run, jinja_string string, jinja_string part, size_t from) {
  if (from + part.length > string.length) return -1;
  if (!part.length) return (int64_t)from;
  const char *found = memmem(string.bytes + from, string.length - from, part.bytes, part.length);
  jinja_spend_bytes(run, (found ? found - string.bytes + part.length : string.length) - from);
  return found ? found - string.bytes : -1;
}

int64_t jinja_find_last(jinja_run *run, jinja_string string, jinja_string part) {
  if (!part.length) return (int64_t)string.length;
  for (int64_t at = (int64_t)string.length - (int64_t)part.length; at >= 0; at--) {
    if (at % 16 == 0) jinja_spend(run, 1);
    if (string.bytes[at] != part.bytes[0]) continue;
    jinja_spend_bytes(run, part.length);
    if (!memcmp(string.bytes + at, part.bytes, part.length)) return at;
  }
  return -1;
}

bool jinja_is_space(int32_t character) {
  if (character < 0x80) {
    return (character >= 0x09 && character <= 0x0D) || (character >= 0x1C && character <= 0x20);
  }
  utf8proc_category_t category = utf8proc_category(character);
  return character == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

static bool is_stripped(jinja_run *run, jinja_string one, const jinja_string *characters) {
  jinja_spend(run, 1);
  if (characters) return jinja_find(run, *characters, one, 0) >= 0;
  return jinja_is_space(jinja_next(one, &(size_t){0}));
}

jinja_string jinja_strip(jinja_run *run, jinja_string string, jinja_sides sides,
                         const jinja_string *characters) {
  size_t start = 0, end = string.length;
  for (size_t at = start; sides & JINJA_LEFT && start < end; start = at) {
    jinja_next(string, &at);
    if (!is_stripped(run, jinja_cut(string, start, at), characters)) break;
  }
  for (size_t at = end; sides & JINJA_RIGHT && start < end; end = at) {
    jinja_previous(string, &at);
    if (!is_stripped(run, jinja_cut(string, at, end), characters)) break;
  }
  return jinja_cut(string, start, end);
}

static bool is_cased(int32_t character) {
  utf8proc_category_t category = utf8proc_category(character);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

// Two letters are not one-to-one: the dotted I, and a sigma at the end of a word.
static void append_lower(jinja_run *run, jinja_string *to, int32_t character, bool ends_word,
                         bool is_data) {
  bool is_final_sigma = character == 0x3A3 && ends_word;
  jinja_append_character(run, to, is_final_sigma ? 0x3C2 : utf8proc_tolower(character), is_data);
  if (character == 0x130) jinja_append_character(run, to, 0x307, is_data);
}

// A letter with no capital of its own, such as a sharp s or a ligature, folds to several that have.
static void append_upper(jinja_run *run, jinja_string *to, int32_t character, bool as_title,
                         bool is_data) {
  int32_t parts[4];
  int64_t count = 0;
  if (character >= 0x80 && utf8proc_category(character) == UTF8PROC_CATEGORY_LL) {
    count = utf8proc_decompose_char(character, parts, 4, UTF8PROC_CASEFOLD, NULL);
  }
  if (count < 2 || count > 4) parts[0] = character, count = 1;
  for (int64_t i = 0; i < count; i++) {
    int32_t part = !as_title ? utf8proc_toupper(parts[i])
                   : i       ? parts[i]
                             : utf8proc_totitle(parts[i]);
    jinja_append_character(run, to, part, is_data);
  }
}

jinja_string jinja_change_case(jinja_run *run, jinja_string string, jinja_case wanted) {
  jinja_string result = {0};
  bool in_word = false;
  for (size_t at = 0; at < string.length;) {
    bool is_data = jinja_is_data(string, at);
    bool as_title = (wanted == JINJA_CAPITALIZED && !at) || (wanted == JINJA_TITLE && !in_word);
    int32_t character = jinja_next(string, &at);
    if (as_title || wanted == JINJA_UPPER) {
      append_upper(run, &result, character, as_title, is_data);
    } else {
      bool ends_word =
          in_word && (at == string.length || !is_cased(jinja_next(string, &(size_t){at})));
      append_lower(run, &result, character, ends_word, is_data);
    }
    in_word = is_cased(character);
  }
  return result;
}

bool jinja_has_case(jinja_run *run, jinja_string string, jinja_case wanted) {
  utf8proc_category_t category =
      wanted == JINJA_LOWER ? UTF8PROC_CATEGORY_LL : UTF8PROC_CATEGORY_LU;
  jinja_spend(run, string.length);
  bool found = false;
  for (size_t at = 0; at < string.length;) {
    int32_t character = jinja_next(string, &at);
    if (!is_cased(character)) continue;
    if (utf8proc_category(character) != category) return false;
    found = true;
  }
  return found;
}
