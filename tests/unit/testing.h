// What the engine's unit tests share: cmocka, and checks of arrays against plain C values.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>
#include <weft/weft.h>

// A test, in a scope of its own.
#define TEST(name)                 \
  static void name##_body(void);   \
  static void name(void **state) { \
    (void)state;                   \
    WF_SCOPE;                      \
    name##_body();                 \
  }                                \
  static void name##_body(void)

#define FLOATS(...)                                                                                \
  wf_from_data((float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float), WF_FLOAT32, \
               WF_SHAPE(sizeof((float[]){__VA_ARGS__}) / sizeof(float)))

#define INTS(...)                                                                            \
  wf_from_data((int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), \
               WF_INT32, WF_SHAPE(sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)))

#define assert_ok(status)                        \
  do {                                           \
    if (status) fail_msg("%s", wf_last_error()); \
  } while (0)

// The elements of `a`, in row-major order, are exactly the listed ones.
#define assert_values(a, ...)                                                      \
  do {                                                                             \
    const double expected_[] = {__VA_ARGS__};                                      \
    double actual_[sizeof expected_ / sizeof(double)];                             \
    assert_ok(wf_read(a, actual_, sizeof expected_ / sizeof(double), WF_FLOAT64)); \
    for (size_t i_ = 0; i_ < sizeof expected_ / sizeof(double); i_++) {            \
      if (actual_[i_] == expected_[i_]) continue;                                  \
      fail_msg("element %zu is %.17g, not %.17g", i_, actual_[i_], expected_[i_]); \
    }                                                                              \
  } while (0)

// `status` is `kind`, and the thread's latest message contains `text`.
#define assert_fails(status, kind, text)                                                        \
  do {                                                                                          \
    assert_int_equal(status, kind);                                                             \
    if (!strstr(wf_last_error(), text)) fail_msg("\"%s\" lacks \"%s\"", wf_last_error(), text); \
  } while (0)

static inline wf_statistics statistics(void) {
  wf_statistics now = {.size = sizeof now};
  wf_get_statistics(&now);
  return now;
}

// Bytes that arrays hold on the default device.
static inline int64_t active_memory(void) {
  wf_memory_usage usage = {.size = sizeof usage};
  wf_get_memory_usage(wf_default_stream().device, &usage);
  return usage.active;
}

static inline wf_array evaluated(wf_array a) {
  assert_ok(WF_EVAL(a));
  return a;
}
