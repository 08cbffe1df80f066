// Makes pipelines, and keeps on disk what the driver compiled for each.
//
// A kernel has a VkPipelineCache of its own, stored as an entry of core/disk_cache.h. Processes
// thus never merge or overwrite each other's work, and a driver never sees a damaged file.
#pragma once

#include "backend/vulkan/device.h"

// `compiler` names what made the SPIR-V from `source`. Several threads may call it at once.
VkResult wf_vulkan_create_pipeline(const wf_vulkan_device *device, const char *compiler,
                                   const char *source, const VkComputePipelineCreateInfo *info,
                                   VkPipeline *pipeline);
