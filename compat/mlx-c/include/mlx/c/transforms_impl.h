// The two halves of vmap. An axis of -1 means that an array is not mapped.
#ifndef MLX_TRANSFORMS_IMPL_H
#define MLX_TRANSFORMS_IMPL_H

#include "mlx/c/closure.h"

#ifdef __cplusplus
extern "C" {
#endif

// Calls `fun` on one example. Gives the stand-ins of the mapped inputs, and the outputs.
int mlx_detail_vmap_trace(mlx_vector_array *res_0, mlx_vector_array *res_1, mlx_closure fun,
                          mlx_vector_array inputs, const int *in_axes, size_t in_axes_num);

// Those outputs for all examples of `inputs`.
int mlx_detail_vmap_replace(mlx_vector_array *res, mlx_vector_array inputs,
                            mlx_vector_array s_inputs, mlx_vector_array s_outputs,
                            const int *in_axes, size_t in_axes_num, const int *out_axes,
                            size_t out_axes_num);

#ifdef __cplusplus
}
#endif

#endif
