// A stand-in for libcublasLt.so.13 that has an algorithm for every product, and only notes a call.
#include "null_blas.h"

#include <stdlib.h>

#include "backend/cuda/api.h"

// NOLINTBEGIN(readability-identifier-naming): the names are the library's
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

null_blas_call null_blas_last_call;

unsigned cublasLtCreate(void) { return 0; }
unsigned cublasLtMatmulDescCreate(void) { return 0; }
unsigned cublasLtMatmulDescSetAttribute(void) { return 0; }
unsigned cublasLtMatmulDescDestroy(void) { return 0; }
unsigned cublasLtMatrixLayoutSetAttribute(void) { return 0; }
unsigned cublasLtMatmulPreferenceCreate(void) { return 0; }
unsigned cublasLtMatmulPreferenceSetAttribute(void) { return 0; }
unsigned cublasLtMatmulPreferenceDestroy(void) { return 0; }

unsigned cublasLtMatrixLayoutCreate(null_blas_matrix **layout, unsigned type, int64_t rows,
                                    int64_t columns, int64_t leading) {
  *layout = malloc(sizeof **layout);
  if (!*layout) return WF_CUBLAS_STATUS_ALLOC_FAILED;
  **layout = (null_blas_matrix){rows, columns, leading, NULL};
  return 0;
}

unsigned cublasLtMatrixLayoutDestroy(null_blas_matrix *layout) {
  free(layout);
  return 0;
}

unsigned cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                        void *d, void *preference, int most, wf_lt_choice *choice,
                                        int *count) {
  *choice = (wf_lt_choice){.workspace_bytes = NULL_BLAS_SCRATCH_BYTES};
  *count = 1;
  return 0;
}

static null_blas_matrix at(const char *address, const null_blas_matrix *layout) {
  return (null_blas_matrix){layout->rows, layout->columns, layout->leading, address};
}

unsigned cublasLtMatmul(void *handle, void *operation, void *alpha, char *a, void *a_layout,
                        char *b, void *b_layout, void *beta, char *c, void *c_layout, char *d,
                        void *d_layout, void *algorithm, char *scratch, size_t scratch_bytes) {
  null_blas_last_call =
      (null_blas_call){at(a, a_layout), at(b, b_layout), at(d, d_layout), scratch, scratch_bytes};
  return 0;
}
// NOLINTEND(readability-identifier-naming)
