// A stand-in for libcuda.so.1 that has one H100, keeps its memory on the host, and runs no kernel.
// With it, a machine without a GPU can follow all that the host does for one.
#include "null_driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/api.h"

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { INVALID_VALUE = 1 };

#define DOES_NOTHING(name) \
  unsigned name(void) { return 0; }
#define GIVES(name, type, value)            \
  unsigned name(__typeof__(type) *result) { \
    *result = (value);                      \
    return 0;                               \
  }

static char anything;

DOES_NOTHING(cuInit)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuMemsetD32Async)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuEventSynchronize)
DOES_NOTHING(cuModuleUnload)
DOES_NOTHING(cuGraphDestroy)
DOES_NOTHING(cuGraphExecDestroy)
DOES_NOTHING(cuGraphExecKernelNodeSetParams_v2)
DOES_NOTHING(cuGraphLaunch)
DOES_NOTHING(cuGetErrorString)
GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceGetUuid_v2, wf_cu_uuid, (wf_cu_uuid){"a null GPU"})
GIVES(cuDeviceTotalMem_v2, size_t, (size_t)80 << 30)
GIVES(cuDevicePrimaryCtxRetain, void *, &anything)
GIVES(cuStreamCreate, void *, &anything)
GIVES(cuModuleLoadData, void *, &anything)
GIVES(cuModuleGetFunction, void *, &anything)
GIVES(cuGraphCreate, void *, &anything)
GIVES(cuGraphAddKernelNode_v2, void *, &anything)
GIVES(cuGraphInstantiateWithFlags, void *, &anything)

// These are for cuDNN.
DOES_NOTHING(cuLibraryUnload)
DOES_NOTHING(cuGetErrorName)
DOES_NOTHING(cuCtxGetCurrent)
DOES_NOTHING(cuCtxGetLimit)
DOES_NOTHING(cuCtxPopCurrent)
DOES_NOTHING(cuCtxPushCurrent)
DOES_NOTHING(cuStreamGetCtx)
DOES_NOTHING(cuLinkCreate)
DOES_NOTHING(cuLinkAddData)
DOES_NOTHING(cuLinkComplete)
DOES_NOTHING(cuLinkDestroy)
DOES_NOTHING(cuLaunchCooperativeKernel)
DOES_NOTHING(cuLibraryLoadFromFile)
DOES_NOTHING(cuKernelSetAttribute)
DOES_NOTHING(cuKernelGetAttribute)
DOES_NOTHING(cuOccupancyMaxPotentialClusterSize)
DOES_NOTHING(cuLaunchKernelEx)
GIVES(cuLibraryLoadData, void *, &anything)
GIVES(cuLibraryGetKernel, void *, &anything)

// NVRTC asks for this, and without it keeps no cache of its own.
unsigned cuGetExportTable(void) { return INVALID_VALUE; }

int null_driver_launches;
unsigned null_driver_groups;

unsigned cuDeviceGetName(char *name, int size) {
  snprintf(name, (size_t)size, "a null GPU");
  return 0;
}

unsigned cuDeviceGetAttribute(int *value, unsigned attribute) {
  *value = attribute == WF_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT       ? 132
           : attribute == WF_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
                                                                          : 0;
  return 0;
}

unsigned cuMemAlloc_v2(void **memory, size_t bytes) {
  return posix_memalign(memory, 256, bytes) ? WF_CUDA_ERROR_OUT_OF_MEMORY : 0;
}

unsigned cuMemFree_v2(void *memory) {
  free(memory);
  return 0;
}

unsigned cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
  return 0;
}

unsigned cuMemAllocHost_v2(void **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
unsigned cuMemFreeHost(void *memory) { return cuMemFree_v2(memory); }
unsigned cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes) {
  return cuMemcpyHtoDAsync_v2(to, from, bytes);
}

// Each launch takes a millisecond, and an event is the time at which it was recorded.
unsigned cuLaunchKernel(void *function, unsigned groups) {
  null_driver_launches++;
  null_driver_groups = groups;
  return function && groups ? 0 : INVALID_VALUE;
}

unsigned cuEventCreate(float **event) { return cuMemAlloc_v2((void **)event, sizeof **event); }
unsigned cuEventDestroy_v2(float *event) { return cuMemFree_v2(event); }

unsigned cuEventRecord(float *event) {
  *event = (float)null_driver_launches;
  return 0;
}

unsigned cuEventElapsedTime(float *milliseconds, const float *start, const float *end) {
  *milliseconds = *end - *start;
  return 0;
}
// NOLINTEND(readability-identifier-naming)
