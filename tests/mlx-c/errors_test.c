// Statuses, the error handler, and what is refused.
#include <limits.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

MLX_TEST(shape_errors_come_when_an_op_is_built_and_leave_the_result) {
  mlx_array result = ROW(1, 2);
  void *box = result.ctx;
  FAILS(mlx_matmul(&result, counting(2, 3), counting(4, 5), cpu), "(2,3) and (4,5)");
  assert_memory_equal(last_report, "[matmul] ", 9);
  assert_ptr_equal(result.ctx, box);
  HOLDS(result, 1, 2);

  mlx_array empty = mlx_array_new();
  FAILS(mlx_add(&empty, result, ROW(1, 2, 3), cpu), "[broadcast_shapes] ");
  FAILS(mlx_linalg_qr(&empty, &result, result, cpu), "[linalg::qr] ");
  assert_null(empty.ctx);
  HOLDS(result, 1, 2);
}

MLX_TEST(an_empty_handle_is_absent_only_where_that_is_allowed) {
  mlx_array x = ROW(-1, 5), *result = EMPTY(mlx_array);
  HOLDS(RUN(mlx_clip, x, mlx_array_empty, SCALAR(2)), -1, 2);
  FAILS(mlx_add(result, x, mlx_array_empty, cpu), "[add] expected a non-empty mlx_array");
  FAILS(mlx_add(result, x, x, mlx_stream_new()), "non-empty mlx_stream");
  FAILS(mlx_stack(result, (mlx_vector_array){0}, cpu), "non-empty mlx_vector_array");
  FAILS(mlx_array_set(result, mlx_array_empty), "non-empty mlx_array");
  FAILS(mlx_closure_apply(EMPTY(mlx_vector_array), mlx_closure_new(), VECTOR(x)), "mlx_closure");
  assert_null(result->ctx);
}

MLX_TEST(functions_that_return_a_value_fail_with_zero) {
  assert_int_equal(mlx_array_ndim(mlx_array_empty), 0);
  REPORTED("[array_ndim] ");
  assert_null(mlx_array_shape(mlx_array_empty));
  REPORTED("non-empty");
  assert_null(mlx_array_data_float32(mlx_array_empty));
  REPORTED("non-empty");
  assert_null(mlx_string_data(mlx_string_new()));
  REPORTED("non-empty mlx_string");
  assert_int_equal(mlx_array_dim(counting(2, 3), 2), 0);
  REPORTED("no axis 2");
  assert_null(mlx_array_new_data((float[]){1}, LIST(-1), MLX_FLOAT32).ctx);
  REPORTED("negative");
  assert_null(mlx_stream_new_device(mlx_device_new()).ctx);
  REPORTED("non-empty mlx_device");
}

MLX_TEST(arguments_that_make_no_sense_are_named) {
  mlx_array x = counting(2, 2), *result = EMPTY(mlx_array);
  FAILS(mlx_astype(result, x, (mlx_dtype)14, cpu), "14 is no dtype");
  FAILS(mlx_abs(NULL, x, cpu), "`res` is NULL");
  FAILS(mlx_reshape(result, x, NULL, 2, cpu), "is NULL");
  FAILS(mlx_pad_symmetric(result, x, 1, SCALAR(0), "wrap", cpu),
        "\"wrap\", but must be one of \"constant\"");
  FAILS(mlx_fft_fft(result, x, 0, 0, MLX_FFT_NORM_ORTHO, cpu), "`n` must be positive");
  FAILS(mlx_fft_fft(result, x, 2, 0, (mlx_fft_norm)3, cpu), "norm");
  FAILS(mlx_slice(result, x, LIST(0), LIST(1), LIST(1), cpu), "1 bounds do not fit shape (2,2)");
  FAILS(mlx_split(EMPTY(mlx_vector_array), x, INT_MAX, 0, cpu), "do not divide");
  FAILS(mlx_split(EMPTY(mlx_vector_array), x, INT_MAX, 7, cpu), "axis 7");
  FAILS(mlx_random_bits(result, LIST(2), 8, mlx_array_empty, cpu), "width is 8");
}

MLX_TEST(a_length_past_int_is_an_error) {
  mlx_array wide = RUN(mlx_broadcast_to, SCALAR(1), LIST(65536, 65536));
  assert_true(mlx_array_size(wide) == (size_t)1 << 32);
  FAILS(mlx_flatten(EMPTY(mlx_array), wide, 0, -1, cpu),
        "(4294967296) has a length that does not fit");
}

MLX_TEST(a_failure_during_eval_gives_a_status) {
  mlx_array taken = RUN(mlx_take, ROW(1, 2), KEEP(mlx_array, mlx_array_new_int(2)));
  float value = 7;
  FAILS(mlx_array_item_float32(&value, taken), "out of range");
  FAILS(mlx_eval(VECTOR(taken)), "out of range");
  assert_true(value == 7);
  HOLDS(RUN(mlx_negative, ROW(1, 2)), -1, -2);
}

static void count_report(const char *message, void *counter) {
  (void)message;
  count_call(counter);
}

static void subtract_ten(void *counter) { *(int *)counter -= 10; }

MLX_TEST(the_handler_gets_its_data_and_replacing_it_runs_the_destructor) {
  int counter = 0;
  mlx_set_error_handler(count_report, &counter, NULL);
  mlx_array_eval(mlx_array_empty);
  assert_int_equal(counter, 1);
  mlx_set_error_handler(count_report, &counter, subtract_ten);
  assert_int_equal(counter, 1);
  mlx_set_error_handler(take_note, NULL, NULL);
  assert_int_equal(counter, -9);
}

// Frees the array that it is given, and fails with it first.
static void *fail_elsewhere(void *array) {
  mlx_array *x = array;
  mlx_reshape(x, *x, LIST(7), cpu);
  mlx_array_free(*x);
  return NULL;
}

static void replace_self(const char *message, void *counter) {
  mlx_set_error_handler(take_note, NULL, NULL);
  mlx_array_eval(mlx_array_empty);
  if (strstr(message, "[reshape] ") && *(int *)counter == 0) count_call(counter);
}

MLX_TEST(one_handler_serves_all_threads_and_may_call_the_library) {
  int counter = 0;
  mlx_set_error_handler(replace_self, &counter, subtract_ten);
  mlx_array x = mlx_array_new_int(1);
  pthread_t thread;
  OK(pthread_create(&thread, NULL, fail_elsewhere, &x) || pthread_join(thread, NULL));
  REPORTED("[array_eval] ");
  assert_int_equal(counter, 1 - 10);
}

MLX_TEST(a_message_is_plain_text) {
  FAILS(mlx_load(EMPTY(mlx_array), "no %s%n%d such file", cpu), "no %s%n%d such file");
  _mlx_error("model.c", 12, "%d%% of %s", 50, "%n");
  REPORTED("50% of %n at model.c:12");
  mlx_error("bad");
  REPORTED("bad at " __FILE__);
}

MLX_TEST(the_default_handler_prints_and_exits) {
  int ends[2], status;
  assert_int_equal(pipe(ends), 0);
  fflush(NULL);
  pid_t child = fork();
  if (!child) {
    dup2(ends[1], STDOUT_FILENO);
    mlx_set_error_handler(NULL, NULL, NULL);
    _exit(mlx_array_eval(mlx_array_empty));
  }
  close(ends[1]);
  char printed[100] = "";
  assert_true(read(ends[0], printed, sizeof printed - 1) > 0);
  close(ends[0]);
  waitpid(child, &status, 0);
  assert_string_equal(printed, "MLX error: [array_eval] expected a non-empty mlx_array\n");
  assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 255);
}

// Kernels of both languages have the same functions.
MLX_TEST(metal_says_that_it_is_absent) {
  bool available = true;
  OK(mlx_metal_is_available(&available));
  assert_false(available);
  FAILS(mlx_metal_start_capture("trace.gputrace"), "no Metal");
  FAILS(mlx_metal_stop_capture(), "no Metal");
  FAILS(mlx_metal_set_metallib_path("mlx.metallib"), "no Metal");
  FAILS(mlx_metal_get_metallib_path(EMPTY(mlx_string)), "no Metal");
}

MLX_TEST(a_group_has_one_member) {
  mlx_distributed_group group = mlx_distributed_group_new(), all = group;
  assert_false(mlx_distributed_is_available("ring"));
  FAILS(mlx_distributed_init(&group, true, NULL), "[distributed] ");
  FAILS(mlx_distributed_init(&group, false, "pigeon"), "\"pigeon\"");
  OK(mlx_distributed_init(&group, false, "any"));
  assert_int_equal(mlx_distributed_group_rank(group), 0);
  assert_int_equal(mlx_distributed_group_size(group), 1);
  FAILS(mlx_distributed_group_split(&all, group, 0, 0), "cannot be split");
  mlx_array x = ROW(1, 2), *result = EMPTY(mlx_array);
  HOLDS(RUN(mlx_distributed_all_sum, x, all), 1, 2);
  HOLDS(RUN(mlx_distributed_all_max, x, group), 1, 2);
  HOLDS(RUN(mlx_distributed_all_min, x, group), 1, 2);
  HOLDS(RUN(mlx_distributed_all_gather, x, group), 1, 2);
  HOLDS(RUN(mlx_distributed_sum_scatter, x, group), 1, 2);
  FAILS(mlx_distributed_send(result, x, 1, group, cpu), "a group of 1 has no rank 1");
  FAILS(mlx_distributed_recv(result, LIST(2), MLX_INT8, 0, group, cpu), "this process itself");
  FAILS(mlx_distributed_recv_like(result, x, 0, group, cpu), "this process itself");
  OK(mlx_distributed_group_free(group));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_default_handler_prints_and_exits),
      cmocka_unit_test(shape_errors_come_when_an_op_is_built_and_leave_the_result),
      cmocka_unit_test(an_empty_handle_is_absent_only_where_that_is_allowed),
      cmocka_unit_test(functions_that_return_a_value_fail_with_zero),
      cmocka_unit_test(arguments_that_make_no_sense_are_named),
      cmocka_unit_test(a_length_past_int_is_an_error),
      cmocka_unit_test(a_failure_during_eval_gives_a_status),
      cmocka_unit_test(the_handler_gets_its_data_and_replacing_it_runs_the_destructor),
      cmocka_unit_test(one_handler_serves_all_threads_and_may_call_the_library),
      cmocka_unit_test(a_message_is_plain_text),
      cmocka_unit_test(metal_says_that_it_is_absent),
      cmocka_unit_test(a_group_has_one_member),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
