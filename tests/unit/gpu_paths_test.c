// Runs work that is large enough for the paths that only a full GPU takes (vectors, large tiles,
// two passes), and compares each GPU with the CPU. Inputs are small whole numbers, so every sum is
// exact in any order and the results must be equal.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <weft/weft.h>

#include "lavapipe.h"

static uint32_t seed;

static wf_array whole_numbers(wf_dtype dtype, wf_ints shape, int low, int high) {
  size_t count = 1;
  for (size_t axis = 0; axis < shape.count; axis++) count *= (size_t)shape.items[axis];
  int32_t *values = malloc(count * sizeof *values);
  assert_non_null(values);
  for (size_t i = 0; i < count; i++) {
    seed = seed * 1664525 + 1013904223;
    values[i] = low + (int32_t)((seed >> 8) % (uint32_t)(high - low + 1));
  }
  wf_array a = wf_astype(wf_from_data(values, count, WF_INT32, shape), dtype);
  free(values);
  assert_int_equal(WF_EVAL(a), WF_OK);
  return a;
}

#define ARRAY(dtype, ...) whole_numbers(dtype, WF_SHAPE(__VA_ARGS__), -3, 3)
#define FLOATS(...) ARRAY(WF_FLOAT32, __VA_ARGS__)

static wf_array joined(const wf_array *arrays, size_t count) {
  wf_array flat[8];
  assert_int_equal(wf_eval(arrays, count), WF_OK);
  for (size_t i = 0; i < count; i++) flat[i] = wf_flatten(wf_astype(arrays[i], WF_FLOAT32));
  return wf_concatenate(flat, count, 0);
}

static wf_array vector_maps(void) {
  wf_array x = FLOATS(1100, 512), bytes = ARRAY(WF_INT8, 1100, 512);
  wf_array longs = ARRAY(WF_INT64, 600000), halves = ARRAY(WF_BFLOAT16, 1100, 512);
  return joined(WF_ARRAYS(wf_add(wf_mul(x, FLOATS(512)), FLOATS(1100, 1)), wf_mul(bytes, bytes),
                          wf_less(bytes, x), wf_neg(longs), wf_add(halves, bytes),
                          wf_abs(wf_astype(ARRAY(WF_INT32, 99), WF_INT64)), wf_relu(FLOATS(600001)),
                          wf_abs(wf_narrow(x, 1, 1, 510))));
}

static wf_array transposed_maps(void) {
  wf_array longs = wf_swapaxes(ARRAY(WF_INT64, 3, 70, 45), 1, 2);
  wf_array shorts = wf_swapaxes(ARRAY(WF_INT16, 3, 70, 45), 1, 2);
  return joined(WF_ARRAYS(wf_contiguous(wf_transpose(FLOATS(1501, 1499))),
                          wf_add(wf_mul(longs, shorts), ARRAY(WF_INT64, 45, 70))));
}

// The grid without its border, moved by `down` and `right`.
static wf_array inside(wf_array grid, int64_t down, int64_t right) {
  grid = wf_narrow(grid, -2, 1 + down, wf_dim(grid, -2) - 2);
  return wf_narrow(grid, -1, 1 + right, wf_dim(grid, -1) - 2);
}

static wf_array stencils(void) {
  wf_array grid = FLOATS(3, 201, 703);
  wf_array next = wf_sub(wf_add(inside(grid, -1, 0), inside(grid, 1, 1)), inside(grid, 0, -1));
  return joined(WF_ARRAYS(
      wf_slice_update(grid, next, .start = WF_INTS(0, 1, 1), .stop = WF_INTS(3, -1, -1))));
}

static wf_array short_reductions(void) {
  wf_array points = FLOATS(1501, 3), apart = wf_sub(points, wf_expand_dims(points, WF_AXES(1)));
  wf_array pairs = ARRAY(WF_INT16, 2200003, 2);
  return joined(WF_ARRAYS(wf_neg(wf_sum(wf_square(apart), .axes = WF_AXES(2))),
                          wf_argmax(pairs, .axis = WF_INT(1)),
                          wf_max(FLOATS(3, 400004), .axes = WF_AXES(0)),
                          wf_sum(FLOATS(300001, 4), .axes = WF_AXES(1))));
}

static wf_array long_sums(void) {
  wf_array x = FLOATS(1200, 1024), odd = FLOATS(57601, 6), cube = FLOATS(40, 33, 1000);
  return joined(WF_ARRAYS(wf_sum(x), wf_sum(x, .axes = WF_AXES(0)), wf_sum(x, .axes = WF_AXES(1)),
                          wf_relu(wf_sum(odd, .axes = WF_AXES(0))),
                          wf_sum(FLOATS(400001, 3), .axes = WF_AXES(1)),
                          wf_sum(cube, .axes = WF_AXES(0, 2)), wf_sum(cube, .axes = WF_AXES(1)),
                          wf_sum(ARRAY(WF_BFLOAT16, 300, 4096), .axes = WF_AXES(1))));
}

static wf_array long_searches(void) {
  wf_array x = whole_numbers(WF_FLOAT32, WF_SHAPE(1200, 1024), -99999, 99999);
  wf_array ties = ARRAY(WF_INT64, 70001, 3);
  return joined(WF_ARRAYS(wf_argmax(x), wf_argmin(x, .axis = WF_INT(0)),
                          wf_argmax(x, .axis = WF_INT(1)), wf_argmin(ties, .axis = WF_INT(0)),
                          wf_max(x), wf_min(x, .axes = WF_AXES(0))));
}

static wf_array products(void) {
  wf_array layer = wf_relu(wf_add(wf_matmul(FLOATS(1000, 256), FLOATS(256, 128)), FLOATS(128)));
  wf_array kept = wf_matmul(FLOATS(2, 520, 256), FLOATS(256, 512));
  return joined(WF_ARRAYS(layer, kept, wf_mul(kept, FLOATS(512)),
                          wf_matmul(FLOATS(630, 33), wf_transpose(FLOATS(701, 33))),
                          wf_matmul(wf_transpose(FLOATS(70, 7001)), FLOATS(70, 10)),
                          wf_matmul(FLOATS(10, 70), FLOATS(70, 7001)),
                          wf_neg(wf_matmul(FLOATS(2, 5, 9001), FLOATS(9001, 7)))));
}

#define HALVES(...) whole_numbers(WF_FLOAT16, WF_SHAPE(__VA_ARGS__), -1, 1)

// Each factor runs along the depth and across it, in octets and not.
static wf_array half_products(void) {
  wf_array layer = wf_add(wf_matmul(HALVES(1288, 72), HALVES(72, 2568)), HALVES(2568));
  wf_array first = whole_numbers(WF_INT32, WF_SHAPE(3), 0, 1);
  return joined(WF_ARRAYS(
      layer, wf_matmul(wf_transpose(HALVES(43, 1288)), wf_transpose(HALVES(1321, 43))),
      wf_matmul(HALVES(13001, 40), wf_transpose(HALVES(56, 40))),
      wf_matmul(HALVES(9, 136), HALVES(136, 7002)), wf_matmul(HALVES(633, 72), HALVES(72, 704)),
      wf_matmul(HALVES(2, 24, 4104), HALVES(4104, 24)),
      wf_gather_mm(HALVES(3, 520, 48), HALVES(2, 48, 1032), .rhs_indices = first)));
}

// Rounding to bytes changes none of these activations.
static wf_array rounded_products(void) {
  wf_array x = wf_mul(whole_numbers(WF_FLOAT32, WF_SHAPE(1, 3584), -1, 1), 127);
  wf_array bytes = whole_numbers(WF_INT32, WF_SHAPE(2203, 1792), 0, 255);
  const wf_quantized w = {.data = wf_view(wf_astype(bytes, WF_UINT8), WF_UINT32),
                          .scales = whole_numbers(WF_FLOAT32, WF_SHAPE(2203, 56), -1, 1),
                          .biases = FLOATS(2203, 56)};
  return wf_quantized_matmul(x, w, .round_activations = wf_default_stream().device.kind != WF_CPU);
}

static wf_array gathers(void) {
  wf_array rows = whole_numbers(WF_INT32, WF_SHAPE(1101), -50, 49);
  return wf_take(FLOATS(50, 513), rows, .axis = WF_INT(0));
}

static void convolve(const wf_array *inputs, wf_array *outputs, void *options) {
  outputs[0] = (wf_conv2d)(inputs[0], inputs[1], options);
}

static wf_array conv_and_gradients(wf_array x, wf_array weight, const wf_conv_options *options) {
  wf_array y = (wf_conv2d)(x, weight, options), gradients[2];
  wf_array cotangent = whole_numbers(wf_dtype_of(x), wf_shape(y), -3, 3);
  assert_int_equal(
      wf_vjp(convolve, (void *)options, WF_ARRAYS(x, weight), &cotangent, &y, 1, gradients), WF_OK);
  return joined(WF_ARRAYS(y, gradients[0], gradients[1]));
}

#define CONV(x, weight, ...) conv_and_gradients(x, weight, WF_OPTIONS(wf_conv_options, __VA_ARGS__))

static wf_array narrow_convolutions(void) {
  return joined(WF_ARRAYS(CONV(FLOATS(471, 28, 28, 1), FLOATS(6, 5, 5, 1), .stride = 1),
                          CONV(FLOATS(100, 12, 12, 6), FLOATS(16, 5, 5, 6), .stride = 1),
                          CONV(FLOATS(2, 15, 15, 12), FLOATS(24, 3, 3, 1), .groups = 12)));
}

// Not 3 by 3, since Winograd's method is not exact for whole numbers.
static wf_array wide_convolutions(void) {
  return joined(
      WF_ARRAYS(CONV(FLOATS(2, 31, 29, 40), FLOATS(70, 3, 2, 40), .padding = 1),
                CONV(FLOATS(1, 9, 9, 140), FLOATS(80, 3, 3, 70), .stride = 2, .groups = 2)));
}

static wf_array half_convolutions(void) {
  return joined(
      WF_ARRAYS(CONV(HALVES(2, 31, 29, 40), HALVES(72, 3, 2, 40), .padding = 1),
                CONV(HALVES(1, 9, 9, 42), HALVES(44, 3, 3, 21), .stride = 2, .groups = 2),
                CONV(HALVES(1, 9, 9, 48), HALVES(64, 2, 2, 24), .dilation = 2, .groups = 2)));
}

static void pool(const wf_array *inputs, wf_array *outputs, void *options) {
  outputs[0] = (wf_max_pool2d)(inputs[0], options);
}

static wf_array pool_and_gradient(wf_array x, const wf_pool_options *options) {
  wf_array y = (wf_max_pool2d)(x, options), gradient;
  wf_array cotangent = whole_numbers(wf_dtype_of(x), wf_shape(y), -3, 3);
  assert_int_equal(wf_vjp(pool, (void *)options, WF_ARRAYS(x), &cotangent, &y, 1, &gradient),
                   WF_OK);
  return joined(WF_ARRAYS(y, gradient));
}

#define POOL(x, ...) pool_and_gradient(x, WF_OPTIONS(wf_pool_options, __VA_ARGS__))

static wf_array pools(void) {
  return joined(WF_ARRAYS(
      POOL(ARRAY(WF_BFLOAT16, 5, 63, 61, 64), .window = 3, .stride = 2, .padding = 1),
      POOL(FLOATS(9, 64, 64, 30), .window = 2), POOL(FLOATS(40, 51, 35, 16), .window = 17)));
}

static double *run_on(wf_device device, wf_array (*work)(void), size_t *count) {
  WF_SCOPE;
  assert_int_equal(wf_set_default_device(device), WF_OK);
  seed = 1;
  wf_array result = work();
  *count = (size_t)wf_size(result);
  double *values = malloc(*count * sizeof *values);
  if (wf_read(result, values, *count, WF_FLOAT64) != WF_OK) fail_msg("%s", wf_last_error());
  return values;
}

typedef struct sample {
  const char *device;
  wf_array (*work)(void);
} sample;

static void matches_the_cpu(void **state) {
  const sample *given = *state;
  wf_device gpu;
  if (wf_find_device(given->device, &gpu) != WF_OK) skip();
  size_t count, expected_count;
  double *expected = run_on((wf_device){WF_CPU, 0}, given->work, &expected_count);
  double *actual = run_on(gpu, given->work, &count);
  assert_int_equal(count, expected_count);
  for (size_t i = 0; i < count; i++) {
    if (actual[i] != expected[i]) fail_msg("element %zu is %g, not %g", i, actual[i], expected[i]);
  }
  free(expected);
  free(actual);
}

#define ON(device, work)                                                                \
  {                                                                                     \
#work "_on_" device "_match_the_cpu", matches_the_cpu, .initial_state = &(sample) { \
      device, work                                                                      \
    }                                                                                   \
  }
#define ON_EACH_GPU(work) ON("cuda", work), ON("vulkan", work)

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      ON_EACH_GPU(vector_maps),
      ON_EACH_GPU(transposed_maps),
      ON_EACH_GPU(stencils),
      ON_EACH_GPU(short_reductions),
      ON_EACH_GPU(long_sums),
      ON_EACH_GPU(long_searches),
      ON_EACH_GPU(products),
      ON_EACH_GPU(gathers),
      ON_EACH_GPU(narrow_convolutions),
      ON_EACH_GPU(wide_convolutions),
      ON_EACH_GPU(pools),
      ON_EACH_GPU(rounded_products),
      ON_EACH_GPU(half_products),
      ON_EACH_GPU(half_convolutions),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
