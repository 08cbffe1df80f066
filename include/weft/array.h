// Making arrays from C data, asking about them, and reading them back.
#ifndef WEFT_ARRAY_H
#define WEFT_ARRAY_H

#include <weft/dtype.h>
#include <weft/error.h>

// An array of `shape` with a copy of `count` row-major elements of `dtype`. Fails if the shape
// does not hold exactly `count` elements.
WF_API wf_array wf_from_data(const void *data, size_t count, wf_dtype dtype, wf_ints shape);

// Like wf_from_data, without the copy. `data` must be aligned for `dtype` and stay unchanged until
// `release(context)` is called, on any thread; Weft never writes to it. `release` may be NULL, and
// is also called if this fails.
WF_API wf_array wf_wrap_data(const void *data, size_t count, wf_dtype dtype, wf_ints shape,
                             void (*release)(void *context), void *context);

// A 0-d array of `dtype`. A value that it cannot hold converts as in wf_astype.
WF_API wf_array wf_scalar(double value, wf_dtype dtype);

// Weak scalars: what a C number becomes as an operand. Beside an array of its own category or a
// higher one it takes that array's dtype, so wf_mul(x, 0.5) keeps bfloat16; an integer that does
// not fit there is an error. Otherwise it is bool, int32 (int64 if it must), float32 or complex64.
WF_API wf_array wf_weak_bool(bool value);
WF_API wf_array wf_weak_int(int64_t value);
WF_API wf_array wf_weak_uint(uint64_t value);
WF_API wf_array wf_weak_float(double value);
WF_API wf_array wf_weak_complex(double real, double imag);

// These never evaluate. An error array has no dtype, no axes and no elements.
WF_API wf_dtype wf_dtype_of(wf_array a);
WF_API int wf_ndim(wf_array a);
WF_API int64_t wf_size(wf_array a);
WF_API int64_t wf_nbytes(wf_array a);

// The shape, which lives as long as `a`.
WF_API wf_ints wf_shape(wf_array a);

// The length of one axis; 0, with the thread's latest failure set, if there is no such axis.
WF_API int64_t wf_dim(wf_array a, int axis);

// Evaluates `a` and copies its elements to `out` in row-major order, converted to `dtype` as in
// wf_astype. `count` is the room in `out`, in elements, and must equal wf_size(a).
WF_API wf_status wf_read(wf_array a, void *out, size_t count, wf_dtype dtype);

// Evaluates an array of one real element and returns it; NaN on failure.
WF_API double wf_item(wf_array a);

// The same, exactly, from any dtype. An element that the C type cannot hold, such as 0.5 or -1 for
// uint64_t, or 2 for bool, is a value error. A failure leaves the destination as it was.
WF_API wf_status wf_item_int64(wf_array a, int64_t *value);
WF_API wf_status wf_item_uint64(wf_array a, uint64_t *value);
WF_API wf_status wf_item_bool(wf_array a, bool *value);
WF_API wf_status wf_item_complex(wf_array a, double *real, double *imag);

// Evaluates `a` and lends its elements, which live as long as `a`. NULL on failure, which includes
// a `dtype` other than a's, and a view that is not row-major (see wf_contiguous).
WF_API const void *wf_data(wf_array a, wf_dtype dtype);

// Evaluates `a` and lends its first element in host memory, whatever its layout. `strides` gets
// the step along each axis in elements, which may be zero or negative. NULL on failure.
WF_API const void *wf_strided_data(wf_array a, wf_ints *strides);

// Room for any shape as text, and a shape as text: "(2,3)". Returns `text`.
#define WF_SHAPE_TEXT_SIZE 352
WF_API const char *wf_format_ints(wf_ints ints, char text[WF_SHAPE_TEXT_SIZE]);

#ifndef __cplusplus
// A list as text that lives until the end of the enclosing block, for messages.
#define WF_INTS_TEXT(ints) wf_format_ints(ints, (char[WF_SHAPE_TEXT_SIZE]){0})

static inline wf_array wf_same_array(wf_array a) { return a; }

// clang-format off
#define WF_OPERAND_MAKER(x) _Generic((x),                                            \
    wf_array: wf_same_array, void *: wf_same_array, bool: wf_weak_bool,              \
    float: wf_weak_float, double: wf_weak_float, long double: wf_weak_float,         \
    unsigned long: wf_weak_uint, unsigned long long: wf_weak_uint,                   \
    char: wf_weak_int, signed char: wf_weak_int, unsigned char: wf_weak_int,         \
    short: wf_weak_int, unsigned short: wf_weak_int, int: wf_weak_int,               \
    unsigned: wf_weak_int, long: wf_weak_int, long long: wf_weak_int)
// clang-format on

// An array as it is, or a C number as a weak scalar. Naming the value first keeps the text of
// nested calls from doubling at each level.
#ifdef __GNUC__
#define WF_OPERAND_NAMED(name, x) \
  __extension__({                 \
    __auto_type name = (x);       \
    WF_OPERAND_MAKER(name)(name); \
  })
#define WF_OPERAND(x) WF_OPERAND_NAMED(WF_JOIN(wf_operand_, __COUNTER__), x)
#else
#define WF_OPERAND(x) WF_OPERAND_MAKER(x)(x)
#endif
#endif

#endif
