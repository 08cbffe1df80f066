// Lists. All five kinds work alike: `new` gives a live list, `set` replaces its items, `append`
// adds to them, and `get` hands out a new reference. Lists copy what they are given.
#ifndef MLX_VECTOR_H
#define MLX_VECTOR_H

#include <stddef.h>

#include "mlx/c/array.h"
#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlx_vector_array_ {
  void *ctx;
} mlx_vector_array;

mlx_vector_array mlx_vector_array_new(void);
mlx_vector_array mlx_vector_array_new_data(const mlx_array *data, size_t size);
mlx_vector_array mlx_vector_array_new_value(mlx_array val);
int mlx_vector_array_append_data(mlx_vector_array vec, const mlx_array *data, size_t size);
int mlx_vector_array_append_value(mlx_vector_array vec, mlx_array val);
int mlx_vector_array_free(mlx_vector_array vec);
int mlx_vector_array_get(mlx_array *res, mlx_vector_array vec, size_t idx);
int mlx_vector_array_set(mlx_vector_array *vec, mlx_vector_array src);
int mlx_vector_array_set_data(mlx_vector_array *vec, const mlx_array *data, size_t size);
int mlx_vector_array_set_value(mlx_vector_array *vec, mlx_array val);
size_t mlx_vector_array_size(mlx_vector_array vec);

typedef struct mlx_vector_vector_array_ {
  void *ctx;
} mlx_vector_vector_array;

mlx_vector_vector_array mlx_vector_vector_array_new(void);
mlx_vector_vector_array mlx_vector_vector_array_new_data(const mlx_vector_array *data, size_t size);
mlx_vector_vector_array mlx_vector_vector_array_new_value(mlx_vector_array val);
int mlx_vector_vector_array_append_data(mlx_vector_vector_array vec, const mlx_vector_array *data,
                                        size_t size);
int mlx_vector_vector_array_append_value(mlx_vector_vector_array vec, mlx_vector_array val);
int mlx_vector_vector_array_free(mlx_vector_vector_array vec);
int mlx_vector_vector_array_get(mlx_vector_array *res, mlx_vector_vector_array vec, size_t idx);
int mlx_vector_vector_array_set(mlx_vector_vector_array *vec, mlx_vector_vector_array src);
int mlx_vector_vector_array_set_data(mlx_vector_vector_array *vec, const mlx_vector_array *data,
                                     size_t size);
int mlx_vector_vector_array_set_value(mlx_vector_vector_array *vec, mlx_vector_array val);
size_t mlx_vector_vector_array_size(mlx_vector_vector_array vec);

typedef struct mlx_vector_int_ {
  void *ctx;
} mlx_vector_int;

mlx_vector_int mlx_vector_int_new(void);
mlx_vector_int mlx_vector_int_new_data(int *data, size_t size);
mlx_vector_int mlx_vector_int_new_value(int val);
int mlx_vector_int_append_data(mlx_vector_int vec, int *data, size_t size);
int mlx_vector_int_append_value(mlx_vector_int vec, int val);
int mlx_vector_int_free(mlx_vector_int vec);
int mlx_vector_int_get(int *res, mlx_vector_int vec, size_t idx);
int mlx_vector_int_set(mlx_vector_int *vec, mlx_vector_int src);
int mlx_vector_int_set_data(mlx_vector_int *vec, int *data, size_t size);
int mlx_vector_int_set_value(mlx_vector_int *vec, int val);
size_t mlx_vector_int_size(mlx_vector_int vec);

// The text that `get` gives is borrowed from the list.
typedef struct mlx_vector_string_ {
  void *ctx;
} mlx_vector_string;

mlx_vector_string mlx_vector_string_new(void);
mlx_vector_string mlx_vector_string_new_data(const char **data, size_t size);
mlx_vector_string mlx_vector_string_new_value(const char *val);
int mlx_vector_string_append_data(mlx_vector_string vec, const char **data, size_t size);
int mlx_vector_string_append_value(mlx_vector_string vec, const char *val);
int mlx_vector_string_free(mlx_vector_string vec);
int mlx_vector_string_get(char **res, mlx_vector_string vec, size_t idx);
int mlx_vector_string_set(mlx_vector_string *vec, mlx_vector_string src);
int mlx_vector_string_set_data(mlx_vector_string *vec, const char **data, size_t size);
int mlx_vector_string_set_value(mlx_vector_string *vec, const char *val);
size_t mlx_vector_string_size(mlx_vector_string vec);

// stream.h has its functions, some of which need vectors.
typedef struct mlx_stream_ {
  void *ctx;
} mlx_stream;

typedef struct mlx_vector_stream_ {
  void *ctx;
} mlx_vector_stream;

mlx_vector_stream mlx_vector_stream_new(void);
mlx_vector_stream mlx_vector_stream_new_data(const mlx_stream *data, size_t size);
mlx_vector_stream mlx_vector_stream_new_value(mlx_stream val);
int mlx_vector_stream_append_data(mlx_vector_stream vec, const mlx_stream *data, size_t size);
int mlx_vector_stream_append_value(mlx_vector_stream vec, mlx_stream val);
int mlx_vector_stream_free(mlx_vector_stream vec);
int mlx_vector_stream_get(mlx_stream *res, mlx_vector_stream vec, size_t idx);
int mlx_vector_stream_set(mlx_vector_stream *vec, mlx_vector_stream src);
int mlx_vector_stream_set_data(mlx_vector_stream *vec, const mlx_stream *data, size_t size);
int mlx_vector_stream_set_value(mlx_vector_stream *vec, mlx_stream val);
size_t mlx_vector_stream_size(mlx_vector_stream vec);

#ifdef __cplusplus
}
#endif

#endif
