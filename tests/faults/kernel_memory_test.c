// Defining, preparing and running a custom kernel survive the failure of any allocation.

#include "faults/trials.h"

static const char *const library =
    "template <typename T> kernel void add(const device T* x, device T* y) { y[0] += x[0]; }";

static wf_status update(void) {
  wf_kernel *kernel = wf_kernel_from_library(
      "add", library, .inputs = WF_BUFFERS({.name = "x", .same_as = "T"}, {.name = "y"}));
  if (!kernel) return wf_last_status();
  wf_array in[] = {FLOATS(1), FLOATS(2)}, sum;
  wf_kernel_launch *launch = wf_kernel_prepare(kernel, in, 2);
  wf_kernel_free(kernel);
  if (!launch) return wf_last_status();
  wf_kernel_launch_call(launch, in, 2, &sum, 1);
  wf_kernel_launch_free(launch);
  return wf_item(sum) == 3 ? WF_OK : wf_last_status() ? wf_last_status() : WF_VALUE_ERROR;
}

TEST(any_allocation_of_a_kernel_may_fail) { assert_true(fail_each_allocation_of(update) > 20); }

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_of_a_kernel_may_fail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
