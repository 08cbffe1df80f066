// Cuts a template into tokens as Jinja does with trim_blocks and lstrip_blocks on.
#include "chat/jinja/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/util.h"

typedef struct lexer {
  jinja_run *run;
  const char *start, *at, *end;  // of text that ends in a NUL
  const char *counted;           // lines are counted up to here
  const jinja_token **tail;
} lexer;

static jinja_string between(const char *start, const char *end) {
  return (jinja_string){start, end - start, NULL};
}

static void count_lines(lexer *in) {
  for (; in->counted < in->at; in->counted++) in->run->line += *in->counted == '\n';
}

static jinja_token *emit(lexer *in, jinja_token_kind kind, jinja_string text) {
  jinja_token *token = JINJA_NEW(in->run, jinja_token);
  *token = (jinja_token){.kind = kind, .line = in->run->line, .text = text, .next = token};
  *in->tail = token;
  in->tail = &token->next;
  return token;
}

static bool take(lexer *in, const char *text) {
  size_t length = strlen(text);
  if (strncmp(in->at, text, length)) return false;
  in->at += length;
  return true;
}

static void skip_space(lexer *in) {
  in->at = in->end - jinja_strip(in->run, between(in->at, in->end), JINJA_LEFT, NULL).length;
}

// Takes the end of a tag, such as "%}", with the white space that it removes.
static bool take_closer(lexer *in, const char *closer) {
  bool is_block = closer[0] != '}';
  char sign = *in->at == '-' || (*in->at == '+' && is_block) ? *in->at : 0;
  if (strncmp(in->at + !!sign, closer, 2)) return false;
  in->at += 2 + !!sign;
  if (sign == '-') skip_space(in);
  if (!sign && is_block) take(in, "\n");
  return true;
}

// Emits the text up to the tag at `opener`, less what that tag removes, and enters the tag.
static void take_text(lexer *in, const char *opener) {
  jinja_string text = between(in->at, opener);
  char sign = opener[2] == '-' || opener[2] == '+' ? opener[2] : 0;
  if (sign == '-') {
    text = jinja_strip(in->run, text, JINJA_RIGHT, NULL);
  } else if (!sign && opener[1] != '{') {
    const char *line = opener;
    while (line > in->at && line[-1] != '\n') line--;
    bool starts_line = line == in->start || line[-1] == '\n';
    if (starts_line && !jinja_strip(in->run, between(line, opener), JINJA_LEFT, NULL).length) {
      text = between(in->at, line);
    }
  }
  if (text.length) emit(in, JINJA_TOKEN_TEXT, text);
  in->at = opener + 2 + !!sign;
  count_lines(in);
}

static int32_t take_digits(lexer *in, int base, int least, int most) {
  char digits[9] = "";
  int count = 0;
  while (count < most &&
         (base == 16 ? isxdigit((uint8_t)*in->at) : *in->at >= '0' && *in->at < '8')) {
    digits[count++] = *in->at++;
  }
  long code = strtol(digits, NULL, base);
  if (count < least || code > 0x10FFFF || !utf8proc_codepoint_valid((int32_t)code)) {
    jinja_fail(in->run, "a string has an escape that is no character");
  }
  return (int32_t)code;
}

// The character for the escape after a backslash. An unknown escape keeps its backslash.
static int32_t take_escape(lexer *in) {
  static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
  const char *letter = *in->at ? strchr(letters, *in->at) : NULL;
  if (letter) return in->at++, meanings[letter - letters];
  if (take(in, "x")) return take_digits(in, 16, 2, 2);
  if (take(in, "u")) return take_digits(in, 16, 4, 4);
  if (take(in, "U")) return take_digits(in, 16, 8, 8);
  if (take(in, "N")) jinja_fail(in->run, "\\N{...} escapes are not supported");
  return *in->at >= '0' && *in->at < '8' ? take_digits(in, 8, 1, 3) : '\\';
}

static jinja_value take_string(lexer *in) {
  const char stops[] = {*in->at++, '\\', 0};
  jinja_string text = {0};
  while (true) {
    const char *stop = in->at + strcspn(in->at, stops);
    if (!*stop) jinja_fail(in->run, "a string is not closed");
    jinja_append(in->run, &text, between(in->at, stop));
    in->at = stop + 1;
    if (*stop != '\\') return jinja_of_string(text);
    if (!take(in, "\n")) jinja_append_character(in->run, &text, take_escape(in), false);
  }
}

static const char *after_digits(const char *at, int base) {
  const char *digits = base == 16 ? "0123456789abcdefABCDEF" : "0123456789";
  while (true) {
    at += strspn(at, digits);
    if (*at != '_' || !at[1] || !strchr(digits, at[1])) return at;
    at++;
  }
}

static jinja_value take_number(lexer *in) {
  bool is_attribute = in->at[-1] == '.';  // as in pairs.0.1
  int base = take(in, "0x") ? 16 : take(in, "0o") ? 8 : take(in, "0b") ? 2 : 10;
  const char *whole = after_digits(in->at, base), *end = whole;
  if (base == 10 && !is_attribute) {
    if (*end == '.' && isdigit((uint8_t)end[1])) end = after_digits(end + 1, 10);
    if (*end == 'e' || *end == 'E') {
      const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
      if (isdigit((uint8_t)*exponent)) end = after_digits(exponent, 10);
    }
  }
  char *digits = jinja_allocate(in->run, end - in->at + 1, 1), *rest = digits;
  for (; in->at < end; in->at++) {
    if (*in->at != '_') *rest++ = *in->at;
  }
  if (end != whole) return jinja_float(strtod(digits, NULL));
  errno = 0;
  int64_t integer = strtoll(digits, &rest, base);
  if (errno || *rest || !*digits) jinja_fail(in->run, "'%.40s' is no 64-bit integer", digits);
  return jinja_integer(integer);
}

static bool is_in_name(char byte) { return isalnum((uint8_t)byte) || byte == '_' || byte & 0x80; }

// Emits one token of a tag, and returns how it changes the count of open brackets.
static int take_token(lexer *in) {
  static const char *const pairs[] = {"**", "//", "==", "!=", "<=", ">="};
  const char *start = in->at;
  if (*start == '\'' || *start == '"' || isdigit((uint8_t)*start)) {
    jinja_value constant = isdigit((uint8_t)*start) ? take_number(in) : take_string(in);
    emit(in, JINJA_TOKEN_CONSTANT, between(start, in->at))->constant = constant;
  } else if (is_in_name(*start)) {
    while (is_in_name(*in->at)) in->at++;
    emit(in, JINJA_TOKEN_NAME, between(start, in->at));
  } else {
    for (size_t i = 0; i < WF_COUNT_OF(pairs) && in->at == start; i++) take(in, pairs[i]);
    if (in->at == start && !strchr("+-*/%~[](){}<>=.:|,", *in->at++)) {
      jinja_fail(in->run, "unexpected '%c'", *start);
    }
    emit(in, JINJA_TOKEN_SYMBOL, between(start, in->at));
  }
  return !!strchr("([{", *start) - !!strchr(")]}", *start);
}

static void take_tag(lexer *in, const char *opener, const char *closer) {
  int line = emit(in, JINJA_TOKEN_SYMBOL, jinja_literal(opener))->line;
  for (int brackets = 0; brackets >= 0; brackets += take_token(in)) {
    skip_space(in);
    count_lines(in);
    if (in->at == in->end) break;
    if (!brackets && take_closer(in, closer)) {
      emit(in, JINJA_TOKEN_SYMBOL, jinja_literal(closer));
      return;
    }
  }
  in->run->line = line;
  jinja_fail(in->run, "'%s' is not closed by '%s', or its brackets do not match", opener, closer);
}

static void skip_comment(lexer *in) {
  const char *closer = strstr(in->at, "#}");
  if (!closer) jinja_fail(in->run, "a comment is not closed");
  in->at = closer - (closer > in->at && (closer[-1] == '-' || closer[-1] == '+'));
  take_closer(in, "#}");
}

// Takes the rest of a block tag if it holds only `word`.
static bool take_bare_tag(lexer *in, const char *word) {
  lexer ahead = *in;
  skip_space(&ahead);
  if (!take(&ahead, word)) return false;
  skip_space(&ahead);
  // trim_blocks leaves the newline after {% raw %}.
  if (!(!strcmp(word, "raw") && take(&ahead, "%}")) && !take_closer(&ahead, "%}")) return false;
  *in = ahead;
  return true;
}

static void take_raw(lexer *in) {
  for (const char *opener = in->at; (opener = strstr(opener, "{%")); opener += 2) {
    lexer ahead = *in;
    ahead.at = opener + 2 + (opener[2] == '-' || opener[2] == '+');
    if (!take_bare_tag(&ahead, "endraw")) continue;
    take_text(in, opener);
    in->at = ahead.at;
    return;
  }
  jinja_fail(in->run, "'raw' has no 'endraw'");
}

// Every line ends in \n, whatever it ended in, and the last in nothing.
static jinja_string with_plain_newlines(jinja_run *run, jinja_string source) {
  char *text = jinja_allocate(run, source.length + 1, 1);
  size_t length = 0;
  for (size_t i = 0; i < source.length; i++) {
    if (source.bytes[i] == '\n' && i && source.bytes[i - 1] == '\r') continue;
    text[length++] = source.bytes[i] == '\r' ? '\n' : source.bytes[i];
  }
  if (length && text[length - 1] == '\n') text[--length] = '\0';
  return jinja_literal(text);
}

const jinja_token *jinja_lex(jinja_run *run, jinja_string source) {
  source = with_plain_newlines(run, source);
  const jinja_token *first = NULL;
  lexer in = {run, source.bytes, source.bytes, source.bytes + source.length, source.bytes, &first};
  run->line = 1;
  for (const char *opener = in.at; (opener = strchr(opener, '{'));) {
    if (!opener[1] || !strchr("{%#", opener[1])) {
      opener++;
      continue;
    }
    take_text(&in, opener);
    if (opener[1] == '{') {
      take_tag(&in, "{{", "}}");
    } else if (opener[1] == '#') {
      skip_comment(&in);
    } else if (take_bare_tag(&in, "raw")) {
      take_raw(&in);
    } else {
      take_tag(&in, "{%", "%}");
    }
    opener = in.at;
  }
  if (in.at < in.end) emit(&in, JINJA_TOKEN_TEXT, between(in.at, in.end));
  in.at = in.end;
  count_lines(&in);
  emit(&in, JINJA_TOKEN_END, jinja_literal("the end of the template"));
  return first;
}
