// Times the steps of a run for the profiler, with an event between each two.
#pragma once

#include "backend/cuda/driver.h"
#include "core/profile.h"

typedef struct wf_cuda_timer wf_cuda_timer;

// NULL when nothing is being profiled, or memory ran out.
wf_cuda_timer *wf_cuda_timer_new(const wf_context *context, const wf_step *steps, size_t count);

// Notes that all the work of the steps before `step` has been queued.
void wf_cuda_timer_reach(wf_cuda_timer *timer, size_t step, wf_cu_stream queue);

// Frees the timer, after giving the profiler its times if the run `has_ended` well. NULL is
// allowed.
void wf_cuda_timer_end(wf_cuda_timer *timer, bool has_ended);
