// Linear algebra: norms, linear systems and factorisations.
//
// A matrix is the last two axes of an array, and any axes before them are a batch. float32, float64
// and complex64 are computed as they are, 16-bit floats in float32 and rounded once; bool and
// integers give float32. Norms, singular values and Hermitian eigenvalues are real. A' is the
// conjugate transpose, and K is min(M, N).
//
// A numerical failure, such as a singular matrix, is a linalg error when the result is evaluated.
// On the CPU all but wf_linalg_cross and the elementwise norms need LAPACK, and without it are a
// device error at eval. A function with several results sets those whose pointers are not NULL; on
// failure each is the error array. Every function has a gradient unless it says otherwise.
#ifndef WEFT_LINALG_H
#define WEFT_LINALG_H

#include <weft/array.h>

typedef struct wf_linalg_norm_options {
  size_t size;
  wf_optional_float order;  // default: the root of the sum of squares, over any number of axes
  wf_ints axes;             // default: all of them
  bool keepdims;
  bool nuclear;  // in place of an order: the sum of a matrix's singular values
} wf_linalg_norm_options;

// With an order p and one axis, sum(|a|^p)^(1/p): the count of nonzeros for 0, and the greatest or
// least |a| for INFINITY or -INFINITY. With two axes, rows and then columns, p is 1 for the
// greatest column sum of |a|, INFINITY for the greatest row sum, 2 for the greatest singular value,
// or the negative of one of those for the least. The gradient of a norm that is zero is zero.
WF_API wf_array wf_linalg_norm(wf_array a, const wf_linalg_norm_options *options);

typedef struct wf_cross_options {
  size_t size;
  wf_optional_int axis;  // of each operand and of the result; default: -1
} wf_cross_options;

// The cross product of vectors of length 3, or of length 2 with a third element of zero. The other
// axes broadcast. The operands are promoted to one dtype, which may be an integer but not bool.
WF_API wf_array wf_linalg_cross(wf_array a, wf_array b, const wf_cross_options *options);

typedef struct wf_triangle_options {
  size_t size;
  bool upper;  // the triangle that is read; the other may hold anything, and its gradient is zero
} wf_triangle_options;

// X with A X = B, for A (..., N, N) and B (..., N, R) or one vector (N). Batches broadcast and
// dtypes are promoted. A pivot that is exactly zero is a linalg error.
WF_API wf_array wf_linalg_solve(wf_array a, wf_array b);
WF_API wf_array wf_linalg_solve_triangular(wf_array a, wf_array b,
                                           const wf_triangle_options *options);

// The inverse of a square or a triangular matrix, which fails as wf_linalg_solve does.
WF_API wf_array wf_linalg_inv(wf_array a);
WF_API wf_array wf_linalg_tri_inv(wf_array a, const wf_triangle_options *options);

typedef struct wf_pinv_options {
  size_t size;
  // Singular values up to this fraction of the greatest count as zero. Default: max(M, N) times
  // the epsilon of float32, or for float64 its own.
  wf_optional_float tolerance;
} wf_pinv_options;

// The Moore-Penrose inverse (..., N, M) of (..., M, N). Fails as wf_linalg_svd does.
WF_API wf_array wf_linalg_pinv(wf_array a, const wf_pinv_options *options);

// The determinant of each square matrix, which is zero for a singular one.
WF_API wf_array wf_linalg_det(wf_array a);

// The same as sign * exp(log_magnitude), which does not overflow. A singular matrix gives 0 and
// -infinity, and a linalg error for a gradient. A complex sign has magnitude 1.
WF_API wf_status wf_linalg_slogdet(wf_array a, wf_array *sign, wf_array *log_magnitude);

// The lower triangular L with A = L L', or the upper U with A = U' U, of a Hermitian matrix. One
// that is not finite and positive definite is a linalg error.
WF_API wf_array wf_linalg_cholesky(wf_array a, const wf_triangle_options *options);

// The inverse of A, from that factor.
WF_API wf_array wf_linalg_cholesky_inv(wf_array factor, const wf_triangle_options *options);

// Elimination with partial pivoting of (..., M, N), singular or not: row i of A is row rows[i] of
// L U. `rows` is uint32 (..., M), L is (..., M, K) with ones on its diagonal, and U is (..., K, N).
// It has no gradient.
WF_API wf_status wf_linalg_lu(wf_array a, wf_array *rows, wf_array *l, wf_array *u);

// The same in LAPACK's form: U and the rest of L in one matrix, and uint32 pivots (..., K), which
// count from 0. Step i exchanged rows i and pivots[i]. It has no gradient.
WF_API wf_status wf_linalg_lu_factor(wf_array a, wf_array *factors, wf_array *pivots);

// A = Q R, where Q (..., M, K) has orthonormal columns and R (..., K, N) is upper triangular. The
// gradient needs the first K columns of A to be independent.
WF_API wf_status wf_linalg_qr(wf_array a, wf_array *q, wf_array *r);

typedef struct wf_svd_options {
  size_t size;
  bool reduced;  // U is (..., M, K) and V' is (..., K, N), in place of square matrices
} wf_svd_options;

// A = U diag(s) V', with s (..., K) falling. A matrix that is not finite is a linalg error. The
// vectors' gradient needs distinct singular values and, unless A is square, `reduced`.
WF_API wf_status wf_linalg_svd(wf_array a, wf_array *u, wf_array *s, wf_array *vh,
                               const wf_svd_options *options);
WF_API wf_array wf_linalg_svdvals(wf_array a);

// The rising eigenvalues (..., N) of a Hermitian matrix, and orthonormal eigenvectors as columns. A
// matrix that is not finite is a linalg error. The vectors' gradient needs distinct eigenvalues.
WF_API wf_status wf_linalg_eigh(wf_array a, wf_array *values, wf_array *vectors,
                                const wf_triangle_options *options);
WF_API wf_array wf_linalg_eigvalsh(wf_array a, const wf_triangle_options *options);

// The eigenvalues of any finite square matrix, in no order, and right eigenvectors of length 1 as
// columns. Both are complex64 whatever the dtype. They have no gradient.
WF_API wf_status wf_linalg_eig(wf_array a, wf_array *values, wf_array *vectors);
WF_API wf_array wf_linalg_eigvals(wf_array a);

#ifdef WF_SUGAR
#define wf_linalg_norm(...) WF_CALL_1(wf_linalg_norm, wf_linalg_norm_options, __VA_ARGS__, )
#define wf_linalg_cross(...) WF_CALL_2(wf_linalg_cross, wf_cross_options, __VA_ARGS__, )
#define wf_linalg_solve_triangular(...) \
  WF_CALL_2(wf_linalg_solve_triangular, wf_triangle_options, __VA_ARGS__, )
#define wf_linalg_tri_inv(...) WF_CALL_1(wf_linalg_tri_inv, wf_triangle_options, __VA_ARGS__, )
#define wf_linalg_pinv(...) WF_CALL_1(wf_linalg_pinv, wf_pinv_options, __VA_ARGS__, )
#define wf_linalg_cholesky(...) WF_CALL_1(wf_linalg_cholesky, wf_triangle_options, __VA_ARGS__, )
#define wf_linalg_cholesky_inv(...) \
  WF_CALL_1(wf_linalg_cholesky_inv, wf_triangle_options, __VA_ARGS__, )
#define wf_linalg_svd(...) WF_CALL_4(wf_linalg_svd, wf_svd_options, __VA_ARGS__, )
#define wf_linalg_eigh(...) WF_CALL_3(wf_linalg_eigh, wf_triangle_options, __VA_ARGS__, )
#define wf_linalg_eigvalsh(...) WF_CALL_1(wf_linalg_eigvalsh, wf_triangle_options, __VA_ARGS__, )
#endif

#endif
