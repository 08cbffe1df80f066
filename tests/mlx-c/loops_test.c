// Loops in mlx-c's style keep memory flat, fuse, and write their caches in place.
#include "loops.h"
#include "unit/testing.h"

enum { WIDTH = 32, WARM_UP = 3, STEPS = 20 };

// What the steps after the warm-up did.
typedef struct record {
  double results[STEPS];
  int64_t kernels, in_place, plans;
  int64_t growth, excess;  // of active memory: at the end, and at its peak
} record;

static record run(const loop *subject) {
  record found;
  subject->start(WIDTH);
  for (int i = 0; i < WARM_UP; i++) subject->step();
  wf_device device = wf_default_stream().device;
  assert_ok(wf_reset_peak_memory(device));
  wf_statistics before = statistics();
  int64_t active = active_memory();
  for (int i = 0; i < STEPS; i++) found.results[i] = subject->step();
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(device, &usage));
  found.growth = usage.active - active;
  found.excess = usage.peak - active;
  found.kernels = statistics().steps - before.steps;
  found.in_place = statistics().in_place - before.in_place;
  found.plans = statistics().plans - before.plans;
  subject->stop();
  return found;
}

static int64_t kernels_without_fusion(const loop *subject) {
  wf_set_fusion(false);
  int64_t kernels = run(subject).kernels;
  wf_set_fusion(true);
  return kernels;
}

static record expect_like_native(const loop styles[2]) {
  record native = run(&styles[0]), theirs = run(&styles[1]);
  for (int i = 0; i < STEPS; i++) assert_true(theirs.results[i] == native.results[i]);
  assert_int_equal(theirs.growth, 0);
  assert_int_equal(theirs.kernels, native.kernels);
  assert_true(theirs.kernels < kernels_without_fusion(&styles[1]));
  return theirs;
}

TEST(training_learns_with_one_plan_and_the_native_kernels) {
  record found = expect_like_native(training);
  assert_true(found.results[STEPS - 1] < 0.9 * found.results[0]);
  assert_int_equal(found.plans, 0);
}

TEST(decoding_never_copies_a_cache) {
  record found = expect_like_native(decoding);
  assert_true(found.in_place >= STEPS * LAYERS * 2);
  assert_true(found.excess < CAPACITY * WIDTH * (int64_t)sizeof(float));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(training_learns_with_one_plan_and_the_native_kernels),
      cmocka_unit_test(decoding_never_copies_a_cache),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
