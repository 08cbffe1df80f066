// Strict JSON: a recursive-descent parser, and quoting.
#include "base/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/vector.h"

typedef struct parser {
  const char *start, *at, *end;
  wf_arena *arena;
  WF_VECTOR(wf_json) pending;  // the items of the containers that are still open
  wf_text digits;              // scratch for a float
  int depth, value_count;
} parser;

// The letters that may follow a backslash, and what each stands for.
static const char escape_letters[] = "\"\\/bfnrt";
static const char escape_bytes[] = "\"\\/\b\f\n\r\t";

static wf_status syntax_error(const parser *reader, const char *problem) {
  size_t line = 1;
  const char *line_start = reader->start;
  for (const char *c = reader->start; c < reader->at; c++) {
    if (*c != '\n') continue;
    line++;
    line_start = c + 1;
  }
  wf_fail(WF_IO_ERROR, "line %zu, column %zu: %s", line, (size_t)(reader->at - line_start) + 1,
          reader->at == reader->end ? "the JSON ends too soon" : problem);
  return WF_IO_ERROR;
}

static wf_status out_of_memory(void) {
  wf_fail(WF_MEMORY_ERROR, "out of memory");
  return WF_MEMORY_ERROR;
}

static bool accept(parser *reader, char c) {
  if (reader->at == reader->end || *reader->at != c) return false;
  reader->at++;
  return true;
}

static bool accept_word(parser *reader, const char *word) {
  size_t length = strlen(word);
  if ((size_t)(reader->end - reader->at) < length || memcmp(reader->at, word, length) != 0)
    return false;
  reader->at += length;
  return true;
}

// A syntax error between tokens, which names what editors and other dialects are apt to leave.
static wf_status unexpected(const parser *reader, const char *problem) {
  static const char comment[] = "a comment, which JSON does not allow";
  static const char not_finite[] = "NaN or Infinity, which JSON does not allow";
  static const char utf16[] = "the text is UTF-16; save it as UTF-8";
  static const struct {
    const char *start, *problem;
  } slips[] = {{"//", comment},     {"/*", comment},          {"#", comment},
               {"NaN", not_finite}, {"Infinity", not_finite}, {"\xff\xfe", utf16},
               {"\xfe\xff", utf16}};
  parser ahead = *reader;
  for (size_t i = 0; i < sizeof slips / sizeof *slips; i++) {
    if (accept_word(&ahead, slips[i].start)) return syntax_error(reader, slips[i].problem);
  }
  return syntax_error(reader, problem);
}

static void skip_space(parser *reader) {
  while (accept(reader, ' ') || accept(reader, '\n') || accept(reader, '\t') ||
         accept(reader, '\r'))
    continue;
}

static size_t skip_digits(parser *reader) {
  const char *first = reader->at;
  while (reader->at < reader->end && *reader->at >= '0' && *reader->at <= '9') reader->at++;
  return (size_t)(reader->at - first);
}

// The bytes in the character at `text`; 0 if it is cut, overlong, a surrogate or past U+10FFFF.
static size_t utf8_length(const char *text, size_t available) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const uint8_t *bytes = (const uint8_t *)text;
  if (bytes[0] < 0x80) return 1;
  size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
  if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > available) return 0;
  uint32_t code = bytes[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3f);
  }
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

static char *put_utf8(char *out, uint32_t code) {
  static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
  int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(lead[following] | code >> 6 * following);
  while (following--) *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
  return out;
}

static bool parse_hex(parser *reader, uint32_t *code) {
  *code = 0;
  for (int i = 0; i < 4; i++, reader->at++) {
    if (reader->at == reader->end) return false;
    int lower = *reader->at | 0x20;
    if (*reader->at >= '0' && *reader->at <= '9') {
      *code = *code << 4 | (uint32_t)(*reader->at - '0');
    } else if (lower >= 'a' && lower <= 'f') {
      *code = *code << 4 | (uint32_t)(lower - 'a' + 10);
    } else {
      return false;
    }
  }
  return true;
}

// Reads what follows a backslash, of which there is at least a byte.
static wf_status parse_escape(parser *reader, uint32_t *code) {
  const char *letter = memchr(escape_letters, *reader->at, sizeof escape_letters - 1);
  if (letter) {
    *code = (uint8_t)escape_bytes[letter - escape_letters];
    reader->at++;
    return WF_OK;
  }
  if (!accept(reader, 'u') || !parse_hex(reader, code)) return syntax_error(reader, "a bad escape");
  if (*code < 0xd800 || *code > 0xdfff) return WF_OK;
  uint32_t low;
  if (*code > 0xdbff || !accept_word(reader, "\\u") || !parse_hex(reader, &low) ||
      low >> 10 != 0x37) {
    return syntax_error(reader, "half of a surrogate pair");
  }
  *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
  return WF_OK;
}

// Reads what follows an opening quote. No escape is shorter than what it stands for.
static wf_status parse_string(parser *reader, const char **string, size_t *length) {
  size_t span = 0, available = (size_t)(reader->end - reader->at);
  while (span < available && reader->at[span] != '"') span += reader->at[span] == '\\' ? 2 : 1;
  if (span >= available) return syntax_error(reader, "a string that never ends");
  char *copy = wf_arena_alloc(reader->arena, span + 1), *out = copy;
  if (!copy) return out_of_memory();
  while (!accept(reader, '"')) {
    if (accept(reader, '\\')) {
      uint32_t code = 0;
      wf_status status = parse_escape(reader, &code);
      if (status) return status;
      out = put_utf8(out, code);
      continue;
    }
    if ((uint8_t)*reader->at < ' ') return syntax_error(reader, "a control character in a string");
    size_t bytes = utf8_length(reader->at, (size_t)(reader->end - reader->at));
    if (!bytes) return syntax_error(reader, "text that is not UTF-8");
    while (bytes--) *out++ = *reader->at++;
  }
  *string = copy;
  *length = (size_t)(out - copy);
  return WF_OK;
}

// The value of `count` digits; false if it is past uint64.
static bool read_magnitude(const char *digits, size_t count, uint64_t *magnitude) {
  *magnitude = 0;
  for (size_t i = 0; i < count; i++) {
    if (__builtin_mul_overflow(*magnitude, 10, magnitude) ||
        __builtin_add_overflow(*magnitude, digits[i] - '0', magnitude)) {
      return false;
    }
  }
  return true;
}

// Reads what follows the 'e' of a number. An exponent that no double could use is capped.
static bool parse_exponent(parser *reader, long long *exponent) {
  const uint64_t cap = 1ULL << 60;
  bool negative = !accept(reader, '+') && accept(reader, '-');
  const char *digits = reader->at;
  size_t count = skip_digits(reader);
  uint64_t magnitude;
  if (!read_magnitude(digits, count, &magnitude) || magnitude > cap) magnitude = cap;
  *exponent = negative ? -(long long)magnitude : (long long)magnitude;
  return count > 0;
}

static wf_status parse_number(parser *reader, wf_json *value) {
  bool negative = accept(reader, '-');
  const char *whole = reader->at;
  size_t whole_count = skip_digits(reader);
  if (!whole_count) return unexpected(reader, negative ? "expected a digit" : "expected a value");
  if (whole_count > 1 && *whole == '0') return syntax_error(reader, "a number with a leading zero");
  bool has_point = accept(reader, '.');
  const char *fraction = reader->at;
  size_t fraction_count = skip_digits(reader);
  if (has_point && !fraction_count) return syntax_error(reader, "expected a digit");
  long long exponent = 0;
  bool has_exponent = accept(reader, 'e') || accept(reader, 'E');
  if (has_exponent && !parse_exponent(reader, &exponent))
    return syntax_error(reader, "expected a digit");

  uint64_t magnitude;
  if (!has_point && !has_exponent && read_magnitude(whole, whole_count, &magnitude) &&
      (!negative || magnitude <= 1ULL << 63)) {
    value->kind = !negative && magnitude > INT64_MAX ? WF_JSON_UNSIGNED : WF_JSON_INTEGER;
    value->unsigned_integer = negative ? -magnitude : magnitude;
    return WF_OK;
  }
  // strtod's decimal point depends on the locale, so it gets "125e-2" for "1.25".
  reader->digits.length = 0;
  wf_text_append(&reader->digits, whole - negative, whole_count + negative);
  wf_text_append(&reader->digits, fraction, fraction_count);
  wf_text_printf(&reader->digits, "e%lld", exponent - (long long)fraction_count);
  if (reader->digits.failed) return out_of_memory();
  value->kind = WF_JSON_FLOAT;
  value->real = strtod(reader->digits.data, NULL);
  return WF_OK;
}

static wf_status parse_key(parser *reader, wf_json *member) {
  skip_space(reader);
  if (!accept(reader, '"')) return unexpected(reader, "expected a key in double quotes");
  wf_status status = parse_string(reader, &member->key, &member->key_length);
  if (status) return status;
  skip_space(reader);
  return accept(reader, ':') ? WF_OK : unexpected(reader, "expected ':'");
}

static wf_status parse_value(parser *reader, wf_json *value);

// Reads what follows an opening bracket or brace.
static wf_status parse_container(parser *reader, wf_json_kind kind, wf_json *value) {
  if (++reader->depth > WF_JSON_MAX_DEPTH) return syntax_error(reader, "values nested too deeply");
  bool is_object = kind == WF_JSON_OBJECT;
  size_t first = reader->pending.count;
  skip_space(reader);
  while (!accept(reader, is_object ? '}' : ']')) {
    if (reader->pending.count > first && !accept(reader, ',')) {
      return unexpected(reader, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    }
    skip_space(reader);
    if (reader->at < reader->end && *reader->at == (is_object ? '}' : ']')) {
      return syntax_error(reader, "a comma after the last item, which JSON does not allow");
    }
    wf_json item = {0};
    wf_status status = is_object ? parse_key(reader, &item) : WF_OK;
    if (!status) status = parse_value(reader, &item);
    if (status) return status;
    if (!WF_PUSH(&reader->pending, item)) return out_of_memory();
    skip_space(reader);
  }
  reader->depth--;
  value->kind = kind;
  value->count = reader->pending.count - first;
  if (!value->count) return WF_OK;
  reader->pending.count = first;
  value->items =
      wf_arena_copy(reader->arena, reader->pending.items + first, value->count * sizeof(wf_json));
  return value->items ? WF_OK : out_of_memory();
}

static wf_status parse_value(parser *reader, wf_json *value) {
  skip_space(reader);
  if (++reader->value_count > WF_JSON_MAX_VALUES)
    return syntax_error(reader, "more than 2^23 values");
  if (accept(reader, '{')) return parse_container(reader, WF_JSON_OBJECT, value);
  if (accept(reader, '[')) return parse_container(reader, WF_JSON_ARRAY, value);
  if (accept(reader, '"')) {
    value->kind = WF_JSON_STRING;
    return parse_string(reader, &value->string, &value->count);
  }
  if (accept_word(reader, "null")) return WF_OK;
  bool is_true = accept_word(reader, "true");
  if (!is_true && !accept_word(reader, "false")) return parse_number(reader, value);
  value->kind = WF_JSON_BOOL;
  value->boolean = is_true;
  return WF_OK;
}

wf_status wf_json_parse(const char *text, size_t length, wf_arena *arena, wf_json *value) {
  parser reader = {.start = text, .at = text, .end = text + length, .arena = arena};
  *value = (wf_json){0};
  if (length > WF_JSON_MAX_BYTES) {
    return wf_fail(WF_IO_ERROR, "%zu bytes of JSON are past the limit of 256 MiB", length);
  }
  accept_word(&reader, "\xef\xbb\xbf");
  wf_status status = parse_value(&reader, value);
  skip_space(&reader);
  if (!status && reader.at != reader.end) status = unexpected(&reader, "more text after the value");
  free(reader.pending.items);
  wf_text_free(&reader.digits);
  return status;
}

const wf_json *wf_json_get(const wf_json *object, const char *key) {
  if (!object || object->kind != WF_JSON_OBJECT) return NULL;
  size_t length = strlen(key);
  for (size_t i = object->count; i-- > 0;) {
    const wf_json *member = &object->items[i];
    if (member->key_length == length && memcmp(member->key, key, length) == 0) return member;
  }
  return NULL;
}

bool wf_is_utf8(const char *string, size_t length) {
  for (size_t i = 0, bytes; i < length; i += bytes) {
    bytes = utf8_length(string + i, length - i);
    if (!bytes) return false;
  }
  return true;
}

bool wf_json_quote(wf_text *text, const char *string, size_t length) {
  wf_text_append(text, "\"", 1);
  for (size_t i = 0, bytes; i < length; i += bytes) {
    bytes = utf8_length(string + i, length - i);
    if (!bytes) return false;
    const char *special = memchr(escape_bytes, string[i], sizeof escape_bytes - 1);
    if (special && *special != '/') {
      wf_text_printf(text, "\\%c", escape_letters[special - escape_bytes]);
    } else if ((uint8_t)string[i] < ' ') {
      wf_text_printf(text, "\\u%04x", (unsigned)string[i]);
    } else {
      wf_text_append(text, string + i, bytes);
    }
  }
  wf_text_append(text, "\"", 1);
  return true;
}
