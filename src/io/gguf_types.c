// The numbers that GGUF gives to types.
#include <inttypes.h>

#include "base/util.h"
#include "io/gguf.h"

static const wf_dtype number_types[] = {
    WF_UINT8,   WF_INT8, WF_UINT16,        WF_INT16, WF_UINT32, WF_INT32,
    WF_FLOAT32, WF_BOOL, [10] = WF_UINT64, WF_INT64, WF_FLOAT64};

static const wf_dtype dense_types[] = {
    [0] = WF_FLOAT32, [1] = WF_FLOAT16, [24] = WF_INT8,    [25] = WF_INT16,
    [26] = WF_INT32,  [27] = WF_INT64,  [28] = WF_FLOAT64, [30] = WF_BFLOAT16};

static const char *const refused_types[] = {
    [9] = "Q8_1",   [15] = "Q8_K",  [16] = "IQ2_XXS", [17] = "IQ2_XS", [18] = "IQ3_XXS",
    [19] = "IQ1_S", [21] = "IQ3_S", [22] = "IQ2_S",   [29] = "IQ1_M",  [34] = "TQ1_0",
    [35] = "TQ2_0", [40] = "NVFP4", [41] = "Q1_0"};

static int position_of(wf_dtype dtype, const wf_dtype *table, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (table[i] == dtype) return (int)i;
  }
  return -1;
}

wf_dtype wf_gguf_number_dtype(uint64_t type) {
  return type < WF_COUNT_OF(number_types) ? number_types[type] : WF_NO_DTYPE;
}

int wf_gguf_number_type(wf_dtype dtype) {
  return position_of(dtype, number_types, WF_COUNT_OF(number_types));
}

int wf_gguf_tensor_type(wf_dtype dtype) {
  return position_of(dtype, dense_types, WF_COUNT_OF(dense_types));
}

wf_status wf_gguf_describe_type(uint64_t type, wf_stored *tensor) {
  tensor->dtype = type < WF_COUNT_OF(dense_types) ? dense_types[type] : WF_NO_DTYPE;
  if (tensor->dtype) return WF_OK;
  const wf_quant_info *info;
  for (wf_quant_mode mode = 0; (info = wf_quant_mode_info(mode)); mode++) {
    if (info->gguf_type != (int64_t)type) continue;
    tensor->dtype = WF_UINT8;
    tensor->mode = mode;
    tensor->type = info->name;
    return WF_OK;
  }
  if (type < WF_COUNT_OF(refused_types) && refused_types[type]) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "tensor '%s' has the unsupported type %s", tensor->name,
                   refused_types[type]);
  }
  return wf_fail(WF_UNSUPPORTED_ERROR, "tensor '%s' has the unknown type %" PRIu64, tensor->name,
                 type);
}

wf_status wf_gguf_alignment(const wf_dict *metadata, int64_t *alignment) {
  const wf_metadata *value = wf_dict_get_metadata_value(metadata, "general.alignment");
  *alignment = value ? 0 : 32;
  if (value && value->kind == WF_METADATA_NUMBER && value->dtype == WF_UINT32) {
    *alignment = *(const uint32_t *)value->numbers;
  }
  if (*alignment) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "general.alignment must be a uint32 above 0");
}
