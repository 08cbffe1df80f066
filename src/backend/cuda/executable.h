// A plan made ready for one GPU. The caller has made the GPU's context current.
#pragma once

#include "backend/cuda/device.h"

typedef struct wf_cuda_executable wf_cuda_executable;

// Lowers the steps and builds the kernels that are missing.
wf_status wf_cuda_prepare(wf_cuda_device *device, const wf_step *steps, size_t step_count,
                          wf_cuda_executable **executable, wf_workspace_needs *needs);

// Queues a run that reports to `ticket`.
wf_status wf_cuda_launch(const wf_context *context, wf_cuda_executable *executable,
                         const wf_run *run, wf_ticket *ticket);

void wf_cuda_discard(wf_cuda_executable *executable);
