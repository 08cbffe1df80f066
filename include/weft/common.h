// The types and macros that every public header builds on.
//
// Conventions of the whole API:
// - Every function is an exported symbol. In C, a macro of the same name adds named options and
//   lets numbers stand for arrays. `(wf_sum)(x, NULL)` calls the plain function; C++, and C with
//   WF_NO_SUGAR defined, get only the plain functions.
// - A function that returns an array never returns NULL: on failure it gives an error array
//   (error.h). The current scope owns what it returns (scope.h). Arguments are only borrowed.
// - Any other function that can fail returns a wf_status or NULL; wf_last_error() has the message.
// - Options travel in a struct whose first member is its size, so that it can grow. A member left
//   at zero takes its default, and a NULL struct takes every default.
// - A function of an object is wf_OBJECT_VERB, and takes the object first. A list is a pointer and
//   then its count. Options come last. A flag that turns a default off begins with `no_`, or with
//   `ignore_` if it passes over something in the input.
// - A function named wf_get_... or wf_..._get_... that fills a struct needs its `size` set.
// - An axis or index below zero counts from the end.
#ifndef WEFT_COMMON_H
#define WEFT_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WF_VERSION_MAJOR 0
#define WF_VERSION_MINOR 1
#define WF_VERSION_PATCH 0

#ifdef __GNUC__
#define WF_VISIBLE __attribute__((visibility("default")))
#define WF_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define WF_VISIBLE
#define WF_PRINTF(format_at, first_at)
#endif

#ifdef __cplusplus
#define WF_API extern "C" WF_VISIBLE
#else
#define WF_API extern WF_VISIBLE
#endif

#if !defined(__cplusplus) && !defined(WF_NO_SUGAR)
#define WF_SUGAR
#endif

// The largest rank of an array.
#define WF_MAX_NDIM 16

// A lazy, immutable n-dimensional array. Any thread may use any array.
typedef struct wf_node *wf_array;

// A borrowed list of integers: a shape, axes, strides. With `items` NULL, an option is unset.
typedef struct wf_ints {
  const int64_t *items;
  size_t count;
} wf_ints;

// An option for which zero is a legal value and not the default.
typedef struct wf_optional_int {
  int64_t value;
  bool is_set;
} wf_optional_int;

typedef struct wf_optional_float {
  double value;
  bool is_set;
} wf_optional_float;

// Hears how much of a long task is done. Returning false stops the task.
typedef bool (*wf_progress)(int64_t done, int64_t total, void *context);

// The library's version, as "major.minor.patch".
WF_API const char *wf_version(void);

// Copies a caller's option struct into `into`, which is `size` bytes long and built from newer or
// older headers. Members the caller does not have become zero. `given` may be NULL.
WF_API void wf_copy_options(void *into, size_t size, const void *given);

#ifndef __cplusplus
// Lists that live until the end of the enclosing block. WF_SHAPE() is the shape of a scalar.
#define WF_INTS(...)                                \
  ((wf_ints){(const int64_t[]){0, __VA_ARGS__} + 1, \
             sizeof((const int64_t[]){0, __VA_ARGS__}) / sizeof(int64_t) - 1})
#define WF_SHAPE WF_INTS
#define WF_AXES WF_INTS

// The two arguments that pass a list of 1 to 32 arrays: wf_concatenate(WF_ARRAYS(a, b), 0).
#define WF_ARRAYS(...) WF_ARRAYS_OF(WF_COUNT_ARGUMENTS(__VA_ARGS__), __VA_ARGS__)
#define WF_ARRAYS_OF(count, ...) ((const wf_array[count]){__VA_ARGS__}), ((size_t)(count))
#define WF_COUNT_ARGUMENTS(...)                                                                    \
  WF_33RD(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, \
          13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define WF_33RD(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18,   \
                a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, chosen, ...) \
  chosen

#define WF_INT(value) ((wf_optional_int){(value), true})
#define WF_FLOAT(value) ((wf_optional_float){(value), true})

// A pointer to an option struct with its size filled in: WF_OPTIONS(wf_reduce_options, .axes = a).
#define WF_OPTIONS(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})

// Calls a function with N positional arguments and then options. Used as
// `#define wf_sum(...) WF_CALL_1(wf_sum, wf_reduce_options, __VA_ARGS__, )`: the closing comma
// keeps a call with no options within ISO C.
#define WF_CALL_0(f, type, ...) (f)(WF_OPTIONS(type, __VA_ARGS__))
#define WF_CALL_1(f, type, a, ...) (f)(a, WF_OPTIONS(type, __VA_ARGS__))
#define WF_CALL_2(f, type, a, b, ...) (f)(a, b, WF_OPTIONS(type, __VA_ARGS__))
#define WF_CALL_3(f, type, a, b, c, ...) (f)(a, b, c, WF_OPTIONS(type, __VA_ARGS__))
#define WF_CALL_4(f, type, a, b, c, d, ...) (f)(a, b, c, d, WF_OPTIONS(type, __VA_ARGS__))

#define WF_JOIN_(a, b) a##b
#define WF_JOIN(a, b) WF_JOIN_(a, b)
#endif

#endif
