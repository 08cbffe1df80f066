// The CUDA back end.
#ifndef MLX_CUDA_H
#define MLX_CUDA_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Whether GPU streams run on an NVIDIA GPU through CUDA.
int mlx_cuda_is_available(bool *res);

#ifdef __cplusplus
}
#endif

#endif
