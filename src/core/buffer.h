// The memory behind evaluated arrays: a host copy, a device copy, or both.
#pragma once

#include <stdatomic.h>

#include "core/allocator.h"
#include "core/lock.h"

typedef struct wf_job wf_job;

// A copy that exists is valid: writing to one drops the other. Apart from the counts, members are
// guarded by the graph lock once a node refers to the buffer.
typedef struct wf_buffer {
  // Nodes count in the low half and unfinished CPU jobs in the high half, so that a job ends in one
  // step and is never mistaken for a node.
  _Atomic uint64_t references;
  uint64_t job_stream;  // the stream of all those jobs, or WF_MIXED_STREAMS
  size_t bytes;
  void *host;
  wf_allocation *host_block, *device_block;
  wf_job *writer;  // the job that computes it, or NULL for data that came from outside

  // A caller's memory is never written, and is given back through `release`.
  bool borrowed;
  void (*release)(void *context);
  void *release_context;
  wf_deferred deferred;
} wf_buffer;

#define WF_MIXED_STREAMS UINT64_MAX

// A buffer with one reference and unset contents in the memory of `context`; NULL on failure.
wf_buffer *wf_buffer_new(wf_context *context, size_t bytes);

// A buffer over a caller's memory; NULL on failure, after calling `release`.
wf_buffer *wf_buffer_borrow(const void *data, size_t bytes, void (*release)(void *), void *context);

wf_buffer *wf_buffer_retain(wf_buffer *buffer);
void wf_buffer_release(wf_buffer *buffer);

// The rest needs the graph lock.

// Gives the buffer's address in the memory of `context`. If it has no copy there, this waits for
// its writer and makes one.
wf_status wf_buffer_locate(wf_buffer *buffer, wf_context *context, void **address);

// Passes the caller's reference to a CPU job on `stream`, which gives it up, with no lock, at its
// end.
void wf_buffer_begin_job(wf_buffer *buffer, uint64_t stream);
void wf_buffer_end_job(wf_buffer *buffer);

// Whether a job on `queue` may overwrite a buffer to which one dying node refers.
bool wf_buffer_is_reusable(const wf_buffer *buffer, wf_queue queue);

// Records that `job` writes the copy in the memory of `context`.
void wf_buffer_set_writer(wf_buffer *buffer, wf_context *context, wf_job *job);
