// Random numbers. With an empty `key`, one is drawn from the calling thread's state.
#ifndef MLX_RANDOM_H
#define MLX_RANDOM_H

#include "mlx/c/array.h"
#include "mlx/c/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

int mlx_random_seed(uint64_t seed);
int mlx_random_key(mlx_array *res, uint64_t seed);
int mlx_random_split(mlx_array *res_0, mlx_array *res_1, mlx_array key, mlx_stream s);
int mlx_random_split_num(mlx_array *res, mlx_array key, int num, mlx_stream s);

// Unsigned integers of `width` bytes.
int mlx_random_bits(mlx_array *res, const int *shape, size_t shape_num, int width, mlx_array key,
                    mlx_stream s);

// Continuous distributions. normal_broadcast takes empty handles for a mean of 0 and a scale of 1.
int mlx_random_uniform(mlx_array *res, mlx_array low, mlx_array high, const int *shape,
                       size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s);
int mlx_random_normal(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                      float loc, float scale, mlx_array key, mlx_stream s);
int mlx_random_normal_broadcast(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                                mlx_array loc, mlx_array scale, mlx_array key, mlx_stream s);
int mlx_random_truncated_normal(mlx_array *res, mlx_array lower, mlx_array upper, const int *shape,
                                size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s);
int mlx_random_multivariate_normal(mlx_array *res, mlx_array mean, mlx_array cov, const int *shape,
                                   size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s);
int mlx_random_gumbel(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                      mlx_array key, mlx_stream s);
int mlx_random_laplace(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                       float loc, float scale, mlx_array key, mlx_stream s);

// Discrete ones.
int mlx_random_bernoulli(mlx_array *res, mlx_array p, const int *shape, size_t shape_num,
                         mlx_array key, mlx_stream s);
int mlx_random_categorical(mlx_array *res, mlx_array logits, int axis, mlx_array key, mlx_stream s);
int mlx_random_categorical_num_samples(mlx_array *res, mlx_array logits, int axis, int num_samples,
                                       mlx_array key, mlx_stream s);
int mlx_random_categorical_shape(mlx_array *res, mlx_array logits, int axis, const int *shape,
                                 size_t shape_num, mlx_array key, mlx_stream s);
int mlx_random_permutation(mlx_array *res, mlx_array x, int axis, mlx_array key, mlx_stream s);
int mlx_random_permutation_arange(mlx_array *res, int x, mlx_array key, mlx_stream s);
int mlx_random_randint(mlx_array *res, mlx_array low, mlx_array high, const int *shape,
                       size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif
