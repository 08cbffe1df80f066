// Users' own kernels, and Metal. Neither can run, so a launch's settings are only checked.
#include "values.h"

static wf_status no_metal(void) { return mlxc_refuse("there is no Metal back end in Weft"); }

static wf_status no_cuda_kernels(void) {
  return mlxc_refuse("Weft cannot run custom CUDA kernels");
}

// Takes the arguments that a function has no use for.
static void ignore(int first, ...) { (void)first; }

static wf_status check_output(const void *config, const int *shape, size_t rank, mlx_dtype dtype) {
  return config ? wf_check(wf_zeros(mlxc_ints(shape, rank), DTYPE(dtype))) : mlxc_refused();
}

static wf_status check_template(const void *config, const char *name) {
  return config && GIVEN(name) ? WF_OK : mlxc_refused();
}

static wf_status check_lengths(const void *config, int x, int y, int z) {
  if (config && (x < 0 || y < 0 || z < 0)) mlxc_refuse("(%d,%d,%d) has a negative length", x, y, z);
  return mlxc_refused();
}

#define CUDA(config) OPEN(mlx_fast_cuda_kernel_config, config)
#define METAL(config) OPEN(mlx_fast_metal_kernel_config, config)

mlx_fast_cuda_kernel_config mlx_fast_cuda_kernel_config_new(void) {
  return MAKE(mlx_fast_cuda_kernel_config, mlxc_new(sizeof(mlxc_object), NULL));
}

void mlx_fast_cuda_kernel_config_free(mlx_fast_cuda_kernel_config cls) { mlxc_free(cls.ctx); }

int mlx_fast_cuda_kernel_config_add_output_arg(mlx_fast_cuda_kernel_config cls, const int *shape,
                                               size_t size, mlx_dtype dtype) {
  return CALL(check_output(CUDA(cls), shape, size, dtype));
}

int mlx_fast_cuda_kernel_config_add_template_arg_bool(mlx_fast_cuda_kernel_config cls,
                                                      const char *name, bool value) {
  return CALL((ignore(0, value), check_template(CUDA(cls), name)));
}

int mlx_fast_cuda_kernel_config_add_template_arg_int(mlx_fast_cuda_kernel_config cls,
                                                     const char *name, int value) {
  return CALL((ignore(0, value), check_template(CUDA(cls), name)));
}

int mlx_fast_cuda_kernel_config_add_template_arg_dtype(mlx_fast_cuda_kernel_config cls,
                                                       const char *name, mlx_dtype dtype) {
  return CALL((DTYPE(dtype), check_template(CUDA(cls), name)));
}

int mlx_fast_cuda_kernel_config_set_grid(mlx_fast_cuda_kernel_config cls, int grid1, int grid2,
                                         int grid3) {
  return CALL(check_lengths(CUDA(cls), grid1, grid2, grid3));
}

int mlx_fast_cuda_kernel_config_set_thread_group(mlx_fast_cuda_kernel_config cls, int thread1,
                                                 int thread2, int thread3) {
  return CALL(check_lengths(CUDA(cls), thread1, thread2, thread3));
}

int mlx_fast_cuda_kernel_config_set_init_value(mlx_fast_cuda_kernel_config cls, float value) {
  return CALL((ignore(0, value, CUDA(cls)), WF_OK));
}

int mlx_fast_cuda_kernel_config_set_verbose(mlx_fast_cuda_kernel_config cls, bool verbose) {
  return CALL((ignore(0, verbose, CUDA(cls)), WF_OK));
}

mlx_fast_cuda_kernel mlx_fast_cuda_kernel_new(const char *name, mlx_vector_string input_names,
                                              mlx_vector_string output_names, const char *source,
                                              const char *header, bool ensure_row_contiguous,
                                              int shared_memory) {
  ignore(0, name, input_names, output_names, source, header, ensure_row_contiguous, shared_memory);
  CALL(no_cuda_kernels());
  return (mlx_fast_cuda_kernel){0};
}

void mlx_fast_cuda_kernel_free(mlx_fast_cuda_kernel cls) { mlxc_free(cls.ctx); }

int mlx_fast_cuda_kernel_apply(mlx_vector_array *outputs, mlx_fast_cuda_kernel cls,
                               mlx_vector_array inputs, mlx_fast_cuda_kernel_config config,
                               mlx_stream stream) {
  return CALL((ignore(0, outputs, cls, inputs, config, stream), no_cuda_kernels()));
}

mlx_fast_metal_kernel_config mlx_fast_metal_kernel_config_new(void) {
  return MAKE(mlx_fast_metal_kernel_config, mlxc_new(sizeof(mlxc_object), NULL));
}

void mlx_fast_metal_kernel_config_free(mlx_fast_metal_kernel_config cls) { mlxc_free(cls.ctx); }

int mlx_fast_metal_kernel_config_add_output_arg(mlx_fast_metal_kernel_config cls, const int *shape,
                                                size_t size, mlx_dtype dtype) {
  return CALL(check_output(METAL(cls), shape, size, dtype));
}

int mlx_fast_metal_kernel_config_add_template_arg_bool(mlx_fast_metal_kernel_config cls,
                                                       const char *name, bool value) {
  return CALL((ignore(0, value), check_template(METAL(cls), name)));
}

int mlx_fast_metal_kernel_config_add_template_arg_int(mlx_fast_metal_kernel_config cls,
                                                      const char *name, int value) {
  return CALL((ignore(0, value), check_template(METAL(cls), name)));
}

int mlx_fast_metal_kernel_config_add_template_arg_dtype(mlx_fast_metal_kernel_config cls,
                                                        const char *name, mlx_dtype dtype) {
  return CALL((DTYPE(dtype), check_template(METAL(cls), name)));
}

int mlx_fast_metal_kernel_config_set_grid(mlx_fast_metal_kernel_config cls, int grid1, int grid2,
                                          int grid3) {
  return CALL(check_lengths(METAL(cls), grid1, grid2, grid3));
}

int mlx_fast_metal_kernel_config_set_thread_group(mlx_fast_metal_kernel_config cls, int thread1,
                                                  int thread2, int thread3) {
  return CALL(check_lengths(METAL(cls), thread1, thread2, thread3));
}

int mlx_fast_metal_kernel_config_set_init_value(mlx_fast_metal_kernel_config cls, float value) {
  return CALL((ignore(0, value, METAL(cls)), WF_OK));
}

int mlx_fast_metal_kernel_config_set_verbose(mlx_fast_metal_kernel_config cls, bool verbose) {
  return CALL((ignore(0, verbose, METAL(cls)), WF_OK));
}

mlx_fast_metal_kernel mlx_fast_metal_kernel_new(const char *name, mlx_vector_string input_names,
                                                mlx_vector_string output_names, const char *source,
                                                const char *header, bool ensure_row_contiguous,
                                                bool atomic_outputs) {
  ignore(0, name, input_names, output_names, source, header, ensure_row_contiguous, atomic_outputs);
  CALL(no_metal());
  return (mlx_fast_metal_kernel){0};
}

void mlx_fast_metal_kernel_free(mlx_fast_metal_kernel cls) { mlxc_free(cls.ctx); }

int mlx_fast_metal_kernel_apply(mlx_vector_array *outputs, mlx_fast_metal_kernel cls,
                                mlx_vector_array inputs, mlx_fast_metal_kernel_config config,
                                mlx_stream stream) {
  return CALL((ignore(0, outputs, cls, inputs, config, stream), no_metal()));
}

int mlx_metal_is_available(bool *res) { return CALL(PUT(res, false)); }

int mlx_metal_get_metallib_path(mlx_string *res) { return CALL((ignore(0, res), no_metal())); }

int mlx_metal_set_metallib_path(const char *path) { return CALL((ignore(0, path), no_metal())); }

int mlx_metal_start_capture(const char *path) { return CALL((ignore(0, path), no_metal())); }

int mlx_metal_stop_capture(void) { return CALL(no_metal()); }
