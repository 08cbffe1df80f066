// NumPy's a[...] and a[...] = values. docs/indexing.md has examples.
//
//   wf_index(a, WF_AT(1, WF_RANGE(2, WF_OPEN), WF_NEW_AXIS, rows))      a[1, 2:, None, rows]
#ifndef WEFT_SUBSCRIPT_H
#define WEFT_SUBSCRIPT_H

#include <weft/array.h>

typedef enum wf_subscript_kind {
  WF_SUBSCRIPT_INTEGER,   // picks one place, and drops the axis
  WF_SUBSCRIPT_RANGE,     // start:stop:step, whose bounds are clamped
  WF_SUBSCRIPT_NEW_AXIS,  // adds an axis of length 1
  WF_SUBSCRIPT_ELLIPSIS,  // as many whole axes as the others leave; at most one
  WF_SUBSCRIPT_ARRAY      // integer indices into one axis, or a bool mask over as many as it has
} wf_subscript_kind;

// A bound of a range that is left out.
#define WF_OPEN INT64_MIN

typedef struct wf_subscript {
  wf_subscript_kind kind;
  int64_t start;       // the integer, or where a range starts
  int64_t stop, step;  // of a range; the step is never 0
  wf_array array;
} wf_subscript;

// A borrowed list of subscripts. Axes that it does not reach stay whole.
typedef struct wf_subscripts {
  const wf_subscript *items;
  size_t count;
} wf_subscripts;

// a[at]. Without arrays, the result is a view.
//
// Arrays broadcast together. Their shape takes their place in the result if they, and any integers,
// stand side by side in the list, and otherwise comes first. A mask stands for its wf_nonzero, so
// it is evaluated at once. Subscripts that do not fit `a` are an index error, which for an array's
// values comes when the result is evaluated.
WF_API wf_array wf_index(wf_array a, wf_subscripts at);

// How a value meets what is at its place.
typedef enum wf_update_op {
  WF_UPDATE_ASSIGN,
  WF_UPDATE_ADD,
  WF_UPDATE_PROD,
  WF_UPDATE_MAX,
  WF_UPDATE_MIN
} wf_update_op;

typedef struct wf_index_update_options {
  size_t size;
  wf_update_op op;  // default: assign
} wf_index_update_options;

// `a` after a[at] = values, which are broadcast to the shape of a[at] and cast to a's dtype. Places
// that are named twice behave as index.h says. A lone mask whose places all get the same values is
// not evaluated, and so works under vmap and compile.
WF_API wf_array wf_index_update(wf_array a, wf_subscripts at, wf_array values,
                                const wf_index_update_options *options);

#ifndef __cplusplus
// WF_RANGE(start, stop) or WF_RANGE(start, stop, step); then NumPy's `:`, None and `...`.
#define WF_RANGE(...) WF_RANGE_BY(__VA_ARGS__, 1, )
#define WF_RANGE_BY(start, stop, step, ...) \
  ((wf_subscript){WF_SUBSCRIPT_RANGE, (start), (stop), (step), NULL})
#define WF_ALL WF_RANGE_BY(WF_OPEN, WF_OPEN, 1, )
#define WF_NEW_AXIS ((wf_subscript){.kind = WF_SUBSCRIPT_NEW_AXIS})
#define WF_ELLIPSIS ((wf_subscript){.kind = WF_SUBSCRIPT_ELLIPSIS})

// A list of 1 to 8 of those, C integers and arrays, that lives until the end of the block.
#define WF_AT(...) WF_AT_LIST(WF_AT_COUNT(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, ), __VA_ARGS__)

static inline wf_subscript wf_same_subscript(wf_subscript s) { return s; }
static inline wf_subscript wf_integer_subscript(int64_t index) {
  return (wf_subscript){.kind = WF_SUBSCRIPT_INTEGER, .start = index};
}
static inline wf_subscript wf_unsigned_subscript(uint64_t index) {
  return wf_integer_subscript(index > INT64_MAX ? INT64_MAX : (int64_t)index);
}
static inline wf_subscript wf_array_subscript(wf_array a) {
  return (wf_subscript){.kind = WF_SUBSCRIPT_ARRAY, .array = a};
}

// clang-format off
#define WF_SUBSCRIPT_MAKER(x) _Generic((x),                                           \
    wf_subscript: wf_same_subscript, wf_array: wf_array_subscript,                    \
    unsigned long: wf_unsigned_subscript, unsigned long long: wf_unsigned_subscript,  \
    signed char: wf_integer_subscript, unsigned char: wf_integer_subscript,           \
    short: wf_integer_subscript, unsigned short: wf_integer_subscript,                \
    int: wf_integer_subscript, unsigned: wf_integer_subscript,                        \
    long: wf_integer_subscript, long long: wf_integer_subscript)
// clang-format on

#ifdef __GNUC__
#define WF_SUBSCRIPT_NAMED(name, x) \
  __extension__({                   \
    __auto_type name = (x);         \
    WF_SUBSCRIPT_MAKER(name)(name); \
  })
#define WF_AT_1(x) WF_SUBSCRIPT_NAMED(WF_JOIN(wf_subscript_, __COUNTER__), x)
#else
#define WF_AT_1(x) WF_SUBSCRIPT_MAKER(x)(x)
#endif
#define WF_AT_2(x, ...) WF_AT_1(x), WF_AT_1(__VA_ARGS__)
#define WF_AT_3(x, ...) WF_AT_1(x), WF_AT_2(__VA_ARGS__)
#define WF_AT_4(x, ...) WF_AT_1(x), WF_AT_3(__VA_ARGS__)
#define WF_AT_5(x, ...) WF_AT_1(x), WF_AT_4(__VA_ARGS__)
#define WF_AT_6(x, ...) WF_AT_1(x), WF_AT_5(__VA_ARGS__)
#define WF_AT_7(x, ...) WF_AT_1(x), WF_AT_6(__VA_ARGS__)
#define WF_AT_8(x, ...) WF_AT_1(x), WF_AT_7(__VA_ARGS__)
#define WF_AT_COUNT(a, b, c, d, e, f, g, h, count, ...) count
#define WF_AT_LIST(count, ...) \
  ((wf_subscripts){(const wf_subscript[]){WF_JOIN(WF_AT_, count)(__VA_ARGS__)}, count})
#endif

#ifdef WF_SUGAR
#define wf_index_update(...) WF_INDEX_UPDATE(__VA_ARGS__, )
#define WF_INDEX_UPDATE(a, at, values, ...) \
  WF_CALL_3(wf_index_update, wf_index_update_options, a, at, WF_OPERAND(values), __VA_ARGS__)
#endif

#endif
