// Text that the library hands out.
#ifndef MLX_STRING_H
#define MLX_STRING_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlx_string_ {
  void *ctx;
} mlx_string;

// An empty handle, and a copy of a C string.
mlx_string mlx_string_new(void);
mlx_string mlx_string_new_data(const char *str);
int mlx_string_set(mlx_string *str, mlx_string src);
int mlx_string_free(mlx_string str);

// The text, which lives until the handle is assigned or freed.
const char *mlx_string_data(mlx_string str);

#ifdef __cplusplus
}
#endif

#endif
