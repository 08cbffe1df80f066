// Turns the kernels' GLSL into pipelines.
#pragma once

#include "backend/vulkan/device.h"

// Loads and starts the module that holds glslang. Call it once.
wf_status wf_vulkan_find_compiler(void);

// Whether it knows GL_KHR_cooperative_matrix.
bool wf_vulkan_compiles_khr_matrices(void);

// An empty cache whose handles are the device's pipelines.
wf_kernel_cache wf_vulkan_kernel_cache(wf_vulkan_device *device);
