// npy files.
#include "fuzz/tensors.h"

static void add_seeds(void) {
  WF_SCOPE;
  wf_dict *dict = wf_dict_new();
  for (int dtype = WF_BOOL; dtype <= WF_COMPLEX64; dtype++) {
    wf_ints shape = {(int64_t[]){2, 3, 1}, (size_t)dtype % 4};
    REQUIRE(!wf_dict_set(dict, "a", wf_ones(shape, (wf_dtype)dtype)));
    add_dict_seed(dict, (wf_save_options){.format = WF_FORMAT_NPY});
  }
  wf_dict_free(dict);
  // What Weft does not write: version 2, with big-endian numbers in Fortran's order.
  static const char other[] =
      "\x93NUMPY\2\0\x3b\0\0\0{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n"
      "aabbccddeeff";
  add_seed(other, sizeof other - 1);
}

FUZZ_TARGET(npy, add_seeds, 3000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return try_tensors(data, size, WF_FORMAT_NPY);
}
