// Elimination, Gram-Schmidt and Jacobi's method, as plain loops.
#include "matrices.h"

#include <complex.h>
#include <math.h>

matrix new_matrix(int64_t rows, int64_t columns) {
  matrix m = {rows, columns, allocate((size_t)(rows * columns), sizeof(entry))};
  FOR_EACH_ENTRY(i, j, m) AT(m, i, j) = 0;
  return m;
}

matrix identity_matrix(int64_t side) {
  matrix m = new_matrix(side, side);
  for (int64_t i = 0; i < side; i++) AT(m, i, i) = 1;
  return m;
}

static matrix copy_of(matrix a) {
  matrix m = new_matrix(a.rows, a.columns);
  FOR_EACH_ENTRY(i, j, m) AT(m, i, j) = AT(a, i, j);
  return m;
}

matrix adjoint_of(matrix a) {
  matrix m = new_matrix(a.columns, a.rows);
  FOR_EACH_ENTRY(i, j, m) AT(m, i, j) = conjl(AT(a, j, i));
  return m;
}

matrix product_of(matrix a, matrix b) {
  matrix m = new_matrix(a.rows, b.columns);
  FOR_EACH_ENTRY(i, j, m) {
    for (int64_t k = 0; k < a.columns; k++) AT(m, i, j) += AT(a, i, k) * AT(b, k, j);
  }
  return m;
}

matrix triangle_of(matrix a, bool upper) {
  matrix m = copy_of(a);
  FOR_EACH_ENTRY(i, j, m) if (upper ? i > j : i < j) AT(m, i, j) = 0;
  return m;
}

matrix hermitian_from(matrix a, bool upper) {
  matrix m = copy_of(a);
  FOR_EACH_ENTRY(i, j, m) {
    if (i == j) AT(m, i, j) = creall(AT(a, i, j));
    if (upper ? i > j : i < j) AT(m, i, j) = conjl(AT(a, j, i));
  }
  return m;
}

matrix squared_magnitudes(matrix a) {
  matrix m = copy_of(a);
  FOR_EACH_ENTRY(i, j, m) AT(m, i, j) = creall(AT(a, i, j) * conjl(AT(a, i, j)));
  return m;
}

static void swap(entry *a, entry *b) {
  entry first = *a;
  *a = *b;
  *b = first;
}

matrix eliminate(matrix a, matrix *pivots) {
  matrix m = copy_of(a);
  *pivots = new_matrix(1, a.rows < a.columns ? a.rows : a.columns);
  for (int64_t k = 0; k < pivots->columns; k++) {
    int64_t best = k;
    for (int64_t i = k; i < m.rows; i++)
      if (cabsl(AT(m, i, k)) > cabsl(AT(m, best, k))) best = i;
    pivots->at[k] = best;
    for (int64_t j = 0; j < m.columns; j++) swap(&AT(m, k, j), &AT(m, best, j));
    for (int64_t i = k + 1; i < m.rows; i++) {
      AT(m, i, k) /= AT(m, k, k);
      for (int64_t j = k + 1; j < m.columns; j++) AT(m, i, j) -= AT(m, i, k) * AT(m, k, j);
    }
  }
  return m;
}

entry determinant_of(matrix a) {
  matrix pivots, lu = eliminate(a, &pivots);
  entry product = 1;
  for (int64_t i = 0; i < a.rows; i++) product *= pivots.at[i] == i ? AT(lu, i, i) : -AT(lu, i, i);
  return product;
}

// Eliminates in A and B side by side, and substitutes back.
matrix solution_of(matrix a, matrix b) {
  int64_t n = a.rows;
  matrix both = new_matrix(n, n + b.columns), x = copy_of(b), pivots;
  FOR_EACH_ENTRY(i, j, both) AT(both, i, j) = j < n ? AT(a, i, j) : AT(b, i, j - n);
  both = eliminate(both, &pivots);
  for (int64_t i = n - 1; i >= 0; i--) {
    for (int64_t j = 0; j < b.columns; j++) {
      entry rest = AT(both, i, n + j);
      for (int64_t k = i + 1; k < n; k++) rest -= AT(both, i, k) * AT(x, k, j);
      AT(x, i, j) = rest / AT(both, i, i);
    }
  }
  return x;
}

matrix cholesky_of(matrix a) {
  matrix l = triangle_of(a, false);
  FOR_EACH_ENTRY(i, j, l) {
    if (j > i) break;
    for (int64_t k = 0; k < j; k++) AT(l, i, j) -= AT(l, i, k) * conjl(AT(l, j, k));
    AT(l, i, j) = i == j ? sqrtl(creall(AT(l, i, j))) : AT(l, i, j) / AT(l, j, j);
  }
  return l;
}

void gram_schmidt(matrix a, matrix *q, matrix *r) {
  matrix rest = copy_of(a);
  *q = new_matrix(a.rows, a.rows < a.columns ? a.rows : a.columns);
  *r = new_matrix(q->columns, a.columns);
  for (int64_t k = 0; k < q->columns; k++) {
    long double length = 0;
    for (int64_t i = 0; i < a.rows; i++) length = hypotl(length, cabsl(AT(rest, i, k)));
    for (int64_t i = 0; i < a.rows; i++) AT(*q, i, k) = AT(rest, i, k) / length;
    for (int64_t j = k; j < a.columns; j++) {
      for (int64_t i = 0; i < a.rows; i++) AT(*r, k, j) += conjl(AT(*q, i, k)) * AT(rest, i, j);
      for (int64_t i = 0; i < a.rows; i++) AT(rest, i, j) -= AT(*q, i, k) * AT(*r, k, j);
    }
  }
}

static void rotate(entry *x, entry *y, long double cosine, entry sine) {
  entry first = *x;
  *x = cosine * first + conjl(sine) * *y;
  *y = cosine * *y - sine * first;
}

matrix jacobi(matrix a, matrix *vectors) {
  int64_t n = a.rows;
  matrix m = copy_of(a), v = *vectors = identity_matrix(n), values = new_matrix(1, n);
  for (bool turned = true; turned;) {
    turned = false;
    FOR_EACH_ENTRY(p, q, m) {
      long double size = p < q ? cabsl(AT(m, p, q)) : 0;
      if (!(size > 1e-19L)) continue;
      long double angle = atanl(2 * size / creall(AT(m, p, p) - AT(m, q, q))) / 2;
      long double cosine = cosl(angle);
      entry sine = sinl(angle) * AT(m, p, q) / size;
      for (int64_t i = 0; i < n; i++) rotate(&AT(m, i, p), &AT(m, i, q), cosine, sine);
      for (int64_t i = 0; i < n; i++) rotate(&AT(m, p, i), &AT(m, q, i), cosine, conjl(sine));
      for (int64_t i = 0; i < n; i++) rotate(&AT(v, i, p), &AT(v, i, q), cosine, sine);
      AT(m, p, q) = AT(m, q, p) = 0;
      turned = true;
    }
  }
  for (int64_t i = 0; i < n; i++) values.at[i] = creall(AT(m, i, i));
  FOR_EACH_ENTRY(p, q, m) {
    if (p >= q || creall(values.at[p]) <= creall(values.at[q])) continue;
    swap(&values.at[p], &values.at[q]);
    for (int64_t i = 0; i < n; i++) swap(&AT(v, i, p), &AT(v, i, q));
  }
  return values;
}

// The eigenvalues of -A' A rise as the singular values fall.
matrix singular_values_of(matrix a, matrix *u, matrix *vh) {
  bool is_wide = a.rows < a.columns;
  matrix tall = is_wide ? adjoint_of(a) : a, gram = product_of(adjoint_of(tall), tall), right;
  FOR_EACH_ENTRY(i, j, gram) AT(gram, i, j) *= -1;
  matrix s = jacobi(gram, &right), left = product_of(tall, right);
  for (int64_t j = 0; j < s.columns; j++) s.at[j] = sqrtl(-creall(s.at[j]));
  FOR_EACH_ENTRY(i, j, left) AT(left, i, j) /= s.at[j];
  *u = is_wide ? right : left;
  *vh = adjoint_of(is_wide ? left : right);
  return s;
}
