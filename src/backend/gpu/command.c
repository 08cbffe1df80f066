// Works out which memory a launch touches, and follows its arguments from run to run.
#include "backend/gpu/command.h"

#include <string.h>

#include "base/util.h"

// Widens an access to hold those of `operands` that start at `address`.
static void cover(wf_access *access, int64_t address, const wf_operand *operands, int count) {
  for (const wf_operand *operand = operands; count-- > 0; operand++) {
    if (operand->address != address) continue;
    int64_t first = 0, last = 0, size = (int64_t)wf_dtype_size(operand->dtype);
    for (int axis = 0; axis < operand->ndim; axis++) {
      int64_t reach = wf_max64(operand->shape[axis] - 1, 0) * operand->strides[axis];
      *(reach < 0 ? &first : &last) += reach;
    }
    access->low = wf_min64(access->low, first * size);
    access->high = wf_max64(access->high, (last + 1) * size);
  }
}

static void cover_program(wf_access *access, int64_t address, const wf_program *program) {
  if (!program) return;
  cover(access, address, program->loads, program->load_count);
  cover(access, address, program->stores, program->store_count);
}

static void cover_step(wf_access *access, int64_t address, const wf_step *step) {
  cover(access, address, step->inputs, step->input_count);
  if (step->kernel != WF_KERNEL_MAP && !step->epilogue) cover(access, address, &step->output, 1);
  cover(access, address, step->outputs, step->output_count);
  cover_program(access, address, step->program);
  cover_program(access, address, step->epilogue);
}

bool wf_command_init(wf_command *command, const wf_gpu_launch *launch, const wf_step *step,
                     wf_workspace_part workspace, wf_arena *arena) {
  size_t count = (size_t)launch->slot_count;
  wf_gpu_slot *slots = wf_arena_copy(arena, launch->slots, count * sizeof *slots);
  *command = (wf_command){.launch = *launch,
                          .step = step,
                          .words = WF_ARENA_NEW(arena, uint64_t, count),
                          .accesses = WF_ARENA_NEW(arena, wf_access, count)};
  if (!slots || !command->words || !command->accesses) return false;
  command->launch.source = NULL;
  command->launch.slots = slots;
  for (int i = 0; i < launch->slot_count; i++) {
    wf_access access = {.slot = i, .written = slots[i].written};
    switch (slots[i].kind) {
    case WF_SLOT_FIXED:
    case WF_SLOT_SCALAR: continue;
    case WF_SLOT_ADDRESS: cover_step(&access, slots[i].value, step); break;
    case WF_SLOT_FAULT: access.high = sizeof(wf_fault); break;
    case WF_SLOT_WORKSPACE:
      access.low = -slots[i].value;
      access.high = access.low + (int64_t)workspace.bytes;
      slots[i].value += workspace.offset;
      break;
    }
    command->accesses[command->access_count++] = access;
  }
  return true;
}

void wf_command_fill(const wf_command *command, const wf_run *run, uint64_t fault_address,
                     uint64_t *words) {
  wf_run own = wf_run_of_step(run, command->step);
  wf_gpu_fill_slots(&command->launch, &own, fault_address, words);
}

void wf_command_bind(wf_command *command, const wf_run *run, uint64_t fault_address) {
  uint64_t words[WF_GPU_MAX_SLOTS];
  size_t bytes = (size_t)command->launch.slot_count * sizeof *words;
  wf_command_fill(command, run, fault_address, words);
  command->changed = memcmp(words, command->words, bytes) != 0;
  command->moved = false;
  if (!command->changed) return;
  for (int i = 0; i < command->access_count; i++) {
    int slot = command->accesses[i].slot;
    command->moved |= words[slot] != command->words[slot];
  }
  memcpy(command->words, words, bytes);
}

static bool writes_into(const wf_command *writer, const wf_command *other) {
  for (int i = 0; i < writer->access_count; i++) {
    const wf_access *write = &writer->accesses[i];
    if (!write->written) continue;
    int64_t start = (int64_t)writer->words[write->slot];
    for (int j = 0; j < other->access_count; j++) {
      const wf_access *touch = &other->accesses[j];
      int64_t distance = (int64_t)other->words[touch->slot] - start;
      if (distance + touch->low < write->high && write->low < distance + touch->high) return true;
    }
  }
  return false;
}

bool wf_commands_conflict(const wf_command *first, const wf_command *second) {
  return writes_into(first, second) || writes_into(second, first);
}

wf_workspace_part wf_workspace_take(wf_workspace *workspace, size_t step, size_t bytes) {
  enum { RING_BYTES = 8 << 20 };
  bytes = (size_t)wf_round_up((int64_t)bytes, 256);
  if (bytes == 0) return (wf_workspace_part){0};
  wf_workspace_needs *needs = workspace->needs;
  if (bytes > RING_BYTES) return (wf_workspace_part){0, needs->own_bytes[step] = bytes};
  if (workspace->cursor + bytes > RING_BYTES) workspace->cursor = 0;
  wf_workspace_part part = {(int64_t)workspace->cursor, bytes};
  workspace->cursor += bytes;
  if (needs->shared_bytes < workspace->cursor) needs->shared_bytes = workspace->cursor;
  return part;
}
