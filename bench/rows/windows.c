// Windows over images, apart from convolution. A size is (images, height, width, channels, window).
#include "row.h"

static wf_array im2col(bench_state *state) {
  return wf_im2col(bench_input(state, "x"), .window = state->size[4]);
}
BENCH_ROW("im2col", im2col)

static wf_array col2im(bench_state *state) {
  return wf_col2im(bench_input(state, "columns"), ((wf_ints){state->size, 4}),
                   .window = state->size[4]);
}
BENCH_ROW("col2im", col2im)

static wf_array max_pool(bench_state *state) {
  return wf_max_pool2d(bench_input(state, "x"), .window = state->size[4], .stride = 2);
}
BENCH_ROW("max-pool", max_pool)

static void pool_of(const wf_array *inputs, wf_array *outputs, void *context) {
  const bench_state *state = context;
  outputs[0] = wf_max_pool2d(inputs[0], .window = state->size[4], .stride = 2);
}

static wf_array max_pool_and_gradient(bench_state *state) {
  wf_array x = bench_input(state, "x"), cotangent = bench_input(state, "cotangent"), y, gradient;
  if (wf_vjp(pool_of, state, &x, 1, &cotangent, &y, 1, &gradient)) return wf_last_error_array();
  return bench_outputs(state, WF_ARRAYS(y, gradient));
}
BENCH_ROW("max-pool-grad", max_pool_and_gradient)
