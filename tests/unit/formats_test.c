// What all file formats promise: readers and writers, listings, and refusal of damaged files.
// tests/python/test_files.py checks the bytes against other libraries.
#include "base/text.h"
#include "io/deflate.h"
#include "unit/scratch.h"

// A file in memory that moves at most seven bytes a call, and fails at `limit`.
typedef struct tape {
  wf_text bytes;
  size_t position, limit;
} tape;

static int64_t write_tape(void *context, const void *bytes, size_t count) {
  tape *t = context;
  if (t->limit && t->bytes.length >= t->limit) return -1;
  if (count > 7) count = 7;
  wf_text_append(&t->bytes, bytes, count);
  return (int64_t)count;
}

static int64_t read_tape(void *context, void *bytes, size_t count) {
  tape *t = context;
  if (t->limit && t->position >= t->limit) return -1;
  if (count > 7) count = 7;
  if (count > t->bytes.length - t->position) count = t->bytes.length - t->position;
  memcpy(bytes, t->bytes.data + t->position, count);
  t->position += count;
  return (int64_t)count;
}

static wf_dict *load_tape(tape t) {
  return wf_load_from((&(wf_reader){sizeof(wf_reader), read_tape, &t, "tape"}));
}

static wf_dict *load_bytes(const char *bytes, size_t size) {
  return load_tape((tape){.bytes = {.data = (char *)bytes, .length = size}});
}

static wf_status save_tape(tape *t, const wf_dict *arrays, const wf_save_options *options) {
  return (wf_save_to)(&(wf_writer){sizeof(wf_writer), write_tape, t, "tape"}, arrays, options);
}

static void expect_refusal(wf_dict *loaded, wf_status kind, const char *text) {
  assert_null(loaded);
  assert_fails(wf_last_status(), kind, text);
}

static const wf_save_options ways[] = {{sizeof ways[0], WF_FORMAT_SAFETENSORS, false},
                                       {sizeof ways[0], WF_FORMAT_NPY, false},
                                       {sizeof ways[0], WF_FORMAT_NPZ, false},
                                       {sizeof ways[0], WF_FORMAT_NPZ, true},
                                       {sizeof ways[0], WF_FORMAT_GGUF, false}};
#define EACH_WAY(way) \
  for (const wf_save_options *way = ways; way < ways + sizeof ways / sizeof *ways; way++)

static wf_dict *example(void) {
  wf_dict *arrays = wf_dict_new();
  wf_array a = wf_transpose(wf_reshape(wf_arange(0, 8, 1, WF_FLOAT32), WF_SHAPE(2, 4)));
  assert_ok(wf_dict_set(arrays, "arr_0", a));
  assert_ok(wf_dict_set_metadata(arrays, "note", "text"));
  return arrays;
}

static tape example_file(const wf_save_options *way) {
  tape t = {0};
  wf_dict *arrays = example();
  assert_ok(save_tape(&t, arrays, way));
  wf_dict_free(arrays);
  return t;
}

TEST(every_format_goes_through_writers_and_readers) {
  EACH_WAY(way) {
    tape t = example_file(way);
    wf_dict *loaded = load_tape(t);
    assert_values(wf_dict_get(loaded, "arr_0"), 0, 4, 1, 5, 2, 6, 3, 7);
    t.limit = 20;
    expect_refusal(load_tape(t), WF_IO_ERROR, "tape: the reader failed");
    assert_fails(save_tape(&t, loaded, way), WF_IO_ERROR, "tape: the writer failed");
    wf_dict_free(loaded);
    wf_text_free(&t.bytes);
  }
}

TEST(a_listing_tells_the_format_from_the_content) {
  EACH_WAY(way) {
    wf_dict *arrays = example();
    assert_ok((wf_save)("file", arrays, way));
    wf_listing *listing = wf_list_file("file");
    assert_int_equal(listing->format, way->format);
    assert_int_equal(listing->count, 1);
    assert_string_equal(listing->tensors[0].type, "float32");
    assert_string_equal(WF_INTS_TEXT(listing->tensors[0].shape), "(4,2)");
    assert_int_equal(listing->tensors[0].bytes, 32);
    assert_null(wf_load("file", .format = WF_FORMAT_IDX));
    wf_listing_free(listing);
    wf_dict_free(arrays);
  }
}

// Only an archive has checksums, so in other formats a changed byte may give another valid file.
TEST(a_cut_is_refused_and_no_changed_byte_does_harm) {
  EACH_WAY(way) {
    tape t = example_file(way);
    for (size_t at = 0; at < t.bytes.length; at++) {
      expect_refusal(load_bytes(t.bytes.data, at), WF_IO_ERROR, "tape: ");
      for (int change = 1; change < 256; change = 2 * change + 1) {
        WF_SCOPE;
        t.bytes.data[at] = (char)(t.bytes.data[at] ^ change);
        wf_dict *loaded = load_tape(t);
        if (!loaded) assert_int_not_equal(wf_last_status(), WF_MEMORY_ERROR);
        if (loaded && way->format == WF_FORMAT_NPZ) {
          assert_values(wf_dict_get(loaded, "arr_0"), 0, 4, 1, 5, 2, 6, 3, 7);
        }
        wf_dict_free(loaded);
        t.bytes.data[at] = (char)(t.bytes.data[at] ^ change);
      }
    }
    wf_text_free(&t.bytes);
  }
}

#define LITERAL(text) text, sizeof(text) - 1
#define ONE "\1\0\0\0\0\0\0\0"
#define NONE "\0\0\0\0\0\0\0\0"
#define HUGE_COUNT "\0\0\0\0\0\0\0\x10"
#define GGUF_WITH_A_LIST "GGUF\3\0\0\0" NONE ONE ONE "k\x09\0\0\0"

TEST(false_sizes_and_impostors_are_named) {
  expect_refusal(load_bytes(LITERAL("GGUF\3\0\0\0" HUGE_COUNT NONE)), WF_IO_ERROR, "false");
  expect_refusal(load_bytes(LITERAL(GGUF_WITH_A_LIST "\x08\0\0\0" HUGE_COUNT)), WF_IO_ERROR,
                 "false");
  expect_refusal(load_bytes(LITERAL("GGUF\1\0\0\0" NONE)), WF_UNSUPPORTED_ERROR, "version 1");
  expect_refusal(load_bytes(LITERAL("\223NUMPY\2\0\xff\xff\xff\xff")), WF_IO_ERROR, "the limit");
  expect_refusal(load_bytes(LITERAL("\223NUMPY\1\0\x3f\0{'descr':'<f4','fortran_order':False,"
                                    "'shape':(999999999999999)}")),
                 WF_IO_ERROR, "cut short: shape");
  expect_refusal(load_bytes(LITERAL("version https://git-lfs.github.com")), WF_IO_ERROR, "LFS");
  expect_refusal(load_bytes(LITERAL("\n<!DOCTYPE html><html>")), WF_IO_ERROR, "HTML");
  expect_refusal(load_bytes(LITERAL("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 j")), WF_IO_ERROR,
                 "PyTorch");
  expect_refusal(load_bytes(LITERAL("label,pixel,pixel")), WF_IO_ERROR, "not a safetensors, npy");

  wf_text deep = {0};
  wf_text_append(&deep, LITERAL(GGUF_WITH_A_LIST));
  for (int i = 0; i < 1000; i++) wf_text_append(&deep, LITERAL("\x09\0\0\0" ONE));
  expect_refusal(load_tape((tape){.bytes = deep}), WF_IO_ERROR, "nests more than 16");
  wf_text_free(&deep);
}

TEST(metadata_is_typed_and_checked) {
  wf_dict *dict = example();
  wf_metadata value = {WF_METADATA_NUMBER, WF_INT16, 1, .numbers = &(int16_t){-7}};
  assert_ok(wf_dict_set_metadata_value(dict, "n", &value));
  int64_t integer = 0;
  double real = 0;
  assert_ok(wf_dict_get_metadata_int(dict, "n", &integer));
  assert_ok(wf_dict_get_metadata_float(dict, "n", &real));
  assert_true(integer == -7 && real == -7);
  assert_null(wf_dict_get_metadata(dict, "n"));
  assert_fails(wf_dict_get_metadata_int(dict, "note", &integer), WF_TYPE_ERROR, "not a number");
  assert_fails(wf_dict_get_metadata_int(dict, "x", &integer), WF_VALUE_ERROR, "no metadata 'x'");
  assert_fails(wf_save("a.safetensors", dict), WF_TYPE_ERROR, "'n' is not text");
  assert_true(wf_dict_remove_metadata(dict, "n"));
  assert_ok(wf_save("a.safetensors", dict));

  value = (wf_metadata){WF_METADATA_LISTS, .count = 1, .items = &value};
  assert_fails(wf_dict_set_metadata_value(dict, "n", &value), WF_VALUE_ERROR, "too deep");
  value.kind = WF_METADATA_TEXTS;
  assert_fails(wf_dict_set_metadata_value(dict, "n", &value), WF_VALUE_ERROR, "wrong kind");
  wf_dict_free(dict);
}

TEST(a_save_refuses_what_the_format_cannot_hold) {
  wf_dict *dict = example();
  assert_fails(wf_save("a.bin", dict), WF_VALUE_ERROR, "extension");
  assert_fails(wf_save("a.npy", dict, .compress = true), WF_VALUE_ERROR, "only npz");
  wf_quantized blocks = {WF_QUANT_Q8_0, .data = wf_zeros(WF_SHAPE(2, 33), WF_UINT8)};
  assert_fails(wf_dict_set_quantized(dict, "w", blocks), WF_VALUE_ERROR, "34-byte");
  blocks.data = wf_zeros(WF_SHAPE(2, 34), WF_UINT8);
  assert_ok(wf_dict_set_quantized(dict, "w", blocks));
  assert_fails(wf_save("a.npz", dict), WF_TYPE_ERROR, "'w' is made of GGUF blocks");
  assert_ok(wf_dict_set(dict, "w", blocks.data));
  expect_failure(wf_dict_get_quantized(dict, "w").data, WF_TYPE_ERROR, "not quantised");
  assert_fails(wf_save("a.gguf", dict), WF_TYPE_ERROR, "'w' is uint8");
  assert_fails(wf_save("a.npy", dict), WF_VALUE_ERROR, "one array, not 2");
  assert_int_not_equal(access("a.gguf", F_OK), 0);
  wf_dict_free(dict);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_format_goes_through_writers_and_readers),
      cmocka_unit_test(a_listing_tells_the_format_from_the_content),
      cmocka_unit_test(a_cut_is_refused_and_no_changed_byte_does_harm),
      cmocka_unit_test(false_sizes_and_impostors_are_named),
      cmocka_unit_test(metadata_is_typed_and_checked),
      cmocka_unit_test(a_save_refuses_what_the_format_cannot_hold),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
