// Comparing within a tolerance, and comparing whole arrays. All take any dtypes.
#ifndef WEFT_COMPARE_H
#define WEFT_COMPARE_H

#include <weft/array.h>

typedef struct wf_close_options {
  size_t size;
  wf_optional_float rtol;  // default: 1e-5
  wf_optional_float atol;  // default: 1e-8
  bool equal_nan;          // NaN is close to NaN
} wf_close_options;

// Whether |a - b| <= atol + rtol * |b|, element by element, for operands that broadcast together.
// An infinity is close only to itself. A tolerance that is negative or NaN is a value error.
WF_API wf_array wf_isclose(wf_array a, wf_array b, const wf_close_options *options);

// Whether that holds everywhere, as a 0-d array.
WF_API wf_array wf_allclose(wf_array a, wf_array b, const wf_close_options *options);

typedef struct wf_equal_options {
  size_t size;
  bool equal_nan;  // NaN equals NaN
} wf_equal_options;

// Whether the two have one shape and hold the same numbers, as a 0-d array. Dtypes may differ, and
// an integer is not rounded to meet a float.
WF_API wf_array wf_array_equal(wf_array a, wf_array b, const wf_equal_options *options);

// These evaluate, and answer in C. They give false for different shapes, and also on failure,
// which becomes the thread's latest. The first two ask wf_array_equal and wf_allclose. The last
// needs one dtype too, and lets NaN equal NaN.
WF_API bool wf_are_equal(wf_array a, wf_array b, const wf_equal_options *options);
WF_API bool wf_are_close(wf_array a, wf_array b, const wf_close_options *options);
WF_API bool wf_are_identical(wf_array a, wf_array b);

#ifdef WF_SUGAR
#define WF_COMPARE(f, type, a, b, ...) WF_CALL_2(f, type, WF_OPERAND(a), WF_OPERAND(b), __VA_ARGS__)
#define wf_isclose(...) WF_COMPARE(wf_isclose, wf_close_options, __VA_ARGS__, )
#define wf_allclose(...) WF_COMPARE(wf_allclose, wf_close_options, __VA_ARGS__, )
#define wf_array_equal(...) WF_CALL_2(wf_array_equal, wf_equal_options, __VA_ARGS__, )
#define wf_are_equal(...) WF_CALL_2(wf_are_equal, wf_equal_options, __VA_ARGS__, )
#define wf_are_close(...) WF_CALL_2(wf_are_close, wf_close_options, __VA_ARGS__, )
#endif

#endif
