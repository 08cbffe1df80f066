// Which MLX this library stands in for.
#ifndef MLX_VERSION_H
#define MLX_VERSION_H

#include "mlx/c/config.h"
#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

// The release of MLX whose behaviour it follows, such as "0.32.2".
int mlx_version(mlx_string *str);

#ifdef __cplusplus
}
#endif

#endif
