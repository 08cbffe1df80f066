// The traces that are active, on all threads.
#include "core/trace.h"

#include <stdatomic.h>

enum { MAX_TRACES = 1024 };

// An active trace is in the slot of its remainder, so the test needs no lock.
static _Atomic uint64_t active[MAX_TRACES];
static _Atomic uint64_t last_trace;

static _Thread_local uint64_t own_trace;
static _Thread_local size_t nesting;

wf_status wf_begin_trace(uint64_t *trace) {
  for (int attempt = 0; !own_trace && attempt < 4 * MAX_TRACES; attempt++) {
    uint64_t candidate = ++last_trace, vacant = 0;
    if (atomic_compare_exchange_strong(&active[candidate % MAX_TRACES], &vacant, candidate)) {
      own_trace = candidate;
    }
  }
  if (!own_trace) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[transform] more than %d threads are inside transforms",
                   MAX_TRACES);
  }
  nesting++;
  *trace = own_trace;
  return WF_OK;
}

void wf_end_trace(void) {
  if (--nesting) return;
  active[own_trace % MAX_TRACES] = 0;
  own_trace = 0;
}

bool wf_trace_is_active(uint64_t trace) { return trace && active[trace % MAX_TRACES] == trace; }

bool wf_is_tracing(void) { return own_trace != 0; }

uint64_t wf_inherit_trace(uint64_t trace) {
  if (!wf_trace_is_active(trace)) return 0;
  return own_trace ? own_trace : trace;
}

static _Thread_local uint32_t current_region;

uint32_t wf_new_region(void) {
  static _Atomic uint32_t last_region;
  return last_region++ % UINT32_MAX + 1;
}

uint32_t wf_current_region(void) { return current_region; }

uint32_t wf_swap_region(uint32_t region) {
  uint32_t earlier = current_region;
  current_region = region;
  return earlier;
}
