// The CPU back end: provides memory, and runs a plan's kernels in order.
#include "backend/cpu/backend.h"

#include "core/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cpu/instruction_set.h"
#include "base/pool.h"
#include "base/processors.h"
#include "base/util.h"
#include "core/kernels/linalg.h"
#include "core/profile.h"

extern const wf_cpu_kernel wf_custom_cpu_kernel, wf_collective_kernel;

static wf_status read_settings(const wf_instruction_set **chosen) {
  if (wf_requested_threads() >= 0) return wf_choose_instruction_set(chosen);
  return wf_fail(WF_DEVICE_ERROR, "[cpu] WEFT_THREADS is \"%s\"; it must be a number from 1 to %d",
                 getenv("WEFT_THREADS"), WF_MAX_THREADS);
}

const char *wf_cpu_instruction_set(const wf_context *context) {
  return ((const wf_instruction_set *)context->state)->name;
}

static wf_status count_devices(int *count) {
  const wf_instruction_set *chosen;
  wf_status status = read_settings(&chosen);
  *count = status == WF_OK;
  return status;
}

static wf_status open_device(wf_context *context) {
  const wf_instruction_set *chosen = NULL;
  wf_status status = read_settings(&chosen);
  if (status != WF_OK) return status;
  int threads = wf_thread_count();
  context->state = (void *)chosen;
  context->memory_size = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  snprintf(context->description, sizeof context->description, "CPU (%s, %d thread%s)", chosen->name,
           threads, threads == 1 ? "" : "s");
  return WF_OK;
}

enum { HUGE_PAGE = 2 << 20 };

static wf_status allocate(wf_context *context, size_t bytes, void **memory) {
  (void)context;
  size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : 256;
  *memory = NULL;
  if (bytes <= PTRDIFF_MAX - HUGE_PAGE) {
    int64_t padded = wf_round_up(wf_max64((int64_t)bytes, 1), (int64_t)alignment);
    *memory = aligned_alloc(alignment, (size_t)padded);
  }
  if (!*memory) return wf_fail(WF_MEMORY_ERROR, "[cpu] out of memory for %zu bytes", bytes);
#ifdef MADV_HUGEPAGE
  // Huge pages spare page faults and TLB misses. The padding gets none, so it is never resident.
  if (bytes >= HUGE_PAGE) madvise(*memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
  return WF_OK;
}

static void deallocate(wf_context *context, void *memory, size_t bytes) {
  (void)context;
  (void)bytes;
  free(memory);
}

static const wf_cpu_kernel *find_kernel(const wf_context *context, wf_kernel_id id) {
  if (wf_is_linalg_kernel(id)) return &wf_linalg_kernel;
  if (id == WF_KERNEL_CUSTOM) return &wf_custom_cpu_kernel;
  if (id == WF_KERNEL_COLLECTIVE) return &wf_collective_kernel;
  return ((const wf_instruction_set *)context->state)->kernels[id];
}

static const wf_cpu_kernel *kernel_for(const wf_context *context, const wf_step *step) {
  const wf_instruction_set *set = context->state;
  bool may_differ = step->kernel == WF_KERNEL_MATMUL && set->matmul_for;
  const wf_cpu_kernel *special = may_differ ? set->matmul_for(step) : NULL;
  return special ? special : find_kernel(context, step->kernel);
}

static bool has_kernel(const wf_context *context, const wf_request *request) {
  return find_kernel(context, request->kernel) != NULL;
}

static bool takes_epilogue(const wf_context *context, const wf_request *request) {
  const wf_cpu_kernel *kernel = find_kernel(context, request->kernel);
  return kernel && kernel->takes_epilogue;
}

typedef struct command {
  void (*run)(const void *state, const wf_launch *launch);
  const void *state;
  const wf_step *step;
} command;

// A workspace that is smaller is likely to be in the cache, from the steps before.
enum { LEAST_OWN_BYTES = 2 << 20 };

typedef struct command_list {
  wf_arena arena;
  size_t count;
  command commands[];
} command_list;

static void discard(wf_context *context, void *executable) {
  (void)context;
  command_list *list = executable;
  wf_arena_free(&list->arena);
  free(list);
}

static wf_status prepare(wf_context *context, const wf_step *steps, size_t step_count,
                         void **executable, wf_workspace_needs *needs) {
  command_list *list = calloc(1, sizeof *list + step_count * sizeof(command));
  if (!list) return wf_cpu_out_of_memory();
  for (size_t i = 0; i < step_count; i++) {
    const wf_cpu_kernel *kernel = kernel_for(context, &steps[i]);
    wf_prepared prepared = {0};
    wf_status status =
        kernel ? kernel->prepare(&steps[i], &list->arena, &prepared)
               : wf_fail(WF_UNSUPPORTED_ERROR, "[%s] the CPU has no such kernel", steps[i].name);
    if (status != WF_OK) {
      discard(context, list);
      return status;
    }
    list->commands[list->count++] = (command){kernel->run, prepared.state, &steps[i]};
    size_t *need =
        prepared.workspace_bytes < LEAST_OWN_BYTES ? &needs->shared_bytes : &needs->own_bytes[i];
    if (*need < prepared.workspace_bytes) *need = prepared.workspace_bytes;
  }
  *executable = list;
  return WF_OK;
}

static wf_status launch(wf_context *context, void *executable, const wf_run *run, wf_fault *fault,
                        void **ticket) {
  (void)ticket;
  const command_list *list = executable;
  *fault = (wf_fault){.mask = run->initial_faults};
  for (size_t i = 0; i < list->count; i++) {
    const command *next = &list->commands[i];
    wf_run own = wf_run_of_step(run, next->step);
    int64_t start = wf_profile_begin();
    next->run(next->state, &(wf_launch){&own, fault, fault->mask != 0, NULL});
    if (start) wf_profile_end_step(start, context, next->step);
  }
  return WF_OK;
}

const wf_backend wf_cpu_backend = {
    .name = "cpu",
    .count_devices = count_devices,
    .open = open_device,
    .allocate = allocate,
    .deallocate = deallocate,
    .has_kernel = has_kernel,
    .takes_epilogue = takes_epilogue,
    .prepare = prepare,
    .discard = discard,
    .launch = launch,
};
