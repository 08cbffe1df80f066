// Keeps the totals and events of the profile. When memory or a limit runs out, events are dropped
// and counted: profiling never makes an eval fail.
#include "core/profile.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/hash.h"
#include "base/util.h"

// Past MAX_NAMED, a new name joins the entry "others" of its kind and device.
enum { MAX_NAMED = 4096, MAX_ENTRIES = 2 * MAX_NAMED, BUCKETS = 2 * MAX_ENTRIES };
enum { NO_ENTRY = -1, MAX_GPUS = 64 };

atomic_bool wf_profile_is_on;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static wf_profile_record record;
static uint16_t buckets[BUCKETS];  // an entry's index plus 1, by open addressing

// When each GPU's latest recorded run ended.
static struct gpu_clock {
  const wf_context *context;
  int64_t idle_since;
} gpu_clocks[MAX_GPUS];

wf_profile_record *wf_lock_profile(void) {
  pthread_mutex_lock(&mutex);
  return &record;
}

void wf_unlock_profile(void) { pthread_mutex_unlock(&mutex); }

int64_t wf_profile_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void wf_profile_restart(size_t max_events) {
  wf_lock_profile();
  free(record.entries.items);
  free(record.events.items);
  record = (wf_profile_record){.start = wf_profile_clock(), .max_events = max_events};
  memset(buckets, 0, sizeof buckets);
  wf_profile_is_on = true;
  wf_unlock_profile();
}

void wf_profile_halt(void) {
  wf_lock_profile();
  if (atomic_exchange(&wf_profile_is_on, false)) record.stop = wf_profile_clock();
  wf_unlock_profile();
}

// The bucket that holds the entry for `call`, or else the empty one where it belongs.
static uint16_t *find_bucket(const wf_profile_entry *call) {
  for (uint64_t at = wf_hash(call->name, strlen(call->name));; at++) {
    uint16_t *bucket = &buckets[at % BUCKETS];
    if (!*bucket) return bucket;
    const wf_profile_entry *entry = &record.entries.items[*bucket - 1];
    if (entry->kind == call->kind && entry->device.kind == call->device.kind &&
        entry->device.index == call->device.index && strcmp(entry->name, call->name) == 0) {
      return bucket;
    }
  }
}

static int find_entry(const wf_profile_entry *call) {
  wf_profile_entry fresh = {.kind = call->kind, .device = call->device};
  memcpy(fresh.name, call->name, sizeof fresh.name);
  uint16_t *bucket = find_bucket(&fresh);
  if (!*bucket && record.entries.count >= MAX_NAMED) {
    snprintf(fresh.name, sizeof fresh.name, "others");
    bucket = find_bucket(&fresh);
  }
  if (!*bucket && record.entries.count < MAX_ENTRIES && WF_PUSH(&record.entries, fresh)) {
    *bucket = (uint16_t)record.entries.count;
  }
  return *bucket - 1;
}

// Needs the lock.
static void add_event(const wf_profile_entry *call, int64_t start, int64_t duration,
                      uint32_t thread) {
  if (!wf_profile_is_on || start < record.start) return;
  int index = find_entry(call);
  if (index != NO_ENTRY) {
    wf_profile_entry *entry = &record.entries.items[index];
    entry->calls++;
    entry->seconds += (double)duration * 1e-9;
    entry->bytes += call->bytes;
    entry->flops += call->flops;
  }
  wf_profile_event event = {start, duration, (uint32_t)index, thread};
  if (index == NO_ENTRY || record.events.count >= record.max_events ||
      !WF_PUSH(&record.events, event)) {
    record.dropped_events++;
  }
}

static void add_on_this_thread(const wf_profile_entry *call, int64_t start, int64_t end) {
  static _Thread_local uint32_t thread;
  static uint32_t thread_count;
  wf_lock_profile();
  if (!thread) thread = ++thread_count;
  add_event(call, start, end - start, thread);
  wf_unlock_profile();
}

void wf_profile_end(int64_t start, wf_profile_kind kind, const wf_context *context,
                    const char *name, size_t bytes) {
  int64_t end = kind == WF_PROFILE_FALLBACK ? start : wf_profile_clock();
  wf_profile_entry call = {.kind = kind, .bytes = (double)bytes};
  if (context) call.device = context->device;
  snprintf(call.name, sizeof call.name, "%s", name);
  add_on_this_thread(&call, start, end);
}

static wf_profile_entry call_of(const wf_context *context, const wf_step *step) {
  wf_profile_entry call = {.kind = WF_PROFILE_KERNEL, .device = context->device};
  wf_describe_step(step, &call);
  return call;
}

void wf_profile_end_step(int64_t start, const wf_context *context, const wf_step *step) {
  int64_t end = wf_profile_clock();
  wf_profile_entry call = call_of(context, step);
  add_on_this_thread(&call, start, end);
}

struct wf_timed_run {
  const wf_context *context;
  int64_t queued_at;
  size_t count;
  wf_profile_entry calls[];  // and after them, the durations
};

wf_timed_run *wf_profile_begin_run(const wf_context *context, const wf_step *steps, size_t count) {
  if (!wf_is_profiling()) return NULL;
  wf_timed_run *run = calloc(1, sizeof *run + count * (sizeof *run->calls + sizeof(int64_t)));
  if (!run) return NULL;
  run->context = context;
  run->count = count;
  for (size_t i = 0; i < count; i++) run->calls[i] = call_of(context, &steps[i]);
  run->queued_at = wf_profile_clock();
  return run;
}

int64_t *wf_timed_run_durations(wf_timed_run *run) { return (int64_t *)(run->calls + run->count); }

static struct gpu_clock *clock_of(const wf_context *context) {
  struct gpu_clock *clock = gpu_clocks;
  while (clock->context && clock->context != context && clock < gpu_clocks + MAX_GPUS - 1) clock++;
  clock->context = context;
  return clock;
}

// A GPU's clock is not the host's, so a run is placed at the earliest time that it could have
// begun: once it was queued, and the run before it had ended.
void wf_profile_end_run(wf_timed_run *run, bool was_timed) {
  if (run && was_timed) {
    wf_lock_profile();
    struct gpu_clock *clock = clock_of(run->context);
    int64_t now = wf_max64(run->queued_at, clock->idle_since);
    for (size_t i = 0; i < run->count && run->queued_at >= record.start; i++) {
      int64_t duration = wf_timed_run_durations(run)[i];
      add_event(&run->calls[i], now, duration, 0);
      now += duration;
    }
    clock->idle_since = now;
    wf_unlock_profile();
  }
  free(run);
}
