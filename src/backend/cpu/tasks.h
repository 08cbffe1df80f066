// How finely work is divided among threads.
#pragma once

#include "base/pool.h"
#include "base/util.h"

// A task must outweigh the microsecond or so that it takes to hand one over, and a few for each
// thread let the fast ones make up for the slow.
enum { WF_LEAST_TASK_COST = 1 << 16, WF_TASKS_PER_THREAD = 8 };

// How many of `count` items each task takes. An item's cost is counted in simple operations on one
// element, such as a load or an add.
static inline int64_t wf_items_per_task(int64_t count, int64_t item_cost) {
  int64_t threads = wf_thread_count();
  int64_t worthwhile = count / wf_ceil_div(WF_LEAST_TASK_COST, wf_max64(item_cost, 1));
  int64_t tasks = threads == 1 ? 1 : wf_min64(worthwhile, threads * WF_TASKS_PER_THREAD);
  if (tasks > threads) tasks -= tasks % threads;
  return wf_max64(1, wf_ceil_div(count, wf_max64(tasks, 1)));
}
