// Python's str, repr and json.dumps. An escape has the origin of the character that it stands for.
#include "chat/jinja/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/util.h"

enum { ESCAPE_SIZE = 16 };

// Writes the escape for a character and returns its length, or returns 0 if it needs none.
typedef int (*escaper)(int32_t character, char escape[ESCAPE_SIZE], int style);

static void append_escaped(jinja_run *run, jinja_string *to, jinja_string string, escaper escape_of,
                           int style) {
  jinja_spend(run, string.length / 4);
  size_t copied = 0;
  for (size_t start = 0, at = 0; at < string.length; start = at) {
    char escape[ESCAPE_SIZE];
    int length = escape_of(jinja_next(string, &at), escape, style);
    if (!length) continue;
    jinja_append(run, to, jinja_cut(string, copied, start));
    jinja_append_bytes(run, to, escape, length, jinja_is_data(string, start));
    copied = at;
  }
  jinja_append(run, to, jinja_cut(string, copied, string.length));
}

// For one of `characters`, a backslash and the letter at the same place in `letters`.
static int escape_by_letter(int32_t character, char *escape, const char *characters,
                            const char *letters) {
  const char *found = character > 0 && character < 0x80 ? strchr(characters, character) : NULL;
  return found ? snprintf(escape, ESCAPE_SIZE, "\\%c", letters[found - characters]) : 0;
}

static bool is_printable(int32_t character) {
  utf8proc_category_t category = utf8proc_category(character);
  return character == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

static int escape_python(int32_t character, char escape[ESCAPE_SIZE], int quote) {
  if (character == quote) return snprintf(escape, ESCAPE_SIZE, "\\%c", quote);
  int length = escape_by_letter(character, escape, "\\\n\r\t", "\\nrt");
  if (length || is_printable(character)) return length;
  if (character < 0x100) return snprintf(escape, ESCAPE_SIZE, "\\x%02x", character);
  return snprintf(escape, ESCAPE_SIZE, character < 0x10000 ? "\\u%04x" : "\\U%08x", character);
}

static int escape_json(int32_t character, char escape[ESCAPE_SIZE], int ascii_only) {
  int length = escape_by_letter(character, escape, "\"\\\n\r\t\b\f", "\"\\nrtbf");
  if (length || (character >= ' ' && (character < 0x7F || !ascii_only))) return length;
  if (character < 0x10000) return snprintf(escape, ESCAPE_SIZE, "\\u%04x", character);
  int high = 0xD800 | (((character - 0x10000) >> 10) & 0x3FF), low = 0xDC00 | (character & 0x3FF);
  return snprintf(escape, ESCAPE_SIZE, "\\u%04x\\u%04x", high, low);
}

static int escape_html(int32_t character, char escape[ESCAPE_SIZE], int style) {
  (void)style;
  if (character == '"' || character == '\'') {
    return snprintf(escape, ESCAPE_SIZE, "&#%d;", character);
  }
  const char *name = character == '&'   ? "amp"
                     : character == '<' ? "lt"
                     : character == '>' ? "gt"
                                        : NULL;
  return name ? snprintf(escape, ESCAPE_SIZE, "&%s;", name) : 0;
}

jinja_value jinja_escape(jinja_run *run, jinja_value x) {
  if (x.is_markup) return x;
  jinja_value markup = {.kind = JINJA_STRING, .is_markup = true};
  append_escaped(run, &markup.string, jinja_str(run, x), escape_html, 0);
  return markup;
}

// The fewest digits that read back as `x`, with an exponent only below 1e-4 and from 1e16.
static void append_float(jinja_run *run, jinja_string *to, double x) {
  char text[48];
  int decimals = 0;
  for (; decimals < 17; decimals++) {
    jinja_spend(run, 32);
    snprintf(text, sizeof text, "%.*e", decimals, x);
    if (!isfinite(x) || strtod(text, NULL) == x) break;
  }
  long exponent = isfinite(x) ? strtol(strchr(text, 'e') + 1, NULL, 10) : INT32_MAX;
  if (exponent >= -4 && exponent < 16) {
    snprintf(text, sizeof text, "%.*f", (int)wf_max64(decimals - exponent, 1), x);
  }
  jinja_append_text(run, to, isnan(x) ? "nan" : text);
}

static void append_number(jinja_run *run, jinja_string *to, jinja_value x) {
  if (x.kind == JINJA_INTEGER) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, x.integer);
    jinja_append_text(run, to, text);
  } else if (x.digits) {
    jinja_append_text(run, to, x.digits);
  } else {
    append_float(run, to, x.real);
  }
}

static void append_repr(jinja_run *run, jinja_string *to, jinja_value x);

static void append_quoted(jinja_run *run, jinja_string *to, jinja_string string) {
  bool prefers_double = jinja_find(run, string, jinja_literal("'"), 0) >= 0 &&
                        jinja_find(run, string, jinja_literal("\""), 0) < 0;
  const char *quote = prefers_double ? "\"" : "'";
  jinja_append_text(run, to, quote);
  append_escaped(run, to, string, escape_python, *quote);
  jinja_append_text(run, to, quote);
}

static void append_items(jinja_run *run, jinja_string *to, jinja_value x) {
  jinja_append_text(run, to, x.kind == JINJA_LIST ? "[" : "(");
  for (size_t i = 0; i < x.list.count; i++) {
    if (i) jinja_append_text(run, to, ", ");
    append_repr(run, to, x.list.items[i]);
  }
  jinja_append_text(run, to, x.kind == JINJA_LIST ? "]" : x.list.count == 1 ? ",)" : ")");
}

static void append_entries(jinja_run *run, jinja_string *to, jinja_value x) {
  jinja_append_text(run, to, x.kind == JINJA_DICT ? "{" : "<Namespace {");
  for (size_t i = 0; i < x.dict->count; i++) {
    if (i) jinja_append_text(run, to, ", ");
    append_repr(run, to, x.dict->entries[i].key);
    jinja_append_text(run, to, ": ");
    append_repr(run, to, x.dict->entries[i].value);
  }
  jinja_append_text(run, to, x.kind == JINJA_DICT ? "}" : "}>");
}

static void append_repr(jinja_run *run, jinja_string *to, jinja_value x) {
  jinja_enter(run);
  switch (x.kind) {
  case JINJA_UNDEFINED: jinja_append_text(run, to, "Undefined"); break;
  case JINJA_NONE: jinja_append_text(run, to, "None"); break;
  case JINJA_BOOL: jinja_append_text(run, to, x.integer ? "True" : "False"); break;
  case JINJA_INTEGER:
  case JINJA_FLOAT: append_number(run, to, x); break;
  case JINJA_STRING:
    if (x.is_markup) jinja_append_text(run, to, "Markup(");
    append_quoted(run, to, x.string);
    if (x.is_markup) jinja_append_text(run, to, ")");
    break;
  case JINJA_LIST:
  case JINJA_TUPLE: append_items(run, to, x); break;
  case JINJA_DICT:
  case JINJA_NAMESPACE: append_entries(run, to, x); break;
  default:
    jinja_append_text(run, to, "<");
    jinja_append_text(run, to, jinja_type_name(x));
    jinja_append_text(run, to, ">");
  }
  jinja_leave(run);
}

jinja_string jinja_repr(jinja_run *run, jinja_value x) {
  jinja_string text = {0};
  append_repr(run, &text, x);
  return text;
}

jinja_string jinja_str(jinja_run *run, jinja_value x) {
  if (x.kind == JINJA_UNDEFINED || x.kind == JINJA_ABSENT) return (jinja_string){0};
  return x.kind == JINJA_STRING ? x.string : jinja_repr(run, x);
}

typedef struct json_writer {
  jinja_run *run;
  const jinja_json_style *style;
  jinja_string text;
  int level;
} json_writer;

static void write_json(json_writer *writer, jinja_value x);

static void write_text(json_writer *writer, const char *text) {
  jinja_append_text(writer->run, &writer->text, text);
}

static void break_line(json_writer *writer) {
  if (!writer->style->is_indented) return;
  write_text(writer, "\n");
  jinja_append_repeated(writer->run, &writer->text, writer->style->indent, writer->level);
}

static void write_key(json_writer *writer, jinja_value key) {
  bool is_scalar = jinja_is_number(key) || key.kind == JINJA_NONE;
  if (!is_scalar) jinja_as_string(writer->run, key);
  if (is_scalar) write_text(writer, "\"");
  write_json(writer, key);
  if (is_scalar) write_text(writer, "\"");
  jinja_append(writer->run, &writer->text, writer->style->key_separator);
}

static const jinja_entry *entries_in_order(json_writer *writer, const jinja_dict *dict) {
  if (!writer->style->sort_keys || !dict->count) return dict->entries;
  jinja_entry *sorted = jinja_allocate(writer->run, dict->count, sizeof *sorted);
  memcpy(sorted, dict->entries, dict->count * sizeof *sorted);
  jinja_sort(writer->run, sorted, dict->count, false);
  return sorted;
}

static void write_container(json_writer *writer, jinja_value x) {
  bool is_dict = x.kind == JINJA_DICT;
  const jinja_entry *entries = is_dict ? entries_in_order(writer, x.dict) : NULL;
  size_t count = is_dict ? x.dict->count : x.list.count;
  write_text(writer, is_dict ? "{" : "[");
  writer->level++;
  for (size_t i = 0; i < count; i++) {
    if (i) jinja_append(writer->run, &writer->text, writer->style->item_separator);
    break_line(writer);
    if (is_dict) write_key(writer, entries[i].key);
    write_json(writer, is_dict ? entries[i].value : x.list.items[i]);
  }
  writer->level--;
  if (count) break_line(writer);
  write_text(writer, is_dict ? "}" : "]");
}

static void write_json(json_writer *writer, jinja_value x) {
  jinja_run *run = writer->run;
  jinja_enter(run);
  if (x.kind == JINJA_NONE || x.kind == JINJA_BOOL) {
    write_text(writer, x.kind == JINJA_NONE ? "null" : x.integer ? "true" : "false");
  } else if (x.kind == JINJA_FLOAT && !isfinite(x.real)) {
    write_text(writer, isnan(x.real) ? "NaN" : x.real > 0 ? "Infinity" : "-Infinity");
  } else if (jinja_is_number(x)) {
    append_number(run, &writer->text, x);
  } else if (x.kind == JINJA_STRING) {
    write_text(writer, "\"");
    append_escaped(run, &writer->text, x.string, escape_json, writer->style->ascii_only);
    write_text(writer, "\"");
  } else if (jinja_is_list(x) || x.kind == JINJA_DICT) {
    write_container(writer, x);
  } else {
    jinja_fail_type(run, x, "something that JSON can hold");
  }
  jinja_leave(run);
}

jinja_string jinja_json(jinja_run *run, jinja_value x, const jinja_json_style *style) {
  json_writer writer = {.run = run, .style = style};
  write_json(&writer, x);
  return writer.text;
}
