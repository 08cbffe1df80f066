// Lowers a plan's steps and builds their kernels, and records a run of them.
#include "backend/vulkan/executable.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backend/vulkan/timer.h"
#include "base/util.h"
#include "core/error.h"

typedef struct dispatch {
  wf_gpu_launch launch;  // without its source
  const wf_cached_kernel *kernel;
  uint32_t argument_offset;  // in a run's staging memory
  size_t step;               // which of the plan's it belongs to
} dispatch;

struct wf_vulkan_executable {
  wf_arena arena;
  const wf_step *steps;
  size_t step_count;  // so far, while they are being lowered
  WF_VECTOR(dispatch) dispatches;
  size_t workspace_bytes;
  size_t staging_bytes;  // the wf_fault, and then the arguments
  bool uses_fault, has_run;
};

static wf_status check_grid(const VkPhysicalDeviceLimits *limits, const wf_gpu_launch *launch) {
  for (int axis = 0; axis < 3; axis++) {
    if (launch->groups[axis] <= limits->maxComputeWorkGroupCount[axis]) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "[%s] %" PRIu32 " groups are needed, and maxComputeWorkGroupCount is %" PRIu32,
                   launch->name, launch->groups[axis], limits->maxComputeWorkGroupCount[axis]);
  }
  return WF_OK;
}

static wf_status add_dispatch(wf_vulkan_device *device, wf_vulkan_executable *executable,
                              const wf_gpu_launch *launch) {
  const VkPhysicalDeviceLimits *limits = &device->adapter->properties.limits;
  wf_status status = check_grid(limits, launch);
  if (status != WF_OK) return status;
  int64_t offset = wf_round_up((int64_t)executable->staging_bytes,
                               (int64_t)limits->minUniformBufferOffsetAlignment);
  if (offset > UINT32_MAX) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[vulkan] a plan's arguments cannot pass 4 GiB");
  }
  size_t slot_count = (size_t)launch->slot_count;
  dispatch next = {*launch, wf_kernel_cache_request(&device->kernels, launch->source),
                   (uint32_t)offset, executable->step_count};
  next.launch.source = NULL;
  next.launch.slots =
      wf_arena_copy(&executable->arena, launch->slots, slot_count * sizeof(wf_gpu_slot));
  if (!next.kernel || !next.launch.slots || !WF_PUSH(&executable->dispatches, next)) {
    return wf_out_of_memory();
  }
  executable->staging_bytes = (size_t)offset + slot_count * sizeof(uint64_t);
  for (size_t i = 0; i < slot_count; i++) {
    executable->uses_fault |= launch->slots[i].kind == WF_SLOT_FAULT;
  }
  return WF_OK;
}

static wf_status add_step(wf_vulkan_device *device, wf_vulkan_executable *executable,
                          const wf_step *step) {
  wf_arena scratch = {0};
  wf_gpu_lowering lowering;
  wf_status status = wf_gpu_lower(&device->adapter->target, step, &scratch, &lowering);
  for (int i = 0; status == WF_OK && i < lowering.launch_count; i++) {
    status = add_dispatch(device, executable, &lowering.launches[i]);
  }
  if (status == WF_OK && executable->workspace_bytes < lowering.workspace_bytes) {
    executable->workspace_bytes = lowering.workspace_bytes;
  }
  wf_arena_free(&scratch);
  return status;
}

wf_status wf_vulkan_prepare(wf_vulkan_device *device, const wf_step *steps, size_t step_count,
                            wf_vulkan_executable **executable, size_t *workspace_bytes) {
  wf_vulkan_executable *made = calloc(1, sizeof *made);
  if (!made) return wf_out_of_memory();
  made->staging_bytes = sizeof(wf_fault);
  wf_status status = WF_OK;
  for (made->steps = steps; made->step_count < step_count && status == WF_OK; made->step_count++) {
    status = add_step(device, made, &steps[made->step_count]);
  }
  if (status == WF_OK) status = wf_kernel_cache_build(&device->kernels);
  if (status == WF_OK) status = wf_vulkan_check_validation();
  if (status != WF_OK) {
    wf_vulkan_discard(made);
    return status;
  }
  *executable = made;
  *workspace_bytes = made->workspace_bytes;
  return WF_OK;
}

void wf_vulkan_discard(wf_vulkan_executable *executable) {
  free(executable->dispatches.items);
  wf_arena_free(&executable->arena);
  free(executable);
}

static void record(const wf_vulkan_device *device, const wf_vulkan_executable *executable,
                   const wf_run *run, wf_vulkan_batch *batch) {
  const wf_vulkan_buffer *staging = &batch->staging, *fault = &device->fault;
  const VkBufferCopy whole_fault = {.size = sizeof(wf_fault)};
  *(wf_fault *)staging->mapped = (wf_fault){.mask = run->initial_faults};
  if (executable->uses_fault) wf_vulkan_copy(batch, staging->handle, fault->handle, whole_fault);
  for (size_t i = 0; i < executable->dispatches.count; i++) {
    const dispatch *next = &executable->dispatches.items[i];
    uint64_t *words = (uint64_t *)staging->mapped + next->argument_offset / sizeof *words;
    wf_gpu_fill_slots(&next->launch, run, fault->address, words);
    wf_vulkan_reach_step(batch, next->step);
    wf_vulkan_dispatch(device, batch, next->kernel->handle, next->argument_offset,
                       next->launch.groups);
  }
  wf_vulkan_reach_step(batch, executable->step_count);
  if (executable->uses_fault) wf_vulkan_copy(batch, fault->handle, staging->handle, whole_fault);
}

wf_status wf_vulkan_launch(const wf_context *context, wf_vulkan_executable *executable,
                           const wf_run *run, wf_vulkan_batch **batch) {
  wf_vulkan_device *device = context->state;
  wf_status status = wf_vulkan_begin(device, executable->staging_bytes, batch);
  if (status != WF_OK) return status;
  wf_vulkan_start_timer(context, *batch, executable->steps, executable->step_count);
  record(device, executable, run, *batch);
  status = wf_vulkan_submit(device, *batch);
  if (status != WF_OK) {
    wf_vulkan_end_timer(device, *batch, false);
    wf_vulkan_release(device, *batch);
    return status;
  }
  // lavapipe compiles a kernel when it first runs, on a thread of its own. That crashes if the
  // program exits meanwhile, since some of LLVM's destructors run before any handler of ours.
  if (!executable->has_run &&
      device->adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
    wf_vulkan_reach(device, (*batch)->end, true);
  }
  executable->has_run = true;
  return WF_OK;
}
