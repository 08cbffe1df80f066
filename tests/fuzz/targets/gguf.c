// GGUF files, with blocks and with each kind of metadata.
#include "fuzz/tensors.h"

static void add_seeds(void) {
  WF_SCOPE;
  wf_dict *dict = sample_tensors((wf_dtype[]){WF_INT8, WF_FLOAT16, WF_FLOAT32}, 3);
  wf_quantized blocks = wf_quantize(wf_ones(WF_SHAPE(2, 32), WF_FLOAT32), .mode = WF_QUANT_Q4_0);
  REQUIRE(!wf_dict_set_quantized(dict, "blocks", blocks));
  add_dict_seed(dict, (wf_save_options){.format = WF_FORMAT_GGUF});

  wf_metadata text = {WF_METADATA_TEXT, .count = 2, .text = "é"};
  wf_metadata lists[] = {{WF_METADATA_TEXTS, .count = 1, .items = &text},
                         {WF_METADATA_NUMBERS, WF_BOOL, 2, .numbers = (bool[]){true, false}},
                         {WF_METADATA_NUMBERS, WF_FLOAT64, 1, .numbers = &(double){0.5}}};
  wf_metadata nested = {WF_METADATA_LISTS, .count = 3, .items = lists};
  wf_metadata alignment = {WF_METADATA_NUMBER, WF_UINT32, 1, .numbers = &(uint32_t){8}};
  wf_metadata parts = {WF_METADATA_NUMBER, WF_UINT16, 1, .numbers = &(uint16_t){1}};
  REQUIRE(!wf_dict_set_metadata_value(dict, "text", &text) &&
          !wf_dict_set_metadata_value(dict, "nested", &nested) &&
          !wf_dict_set_metadata_value(dict, "general.alignment", &alignment) &&
          !wf_dict_set_metadata_value(dict, "split.count", &parts));
  add_dict_seed(dict, (wf_save_options){.format = WF_FORMAT_GGUF});
  wf_dict_free(dict);
}

FUZZ_TARGET(gguf, add_seeds, 2000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return try_tensors(data, size, WF_FORMAT_GGUF);
}
