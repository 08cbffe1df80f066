// The list of rows on Weft's side, and what their steps share.
#include "row.h"

#include <string.h>

static const bench_row *rows;

void bench_add_row(bench_row *row) {
  row->next = rows;
  rows = row;
}

const bench_row *bench_find_row(const char *name) {
  const bench_row *row = rows;
  while (row && strcmp(row->name, name) != 0) row = row->next;
  return row;
}

wf_array bench_input(const bench_state *state, const char *name) {
  return wf_dict_get(state->inputs, name);
}

wf_array bench_next_batch(const bench_state *state, const char *name, int64_t size) {
  wf_array pool = bench_input(state, name);
  int64_t count = wf_dim(pool, 0) / size;
  return wf_narrow(pool, 0, count ? state->step % count * size : 0, size);
}

wf_array bench_outputs(bench_state *state, const wf_array *outputs, size_t count) {
  for (size_t i = 1; i < count && state->output_count < BENCH_MAX_OUTPUTS; i++) {
    state->outputs[state->output_count++] = wf_retain(outputs[i]);
  }
  return outputs[0];
}
