// Fails each allocation of a Vulkan run in turn, be it Weft's or the driver's. The failure must be
// a memory error, and the same arrays must then give the right result.
#include "fallible.h"
#include "faults/allocator.h"
#include "unit/testing.h"

// Gives whether an allocation failed. The input is large enough to get a block of its own.
static bool run_with_failure(int64_t count) {
  enum { LENGTH = 300000, RUNS = 2 };
  static float input[LENGTH];
  WF_SCOPE;
  wf_clear_caches();
  destroy_batches();
  wf_array results[RUNS];
  for (int i = 0; i < RUNS; i++) {
    input[LENGTH - 1] = (float)(count + i);
    results[i] =
        wf_take(wf_from_data(input, LENGTH, WF_FLOAT32, WF_SHAPE(LENGTH)), INTS(LENGTH - 1));
  }
  fail_allocation(count, false);
  wf_status status = WF_OK;
  for (int i = 0; i < RUNS && !status; i++)
    status = wf_read(results[i], &(float){0}, 1, WF_FLOAT32);
  bool failed = stop_failing();
  if (status) assert_true(failed && status == WF_MEMORY_ERROR);
  for (int i = 0; i < RUNS; i++) assert_values(results[i], (double)(count + i));
  return failed;
}

TEST(every_allocation_of_a_run_may_fail) {
  assert_false(run_with_failure(1 << 20));  // which compiles the kernels
  int64_t count = 0;
  while (run_with_failure(count)) count++;
  assert_true(count > 20);
}

int main(void) {
  int status = open_fallible_device();
  if (status) return status;
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_allocation_of_a_run_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
