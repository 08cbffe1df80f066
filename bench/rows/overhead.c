// Work so small that its time is the host's cost for each op.
#include "row.h"

static wf_array small_adds(bench_state *state) {
  wf_array x = bench_input(state, "x"), y = bench_input(state, "y");
  for (int64_t i = 0; i < state->size[0]; i++) x = wf_add(x, y);
  return x;
}
BENCH_ROW("small-adds", small_adds)
