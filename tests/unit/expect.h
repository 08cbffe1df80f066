// Checks of arrays within a tolerance, of their types, and of error arrays.
#pragma once

#include <stdlib.h>

#include "unit/testing.h"

// An array of the numbers that are listed: ARRAY(WF_FLOAT32, WF_SHAPE(2), 1, 2).
#define NUMBERS(...) \
  ((const double[]){__VA_ARGS__}), (sizeof((const double[]){__VA_ARGS__}) / sizeof(double))
#define ARRAY(dtype, shape, ...) \
  wf_astype(wf_from_data(NUMBERS(__VA_ARGS__), WF_FLOAT64, shape), dtype)

static inline void expect_failure(wf_array a, wf_status kind, const char *text) {
  assert_fails(wf_check(a), kind, text);
}

static inline void expect_type(wf_array a, wf_dtype dtype, const char *shape) {
  assert_ok(wf_check(a));
  assert_int_equal(wf_dtype_of(a), dtype);
  assert_string_equal(WF_INTS_TEXT(wf_shape(a)), shape);
}

// The elements of `a`, which the caller frees.
static inline double *elements_of(wf_array a) {
  double *elements = calloc((size_t)wf_size(a) + 1, sizeof *elements);
  assert_non_null(elements);
  assert_ok(wf_read(a, elements, (size_t)wf_size(a), WF_FLOAT64));
  return elements;
}

// Each element is within `tolerance` of what is expected, or both are NaN.
static inline void expect_values(wf_array a, double tolerance, const double *expected,
                                 size_t count) {
  double *got = elements_of(a);
  assert_int_equal(wf_size(a), count);
  for (size_t i = 0; i < count; i++) {
    if (got[i] == expected[i] || (isnan(got[i]) && isnan(expected[i]))) continue;
    if (!(fabs(got[i] - expected[i]) <= tolerance)) {
      fail_msg("element %zu is %.12g, not %.12g", i, got[i], expected[i]);
    }
  }
  free(got);
}

static inline void expect_same(wf_array a, wf_array expected) {
  expect_type(a, wf_dtype_of(expected), WF_INTS_TEXT(wf_shape(expected)));
  double *elements = elements_of(expected);
  expect_values(a, 0, elements, (size_t)wf_size(expected));
  free(elements);
}
