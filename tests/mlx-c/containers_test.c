// Vectors and maps.
#include "support.h"

// Takes a kind of vector through all its functions. `read` gives 1 or 2 for the item at an index,
// as it is the first or the second of `items`.
#define CHECK_VECTOR(type, items, read)                                                          \
  do {                                                                                           \
    type none = type##_new(), one = type##_new_value(items[1]), two = type##_new_data(items, 2), \
         copy = {0};                                                                             \
    assert_true(type##_size(none) == 0 && type##_size(one) == 1 && type##_size(two) == 2);       \
    assert_true(read(one, 0) == 2 && read(two, 0) == 1 && read(two, 1) == 2);                    \
    OK(type##_set(&copy, one) || type##_append_value(one, items[0]) ||                           \
       type##_append_data(one, items, 2));                                                       \
    assert_true(type##_size(copy) == 1 && type##_size(one) == 4);                                \
    assert_true(read(one, 1) == 1 && read(one, 2) == 1 && read(one, 3) == 2);                    \
    OK(type##_set_value(&two, items[1]) || type##_set_data(&none, items, 2));                    \
    assert_true(type##_size(two) == 1 && read(two, 0) == 2 && read(none, 1) == 2);               \
    FAILS(type##_append_value((type){0}, items[0]), "non-empty " #type);                         \
    OK(type##_free(none) || type##_free(one) || type##_free(two) || type##_free(copy));          \
  } while (0)

static int read_int(mlx_vector_int vector, size_t index) {
  int number = 0;
  OK(mlx_vector_int_get(&number, vector, index));
  return number;
}

static int read_string(mlx_vector_string vector, size_t index) {
  char *text = NULL;
  OK(mlx_vector_string_get(&text, vector, index));
  return (int)strlen(text);
}

static int read_array(mlx_vector_array vector, size_t index) {
  return (int)mlx_array_size(item(vector, index));
}

static int read_vector(mlx_vector_vector_array vector, size_t index) {
  return (int)mlx_vector_array_size(
      GET(mlx_vector_array, mlx_vector_vector_array_get, vector, index));
}

static int read_stream(mlx_vector_stream vector, size_t index) {
  return mlx_stream_equal(GET(mlx_stream, mlx_vector_stream_get, vector, index), cpu) ? 1 : 2;
}

MLX_TEST(all_kinds_of_vector_work_alike) {
  int numbers[] = {1, 2};
  const char *texts[] = {"a", "bb"};
  mlx_array arrays[] = {ROW(1), ROW(1, 2)};
  mlx_vector_array vectors[] = {VECTOR(arrays[0]), VECTOR(arrays[0], arrays[1])};
  mlx_stream streams[] = {cpu, KEEP(mlx_stream, mlx_default_gpu_stream_new())};
  CHECK_VECTOR(mlx_vector_int, numbers, read_int);
  CHECK_VECTOR(mlx_vector_string, texts, read_string);
  CHECK_VECTOR(mlx_vector_array, arrays, read_array);
  CHECK_VECTOR(mlx_vector_vector_array, vectors, read_vector);
  CHECK_VECTOR(mlx_vector_stream, streams, read_stream);
}

MLX_TEST(a_vector_shares_no_handle_with_its_user) {
  mlx_array x = ROW(1);
  mlx_vector_array inner = mlx_vector_array_new_value(x);
  mlx_vector_vector_array outer = mlx_vector_vector_array_new_value(inner);
  mlx_array got = item(inner, 0);
  OK(mlx_array_set_int(&x, 5) || mlx_vector_array_append_value(inner, x) ||
     mlx_vector_array_free(inner));
  OK(mlx_vector_array_append_value(GET(mlx_vector_array, mlx_vector_vector_array_get, outer, 0),
                                   x));
  assert_int_equal(read_vector(outer, 0), 1);
  OK(mlx_vector_vector_array_free(outer));
  HOLDS(got, 1);
}

MLX_TEST(a_failure_leaves_a_vector_as_it_was) {
  mlx_vector_array vector = VECTOR(ROW(1));
  mlx_array spoiled[] = {ROW(2), mlx_array_empty};
  FAILS(mlx_vector_array_append_data(vector, spoiled, 2), "non-empty mlx_array");
  FAILS(mlx_vector_array_set_data(&vector, spoiled, 2), "non-empty mlx_array");
  FAILS(mlx_vector_array_get(EMPTY(mlx_array), vector, 1), "no item 1 among 1");
  HOLDS(item(vector, 0), 1);
}

MLX_TEST(a_map_of_arrays_gives_2_for_what_it_lacks) {
  mlx_map_string_to_array map = KEEP(mlx_map_string_to_array, mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(map, "b", ROW(1)) ||
     mlx_map_string_to_array_insert(map, "a", ROW(2)));
  mlx_map_string_to_array copy = GET(mlx_map_string_to_array, mlx_map_string_to_array_set, map);
  OK(mlx_map_string_to_array_insert(map, "b", ROW(3)));
  mlx_array value = GET(mlx_array, mlx_map_string_to_array_get, copy, "b");
  assert_int_equal(mlx_map_string_to_array_get(&value, map, "c"), 2);
  HOLDS(value, 1);

  const char *key;
  mlx_map_string_to_array_iterator at = mlx_map_string_to_array_iterator_new(map);
  OK(mlx_map_string_to_array_iterator_next(&key, &value, at));
  assert_string_equal(key, "b");
  HOLDS(value, 3);
  OK(mlx_map_string_to_array_iterator_next(&key, &value, at));
  assert_int_equal(mlx_map_string_to_array_iterator_next(&key, &value, at), 2);
  assert_string_equal(key, "a");
  OK(mlx_map_string_to_array_iterator_free(at));
}

MLX_TEST(a_map_of_text_gives_2_for_what_it_lacks) {
  mlx_map_string_to_string map = KEEP(mlx_map_string_to_string, mlx_map_string_to_string_new());
  OK(mlx_map_string_to_string_insert(map, "name", "old"));
  mlx_map_string_to_string copy = GET(mlx_map_string_to_string, mlx_map_string_to_string_set, map);
  OK(mlx_map_string_to_string_insert(map, "name", "new"));
  const char *key, *value;
  OK(mlx_map_string_to_string_get(&value, copy, "name"));
  assert_int_equal(mlx_map_string_to_string_get(&value, map, "other"), 2);
  assert_string_equal(value, "old");

  mlx_map_string_to_string_iterator at = mlx_map_string_to_string_iterator_new(map);
  OK(mlx_map_string_to_string_iterator_next(&key, &value, at));
  assert_int_equal(mlx_map_string_to_string_iterator_next(&key, &value, at), 2);
  assert_true(strcmp(key, "name") == 0 && strcmp(value, "new") == 0);
  OK(mlx_map_string_to_string_iterator_free(at));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(all_kinds_of_vector_work_alike),
      cmocka_unit_test(a_vector_shares_no_handle_with_its_user),
      cmocka_unit_test(a_failure_leaves_a_vector_as_it_was),
      cmocka_unit_test(a_map_of_arrays_gives_2_for_what_it_lacks),
      cmocka_unit_test(a_map_of_text_gives_2_for_what_it_lacks),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
