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

static wf_status syntax_error(const parser *p, const char *problem) {
  size_t line = 1;
  const char *line_start = p->start;
  for (const char *c = p->start; c < p->at; c++) {
    if (*c != '\n') continue;
    line++;
    line_start = c + 1;
  }
  wf_fail(WF_IO_ERROR, "line %zu, column %zu: %s", line, (size_t)(p->at - line_start) + 1,
          p->at == p->end ? "the JSON ends too soon" : problem);
  return WF_IO_ERROR;
}

static wf_status out_of_memory(void) {
  wf_fail(WF_MEMORY_ERROR, "out of memory");
  return WF_MEMORY_ERROR;
}

static bool accept(parser *p, char c) {
  if (p->at == p->end || *p->at != c) return false;
  p->at++;
  return true;
}

static bool accept_word(parser *p, const char *word) {
  size_t length = strlen(word);
  if ((size_t)(p->end - p->at) < length || memcmp(p->at, word, length) != 0) return false;
  p->at += length;
  return true;
}

// A syntax error between tokens, which names what editors and other dialects are apt to leave.
static wf_status unexpected(const parser *p, const char *problem) {
  static const char comment[] = "a comment, which JSON does not allow";
  static const char not_finite[] = "NaN or Infinity, which JSON does not allow";
  static const char utf16[] = "the text is UTF-16; save it as UTF-8";
  static const struct {
    const char *start, *problem;
  } slips[] = {{"//", comment},     {"/*", comment},          {"#", comment},
               {"NaN", not_finite}, {"Infinity", not_finite}, {"\xff\xfe", utf16},
               {"\xfe\xff", utf16}};
  parser ahead = *p;
  for (size_t i = 0; i < sizeof slips / sizeof *slips; i++) {
    if (accept_word(&ahead, slips[i].start)) return syntax_error(p, slips[i].problem);
  }
  return syntax_error(p, problem);
}

static void skip_space(parser *p) {
  while (accept(p, ' ') || accept(p, '\n') || accept(p, '\t') || accept(p, '\r')) continue;
}

static size_t skip_digits(parser *p) {
  const char *first = p->at;
  while (p->at < p->end && *p->at >= '0' && *p->at <= '9') p->at++;
  return (size_t)(p->at - first);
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

static bool parse_hex(parser *p, uint32_t *code) {
  *code = 0;
  for (int i = 0; i < 4; i++, p->at++) {
    if (p->at == p->end) return false;
    int lower = *p->at | 0x20;
    if (*p->at >= '0' && *p->at <= '9') {
      *code = *code << 4 | (uint32_t)(*p->at - '0');
    } else if (lower >= 'a' && lower <= 'f') {
      *code = *code << 4 | (uint32_t)(lower - 'a' + 10);
    } else {
      return false;
    }
  }
  return true;
}

// Reads what follows a backslash, of which there is at least a byte.
static wf_status parse_escape(parser *p, uint32_t *code) {
  const char *letter = memchr(escape_letters, *p->at, sizeof escape_letters - 1);
  if (letter) {
    *code = (uint8_t)escape_bytes[letter - escape_letters];
    p->at++;
    return WF_OK;
  }
  if (!accept(p, 'u') || !parse_hex(p, code)) return syntax_error(p, "a bad escape");
  if (*code < 0xd800 || *code > 0xdfff) return WF_OK;
  uint32_t low;
  if (*code > 0xdbff || !accept_word(p, "\\u") || !parse_hex(p, &low) || low >> 10 != 0x37) {
    return syntax_error(p, "half of a surrogate pair");
  }
  *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
  return WF_OK;
}

// Reads what follows an opening quote. No escape is shorter than what it stands for.
static wf_status parse_string(parser *p, const char **string, size_t *length) {
  size_t span = 0, available = (size_t)(p->end - p->at);
  while (span < available && p->at[span] != '"') span += p->at[span] == '\\' ? 2 : 1;
  if (span >= available) return syntax_error(p, "a string that never ends");
  char *copy = wf_arena_alloc(p->arena, span + 1), *out = copy;
  if (!copy) return out_of_memory();
  while (!accept(p, '"')) {
    if (accept(p, '\\')) {
      uint32_t code = 0;
      wf_status status = parse_escape(p, &code);
      if (status) return status;
      out = put_utf8(out, code);
      continue;
    }
    if ((uint8_t)*p->at < ' ') return syntax_error(p, "a control character in a string");
    size_t bytes = utf8_length(p->at, (size_t)(p->end - p->at));
    if (!bytes) return syntax_error(p, "text that is not UTF-8");
    while (bytes--) *out++ = *p->at++;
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
static bool parse_exponent(parser *p, long long *exponent) {
  const uint64_t cap = 1ULL << 60;
  bool negative = !accept(p, '+') && accept(p, '-');
  const char *digits = p->at;
  size_t count = skip_digits(p);
  uint64_t magnitude;
  if (!read_magnitude(digits, count, &magnitude) || magnitude > cap) magnitude = cap;
  *exponent = negative ? -(long long)magnitude : (long long)magnitude;
  return count > 0;
}

static wf_status parse_number(parser *p, wf_json *value) {
  bool negative = accept(p, '-');
  const char *whole = p->at;
  size_t whole_count = skip_digits(p);
  if (!whole_count) return unexpected(p, negative ? "expected a digit" : "expected a value");
  if (whole_count > 1 && *whole == '0') return syntax_error(p, "a number with a leading zero");
  bool has_point = accept(p, '.');
  const char *fraction = p->at;
  size_t fraction_count = skip_digits(p);
  if (has_point && !fraction_count) return syntax_error(p, "expected a digit");
  long long exponent = 0;
  bool has_exponent = accept(p, 'e') || accept(p, 'E');
  if (has_exponent && !parse_exponent(p, &exponent)) return syntax_error(p, "expected a digit");

  uint64_t magnitude;
  if (!has_point && !has_exponent && read_magnitude(whole, whole_count, &magnitude) &&
      (!negative || magnitude <= 1ULL << 63)) {
    value->kind = !negative && magnitude > INT64_MAX ? WF_JSON_UNSIGNED : WF_JSON_INTEGER;
    value->unsigned_integer = negative ? -magnitude : magnitude;
    return WF_OK;
  }
  // strtod's decimal point depends on the locale, so it gets "125e-2" for "1.25".
  p->digits.length = 0;
  wf_text_append(&p->digits, whole - negative, whole_count + negative);
  wf_text_append(&p->digits, fraction, fraction_count);
  wf_text_printf(&p->digits, "e%lld", exponent - (long long)fraction_count);
  if (p->digits.failed) return out_of_memory();
  value->kind = WF_JSON_FLOAT;
  value->real = strtod(p->digits.data, NULL);
  return WF_OK;
}

static wf_status parse_key(parser *p, wf_json *member) {
  skip_space(p);
  if (!accept(p, '"')) return unexpected(p, "expected a key in double quotes");
  wf_status status = parse_string(p, &member->key, &member->key_length);
  if (status) return status;
  skip_space(p);
  return accept(p, ':') ? WF_OK : unexpected(p, "expected ':'");
}

static wf_status parse_value(parser *p, wf_json *value);

// Reads what follows an opening bracket or brace.
static wf_status parse_container(parser *p, wf_json_kind kind, wf_json *value) {
  if (++p->depth > WF_JSON_MAX_DEPTH) return syntax_error(p, "values nested too deeply");
  bool is_object = kind == WF_JSON_OBJECT;
  size_t first = p->pending.count;
  skip_space(p);
  while (!accept(p, is_object ? '}' : ']')) {
    if (p->pending.count > first && !accept(p, ',')) {
      return unexpected(p, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    }
    skip_space(p);
    if (p->at < p->end && *p->at == (is_object ? '}' : ']')) {
      return syntax_error(p, "a comma after the last item, which JSON does not allow");
    }
    wf_json item = {0};
    wf_status status = is_object ? parse_key(p, &item) : WF_OK;
    if (!status) status = parse_value(p, &item);
    if (status) return status;
    if (!WF_PUSH(&p->pending, item)) return out_of_memory();
    skip_space(p);
  }
  p->depth--;
  value->kind = kind;
  value->count = p->pending.count - first;
  if (!value->count) return WF_OK;
  p->pending.count = first;
  value->items = wf_arena_copy(p->arena, p->pending.items + first, value->count * sizeof(wf_json));
  return value->items ? WF_OK : out_of_memory();
}

static wf_status parse_value(parser *p, wf_json *value) {
  skip_space(p);
  if (++p->value_count > WF_JSON_MAX_VALUES) return syntax_error(p, "more than 2^23 values");
  if (accept(p, '{')) return parse_container(p, WF_JSON_OBJECT, value);
  if (accept(p, '[')) return parse_container(p, WF_JSON_ARRAY, value);
  if (accept(p, '"')) {
    value->kind = WF_JSON_STRING;
    return parse_string(p, &value->string, &value->count);
  }
  if (accept_word(p, "null")) return WF_OK;
  bool is_true = accept_word(p, "true");
  if (!is_true && !accept_word(p, "false")) return parse_number(p, value);
  value->kind = WF_JSON_BOOL;
  value->boolean = is_true;
  return WF_OK;
}

wf_status wf_json_parse(const char *text, size_t length, wf_arena *arena, wf_json *value) {
  parser p = {.start = text, .at = text, .end = text + length, .arena = arena};
  *value = (wf_json){0};
  if (length > WF_JSON_MAX_BYTES) {
    return wf_fail(WF_IO_ERROR, "%zu bytes of JSON are past the limit of 256 MiB", length);
  }
  accept_word(&p, "\xef\xbb\xbf");
  wf_status status = parse_value(&p, value);
  skip_space(&p);
  if (!status && p.at != p.end) status = unexpected(&p, "more text after the value");
  free(p.pending.items);
  wf_text_free(&p.digits);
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
