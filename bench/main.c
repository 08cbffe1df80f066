// Weft as a contestant in the benchmarks. contestant.py describes the protocol.
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "rows.h"

static void check(bool failed) {
  if (failed) errx(1, "%s", wf_last_error());
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bench_state read_inputs(void) {
  bench_state state = {.inputs = wf_load_safetensors("inputs.safetensors")};
  check(!state.inputs);
  state.params = wf_params_new();
  check(!state.params);
  WF_SCOPE;
  for (size_t i = 0; i < wf_dict_count(state.inputs); i++) {
    const char *name = wf_dict_name(state.inputs, i);
    if (strchr(name, '.')) check(wf_params_set(state.params, name, wf_dict_at(state.inputs, i)));
  }
  return state;
}

// Takes `steps` steps, waits for them, and returns the last output. As in PyTorch, a step on the
// CPU ends before the next begins, and a GPU's steps are queued.
static wf_array run(const bench_row *row, bench_state *state, int64_t steps) {
  wf_stream stream = wf_default_stream();
  wf_array output = NULL;
  for (state->step = 0; state->step < steps; state->step++) {
    wf_release(output);
    {
      WF_SCOPE;
      output = wf_retain(row->step(state));
    }
    check(stream.device.kind == WF_CPU ? wf_eval(&output, 1) : wf_async_eval(&output, 1));
  }
  check(WF_EVAL(output) || wf_synchronize(stream));
  return wf_autorelease(output);
}

static void write_results(const bench_state *state, wf_array output) {
  wf_dict *results = wf_dict_new();
  check(!results || wf_dict_set(results, "output", output));
  for (size_t i = 0; i < wf_params_count(state->params); i++) {
    const char *name = wf_params_name(state->params, i);
    check(wf_dict_set(results, name, wf_params_get(state->params, name)));
  }
  check(wf_save_safetensors("weft.safetensors", results));
  wf_dict_free(results);
}

// The count of steps in a request that begins with `verb`, or 0.
static int64_t steps_in(const char *request, const char *verb) {
  size_t length = strlen(verb);
  return strncmp(request, verb, length) == 0 ? strtoll(request + length, NULL, 10) : 0;
}

static void answer(const char *request, const bench_row *row, bench_state *state) {
  WF_SCOPE;
  int64_t checked = steps_in(request, "check "), timed = steps_in(request, "time ");
  if (checked > 0) {
    write_results(state, run(row, state, checked));
    puts("ok");
  } else if (timed > 0) {
    double start = now();
    run(row, state, timed);
    printf("%.9f\n", now() - start);
  } else if (strcmp(request, "describe\n") == 0) {
    printf("Weft %s on %s\n", wf_version(), wf_device_description(wf_default_stream().device));
  } else {
    puts("error unknown request");
  }
  fflush(stdout);
}

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: weft_bench ROW DEVICE FOLDER; `make bench` runs it");
  const bench_row *row = bench_find_row(argv[1]);
  if (!row) errx(2, "rows.c has no row '%s'", argv[1]);
  wf_device device;
  check(wf_find_device(argv[2], &device) || wf_set_default_device(device));
  if (chdir(argv[3]) != 0) err(1, "%s", argv[3]);

  bench_state state = read_inputs();
  for (char request[256]; fgets(request, sizeof request, stdin);) answer(request, row, &state);

  wf_optimizer_free(state.optimizer);
  wf_params_free(state.params);
  wf_dict_free(state.inputs);
  return 0;
}
