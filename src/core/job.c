// Jobs: their order on a device, the threads that run CPU jobs in the background, and their ends.
#include "core/job.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <weft/scope.h>

#include "base/util.h"
#include "core/error.h"
#include "core/fault.h"
#include "core/profile.h"

enum { MAX_WORKERS = 4, WORKER_IDLE_SECONDS = 1 };

void wf_timeline_init(wf_context *context, wf_timeline *timeline) {
  context->timeline = timeline;
  timeline->workers = timeline->idle_workers = 0;
  pthread_mutex_init(&timeline->mutex, NULL);
  pthread_mutex_init(&timeline->retiring, NULL);
  pthread_cond_init(&timeline->changed, NULL);
}

static bool is_on_cpu(const wf_job *job) { return job->queue.context->device.kind == WF_CPU; }

wf_job *wf_job_new(wf_queue queue, size_t source_capacity) {
  wf_job *job = malloc(sizeof *job + source_capacity * sizeof(wf_job_source));
  if (job) {
    *job = (wf_job){.references = 1, .queue = queue};
  } else {
    wf_out_of_memory();
  }
  return job;
}

wf_job *wf_job_retain(wf_job *job) {
  if (job) atomic_fetch_add_explicit(&job->references, 1, memory_order_relaxed);
  return job;
}

static void forget_sources(wf_job *job) {
  while (job->source_count) wf_job_release(job->sources[--job->source_count].job);
}

void wf_job_release(wf_job *job) {
  if (!job || atomic_fetch_sub_explicit(&job->references, 1, memory_order_acq_rel) != 1) return;
  forget_sources(job);  // only a job that was never submitted still has them
  wf_release(job->error);
  free(job);
}

static uint64_t input_fault(size_t source) {
  return (uint64_t)WF_SPOILED_INPUT << (1 + source % WF_INPUT_FAULTS);
}

uint64_t wf_job_follow(wf_job *job, wf_job *source, uint64_t mask) {
  if (source->ended && !(source->faults & (mask | WF_DEVICE_FAULT))) return 0;
  size_t index = 0;
  while (index < job->source_count &&
         (job->sources[index].job != source || job->sources[index].mask != mask)) {
    index++;
  }
  if (index == job->source_count) {
    job->sources[job->source_count++] = (wf_job_source){wf_job_retain(source), mask};
  }
  return mask ? input_fault(index) : 0;
}

bool wf_job_has_spoiled_input(wf_job *job) {
  for (size_t i = 0; i < job->source_count; i++) {
    const wf_job_source *source = &job->sources[i];
    if (!source->mask) continue;
    wf_job_wait(source->job);
    if (source->job->faults & source->mask) return true;
  }
  return false;
}

static void record_outcome(wf_job *job, wf_status status, const wf_fault *fault) {
  if (status) {
    job->faults = UINT64_MAX;
    job->error = wf_new_error(status, wf_last_error());
    return;
  }
  for (size_t i = 0; i < job->source_count; i++) {
    const wf_job *source = job->sources[i].job;
    if (!(source->faults & (job->sources[i].mask | WF_DEVICE_FAULT))) continue;
    job->faults |= source->faults & WF_DEVICE_FAULT ? UINT64_MAX : input_fault(i);
    if (!job->error) job->error = wf_retain(source->error);
  }
  job->faults |= fault->mask & ~WF_SPOILED_INPUT;
  if (job->faults && !job->error) job->error = wf_describe_fault(fault);
}

void wf_job_end(wf_job *job, wf_status status, const wf_fault *fault) {
  record_outcome(job, status, fault);
  forget_sources(job);
  wf_timeline *timeline = job->queue.context->timeline;
  pthread_mutex_lock(&timeline->mutex);
  wf_job **link = &timeline->first;
  while (*link && *link != job) link = &(*link)->next;
  bool was_submitted = *link != NULL;
  if (was_submitted) {
    *link = job->next;
    timeline->count--;
  }
  job->ended = true;
  pthread_cond_broadcast(&timeline->changed);
  pthread_mutex_unlock(&timeline->mutex);
  if (was_submitted) wf_job_release(job);
}

// Whether a CPU job's inputs are computed, and it has no older job to wait for.
static bool may_start(const wf_timeline *timeline, const wf_job *job) {
  for (const wf_job *older = timeline->first; older != job; older = older->next) {
    if (older->queue.stream == job->queue.stream) return false;
    if (older->communicates && job->communicates) return false;
  }
  for (size_t i = 0; i < job->source_count; i++) {
    if (!job->sources[i].job->ended) return false;
  }
  return true;
}

// Runs a background job that may start, if there is one up to `last`, which may be NULL. The caller
// holds the mutex, which this lets go of meanwhile.
static bool run_one(wf_timeline *timeline, const wf_job *last) {
  wf_job *job = timeline->first;
  while (job && !(job->for_worker && may_start(timeline, job)))
    job = job == last ? NULL : job->next;
  if (!job) return false;
  job->for_worker = false;
  pthread_mutex_unlock(&timeline->mutex);
  job->run(job, job->work);
  pthread_mutex_lock(&timeline->mutex);
  return true;
}

void wf_job_run(wf_job *job) {
  wf_timeline *timeline = job->queue.context->timeline;
  pthread_mutex_lock(&timeline->mutex);
  while (!may_start(timeline, job)) {
    if (!run_one(timeline, job)) pthread_cond_wait(&timeline->changed, &timeline->mutex);
  }
  pthread_mutex_unlock(&timeline->mutex);
  job->run(job, job->work);
}

// Runs background jobs until there have been none for a while.
static void *work(void *argument) {
  wf_timeline *timeline = argument;
  pthread_mutex_lock(&timeline->mutex);
  for (bool timed_out = false; timeline->first || !timed_out;) {
    if (run_one(timeline, NULL)) {
      timed_out = false;
      continue;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += WORKER_IDLE_SECONDS;
    timeline->idle_workers++;
    timed_out =
        pthread_cond_timedwait(&timeline->changed, &timeline->mutex, &deadline) == ETIMEDOUT;
    timeline->idle_workers--;
  }
  timeline->workers--;
  pthread_mutex_unlock(&timeline->mutex);
  return NULL;
}

static bool find_worker(wf_timeline *timeline) {
  pthread_t thread;
  if (!timeline->idle_workers && timeline->workers < MAX_WORKERS &&
      pthread_create(&thread, NULL, work, timeline) == 0) {
    pthread_detach(thread);
    timeline->workers++;
  }
  pthread_cond_broadcast(&timeline->changed);
  return timeline->workers > 0;
}

bool wf_job_submit(wf_job *job, bool in_background) {
  wf_timeline *timeline = job->queue.context->timeline;
  pthread_mutex_lock(&timeline->mutex);
  wf_job **link = &timeline->first;
  while (*link) link = &(*link)->next;
  *link = wf_job_retain(job);
  timeline->count++;
  job->for_worker = is_on_cpu(job) && in_background && find_worker(timeline);
  bool under_way = !is_on_cpu(job) || job->for_worker;
  pthread_mutex_unlock(&timeline->mutex);
  return under_way;
}

// Ends a GPU's oldest job if it is done, or when it is if `wait`. Jobs thus end in order, so their
// sources always have. Does nothing once `goal` has ended. Returns whether it ended one.
static bool retire_oldest(wf_context *context, const wf_job *goal, bool wait) {
  wf_timeline *timeline = context->timeline;
  if ((wait ? pthread_mutex_lock : pthread_mutex_trylock)(&timeline->retiring)) return false;
  pthread_mutex_lock(&timeline->mutex);
  wf_job *job = goal && goal->ended ? NULL : timeline->first;
  pthread_mutex_unlock(&timeline->mutex);
  bool done = job && context->backend->has_ended(context, job->ticket, wait);
  if (done) {
    wf_fault fault = {0};
    wf_job_end(job, context->backend->finish(context, job->ticket, &fault), &fault);
  }
  pthread_mutex_unlock(&timeline->retiring);
  return done;
}

bool wf_job_has_ended(wf_job *job) {
  while (!job->ended && !is_on_cpu(job) && retire_oldest(job->queue.context, job, false)) continue;
  return job->ended;
}

void wf_job_wait(wf_job *job) {
  while (!job->ended && !is_on_cpu(job)) retire_oldest(job->queue.context, job, true);
  if (job->ended) return;
  wf_timeline *timeline = job->queue.context->timeline;
  pthread_mutex_lock(&timeline->mutex);
  // Helping means that no wait depends on a worker, all of which may be in users' callbacks.
  while (!job->ended) {
    if (!run_one(timeline, job)) pthread_cond_wait(&timeline->changed, &timeline->mutex);
  }
  pthread_mutex_unlock(&timeline->mutex);
}

// A GPU can only be asked. Sleeping in between would delay the end of a short job.
static bool poll_until(wf_job *job, int64_t deadline) {
  enum { SPIN_NANOSECONDS = 20000000, NAP_NANOSECONDS = 200000 };
  for (int64_t start = wf_profile_clock(); !wf_job_has_ended(job);) {
    int64_t now = wf_profile_clock();
    if (now >= deadline) return false;
    if (now - start < SPIN_NANOSECONDS) {
      sched_yield();
    } else {
      nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
  }
  return true;
}

bool wf_job_wait_until(wf_job *job, int64_t deadline) {
  if (job->ended || !is_on_cpu(job)) return poll_until(job, deadline);
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  int64_t nanoseconds = until.tv_nsec + wf_max64(deadline - wf_profile_clock(), 0);
  until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
  wf_timeline *timeline = job->queue.context->timeline;
  pthread_mutex_lock(&timeline->mutex);
  while (!job->ended && !pthread_cond_timedwait(&timeline->changed, &timeline->mutex, &until))
    continue;
  pthread_mutex_unlock(&timeline->mutex);
  return job->ended;
}

static void wait_and_release(wf_job *job) {
  if (job) wf_job_wait(job);
  wf_job_release(job);
}

void wf_timeline_drain(wf_context *context, int count) {
  wf_timeline *timeline = context->timeline;
  for (bool crowded = true; crowded;) {
    pthread_mutex_lock(&timeline->mutex);
    crowded = timeline->count > count;
    wf_job *oldest = crowded ? wf_job_retain(timeline->first) : NULL;
    pthread_mutex_unlock(&timeline->mutex);
    wait_and_release(oldest);
  }
}

// Of the queue's stream or, if `communicating`, of those that communicate.
static wf_job *newest_job(wf_queue queue, bool communicating) {
  wf_timeline *timeline = queue.context->timeline;
  wf_job *newest = NULL;
  pthread_mutex_lock(&timeline->mutex);
  for (wf_job *job = timeline->first; job; job = job->next) {
    if (communicating ? job->communicates : job->queue.stream == queue.stream) newest = job;
  }
  wf_job_retain(newest);
  pthread_mutex_unlock(&timeline->mutex);
  return newest;
}

wf_job *wf_timeline_newest(wf_queue queue) { return newest_job(queue, false); }

void wf_timeline_wait_for_collectives(wf_context *context) {
  wait_and_release(newest_job((wf_queue){.context = context}, true));
}

void wf_timeline_wait_for_stream(wf_queue queue) { wait_and_release(wf_timeline_newest(queue)); }
