// Reductions and differences along axes.
//
// An axis that is out of range or given twice is a value error. Sums and products of 16-bit floats
// are kept in float32 and rounded once, and long sums go in blocks.
#ifndef WEFT_REDUCE_H
#define WEFT_REDUCE_H

#include <weft/array.h>

typedef struct wf_reduce_options {
  size_t size;
  wf_ints axes;   // default: all of them; WF_AXES() is none
  bool keepdims;  // leaves each reduced axis in place, with length 1
} wf_reduce_options;

// The sum and the product, which are 0 and 1 over no elements. Bool and signed integers under 32
// bits give int32, and unsigned ones uint32; other dtypes stay.
WF_API wf_array wf_sum(wf_array a, const wf_reduce_options *options);
WF_API wf_array wf_prod(wf_array a, const wf_reduce_options *options);

// The mean, which is NaN over no elements. Bool and integers give float32.
WF_API wf_array wf_mean(wf_array a, const wf_reduce_options *options);

// The greatest or least element, or NaN if there is one. Equal elements share the gradient.
// An empty axis is a value error. Complex numbers are ordered as in wf_less.
WF_API wf_array wf_max(wf_array a, const wf_reduce_options *options);
WF_API wf_array wf_min(wf_array a, const wf_reduce_options *options);

// Whether all or any of the elements are not zero, as bool: true and false over no elements.
WF_API wf_array wf_all(wf_array a, const wf_reduce_options *options);
WF_API wf_array wf_any(wf_array a, const wf_reduce_options *options);

// How many elements are not zero, as int32, or as int64 if an int32 might not hold that.
WF_API wf_array wf_count_nonzero(wf_array a, const wf_reduce_options *options);

typedef struct wf_variance_options {
  size_t size;
  wf_ints axes;  // as in wf_reduce_options
  bool keepdims;
  double ddof;  // the divisor is the count minus this, or 0 if that is negative
} wf_variance_options;

// The mean of |a - mean(a)|^2, and its square root. Bool, integers and complex64 give float32.
WF_API wf_array wf_var(wf_array a, const wf_variance_options *options);
WF_API wf_array wf_std(wf_array a, const wf_variance_options *options);

typedef struct wf_count_options {
  size_t size;
  wf_ints axes;    // default: all of them
  bool inverted;   // counts along the other axes instead
  wf_dtype dtype;  // default: int32
} wf_count_options;

// The product of the lengths of some axes as a 0-d array, without evaluating `a`. A count that an
// integer dtype cannot hold is a value error.
WF_API wf_array wf_number_of_elements(wf_array a, const wf_count_options *options);

typedef struct wf_diff_options {
  size_t size;
  wf_optional_int order;  // how many times to take differences; default: 1
  wf_optional_int axis;   // default: -1
} wf_diff_options;

// Each element minus the one before it, in a's dtype; for bool, whether they differ. Each order
// shortens the axis by one, until it is empty.
WF_API wf_array wf_diff(wf_array a, const wf_diff_options *options);

// log(sum(exp(a))), without overflow. Bool and integers give float32.
WF_API wf_array wf_logsumexp(wf_array a, const wf_reduce_options *options);

typedef struct wf_arg_reduce_options {
  size_t size;
  wf_optional_int axis;  // default: the whole array, in row-major order
  bool keepdims;
} wf_arg_reduce_options;

// The uint32 index of the first greatest or least element, or of the first NaN. An axis that
// is empty, or too long for uint32, is a value error.
WF_API wf_array wf_argmax(wf_array a, const wf_arg_reduce_options *options);
WF_API wf_array wf_argmin(wf_array a, const wf_arg_reduce_options *options);

#ifdef WF_SUGAR
#define wf_sum(...) WF_CALL_1(wf_sum, wf_reduce_options, __VA_ARGS__, )
#define wf_prod(...) WF_CALL_1(wf_prod, wf_reduce_options, __VA_ARGS__, )
#define wf_mean(...) WF_CALL_1(wf_mean, wf_reduce_options, __VA_ARGS__, )
#define wf_max(...) WF_CALL_1(wf_max, wf_reduce_options, __VA_ARGS__, )
#define wf_min(...) WF_CALL_1(wf_min, wf_reduce_options, __VA_ARGS__, )
#define wf_all(...) WF_CALL_1(wf_all, wf_reduce_options, __VA_ARGS__, )
#define wf_any(...) WF_CALL_1(wf_any, wf_reduce_options, __VA_ARGS__, )
#define wf_count_nonzero(...) WF_CALL_1(wf_count_nonzero, wf_reduce_options, __VA_ARGS__, )
#define wf_var(...) WF_CALL_1(wf_var, wf_variance_options, __VA_ARGS__, )
#define wf_std(...) WF_CALL_1(wf_std, wf_variance_options, __VA_ARGS__, )
#define wf_number_of_elements(...) WF_CALL_1(wf_number_of_elements, wf_count_options, __VA_ARGS__, )
#define wf_diff(...) WF_CALL_1(wf_diff, wf_diff_options, __VA_ARGS__, )
#define wf_logsumexp(...) WF_CALL_1(wf_logsumexp, wf_reduce_options, __VA_ARGS__, )
#define wf_argmax(...) WF_CALL_1(wf_argmax, wf_arg_reduce_options, __VA_ARGS__, )
#define wf_argmin(...) WF_CALL_1(wf_argmin, wf_arg_reduce_options, __VA_ARGS__, )
#endif

#endif
