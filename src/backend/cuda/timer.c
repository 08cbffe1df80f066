// The events of a timed run. If the driver refuses one, the run goes on and is not recorded.
#include "backend/cuda/timer.h"

#include <stdlib.h>

struct wf_cuda_timer {
  wf_timed_run *run;
  size_t step_count, event_count;
  bool failed;
  wf_cu_event events[];  // the start of each step, and the end of the last
};

wf_cuda_timer *wf_cuda_timer_new(const wf_context *context, const wf_step *steps, size_t count) {
  wf_timed_run *run = wf_profile_begin_run(context, steps, count);
  wf_cuda_timer *timer = run ? calloc(1, sizeof *timer + (count + 1) * sizeof(wf_cu_event)) : NULL;
  if (!timer) {
    wf_profile_end_run(run, false);
    return NULL;
  }
  timer->run = run;
  timer->step_count = count;
  return timer;
}

void wf_cuda_timer_reach(wf_cuda_timer *timer, size_t step, wf_cu_stream queue) {
  while (timer->event_count <= step && !timer->failed) {
    wf_cu_event *event = &timer->events[timer->event_count];
    timer->failed = wf_cu.event_create(event, 0) != 0;
    if (timer->failed) return;
    timer->event_count++;
    timer->failed = wf_cu.event_record(*event, queue) != 0;
  }
}

void wf_cuda_timer_end(wf_cuda_timer *timer, bool has_ended) {
  if (!timer) return;
  bool was_timed = has_ended && !timer->failed;
  for (size_t i = 0; was_timed && i < timer->step_count; i++) {
    float milliseconds = 0;
    was_timed = wf_cu.event_interval(&milliseconds, timer->events[i], timer->events[i + 1]) == 0;
    wf_timed_run_durations(timer->run)[i] = (int64_t)((double)milliseconds * 1e6);
  }
  wf_profile_end_run(timer->run, was_timed);
  for (size_t i = 0; i < timer->event_count; i++) wf_cu.event_destroy(timer->events[i]);
  free(timer);
}
