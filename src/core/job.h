// A job is one run of a plan on a device. It says when the run has ended, and which results it
// spoiled.
//
// Failures that are found while running are bits of a mask, so that they reach only the results
// that depend on them. Each evaluated node has the mask of the bits that would spoil it.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "core/backend.h"

// Bits below WF_STEP_FAULTS are the job's own steps'. The next tells its steps that an input was
// spoiled, and those above say which input. The last is a failure of the device, which spoils all.
enum { WF_STEP_FAULTS = 31, WF_INPUT_FAULTS = 31 };
#define WF_SPOILED_INPUT (UINT32_C(1) << WF_STEP_FAULTS)
#define WF_DEVICE_FAULT (UINT64_C(1) << 63)

typedef struct wf_job wf_job;

// The job that writes one of a job's inputs, and the faults of it that spoil that input.
typedef struct wf_job_source {
  wf_job *job;
  uint64_t mask;
} wf_job_source;

struct wf_job {
  atomic_size_t references;
  wf_queue queue;
  bool communicates;  // it has collectives, so it waits for earlier such jobs on any stream

  // A CPU job's work, which ends by calling wf_job_end; or a GPU job's ticket.
  void (*run)(wf_job *job, void *work);
  void *work;
  void *ticket;

  atomic_bool ended;
  uint64_t faults;  // once it has ended
  wf_array error;   // the first of them

  // Guarded by the timeline's mutex.
  wf_job *next;
  bool for_worker;

  size_t source_count;
  wf_job_source sources[];
};

// A device's jobs that have not ended, oldest first.
struct wf_timeline {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  pthread_mutex_t retiring;  // held by the thread that asks a GPU about the oldest job
  wf_job *first;
  int count, workers, idle_workers;
};

void wf_timeline_init(wf_context *context, wf_timeline *timeline);

// A job with room for that many sources, or NULL after recording the failure.
wf_job *wf_job_new(wf_queue queue, size_t source_capacity);
wf_job *wf_job_retain(wf_job *job);
void wf_job_release(wf_job *job);

// Makes `job` follow `source`. Returns the bit that it raises if `source` raises one of `mask`.
uint64_t wf_job_follow(wf_job *job, wf_job *source, uint64_t mask);

// Whether an input is spoiled. Waits for the jobs that could spoil one.
bool wf_job_has_spoiled_input(wf_job *job);

// Puts a job on its device's timeline. Needs the graph lock, which thus orders all jobs. A CPU job
// goes to a worker thread if `in_background` and there is one; if this returns false, the caller
// must pass it to wf_job_run once it has let go of the lock.
bool wf_job_submit(wf_job *job, bool in_background);
void wf_job_run(wf_job *job);

// Records a job's outcome: the faults of its steps, or the calling thread's latest failure if
// `status` is one.
void wf_job_end(wf_job *job, wf_status status, const wf_fault *fault);

bool wf_job_has_ended(wf_job *job);
void wf_job_wait(wf_job *job);

// Whether it has ended by `deadline`, a time of wf_profile_clock. This thread runs no job
// meanwhile.
bool wf_job_wait_until(wf_job *job, int64_t deadline);

// Waits until at most `count` of the device's jobs have not ended.
void wf_timeline_drain(wf_context *context, int count);

// The last job of a stream that has not ended, retained; NULL if there is none.
wf_job *wf_timeline_newest(wf_queue queue);

// Waits for the jobs that a stream has now.
void wf_timeline_wait_for_stream(wf_queue queue);

// Waits for the jobs that communicate.
void wf_timeline_wait_for_collectives(wf_context *context);
