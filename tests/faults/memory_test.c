// Training LeNet-5 keeps memory flat, and survives the failure of any allocation.
#include <pthread.h>
#include <stdlib.h>

#include "core/spare_nodes.h"
#include "faults/allocator.h"
#include "unit/testing.h"

static wf_array loss(wf_params *p, const wf_array *batch, void *unused) {
  (void)unused;
  wf_array x = wf_div(batch[0], 255);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv1", x, .channels = 2, .kernel = 3)), .window = 2);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv2", x, .channels = 4, .kernel = 2)), .window = 2);
  x = wf_relu(wf_nn_linear(p, "fc", wf_flatten(x, .from = 1), .features = 8));
  return wf_mean(wf_cross_entropy(wf_nn_linear(p, "out", x, .features = 3), batch[1]));
}

typedef struct trainer {
  wf_params *params;
  wf_optimizer *optimizer;
} trainer;

static trainer new_trainer(void) { return (trainer){wf_params_new(.seed = 1), wf_adam(1e-3)}; }

static void free_trainer(trainer t) {
  wf_optimizer_free(t.optimizer);
  wf_params_free(t.params);
}

// The step's loss; NaN if it failed.
static double step(trainer t) {
  WF_SCOPE;
  uint8_t pixels[2 * 8 * 8];
  for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)(i * i);
  wf_array batch[] = {wf_from_data(pixels, sizeof pixels, WF_UINT8, WF_SHAPE(2, 8, 8, 1)),
                      INTS(2, 0)};
  return wf_item(wf_train_step(loss, t.params, t.optimizer, batch, 2, NULL));
}

TEST(memory_is_flat_over_ten_thousand_steps) {
  trainer t = new_trainer();
  double first = step(t), last = first;
  for (int i = 0; i < 100; i++) step(t);
  int64_t blocks = live_blocks(), bytes = active_memory();
  wf_statistics before = statistics();
  for (int i = 0; i < 10000; i++) last = step(t);
  assert_true(last < first / 10);
  assert_int_equal(live_blocks(), blocks);
  assert_int_equal(active_memory(), bytes);
  assert_int_equal(statistics().plans, before.plans);
  // Eight parameters, their two moments each, and the count of steps.
  assert_true(statistics().in_place - before.in_place >= 10000 * INT64_C(25));
  free_trainer(t);
}

typedef struct trial {
  int warm_steps;
  int64_t allocation;
  bool for_good;
  bool reached, failed;
  wf_status kind;
  double loss;  // of the step after the one that met the failure, or that one's second try
} trial;

// On a thread of its own, so that the thread's scope stack is freed too.
static void *run_trial(void *argument) {
  trial *run = argument;
  wf_set_default_device((wf_device){WF_CPU, 0});
  trainer t = new_trainer();
  for (int i = 0; i < run->warm_steps; i++) step(t);
  wf_free_spare_nodes();  // so that building each node can fail
  fail_allocation(run->allocation, run->for_good);
  run->failed = isnan(step(t));
  run->reached = stop_failing();
  run->kind = wf_last_status();
  if (run->failed) step(t);
  run->loss = step(t);
  free_trainer(t);
  wf_clear_caches();
  return NULL;
}

static trial attempt(int warm_steps, int64_t allocation, bool for_good) {
  trial run = {.warm_steps = warm_steps, .allocation = allocation, .for_good = for_good};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_trial, &run), 0);
  pthread_join(thread, NULL);
  return run;
}

static void fail_each_allocation(int warm_steps, bool for_good) {
  double expected = attempt(warm_steps, INT64_MAX, false).loss;
  int64_t blocks = live_blocks(), errors = 0, allocation = 0;
  for (;; allocation++) {
    trial run = attempt(warm_steps, allocation, for_good);
    if (!run.reached) break;
    errors += run.failed;
    if (run.failed && run.kind != WF_MEMORY_ERROR)
      fail_msg("allocation %d: kind %d", (int)allocation, run.kind);
    if (run.loss != expected)
      fail_msg("allocation %d: loss %g, not %g", (int)allocation, run.loss, expected);
    if (live_blocks() != blocks) fail_msg("allocation %d: a leak", (int)allocation);
  }
  print_message("%d allocations, of which %d gave an error\n", (int)allocation, (int)errors);
  // The few others are for caches, which a step can do without.
  assert_true(allocation > 100 && errors >= allocation - allocation / 20);
}

TEST(any_allocation_of_the_first_step_may_fail) { fail_each_allocation(0, false); }
TEST(any_allocation_of_a_later_step_may_fail) { fail_each_allocation(3, false); }
TEST(memory_may_run_out_for_good_at_any_point_of_a_step) { fail_each_allocation(1, true); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(memory_is_flat_over_ten_thousand_steps),
      cmocka_unit_test(any_allocation_of_the_first_step_may_fail),
      cmocka_unit_test(any_allocation_of_a_later_step_may_fail),
      cmocka_unit_test(memory_may_run_out_for_good_at_any_point_of_a_step),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
