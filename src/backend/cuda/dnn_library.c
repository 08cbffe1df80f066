// Finds cuDNN once, and wraps the calls that make and read its descriptors.
#include "backend/cuda/dnn_library.h"

#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/driver.h"
#include "core/once.h"

// Earlier versions of cuDNN 9 want other graphs for attention.
enum { MINOR_VERSION = 1, OLDEST_MINOR = 11 };

wf_dnn_functions wf_cudnn;

// Builds for CUDA 12 and 13 have the same name. Each opens its own CUDA's libraries by name, and
// aborts the process if it cannot, which it always can once they are loaded.
static wf_status load_companions(void) {
  static const char *const stems[] = {"cublasLt", "nvrtc"};
  int major = (int)(wf_cudnn.cuda_version() / 1000);
  if (major > wf_cuda_newest_major()) {
    return wf_fail(WF_DEVICE_ERROR, "this cuDNN is built for CUDA %d: install the one for CUDA %d",
                   major, wf_cuda_newest_major());
  }
  for (size_t i = 0; i < WF_COUNT_OF(stems); i++) {
    char file[64];
    snprintf(file, sizeof file, "lib%s.so.%d", stems[i], major);
    if (wf_cuda_load_toolkit_file(file) == WF_OK) continue;
    return wf_fail(WF_DEVICE_ERROR,
                   "this cuDNN is built for CUDA %d, whose %s is not found: install that, or the "
                   "cuDNN for the CUDA that is installed",
                   major, file);
  }
  return WF_OK;
}

static wf_status load(void) {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(wf_dnn_functions, member)},
  static const wf_symbol symbols[] = {
      {"cudnnGetLastErrorString", offsetof(wf_dnn_functions, last_error)},
      {"cudnnGetCudartVersion", offsetof(wf_dnn_functions, cuda_version)},
      WF_DNN_FUNCTIONS(SYMBOL)};
#undef SYMBOL
  const wf_library library = {.title = "cuDNN",
                              .remedy = "install cuDNN 9, and put its folder on the library path",
                              .files = (const char *const[]){"libcudnn.so.9", NULL},
                              .symbols = symbols,
                              .symbol_count = WF_COUNT_OF(symbols)};
  wf_status status = wf_cuda_search_toolkit(library, &wf_cudnn);
  if (status != WF_OK) return status;
  int minor = 0;
  if (wf_cudnn.property(MINOR_VERSION, &minor) == 0 && minor >= OLDEST_MINOR)
    return load_companions();
  return wf_fail(WF_DEVICE_ERROR, "cuDNN 9.%d is too old: install 9.%d or later", minor,
                 OLDEST_MINOR);
}

wf_status wf_dnn_find_library(void) {
  static wf_once once = WF_ONCE_INIT;
  return wf_run_once(&once, load);
}

bool wf_dnn_check(wf_dnn_pool *pool, unsigned result, const char *action) {
  if (result && !pool->failure[0]) {
    char cause[384] = "";
    wf_cudnn.last_error(cause, sizeof cause);
    snprintf(pool->failure, sizeof pool->failure, "cuDNN cannot %s (status %u): %s", action, result,
             cause);
  }
  return !pool->failure[0];
}

void *wf_dnn_blank(wf_dnn_pool *pool, unsigned kind) {
  if (pool->failure[0]) return NULL;
  void *descriptor = NULL;
  unsigned result = WF_RESERVE(&pool->descriptors, pool->descriptors.count + 1)
                        ? wf_cudnn.descriptor_create(kind, &descriptor)
                        : WF_CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
  if (!wf_dnn_check(pool, result, "make a descriptor")) return NULL;
  return pool->descriptors.items[pool->descriptors.count++] = descriptor;
}

void *wf_dnn_describe(wf_dnn_pool *pool, unsigned kind, const wf_dnn_attribute *attributes,
                      size_t count) {
  void *descriptor = wf_dnn_blank(pool, kind);
  if (!descriptor) return NULL;
  unsigned result = 0;
  for (const wf_dnn_attribute *next = attributes; next < attributes + count && !result; next++) {
    if (next->count)
      result = wf_cudnn.set(descriptor, next->name, next->type, next->count, next->values);
  }
  if (!result) result = wf_cudnn.finalize(descriptor);
  if (!result) return descriptor;
  char action[48];
  snprintf(action, sizeof action, "take a descriptor of type %u", kind);
  wf_dnn_check(pool, result, action);
  return NULL;
}

int64_t wf_dnn_get(wf_dnn_pool *pool, void *descriptor, unsigned name, unsigned type, int64_t most,
                   void *values) {
  int64_t count = 0;
  if (pool->failure[0]) return 0;
  unsigned result = wf_cudnn.get(descriptor, name, type, most, &count, values);
  return wf_dnn_check(pool, result, "give an attribute") ? wf_min64(count, most) : 0;
}

void wf_dnn_pool_free(wf_dnn_pool *pool) {
  while (pool->descriptors.count) {
    wf_cudnn.descriptor_destroy(pool->descriptors.items[--pool->descriptors.count]);
  }
  free((void *)pool->descriptors.items);
  pool->descriptors.items = NULL;
  pool->descriptors.capacity = 0;
}
