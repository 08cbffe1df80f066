// safetensors files.
#include "fuzz/tensors.h"

static void add_seeds(void) {
  add_file_seeds("data/reference.safetensors");
  add_file_seeds("data/*_1.safetensors");
  wf_dict *dict = sample_tensors((wf_dtype[]){WF_BOOL, WF_BFLOAT16, WF_COMPLEX64}, 3);
  REQUIRE(!wf_dict_set_metadata(dict, "note", "é\n"));
  add_dict_seed(dict, (wf_save_options){.format = WF_FORMAT_SAFETENSORS});
  wf_dict_free(dict);
}

FUZZ_TARGET(safetensors, add_seeds, 1500)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return try_tensors(data, size, WF_FORMAT_SAFETENSORS);
}
