// The parts of cuSOLVER and cuBLAS that linear algebra calls, listed as in api.h.
#pragma once

#include "backend/cuda/api.h"

typedef struct wf_dn_handle *wf_dn_handle;
typedef struct wf_cublas_handle *wf_cublas_handle;

#define WF_SOLVER_CONSTANTS(X)       \
  X(CUSOLVER_STATUS_ALLOC_FAILED, 2) \
  X(CUSOLVER_EIG_MODE_NOVECTOR, 0)   \
  X(CUSOLVER_EIG_MODE_VECTOR, 1)     \
  X(CUBLAS_FILL_MODE_LOWER, 0)       \
  X(CUBLAS_FILL_MODE_UPPER, 1)       \
  X(CUBLAS_DIAG_NON_UNIT, 0)         \
  X(CUBLAS_DIAG_UNIT, 1)             \
  X(CUBLAS_SIDE_RIGHT, 1)

enum {
#define WF_CONSTANT(name, value) WF_##name = (value),
  WF_SOLVER_CONSTANTS(WF_CONSTANT)
#undef WF_CONSTANT
};

#define WF_SOLVER_FUNCTIONS(X)                                     \
  X(create, cusolverDnCreate, (wf_dn_handle *))                    \
  X(destroy, cusolverDnDestroy, (wf_dn_handle))                    \
  X(set_stream, cusolverDnSetStream, (wf_dn_handle, wf_cu_stream)) \
  X(blas_create, cublasCreate_v2, (wf_cublas_handle *))            \
  X(blas_destroy, cublasDestroy_v2, (wf_cublas_handle))            \
  X(blas_set_stream, cublasSetStream_v2, (wf_cublas_handle, wf_cu_stream))

// Those of one dtype, whose names have the letter P. T is its element and R its real part; OR and
// SY are the parts of names that change for complex numbers.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WF_SOLVER_ROUTINES(X, P, T, R, OR, SY)                                                   \
  X(copy, cublas##P##copy_v2, (wf_cublas_handle, int, const T *, int, T *, int))                 \
  X(trsm, cublas##P##trsm_v2,                                                                    \
    (wf_cublas_handle, unsigned, unsigned, unsigned, unsigned, int, int, const T *, const T *,   \
     int, T *, int))                                                                             \
  X(trsm_batch, cublas##P##trsmBatched,                                                          \
    (wf_cublas_handle, unsigned, unsigned, unsigned, unsigned, int, int, const T *,              \
     const T *const *, int, T *const *, int, int))                                               \
  X(getrf_batch, cublas##P##getrfBatched,                                                        \
    (wf_cublas_handle, int, T *const *, int, int *, int *, int))                                 \
  X(getrf_work, cusolverDn##P##getrf_bufferSize, (wf_dn_handle, int, int, T *, int, int *))      \
  X(getrf, cusolverDn##P##getrf, (wf_dn_handle, int, int, T *, int, T *, int *, int *))          \
  X(potrf_batch, cusolverDn##P##potrfBatched,                                                    \
    (wf_dn_handle, unsigned, int, T **, int, int *, int))                                        \
  X(potrf_work, cusolverDn##P##potrf_bufferSize, (wf_dn_handle, unsigned, int, T *, int, int *)) \
  X(potrf, cusolverDn##P##potrf, (wf_dn_handle, unsigned, int, T *, int, T *, int, int *))       \
  X(geqrf_work, cusolverDn##P##geqrf_bufferSize, (wf_dn_handle, int, int, T *, int, int *))      \
  X(geqrf, cusolverDn##P##geqrf, (wf_dn_handle, int, int, T *, int, T *, T *, int, int *))       \
  X(orgqr_work, cusolverDn##P##OR##gqr_bufferSize,                                               \
    (wf_dn_handle, int, int, int, const T *, int, const T *, int *))                             \
  X(orgqr, cusolverDn##P##OR##gqr,                                                               \
    (wf_dn_handle, int, int, int, T *, int, const T *, T *, int, int *))                         \
  X(syevd_work, cusolverDn##P##SY##evd_bufferSize,                                               \
    (wf_dn_handle, unsigned, unsigned, int, const T *, int, const R *, int *))                   \
  X(syevd, cusolverDn##P##SY##evd,                                                               \
    (wf_dn_handle, unsigned, unsigned, int, T *, int, R *, T *, int, int *))                     \
  X(gesvd_work, cusolverDn##P##gesvd_bufferSize, (wf_dn_handle, int, int, int *))                \
  X(gesvd, cusolverDn##P##gesvd,                                                                 \
    (wf_dn_handle, signed char, signed char, int, int, T *, int, R *, T *, int, T *, int, T *,   \
     int, R *, int *))
// NOLINTEND(bugprone-macro-parentheses)
