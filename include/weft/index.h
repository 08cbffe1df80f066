// Reading and writing at places that an array of indices gives.
//
// Indices have any integer dtype, and negative ones count from the end. One that is out of range is
// an index error when the result is evaluated, or at once if the axis is empty.
#ifndef WEFT_INDEX_H
#define WEFT_INDEX_H

#include <weft/array.h>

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
// Of several values for one place, any one wins, and each gets its gradient. Where nothing else
// holds `a`, its memory is reused.
WF_API wf_array wf_put_along_axis(wf_array a, wf_array indices, wf_array values, int axis);

// The same, adding every value to what is at its place.
WF_API wf_array wf_scatter_add_axis(wf_array a, wf_array indices, wf_array values, int axis);

// For each label, a row of `classes` zeros with a one at that index: shape (labels..., classes).
// WF_NO_DTYPE means float32.
WF_API wf_array wf_one_hot(wf_array labels, int64_t classes, wf_dtype dtype);

#ifdef WF_SUGAR
#define wf_take(...) WF_TAKE(__VA_ARGS__, )
#define WF_TAKE(a, indices, ...) \
  WF_CALL_2(wf_take, wf_take_options, a, WF_OPERAND(indices), __VA_ARGS__)
#define wf_put_along_axis(a, indices, values, axis) \
  (wf_put_along_axis)(a, indices, WF_OPERAND(values), axis)
#define wf_scatter_add_axis(a, indices, values, axis) \
  (wf_scatter_add_axis)(a, indices, WF_OPERAND(values), axis)
#endif

#endif
