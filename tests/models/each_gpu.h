// Tests that a model gives the CPU's results on each kind of GPU, and sends no op to the CPU.
//
// `work` is a function that loads a tiny model on the default device and returns a result of it.
// ON_EACH_GPU(work) goes in a list of tests, and a GPU that is absent is a skip. Call such a file
// *_gpu_test.c: scripts/gpu-check.sh runs those.
#pragma once

#include "unit/expect.h"
#include "unit/lavapipe.h"

typedef struct gpu_case {
  const char *device;
  wf_array (*work)(void);
} gpu_case;

static inline void matches_the_cpu(void **state) {
  const gpu_case *given = *state;
  wf_device gpu, cpu = {WF_CPU, 0};
  if (wf_find_device(given->device, &gpu) != WF_OK) skip();
  WF_SCOPE;
  assert_ok(wf_set_default_device(cpu));
  wf_array wanted = evaluated(given->work());
  assert_ok(wf_set_default_device(gpu));
  wf_statistics before = statistics();
  wf_array got = evaluated(given->work());
  assert_int_equal(statistics().fallbacks, before.fallbacks);
  assert_true(statistics().kernels > 0);

  assert_ok(wf_set_default_device(cpu));
  expect_type(got, wf_dtype_of(wanted), WF_INTS_TEXT(wf_shape(wanted)));
  double squared_error = wf_item(wf_sum(wf_square(wf_sub(got, wanted))));
  double error = sqrt(squared_error / wf_item(wf_sum(wf_square(wanted))));
  if (!(error < 1e-4)) fail_msg("off by %g", error);
}

// clang-format off
#define ON_GPU(device, work) \
  {#work "_on_" device, matches_the_cpu, .initial_state = &(gpu_case){device, work}}
// clang-format on
#define ON_EACH_GPU(work) ON_GPU("cuda", work), ON_GPU("vulkan", work)
