// Element-wise work, written in plain ops.
#include "row.h"

static wf_array gelu(bench_state *state) {
  wf_array x = bench_input(state, "x");
  wf_array cubic = wf_add(x, wf_mul(wf_mul(wf_mul(x, x), x), 0.044715));
  wf_array gate = wf_add(wf_tanh(wf_mul(cubic, 0.7978845608)), 1);
  return wf_mul(wf_mul(x, 0.5), gate);
}
BENCH_ROW("gelu", gelu)
BENCH_ROW("gelu-first-call", gelu)

static wf_array scaled_add(bench_state *state) {
  wf_array x = wf_astype(bench_input(state, "x"), WF_FLOAT32);
  return wf_add(bench_input(state, "y"), wf_mul(x, 0.5));
}
BENCH_ROW("scaled-add", scaled_add)

static wf_array one_hot(bench_state *state) {
  return wf_one_hot(bench_input(state, "labels"), state->size[1], WF_FLOAT32);
}
BENCH_ROW("one-hot", one_hot)
