// An open GPU: its context and streams, and the state that the other files keep for it.
#pragma once

#include "backend/cuda/compiler.h"
#include "backend/cuda/dnn_plan.h"
#include "backend/cuda/driver.h"
#include "backend/cuda/solver_api.h"
#include "backend/cuda/ticket.h"
#include "backend/cuda/transfer.h"

typedef struct wf_cuda_device {
  wf_cu_context context;
  wf_cu_stream queue;       // uploads and launches, in order
  wf_cu_stream side_queue;  // downloads, which need not wait behind later launches
  wf_gpu_target target;
  wf_ticket_pool tickets;

  // The rest is guarded by the graph lock.
  wf_cuda_compiler compiler;
  wf_staging staging;
  wf_lt_handle blas;    // NULL until a matmul needs it
  wf_dn_handle solver;  // both NULL until linear algebra needs them
  wf_cublas_handle cublas;
  wf_dnn dnn;

  // The one wf_fault that kernels see. Its address never changes, so no graph is patched for it. A
  // run that uses it ends by moving it to the run's ticket, which leaves zeros for the next.
  wf_cu_address fault;
  bool fault_is_zero;  // false at first, and after a run that was only partly queued
} wf_cuda_device;
