// IDX files, plain and compressed. The gzip bytes come from Python's gzip.compress.
#include "unit/scratch.h"

#define BYTES(...) ((const uint8_t[]){__VA_ARGS__}), sizeof((const uint8_t[]){__VA_ARGS__})

static const uint8_t plain[] = {0, 0, 8, 2, 0, 0, 0, 2, 0, 0, 0, 3, 1, 2, 3, 4, 5, 255};
static const uint8_t packed[] = {31,  139, 8,  0,   0,   0,  0,  0,   2,  3,  99,  96,
                                 224, 96,  98, 96,  96,  0,  97, 102, 70, 38, 102, 22,
                                 214, 255, 0,  240, 222, 95, 33, 18,  0,  0,  0};
static const uint8_t packed_in_two_members[] = {
    31, 139, 8,   0,   0,  0,   0,  0,   2,   3, 99,  96,  224, 96,  98, 96, 96, 0,  0,  52,
    92, 21,  7,   7,   0,  0,   0,  31,  139, 8, 0,   0,   0,   0,   0,  2,  3,  99, 98, 96,
    96, 96,  102, 100, 98, 102, 97, 253, 15,  0, 143, 142, 86,  246, 11, 0,  0,  0};
// 100 bytes of data under a header that claims 2^56.
static const uint8_t packed_boast[] = {31, 139, 8,   0,   0,   0,   0,  0,  2,  3, 99,
                                       96, 224, 96,  250, 15,  4,   12, 32, 76, 7, 0,
                                       0,  150, 169, 206, 156, 112, 0,  0,  0};
// The magic of an npy file.
static const uint8_t packed_npy[] = {31,  139, 8,  0, 0, 0,  0,   0,   2,   3, 155, 236, 23,
                                     234, 27,  16, 9, 0, 97, 118, 110, 225, 6, 0,   0,   0};

static wf_array load(const void *bytes, size_t size) {
  put_bytes("100%s", "w", bytes, size);
  return wf_load_idx("100%s");
}

static void expect_example(wf_array a) {
  expect_type(a, WF_UINT8, "(2,3)");
  expect_values(a, 0, NUMBERS(1, 2, 3, 4, 5, 255));
}

TEST(every_element_type_is_read_as_big_endian) {
  expect_example(load(plain, sizeof plain));
  expect_same(load(BYTES(0, 0, 9, 0, 0xfe)), wf_scalar(-2, WF_INT8));
  expect_same(load(BYTES(0, 0, 11, 1, 0, 0, 0, 2, 1, 2, 0xff, 0xfe)),
              ARRAY(WF_INT16, WF_SHAPE(2), 258, -2));
  expect_same(load(BYTES(0, 0, 12, 0, 1, 2, 3, 4)), wf_scalar(0x01020304, WF_INT32));
  expect_same(load(BYTES(0, 0, 13, 0, 0x3f, 0xc0, 0, 0)), wf_scalar(1.5, WF_FLOAT32));
  expect_same(load(BYTES(0, 0, 14, 0, 0xc0, 4, 0, 0, 0, 0, 0, 0)), wf_scalar(-2.5, WF_FLOAT64));
  expect_type(load(BYTES(0, 0, 8, 1, 0, 0, 0, 0)), WF_UINT8, "(0)");
}

TEST(gzip_is_known_by_its_content) {
  expect_example(load(packed, sizeof packed));
  expect_example(load(packed_in_two_members, sizeof packed_in_two_members));
  put_bytes("images.gz", "w", plain, sizeof plain);
  expect_example(wf_load_idx("images.gz"));
  expect_example(wf_load_idx("images"));
}

TEST(a_file_cut_anywhere_is_refused) {
  for (size_t size = 1; size < sizeof plain; size++) {
    expect_failure(load(plain, size), WF_IO_ERROR, "100%s: the file is cut short");
  }
  for (size_t size = 1; size < sizeof packed; size++) {
    expect_failure(load(packed, size), WF_IO_ERROR, "cut short");
  }
}

TEST(a_false_header_or_checksum_is_refused) {
  expect_failure(load(packed_boast, sizeof packed_boast), WF_IO_ERROR, "and 100 are there");
  expect_failure(load(BYTES(0, 0, 14, 2, 255, 255, 255, 255, 255, 255, 255, 255)), WF_IO_ERROR,
                 "impossible shape");
  expect_failure(load(BYTES(0, 0, 8, 17)), WF_IO_ERROR, "17 axes");
  expect_failure(load(BYTES(0, 0, 8, 0, 1, 2)), WF_IO_ERROR, "more data");
  uint8_t damaged[sizeof packed];
  memcpy(damaged, packed, sizeof packed);
  damaged[sizeof damaged - 6] ^= 1;
  expect_failure(load(damaged, sizeof damaged), WF_IO_ERROR, "damaged");
}

TEST(what_is_there_instead_is_named) {
  expect_failure(wf_load_idx("absent"), WF_IO_ERROR, "absent: No such file");
  expect_failure(wf_load_idx("."), WF_IO_ERROR, "folder");
  expect_failure(load("", 0), WF_IO_ERROR, "empty");
  expect_failure(load("\n<!DOCTYPE html>", 16), WF_IO_ERROR, "HTML");
  expect_failure(load("label,pixel", 11), WF_IO_ERROR, "not an IDX file");
  expect_failure(load(packed_npy, sizeof packed_npy), WF_IO_ERROR, "unpacked, the file is an npy");
  assert_int_equal(mkfifo("pipe", 0600), 0);
  expect_failure(wf_load_idx("pipe"), WF_IO_ERROR, "not a regular file");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_element_type_is_read_as_big_endian),
      cmocka_unit_test(gzip_is_known_by_its_content),
      cmocka_unit_test(a_file_cut_anywhere_is_refused),
      cmocka_unit_test(a_false_header_or_checksum_is_refused),
      cmocka_unit_test(what_is_there_instead_is_named),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
