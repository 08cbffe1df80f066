// Runs a user's kernel: compiled source, with its groups spread over the pool, or a callback.
#include <string.h>

#include "backend/cpu/custom/compiler.h"
#include "backend/cpu/custom/stacks.h"
#include "backend/cpu/kernel.h"
#include "base/pool.h"
#include "base/util.h"

// What a thread costs is unknown, so even a small grid is shared, in enough parts to even out.
enum { TASKS_PER_THREAD = 8 };

typedef struct custom {
  const wf_custom_attributes *attributes;
  wf_custom_binding binding;
  wf_custom_entry entry;
  int64_t group_count, groups_per_task;
  int stack_count;
} custom;

typedef struct shared_work {
  const custom *kernel;
  uint64_t words[WF_CUSTOM_MAX_WORDS];
} shared_work;

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  custom *kernel = WF_ARENA_NEW(arena, custom, 1);
  if (!kernel) return wf_cpu_out_of_memory();
  const wf_custom_attributes *launch = kernel->attributes = step->attributes;
  wf_custom_bind(step, &kernel->binding);
  *prepared = (wf_prepared){kernel, kernel->binding.workspace_bytes};
  if (launch->code->callback) return WF_OK;
  kernel->group_count = 1;
  kernel->stack_count = launch->code->synchronizes;
  for (int axis = 0; axis < 3; axis++) {
    kernel->group_count *= wf_ceil_div(launch->grid[axis], launch->group[axis]);
    kernel->stack_count *= (int)wf_min64(launch->grid[axis], launch->group[axis]);
  }
  kernel->groups_per_task =
      wf_ceil_div(kernel->group_count, (int64_t)wf_thread_count() * TASKS_PER_THREAD);
  wf_status status = wf_cpu_compile_custom(launch->code, &kernel->entry);
  return status ? status : wf_reserve_stacks(kernel->stack_count);
}

// Doubles what is filled, up to a block that stays in the cache.
static void fill(char *memory, size_t bytes, const uint64_t *element, size_t element_size) {
  memcpy(memory, element, element_size);
  for (size_t done = element_size, part; done < bytes; done += part) {
    part = (size_t)wf_min64(wf_min64((int64_t)done, 16384), (int64_t)(bytes - done));
    memcpy(memory + done, memory, part);
  }
}

// Gives a buffer's address, once it holds what it starts as.
static void *set_up(const wf_custom_buffer *buffer, const wf_launch *launch) {
  char *memory = buffer->staged < 0 ? wf_address_of(launch, buffer->operand)
                                    : (char *)launch->run->workspace + buffer->staged;
  size_t bytes = (size_t)buffer->bytes;
  if (bytes && buffer->copy_of) memcpy(memory, wf_address_of(launch, buffer->copy_of), bytes);
  if (bytes && buffer->fill)
    fill(memory, bytes, buffer->fill, wf_dtype_size(buffer->operand->dtype));
  return memory;
}

static void call_back(const custom *kernel, const wf_launch *launch) {
  const wf_custom_code *code = kernel->attributes->code;
  wf_kernel_array arrays[WF_COUNT_OF(kernel->binding.buffers)];
  for (int i = 0; i < kernel->binding.count; i++) {
    const wf_custom_buffer *buffer = &kernel->binding.buffers[i];
    const wf_operand *operand = buffer->operand;
    arrays[i] = (wf_kernel_array){set_up(buffer, launch),
                                  operand->dtype,
                                  buffer->bytes / (int64_t)wf_dtype_size(operand->dtype),
                                  {operand->shape, (size_t)operand->ndim},
                                  {operand->strides, (size_t)operand->ndim}};
  }
  code->callback(&(wf_kernel_work){sizeof(wf_kernel_work), arrays, arrays + code->input_count,
                                   (size_t)code->input_count, (size_t)code->output_count,
                                   code->arguments, kernel->attributes->context});
}

static void run_groups(void *context, int64_t task, int thread) {
  (void)thread;
  const shared_work *work = context;
  const custom *kernel = work->kernel;
  int64_t first = task * kernel->groups_per_task;
  int64_t end = wf_min64(first + kernel->groups_per_task, kernel->group_count);
  void *stacks[WF_MAX_THREADGROUP_SIZE];
  if (kernel->stack_count) wf_take_stacks(stacks, kernel->stack_count);
  kernel->entry(work->words, (uint64_t)first, (uint64_t)end, stacks);
  if (kernel->stack_count) wf_return_stacks(stacks, kernel->stack_count);
}

static void run(const void *state, const wf_launch *launch) {
  const custom *kernel = state;
  if (!kernel->entry) {
    call_back(kernel, launch);
    return;
  }
  shared_work work;
  work.kernel = kernel;
  memcpy(work.words, kernel->binding.words,
         (size_t)kernel->attributes->code->word_count * sizeof(uint64_t));
  for (int i = 0; i < kernel->binding.count; i++) {
    work.words[WF_CUSTOM_FIRST_ADDRESS + i] =
        (uintptr_t)set_up(&kernel->binding.buffers[i], launch);
  }
  wf_parallel_for(wf_ceil_div(kernel->group_count, kernel->groups_per_task), run_groups, &work);
}

const wf_cpu_kernel wf_custom_cpu_kernel = {.prepare = prepare, .run = run};
