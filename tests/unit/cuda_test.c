// The CUDA back end on a real GPU, where the conformance table does not reach: replay, runs in
// flight, cuBLASLt, large copies, threads, fork and lack of memory. Skipped where there is no GPU.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#include "base/half.h"

static wf_device gpu;

#define assert_ok(call)                                   \
  do {                                                    \
    if ((call) != WF_OK) fail_msg("%s", wf_last_error()); \
  } while (0)

// Whole numbers from -3 to 3, whose products add up exactly in float32.
static wf_array small_integers(wf_ints shape, wf_dtype dtype) {
  static uint64_t state = 1;
  size_t count = 1;
  for (size_t i = 0; i < shape.count; i++) count *= (size_t)shape.items[i];
  int8_t *values = calloc(count, 1);
  for (size_t i = 0; i < count; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    values[i] = (int8_t)((int)(state >> 33) % 7 - 3);
  }
  wf_array array = wf_astype(wf_from_data(values, count, WF_INT8, shape), dtype);
  free(values);
  assert_ok(WF_EVAL(array));
  assert_true(count < 100 || wf_item(wf_max(array)) == 3);
  return array;
}

// They live as long as the scope.
static const float *floats(wf_array a) {
  const float *values = wf_data(wf_contiguous(wf_astype(a, WF_FLOAT32)), WF_FLOAT32);
  if (!values) fail_msg("%s", wf_last_error());
  return values;
}

static float round_to(wf_dtype dtype, float value) {
  if (dtype == WF_FLOAT16) return wf_f16_to_float(wf_float_to_f16(value));
  return dtype == WF_BFLOAT16 ? wf_bf16_to_float(wf_float_to_bf16(value)) : value;
}

typedef enum epilogue { PLAIN, BIAS, BIAS_AND_RELU } epilogue;

// `a` and `b` have one leading shape. Sums are exact, so each op's one rounding fixes every bit.
static void check_matmul(wf_array a, wf_array b, epilogue ending) {
  WF_SCOPE;
  wf_dtype dtype = wf_dtype_of(a);
  int64_t m = wf_dim(a, -2), k = wf_dim(a, -1), n = wf_dim(b, -1);
  wf_array bias = small_integers(WF_SHAPE(n), dtype), c;
  {
    WF_SCOPE;
    c = wf_matmul(a, b);
    if (ending != PLAIN) c = wf_add(c, bias);
    c = wf_escape(ending == BIAS_AND_RELU ? wf_relu(c) : c);
  }
  assert_ok(WF_EVAL(c));
  const float *left = floats(a), *right = floats(b), *shift = floats(bias), *got = floats(c);
  for (int64_t i = wf_size(c) - 1; i >= 0; i -= 101) {
    int64_t row = i / n, column = i % n;
    float sum = 0;
    for (int64_t j = 0; j < k; j++)
      sum += left[row * k + j] * right[(row / m * k + j) * n + column];
    sum = round_to(dtype, sum);
    if (ending != PLAIN) sum = round_to(dtype, sum + shift[column]);
    if (ending == BIAS_AND_RELU) sum = fmaxf(sum, 0);
    if (got[i] != sum) {
      fail_msg("%s %s x %s at %ld: %g, not %g", wf_dtype_name(dtype), WF_INTS_TEXT(wf_shape(a)),
               WF_INTS_TEXT(wf_shape(b)), (long)i, got[i], sum);
    }
  }
}

static void check_matmul_layouts(wf_dtype dtype) {
  WF_SCOPE;
  wf_array a = small_integers(WF_SHAPE(512, 512), dtype),
           b = small_integers(WF_SHAPE(512, 512), dtype);
  for (epilogue ending = PLAIN; ending <= BIAS_AND_RELU; ending++) check_matmul(a, b, ending);
  check_matmul(wf_transpose(a), b, PLAIN);
  check_matmul(wf_narrow(a, 0, 3, 301), wf_transpose(b), BIAS);
  check_matmul(wf_narrow(a, 1, 1, 509), wf_narrow(wf_narrow(b, 0, 2, 509), 1, 3, 401), BIAS);
  check_matmul(small_integers(WF_SHAPE(1, 4096), dtype),
               small_integers(WF_SHAPE(4096, 1031), dtype), BIAS);
  check_matmul(small_integers(WF_SHAPE(32, 70000), dtype),
               small_integers(WF_SHAPE(70000, 32), dtype), PLAIN);

  wf_array many = small_integers(WF_SHAPE(3, 4, 256, 512), dtype);
  check_matmul(many, wf_swapaxes(many, 2, 3), BIAS);
  check_matmul(many, wf_broadcast_to(b, WF_SHAPE(3, 4, 512, 512)), BIAS);
  wf_array shared =
      wf_broadcast_to(small_integers(WF_SHAPE(3, 1, 512, 130), dtype), WF_SHAPE(3, 4, 512, 130));
  check_matmul(many, shared, BIAS_AND_RELU);
  check_matmul(wf_swapaxes(many, 0, 1), small_integers(WF_SHAPE(4, 3, 512, 200), dtype), PLAIN);
}

static void large_matmuls_round_once_in_every_layout(void **state) {
  (void)state;
  const wf_dtype dtypes[] = {WF_FLOAT32, WF_BFLOAT16, WF_FLOAT16, WF_FLOAT64};
  for (int i = 0; i < 4; i++) check_matmul_layouts(dtypes[i]);
}

static void float32_matmul_keeps_every_bit_of_its_inputs(void **state) {
  (void)state;
  WF_SCOPE;
  wf_array a = wf_contiguous(wf_full(WF_SHAPE(512, 512), 1 + 0x1p-13, WF_FLOAT32));
  wf_array b = wf_contiguous(wf_ones(WF_SHAPE(512, 512), WF_FLOAT32));
  assert_true(floats(wf_matmul(a, b))[777] == 512 + 0x1p-4F);
}

static void assert_same_float(float got, float expected) {
  if (got != expected && !(isnan(got) && isnan(expected))) fail_msg("%a, not %a", got, expected);
}

// Every half meets another from far along the list, and erf may be off by a step at a near tie.
static void arithmetic_on_every_half_rounds_each_op(void **state) {
  (void)state;
  enum { COUNT = 1 << 16 };
  const wf_dtype dtypes[] = {WF_FLOAT16, WF_BFLOAT16};
  for (const wf_dtype *dtype = dtypes; dtype < dtypes + 2; dtype++) {
    WF_SCOPE;
    wf_array bits = wf_astype(wf_arange(0, COUNT, 1, WF_INT32), WF_UINT16);
    wf_array a = wf_view(bits, *dtype), b = wf_view(wf_mul(bits, 40503), *dtype);
    const float *x = floats(a), *y = floats(b), *erfs = floats(wf_erf(a));
    const float *results = floats(wf_sub(wf_add(wf_mul(a, b), a), b));
    for (int i = 0; i < COUNT; i++) {
      float sum = round_to(*dtype, round_to(*dtype, x[i] * y[i]) + x[i]);
      assert_same_float(results[i], round_to(*dtype, sum - y[i]));
      if (erfs[i] != round_to(*dtype, erff(x[i]) * (1 + 1e-6F)))
        assert_same_float(erfs[i], round_to(*dtype, erff(x[i]) * (1 - 1e-6F)));
    }
  }
}

enum { RUNS = 40, SIDE = 64 };

// Several kernels on two branches: scale * sum(x) + max(y) + table[index].
static wf_array branches(wf_array x, wf_array y, float scale, wf_array table, int32_t index) {
  WF_SCOPE;
  wf_array sum = wf_sum(wf_sum(wf_mul(x, scale), .axes = WF_AXES(0)));
  wf_array max = wf_max(wf_max(y, .axes = WF_AXES(1)));
  wf_array picked = wf_take(table, wf_from_data(&index, 1, WF_INT32, WF_SHAPE(1)));
  return wf_escape(wf_add(wf_add(sum, max), picked));
}

// Returns how many runs went wrong. All are queued before any is read.
static int run_many(void) {
  WF_SCOPE;
  wf_array table = wf_from_data((float[]){10, 20, 30}, 3, WF_FLOAT32, WF_SHAPE(3)), results[RUNS];
  for (int run = 0; run < RUNS; run++) {
    float x[SIDE * SIDE] = {0}, y[SIDE * SIDE] = {0};
    x[run] = 2;
    y[7 * run] = (float)(1000 * run);
    results[run] = branches(wf_from_data(x, SIDE * SIDE, WF_FLOAT32, WF_SHAPE(SIDE, SIDE)),
                            wf_from_data(y, SIDE * SIDE, WF_FLOAT32, WF_SHAPE(SIDE, SIDE)),
                            (float)run + 0.5F, table, run % 5 == 4 ? 100 + run : run % 3);
    wf_async_eval(&results[run], 1);
  }
  int wrong = 0;
  for (int run = 0; run < RUNS; run++) {
    double got = wf_item(results[run]);
    char message[32];
    snprintf(message, sizeof message, "index %d ", 100 + run);
    if (run % 5 == 4) {
      wrong +=
          wf_error_kind(results[run]) != WF_INDEX_ERROR || !strstr(wf_error(results[run]), message);
    } else {
      wrong += got != 2 * run + 1 + 1000 * run + 10 * (run % 3 + 1);
    }
  }
  return wrong;
}

static void runs_in_flight_keep_their_own_arguments_and_faults(void **state) {
  (void)state;
  assert_int_equal(run_many(), 0);
}

static void *run_many_on_thread(void *wrong) {
  *(int *)wrong = wf_set_default_device(gpu) == WF_OK ? run_many() : RUNS;
  return NULL;
}

static void threads_share_the_gpu(void **state) {
  (void)state;
  pthread_t threads[4];
  int wrong[4];
  for (int i = 0; i < 4; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, run_many_on_thread, &wrong[i]), 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  assert_memory_equal(wrong, (int[4]){0}, sizeof wrong);
}

static void a_bad_index_leaves_state_as_it_was(void **state) {
  (void)state;
  wf_array total = wf_retain(wf_from_data((float[]){0}, 1, WF_FLOAT32, WF_SHAPE(1)));
  for (int run = 0; run < 12; run++) {
    WF_SCOPE;
    wf_array ones = wf_from_data((float[]){1, 1, 1, 1}, 4, WF_FLOAT32, WF_SHAPE(2, 2));
    wf_array step = branches(ones, ones, 2, wf_reshape(ones, WF_SHAPE(4)), run % 3 == 1 ? 9 : 0);
    assert_ok(wf_update(&total, wf_add(total, step)));
    wf_async_eval((wf_array[]){total, step}, 2);
  }
  assert_true(wf_item(total) == 8 * 10);
  wf_release(total);
}

// Past the length of a branched graph, and past that of any graph.
static void long_plans_follow_their_scalars(void **state) {
  (void)state;
  bool fused = wf_set_fusion(false);
  for (int run = 0; run < 8; run++) {
    WF_SCOPE;
    int length = run < 4 ? 300 : 12000;
    wf_array total = wf_from_data((int32_t[]){7}, 1, WF_INT32, WF_SHAPE(1));
    {
      WF_SCOPE;
      for (int i = 0; i < length; i++) total = wf_add(total, run + 2);
      wf_escape(total);
    }
    assert_true(wf_item(total) == 7 + length * (run + 2));
  }
  wf_set_fusion(fused);
}

static void copies_larger_than_the_staging_ring_arrive_whole(void **state) {
  (void)state;
  WF_SCOPE;
  enum { COUNT = 5000011 };
  int32_t *values = malloc(COUNT * sizeof *values);
  for (int32_t i = 0; i < COUNT; i++) values[i] = i;
  wf_array next = wf_add(wf_from_data(values, COUNT, WF_INT32, WF_SHAPE(COUNT)), 1);
  assert_ok(wf_read(next, values, COUNT, WF_INT32));
  int32_t right = 0;
  while (right < COUNT && values[right] == right + 1) right++;
  free(values);
  assert_int_equal(right, COUNT);
}

static void the_call_after_running_out_of_memory_works(void **state) {
  (void)state;
  WF_SCOPE;
  assert_ok(wf_set_memory_limit(gpu, INT64_MAX));
  assert_int_equal(WF_EVAL(wf_arange(0, 0x1p38, 1, WF_INT64)), WF_MEMORY_ERROR);
  assert_true(wf_item(wf_sum(wf_arange(0, 100, 1, WF_INT32))) == 4950);
}

static void a_child_of_fork_gets_a_device_error(void **state) {
  (void)state;
  WF_SCOPE;
  wf_array on_gpu = small_integers(WF_SHAPE(1), WF_FLOAT32);
  pid_t child = fork();
  if (child == 0) {
    alarm(10);
    _exit(!(isnan(wf_item(on_gpu)) && wf_last_status() == WF_DEVICE_ERROR));
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_false(isnan(wf_item(on_gpu)));
}

int main(int argc, char **argv) {
  enum { SKIPPED = 77 };
  if (wf_find_device("cuda", &gpu) != WF_OK || wf_set_default_device(gpu) != WF_OK) {
    printf("skipped: %s\n", wf_last_error());
    return SKIPPED;
  }
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(runs_in_flight_keep_their_own_arguments_and_faults),
      cmocka_unit_test(threads_share_the_gpu),
      cmocka_unit_test(a_bad_index_leaves_state_as_it_was),
      cmocka_unit_test(long_plans_follow_their_scalars),
      cmocka_unit_test(large_matmuls_round_once_in_every_layout),
      cmocka_unit_test(float32_matmul_keeps_every_bit_of_its_inputs),
      cmocka_unit_test(arithmetic_on_every_half_rounds_each_op),
      cmocka_unit_test(copies_larger_than_the_staging_ring_arrive_whole),
      cmocka_unit_test(the_call_after_running_out_of_memory_works),
      cmocka_unit_test(a_child_of_fork_gets_a_device_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
