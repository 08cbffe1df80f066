// Convolution and attention, through cuDNN.
#pragma once

#include "backend/cuda/dnn_plan.h"
#include "core/backend.h"

// The step's epilogue, if it has one, finds the result at the start of the workspace.
typedef struct wf_dnn_call {
  const wf_step *step;
  wf_dnn_plan *plan;
  int64_t values[WF_DNN_MAX_TENSORS + 1];  // as in a draft
  size_t scratch_offset, workspace_bytes;
} wf_dnn_call;

// Sets `*call` to NULL where the portable kernel should run, and WEFT_EXPLAIN then says why. Fails
// only for lack of memory.
wf_status wf_dnn_prepare(wf_dnn *dnn, const wf_step *step, wf_dnn_call **call);

wf_status wf_dnn_run(const wf_dnn *dnn, const wf_dnn_call *call, const wf_run *run);

void wf_dnn_free(wf_dnn_call *call);
