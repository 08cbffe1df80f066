// Nested C arrays, exact items, printing, DLPack and events.
#include <semaphore.h>

#include "core/job.h"
#include "core/lock.h"
#include "runtime/devices.h"
#include "unit/expect.h"

TEST(a_c_array_gives_its_dtype_and_is_checked_against_the_shape) {
  const int16_t rows[2][3] = {{1, 2, 3}, {4, 5, 6}};
  expect_type(WF_FROM_NESTED(rows, 2, 3), WF_INT16, "(2,3)");
  assert_values(WF_FROM_NESTED(rows, 2, 3), 1, 2, 3, 4, 5, 6);
  assert_values(WF_FROM_NESTED(rows[1], 3), 4, 5, 6);
  expect_type(WF_FROM_NESTED(((double[1][2][1]){{{1}, {2}}}), 1, 2, 1), WF_FLOAT64, "(1,2,1)");
  expect_failure(WF_FROM_NESTED(rows, 3, 2), WF_VALUE_ERROR, "shape (2,3), not (3,2)");
}

TEST(items_are_exact_or_refused) {
  int64_t integer = 0;
  uint64_t natural = 0;
  bool flag = false;
  double real = 0, imag = 0;
  assert_ok(wf_item_int64(wf_add(wf_weak_int(INT64_MAX - 2), 1), &integer));
  assert_ok(wf_item_uint64(wf_weak_uint(UINT64_MAX), &natural));
  assert_ok(wf_item_bool(FLOATS(1), &flag));
  assert_ok(wf_item_complex(wf_weak_complex(1, -2), &real, &imag));
  assert_fails(wf_item_int64(wf_weak_uint(UINT64_MAX), &integer), WF_VALUE_ERROR, "615 does not");
  assert_fails(wf_item_int64(FLOATS(0x1p63F), &integer), WF_VALUE_ERROR, "fit in int64");
  assert_fails(wf_item_int64(FLOATS(0.5F), &integer), WF_VALUE_ERROR, "0.5 does not");
  assert_fails(wf_item_int64(FLOATS(NAN), &integer), WF_VALUE_ERROR, "nan");
  assert_fails(wf_item_int64(wf_weak_complex(1, 1), &integer), WF_VALUE_ERROR, "1+1j");
  assert_fails(wf_item_uint64(INTS(-1), &natural), WF_VALUE_ERROR, "-1 does not fit in uint64");
  assert_fails(wf_item_bool(INTS(2), &flag), WF_VALUE_ERROR, "2 does not fit in bool");
  assert_fails(wf_item_bool(INTS(1, 1), &flag), WF_VALUE_ERROR, "not one");
  assert_fails(wf_item_complex(wf_weak_int(INT64_MAX), &real, &imag), WF_VALUE_ERROR, "float64");
  assert_true(integer == INT64_MAX - 1 && natural == UINT64_MAX && flag && real == 1 && imag == -2);
  assert_ok(wf_item_int64(FLOATS(-0x1p63F), &integer));
  assert_ok(wf_item_complex(INTS(-3), &real, &imag));
  assert_true(integer == INT64_MIN && real == -3 && imag == 0);
}

static void expect_text(wf_array a, const char *expected) {
  char *text = wf_to_string(a);
  assert_non_null(text);
  assert_string_equal(text, expected);
  free(text);
}

TEST(arrays_print_as_in_mlx) {
  expect_text(wf_scalar(1.0 / 3, WF_FLOAT32), "array(0.333333, dtype=float32)");
  expect_text(FLOATS(1e10F, -INFINITY, -NAN), "array([1e+10, -inf, nan], dtype=float32)");
  expect_text(wf_weak_complex(1, -2.5), "array(1-2.5j, dtype=complex64)");
  expect_text(wf_astype(INTS(1, 0), WF_BOOL), "array([true, false], dtype=bool)");
  expect_text(wf_zeros(WF_SHAPE(2, 0), WF_INT8), "array([], dtype=int8)");
  expect_text(wf_transpose(wf_reshape(wf_arange(0, 49, 1, WF_INT32), WF_SHAPE(7, 7))),
              "array([[0, 7, 14, ..., 28, 35, 42],\n"
              "       [1, 8, 15, ..., 29, 36, 43],\n"
              "       [2, 9, 16, ..., 30, 37, 44],\n"
              "       ...,\n"
              "       [4, 11, 18, ..., 32, 39, 46],\n"
              "       [5, 12, 19, ..., 33, 40, 47],\n"
              "       [6, 13, 20, ..., 34, 41, 48]], dtype=int32)");
  char *fixed = wf_to_string(FLOATS(1, -1234.567F, NAN), .decimals = WF_INT(2));
  assert_string_equal(fixed, "array([1.00, -1234.57, nan], dtype=float32)");
  free(fixed);
  assert_null(wf_to_string(FLOATS(1), .decimals = WF_INT(-1)));
  assert_fails(wf_print(wf_take(INTS(1), 5)), WF_INDEX_ERROR, "5");
}

static void count_deletion(wf_dlpack *self) { ++*(int *)self->manager_ctx; }

TEST(a_dlpack_tensor_keeps_its_strides_and_is_deleted_once) {
  int32_t data[] = {0, 1, 2, 3, 4, 5};
  int deletions = 0;
  wf_dlpack tensor = {
      {1, 3},
      &deletions,
      count_deletion,
      0,
      {data, {WF_DL_CPU, 0}, 2, {WF_DL_INT, 32, 1}, (int64_t[]){3, 2}, (int64_t[]){-1, 3}, 8}};
  wf_scope scope = wf_scope_open();
  wf_array a = wf_from_dlpack(&tensor);
  assert_values(wf_add(a, 1), 3, 6, 2, 5, 1, 4);
  assert_values(wf_reshape(a, WF_SHAPE(6)), 2, 5, 1, 4, 0, 3);
  wf_dlpack *lent = wf_to_dlpack(a);
  wf_dlpack_legacy *copy = wf_to_dlpack_legacy(a, .copy = true);
  wf_scope_close(&scope);
  assert_ptr_equal(lent->dl_tensor.data, data + 2);
  assert_true(lent->flags == WF_DL_READ_ONLY && lent->dl_tensor.strides[0] == -1 && !deletions);
  lent->deleter(lent);
  assert_int_equal(deletions, 1);
  assert_values(wf_from_dlpack_legacy(copy), 2, 5, 1, 4, 0, 3);

  tensor.dl_tensor.byte_offset--;  // misaligned, so each element moves up a byte
  tensor.dl_tensor.shape[0] = 2;
  assert_values(wf_from_dlpack(&tensor), 512, 1280, 256, 1024);
  tensor.dl_tensor.strides[1] = INT64_MIN;
  expect_failure(wf_from_dlpack(&tensor), WF_VALUE_ERROR, "strides");
  tensor.dl_tensor.dtype.lanes = 4;
  expect_failure(wf_from_dlpack(&tensor), WF_TYPE_ERROR, "4 lanes");
  tensor.dl_tensor.device.device_type = 2;
  expect_failure(wf_from_dlpack(&tensor), WF_UNSUPPORTED_ERROR, "move it to the CPU");
  tensor.version.major = 2;
  expect_failure(wf_from_dlpack(&tensor), WF_UNSUPPORTED_ERROR, "version 2");
  assert_int_equal(deletions, 6);
}

static void wait_at_gate(wf_job *job, void *gate) {
  sem_wait(gate);
  wf_job_end(job, WF_OK, &(wf_fault){0});
}

// Keeps a CPU stream busy until `gate` is posted.
static void block(wf_stream stream, sem_t *gate) {
  wf_queue queue;
  assert_ok(wf_resolve_stream(stream, &queue));
  wf_job *job = wf_job_new(queue, 0);
  job->run = wait_at_gate;
  job->work = gate;
  wf_lock_graph();
  assert_true(wf_job_submit(job, true));
  wf_unlock_graph();
  wf_job_release(job);
}

static wf_array start_on(wf_stream stream) {
  wf_stream usual = wf_default_stream();
  assert_ok(wf_set_default_stream(stream));
  wf_array a = wf_add(FLOATS(1, 2), 1);
  assert_ok(wf_async_eval(&a, 1));
  assert_ok(wf_set_default_stream(usual));
  return a;
}

TEST(a_stream_that_waits_for_an_event_holds_back_its_evals) {
  wf_stream first, second;
  assert_ok(wf_new_stream((wf_device){WF_CPU, 0}, &first));
  assert_ok(wf_new_stream((wf_device){WF_CPU, 0}, &second));
  sem_t gate;
  sem_init(&gate, 0, 0);
  wf_event *before = wf_event_record(first);
  block(first, &gate);
  wf_event *after = wf_event_record(first);
  assert_ok(wf_stream_wait(second, after));
  wf_array held = start_on(second);
  nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
  assert_true(wf_event_is_done(before) && !wf_event_is_done(after) && !wf_is_ready(held));
  sem_post(&gate);
  assert_ok(wf_event_wait(after));
  assert_true(wf_event_is_done(after));
  assert_values(held, 2, 3);
  wf_event_free(before);
  wf_event_free(after);
  assert_null(wf_event_record((wf_stream){0}));
}

TEST(an_eval_with_a_time_limit_returns_and_can_be_waited_for_again) {
  wf_stream usual = wf_default_stream(), busy;
  assert_ok(wf_new_stream((wf_device){WF_CPU, 0}, &busy));
  sem_t gate;
  sem_init(&gate, 0, 0);
  block(busy, &gate);
  assert_ok(wf_set_default_stream(busy));
  wf_array sum = wf_add(FLOATS(1, 2), 1), stray = wf_take(INTS(1), 5);
  assert_ok(wf_set_default_stream(usual));
  bool is_done = true;
  assert_ok(wf_eval_within(WF_ARRAYS(sum, stray), 0.01, &is_done));
  assert_false(is_done);
  sem_post(&gate);
  assert_fails(wf_eval_within(WF_ARRAYS(sum, stray), INFINITY, &is_done), WF_INDEX_ERROR, "5");
  assert_true(is_done);
  assert_values(sum, 2, 3);
  assert_fails(wf_eval_within(&sum, 1, NAN, &is_done), WF_VALUE_ERROR, "negative");
}

TEST(a_cpu_stream_can_wait_for_the_default_device) {
  wf_stream cpu;
  assert_ok(wf_new_stream((wf_device){WF_CPU, 0}, &cpu));
  wf_array a = wf_sum(wf_exp(wf_arange(0, 1, 1e-6, WF_FLOAT32)));
  assert_ok(wf_async_eval(&a, 1));
  wf_event *event = wf_event_record(wf_default_stream());
  assert_ok(wf_stream_wait(cpu, event));
  wf_event_free(event);
  assert_values(start_on(cpu), 2, 3);
  assert_true(wf_is_ready(a));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_c_array_gives_its_dtype_and_is_checked_against_the_shape),
      cmocka_unit_test(items_are_exact_or_refused),
      cmocka_unit_test(arrays_print_as_in_mlx),
      cmocka_unit_test(a_dlpack_tensor_keeps_its_strides_and_is_deleted_once),
      cmocka_unit_test(a_stream_that_waits_for_an_event_holds_back_its_evals),
      cmocka_unit_test(an_eval_with_a_time_limit_returns_and_can_be_waited_for_again),
      cmocka_unit_test(a_cpu_stream_can_wait_for_the_default_device),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
