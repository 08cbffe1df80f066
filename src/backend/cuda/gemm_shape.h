// A matmul step in the terms of BLAS: matrices with one unit stride, in batches with one stride.
#pragma once

#include "core/step.h"

// An input, in elements.
typedef struct wf_gemm_input {
  bool transposed;  // its columns are contiguous, not its rows
  int64_t leading;  // the stride between those
  int64_t batch_stride;
  int64_t outer_strides[WF_MAX_NDIM];
} wf_gemm_input;

// One call multiplies `batch` pairs of (m, k) and (k, n). Leading axes that do not merge into the
// batch are `outer`, and take a call for each element. The result is row-major.
typedef struct wf_gemm_shape {
  int64_t m, n, k, batch;
  int outer_ndim;
  int64_t outer[WF_MAX_NDIM], call_count;
  wf_gemm_input inputs[2];
} wf_gemm_shape;

// False if BLAS cannot express the step's strides or sizes.
bool wf_gemm_shape_of(const wf_step *step, wf_gemm_shape *shape);

// Where an input starts for one of the calls, in elements.
int64_t wf_gemm_offset(const wf_gemm_shape *shape, int input, int64_t call);
