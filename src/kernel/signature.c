// Reads declarations as they are written: a function that a macro defines is not found.
#include "kernel/signature.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "core/error.h"

const char *wf_token_text(wf_tokens *tokens, int at) {
  const wf_token *token = wf_token_at(tokens, at);
  return wf_edit_text(tokens, "%.*s", token->length, token->start);
}

// The first token of the declaration that `at` is in.
static int start_of_declaration(wf_tokens *tokens, int at) {
  while (at > 0 && !wf_token_is(tokens, at - 1, "; { }") &&
         wf_token_at(tokens, at - 1)->directive < 0)
    at--;
  return at;
}

int wf_next_kernel_function(wf_tokens *tokens, int after) {
  for (int at = after + 1; at < tokens->count && wf_tokens_are_sound(tokens); at++) {
    int close = wf_token_is(tokens, at + 1, "(") ? wf_token_at(tokens, at + 1)->partner : -1;
    if (close < 0 || !wf_token_is_name(tokens, at) || !wf_token_is(tokens, close + 1, "{"))
      continue;
    if (wf_token_at(tokens, at)->directive >= 0) continue;
    for (int i = start_of_declaration(tokens, at); i < at; i++) {
      if (wf_token_is(tokens, i, "kernel")) return at;
    }
  }
  return -1;
}

// The comma or the end after the item of a list that starts at `at`.
static int end_of_item(wf_tokens *tokens, int at, int end) {
  while (at < end && !wf_token_is(tokens, at, ",")) {
    int next = wf_skip_template_arguments(tokens, at);
    at = next > at ? next : (int)wf_max64(at, wf_token_at(tokens, at)->partner) + 1;
  }
  return at < end ? at : end;
}

static wf_status too_many(const char *function) {
  return wf_fail(WF_VALUE_ERROR, "[%s] it has too many parameters", function);
}

static wf_status read_templates(wf_tokens *tokens, int name, wf_prototype *signature) {
  int start = start_of_declaration(tokens, name);
  if (!wf_token_is(tokens, start, "template")) return WF_OK;
  int end = wf_skip_template_arguments(tokens, start + 1) - 1;
  for (int at = start + 2; at < end; at = end_of_item(tokens, at, end) + 1) {
    if (signature->template_count == WF_MAX_TEMPLATE_ARGUMENTS)
      return too_many(wf_token_text(tokens, name));
    int last = at;
    while (wf_token_is_name(tokens, last + 1)) last++;
    wf_template_kind kind = wf_token_is(tokens, at, "typename class") ? WF_TEMPLATE_DTYPE
                            : wf_token_is(tokens, last - 1, "bool")   ? WF_TEMPLATE_BOOL
                                                                      : WF_TEMPLATE_INT;
    signature->templates[signature->template_count++] =
        (wf_template){wf_token_text(tokens, last), kind, 0};
  }
  return WF_OK;
}

static wf_dtype dtype_named(wf_tokens *tokens, int at) {
  static const char *const names[] = {[WF_BOOL] = "bool",
                                      [WF_UINT8] = "uchar uint8_t",
                                      [WF_UINT16] = "ushort uint16_t",
                                      [WF_UINT32] = "uint uint32_t atomic_uint",
                                      [WF_UINT64] = "ulong uint64_t size_t",
                                      [WF_INT8] = "char int8_t",
                                      [WF_INT16] = "short int16_t",
                                      [WF_INT32] = "int int32_t atomic_int",
                                      [WF_INT64] = "long int64_t",
                                      [WF_FLOAT16] = "half float16_t",
                                      [WF_FLOAT32] = "float atomic_float",
                                      [WF_FLOAT64] = "double",
                                      [WF_BFLOAT16] = "bfloat bfloat16_t",
                                      [WF_COMPLEX64] = "complex64_t"};
  for (int dtype = WF_BOOL; dtype <= WF_COMPLEX64; dtype++) {
    if (wf_token_is(tokens, at, names[dtype])) return (wf_dtype)dtype;
  }
  return WF_NO_DTYPE;
}

// Reads what a buffer points to, and gives whether it is one. Only a type of one word has a dtype.
static bool read_type(wf_tokens *tokens, int at, int end, const wf_prototype *signature,
                      wf_parameter *parameter) {
  int words = 0, type = -1;
  for (; at < end && !wf_token_is(tokens, at, "* &"); at++) {
    parameter->is_const |= wf_token_is(tokens, at, "const constant");
    if (wf_token_is(tokens, at, "const constant device volatile")) continue;
    type = at;
    words++;
  }
  parameter->is_reference = wf_token_is(tokens, at, "&");
  if (words == 1) {
    wf_templates templates = {signature->templates, signature->template_count};
    int found = wf_find_template(templates, wf_token_text(tokens, type));
    parameter->dtype = dtype_named(tokens, type);
    parameter->same_as = found < 0 ? NULL : templates.items[found].name;
  }
  return at < end;
}

// `parameter->index` starts as the one that a buffer has if it names none.
static bool read_parameter(wf_tokens *tokens, int start, int end, const wf_prototype *signature,
                           wf_parameter *parameter) {
  int at = start;
  while (at < end && !wf_is_attribute(tokens, at)) at++;
  parameter->name = wf_token_text(tokens, at - 1);
  for (const wf_thread_attribute *known = wf_thread_attributes; at < end && known->name; known++) {
    if (wf_token_is(tokens, at + 2, known->name)) parameter->attribute = known->name;
  }
  if (parameter->attribute) return true;
  if (at < end) {
    const wf_token *index = wf_token_at(tokens, at + 4);
    if (!wf_token_is(tokens, at + 2, "buffer") || index->kind != WF_TOKEN_NUMBER ||
        !wf_token_is(tokens, at + 5, ")")) {
      return false;
    }
    parameter->index = wf_min64(strtoll(index->start, NULL, 0), INT32_MAX);
  }
  return read_type(tokens, start, at, signature, parameter) && wf_token_is_name(tokens, at - 1);
}

wf_status wf_read_signature(wf_tokens *tokens, int name, wf_prototype *signature) {
  const char *function = wf_token_text(tokens, name);
  signature->parameter_count = signature->template_count = 0;
  if (read_templates(tokens, name, signature)) return WF_VALUE_ERROR;
  int64_t next_index = 0;
  for (int at = name + 2, close = wf_token_at(tokens, name + 1)->partner, end; at < close;
       at = end + 1) {
    if (signature->parameter_count == WF_MAX_PARAMETERS) return too_many(function);
    end = end_of_item(tokens, at, close);
    wf_parameter *parameter = &signature->parameters[signature->parameter_count++];
    *parameter = (wf_parameter){.index = next_index};
    if (!read_parameter(tokens, at, end, signature, parameter)) {
      return wf_fail(
          WF_UNSUPPORTED_ERROR,
          "[%s] the parameter %s is neither a [[buffer(NUMBER)]] nor a thread's position or size",
          function, parameter->name);
    }
    if (!parameter->attribute) next_index = parameter->index + 1;
  }
  return wf_check_tokens(tokens, function);
}
