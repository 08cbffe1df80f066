// Whole runs on Vulkan, with each allocation failing in turn, be it Weft's or the driver's; and the
// kernel cache, with each of its file calls failing.
//
// Usage: vulkan_faults_test [STRIDE [TEST]]. A model makes 5,000 allocations, which would take
// minutes on lavapipe, so by default only every 37th of those fails.
#include <stdlib.h>

#include "base/util.h"
#include "fallible.h"
#include "faults/workloads.h"

static wf_status (*workload)(void);
static int model_stride = 37;

static wf_status on_vulkan(void) {
  wf_set_default_device((wf_device){WF_VULKAN, 0});
  wf_status status = workload();
  stop_failing();
  wf_synchronize(wf_default_stream());
  destroy_batches();
  return status;
}

// The results must be the CPU's.
static void fail_allocations(wf_status (*work)(void), int stride) {
  knows_wanted = false;
  assert_int_equal(attempt(workload = work, INT64_MAX).status, WF_OK);
  assert_true(fail_allocations_of(on_vulkan, stride) > 1000 / stride);
}

TEST(training_goes_on) { fail_allocations(train_and_resume, 1); }

TEST(tuning_goes_on) {
  put_tuning();
  fail_allocations(resume_and_tune, model_stride);
}

TEST(a_model_loads_and_generates) {
  put_model();
  fail_allocations(load_and_generate, model_stride);
}

static wf_status run_a_new_kernel(void) {
  double result;
  wf_status status = read_number(wf_mul(FLOATS(3), 2), &result);
  forget_kernels();
  return status ? status : right_if(result == 6);
}

// It comes last, since it moves the cache.
TEST(a_kernel_is_built_whatever_befalls_its_cache) {
  forget_kernels();
  setenv("WEFT_CACHE_DIR", "cache", 1);
  workload = run_a_new_kernel;
  assert_true(fail_each_file_call_of(on_vulkan, only_a_cache) > 20);
  int64_t compiles = statistics().compiles;
  assert_int_equal(attempt(on_vulkan, INT64_MAX).status, WF_OK);
  assert_int_equal(statistics().compiles, compiles);
  assert_true(fail_each_file_call_of(on_vulkan, only_a_cache) > 8);
  assert_true(fail_each_allocation_of(on_vulkan) > 20);
}

int main(int count, char **arguments) {
  if (count > 1) model_stride = (int)wf_max64(strtol(arguments[1], NULL, 10), 1);
  if (count > 2) cmocka_set_test_filter(arguments[2]);
  setenv("WEFT_DEVICE", "cpu", 1);
  int status = open_fallible_device();
  if (status) return status;
  wf_set_default_device((wf_device){WF_CPU, 0});
  const struct CMUnitTest tests[] = {WITH_FILES(training_goes_on), WITH_FILES(tuning_goes_on),
                                     WITH_FILES(a_model_loads_and_generates),
                                     WITH_FILES(a_kernel_is_built_whatever_befalls_its_cache)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
