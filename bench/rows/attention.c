// Causal attention, alone and with its gradients.
#include "row.h"

static void attend(const wf_array *inputs, wf_array *outputs, void *context) {
  (void)context;
  outputs[0] = wf_scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], .causal = true);
}

static wf_array forward(bench_state *state) {
  return wf_scaled_dot_product_attention(bench_input(state, "q"), bench_input(state, "k"),
                                         bench_input(state, "v"), .causal = true);
}
BENCH_ROW("attention", forward)

static wf_array backward(bench_state *state) {
  wf_array inputs[] = {bench_input(state, "q"), bench_input(state, "k"), bench_input(state, "v")};
  wf_array cotangent = bench_input(state, "cotangent"), output, gradients[3];
  if (wf_vjp(attend, NULL, inputs, 3, &cotangent, &output, 1, gradients)) {
    return wf_last_error_array();
  }
  return bench_outputs(state, gradients, 3);
}
BENCH_ROW("attention-backward", backward)
