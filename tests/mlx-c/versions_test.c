// The functions whose parameters differ between versions of mlx-c. It is built for each version,
// and says in ABI which one it expects.
#include "support.h"

_Static_assert(ABI == WEFT_MLXC_ABI, "the headers carry the version that was chosen");

#define IS_LATEST (ABI == WEFT_MLXC_ABI_0_7_0)

MLX_TEST(scans_medians_and_traces_take_their_version_s_parameters) {
  mlx_array a = counting(2, 2);
#if IS_LATEST
  HOLDS(RUN(mlx_cumsum, a, false, true, (mlx_optional_dtype){0}), 0, 1, 3, 6);
  HOLDS(RUN(mlx_cumprod, a, true, true, (mlx_optional_dtype){0}), 0, 6, 6, 3);
  HOLDS(RUN(mlx_cummax, a, true, true), 3, 3, 3, 3);
  HOLDS(RUN(mlx_cummin, a, false, true), 0, 0, 0, 0);
  HOLDS(RUN(mlx_logcumsumexp, ROW(-INFINITY, 2), false, true), -INFINITY, 2);
  HOLDS(RUN(mlx_median, a, false), 1.5F);
  HOLDS(RUN(mlx_trace, a), 3);
#else
  HOLDS(RUN(mlx_cumsum, a, 0, false, true), 0, 1, 2, 4);
  HOLDS(RUN(mlx_cumprod, a, 1, true, true), 0, 1, 6, 3);
  HOLDS(RUN(mlx_cummax, a, 1, true, true), 1, 1, 3, 3);
  HOLDS(RUN(mlx_cummin, a, 0, false, true), 0, 1, 0, 1);
  HOLDS(RUN(mlx_logcumsumexp, a, 0, false, false), -INFINITY, -INFINITY, 0, 1);
  HOLDS(RUN(mlx_median, a, LIST(1), false), 0.5F, 2.5F);
  HOLDS(RUN(mlx_trace, a, -1, 0, 1, MLX_INT32), 2);
#endif
}

MLX_TEST(attention_with_no_mask_sees_every_key) {
  mlx_array zeros = RUN(mlx_zeros, LIST(1, 1, 2, 1), MLX_FLOAT32), none = mlx_array_empty;
  mlx_array values = RUN(mlx_reshape, ROW(2, 4), LIST(1, 1, 2, 1));
#if ABI == WEFT_MLXC_ABI_FBA4470
  HOLDS(RUN(mlx_fast_scaled_dot_product_attention, zeros, zeros, values, 1, "", none, none), 3, 3);
#else
  HOLDS(RUN(mlx_fast_scaled_dot_product_attention, zeros, zeros, values, 1, "", none, none, true),
        3, 3);
#endif
}

static int count_traces(mlx_vector_array *outputs, mlx_vector_array inputs, void *traces) {
  count_call(traces);
  return mlx_vector_array_set(outputs, inputs);
}

static void apply_all(const mlx_closure closures[3]) {
  for (int i = 0; i < 3; i++)
    HOLDS(item(GET(mlx_vector_array, mlx_closure_apply, closures[i], VECTOR(ROW(4))), 0), 4);
}

MLX_TEST(traces_are_erased_by_id_or_all_at_once) {
  int traces = 0;
  mlx_closure plain = KEEP(mlx_closure, mlx_closure_new_func_payload(count_traces, &traces, NULL));
  mlx_closure closures[] = {GET(mlx_closure, mlx_detail_compile, plain, 1, false, NULL, 0),
                            GET(mlx_closure, mlx_detail_compile, plain, 2, false, NULL, 0),
                            GET(mlx_closure, mlx_compile, plain, false)};
  mlx_compile_cache cache = mlx_compile_cache_new();
  OK(mlx_detail_compile_cache(&cache));
  apply_all(closures);
#if IS_LATEST
  OK(mlx_detail_compile_erase(cache, 2));
  apply_all(closures);
  OK(mlx_detail_compile_clear_cache(cache));
#else
  OK(mlx_detail_compile_erase(2));
  apply_all(closures);
  OK(mlx_detail_compile_clear_cache());
#endif
  assert_int_equal(traces, 4);
  apply_all(closures);
  assert_int_equal(traces, 7);
  OK(mlx_compile_cache_free(cache));
}

// A file in memory that, like the readers of real clients, gives nothing if asked for too much.
typedef struct memory_file {
  char bytes[512];
  size_t length, position;
  bool has_failed;
  int frees;
} memory_file;

#if IS_LATEST
typedef size_t moved;
typedef int sought;
#define RETURN(value) return value
#else
typedef void moved;
typedef void sought;
#define RETURN(value) (void)(value)
#endif

static bool is_good(void *file) { return !((memory_file *)file)->has_failed; }
static size_t tell(void *file) { return ((memory_file *)file)->position; }
static void count_free(void *file) { ((memory_file *)file)->frees++; }

static const char *label(void *file) {
  (void)file;
  return "in memory";
}

static sought seek(void *descriptor, int64_t offset, int whence) {
  memory_file *file = descriptor;
  file->position = (size_t)offset + (whence == SEEK_END   ? file->length
                                     : whence == SEEK_CUR ? file->position
                                                          : 0);
  RETURN(0);
}

static moved read_bytes(void *descriptor, char *data, size_t count) {
  memory_file *file = descriptor;
  if (file->position + count > file->length) count = 0;
  memcpy(data, file->bytes + file->position, count);
  file->position += count;
  RETURN(count);
}

static moved write_bytes(void *descriptor, const char *data, size_t count) {
  memory_file *file = descriptor;
  file->has_failed = file->length + count > sizeof file->bytes;
  if (file->has_failed) count = 0;
  memcpy(file->bytes + file->length, data, count);
  file->length += count;
  RETURN(count);
}

static const mlx_io_vtable table = {is_good, is_good,     tell,  seek,      read_bytes,
                                    NULL,    write_bytes, label, count_free};

MLX_TEST(arrays_go_through_a_user_s_writer_and_reader) {
  memory_file file = {0};
  mlx_io_writer writer = mlx_io_writer_new(&file, table);
  mlx_io_reader reader = mlx_io_reader_new(&file, table);
  void *descriptors[2];
  OK(mlx_io_writer_descriptor(&descriptors[0], writer) ||
     mlx_io_reader_descriptor(&descriptors[1], reader));
  assert_true(descriptors[0] == &file && descriptors[1] == &file);
  TEXT_IS(mlx_io_writer_tostring, writer, "in memory");
  TEXT_IS(mlx_io_reader_tostring, reader, "in memory");

  mlx_map_string_to_array arrays = KEEP(mlx_map_string_to_array, mlx_map_string_to_array_new());
  mlx_map_string_to_string metadata =
      KEEP(mlx_map_string_to_string, mlx_map_string_to_string_new());
  OK(mlx_map_string_to_array_insert(arrays, "w", ROW(3, 4)));
  OK(mlx_save_writer(writer, ROW(1, 2)) || mlx_save_safetensors_writer(writer, arrays, metadata));
  assert_memory_equal(file.bytes, "\x93NUMPY", 6);
  HOLDS(RUN(mlx_load_reader, reader), 1, 2);
  mlx_map_string_to_array *loaded = EMPTY(mlx_map_string_to_array);
  OK(mlx_load_safetensors_reader(loaded, &metadata, reader, cpu));
  HOLDS(GET(mlx_array, mlx_map_string_to_array_get, *loaded, "w"), 3, 4);

  file.position = 0;
  file.length = 130;
  FAILS(mlx_load_reader(EMPTY(mlx_array), reader, cpu), "in memory");
  FAILS(mlx_save_writer(writer, counting(20, 20)), "in memory");
  OK(mlx_io_writer_free(writer) || mlx_io_reader_free(reader));
  assert_int_equal(file.frees, 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(scans_medians_and_traces_take_their_version_s_parameters),
      cmocka_unit_test(attention_with_no_mask_sees_every_key),
      cmocka_unit_test(traces_are_erased_by_id_or_all_at_once),
      cmocka_unit_test(arrays_go_through_a_user_s_writer_and_reader),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
