// The table of quantisation modes.
#include <string.h>
#include <weft/quantize.h>

#include "base/util.h"

static const wf_quant_info modes[] = {
    [WF_QUANT_AFFINE] = {"affine", 4, 64, 0, -1},
    [WF_QUANT_MXFP4] = {"mxfp4", 4, 32, 0, -1},
    [WF_QUANT_MXFP8] = {"mxfp8", 8, 32, 0, -1},
    [WF_QUANT_NVFP4] = {"nvfp4", 4, 16, 0, -1},
    [WF_QUANT_Q4_0] = {"Q4_0", 4, 32, 18, 2},
    [WF_QUANT_Q4_1] = {"Q4_1", 4, 32, 20, 3},
    [WF_QUANT_Q5_0] = {"Q5_0", 5, 32, 22, 6},
    [WF_QUANT_Q5_1] = {"Q5_1", 5, 32, 24, 7},
    [WF_QUANT_Q8_0] = {"Q8_0", 8, 32, 34, 8},
    [WF_QUANT_Q2_K] = {"Q2_K", 2, 256, 84, 10},
    [WF_QUANT_Q3_K] = {"Q3_K", 3, 256, 110, 11},
    [WF_QUANT_Q4_K] = {"Q4_K", 4, 256, 144, 12},
    [WF_QUANT_Q5_K] = {"Q5_K", 5, 256, 176, 13},
    [WF_QUANT_Q6_K] = {"Q6_K", 6, 256, 210, 14},
    [WF_QUANT_IQ4_NL] = {"IQ4_NL", 4, 32, 18, 20},
    [WF_QUANT_IQ4_XS] = {"IQ4_XS", 4, 256, 136, 23},
    [WF_QUANT_GGUF_MXFP4] = {"MXFP4", 4, 32, 17, 39},
};

const wf_quant_info *wf_quant_mode_info(wf_quant_mode mode) {
  return (size_t)mode < WF_COUNT_OF(modes) ? &modes[mode] : NULL;
}

wf_status wf_quant_mode_from_name(const char *name, wf_quant_mode *mode) {
  if (!name || !mode) return wf_fail(WF_VALUE_ERROR, "[quant_mode_from_name] an argument is NULL");
  for (size_t i = 0; i < WF_COUNT_OF(modes); i++) {
    if (strcmp(name, modes[i].name) != 0) continue;
    *mode = (wf_quant_mode)i;
    return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR, "[quant_mode_from_name] no quantisation mode is named \"%s\"",
                 name);
}
