// Arrays as text.
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/print.h>

#include "base/text.h"
#include "base/util.h"
#include "core/constant.h"

enum { EDGE = 3, SHOWN = 2 * EDGE, MOST_ELEMENTS = 1 << 24, MOST_DECIMALS = 100 };

#define OPENING "array("

// The locale's decimal point, which may be several bytes, becomes a full stop. Negative `decimals`
// mean six significant digits.
static void print_real(wf_text *text, double value, int decimals, bool with_sign) {
  char digits[DBL_MAX_10_EXP + MOST_DECIMALS + 16];
  const char *sign = with_sign && (isnan(value) || !signbit(value)) ? "+" : "";
  snprintf(digits, sizeof digits, decimals < 0 ? "%s%.*g" : "%s%.*f", sign, decimals,
           isnan(value) ? NAN : value);
  size_t whole = strspn(digits, "+-0123456789einfa");
  wf_text_append(text, digits, whole);
  if (digits[whole]) wf_text_printf(text, ".%s", strpbrk(digits + whole, "0123456789"));
}

static void print_element(wf_text *text, const void *element, wf_dtype dtype, int decimals) {
  wf_number number = wf_load_number(element, dtype);
  switch (number.dtype) {
  case WF_BOOL: wf_text_printf(text, "%s", number.integer ? "true" : "false"); return;
  case WF_INT64: wf_text_printf(text, "%" PRId64, number.integer); return;
  case WF_UINT64: wf_text_printf(text, "%" PRIu64, (uint64_t)number.integer); return;
  default: print_real(text, number.real, decimals, false);
  }
  if (dtype != WF_COMPLEX64) return;
  print_real(text, number.imag, decimals, true);
  wf_text_append(text, "j", 1);
}

static void print_separator(wf_text *text, wf_array a, int axis) {
  if (axis == a->ndim - 1) {
    wf_text_append(text, ", ", 2);
  } else {
    wf_text_printf(text, ",\n%*s", (int)strlen(OPENING) + axis + 1, "");
  }
}

static void print_axis(wf_text *text, wf_array a, wf_ints strides, int axis, const char *first,
                       int decimals) {
  if (axis == a->ndim) {
    print_element(text, first, a->dtype, decimals);
    return;
  }
  int64_t length = a->shape[axis], width = (int64_t)wf_dtype_size(a->dtype);
  wf_text_append(text, "[", 1);
  for (int64_t i = 0; i < length; i++) {
    if (i) print_separator(text, a, axis);
    if (i == EDGE && length > SHOWN) {
      wf_text_append(text, "...", 3);
      print_separator(text, a, axis);
      i = length - EDGE;
    }
    print_axis(text, a, strides, axis + 1, first + i * strides.items[axis] * width, decimals);
  }
  wf_text_append(text, "]", 1);
}

char *(wf_to_string)(wf_array a, const wf_string_options *options) {
  wf_string_options given;
  wf_copy_options(&given, sizeof given, options);
  if (given.decimals.is_set && (given.decimals.value < 0 || given.decimals.value > MOST_DECIMALS)) {
    wf_fail(WF_VALUE_ERROR, "[to_string] there can be 0 to %d decimals, not %" PRId64,
            MOST_DECIMALS, given.decimals.value);
    return NULL;
  }
  wf_ints strides = {0};
  const char *first = wf_strided_data(a, &strides);
  if (!first) return NULL;
  int64_t shown = 1;
  for (int axis = 0; axis < a->ndim; axis++) shown *= wf_min64(a->shape[axis], SHOWN);
  if (shown > MOST_ELEMENTS) {
    wf_fail(WF_VALUE_ERROR, "[to_string] shape %s is too much to show", WF_INTS_TEXT(wf_shape(a)));
    return NULL;
  }
  wf_text text = {0};
  wf_text_printf(&text, "%s%s", OPENING, shown ? "" : "[]");
  if (shown)
    print_axis(&text, a, strides, 0, first, given.decimals.is_set ? (int)given.decimals.value : -1);
  wf_text_printf(&text, ", dtype=%s)", wf_dtype_name(a->dtype));
  if (!text.failed) return text.data;
  wf_text_free(&text);
  wf_fail(WF_MEMORY_ERROR, "[to_string] out of memory");
  return NULL;
}

wf_status wf_print(wf_array a) {
  char *text = wf_to_string(a);
  if (!text) return wf_last_status();
  wf_status status = puts(text) < 0 ? wf_fail(WF_IO_ERROR, "[print] %s", strerror(errno)) : WF_OK;
  free(text);
  return status;
}
