// WEFT_VULKAN_MASK, which makes a device offer less than it has: to test on one device what others
// need, or to keep away from a fault in a driver. It can also put plain arithmetic in the place of
// cooperative matrices.
#pragma once

#include "backend/vulkan/adapter.h"

// Applies a list such as "shaderBufferInt64Atomics,maxMemoryAllocationSize=1048576", or NULL.
wf_status wf_vulkan_apply_mask(wf_vulkan_adapter *adapter, const char *mask);
