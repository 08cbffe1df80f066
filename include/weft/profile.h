// The profiler: where the time of evals goes, as totals by kernel and as a trace.
//
// A process has one profile, to which all threads and devices add. WEFT_PROFILE=1 and
// WEFT_TRACE=file.json start it with the first op, and write it out at exit.
#ifndef WEFT_PROFILE_H
#define WEFT_PROFILE_H

#include <weft/device.h>

typedef struct wf_profile_options {
  size_t size;
  // How many events the trace keeps, at 24 bytes each; 2^20 by default. Later ones still count in
  // the totals.
  wf_optional_int max_events;
} wf_profile_options;

// Forgets the earlier profile and starts a new one.
WF_API wf_status wf_start_profile(const wf_profile_options *options);

// Waits for the evals that are under way, and stops. The profile can be read until the next start.
WF_API void wf_stop_profile(void);

typedef enum wf_profile_kind {
  WF_PROFILE_KERNEL = 1,  // a step of a plan
  WF_PROFILE_TRANSFER,    // a copy to or from a GPU
  WF_PROFILE_PLAN,        // a miss in the plan cache; its time includes that of the next kind
  WF_PROFILE_COMPILE,     // a miss in the cache of GPU kernels
  WF_PROFILE_FALLBACK     // an op that its device sent to the CPU; it has no time of its own
} wf_profile_kind;

// The totals of all events that have one kind, device and name.
typedef struct wf_profile_entry {
  size_t size;
  wf_profile_kind kind;
  wf_device device;  // WF_NO_DEVICE for compiles
  char name[160];    // for people: a kernel's has its op, its shapes and what was fused into it
  int64_t calls;
  double seconds;
  double bytes;  // the least that had to be read and written
  double flops;  // arithmetic operations, with two for a multiply and add
} wf_profile_entry;

// Entries are numbered from 0, in the order of their first events. The caller sets `entry->size`.
WF_API size_t wf_profile_entry_count(void);
WF_API wf_status wf_get_profile_entry(size_t index, wf_profile_entry *entry);

// Writes the totals as a table, the longest first; to standard error if `path` is NULL.
WF_API wf_status wf_write_profile(const char *path);

// Writes the events as JSON in the Trace Event Format, which Perfetto opens.
WF_API wf_status wf_write_trace(const char *path);

#ifdef WF_SUGAR
#define wf_start_profile(...) WF_CALL_0(wf_start_profile, wf_profile_options, __VA_ARGS__)
#endif

#endif
