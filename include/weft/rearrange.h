// More ways to rearrange arrays of any dtype: moving axes, repeating, splitting, padding, diagonals
// and views of memory. shape.h has the basic ones, and its rules hold here too.
//
// A function with several results writes them to the caller's list and returns a status. If it
// fails, each result is the error array.
#ifndef WEFT_REARRANGE_H
#define WEFT_REARRANGE_H

#include <weft/shape.h>

// `a` with axes of length 1 added until it has that rank. As in NumPy, (N) becomes (1,N) or
// (1,N,1), and (M,N) becomes (M,N,1).
WF_API wf_array wf_atleast_1d(wf_array a);
WF_API wf_array wf_atleast_2d(wf_array a);
WF_API wf_array wf_atleast_3d(wf_array a);

// Replaces one axis by the axes of `shape`. One length may be -1, and is inferred.
WF_API wf_array wf_unflatten(wf_array a, int axis, wf_ints shape);

// Moves one axis to another place; the rest keep their order.
WF_API wf_array wf_moveaxis(wf_array a, int source, int destination);

// Each of `count` arrays, broadcast to the shape that they have together. Dtypes are kept.
WF_API wf_status wf_broadcast_arrays(const wf_array *arrays, size_t count, wf_array *results);

// Reverses the axes given; by default, all of them.
WF_API wf_array wf_flip(wf_array a, const wf_axes_options *options);

// Moves elements towards higher indices, and brings those that leave an axis back at its start.
// There is one shift for each axis, or one for all; those for the same axis add up. With no axes,
// the whole array is shifted in row-major order.
WF_API wf_array wf_roll(wf_array a, wf_ints shifts, const wf_axes_options *options);

typedef struct wf_repeat_options {
  size_t size;
  wf_optional_int axis;  // default: the whole array in row-major order, which gives one axis
} wf_repeat_options;

// Each element, `repeats` times in a row along an axis.
WF_API wf_array wf_repeat(wf_array a, int64_t repeats, const wf_repeat_options *options);

// The whole array, repeats[i] times along axis i. The shorter of `repeats` and a's shape is
// extended with leading ones.
WF_API wf_array wf_tile(wf_array a, wf_ints repeats);

typedef struct wf_split_options {
  size_t size;
  int axis;
  wf_ints at;  // count - 1 places to cut, read as the bounds of slices; default: equal parts
} wf_split_options;

// Cuts `a` into `count` parts along an axis. Equal parts must divide the axis.
WF_API wf_status wf_split(wf_array a, wf_array *parts, size_t count,
                          const wf_split_options *options);

// The slices of `a` along an axis, without that axis. `count` must be its length.
WF_API wf_status wf_unstack(wf_array a, wf_array *parts, size_t count, int axis);

// What pads 1 2 3 by two places at each end.
typedef enum wf_pad_mode {
  WF_PAD_CONSTANT = 0,  // 0 0 | 1 2 3 | 0 0
  WF_PAD_EDGE,          // 1 1 | 1 2 3 | 3 3
  WF_PAD_REFLECT,       // 3 2 | 1 2 3 | 2 1
  WF_PAD_SYMMETRIC      // 2 1 | 1 2 3 | 3 2
} wf_pad_mode;

typedef struct wf_pad_options {
  size_t size;
  wf_ints before, after;  // one width for each axis, or one for all; default: 0
  wf_ints axes;           // default: all of them
  wf_pad_mode mode;
  wf_array value;  // one element for WF_PAD_CONSTANT, which is cast to a's dtype; default: 0
} wf_pad_options;

// Extends axes at their ends, by any width that is not negative. Only a constant can extend an
// empty axis.
WF_API wf_array wf_pad(wf_array a, const wf_pad_options *options);

typedef struct wf_offset_options {
  size_t size;
  int64_t offset;  // of a diagonal: above the main one if positive, below it if negative
} wf_offset_options;

// The matrices in the last two axes, with zeros above (tril) or below (triu) a diagonal.
WF_API wf_array wf_tril(wf_array a, const wf_offset_options *options);
WF_API wf_array wf_triu(wf_array a, const wf_offset_options *options);

// A diagonal of a matrix; or, given a vector, the square matrix with that diagonal.
WF_API wf_array wf_diag(wf_array a, const wf_offset_options *options);

typedef struct wf_diagonal_options {
  size_t size;
  int64_t offset;  // as in wf_offset_options
  wf_ints axes;    // those of the rows and of the columns; default: (0,1)
} wf_diagonal_options;

// A diagonal of each matrix in two axes. The result lacks those, and has the diagonal last.
WF_API wf_array wf_diagonal(wf_array a, const wf_diagonal_options *options);

typedef struct wf_trace_options {
  size_t size;
  int64_t offset;  // as in wf_diagonal_options
  wf_ints axes;
  wf_dtype dtype;  // what elements are cast to, and the result has; default: as in wf_sum
} wf_trace_options;

// The sum of that diagonal.
WF_API wf_array wf_trace(wf_array a, const wf_trace_options *options);

// The bytes of `a` as elements of `dtype`. If those have another size, the last axis changes length
// and must hold a whole number of them. As bool, any byte but zero is true. Between floats, only
// the view of complex64 as pairs of float32, or back, has a gradient; the others are errors.
WF_API wf_array wf_view(wf_array a, wf_dtype dtype);

typedef struct wf_as_strided_options {
  size_t size;
  wf_ints strides;  // in elements, and may be zero or negative; default: row-major
  int64_t offset;   // of the first element
} wf_as_strided_options;

// An array of `shape` whose element at an index is element offset + index . strides of `a` in
// row-major order, whatever a's own layout. Reaching outside `a` is an index error.
WF_API wf_array wf_as_strided(wf_array a, wf_ints shape, const wf_as_strided_options *options);

// The same elements. Once evaluated they are row-major in memory that no other array shares, and
// so no longer keep a larger array, a mapped file or a caller's buffer alive.
WF_API wf_array wf_copy(wf_array a);

// A copy of `a` whose eval also computes `dependencies`, and fails if one of them does.
WF_API wf_array wf_depends(wf_array a, const wf_array *dependencies, size_t count);

#ifdef WF_SUGAR
#define wf_flip(...) WF_CALL_1(wf_flip, wf_axes_options, __VA_ARGS__, )
#define wf_roll(...) WF_CALL_2(wf_roll, wf_axes_options, __VA_ARGS__, )
#define wf_repeat(...) WF_CALL_2(wf_repeat, wf_repeat_options, __VA_ARGS__, )
#define wf_split(...) WF_CALL_3(wf_split, wf_split_options, __VA_ARGS__, )
#define wf_pad(...) WF_CALL_1(wf_pad, wf_pad_options, __VA_ARGS__, )
#define wf_tril(...) WF_CALL_1(wf_tril, wf_offset_options, __VA_ARGS__, )
#define wf_triu(...) WF_CALL_1(wf_triu, wf_offset_options, __VA_ARGS__, )
#define wf_diag(...) WF_CALL_1(wf_diag, wf_offset_options, __VA_ARGS__, )
#define wf_diagonal(...) WF_CALL_1(wf_diagonal, wf_diagonal_options, __VA_ARGS__, )
#define wf_trace(...) WF_CALL_1(wf_trace, wf_trace_options, __VA_ARGS__, )
#define wf_as_strided(...) WF_CALL_2(wf_as_strided, wf_as_strided_options, __VA_ARGS__, )
#endif

#endif
