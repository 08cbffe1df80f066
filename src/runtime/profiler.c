// Starts, stops and reads the profile, for programs and for WEFT_PROFILE and WEFT_TRACE.
#include "runtime/profiler.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/result.h"
#include "core/job.h"
#include "core/profile.h"
#include "core/statistics.h"
#include "runtime/devices.h"

enum { DEFAULT_MAX_EVENTS = 1 << 20 };

wf_status(wf_start_profile)(const wf_profile_options *given) {
  wf_profile_options options;
  wf_copy_options(&options, sizeof options, given);
  int64_t max_events = options.max_events.is_set ? options.max_events.value : DEFAULT_MAX_EVENTS;
  if (max_events < 0) {
    return wf_fail(WF_VALUE_ERROR, "[start_profile] max_events is %lld; it cannot be negative",
                   (long long)max_events);
  }
  wf_host_context();  // or else the environment's profile would later replace this one
  wf_profile_restart((size_t)max_events);
  return WF_OK;
}

static void drain(wf_context *context) { wf_timeline_drain(context, 0); }

void wf_stop_profile(void) {
  wf_each_context(drain);
  wf_profile_halt();
}

size_t wf_profile_entry_count(void) {
  size_t count = wf_lock_profile()->entries.count;
  wf_unlock_profile();
  return count;
}

wf_status wf_get_profile_entry(size_t index, wf_profile_entry *entry) {
  if (!entry) return wf_fail(WF_VALUE_ERROR, "[get_profile_entry] the destination is NULL");
  const wf_profile_record *record = wf_lock_profile();
  size_t count = record->entries.count;
  if (index < count) wf_copy_result(entry, &record->entries.items[index], sizeof *entry);
  wf_unlock_profile();
  if (index < count) return WF_OK;
  return wf_fail(WF_INDEX_ERROR, "[get_profile_entry] there is no entry %zu; the profile has %zu",
                 index, count);
}

static struct {
  bool wants_table;
  char *trace_path;
  _Atomic pid_t reporter;  // a child of fork must not write over its parent's trace
} asked;

static void drain_gpu(wf_context *context) {
  if (context->device.kind != WF_CPU) drain(context);
}

static void report(void) {
  if (atomic_exchange(&asked.reporter, 0) != getpid()) return;
  wf_each_context(drain_gpu);
  wf_profile_halt();
  if (asked.wants_table && wf_write_profile(NULL)) fprintf(stderr, "%s\n", wf_last_error());
  if (asked.trace_path && wf_write_trace(asked.trace_path))
    fprintf(stderr, "%s\n", wf_last_error());
}

static void read_environment(void) {
  const char *table = getenv("WEFT_PROFILE"), *trace = getenv("WEFT_TRACE");
  asked.wants_table = table && *table && strcmp(table, "0") != 0;
  if (trace && *trace) asked.trace_path = strdup(trace);
  if (!asked.wants_table && !asked.trace_path) return;
  asked.reporter = getpid();
  wf_profile_restart(asked.trace_path ? DEFAULT_MAX_EVENTS : 0);
}

void wf_profile_as_asked(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_environment);
  if (asked.reporter) (void)atexit(report);
}
