// The table of kernels, for one instruction set.
#include "backend/cpu/kernel.h"

// A row X(MATMUL, wf_matmul_kernel) names `const wf_cpu_kernel WF_ISA_NAME(wf_matmul_kernel)`.
#define KERNELS(X)                     \
  X(MAP, wf_map_kernel)                \
  X(REDUCE, wf_reduce_kernel)          \
  X(BANDS, wf_bands_kernel)            \
  X(ARANGE, wf_generate_kernel)        \
  X(RANDOM_BITS, wf_generate_kernel)   \
  X(FFT, wf_fft_kernel)                \
  X(GATHER, wf_gather_kernel)          \
  X(SCATTER, wf_scatter_kernel)        \
  X(SCAN, wf_scan_kernel)              \
  X(SORT, wf_sort_kernel)              \
  X(SEARCH, wf_search_kernel)          \
  X(MATMUL, wf_dense_kernel)           \
  X(GATHER_MM, wf_dense_kernel)        \
  X(SEGMENTED_MM, wf_dense_kernel)     \
  X(QUANTIZED_MM, wf_dense_kernel)     \
  X(DEQUANTIZE, wf_dequantize_kernel)  \
  X(ROWWISE, wf_dense_kernel)          \
  X(ROPE_ANGLES, wf_dense_kernel)      \
  X(ATTENTION, wf_dense_kernel)        \
  X(ATTENTION_GRAD, wf_dense_kernel)   \
  X(CONV, wf_dense_kernel)             \
  X(CONV_INPUT_GRAD, wf_dense_kernel)  \
  X(CONV_WEIGHT_GRAD, wf_dense_kernel) \
  X(ADD_PATCHES, wf_dense_kernel)      \
  X(MAX_POOL, wf_dense_kernel)         \
  X(MAX_UNPOOL, wf_dense_kernel)

#define DECLARE(id, name) extern const wf_cpu_kernel WF_ISA_NAME(name);
#define ENTRY(id, name) [WF_KERNEL_##id] = &WF_ISA_NAME(name),

KERNELS(DECLARE)
wf_cpu_kernel_table WF_ISA_NAME(wf_cpu_kernels) = {KERNELS(ENTRY)};
