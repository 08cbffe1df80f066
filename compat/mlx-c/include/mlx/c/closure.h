// C functions as values, for transforms to call.
//
// A function borrows its inputs, sets its results, which arrive empty, and returns 0 on success.
// `new` gives an empty handle. `dtor`, which may be NULL, is called once with the payload, after
// the last closure that was made from it has been freed.
#ifndef MLX_CLOSURE_H
#define MLX_CLOSURE_H

#include <stdbool.h>

#include "mlx/c/array.h"
#include "mlx/c/map.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

// From arrays to arrays.
typedef struct mlx_closure_ {
  void *ctx;
} mlx_closure;

mlx_closure mlx_closure_new(void);
mlx_closure mlx_closure_new_func(int (*fun)(mlx_vector_array *, mlx_vector_array));
mlx_closure mlx_closure_new_func_payload(int (*fun)(mlx_vector_array *, mlx_vector_array, void *),
                                         void *payload, void (*dtor)(void *));
mlx_closure mlx_closure_new_unary(int (*fun)(mlx_array *, mlx_array));
int mlx_closure_set(mlx_closure *cls, mlx_closure src);
int mlx_closure_free(mlx_closure cls);
int mlx_closure_apply(mlx_vector_array *res, mlx_closure cls, mlx_vector_array input);

// From arrays and named arrays to arrays.
typedef struct mlx_closure_kwargs_ {
  void *ctx;
} mlx_closure_kwargs;

mlx_closure_kwargs mlx_closure_kwargs_new(void);
mlx_closure_kwargs mlx_closure_kwargs_new_func(int (*fun)(mlx_vector_array *, mlx_vector_array,
                                                          mlx_map_string_to_array));
mlx_closure_kwargs mlx_closure_kwargs_new_func_payload(int (*fun)(mlx_vector_array *,
                                                                  mlx_vector_array,
                                                                  mlx_map_string_to_array, void *),
                                                       void *payload, void (*dtor)(void *));
int mlx_closure_kwargs_apply(mlx_vector_array *res, mlx_closure_kwargs cls,
                             mlx_vector_array input_0, mlx_map_string_to_array input_1);
int mlx_closure_kwargs_free(mlx_closure_kwargs cls);
int mlx_closure_kwargs_set(mlx_closure_kwargs *cls, mlx_closure_kwargs src);

// From arrays to values and gradients.
typedef struct mlx_closure_value_and_grad_ {
  void *ctx;
} mlx_closure_value_and_grad;

mlx_closure_value_and_grad mlx_closure_value_and_grad_new(void);
mlx_closure_value_and_grad mlx_closure_value_and_grad_new_func(int (*fun)(mlx_vector_array *,
                                                                          mlx_vector_array *,
                                                                          mlx_vector_array));
mlx_closure_value_and_grad mlx_closure_value_and_grad_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_array *, mlx_vector_array, void *), void *payload,
    void (*dtor)(void *));
int mlx_closure_value_and_grad_apply(mlx_vector_array *res_0, mlx_vector_array *res_1,
                                     mlx_closure_value_and_grad cls, mlx_vector_array input);
int mlx_closure_value_and_grad_free(mlx_closure_value_and_grad cls);
int mlx_closure_value_and_grad_set(mlx_closure_value_and_grad *cls, mlx_closure_value_and_grad src);

// A vjp rule: from inputs, cotangents and outputs to a gradient for each input.
typedef struct mlx_closure_custom_ {
  void *ctx;
} mlx_closure_custom;

mlx_closure_custom mlx_closure_custom_new(void);
mlx_closure_custom mlx_closure_custom_new_func(int (*fun)(mlx_vector_array *, mlx_vector_array,
                                                          mlx_vector_array, mlx_vector_array));
mlx_closure_custom mlx_closure_custom_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_array, mlx_vector_array, mlx_vector_array, void *),
    void *payload, void (*dtor)(void *));
int mlx_closure_custom_set(mlx_closure_custom *cls, mlx_closure_custom src);
int mlx_closure_custom_free(mlx_closure_custom cls);
int mlx_closure_custom_apply(mlx_vector_array *res, mlx_closure_custom cls,
                             mlx_vector_array input_0, mlx_vector_array input_1,
                             mlx_vector_array input_2);

// A jvp rule: from inputs, tangents and the inputs that those belong to, to the outputs' tangents.
typedef struct mlx_closure_custom_jvp_ {
  void *ctx;
} mlx_closure_custom_jvp;

mlx_closure_custom_jvp mlx_closure_custom_jvp_new(void);
mlx_closure_custom_jvp mlx_closure_custom_jvp_new_func(
    int (*fun)(mlx_vector_array *, mlx_vector_array, mlx_vector_array, const int *, size_t));
mlx_closure_custom_jvp mlx_closure_custom_jvp_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_array, mlx_vector_array, const int *, size_t, void *),
    void *payload, void (*dtor)(void *));
int mlx_closure_custom_jvp_apply(mlx_vector_array *res, mlx_closure_custom_jvp cls,
                                 mlx_vector_array input_0, mlx_vector_array input_1,
                                 const int *input_2, size_t input_2_num);
int mlx_closure_custom_jvp_free(mlx_closure_custom_jvp cls);
int mlx_closure_custom_jvp_set(mlx_closure_custom_jvp *cls, mlx_closure_custom_jvp src);

// A vmap rule: from inputs and their mapped axes (-1 for none) to outputs and theirs.
typedef struct mlx_closure_custom_vmap_ {
  void *ctx;
} mlx_closure_custom_vmap;

mlx_closure_custom_vmap mlx_closure_custom_vmap_new(void);
mlx_closure_custom_vmap mlx_closure_custom_vmap_new_func(
    int (*fun)(mlx_vector_array *, mlx_vector_int *, mlx_vector_array, const int *, size_t));
mlx_closure_custom_vmap mlx_closure_custom_vmap_new_func_payload(
    int (*fun)(mlx_vector_array *, mlx_vector_int *, mlx_vector_array, const int *, size_t, void *),
    void *payload, void (*dtor)(void *));
int mlx_closure_custom_vmap_apply(mlx_vector_array *res_0, mlx_vector_int *res_1,
                                  mlx_closure_custom_vmap cls, mlx_vector_array input_0,
                                  const int *input_1, size_t input_1_num);
int mlx_closure_custom_vmap_free(mlx_closure_custom_vmap cls);
int mlx_closure_custom_vmap_set(mlx_closure_custom_vmap *cls, mlx_closure_custom_vmap src);

#ifdef __cplusplus
}
#endif

#endif
