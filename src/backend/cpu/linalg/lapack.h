// The routines of LAPACK and BLAS that Weft calls, loaded at first use.
//
// Fortran takes everything by pointer, with 32-bit integers, and after the last argument the length
// of each one-letter option.
#pragma once

#include <weft/dtype.h>
#include <weft/error.h>

// The routines of one dtype. The last three come in two forms, as the complex ones take real
// scratch too.
typedef struct wf_lapack {
  void (*trsm)(const char *side, const char *triangle, const char *transpose, const char *diagonal,
               const int *m, const int *n, const void *scale, const void *a, const int *lda,
               void *b, const int *ldb, size_t, size_t, size_t, size_t);
  void (*getrf)(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
  void (*potrf)(const char *triangle, const int *n, void *a, const int *lda, int *info, size_t);
  void (*geqrf)(const int *m, const int *n, void *a, const int *lda, void *tau, void *work,
                const int *work_count, int *info);
  void (*orgqr)(const int *m, const int *n, const int *k, void *a, const int *lda, const void *tau,
                void *work, const int *work_count, int *info);
  union {
    void (*syevd)(const char *job, const char *triangle, const int *n, void *a, const int *lda,
                  void *values, void *work, const int *work_count, int *integers,
                  const int *integer_count, int *info, size_t, size_t);
    void (*heevd)(const char *job, const char *triangle, const int *n, void *a, const int *lda,
                  void *values, void *work, const int *work_count, void *reals,
                  const int *real_count, int *integers, const int *integer_count, int *info, size_t,
                  size_t);
  };
  union {
    void (*geev)(const char *left_job, const char *right_job, const int *n, void *a, const int *lda,
                 void *real_parts, void *imaginary_parts, void *left, const int *ldl, void *right,
                 const int *ldr, void *work, const int *work_count, int *info, size_t, size_t);
    void (*complex_geev)(const char *left_job, const char *right_job, const int *n, void *a,
                         const int *lda, void *values, void *left, const int *ldl, void *right,
                         const int *ldr, void *work, const int *work_count, void *reals, int *info,
                         size_t, size_t);
  };
  union {
    void (*gesdd)(const char *job, const int *m, const int *n, void *a, const int *lda, void *s,
                  void *u, const int *ldu, void *vh, const int *ldv, void *work,
                  const int *work_count, int *integers, int *info, size_t);
    void (*complex_gesdd)(const char *job, const int *m, const int *n, void *a, const int *lda,
                          void *s, void *u, const int *ldu, void *vh, const int *ldv, void *work,
                          const int *work_count, void *reals, int *integers, int *info, size_t);
  };
} wf_lapack;

// Gives the routines for float32, float64 or complex64, or a device error that begins with `op` and
// names the package to install. Needs the graph lock.
wf_status wf_load_lapack(const char *op, wf_dtype dtype, const wf_lapack **routines);
