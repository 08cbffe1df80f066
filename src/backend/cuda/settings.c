// The environment's variables, and their defaults.
#include "backend/cuda/settings.h"

#include <stdlib.h>
#include <string.h>

static wf_cuda_use read_use(const char *name, wf_cuda_use unset) {
  const char *value = getenv(name);
  if (!value || !*value) return unset;
  if (strcmp(value, "all") == 0) return WF_USE_ALWAYS;
  return strcmp(value, "0") == 0 ? WF_USE_NEVER : WF_USE_WHERE_FASTER;
}

wf_cuda_use wf_cuda_use_of_cudnn(void) { return read_use("WEFT_CUDNN", WF_USE_WHERE_FASTER); }

wf_cuda_use wf_cuda_use_of_decoded_weights(void) {
  return read_use("WEFT_CUDA_DEQUANTIZE", WF_USE_WHERE_FASTER);
}

bool wf_cuda_allows_tf32(void) { return read_use("WEFT_TF32", WF_USE_NEVER) != WF_USE_NEVER; }

bool wf_cuda_explains(void) { return read_use("WEFT_EXPLAIN", WF_USE_NEVER) != WF_USE_NEVER; }
