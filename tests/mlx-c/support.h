// What libmlxc's tests share: a handler that takes notes, and handles that end with the test.
#pragma once

#include <mlx/c/mlx.h>
#include <stdlib.h>

#include "unit/testing.h"

static mlx_stream cpu;
static int reports;
static char last_report[4096];

static void take_note(const char *message, void *data) {
  (void)data;
  reports++;
  snprintf(last_report, sizeof last_report, "%s", message);
}

static struct {
  void *ctx;
  void (*drop)(void *ctx);
} held[4096];
static size_t held_count;

static inline void *hold(void *ctx, void (*drop)(void *ctx)) {
  assert_true(held_count < sizeof held / sizeof *held);
  held[held_count].ctx = ctx;
  held[held_count].drop = drop;
  return &held[held_count++].ctx;
}

#define DROPS(type) \
  static inline void drop_##type(void *ctx) { type##_free((type){ctx}); }
DROPS(mlx_array)
DROPS(mlx_string)
DROPS(mlx_device)
DROPS(mlx_stream)
DROPS(mlx_closure)
DROPS(mlx_closure_value_and_grad)
DROPS(mlx_vector_array)
DROPS(mlx_vector_string)
DROPS(mlx_map_string_to_array)
DROPS(mlx_map_string_to_string)
DROPS(mlx_io_gguf)

// A pointer to an empty handle, and a new handle. Both are freed when the test ends.
#define EMPTY(type) ((type *)hold(NULL, drop_##type))
#define KEEP(type, handle) (*(type *)hold((handle).ctx, drop_##type))

#define MLX_TEST(name)                                                                    \
  static void name##_steps(void);                                                         \
  TEST(name) {                                                                            \
    mlx_set_error_handler(take_note, NULL, NULL);                                         \
    cpu = KEEP(mlx_stream, mlx_default_cpu_stream_new());                                 \
    reports = 0;                                                                          \
    name##_steps();                                                                       \
    for (; held_count; held_count--) held[held_count - 1].drop(held[held_count - 1].ctx); \
    assert_int_equal(reports, 0);                                                         \
  }                                                                                       \
  static void name##_steps(void)

static inline _Noreturn void fail_at(const char *file, int line) {
  fail_msg("%s:%d: %s", file, line, last_report);
  abort();
}

#define OK(status) ((status) ? fail_at(__FILE__, __LINE__) : (void)0)

// The handler has heard of one failure, whose message has `text`.
#define REPORTED(text)                                                                  \
  do {                                                                                  \
    assert_int_equal(reports, 1);                                                       \
    if (!strstr(last_report, text)) fail_msg("\"%s\" lacks \"%s\"", last_report, text); \
    reports = 0;                                                                        \
  } while (0)

#define FAILS(status, text)      \
  do {                           \
    assert_int_equal(status, 1); \
    REPORTED(text);              \
  } while (0)

// The result of a function with one, and of an op on the CPU.
#define GET(type, function, ...) GET_AS(WF_JOIN(result_, __COUNTER__), type, function, __VA_ARGS__)
#define GET_AS(result, type, function, ...) \
  ({                                        \
    type *result = EMPTY(type);             \
    OK(function(result, __VA_ARGS__));      \
    *result;                                \
  })
#define RUN(op, ...) GET(mlx_array, op, __VA_ARGS__, cpu)

#define COUNT(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define LIST(...) (const int[]){__VA_ARGS__}, COUNT(int, __VA_ARGS__)
#define SCALAR(value) KEEP(mlx_array, mlx_array_new_float(value))
#define ROW(...)                                                                                 \
  KEEP(mlx_array, mlx_array_new_data((float[]){__VA_ARGS__}, (int[]){COUNT(float, __VA_ARGS__)}, \
                                     1, MLX_FLOAT32))
#define VECTOR(...)      \
  KEEP(mlx_vector_array, \
       mlx_vector_array_new_data((mlx_array[]){__VA_ARGS__}, COUNT(mlx_array, __VA_ARGS__)))

static inline mlx_array item(mlx_vector_array vector, size_t index) {
  return GET(mlx_array, mlx_vector_array_get, vector, index);
}

// 0, 1, 2, ... as a matrix.
static inline mlx_array counting(int rows, int columns) {
  mlx_array flat = RUN(mlx_arange, 0, rows * columns, 1, MLX_FLOAT32);
  return RUN(mlx_reshape, flat, LIST(rows, columns));
}

static inline void expect_elements(mlx_array a, const float *expected, size_t count) {
  assert_int_equal(mlx_array_size(a), count);
  mlx_array floats = RUN(mlx_astype, a, MLX_FLOAT32);
  const float *actual = mlx_array_data_float32(RUN(mlx_contiguous, floats, false));
  assert_non_null(actual);
  for (size_t i = 0; i < count; i++) {
    if (actual[i] != expected[i]) fail_msg("element %zu is %g, not %g", i, actual[i], expected[i]);
  }
}

// The elements of `a`, in row-major order, are exactly the listed ones.
#define HOLDS(a, ...) expect_elements(a, (float[]){__VA_ARGS__}, COUNT(float, __VA_ARGS__))

#define TEXT_IS(function, handle, text) \
  assert_string_equal(mlx_string_data(GET(mlx_string, function, handle)), text)

static inline void count_call(void *counter) { ++*(int *)counter; }
