// The parts of the CUDA driver, NVRTC and cuBLASLt that Weft calls, declared here so that building
// needs no toolkit. All are the same in CUDA 12 and 13. Where the toolkit is installed,
// tests/cuda/api_check.c holds them against its headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Each list of functions has rows X(member, symbol, parameters), and each function returns an
// unsigned code that is zero for success. Enums are passed as unsigned.
#define WF_FUNCTION_MEMBER(member, symbol, parameters) unsigned(*member) parameters;

// The driver.

typedef unsigned long long wf_cu_address;
typedef struct wf_cu_context *wf_cu_context;
typedef struct wf_cu_stream *wf_cu_stream;
typedef struct wf_cu_event *wf_cu_event;
typedef struct wf_cu_module *wf_cu_module;
typedef struct wf_cu_function *wf_cu_function;
typedef struct wf_cu_graph *wf_cu_graph;
typedef struct wf_cu_node *wf_cu_node;
typedef struct wf_cu_instance *wf_cu_instance;

typedef struct wf_cu_uuid {
  char bytes[16];
} wf_cu_uuid;

typedef struct wf_cu_kernel_node {
  wf_cu_function function;
  unsigned grid[3], block[3];
  unsigned shared_bytes;
  void **arguments;
  void **extra;
  void *library_kernel;
  wf_cu_context context;
} wf_cu_kernel_node;

// Rows X(name, value); the constant is WF_<name>.
#define WF_CUDA_CONSTANTS(X)                          \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                      \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                      \
  X(CUDA_ERROR_NO_DEVICE, 100)                        \
  X(CUDA_ERROR_NOT_READY, 600)                        \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)     \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_STREAM_NON_BLOCKING, 1)                        \
  X(CU_EVENT_DISABLE_TIMING, 2)                       \
  X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                     \
  X(CUDA_R_32F, 0)                                    \
  X(CUDA_R_64F, 1)                                    \
  X(CUDA_R_16F, 2)                                    \
  X(CUDA_R_16BF, 14)                                  \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3)                    \
  X(CUBLAS_OP_N, 0)                                   \
  X(CUBLAS_OP_T, 1)                                   \
  X(CUBLAS_COMPUTE_32F, 68)                           \
  X(CUBLAS_COMPUTE_64F, 70)                           \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                 \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)            \
  X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)   \
  X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                   \
  X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                   \
  X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                 \
  X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)             \
  X(CUBLASLT_EPILOGUE_BIAS, 4)                        \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)      \
  X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)    \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)    \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)    \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)    \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)    \
  X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

enum {
#define WF_CONSTANT(name, value) WF_##name = (value),
  WF_CUDA_CONSTANTS(WF_CONSTANT)
#undef WF_CONSTANT
};

#define WF_DRIVER_FUNCTIONS(X)                                                                     \
  X(init, cuInit, (unsigned))                                                                      \
  X(version, cuDriverGetVersion, (int *))                                                          \
  X(describe_error, cuGetErrorString, (unsigned, const char **))                                   \
  X(device_count, cuDeviceGetCount, (int *))                                                       \
  X(device_get, cuDeviceGet, (int *, int))                                                         \
  X(device_name, cuDeviceGetName, (char *, int, int))                                              \
  X(device_uuid, cuDeviceGetUuid_v2, (wf_cu_uuid *, int))                                          \
  X(device_memory, cuDeviceTotalMem_v2, (size_t *, int))                                           \
  X(device_attribute, cuDeviceGetAttribute, (int *, unsigned, int))                                \
  X(context_retain, cuDevicePrimaryCtxRetain, (wf_cu_context *, int))                              \
  X(context_release, cuDevicePrimaryCtxRelease_v2, (int))                                          \
  X(context_set, cuCtxSetCurrent, (wf_cu_context))                                                 \
  X(allocate, cuMemAlloc_v2, (wf_cu_address *, size_t))                                            \
  X(deallocate, cuMemFree_v2, (wf_cu_address))                                                     \
  X(allocate_pinned, cuMemAllocHost_v2, (void **, size_t))                                         \
  X(deallocate_pinned, cuMemFreeHost, (void *))                                                    \
  X(upload, cuMemcpyHtoDAsync_v2, (wf_cu_address, const void *, size_t, wf_cu_stream))             \
  X(download, cuMemcpyDtoHAsync_v2, (void *, wf_cu_address, size_t, wf_cu_stream))                 \
  X(fill_words, cuMemsetD32Async, (wf_cu_address, unsigned, size_t, wf_cu_stream))                 \
  X(stream_create, cuStreamCreate, (wf_cu_stream *, unsigned))                                     \
  X(stream_destroy, cuStreamDestroy_v2, (wf_cu_stream))                                            \
  X(stream_wait, cuStreamSynchronize, (wf_cu_stream))                                              \
  X(event_create, cuEventCreate, (wf_cu_event *, unsigned))                                        \
  X(event_record, cuEventRecord, (wf_cu_event, wf_cu_stream))                                      \
  X(event_query, cuEventQuery, (wf_cu_event))                                                      \
  X(event_wait, cuEventSynchronize, (wf_cu_event))                                                 \
  X(event_interval, cuEventElapsedTime, (float *, wf_cu_event, wf_cu_event))                       \
  X(event_destroy, cuEventDestroy_v2, (wf_cu_event))                                               \
  X(module_load, cuModuleLoadData, (wf_cu_module *, const void *))                                 \
  X(module_unload, cuModuleUnload, (wf_cu_module))                                                 \
  X(module_function, cuModuleGetFunction, (wf_cu_function *, wf_cu_module, const char *))          \
  X(launch, cuLaunchKernel,                                                                        \
    (wf_cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
     wf_cu_stream, void **, void **))                                                              \
  X(graph_create, cuGraphCreate, (wf_cu_graph *, unsigned))                                        \
  X(graph_destroy, cuGraphDestroy, (wf_cu_graph))                                                  \
  X(graph_add_kernel, cuGraphAddKernelNode_v2,                                                     \
    (wf_cu_node *, wf_cu_graph, const wf_cu_node *, size_t, const wf_cu_kernel_node *))            \
  X(instantiate, cuGraphInstantiateWithFlags, (wf_cu_instance *, wf_cu_graph, unsigned long long)) \
  X(instance_destroy, cuGraphExecDestroy, (wf_cu_instance))                                        \
  X(instance_patch, cuGraphExecKernelNodeSetParams_v2,                                             \
    (wf_cu_instance, wf_cu_node, const wf_cu_kernel_node *))                                       \
  X(instance_launch, cuGraphLaunch, (wf_cu_instance, wf_cu_stream))

// NVRTC.

typedef struct wf_nvrtc_program *wf_nvrtc_program;

#define WF_NVRTC_FUNCTIONS(X)                                                   \
  X(version, nvrtcVersion, (int *, int *))                                      \
  X(architecture_count, nvrtcGetNumSupportedArchs, (int *))                     \
  X(architectures, nvrtcGetSupportedArchs, (int *))                             \
  X(create, nvrtcCreateProgram,                                                 \
    (wf_nvrtc_program *, const char *, const char *, int, const char *const *,  \
     const char *const *))                                                      \
  X(destroy, nvrtcDestroyProgram, (wf_nvrtc_program *))                         \
  X(compile, nvrtcCompileProgram, (wf_nvrtc_program, int, const char *const *)) \
  X(log_size, nvrtcGetProgramLogSize, (wf_nvrtc_program, size_t *))             \
  X(log, nvrtcGetProgramLog, (wf_nvrtc_program, char *))                        \
  X(cubin_size, nvrtcGetCUBINSize, (wf_nvrtc_program, size_t *))                \
  X(cubin, nvrtcGetCUBIN, (wf_nvrtc_program, char *))                           \
  X(ptx_size, nvrtcGetPTXSize, (wf_nvrtc_program, size_t *))                    \
  X(ptx, nvrtcGetPTX, (wf_nvrtc_program, char *))

// cuBLASLt.

typedef struct wf_lt_handle *wf_lt_handle;
typedef struct wf_lt_operation *wf_lt_operation;
typedef struct wf_lt_layout *wf_lt_layout;
typedef struct wf_lt_preference *wf_lt_preference;

typedef struct wf_lt_algorithm {
  uint64_t opaque[8];
} wf_lt_algorithm;

typedef struct wf_lt_choice {
  wf_lt_algorithm algorithm;
  size_t workspace_bytes;
  unsigned status;
  float waves;
  int reserved[4];
} wf_lt_choice;

#define WF_LT_FUNCTIONS(X)                                                                        \
  X(create, cublasLtCreate, (wf_lt_handle *))                                                     \
  X(operation_create, cublasLtMatmulDescCreate, (wf_lt_operation *, unsigned, unsigned))          \
  X(operation_set, cublasLtMatmulDescSetAttribute,                                                \
    (wf_lt_operation, unsigned, const void *, size_t))                                            \
  X(operation_destroy, cublasLtMatmulDescDestroy, (wf_lt_operation))                              \
  X(layout_create, cublasLtMatrixLayoutCreate,                                                    \
    (wf_lt_layout *, unsigned, uint64_t, uint64_t, int64_t))                                      \
  X(layout_set, cublasLtMatrixLayoutSetAttribute, (wf_lt_layout, unsigned, const void *, size_t)) \
  X(layout_destroy, cublasLtMatrixLayoutDestroy, (wf_lt_layout))                                  \
  X(preference_create, cublasLtMatmulPreferenceCreate, (wf_lt_preference *))                      \
  X(preference_set, cublasLtMatmulPreferenceSetAttribute,                                         \
    (wf_lt_preference, unsigned, const void *, size_t))                                           \
  X(preference_destroy, cublasLtMatmulPreferenceDestroy, (wf_lt_preference))                      \
  X(choose, cublasLtMatmulAlgoGetHeuristic,                                                       \
    (wf_lt_handle, wf_lt_operation, wf_lt_layout, wf_lt_layout, wf_lt_layout, wf_lt_layout,       \
     wf_lt_preference, int, wf_lt_choice *, int *))                                               \
  X(matmul, cublasLtMatmul,                                                                       \
    (wf_lt_handle, wf_lt_operation, const void *, const void *, wf_lt_layout, const void *,       \
     wf_lt_layout, const void *, const void *, wf_lt_layout, void *, wf_lt_layout,                \
     const wf_lt_algorithm *, void *, size_t, wf_cu_stream))
