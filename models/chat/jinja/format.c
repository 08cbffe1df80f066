// Python's two kinds of format string: `%` and str.format.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "chat/jinja/print.h"

enum { MAX_PRECISION = 100 };

// How one value is to be written.
typedef struct field {
  jinja_string fill;
  char align;  // '<', '>', '^', or '=' for padding after the sign; 0 for the type's default
  char sign;   // what a positive number starts with, or 0
  char type;
  int64_t width, precision;  // -1 if not given
} field;

typedef struct reader {
  jinja_run *run;
  jinja_string text;
  size_t at;
} reader;

// The next byte if it is among `choices`, or else 0.
static char take(reader *in, const char *choices) {
  char byte = in->at < in->text.length ? in->text.bytes[in->at] : 0;
  return byte && strchr(choices, byte) ? in->text.bytes[in->at++] : 0;
}

static int64_t take_count(reader *in) {
  int64_t count = -1;
  for (char digit; (digit = take(in, "0123456789"));) {
    count = (count < 0 ? 0 : 10 * count) + digit - '0';
    if (count > JINJA_MAX_STRING) jinja_fail(in->run, "a number in a format is too large");
  }
  return count;
}

static jinja_string take_until(reader *in, const char *stops) {
  size_t start = in->at;
  while (in->at < in->text.length && !memchr(stops, in->text.bytes[in->at], strlen(stops)))
    in->at++;
  return jinja_cut(in->text, start, in->at);
}

static void take_sizes(reader *in, field *form) {
  form->width = take_count(in);
  form->precision = -1;
  if (!take(in, ".")) return;
  int64_t precision = take_count(in);
  form->precision = precision < 0 ? 0 : precision;
}

// With a precision and no type, a whole float still looks like a float: "12.0", or else "1.2e+01".
static void mark_as_float(char *text, size_t size, double value, int precision) {
  int digits = (int)strspn(text, "0123456789");
  if (text[digits]) return;
  if (digits < precision) {
    memcpy(text + digits, ".0", sizeof ".0");
    return;
  }
  while (digits > 1 && text[digits - 1] == '0') digits--;
  snprintf(text, size, "%.*e", digits - 1, value);
}

static jinja_string magnitude(jinja_run *run, jinja_value x, const field *form) {
  if (!form->type && form->precision < 0) {
    jinja_string whole = jinja_str(run, x);
    return jinja_cut(whole, whole.bytes[0] == '-', whole.length);
  }
  if (form->precision > MAX_PRECISION) jinja_fail(run, "a format's precision is too large");
  char text[320 + MAX_PRECISION];
  int precision = form->precision < 0 ? 6 : (int)form->precision;
  if (form->type && strchr("dioxX", form->type)) {
    uint64_t bits = jinja_as_integer(run, x), size = x.integer < 0 ? -bits : bits;
    char pattern[] = {'%', '.', '*', 'l', 'l', strchr("di", form->type) ? 'u' : form->type, 0};
    snprintf(text, sizeof text, pattern, form->precision > 0 ? precision : 1,
             (unsigned long long)size);
  } else {
    char pattern[] = {'%', '.', '*', form->type ? form->type : 'g', 0};
    double size = fabs(jinja_as_real(run, x));
    snprintf(text, sizeof text, pattern, precision, size);
    if (!form->type) mark_as_float(text, sizeof text, size, precision);
  }
  jinja_string digits = {0};
  jinja_spend(run, 32 + strlen(text));
  jinja_append_text(run, &digits, text);
  return digits;
}

static void append_field(jinja_run *run, jinja_string *to, jinja_value x, const field *form) {
  bool is_number = form->type ? form->type != 's' : jinja_is_number(x);
  char sign[2] = "";
  jinja_string body;
  if (is_number) {
    sign[0] = signbit(jinja_as_real(run, x)) ? '-' : form->sign;
    body = magnitude(run, x, form);
  } else {
    body = jinja_str(run, x);
    if (form->precision >= 0)
      body = jinja_cut(body, 0, jinja_offset_of(run, body, form->precision));
  }
  int64_t room = form->width - (int64_t)(jinja_count_characters(run, body) + strlen(sign));
  char align = form->align ? form->align : is_number ? '>' : '<';
  int64_t before = align == '<' ? 0 : align == '^' ? room / 2 : room;
  if (align == '=') jinja_append_text(run, to, sign);
  jinja_append_repeated(run, to, form->fill, before);
  if (align != '=') jinja_append_text(run, to, sign);
  jinja_append(run, to, body);
  jinja_append_repeated(run, to, form->fill, room - before);
}

static jinja_value named_value(jinja_run *run, const jinja_dict *named, jinja_string name) {
  const jinja_value *found = jinja_get(run, named, jinja_of_string(name));
  if (!found) jinja_fail(run, "the format has no value for '%.*s'", JINJA_SHOW(name));
  return *found;
}

static jinja_value value_at(jinja_run *run, jinja_list values, size_t index) {
  if (index >= values.count) jinja_fail(run, "the format has too few values");
  return values.items[index];
}

static field take_percent_field(reader *in) {
  field form = {.fill = jinja_literal(" "), .align = '>'};
  for (char flag; (flag = take(in, "-+ 0"));) {
    if (flag == '-') form.align = '<';
    if (flag == '0' && form.align != '<') form.align = '=';
    if (flag == '+' || (flag == ' ' && !form.sign)) form.sign = flag;
  }
  take_sizes(in, &form);
  form.type = take(in, "srdioxXeEfFgG");
  if (!form.type) jinja_fail(in->run, "'%.*s' has an unknown %% format", JINJA_SHOW(in->text));
  if (form.align == '=' && !strchr("sr", form.type)) form.fill = jinja_literal("0");
  return form;
}

jinja_string jinja_percent(jinja_run *run, jinja_string pattern, jinja_value values) {
  jinja_list list = values.kind == JINJA_TUPLE ? values.list : (jinja_list){&values, 1, NULL};
  jinja_string result = {0};
  reader in = {run, pattern, 0};
  size_t used = 0;
  jinja_spend(run, pattern.length);
  while (jinja_append(run, &result, take_until(&in, "%")), take(&in, "%")) {
    if (take(&in, "%")) {
      jinja_append(run, &result, jinja_cut(pattern, in.at - 1, in.at));
      continue;
    }
    bool is_named = values.kind == JINJA_DICT && take(&in, "(");
    jinja_value x = is_named ? named_value(run, values.dict, take_until(&in, ")"))
                             : value_at(run, list, used++);
    if (is_named) take(&in, ")");
    field form = take_percent_field(&in);
    if (form.type == 'r') x = jinja_of_string(jinja_repr(run, x)), form.type = 's';
    if (strchr("di", form.type) && x.kind == JINJA_FLOAT && fabs(x.real) < 0x1p63) {
      x = jinja_integer((int64_t)x.real);
    }
    append_field(run, &result, x, &form);
  }
  bool may_be_unused =
      values.kind == JINJA_DICT || values.kind == JINJA_LIST || values.kind == JINJA_UNDEFINED;
  if (used < list.count && !may_be_unused) jinja_fail(run, "the format has too many values");
  return result;
}

// What follows the colon in "{:*>8.2f}".
static field take_brace_field(reader *in, jinja_value x) {
  field form = {0};
  size_t start = in->at;
  if (start < in->text.length && in->text.bytes[start] != '}') jinja_next(in->text, &in->at);
  if ((form.align = take(in, "<>^=")) && in->at > start + 1) {
    form.fill = jinja_cut(in->text, start, in->at - 1);
  } else {
    in->at = start;
    form.align = take(in, "<>^=");
  }
  form.sign = take(in, "+ ");
  bool has_zeros = take(in, "0");
  if (!form.fill.length) form.fill = jinja_literal(has_zeros ? "0" : " ");
  if (has_zeros && !form.align && jinja_is_number(x)) form.align = '=';
  take_sizes(in, &form);
  form.type = take(in, "sdoxXeEfFgG");
  if (!form.type && in->at > start && jinja_is_number(x) && x.kind != JINJA_FLOAT) form.type = 'd';
  if (form.type && strchr("doxX", form.type) && form.precision >= 0)
    jinja_fail(in->run, "an integer's {} format takes no precision");
  return form;
}

jinja_string jinja_format(jinja_run *run, jinja_string pattern, jinja_list positional,
                          const jinja_dict *named) {
  jinja_string result = {0};
  reader in = {run, pattern, 0};
  size_t used = 0;
  jinja_spend(run, pattern.length);
  for (char brace; jinja_append(run, &result, take_until(&in, "{}")), (brace = take(&in, "{}"));) {
    if (take(&in, (char[]){brace, 0})) {
      jinja_append(run, &result, jinja_cut(pattern, in.at - 1, in.at));
      continue;
    }
    int64_t index = take_count(&in);
    jinja_string name = index < 0 ? take_until(&in, "!:}") : (jinja_string){0};
    jinja_value x = name.length ? named_value(run, named, name)
                                : value_at(run, positional, index < 0 ? used++ : (size_t)index);
    if (take(&in, "!"))
      x = jinja_of_string((take(&in, "rs") == 'r' ? jinja_repr : jinja_str)(run, x));
    take(&in, ":");
    field form = take_brace_field(&in, x);
    if (brace == '}' || !take(&in, "}")) {
      jinja_fail(run, "'%.*s' has an unknown {} format", JINJA_SHOW(pattern));
    }
    append_field(run, &result, x, &form);
  }
  return result;
}
