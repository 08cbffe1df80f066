// Running a piece of work again and again, with each of its allocations failing in turn.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include "faults/allocator.h"
#include "unit/testing.h"

typedef struct trial {
  wf_status (*work)(void);
  int64_t allocation;
  bool reached;
  wf_status status;
} trial;

// On a thread of its own, so that the thread's scope stack is freed too.
static inline void *run_trial(void *argument) {
  trial *run = argument;
  fail_allocation(run->allocation, false);
  run->status = run->work();
  run->reached = stop_failing();
  return NULL;
}

static inline trial attempt(wf_status (*work)(void), int64_t allocation) {
  trial run = {.work = work, .allocation = allocation};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_trial, &run), 0);
  pthread_join(thread, NULL);
  wf_clear_caches();
  return run;
}

// A background worker frees its job a moment after that has ended.
static inline bool returns_to(int64_t blocks) {
  for (int tries = 0; live_blocks() > blocks && tries < 5000; tries++) {
    usleep(1000);
    wf_clear_caches();
  }
  return live_blocks() <= blocks;
}

// Each run must succeed or give a memory error, and leak nothing. Returns how many gave the error.
static inline int fail_allocations_of(wf_status (*work)(void), int stride) {
  assert_int_equal(attempt(work, INT64_MAX).status, WF_OK);
  int64_t blocks = live_blocks();
  int errors = 0;
  for (int allocation = 0;; allocation += stride) {
    trial run = attempt(work, allocation);
    if (!run.reached && run.status) fail_msg("it no longer works: kind %d", run.status);
    if (!run.reached) return errors;
    errors += run.status != WF_OK;
    if (run.status && run.status != WF_MEMORY_ERROR) {
      fail_msg("allocation %d: kind %d", allocation, run.status);
    }
    if (!returns_to(blocks)) fail_msg("allocation %d: a leak", allocation);
    blocks = live_blocks();
  }
}

static inline int fail_each_allocation_of(wf_status (*work)(void)) {
  return fail_allocations_of(work, 1);
}
