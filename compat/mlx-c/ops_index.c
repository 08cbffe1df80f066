// Ops that read or write parts of an array.
#include "values.h"

// Unlike Weft, MLX wants bounds for every axis.
static wf_array sliced(wf_array a, size_t count) {
  if (count != (size_t)wf_ndim(a))
    mlxc_refuse("%zu bounds do not fit shape %s", count, WF_INTS_TEXT(wf_shape(a)));
  return a;
}

#define BOUNDS .start = INTS(start), .stop = INTS(stop), .step = INTS(strides)

int mlx_slice(mlx_array *res, mlx_array a, const int *start, size_t start_num, const int *stop,
              size_t stop_num, const int *strides, size_t strides_num, mlx_stream s) {
  return OP(res, s, wf_slice(sliced(IN(a), start_num), BOUNDS));
}

int mlx_slice_update(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                     size_t start_num, const int *stop, size_t stop_num, const int *strides,
                     size_t strides_num, mlx_stream s) {
  return OP(res, s, wf_slice_update(sliced(IN(src), start_num), IN(update), BOUNDS));
}

int mlx_slice_update_add(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                         size_t start_num, const int *stop, size_t stop_num, const int *strides,
                         size_t strides_num, mlx_stream s) {
  return OP(res, s, wf_slice_update_add(sliced(IN(src), start_num), IN(update), BOUNDS));
}

int mlx_slice_update_prod(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                          size_t start_num, const int *stop, size_t stop_num, const int *strides,
                          size_t strides_num, mlx_stream s) {
  return OP(res, s, wf_slice_update_prod(sliced(IN(src), start_num), IN(update), BOUNDS));
}

int mlx_slice_update_max(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                         size_t start_num, const int *stop, size_t stop_num, const int *strides,
                         size_t strides_num, mlx_stream s) {
  return OP(res, s, wf_slice_update_max(sliced(IN(src), start_num), IN(update), BOUNDS));
}

int mlx_slice_update_min(mlx_array *res, mlx_array src, mlx_array update, const int *start,
                         size_t start_num, const int *stop, size_t stop_num, const int *strides,
                         size_t strides_num, mlx_stream s) {
  return OP(res, s, wf_slice_update_min(sliced(IN(src), start_num), IN(update), BOUNDS));
}

int mlx_slice_dynamic(mlx_array *res, mlx_array a, mlx_array start, const int *axes,
                      size_t axes_num, const int *slice_size, size_t slice_size_num, mlx_stream s) {
  return OP(res, s, wf_slice_dynamic(IN(a), IN(start), INTS(axes), INTS(slice_size)));
}

int mlx_slice_update_dynamic(mlx_array *res, mlx_array src, mlx_array update, mlx_array start,
                             const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_slice_update_dynamic(IN(src), IN(update), IN(start), INTS(axes)));
}

int mlx_take(mlx_array *res, mlx_array a, mlx_array indices, mlx_stream s) {
  return OP(res, s, wf_take(IN(a), IN(indices)));
}

int mlx_take_axis(mlx_array *res, mlx_array a, mlx_array indices, int axis, mlx_stream s) {
  return OP(res, s, wf_take(IN(a), IN(indices), .axis = WF_INT(axis)));
}

int mlx_take_along_axis(mlx_array *res, mlx_array a, mlx_array indices, int axis, mlx_stream s) {
  return OP(res, s, wf_take_along_axis(IN(a), IN(indices), axis));
}

int mlx_put_along_axis(mlx_array *res, mlx_array a, mlx_array indices, mlx_array values, int axis,
                       mlx_stream s) {
  return OP(res, s, wf_put_along_axis(IN(a), IN(indices), IN(values), axis));
}

int mlx_scatter_add_axis(mlx_array *res, mlx_array a, mlx_array indices, mlx_array values, int axis,
                         mlx_stream s) {
  return OP(res, s, wf_scatter_add_axis(IN(a), IN(indices), IN(values), axis));
}

int mlx_masked_scatter(mlx_array *res, mlx_array a, mlx_array mask, mlx_array src, mlx_stream s) {
  return OP(res, s, wf_masked_scatter(IN(a), IN(mask), IN(src)));
}

int mlx_gather(mlx_array *res, mlx_array a, mlx_vector_array indices, const int *axes,
               size_t axes_num, const int *slice_sizes, size_t slice_sizes_num, mlx_stream s) {
  return OP(res, s, wf_gather(IN(a), SPREAD(indices), INTS(axes), INTS(slice_sizes)));
}

int mlx_gather_single(mlx_array *res, mlx_array a, mlx_array indices, int axis,
                      const int *slice_sizes, size_t slice_sizes_num, mlx_stream s) {
  return OP(res, s, wf_gather(IN(a), WF_ARRAYS(IN(indices)), WF_AXES(axis), INTS(slice_sizes)));
}

int mlx_scatter(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_scatter(IN(a), SPREAD(indices), IN(updates), INTS(axes)));
}

int mlx_scatter_add(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                    const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_scatter_add(IN(a), SPREAD(indices), IN(updates), INTS(axes)));
}

int mlx_scatter_prod(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                     const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_scatter_prod(IN(a), SPREAD(indices), IN(updates), INTS(axes)));
}

int mlx_scatter_max(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                    const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_scatter_max(IN(a), SPREAD(indices), IN(updates), INTS(axes)));
}

int mlx_scatter_min(mlx_array *res, mlx_array a, mlx_vector_array indices, mlx_array updates,
                    const int *axes, size_t axes_num, mlx_stream s) {
  return OP(res, s, wf_scatter_min(IN(a), SPREAD(indices), IN(updates), INTS(axes)));
}

int mlx_scatter_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates, int axis,
                       mlx_stream s) {
  return OP(res, s, wf_scatter(IN(a), WF_ARRAYS(IN(indices)), IN(updates), WF_AXES(axis)));
}

int mlx_scatter_add_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                           int axis, mlx_stream s) {
  return OP(res, s, wf_scatter_add(IN(a), WF_ARRAYS(IN(indices)), IN(updates), WF_AXES(axis)));
}

int mlx_scatter_prod_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                            int axis, mlx_stream s) {
  return OP(res, s, wf_scatter_prod(IN(a), WF_ARRAYS(IN(indices)), IN(updates), WF_AXES(axis)));
}

int mlx_scatter_max_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                           int axis, mlx_stream s) {
  return OP(res, s, wf_scatter_max(IN(a), WF_ARRAYS(IN(indices)), IN(updates), WF_AXES(axis)));
}

int mlx_scatter_min_single(mlx_array *res, mlx_array a, mlx_array indices, mlx_array updates,
                           int axis, mlx_stream s) {
  return OP(res, s, wf_scatter_min(IN(a), WF_ARRAYS(IN(indices)), IN(updates), WF_AXES(axis)));
}
