// Functions in files. The format is that of wf_compiled_save, which MLX does not read.
#ifndef MLX_EXPORT_H
#define MLX_EXPORT_H

#include "mlx/c/closure.h"

#ifdef __cplusplus
extern "C" {
#endif

// Traces `fun` on the shapes and dtypes of the arguments, and saves it.
int mlx_export_function(const char *file, mlx_closure fun, mlx_vector_array args, bool shapeless);
int mlx_export_function_kwargs(const char *file, mlx_closure_kwargs fun, mlx_vector_array args,
                               mlx_map_string_to_array kwargs, bool shapeless);

// Each `apply` adds a trace for other arguments to the file.
typedef struct mlx_function_exporter_ {
  void *ctx;
} mlx_function_exporter;

mlx_function_exporter mlx_function_exporter_new(const char *file, mlx_closure fun, bool shapeless);
int mlx_function_exporter_apply(mlx_function_exporter xfunc, mlx_vector_array args);
int mlx_function_exporter_apply_kwargs(mlx_function_exporter xfunc, mlx_vector_array args,
                                       mlx_map_string_to_array kwargs);
int mlx_function_exporter_free(mlx_function_exporter xfunc);

// A saved function, which takes arguments like those that it was traced on.
typedef struct mlx_imported_function_ {
  void *ctx;
} mlx_imported_function;

mlx_imported_function mlx_imported_function_new(const char *file);
int mlx_imported_function_apply(mlx_vector_array *res, mlx_imported_function xfunc,
                                mlx_vector_array args);
int mlx_imported_function_apply_kwargs(mlx_vector_array *res, mlx_imported_function xfunc,
                                       mlx_vector_array args, mlx_map_string_to_array kwargs);
int mlx_imported_function_free(mlx_imported_function xfunc);

#ifdef __cplusplus
}
#endif

#endif
