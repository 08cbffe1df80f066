// What the host asks of a GPU, on the null driver, which gives each launch a millisecond.
#include "null_driver.h"

#include <stdlib.h>

#include "backend/cuda/dnn_library.h"
#include "backend/cuda/driver.h"
#include "null_blas.h"
#include "testing.h"

// Three steps, of which the sum of many terms takes two launches.
static void run_plan(void) {
  static const float zeros[1 << 20];
  WF_SCOPE;
  wf_array x = wf_from_data(zeros, 1 << 20, WF_FLOAT32, WF_SHAPE(1 << 20));
  evaluated(wf_softmax(wf_add(FLOATS(1, 2), wf_sum(x))));
}

TEST(a_profile_times_each_step_and_leaves_the_graph_for_later) {
  run_plan();
  int each_run = null_driver_launches;
  run_plan();
  assert_int_equal(null_driver_launches, each_run);

  assert_ok(wf_start_profile());
  run_plan();
  wf_stop_profile();
  assert_int_equal(null_driver_launches, 2 * each_run);
  double milliseconds = 0;
  for (size_t i = 0; i < wf_profile_entry_count(); i++) {
    wf_profile_entry entry = {.size = sizeof entry};
    assert_ok(wf_get_profile_entry(i, &entry));
    if (entry.kind != WF_PROFILE_KERNEL) continue;
    assert_int_equal(lround(entry.seconds * 1e3), strstr(entry.name, "reduce") ? 2 : 1);
    milliseconds += entry.seconds * 1e3;
  }
  assert_int_equal(lround(milliseconds), each_run);

  run_plan();
  assert_int_equal(null_driver_launches, 2 * each_run);
}

// Half of all safetensors files leave their weights so. The tiled kernel would take two launches.
TEST(weights_that_are_unaligned_on_the_host_get_the_fast_product) {
  static const _Alignas(16) float file[2 + 64 * 1024];
  wf_array w = wf_wrap_data(file + 2, 64 * 1024, WF_FLOAT32, WF_SHAPE(64, 1024), NULL, NULL);
  wf_array x = wf_from_data(file, 1024, WF_FLOAT32, WF_SHAPE(1, 1024));
  int before = null_driver_launches;
  evaluated(wf_matmul(x, wf_transpose(w)));
  assert_int_equal(null_driver_launches - before, 1);
}

static void assert_matrix(null_blas_matrix matrix, int64_t rows, int64_t columns) {
  assert_int_equal(matrix.rows, rows);
  assert_int_equal(matrix.columns, columns);
  assert_int_equal(matrix.leading, rows);
}

// Multiplies by (256, 512) weights, or a batch of them, and returns what cuBLASLt was given.
static null_blas_call multiply_quantized(wf_ints x_shape, wf_ints w_shape, bool no_transpose) {
  WF_SCOPE;
  wf_array x = evaluated(wf_random_normal(x_shape));
  wf_quantized w = wf_quantize(wf_random_normal(w_shape), .mode = WF_QUANT_Q8_0);
  evaluated(w.data);
  setenv("WEFT_CUDA_DEQUANTIZE", "all", true);
  null_blas_last_call = (null_blas_call){0};
  evaluated(wf_quantized_matmul(x, w, .no_transpose = no_transpose));
  unsetenv("WEFT_CUDA_DEQUANTIZE");
  return null_blas_last_call;
}

// A thread decodes 8 weights, a group has 256 threads, and cuBLASLt's scratch follows the weights.
static void assert_decoded(null_blas_call call, int64_t matrix_count) {
  int64_t count = matrix_count * 256 * 512;
  assert_matrix(call.a, 512, 256);
  assert_int_equal(null_driver_groups, count / 8 / 256);
  assert_int_equal(call.scratch - call.a.address, count * (int64_t)sizeof(float));
  assert_int_equal(call.scratch_bytes, NULL_BLAS_SCRATCH_BYTES);
}

TEST(a_quantised_product_decodes_each_weight_once_for_cublaslt) {
  null_blas_call call = multiply_quantized(WF_SHAPE(29, 512), WF_SHAPE(256, 512), false);
  assert_decoded(call, 1);
  assert_matrix(call.b, 512, 29);
  assert_matrix(call.result, 256, 29);

  call = multiply_quantized(WF_SHAPE(29, 256), WF_SHAPE(256, 512), true);
  assert_decoded(call, 1);
  assert_matrix(call.b, 256, 29);
  assert_matrix(call.result, 512, 29);

  call = multiply_quantized(WF_SHAPE(3, 29, 512), WF_SHAPE(3, 256, 512), false);
  assert_decoded(call, 3);
  assert_matrix(call.b, 512, 29);
  assert_matrix(call.result, 256, 29);
}

TEST(a_quantised_product_of_few_rows_decodes_no_weights) {
  assert_null(multiply_quantized(WF_SHAPE(1, 512), WF_SHAPE(256, 512), false).a.address);
}

// A real one would abort the process when it failed to open that file.
TEST(a_cudnn_for_another_cuda_is_refused_without_its_libraries) {
  if (wf_cuda_load_toolkit_file("libcublasLt.so.12") == WF_OK) skip();
  assert_fails(wf_dnn_find_library(), WF_DEVICE_ERROR, "CUDA 12, whose libcublasLt.so.12");
}

int main(void) {
  if (wf_set_default_device((wf_device){WF_CUDA, 0}) != WF_OK) return 77;  // there is no NVRTC
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cudnn_for_another_cuda_is_refused_without_its_libraries),
      cmocka_unit_test(a_profile_times_each_step_and_leaves_the_graph_for_later),
      cmocka_unit_test(weights_that_are_unaligned_on_the_host_get_the_fast_product),
      cmocka_unit_test(a_quantised_product_decodes_each_weight_once_for_cublaslt),
      cmocka_unit_test(a_quantised_product_of_few_rows_decodes_no_weights)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
