// cuDNN, and cuBLASLt on decoded weights, against the portable kernels at the sizes of real models.
// Each case prints its errors, and the profile of both ways. Skipped where there is no GPU.
#include <stdio.h>
#include <stdlib.h>

#include "testing.h"

typedef struct sample {
  const char *variable, *library;
  void (*run)(const struct sample *given, wf_array *results);
  wf_dtype dtype;
  wf_ints shapes[2];
  int stride, padding, groups;
  bool is_causal, has_gradient;
  wf_ints lengths;
  wf_quant_mode mode;
  bool is_refused;  // by the back end, since the library would get it wrong
} sample;

enum { MAX_RESULTS = 4 };

static wf_array draw(wf_ints shape, wf_dtype dtype) {
  return evaluated(wf_astype(wf_random_normal(shape), dtype));
}

// The function's result, and after it the gradients of its inputs if the sample wants them.
static void apply(const sample *given, wf_function function, const wf_array *inputs, size_t count,
                  wf_array *results) {
  function(inputs, results, (void *)given);
  if (!given->has_gradient) return;
  wf_array cotangent = draw(wf_shape(results[0]), given->dtype);
  assert_ok(wf_vjp(function, (void *)given, inputs, count, &cotangent, results, 1, results + 1));
}

static void convolve(const wf_array *inputs, wf_array *outputs, void *context) {
  const sample *given = context;
  outputs[0] = wf_neg(wf_conv2d(inputs[0], inputs[1], .stride = given->stride,
                                .padding = given->padding, .groups = given->groups));
}

static void run_conv(const sample *given, wf_array *results) {
  wf_array x = draw(given->shapes[0], given->dtype), w = draw(given->shapes[1], given->dtype);
  apply(given, convolve, WF_ARRAYS(x, w), results);
}

static wf_array lengths_of(const sample *given) {
  size_t count = given->lengths.count;
  return count ? wf_from_data(given->lengths.items, count, WF_INT64, WF_SHAPE((int64_t)count))
               : NULL;
}

// The queries lie by token, as a projection leaves them.
static void attend(const wf_array *inputs, wf_array *outputs, void *context) {
  const sample *given = context;
  outputs[0] =
      wf_scaled_dot_product_attention(wf_swapaxes(inputs[0], 1, 2), inputs[1], inputs[2],
                                      .causal = given->is_causal, .key_lengths = lengths_of(given));
}

static void run_attention(const sample *given, wf_array *results) {
  wf_array queries = draw(given->shapes[0], given->dtype),
           keys = draw(given->shapes[1], given->dtype);
  wf_array values = draw(given->shapes[1], given->dtype);
  apply(given, attend, WF_ARRAYS(queries, keys, values), results);
}

// What lies past an example's length must not reach its result.
static void run_poisoned(const sample *given, wf_array *results) {
  wf_array queries = draw(given->shapes[0], given->dtype),
           keys = draw(given->shapes[1], given->dtype);
  wf_array places = wf_reshape(wf_arange(0, (double)wf_dim(keys, 2), 1, WF_INT64), WF_SHAPE(-1, 1));
  keys = evaluated(
      wf_where(wf_less(places, wf_reshape(lengths_of(given), WF_SHAPE(-1, 1, 1, 1))), keys, NAN));
  apply(given, attend, WF_ARRAYS(queries, keys, keys), results);
}

static void run_quantized(const sample *given, wf_array *results) {
  wf_array x = draw(given->shapes[0], given->dtype);
  wf_quantized w = wf_quantize(draw(given->shapes[1], given->dtype), .mode = given->mode);
  evaluated(w.data);
  results[0] = wf_quantized_matmul(x, w);
  results[1] = wf_neg(wf_quantized_matmul(wf_abs(x), w));
}

// Gives the results of a third run, which meets the plan again, and returns how many there are.
static size_t run_with(const sample *given, const char *setting, wf_array *results) {
  setenv(given->variable, setting, true);
  wf_clear_caches();
  size_t count = 0;
  for (int run = 0; run < 3; run++) {
    wf_random_seed((uint64_t)run);
    given->run(given, results);
    while (count < MAX_RESULTS && results[count]) count++;
    if (run == 1) assert_ok(wf_start_profile());
    assert_ok(wf_eval(results, count));
    if (run == 1) wf_stop_profile();
  }
  assert_ok(wf_write_profile(NULL));
  return count;
}

static double norm(wf_array a) {
  return sqrt(wf_item(wf_sum(wf_square(wf_astype(a, WF_FLOAT32)))));
}

static void agrees_with_the_portable_kernels(void **state) {
  const sample *given = *state;
  if (wf_find_library(given->library) != WF_OK) skip();
  WF_SCOPE;
  wf_array expected[MAX_RESULTS] = {0}, actual[MAX_RESULTS] = {0};
  size_t count = run_with(given, "0", expected);
  run_with(given, given->run == run_attention ? "all" : "1", actual);
  double bound = given->dtype == WF_FLOAT32 ? 1e-5 : given->dtype == WF_FLOAT16 ? 2e-3 : 1e-2;
  bool are_close = true, differ = false;
  for (size_t i = 0; i < count; i++) {
    double error = norm(wf_sub(actual[i], expected[i])) / norm(expected[i]);
    fprintf(stderr, "result %zu differs by %.3g, and may by %g\n", i, error, bound);
    are_close &= error <= bound;
    differ |= error != 0;
  }
  assert_true(are_close);
  if (given->is_refused) assert_false(differ);
  // Both ways of a 16-bit quantised product add the same terms in order, on the same tensor cores.
  if (given->is_refused || (given->run == run_quantized && given->dtype != WF_FLOAT32)) return;
  if (!differ) fail_msg("no bit differs, so %s was not used", given->library);
}

#define CASE(name, ...)                                                                \
  {                                                                                    \
    name, agrees_with_the_portable_kernels, .initial_state = &(sample) { __VA_ARGS__ } \
  }
#define CONV(name, type, x, w, ...)                                                   \
  CASE("conv_" name, "WEFT_CUDNN", "cuDNN", run_conv, type, {WF_SHAPE x, WF_SHAPE w}, \
       .has_gradient = true, __VA_ARGS__)
#define ATTENTION(name, run, type, queries, keys, ...) \
  CASE(name, "WEFT_CUDNN", "cuDNN", run, type, {WF_SHAPE queries, WF_SHAPE keys}, __VA_ARGS__)
#define QUANTIZED(name, type, x, w, format)                                        \
  CASE("quantized_" name, "WEFT_CUDA_DEQUANTIZE", "cuBLASLt", run_quantized, type, \
       {WF_SHAPE x, WF_SHAPE w}, .mode = format)

// An argument is a pattern for the names of the cases to run.
int main(int count, char **arguments) {
  if (wf_set_default_device((wf_device){WF_CUDA, 0}) != WF_OK) return 77;
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      CONV("float32", WF_FLOAT32, (16, 56, 56, 64), (64, 5, 3, 64), .padding = 1),
      CONV("float32_stem", WF_FLOAT32, (8, 224, 223, 3), (64, 7, 7, 3), .stride = 2, .padding = 3),
      CONV("float32_depthwise", WF_FLOAT32, (64, 56, 56, 128), (128, 3, 3, 1), .padding = 1,
           .groups = 128),
      CONV("bfloat16", WF_BFLOAT16, (16, 56, 56, 64), (64, 3, 3, 64), .padding = 1),
      CONV("float16_groups", WF_FLOAT16, (32, 28, 30, 256), (256, 3, 1, 128), .stride = 2,
           .groups = 2),
      ATTENTION("forward_causal", run_attention, WF_BFLOAT16, (4, 4096, 32, 128),
                (4, 32, 4096, 128), .is_causal = true),
      ATTENTION("forward_causal_shorter", run_attention, WF_BFLOAT16, (2, 777, 32, 128),
                (2, 32, 777, 128), .is_causal = true),
      ATTENTION("forward_everywhere", run_attention, WF_FLOAT16, (4, 333, 8, 64), (4, 2, 1500, 64),
                .is_causal = false),
      ATTENTION("forward_later_chunk", run_attention, WF_BFLOAT16, (2, 300, 32, 128),
                (2, 8, 901, 128), .is_causal = true),
      ATTENTION("lengths_too_short", run_attention, WF_BFLOAT16, (3, 300, 32, 128),
                (3, 8, 1024, 128), .is_causal = true, .lengths = WF_INTS(100, 0, 2000),
                .is_refused = true),
      ATTENTION("lengths_before_nan", run_poisoned, WF_BFLOAT16, (2, 300, 32, 128),
                (2, 8, 1024, 128), .is_causal = true, .lengths = WF_INTS(300, 901),
                .is_refused = true),
      ATTENTION("gradient_causal", run_attention, WF_BFLOAT16, (2, 2048, 16, 128),
                (2, 16, 2048, 128), .is_causal = true, .has_gradient = true),
      ATTENTION("grouped_gradient", run_attention, WF_FLOAT16, (4, 512, 8, 64), (4, 2, 640, 64),
                .is_causal = true, .has_gradient = true),
      QUANTIZED("affine", WF_BFLOAT16, (2048, 4096), (4096, 4096), WF_QUANT_AFFINE),
      QUANTIZED("gguf", WF_FLOAT32, (3, 37, 1024), (1001, 1024), WF_QUANT_Q8_0),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
