// The product of two matrices, and of a batch and a transposed weight.
#include "row.h"

static wf_array matmul(bench_state *state) {
  return wf_matmul(bench_input(state, "a"), bench_input(state, "b"));
}
BENCH_ROW("matmul", matmul)

static wf_array linear(bench_state *state) {
  return wf_matmul(bench_input(state, "x"), wf_transpose(bench_input(state, "w")));
}
BENCH_ROW("linear", linear)
