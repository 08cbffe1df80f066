// The filters that take one value as a whole: text, numbers and conversions.
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "chat/jinja/builtins.h"
#include "chat/jinja/print.h"

static jinja_string text_of(const jinja_call *call) { return jinja_str(call->run, call->self); }

// Calls a string method on the filter's subject as text.
static jinja_value by_method(const jinja_call *call, const char *name, const jinja_value *values,
                             size_t count) {
  const jinja_builtin *method = jinja_find_builtin(jinja_string_methods, jinja_literal(name));
  jinja_arguments given = {.positional = {values, count, NULL}};
  jinja_value result = jinja_invoke(call->run, method, jinja_of_string(text_of(call)), &given);
  result.is_markup = call->self.is_markup;
  return result;
}

static jinja_value trim(const jinja_call *call) { return by_method(call, "strip", call->at, 1); }

static jinja_value center(const jinja_call *call) {
  jinja_value width = jinja_integer(jinja_integer_or(call->run, call->at[0], 80));
  return by_method(call, "center", &width, 1);
}

static jinja_value replace(const jinja_call *call) {
  jinja_value values[] = {jinja_of_string(jinja_str(call->run, call->at[0])),
                          jinja_of_string(jinja_str(call->run, call->at[1])), call->at[2]};
  return jinja_of_string(by_method(call, "replace", values, 3).string);
}

static jinja_value change_case(const jinja_call *call) {
  return jinja_of_string(jinja_change_case(call->run, text_of(call), call->variant));
}

// Unlike Python's, Jinja's words start only after white space, a hyphen or an opening bracket.
static jinja_value title(const jinja_call *call) {
  jinja_string string = text_of(call), result = {0};
  for (size_t start = 0, at = 0; at < string.length; start = at) {
    size_t second = start;
    jinja_next(string, &second);
    while (at < string.length) {
      int32_t character = jinja_next(string, &at);
      if (jinja_is_space(character) || (character < 0x80 && memchr("-({[<", character, 5))) break;
    }
    jinja_append(call->run, &result,
                 jinja_change_case(call->run, jinja_cut(string, start, second), JINJA_UPPER));
    jinja_append(call->run, &result,
                 jinja_change_case(call->run, jinja_cut(string, second, at), JINJA_LOWER));
  }
  return jinja_of_string(result);
}

// A string as it is, or so many spaces.
static jinja_string indentation(jinja_run *run, jinja_value width) {
  if (width.kind == JINJA_STRING) return width.string;
  jinja_string spaces = {0};
  jinja_append_repeated(run, &spaces, jinja_literal(" "), jinja_integer_or(run, width, 4));
  return spaces;
}

static jinja_value indent(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_string string = jinja_as_string(run, call->self), margin = indentation(run, call->at[0]);
  jinja_append_text(run, &string, "\n");
  jinja_list lines = jinja_lines(run, string, false);
  jinja_string result = {0};
  for (size_t i = 0; i < lines.count; i++) {
    jinja_string line = lines.items[i].string;
    if (i) jinja_append_text(run, &result, "\n");
    if (i ? line.length || jinja_truth(call->at[2]) : jinja_truth(call->at[1])) {
      jinja_append(run, &result, margin);
    }
    jinja_append(run, &result, line);
  }
  return jinja_of_string(result);
}

static jinja_value truncate_text(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_string string = text_of(call);
  jinja_string end = call->at[2].kind ? jinja_as_string(run, call->at[2]) : jinja_literal("...");
  int64_t length = jinja_integer_or(run, call->at[0], 255);
  int64_t end_length = (int64_t)jinja_count_characters(run, end);
  if (length < end_length) jinja_fail(run, "'truncate' has no room for its ending");
  int64_t excess = (int64_t)jinja_count_characters(run, string) - length;
  if (excess <= jinja_integer_or(run, call->at[3], 5)) return call->self;
  string = jinja_cut(string, 0, jinja_offset_of(run, string, length - end_length));
  int64_t space = jinja_truth(call->at[1]) ? -1 : jinja_find_last(run, string, jinja_literal(" "));
  if (space >= 0) string = jinja_cut(string, 0, space);
  jinja_append(run, &string, end);
  return jinja_of_string(string);
}

static jinja_value count_words(const jinja_call *call) {
  jinja_string string = text_of(call);
  jinja_spend(call->run, string.length);
  int64_t words = 0;
  bool in_word = false;
  for (size_t at = 0; at < string.length;) {
    int32_t character = jinja_next(string, &at);
    char group = utf8proc_category_string(character)[0];
    bool is_word = group == 'L' || group == 'N' || character == '_';
    words += is_word && !in_word;
    in_word = is_word;
  }
  return jinja_integer(words);
}

static jinja_value format(const jinja_call *call) {
  jinja_dict *named = JINJA_NEW(call->run, jinja_dict);
  *named = call->given->named;
  jinja_value values =
      named->count ? jinja_of_dict(named) : jinja_of_list(JINJA_TUPLE, call->given->positional);
  return jinja_of_string(jinja_percent(call->run, text_of(call), values));
}

// The variant says whether the result is markup.
static jinja_value to_string(const jinja_call *call) {
  jinja_value result = jinja_of_string(text_of(call));
  result.is_markup = call->variant || call->self.is_markup;
  return result;
}

// The variant says whether markup is escaped too.
static jinja_value escape(const jinja_call *call) {
  return jinja_escape(call->run, call->variant ? jinja_of_string(text_of(call)) : call->self);
}

static jinja_value to_json(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_json_style style = {.ascii_only = jinja_truth(call->at[0]),
                            .is_indented = jinja_is_given(call->at[1]),
                            .key_separator = jinja_literal(": "),
                            .sort_keys = jinja_truth(call->at[3])};
  if (style.is_indented) style.indent = indentation(run, call->at[1]);
  style.item_separator = jinja_literal(style.is_indented ? "," : ", ");
  if (jinja_is_given(call->at[2])) {
    jinja_list separators = jinja_iterate(run, call->at[2]);
    if (separators.count != 2) jinja_fail(run, "'tojson' takes two separators");
    style.item_separator = jinja_as_string(run, separators.items[0]);
    style.key_separator = jinja_as_string(run, separators.items[1]);
  }
  return jinja_of_string(jinja_json(run, call->self, &style));
}

static jinja_value or_default(const jinja_call *call) {
  bool is_missing =
      call->self.kind == JINJA_UNDEFINED || (jinja_truth(call->at[1]) && !jinja_truth(call->self));
  return !is_missing ? call->self : call->at[0].kind ? call->at[0] : jinja_of_text("");
}

// The subject without white space around it, if it is a string that may spell a number.
static const char *digits_of(const jinja_call *call) {
  if (call->self.kind == JINJA_UNDEFINED) jinja_fail_type(call->run, call->self, "a number");
  if (call->self.kind != JINJA_STRING) return NULL;
  jinja_string string = jinja_strip(call->run, call->self.string, JINJA_BOTH, NULL);
  jinja_spend(call->run, string.length);
  const char *digits = jinja_terminated(call->run, string);
  return string.length && strlen(digits) == string.length ? digits : NULL;
}

static bool read_real(const jinja_call *call, double *x) {
  if (jinja_is_number(call->self)) return *x = jinja_as_real(call->run, call->self), true;
  const char *digits = digits_of(call);
  if (!digits || strpbrk(digits, "xX(")) return false;
  char *end;
  *x = strtod(digits, &end);
  return !*end;
}

static jinja_value to_float(const jinja_call *call) {
  double x;
  return read_real(call, &x) ? jinja_float(x) : call->at[0].kind ? call->at[0] : jinja_float(0);
}

static jinja_value to_integer(const jinja_call *call) {
  if (jinja_is_integer(call->self)) return jinja_integer(call->self.integer);
  const char *digits = digits_of(call);
  int64_t base = jinja_integer_or(call->run, call->at[1], 10);
  if (digits && base >= 2 && base <= 36) {
    char *end;
    errno = 0;
    int64_t integer = strtoll(digits, &end, (int)base);
    if (!errno && !*end) return jinja_integer(integer);
  }
  double x;
  if (!read_real(call, &x) || !isfinite(x)) {
    return call->at[0].kind ? call->at[0] : jinja_integer(0);
  }
  if (fabs(x) >= 0x1p63) jinja_fail(call->run, "an integer does not fit in 64 bits");
  return jinja_integer((int64_t)x);
}

static jinja_value absolute(const jinja_call *call) {
  jinja_value negated = jinja_negate(call->run, call->self);
  return signbit(jinja_as_real(call->run, call->self)) ? negated : jinja_negate(call->run, negated);
}

static jinja_value round_number(const jinja_call *call) {
  jinja_run *run = call->run;
  double x = jinja_as_real(run, call->self);
  int64_t places = jinja_integer_or(run, call->at[0], 0);
  if (places < -18 || places > 100) jinja_fail(run, "the precision of 'round' is out of range");
  double scale = pow(10, (double)places);
  jinja_string method =
      call->at[1].kind ? jinja_as_string(run, call->at[1]) : jinja_literal("common");
  if (jinja_spells(method, "ceil")) return jinja_float(ceil(x * scale) / scale + 0.0);
  if (jinja_spells(method, "floor")) return jinja_float(floor(x * scale) / scale + 0.0);
  if (!jinja_spells(method, "common")) jinja_fail(run, "'round' takes common, ceil or floor");
  if (places < 0) {
    double unit = pow(10, (double)-places), rounded = nearbyint(x / unit) * unit;
    bool is_whole = jinja_is_integer(call->self) && fabs(rounded) < 0x1p63;
    return is_whole ? jinja_integer((int64_t)rounded) : jinja_float(rounded);
  }
  if (jinja_is_integer(call->self)) return jinja_integer(call->self.integer);
  char text[416];  // printf rounds the exact decimal value, as Python does
  jinja_spend(run, 32 + snprintf(text, sizeof text, "%.*f", (int)places, x));
  return jinja_float(strtod(text, NULL));
}

const jinja_builtin jinja_scalar_filters[] = {
    {"trim", trim, "chars?", 0},
    {"tojson", to_json, "ensure_ascii? indent? separators? sort_keys?", 0},
    {"string", to_string, "", false},
    {"safe", to_string, "", true},
    {"default", or_default, "default_value? boolean?", 0},
    {"d", or_default, "default_value? boolean?", 0},
    {"replace", replace, "old new count?", 0},
    {"lower", change_case, "", JINJA_LOWER},
    {"upper", change_case, "", JINJA_UPPER},
    {"capitalize", change_case, "", JINJA_CAPITALIZED},
    {"title", title, "", 0},
    {"indent", indent, "width? first? blank?", 0},
    {"center", center, "width?", 0},
    {"truncate", truncate_text, "length? killwords? end? leeway?", 0},
    {"wordcount", count_words, "", 0},
    {"format", format, "*", 0},
    {"escape", escape, "", false},
    {"e", escape, "", false},
    {"forceescape", escape, "", true},
    {"int", to_integer, "default? base?", 0},
    {"float", to_float, "default?", 0},
    {"abs", absolute, "", 0},
    {"round", round_number, "precision? method?", 0},
    {0},
};
