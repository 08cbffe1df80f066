// Linear algebra, through cuSOLVER and cuBLAS.
//
// A step is a kernel of ours, the libraries' calls, and perhaps another kernel. The calls may wait
// for the GPU or allocate, so they stand between a plan's graphs as cuBLASLt's do.
#pragma once

#include "backend/cuda/device.h"
#include "core/kernels/linalg.h"

typedef struct wf_solver_call wf_solver_call;

typedef struct wf_solver_lowering {
  const wf_solver_call *call;  // NULL if the step is empty
  wf_gpu_launch begin, end;    // `end` has no source if it is not needed
  size_t workspace_bytes;      // from the start of the workspace
} wf_solver_lowering;

// solver_begin.cu and solver_end.cu.
extern const char wf_solver_begin_source[], wf_solver_end_source[];

// Loads cuSOLVER. If it is absent, the message says what to install.
wf_status wf_solver_find_library(void);

// Whether a kernel of core/kernels/linalg.h should run on the GPU; never without cuSOLVER.
bool wf_solver_has_kernel(const wf_request *request);

// The call and the launches' slots live in `arena`.
wf_status wf_solver_lower(wf_cuda_device *device, const wf_step *step, wf_arena *arena,
                          wf_solver_lowering *lowering);

wf_status wf_solver_run(const wf_solver_call *call, const wf_run *run);
