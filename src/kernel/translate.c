// Rewrites the parts of Metal that are not C++: address spaces, attributes, literals, swizzles and
// conditionals on 16-bit floats.
#include "kernel/translate.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

typedef struct translator {
  wf_tokens tokens;
  wf_kernel_language language;
  wf_device_kind device;
  bool has_narrow_floats;
  wf_token_list members;    // names in structs that look like swizzles
  wf_token_list aliases;    // macros and types that have `threadgroup` in them
  wf_token_list questions;  // conditionals whose colon is still to come
} translator;

static bool starts_with(const wf_token *token, const char *prefix) {
  return (size_t)token->length >= strlen(prefix) && !memcmp(token->start, prefix, strlen(prefix));
}

static bool has_any_of(const wf_token *token, const char *letters) {
  while (*letters && !memchr(token->start, *letters, token->length)) letters++;
  return *letters;
}

static int end_of_directive(wf_tokens *tokens, int at) {
  int directive = wf_token_at(tokens, at)->directive;
  while (wf_token_at(tokens, at + 1)->directive == directive) at++;
  return at;
}

// The prelude stands in for these. Any other file could change behind the disk cache's back.
static const char *rewrite_include(translator *self, int at) {
  const wf_token *file = wf_token_at(&self->tokens, at + 1);
  bool is_known =
      self->language == WF_LANGUAGE_METAL
          ? starts_with(file, "metal_") || wf_token_is(&self->tokens, at + 1, "simd")
          : wf_token_is(&self->tokens, at + 1,
                        "cuda_fp16 cuda_bf16 cuda_runtime cooperative_groups cstdint stdint");
  return is_known && wf_token_is(&self->tokens, at, "<")
             ? ""
             : "#error \"a kernel cannot include this file; put its text in the source\"";
}

// Gives the last token that it has dealt with.
static int rewrite_directive(translator *self, int at) {
  wf_tokens *tokens = &self->tokens;
  int last = end_of_directive(tokens, at);
  if (last == at) return at;
  if (wf_token_is(tokens, at + 1, "define")) return at + 1;
  if (wf_token_is(tokens, at + 1, "include")) {
    wf_replace_tokens(tokens, at, last, rewrite_include(self, at + 2));
  } else if (wf_token_is(tokens, at + 1, "pragma")) {
    bool is_cuda = self->device == WF_CUDA;
    if (is_cuda && wf_token_is(tokens, at + 2, "unroll")) return last;
    bool unrolls = wf_token_is(tokens, at + 4, "unroll") && wf_token_is(tokens, at + 6, "full");
    wf_replace_tokens(tokens, at, last, is_cuda && unrolls ? "#pragma unroll" : "");
  }
  return last;
}

// The token after the attributes and the alignment that start at `at`, if any do.
static int skip_attributes(wf_tokens *tokens, int at) {
  for (;;) {
    int open = wf_token_is(tokens, at, "alignas __attribute__") ? at + 1 : at;
    if (open == at && !wf_is_attribute(tokens, at)) return at;
    if (wf_token_at(tokens, open)->partner < open) return at;
    at = wf_token_at(tokens, open)->partner + 1;
  }
}

// Whether the brackets at `at` are part of a declaration: of a struct, decltype or a macro.
static bool continues_declaration(wf_tokens *tokens, int at) {
  int close = wf_token_at(tokens, at)->partner;
  return close > at && wf_token_is(tokens, at, "( {") && !wf_token_is(tokens, at + 1, "* &") &&
         (wf_token_is_name(tokens, close + 1) || wf_token_is(tokens, close + 1, "[ ;"));
}

// The token after the type that starts at `at` and the name of what it declares, or after the
// preprocessor's line if that ends first.
static int skip_declaration(wf_tokens *tokens, int at) {
  int directive = wf_token_at(tokens, at)->directive;
  while (wf_token_at(tokens, at)->directive == directive) {
    int next = skip_attributes(tokens, at);
    if (wf_token_is_name(tokens, at) || wf_token_is(tokens, at, "::")) {
      if (next == at) next = wf_skip_template_arguments(tokens, at + 1);
    } else if (continues_declaration(tokens, at)) {
      next = wf_token_at(tokens, at)->partner + 1;
    }
    if (next == at) break;
    at = next;
  }
  return at;
}

// Whether one of `words` is among the names on either side of `at`.
static bool is_beside(wf_tokens *tokens, int at, const char *words) {
  for (int step = -1; step <= 1; step += 2) {
    for (int i = at + step; wf_token_is_name(tokens, i); i += step) {
      if (wf_token_at(tokens, i)->directive != wf_token_at(tokens, at)->directive) break;
      if (wf_token_is(tokens, i, words)) return true;
    }
  }
  return false;
}

// The macro or type that the `threadgroup` at `at` becomes part of, with no pointer; else -1.
static int alias_defined(wf_tokens *tokens, int at, int end) {
  int directive = wf_token_at(tokens, at)->directive;
  if (directive >= 0 && end > end_of_directive(tokens, at)) return directive + 2;
  if (!wf_token_is(tokens, end, "[ ;")) return -1;
  if (is_beside(tokens, at, "typedef")) return end - 1;
  while (wf_token_is(tokens, at - 1, "const volatile")) at--;
  return wf_token_is(tokens, at - 1, "=") && wf_token_is(tokens, at - 3, "using") ? at - 2 : -1;
}

// Whether the declaration that ends before `end` asks for an alignment of its own.
static bool has_alignment(wf_tokens *tokens, int end) {
  for (int at = end - 1; at >= 0 && !wf_token_is(tokens, at, "; { }"); at--) {
    if (wf_token_is(tokens, at, "alignas aligned")) return true;
  }
  return false;
}

// `threadgroup`, or an alias with it inside, declares storage unless it qualifies a pointer, a
// reference or a parameter. Storage that was missed would silently be each thread's own.
static void share_storage(translator *self, int at) {
  wf_tokens *tokens = &self->tokens;
  int end = skip_declaration(tokens, at), alias = alias_defined(tokens, at, end);
  if (alias >= 0) {
    tokens->failed |= !WF_PUSH(&self->aliases, alias);
  } else if (end > wf_skip_template_arguments(tokens, at + 1) &&
             wf_token_is(tokens, end, "[ ; , =") && !wf_token_is(tokens, at - 1, "= <") &&
             !wf_token_is(tokens, wf_token_at(tokens, at)->parent, "(")) {
    bool is_keyword = wf_token_is(tokens, at, "threadgroup");
    wf_insert_before(tokens, is_keyword ? skip_attributes(tokens, at + 1) : at,
                     has_alignment(tokens, end) ? "WEFT_SHARED " : "WEFT_SHARED WEFT_ALIGNED ");
  }
}

// Metal has no double, so a literal is a float unless its suffix makes it narrower.
static void rewrite_number(wf_tokens *tokens, int at) {
  const wf_token *token = wf_token_at(tokens, at);
  bool is_hex = strncasecmp(token->start, "0x", 2) == 0;
  if (!has_any_of(token, is_hex ? "pP" : ".eE")) return;
  const char *end = token->start + token->length;
  if ((end[-1] | 32) == 'h' || (token->length > 2 && strncasecmp(end - 2, "bf", 2) == 0)) {
    bool is_half = (end[-1] | 32) == 'h';
    wf_replace_tokens(tokens, at, at,
                      wf_edit_text(tokens, "%s(%.*sf)", is_half ? "half" : "bfloat",
                                   token->length - (is_half ? 1 : 2), token->start));
  } else if (strchr("0123456789.", end[-1])) {
    wf_replace_tokens(tokens, at, at, wf_edit_text(tokens, "%.*sf", token->length, token->start));
  }
}

// The four letters that a name of two to four is made from; NULL if it is no swizzle.
static const char *swizzle_letters(const wf_token *token) {
  if (token->kind != WF_TOKEN_NAME || token->length < 2 || token->length > 4) return NULL;
  if (strspn(token->start, "xyzw") == (size_t)token->length) return "xyzw";
  return strspn(token->start, "rgba") == (size_t)token->length ? "rgba" : NULL;
}

static bool is_in_struct(wf_tokens *tokens, int at) {
  int brace = wf_token_at(tokens, at)->parent;
  if (!wf_token_is(tokens, brace, "{")) return false;
  for (int i = brace - 1; i >= 0 && !wf_token_is(tokens, i, "; { } ) ="); i--) {
    if (wf_token_is(tokens, i, "struct class union")) return true;
  }
  return false;
}

static void rewrite_swizzle(translator *self, int at) {
  wf_tokens *tokens = &self->tokens;
  const wf_token *token = wf_token_at(tokens, at);
  const char *letters = swizzle_letters(token);
  if (!letters || !wf_token_is(tokens, at - 1, ". ->")) return;
  if (wf_find_name(tokens, &self->members, at) >= 0) return;
  char lanes[8] = {0}, *next = lanes;
  for (int i = 0; i < token->length; i++) {
    if (i) *next++ = ',';
    *next++ = (char)('0' + (strchr(letters, token->start[i]) - letters));
  }
  bool is_written = wf_token_is(tokens, at + 1, "= += -= *= /= %= &= |= ^= <<= >>=");
  wf_replace_tokens(
      tokens, at, at,
      wf_edit_text(tokens, "template %s<%s>()", is_written ? "lanes" : "swizzle", lanes));
}

// `c ? h : f` is ambiguous when half is a class that converts both ways. An assignment binds as
// loosely as an arm does, so one can widen the arm with no need to find its end.
static void widen_arm(wf_tokens *tokens, int at) {
  bool is_literal = wf_token_at(tokens, at + 1)->kind == WF_TOKEN_NUMBER &&
                    wf_token_is(tokens, at + 2, ": ; , ) ] } >") &&
                    !has_any_of(wf_token_at(tokens, at + 1), ".");
  if (!is_literal) wf_insert_after(tokens, at, " weft::arm() =");
}

static void rewrite_conditional(translator *self, int at) {
  wf_tokens *tokens = &self->tokens;
  if (wf_token_is(tokens, at, "?")) tokens->failed |= !WF_PUSH(&self->questions, at);
  if (!wf_token_is(tokens, at, ":") || !self->questions.count) return;
  int question = self->questions.items[self->questions.count - 1];
  if (wf_token_at(tokens, question)->parent != wf_token_at(tokens, at)->parent) return;
  self->questions.count--;
  if (question + 1 == at) return;
  widen_arm(tokens, question);
  widen_arm(tokens, at);
}

// Gives the last token that it has dealt with.
static int rewrite_metal(translator *self, int at) {
  wf_tokens *tokens = &self->tokens;
  int last = at;
  const char *replacement = "";
  if (wf_is_attribute(tokens, at)) {
    last = wf_token_at(tokens, at)->partner;
  } else if (wf_token_is(tokens, at, "_Pragma") && wf_token_at(tokens, at + 1)->partner > at) {
    last = wf_token_at(tokens, at + 1)->partner;
    const wf_token *text = wf_token_at(tokens, at + 2);
    if (memmem(text->start, text->length, "unroll(full)", 12))
      replacement = "MLX_MTL_PRAGMA_UNROLL";
  } else if (wf_token_is(tokens, at, "constant")) {
    if (!is_beside(tokens, at, "const")) replacement = "const";
  } else if (wf_token_is(tokens, at, "threadgroup")) {
    share_storage(self, at);
  } else if (!wf_token_is(tokens, at, "device thread") &&
             !(wf_token_is(tokens, at, "kernel") && wf_token_is(tokens, at + 1, "void decltype"))) {
    if (wf_token_at(tokens, at)->kind == WF_TOKEN_NUMBER) rewrite_number(tokens, at);
    int alias = wf_find_name(tokens, &self->aliases, at);
    if (alias >= 0 && alias < at) share_storage(self, at);
    rewrite_swizzle(self, at);
    if (self->has_narrow_floats) rewrite_conditional(self, at);
    return at;
  }
  wf_replace_tokens(tokens, at, last, replacement);
  return last;
}

static bool names_a_vector(wf_tokens *tokens, int at) {
  static const char *const elements[] = {"char", "short", "int", "long", "float", "half", "double"};
  const wf_token *token = wf_token_at(tokens, at);
  if (token->kind != WF_TOKEN_NAME) return false;
  if (wf_token_is(tokens, at, "vec")) return true;
  // uint3 is left out: it is the type of most attributes, and nobody loads one.
  if (!strchr("24", token->start[token->length - 1])) return false;
  for (size_t i = 0; i < WF_COUNT_OF(elements); i++) {
    if (memmem(token->start, token->length, elements[i], strlen(elements[i]))) return true;
  }
  return false;
}

static wf_features survey(translator *self) {
  wf_features found = {0};
  wf_tokens *tokens = &self->tokens;
  for (int at = 0; at < tokens->count && wf_tokens_are_sound(tokens); at++) {
    const wf_token *token = wf_token_at(tokens, at);
    found.synchronizes |=
        wf_is_simd_function(tokens, at) || wf_token_is(tokens, at, "threadgroup_barrier") ||
        starts_with(token, "simdgroup_matrix") || memmem(token->start, token->length, "8x8", 3);
    found.uses_vectors |= names_a_vector(tokens, at);
    self->has_narrow_floats |= starts_with(token, "half") || starts_with(token, "bfloat") ||
                               starts_with(token, "float16_t");
    if (swizzle_letters(token) && !wf_token_is(tokens, at - 1, ". ->") &&
        is_in_struct(tokens, at)) {
      tokens->failed |= !WF_PUSH(&self->members, at);
    }
  }
  return found;
}

wf_status wf_translate_kernel(const char *name, const char *source, wf_kernel_language language,
                              wf_device_kind device, wf_text *text, wf_features *found) {
  translator self = {.tokens = wf_tokenize_source(source), .language = language, .device = device};
  *found = survey(&self);
  for (int at = 0; at < self.tokens.count && wf_tokens_are_sound(&self.tokens); at++) {
    if (wf_token_at(&self.tokens, at)->directive == at) {
      at = rewrite_directive(&self, at);
    } else if (language == WF_LANGUAGE_METAL) {
      at = rewrite_metal(&self, at);
    }
  }
  if (found->synchronizes && device == WF_CPU) wf_mark_progress(&self.tokens);
  wf_status status = wf_check_tokens(&self.tokens, name);
  if (!status) wf_write_tokens(&self.tokens, text);
  free(self.members.items);
  free(self.aliases.items);
  free(self.questions.items);
  wf_free_source_tokens(&self.tokens);
  return status;
}
