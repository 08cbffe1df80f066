// IDX files, plain and within gzip.
#include "fuzz/tensors.h"
#include "io/deflate.h"

static void add_plain_and_packed(const void *data, size_t size) {
  add_seed(data, size);
  wf_text packed = {0};
  wf_text_append(&packed, "\x1f\x8b\x08\0\0\0\0\0\0\x03", 10);
  REQUIRE(!wf_deflate(&(wf_bytes){data, size}, 1, &packed));
  wf_put_number(&packed, wf_checksum(0, data, size), 4);
  wf_put_number(&packed, size, 4);
  add_seed(packed.data, packed.length);
  wf_text_free(&packed);
}

static void add_seeds(void) {
  static const char bytes[] = "\0\0\x08\2\0\0\0\2\0\0\0\3pixels";
  static const char floats[] = "\0\0\x0d\1\0\0\0\2fourfive";
  add_plain_and_packed(bytes, sizeof bytes - 1);
  add_plain_and_packed(floats, sizeof floats - 1);
}

FUZZ_TARGET(idx, add_seeds, 2000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return try_tensors(data, size, WF_FORMAT_IDX);
}
