// Reading and writing at places that an array of indices gives.
//
// Indices have any integer dtype, and negative ones count from the end. One that is out of range is
// an index error when the result is evaluated, or at once if the axis is empty.
//
// Of several values that are assigned to one place, the last wins and alone gets a gradient. On a
// GPU that takes extra work, which is done only inside a transform; elsewhere any one wins. A
// product's gradient is right at zeros, and equal maxima or minima share theirs. Where nothing else
// holds the array that is written to, its memory is reused.
//
// Values that are added to one place are summed one by one in float32, or in float64 if there are
// more than 1,024 updates and 16 or more for each place.
#ifndef WEFT_INDEX_H
#define WEFT_INDEX_H

#include <weft/shape.h>

typedef struct wf_take_options {
  size_t size;
  wf_optional_int axis;  // default: the whole array, in row-major order
} wf_take_options;

// The slices of `a` at `indices`, whose shape takes the place of the axis in the result.
WF_API wf_array wf_take(wf_array a, wf_array indices, const wf_take_options *options);

// out[.., j, ..] = a[.., indices[.., j, ..], ..]. The two have one rank, and broadcast together
// off `axis`.
WF_API wf_array wf_take_along_axis(wf_array a, wf_array indices, int axis);

// `a`, with out[.., indices[.., j, ..], ..] = values[.., j, ..]. `indices` has a's rank and
// broadcasts with it off `axis`; `values` is broadcast to the result of that and cast to a's dtype.
WF_API wf_array wf_put_along_axis(wf_array a, wf_array indices, wf_array values, int axis);

// The same, adding every value to what is at its place.
WF_API wf_array wf_scatter_add_axis(wf_array a, wf_array indices, wf_array values, int axis);

// For each label, a row of `classes` zeros with a one at that index: shape (labels..., classes).
// WF_NO_DTYPE means float32. Unlike an index, a label may not be negative.
WF_API wf_array wf_one_hot(wf_array labels, int64_t classes, wf_dtype dtype);

// Blocks of `a` of shape `sizes`, which has a's rank. The `count` arrays of indices broadcast
// together, and say where the blocks start along the `count` `axes`; along the others they start at
// 0. The result has shape (indices..., sizes...). A block that leaves `a` is an index error.
WF_API wf_array wf_gather(wf_array a, const wf_array *indices, size_t count, wf_ints axes,
                          wf_ints sizes);

// `a` with such blocks replaced by `updates`, of shape (indices..., sizes...), or added to,
// multiplied by or compared with them. The updates are cast to a's dtype.
WF_API wf_array wf_scatter(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                           wf_ints axes);
WF_API wf_array wf_scatter_add(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                               wf_ints axes);
WF_API wf_array wf_scatter_prod(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                                wf_ints axes);
WF_API wf_array wf_scatter_max(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                               wf_ints axes);
WF_API wf_array wf_scatter_min(wf_array a, const wf_array *indices, size_t count, wf_array updates,
                               wf_ints axes);

// One such block, read or replaced, whose `start` has an element for each of `axes`. It is a value,
// so it may be computed on the device, or differ between the examples of a vmap.
WF_API wf_array wf_slice_dynamic(wf_array a, wf_array start, wf_ints axes, wf_ints sizes);
WF_API wf_array wf_slice_update_dynamic(wf_array a, wf_array update, wf_array start, wf_ints axes);

// As wf_slice_update, with the sum, product, maximum or minimum of the part and `update`.
WF_API wf_array wf_slice_update_add(wf_array a, wf_array update, const wf_slice_options *options);
WF_API wf_array wf_slice_update_prod(wf_array a, wf_array update, const wf_slice_options *options);
WF_API wf_array wf_slice_update_max(wf_array a, wf_array update, const wf_slice_options *options);
WF_API wf_array wf_slice_update_min(wf_array a, wf_array update, const wf_slice_options *options);

// `a` with values where the bool `mask`, which has the shape of a's leading axes, is true. If
// `values` has one axis more than those that remain, its rows are used in turn, and too few are an
// index error; otherwise it is broadcast.
WF_API wf_array wf_masked_scatter(wf_array a, wf_array mask, wf_array values);

// The shapes of the next three depend on data, so they evaluate their mask or input at once. If
// that depends on an input of wf_vmap or wf_compile, they give a value error.

// The rows of `a` where such a mask is true: shape (count, remaining axes...).
WF_API wf_array wf_masked_select(wf_array a, wf_array mask);

// The int64 indices of the elements that are not zero, in row-major order: shape (rank, count).
// A 0-d array is a value error.
WF_API wf_array wf_nonzero(wf_array a);

// Where to put further results, which are int64, or error arrays on failure.
typedef struct wf_unique_options {
  size_t size;
  wf_array *first;    // the row-major place in `a` where each value first occurs
  wf_array *inverse;  // in a's shape: which of the values each element is
  wf_array *counts;   // how often each value occurs
} wf_unique_options;

// The distinct elements of `a`, in the order of wf_sort. All NaN count as one.
WF_API wf_array wf_unique(wf_array a, const wf_unique_options *options);

// The same with exactly `size` results, so that nothing is evaluated and every transform works.
// Spare places hold `fill`, or with NULL the least element; their count is 0, and their `first` is
// that of the least element. With too few places the least values stay, and `inverse` is clamped.
WF_API wf_array wf_unique_sized(wf_array a, int64_t size, wf_array fill,
                                const wf_unique_options *options);

#ifdef WF_SUGAR
#define wf_unique_sized(...) WF_UNIQUE_SIZED(__VA_ARGS__, )
#define WF_UNIQUE_SIZED(a, size, fill, ...) \
  WF_CALL_3(wf_unique_sized, wf_unique_options, a, size, WF_OPERAND(fill), __VA_ARGS__)
#define wf_slice_dynamic(a, start, axes, sizes) \
  (wf_slice_dynamic)(a, WF_OPERAND(start), axes, sizes)
#define wf_slice_update_dynamic(a, update, start, axes) \
  (wf_slice_update_dynamic)(a, WF_OPERAND(update), WF_OPERAND(start), axes)
#define wf_slice_update_add(...) WF_SLICE_COMBINE(wf_slice_update_add, __VA_ARGS__, )
#define wf_slice_update_prod(...) WF_SLICE_COMBINE(wf_slice_update_prod, __VA_ARGS__, )
#define wf_slice_update_max(...) WF_SLICE_COMBINE(wf_slice_update_max, __VA_ARGS__, )
#define wf_slice_update_min(...) WF_SLICE_COMBINE(wf_slice_update_min, __VA_ARGS__, )
#define WF_SLICE_COMBINE(f, a, update, ...) \
  WF_CALL_2(f, wf_slice_options, a, WF_OPERAND(update), __VA_ARGS__)
#define wf_masked_scatter(a, mask, values) (wf_masked_scatter)(a, mask, WF_OPERAND(values))
#define wf_unique(...) WF_CALL_1(wf_unique, wf_unique_options, __VA_ARGS__, )
#define wf_take(...) WF_TAKE(__VA_ARGS__, )
#define WF_TAKE(a, indices, ...) \
  WF_CALL_2(wf_take, wf_take_options, a, WF_OPERAND(indices), __VA_ARGS__)
#define wf_put_along_axis(a, indices, values, axis) \
  (wf_put_along_axis)(a, indices, WF_OPERAND(values), axis)
#define wf_scatter_add_axis(a, indices, values, axis) \
  (wf_scatter_add_axis)(a, indices, WF_OPERAND(values), axis)
#endif

#endif
