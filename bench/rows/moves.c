// Ops that only move elements, or not even that.
#include "row.h"

static wf_array reshape(bench_state *state) {
  return wf_reshape(bench_input(state, "x"), WF_SHAPE(state->size[0], state->size[1]));
}
BENCH_ROW("reshape", reshape)

static wf_array transposed_view(bench_state *state) {
  return wf_transpose(bench_input(state, "x"));
}
BENCH_ROW("transpose-view", transposed_view)

static wf_array transpose(bench_state *state) { return wf_contiguous(transposed_view(state)); }
BENCH_ROW("transpose", transpose)

static wf_array concatenate(bench_state *state) {
  wf_array parts[4];
  for (size_t i = 0; i < 4; i++) parts[i] = wf_dict_at(state->inputs, i);
  return wf_concatenate(parts, 4, 0);
}
BENCH_ROW("concatenate", concatenate)

static wf_array take(bench_state *state) {
  return wf_take(bench_input(state, "x"), bench_input(state, "indices"));
}
BENCH_ROW("take", take)
