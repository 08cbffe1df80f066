// npz files, stored and deflated.
#include "fuzz/tensors.h"

static void add_seeds(void) {
  wf_dict *dict = sample_tensors((wf_dtype[]){WF_BOOL, WF_FLOAT32}, 2);
  add_dict_seed(dict, (wf_save_options){.format = WF_FORMAT_NPZ});
  add_dict_seed(dict, (wf_save_options){.format = WF_FORMAT_NPZ, .compress = true});
  wf_dict_free(dict);
}

FUZZ_TARGET(npz, add_seeds, 2000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return try_tensors(data, size, WF_FORMAT_NPZ);
}
