// Convolutions with a 3x3 window that keep the image's size.
#include "row.h"

static wf_array conv(bench_state *state) {
  wf_array x = bench_input(state, "x"), w = bench_input(state, "w");
  return wf_conv2d(x, w, .padding = 1, .groups = wf_dim(x, -1) / wf_dim(w, -1));
}
BENCH_ROW("conv", conv)
BENCH_ROW("conv-depthwise", conv)
