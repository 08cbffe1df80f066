// Sorting, searching and the Fourier transform, along rows.
#include "row.h"

static wf_array sort(bench_state *state) { return wf_sort(bench_input(state, "x")); }
BENCH_ROW("sort", sort)

static wf_array search(bench_state *state) {
  return wf_searchsorted(bench_input(state, "sorted"), bench_input(state, "values"));
}
BENCH_ROW("searchsorted", search)

static wf_array real_fft(bench_state *state) { return wf_rfft(bench_input(state, "x")); }
BENCH_ROW("rfft", real_fft)
