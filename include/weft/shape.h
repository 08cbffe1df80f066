// Rearranging, cutting and joining arrays of any dtype.
//
// Results are views that share their input's memory wherever strides can describe them. A shape or
// axis that does not fit is a value error.
#ifndef WEFT_SHAPE_H
#define WEFT_SHAPE_H

#include <weft/array.h>

// The same elements, in row-major order, in another shape. One length may be -1, and is inferred.
WF_API wf_array wf_reshape(wf_array a, wf_ints shape);

typedef struct wf_flatten_options {
  size_t size;
  int from;            // the first axis to merge
  wf_optional_int to;  // the last one; default: -1
} wf_flatten_options;

// Merges a run of axes into one. A 0-d array becomes (1).
WF_API wf_array wf_flatten(wf_array a, const wf_flatten_options *options);

typedef struct wf_axes_options {
  size_t size;
  wf_ints axes;
} wf_axes_options;

// Drops the axes given, which must have length 1; by default, all that do.
WF_API wf_array wf_squeeze(wf_array a, const wf_axes_options *options);

// Adds axes of length 1, at these places in the result.
WF_API wf_array wf_expand_dims(wf_array a, wf_ints axes);

// Axis i of the result is axes[i] of `a`; by default, the axes are reversed.
WF_API wf_array wf_transpose(wf_array a, const wf_axes_options *options);

// Exchanges two axes.
WF_API wf_array wf_swapaxes(wf_array a, int first, int second);

// Repeats `a` along new leading axes and along its axes of length 1.
WF_API wf_array wf_broadcast_to(wf_array a, wf_ints shape);

typedef struct wf_contiguous_options {
  size_t size;
  bool allow_column_major;  // spares the copy of an array that is known to be column-major
} wf_contiguous_options;

// `a`, laid out row-major, so that wf_data can lend it. Copies only if it must.
WF_API wf_array wf_contiguous(wf_array a, const wf_contiguous_options *options);

// Python's start:stop:step on several axes; the others stay whole. The lists that are set have one
// length. Bounds are clamped, so INT64_MAX is past the end and INT64_MIN is before the start.
typedef struct wf_slice_options {
  size_t size;
  wf_ints start;  // default: the first element, or the last for a negative step
  wf_ints stop;   // default: as far as the axis goes
  wf_ints step;   // never 0; default: 1
  wf_ints axes;   // what the lists refer to; default: the leading axes
} wf_slice_options;

// A part of `a`, of the same rank. Changing only where it starts reuses the plan of an eval.
WF_API wf_array wf_slice(wf_array a, const wf_slice_options *options);

// `a` with that part replaced by `update`, which is broadcast to it and cast to a's dtype. Where
// nothing else holds `a`, its memory is reused.
WF_API wf_array wf_slice_update(wf_array a, wf_array update, const wf_slice_options *options);

// The `length` elements from `start` along one axis. A range that leaves the axis is an index
// error; nothing is clamped.
WF_API wf_array wf_narrow(wf_array a, int axis, int64_t start, int64_t length);

// `a` with `update`, which has its rank, written from `start` along one axis: the way to append to
// a cache. Otherwise as wf_narrow and wf_slice_update.
WF_API wf_array wf_narrow_update(wf_array a, wf_array update, int axis, int64_t start);

// Joins one or more arrays along an axis, off which their shapes agree. Dtypes are promoted.
WF_API wf_array wf_concatenate(const wf_array *arrays, size_t count, int axis);

// Joins one or more arrays of one shape along a new axis. Dtypes are promoted.
WF_API wf_array wf_stack(const wf_array *arrays, size_t count, int axis);

#ifdef WF_SUGAR
#define wf_flatten(...) WF_CALL_1(wf_flatten, wf_flatten_options, __VA_ARGS__, )
#define wf_squeeze(...) WF_CALL_1(wf_squeeze, wf_axes_options, __VA_ARGS__, )
#define wf_transpose(...) WF_CALL_1(wf_transpose, wf_axes_options, __VA_ARGS__, )
#define wf_contiguous(...) WF_CALL_1(wf_contiguous, wf_contiguous_options, __VA_ARGS__, )
#define wf_slice(...) WF_CALL_1(wf_slice, wf_slice_options, __VA_ARGS__, )
#define wf_slice_update(...) WF_SLICE_UPDATE(__VA_ARGS__, )
#define WF_SLICE_UPDATE(a, update, ...) \
  WF_CALL_2(wf_slice_update, wf_slice_options, a, WF_OPERAND(update), __VA_ARGS__)
#endif

#endif
