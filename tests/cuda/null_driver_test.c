// What the host asks of a GPU, on the null driver, which gives each launch a millisecond.
#include "null_driver.h"

#include "testing.h"

// Three steps, of which the sum of many terms takes two launches.
static void run_plan(void) {
  static const float zeros[1 << 20];
  WF_SCOPE;
  wf_array x = wf_from_data(zeros, 1 << 20, WF_FLOAT32, WF_SHAPE(1 << 20));
  evaluated(wf_softmax(wf_add(FLOATS(1, 2), wf_sum(x))));
}

TEST(a_profile_times_each_step_and_leaves_the_graph_for_later) {
  run_plan();
  int each_run = null_driver_launches;
  run_plan();
  assert_int_equal(null_driver_launches, each_run);

  assert_ok(wf_start_profile());
  run_plan();
  wf_stop_profile();
  assert_int_equal(null_driver_launches, 2 * each_run);
  double milliseconds = 0;
  for (size_t i = 0; i < wf_profile_entry_count(); i++) {
    wf_profile_entry entry = {.size = sizeof entry};
    assert_ok(wf_get_profile_entry(i, &entry));
    if (entry.kind != WF_PROFILE_KERNEL) continue;
    assert_int_equal(lround(entry.seconds * 1e3), strstr(entry.name, "reduce") ? 2 : 1);
    milliseconds += entry.seconds * 1e3;
  }
  assert_int_equal(lround(milliseconds), each_run);

  run_plan();
  assert_int_equal(null_driver_launches, 2 * each_run);
}

// Half of all safetensors files leave their weights so. The tiled kernel would take two launches.
TEST(weights_that_are_unaligned_on_the_host_get_the_fast_product) {
  static const _Alignas(16) float file[2 + 64 * 1024];
  wf_array w = wf_wrap_data(file + 2, 64 * 1024, WF_FLOAT32, WF_SHAPE(64, 1024), NULL, NULL);
  wf_array x = wf_from_data(file, 1024, WF_FLOAT32, WF_SHAPE(1, 1024));
  int before = null_driver_launches;
  evaluated(wf_matmul(x, wf_transpose(w)));
  assert_int_equal(null_driver_launches - before, 1);
}

int main(void) {
  if (wf_set_default_device((wf_device){WF_CUDA, 0}) != WF_OK) return 77;  // there is no NVRTC
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_profile_times_each_step_and_leaves_the_graph_for_later),
      cmocka_unit_test(weights_that_are_unaligned_on_the_host_get_the_fast_product)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
