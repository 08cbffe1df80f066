// cuDNN plans for a GPU that is only described to it, which shows with no GPU that it accepts each
// kind of graph. cuda_libraries_test checks what the plans compute.
#include <stdlib.h>

#include "backend/cuda/dnn.h"
#include "core/kernels/attention.h"
#include "gpu_steps.h"
#include "testing.h"

static const char h100[] =
    "{\"deviceVer\":900,\"driverVer\":13000,\"totalGlobalMem\":85520809984,"
    "\"maxGridSize\":[2147483647,65535,65535],\"maxBlockSize\":[1024,1024,64],"
    "\"regsPerBlock\":65536,\"multiProcessorCount\":132,\"warpSize\":32,"
    "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":232448,"
    "\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,"
    "\"maxThreadsPerBlock\":1024,\"maxThreadsPerSM\":2048,\"pciDeviceId\":9008,\"isTccDriver\":0,"
    "\"supportCoopLaunch\":1,\"smClockRateKHz\":1980000,\"memClockRateKHz\":2619000,"
    "\"l2CacheSize\":52428800,\"deviceName\":\"NVIDIA H100 80GB HBM3\",\"cudaDeviceId\":0}";

static wf_dnn dnn;
static wf_dnn_pool pool;

// The plan that cuDNN makes for a step, or NULL.
static const wf_dnn_plan *plan_of(wf_step step) {
  if (wf_dnn_find_library() != WF_OK) skip();
  if (!dnn.absent_gpu) {
    dnn.absent_gpu =
        WF_DNN_DESCRIBE(&pool, DEVICEPROP,
                        WF_DNN_MANY(DEVICEPROP_JSON_REPRESENTATION, CHAR, sizeof h100 - 1, h100));
  }
  if (!dnn.absent_gpu) skip();  // the description's form is not promised to stay
  wf_dnn_call *call = NULL;
  assert_ok(wf_dnn_prepare(&dnn, &step, &call));
  const wf_dnn_plan *plan = call ? call->plan : NULL;
  wf_dnn_free(call);
  return plan;
}

#define assert_planned(step)                                                               \
  do {                                                                                     \
    if (!plan_of(step)) fail_msg("no plan: %s", dnn.plans ? dnn.plans->pool.failure : ""); \
  } while (0)

// Causal attention of 32 heads.
static wf_step attention(wf_kernel_id id, int64_t key_heads, int64_t query_count, int64_t key_count,
                         bool has_lengths) {
  wf_operand queries = ARRAY(WF_BFLOAT16, 4, 32, query_count, 128);
  wf_operand keys = ARRAY(WF_BFLOAT16, 4, key_heads, key_count, 128);
  wf_operand totals = ARRAY(WF_FLOAT32, 4, 32, query_count);
  bool is_grad = id == WF_KERNEL_ATTENTION_GRAD;
  wf_step step = kernel(
      id, COPY(wf_attention_attributes, {0.1, WF_ATTENTION_UNBOUNDED, 0, false, has_lengths}),
      ARRAY(WF_UINT8, 1 << 30), is_grad ? 7 : 3 + has_lengths,
      COPY(wf_operand, queries, keys, keys, is_grad ? queries : ARRAY(WF_INT64, 4), totals, totals,
           queries));
  step.output_count = is_grad ? 3 : 2;
  step.outputs = COPY(wf_operand, queries, is_grad ? keys : totals, keys);
  return step;
}

TEST(convolutions_and_their_gradients_are_planned) {
  for (wf_kernel_id id = WF_KERNEL_CONV; id <= WF_KERNEL_CONV_WEIGHT_GRAD; id++) {
    assert_planned(conv_in(WF_BFLOAT16, id, square_window(56, 3, 1, 1), 64, 64, 64, 1));
    wf_step stem = conv_in(WF_FLOAT32, id, square_window(224, 7, 2, 3), 64, 3, 64, 1);
    assert_int_equal(plan_of(stem) != NULL, id != WF_KERNEL_CONV_WEIGHT_GRAD);
    assert_planned(conv_in(WF_FLOAT16, id, square_window(56, 1, 2, 0), 64, 128, 256, 2));
  }
}

TEST(attention_is_planned) {
  assert_planned(attention(WF_KERNEL_ATTENTION, 32, 4096, 4096, false));
}

TEST(ragged_attention_is_planned_only_if_it_is_very_large) {
  assert_null(plan_of(attention(WF_KERNEL_ATTENTION, 32, 777, 777, false)));
  assert_planned(attention(WF_KERNEL_ATTENTION, 32, 4001, 4001, false));
}

TEST(the_gradient_of_attention_is_planned) {
  assert_planned(attention(WF_KERNEL_ATTENTION_GRAD, 32, 1024, 1024, false));
  assert_planned(attention(WF_KERNEL_ATTENTION_GRAD, 8, 1024, 2048, false));
}

TEST(equal_steps_share_a_plan) {
  wf_step step = conv_in(WF_FLOAT16, WF_KERNEL_CONV, square_window(56, 3, 1, 1), 64, 64, 64, 1);
  const wf_dnn_plan *plan = plan_of(step);
  assert_non_null(plan);
  assert_ptr_equal(plan_of(step), plan);
}

TEST(other_steps_are_left_to_the_portable_kernels) {
  assert_null(
      plan_of(conv_in(WF_FLOAT32, WF_KERNEL_CONV, square_window(12, 5, 1, 0), 1000, 6, 16, 1)));
  assert_null(
      plan_of(conv_in(WF_FLOAT32, WF_KERNEL_CONV, square_window(56, 3, 1, -1), 64, 64, 64, 1)));
  assert_null(plan_of(attention(WF_KERNEL_ATTENTION, 8, 1, 4096, false)));
  assert_null(plan_of(attention(WF_KERNEL_ATTENTION, 8, 1000, 2048, true)));
  assert_null(plan_of(attention(WF_KERNEL_ATTENTION, 8, 4096, 1024, false)));
}

int main(void) {
  unsetenv("WEFT_CUDNN");
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(convolutions_and_their_gradients_are_planned),
      cmocka_unit_test(attention_is_planned),
      cmocka_unit_test(ragged_attention_is_planned_only_if_it_is_very_large),
      cmocka_unit_test(the_gradient_of_attention_is_planned),
      cmocka_unit_test(equal_steps_share_a_plan),
      cmocka_unit_test(other_steps_are_left_to_the_portable_kernels),
  };
  return cmocka_run_group_tests(tests, NULL, free_samples);
}
