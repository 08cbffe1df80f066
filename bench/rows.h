// Weft's side of a benchmark row: one step of ordinary user code.
#pragma once

#include <weft/weft.h>

// What a row works on. It lasts from step to step.
typedef struct bench_state {
  wf_dict *inputs;
  wf_params *params;        // the inputs with a dot in their names
  wf_optimizer *optimizer;  // made by a row that trains
  int64_t step;             // counts from 0 in each run
} bench_state;

typedef struct bench_row {
  const char *name;
  wf_array (*step)(bench_state *state);  // builds the output, which the caller evaluates
} bench_row;

// The row with that name, or NULL.
const bench_row *bench_find_row(const char *name);
