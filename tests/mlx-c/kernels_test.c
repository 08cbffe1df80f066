// Custom kernels, in Metal's language and in CUDA.
#include "support.h"

#define NAMES(name) KEEP(mlx_vector_string, mlx_vector_string_new_value(name))

#define CONFIGURE(kernel, config)                                                \
  do {                                                                           \
    OK(kernel##_config_add_output_arg(config, LIST(2, 2), MLX_FLOAT16));         \
    OK(kernel##_config_add_template_arg_bool(config, "NEGATE", true));           \
    OK(kernel##_config_add_template_arg_int(config, "N", 3));                    \
    OK(kernel##_config_add_template_arg_dtype(config, "T", MLX_FLOAT16));        \
    OK(kernel##_config_set_grid(config, 3, 1, 1));                               \
    OK(kernel##_config_set_thread_group(config, 2, 1, 1));                       \
    OK(kernel##_config_set_init_value(config, 7));                               \
    OK(kernel##_config_set_verbose(config, false));                              \
    FAILS(kernel##_config_set_grid(config, -1, 1, 1), "negative");               \
    FAILS(kernel##_config_set_verbose((kernel##_config){0}, true), "non-empty"); \
  } while (0)

MLX_TEST(a_metal_kernel_runs_on_the_cpu) {
  mlx_fast_metal_kernel_config config = mlx_fast_metal_kernel_config_new();
  CONFIGURE(mlx_fast_metal_kernel, config);
  mlx_fast_metal_kernel kernel = mlx_fast_metal_kernel_new(
      "scale", NAMES("x"), NAMES("y"),
      "uint i = thread_position_in_grid.x; y[i] = T(factor(NEGATE) * N * x[i]);",
      "int factor(bool negate) { return negate ? -1 : 1; }", true, false);
  mlx_vector_array *outputs = EMPTY(mlx_vector_array),
                   x = VECTOR(RUN(mlx_transpose, counting(2, 2)));
  OK(mlx_fast_metal_kernel_apply(outputs, kernel, x, config, cpu));
  FAILS(mlx_fast_metal_kernel_apply(outputs, kernel, VECTOR(ROW(1), ROW(2)), config, cpu),
        "it has 1 input, but is given 2");
  OK(mlx_fast_metal_kernel_config_set_grid(config, 0, 1, 1));
  FAILS(mlx_fast_metal_kernel_apply(outputs, kernel, x, config, cpu), "no threads");
  mlx_fast_metal_kernel_free(kernel);
  mlx_fast_metal_kernel_config_free(config);
  assert_int_equal(mlx_array_dtype(item(*outputs, 0)), MLX_FLOAT16);
  HOLDS(item(*outputs, 0), 0, -6, -3, 7);
  assert_null(mlx_fast_metal_kernel_new("k", NAMES("x"), NAMES("x"), "", "", true, false).ctx);
  REPORTED("two buffers are called x");
}

MLX_TEST(a_cuda_kernel_needs_a_cuda_device) {
  mlx_fast_cuda_kernel_config config = mlx_fast_cuda_kernel_config_new();
  CONFIGURE(mlx_fast_cuda_kernel, config);
  mlx_fast_cuda_kernel kernel =
      mlx_fast_cuda_kernel_new("copy", NAMES("x"), NAMES("y"), "y[0] = x[0];", "", true, 0);
  FAILS(mlx_fast_cuda_kernel_apply(EMPTY(mlx_vector_array), kernel, VECTOR(ROW(1)), config, cpu),
        "only on a CUDA device");
  mlx_fast_cuda_kernel_free(kernel);
  mlx_fast_cuda_kernel_config_free(config);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_metal_kernel_runs_on_the_cpu),
                                     cmocka_unit_test(a_cuda_kernel_needs_a_cuda_device)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
