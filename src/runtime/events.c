// Events. A stream's jobs end in order, so an event is the last job that its stream had.
#include <stdlib.h>
#include <weft/event.h>

#include "core/error.h"
#include "core/job.h"
#include "core/lock.h"
#include "runtime/devices.h"

struct wf_event {
  wf_job *job;  // NULL if the stream was idle
};

wf_event *wf_event_record(wf_stream stream) {
  wf_queue queue = {0};
  if (wf_resolve_stream(stream, &queue)) return NULL;
  wf_event *event = malloc(sizeof *event);
  if (event) {
    event->job = wf_timeline_newest(queue);
  } else {
    wf_out_of_memory();
  }
  return event;
}

void wf_event_free(wf_event *event) {
  if (event) wf_job_release(event->job);
  free(event);
}

bool wf_event_is_done(const wf_event *event) {
  return event && (!event->job || wf_job_has_ended(event->job));
}

wf_status wf_event_wait(const wf_event *event) {
  if (!event) return wf_fail(WF_VALUE_ERROR, "[event_wait] the event is NULL");
  if (event->job) wf_job_wait(event->job);
  return WF_OK;
}

static void pass_barrier(wf_job *barrier, void *gpu_job) {
  if (gpu_job) wf_job_wait(gpu_job);
  wf_job_release(gpu_job);
  wf_job_end(barrier, WF_OK, &(wf_fault){0});
}

// Puts a job that does nothing on a CPU stream. It follows a CPU job without tying up a worker,
// which that job may need. A GPU's job ends only when a thread asks after it, so it is waited for.
static wf_status add_barrier(wf_queue queue, wf_job *awaited) {
  wf_job *barrier = wf_job_new(queue, 1);
  if (!barrier) return wf_last_status();
  barrier->run = pass_barrier;
  if (awaited->queue.context == queue.context) {
    wf_job_follow(barrier, awaited, 0);
  } else {
    barrier->work = wf_job_retain(awaited);
  }
  wf_lock_graph();
  bool under_way = wf_job_submit(barrier, true);
  wf_unlock_graph();
  if (!under_way) wf_job_run(barrier);
  wf_job_release(barrier);
  return WF_OK;
}

wf_status wf_stream_wait(wf_stream stream, const wf_event *event) {
  if (!event) return wf_fail(WF_VALUE_ERROR, "[stream_wait] the event is NULL");
  wf_queue queue = {0};
  if (wf_resolve_stream(stream, &queue)) return wf_last_status();
  if (wf_event_is_done(event)) return WF_OK;
  if (stream.device.kind == WF_CPU) return add_barrier(queue, event->job);
  // The streams of one GPU share a queue that runs in order.
  if (event->job->queue.context != queue.context) wf_job_wait(event->job);
  return WF_OK;
}
