// The memory of the GPU or, with none, of the CPU, in bytes. Setting a limit gives the one before.
#ifndef MLX_MEMORY_H
#define MLX_MEMORY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

int mlx_get_active_memory(size_t *res);
int mlx_get_peak_memory(size_t *res);
int mlx_reset_peak_memory(void);

// Memory that has been freed, and is kept for reuse.
int mlx_get_cache_memory(size_t *res);
int mlx_set_cache_limit(size_t *res, size_t limit);
int mlx_clear_cache(void);

// Advice that is remembered, and never makes an allocation fail.
int mlx_get_memory_limit(size_t *res);
int mlx_set_memory_limit(size_t *res, size_t limit);
int mlx_set_wired_limit(size_t *res, size_t limit);

#ifdef __cplusplus
}
#endif

#endif
