// Arrays, dtypes, scopes and errors: the behaviour that needs no kernel.
#include <pthread.h>

#include "unit/testing.h"

TEST(promotion_follows_the_lattice) {
  static const wf_dtype cases[][3] = {
      {WF_BOOL, WF_INT8, WF_INT8},           {WF_UINT8, WF_INT8, WF_INT16},
      {WF_UINT16, WF_INT32, WF_INT32},       {WF_UINT32, WF_INT8, WF_INT64},
      {WF_UINT64, WF_INT64, WF_FLOAT32},     {WF_UINT8, WF_UINT64, WF_UINT64},
      {WF_INT64, WF_FLOAT16, WF_FLOAT16},    {WF_FLOAT16, WF_BFLOAT16, WF_FLOAT32},
      {WF_BFLOAT16, WF_FLOAT64, WF_FLOAT64}, {WF_FLOAT64, WF_COMPLEX64, WF_COMPLEX64},
      {WF_NO_DTYPE, WF_INT8, WF_NO_DTYPE},   {(wf_dtype)99, (wf_dtype)99, WF_NO_DTYPE}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    assert_int_equal(wf_promote_types(cases[i][0], cases[i][1]), cases[i][2]);
    assert_int_equal(wf_promote_types(cases[i][1], cases[i][0]), cases[i][2]);
  }
}

TEST(scalars_round_and_saturate) {
  assert_true(wf_item(wf_scalar(300, WF_UINT8)) == 255);
  assert_true(wf_item(wf_scalar(-300.9, WF_INT8)) == -128);
  assert_true(wf_item(wf_scalar(-2.9, WF_INT16)) == -2);
  assert_true(wf_item(wf_scalar(NAN, WF_INT32)) == 0);
  assert_true(wf_item(wf_scalar(1e30, WF_UINT64)) == 0x1p64);
  assert_true(wf_item(wf_scalar(0.1, WF_BOOL)) == 1);
  assert_true(wf_item(wf_scalar(2049, WF_FLOAT16)) == 2048);
  assert_true(wf_item(wf_scalar(65520, WF_FLOAT16)) == INFINITY);
  assert_true(wf_item(wf_scalar(0x1.8p-24, WF_FLOAT16)) == 0x1p-23);
  assert_true(wf_item(wf_scalar(259, WF_BFLOAT16)) == 260);
}

TEST(data_is_checked_against_its_shape) {
  float data[6] = {0};
  assert_fails(wf_check(wf_from_data(data, 6, WF_FLOAT32, WF_SHAPE(2, 2))), WF_VALUE_ERROR,
               "shape (2,2) holds 4 elements, not 6");
  assert_fails(wf_check(wf_from_data(data, 6, WF_FLOAT32, WF_SHAPE(-2, -3))), WF_VALUE_ERROR,
               "negative");
  assert_fails(wf_check(wf_from_data(NULL, 6, WF_FLOAT32, WF_SHAPE(6))), WF_VALUE_ERROR, "NULL");
  assert_fails(wf_check(wf_from_data(data, 6, WF_NO_DTYPE, WF_SHAPE(6))), WF_TYPE_ERROR,
               "no dtype");
  assert_fails(wf_check(wf_zeros(WF_SHAPE(65536, 65536, 65536, 65536), WF_UINT8)), WF_VALUE_ERROR,
               "too large");
  assert_fails(
      wf_check(wf_zeros(WF_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), WF_UINT8)),
      WF_VALUE_ERROR, "at most 16");
}

TEST(an_error_passes_through_ops_and_accessors) {
  wf_array bad = wf_add(FLOATS(1, 2), FLOATS(1, 2, 3));
  wf_array later = wf_sum(wf_mul(wf_exp(bad), 2));
  assert_int_equal(wf_error_kind(later), WF_VALUE_ERROR);
  assert_string_equal(wf_error(later), "[add] shapes (2) and (3) do not broadcast: 2 != 3");
  const wf_array failures[] = {later, NULL};
  for (int i = 0; i < 2; i++) {
    wf_array a = failures[i];
    assert_true(wf_failed(a) && wf_is_ready(a));
    assert_int_equal(wf_ndim(a) + wf_size(a) + wf_dim(a, 0) + wf_shape(a).count + wf_dtype_of(a),
                     0);
    assert_true(isnan(wf_item(a)));
    assert_null(wf_data(a, WF_FLOAT32));
    assert_int_equal(WF_EVAL(a), WF_VALUE_ERROR);
  }
}

TEST(a_message_is_text_and_may_quote_the_last_one) {
  wf_fail(WF_IO_ERROR, "%s", "100%s %n");
  assert_string_equal(wf_error(wf_error_array(WF_IO_ERROR, "<%s>", wf_last_error())), "<100%s %n>");
}

TEST(borrowed_pointers_are_refused_when_they_would_mislead) {
  wf_array a = wf_reshape(FLOATS(1, 2, 3, 4, 5, 6), WF_SHAPE(2, 3));
  assert_null(wf_data(a, WF_INT32));
  assert_fails(wf_last_status(), WF_TYPE_ERROR, "holds float32, not int32");
  assert_null(wf_data(wf_transpose(a), WF_FLOAT32));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "not row-major");
  assert_true(isnan(wf_item(a)));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "6 elements, not one");
}

static void count_release(void *count) { ++*(int *)count; }

static wf_array watched(int *releases) {
  static const float data[2] = {3, 4};
  return wf_wrap_data(data, 2, WF_FLOAT32, WF_SHAPE(2), count_release, releases);
}

static wf_array escaping(int *kept, int *dropped) {
  WF_SCOPE;
  watched(dropped);
  return wf_escape(watched(kept));
}

TEST(a_scope_frees_all_but_what_escapes_or_is_retained) {
  int kept = 0, dropped = 0;
  wf_array retained = NULL;
  {
    WF_SCOPE;
    retained = escaping(&kept, &dropped);
    assert_int_equal(dropped, 1);
    wf_retain(retained);
  }
  assert_int_equal(kept, 0);
  wf_release(retained);
  assert_int_equal(kept, 1);
}

TEST(closing_an_outer_scope_closes_the_inner_ones) {
  int releases = 0;
  wf_scope outer = wf_scope_open(), inner = wf_scope_open();
  watched(&releases);
  wf_scope_close(&outer);
  assert_int_equal(releases, 1);
  wf_scope_close(&inner);
  wf_scope_close(&outer);
  assert_int_equal(releases, 1);
}

static void *leave_an_array(void *releases) {
  watched(releases);
  return NULL;
}

TEST(a_threads_arrays_end_with_it) {
  int releases = 0;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, leave_an_array, &releases), 0);
  pthread_join(thread, NULL);
  assert_int_equal(releases, 1);
}

static void evaluate_in_release(void *result) {
  WF_SCOPE;
  *(double *)result = wf_item(wf_sum(FLOATS(1, 2)));
}

TEST(a_callers_memory_is_never_written_and_its_release_may_use_the_library) {
  float data[2] = {1, 2};
  double result = 0;
  wf_scope scope = wf_scope_open();
  wf_array doubled = wf_escape(
      wf_mul(wf_wrap_data(data, 2, WF_FLOAT32, WF_SHAPE(2), evaluate_in_release, &result), 2));
  wf_scope_close(&scope);
  assert_values(doubled, 2, 4);
  assert_true(data[0] == 1 && data[1] == 2 && result == 3);
}

TEST(options_from_older_and_newer_headers_are_read) {
  struct {
    size_t size;
    int64_t a, b;
  } older = {sizeof(size_t) + sizeof(int64_t), 5, 6}, newer = {sizeof newer, 7, 8}, got;
  wf_copy_options(&got, sizeof got, &older);
  assert_true(got.a == 5 && got.b == 0);
  got.b = -1;
  wf_copy_options(&got, older.size, &newer);
  assert_true(got.a == 7 && got.b == -1);
}

TEST(an_absent_device_is_named) {
  wf_device device;
  assert_fails(wf_find_device("tpu", &device), WF_DEVICE_ERROR, "\"tpu\"");
  assert_fails(wf_find_device("cpu:1", &device), WF_DEVICE_ERROR, "there is no cpu:1");
  assert_fails(wf_find_device("cpu:-1", &device), WF_DEVICE_ERROR, "\"cpu:-1\"");
  assert_int_equal(wf_find_device("cuda:999", &device), WF_DEVICE_ERROR);
  assert_fails(wf_set_default_stream((wf_stream){{WF_CPU, 0}, 0}), WF_VALUE_ERROR, "wf_new_stream");
  assert_ok(wf_find_device("CPU", &device));
  assert_int_equal(device.kind, WF_CPU);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(promotion_follows_the_lattice),
      cmocka_unit_test(scalars_round_and_saturate),
      cmocka_unit_test(data_is_checked_against_its_shape),
      cmocka_unit_test(an_error_passes_through_ops_and_accessors),
      cmocka_unit_test(a_message_is_text_and_may_quote_the_last_one),
      cmocka_unit_test(borrowed_pointers_are_refused_when_they_would_mislead),
      cmocka_unit_test(a_scope_frees_all_but_what_escapes_or_is_retained),
      cmocka_unit_test(closing_an_outer_scope_closes_the_inner_ones),
      cmocka_unit_test(a_threads_arrays_end_with_it),
      cmocka_unit_test(a_callers_memory_is_never_written_and_its_release_may_use_the_library),
      cmocka_unit_test(options_from_older_and_newer_headers_are_read),
      cmocka_unit_test(an_absent_device_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
