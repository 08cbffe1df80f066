// Computing lazy arrays, and carrying state from one step of a loop to the next.
#ifndef WEFT_EVAL_H
#define WEFT_EVAL_H

#include <weft/error.h>

// Computes `arrays` together, fused and planned as one program, and waits for them. Returns the
// first failure. One found while running, such as a bad index, turns the arrays that depend on it
// into error arrays; where more than 31 kernels of one eval can fail, it may reach others too. One
// found before, such as a lack of memory, leaves every array lazy and whole.
WF_API wf_status wf_eval(const wf_array *arrays, size_t count);

// Starts the same work and returns. A failure found while running is reported by the next call
// that waits for an array that depends on it.
WF_API wf_status wf_async_eval(const wf_array *arrays, size_t count);

// wf_eval for a caller that must stay responsive. If the work has not ended after about `seconds`,
// this gives WF_OK with `*is_done` false. The work then goes on as after wf_async_eval, and calling
// again waits on. Brief work is done on the calling thread, so it costs no more than in wf_eval.
WF_API wf_status wf_eval_within(const wf_array *arrays, size_t count, double seconds,
                                bool *is_done);

// Whether `a` has been computed, so that reading it will not wait for any work.
WF_API bool wf_is_ready(wf_array a);

// Replaces the retained array in `*state` with `next`, which has its shape and dtype. Where nothing
// else holds the old array, its memory is reused. If the eval that computes `next` meets a failure
// while running, every state that it updates keeps its old value, so a loop survives a bad batch.
// A failure in what is computed from the new state comes too late for that.
// If this call fails, as it does when `next` is an error array, `*state` is unchanged.
WF_API wf_status wf_update(wf_array *state, wf_array next);

// If `*state` came from wf_update and no eval has started on it, puts back the array that it
// replaced and returns true: the way out when that eval cannot start. Allocates nothing.
WF_API bool wf_undo_update(wf_array *state);

// Turns fusion on or off for later evals, and returns the earlier setting. It starts on, unless
// WEFT_FUSION=0. It is for measuring and testing: maps keep every bit, but sums may be reordered.
WF_API bool wf_set_fusion(bool enabled);

// Running totals for the process.
typedef struct wf_statistics {
  size_t size;
  int64_t evals;      // graphs that were run
  int64_t plans;      // of those, the ones that had to be planned anew
  int64_t steps;      // kernels in the graphs that were run
  int64_t in_place;   // results that took over the memory of an input
  int64_t fallbacks;  // ops sent to the CPU because their device has no kernel for them
  int64_t kernels;    // distinct GPU kernels that were loaded
  int64_t compiles;   // of those, the ones that were not on disk
} wf_statistics;

// Fills `statistics`, whose `size` the caller has set.
WF_API void wf_get_statistics(wf_statistics *statistics);

#ifndef __cplusplus
// Evaluates the arrays that are listed: WF_EVAL(a, b).
#define WF_EVAL(...) wf_eval(WF_ARRAYS(__VA_ARGS__))
#endif

#endif
