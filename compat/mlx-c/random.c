// Random numbers.
#include "values.h"

#define KEY .key = MAYBE(key)

int mlx_random_seed(uint64_t seed) { return CALL((wf_random_seed(seed), WF_OK)); }

int mlx_random_key(mlx_array *res, uint64_t seed) {
  return CALL(mlxc_give(res, wf_random_key(seed)));
}

static wf_status split(mlx_array *first, mlx_array *second, wf_array key) {
  wf_array keys[2];
  wf_unstack(wf_random_split(key, 2), keys, 2, 0);
  return mlxc_give_pair(first, second, keys);
}

int mlx_random_split(mlx_array *res_0, mlx_array *res_1, mlx_array key, mlx_stream s) {
  return CALL_ON(s, split(res_0, res_1, IN(key)));
}

int mlx_random_split_num(mlx_array *res, mlx_array key, int num, mlx_stream s) {
  return OP(res, s, wf_random_split(IN(key), num));
}

static wf_dtype unsigned_of(int width) {
  if (width != 1 && width != 2 && width != 4)
    mlxc_refuse("the width is %d, but must be 1, 2 or 4", width);
  return width == 1 ? WF_UINT8 : width == 2 ? WF_UINT16 : WF_UINT32;
}

int mlx_random_bits(mlx_array *res, const int *shape, size_t shape_num, int width, mlx_array key,
                    mlx_stream s) {
  return OP(res, s, wf_random_bits(INTS(shape), .dtype = unsigned_of(width), KEY));
}

int mlx_random_uniform(mlx_array *res, mlx_array low, mlx_array high, const int *shape,
                       size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s) {
  return OP(res, s, wf_random_uniform(IN(low), IN(high), INTS(shape), .dtype = DTYPE(dtype), KEY));
}

int mlx_random_randint(mlx_array *res, mlx_array low, mlx_array high, const int *shape,
                       size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s) {
  return OP(res, s, wf_random_randint(IN(low), IN(high), INTS(shape), .dtype = DTYPE(dtype), KEY));
}

int mlx_random_normal(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                      float loc, float scale, mlx_array key, mlx_stream s) {
  return OP(res, s,
            wf_random_normal(INTS(shape), .dtype = DTYPE(dtype), KEY, .loc = loc,
                             .scale = WF_FLOAT(scale)));
}

int mlx_random_laplace(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                       float loc, float scale, mlx_array key, mlx_stream s) {
  return OP(res, s,
            wf_random_laplace(INTS(shape), .dtype = DTYPE(dtype), KEY, .loc = loc,
                              .scale = WF_FLOAT(scale)));
}

int mlx_random_normal_broadcast(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                                mlx_array loc, mlx_array scale, mlx_array key, mlx_stream s) {
  return OP(res, s,
            wf_random_normal_broadcast(loc.ctx ? IN(loc) : wf_weak_int(0),
                                       scale.ctx ? IN(scale) : wf_weak_int(1), INTS(shape),
                                       .dtype = DTYPE(dtype), KEY));
}

int mlx_random_truncated_normal(mlx_array *res, mlx_array lower, mlx_array upper, const int *shape,
                                size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s) {
  return OP(
      res, s,
      wf_random_truncated_normal(IN(lower), IN(upper), INTS(shape), .dtype = DTYPE(dtype), KEY));
}

int mlx_random_multivariate_normal(mlx_array *res, mlx_array mean, mlx_array cov, const int *shape,
                                   size_t shape_num, mlx_dtype dtype, mlx_array key, mlx_stream s) {
  return OP(
      res, s,
      wf_random_multivariate_normal(IN(mean), IN(cov), INTS(shape), .dtype = DTYPE(dtype), KEY));
}

int mlx_random_gumbel(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                      mlx_array key, mlx_stream s) {
  return OP(res, s, wf_random_gumbel(INTS(shape), .dtype = DTYPE(dtype), KEY));
}

int mlx_random_bernoulli(mlx_array *res, mlx_array p, const int *shape, size_t shape_num,
                         mlx_array key, mlx_stream s) {
  return OP(res, s, wf_random_bernoulli(IN(p), .shape = INTS(shape), KEY));
}

int mlx_random_categorical(mlx_array *res, mlx_array logits, int axis, mlx_array key,
                           mlx_stream s) {
  return OP(res, s, wf_random_categorical(IN(logits), .axis = WF_INT(axis), KEY));
}

int mlx_random_categorical_num_samples(mlx_array *res, mlx_array logits, int axis, int num_samples,
                                       mlx_array key, mlx_stream s) {
  return OP(
      res, s,
      wf_random_categorical(IN(logits), .axis = WF_INT(axis), .samples = WF_INT(num_samples), KEY));
}

int mlx_random_categorical_shape(mlx_array *res, mlx_array logits, int axis, const int *shape,
                                 size_t shape_num, mlx_array key, mlx_stream s) {
  return OP(res, s,
            wf_random_categorical(IN(logits), .axis = WF_INT(axis), .shape = INTS(shape), KEY));
}

int mlx_random_permutation(mlx_array *res, mlx_array x, int axis, mlx_array key, mlx_stream s) {
  return OP(res, s, wf_random_shuffle(IN(x), axis, KEY));
}

int mlx_random_permutation_arange(mlx_array *res, int x, mlx_array key, mlx_stream s) {
  return OP(res, s, wf_random_permutation(x, KEY));
}
