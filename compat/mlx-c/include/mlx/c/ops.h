// Ops on arrays, with MLX's names and meanings. Each builds its result lazily, on the stream `s`.
//
// Of three forms, the plain one works on the whole array, `_axis` on one axis, and `_axes` on a
// list, which may be empty.
#ifndef MLX_OPS_H
#define MLX_OPS_H

#include "mlx/c/config.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

// Arrays made from a rule.
int mlx_arange(mlx_array *res, double start, double stop, double step, mlx_dtype dtype,
               mlx_stream s);
int mlx_linspace(mlx_array *res, double start, double stop, int num, mlx_dtype dtype, mlx_stream s);
int mlx_linspace_endpoint(mlx_array *res, double start, double stop, int num, bool endpoint,
                          mlx_dtype dtype, mlx_stream s);
int mlx_zeros(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, mlx_stream s);
int mlx_zeros_like(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_zeros_like_dtype(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s);
int mlx_ones(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, mlx_stream s);
int mlx_ones_like(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_ones_like_dtype(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s);
int mlx_full(mlx_array *res, const int *shape, size_t shape_num, mlx_array vals, mlx_dtype dtype,
             mlx_stream s);
int mlx_full_like(mlx_array *res, mlx_array a, mlx_array vals, mlx_dtype dtype, mlx_stream s);
int mlx_eye(mlx_array *res, int n, int m, int k, mlx_dtype dtype, mlx_stream s);
int mlx_identity(mlx_array *res, int n, mlx_dtype dtype, mlx_stream s);
int mlx_tri(mlx_array *res, int n, int m, int k, mlx_dtype type, mlx_stream s);
int mlx_bartlett(mlx_array *res, int length, mlx_stream s);
int mlx_blackman(mlx_array *res, int length, mlx_stream s);
int mlx_hamming(mlx_array *res, int length, mlx_stream s);
int mlx_hanning(mlx_array *res, int length, mlx_stream s);
int mlx_meshgrid(mlx_vector_array *res, mlx_vector_array arrays, bool sparse, const char *indexing,
                 mlx_stream s);

// Arithmetic. Operands broadcast, and are promoted to one dtype. One bound of clip may be empty.
int mlx_astype(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s);
int mlx_add(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_subtract(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_multiply(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_divide(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_floor_divide(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_remainder(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_divmod(mlx_vector_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_power(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_negative(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_positive(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_abs(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_sign(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_square(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_reciprocal(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_maximum(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_minimum(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_clip(mlx_array *res, mlx_array a, mlx_array a_min, mlx_array a_max, mlx_stream s);
int mlx_floor(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_ceil(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_trunc(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_round(mlx_array *res, mlx_array a, int decimals, mlx_stream s);
int mlx_real(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_imag(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_conjugate(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_nan_to_num(mlx_array *res, mlx_array a, float nan, mlx_optional_float posinf,
                   mlx_optional_float neginf, mlx_stream s);
int mlx_stop_gradient(mlx_array *res, mlx_array a, mlx_stream s);

// Functions of floats.
int mlx_sqrt(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_rsqrt(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_exp(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_expm1(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_log(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_log2(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_log10(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_log1p(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_logaddexp(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_sigmoid(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_erf(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_erfinv(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_sin(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_sinh(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_cos(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_cosh(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_tan(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_tanh(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_arccos(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_arccosh(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_arcsin(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_arcsinh(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_arctan(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_arctan2(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_arctanh(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_degrees(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_radians(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_softmax(mlx_array *res, mlx_array a, bool precise, mlx_stream s);
int mlx_softmax_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool precise,
                     mlx_stream s);
int mlx_softmax_axis(mlx_array *res, mlx_array a, int axis, bool precise, mlx_stream s);

// Comparisons, logic and bits.
int mlx_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_not_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_less(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_less_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_greater(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_greater_equal(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_isclose(mlx_array *res, mlx_array a, mlx_array b, double rtol, double atol, bool equal_nan,
                mlx_stream s);
int mlx_isfinite(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_isinf(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_isnan(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_isneginf(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_isposinf(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_allclose(mlx_array *res, mlx_array a, mlx_array b, double rtol, double atol, bool equal_nan,
                 mlx_stream s);
int mlx_array_equal(mlx_array *res, mlx_array a, mlx_array b, bool equal_nan, mlx_stream s);
int mlx_where(mlx_array *res, mlx_array condition, mlx_array x, mlx_array y, mlx_stream s);
int mlx_logical_and(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_logical_not(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_logical_or(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_logical_xor(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_bitwise_and(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_bitwise_invert(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_bitwise_or(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_bitwise_xor(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_left_shift(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_right_shift(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);

// Reductions.
int mlx_sum(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_sum_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s);
int mlx_sum_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_prod(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_prod_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                  mlx_stream s);
int mlx_prod_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_mean(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_mean_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                  mlx_stream s);
int mlx_mean_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_max(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_max_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s);
int mlx_max_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_min(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_min_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s);
int mlx_min_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_all(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_all_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s);
int mlx_all_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_any(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_any_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 mlx_stream s);
int mlx_any_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_var(mlx_array *res, mlx_array a, bool keepdims, int ddof, mlx_stream s);
int mlx_var_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 int ddof, mlx_stream s);
int mlx_var_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, int ddof, mlx_stream s);
int mlx_std(mlx_array *res, mlx_array a, bool keepdims, int ddof, mlx_stream s);
int mlx_std_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                 int ddof, mlx_stream s);
int mlx_std_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, int ddof, mlx_stream s);
int mlx_logsumexp(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_logsumexp_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                       mlx_stream s);
int mlx_logsumexp_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_count_nonzero(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_count_nonzero_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                           bool keepdims, mlx_stream s);
int mlx_count_nonzero_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_argmax(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_argmax_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_argmin(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_argmin_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_median_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
                    mlx_stream s);
int mlx_median_axis(mlx_array *res, mlx_array a, int axis, bool keepdims, mlx_stream s);
int mlx_trace_axes(mlx_array *res, mlx_array a, int offset, int axis1, int axis2, mlx_dtype dtype,
                   mlx_stream s);
int mlx_number_of_elements(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                           bool inverted, mlx_dtype dtype, mlx_stream s);

// Running totals and differences.
int mlx_cummax_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                    mlx_stream s);
int mlx_cummin_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                    mlx_stream s);
int mlx_cumprod_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                     mlx_optional_dtype dtype, mlx_stream s);
int mlx_cumsum_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                    mlx_optional_dtype dtype, mlx_stream s);
int mlx_logcumsumexp_axis(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                          mlx_stream s);
int mlx_diff(mlx_array *res, mlx_array a, int n, int axis, mlx_stream s);

// The forms that differ between versions of mlx-c.
#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_0_7_0
int mlx_cummax(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_stream s);
int mlx_cummin(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_stream s);
int mlx_cumprod(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_optional_dtype dtype,
                mlx_stream s);
int mlx_cumsum(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_optional_dtype dtype,
               mlx_stream s);
int mlx_logcumsumexp(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_stream s);
int mlx_median(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s);
int mlx_trace(mlx_array *res, mlx_array a, mlx_stream s);
#else
int mlx_cummax(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s);
int mlx_cummin(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s);
int mlx_cumprod(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s);
int mlx_cumsum(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s);
int mlx_logcumsumexp(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                     mlx_stream s);
int mlx_median(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
               mlx_stream s);
int mlx_trace(mlx_array *res, mlx_array a, int offset, int axis1, int axis2, mlx_dtype dtype,
              mlx_stream s);
#endif

// Sorting. `side` is "left" or "right".
int mlx_sort(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_sort_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s);
int mlx_argsort(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_argsort_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s);
int mlx_partition(mlx_array *res, mlx_array a, int kth, mlx_stream s);
int mlx_partition_axis(mlx_array *res, mlx_array a, int kth, int axis, mlx_stream s);
int mlx_argpartition(mlx_array *res, mlx_array a, int kth, mlx_stream s);
int mlx_argpartition_axis(mlx_array *res, mlx_array a, int kth, int axis, mlx_stream s);
int mlx_topk(mlx_array *res, mlx_array a, int k, mlx_stream s);
int mlx_topk_axis(mlx_array *res, mlx_array a, int k, int axis, mlx_stream s);
int mlx_searchsorted(mlx_array *res, mlx_array sorted_sequence, mlx_array values, const char *side,
                     mlx_stream s);

// Shapes and views.
int mlx_reshape(mlx_array *res, mlx_array a, const int *shape, size_t shape_num, mlx_stream s);
int mlx_flatten(mlx_array *res, mlx_array a, int start_axis, int end_axis, mlx_stream s);
int mlx_unflatten(mlx_array *res, mlx_array a, int axis, const int *shape, size_t shape_num,
                  mlx_stream s);
int mlx_squeeze(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_squeeze_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s);
int mlx_squeeze_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s);
int mlx_expand_dims(mlx_array *res, mlx_array a, int axis, mlx_stream s);
int mlx_expand_dims_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                         mlx_stream s);
int mlx_atleast_1d(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_atleast_2d(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_atleast_3d(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_transpose(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_transpose_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s);
int mlx_swapaxes(mlx_array *res, mlx_array a, int axis1, int axis2, mlx_stream s);
int mlx_moveaxis(mlx_array *res, mlx_array a, int source, int destination, mlx_stream s);
int mlx_broadcast_arrays(mlx_vector_array *res, mlx_vector_array inputs, mlx_stream s);
int mlx_broadcast_to(mlx_array *res, mlx_array a, const int *shape, size_t shape_num, mlx_stream s);
int mlx_as_strided(mlx_array *res, mlx_array a, const int *shape, size_t shape_num,
                   const int64_t *strides, size_t strides_num, size_t offset, mlx_stream s);
int mlx_view(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s);
int mlx_contiguous(mlx_array *res, mlx_array a, bool allow_col_major, mlx_stream s);
int mlx_copy(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_depends(mlx_vector_array *res, mlx_vector_array inputs, mlx_vector_array dependencies);

// Joining, cutting and rearranging. Pad's `mode` is "constant", "edge", "reflect" or "symmetric".
int mlx_concatenate(mlx_array *res, mlx_vector_array arrays, mlx_stream s);
int mlx_concatenate_axis(mlx_array *res, mlx_vector_array arrays, int axis, mlx_stream s);
int mlx_stack(mlx_array *res, mlx_vector_array arrays, mlx_stream s);
int mlx_stack_axis(mlx_array *res, mlx_vector_array arrays, int axis, mlx_stream s);
int mlx_split(mlx_vector_array *res, mlx_array a, int num_splits, int axis, mlx_stream s);
int mlx_split_sections(mlx_vector_array *res, mlx_array a, const int *indices, size_t indices_num,
                       int axis, mlx_stream s);
int mlx_unstack(mlx_vector_array *res, mlx_array a, mlx_stream s);
int mlx_unstack_axis(mlx_vector_array *res, mlx_array a, int axis, mlx_stream s);
int mlx_flip(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_flip_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s);
int mlx_flip_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s);
int mlx_roll(mlx_array *res, mlx_array a, const int *shift, size_t shift_num, mlx_stream s);
int mlx_roll_axes(mlx_array *res, mlx_array a, const int *shift, size_t shift_num, const int *axes,
                  size_t axes_num, mlx_stream s);
int mlx_roll_axis(mlx_array *res, mlx_array a, const int *shift, size_t shift_num, int axis,
                  mlx_stream s);
int mlx_repeat(mlx_array *res, mlx_array arr, int repeats, mlx_stream s);
int mlx_repeat_axis(mlx_array *res, mlx_array arr, int repeats, int axis, mlx_stream s);
int mlx_tile(mlx_array *res, mlx_array arr, const int *reps, size_t reps_num, mlx_stream s);
int mlx_pad(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, const int *low_pad_size,
            size_t low_pad_size_num, const int *high_pad_size, size_t high_pad_size_num,
            mlx_array pad_value, const char *mode, mlx_stream s);
int mlx_pad_symmetric(mlx_array *res, mlx_array a, int pad_width, mlx_array pad_value,
                      const char *mode, mlx_stream s);
int mlx_tril(mlx_array *res, mlx_array x, int k, mlx_stream s);
int mlx_triu(mlx_array *res, mlx_array x, int k, mlx_stream s);
int mlx_diag(mlx_array *res, mlx_array a, int k, mlx_stream s);
int mlx_diagonal(mlx_array *res, mlx_array a, int offset, int axis1, int axis2, mlx_stream s);

// Reading and writing parts.
int mlx_slice(mlx_array *res, mlx_array a, const int *start, size_t start_num, const int *stop,
              size_t stop_num, const int *strides, size_t strides_num, mlx_stream s);
int mlx_slice_dynamic(mlx_array *res, mlx_array a, mlx_array start, const int *axes,
                      size_t axes_num, const int *slice_size, size_t slice_size_num, mlx_stream s);
int mlx_slice_update(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                     size_t start_num, const int *stop, size_t stop_num, const int *strides,
                     size_t strides_num, mlx_stream s);
int mlx_slice_update_add(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                         size_t start_num, const int *stop, size_t stop_num, const int *strides,
                         size_t strides_num, mlx_stream s);
int mlx_slice_update_dynamic(mlx_array *res, mlx_array src, mlx_array update, mlx_array start,
                             const int *axes, size_t axes_num, mlx_stream s);
int mlx_slice_update_max(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                         size_t start_num, const int *stop, size_t stop_num, const int *strides,
                         size_t strides_num, mlx_stream s);
int mlx_slice_update_min(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                         size_t start_num, const int *stop, size_t stop_num, const int *strides,
                         size_t strides_num, mlx_stream s);
int mlx_slice_update_prod(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                          size_t start_num, const int *stop, size_t stop_num, const int *strides,
                          size_t strides_num, mlx_stream s);
int mlx_take(mlx_array *res, mlx_array a, mlx_array indices, mlx_stream s);
int mlx_take_along_axis(mlx_array *res, mlx_array a, mlx_array indices, int axis, mlx_stream s);
int mlx_take_axis(mlx_array *res, mlx_array a, mlx_array indices, int axis, mlx_stream s);
int mlx_put_along_axis(mlx_array *res, mlx_array a, mlx_array indices, mlx_array values, int axis,
                       mlx_stream s);
int mlx_gather(mlx_array *res, mlx_array a, mlx_vector_array indices, const int *axes,
               size_t axes_num, const int *slice_sizes, size_t slice_sizes_num, mlx_stream s);
int mlx_gather_single(mlx_array *res, mlx_array a, mlx_array indices, int axis,
                      const int *slice_sizes, size_t slice_sizes_num, mlx_stream s);
int mlx_scatter(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                const int *axes, size_t axes_num, mlx_stream s);
int mlx_scatter_add(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                    const int *axes, size_t axes_num, mlx_stream s);
int mlx_scatter_add_axis(mlx_array *res, mlx_array a, mlx_array indices, mlx_array values, int axis,
                         mlx_stream s);
int mlx_scatter_add_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                           int axis, mlx_stream s);
int mlx_scatter_max(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                    const int *axes, size_t axes_num, mlx_stream s);
int mlx_scatter_max_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                           int axis, mlx_stream s);
int mlx_scatter_min(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                    const int *axes, size_t axes_num, mlx_stream s);
int mlx_scatter_min_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                           int axis, mlx_stream s);
int mlx_scatter_prod(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                     const int *axes, size_t axes_num, mlx_stream s);
int mlx_scatter_prod_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                            int axis, mlx_stream s);
int mlx_scatter_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates, int axis,
                       mlx_stream s);
int mlx_masked_scatter(mlx_array *res, mlx_array a, mlx_array mask, mlx_array src, mlx_stream s);

// Products. Masks and indices may be empty.
int mlx_matmul(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_addmm(mlx_array *res, mlx_array c, mlx_array a, mlx_array b, float alpha, float beta,
              mlx_stream s);
int mlx_inner(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_outer(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_kron(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_vecdot(mlx_array *res, mlx_array a, mlx_array b, int axis, mlx_stream s);
int mlx_tensordot(mlx_array *res, mlx_array a, mlx_array b, const int *axes_a, size_t axes_a_num,
                  const int *axes_b, size_t axes_b_num, mlx_stream s);
int mlx_tensordot_axis(mlx_array *res, mlx_array a, mlx_array b, int axis, mlx_stream s);
int mlx_einsum(mlx_array *res, const char *subscripts, mlx_vector_array operands, mlx_stream s);
int mlx_hadamard_transform(mlx_array *res, mlx_array a, mlx_optional_float scale, mlx_stream s);
int mlx_gather_mm(mlx_array *res, mlx_array a, mlx_array b, mlx_array lhs_indices,
                  mlx_array rhs_indices, bool sorted_indices, mlx_stream s);
int mlx_segmented_mm(mlx_array *res, mlx_array a, mlx_array b, mlx_array segments, mlx_stream s);
int mlx_block_masked_mm(mlx_array *res, mlx_array a, mlx_array b, int block_size,
                        mlx_array mask_out, mlx_array mask_lhs, mlx_array mask_rhs, mlx_stream s);

// Convolutions of channels-last arrays.
int mlx_conv1d(mlx_array *res, mlx_array input, mlx_array weight, int stride, int padding,
               int dilation, int groups, mlx_stream s);
int mlx_conv2d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0, int stride_1,
               int padding_0, int padding_1, int dilation_0, int dilation_1, int groups,
               mlx_stream s);
int mlx_conv3d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0, int stride_1,
               int stride_2, int padding_0, int padding_1, int padding_2, int dilation_0,
               int dilation_1, int dilation_2, int groups, mlx_stream s);
int mlx_conv_general(mlx_array *res, mlx_array input, mlx_array weight, const int *stride,
                     size_t stride_num, const int *padding_lo, size_t padding_lo_num,
                     const int *padding_hi, size_t padding_hi_num, const int *kernel_dilation,
                     size_t kernel_dilation_num, const int *input_dilation,
                     size_t input_dilation_num, int groups, bool flip, mlx_stream s);
int mlx_conv_transpose1d(mlx_array *res, mlx_array input, mlx_array weight, int stride, int padding,
                         int dilation, int output_padding, int groups, mlx_stream s);
int mlx_conv_transpose2d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0,
                         int stride_1, int padding_0, int padding_1, int dilation_0, int dilation_1,
                         int output_padding_0, int output_padding_1, int groups, mlx_stream s);
int mlx_conv_transpose3d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0,
                         int stride_1, int stride_2, int padding_0, int padding_1, int padding_2,
                         int dilation_0, int dilation_1, int dilation_2, int output_padding_0,
                         int output_padding_1, int output_padding_2, int groups, mlx_stream s);

// Quantised weights. `mode` is "affine", "mxfp4", "mxfp8" or "nvfp4". Biases, global scales,
// indices and the scales of qqmm's weights may be empty.
int mlx_quantize(mlx_vector_array *res, mlx_array w, mlx_optional_int group_size,
                 mlx_optional_int bits, const char *mode, mlx_array global_scale, mlx_stream s);
int mlx_dequantize(mlx_array *res, mlx_array w, mlx_array scales, mlx_array biases,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode,
                   mlx_array global_scale, mlx_optional_dtype dtype, mlx_stream s);
int mlx_quantized_matmul(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales,
                         mlx_array biases, bool transpose, mlx_optional_int group_size,
                         mlx_optional_int bits, const char *mode, mlx_stream s);
int mlx_gather_qmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales, mlx_array biases,
                   mlx_array lhs_indices, mlx_array rhs_indices, bool transpose,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode,
                   bool sorted_indices, mlx_stream s);
int mlx_qqmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array w_scales,
             mlx_optional_int group_size, mlx_optional_int bits, const char *mode,
             mlx_array global_scale_x, mlx_array global_scale_w, mlx_stream s);
int mlx_gather_qqmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales_w,
                    mlx_array lhs_indices, mlx_array rhs_indices, mlx_optional_int group_size,
                    mlx_optional_int bits, const char *mode, mlx_array global_scale_x,
                    mlx_array global_scale_w, bool sorted_indices, mlx_stream s);
int mlx_to_fp8(mlx_array *res, mlx_array x, mlx_stream s);
int mlx_from_fp8(mlx_array *res, mlx_array x, mlx_dtype dtype, mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif
