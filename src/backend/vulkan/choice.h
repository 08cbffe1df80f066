// What the runtime asks when it chooses the default device. It needs none of Vulkan's headers.
#pragma once

#include <stdbool.h>

// Whether the first Vulkan device is a real GPU. Where the system shows no GPU to this user, that
// is known without loading any driver. It may replace the thread's latest failure.
bool wf_vulkan_has_gpu(void);
