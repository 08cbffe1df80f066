// Arrays: making them from C data, asking about them, and reading them back.
#ifndef MLX_ARRAY_H
#define MLX_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "mlx/c/half.h"
#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
__extension__
#endif
    typedef float _Complex mlx_complex64_t;

typedef struct mlx_array_ {
  void *ctx;
} mlx_array;

// For an argument that may be left out.
static mlx_array mlx_array_empty __attribute__((unused));

typedef enum mlx_dtype_ {
  MLX_BOOL,
  MLX_UINT8,
  MLX_UINT16,
  MLX_UINT32,
  MLX_UINT64,
  MLX_INT8,
  MLX_INT16,
  MLX_INT32,
  MLX_INT64,
  MLX_FLOAT16,
  MLX_FLOAT32,
  MLX_FLOAT64,
  MLX_BFLOAT16,
  MLX_COMPLEX64
} mlx_dtype;

// Bytes per element.
size_t mlx_dtype_size(mlx_dtype dtype);

// An empty handle, which any function can fill; and the end of a handle, empty or not.
mlx_array mlx_array_new(void);
int mlx_array_free(mlx_array arr);

// Arrays with no axes.
mlx_array mlx_array_new_bool(bool val);
mlx_array mlx_array_new_int(int val);
mlx_array mlx_array_new_float(float val);
mlx_array mlx_array_new_float32(float val);
mlx_array mlx_array_new_float64(double val);
mlx_array mlx_array_new_double(double val);
mlx_array mlx_array_new_complex(float real_val, float imag_val);

// A copy of row-major elements, in a shape of `dim` axes.
mlx_array mlx_array_new_data(const void *data, const int *shape, int dim, mlx_dtype dtype);

// The same without the copy. `data` must stay unchanged until `dtor` is called, on any thread, with
// `data` or with `payload`. That call also comes if this fails.
mlx_array mlx_array_new_data_managed(void *data, const int *shape, int dim, mlx_dtype dtype,
                                     void (*dtor)(void *));
mlx_array mlx_array_new_data_managed_payload(void *data, const int *shape, int dim, mlx_dtype dtype,
                                             void *payload, void (*dtor)(void *));

// The same values, for a handle that exists. mlx_array_set shares the array, but not the handle.
int mlx_array_set(mlx_array *arr, mlx_array src);
int mlx_array_set_bool(mlx_array *arr, bool val);
int mlx_array_set_complex(mlx_array *arr, float real_val, float imag_val);
int mlx_array_set_data(mlx_array *arr, const void *data, const int *shape, int dim,
                       mlx_dtype dtype);
int mlx_array_set_double(mlx_array *arr, double val);
int mlx_array_set_float(mlx_array *arr, float val);
int mlx_array_set_float32(mlx_array *arr, float val);
int mlx_array_set_float64(mlx_array *arr, double val);
int mlx_array_set_int(mlx_array *arr, int val);

// These never evaluate. The shape lives until the handle is assigned or freed, and `dim` may count
// from the end.
mlx_dtype mlx_array_dtype(mlx_array arr);
size_t mlx_array_itemsize(mlx_array arr);
size_t mlx_array_size(mlx_array arr);
size_t mlx_array_nbytes(mlx_array arr);
size_t mlx_array_ndim(mlx_array arr);
int mlx_array_dim(mlx_array arr, int dim);

// The list lives until the handle is freed, or has lent 16 later shapes. Assigning leaves it as it
// is.
const int *mlx_array_shape(mlx_array arr);

// Computes the array. So does everything below, but for _mlx_array_is_available.
int mlx_array_eval(mlx_array arr);
int mlx_array_tostring(mlx_string *str, mlx_array arr);

// The one element of an array, converted as by mlx_astype.
int mlx_array_item_bfloat16(bfloat16_t *res, mlx_array arr);
int mlx_array_item_bool(bool *res, mlx_array arr);
int mlx_array_item_complex64(mlx_complex64_t *res, mlx_array arr);
int mlx_array_item_float16(float16_t *res, mlx_array arr);
int mlx_array_item_float32(float *res, mlx_array arr);
int mlx_array_item_float64(double *res, mlx_array arr);
int mlx_array_item_int16(int16_t *res, mlx_array arr);
int mlx_array_item_int32(int32_t *res, mlx_array arr);
int mlx_array_item_int64(int64_t *res, mlx_array arr);
int mlx_array_item_int8(int8_t *res, mlx_array arr);
int mlx_array_item_uint16(uint16_t *res, mlx_array arr);
int mlx_array_item_uint32(uint32_t *res, mlx_array arr);
int mlx_array_item_uint64(uint64_t *res, mlx_array arr);
int mlx_array_item_uint8(uint8_t *res, mlx_array arr);

// The first element in host memory, not converted. The others lie at the array's strides.
const bfloat16_t *mlx_array_data_bfloat16(mlx_array arr);
const bool *mlx_array_data_bool(mlx_array arr);
const mlx_complex64_t *mlx_array_data_complex64(mlx_array arr);
const float16_t *mlx_array_data_float16(mlx_array arr);
const float *mlx_array_data_float32(mlx_array arr);
const double *mlx_array_data_float64(mlx_array arr);
const int16_t *mlx_array_data_int16(mlx_array arr);
const int32_t *mlx_array_data_int32(mlx_array arr);
const int64_t *mlx_array_data_int64(mlx_array arr);
const int8_t *mlx_array_data_int8(mlx_array arr);
const uint16_t *mlx_array_data_uint16(mlx_array arr);
const uint32_t *mlx_array_data_uint32(mlx_array arr);
const uint64_t *mlx_array_data_uint64(mlx_array arr);
const uint8_t *mlx_array_data_uint8(mlx_array arr);

// The step along each axis in elements. It may be zero, or negative in two's complement.
const size_t *mlx_array_strides(mlx_array arr);

// Whether the array has been computed; waiting for that; and whether its elements fill a block of
// memory in any order, in row-major order, or in column-major order.
int _mlx_array_is_available(bool *res, mlx_array arr);
int _mlx_array_wait(mlx_array arr);
int _mlx_array_is_contiguous(bool *res, mlx_array arr);
int _mlx_array_is_row_contiguous(bool *res, mlx_array arr);
int _mlx_array_is_col_contiguous(bool *res, mlx_array arr);

#ifdef __cplusplus
}
#endif

#endif
