// Discrete Fourier transforms, with NumPy's conventions. The input is cut or padded to length `n`.
#ifndef MLX_FFT_H
#define MLX_FFT_H

#include "mlx/c/array.h"
#include "mlx/c/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

// Which direction is divided by the number of points; for ORTHO, each is by its square root.
typedef enum mlx_fft_norm_ {
  MLX_FFT_NORM_BACKWARD,
  MLX_FFT_NORM_ORTHO,
  MLX_FFT_NORM_FORWARD
} mlx_fft_norm;

// Along one axis.
int mlx_fft_fft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_ifft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_rfft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_irfft(mlx_array *res, mlx_array a, int n, int axis, mlx_fft_norm norm, mlx_stream s);

// Along several.
int mlx_fft_fft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                 size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_ifft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_irfft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                   size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_rfft2(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_fftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                 size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_ifftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_irfftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                   size_t axes_num, mlx_fft_norm norm, mlx_stream s);
int mlx_fft_rfftn(mlx_array *res, mlx_array a, const int *n, size_t n_num, const int *axes,
                  size_t axes_num, mlx_fft_norm norm, mlx_stream s);

// The frequencies of the results, for samples `d` apart; and moving frequency 0 to the middle and
// back.
int mlx_fft_fftfreq(mlx_array *res, int n, double d, mlx_stream s);
int mlx_fft_rfftfreq(mlx_array *res, int n, double d, mlx_stream s);
int mlx_fft_fftshift(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s);
int mlx_fft_ifftshift(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif
