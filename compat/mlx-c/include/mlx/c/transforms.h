// Evaluation, derivatives and other transforms of closures.
#ifndef MLX_TRANSFORMS_H
#define MLX_TRANSFORMS_H

#include "mlx/c/closure.h"

#ifdef __cplusplus
extern "C" {
#endif

// Computes arrays together. The second only starts the work.
int mlx_eval(mlx_vector_array outputs);
int mlx_async_eval(mlx_vector_array outputs);

// The outputs of `fun`, and the gradients of its inputs for a cotangent of each output.
int mlx_vjp(mlx_vector_array *res_0, mlx_vector_array *res_1, mlx_closure fun,
            mlx_vector_array primals, mlx_vector_array cotangents);

// The outputs of `fun`, and their tangents for a tangent of each input.
int mlx_jvp(mlx_vector_array *res_0, mlx_vector_array *res_1, mlx_closure fun,
            mlx_vector_array primals, mlx_vector_array tangents);

// A closure that gives all outputs of `fun`, and the gradient of the first, a single float, for the
// inputs at `argnums`, in rising order.
int mlx_value_and_grad(mlx_closure_value_and_grad *res, mlx_closure fun, const int *argnums,
                       size_t argnums_num);

// `fun`, with its intermediate results computed again for a gradient rather than kept.
int mlx_checkpoint(mlx_closure *res, mlx_closure fun);

// `fun` with rules of its own. mlx_custom_function takes empty handles for those it lacks.
int mlx_custom_function(mlx_closure *res, mlx_closure fun, mlx_closure_custom fun_vjp,
                        mlx_closure_custom_jvp fun_jvp, mlx_closure_custom_vmap fun_vmap);
int mlx_custom_vjp(mlx_closure *res, mlx_closure fun, mlx_closure_custom fun_vjp);

#ifdef __cplusplus
}
#endif

#endif
