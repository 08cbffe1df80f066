// Fourier transforms. mlx_fft_norm has the numbers of wf_fft_norm.
#include "values.h"

#define ONE_AXIS .length = POSITIVE(n), .axis = WF_INT(axis), .norm = (wf_fft_norm)norm
#define AXES .lengths = INTS_IF_ANY(n), .axes = INTS(axes), .norm = (wf_fft_norm)norm

int mlx_fft_fft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_fft(IN(a), ONE_AXIS));
}

int mlx_fft_ifft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_ifft(IN(a), ONE_AXIS));
}

int mlx_fft_rfft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_rfft(IN(a), ONE_AXIS));
}

int mlx_fft_irfft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_irfft(IN(a), ONE_AXIS));
}

int mlx_fft_fft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                 size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_fftn(IN(a), AXES));
}

int mlx_fft_fftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                 size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_fftn(IN(a), AXES));
}

int mlx_fft_ifft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_ifftn(IN(a), AXES));
}

int mlx_fft_ifftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_ifftn(IN(a), AXES));
}

int mlx_fft_rfft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_rfftn(IN(a), AXES));
}

int mlx_fft_rfftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_rfftn(IN(a), AXES));
}

int mlx_fft_irfft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                   size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_irfftn(IN(a), AXES));
}

int mlx_fft_irfftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                   size_t axes_num, mlx_fft_norm norm, mlx_stream s) {
  return DENSE_OP(res, s, wf_irfftn(IN(a), AXES));
}

int mlx_fft_fftfreq(mlx_array *res, int n, double d, mlx_stream s) {
  return OP(res, s, wf_fftfreq(n, d));
}

int mlx_fft_rfftfreq(mlx_array *res, int n, double d, mlx_stream s) {
  return OP(res, s, wf_rfftfreq(n, d));
}

int mlx_fft_fftshift(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s) {
  return DENSE_OP(res, s, wf_fftshift(IN(a), .axes = INTS(axes)));
}

int mlx_fft_ifftshift(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s) {
  return DENSE_OP(res, s, wf_ifftshift(IN(a), .axes = INTS(axes)));
}
