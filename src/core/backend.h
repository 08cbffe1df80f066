// What a back end provides: memory, and a way to run the steps of a plan.
#pragma once

#include <weft/device.h>

#include "core/step.h"

typedef struct wf_backend wf_backend;
typedef struct wf_allocator wf_allocator;
typedef struct wf_timeline wf_timeline;

// An open device. It lives as long as the process.
typedef struct wf_context {
  const wf_backend *backend;
  wf_device device;
  wf_allocator *allocator;
  wf_timeline *timeline;
  // Set by the back end's `open`:
  void *state;
  char description[128];
  int64_t memory_size;
} wf_context;

// A stream, resolved.
typedef struct wf_queue {
  wf_context *context;
  uint64_t stream;
} wf_queue;

// A kernel that could be asked for, with the types of its operands but no memory or strides yet.
typedef struct wf_request {
  wf_kernel_id kernel;
  const void *attributes;
  const wf_array *inputs;  // only their dtype and shape count
  int input_count;
  const wf_type *output;  // one for each result
} wf_request;

// Starts as zeros. Steps that need little share one workspace. One that needs much asks for its
// own, which is packed among the plan's temporaries.
typedef struct wf_workspace_needs {
  size_t shared_bytes;
  size_t *own_bytes;  // for each step
} wf_workspace_needs;

// Functions that fail do so through wf_fail, and leave the back end usable.
//
// A GPU has one in-order queue. Memory is reused as soon as the last command that uses it has been
// queued, so `upload` and `launch` must both go on that queue. Any thread may call any function;
// `prepare`, `upload` and `launch` are called under the graph lock, except for the CPU's `launch`.
struct wf_backend {
  const char *name;

  // Fails, naming the cause, if there is no usable device.
  wf_status (*count_devices)(int *count);
  wf_status (*open)(wf_context *context);

  // Raw memory, 256-byte aligned. The core caches it. `deallocate` waits for queued uses.
  wf_status (*allocate)(wf_context *context, size_t bytes, void **memory);
  void (*deallocate)(wf_context *context, void *memory, size_t bytes);

  // Whether it has that kernel, and whether the kernel can end in an epilogue. Every back end runs
  // maps of the dtypes that it has.
  bool (*has_kernel)(const wf_context *context, const wf_request *request);
  bool (*takes_epilogue)(const wf_context *context, const wf_request *request);

  // Does everything that can fail or needs doing only once. `steps` outlive the executable.
  wf_status (*prepare)(wf_context *context, const wf_step *steps, size_t step_count,
                       void **executable, wf_workspace_needs *needs);
  // Runs that are still queued must finish unharmed.
  void (*discard)(wf_context *context, void *executable);

  // The CPU runs the steps now, on any number of threads at once; it cannot fail, and it sets
  // `*fault`. A GPU queues them and sets `*ticket`. If it fails with a memory error, nothing ran.
  wf_status (*launch)(wf_context *context, void *executable, const wf_run *run, wf_fault *fault,
                      void **ticket);

  // The rest is for GPUs only.

  // Whether a launch has ended; waits for that if `wait`. Several threads may ask at once.
  bool (*has_ended)(wf_context *context, void *ticket, bool wait);
  // Gives the outcome of a launch that has ended, and frees its ticket.
  wf_status (*finish)(wf_context *context, void *ticket, wf_fault *fault);

  // Queues a copy; `host` may change once it returns.
  wf_status (*upload)(wf_context *context, void *device, const void *host, size_t bytes);
  // Copies now. The launch that wrote `device` has ended; later ones need not be waited for.
  wf_status (*download)(wf_context *context, void *host, const void *device, size_t bytes);
};

extern const wf_backend wf_cpu_backend, wf_cuda_backend, wf_vulkan_backend;

// The runtime finds the devices, and provides these two to the layers below it.

// The CPU, which is always there.
wf_context *wf_host_context(void);

// This thread's default stream.
wf_status wf_current_queue(wf_queue *queue);
