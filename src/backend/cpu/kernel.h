// What a CPU kernel is. Kernels are compiled once for each instruction set.
#pragma once

#include "base/arena.h"
#include "core/step.h"

// Gives a name with external linkage its instruction set's suffix. A header hides that with
// `#define wf_thing WF_ISA_NAME(wf_thing)`.
#define WF_ISA_NAME(name) WF_JOIN(name##_, WF_ISA)

// Memory that the thread will read after this step. A kernel that is busy in the cache may fetch it
// meanwhile, moving `next` on.
typedef struct wf_upcoming {
  const char *next, *end;
} wf_upcoming;

// One run of a plan, as its steps see it.
typedef struct wf_launch {
  const wf_run *run;
  wf_fault *fault;
  bool faulted;           // whether a fault had been raised before this step
  wf_upcoming *upcoming;  // NULL unless the step runs on one thread
} wf_launch;

static inline void *wf_address_of(const wf_launch *launch, const wf_operand *operand) {
  return launch->run->addresses[operand->address];
}

// What `prepare` gives. It starts as zeros.
typedef struct wf_prepared {
  const void *state;       // for `run`
  size_t workspace_bytes;  // how much of wf_run.workspace it uses, for all its threads together
} wf_prepared;

typedef struct wf_cpu_kernel {
  // Called once for each plan; `step` outlives the state. Memory comes from `arena`, which is freed
  // with the executable, after a failure too.
  wf_status (*prepare)(const wf_step *step, wf_arena *arena, wf_prepared *prepared);
  // Cannot fail, allocates nothing and never writes to `state`: several threads may be running the
  // same state at once, each with its own launch.
  void (*run)(const void *state, const wf_launch *launch);
  bool takes_epilogue;
} wf_cpu_kernel;

// Every kernel of one instruction set; NULL where there is none.
typedef const wf_cpu_kernel *const wf_cpu_kernel_table[WF_KERNEL_COUNT];

// All of core/kernels/linalg.h, for every instruction set.
extern const wf_cpu_kernel wf_linalg_kernel;

// Reports that `prepare` has run out of memory.
static inline wf_status wf_cpu_out_of_memory(void) {
  return wf_fail(WF_MEMORY_ERROR, "[eval] out of memory while preparing a CPU kernel");
}
