// C++ source as a list of tokens, which can be edited and written out again line for line.
#pragma once

#include <weft/error.h>

#include "base/arena.h"
#include "base/text.h"
#include "base/vector.h"

typedef enum wf_token_kind {
  WF_TOKEN_NONE,
  WF_TOKEN_NAME,
  WF_TOKEN_NUMBER,
  WF_TOKEN_TEXT,
  WF_TOKEN_SIGN
} wf_token_kind;

typedef struct wf_token {
  wf_token_kind kind;
  const char *start;
  int length;
  int directive;                             // the '#' that begins its preprocessor line, or -1
  int partner;                               // for a bracket, the other one, or -1
  int parent;                                // the innermost bracket that is open before it, or -1
  const char *before, *replacement, *after;  // edits; NULL for none
} wf_token;

// Running out of memory is remembered in `failed`.
typedef struct wf_tokens {
  const char *source;
  WF_VECTOR(wf_token) list;
  int count;
  wf_arena edits;
  bool failed;
  int64_t steps;  // how many times a token has been looked at
} wf_tokens;

// Any text is accepted: its mistakes are left for the compiler to name.
wf_tokens wf_tokenize_source(const char *source);
void wf_free_source_tokens(wf_tokens *tokens);

// Whether a pass may go on to its next token. Looking around one token can take a step for each of
// the others, so every loop over all of them asks.
bool wf_tokens_are_sound(const wf_tokens *tokens);

// Fails if they are not, with the name of the kernel.
wf_status wf_check_tokens(const wf_tokens *tokens, const char *name);

// Past either end there are empty tokens of no kind.
const wf_token *wf_token_at(wf_tokens *tokens, int at);

// Whether a token is one of `words`, which have spaces between them.
bool wf_token_is(wf_tokens *tokens, int at, const char *words);
bool wf_token_is_name(wf_tokens *tokens, int at);

typedef WF_VECTOR(int) wf_token_list;

// The first of `names` that is spelt as the token at `at` is, or -1.
int wf_find_name(wf_tokens *tokens, const wf_token_list *names, int at);

// The token after template arguments that start at `at`; `at` itself if none do.
int wf_skip_template_arguments(wf_tokens *tokens, int at);

// Whether an attribute, in double brackets, starts at `at`.
bool wf_is_attribute(wf_tokens *tokens, int at);

// Text that lives as long as the tokens; "" if memory ran out.
const char *wf_edit_text(wf_tokens *tokens, const char *format, ...) WF_PRINTF(2, 3);

// Both keep what was inserted there before.
void wf_insert_before(wf_tokens *tokens, int at, const char *text);
void wf_insert_after(wf_tokens *tokens, int at, const char *text);

// Replaces the tokens from `first` to `last` with `text`.
void wf_replace_tokens(wf_tokens *tokens, int first, int last, const char *text);

void wf_write_tokens(wf_tokens *tokens, wf_text *text);
