// The Vulkan back end of a build that lacked Vulkan's headers or glslang: it has no devices.
#include "backend/vulkan/choice.h"
#include "core/backend.h"

bool wf_vulkan_has_gpu(void) { return false; }

static wf_status count_devices(int *count) {
  *count = 0;
  return wf_fail(WF_DEVICE_ERROR,
                 "[vulkan] Weft was built without Vulkan: install libvulkan-dev, glslang-dev and "
                 "spirv-tools, and build it again");
}

const wf_backend wf_vulkan_backend = {.name = "vulkan", .count_devices = count_devices};
