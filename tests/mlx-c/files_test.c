// npy, safetensors and GGUF files at a path. versions_test.c has readers and writers.
#include <unistd.h>

#include "support.h"
#include "unit/scratch.h"

MLX_TEST(save_evaluates_and_adds_the_extension_once) {
  OK(mlx_save("a", RUN(mlx_transpose, counting(2, 2))));
  OK(mlx_save("b.npy", ROW(5)));
  HOLDS(RUN(mlx_load, "a.npy"), 0, 2, 1, 3);
  HOLDS(RUN(mlx_load, "b.npy"), 5);
  FAILS(mlx_save("c", mlx_array_empty), "non-empty");
  assert_int_not_equal(access("c.npy", F_OK), 0);
}

MLX_TEST(safetensors_keep_arrays_and_metadata) {
  mlx_map_string_to_array *arrays = EMPTY(mlx_map_string_to_array);
  mlx_map_string_to_string *metadata = EMPTY(mlx_map_string_to_string);
  *arrays = mlx_map_string_to_array_new();
  *metadata = mlx_map_string_to_string_new();
  OK(mlx_map_string_to_array_insert(*arrays, "w", counting(1, 3)) ||
     mlx_map_string_to_string_insert(*metadata, "format", "mlx"));
  OK(mlx_save_safetensors("model", *arrays, *metadata));
  arrays = EMPTY(mlx_map_string_to_array);
  metadata = EMPTY(mlx_map_string_to_string);
  OK(mlx_load_safetensors(arrays, metadata, "model.safetensors", cpu));
  FAILS(mlx_load_safetensors(arrays, metadata, "absent", cpu), "absent");
  HOLDS(GET(mlx_array, mlx_map_string_to_array_get, *arrays, "w"), 0, 1, 2);
  const char *format;
  OK(mlx_map_string_to_string_get(&format, *metadata, "format"));
  assert_string_equal(format, "mlx");
}

static void expect_kind(mlx_io_gguf contents, const char *key, const char *kind) {
  bool array, string, strings;
  OK(mlx_io_gguf_has_metadata_array(&array, contents, key) ||
     mlx_io_gguf_has_metadata_string(&string, contents, key) ||
     mlx_io_gguf_has_metadata_vector_string(&strings, contents, key));
  assert_int_equal(array + string + strings, 1);
  assert_string_equal(array ? "array" : string ? "string" : "strings", kind);
}

MLX_TEST(gguf_keeps_each_kind_of_metadata) {
  mlx_io_gguf contents = KEEP(mlx_io_gguf, mlx_io_gguf_new());
  mlx_vector_string tokens =
      KEEP(mlx_vector_string, mlx_vector_string_new_data((const char *[]){"a", "bc"}, 2));
  OK(mlx_io_gguf_set_array(contents, "w", counting(2, 2)) ||
     mlx_io_gguf_set_metadata_string(contents, "name", "tiny"));
  OK(mlx_io_gguf_set_metadata_array(contents, "eps", SCALAR(0.5F)) ||
     mlx_io_gguf_set_metadata_array(contents, "scores", ROW(1, 2)));
  OK(mlx_io_gguf_set_metadata_vector_string(contents, "tokens", tokens));
  FAILS(mlx_io_gguf_set_metadata_array(contents, "matrix", counting(2, 2)), "shape (2,2)");
  OK(mlx_save_gguf("model", contents));

  mlx_io_gguf loaded = GET(mlx_io_gguf, mlx_load_gguf, "model.gguf", cpu);
  assert_int_equal(mlx_vector_string_size(GET(mlx_vector_string, mlx_io_gguf_get_keys, loaded)), 1);
  HOLDS(GET(mlx_array, mlx_io_gguf_get_array, loaded, "w"), 0, 1, 2, 3);
  HOLDS(GET(mlx_array, mlx_io_gguf_get_metadata_array, loaded, "scores"), 1, 2);
  TEXT_IS(mlx_array_tostring, GET(mlx_array, mlx_io_gguf_get_metadata_array, loaded, "eps"),
          "array(0.5, dtype=float32)");
  assert_string_equal(
      mlx_string_data(GET(mlx_string, mlx_io_gguf_get_metadata_string, loaded, "name")), "tiny");
  char *token;
  OK(mlx_vector_string_get(
      &token, GET(mlx_vector_string, mlx_io_gguf_get_metadata_vector_string, loaded, "tokens"), 1));
  assert_string_equal(token, "bc");
  expect_kind(loaded, "eps", "array");
  expect_kind(loaded, "name", "string");
  expect_kind(loaded, "tokens", "strings");
  assert_int_equal(mlx_io_gguf_get_array(EMPTY(mlx_array), loaded, "absent"), 2);
  assert_int_equal(mlx_io_gguf_has_metadata_string(&(bool){0}, loaded, "absent"), 2);
  assert_int_equal(mlx_io_gguf_get_metadata_array(EMPTY(mlx_array), loaded, "name"), 3);
}

MLX_TEST(gguf_blocks_load_as_affine_weights_of_the_same_values) {
  float values[32];
  for (int i = 0; i < 32; i++) values[i] = (float)((i * 5 + i / 16) % 16 - 8);
  wf_dict *stored = wf_dict_new();
  wf_quantized blocks =
      wf_quantize(wf_from_data(values, 32, WF_FLOAT32, WF_SHAPE(1, 32)), .mode = WF_QUANT_Q4_0);
  assert_ok(wf_dict_set_quantized(stored, "up.weight", blocks) ||
            wf_dict_set_quantized(stored, "table", blocks) || wf_save("blocks.gguf", stored));
  wf_dict_free(stored);
  mlx_io_gguf loaded = GET(mlx_io_gguf, mlx_load_gguf, "blocks.gguf", cpu);
  const char *names[] = {"up.weight", "up.scales", "up.biases", "table"};
  mlx_array parts[4];
  for (int i = 0; i < 4; i++) parts[i] = GET(mlx_array, mlx_io_gguf_get_array, loaded, names[i]);
  expect_elements(
      RUN(mlx_dequantize, parts[0], parts[1], parts[2], (mlx_optional_int){32, true},
          (mlx_optional_int){4, true}, "affine", mlx_array_empty, (mlx_optional_dtype){0}),
      values, 32);
  assert_int_equal(mlx_array_dtype(parts[3]), MLX_FLOAT16);
  expect_elements(parts[3], values, 32);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(save_evaluates_and_adds_the_extension_once),
      cmocka_unit_test(safetensors_keep_arrays_and_metadata),
      cmocka_unit_test(gguf_keeps_each_kind_of_metadata),
      cmocka_unit_test(gguf_blocks_load_as_affine_weights_of_the_same_values),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
