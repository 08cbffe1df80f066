// Metal, which Weft does not have.
#ifndef MLX_METAL_H
#define MLX_METAL_H

#include <stdbool.h>

#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

// Gives false.
int mlx_metal_is_available(bool *res);

// These fail, and say that there is no Metal.
int mlx_metal_get_metallib_path(mlx_string *res);
int mlx_metal_set_metallib_path(const char *path);
int mlx_metal_start_capture(const char *path);
int mlx_metal_stop_capture(void);

#ifdef __cplusplus
}
#endif

#endif
