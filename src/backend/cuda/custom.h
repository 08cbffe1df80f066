// Users' own kernels on CUDA.
#pragma once

#include "backend/gpu/gpu.h"
#include "core/kernels/custom.h"

// One launch may fill or copy each buffer, and the last is the kernel's own.
typedef struct wf_custom_lowering {
  int launch_count;
  wf_gpu_launch launches[WF_MAX_KERNEL_INPUTS + WF_MAX_KERNEL_OUTPUTS + 1];
  size_t workspace_bytes;
} wf_custom_lowering;

// A callback has no source, and falls back to the CPU.
static inline bool wf_cuda_has_custom(const wf_request *request) {
  return ((const wf_custom_attributes *)request->attributes)->code->cuda.text != NULL;
}

// Sources and slots live in `arena`.
wf_status wf_cuda_lower_custom(const wf_step *step, wf_arena *arena, wf_custom_lowering *lowering);

// Compiles a kernel, which needs no GPU, and keeps nothing.
wf_status wf_cuda_check_custom(const wf_custom_code *code);
