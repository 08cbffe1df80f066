// Forgetting traces, which older versions of mlx-c can do only for the calling thread.
#include "../closure.h"

#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_0_7_0

int mlx_detail_compile_clear_cache(mlx_compile_cache cache) {
  return CALL(mlxc_forget_traces(mlxc_cache_in(cache), NULL));
}

int mlx_detail_compile_erase(mlx_compile_cache cache, uintptr_t fun_id) {
  return CALL(mlxc_forget_traces(mlxc_cache_in(cache), &fun_id));
}

#else

int mlx_detail_compile_clear_cache(void) {
  return CALL(mlxc_forget_traces(mlxc_own_cache(), NULL));
}

int mlx_detail_compile_erase(uintptr_t fun_id) {
  return CALL(mlxc_forget_traces(mlxc_own_cache(), &fun_id));
}

#endif
