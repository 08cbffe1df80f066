// Quantised formats against samples from MLX and the gguf package, and what no conformance row
// says: messages, memory, and gradients that pass through rounding.
#include <stdarg.h>
#include <stdio.h>

#include "base/pool.h"
#include "unit/testing.h"

static wf_dict *samples;

static WF_PRINTF(1, 2) wf_array sample(const char *format, ...) {
  char name[64];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  return wf_dict_get(samples, name);
}

static void assert_same(const char *what, wf_array got, wf_array wanted) {
  double differing = wf_item(wf_sum(wf_not_equal(got, wanted)));
  if (differing != 0) fail_msg("%s: %g elements differ. %s", what, differing, wf_last_error());
  assert_int_equal(wf_dtype_of(got), wf_dtype_of(wanted));
  assert_int_equal(wf_size(got), wf_size(wanted));
}

// A product and a sum may be rounded together or apart.
static void assert_close(wf_array got, wf_array wanted) {
  wf_array errors = wf_max(wf_abs(wf_sub(got, wanted)), .axes = WF_AXES(-1));
  wf_array peaks = wf_max(wf_abs(wanted), .axes = WF_AXES(-1));
  assert_true(wf_item(wf_max(wf_div(errors, peaks))) <= 0x1p-21);
}

TEST(mlx_modes_have_the_bits_and_values_of_mlx) {
  static const struct {
    const char *name;
    int bits, group;
  } formats[] = {{"affine", 2, 32},  {"affine", 3, 64}, {"affine", 4, 64},
                 {"affine", 5, 128}, {"affine", 6, 32}, {"affine", 8, 128},
                 {"mxfp4", 4, 32},   {"mxfp8", 8, 32},  {"nvfp4", 4, 16}};
  for (size_t i = 0; i < 2 * sizeof formats / sizeof *formats; i++) {
    const char *name = formats[i / 2].name, *dtype = i % 2 ? "bfloat16" : "float32";
    int bits = formats[i / 2].bits;
    wf_quant_mode mode;
    assert_ok(wf_quant_mode_from_name(name, &mode));
    wf_quantized w = wf_quantize(sample("%s", dtype), .mode = mode, .bits = bits,
                                 .group_size = formats[i / 2].group);
    assert_same(name, w.scales, sample("%s %d %s scales", name, bits, dtype));
    assert_same(name, w.data, sample("%s %d %s data", name, bits, dtype));
    if (w.biases) assert_same(name, w.biases, sample("%s %d %s biases", name, bits, dtype));
    if (i % 2) continue;
    assert_close(wf_dequantize(w, .dtype = WF_FLOAT32), sample("%s %d values", name, bits));
  }
}

TEST(a_global_scale_means_what_it_does_in_mlx) {
  wf_quantized w = wf_quantize(sample("float32"), .mode = WF_QUANT_NVFP4,
                               .global_scale = sample("global scale"));
  assert_same("scales", w.scales, sample("global scales"));
  assert_same("data", w.data, sample("global data"));
  wf_array values = wf_dequantize(w, .dtype = WF_FLOAT32);
  assert_close(wf_flatten(values), wf_flatten(sample("global values")));
}

TEST(gguf_modes_have_the_sizes_bits_and_values_of_the_gguf_package) {
  wf_quant_mode mode = WF_QUANT_Q4_0;
  for (const wf_quant_info *info; (info = wf_quant_mode_info(mode)); mode++) {
    assert_values(sample("%s type", info->name), info->gguf_type, info->block_length,
                  info->block_bytes);
    wf_quantized w = {.mode = mode, .data = sample("%s data", info->name)};
    assert_same(info->name, wf_dequantize(w), sample("%s values", info->name));
    w = wf_quantize(sample("float32"), .mode = mode);
    if (mode == WF_QUANT_Q4_0 || mode == WF_QUANT_Q8_0) {
      assert_same(info->name, w.data, sample("%s quantized", info->name));
    } else {
      assert_fails(wf_check(wf_dequantize(w)), WF_UNSUPPORTED_ERROR, "is only read");
    }
  }
  assert_int_equal(mode, WF_QUANT_GGUF_MXFP4 + 1);
}

TEST(a_nan_spoils_its_own_group_and_no_other) {
  const wf_quant_mode modes[] = {WF_QUANT_AFFINE, WF_QUANT_MXFP4, WF_QUANT_MXFP8,
                                 WF_QUANT_NVFP4,  WF_QUANT_Q4_0,  WF_QUANT_Q8_0};
  wf_array counting = wf_arange(0, 128, 1, WF_FLOAT32);
  wf_array a = wf_where(wf_equal(counting, 3), NAN, counting);
  for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
    wf_quantized w = wf_quantize(a, .mode = modes[i]);
    assert_same("NaN", wf_isnan(wf_dequantize(w)), wf_less(counting, w.group_size));
  }
}

TEST(bfloat16_products_accumulate_wide) {
  wf_quantized w = wf_quantize(wf_ones(WF_SHAPE(2, 4096), WF_BFLOAT16));
  for (int rows = 1; rows <= 25; rows *= 5) {
    wf_array y = wf_quantized_matmul(wf_ones(WF_SHAPE(rows, 4096), WF_BFLOAT16), w);
    assert_values(wf_stack(WF_ARRAYS(wf_min(y), wf_max(y)), 0), 4096, 4096);
  }
}

static wf_array rounded_sum(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_quantized w = {.mode = WF_QUANT_MXFP4, .data = inputs[1]};
  return wf_sum(wf_qqmm(inputs[0], w));
}

// In mxfp4, 2.9 rounds to 3 and 4.2 to 4.
TEST(gradients_pass_straight_through_the_rounding_of_qqmm) {
  wf_array inputs[] = {wf_full(WF_SHAPE(2, 32), 2.9, WF_FLOAT32),
                       wf_full(WF_SHAPE(5, 32), 4.2, WF_FLOAT32)};
  wf_array gradients[2];
  assert_values(wf_value_and_grad(rounded_sum, NULL, inputs, 2, gradients), 2 * 5 * 32 * 3 * 4);
  assert_same("x", gradients[0], wf_full_like(inputs[0], 5 * 4));
  assert_same("w", gradients[1], wf_full_like(inputs[1], 2 * 3));
}

static int64_t peak_memory_of(wf_array a) {
  wf_device device = wf_default_stream().device;
  int64_t before = active_memory();
  wf_reset_peak_memory(device);
  evaluated(a);
  wf_memory_usage usage = {.size = sizeof usage};
  wf_get_memory_usage(device, &usage);
  return usage.peak - before;
}

static wf_array experts_sum(const wf_array *inputs, void *picks) {
  return wf_sum(wf_gather_mm(inputs[0], inputs[1], .rhs_indices = picks));
}

TEST(products_copy_no_weights) {
  // Kernels have scratch for each thread, whatever the size of their operands.
  const int64_t scratch = (int64_t)wf_thread_count() << 20, megabyte = 1 << 20;
  wf_quantized w = {.mode = WF_QUANT_Q4_0, .data = wf_zeros(WF_SHAPE(8192, 128 * 18), WF_UINT8)};
  evaluated(w.data);
  wf_array y = wf_quantized_matmul(wf_ones(WF_SHAPE(2, 4096), WF_FLOAT32), w);
  assert_true(peak_memory_of(y) < scratch + megabyte);

  // A copy of an expert for each token would take 64 MB.
  wf_array picks = wf_remainder(wf_arange(0, 256, 1, WF_INT32), 4), gradients[2];
  wf_array inputs[] = {evaluated(wf_ones(WF_SHAPE(256, 1, 256), WF_FLOAT32)),
                       evaluated(wf_ones(WF_SHAPE(4, 256, 256), WF_FLOAT32))};
  wf_array value = wf_value_and_grad(experts_sum, picks, inputs, 2, gradients);
  assert_true(peak_memory_of(value) < scratch + megabyte);
  assert_true(peak_memory_of(gradients[1]) < scratch + 3 * megabyte);
  assert_same("gradient", gradients[1], wf_full_like(inputs[1], 64));
}

TEST(parts_that_do_not_fit_are_named) {
  wf_quantized good = wf_quantize(wf_ones(WF_SHAPE(3, 128), WF_FLOAT32)), w = good;
  w.bits = 8;
  assert_fails(wf_check(wf_dequantize(w)), WF_VALUE_ERROR, "need scales of shape (3,1), not (3,2)");
  w = good, w.biases = NULL;
  assert_fails(wf_check(wf_dequantize(w)), WF_VALUE_ERROR, "affine takes scales and biases");
  w = good, w.mode = WF_QUANT_NVFP4;
  assert_fails(wf_check(wf_dequantize(w)), WF_VALUE_ERROR, "nvfp4 has 4 bits in groups of 16");
  w = good, w.mode = (wf_quant_mode)99;
  assert_fails(wf_check(wf_dequantize(w)), WF_VALUE_ERROR, "99 is no quantisation mode");
  w = (wf_quantized){.mode = WF_QUANT_Q8_0, .data = good.data};
  assert_fails(wf_check(wf_dequantize(w)), WF_TYPE_ERROR, "Q8_0 data are uint8, not uint32");
  assert_true(wf_failed(wf_dequantize((wf_quantized){0})));
  assert_fails(wf_check(wf_quantized_matmul(FLOATS(1, 2), good)), WF_VALUE_ERROR,
               "[quantized_matmul] shape (2) cannot multiply the transpose of weights that stand "
               "for (3,128)");
  assert_fails(wf_quant_mode_from_name("q4_0", &w.mode), WF_VALUE_ERROR, "named \"q4_0\"");
}

int main(void) {
  samples = wf_load_safetensors(WEFT_TEST_DATA "/quantized.safetensors");
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(mlx_modes_have_the_bits_and_values_of_mlx),
      cmocka_unit_test(a_global_scale_means_what_it_does_in_mlx),
      cmocka_unit_test(gguf_modes_have_the_sizes_bits_and_values_of_the_gguf_package),
      cmocka_unit_test(a_nan_spoils_its_own_group_and_no_other),
      cmocka_unit_test(bfloat16_products_accumulate_wide),
      cmocka_unit_test(gradients_pass_straight_through_the_rounding_of_qqmm),
      cmocka_unit_test(products_copy_no_weights),
      cmocka_unit_test(parts_that_do_not_fit_are_named),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  wf_dict_free(samples);
  return failures;
}
