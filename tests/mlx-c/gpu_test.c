// Devices and streams where there is a GPU, with WEFT_DEVICE=vulkan.
#include "support.h"

enum { SKIPPED = 77 };

MLX_TEST(the_gpu_is_counted_and_is_the_default_device) {
  mlx_device *device = EMPTY(mlx_device);
  int count = 0;
  bool available = false, has_cuda = true;
  OK(mlx_get_default_device(device) || mlx_device_count(&count, MLX_GPU));
  OK(mlx_device_is_available(&available, *device) || mlx_cuda_is_available(&has_cuda));
  assert_true(count >= 1 && available && !has_cuda);
  TEXT_IS(mlx_device_tostring, *device, "Device(gpu, 0)");

  mlx_device_info info = mlx_device_info_new();
  const char *architecture;
  OK(mlx_device_info_get(&info, *device) ||
     mlx_device_info_get_string(&architecture, info, "architecture"));
  assert_string_equal(architecture, "vulkan");
  OK(mlx_device_info_free(info));
}

// The memory that is counted is the GPU's, which tells where an op has run.
static size_t peak_after(mlx_array a) {
  size_t peak = 0;
  OK(mlx_array_eval(a) || mlx_get_peak_memory(&peak));
  return peak;
}

MLX_TEST(each_op_runs_on_its_stream_and_the_host_reads_any_view) {
  mlx_stream gpu = KEEP(mlx_stream, mlx_default_gpu_stream_new());
  mlx_array x = counting(2, 3);
  assert_int_equal(peak_after(x), 0);
  mlx_array squares = GET(mlx_array, mlx_square, x, gpu);
  assert_true(peak_after(squares) >= mlx_array_nbytes(squares));

  mlx_array last = GET(mlx_array, mlx_slice, squares, LIST(0, 2), LIST(2, 3), LIST(1, 1), gpu);
  const float *data = mlx_array_data_float32(last);
  assert_true(data[0] == 4 && data[mlx_array_strides(last)[0]] == 25);
  HOLDS(RUN(mlx_add, squares, x), 0, 2, 6, 12, 20, 30);
}

int main(void) {
  if (!wf_device_count(WF_VULKAN)) return SKIPPED;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_gpu_is_counted_and_is_the_default_device),
      cmocka_unit_test(each_op_runs_on_its_stream_and_the_host_reads_any_view),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
