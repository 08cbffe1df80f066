// Arrays from C's own arrays, whose type gives the dtype:
//
//     float corners[2][3] = {{0, 1, 2}, {3, 4, 5}};
//     wf_array a = WF_FROM_NESTED(corners, 2, 3);
#ifndef WEFT_NESTED_H
#define WEFT_NESTED_H

#include <weft/array.h>

// A copy of the row-major `data`, whose C type has the lengths `declared`. A value error unless
// they are `shape`.
WF_API wf_array wf_from_nested(const void *data, wf_dtype dtype, wf_ints declared, wf_ints shape);

#if defined(__GNUC__) && !defined(__cplusplus)
// The dtype of a C expression, which is not evaluated. Plain char has none, as its sign varies.
// clang-format off
#define WF_DTYPE_OF(x) _Generic((x),                                                 \
    bool: WF_BOOL, float: WF_FLOAT32, double: WF_FLOAT64,                            \
    float _Complex: WF_COMPLEX64,                                                    \
    signed char: WF_INT8, short: WF_INT16, int: WF_INT32, long long: WF_INT64,       \
    unsigned char: WF_UINT8, unsigned short: WF_UINT16, unsigned: WF_UINT32,         \
    unsigned long long: WF_UINT64,                                                   \
    long: sizeof(long) == 8 ? WF_INT64 : WF_INT32,                                   \
    unsigned long: sizeof(long) == 8 ? WF_UINT64 : WF_UINT32)
// clang-format on

// A copy of a C array of one to six axes, followed by their lengths, which are checked against
// sizeof. A pointer at any level, or the wrong number of lengths, does not compile. A compound
// literal needs parentheses around it.
#define WF_FROM_NESTED(array, ...) \
  WF_NESTED_WITH(WF_NESTED_PICK(__VA_ARGS__, 6, 5, 4, 3, 2, 1, ), array, WF_SHAPE(__VA_ARGS__))

#define WF_NESTED_PICK(a, b, c, d, e, f, rank, ...) rank
#define WF_NESTED_WITH(rank, x, shape)                               \
  wf_from_nested(x, WF_DTYPE_OF((x)WF_JOIN(WF_NESTED_FIRST_, rank)), \
                 WF_SHAPE(WF_JOIN(WF_NESTED_, rank)((x))), shape)
#define WF_NESTED_FIRST_1 [0]
#define WF_NESTED_FIRST_2 [0] WF_NESTED_FIRST_1
#define WF_NESTED_FIRST_3 [0] WF_NESTED_FIRST_2
#define WF_NESTED_FIRST_4 [0] WF_NESTED_FIRST_3
#define WF_NESTED_FIRST_5 [0] WF_NESTED_FIRST_4
#define WF_NESTED_FIRST_6 [0] WF_NESTED_FIRST_5
#define WF_NESTED_1(x) _Generic(&(x), __typeof__((x)[0])(*)[] : (int64_t)(sizeof(x) / sizeof *(x)))
#define WF_NESTED_2(x) WF_NESTED_1(x), WF_NESTED_1((x)[0])
#define WF_NESTED_3(x) WF_NESTED_1(x), WF_NESTED_2((x)[0])
#define WF_NESTED_4(x) WF_NESTED_1(x), WF_NESTED_3((x)[0])
#define WF_NESTED_5(x) WF_NESTED_1(x), WF_NESTED_4((x)[0])
#define WF_NESTED_6(x) WF_NESTED_1(x), WF_NESTED_5((x)[0])
#endif

#endif
