// Compiled closures, which call back only once for each set of input shapes and dtypes.
#ifndef MLX_COMPILE_H
#define MLX_COMPILE_H

#include "mlx/c/closure.h"
#include "mlx/c/config.h"

#ifdef __cplusplus
extern "C" {
#endif

// Every eval is fused, so all modes but the first are the same.
typedef enum mlx_compile_mode_ {
  MLX_COMPILE_MODE_DISABLED,
  MLX_COMPILE_MODE_NO_SIMPLIFY,
  MLX_COMPILE_MODE_NO_FUSE,
  MLX_COMPILE_MODE_ENABLED
} mlx_compile_mode;

// `fun` cannot evaluate what depends on its inputs. It is traced for new shapes even if
// `shapeless`.
int mlx_compile(mlx_closure *res, mlx_closure fun, bool shapeless);

// The same, with traces that this thread keeps under `fun_id` and `constants` until they are
// erased.
int mlx_detail_compile(mlx_closure *res, mlx_closure fun, uintptr_t fun_id, bool shapeless,
                       const uint64_t *constants, size_t constants_num);

int mlx_disable_compile(void);
int mlx_enable_compile(void);
int mlx_set_compile_mode(mlx_compile_mode mode);

// The traces of one thread: an empty handle, and the calling thread's.
typedef struct mlx_compile_cache_ {
  void *ctx;
} mlx_compile_cache;

mlx_compile_cache mlx_compile_cache_new(void);
int mlx_detail_compile_cache(mlx_compile_cache *res);
int mlx_compile_cache_free(mlx_compile_cache cache);

// Forgets all traces, or those of one function.
#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_0_7_0
int mlx_detail_compile_clear_cache(mlx_compile_cache cache);
int mlx_detail_compile_erase(mlx_compile_cache cache, uintptr_t fun_id);
#else
int mlx_detail_compile_clear_cache(void);
int mlx_detail_compile_erase(uintptr_t fun_id);
#endif

#ifdef __cplusplus
}
#endif

#endif
