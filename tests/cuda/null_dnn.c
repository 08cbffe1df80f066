// A stand-in for a libcudnn.so.9 that is built for CUDA 12, and can only say so.
#include "backend/cuda/dnn_api.h"

// NOLINTBEGIN(readability-identifier-naming): the names are the library's
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

size_t cudnnGetCudartVersion(void) { return 12090; }
void cudnnGetLastErrorString(void) {}

unsigned cudnnGetProperty(unsigned which, int *value) {
  *value = (const int[]){9, 19, 0}[which];
  return 0;
}

#define REFUSE(symbol) \
  unsigned symbol(void) { return WF_CUDNN_STATUS_NOT_SUPPORTED; }
REFUSE(cudnnCreate)
REFUSE(cudnnSetStream)
REFUSE(cudnnBackendCreateDescriptor)
REFUSE(cudnnBackendDestroyDescriptor)
REFUSE(cudnnBackendSetAttribute)
REFUSE(cudnnBackendGetAttribute)
REFUSE(cudnnBackendFinalize)
REFUSE(cudnnBackendExecute)
// NOLINTEND(readability-identifier-naming)
