// Turns steps into segments, each a call to a library and the generated kernels up to the next one.
//
// A segment's kernels are replayed as a graph. Libraries' calls stay outside: their nodes could not
// be patched when an address moves, and the steps that they get last longer than a call takes.
#include "backend/cuda/executable.h"

#include <stdlib.h>

#include "backend/cuda/blas.h"
#include "backend/cuda/custom.h"
#include "backend/cuda/dnn.h"
#include "backend/cuda/nccl.h"
#include "backend/cuda/replay.h"
#include "backend/cuda/settings.h"
#include "backend/cuda/solver.h"
#include "base/util.h"

// Instantiating costs several direct launches a node, and longer plans are seldom run often.
enum { MAX_REPLAYED_COMMANDS = 4096 };

typedef struct segment {
  wf_blas_matmul *matmul;  // or one of the next three, or in the first none
  wf_dnn_call *dnn;
  const wf_solver_call *solver;
  const wf_step *collective;
  const wf_gpu_inner_matmul *inner;  // if `matmul` is only that part of its step
  size_t step;                       // that makes the call
  int64_t workspace_offset;          // of that step
  size_t first_command, command_count;
  wf_replay replay;
} segment;

struct wf_cuda_executable {
  wf_arena arena;
  const wf_step *steps;
  size_t step_count;  // so far, while they are being lowered
  WF_VECTOR(wf_command) commands;
  WF_VECTOR(segment) segments;
  wf_workspace workspace;
  bool reads_fault, raises_fault;
  wf_gpu_slot *ticket_slot;  // in the command that reports the fault, if it can raise one
};

// report_fault.cu, embedded by the build.
static const char report_fault_source[] = {
#include "fault.inc"
#include "report_fault.inc"
    0};

static wf_status out_of_memory(void) {
  return wf_fail(WF_MEMORY_ERROR, "[cuda] out of memory while preparing a plan");
}

static wf_status add_command(wf_cuda_device *device, wf_cuda_executable *executable,
                             const wf_gpu_launch *launch, const wf_step *step,
                             wf_workspace_part workspace) {
  wf_command command;
  if (!wf_command_init(&command, launch, step, workspace, &executable->arena))
    return out_of_memory();
  command.kernel = wf_cuda_request_kernel(&device->compiler, launch);
  if (!command.kernel || !WF_PUSH(&executable->commands, command)) return out_of_memory();
  executable->segments.items[executable->segments.count - 1].command_count++;
  for (int i = 0; i < launch->slot_count; i++) {
    if (launch->slots[i].kind != WF_SLOT_FAULT) continue;
    executable->reads_fault = true;
    executable->raises_fault |= launch->slots[i].written;
  }
  return WF_OK;
}

static void free_call(segment *part) {
  wf_blas_free(part->matmul);
  wf_dnn_free(part->dnn);
}

// Takes over the call in `next`, which has nothing else yet.
static wf_status add_segment(wf_cuda_executable *executable, segment next) {
  next.step = executable->step_count;
  next.first_command = executable->commands.count;
  if (WF_PUSH(&executable->segments, next)) return WF_OK;
  free_call(&next);
  return out_of_memory();
}

static wf_status add_solver_step(wf_cuda_device *device, wf_cuda_executable *executable,
                                 const wf_step *step) {
  wf_solver_lowering lowering;
  wf_status status = wf_solver_lower(device, step, &executable->arena, &lowering);
  if (status != WF_OK || !lowering.call) return status;
  wf_workspace_part workspace =
      wf_workspace_take(&executable->workspace, executable->step_count, lowering.workspace_bytes);
  status = add_command(device, executable, &lowering.begin, step, workspace);
  if (status == WF_OK)
    status = add_segment(executable,
                         (segment){.solver = lowering.call, .workspace_offset = workspace.offset});
  if (status != WF_OK || !lowering.end.source) return status;
  return add_command(device, executable, &lowering.end, step, workspace);
}

static wf_status add_collective_step(wf_cuda_device *device, wf_cuda_executable *executable,
                                     const wf_step *step, wf_arena *scratch) {
  wf_workspace_part workspace =
      wf_workspace_take(&executable->workspace, executable->step_count, WF_NCCL_WORKSPACE_BYTES);
  wf_gpu_launch closing = wf_nccl_closing_launch(step, scratch);
  if (!closing.slots) return out_of_memory();
  wf_status status =
      add_segment(executable, (segment){.collective = step, .workspace_offset = workspace.offset});
  return status != WF_OK ? status : add_command(device, executable, &closing, step, workspace);
}

// What a step is lowered to, when a library does its main work.
typedef struct library_step {
  wf_gpu_lowering before, after;
  size_t workspace_bytes;
} library_step;

static wf_status lower_for_blas(const wf_gpu_target *target, const wf_blas_matmul *matmul,
                                wf_arena *scratch, library_step *lowered) {
  lowered->workspace_bytes = matmul->workspace_bytes;
  wf_status status = WF_OK;
  if (matmul->weight_bytes)
    status = wf_gpu_lower_weights(target, matmul->step, scratch, &lowered->before);
  if (status != WF_OK || !matmul->step->epilogue || matmul->bias) return status;
  return wf_gpu_lower_epilogue(target, matmul->step, matmul->output, matmul->weight_bytes, scratch,
                               &lowered->after);
}

static wf_status lower_for_dnn(const wf_gpu_target *target, const wf_dnn_call *dnn,
                               wf_arena *scratch, library_step *lowered) {
  lowered->workspace_bytes = dnn->workspace_bytes;
  if (!dnn->step->epilogue) return WF_OK;
  return wf_gpu_lower_epilogue(target, dnn->step, NULL, 0, scratch, &lowered->after);
}

static wf_status add_commands(wf_cuda_device *device, wf_cuda_executable *executable,
                              const wf_gpu_lowering *lowering, const wf_step *step,
                              wf_workspace_part workspace) {
  wf_status status = WF_OK;
  for (int i = 0; i < lowering->launch_count && status == WF_OK; i++) {
    status = add_command(device, executable, &lowering->launches[i], step, workspace);
  }
  return status;
}

// The launches around the inner matmul of a step that has been lowered.
static void lower_around(const wf_gpu_lowering *whole, const wf_blas_matmul *matmul,
                         library_step *lowered) {
  const wf_gpu_inner_matmul *inner = &whole->matmul;
  lowered->workspace_bytes = inner->offsets[3] + matmul->workspace_bytes;
  lowered->before = *whole;
  lowered->before.launch_count = inner->first_launch;
  for (int i = inner->first_launch + inner->launch_count; i < whole->launch_count; i++) {
    lowered->after.launches[lowered->after.launch_count++] = whole->launches[i];
  }
}

// Takes over the call, also if `status` is a failure.
static wf_status add_library_step(wf_cuda_device *device, wf_cuda_executable *executable,
                                  const wf_step *step, segment call, const library_step *lowered,
                                  wf_status status) {
  wf_workspace_part workspace =
      wf_workspace_take(&executable->workspace, executable->step_count, lowered->workspace_bytes);
  if (status == WF_OK) status = add_commands(device, executable, &lowered->before, step, workspace);
  if (status != WF_OK) {
    free_call(&call);
    return status;
  }
  call.workspace_offset = workspace.offset;
  status = add_segment(executable, call);
  return status != WF_OK ? status
                         : add_commands(device, executable, &lowered->after, step, workspace);
}

// Winograd's transforms would magnify the rounding of TF32.
static wf_status prepare_inner_matmul(wf_cuda_device *device, wf_arena *arena,
                                      const wf_gpu_inner_matmul *inner, segment *call) {
  if (!inner->launch_count || wf_cuda_allows_tf32()) return WF_OK;
  const wf_step *step = wf_gpu_inner_step(inner, arena);
  call->inner = wf_arena_copy(arena, inner, sizeof *inner);
  return step && call->inner ? wf_blas_prepare(device, step, &call->matmul) : out_of_memory();
}

static wf_status add_custom_step(wf_cuda_device *device, wf_cuda_executable *executable,
                                 const wf_step *step, wf_arena *scratch) {
  wf_custom_lowering lowering;
  wf_status status = wf_cuda_lower_custom(step, scratch, &lowering);
  wf_workspace_part workspace =
      wf_workspace_take(&executable->workspace, executable->step_count, lowering.workspace_bytes);
  for (int i = 0; i < lowering.launch_count && status == WF_OK; i++) {
    status = add_command(device, executable, &lowering.launches[i], step, workspace);
  }
  return status;
}

static wf_status add_step(wf_cuda_device *device, wf_cuda_executable *executable,
                          const wf_step *step, wf_arena *scratch) {
  if (step->kernel == WF_KERNEL_CUSTOM) return add_custom_step(device, executable, step, scratch);
  if (step->kernel == WF_KERNEL_COLLECTIVE)
    return add_collective_step(device, executable, step, scratch);
  if (wf_is_linalg_kernel(step->kernel)) return add_solver_step(device, executable, step);
  segment call = {0};
  wf_status status = wf_blas_prepare(device, step, &call.matmul);
  if (status == WF_OK) status = wf_dnn_prepare(&device->dnn, step, &call.dnn);
  if (status != WF_OK) return status;
  library_step lowered = {0};
  if (call.matmul || call.dnn) {
    status = call.matmul ? lower_for_blas(&device->target, call.matmul, scratch, &lowered)
                         : lower_for_dnn(&device->target, call.dnn, scratch, &lowered);
    return add_library_step(device, executable, step, call, &lowered, status);
  }
  wf_gpu_lowering lowering;
  status = wf_gpu_lower(&device->target, step, scratch, &lowering);
  if (status == WF_OK)
    status = prepare_inner_matmul(device, &executable->arena, &lowering.matmul, &call);
  if (status != WF_OK) return status;
  if (call.matmul) {
    lower_around(&lowering, call.matmul, &lowered);
    return add_library_step(device, executable, step, call, &lowered, WF_OK);
  }
  return add_commands(
      device, executable, &lowering, step,
      wf_workspace_take(&executable->workspace, executable->step_count, lowering.workspace_bytes));
}

static wf_status add_fault_report(wf_cuda_device *device, wf_cuda_executable *executable) {
  static const wf_gpu_slot slots[] = {{.kind = WF_SLOT_FAULT, .written = true},
                                      {.kind = WF_SLOT_FIXED}};
  const wf_gpu_launch launch = {.name = "report_fault",
                                .source = report_fault_source,
                                .source_length = sizeof report_fault_source - 1,
                                .groups = {1, 1, 1},
                                .group_size = 1,
                                .slot_count = WF_COUNT_OF(slots),
                                .slots = slots};
  const wf_step *last = &executable->steps[executable->step_count - 1];
  wf_status status = add_command(device, executable, &launch, last, (wf_workspace_part){0});
  if (status != WF_OK) return status;
  const wf_command *report = &executable->commands.items[executable->commands.count - 1];
  executable->ticket_slot = (wf_gpu_slot *)&report->launch.slots[1];  // the arena's copy
  return WF_OK;
}

static wf_status lower(wf_cuda_device *device, wf_cuda_executable *executable, const wf_step *steps,
                       size_t step_count) {
  wf_status status = add_segment(executable, (segment){0});
  executable->steps = steps;
  for (; executable->step_count < step_count && status == WF_OK; executable->step_count++) {
    wf_arena scratch = {0};
    status = add_step(device, executable, &steps[executable->step_count], &scratch);
    wf_arena_free(&scratch);
  }
  if (status == WF_OK && executable->raises_fault) status = add_fault_report(device, executable);
  if (executable->commands.count > MAX_REPLAYED_COMMANDS) {
    for (size_t i = 0; i < executable->segments.count; i++) {
      executable->segments.items[i].replay.mode = WF_REPLAY_DIRECT;
    }
  }
  return status;
}

wf_status wf_cuda_prepare(wf_cuda_device *device, const wf_step *steps, size_t step_count,
                          wf_cuda_executable **executable, wf_workspace_needs *needs) {
  wf_cuda_executable *made = calloc(1, sizeof *made);
  if (!made) return out_of_memory();
  made->workspace.needs = needs;
  wf_status status = lower(device, made, steps, step_count);
  if (status == WF_OK) status = wf_kernel_cache_build(&device->compiler.cache);
  if (status != WF_OK) {
    wf_cuda_discard(made);
    return status;
  }
  *executable = made;
  return WF_OK;
}

// Queues nothing in the usual case, where the record is zero and should be.
static unsigned set_fault(wf_cuda_device *device, uint32_t mask) {
  unsigned result = 0;
  if (!device->fault_is_zero) {
    result = wf_cu.fill_words(device->fault, 0, sizeof(wf_fault) / sizeof mask, device->queue);
  }
  if (!result && mask) result = wf_cu.fill_words(device->fault, mask, 1, device->queue);
  device->fault_is_zero = false;
  return result;
}

// Leaves the commands as they are, since a graph is patched only where they change.
static wf_status launch_timed(wf_cuda_device *device, const wf_step *steps,
                              const wf_command *commands, size_t count, const wf_run *run,
                              wf_cuda_timer *timer, bool *queued) {
  for (const wf_command *command = commands; command < commands + count; command++) {
    uint64_t words[WF_GPU_MAX_SLOTS];
    wf_command_fill(command, run, device->fault, words);
    wf_cuda_timer_reach(timer, (size_t)(command->step - steps), device->queue);
    unsigned result = wf_launch_command(command, words, device->queue);
    if (result) return wf_cuda_check(result, "launch a kernel");
    *queued = true;
  }
  return WF_OK;
}

static wf_status run_matmul(wf_cuda_device *device, const segment *part, const wf_run *run,
                            bool *queued) {
  if (!part->inner) return wf_blas_run(device, part->matmul, run, queued);
  void *places[WF_COUNT_OF(part->inner->offsets)];
  for (size_t i = 0; i < WF_COUNT_OF(places); i++) {
    places[i] = (char *)run->workspace + part->inner->offsets[i];
  }
  return wf_blas_run(device, part->matmul, &(wf_run){.addresses = places, .workspace = places[3]},
                     queued);
}

static wf_status run_segment(wf_cuda_device *device, wf_cuda_executable *executable, segment *part,
                             const wf_run *run, wf_cuda_timer *timer, bool *queued) {
  if (timer) wf_cuda_timer_reach(timer, part->step, device->queue);
  wf_run call = wf_run_of_step(run, &executable->steps[part->step]);
  if (part->workspace_offset) call.workspace = (char *)call.workspace + part->workspace_offset;
  wf_status status = part->matmul ? run_matmul(device, part, &call, queued) : WF_OK;
  if (part->dnn) {
    status = wf_dnn_run(&device->dnn, part->dnn, &call);
    *queued = true;  // even a call that fails may have queued its first kernels
  }
  if (part->solver) status = wf_solver_run(part->solver, &call);
  if (part->collective) {
    const wf_command *closing = &executable->commands.items[part->first_command];
    status = wf_nccl_run(device, part->collective, &call, (wf_gpu_slot *)closing->launch.slots);
    *queued = true;
  }
  if (status != WF_OK || part->command_count == 0) return status;
  wf_command *commands = executable->commands.items + part->first_command;
  if (timer)
    return launch_timed(device, executable->steps, commands, part->command_count, run, timer,
                        queued);
  for (size_t i = 0; i < part->command_count; i++)
    wf_command_bind(&commands[i], run, device->fault);
  return wf_cuda_check(
      wf_replay_run(&part->replay, commands, part->command_count, device->queue, queued),
      "launch a kernel");
}

wf_status wf_cuda_launch(const wf_context *context, wf_cuda_executable *executable,
                         const wf_run *run, wf_ticket *ticket) {
  wf_cuda_device *device = context->state;
  ticket->timer = wf_cuda_timer_new(context, executable->steps, executable->step_count);
  ticket->fault = (wf_fault){.mask = run->initial_faults};
  if (executable->ticket_slot) executable->ticket_slot->value = (intptr_t)&ticket->fault;
  wf_status status = WF_OK;
  if (executable->reads_fault) {
    status = wf_cuda_check(set_fault(device, run->initial_faults), "reset the fault record");
  }
  bool queued = false;
  for (size_t i = 0; i < executable->segments.count && status == WF_OK; i++) {
    status = run_segment(device, executable, &executable->segments.items[i], run, ticket->timer,
                         &queued);
  }
  if (ticket->timer) wf_cuda_timer_reach(ticket->timer, executable->step_count, device->queue);
  if (status == WF_OK) {
    status = wf_cuda_check(wf_cu.event_record(ticket->ended, device->queue), "record an event");
  }
  if (status == WF_OK && executable->reads_fault) {
    device->fault_is_zero = executable->raises_fault || run->initial_faults == 0;
  }
  if (status == WF_OK || !queued) return status;
  // The ticket is about to be reused, and a memory error would promise that nothing ran.
  wf_cu.stream_wait(device->queue);
  return wf_fail(WF_DEVICE_ERROR, "%s", wf_last_error());
}

void wf_cuda_discard(wf_cuda_executable *executable) {
  for (size_t i = 0; i < executable->segments.count; i++) {
    free_call(&executable->segments.items[i]);
    wf_replay_reset(&executable->segments.items[i].replay);
  }
  free(executable->segments.items);
  free(executable->commands.items);
  wf_arena_free(&executable->arena);
  free(executable);
}
