// Collectives through NCCL, on a GPU's one queue.
#pragma once

#include "backend/cuda/device.h"
#include "core/kernels/collective.h"

typedef struct wf_nccl_id {
  char bytes[128];
} wf_nccl_id;

enum { WF_NCCL_WORKSPACE_BYTES = 4 };

// The rest needs this to have succeeded.
wf_status wf_nccl_load(void);

// What tells a GPU from all others.
wf_status wf_gpu_uuid(const wf_context *gpu, wf_cu_uuid *uuid);

// One member makes an id, with which each then joins. That sets `group->nccl`.
wf_status wf_nccl_make_id(wf_nccl_id *id);
wf_status wf_nccl_join(wf_process_group *group, const wf_context *gpu, const wf_nccl_id *id);

// The launch that must follow a collective step, in memory from `arena`; no slots if that runs out.
wf_gpu_launch wf_nccl_closing_launch(const wf_step *step, wf_arena *arena);

// Queues the step, and sets the `slots` of that launch for this run.
wf_status wf_nccl_run(wf_cuda_device *device, const wf_step *step, const wf_run *run,
                      wf_gpu_slot *slots);
