// The methods of Python's strings. Indices count code points.
#include <utf8proc.h>

#include "base/util.h"
#include "chat/jinja/builtins.h"
#include "chat/jinja/print.h"

static void push_string(jinja_run *run, jinja_list *list, jinja_string string) {
  jinja_push(run, list, jinja_of_string(string));
}

static jinja_value strip(const jinja_call *call) {
  bool is_given = jinja_is_given(call->at[0]);
  jinja_string characters = is_given ? jinja_as_string(call->run, call->at[0]) : (jinja_string){0};
  return jinja_of_string(
      jinja_strip(call->run, call->self.string, call->variant, is_given ? &characters : NULL));
}

static jinja_value change_case(const jinja_call *call) {
  return jinja_of_string(jinja_change_case(call->run, call->self.string, call->variant));
}

static jinja_value has_case(const jinja_call *call) {
  return jinja_bool(jinja_has_case(call->run, call->self.string, call->variant));
}

enum { LETTERS = 1, DIGITS = 2, SPACES = 4 };

static int class_of(int32_t character) {
  utf8proc_category_t category = utf8proc_category(character);
  if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) return LETTERS;
  return category == UTF8PROC_CATEGORY_ND ? DIGITS : jinja_is_space(character) ? SPACES : 0;
}

static jinja_value consists_of(const jinja_call *call) {
  jinja_string string = call->self.string;
  for (size_t at = 0; at < string.length; jinja_spend(call->run, 1)) {
    if (!(class_of(jinja_next(string, &at)) & call->variant)) return jinja_bool(false);
  }
  return jinja_bool(string.length > 0);
}

// The part of the string between the optional second and third arguments.
static jinja_string window(const jinja_call *call) {
  if (!call->at[1].kind) return call->self.string;
  return jinja_slice(call->run, call->self, call->at[1], call->at[2], jinja_none()).string;
}

// Nothing is found in a window that starts past its end, not even the empty string.
static bool starts_past_its_end(const jinja_call *call) {
  if (!call->at[1].kind) return false;
  int64_t length = jinja_length(call->run, call->self);
  int64_t start = jinja_integer_or(call->run, call->at[1], 0);
  int64_t end = jinja_integer_or(call->run, call->at[2], length);
  if (start < 0) start = wf_max64(start + length, 0);
  return start > (end < 0 ? wf_max64(end + length, 0) : wf_min64(end, length));
}

static bool has_affix(jinja_run *run, jinja_string string, jinja_string affix, jinja_sides side) {
  if (affix.length > string.length) return false;
  jinja_spend_bytes(run, affix.length);
  size_t start = side == JINJA_LEFT ? 0 : string.length - affix.length;
  return jinja_same(jinja_cut(string, start, start + affix.length), affix);
}

static jinja_value starts_or_ends(const jinja_call *call) {
  jinja_string string = window(call);
  if (starts_past_its_end(call)) return jinja_bool(false);
  jinja_list choices = {call->at, 1, NULL};
  if (call->at[0].kind == JINJA_TUPLE) choices = call->at[0].list;
  for (size_t i = 0; i < choices.count; i++) {
    jinja_string affix = jinja_as_string(call->run, choices.items[i]);
    jinja_spend(call->run, 1);
    if (has_affix(call->run, string, affix, call->variant)) return jinja_bool(true);
  }
  return jinja_bool(false);
}

static jinja_value remove_affix(const jinja_call *call) {
  jinja_string string = call->self.string, affix = jinja_as_string(call->run, call->at[0]);
  if (!has_affix(call->run, string, affix, call->variant)) return call->self;
  size_t start = call->variant == JINJA_LEFT ? affix.length : 0;
  return jinja_of_string(jinja_cut(string, start, start + string.length - affix.length));
}

static int64_t find_from(jinja_run *run, jinja_string string, jinja_string part, jinja_sides side) {
  return side == JINJA_LEFT ? jinja_find(run, string, part, 0) : jinja_find_last(run, string, part);
}

static jinja_value find(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_string string = window(call);
  int64_t at = find_from(run, string, jinja_as_string(run, call->at[0]), call->variant);
  if (at < 0 || starts_past_its_end(call)) return jinja_integer(-1);
  size_t skipped = 0;
  if (jinja_is_given(call->at[1]))
    skipped = jinja_slice(run, call->self, jinja_none(), call->at[1], jinja_none()).string.length;
  return jinja_integer(jinja_count_characters(run, jinja_cut(call->self.string, 0, skipped + at)));
}

static jinja_value index_of(const jinja_call *call) {
  jinja_value index = find(call);
  if (index.integer < 0) jinja_fail(call->run, "'index' does not find the substring");
  return index;
}

static jinja_value count(const jinja_call *call) {
  jinja_string string = window(call), part = jinja_as_string(call->run, call->at[0]);
  if (starts_past_its_end(call)) return jinja_integer(0);
  if (!part.length) return jinja_integer(jinja_count_characters(call->run, string) + 1);
  int64_t found = 0;
  for (int64_t at = 0; (at = jinja_find(call->run, string, part, at)) >= 0; at += part.length)
    found++;
  return jinja_integer(found);
}

static jinja_value replace(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_string string = call->self.string, result = {0};
  jinja_string old = jinja_as_string(run, call->at[0]), new = jinja_as_string(run, call->at[1]);
  uint64_t left = jinja_integer_or(run, call->at[2], -1);
  size_t copied = 0, from = 0;
  for (int64_t at; left-- && (at = jinja_find(run, string, old, from)) >= 0;) {
    jinja_append(run, &result, jinja_cut(string, copied, at));
    jinja_append(run, &result, new);
    from = copied = at + old.length;
    if (old.length) continue;
    if (from == string.length) break;
    jinja_next(string, &from);  // the empty string is found between characters
  }
  if (!copied && !result.length) return call->self;
  jinja_append(run, &result, jinja_cut(string, copied, string.length));
  return jinja_of_string(result);
}

// The first white space from one side, or an empty string.
static jinja_string find_space(jinja_run *run, jinja_string string, jinja_sides side) {
  bool forwards = side == JINJA_LEFT;
  for (size_t at = forwards ? 0 : string.length; at != (forwards ? string.length : 0);
       jinja_spend(run, 1)) {
    size_t from = at;
    if (!jinja_is_space(forwards ? jinja_next(string, &at) : jinja_previous(string, &at))) continue;
    return forwards ? jinja_cut(string, from, at) : jinja_cut(string, at, from);
  }
  return (jinja_string){0};
}

// The first `separator` from one side as a part of `string`, or an empty string.
static jinja_string find_separator(jinja_run *run, jinja_string string, jinja_value separator,
                                   jinja_sides side) {
  if (!jinja_as_string(run, separator).length) jinja_fail(run, "a separator is empty");
  int64_t at = find_from(run, string, separator.string, side);
  return at < 0 ? (jinja_string){0} : jinja_cut(string, at, at + separator.string.length);
}

static jinja_string before(jinja_string string, jinja_string part) {
  return jinja_cut(string, 0, part.bytes - string.bytes);
}

static jinja_string after(jinja_string string, jinja_string part) {
  return jinja_cut(string, part.bytes - string.bytes + part.length, string.length);
}

static jinja_value split(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_sides side = call->variant;
  bool at_spaces = !jinja_is_given(call->at[0]);
  jinja_string rest = call->self.string;
  jinja_list parts = {0};
  for (uint64_t left = jinja_integer_or(run, call->at[1], -1);; left--) {
    if (at_spaces) rest = jinja_strip(run, rest, side, NULL);
    jinja_string gap =
        at_spaces ? find_space(run, rest, side) : find_separator(run, rest, call->at[0], side);
    if (!left || !gap.length) break;
    push_string(run, &parts, side == JINJA_LEFT ? before(rest, gap) : after(rest, gap));
    rest = side == JINJA_LEFT ? after(rest, gap) : before(rest, gap);
  }
  if (rest.length || !at_spaces) push_string(run, &parts, rest);
  jinja_value result = jinja_of_list(JINJA_LIST, parts);
  if (side == JINJA_LEFT) return result;
  return jinja_slice(run, result, jinja_none(), jinja_none(), jinja_integer(-1));
}

static jinja_value partition(const jinja_call *call) {
  jinja_string string = call->self.string, pieces[3] = {0};
  pieces[1] = find_separator(call->run, string, call->at[0], call->variant);
  if (pieces[1].length) {
    pieces[0] = before(string, pieces[1]);
    pieces[2] = after(string, pieces[1]);
  } else {
    pieces[call->variant == JINJA_LEFT ? 0 : 2] = string;
  }
  jinja_list parts = {0};
  for (int i = 0; i < 3; i++) push_string(call->run, &parts, pieces[i]);
  return jinja_of_list(JINJA_TUPLE, parts);
}

static bool ends_line(int32_t character) {
  return (character >= '\n' && character <= '\r') || (character >= 0x1C && character <= 0x1E) ||
         character == 0x85 || character == 0x2028 || character == 0x2029;
}

jinja_list jinja_lines(jinja_run *run, jinja_string string, bool keep_ends) {
  jinja_spend(run, string.length / 4);
  jinja_list lines = {0};
  size_t start = 0;
  for (size_t end = 0, at = 0; at < string.length; end = at) {
    int32_t character = jinja_next(string, &at);
    if (!ends_line(character)) continue;
    if (character == '\r' && at < string.length && string.bytes[at] == '\n') at++;
    push_string(run, &lines, jinja_cut(string, start, keep_ends ? at : end));
    start = at;
  }
  if (start < string.length) push_string(run, &lines, jinja_cut(string, start, string.length));
  return lines;
}

static jinja_value split_lines(const jinja_call *call) {
  return jinja_of_list(JINJA_LIST,
                       jinja_lines(call->run, call->self.string, jinja_truth(call->at[0])));
}

static jinja_value join(const jinja_call *call) {
  jinja_list parts = jinja_iterate(call->run, call->at[0]);
  jinja_string result = {0};
  for (size_t i = 0; i < parts.count; i++) {
    if (i) jinja_append(call->run, &result, call->self.string);
    jinja_append(call->run, &result, jinja_as_string(call->run, parts.items[i]));
  }
  return jinja_of_string(result);
}

// The variant is the sides that are filled.
static jinja_value pad(const jinja_call *call) {
  jinja_run *run = call->run;
  int64_t width = jinja_as_integer(run, call->at[0]), length = jinja_length(run, call->self);
  int64_t room = width > length ? width - length : 0;
  int64_t left = call->variant == JINJA_LEFT ? room : 0;
  if (call->variant == JINJA_BOTH) left = room / 2 + (room & width & 1);
  jinja_string fill = call->at[1].kind ? jinja_as_string(run, call->at[1]) : jinja_literal(" ");
  jinja_string result = {0};
  jinja_append_repeated(run, &result, fill, left);
  jinja_append(run, &result, call->self.string);
  jinja_append_repeated(run, &result, fill, room - left);
  return jinja_of_string(result);
}

static jinja_value fill_with_zeros(const jinja_call *call) {
  jinja_string string = call->self.string;
  int64_t width = jinja_as_integer(call->run, call->at[0]),
          length = jinja_length(call->run, call->self);
  size_t sign = string.length && (string.bytes[0] == '+' || string.bytes[0] == '-');
  jinja_string result = jinja_cut(string, 0, sign);
  jinja_append_repeated(call->run, &result, jinja_literal("0"),
                        width > length ? width - length : 0);
  jinja_append(call->run, &result, jinja_cut(string, sign, string.length));
  return jinja_of_string(result);
}

static jinja_value format(const jinja_call *call) {
  const jinja_arguments *given = call->given;
  return jinja_of_string(
      jinja_format(call->run, call->self.string, given->positional, &given->named));
}

const jinja_builtin jinja_string_methods[] = {
    {"strip", strip, "chars?", JINJA_BOTH},
    {"lstrip", strip, "chars?", JINJA_LEFT},
    {"rstrip", strip, "chars?", JINJA_RIGHT},
    {"startswith", starts_or_ends, "prefix start? end?", JINJA_LEFT},
    {"endswith", starts_or_ends, "suffix start? end?", JINJA_RIGHT},
    {"removeprefix", remove_affix, "prefix", JINJA_LEFT},
    {"removesuffix", remove_affix, "suffix", JINJA_RIGHT},
    {"split", split, "sep? maxsplit?", JINJA_LEFT},
    {"rsplit", split, "sep? maxsplit?", JINJA_RIGHT},
    {"partition", partition, "sep", JINJA_LEFT},
    {"rpartition", partition, "sep", JINJA_RIGHT},
    {"splitlines", split_lines, "keepends?", 0},
    {"join", join, "iterable", 0},
    {"replace", replace, "old new count?", 0},
    {"format", format, "*", 0},
    {"find", find, "sub start? end?", JINJA_LEFT},
    {"rfind", find, "sub start? end?", JINJA_RIGHT},
    {"index", index_of, "sub start? end?", JINJA_LEFT},
    {"rindex", index_of, "sub start? end?", JINJA_RIGHT},
    {"count", count, "sub start? end?", 0},
    {"lower", change_case, "", JINJA_LOWER},
    {"upper", change_case, "", JINJA_UPPER},
    {"capitalize", change_case, "", JINJA_CAPITALIZED},
    {"title", change_case, "", JINJA_TITLE},
    {"ljust", pad, "width fillchar?", JINJA_RIGHT},
    {"rjust", pad, "width fillchar?", JINJA_LEFT},
    {"center", pad, "width fillchar?", JINJA_BOTH},
    {"zfill", fill_with_zeros, "width", 0},
    {"islower", has_case, "", JINJA_LOWER},
    {"isupper", has_case, "", JINJA_UPPER},
    {"isalpha", consists_of, "", LETTERS},
    {"isdigit", consists_of, "", DIGITS},
    {"isalnum", consists_of, "", LETTERS | DIGITS},
    {"isspace", consists_of, "", SPACES},
    {0},
};
