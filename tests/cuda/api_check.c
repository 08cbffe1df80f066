// Holds the back end's own declarations against the toolkit's headers. To compile is to pass.
#include <cuda.h>

// The back end refuses to run with an older toolkit.
#if CUDA_VERSION >= 12000

#include <assert.h>
#include <cublasLt.h>
#include <nvrtc.h>

#include "backend/cuda/api.h"
#include "backend/cuda/dnn_api.h"
#include "backend/cuda/solver_api.h"

#define SAME_VALUE(name, value) static_assert((int)(name) == (int)WF_##name, #name);
WF_CUDA_CONSTANTS(SAME_VALUE)

#define SAME_SIZE(ours, theirs) \
  static_assert(sizeof(ours) == sizeof(theirs) && _Alignof(ours) == _Alignof(theirs), #theirs)
#define SAME_PLACE(ours, member, theirs, their_member) \
  static_assert(offsetof(ours, member) == offsetof(theirs, their_member), #their_member)

SAME_SIZE(wf_cu_uuid, CUuuid);
SAME_SIZE(wf_cu_kernel_node, CUDA_KERNEL_NODE_PARAMS_v2);
SAME_PLACE(wf_cu_kernel_node, function, CUDA_KERNEL_NODE_PARAMS_v2, func);
SAME_PLACE(wf_cu_kernel_node, grid, CUDA_KERNEL_NODE_PARAMS_v2, gridDimX);
SAME_PLACE(wf_cu_kernel_node, block, CUDA_KERNEL_NODE_PARAMS_v2, blockDimX);
SAME_PLACE(wf_cu_kernel_node, shared_bytes, CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes);
SAME_PLACE(wf_cu_kernel_node, arguments, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams);
SAME_PLACE(wf_cu_kernel_node, extra, CUDA_KERNEL_NODE_PARAMS_v2, extra);
SAME_PLACE(wf_cu_kernel_node, library_kernel, CUDA_KERNEL_NODE_PARAMS_v2, kern);
SAME_PLACE(wf_cu_kernel_node, context, CUDA_KERNEL_NODE_PARAMS_v2, ctx);

SAME_SIZE(wf_lt_algorithm, cublasLtMatmulAlgo_t);
SAME_SIZE(wf_lt_choice, cublasLtMatmulHeuristicResult_t);
SAME_PLACE(wf_lt_choice, algorithm, cublasLtMatmulHeuristicResult_t, algo);
SAME_PLACE(wf_lt_choice, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize);
SAME_PLACE(wf_lt_choice, status, cublasLtMatmulHeuristicResult_t, state);

// With each handle and struct standing for the toolkit's, the prototypes must agree exactly.
// NOLINTBEGIN(readability-identifier-naming)
#define wf_cu_context CUcontext
#define wf_cu_uuid CUuuid
#define wf_cu_stream CUstream
#define wf_cu_event CUevent
#define wf_cu_module CUmodule
#define wf_cu_function CUfunction
#define wf_cu_graph CUgraph
#define wf_cu_node CUgraphNode
#define wf_cu_instance CUgraphExec
#define wf_cu_kernel_node CUDA_KERNEL_NODE_PARAMS_v2
#define wf_nvrtc_program nvrtcProgram
#define wf_lt_handle cublasLtHandle_t
#define wf_lt_operation cublasLtMatmulDesc_t
#define wf_lt_layout cublasLtMatrixLayout_t
#define wf_lt_preference cublasLtMatmulPreference_t
#define wf_lt_algorithm cublasLtMatmulAlgo_t
#define wf_lt_choice cublasLtMatmulHeuristicResult_t
// NOLINTEND(readability-identifier-naming)

#define SAME_PROTOTYPE(member, symbol, parameters) \
  static_assert(__builtin_types_compatible_p(__typeof__(symbol), unsigned parameters), #symbol);
WF_DRIVER_FUNCTIONS(SAME_PROTOTYPE)
WF_NVRTC_FUNCTIONS(SAME_PROTOTYPE)
WF_LT_FUNCTIONS(SAME_PROTOTYPE)

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>

#if CUDNN_VERSION >= 91100
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
WF_DNN_CONSTANTS(SAME_VALUE)

#define wf_dnn_handle cudnnHandle_t  // NOLINT(readability-identifier-naming)
WF_DNN_FUNCTIONS(SAME_PROTOTYPE)
static_assert(__builtin_types_compatible_p(__typeof__(cudnnGetLastErrorString), wf_dnn_last_error),
              "cudnnGetLastErrorString");
static_assert(__builtin_types_compatible_p(__typeof__(cudnnGetCudartVersion), wf_dnn_cuda_version),
              "cudnnGetCudartVersion");
#endif
#endif

#if __has_include(<cusolverDn.h>)
#include <cusolverDn.h>

WF_SOLVER_CONSTANTS(SAME_VALUE)

// NOLINTBEGIN(readability-identifier-naming)
#define wf_dn_handle cusolverDnHandle_t
#define wf_cublas_handle cublasHandle_t
// NOLINTEND(readability-identifier-naming)

WF_SOLVER_FUNCTIONS(SAME_PROTOTYPE)
WF_SOLVER_ROUTINES(SAME_PROTOTYPE, S, float, float, or, sy)
WF_SOLVER_ROUTINES(SAME_PROTOTYPE, D, double, double, or, sy)
WF_SOLVER_ROUTINES(SAME_PROTOTYPE, C, cuComplex, float, un, he)
#endif

#endif
