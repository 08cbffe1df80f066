// Textbook linear algebra in long double, for well-conditioned matrices.
#pragma once

#include "row.h"

typedef long double _Complex entry;

typedef struct matrix {
  int64_t rows, columns;
  entry *at;
} matrix;

#define AT(m, i, j) ((m).at[(i) * (m).columns + (j)])
#define FOR_EACH_ENTRY(i, j, m)          \
  for (int64_t i = 0; i < (m).rows; i++) \
    for (int64_t j = 0; j < (m).columns; j++)

matrix new_matrix(int64_t rows, int64_t columns);
matrix identity_matrix(int64_t side);
matrix adjoint_of(matrix a);
matrix product_of(matrix a, matrix b);
matrix triangle_of(matrix a, bool upper);
matrix hermitian_from(matrix a, bool upper);
matrix squared_magnitudes(matrix a);

// Partial pivoting: L and U in one matrix, and a row of the pivots.
matrix eliminate(matrix a, matrix *pivots);
entry determinant_of(matrix a);
matrix solution_of(matrix a, matrix b);
matrix cholesky_of(matrix a);

// With a positive diagonal in R.
void gram_schmidt(matrix a, matrix *q, matrix *r);

// These return a row of values: rising for a Hermitian matrix, and falling with reduced vectors.
matrix jacobi(matrix a, matrix *vectors);
matrix singular_values_of(matrix a, matrix *u, matrix *vh);
