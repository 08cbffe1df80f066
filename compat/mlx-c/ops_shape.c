// Ops that make arrays from a rule, or rearrange them.
#include <inttypes.h>

#include "device.h"

int mlx_arange(mlx_array *res, double start, double stop, double step, mlx_dtype dtype,
               mlx_stream s) {
  return OP(res, s, wf_arange(start, stop, step, DTYPE(dtype)));
}

int mlx_linspace(mlx_array *res, double start, double stop, int num, mlx_dtype dtype,
                 mlx_stream s) {
  return OP(res, s, wf_linspace(start, stop, num, .dtype = DTYPE(dtype)));
}

int mlx_linspace_endpoint(mlx_array *res, double start, double stop, int num, bool endpoint,
                          mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_linspace(start, stop, num, .no_endpoint = !endpoint, .dtype = DTYPE(dtype)));
}

int mlx_zeros(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_zeros(INTS(shape), DTYPE(dtype)));
}

int mlx_ones(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_ones(INTS(shape), DTYPE(dtype)));
}

int mlx_zeros_like(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_zeros_like(IN(a)));
}

int mlx_ones_like(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_ones_like(IN(a)));
}

int mlx_zeros_like_dtype(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_zeros_like(IN(a), .dtype = DTYPE(dtype)));
}

int mlx_ones_like_dtype(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_ones_like(IN(a), .dtype = DTYPE(dtype)));
}

int mlx_full(mlx_array *res, const int *shape, size_t shape_num, mlx_array vals, mlx_dtype dtype,
             mlx_stream s) {
  return OP(res, s, wf_full(INTS(shape), IN(vals), DTYPE(dtype)));
}

int mlx_full_like(mlx_array *res, mlx_array a, mlx_array vals, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_full_like(IN(a), IN(vals), .dtype = DTYPE(dtype)));
}

int mlx_eye(mlx_array *res, int n, int m, int k, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_eye(n, .columns = WF_INT(m), .offset = k, .dtype = DTYPE(dtype)));
}

int mlx_tri(mlx_array *res, int n, int m, int k, mlx_dtype type, mlx_stream s) {
  return OP(res, s, wf_tri(n, .columns = WF_INT(m), .offset = k, .dtype = DTYPE(type)));
}

int mlx_identity(mlx_array *res, int n, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_identity(n, DTYPE(dtype)));
}

int mlx_bartlett(mlx_array *res, int length, mlx_stream s) {
  return OP(res, s, wf_bartlett(length));
}

int mlx_blackman(mlx_array *res, int length, mlx_stream s) {
  return OP(res, s, wf_blackman(length));
}

int mlx_hamming(mlx_array *res, int length, mlx_stream s) { return OP(res, s, wf_hamming(length)); }

int mlx_hanning(mlx_array *res, int length, mlx_stream s) { return OP(res, s, wf_hanning(length)); }

static wf_status meshgrid(mlx_vector_array *res, mlxc_arrays arrays, bool sparse, bool as_matrix) {
  mlxc_arrays grids = mlxc_new_arrays(arrays.count);
  wf_status status = wf_meshgrid(arrays.items, grids.count, grids.items, .sparse = sparse,
                                 .matrix_indexing = as_matrix);
  return status ? status : mlxc_give_arrays(res, grids);
}

int mlx_meshgrid(mlx_vector_array *res, mlx_vector_array arrays, bool sparse, const char *indexing,
                 mlx_stream s) {
  return CALL_ON(s, meshgrid(res, mlxc_arrays_in(arrays), sparse, CHOICE(indexing, "xy", "ij")));
}

int mlx_reshape(mlx_array *res, mlx_array a, const int *shape, size_t shape_num, mlx_stream s) {
  return OP(res, s, wf_reshape(IN(a), INTS(shape)));
}

int mlx_broadcast_to(mlx_array *res, mlx_array a, const int *shape, size_t shape_num,
                     mlx_stream s) {
  return OP(res, s, wf_broadcast_to(IN(a), INTS(shape)));
}

// MLX lets the run of axes reach past either end.
static wf_array flatten(wf_array a, int from, int to) {
  int rank = wf_ndim(a);
  if (!rank) return wf_flatten(a);
  return wf_flatten(a, .from = from < -rank ? 0 : from, .to = WF_INT(to >= rank ? -1 : to));
}

int mlx_flatten(mlx_array *res, mlx_array a, int start_axis, int end_axis, mlx_stream s) {
  return OP(res, s, flatten(IN(a), start_axis, end_axis));
}

int mlx_unflatten(mlx_array *res, mlx_array a, int axis, const int *shape, size_t shape_num,
                  mlx_stream s) {
  return OP(res, s, wf_unflatten(IN(a), axis, INTS(shape)));
}

int mlx_squeeze(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_squeeze(IN(a))); }

int mlx_transpose(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_transpose(IN(a)));
}

int mlx_flip(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_flip(IN(a))); }

int mlx_atleast_1d(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_atleast_1d(IN(a)));
}

int mlx_atleast_2d(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_atleast_2d(IN(a)));
}

int mlx_atleast_3d(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_atleast_3d(IN(a)));
}

int mlx_copy(mlx_array *res, mlx_array a, mlx_stream s) { return OP(res, s, wf_copy(IN(a))); }

int mlx_squeeze_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s) {
  return OP(res, s, wf_squeeze(IN(a), .axes = WF_AXES(axis)));
}

int mlx_squeeze_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_squeeze(IN(a), .axes = INTS(axes)));
}

int mlx_expand_dims(mlx_array *res, mlx_array a, int axis, mlx_stream s) {
  return OP(res, s, wf_expand_dims(IN(a), WF_AXES(axis)));
}

int mlx_expand_dims_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                         mlx_stream s) {
  return OP(res, s, wf_expand_dims(IN(a), INTS(axes)));
}

int mlx_transpose_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num,
                       mlx_stream s) {
  return OP(res, s, wf_transpose(IN(a), .axes = INTS(axes)));
}

int mlx_swapaxes(mlx_array *res, mlx_array a, int axis1, int axis2, mlx_stream s) {
  return OP(res, s, wf_swapaxes(IN(a), axis1, axis2));
}

int mlx_moveaxis(mlx_array *res, mlx_array a, int source, int destination, mlx_stream s) {
  return OP(res, s, wf_moveaxis(IN(a), source, destination));
}

int mlx_flip_axis(mlx_array *res, mlx_array a, int axis, mlx_stream s) {
  return OP(res, s, wf_flip(IN(a), .axes = WF_AXES(axis)));
}

int mlx_flip_axes(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_flip(IN(a), .axes = INTS(axes)));
}

int mlx_as_strided(mlx_array *res, mlx_array a, const int *shape, size_t shape_num,
                   const int64_t *strides, size_t strides_num, size_t offset, mlx_stream s) {
  wf_ints steps = {strides ? strides : WF_INTS().items, strides ? strides_num : 0};
  return OP(res, s, wf_as_strided(IN(a), INTS(shape), .strides = steps, .offset = (int64_t)offset));
}

int mlx_view(mlx_array *res, mlx_array a, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_view(IN(a), DTYPE(dtype)));
}

int mlx_contiguous(mlx_array *res, mlx_array a, bool allow_col_major, mlx_stream s) {
  return OP(res, s, wf_contiguous(IN(a), .allow_column_major = allow_col_major));
}

static wf_status broadcast(mlx_vector_array *res, mlxc_arrays arrays) {
  mlxc_arrays results = mlxc_new_arrays(arrays.count);
  wf_status status = wf_broadcast_arrays(arrays.items, results.count, results.items);
  return status ? status : mlxc_give_arrays(res, results);
}

int mlx_broadcast_arrays(mlx_vector_array *res, mlx_vector_array inputs, mlx_stream s) {
  return CALL_ON(s, broadcast(res, mlxc_arrays_in(inputs)));
}

static wf_status depend(mlx_vector_array *res, mlxc_arrays arrays, mlxc_arrays dependencies) {
  mlxc_arrays results = mlxc_new_arrays(mlxc_use_default_stream() ? 0 : arrays.count);
  for (size_t i = 0; i < results.count; i++)
    results.items[i] = wf_depends(arrays.items[i], dependencies.items, dependencies.count);
  return mlxc_give_arrays(res, results);
}

int mlx_depends(mlx_vector_array *res, mlx_vector_array inputs, mlx_vector_array dependencies) {
  return CALL(depend(res, mlxc_arrays_in(inputs), mlxc_arrays_in(dependencies)));
}

static wf_array join_flat(mlxc_arrays arrays) {
  mlxc_arrays flat = mlxc_new_arrays(arrays.count);
  for (size_t i = 0; i < flat.count; i++) flat.items[i] = wf_flatten(arrays.items[i]);
  return wf_concatenate(flat.items, flat.count, 0);
}

int mlx_concatenate(mlx_array *res, mlx_vector_array arrays, mlx_stream s) {
  return OP(res, s, join_flat(mlxc_arrays_in(arrays)));
}

int mlx_concatenate_axis(mlx_array *res, mlx_vector_array arrays, int axis, mlx_stream s) {
  return OP(res, s, wf_concatenate(SPREAD(arrays), axis));
}

int mlx_stack(mlx_array *res, mlx_vector_array arrays, mlx_stream s) {
  return OP(res, s, wf_stack(SPREAD(arrays), 0));
}

int mlx_stack_axis(mlx_array *res, mlx_vector_array arrays, int axis, mlx_stream s) {
  return OP(res, s, wf_stack(SPREAD(arrays), axis));
}

static wf_status split(mlx_vector_array *res, wf_array a, int64_t count, wf_ints at, int axis) {
  // Both checks spare making room for parts that cannot be.
  int64_t length = wf_dim(a, axis);
  if (axis < -wf_ndim(a) || axis >= wf_ndim(a))
    return mlxc_refuse("there is no axis %d in shape %s", axis, WF_INTS_TEXT(wf_shape(a)));
  if (!at.items && length && count > length)
    mlxc_refuse("[split] %" PRId64 " equal parts do not divide length %" PRId64, count, length);
  mlxc_arrays parts = mlxc_new_arrays(mlxc_refused() ? 0 : (size_t)count);
  wf_status status = wf_split(a, parts.items, parts.count, .axis = axis, .at = at);
  return status ? status : mlxc_give_arrays(res, parts);
}

int mlx_split(mlx_vector_array *res, mlx_array a, int num_splits, int axis, mlx_stream s) {
  return CALL_ON(s, split(res, IN(a), POSITIVE(num_splits), (wf_ints){0}, axis));
}

int mlx_split_sections(mlx_vector_array *res, mlx_array a, const int *indices, size_t indices_num,
                       int axis, mlx_stream s) {
  return CALL_ON(s, split(res, IN(a), (int64_t)indices_num + 1, INTS(indices), axis));
}

static wf_status unstack(mlx_vector_array *res, wf_array a, int axis) {
  mlxc_arrays parts = mlxc_new_arrays((size_t)wf_dim(a, axis));
  wf_status status = wf_unstack(a, parts.items, parts.count, axis);
  return status ? status : mlxc_give_arrays(res, parts);
}

int mlx_unstack(mlx_vector_array *res, mlx_array a, mlx_stream s) {
  return CALL_ON(s, unstack(res, IN(a), 0));
}

int mlx_unstack_axis(mlx_vector_array *res, mlx_array a, int axis, mlx_stream s) {
  return CALL_ON(s, unstack(res, IN(a), axis));
}

static int64_t total(wf_ints shifts) {
  int64_t sum = 0;
  for (size_t i = 0; i < shifts.count; i++) sum += shifts.items[i];
  return sum;
}

int mlx_roll(mlx_array *res, mlx_array a, const int *shift, size_t shift_num, mlx_stream s) {
  return DENSE_OP(res, s, wf_roll(IN(a), WF_INTS(total(INTS(shift)))));
}

int mlx_roll_axis(mlx_array *res, mlx_array a, const int *shift, size_t shift_num, int axis,
                  mlx_stream s) {
  return DENSE_OP(res, s, wf_roll(IN(a), WF_INTS(total(INTS(shift))), .axes = WF_AXES(axis)));
}

int mlx_roll_axes(mlx_array *res, mlx_array a, const int *shift, size_t shift_num, const int *axes,
                  size_t axes_num, mlx_stream s) {
  return DENSE_OP(res, s, wf_roll(IN(a), INTS(shift), .axes = INTS(axes)));
}

int mlx_repeat(mlx_array *res, mlx_array arr, int repeats, mlx_stream s) {
  return OP(res, s, wf_repeat(IN(arr), repeats));
}

int mlx_repeat_axis(mlx_array *res, mlx_array arr, int repeats, int axis, mlx_stream s) {
  return OP(res, s, wf_repeat(IN(arr), repeats, .axis = WF_INT(axis)));
}

int mlx_tile(mlx_array *res, mlx_array arr, const int *reps, size_t reps_num, mlx_stream s) {
  return OP(res, s, wf_tile(IN(arr), INTS(reps)));
}

static wf_array pad(wf_array a, wf_ints axes, wf_ints before, wf_ints after, wf_array value,
                    const char *mode) {
  wf_pad_mode how = CHOICE(mode, "constant", "edge", "reflect", "symmetric");
  return wf_pad(a, .axes = axes, .before = before, .after = after, .mode = how,
                .value = how == WF_PAD_CONSTANT ? value : NULL);
}

int mlx_pad(mlx_array *res, mlx_array a, const int *axes, size_t axes_num, const int *low_pad_size,
            size_t low_pad_size_num, const int *high_pad_size, size_t high_pad_size_num,
            mlx_array pad_value, const char *mode, mlx_stream s) {
  return DENSE_OP(
      res, s, pad(IN(a), INTS(axes), INTS(low_pad_size), INTS(high_pad_size), IN(pad_value), mode));
}

int mlx_pad_symmetric(mlx_array *res, mlx_array a, int pad_width, mlx_array pad_value,
                      const char *mode, mlx_stream s) {
  return DENSE_OP(
      res, s,
      pad(IN(a), (wf_ints){0}, WF_INTS(pad_width), WF_INTS(pad_width), IN(pad_value), mode));
}

int mlx_tril(mlx_array *res, mlx_array x, int k, mlx_stream s) {
  return OP(res, s, wf_tril(IN(x), .offset = k));
}

int mlx_triu(mlx_array *res, mlx_array x, int k, mlx_stream s) {
  return OP(res, s, wf_triu(IN(x), .offset = k));
}

int mlx_diag(mlx_array *res, mlx_array a, int k, mlx_stream s) {
  return DENSE_OP(res, s, wf_diag(IN(a), .offset = k));
}

int mlx_diagonal(mlx_array *res, mlx_array a, int offset, int axis1, int axis2, mlx_stream s) {
  return DENSE_OP(res, s, wf_diagonal(IN(a), .offset = offset, .axes = WF_AXES(axis1, axis2)));
}
