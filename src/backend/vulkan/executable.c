// Lowers a plan's steps and builds their kernels, records them, and fills in each run's arguments.
// A batch's memory holds the run's wf_fault, and then the argument of each command.
#include "backend/vulkan/executable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "backend/vulkan/timer.h"
#include "backend/vulkan/waves.h"
#include "base/util.h"
#include "core/error.h"

#define KERNELS VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
#define COPIES VK_PIPELINE_STAGE_TRANSFER_BIT

typedef struct argument {
  uint32_t offset;
  uint64_t changed_at;  // the latest run that changed it
} argument;

struct wf_vulkan_executable {
  wf_arena arena;
  const wf_step *steps;
  size_t step_count;  // so far, while they are being lowered
  WF_VECTOR(wf_command) commands;
  argument *arguments;               // for each command
  uint32_t *waves, *places, *order;  // see waves.h
  wf_workspace workspace;
  size_t argument_bytes;
  bool uses_fault;
  uint64_t run_count;
  uint64_t recording;  // which names the commands in their present waves; 0 before the second run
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

static wf_status add_command(wf_vulkan_device *device, wf_vulkan_executable *executable,
                             const wf_gpu_launch *launch, wf_workspace_part workspace) {
  wf_status status = check_grid(&device->adapter->properties.limits, launch);
  if (status != WF_OK) return status;
  wf_command command;
  const wf_step *step = &executable->steps[executable->step_count];
  if (!wf_command_init(&command, launch, step, workspace, &executable->arena)) {
    return wf_out_of_memory();
  }
  command.kernel = wf_kernel_cache_request(&device->kernels, launch->source);
  if (!command.kernel || !WF_PUSH(&executable->commands, command)) return wf_out_of_memory();
  for (int i = 0; i < launch->slot_count; i++) {
    executable->uses_fault |= launch->slots[i].kind == WF_SLOT_FAULT;
  }
  return WF_OK;
}

static wf_status add_step(wf_vulkan_device *device, wf_vulkan_executable *executable,
                          const wf_step *step) {
  wf_arena scratch = {0};
  wf_gpu_lowering lowering;
  wf_status status = wf_gpu_lower(&device->adapter->target, step, &scratch, &lowering);
  wf_workspace_part workspace =
      wf_workspace_take(&executable->workspace, executable->step_count, lowering.workspace_bytes);
  for (int i = 0; status == WF_OK && i < lowering.launch_count; i++) {
    status = add_command(device, executable, &lowering.launches[i], workspace);
  }
  wf_arena_free(&scratch);
  return status;
}

static wf_status place_arguments(const wf_vulkan_device *device, wf_vulkan_executable *executable) {
  size_t count = executable->commands.count;
  executable->arguments = WF_ARENA_NEW(&executable->arena, argument, count + 1);
  executable->waves = WF_ARENA_NEW(&executable->arena, uint32_t, 3 * count + 1);
  if (!executable->arguments || !executable->waves) return wf_out_of_memory();
  executable->places = executable->waves + count;
  executable->order = executable->places + count;
  int64_t alignment = (int64_t)device->adapter->properties.limits.minUniformBufferOffsetAlignment;
  int64_t end = sizeof(wf_fault);
  for (size_t i = 0; i < count; i++) {
    int64_t offset = wf_round_up(end, alignment);
    if (offset > UINT32_MAX) {
      return wf_fail(WF_UNSUPPORTED_ERROR, "[vulkan] a plan's arguments cannot pass 4 GiB");
    }
    executable->arguments[i].offset = (uint32_t)offset;
    end = offset + executable->commands.items[i].launch.slot_count * (int64_t)sizeof(uint64_t);
  }
  executable->argument_bytes = (size_t)end;
  return WF_OK;
}

wf_status wf_vulkan_prepare(wf_vulkan_device *device, const wf_step *steps, size_t step_count,
                            wf_vulkan_executable **executable, wf_workspace_needs *needs) {
  wf_vulkan_executable *made = calloc(1, sizeof *made);
  if (!made) return wf_out_of_memory();
  made->workspace.needs = needs;
  wf_status status = WF_OK;
  for (made->steps = steps; made->step_count < step_count && status == WF_OK; made->step_count++) {
    status = add_step(device, made, &steps[made->step_count]);
  }
  if (status == WF_OK) status = place_arguments(device, made);
  if (status == WF_OK) status = wf_kernel_cache_build(&device->kernels);
  if (status == WF_OK) status = wf_vulkan_check_validation();
  if (status != WF_OK) {
    wf_vulkan_discard(device, made);
    return status;
  }
  *executable = made;
  return WF_OK;
}

void wf_vulkan_discard(wf_vulkan_device *device, wf_vulkan_executable *executable) {
  if (executable->recording && !wf_vulkan_is_forked()) {
    wf_vulkan_forget(&device->run_batches, executable->recording);
  }
  free(executable->commands.items);
  wf_arena_free(&executable->arena);
  free(executable);
}

// Each batch has its own wf_fault, so commands know it as address 0.
static void bind(wf_vulkan_device *device, wf_vulkan_executable *executable, const wf_run *run) {
  wf_command *commands = executable->commands.items;
  size_t count = executable->commands.count;
  bool is_first = ++executable->run_count == 1;
  for (size_t i = 0; i < count; i++) {
    wf_command_bind(&commands[i], run, 0);
    commands[i].moved |= is_first;
    if (commands[i].changed) executable->arguments[i].changed_at = executable->run_count;
  }
  bool raised = wf_settle_waves(commands, count, executable->waves);
  if (raised || is_first) {
    wf_sort_by_wave(executable->waves, count, executable->places, executable->order);
  }
  // Many plans run only once, so a recording is kept from the second run on.
  if (is_first || (executable->recording && !raised)) return;
  if (executable->recording) wf_vulkan_forget(&device->run_batches, executable->recording);
  executable->recording = ++device->last_recording;
}

// The memory may be across the bus, so it is only written, and only where it is out of date.
static void fill(const wf_vulkan_executable *executable, const wf_run *run,
                 wf_vulkan_batch *batch) {
  VkDeviceAddress fault = batch->copy.size ? batch->copy.address : batch->staging.address;
  *(wf_fault *)batch->staging.mapped = (wf_fault){.mask = run->initial_faults};
  for (size_t i = 0; i < executable->commands.count; i++) {
    const argument *next = &executable->arguments[i];
    if (batch->recording && next->changed_at <= batch->filled_at) continue;
    const wf_command *command = &executable->commands.items[i];
    uint64_t *words = (uint64_t *)batch->staging.mapped + next->offset / sizeof *words;
    memcpy(words, command->words, (size_t)command->launch.slot_count * sizeof *words);
    for (int j = 0; j < command->access_count; j++) {
      int slot = command->accesses[j].slot;
      if (command->launch.slots[slot].kind == WF_SLOT_FAULT) words[slot] = fault;
    }
  }
  batch->filled_at = executable->run_count;
}

// A run that is timed keeps its commands in order and apart.
static void record_commands(const wf_vulkan_device *device, const wf_vulkan_executable *executable,
                            wf_vulkan_batch *batch) {
  const uint32_t *order = executable->order, *waves = executable->waves;
  VkPipeline bound = VK_NULL_HANDLE;
  for (size_t place = 0; place < executable->commands.count; place++) {
    size_t i = batch->timer ? place : order[place];
    const wf_command *command = &executable->commands.items[i];
    if (place > 0 && (batch->timer || waves[i] != waves[order[place - 1]])) {
      wf_vulkan_barrier(batch, KERNELS, KERNELS);
    }
    wf_vulkan_reach_step(batch, (size_t)(command->step - executable->steps));
    if (bound != command->kernel->handle) {
      bound = command->kernel->handle;
      wf_vk.CmdBindPipeline(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE, bound);
    }
    wf_vk.CmdBindDescriptorSets(batch->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                device->kernel_layout, 0, 1, &batch->argument, 1,
                                &executable->arguments[i].offset);
    const uint32_t *groups = command->launch.groups;
    wf_vk.CmdDispatch(batch->commands, groups[0], groups[1], groups[2]);
  }
  wf_vulkan_reach_step(batch, executable->step_count);
}

static VkResult record(const wf_context *context, const wf_vulkan_executable *executable,
                       uint64_t recording, wf_vulkan_batch *batch) {
  const wf_vulkan_device *device = context->state;
  VkResult result = wf_vulkan_begin(device, batch, recording != 0);
  if (result != VK_SUCCESS) return result;
  if (!recording) wf_vulkan_start_timer(context, batch, executable->steps, executable->step_count);
  wf_vulkan_span arguments = batch->copy, fault = batch->staging;
  arguments.size = executable->argument_bytes;
  fault.size = sizeof(wf_fault);
  if (batch->copy.size) {
    wf_vulkan_copy(batch, &batch->staging, &arguments);
    wf_vulkan_barrier(batch, COPIES, KERNELS);
  }
  record_commands(device, executable, batch);
  batch->may_fault = executable->uses_fault;
  if (batch->copy.size && batch->may_fault) {
    wf_vulkan_barrier(batch, KERNELS | COPIES, COPIES);
    wf_vulkan_copy(batch, &batch->copy, &fault);
  }
  result = wf_vulkan_end(device, batch);
  if (result == VK_SUCCESS) batch->recording = recording;
  return result;
}

wf_status wf_vulkan_launch(const wf_context *context, wf_vulkan_executable *executable,
                           const wf_run *run, wf_vulkan_batch **batch) {
  wf_vulkan_device *device = context->state;
  bind(device, executable, run);
  uint64_t recording = wf_is_profiling() ? 0 : executable->recording;
  wf_status status = wf_vulkan_take_batch(device, &device->run_batches, recording,
                                          executable->argument_bytes, batch);
  if (status != WF_OK) return status;
  fill(executable, run, *batch);
  if (!(*batch)->recording) {
    status = wf_vulkan_check(record(context, executable, recording, *batch), "record commands");
  }
  if (status == WF_OK) status = wf_vulkan_submit_work(device, *batch);
  if (status != WF_OK) {
    wf_vulkan_end_timer(device, *batch, false);
    wf_vulkan_release(*batch);
    return status;
  }
  // lavapipe compiles a kernel when it first runs, on a thread of its own. That crashes if the
  // program exits meanwhile, since some of LLVM's destructors run before any handler of ours.
  if (executable->run_count == 1 && wf_vulkan_is_software(device->adapter)) {
    wf_vulkan_reach(device, &device->work, (*batch)->end, true);
  }
  return WF_OK;
}

wf_status wf_vulkan_finish(wf_vulkan_device *device, wf_vulkan_batch *batch, wf_fault *fault) {
  VkResult result = wf_vulkan_reach(device, &device->work, batch->end, true);
  if (result == VK_SUCCESS && batch->may_fault) *fault = *(const wf_fault *)batch->staging.mapped;
  wf_vulkan_end_timer(device, batch, result == VK_SUCCESS);
  wf_vulkan_release(batch);
  if (fault->kind == WF_GPU_LOOPS_CUT) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "[vulkan] an axis or a window is too long for this software device, which has "
                   "ended a kernel's loops early; use WEFT_DEVICE=cpu");
  }
  return wf_vulkan_check(result, "run a plan");
}
