// A plan as command buffers that are recorded once. Kernels take every address and scalar from
// their batch's memory, so a run writes the words that have changed, and submits.
#pragma once

#include "backend/vulkan/device.h"

typedef struct wf_vulkan_executable wf_vulkan_executable;

wf_status wf_vulkan_prepare(wf_vulkan_device *device, const wf_step *steps, size_t step_count,
                            wf_vulkan_executable **executable, wf_workspace_needs *needs);

// Queued runs need nothing of it.
void wf_vulkan_discard(wf_vulkan_device *device, wf_vulkan_executable *executable);

// Queues a run in a batch of its own, so that several can be in flight.
wf_status wf_vulkan_launch(const wf_context *context, wf_vulkan_executable *executable,
                           const wf_run *run, wf_vulkan_batch **batch);

// Waits for a run, gives its outcome, and releases its batch.
wf_status wf_vulkan_finish(wf_vulkan_device *device, wf_vulkan_batch *batch, wf_fault *fault);
