// Compiles kernels for one GPU with NVRTC, and loads them.
#pragma once

#include "backend/gpu/gpu.h"
#include "core/kernel_cache.h"

// A launch's source starts with this if a user wrote it, so its mistakes are not the device's.
#define WF_CUDA_USERS_SOURCE "// A user's kernel.\n"

// It must stay at one address.
typedef struct wf_cuda_compiler {
  wf_kernel_cache cache;  // its handles are wf_cu_function
  int architecture;       // what kernels are compiled for
  bool emits_ptx;         // NVRTC does not know the GPU, so the driver finishes the job
  char target_option[48];
  char identity[160];
} wf_cuda_compiler;

// Loads NVRTC, or says why it cannot.
wf_status wf_cuda_find_compiler(void);

// Sets up a compiler for a GPU whose compute capability is `architecture`, such as 90.
wf_status wf_cuda_compiler_init(wf_cuda_compiler *compiler, int architecture);

// The kernel of a launch, which has a handle after the cache's next build; NULL on failure.
wf_cached_kernel *wf_cuda_request_kernel(wf_cuda_compiler *compiler, const wf_gpu_launch *launch);
