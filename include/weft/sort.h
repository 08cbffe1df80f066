// Sorting, selecting by rank, and searching what is sorted, for any dtype.
//
// The order is NumPy's. NaN comes last. Complex numbers go by their real and then their imaginary
// parts; after them come those whose imaginary part is NaN, and then those whose real part is.
// Indices are uint32, so an axis too long for that is a value error, as is one that is out of
// range. Gradients follow the permutation that wf_argsort gives.
#ifndef WEFT_SORT_H
#define WEFT_SORT_H

#include <weft/reduce.h>

typedef struct wf_sort_options {
  size_t size;
  wf_optional_int axis;  // default: -1
} wf_sort_options;

// `a` in rising order along the axis.
WF_API wf_array wf_sort(wf_array a, const wf_sort_options *options);

// The indices that sort `a`. It is stable: equal elements, such as 0 and -0, keep their order.
WF_API wf_array wf_argsort(wf_array a, const wf_sort_options *options);

// `a` with place `kth` as wf_sort would fill it, nothing greater before it and nothing less after
// it. The order on either side depends on the device. A `kth` outside the axis is a value error.
WF_API wf_array wf_partition(wf_array a, int64_t kth, const wf_sort_options *options);

// The indices that wf_partition takes.
WF_API wf_array wf_argpartition(wf_array a, int64_t kth, const wf_sort_options *options);

// The last `k` places of wf_sort and of wf_argsort: the greatest elements, in rising order. It is a
// value error unless `k` is between 0 and the axis's length.
WF_API wf_array wf_topk(wf_array a, int64_t k, const wf_sort_options *options);
WF_API wf_array wf_argtopk(wf_array a, int64_t k, const wf_sort_options *options);

// The middle element, or the mean of the middle two, or NaN if there is one. Bool and integers give
// float32. An empty axis is a value error.
WF_API wf_array wf_median(wf_array a, const wf_reduce_options *options);

typedef struct wf_searchsorted_options {
  size_t size;
  bool right;  // counts equal elements too
} wf_searchsorted_options;

// For each of `values`, how many elements of the 1-d array `sorted` are less: where it would be
// inserted. The two are promoted to one dtype.
WF_API wf_array wf_searchsorted(wf_array sorted, wf_array values,
                                const wf_searchsorted_options *options);

#ifdef WF_SUGAR
#define wf_sort(...) WF_CALL_1(wf_sort, wf_sort_options, __VA_ARGS__, )
#define wf_argsort(...) WF_CALL_1(wf_argsort, wf_sort_options, __VA_ARGS__, )
#define wf_partition(...) WF_CALL_2(wf_partition, wf_sort_options, __VA_ARGS__, )
#define wf_argpartition(...) WF_CALL_2(wf_argpartition, wf_sort_options, __VA_ARGS__, )
#define wf_topk(...) WF_CALL_2(wf_topk, wf_sort_options, __VA_ARGS__, )
#define wf_argtopk(...) WF_CALL_2(wf_argtopk, wf_sort_options, __VA_ARGS__, )
#define wf_median(...) WF_CALL_1(wf_median, wf_reduce_options, __VA_ARGS__, )
#define wf_searchsorted(...) WF_SEARCHSORTED(__VA_ARGS__, )
#define WF_SEARCHSORTED(sorted, values, ...) \
  WF_CALL_2(wf_searchsorted, wf_searchsorted_options, sorted, WF_OPERAND(values), __VA_ARGS__)
#endif

#endif
