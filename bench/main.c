// Weft as a contestant in the benchmarks. contestant.py describes the protocol.
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hardware.h"
#include "row.h"

enum { SAMPLE_SIZE = 1 << 20 };  // as in referee.py

static wf_device device;
static const bench_row *row;
static bench_state state;
static int64_t memory_at_trim;

static void release_outputs(void) {
  for (size_t i = 0; i < state.output_count; i++) wf_release(state.outputs[i]);
  memset(state.outputs, 0, sizeof state.outputs);
  state.output_count = 0;
}

static void unload(void) {
  release_outputs();
  if (state.free_own) state.free_own(state.own);
  wf_optimizer_free(state.optimizer);
  wf_params_free(state.params);
  wf_dict_free(state.inputs);
  state = (bench_state){0};
  row = NULL;
  bench_set_limit(NULL, 0);
  wf_clear_caches();
}

// Inputs leave the mapped file for Weft's own memory, as the peers' do for theirs.
static bool adopt_input(const char *name, wf_array x) {
  if (device.kind == WF_CPU) {
    const void *data = wf_data(x, wf_dtype_of(x));
    if (!data) return false;
    x = wf_from_data(data, (size_t)wf_size(x), wf_dtype_of(x), wf_shape(x));
  }
  if (wf_dict_set(state.inputs, name, x)) return false;
  return !strchr(name, '.') || !wf_params_set(state.params, name, x);
}

static const char *next_word(void) {
  const char *word = strtok(NULL, " \n");
  return word ? word : "";
}

static int64_t next_number(void) { return strtoll(next_word(), NULL, 10); }

// Each request prints its answer and returns NULL, or returns why it failed.
static const char *load(void) {
  unload();
  const bench_row *found = bench_find_row(next_word());
  if (!found) return "no file in bench/rows/ has this BENCH_ROW";
  next_word();  // the dtype, which the inputs tell
  for (int i = 0; i < BENCH_MAX_SIZES; i++) state.size[i] = next_number();
  state.inputs = wf_load_safetensors("inputs.safetensors");
  if (!state.inputs || !(state.params = wf_params_new())) return wf_last_error();
  for (size_t i = 0; i < wf_dict_count(state.inputs); i++) {
    if (!adopt_input(wf_dict_name(state.inputs, i), wf_dict_at(state.inputs, i))) {
      return wf_last_error();
    }
  }
  row = found;
  puts("ok");
  return NULL;
}

// Takes `steps` steps and waits for them. As in PyTorch, a step on the CPU ends before the next
// begins, and a GPU's steps are queued.
static const char *run(int64_t steps) {
  if (!row || steps < 1) return "there is no row, or no step to take";
  for (state.step = 0; state.step < steps; state.step++) {
    release_outputs();
    {
      WF_SCOPE;
      state.output_count = 1;
      state.outputs[0] = wf_retain(row->step(&state));
    }
    if ((device.kind == WF_CPU ? wf_eval : wf_async_eval)(state.outputs, state.output_count)) {
      return wf_last_error();
    }
  }
  bool failed = wf_eval(state.outputs, state.output_count) || wf_synchronize(wf_default_stream());
  return failed ? wf_last_error() : NULL;
}

static wf_array sample(wf_array x) {
  if (wf_size(x) <= SAMPLE_SIZE) return x;
  // Only the copy has to leave a GPU.
  return wf_contiguous(wf_slice(wf_flatten(x), .step = WF_INTS(wf_size(x) / SAMPLE_SIZE | 1)));
}

static const char *check(void) {
  const char *failure = run(next_number());
  if (failure) return failure;
  char name[256];
  wf_dict *results = wf_dict_new();
  bool failed = !results;
  for (size_t i = 0; !failed && i < state.output_count; i++) {
    snprintf(name, sizeof name, "output%zu", i);
    failed = wf_dict_set(results, name, sample(state.outputs[i]));
  }
  for (size_t i = 0; !failed && i < wf_params_count(state.params); i++) {
    const char *parameter = wf_params_name(state.params, i);
    failed = wf_dict_set(results, parameter, sample(wf_params_get(state.params, parameter)));
  }
  snprintf(name, sizeof name, "%s.safetensors", next_word());
  failed = failed || wf_save_safetensors(name, results);
  wf_dict_free(results);
  if (failed) return wf_last_error();
  puts("ok");
  return NULL;
}

static const char *time_steps(void) {
  int64_t steps = next_number();
  double seconds;
  if (strcmp(next_word(), "limit") == 0) {
    seconds = bench_time_limit(steps);
    if (seconds < 0) return "no limit is set, or its threads did not start";
  } else {
    double start = bench_now();
    const char *failure = run(steps);
    if (failure) return failure;
    seconds = bench_now() - start;
  }
  printf("%.9f\n", seconds);
  return NULL;
}

static const char *set_limit(void) {
  const char *kind = next_word();
  if (!bench_set_limit(kind, next_number())) return "the limit is unknown, or memory ran out";
  puts("ok");
  return NULL;
}

static const char *trim(void) {
  release_outputs();
  wf_clear_caches();
  wf_memory_usage usage = {.size = sizeof usage};
  if (wf_reset_peak_memory(device) || wf_get_memory_usage(device, &usage)) return wf_last_error();
  memory_at_trim = usage.active;
  puts("ok");
  return NULL;
}

static const char *peak(void) {
  wf_memory_usage usage = {.size = sizeof usage};
  if (wf_get_memory_usage(device, &usage)) return wf_last_error();
  printf("%" PRId64 "\n", usage.peak - memory_at_trim);
  return NULL;
}

static const char *describe(void) {
  printf("Weft %s on %s\n", wf_version(), wf_device_description(device));
  return NULL;
}

static const struct {
  const char *verb;
  const char *(*answer)(void);
} requests[] = {
    {"load", load}, {"check", check}, {"time", time_steps},   {"limit", set_limit},
    {"trim", trim}, {"peak", peak},   {"describe", describe},
};

static void answer(char *request) {
  WF_SCOPE;
  const char *verb = strtok(request, " \n"), *failure = "unknown request";
  for (size_t i = 0; verb && i < sizeof requests / sizeof *requests; i++) {
    if (strcmp(verb, requests[i].verb) == 0) failure = requests[i].answer();
  }
  if (failure) printf("error %.*s\n", (int)strcspn(failure, "\n"), failure);
  fflush(stdout);
}

int main(int argc, char **argv) {
  if (argc != 2) errx(2, "usage: weft_bench DEVICE; `make bench` runs it");
  if (wf_find_device(argv[1], &device) || wf_set_default_device(device)) {
    errx(1, "%s", wf_last_error());
  }
  for (char request[1024]; fgets(request, sizeof request, stdin);) answer(request);
  unload();
  return 0;
}
