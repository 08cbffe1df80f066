// Sums, and the ops that are built around them: as one call, and written out.
#include "row.h"

static wf_array sum_down(bench_state *state) {
  return wf_sum(bench_input(state, "x"), .axes = WF_AXES(0));
}
BENCH_ROW("sum-axis-0", sum_down)

static wf_array sum_across(bench_state *state) {
  return wf_sum(bench_input(state, "x"), .axes = WF_AXES(1));
}
BENCH_ROW("sum-axis-1", sum_across)

static wf_array softmax(bench_state *state) {
  return wf_softmax(bench_input(state, "x"), .axes = WF_AXES(1));
}
BENCH_ROW("softmax", softmax)

static wf_array plain_softmax(bench_state *state) {
  wf_array x = bench_input(state, "x");
  wf_array weights = wf_exp(wf_sub(x, wf_max(x, .axes = WF_AXES(1), .keepdims = true)));
  return wf_div(weights, wf_sum(weights, .axes = WF_AXES(1), .keepdims = true));
}
BENCH_ROW("softmax-plain", plain_softmax)

static wf_array layer_norm(bench_state *state) {
  return wf_layer_norm(bench_input(state, "x"), .weight = bench_input(state, "weight"),
                       .bias = bench_input(state, "bias"));
}
BENCH_ROW("layer-norm", layer_norm)

static wf_array plain_layer_norm(bench_state *state) {
  wf_array x = bench_input(state, "x");
  x = wf_sub(x, wf_mean(x, .axes = WF_AXES(1), .keepdims = true));
  wf_array variance = wf_mean(wf_square(x), .axes = WF_AXES(1), .keepdims = true);
  x = wf_mul(x, wf_rsqrt(wf_add(variance, 1e-5)));
  return wf_add(wf_mul(x, bench_input(state, "weight")), bench_input(state, "bias"));
}
BENCH_ROW("layer-norm-plain", plain_layer_norm)
