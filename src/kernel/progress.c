// Lets the CPU tell which lanes of a SIMD group are at the same point of a kernel.
//
// A GPU runs a SIMD call with the lanes that reach it together. To do the same, each fiber keeps a
// path: the loops that it is in, with their turns, and the calls that it is in, each numbered by
// its place in the text. The lanes with the least path are furthest behind, and go next. Only the
// loops and calls that lead to a SIMD function are marked.
#include <stdlib.h>

#include "kernel/translate.h"

bool wf_is_simd_function(wf_tokens *tokens, int at) {
  return wf_token_is_name(tokens, at) &&
         wf_token_is(
             tokens, at,
             "simd_sum simd_product simd_min simd_max simd_and simd_or simd_xor simd_all "
             "simd_any simd_ballot simd_active_threads_mask simd_is_first simd_broadcast "
             "simd_broadcast_first simd_shuffle simd_shuffle_up simd_shuffle_down "
             "simd_shuffle_xor simd_shuffle_rotate_up simd_shuffle_rotate_down "
             "simd_shuffle_and_fill_up simd_shuffle_and_fill_down "
             "simd_prefix_inclusive_sum simd_prefix_exclusive_sum "
             "simd_prefix_inclusive_product simd_prefix_exclusive_product quad_sum quad_min "
             "quad_max quad_broadcast quad_shuffle quad_shuffle_xor simdgroup_barrier "
             "simdgroup_load simdgroup_store simdgroup_multiply "
             "simdgroup_multiply_accumulate");
}

// The name of the function or lambda whose body opens at `brace`, or -1.
static int function_name(wf_tokens *tokens, int brace) {
  int at = brace - 1;
  while (wf_token_is(tokens, at, "const thread noexcept mutable")) at--;
  if (!wf_token_is(tokens, brace, "{") || !wf_token_is(tokens, at, ")")) return -1;
  int name = wf_token_at(tokens, at)->partner - 1;
  if (wf_token_is(tokens, name, "]")) name = wf_token_at(tokens, name)->partner - 2;
  bool is_statement = wf_token_is(tokens, name, "if for while switch constexpr");
  return wf_token_is_name(tokens, name) && !is_statement ? name : -1;
}

// The name of the innermost function around a token, or -1.
static int enclosing_function(wf_tokens *tokens, int at) {
  while ((at = wf_token_at(tokens, at)->parent) >= 0) {
    if (function_name(tokens, at) >= 0) return function_name(tokens, at);
  }
  return -1;
}

static void mark_call(wf_tokens *tokens, int name, int open) {
  int start = name;
  while (wf_token_is(tokens, start - 1, "::") && wf_token_is_name(tokens, start - 2)) start -= 2;
  const wf_token *previous = wf_token_at(tokens, start - 1);
  if (previous->directive == wf_token_at(tokens, start)->directive) {
    bool declares =
        previous->kind == WF_TOKEN_NAME && !wf_token_is(tokens, start - 1, "return else do");
    if (declares || wf_token_is(tokens, start - 1, ". -> :: ##")) return;
  }
  wf_insert_before(tokens, start, wf_edit_text(tokens, "(weft::frame(%d), ", name));
  wf_insert_after(tokens, wf_token_at(tokens, open)->partner, ")");
}

// Marks the calls of SIMD functions, and of functions that have such calls, and lists them.
static void mark_calls(wf_tokens *tokens, wf_token_list *calls) {
  wf_token_list helpers = {0};
  for (int at = 0; at < tokens->count && wf_tokens_are_sound(tokens); at++) {
    if (!wf_token_is_name(tokens, at)) continue;
    if (!wf_is_simd_function(tokens, at) && wf_find_name(tokens, &helpers, at) < 0) continue;
    int open = wf_skip_template_arguments(tokens, at + 1), caller = enclosing_function(tokens, at);
    if (!wf_token_is(tokens, open, "(") || wf_token_at(tokens, open)->partner < 0) continue;
    if (caller < 0 && wf_token_at(tokens, at)->directive < 0) continue;
    mark_call(tokens, at, open);
    tokens->failed |= !WF_PUSH(calls, at);
    if (caller >= 0 && wf_find_name(tokens, &helpers, caller) < 0) {
      tokens->failed |= !WF_PUSH(&helpers, caller);
    }
  }
  free(helpers.items);
}

// The last token of the statement that starts at `at`.
static int end_of_statement(wf_tokens *tokens, int at) {
  for (; at < tokens->count; at++) {
    if (wf_token_at(tokens, at)->partner > at) at = wf_token_at(tokens, at)->partner;
    if (wf_token_is(tokens, at, "; }") && !wf_token_is(tokens, at + 1, "else")) break;
  }
  return at;
}

// `call` is the first that comes after the loop's keyword.
static void mark_loop(wf_tokens *tokens, int at, int call) {
  int head_end = wf_token_is(tokens, at, "do") ? at : wf_token_at(tokens, at + 1)->partner;
  if (head_end < at || wf_token_is(tokens, head_end + 1, ";")) return;
  if (call > end_of_statement(tokens, head_end + 1)) return;
  wf_insert_before(tokens, at, wf_edit_text(tokens, "WEFT_LOOP(%d) ", at));
  wf_insert_after(tokens, head_end, " WEFT_TURN ");
}

void wf_mark_progress(wf_tokens *tokens) {
  wf_token_list calls = {0};
  mark_calls(tokens, &calls);
  size_t next = 0;
  for (int at = 0; next < calls.count && wf_tokens_are_sound(tokens); at++) {
    if (wf_token_is(tokens, at, "for while do")) mark_loop(tokens, at, calls.items[next]);
    next += at == calls.items[next];
  }
  free(calls.items);
}
