// The product of two matrices.
#include "row.h"

static wf_array matmul(bench_state *state) {
  return wf_matmul(bench_input(state, "a"), bench_input(state, "b"));
}
BENCH_ROW("matmul", matmul)
