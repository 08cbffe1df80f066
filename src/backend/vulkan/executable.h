// A plan as a list of dispatches, which are recorded afresh for each run.
#pragma once

#include "backend/vulkan/device.h"

typedef struct wf_vulkan_executable wf_vulkan_executable;

wf_status wf_vulkan_prepare(wf_vulkan_device *device, const wf_step *steps, size_t step_count,
                            wf_vulkan_executable **executable, size_t *workspace_bytes);

// Queued runs need nothing of it.
void wf_vulkan_discard(wf_vulkan_executable *executable);

// Queues a run. Once `*batch` has ended, its staging memory begins with the run's wf_fault.
wf_status wf_vulkan_launch(const wf_context *context, wf_vulkan_executable *executable,
                           const wf_run *run, wf_vulkan_batch **batch);
