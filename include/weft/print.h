// Arrays as text, in MLX's format: `array([[0, 1, 2, ..., 4, 5, 6]], dtype=float32)`.
//
// Floats have six significant digits, in any locale. An axis longer than 6 shows its first and last
// three entries, rows are indented to line up, and any empty array is `[]`.
#ifndef WEFT_PRINT_H
#define WEFT_PRINT_H

#include <weft/array.h>

typedef struct wf_string_options {
  size_t size;
  wf_optional_int decimals;  // floats have exactly so many places after the point, up to 100
} wf_string_options;

// Evaluates `a` and gives its text, which the caller passes to free(); NULL on failure. An array
// with so many axes that over 2^24 elements would show is a value error.
WF_API char *wf_to_string(wf_array a, const wf_string_options *options);

// Writes that text and a newline to the standard output. On failure it writes nothing.
WF_API wf_status wf_print(wf_array a);

#ifdef WF_SUGAR
#define wf_to_string(...) WF_CALL_1(wf_to_string, wf_string_options, __VA_ARGS__, )
#endif

#endif
