// Ops along axes: reductions, running totals and sorting.
#include "values.h"

int mlx_sum(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_sum(IN(a), .keepdims = keepdims));
}

int mlx_sum_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_sum(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_sum_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s) {
  return OP(res, s, wf_sum(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_prod(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_prod(IN(a), .keepdims = keepdims));
}

int mlx_prod_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_prod(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_prod_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                  mlx_stream s) {
  return OP(res, s, wf_prod(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_mean(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_mean(IN(a), .keepdims = keepdims));
}

int mlx_mean_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_mean(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_mean_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                  mlx_stream s) {
  return OP(res, s, wf_mean(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_max(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_max(IN(a), .keepdims = keepdims));
}

int mlx_max_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_max(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_max_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s) {
  return OP(res, s, wf_max(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_min(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_min(IN(a), .keepdims = keepdims));
}

int mlx_min_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_min(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_min_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s) {
  return OP(res, s, wf_min(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_all(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_all(IN(a), .keepdims = keepdims));
}

int mlx_all_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_all(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_all_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s) {
  return OP(res, s, wf_all(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_any(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_any(IN(a), .keepdims = keepdims));
}

int mlx_any_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_any(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_any_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s) {
  return OP(res, s, wf_any(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_logsumexp(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_logsumexp(IN(a), .keepdims = keepdims));
}

int mlx_logsumexp_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_logsumexp(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_logsumexp_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                       mlx_stream s) {
  return OP(res, s, wf_logsumexp(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_count_nonzero(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_count_nonzero(IN(a), .keepdims = keepdims));
}

int mlx_count_nonzero_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_count_nonzero(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_count_nonzero_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                           bool keepdims, mlx_stream s) {
  return OP(res, s, wf_count_nonzero(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_var(mlx_array *res, mlx_array a, bool keepdims, int ddof, mlx_stream s) {
  return OP(res, s, wf_var(IN(a), .keepdims = keepdims, .ddof = ddof));
}

int mlx_var_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, int ddof, mlx_stream s) {
  return OP(res, s, wf_var(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims, .ddof = ddof));
}

int mlx_var_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 int ddof, mlx_stream s) {
  return OP(res, s, wf_var(IN(a), .axes = INTS(axes), .keepdims = keepdims, .ddof = ddof));
}

int mlx_std(mlx_array *res, mlx_array a, bool keepdims, int ddof, mlx_stream s) {
  return OP(res, s, wf_std(IN(a), .keepdims = keepdims, .ddof = ddof));
}

int mlx_std_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, int ddof, mlx_stream s) {
  return OP(res, s, wf_std(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims, .ddof = ddof));
}

int mlx_std_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 int ddof, mlx_stream s) {
  return OP(res, s, wf_std(IN(a), .axes = INTS(axes), .keepdims = keepdims, .ddof = ddof));
}

int mlx_median_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_median(IN(a), .axes = WF_AXES(axis), .keepdims = keepdims));
}

int mlx_median_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                    mlx_stream s) {
  return OP(res, s, wf_median(IN(a), .axes = INTS(axes), .keepdims = keepdims));
}

int mlx_argmax(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_argmax(IN(a), .keepdims = keepdims));
}

int mlx_argmin(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_argmin(IN(a), .keepdims = keepdims));
}

int mlx_argmax_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_argmax(IN(a), .axis = WF_INT(axis), .keepdims = keepdims));
}

int mlx_argmin_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_argmin(IN(a), .axis = WF_INT(axis), .keepdims = keepdims));
}

int mlx_trace_axes(mlx_array *res, mlx_array a, int offset, int axis1, int axis2, mlx_dtype dtype,
                   mlx_stream s) {
  return DENSE_OP(
      res, s,
      wf_trace(wf_astype(IN(a), DTYPE(dtype)), .offset = offset, .axes = WF_AXES(axis1, axis2)));
}

int mlx_number_of_elements(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                           bool inverted, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s,
            wf_number_of_elements(IN(a), .axes = INTS(axes), .inverted = inverted,
                                  .dtype = DTYPE(dtype)));
}

// Weft's softmax is always precise.
int mlx_softmax(mlx_array *res, mlx_array a, bool precise, mlx_stream s) {
  (void)precise;
  return OP(res, s, wf_softmax(IN(a)));
}

int mlx_softmax_axis(mlx_array *res, mlx_array a, int axis, bool precise, mlx_stream s) {
  (void)precise;
  return OP(res, s, wf_softmax(IN(a), .axes = WF_AXES(axis)));
}

int mlx_softmax_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool precise,
                     mlx_stream s) {
  (void)precise;
  return OP(res, s, wf_softmax(IN(a), .axes = INTS(axes)));
}

#define SCAN_OPTIONS .axis = WF_INT(axis), .reverse = reverse, .exclusive = !inclusive

int mlx_cummax_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                    mlx_stream s) {
  return OP(res, s, wf_cummax(IN(a), SCAN_OPTIONS));
}

int mlx_cummin_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                    mlx_stream s) {
  return OP(res, s, wf_cummin(IN(a), SCAN_OPTIONS));
}

int mlx_logcumsumexp_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                          mlx_stream s) {
  return OP(res, s, wf_logcumsumexp(IN(a), SCAN_OPTIONS));
}

int mlx_cumprod_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                     mlx_optional_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_cumprod(IN(a), SCAN_OPTIONS, .dtype = MAYBE_DTYPE(dtype)));
}

int mlx_cumsum_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                    mlx_optional_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_cumsum(IN(a), SCAN_OPTIONS, .dtype = MAYBE_DTYPE(dtype)));
}

int mlx_diff(mlx_array *res, mlx_array a, int n, int axis, mlx_stream s) {
  return OP(res, s, wf_diff(IN(a), .order = WF_INT(n), .axis = WF_INT(axis)));
}

int mlx_sort(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_sort(wf_flatten(IN(a))));
}

int mlx_argsort(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_argsort(wf_flatten(IN(a))));
}

int mlx_sort_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s) {
  return OP(res, s, wf_sort(IN(a), .axis = WF_INT(axis)));
}

int mlx_argsort_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s) {
  return OP(res, s, wf_argsort(IN(a), .axis = WF_INT(axis)));
}

int mlx_partition(mlx_array *res, mlx_array a, int kth, mlx_stream s) {
  return OP(res, s, wf_partition(wf_flatten(IN(a)), kth));
}

int mlx_argpartition(mlx_array *res, mlx_array a, int kth, mlx_stream s) {
  return OP(res, s, wf_argpartition(wf_flatten(IN(a)), kth));
}

int mlx_partition_axis(mlx_array *res, mlx_array a, int kth, int axis, mlx_stream s) {
  return OP(res, s, wf_partition(IN(a), kth, .axis = WF_INT(axis)));
}

int mlx_argpartition_axis(mlx_array *res, mlx_array a, int kth, int axis, mlx_stream s) {
  return OP(res, s, wf_argpartition(IN(a), kth, .axis = WF_INT(axis)));
}

int mlx_topk(mlx_array *res, mlx_array a, int k, mlx_stream s) {
  return OP(res, s, wf_topk(wf_flatten(IN(a)), k));
}

int mlx_topk_axis(mlx_array *res, mlx_array a, int k, int axis, mlx_stream s) {
  return OP(res, s, wf_topk(IN(a), k, .axis = WF_INT(axis)));
}

int mlx_searchsorted(mlx_array *res, mlx_array sorted_sequence, mlx_array values, const char *side,
                     mlx_stream s) {
  return OP(
      res, s,
      wf_searchsorted(IN(sorted_sequence), IN(values), .right = CHOICE(side, "left", "right")));
}
