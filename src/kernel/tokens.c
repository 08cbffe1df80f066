// Cutting C++ into tokens, and putting it together again.
#include "kernel/tokens.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "core/error.h"

// Longer lists of template arguments are not looked for, so that a comparison costs little.
enum { MAX_TEMPLATE_TOKENS = 256 };

// Kernels as people write them take about 25 steps for a token. docs/kernels.md states these.
enum { MAX_STEPS_PER_TOKEN = 1000, MAX_STEPS = 200000000 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_in_name(char c) {
  return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || (c & 128);
}

static size_t continuation_length(const char *next) {
  if (next[0] != '\\') return 0;
  return next[1] == '\n' ? 2 : next[1] == '\r' && next[2] == '\n' ? 3 : 0;
}

// Passes blanks and comments, and notes whether a line ends among them.
static const char *skip_gap(const char *next, bool *new_line) {
  for (;;) {
    if (continuation_length(next)) {
      next += continuation_length(next);
    } else if (*next && strchr(" \t\r\n\f\v", *next)) {
      *new_line |= strchr("\r\n", *next++) != NULL;
    } else if (next[0] == '/' && next[1] == '/') {
      while (!strchr("\r\n", *next))
        next += continuation_length(next) ? continuation_length(next) : 1;
    } else if (next[0] == '/' && next[1] == '*') {
      const char *end = strstr(next + 2, "*/");
      next = end ? end + 2 : next + strlen(next);
    } else {
      return next;
    }
  }
}

static const char *end_of_number(const char *next) {
  while (is_in_name(*next) || *next == '.' || (*next == '\'' && is_in_name(next[1])) ||
         ((*next == '+' || *next == '-') && strchr("eEpP", next[-1]))) {
    next++;
  }
  return next;
}

static const char *end_of_quote(const char *next) {
  char quote = *next++;
  while (*next && *next != quote && *next != '\n') next += next[0] == '\\' && next[1] ? 2 : 1;
  return next + (*next == quote);
}

// ">>" stays two tokens, since it may close two lists of template arguments.
static const char *end_of_sign(const char *next) {
  static const char *const signs[] = {"<<=", ">>=", "::", "->", "==", "!=", "<=", ">=", "+=", "-=",
                                      "*=",  "/=",  "%=", "&=", "|=", "^=", "&&", "||", "<<", "##"};
  for (size_t i = 0; i < WF_COUNT_OF(signs); i++) {
    if (strncmp(next, signs[i], strlen(signs[i])) == 0) return next + strlen(signs[i]);
  }
  return next + 1;
}

static wf_token read_token(const char *next) {
  wf_token token = {.kind = WF_TOKEN_SIGN, .start = next, .partner = -1};
  if (is_digit(*next) || (*next == '.' && is_digit(next[1]))) {
    token.kind = WF_TOKEN_NUMBER;
    next = end_of_number(next + 1);
  } else if (is_in_name(*next)) {
    token.kind = WF_TOKEN_NAME;
    while (is_in_name(*next)) next++;
  } else if (*next == '"' || *next == '\'') {
    token.kind = WF_TOKEN_TEXT;
    next = end_of_quote(next);
  } else {
    next = end_of_sign(next);
  }
  token.length = (int)(next - token.start);
  return token;
}

// Gives the bracket that is open after the newest token. A macro's brackets match only its own.
static int match_bracket(wf_tokens *tokens, int open) {
  int at = tokens->count - 1;
  wf_token *all = tokens->list.items;
  if (wf_token_is(tokens, at, "( [ {")) return at;
  if (!wf_token_is(tokens, at, ") ] }") || open < 0) return open;
  all[at].partner = open;
  all[open].partner = at;
  return all[at].parent = all[open].parent;
}

wf_tokens wf_tokenize_source(const char *source) {
  wf_tokens tokens = {.source = source};
  bool new_line = true;
  int directive = -1, open_in_code = -1, open_in_directive = -1;
  for (const char *next = skip_gap(source, &new_line); *next; next = skip_gap(next, &new_line)) {
    if (new_line) {
      directive = *next == '#' ? tokens.count : -1;
      open_in_directive = -1;
    }
    new_line = false;
    int *open = directive < 0 ? &open_in_code : &open_in_directive;
    wf_token token = read_token(next);
    token.directive = directive;
    token.parent = *open;
    tokens.failed = !WF_PUSH(&tokens.list, token);
    if (tokens.failed) break;
    tokens.count++;
    *open = match_bracket(&tokens, *open);
    next += token.length;
  }
  return tokens;
}

void wf_free_source_tokens(wf_tokens *tokens) {
  free(tokens->list.items);
  wf_arena_free(&tokens->edits);
}

bool wf_tokens_are_sound(const wf_tokens *tokens) {
  int64_t limit = wf_min64(MAX_STEPS_PER_TOKEN * (tokens->count + 1LL), MAX_STEPS);
  return !tokens->failed && tokens->steps <= limit;
}

wf_status wf_check_tokens(const wf_tokens *tokens, const char *name) {
  if (wf_tokens_are_sound(tokens)) return WF_OK;
  if (tokens->failed) return wf_out_of_memory();
  return wf_fail(WF_VALUE_ERROR,
                 "[%s] the source nests too deep, or its declarations are too long, to be read in "
                 "%d steps for each token and %d in all",
                 name, MAX_STEPS_PER_TOKEN, MAX_STEPS);
}

const wf_token *wf_token_at(wf_tokens *tokens, int at) {
  static const wf_token none = {.start = "", .directive = -1, .partner = -1, .parent = -1};
  tokens->steps++;
  return at >= 0 && at < tokens->count ? &tokens->list.items[at] : &none;
}

bool wf_token_is(wf_tokens *tokens, int at, const char *words) {
  const wf_token *token = wf_token_at(tokens, at);
  while (*words) {
    size_t length = strcspn(words, " ");
    if (length == (size_t)token->length && memcmp(words, token->start, length) == 0) return true;
    words += length + (words[length] == ' ');
  }
  return false;
}

bool wf_token_is_name(wf_tokens *tokens, int at) {
  return wf_token_at(tokens, at)->kind == WF_TOKEN_NAME;
}

int wf_find_name(wf_tokens *tokens, const wf_token_list *names, int at) {
  const wf_token *wanted = wf_token_at(tokens, at);
  for (size_t i = 0; i < names->count; i++) {
    const wf_token *name = wf_token_at(tokens, names->items[i]);
    if (name->length == wanted->length && memcmp(name->start, wanted->start, name->length) == 0) {
      return names->items[i];
    }
  }
  return -1;
}

int wf_skip_template_arguments(wf_tokens *tokens, int at) {
  if (!wf_token_is(tokens, at, "<")) return at;
  int depth = 0;
  for (int i = at; i < tokens->count && i < at + MAX_TEMPLATE_TOKENS; i++) {
    if (wf_token_is(tokens, i, "; { } ) ]")) break;
    depth += wf_token_is(tokens, i, "<") - wf_token_is(tokens, i, ">");
    if (depth == 0) return i + 1;
    if (wf_token_at(tokens, i)->partner > i) i = wf_token_at(tokens, i)->partner;
  }
  return at;
}

bool wf_is_attribute(wf_tokens *tokens, int at) {
  return wf_token_is(tokens, at, "[") && wf_token_is(tokens, at + 1, "[") &&
         wf_token_is_name(tokens, at + 2) && wf_token_at(tokens, at)->partner > at;
}

const char *wf_edit_text(wf_tokens *tokens, const char *format, ...) {
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  char *text = wf_arena_alloc(&tokens->edits, size);
  if (text) vsnprintf(text, size, format, again);
  va_end(again);
  va_end(arguments);
  tokens->failed |= !text;
  return text ? text : "";
}

void wf_insert_before(wf_tokens *tokens, int at, const char *text) {
  const char **edit = &tokens->list.items[at].before;
  *edit = *edit ? wf_edit_text(tokens, "%s%s", *edit, text) : text;
}

void wf_insert_after(wf_tokens *tokens, int at, const char *text) {
  const char **edit = &tokens->list.items[at].after;
  *edit = *edit ? wf_edit_text(tokens, "%s%s", *edit, text) : text;
}

void wf_replace_tokens(wf_tokens *tokens, int first, int last, const char *text) {
  for (int at = first; at <= last; at++) {
    tokens->list.items[at].replacement = at == first ? text : "";
  }
}

static void append(wf_text *text, const char *edit) {
  if (edit) wf_text_append(text, edit, strlen(edit));
}

// A quoted text may go on over several lines.
static void put_blanks(wf_text *text, const wf_token *token) {
  for (int i = 0; i < token->length; i++) {
    bool continues = token->start[i] == '\n';
    wf_text_append(text, continues ? "\\\n" : " ", continues ? 2 : 1);
  }
}

void wf_write_tokens(wf_tokens *tokens, wf_text *text) {
  const char *written = tokens->source;
  for (int at = 0; at < tokens->count; at++) {
    const wf_token *token = &tokens->list.items[at];
    wf_text_append(text, written, (size_t)(token->start - written));
    append(text, token->before);
    if (!token->replacement) wf_text_append(text, token->start, (size_t)token->length);
    append(text, token->replacement);
    // What is taken out leaves blanks, so that lines and columns in messages stay right.
    if (token->replacement && !*token->replacement) put_blanks(text, token);
    append(text, token->after);
    written = token->start + token->length;
  }
  append(text, written);
}
