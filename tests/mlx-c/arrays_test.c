// Handles to arrays: their boxes, their data, their text, and the bridge to Weft's own API.
#include <complex.h>
#include <mlx/c/weft.h>

#include "support.h"

_Static_assert(sizeof(mlx_array) == sizeof(void *), "a handle is one pointer");
_Static_assert(sizeof(mlx_map_string_to_array_iterator) == 2 * sizeof(void *), "or two");
_Static_assert(offsetof(mlx_optional_int, has_value) == sizeof(int), "the value comes first");

static bool holds(int (*question)(bool *, mlx_array), mlx_array a) {
  bool answer = false;
  OK(question(&answer, a));
  return answer;
}

MLX_TEST(new_handles_are_empty_but_for_containers_and_may_be_freed) {
  assert_null(mlx_array_new().ctx);
  assert_null(mlx_string_new().ctx);
  assert_null(mlx_stream_new().ctx);
  assert_null(mlx_device_new().ctx);
  assert_null(mlx_closure_new().ctx);
  assert_null(mlx_device_info_new().ctx);
  assert_non_null(KEEP(mlx_vector_array, mlx_vector_array_new()).ctx);
  assert_non_null(KEEP(mlx_map_string_to_array, mlx_map_string_to_array_new()).ctx);
  OK(mlx_array_free(mlx_array_new()) || mlx_string_free(mlx_string_new()) ||
     mlx_stream_free(mlx_stream_new()) || mlx_vector_array_free((mlx_vector_array){0}));
}

MLX_TEST(a_result_overwrites_its_box_and_set_makes_another) {
  mlx_array x = ROW(1, 2), alias = x, apart = GET(mlx_array, mlx_array_set, x);
  OK(mlx_add(&x, x, x, cpu));
  assert_ptr_equal(x.ctx, alias.ctx);
  HOLDS(alias, 2, 4);
  HOLDS(apart, 1, 2);
  OK(mlx_array_set(&x, x));
  HOLDS(x, 2, 4);
}

static void expect_scalar(mlx_array a, mlx_dtype dtype, double value) {
  double found;
  OK(mlx_array_item_float64(&found, a));
  assert_true(found == value && mlx_array_ndim(a) == 0 && mlx_array_dtype(a) == dtype);
}

#define CHECK_SCALAR(kind, dtype, first, second)                \
  do {                                                          \
    mlx_array a = KEEP(mlx_array, mlx_array_new_##kind(first)); \
    expect_scalar(a, dtype, first);                             \
    OK(mlx_array_set_##kind(&a, second));                       \
    expect_scalar(a, dtype, second);                            \
  } while (0)

MLX_TEST(scalars_are_ordinary_arrays) {
  CHECK_SCALAR(bool, MLX_BOOL, true, false);
  CHECK_SCALAR(int, MLX_INT32, INT32_MAX, INT32_MIN);
  CHECK_SCALAR(float, MLX_FLOAT32, 0.1F, -2);
  CHECK_SCALAR(float32, MLX_FLOAT32, 0.1F, -2);
  CHECK_SCALAR(double, MLX_FLOAT64, 0.1, 1e300);
  CHECK_SCALAR(float64, MLX_FLOAT64, 0.1, 1e300);
  mlx_array z = KEEP(mlx_array, mlx_array_new_complex(1, -2));
  assert_true(*mlx_array_data_complex64(z) == 1 - 2 * I);
  mlx_complex64_t value;
  OK(mlx_array_set_complex(&z, 3, 4) || mlx_array_item_complex64(&value, z));
  assert_true(value == 3 + 4 * I);
  mlx_array halves = RUN(mlx_ones, LIST(2), MLX_FLOAT16);
  assert_int_equal(mlx_array_dtype(RUN(mlx_multiply, halves, SCALAR(2))), MLX_FLOAT32);
}

MLX_TEST(new_data_copies_and_shapes_are_known_before_eval) {
  int16_t data[] = {1, 2, 3, 4, 5, 6};
  mlx_array a = KEEP(mlx_array, mlx_array_new_data(data, LIST(2, 3), MLX_INT16));
  data[0] = 9;
  mlx_array lazy = RUN(mlx_negative, a);
  assert_int_equal(mlx_array_dtype(lazy), MLX_INT16);
  assert_memory_equal(mlx_array_shape(lazy), ((int[]){2, 3}), 2 * sizeof(int));
  assert_true(mlx_array_dim(lazy, 0) == 2 && mlx_array_dim(lazy, -1) == 3);
  assert_true(mlx_array_itemsize(lazy) == 2 && mlx_array_nbytes(lazy) == 12);
  assert_false(holds(_mlx_array_is_available, lazy));
  OK(mlx_async_eval(VECTOR(lazy)) || _mlx_array_wait(lazy));
  assert_true(holds(_mlx_array_is_available, lazy));
  HOLDS(lazy, -1, -2, -3, -4, -5, -6);
  OK(mlx_array_set_data(&a, data, LIST(2), MLX_INT16));
  HOLDS(a, 9, 2);
}

MLX_TEST(a_lent_shape_outlives_assignments_to_its_handle) {
  mlx_array x = counting(4, 5);
  const int *shape = mlx_array_shape(x);
  OK(mlx_flatten(&x, x, 0, -1, cpu));
  assert_int_equal(mlx_array_shape(x)[0], 20);
  OK(mlx_reshape(&x, x, shape, 2, cpu));
  assert_true(mlx_array_dim(x, 0) == 4 && mlx_array_dim(x, 1) == 5);

  const int *lent[40];
  for (int i = 0; i < 40; i++) {
    OK(mlx_zeros(&x, LIST(i), MLX_INT8, cpu));
    lent[i] = mlx_array_shape(x);
    assert_ptr_equal(mlx_array_shape(x), lent[i]);
    for (int earlier = i < 16 ? 0 : i - 15; earlier <= i; earlier++)
      assert_int_equal(*lent[earlier], earlier);
  }
}

MLX_TEST(managed_data_is_not_copied_and_is_released_once) {
  int data[] = {0, 5, 6}, released = 0;
  mlx_array a = mlx_array_new_data_managed(data, LIST(3), MLX_INT32, count_call);
  mlx_array b = mlx_array_new_data_managed_payload(data, LIST(3), MLX_INT32, &released, count_call);
  assert_ptr_equal(mlx_array_data_int32(a), data);
  assert_ptr_equal(mlx_array_data_int32(b), data);
  OK(mlx_array_free(b));
  assert_true(released == 1 && data[0] == 0);
  OK(mlx_array_free(a));
  assert_int_equal(data[0], 1);

  char *unaligned = (char *)data + 1;
  memcpy(unaligned, &(float){1.5F}, sizeof(float));
  HOLDS(KEEP(mlx_array, mlx_array_new_data_managed_payload(unaligned, LIST(1), MLX_FLOAT32,
                                                           &released, count_call)),
        1.5F);
  assert_null(
      mlx_array_new_data_managed_payload(data, LIST(-1), MLX_INT32, &released, count_call).ctx);
  REPORTED("negative");
  assert_int_equal(released, 3);
}

// The item of a lazy float converts, and the data of a lazy array is evaluated first.
#define CHECK_ACCESS(name, dtype, type, ...)                                             \
  do {                                                                                   \
    const type expected = __VA_ARGS__;                                                   \
    mlx_array three = RUN(mlx_add, SCALAR(1), SCALAR(2));                                \
    assert_int_equal(mlx_dtype_size(dtype), sizeof expected);                            \
    assert_memory_equal(mlx_array_data_##name(RUN(mlx_astype, three, dtype)), &expected, \
                        sizeof expected);                                                \
    union {                                                                              \
      double aligned;                                                                    \
      type value;                                                                        \
    } found;                                                                             \
    OK(mlx_array_item_##name((void *)&found, three));                                    \
    assert_memory_equal(&found, &expected, sizeof expected);                             \
  } while (0)

MLX_TEST(items_convert_and_data_evaluates_in_every_dtype) {
  CHECK_ACCESS(bool, MLX_BOOL, bool, true);
  CHECK_ACCESS(uint8, MLX_UINT8, uint8_t, 3);
  CHECK_ACCESS(uint16, MLX_UINT16, uint16_t, 3);
  CHECK_ACCESS(uint32, MLX_UINT32, uint32_t, 3);
  CHECK_ACCESS(uint64, MLX_UINT64, uint64_t, 3);
  CHECK_ACCESS(int8, MLX_INT8, int8_t, 3);
  CHECK_ACCESS(int16, MLX_INT16, int16_t, 3);
  CHECK_ACCESS(int32, MLX_INT32, int32_t, 3);
  CHECK_ACCESS(int64, MLX_INT64, int64_t, 3);
  CHECK_ACCESS(float16, MLX_FLOAT16, uint16_t, 0x4200);
  CHECK_ACCESS(bfloat16, MLX_BFLOAT16, uint16_t, 0x4040);
  CHECK_ACCESS(float32, MLX_FLOAT32, float, 3);
  CHECK_ACCESS(float64, MLX_FLOAT64, double, 3);
  CHECK_ACCESS(complex64, MLX_COMPLEX64, mlx_complex64_t, 3);
  FAILS(mlx_array_item_int32(&(int32_t){0}, ROW(1, 2)), "[item] shape (2)");
}

static void expect_view(mlx_array view, const float *first, ptrdiff_t row_step,
                        ptrdiff_t column_step) {
  assert_ptr_equal(mlx_array_data_float32(view), first);
  assert_true((ptrdiff_t)mlx_array_strides(view)[0] == row_step);
  assert_true((ptrdiff_t)mlx_array_strides(view)[1] == column_step);
}

static void expect_contiguity(mlx_array a, bool any, bool row_major, bool column_major) {
  assert_int_equal(holds(_mlx_array_is_contiguous, a), any);
  assert_int_equal(holds(_mlx_array_is_row_contiguous, a), row_major);
  assert_int_equal(holds(_mlx_array_is_col_contiguous, a), column_major);
}

MLX_TEST(views_share_their_buffer_and_have_signed_strides) {
  mlx_array a = counting(3, 4);
  const float *data = mlx_array_data_float32(a);
  mlx_array turned = RUN(mlx_transpose, a);
  mlx_array reversed = RUN(mlx_slice, a, LIST(1, 3), LIST(3, 0), LIST(1, -2));
  mlx_array row = RUN(mlx_slice, a, LIST(1, 0), LIST(2, 4), LIST(1, 1));
  mlx_array repeated = RUN(mlx_broadcast_to, row, LIST(5, 4));
  expect_view(turned, data, 1, 4);
  expect_view(reversed, data + 7, 4, -2);
  expect_view(repeated, data + 4, 0, 1);
  expect_view(RUN(mlx_reshape, a, LIST(2, 6)), data, 6, 1);
  expect_contiguity(a, true, true, false);
  expect_contiguity(turned, true, false, true);
  expect_contiguity(reversed, false, false, false);
  expect_contiguity(row, true, true, true);
  expect_contiguity(repeated, true, false, false);
}

MLX_TEST(an_empty_list_of_axes_reduces_nothing) {
  mlx_array same = RUN(mlx_sum_axes, counting(2, 2), NULL, 0, false);
  assert_int_equal(mlx_array_ndim(same), 2);
  HOLDS(same, 0, 1, 2, 3);
}

MLX_TEST(text_has_mlx_s_format) {
  TEXT_IS(mlx_array_tostring, counting(1, 7), "array([[0, 1, 2, ..., 4, 5, 6]], dtype=float32)");
  TEXT_IS(mlx_array_tostring, counting(2, 2), "array([[0, 1],\n       [2, 3]], dtype=float32)");
  TEXT_IS(mlx_array_tostring, counting(2, 0), "array([], dtype=float32)");
  TEXT_IS(mlx_array_tostring, ROW(3.14159265F, NAN), "array([3.14159, nan], dtype=float32)");
  TEXT_IS(mlx_array_tostring, KEEP(mlx_array, mlx_array_new_bool(true)), "array(true, dtype=bool)");
  TEXT_IS(mlx_array_tostring, KEEP(mlx_array, mlx_array_new_complex(1, -2)),
          "array(1-2j, dtype=complex64)");
  mlx_string text = KEEP(mlx_string, mlx_string_new_data("100%"));
  mlx_string copy = GET(mlx_string, mlx_string_set, text);
  OK(mlx_version(&text));
  assert_string_equal(mlx_string_data(text), "0.32.2");
  assert_string_equal(mlx_string_data(copy), "100%");
}

MLX_TEST(a_seed_gives_mlx_s_numbers) {
  OK(mlx_random_seed(0));
  mlx_array drawn =
      RUN(mlx_random_uniform, SCALAR(0), SCALAR(1), NULL, 0, MLX_FLOAT32, mlx_array_empty);
  uint32_t second_key[] = {2718843009, 1272950319};
  mlx_array key = KEEP(mlx_array, mlx_array_new_data(second_key, LIST(2), MLX_UINT32));
  HOLDS(RUN(mlx_random_uniform, SCALAR(0), SCALAR(1), NULL, 0, MLX_FLOAT32, key),
        *mlx_array_data_float32(drawn));
}

MLX_TEST(arrays_cross_the_bridge_without_a_copy) {
  wf_array ours = FLOATS(1, 2);
  mlx_array theirs = GET(mlx_array, mlx_array_from_weft, ours);
  assert_ptr_equal(mlx_array_data_float32(theirs), wf_data(ours, WF_FLOAT32));
  OK(mlx_square(&theirs, theirs, cpu));
  wf_array back = mlx_array_to_weft(theirs);
  assert_false(wf_is_ready(back));
  OK(mlx_array_set_int(&theirs, 0));
  assert_values(wf_add(back, ours), 2, 6);

  mlx_array number = GET(mlx_array, mlx_array_from_weft, wf_weak_float(2));
  mlx_array halves = RUN(mlx_ones, LIST(2), MLX_FLOAT16);
  assert_int_equal(mlx_array_dtype(RUN(mlx_multiply, halves, number)), MLX_FLOAT32);
  FAILS(mlx_array_from_weft(&theirs, wf_reshape(ours, WF_SHAPE(3))), "[reshape] ");
  assert_true(wf_failed(mlx_array_to_weft(mlx_array_empty)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(new_handles_are_empty_but_for_containers_and_may_be_freed),
      cmocka_unit_test(a_result_overwrites_its_box_and_set_makes_another),
      cmocka_unit_test(scalars_are_ordinary_arrays),
      cmocka_unit_test(new_data_copies_and_shapes_are_known_before_eval),
      cmocka_unit_test(a_lent_shape_outlives_assignments_to_its_handle),
      cmocka_unit_test(managed_data_is_not_copied_and_is_released_once),
      cmocka_unit_test(items_convert_and_data_evaluates_in_every_dtype),
      cmocka_unit_test(views_share_their_buffer_and_have_signed_strides),
      cmocka_unit_test(an_empty_list_of_axes_reduces_nothing),
      cmocka_unit_test(text_has_mlx_s_format),
      cmocka_unit_test(a_seed_gives_mlx_s_numbers),
      cmocka_unit_test(arrays_cross_the_bridge_without_a_copy),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
