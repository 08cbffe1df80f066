// Turns the quantised tensors of a GGUF file into the forms that MLX gives them.
#include <string.h>
#include <weft/weft.h>

#include "base/text.h"
#include "core/error.h"
#include "io/gguf.h"

// `a` with its last `dropped` axes replaced by `lengths`.
static wf_array regroup(wf_array a, size_t dropped, wf_ints lengths) {
  if (wf_failed(a)) return a;
  int64_t shape[WF_MAX_NDIM + 2];
  size_t kept = wf_shape(a).count - dropped;
  memcpy(shape, wf_shape(a).items, kept * sizeof *shape);
  memcpy(shape + kept, lengths.items, lengths.count * sizeof *shape);
  return wf_reshape(a, (wf_ints){shape, kept + lengths.count});
}

static wf_array half_at(wf_array blocks, int64_t byte) {
  return wf_squeeze(wf_view(wf_narrow(blocks, -1, byte, 2), WF_FLOAT16), .axes = WF_AXES(-1));
}

// A block's byte i holds codes i and i + 16, and the affine mode's holds codes 2i and 2i + 1.
static wf_array pair_neighbours(wf_array bytes) {
  wf_array codes =
      wf_concatenate(WF_ARRAYS(wf_bitwise_and(bytes, 15), wf_right_shift(bytes, 4)), -1);
  wf_array even = wf_slice(codes, .step = WF_INTS(2), .axes = WF_AXES(-1));
  wf_array odd = wf_slice(codes, .start = WF_INTS(1), .step = WF_INTS(2), .axes = WF_AXES(-1));
  return wf_bitwise_or(even, wf_left_shift(odd, 4));
}

// A block of Q4_0, Q4_1 or Q8_0 is a scale, for Q4_1 a bias, and 32 codes: one affine group.
static wf_quantized as_affine(wf_quantized stored) {
  const wf_quant_info *info = wf_quant_mode_info(stored.mode);
  int64_t block_count = wf_dim(stored.data, -1) / info->block_bytes, code_bytes = 4 * info->bits;
  wf_array blocks = regroup(stored.data, 1, WF_SHAPE(block_count, info->block_bytes));
  wf_array scales = half_at(blocks, 0);
  wf_array biases =
      stored.mode == WF_QUANT_Q4_1 ? half_at(blocks, 2) : wf_mul(scales, -(1 << (info->bits - 1)));
  wf_array codes = wf_narrow(blocks, -1, info->block_bytes - code_bytes, code_bytes);
  codes = info->bits == 8 ? wf_bitwise_xor(codes, 0x80) : pair_neighbours(codes);
  wf_array words = wf_view(regroup(codes, 2, WF_SHAPE(block_count * code_bytes)), WF_UINT32);
  return (wf_quantized){
      .data = words, .scales = wf_contiguous(scales), .biases = wf_contiguous(biases)};
}

// Adds "STEM.scales" or the like, beside "STEM.weight".
static wf_status add_part(wf_dict *arrays, const char *weight, const char *part, wf_array value) {
  wf_text name = {0};
  wf_text_printf(&name, "%.*s.%s", (int)(strrchr(weight, '.') - weight), weight, part);
  wf_status status =
      name.failed ? wf_out_of_memory()
      : wf_dict_find(arrays, name.data) < 0
          ? wf_dict_set(arrays, name.data, value)
          : wf_fail(WF_VALUE_ERROR,
                    "the parts of the quantised tensor \"%s\" would replace other tensors", weight);
  wf_text_free(&name);
  return status;
}

static wf_status convert(wf_dict *arrays, const char *name) {
  WF_SCOPE;
  wf_quantized stored = wf_dict_get_quantized(arrays, name);
  const char *last = strrchr(name, '.');
  bool is_affine =
      stored.mode == WF_QUANT_Q4_0 || stored.mode == WF_QUANT_Q4_1 || stored.mode == WF_QUANT_Q8_0;
  if (!is_affine || !last || strcmp(last, ".weight") != 0)
    return wf_dict_set(arrays, name, wf_dequantize(stored, .dtype = WF_FLOAT16));
  wf_quantized affine = as_affine(stored);
  if (wf_dict_set(arrays, name, affine.data) || add_part(arrays, name, "scales", affine.scales))
    return wf_last_status();
  return add_part(arrays, name, "biases", affine.biases);
}

wf_status wf_gguf_convert_for_mlx(wf_dict *arrays) {
  for (size_t i = 0; i < wf_dict_count(arrays); i++) {
    const char *name = wf_dict_name(arrays, i);
    if (wf_dict_is_quantized(arrays, name) && convert(arrays, name)) return wf_last_status();
  }
  return WF_OK;
}
