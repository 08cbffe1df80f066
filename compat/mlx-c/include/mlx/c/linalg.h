// Linear algebra on the last two axes. A singular matrix is an error when the result is evaluated.
#ifndef MLX_LINALG_H
#define MLX_LINALG_H

#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

// Norms of order `ord`, of order 2, and "fro" or "nuc". `axis` may be NULL for all axes.
int mlx_linalg_norm(mlx_array *res, mlx_array a, double ord, const int *axis, size_t axis_num,
                    bool keepdims, mlx_stream s);
int mlx_linalg_norm_l2(mlx_array *res, mlx_array a, const int *axis, size_t axis_num, bool keepdims,
                       mlx_stream s);
int mlx_linalg_norm_matrix(mlx_array *res, mlx_array a, const char *ord, const int *axis,
                           size_t axis_num, bool keepdims, mlx_stream s);

int mlx_linalg_cross(mlx_array *res, mlx_array a, mlx_array b, int axis, mlx_stream s);
int mlx_linalg_det(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_linalg_slogdet(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s);

// Systems and inverses.
int mlx_linalg_solve(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int mlx_linalg_solve_triangular(mlx_array *res, mlx_array a, mlx_array b, bool upper, mlx_stream s);
int mlx_linalg_inv(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_linalg_tri_inv(mlx_array *res, mlx_array a, bool upper, mlx_stream s);
int mlx_linalg_pinv(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_linalg_cholesky_inv(mlx_array *res, mlx_array a, bool upper, mlx_stream s);

// Factorisations. `lu` gives the rows, L and U; `svd` gives U, S and V', or S alone.
int mlx_linalg_cholesky(mlx_array *res, mlx_array a, bool upper, mlx_stream s);
int mlx_linalg_lu(mlx_vector_array *res, mlx_array a, mlx_stream s);
int mlx_linalg_lu_factor(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s);
int mlx_linalg_qr(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s);
int mlx_linalg_svd(mlx_vector_array *res, mlx_array a, bool compute_uv, mlx_stream s);

// Eigenvalues, then eigenvectors. `uplo` is "L" or "U": the triangle that is read.
int mlx_linalg_eig(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s);
int mlx_linalg_eigh(mlx_array *res_0, mlx_array *res_1, mlx_array a, const char *uplo,
                    mlx_stream s);
int mlx_linalg_eigvals(mlx_array *res, mlx_array a, mlx_stream s);
int mlx_linalg_eigvalsh(mlx_array *res, mlx_array a, const char *uplo, mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif
