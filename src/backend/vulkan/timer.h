// Times the steps of a run for the profiler, with a timestamp between each two.
#pragma once

#include "backend/vulkan/device.h"
#include "core/profile.h"

// Gives an empty batch a timer, unless nothing is being profiled or the device cannot provide one.
void wf_vulkan_start_timer(const wf_context *context, wf_vulkan_batch *batch, const wf_step *steps,
                           size_t count);

// Notes that all the work of the steps before `step` has been recorded, if the batch has a timer.
void wf_vulkan_reach_step(wf_vulkan_batch *batch, size_t step);

// Frees the batch's timer, if any, after giving the profiler its times if it `has_ended` well.
void wf_vulkan_end_timer(const wf_vulkan_device *device, wf_vulkan_batch *batch, bool has_ended);
