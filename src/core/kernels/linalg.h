// What the kernels of linear algebra compute. Operands are dense, and float32, float64 or
// complex64; their leading axes are a batch that all share. With an empty input nothing is written.
//
// WF_KERNEL_TRIANGULAR_SOLVE takes row-major A (N, N) and B (N, R), and gives X with A X = B. A
// zero on a diagonal that it reads raises WF_FAULT_SINGULAR.
//
// The rest are factorisations, which take one matrix and give a pack (core/outputs.h). Their
// matrices are column-major, as LAPACK's and cuSOLVER's are: M x N is an array (..., N, M). K is
// min(M, N), and ' is the conjugate transpose.
//
//   LU        L and U in one M x N matrix; uint32 pivots (K), from 0; and uint32 order (M), such
//             that row i of L U is row order[i] of A.
//   QR        Q, M x K; and an M x N matrix whose upper triangle is R.
//   CHOLESKY  a matrix whose lower triangle is L. It uses A's lower triangle, and may raise
//             WF_FAULT_NOT_POSITIVE_DEFINITE.
//   EIGH      real eigenvalues (N), rising, from A's lower triangle, and eigenvectors.
//   EIG       complex64 eigenvalues (N), and eigenvectors.
//   SVD       real singular values (K), falling; U, M x K; and V', K x N.
//
// The last three leave out the vectors if they are asked for one result, and may raise
// WF_FAULT_NO_CONVERGENCE. The last four raise it for any element that is not finite.
#pragma once

#include "core/step.h"

typedef struct wf_triangular_attributes {
  int32_t upper;          // which triangle of A is read
  int32_t unit_diagonal;  // its diagonal is not read, and counts as ones
} wf_triangular_attributes;

// Every factorisation has these.
typedef struct wf_factor_attributes {
  int32_t full;  // for SVD: U is M x M and V' is N x N
} wf_factor_attributes;

static inline bool wf_is_linalg_kernel(wf_kernel_id kernel) {
  return kernel >= WF_KERNEL_TRIANGULAR_SOLVE && kernel <= WF_KERNEL_SVD;
}

// Whether the kernel refuses elements that are not finite.
static inline bool wf_needs_finite_input(wf_kernel_id kernel) {
  return kernel >= WF_KERNEL_CHOLESKY && kernel <= WF_KERNEL_SVD;
}

// The column-major matrices that a step works on: its last input. For a triangular solve that is
// the transpose of B, so `rows` is R. The lengths fit an int.
typedef struct wf_matrices {
  int64_t count;
  int rows, columns, least;
} wf_matrices;

static inline wf_matrices wf_matrices_of(const wf_step *step) {
  const wf_operand *a = &step->inputs[step->input_count - 1];
  int rows = (int)a->shape[a->ndim - 1], columns = (int)a->shape[a->ndim - 2];
  wf_matrices matrices = {rows && columns, rows, columns, rows < columns ? rows : columns};
  for (int axis = 0; axis < a->ndim - 2; axis++) matrices.count *= a->shape[axis];
  return matrices;
}
