// Large matmuls, plain and quantised, through cuBLASLt.
#pragma once

#include "backend/cuda/device.h"
#include "backend/cuda/gemm_shape.h"

typedef struct wf_blas_matmul {
  const wf_step *step;
  wf_operand inputs[2];
  wf_gemm_shape shape;

  // A quantised product's weights wait at the start of the workspace (wf_gpu_lower_weights).
  int64_t weight_shape[3], weight_strides[3];
  size_t weight_bytes;

  const wf_operand *bias;    // an epilogue that cuBLASLt applies, or NULL
  const wf_operand *output;  // NULL if the result waits in the workspace, for the epilogue
  size_t result_bytes;       // what that takes of the workspace, after the weights
  size_t workspace_bytes;    // both, and then cuBLASLt's own scratch

  wf_lt_operation operation;
  wf_lt_layout layouts[3];  // of the two inputs and the result
  wf_lt_algorithm algorithm;
} wf_blas_matmul;

// Loads cuBLASLt, or says why it cannot.
wf_status wf_blas_find_library(void);

// Sets `*matmul` to NULL where the portable kernel should run: for a step that is small or has
// strides that BLAS cannot express, or when cuBLASLt is absent. Fails only for lack of memory.
wf_status wf_blas_prepare(wf_cuda_device *device, const wf_step *step, wf_blas_matmul **matmul);

// Sets `*queued` if anything reached the queue.
wf_status wf_blas_run(wf_cuda_device *device, const wf_blas_matmul *matmul, const wf_run *run,
                      bool *queued);

void wf_blas_free(wf_blas_matmul *matmul);
