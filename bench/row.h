// Weft's side of a benchmark row: one step of ordinary user code.
//
// A file in rows/ names its steps with BENCH_ROW. The Python file beside it has rows of the same
// names, and makes their inputs.
#pragma once

#include <weft/weft.h>

enum { BENCH_MAX_SIZES = 16, BENCH_MAX_OUTPUTS = 8 };

// What a row works on. It lasts from step to step.
typedef struct bench_state {
  int64_t size[BENCH_MAX_SIZES];  // of the case that is being run
  wf_dict *inputs;
  wf_params *params;        // the inputs with a dot in their names
  wf_optimizer *optimizer;  // made by a row that trains
  void *own;                // anything else that a row makes, and how to free it
  void (*free_own)(void *own);
  int64_t step;  // counts from 0 in each run
  wf_array outputs[BENCH_MAX_OUTPUTS];
  size_t output_count;
} bench_state;

typedef struct bench_row {
  const char *name;
  wf_array (*step)(bench_state *state);  // builds the output, which the caller evaluates
  const struct bench_row *next;
} bench_row;

wf_array bench_input(const bench_state *state, const char *name);

// This step's share of an input that is a pool of examples.
wf_array bench_next_batch(const bench_state *state, const char *name, int64_t size);

// For a step with several outputs: `return bench_outputs(state, WF_ARRAYS(a, b));`.
wf_array bench_outputs(bench_state *state, const wf_array *outputs, size_t count);

// The row with that name, or NULL.
const bench_row *bench_find_row(const char *name);
void bench_add_row(bench_row *row);

// Makes a step known under a name before main starts.
#define BENCH_ROW(name, step)                                                  \
  __attribute__((constructor)) static void WF_JOIN(add_row_, __LINE__)(void) { \
    static bench_row row = {name, step, NULL};                                 \
    bench_add_row(&row);                                                       \
  }
