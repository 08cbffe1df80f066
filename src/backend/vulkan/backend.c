// The Vulkan back end's entry points, which keep a child of fork away from the driver. A launch's
// ticket is its batch.
#include "backend/vulkan/executable.h"

static wf_status allocate(wf_context *context, size_t bytes, void **memory) {
  wf_status status = wf_vulkan_check_process();
  return status != WF_OK ? status : wf_vulkan_allocate(context->state, bytes, memory);
}

static void deallocate(wf_context *context, void *memory, size_t bytes) {
  if (wf_vulkan_check_process() == WF_OK) wf_vulkan_deallocate(context->state, memory, bytes);
}

static bool has_kernel(const wf_context *context, const wf_request *request) {
  const wf_vulkan_device *device = context->state;
  return wf_gpu_has_kernel(&device->adapter->target, request);
}

static bool takes_epilogue(const wf_context *context, const wf_request *request) {
  const wf_vulkan_device *device = context->state;
  return wf_gpu_takes_epilogue(&device->adapter->target, request);
}

static wf_status prepare(wf_context *context, const wf_step *steps, size_t step_count,
                         void **executable, wf_workspace_needs *needs) {
  wf_vulkan_executable *made = NULL;
  wf_status status = wf_vulkan_check_process();
  if (status == WF_OK) {
    status = wf_vulkan_prepare(context->state, steps, step_count, &made, needs);
  }
  *executable = made;
  return status;
}

static void discard(wf_context *context, void *executable) {
  if (executable) wf_vulkan_discard(context->state, executable);
}

static wf_status launch(wf_context *context, void *executable, const wf_run *run, wf_fault *fault,
                        void **ticket) {
  (void)fault;
  wf_vulkan_batch *batch = NULL;
  wf_status status = wf_vulkan_check_process();
  if (status == WF_OK) status = wf_vulkan_launch(context, executable, run, &batch);
  if (status == WF_OK) *ticket = batch;
  return status;
}

// Where the device cannot be asked, the run has ended in the failure that `finish` gives.
static bool has_ended(wf_context *context, void *ticket, bool wait) {
  const wf_vulkan_batch *batch = ticket;
  return wf_vulkan_check_process() != WF_OK ||
         wf_vulkan_reach(context->state, batch->pool->queue, batch->end, wait) != VK_TIMEOUT;
}

static wf_status finish(wf_context *context, void *ticket, wf_fault *fault) {
  wf_status status = wf_vulkan_check_process();
  if (status != WF_OK) return status;
  status = wf_vulkan_finish(context->state, ticket, fault);
  return status != WF_OK ? status : wf_vulkan_check_validation();
}

static wf_status upload(wf_context *context, void *memory, const void *host, size_t bytes) {
  wf_status status = wf_vulkan_check_process();
  return status != WF_OK ? status : wf_vulkan_upload(context->state, memory, host, bytes);
}

static wf_status download(wf_context *context, void *host, const void *memory, size_t bytes) {
  wf_status status = wf_vulkan_check_process();
  if (status == WF_OK) status = wf_vulkan_download(context->state, host, memory, bytes);
  return status != WF_OK ? status : wf_vulkan_check_validation();
}

const wf_backend wf_vulkan_backend = {.name = "vulkan",
                                      .count_devices = wf_vulkan_count_devices,
                                      .open = wf_vulkan_open,
                                      .allocate = allocate,
                                      .deallocate = deallocate,
                                      .has_kernel = has_kernel,
                                      .takes_epilogue = takes_epilogue,
                                      .prepare = prepare,
                                      .discard = discard,
                                      .launch = launch,
                                      .has_ended = has_ended,
                                      .finish = finish,
                                      .upload = upload,
                                      .download = download};
