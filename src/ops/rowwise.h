// Softmax, norms and their relatives along the last axis.
#pragma once

#include "core/kernels/rowwise.h"
#include "ops/ops.h"

extern const wf_primitive wf_rowwise_primitive, wf_norm_grad_primitive;

// What core/kernels/rowwise.h describes, for inputs in any layout. `other` is input 1, or NULL.
wf_array wf_rowwise(wf_rowwise_attributes how, wf_array x, wf_array other);

// Softmax, log-softmax or logsumexp along any axes, from reductions and maps. `x` is inexact and at
// least 32 bits wide. The axes are kept.
wf_array wf_composite_softmax(wf_rowwise_op op, wf_array x, wf_ints axes);
