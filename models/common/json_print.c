// Printing JSON values.
#include "common/json_print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The fewest digits that read back as `value`, with a full stop whatever the locale. Python tells a
// float from an integer by how it is written, so a whole one gets ".0".
static void print_float(wf_text *text, double value) {
  char digits[48];
  snprintf(digits, sizeof digits, "%se999", value < 0 ? "-1" : "1");
  for (int precision = 15; precision <= 17 && isfinite(value); precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (strtod(digits, NULL) == value) break;
  }
  size_t whole = strspn(digits, "-0123456789");
  const char *rest = digits + whole + strcspn(digits + whole, "0123456789e");
  wf_text_printf(text, "%.*s%s%s", (int)whole, digits, *rest == 'e' ? "" : ".", *rest ? rest : "0");
}

// The parser bounds how deep this goes.
static void print(wf_text *text, const wf_json *value, int indent) {  // NOLINT(misc-no-recursion)
  switch (value->kind) {
  case WF_JSON_NULL: wf_text_printf(text, "null"); return;
  case WF_JSON_BOOL: wf_text_printf(text, value->boolean ? "true" : "false"); return;
  case WF_JSON_INTEGER: wf_text_printf(text, "%" PRId64, value->integer); return;
  case WF_JSON_UNSIGNED: wf_text_printf(text, "%" PRIu64, value->unsigned_integer); return;
  case WF_JSON_FLOAT: print_float(text, value->real); return;
  case WF_JSON_STRING: wf_json_quote(text, value->string, value->count); return;
  default: break;
  }
  bool is_object = value->kind == WF_JSON_OBJECT;
  wf_text_printf(text, is_object ? "{" : "[");
  for (size_t i = 0; i < value->count; i++) {
    if (i) wf_text_printf(text, is_object ? "," : ", ");
    if (is_object) {
      wf_text_printf(text, "\n%*s", indent + 2, "");
      wf_json_quote(text, value->items[i].key, value->items[i].key_length);
      wf_text_printf(text, ": ");
    }
    print(text, &value->items[i], indent + 2);
  }
  if (is_object && value->count) wf_text_printf(text, "\n%*s", indent, "");
  wf_text_printf(text, is_object ? "}" : "]");
}

void wf_json_print(wf_text *text, const wf_json *value) { print(text, value, 0); }
