// libmlxc's handles, transforms and files survive the failure of any allocation.

#include <mlx/c/mlx.h>

#include "faults/trials.h"
#include "unit/scratch.h"

static wf_status first_failure;
static mlx_stream stream;

static void take_note(const char *message, void *data) {
  (void)data;
  if (!first_failure)
    first_failure = strstr(message, "out of memory") ? WF_MEMORY_ERROR : WF_VALUE_ERROR;
}

static int square(mlx_array *output, mlx_array input) { return mlx_square(output, input, stream); }

static int pass_on(mlx_vector_array *gradients, mlx_vector_array inputs,
                   mlx_vector_array cotangents, mlx_vector_array outputs) {
  (void)inputs, (void)outputs;
  return mlx_vector_array_set(gradients, cotangents);
}

// Like many clients, these go on after a failure, with empty handles.
static void transform(mlx_vector_array x) {
  mlx_closure function = mlx_closure_new_unary(square);
  mlx_closure_custom rule = mlx_closure_custom_new_func(pass_on);
  mlx_closure_value_and_grad both = mlx_closure_value_and_grad_new();
  mlx_vector_array first = {0}, second = {0};
  const int zero[] = {0};
  mlx_custom_vjp(&function, function, rule);
  mlx_compile(&function, function, false);
  mlx_closure_apply(&first, function, x);
  mlx_jvp(&first, &second, function, x, x);
  mlx_vjp(&first, &second, function, x, x);
  mlx_value_and_grad(&both, function, zero, 1);
  mlx_closure_value_and_grad_apply(&first, &second, both, x);
  mlx_detail_vmap_trace(&first, &second, function, x, zero, 1);
  mlx_detail_vmap_replace(&first, x, first, second, zero, 1, zero, 1);
  mlx_vector_array_free(first);
  mlx_vector_array_free(second);
  mlx_closure_value_and_grad_free(both);
  mlx_closure_custom_free(rule);
  mlx_closure_free(function);
}

// Each file costs a flush to disk, so none is written after a failure.
static void export_and_import(mlx_vector_array x) {
  mlx_closure function = mlx_closure_new_unary(square);
  if (!first_failure) mlx_export_function("function", function, x, false);
  mlx_imported_function loaded = mlx_imported_function_new("function");
  mlx_imported_function_apply(&x, loaded, x);
  mlx_imported_function_free(loaded);
  mlx_closure_free(function);
}

static void save_and_load(mlx_array *x) {
  mlx_map_string_to_array arrays = mlx_map_string_to_array_new();
  mlx_map_string_to_string metadata = mlx_map_string_to_string_new();
  mlx_map_string_to_array_insert(arrays, "x", *x);
  mlx_map_string_to_string_insert(metadata, "format", "mlx");
  if (!first_failure) mlx_save_safetensors("model", arrays, metadata);
  if (!first_failure) mlx_load_safetensors(&arrays, &metadata, "model.safetensors", stream);
  mlx_map_string_to_array_get(x, arrays, "x");
  mlx_map_string_to_array_free(arrays);
  mlx_map_string_to_string_free(metadata);
}

static void count_call(void *counter) { ++*(int *)counter; }

// A reader's descriptor is freed once, whether or not a handle could be made for it.
static void use_other_handles(mlx_array x) {
  int freed = 0;
  mlx_io_reader_free(mlx_io_reader_new(&freed, (mlx_io_vtable){.free = count_call}));
  assert_int_equal(freed, 1);
  assert_true(mlx_array_shape(x) || first_failure);
  mlx_device device = mlx_device_new_type(MLX_CPU, 0);
  mlx_stream_thread_local token = mlx_stream_thread_local_new(device);
  mlx_synchronize_thread_local(token);
  mlx_stream_thread_local_free(token);
  mlx_device_free(device);
}

static wf_status work(void) {
  first_failure = WF_OK;
  stream = mlx_default_cpu_stream_new();
  mlx_array x = mlx_array_new_data((float[]){3}, (int[]){1}, 1, MLX_FLOAT32);
  mlx_vector_array inputs = mlx_vector_array_new_value(x);
  transform(inputs);
  mlx_split(&inputs, x, 1, 0, stream);
  mlx_concatenate(&x, inputs, stream);
  float value = 0;
  mlx_array_item_float32(&value, x);
  export_and_import(inputs);
  save_and_load(&x);
  use_other_handles(x);
  mlx_vector_array_free(inputs);
  mlx_array_free(x);
  mlx_stream_free(stream);
  return first_failure || value == 3 ? first_failure : WF_VALUE_ERROR;
}

TEST(any_allocation_of_libmlxc_may_fail) {
  mlx_set_error_handler(take_note, NULL, NULL);
  assert_true(fail_each_allocation_of(work) > 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_allocation_of_libmlxc_may_fail),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
