// Users' own kernels, in Metal's language and in CUDA.
#include "values.h"

// The settings of a launch. It owns the names of its arguments.
typedef struct settings {
  mlxc_object base;
  wf_launch_options options;
  wf_kernel_output outputs[WF_MAX_KERNEL_OUTPUTS];
  int64_t shapes[WF_MAX_KERNEL_OUTPUTS][WF_MAX_NDIM], grid[3], group[3];
  wf_template arguments[WF_MAX_TEMPLATE_ARGUMENTS];
  mlxc_string *names[WF_MAX_TEMPLATE_ARGUMENTS];
} settings;

typedef struct kernel {
  mlxc_object base;
  wf_kernel *kernel;
} kernel;

static void destroy_config(void *object) {
  settings *launch = object;
  for (size_t i = 0; i < launch->options.arguments.count; i++) mlxc_release(launch->names[i]);
}

static settings *new_config(void) {
  settings *made = mlxc_new(sizeof *made, destroy_config);
  if (!made) return NULL;
  made->options = (wf_launch_options){.size = sizeof made->options,
                                      .outputs = {made->outputs, 0},
                                      .grid = {made->grid, 3},
                                      .threadgroup = {made->group, 3},
                                      .arguments = {made->arguments, 0}};
  return made;
}

static wf_status add_output(settings *launch, const int *lengths, size_t rank, mlx_dtype given) {
  wf_ints shape = mlxc_ints(lengths, rank);
  wf_dtype dtype = DTYPE(given);
  if (mlxc_refused()) return mlxc_refused();
  if (wf_check(wf_zeros(shape, dtype))) return wf_last_status();
  size_t at = launch->options.outputs.count;
  if (at == WF_MAX_KERNEL_OUTPUTS) return mlxc_refuse("a kernel has at most %zu outputs", at);
  for (size_t axis = 0; axis < rank; axis++) launch->shapes[at][axis] = shape.items[axis];
  launch->outputs[launch->options.outputs.count++] =
      (wf_kernel_output){{launch->shapes[at], rank}, dtype};
  return WF_OK;
}

static wf_status add_argument(settings *launch, const char *name, wf_template_kind kind,
                              int64_t value) {
  mlxc_string *kept = STRING(name);
  if (!kept || mlxc_refused()) return mlxc_refused();
  size_t at = launch->options.arguments.count;
  if (at == WF_MAX_TEMPLATE_ARGUMENTS)
    return mlxc_refuse("a kernel has at most %zu template arguments", at);
  launch->names[at] = mlxc_retain(kept);
  launch->arguments[launch->options.arguments.count++] = (wf_template){kept->text, kind, value};
  return WF_OK;
}

static wf_status set_lengths(settings *launch, bool of_grid, int x, int y, int z) {
  if (!launch) return mlxc_refused();
  if (x < 0 || y < 0 || z < 0) return mlxc_refuse("(%d,%d,%d) has a negative length", x, y, z);
  memcpy(of_grid ? launch->grid : launch->group, (int64_t[]){x, y, z}, sizeof launch->grid);
  return WF_OK;
}

static wf_status set_init_value(settings *launch, float value) {
  if (launch) launch->options.init_value = WF_FLOAT(value);
  return mlxc_refused();
}

static wf_status set_verbose(settings *launch, bool verbose) {
  if (launch) launch->options.verbose = verbose;
  return mlxc_refused();
}

static wf_kernel_buffers buffers_named(mlx_vector_string names) {
  size_t count = 0;
  const char **texts = mlxc_texts_in(names, &count);
  wf_kernel_buffer *buffers = mlxc_scratch(count, sizeof *buffers);
  for (size_t i = 0; buffers && i < count; i++) buffers[i].name = texts[i];
  return (wf_kernel_buffers){buffers, count};
}

static void destroy_kernel(void *object) { wf_kernel_free(((kernel *)object)->kernel); }

static kernel *new_kernel(const char *name, mlx_vector_string input_names,
                          mlx_vector_string output_names, const char *source,
                          wf_kernel_options options) {
  options.size = sizeof options;
  options.inputs = buffers_named(input_names);
  options.outputs = buffers_named(output_names);
  kernel *made = mlxc_new(sizeof *made, destroy_kernel);
  if (!made || mlxc_refused()) return NULL;
  made->kernel = (wf_kernel_new)(name, source, &options);
  if (made->kernel) return made;
  mlxc_refuse_latest();
  return NULL;
}

static wf_status apply(mlx_vector_array *res, const kernel *made, mlx_vector_array inputs,
                       const settings *launch) {
  mlxc_arrays given = mlxc_arrays_in(inputs);
  if (mlxc_refused()) return mlxc_refused();
  wf_array outputs[WF_MAX_KERNEL_OUTPUTS];
  size_t count = launch->options.outputs.count;
  wf_status status =
      (wf_kernel_call)(made->kernel, given.items, given.count, outputs, count, &launch->options);
  return status ? status : mlxc_give_arrays(res, (mlxc_arrays){outputs, count});
}

#define CUDA(config) OPEN(mlx_fast_cuda_kernel_config, config)
#define METAL(config) OPEN(mlx_fast_metal_kernel_config, config)

mlx_fast_cuda_kernel_config mlx_fast_cuda_kernel_config_new(void) {
  return MAKE(mlx_fast_cuda_kernel_config, new_config());
}

void mlx_fast_cuda_kernel_config_free(mlx_fast_cuda_kernel_config cls) { mlxc_free(cls.ctx); }

int mlx_fast_cuda_kernel_config_add_output_arg(mlx_fast_cuda_kernel_config cls, const int *shape,
                                               size_t size, mlx_dtype dtype) {
  return CALL(add_output(CUDA(cls), shape, size, dtype));
}

int mlx_fast_cuda_kernel_config_add_template_arg_bool(mlx_fast_cuda_kernel_config cls,
                                                      const char *name, bool value) {
  return CALL(add_argument(CUDA(cls), name, WF_TEMPLATE_BOOL, value));
}

int mlx_fast_cuda_kernel_config_add_template_arg_int(mlx_fast_cuda_kernel_config cls,
                                                     const char *name, int value) {
  return CALL(add_argument(CUDA(cls), name, WF_TEMPLATE_INT, value));
}

int mlx_fast_cuda_kernel_config_add_template_arg_dtype(mlx_fast_cuda_kernel_config cls,
                                                       const char *name, mlx_dtype dtype) {
  return CALL(add_argument(CUDA(cls), name, WF_TEMPLATE_DTYPE, DTYPE(dtype)));
}

int mlx_fast_cuda_kernel_config_set_grid(mlx_fast_cuda_kernel_config cls, int grid1, int grid2,
                                         int grid3) {
  return CALL(set_lengths(CUDA(cls), true, grid1, grid2, grid3));
}

int mlx_fast_cuda_kernel_config_set_thread_group(mlx_fast_cuda_kernel_config cls, int thread1,
                                                 int thread2, int thread3) {
  return CALL(set_lengths(CUDA(cls), false, thread1, thread2, thread3));
}

int mlx_fast_cuda_kernel_config_set_init_value(mlx_fast_cuda_kernel_config cls, float value) {
  return CALL(set_init_value(CUDA(cls), value));
}

int mlx_fast_cuda_kernel_config_set_verbose(mlx_fast_cuda_kernel_config cls, bool verbose) {
  return CALL(set_verbose(CUDA(cls), verbose));
}

mlx_fast_cuda_kernel mlx_fast_cuda_kernel_new(const char *name, mlx_vector_string input_names,
                                              mlx_vector_string output_names, const char *source,
                                              const char *header, bool ensure_row_contiguous,
                                              int shared_memory) {
  wf_kernel_options options = {.strided = !ensure_row_contiguous,
                               .header = header,
                               .language = WF_LANGUAGE_CUDA,
                               .shared_memory = shared_memory};
  return MAKE(mlx_fast_cuda_kernel, new_kernel(name, input_names, output_names, source, options));
}

void mlx_fast_cuda_kernel_free(mlx_fast_cuda_kernel cls) { mlxc_free(cls.ctx); }

int mlx_fast_cuda_kernel_apply(mlx_vector_array *outputs, mlx_fast_cuda_kernel cls,
                               mlx_vector_array inputs, mlx_fast_cuda_kernel_config config,
                               mlx_stream stream) {
  return CALL_ON(stream, apply(outputs, OPEN(mlx_fast_cuda_kernel, cls), inputs, CUDA(config)));
}

mlx_fast_metal_kernel_config mlx_fast_metal_kernel_config_new(void) {
  return MAKE(mlx_fast_metal_kernel_config, new_config());
}

void mlx_fast_metal_kernel_config_free(mlx_fast_metal_kernel_config cls) { mlxc_free(cls.ctx); }

int mlx_fast_metal_kernel_config_add_output_arg(mlx_fast_metal_kernel_config cls, const int *shape,
                                                size_t size, mlx_dtype dtype) {
  return CALL(add_output(METAL(cls), shape, size, dtype));
}

int mlx_fast_metal_kernel_config_add_template_arg_bool(mlx_fast_metal_kernel_config cls,
                                                       const char *name, bool value) {
  return CALL(add_argument(METAL(cls), name, WF_TEMPLATE_BOOL, value));
}

int mlx_fast_metal_kernel_config_add_template_arg_int(mlx_fast_metal_kernel_config cls,
                                                      const char *name, int value) {
  return CALL(add_argument(METAL(cls), name, WF_TEMPLATE_INT, value));
}

int mlx_fast_metal_kernel_config_add_template_arg_dtype(mlx_fast_metal_kernel_config cls,
                                                        const char *name, mlx_dtype dtype) {
  return CALL(add_argument(METAL(cls), name, WF_TEMPLATE_DTYPE, DTYPE(dtype)));
}

int mlx_fast_metal_kernel_config_set_grid(mlx_fast_metal_kernel_config cls, int grid1, int grid2,
                                          int grid3) {
  return CALL(set_lengths(METAL(cls), true, grid1, grid2, grid3));
}

int mlx_fast_metal_kernel_config_set_thread_group(mlx_fast_metal_kernel_config cls, int thread1,
                                                  int thread2, int thread3) {
  return CALL(set_lengths(METAL(cls), false, thread1, thread2, thread3));
}

int mlx_fast_metal_kernel_config_set_init_value(mlx_fast_metal_kernel_config cls, float value) {
  return CALL(set_init_value(METAL(cls), value));
}

int mlx_fast_metal_kernel_config_set_verbose(mlx_fast_metal_kernel_config cls, bool verbose) {
  return CALL(set_verbose(METAL(cls), verbose));
}

mlx_fast_metal_kernel mlx_fast_metal_kernel_new(const char *name, mlx_vector_string input_names,
                                                mlx_vector_string output_names, const char *source,
                                                const char *header, bool ensure_row_contiguous,
                                                bool atomic_outputs) {
  wf_kernel_options options = {
      .strided = !ensure_row_contiguous, .header = header, .atomic_outputs = atomic_outputs};
  return MAKE(mlx_fast_metal_kernel, new_kernel(name, input_names, output_names, source, options));
}

void mlx_fast_metal_kernel_free(mlx_fast_metal_kernel cls) { mlxc_free(cls.ctx); }

int mlx_fast_metal_kernel_apply(mlx_vector_array *outputs, mlx_fast_metal_kernel cls,
                                mlx_vector_array inputs, mlx_fast_metal_kernel_config config,
                                mlx_stream stream) {
  return CALL_ON(stream, apply(outputs, OPEN(mlx_fast_metal_kernel, cls), inputs, METAL(config)));
}
