// Runs hand-built steps on the CPU back end, with each instruction set that the machine has.
#pragma once

#include <stdlib.h>

#include "base/util.h"
#include "core/backend.h"
#include "unit/testing.h"

// Returns how many it opened.
static inline int open_instruction_sets(wf_context contexts[4]) {
  static const char *const names[] = {"baseline", "avx2", "avx512", "neon"};
  int count = 0;
  for (size_t i = 0; i < WF_COUNT_OF(names); i++) {
    setenv("WEFT_ISA", names[i], 1);
    contexts[count] = (wf_context){.backend = &wf_cpu_backend};
    count += wf_cpu_backend.open(&contexts[count]) == WF_OK;
  }
  unsetenv("WEFT_ISA");
  assert_true(count > 0);
  return count;
}

static inline wf_fault run_steps(wf_context *context, const wf_step *steps, size_t count,
                                 void *const *addresses) {
  void *executable, *ticket;
  wf_workspace_needs needs = {.own_bytes = test_calloc(count, sizeof(size_t))};
  wf_run run = {.addresses = addresses};
  wf_fault fault;
  assert_ok(wf_cpu_backend.prepare(context, steps, count, &executable, &needs));
  size_t workspace_bytes = needs.shared_bytes;  // with no offsets, the steps' own are shared too
  for (size_t i = 0; i < count; i++) {
    if (needs.own_bytes[i] > workspace_bytes) workspace_bytes = needs.own_bytes[i];
  }
  test_free(needs.own_bytes);
  assert_ok(wf_cpu_backend.allocate(context, workspace_bytes, &run.workspace));
  assert_ok(wf_cpu_backend.launch(context, executable, &run, &fault, &ticket));
  wf_cpu_backend.deallocate(context, run.workspace, workspace_bytes);
  wf_cpu_backend.discard(context, executable);
  return fault;
}

// A repeatable stream of random bits (SplitMix64).
static inline uint64_t random_bits(void) {
  static uint64_t state;
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

static inline int random_below(int limit) { return (int)(random_bits() % (uint64_t)limit); }
