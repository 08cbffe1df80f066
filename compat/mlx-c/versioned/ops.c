// The ops whose parameters differ between versions of mlx-c.
#include "../values.h"

#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_0_7_0

int mlx_cummax(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_stream s) {
  return OP(res, s, wf_cummax(IN(a), .reverse = reverse, .exclusive = !inclusive));
}

int mlx_cummin(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_stream s) {
  return OP(res, s, wf_cummin(IN(a), .reverse = reverse, .exclusive = !inclusive));
}

int mlx_logcumsumexp(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_stream s) {
  return OP(res, s, wf_logcumsumexp(IN(a), .reverse = reverse, .exclusive = !inclusive));
}

int mlx_cumprod(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_optional_dtype dtype,
                mlx_stream s) {
  return OP(
      res, s,
      wf_cumprod(IN(a), .reverse = reverse, .exclusive = !inclusive, .dtype = MAYBE_DTYPE(dtype)));
}

int mlx_cumsum(mlx_array *res, mlx_array a, bool reverse, bool inclusive, mlx_optional_dtype dtype,
               mlx_stream s) {
  return OP(
      res, s,
      wf_cumsum(IN(a), .reverse = reverse, .exclusive = !inclusive, .dtype = MAYBE_DTYPE(dtype)));
}

int mlx_median(mlx_array *res, mlx_array a, bool keepdims, mlx_stream s) {
  return OP(res, s, wf_median(IN(a), .keepdims = keepdims));
}

int mlx_trace(mlx_array *res, mlx_array a, mlx_stream s) {
  return DENSE_OP(res, s, wf_trace(IN(a)));
}

#else

int mlx_cummax(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s) {
  return mlx_cummax_axis(res, a, axis, reverse, inclusive, s);
}

int mlx_cummin(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s) {
  return mlx_cummin_axis(res, a, axis, reverse, inclusive, s);
}

int mlx_logcumsumexp(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive,
                     mlx_stream s) {
  return mlx_logcumsumexp_axis(res, a, axis, reverse, inclusive, s);
}

int mlx_cumprod(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s) {
  return mlx_cumprod_axis(res, a, axis, reverse, inclusive, (mlx_optional_dtype){0}, s);
}

int mlx_cumsum(mlx_array *res, mlx_array a, int axis, bool reverse, bool inclusive, mlx_stream s) {
  return mlx_cumsum_axis(res, a, axis, reverse, inclusive, (mlx_optional_dtype){0}, s);
}

int mlx_median(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, bool keepdims,
               mlx_stream s) {
  return mlx_median_axes(res, a, axes, axes_num, keepdims, s);
}

int mlx_trace(mlx_array *res, mlx_array a, int offset, int axis1, int axis2, mlx_dtype dtype,
              mlx_stream s) {
  return mlx_trace_axes(res, a, offset, axis1, axis2, dtype, s);
}

#endif

#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_OLLAMA_2026_08

int mlx_fast_scaled_dot_product_attention(mlx_array *res, mlx_array queries, mlx_array keys,
                                          mlx_array values, float scale, const char *mask_mode,
                                          mlx_array mask_arr, mlx_array sinks, bool force_fused,
                                          mlx_stream s) {
  (void)force_fused;  // it always is
  return OP(res, s, mlxc_attention(queries, keys, values, scale, mask_mode, mask_arr, sinks));
}

#else

int mlx_fast_scaled_dot_product_attention(mlx_array *res, mlx_array queries, mlx_array keys,
                                          mlx_array values, float scale, const char *mask_mode,
                                          mlx_array mask_arr, mlx_array sinks, mlx_stream s) {
  return OP(res, s, mlxc_attention(queries, keys, values, scale, mask_mode, mask_arr, sinks));
}

#endif
