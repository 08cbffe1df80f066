// Kernels in Metal and CUDA, run on the default device and held against plain loops.
//
// Each case has a process and a time limit of its own, so a fault or a hang on a GPU hides no
// other. An argument picks the cases whose names contain it; "nvrtc" only compiles each case for
// CUDA.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/cuda/compiler.h"
#include "base/util.h"
#include "sources.h"

static bool only_compiles;

static wf_device_kind device(void) { return wf_default_stream().device.kind; }

// Ends the case here if it is only to be compiled.
static wf_kernel *ready(wf_kernel *kernel, wf_templates arguments) {
  kept(kernel);
  if (!only_compiles) return kernel;
  assert_ok(wf_kernel_check(kernel, .device = WF_CUDA, .arguments = arguments));
  exit(0);
}

#define READY(kernel) ready(kernel, (wf_templates){0})
#define FUNCTION(name) wf_kernel_from_library(name, cases_library(), .file = "cases.metal")

static void assert_integers(wf_array a, const int64_t *expected, size_t count) {
  static int64_t found[8192];
  assert_ok(wf_read(a, found, count, WF_INT64));
  for (size_t i = 0; i < count; i++) {
    if (found[i] != expected[i]) fail_msg("element %zu is %ld, not %ld", i, found[i], expected[i]);
  }
}

static wf_array count_to(int64_t count, wf_dtype dtype) {
  static int32_t numbers[8192];
  for (int i = 0; i < count; i++) numbers[i] = i;
  return wf_astype(wf_from_data(numbers, (size_t)count, WF_INT32, WF_SHAPE(count)), dtype);
}

TEST(groups_at_the_edges_are_smaller) {
  const int64_t grid[] = {13, 7, 3}, group[] = {8, 4, 2}, groups[] = {2, 2, 2};
  static int64_t expected[13 * 7 * 3][8];
  for (int id = 0; id < 13 * 7 * 3; id++) {
    int64_t position[] = {id % 13, id / 13 % 7, id / 91}, size[3], *row = expected[id];
    for (int axis = 2; axis >= 0; axis--) {
      row[axis] = position[axis] % group[axis];
      size[axis] = wf_min64(group[axis], grid[axis] - (position[axis] - row[axis]));
      row[3] = row[3] * size[axis] + row[axis];
      row[5] = row[5] * groups[axis] + position[axis] / group[axis];
    }
    row[4] = size[0] * size[1] * size[2];
    row[6] = row[3] % 32;
    row[7] = row[3] / 32;
  }
  wf_kernel *kernel = READY(FUNCTION("attributes"));
  assert_integers(
      wf_kernel_apply(kernel, NULL, 0, .outputs = WF_OUTPUTS({.shape = WF_SHAPE(273, 8)}),
                      .grid = {grid, 3}, .threadgroup = {group, 3}),
      expected[0], WF_COUNT_OF(expected) * 8);
}

enum { LANE_THREADS = 109 };

// What `lanes` gives one thread that does not return early. Groups have 64 threads.
static void expect_lane(const int32_t *in, int id, int64_t *row) {
  bool any = false, all = true;
  uint32_t votes = 0;
  row[5] = row[6] = in[id];
  for (int other = id / 32 * 32 + 31; other >= id / 32 * 32; other--) {
    if (other >= LANE_THREADS || in[other] < 0) continue;
    int x = in[other];
    row[0] += x;
    row[1] = wf_max64(row[1], x);
    row[2] = -row[1];
    row[3] += other < id ? x : 0;
    row[4] += other <= id ? x : 0;
    if (other == (id ^ 1)) row[5] = x;
    if (other == id + 3) row[6] = x;
    row[7] = x;
    votes |= (uint32_t)(x % 2) << other % 32;
    row[9] += other / 4 == id / 4 ? x : 0;
    any |= x == 7;
    all &= x > 0;
  }
  row[8] = (int32_t)votes;
  row[10] = any + 2 * all;
  for (int other = id / 64 * 64; other < id / 64 * 64 + 32; other++)
    row[11] += wf_max64(in[other], 0);
}

TEST(simd_functions_see_partial_groups_and_early_returns) {
  wf_kernel *kernel = READY(FUNCTION("lanes"));
  for (int returns = 0; returns < 2; returns++) {
    int32_t in[LANE_THREADS];
    int64_t expected[LANE_THREADS][12] = {0};
    for (int id = 0; id < LANE_THREADS; id++) in[id] = returns && id % 5 == 0 ? -1 : id * 7 % 41;
    for (int id = 0; id < LANE_THREADS; id++) {
      if (in[id] >= 0) expect_lane(in, id, expected[id]);
    }
    wf_array x = wf_from_data(in, LANE_THREADS, WF_INT32, WF_SHAPE(LANE_THREADS));
    assert_integers(
        wf_kernel_apply(kernel, &x, 1, .outputs = WF_OUTPUTS({.shape = WF_SHAPE(LANE_THREADS, 12)}),
                        .grid = WF_INTS(LANE_THREADS), .threadgroup = WF_INTS(64),
                        .init_value = WF_FLOAT(0)),
        expected[0], WF_COUNT_OF(expected) * 12);
  }
}

TEST(a_simd_call_has_only_the_lanes_that_reach_it_together) {
  int64_t expected[32][5] = {0};
  for (int lane = 0; lane < 32; lane++) {
    for (int64_t turn = lane % 4; turn < 4; turn++) expected[lane][0] += 8 * (turn + 1);
    expected[lane][1] = lane < 5 ? 5 : 27;
    expected[lane][2] = expected[lane][4] = 32;
    expected[lane][3] = (int[]){0, 21, 21 + 10}[lane % 3];
  }
  wf_kernel *kernel = READY(FUNCTION("divergence"));
  assert_integers(
      wf_kernel_apply(kernel, NULL, 0, .outputs = WF_OUTPUTS({.shape = WF_SHAPE(32, 5)}),
                      .grid = WF_INTS(32), .threadgroup = WF_INTS(32)),
      expected[0], WF_COUNT_OF(expected) * 5);
}

TEST(barriers_and_atomics_work_in_groups_of_1024) {
  enum { COUNT = 4500 };
  static int64_t expected[COUNT];
  for (int64_t id = 0; id < COUNT; id++) {
    int64_t first = id / 1024 * 1024, last = wf_min64(first + 1024, COUNT) - 1;
    expected[id] = (first + last) * (last - first + 1) / 2;
  }
  wf_kernel *kernel = READY(FUNCTION("totals"));
  wf_array x = count_to(COUNT, WF_FLOAT32), out[3];
  assert_ok(wf_kernel_call(kernel, &x, 1, out, 3,
                           .outputs = WF_OUTPUTS({.shape = WF_SHAPE(COUNT)}, {.shape = WF_SHAPE()},
                                                 {.shape = WF_SHAPE(4)}),
                           .threadgroup = WF_INTS(1024), .init_value = WF_FLOAT(2)));
  assert_integers(out[0], expected, COUNT);
  assert_values(out[1], 2 + COUNT * (COUNT - 1.0) / 2);
  assert_values(out[2], (1 << 20) - 1, COUNT - 1, COUNT + 2, 5);
}

TEST(threadgroup_storage_is_shared_however_it_is_spelt) {
  int64_t expected[4][10];
  for (int64_t id = 0; id < 4; id++) {
    for (int64_t n = 0; n < 10; n++) expected[id][n] = n < 9 ? 10 * n + (id ^ 1) : id;
  }
  assert_integers(
      wf_kernel_apply(READY(FUNCTION("spellings")), NULL, 0,
                      .outputs = WF_OUTPUTS({.shape = WF_SHAPE(4, 10)}), .grid = WF_INTS(4)),
      expected[0], 40);
}

TEST(simdgroup_matrices_multiply_and_have_apples_layout) {
  int32_t a[8][16], b[8][16];
  int64_t expected[8][8] = {0};
  for (int i = 0; i < 128; i++) {
    a[i / 16][i % 16] = i * 5 % 13 - 6;
    b[i / 16][i % 16] = i * 3 % 11 - 4;
  }
  for (int i = 0; i < 8; i++) {
    expected[i][i] = 2;
    for (int j = 0; j < 128; j++) expected[i][j / 16] += (int64_t)a[i][j % 16] * b[j / 16][j % 16];
  }
  wf_kernel *kernel = READY(FUNCTION("matrices"));
  wf_array out[2], in[] = {wf_astype(wf_from_data(a, 128, WF_INT32, WF_SHAPE(8, 16)), WF_FLOAT16),
                           wf_astype(wf_from_data(b, 128, WF_INT32, WF_SHAPE(8, 16)), WF_FLOAT16)};
  assert_ok(
      wf_kernel_call(kernel, in, 2, out, 2,
                     .outputs = WF_OUTPUTS({.shape = WF_SHAPE(8, 8)}, {.shape = WF_SHAPE(8, 8)}),
                     .grid = WF_INTS(32), .threadgroup = WF_INTS(32)));
  assert_integers(out[0], expected[0], 64);
  // The layout as MLX's matrix kernels compute it.
  for (int64_t lane = 0; lane < 32; lane++) {
    int64_t quad = lane / 4, row = (quad & 4) + lane / 2 % 4,
            column = (quad & 2) * 2 + lane % 2 * 2;
    expected[row][column] = 2 * lane;
    expected[row][column + 1] = 2 * lane + 1;
  }
  assert_integers(out[1], expected[0], 64);
}

TEST(the_language_is_metals) {
  wf_templates arguments = WF_TEMPLATES({"FLAG", WF_TEMPLATE_BOOL, true}, {"N", WF_TEMPLATE_INT, 7},
                                        {"T", WF_TEMPLATE_DTYPE, WF_FLOAT16});
  wf_kernel *kernel = ready(FUNCTION("language"), arguments);
  // A slice at an odd place, from which no vector could be loaded.
  wf_array x = wf_slice(evaluated(count_to(5, WF_FLOAT16)), .start = WF_INTS(1));
  wf_array y =
      wf_kernel_apply(kernel, WF_ARRAYS(x, wf_reshape(INTS(2), WF_SHAPE())), .arguments = arguments,
                      .outputs = WF_OUTPUTS({.shape = WF_SHAPE(25)}), .grid = WF_INTS(1));
  assert_values(y, 4, 10, 3, 21, 50, 4 + 4 + 2 + 16 + 12, 2.5, 2, 0.25, 3, 0x3554, 0x3555, 2048,
                256, 3, 13, 7, 65504, -32768, 7, 37, 5 + 3 + 31 + 3, 10, 4 + 0xbc, 1 - 0x1p-11);
}

TEST(functions_match_the_c_library) {
  const double x = 0.5, y = 3, length = sqrt(10.25);
  const double expected[] = {
      acos(x), acosh(y), asin(x),    asinh(x),   atan(x), atan2(x, y), atanh(x), 1,       -3,
      cos(x),  cosh(x),  exp2(x),    sqrt(10),   2.5,     -1,          1,        log(y),  log1p(x),
      log2(y), log10(y), log(y),     sqrt(y),    sqrt(y), 1,           sin(x),   sinh(x), sqrt(y),
      tan(x),  tanh(x),  -1,         x,          x,       x / y,       1,        y,       x,
      1.75,    0.15625,  -1,         1,          0.25,    1,           -1,       12,      sin(x),
      cos(x),  length,   sqrt(10.5), y / length, 8.5,     3,           4,        31,      7 - 16};
  enum { COUNT = WF_COUNT_OF(expected) };
  wf_kernel *kernel =
      ready(FUNCTION("functions"), WF_TEMPLATES({"T", WF_TEMPLATE_DTYPE, WF_BFLOAT16}));
  for (int narrow = 0; narrow < 2; narrow++) {
    wf_array in = wf_astype(FLOATS(0.5F, 3), narrow ? WF_BFLOAT16 : WF_FLOAT32);
    float found[COUNT];
    assert_ok(
        wf_read(wf_kernel_apply(kernel, &in, 1, .outputs = WF_OUTPUTS({.shape = WF_SHAPE(COUNT)}),
                                .grid = WF_INTS(1)),
                found, COUNT, WF_FLOAT32));
    for (int i = 0; i < COUNT; i++) {
      if (fabs(found[i] / expected[i] - 1) < (narrow ? 0x1p-7 : 1e-6)) continue;
      fail_msg("function %d gives %.9g, not %.9g", i, found[i], expected[i]);
    }
  }
}

TEST(lanes_shuffle_and_share_atomics) {
  int64_t expected[32][17];
  for (int64_t n = 0; n < 32; n++) {
    const int64_t row[] = {31 - n,
                           31 - n,
                           9,
                           n < 2 ? n : n - 2,
                           (n + 30) % 32,
                           n < 2 ? 130 + n : n - 2,
                           n < 30 ? n + 2 : 70 + n,
                           16,
                           31,
                           4,
                           32,
                           2 << n / 8,
                           n % 2 ? -1 : 1,
                           n & ~3,
                           n | 3,
                           n ^ 3,
                           (n & ~3) + 1};
    memcpy(expected[n], row, sizeof row);
  }
  wf_kernel *kernel = READY(FUNCTION("shuffles"));
  wf_array out[2];
  assert_ok(
      wf_kernel_call(kernel, NULL, 0, out, 2,
                     .outputs = WF_OUTPUTS({.shape = WF_SHAPE(32, 17)}, {.shape = WF_SHAPE(6)}),
                     .grid = WF_INTS(32), .threadgroup = WF_INTS(32), .init_value = WF_FLOAT(7)));
  assert_integers(out[0], expected[0], WF_COUNT_OF(expected) * 17);
  assert_values(out[1], 7 - 496, -31, 7 ^ 32, 2, 1, 7 + 7 + 31);
}

// Every float16, and floats of every exponent that lie at and beside ties.
TEST(sixteen_bit_floats_convert_as_casts_do) {
  enum { COUNT = 1 << 16 };
  static uint16_t halves[COUNT];
  static uint32_t floats[COUNT];
  for (uint32_t i = 0; i < COUNT; i++) {
    halves[i] = (uint16_t)i;
    floats[i] = (i >> 7 << 23) + (i >> 2 & 31) * (i % 4 == 3 ? 0x3f001 : 0x3f000) - (i % 4 == 2) +
                (i % 4 == 1) * 0x8000;
  }
  wf_kernel *kernel = READY(FUNCTION("conversions"));
  wf_array out[3], in[] = {wf_from_data(halves, COUNT, WF_FLOAT16, WF_SHAPE(COUNT)),
                           wf_from_data(floats, COUNT, WF_FLOAT32, WF_SHAPE(COUNT))};
  assert_ok(wf_kernel_call(kernel, in, 2, out, 3));
  for (int i = 0; i < 3; i++) {
    assert_values(
        wf_array_equal(out[i], wf_astype(in[i > 0], wf_dtype_of(out[i])), .equal_nan = true), 1);
  }
}

TEST(a_body_reads_strides_and_scalars_over_a_long_grid) {
  wf_kernel *kernel = kept(wf_kernel_new(
      "strided",
      "uint i = thread_position_in_grid.y;\n"
      "if (i < 6) atomic_store_explicit(&y[i], twice(x[elem_to_loc(i, x_shape, x_strides, "
      "x_ndim)]) + bias, memory_order_relaxed);\n"
      "atomic_fetch_add_explicit(&y[6], 1, memory_order_relaxed);",
      .inputs = WF_BUFFERS({.name = "x"}, {.name = "bias"}), .outputs = WF_BUFFERS({.name = "y"}),
      .header = "template <typename T> T twice(T x) { return 2 * x; }", .strided = true,
      .atomic_outputs = true));
  if (only_compiles) {
    assert_ok(wf_kernel_check(kernel, .device = WF_CUDA, .scalars = (const char *[]){"bias"},
                              .scalar_count = 1));
    return;
  }
  wf_array x = wf_transpose(wf_reshape(count_to(6, WF_FLOAT32), WF_SHAPE(2, 3)));
  assert_values(
      wf_kernel_apply(kernel, WF_ARRAYS(x, wf_scalar(0.5, WF_FLOAT32)),
                      .outputs = WF_OUTPUTS({.shape = WF_SHAPE(7)}), .grid = WF_INTS(1, 70000),
                      .threadgroup = WF_INTS(1), .init_value = WF_FLOAT(0)),
      0.5, 6.5, 2.5, 8.5, 4.5, 10.5, 70000);
}

static void push(const wf_array *inputs, wf_array *outputs, void *kernel) {
  wf_kernel_call(
      kernel, inputs, 3, outputs, 3, .grid = WF_INTS(1),
      .outputs = WF_OUTPUTS({.dtype = WF_FLOAT32}, {.dtype = WF_FLOAT32}, {.shape = WF_SHAPE(1)}));
}

// Steps two caches that nothing else holds, and gives how many buffers were reused.
static int64_t push_thrice(wf_kernel *kernel, wf_compiled *compiled) {
  wf_array state[3] = {wf_retain(FLOATS(1, 2, 3)), wf_retain(FLOATS(4, 5, 6))};
  int64_t before = 0;
  for (int step = 0; step < 3; step++) {
    wf_scope scope = wf_scope_open();
    wf_array in[] = {wf_autorelease(state[0]), wf_autorelease(state[1]), INTS(step)};
    if (compiled) assert_ok(wf_compiled_call(compiled, in, 3, state, 3));
    if (!compiled) push(in, state, kernel);
    for (int i = 0; i < 3; i++) wf_retain(state[i]);
    wf_scope_close(&scope);
    if (step == 1) before = statistics().in_place;
    assert_ok(wf_eval(state, 3));
    wf_release(state[2]);
  }
  int64_t reused = statistics().in_place - before;
  assert_values(wf_autorelease(state[0]), 11, 12, 13);
  assert_values(wf_autorelease(state[1]), 8, 10, 12);
  return reused;
}

TEST(updates_are_in_place_unless_the_input_is_held) {
  wf_kernel *kernel = READY(
      wf_kernel_new("push", "int i = at[0]; old[0] = k[i]; keys[i] += 10; values[i] = 2 * v[i];",
                    .inputs = WF_BUFFERS({.name = "k"}, {.name = "v"}, {.name = "at"}),
                    .outputs = WF_BUFFERS({.name = "keys", .updates = "k"},
                                          {.name = "values", .updates = "v"}, {.name = "old"})));
  wf_array in[] = {FLOATS(1, 2, 3), FLOATS(4, 5, 6), INTS(1)}, out[3];
  push(in, out, kernel);
  assert_values(out[1], 4, 10, 6);
  assert_values(out[0], 1, 12, 3);
  assert_values(out[2], 2);
  assert_values(in[0], 1, 2, 3);
  assert_int_equal(push_thrice(kernel, NULL), 4);

  wf_compiled *compiled = wf_compile(push, kernel);
  assert_int_equal(push_thrice(kernel, compiled), 4);
  wf_compiled_free(compiled);

  in[2] = wf_reshape(INTS(0, 2), WF_SHAPE(2, 1));
  assert_ok(wf_vmap(push, kernel, in, 3, out, 3, .in_axes = WF_AXES(WF_UNMAPPED, WF_UNMAPPED, 0)));
  assert_values(out[0], 11, 2, 3, 1, 2, 13);
}

TEST(a_chain_of_launches_is_replayed_with_new_buffers) {
  wf_kernel *kernel =
      READY(wf_kernel_new("step", "uint i = thread_position_in_grid.x; y[i] += 2 * x[i];", X_TO_Y));
  wf_kernel_launch *launch =
      wf_kernel_prepare(kernel, WF_ARRAYS(FLOATS(0, 0, 0)), .init_value = WF_FLOAT(1));
  assert_non_null(launch);
  for (int step = 0; step < 5; step++) {
    wf_array x = FLOATS((float)step, 1, 2), y = x;
    int64_t fallbacks = statistics().fallbacks;
    for (int i = 0; i < 3; i++, x = y) assert_ok(wf_kernel_launch_call(launch, &x, 1, &y, 1));
    assert_int_equal(statistics().fallbacks - fallbacks, device() == WF_VULKAN ? 3 : 0);
    int64_t plans = statistics().plans;
    evaluated(y);
    assert_int_equal(statistics().plans - plans, step == 0);
    assert_values(y, 8 * step + 7, 15, 23);
  }
  wf_kernel_launch_free(launch);
}

TEST(the_cuda_dialect_has_blocks_and_dynamic_shared_memory) {
  wf_templates arguments = WF_TEMPLATES({"T", WF_TEMPLATE_DTYPE, WF_BFLOAT16});
  wf_kernel *kernel = ready(
      wf_kernel_new("mirror",
                    "extern __shared__ float tile[];\n"
                    "auto i = cooperative_groups::this_grid().thread_rank();\n"
                    "tile[i % 6] = x[elem_to_loc(i, x_shape.data(), x_strides.data(), x_ndim)];\n"
                    "__syncthreads();\n"
                    "y[i] = static_cast<T>(tile[5 - i % 6] * scale[0] + blockDim.y);",
                    .inputs = WF_BUFFERS({.name = "x", .same_as = "T"}, {.name = "scale"}),
                    .outputs = WF_BUFFERS({.name = "y"}), .language = WF_LANGUAGE_CUDA,
                    .shared_memory = 24),
      arguments);
  wf_array y =
      wf_kernel_apply(kernel, WF_ARRAYS(count_to(12, WF_BFLOAT16), wf_scalar(2, WF_FLOAT32)),
                      .grid = WF_INTS(5, 2), .threadgroup = WF_INTS(3, 2));
  if (device() == WF_CUDA) {
    assert_values(y, 12, 10, 8, 6, 4, 2, 24, 22, 20, 18, 16, 14);
  } else {
    assert_fails(wf_check(y), WF_UNSUPPORTED_ERROR, "only on a CUDA device");
  }
}

TEST(a_mistake_is_reported_at_its_own_line) {
  wf_kernel *kernel =
      kept(wf_kernel_new("typo", "uint i = thread_position_in_grid.x;\n\ny[i] = z[i];", X_TO_Y,
                         .file = "my \"own\".metal", .line = 10));
  wf_status status = only_compiles ? wf_kernel_check(kernel, .device = WF_CUDA)
                                   : WF_EVAL(wf_kernel_apply(kernel, WF_ARRAYS(FLOATS(1))));
  assert_fails(status, WF_VALUE_ERROR,
               only_compiles || device() == WF_CUDA ? ".metal(12)" : "my \"own\".metal:12:");
  assert_values(wf_add(FLOATS(1), 1), 2);
}

static const struct CMUnitTest cases[] = {
    cmocka_unit_test(groups_at_the_edges_are_smaller),
    cmocka_unit_test(simd_functions_see_partial_groups_and_early_returns),
    cmocka_unit_test(a_simd_call_has_only_the_lanes_that_reach_it_together),
    cmocka_unit_test(barriers_and_atomics_work_in_groups_of_1024),
    cmocka_unit_test(threadgroup_storage_is_shared_however_it_is_spelt),
    cmocka_unit_test(simdgroup_matrices_multiply_and_have_apples_layout),
    cmocka_unit_test(the_language_is_metals),
    cmocka_unit_test(functions_match_the_c_library),
    cmocka_unit_test(lanes_shuffle_and_share_atomics),
    cmocka_unit_test(sixteen_bit_floats_convert_as_casts_do),
    cmocka_unit_test(a_body_reads_strides_and_scalars_over_a_long_grid),
    cmocka_unit_test(updates_are_in_place_unless_the_input_is_held),
    cmocka_unit_test(a_chain_of_launches_is_replayed_with_new_buffers),
    cmocka_unit_test(the_cuda_dialect_has_blocks_and_dynamic_shared_memory),
    cmocka_unit_test(a_mistake_is_reported_at_its_own_line)};

enum { SKIPPED = 77 };

static int run_case(size_t index, unsigned seconds) {
  alarm(seconds);
  if (only_compiles && wf_cuda_find_compiler() != WF_OK) return SKIPPED;
  const struct CMUnitTest one[] = {cases[index]};
  return cmocka_run_group_tests(one, NULL, NULL);
}

// On a GPU the cases run side by side, since most of their time is spent starting the driver.
int main(int count, char **words) {
  only_compiles = count > 1 && strcmp(words[1], "nvrtc") == 0;
  const char *name = getenv("WEFT_DEVICE"),
             *wanted = count > 1 + only_compiles ? words[count - 1] : "";
  bool side_by_side = name && strncmp(name, "cuda", 4) == 0;
  pid_t children[WF_COUNT_OF(cases)] = {0};
  int statuses[WF_COUNT_OF(cases)] = {0}, failures = 0;
  for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
    if (!strstr(cases[i].name, wanted)) continue;
    children[i] = fork();
    if (children[i] == 0) return run_case(i, side_by_side ? 22 : 200);
    if (children[i] < 0) return EXIT_FAILURE;
    if (!side_by_side) waitpid(children[i], &statuses[i], 0);
  }
  for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
    if (!children[i]) continue;
    if (side_by_side) waitpid(children[i], &statuses[i], 0);
    if (WIFEXITED(statuses[i]) && WEXITSTATUS(statuses[i]) == SKIPPED) return SKIPPED;
    bool hung = WIFSIGNALED(statuses[i]) && WTERMSIG(statuses[i]) == SIGALRM;
    printf("%-6s %s\n", hung ? "HUNG" : statuses[i] ? "FAILED" : "ok", cases[i].name);
    failures += statuses[i] != 0;
  }
  return failures != 0;
}
