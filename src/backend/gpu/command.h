// One launch of a generated kernel, with the arguments of its latest run.
#pragma once

#include "backend/gpu/gpu.h"
#include "core/kernel_cache.h"

// The bytes from `low` up to `high`, counted from the address in a slot.
typedef struct wf_access {
  int slot;
  bool written;
  int64_t low, high;
} wf_access;

typedef struct wf_command {
  wf_gpu_launch launch;  // without its source
  const wf_cached_kernel *kernel;
  const wf_step *step;  // the plan's that it belongs to
  uint64_t *words;      // one for each slot
  int access_count;
  wf_access *accesses;  // all the memory that it may touch

  // How `words` differs from the run before: at all, and in an address that it accesses.
  bool changed, moved;
} wf_command;

// The part of its workspace that a step is given.
typedef struct wf_workspace_part {
  int64_t offset;
  size_t bytes;
} wf_workspace_part;

// Steps take the shared workspace in turn, as a ring, so that sharing it does not order them.
// Starts with only `needs` set.
typedef struct wf_workspace {
  wf_workspace_needs *needs;
  size_t cursor;
} wf_workspace;

// Once for each step, which is named by its place in the plan.
wf_workspace_part wf_workspace_take(wf_workspace *workspace, size_t step, size_t bytes);

// Copies a launch of `step` into `arena`, with no kernel yet. False if memory ran out.
bool wf_command_init(wf_command *command, const wf_gpu_launch *launch, const wf_step *step,
                     wf_workspace_part workspace, wf_arena *arena);

// The words that a run gives it.
void wf_command_fill(const wf_command *command, const wf_run *run, uint64_t fault_address,
                     uint64_t *words);

// Sets the words for a run, and notes what changed.
void wf_command_bind(wf_command *command, const wf_run *run, uint64_t fault_address);

// Whether, as they were last bound, one writes bytes that the other touches.
bool wf_commands_conflict(const wf_command *first, const wf_command *second);
