// What a tokenizer looks for in text: a string, a class of characters or a regular expression.
#pragma once

#include <weft/models/tokenizer.h>

#include "text/characters.h"

typedef struct wf_pattern {
  bool (*has)(int32_t code);  // if set, each character that it has is a match
  wf_chars source;            // otherwise the string, or the expression
  bool is_regex;              // in the dialect of Oniguruma, which tokenizer.json is written for
  void *compiled;
} wf_pattern;

#define WF_REGEX(literal) ((wf_pattern){.source = WF_CHARS(literal), .is_regex = true})

// Needed once before a search.
wf_status wf_pattern_compile(wf_pattern *pattern);
void wf_pattern_free(wf_pattern *pattern);

// One thread's memory for its searches, and the first failure of its work. Starts as {0}.
typedef struct wf_matcher {
  void *data, *context;
  wf_status status;
  size_t given, written;  // bytes of text: that came from outside, and that steps made of it
} wf_matcher;

void wf_matcher_free(wf_matcher *matcher);

// Sets the status to a memory error, unless `succeeded` or it has one. Says whether it is WF_OK.
bool wf_matcher_check(wf_matcher *matcher, bool succeeded);

// Counts bytes that a step writes, and fails once they are out of all proportion to those given:
// steps that each double a text would soon fill any memory. Says whether the status is WF_OK.
bool wf_matcher_spend(wf_matcher *matcher, size_t bytes);

// Appends `text`, if that many bytes can be spent.
void wf_put_counted(wf_text *out, wf_chars text, wf_matcher *matcher);

// A walk over the matches in a text. Starts with the first three members set.
typedef struct wf_search {
  const wf_pattern *pattern;
  wf_chars text;
  wf_matcher *matcher;
  wf_text_span match;
  bool has_matched;
} wf_search;

// Moves `match` to the next one. False if there is none, or if the matcher has failed.
bool wf_search_next(wf_search *search);

// Appends `text` with each match replaced.
void wf_put_replaced(wf_text *out, wf_chars text, const wf_pattern *pattern, wf_chars replacement,
                     wf_matcher *matcher);
