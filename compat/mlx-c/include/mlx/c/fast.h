// The layers of neural networks as single ops, and users' own kernels.
#ifndef MLX_FAST_H
#define MLX_FAST_H

#include "mlx/c/config.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

int mlx_fast_cross_entropy(mlx_array *res, mlx_array logits, mlx_array targets, mlx_stream s);

// Normalising along the last axis. `weight` and `bias` may be empty.
int mlx_fast_layer_norm(mlx_array *res, mlx_array x, mlx_array weight, mlx_array bias, float eps,
                        mlx_stream s);
int mlx_fast_rms_norm(mlx_array *res, mlx_array x, mlx_array weight, float eps, mlx_stream s);

// Rotary position embedding, with either a `base` or `freqs`.
int mlx_fast_rope(mlx_array *res, mlx_array x, int dims, bool traditional, mlx_optional_float base,
                  float scale, int offset, mlx_array freqs, mlx_stream s);
int mlx_fast_rope_dynamic(mlx_array *res, mlx_array x, int dims, bool traditional,
                          mlx_optional_float base, float scale, mlx_array offset, mlx_array freqs,
                          mlx_stream s);

// `mask_mode` is "", "causal" or "array". `mask_arr` and `sinks` may be empty.
#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_OLLAMA_2026_08
int mlx_fast_scaled_dot_product_attention(mlx_array *res, mlx_array queries, mlx_array keys,
                                          mlx_array values, float scale, const char *mask_mode,
                                          mlx_array mask_arr, mlx_array sinks, bool force_fused,
                                          mlx_stream s);
#else
int mlx_fast_scaled_dot_product_attention(mlx_array *res, mlx_array queries, mlx_array keys,
                                          mlx_array values, float scale, const char *mask_mode,
                                          mlx_array mask_arr, mlx_array sinks, mlx_stream s);
#endif

// How a kernel is launched, and the kernel. Applying one needs a stream on a CUDA device.
typedef struct mlx_fast_cuda_kernel_config_ {
  void *ctx;
} mlx_fast_cuda_kernel_config;

mlx_fast_cuda_kernel_config mlx_fast_cuda_kernel_config_new(void);
int mlx_fast_cuda_kernel_config_add_output_arg(mlx_fast_cuda_kernel_config cls, const int *shape,
                                               size_t size, mlx_dtype dtype);
int mlx_fast_cuda_kernel_config_add_template_arg_bool(mlx_fast_cuda_kernel_config cls,
                                                      const char *name, bool value);
int mlx_fast_cuda_kernel_config_add_template_arg_dtype(mlx_fast_cuda_kernel_config cls,
                                                       const char *name, mlx_dtype dtype);
int mlx_fast_cuda_kernel_config_add_template_arg_int(mlx_fast_cuda_kernel_config cls,
                                                     const char *name, int value);
void mlx_fast_cuda_kernel_config_free(mlx_fast_cuda_kernel_config cls);
int mlx_fast_cuda_kernel_config_set_grid(mlx_fast_cuda_kernel_config cls, int grid1, int grid2,
                                         int grid3);
int mlx_fast_cuda_kernel_config_set_init_value(mlx_fast_cuda_kernel_config cls, float value);
int mlx_fast_cuda_kernel_config_set_thread_group(mlx_fast_cuda_kernel_config cls, int thread1,
                                                 int thread2, int thread3);
int mlx_fast_cuda_kernel_config_set_verbose(mlx_fast_cuda_kernel_config cls, bool verbose);

typedef struct mlx_fast_cuda_kernel_ {
  void *ctx;
} mlx_fast_cuda_kernel;

mlx_fast_cuda_kernel mlx_fast_cuda_kernel_new(const char *name, mlx_vector_string input_names,
                                              mlx_vector_string output_names, const char *source,
                                              const char *header, bool ensure_row_contiguous,
                                              int shared_memory);
int mlx_fast_cuda_kernel_apply(mlx_vector_array *outputs, mlx_fast_cuda_kernel cls,
                               mlx_vector_array inputs, mlx_fast_cuda_kernel_config config,
                               mlx_stream stream);
void mlx_fast_cuda_kernel_free(mlx_fast_cuda_kernel cls);

// The same in Metal's language, which runs on any stream.
typedef struct mlx_fast_metal_kernel_config_ {
  void *ctx;
} mlx_fast_metal_kernel_config;

mlx_fast_metal_kernel_config mlx_fast_metal_kernel_config_new(void);
int mlx_fast_metal_kernel_config_add_output_arg(mlx_fast_metal_kernel_config cls, const int *shape,
                                                size_t size, mlx_dtype dtype);
int mlx_fast_metal_kernel_config_add_template_arg_bool(mlx_fast_metal_kernel_config cls,
                                                       const char *name, bool value);
int mlx_fast_metal_kernel_config_add_template_arg_dtype(mlx_fast_metal_kernel_config cls,
                                                        const char *name, mlx_dtype dtype);
int mlx_fast_metal_kernel_config_add_template_arg_int(mlx_fast_metal_kernel_config cls,
                                                      const char *name, int value);
void mlx_fast_metal_kernel_config_free(mlx_fast_metal_kernel_config cls);
int mlx_fast_metal_kernel_config_set_grid(mlx_fast_metal_kernel_config cls, int grid1, int grid2,
                                          int grid3);
int mlx_fast_metal_kernel_config_set_init_value(mlx_fast_metal_kernel_config cls, float value);
int mlx_fast_metal_kernel_config_set_thread_group(mlx_fast_metal_kernel_config cls, int thread1,
                                                  int thread2, int thread3);
int mlx_fast_metal_kernel_config_set_verbose(mlx_fast_metal_kernel_config cls, bool verbose);

typedef struct mlx_fast_metal_kernel_ {
  void *ctx;
} mlx_fast_metal_kernel;

mlx_fast_metal_kernel mlx_fast_metal_kernel_new(const char *name, mlx_vector_string input_names,
                                                mlx_vector_string output_names, const char *source,
                                                const char *header, bool ensure_row_contiguous,
                                                bool atomic_outputs);
int mlx_fast_metal_kernel_apply(mlx_vector_array *outputs, mlx_fast_metal_kernel cls,
                                mlx_vector_array inputs, mlx_fast_metal_kernel_config config,
                                mlx_stream stream);
void mlx_fast_metal_kernel_free(mlx_fast_metal_kernel cls);

#ifdef __cplusplus
}
#endif

#endif
