// The CUDA back end's entry points. Each first makes its GPU's context current on the calling
// thread.
#include <stdlib.h>

#include "backend/cuda/custom.h"
#include "backend/cuda/executable.h"
#include "backend/cuda/solver.h"
#include "core/kernels/collective.h"

// The primary context is the one that CUDA's runtime uses, so other libraries can share its memory.
static wf_status enter(const wf_context *context) {
  const wf_cuda_device *device = context->state;
  wf_status status = wf_cuda_check_process();
  return status != WF_OK ? status
                         : wf_cuda_check(wf_cu.context_set(device->context), "use the GPU");
}

static wf_status count_devices(int *count) {
  wf_status status = wf_cuda_start(count);
  if (status == WF_OK) status = wf_cuda_find_compiler();
  if (status != WF_OK) *count = 0;
  return status;
}

static wf_status identify(wf_context *context, wf_cuda_device *device, int handle) {
  int major = 0, minor = 0, multiprocessors = 0;
  size_t memory = 0;
  unsigned result = wf_cu.device_name(context->description, sizeof context->description, handle);
  if (!result) result = wf_cu.device_memory(&memory, handle);
  if (!result)
    result =
        wf_cu.device_attribute(&major, WF_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle);
  if (!result)
    result =
        wf_cu.device_attribute(&minor, WF_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
  if (!result)
    result = wf_cu.device_attribute(&multiprocessors, WF_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                    handle);
  if (result) return wf_cuda_check(result, "identify the GPU");
  context->memory_size = (int64_t)memory;
  wf_status status = wf_cuda_compiler_init(&device->compiler, 10 * major + minor);
  // The limits are those of every GPU that CUDA 12 supports.
  device->target = (wf_gpu_target){.dialect = WF_GPU_CUDA,
                                   .architecture = device->compiler.architecture,
                                   .subgroup_size = 32,
                                   .multiprocessor_count = multiprocessors,
                                   .max_group_size = 1024,
                                   .max_shared_bytes = 48 << 10,
                                   .max_groups = {INT32_MAX, 65535, 65535},
                                   .has_int64_atomics = true};
  device->target.has_byte_dots = device->target.architecture >= 61;
  device->target.has_half_arithmetic = device->target.architecture >= 90;
  if (device->target.architecture >= 80) device->target.matrices = WF_GPU_PTX_MATRICES;
  return status;
}

static wf_status start(wf_cuda_device *device, int handle) {
  unsigned result = wf_cu.context_retain(&device->context, handle);
  if (result) return wf_cuda_check(result, "open the GPU");
  result = wf_cu.context_set(device->context);
  if (!result) result = wf_cu.stream_create(&device->queue, WF_CU_STREAM_NON_BLOCKING);
  if (!result) result = wf_cu.stream_create(&device->side_queue, WF_CU_STREAM_NON_BLOCKING);
  if (!result) result = wf_cu.allocate(&device->fault, sizeof(wf_fault));
  if (result) {
    if (device->queue) wf_cu.stream_destroy(device->queue);
    if (device->side_queue) wf_cu.stream_destroy(device->side_queue);
    wf_cu.context_release(handle);
  }
  device->dnn.queue = device->queue;
  return wf_cuda_check(result, "open the GPU");
}

static wf_status open_device(wf_context *context) {
  int count = 0, handle = 0;
  wf_status status = count_devices(&count);
  if (status != WF_OK) return status;
  wf_cuda_device *device = malloc(sizeof *device);
  if (!device) return wf_fail(WF_MEMORY_ERROR, "[cuda] out of memory while opening the GPU");
  *device = (wf_cuda_device){.tickets.lock = PTHREAD_MUTEX_INITIALIZER};
  status = wf_cuda_check(wf_cu.device_get(&handle, context->device.index), "find the GPU");
  if (status == WF_OK) status = identify(context, device, handle);
  if (status == WF_OK) status = start(device, handle);
  if (status == WF_OK) {
    context->state = device;
  } else {
    free(device);
  }
  return status;
}

static wf_status allocate(wf_context *context, size_t bytes, void **memory) {
  wf_status status = enter(context);
  if (status != WF_OK) return status;
  wf_cu_address address = 0;
  unsigned result = wf_cu.allocate(&address, bytes ? bytes : 1);
  *memory = (void *)(uintptr_t)address;
  // The driver calls some sizes that no GPU could hold invalid.
  if (result == WF_CUDA_ERROR_OUT_OF_MEMORY || (result && bytes > (size_t)context->memory_size)) {
    return wf_fail(WF_MEMORY_ERROR, "[cuda] out of memory: cannot allocate %zu bytes on %s", bytes,
                   context->description);
  }
  return wf_cuda_check(result, "allocate memory");
}

static void deallocate(wf_context *context, void *memory, size_t bytes) {
  (void)bytes;
  const wf_cuda_device *device = context->state;
  if (enter(context) != WF_OK) return;
  wf_cu.stream_wait(device->queue);
  wf_cu.deallocate((uintptr_t)memory);
}

static bool has_kernel(const wf_context *context, const wf_request *request) {
  const wf_cuda_device *device = context->state;
  if (request->kernel == WF_KERNEL_CUSTOM) return wf_cuda_has_custom(request);
  if (request->kernel == WF_KERNEL_COLLECTIVE)
    return ((const wf_collective_attributes *)request->attributes)->group->gpu == context;
  if (wf_is_linalg_kernel(request->kernel)) return wf_solver_has_kernel(request);
  return wf_gpu_has_kernel(&device->target, request);
}

static bool takes_epilogue(const wf_context *context, const wf_request *request) {
  const wf_cuda_device *device = context->state;
  return wf_gpu_takes_epilogue(&device->target, request);
}

static wf_status prepare(wf_context *context, const wf_step *steps, size_t step_count,
                         void **executable, wf_workspace_needs *needs) {
  wf_cuda_executable *made = NULL;
  wf_status status = enter(context);
  if (status == WF_OK) status = wf_cuda_prepare(context->state, steps, step_count, &made, needs);
  *executable = made;
  return status;
}

static void discard(wf_context *context, void *executable) {
  if (executable && enter(context) == WF_OK) wf_cuda_discard(executable);
}

static wf_status launch(wf_context *context, void *executable, const wf_run *run, wf_fault *fault,
                        void **ticket) {
  (void)fault;
  wf_cuda_device *device = context->state;
  wf_ticket *taken = NULL;
  wf_status status = enter(context);
  if (status == WF_OK) status = wf_ticket_take(&device->tickets, &taken);
  if (status != WF_OK) return status;
  status = wf_cuda_launch(context, executable, run, taken);
  if (status == WF_OK) {
    *ticket = taken;
  } else {
    wf_cuda_timer_end(taken->timer, false);
    wf_ticket_give_back(&device->tickets, taken);
  }
  return status;
}

// Where the GPU cannot be entered, the run has ended in the failure that `finish` gives.
static bool has_ended(wf_context *context, void *ticket, bool wait) {
  return enter(context) != WF_OK || wf_ticket_has_ended(ticket, wait);
}

static wf_status finish(wf_context *context, void *ticket, wf_fault *fault) {
  wf_cuda_device *device = context->state;
  wf_status status = enter(context);
  if (status != WF_OK) return status;
  wf_ticket *ended = ticket;
  *fault = ended->fault;
  status = wf_cuda_check(atomic_load(&ended->result), "run a plan");
  wf_cuda_timer_end(ended->timer, status == WF_OK);
  wf_ticket_give_back(&device->tickets, ended);
  return status;
}

static wf_status upload(wf_context *context, void *memory, const void *host, size_t bytes) {
  wf_cuda_device *device = context->state;
  wf_status status = enter(context);
  if (status != WF_OK) return status;
  return wf_staging_upload(&device->staging, device->queue, (uintptr_t)memory, host, bytes);
}

static wf_status download(wf_context *context, void *host, const void *memory, size_t bytes) {
  const wf_cuda_device *device = context->state;
  wf_status status = enter(context);
  if (status != WF_OK || bytes == 0) return status;
  unsigned result = wf_cu.download(host, (uintptr_t)memory, bytes, device->side_queue);
  if (!result) result = wf_cu.stream_wait(device->side_queue);
  return wf_cuda_check(result, "copy from the GPU");
}

const wf_backend wf_cuda_backend = {.name = "cuda",
                                    .count_devices = count_devices,
                                    .open = open_device,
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
