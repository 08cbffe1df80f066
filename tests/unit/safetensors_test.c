// safetensors files, and the dictionary that holds their contents.
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>

#include "unit/scratch.h"

#define REFERENCE WEFT_TEST_DATA "/reference.safetensors"
#define TENSOR(name, dtype, shape, offsets) \
  "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static void put_file(const char *path, const char *header, const void *data, size_t size) {
  uint64_t length = strlen(header);
  put_bytes(path, "w", &length, sizeof length);
  put_bytes(path, "a", header, length);
  put_bytes(path, "a", data, size);
}

static wf_dict *load(const char *path) {
  wf_dict *arrays = wf_load_safetensors(path);
  if (!arrays) fail_msg("%s", wf_last_error());
  return arrays;
}

static void expect_refusal(const char *path, wf_status kind, const char *text) {
  assert_null(wf_load_safetensors(path));
  assert_fails(wf_last_status(), kind, text);
}

static wf_status save_one(const char *path, const char *name, wf_array a) {
  wf_dict *arrays = wf_dict_new();
  assert_ok(wf_dict_set(arrays, name, a));
  wf_status status = wf_save_safetensors(path, arrays);
  wf_dict_free(arrays);
  return status;
}

static wf_array load_one(const char *path, const char *name) {
  wf_dict *arrays = load(path);
  wf_array a = wf_dict_get(arrays, name);
  wf_dict_free(arrays);
  return a;
}

static size_t count_entries(const char *folder) {
  DIR *listing = opendir(folder);
  assert_non_null(listing);
  size_t count = 0;
  while (readdir(listing)) count++;
  closedir(listing);
  return count;
}

TEST(a_dictionary_keeps_its_order_as_it_changes) {
  wf_dict *dict = wf_dict_new();
  char name[16];
  for (int i = 0; i < 100; i++) {
    snprintf(name, sizeof name, "%d", 99 - i);
    assert_ok(wf_dict_set(dict, name, wf_scalar(i, WF_INT32)));
  }
  assert_ok(wf_dict_set(dict, "97", wf_scalar(-1, WF_INT32)));
  assert_true(wf_dict_remove(dict, "98"));
  assert_false(wf_dict_remove(dict, "98"));
  assert_int_equal(wf_dict_count(dict), 99);
  assert_string_equal(wf_dict_name(dict, 1), "97");
  assert_int_equal(wf_dict_find(dict, "0"), 98);
  assert_true(wf_item(wf_dict_at(dict, 1)) == -1 && wf_item(wf_dict_get(dict, "9")) == 90);
  expect_failure(wf_dict_get(dict, "98"), WF_VALUE_ERROR, "'98'");
  expect_failure(wf_dict_at(dict, 99), WF_INDEX_ERROR, "99");
  assert_fails(wf_dict_set(dict, "9", wf_error_array(WF_TYPE_ERROR, "no")), WF_TYPE_ERROR, "no");
  wf_dict_clear(dict);
  assert_true(wf_dict_find(dict, "9") < 0);
  wf_dict_free(dict);
}

// What data/make_safetensors.py wrote.
static void expect_reference(const wf_dict *arrays) {
  for (wf_dtype dtype = WF_UINT8; dtype <= WF_BFLOAT16; dtype++) {
    wf_array a = wf_dict_get(arrays, wf_dtype_name(dtype));
    expect_type(a, dtype, "(2,3)");
    expect_values(a, 0, NUMBERS(0, 1, 2, 3, 4, 5));
  }
  expect_same(wf_dict_get(arrays, "bool"), ARRAY(WF_BOOL, WF_SHAPE(2, 3), 0, 1, 0, 1, 0, 1));
  expect_values(wf_imag(wf_dict_get(arrays, "complex64")), 0, NUMBERS(2, -3.5));
  expect_type(wf_dict_get(arrays, "empty"), WF_FLOAT32, "(0,4)");
  expect_same(wf_dict_get(arrays, "\"scalar\"\né🧵"), wf_scalar(2.5, WF_FLOAT32));
  const char *const byte_floats[] = {"e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"};
  for (size_t i = 0; i < 5; i++) {
    char widened[32];
    snprintf(widened, sizeof widened, "%s widened", byte_floats[i]);
    expect_same(wf_dict_get(arrays, byte_floats[i]), wf_dict_get(arrays, widened));
  }
  assert_string_equal(wf_dict_get_metadata(arrays, "format"), "pt");
}

TEST(every_dtype_loads_and_survives_saving) {
  wf_dict *arrays = load(REFERENCE);
  expect_reference(arrays);
  assert_ok(wf_save_safetensors("copy", arrays));
  wf_dict *copy = load("copy");
  expect_reference(copy);
  for (size_t i = 0; i < wf_dict_count(arrays); i++) {
    assert_string_equal(wf_dict_name(copy, i), wf_dict_name(arrays, i));
  }
  wf_dict_free(arrays);
  wf_dict_free(copy);
}

TEST(a_view_is_saved_in_row_major_order) {
  assert_ok(save_one("view", "t", wf_transpose(ARRAY(WF_INT8, WF_SHAPE(2, 2), 1, 2, 3, 4))));
  expect_values(load_one("view", "t"), 0, NUMBERS(1, 3, 2, 4));
}

TEST(data_may_lie_at_any_alignment) {
  for (int padding = 0; padding < 8; padding++) {
    char header[200];
    snprintf(header, sizeof header, "{\"__metadata__\":null,%s}%*s",
             TENSOR("x", "F64", "2", "0,16"), padding, "");
    put_file("padded", header, (const double[]){0.1, -7}, 16);
    expect_values(load_one("padded", "x"), 0, NUMBERS(0.1, -7));
  }
}

// It is copied out of the mapping in pieces.
TEST(a_large_misaligned_tensor_is_read_whole) {
  enum { COUNT = 2200000 };
  wf_array numbers = wf_arange(0, COUNT, 1, WF_INT32);
  const char *header = "{" TENSOR("x", "I32", "2200000", "0,8800000") "} ";
  assert_int_not_equal(strlen(header) % 4, 0);
  put_file("odd", header, wf_data(numbers, WF_INT32), 4 * (size_t)COUNT);
  assert_true(wf_item(wf_all(wf_equal(load_one("odd", "x"), numbers))));
}

TEST(a_bad_header_is_refused_with_its_cause) {
  const struct {
    const char *header, *cause;
  } rows[] = {
      {"{" TENSOR("a", "F32", "4", "0,16") "}", "cut short: tensor 'a'"},
      {"{" TENSOR("a", "U8", "8", "0,8") "," TENSOR("b", "U8", "4", "4,8") "}",
       "'a' and 'b' overlap"},
      {"{" TENSOR("a", "U8", "4", "0,4") "," TENSOR("a", "U8", "4", "4,8") "}",
       "'a' appears twice"},
      {"{" TENSOR("a", "U8", "4", "4,8") "}", "gap before 'a'"},
      {"{" TENSOR("a", "U8", "4", "0,4") "}", "4 bytes follow"},
      {"{" TENSOR("a", "F32", "3", "0,8") "}", "do not fit F32 of shape (3)"},
      {"{" TENSOR("a", "U8", "8", "8,0") "}", "do not fit"},
      {"{" TENSOR("a", "U8", "8", "0,18446744073709551615") "}", "bad data_offsets"},
      {"{" TENSOR("a", "U8", "-8", "0,8") "}", "bad shape"},
      {"{" TENSOR("a", "U8", "4294967296,4294967296", "0,0") "}", "impossibly large"},
      {"{" TENSOR("a\\u0000b", "U8", "8", "0,8") "}", "NUL"},
      {"{\"a\":7}", "no dtype"},
      {"{\"__metadata__\":{\"k\":1}}", "'k' is not text"},
      {"[]", "no JSON object"},
      {"{\"a\"}", "bad: in its header, line 1, column 5"},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    put_file("bad", rows[i].header, "12345678", 8);
    expect_refusal("bad", WF_IO_ERROR, rows[i].cause);
  }
  put_file("bad", "{" TENSOR("a", "F4", "16", "0,8") "}", "12345678", 8);
  expect_refusal("bad", WF_UNSUPPORTED_ERROR, "dtype F4");
}

TEST(a_file_cut_anywhere_is_refused) {
  assert_ok(save_one("cut", "x", wf_ones(WF_SHAPE(5), WF_FLOAT32)));
  struct stat info;
  assert_int_equal(stat("cut", &info), 0);
  for (off_t size = info.st_size - 1; size > 0; size--) {
    assert_int_equal(truncate("cut", size), 0);
    expect_refusal("cut", WF_IO_ERROR, "cut short");
  }
}

TEST(what_is_there_instead_is_named) {
  expect_refusal("100%s", WF_IO_ERROR, "100%s: No such file");
  expect_refusal(".", WF_IO_ERROR, "neither model.safetensors nor");
  put_text("other", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
  expect_refusal("other", WF_IO_ERROR, "Git LFS pointer");
  put_text("other", "<html><body>Sign in</body></html>");
  expect_refusal("other", WF_IO_ERROR, "HTML page");
  put_text("other", "some notes of mine");
  expect_refusal("other", WF_IO_ERROR, "not a safetensors file");
}

TEST(shards_load_as_one_and_stay_in_their_folder) {
  const char *index = "model/model.safetensors.index.json";
  assert_int_equal(mkdir("model", 0700), 0);
  put_file("model/1", "{" TENSOR("a", "U8", "", "0,1") "," TENSOR("c", "U8", "", "1,2") "}", "\1\3",
           2);
  put_file("model/2", "{" TENSOR("b", "U8", "", "0,1") "}", "\2", 1);
  put_text(index, "{\"weight_map\":{\"a\":\"1\",\"b\":\"2\",\"c\":\"1\"}}");
  assert_true(wf_item(load_one("model", "b")) == 2 && wf_item(load_one(index, "c")) == 3);

  put_text(index, "{\"weight_map\":{\"a\":\"1\",\"b\":\"3\"}}");
  expect_refusal("model", WF_IO_ERROR, "model/3 is missing: download or copy it again");
  put_text(index, "{\"weight_map\":{\"a\":\"1\",\"c\":\"2\"}}");
  expect_refusal("model", WF_IO_ERROR, "model/2: it lacks 'c'");
  put_text(index, "{\"weight_map\":{\"a\":\"../model/1\"}}");
  expect_refusal("model", WF_IO_ERROR, "within the folder");
  put_text(index, "{\"weight_map\":{\"a\":\"/1\"}}");
  expect_refusal("model", WF_IO_ERROR, "within the folder");
}

TEST(a_folder_with_no_index_or_a_stale_one_loads) {
  const char *index = "old/model.safetensors.index.json";
  assert_int_equal(mkdir("old", 0700), 0);
  put_file("old/model-00001-of-00002.safetensors", "{" TENSOR("a", "U8", "", "0,1") "}", "\1", 1);
  expect_refusal("old", WF_IO_ERROR, "old/model-00002-of-00002.safetensors is missing");
  put_file("old/model-00002-of-00002.safetensors", "{" TENSOR("b", "U8", "", "0,1") "}", "\2", 1);
  assert_true(wf_item(load_one("old", "b")) == 2);
  put_text(index, "{\"weight_map\":{\"a\":\"1\",\"b\":\"2\"}}");
  assert_true(wf_item(load_one("old", "a")) == 1);
  expect_refusal(index, WF_IO_ERROR, "old/1 is missing");

  // An index of which some shards are there is not stale, and one whole file comes before it.
  put_file("old/2", "{" TENSOR("b", "U8", "", "0,1") "}", "\3", 1);
  expect_refusal("old", WF_IO_ERROR, "old/1 is missing");
  put_file("old/model.safetensors", "{" TENSOR("b", "U8", "", "0,1") "}", "\4", 1);
  assert_true(wf_item(load_one("old", "b")) == 4);
}

TEST(a_mapped_file_holds_no_descriptor_and_can_be_saved_over) {
  wf_array counting = wf_arange(0, 1 << 21, 1, WF_INT32);
  assert_ok(save_one("large", "x", counting));
  size_t descriptors = count_entries("/dev/fd");
  wf_array mapped = load_one("large", "x");
  assert_int_equal(count_entries("/dev/fd"), descriptors);
  assert_ok(save_one("large", "a longer name", mapped));
  expect_same(load_one("large", "a longer name"), counting);
  assert_ok(save_one("large", "x", wf_scalar(1, WF_INT8)));
  expect_same(mapped, counting);
}

TEST(a_failed_save_leaves_the_old_file_and_nothing_else) {
  wf_array old = wf_scalar(7, WF_INT32), large = wf_ones(WF_SHAPE(4096), WF_FLOAT32);
  assert_ok(save_one("kept", "x", old));
  assert_ok(WF_EVAL(large));
  size_t entries = count_entries(".");

  struct rlimit limit;
  assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
  signal(SIGXFSZ, SIG_IGN);
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max}), 0);
  wf_status status = save_one("kept", "x", large);
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
  assert_fails(status, WF_IO_ERROR, "kept: File too large");

  assert_fails(save_one("kept", "\xff", old), WF_VALUE_ERROR, "not UTF-8");
  assert_fails(save_one("kept", "__metadata__", old), WF_VALUE_ERROR, "reserved");
  assert_fails(save_one("kept", "x", wf_take(large, 4096)), WF_INDEX_ERROR, "kept");
  assert_fails(save_one("absent/file", "x", old), WF_IO_ERROR, "absent/file: No such file");
  expect_same(load_one("kept", "x"), old);
  assert_int_equal(count_entries("."), entries);
}

TEST(saving_keeps_a_link_and_permissions) {
  put_text("target", "old");
  assert_true(chmod("target", 0660) == 0 && symlink("target", "link") == 0);
  assert_ok(save_one("link", "x", wf_scalar(3, WF_INT32)));
  assert_true(wf_item(load_one("target", "x")) == 3);
  struct stat info;
  assert_true(stat("target", &info) == 0 && (info.st_mode & 0777) == 0660);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_dictionary_keeps_its_order_as_it_changes),
      cmocka_unit_test(every_dtype_loads_and_survives_saving),
      cmocka_unit_test(a_view_is_saved_in_row_major_order),
      cmocka_unit_test(data_may_lie_at_any_alignment),
      cmocka_unit_test(a_large_misaligned_tensor_is_read_whole),
      cmocka_unit_test(a_bad_header_is_refused_with_its_cause),
      cmocka_unit_test(a_file_cut_anywhere_is_refused),
      cmocka_unit_test(what_is_there_instead_is_named),
      cmocka_unit_test(shards_load_as_one_and_stay_in_their_folder),
      cmocka_unit_test(a_folder_with_no_index_or_a_stale_one_loads),
      cmocka_unit_test(a_mapped_file_holds_no_descriptor_and_can_be_saved_over),
      cmocka_unit_test(a_failed_save_leaves_the_old_file_and_nothing_else),
      cmocka_unit_test(saving_keeps_a_link_and_permissions),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
