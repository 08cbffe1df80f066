// What the stand-in for cuBLASLt tells the tests that are linked to it.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NULL_BLAS_SCRATCH_BYTES = 4096 };  // what each algorithm asks for

// Column-major, as it is stored.
typedef struct null_blas_matrix {
  int64_t rows, columns, leading;
  const char *address;
} null_blas_matrix;

typedef struct null_blas_call {
  null_blas_matrix a, b, result;
  const char *scratch;
  size_t scratch_bytes;
} null_blas_call;

extern null_blas_call null_blas_last_call;
