// Loads cuDNN, and makes its descriptors from tables of attributes.
#pragma once

#include <weft/error.h>

#include "backend/cuda/dnn_api.h"
#include "base/util.h"
#include "base/vector.h"

typedef struct wf_dnn_functions {
  WF_DNN_FUNCTIONS(WF_FUNCTION_MEMBER)
  wf_dnn_last_error *last_error;
  wf_dnn_cuda_version *cuda_version;
} wf_dnn_functions;

// Set once wf_dnn_find_library has succeeded.
extern wf_dnn_functions wf_cudnn;

// Loads cuDNN, or says why it cannot.
wf_status wf_dnn_find_library(void);

// Descriptors that are destroyed together. It starts as {0}. After a failure it makes no more, so
// that one check covers many calls.
typedef struct wf_dnn_pool {
  WF_VECTOR(void *) descriptors;
  char failure[512];  // empty, or the first failure in cuDNN's own words
} wf_dnn_pool;

// One with a `count` of 0 is left out.
typedef struct wf_dnn_attribute {
  unsigned name, type;
  int64_t count;
  const void *values;
} wf_dnn_attribute;

// Notes a `result` that is a failure. Returns whether the pool has none.
bool wf_dnn_check(wf_dnn_pool *pool, unsigned result, const char *action);

// Both give NULL after a failure. The first is for cuDNN to fill; the second is finalised.
void *wf_dnn_blank(wf_dnn_pool *pool, unsigned kind);
void *wf_dnn_describe(wf_dnn_pool *pool, unsigned kind, const wf_dnn_attribute *attributes,
                      size_t count);

// Reads up to `most` values, and returns how many there were.
int64_t wf_dnn_get(wf_dnn_pool *pool, void *descriptor, unsigned name, unsigned type, int64_t most,
                   void *values);

void wf_dnn_pool_free(wf_dnn_pool *pool);

// Names go without their prefixes: WF_DNN_DESCRIBE(pool, MATMUL, WF_DNN_ONE(MATMUL_COMP_TYPE,
// ...)).
#define WF_DNN_DESCRIBE(pool, kind, ...)                                                         \
  wf_dnn_describe(pool, WF_CUDNN_BACKEND_##kind##_DESCRIPTOR, (wf_dnn_attribute[]){__VA_ARGS__}, \
                  WF_COUNT_OF(((wf_dnn_attribute[]){__VA_ARGS__})))
#define WF_DNN_MANY(name, type, count, values) \
  ((wf_dnn_attribute){WF_CUDNN_ATTR_##name, WF_CUDNN_TYPE_##type, count, values})
#define WF_DNN_ONE(name, type, value) WF_DNN_MANY(name, type, 1, value)

// An attribute that is another descriptor, and is left out if that is NULL.
#define WF_DNN_PART(name, descriptor) \
  WF_DNN_MANY(name, BACKEND_DESCRIPTOR, (descriptor) != NULL, (const void *)&(descriptor))
