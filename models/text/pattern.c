// Searching text, with PCRE2 for regular expressions.
#include "text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>

#include "base/util.h"
#include "common/failure.h"

// Rewrites an expression where PCRE2 would read it differently from Oniguruma.
typedef struct translation {
  wf_chars rest;
  wf_text out;
  int class_depth;
  const char *unsupported;
} translation;

static bool accept(translation *work, const char *word) {
  if (!wf_chars_start_with(work->rest, wf_chars_of(word))) return false;
  work->rest = wf_chars_cut(work->rest, strlen(word), work->rest.length);
  return true;
}

static wf_chars take(translation *work, size_t count) {
  wf_chars taken = {work->rest.data, count < work->rest.length ? count : work->rest.length};
  work->rest = wf_chars_cut(work->rest, taken.length, work->rest.length);
  return taken;
}

static bool is_script(wf_chars name) {
  char probe[64];
  int error;
  PCRE2_SIZE offset;
  snprintf(probe, sizeof probe, "\\p{sc:%.*s}", (int)wf_min64(name.length, 48), name.data);
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)probe, strlen(probe), 0, &error, &offset, NULL);
  pcre2_code_free(code);
  return code != NULL;
}

// To PCRE2, a script's bare name also takes in the marks and punctuation that it shares.
static void translate_property(translation *work, char letter) {
  if (accept(work, "^")) letter ^= 'p' ^ 'P';
  const char *close = memchr(work->rest.data, '}', work->rest.length);
  wf_chars name = take(work, close ? (size_t)(close - work->rest.data) : 0);
  wf_text_printf(&work->out, "\\%c{%s", letter, is_script(name) ? "sc:" : "");
  wf_put_chars(&work->out, name);
}

#define WORD_MEMBERS                                                               \
  "\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\xb2\\xb3\\xb9\\xbc-\\xbe\\x{24b6}-\\x{24e9}" \
  "\\x{1f130}-\\x{1f149}\\x{1f150}-\\x{1f169}\\x{1f170}-\\x{1f189}"
#define WORD_BOUNDARY "(?(?<=[" WORD_MEMBERS "])(?![" WORD_MEMBERS "])|(?=[" WORD_MEMBERS "]))"

// Reads what follows a backslash.
static void translate_escape(translation *work) {
  static const struct {
    const char *name, *opposite, *members;
  } classes[] = {
      {"s", "S", "\\t-\\r\\x85\\p{Z}"}, {"h", "H", "0-9a-fA-F"}, {"w", "W", WORD_MEMBERS}};
  for (size_t i = 0; i < WF_COUNT_OF(classes); i++) {
    if (accept(work, classes[i].name)) {
      wf_text_printf(&work->out, work->class_depth ? "%s" : "[%s]", classes[i].members);
      return;
    }
    if (!work->class_depth && accept(work, classes[i].opposite)) {
      wf_text_printf(&work->out, "[^%s]", classes[i].members);
      return;
    }
  }
  if (accept(work, "p{")) {
    translate_property(work, 'p');
  } else if (accept(work, "P{")) {
    translate_property(work, 'P');
  } else if (accept(work, "u")) {
    wf_chars digits = take(work, 4);
    wf_text_printf(&work->out, "\\x{%.*s}", (int)digits.length, digits.data);
  } else if (!work->class_depth && accept(work, "b")) {
    wf_put_chars(&work->out, WF_CHARS(WORD_BOUNDARY));
  } else if (!work->class_depth && accept(work, "B")) {
    wf_put_chars(&work->out, WF_CHARS("(?!" WORD_BOUNDARY ")"));
  } else if (accept(work, "v")) {
    wf_put_chars(&work->out, WF_CHARS("\\x0b"));
  } else {
    wf_put_chars(&work->out, WF_CHARS("\\"));
    wf_put_chars(&work->out, take(work, 1));
  }
}

// A class within a class adds its members to it.
static void translate_in_class(translation *work) {
  if (accept(work, "&&") || accept(work, "[^")) {
    work->unsupported = "an intersection or a negation within a class";
  } else if (accept(work, "[:punct:]")) {
    wf_put_chars(&work->out, WF_CHARS("\\p{P}\\p{S}"));
  } else if (accept(work, "[:")) {
    wf_put_chars(&work->out, WF_CHARS("[:"));
    const char *close = memchr(work->rest.data, ']', work->rest.length);
    wf_put_chars(&work->out, take(work, close ? (size_t)(close - work->rest.data) + 1 : 0));
  } else if (accept(work, "[")) {
    work->class_depth++;
  } else if (accept(work, "]")) {
    if (--work->class_depth == 0) wf_put_chars(&work->out, WF_CHARS("]"));
  } else {
    wf_put_chars(&work->out, take(work, 1));
  }
}

static void translate_outside_class(translation *work) {
  static const char *const rewrites[][2] = {{"{,", "{0,"}, {"(?m", "(?s"}};
  for (size_t i = 0; i < WF_COUNT_OF(rewrites); i++) {
    if (!accept(work, rewrites[i][0])) continue;
    wf_put_chars(&work->out, wf_chars_of(rewrites[i][1]));
    return;
  }
  wf_chars next = take(work, 1);
  wf_put_chars(&work->out, next);
  work->class_depth = *next.data == '[';
  if (*next.data >= '0' && *next.data <= '9' && accept(work, "}+")) {
    work->unsupported = "a repeated interval, such as {1,3}+,";
  }
}

static wf_status compile_translation(const translation *work, wf_pattern *pattern) {
  int error, shown = (int)wf_min64(pattern->source.length, 300);
  if (work->unsupported) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "%s is not supported, in the regular expression %.*s",
                   work->unsupported, shown, pattern->source.data);
  }
  if (work->out.failed) return wf_no_memory();
  PCRE2_SIZE offset;
  uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  pattern->compiled =
      pcre2_compile((PCRE2_SPTR)work->out.data, work->out.length, options, &error, &offset, NULL);
  if (pattern->compiled) {
    pcre2_jit_compile(pattern->compiled, PCRE2_JIT_COMPLETE);  // without it, only slower
    return WF_OK;
  }
  PCRE2_UCHAR message[160];
  pcre2_get_error_message(error, message, sizeof message);
  return wf_fail(error == PCRE2_ERROR_HEAP_FAILED ? WF_MEMORY_ERROR : WF_IO_ERROR,
                 "%s, in the regular expression %.*s", message, shown, pattern->source.data);
}

wf_status wf_pattern_compile(wf_pattern *pattern) {
  if (!pattern->is_regex) return WF_OK;
  translation work = {.rest = pattern->source};
  wf_put_chars(&work.out, WF_CHARS("(*LF)"));
  while (work.rest.length && !work.unsupported) {
    if (accept(&work, "\\")) {
      translate_escape(&work);
    } else if (work.class_depth) {
      translate_in_class(&work);
    } else {
      translate_outside_class(&work);
    }
  }
  wf_status status = compile_translation(&work, pattern);
  wf_text_free(&work.out);
  return status;
}

void wf_pattern_free(wf_pattern *pattern) { pcre2_code_free(pattern->compiled); }

void wf_matcher_free(wf_matcher *matcher) {
  pcre2_match_data_free(matcher->data);
  pcre2_match_context_free(matcher->context);
}

bool wf_matcher_check(wf_matcher *matcher, bool succeeded) {
  if (!succeeded && !matcher->status) matcher->status = wf_no_memory();
  return !matcher->status;
}

bool wf_matcher_spend(wf_matcher *matcher, size_t bytes) {
  enum { GROWTH = 256, SLACK = 1 << 16 };
  matcher->written += bytes;
  if (!matcher->status && matcher->written > GROWTH * matcher->given + SLACK) {
    matcher->status =
        wf_fail(WF_UNSUPPORTED_ERROR,
                "the tokenizer's steps write more than %d bytes for each byte of the text", GROWTH);
  }
  return !matcher->status;
}

void wf_put_counted(wf_text *out, wf_chars text, wf_matcher *matcher) {
  if (wf_matcher_spend(matcher, text.length)) wf_put_chars(out, text);
}

static bool find_regex(wf_search *search, size_t from) {
  wf_matcher *matcher = search->matcher;
  if (!matcher->data) matcher->data = pcre2_match_data_create(1, NULL);
  if (!matcher->context) matcher->context = pcre2_match_context_create(NULL);
  if (!wf_matcher_check(matcher, matcher->data && matcher->context)) return false;
  // Enough steps to go over the text many times, but too few for a runaway expression.
  int64_t steps = 10000000 + 64 * (int64_t)search->text.length;
  pcre2_set_match_limit(matcher->context, (uint32_t)wf_min64(steps, UINT32_MAX));
  int64_t kibibytes = (64 << 10) + (int64_t)search->text.length;
  pcre2_set_heap_limit(matcher->context, (uint32_t)wf_min64(kibibytes, UINT32_MAX));
  // Compiled code has a small stack. The interpreter, whose stack is on the heap, takes over.
  int result = PCRE2_ERROR_JIT_STACKLIMIT;
  for (int attempt = 0; attempt < 2 && result == PCRE2_ERROR_JIT_STACKLIMIT; attempt++) {
    result = pcre2_match(
        search->pattern->compiled, (PCRE2_SPTR)search->text.data, search->text.length, from,
        PCRE2_NO_UTF_CHECK | (attempt ? PCRE2_NO_JIT : 0), matcher->data, matcher->context);
  }
  if (result >= 0) {
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(matcher->data);
    search->match = (wf_text_span){ends[0], ends[1]};
  } else if (result != PCRE2_ERROR_NOMATCH &&
             wf_matcher_check(matcher, result != PCRE2_ERROR_NOMEMORY)) {
    matcher->status = wf_fail(WF_UNSUPPORTED_ERROR,
                              "the tokenizer's regular expression takes too long on this text");
  }
  return result >= 0;
}

static bool find_from(wf_search *search, size_t from) {
  const wf_pattern *pattern = search->pattern;
  wf_chars text = search->text, string = pattern->source;
  if (pattern->is_regex) return find_regex(search, from);
  if (pattern->has) {
    for (size_t end = from; from < text.length; from = end) {
      if (!pattern->has(wf_next_character(text, &end))) continue;
      search->match = (wf_text_span){from, end};
      return true;
    }
    return false;
  }
  const char *found = memmem(text.data + from, text.length - from, string.data, string.length);
  if (!found) return false;
  size_t start = (size_t)(found - text.data);
  search->match = (wf_text_span){start, start + string.length};
  return true;
}

bool wf_search_next(wf_search *search) {
  size_t from = search->match.end;
  bool has_matched = search->has_matched;
  if (search->matcher->status || (has_matched && from == search->text.length)) return false;
  search->has_matched = true;
  if (!search->text.length || !find_from(search, from)) return false;
  if (!has_matched || search->match.end > from) return true;
  // An empty match where the last one ended does not count.
  wf_next_character(search->text, &from);
  return find_from(search, from);
}

void wf_put_replaced(wf_text *out, wf_chars text, const wf_pattern *pattern, wf_chars replacement,
                     wf_matcher *matcher) {
  wf_search search = {.pattern = pattern, .text = text, .matcher = matcher};
  size_t done = 0;
  for (; wf_search_next(&search); done = search.match.end) {
    wf_put_chars(out, wf_chars_cut(text, done, search.match.start));
    wf_put_counted(out, replacement, matcher);
  }
  wf_put_chars(out, wf_chars_cut(text, done, text.length));
}
