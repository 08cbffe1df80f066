// Arrays in files. Saving evaluates them, and adds the format's extension to a path that lacks it.
#ifndef MLX_IO_H
#define MLX_IO_H

#include "mlx/c/io_types.h"
#include "mlx/c/map.h"

#ifdef __cplusplus
extern "C" {
#endif

// One array, in the npy format.
int mlx_load(mlx_array *res, const char *file, mlx_stream s);
int mlx_save(const char *file, mlx_array a);
int mlx_load_reader(mlx_array *res, mlx_io_reader in_stream, mlx_stream s);
int mlx_save_writer(mlx_io_writer out_stream, mlx_array a);

// Named arrays and text metadata, in the safetensors format.
int mlx_load_safetensors(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1,
                         const char *file, mlx_stream s);
int mlx_save_safetensors(const char *file, mlx_map_string_to_array param,
                         mlx_map_string_to_string metadata);
int mlx_load_safetensors_reader(mlx_map_string_to_array *res_0, mlx_map_string_to_string *res_1,
                                mlx_io_reader in_stream, mlx_stream s);
int mlx_save_safetensors_writer(mlx_io_writer in_stream, mlx_map_string_to_array param,
                                mlx_map_string_to_string metadata);

// A Q4_0, Q4_1 or Q8_0 tensor "x.weight" loads in the affine mode, with groups of 32, beside
// "x.scales" and "x.biases". Other quantised tensors load as float16.
int mlx_load_gguf(mlx_io_gguf *gguf, const char *file, mlx_stream s);
int mlx_save_gguf(const char *file, mlx_io_gguf gguf);

#ifdef __cplusplus
}
#endif

#endif
