// The record behind weft/profile.h, and the calls through which the engine adds to it.
#pragma once

#include <stdatomic.h>
#include <weft/profile.h>

#include "base/vector.h"
#include "core/backend.h"

extern atomic_bool wf_profile_is_on;

static inline bool wf_is_profiling(void) {
  return atomic_load_explicit(&wf_profile_is_on, memory_order_relaxed);
}

// Nanoseconds on the host's steady clock.
int64_t wf_profile_clock(void);

// The start of something that this thread is about to do, or 0 when nothing is being profiled.
static inline int64_t wf_profile_begin(void) { return wf_is_profiling() ? wf_profile_clock() : 0; }

// Record what this thread has done since `start`, which is not 0. `context` may be NULL.
void wf_profile_end(int64_t start, wf_profile_kind kind, const wf_context *context,
                    const char *name, size_t bytes);
void wf_profile_end_step(int64_t start, const wf_context *context, const wf_step *step);

// A run that a GPU times itself. It keeps what it needs of the steps, since their plan may be gone
// by the time that it ends.
typedef struct wf_timed_run wf_timed_run;

// NULL when nothing is being profiled, or memory ran out.
wf_timed_run *wf_profile_begin_run(const wf_context *context, const wf_step *steps, size_t count);

// Where the back end writes how many nanoseconds each step took.
int64_t *wf_timed_run_durations(wf_timed_run *run);

// Frees the run, after recording it if it `was_timed`. NULL is allowed.
void wf_profile_end_run(wf_timed_run *run, bool was_timed);

// Fills the name, bytes and flops of one call of a step.
void wf_describe_step(const wf_step *step, wf_profile_entry *entry);

// The rest is for the code that reads the record.

typedef struct wf_profile_event {
  int64_t start, duration;
  uint32_t entry;
  uint32_t thread;  // from 1; 0 if it ran on its entry's GPU
} wf_profile_event;

typedef struct wf_profile_record {
  int64_t start, stop;  // `stop` is 0 while it runs
  WF_VECTOR(wf_profile_entry) entries;
  WF_VECTOR(wf_profile_event) events;
  size_t max_events;
  int64_t dropped_events;
} wf_profile_record;

// No other lock may be taken while this one is held.
wf_profile_record *wf_lock_profile(void);
void wf_unlock_profile(void);

void wf_profile_restart(size_t max_events);
void wf_profile_halt(void);
