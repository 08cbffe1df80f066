// Training on a GPU whose memory is all taken, and is given back a little at a time. The driver,
// cuBLASLt and cuDNN are first used while it is full. Nothing else should use the GPU meanwhile.
// Skipped where there is none.
#include <stdio.h>
#include <stdlib.h>

#include "testing.h"

enum { MAX_BLOCKS = 4096, BATCH = 16, SIDE = 32, WIDTH = 64, CLASSES = 512, STEPS = 3 };

static wf_device gpu;

// Its convolution and attention are large enough for cuDNN, and its products for cuBLASLt.
static wf_array loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  wf_array x = wf_nn_conv2d(p, "conv", batch[0], .channels = WIDTH, .kernel = 3, .padding = 1);
  x = wf_reshape(x, WF_SHAPE(BATCH, 1, SIDE * SIDE, WIDTH));
  x = wf_scaled_dot_product_attention(x, x, x, .causal = true);
  return wf_mean(wf_cross_entropy(wf_nn_linear(p, "out", x, .features = CLASSES), batch[1]));
}

typedef struct training {
  wf_params *params;
  wf_optimizer *optimizer;
  wf_array batch[2];
} training;

// Everything is computed by the CPU, so that the GPU has loaded no kernel.
static training begin_training(void) {
  assert_ok(wf_set_default_device((wf_device){.kind = WF_CPU}));
  wf_random_seed(1);
  wf_array images = wf_random_normal(WF_SHAPE(BATCH, SIDE, SIDE, WIDTH));
  wf_array labels = wf_remainder(wf_arange(0, BATCH * SIDE * SIDE, 1, WF_INT32), 7);
  training made = {wf_params_new(),
                   wf_sgd(2, .momentum = 0.5),
                   {evaluated(wf_astype(images, WF_BFLOAT16)),
                    evaluated(wf_reshape(labels, WF_SHAPE(BATCH, 1, SIDE * SIDE)))}};
  assert_false(wf_failed(loss(made.params, made.batch, NULL)));
  for (size_t i = 0; i < wf_params_count(made.params); i++)
    evaluated(wf_params_get(made.params, wf_params_name(made.params, i)));
  return made;
}

static void end_training(training *ended) {
  wf_params_free(ended->params);
  wf_optimizer_free(ended->optimizer);
}

// The loss, or NaN.
static double step(training *state) {
  WF_SCOPE;
  return wf_item(wf_train_step(loss, state->params, state->optimizer, state->batch, 2, NULL));
}

static bool take_block(wf_array *block, int64_t bytes) {
  WF_SCOPE;
  wf_array made = wf_contiguous(wf_zeros(WF_SHAPE(bytes / 4), WF_INT32));
  wf_status status = WF_EVAL(made);
  if (status == WF_OK) *block = wf_retain(made);
  if (status != WF_OK) assert_fails(status, WF_MEMORY_ERROR, "memory");
  return status == WF_OK;
}

// The last gigabyte or so is taken in small blocks. Returns how many there are in all.
static int fill_gpu(wf_array *blocks) {
  static const int64_t LARGE = 1 << 30, SMALL = 4 << 20;
  int count = 0;
  assert_true(take_block(&blocks[count++], SMALL));
  while (count < MAX_BLOCKS && take_block(&blocks[count], LARGE)) count++;
  if (count > 1) wf_release(blocks[--count]);
  while (count < MAX_BLOCKS && take_block(&blocks[count], SMALL)) count++;
  assert_true(count < MAX_BLOCKS);
  return count;
}

TEST(training_waits_out_a_full_gpu_and_loses_nothing) {
  double expected[STEPS];
  training on_cpu = begin_training(), on_gpu = begin_training();
  for (int i = 0; i < STEPS; i++) expected[i] = step(&on_cpu);
  assert_true(expected[STEPS - 1] < expected[STEPS - 2] - 0.2);

  assert_ok(wf_set_default_device(gpu));
  assert_ok(wf_set_memory_limit(gpu, INT64_MAX));
  static wf_array blocks[MAX_BLOCKS];
  int count = fill_gpu(blocks), failures = 0;
  printf("The GPU is full with %.1f GB.\n", (double)active_memory() / 1e9);
  for (int taken = 0; taken < STEPS;) {
    double got = step(&on_gpu);
    if (isnan(got)) {
      printf("%s\n", wf_last_error());
      assert_fails(wf_last_status(), WF_MEMORY_ERROR, "memory");
      assert_true(count > 0);
      wf_release(blocks[--count]);
      wf_free_cached_memory();
      failures++;
    } else {
      assert_float_equal(got, expected[taken++], 0.05);
    }
  }
  assert_true(failures > 0);
  while (count) wf_release(blocks[--count]);
  end_training(&on_cpu);
  end_training(&on_gpu);
  assert_true(active_memory() < 4 << 20);  // the batch
}

int main(void) {
  enum { SKIPPED = 77 };
  if (wf_find_device("cuda", &gpu) != WF_OK) {
    printf("skipped: %s\n", wf_last_error());
    return SKIPPED;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(training_waits_out_a_full_gpu_and_loses_nothing)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
