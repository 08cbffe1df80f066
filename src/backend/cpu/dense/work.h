// Spreading a dense kernel over threads, and laying out its workspace.
#pragma once

#include "backend/cpu/kernel.h"
#include "base/pool.h"
#include "base/processors.h"
#include "base/util.h"

// Work is counted in the multiply-adds of a matrix product. A task has at least this much, which
// takes a few times as long as waking a thread that spins.
enum { WF_TASK_WORK = 1 << 18 };

// The work of packing one element.
enum { WF_PACK_WORK = 24 };

// How many tasks `work` is worth: a few for each thread, so that a slow thread delays little.
static inline int64_t wf_tasks_for(double work) {
  int64_t most = wf_thread_count() == 1 ? 1 : 4 * wf_thread_count();
  return work >= (double)most * WF_TASK_WORK ? most : wf_max64((int64_t)work / WF_TASK_WORK, 1);
}

// A kernel's state and one launch of it: the context of every task.
typedef struct wf_job {
  const void *state;
  const wf_launch *launch;
} wf_job;

static inline void wf_run_tasks(const void *state, const wf_launch *launch, int64_t count,
                                wf_task task) {
  wf_job job = {state, launch};
  if (count == 1) {
    task(&job, 0, 0);
  } else {
    wf_parallel_for(count, task, &job);
  }
}

// A part of the workspace, in one copy for all threads or in a copy for each.
typedef struct wf_scratch {
  size_t offset, stride;
} wf_scratch;

// Each copy starts on a cache line, and has a spare line after it for vectors that overshoot.
static inline wf_scratch wf_reserve(wf_prepared *prepared, int64_t copies, int64_t bytes) {
  wf_scratch scratch = {prepared->workspace_bytes, (size_t)wf_round_up(bytes, 64) + 64};
  prepared->workspace_bytes += scratch.stride * (size_t)copies;
  return scratch;
}

static inline wf_scratch wf_reserve_for_threads(wf_prepared *prepared, int64_t bytes) {
  int64_t threads = wf_thread_count();
  return wf_reserve(prepared, threads, threads > 1 ? wf_scratch_stride(bytes) : bytes);
}

static inline wf_scratch wf_reserve_per_thread(wf_prepared *prepared, int64_t tasks,
                                               int64_t bytes) {
  return tasks == 1 ? wf_reserve(prepared, 1, bytes) : wf_reserve_for_threads(prepared, bytes);
}

static inline void *wf_scratch_at(const wf_launch *launch, wf_scratch scratch, int64_t copy) {
  return (char *)launch->run->workspace + scratch.offset + scratch.stride * (size_t)copy;
}

// The length of the fewest equal parts of `total` that are at most `most`, rounded up to `unit`.
static inline int64_t wf_even_part(int64_t total, int64_t most, int64_t unit) {
  return wf_round_up(wf_ceil_div(total, wf_ceil_div(total, most)), unit);
}

// The table 0, step, 2 * step, ...; NULL if memory ran out.
static inline const int64_t *wf_multiples(wf_arena *arena, int64_t count, int64_t step) {
  int64_t *table = WF_ARENA_NEW(arena, int64_t, count);
  for (int64_t i = 0; table && i < count; i++) table[i] = i * step;
  return table;
}
