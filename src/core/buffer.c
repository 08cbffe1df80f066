// The memory behind evaluated arrays, and its moves between host and device.
#include "core/buffer.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/job.h"
#include "core/profile.h"

static const uint64_t one_job = (uint64_t)1 << 32;

static wf_buffer *new_buffer(size_t bytes) {
  wf_buffer *buffer = malloc(sizeof *buffer);
  if (buffer) {
    *buffer = (wf_buffer){.references = 1, .bytes = bytes};
  } else {
    wf_out_of_memory();
  }
  return buffer;
}

static void adopt(wf_buffer *buffer, wf_allocation *block) {
  if (block->context->device.kind == WF_CPU) {
    buffer->host_block = block;
    buffer->host = block->memory;
  } else {
    wf_deallocate(buffer->device_block);
    buffer->device_block = block;
  }
}

wf_buffer *wf_buffer_new(wf_context *context, size_t bytes) {
  wf_buffer *buffer = new_buffer(bytes);
  wf_allocation *block = buffer ? wf_allocate(context, bytes) : NULL;
  if (!block) {
    free(buffer);
    return NULL;
  }
  adopt(buffer, block);
  return buffer;
}

wf_buffer *wf_buffer_borrow(const void *data, size_t bytes, void (*release)(void *),
                            void *context) {
  wf_buffer *buffer = new_buffer(bytes);
  if (!buffer) {
    if (release) release(context);
    return NULL;
  }
  buffer->host = (void *)data;
  buffer->borrowed = true;
  buffer->release = release;
  buffer->release_context = context;
  return buffer;
}

wf_buffer *wf_buffer_retain(wf_buffer *buffer) {
  atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
  return buffer;
}

static void give_back(void *borrowed) {
  wf_buffer *buffer = borrowed;
  buffer->release(buffer->release_context);
  free(buffer);
}

static void drop(wf_buffer *buffer, uint64_t count) {
  if (atomic_fetch_sub_explicit(&buffer->references, count, memory_order_acq_rel) != count) return;
  wf_deallocate(buffer->host_block);
  wf_deallocate(buffer->device_block);
  wf_job_release(buffer->writer);
  if (buffer->release) {
    buffer->deferred = (wf_deferred){.function = give_back, .context = buffer};
    wf_call_when_safe(&buffer->deferred);
  } else {
    free(buffer);
  }
}

void wf_buffer_release(wf_buffer *buffer) {
  if (buffer) drop(buffer, 1);
}

static wf_status copy_to(wf_buffer *buffer, wf_context *context) {
  if (buffer->writer) wf_job_wait(buffer->writer);
  wf_allocation *block = wf_allocate(context, buffer->bytes);
  if (!block) return wf_last_status();
  wf_status status = WF_OK;
  int64_t start = wf_profile_begin();
  if (buffer->bytes && context->device.kind == WF_CPU) {
    const wf_allocation *source = buffer->device_block;
    status = source->context->backend->download(source->context, block->memory, source->memory,
                                                buffer->bytes);
    if (start)
      wf_profile_end(start, WF_PROFILE_TRANSFER, source->context, "download", buffer->bytes);
  } else if (buffer->bytes) {
    status = context->backend->upload(context, block->memory, buffer->host, buffer->bytes);
    if (start) wf_profile_end(start, WF_PROFILE_TRANSFER, context, "upload", buffer->bytes);
  }
  if (status) {
    wf_deallocate(block);
  } else {
    adopt(buffer, block);
  }
  return status;
}

wf_status wf_buffer_locate(wf_buffer *buffer, wf_context *context, void **address) {
  bool on_host = context->device.kind == WF_CPU;
  if (on_host || !buffer->device_block || buffer->device_block->context != context) {
    wf_status status = buffer->host ? WF_OK : copy_to(buffer, wf_host_context());
    if (!status && !on_host) status = copy_to(buffer, context);
    if (status) return status;
  }
  *address = on_host ? buffer->host : buffer->device_block->memory;
  return WF_OK;
}

void wf_buffer_begin_job(wf_buffer *buffer, uint64_t stream) {
  bool first = atomic_fetch_add(&buffer->references, one_job - 1) < one_job;
  buffer->job_stream = first || buffer->job_stream == stream ? stream : WF_MIXED_STREAMS;
}

void wf_buffer_end_job(wf_buffer *buffer) { drop(buffer, one_job); }

bool wf_buffer_is_reusable(const wf_buffer *buffer, wf_queue queue) {
  uint64_t references = buffer->references, jobs = references / one_job;
  if (buffer->borrowed || references % one_job != 1) return false;
  return !jobs || (queue.context->device.kind == WF_CPU && buffer->job_stream == queue.stream);
}

void wf_buffer_set_writer(wf_buffer *buffer, wf_context *context, wf_job *job) {
  wf_allocation **stale =
      context->device.kind == WF_CPU ? &buffer->device_block : &buffer->host_block;
  wf_deallocate(*stale);
  *stale = NULL;
  if (!buffer->host_block) buffer->host = NULL;
  wf_job_release(buffer->writer);
  buffer->writer = wf_job_retain(job);
}
