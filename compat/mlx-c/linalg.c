// Linear algebra.
#include "values.h"

#define NORM_AXES .axes = axis ? INTS(axis) : (wf_ints){0}, .keepdims = keepdims

int mlx_linalg_norm(mlx_array *res, mlx_array a, double ord, const int *axis, size_t axis_num,
                    bool keepdims, mlx_stream s) {
  return OP(res, s, wf_linalg_norm(IN(a), .order = WF_FLOAT(ord), NORM_AXES));
}

int mlx_linalg_norm_l2(mlx_array *res, mlx_array a, const int *axis, size_t axis_num, bool keepdims,
                       mlx_stream s) {
  return OP(res, s, wf_linalg_norm(IN(a), NORM_AXES));
}

static wf_array matrices(wf_array a, const int *axis, size_t axis_num) {
  size_t count = axis ? axis_num : (size_t)wf_ndim(a);
  if (count != 2) mlxc_refuse("[linalg_norm] a named norm takes two axes, not %zu", count);
  return a;
}

int mlx_linalg_norm_matrix(mlx_array *res, mlx_array a, const char *ord, const int *axis,
                           size_t axis_num, bool keepdims, mlx_stream s) {
  return OP(res, s,
            wf_linalg_norm(matrices(IN(a), axis, axis_num),
                           .nuclear = CHOICE(ord, "nuc", "fro", "f") == 0, NORM_AXES));
}

int mlx_linalg_cross(mlx_array *res, mlx_array a, mlx_array b, int axis, mlx_stream s) {
  return OP(res, s, wf_linalg_cross(IN(a), IN(b), .axis = WF_INT(axis)));
}

int mlx_linalg_det(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_linalg_det(IN(a)));
}

int mlx_linalg_inv(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_linalg_inv(IN(a)));
}

int mlx_linalg_pinv(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_linalg_pinv(IN(a)));
}

int mlx_linalg_eigvals(mlx_array *res, mlx_array a, mlx_stream s) {
  return OP(res, s, wf_linalg_eigvals(IN(a)));
}

int mlx_linalg_solve(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_linalg_solve(IN(a), IN(b)));
}

int mlx_linalg_solve_triangular(mlx_array *res, mlx_array a, mlx_array b, bool upper,
                                mlx_stream s) {
  return OP(res, s, wf_linalg_solve_triangular(IN(a), IN(b), .upper = upper));
}

int mlx_linalg_tri_inv(mlx_array *res, mlx_array a, bool upper, mlx_stream s) {
  return OP(res, s, wf_linalg_tri_inv(IN(a), .upper = upper));
}

int mlx_linalg_cholesky(mlx_array *res, mlx_array a, bool upper, mlx_stream s) {
  return OP(res, s, wf_linalg_cholesky(IN(a), .upper = upper));
}

int mlx_linalg_cholesky_inv(mlx_array *res, mlx_array a, bool upper, mlx_stream s) {
  return OP(res, s, wf_linalg_cholesky_inv(IN(a), .upper = upper));
}

// A failure leaves error arrays in place of the results, so their statuses say nothing more.
static wf_status two_results(mlx_array *first, mlx_array *second, wf_array a,
                             wf_status (*op)(wf_array, wf_array *, wf_array *)) {
  wf_array results[2];
  op(a, &results[0], &results[1]);
  return mlxc_give_pair(first, second, results);
}

int mlx_linalg_slogdet(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s) {
  return CALL_ON(s, two_results(res_0, res_1, IN(a), wf_linalg_slogdet));
}

int mlx_linalg_lu_factor(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s) {
  return CALL_ON(s, two_results(res_0, res_1, IN(a), wf_linalg_lu_factor));
}

int mlx_linalg_qr(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s) {
  return CALL_ON(s, two_results(res_0, res_1, IN(a), wf_linalg_qr));
}

int mlx_linalg_eig(mlx_array *res_0, mlx_array *res_1, mlx_array a, mlx_stream s) {
  return CALL_ON(s, two_results(res_0, res_1, IN(a), wf_linalg_eig));
}

static wf_status lu(mlx_vector_array *res, wf_array a) {
  wf_array results[3];
  wf_linalg_lu(a, &results[0], &results[1], &results[2]);
  return mlxc_give_arrays(res, (mlxc_arrays){results, 3});
}

int mlx_linalg_lu(mlx_vector_array *res, mlx_array a, mlx_stream s) {
  return CALL_ON(s, lu(res, IN(a)));
}

static wf_status svd(mlx_vector_array *res, wf_array a, bool with_vectors) {
  wf_array results[3];
  if (with_vectors) {
    wf_linalg_svd(a, &results[0], &results[1], &results[2]);
  } else {
    results[0] = wf_linalg_svdvals(a);
  }
  return mlxc_give_arrays(res, (mlxc_arrays){results, with_vectors ? 3 : 1});
}

int mlx_linalg_svd(mlx_vector_array *res, mlx_array a, bool compute_uv, mlx_stream s) {
  return CALL_ON(s, svd(res, IN(a), compute_uv));
}

static wf_status eigh(mlx_array *values, mlx_array *vectors, wf_array a, bool upper) {
  wf_array results[2];
  wf_linalg_eigh(a, &results[0], &results[1], .upper = upper);
  return mlxc_give_pair(values, vectors, results);
}

int mlx_linalg_eigh(mlx_array *res_0, mlx_array *res_1, mlx_array a, const char *uplo,
                    mlx_stream s) {
  return CALL_ON(s, eigh(res_0, res_1, IN(a), CHOICE(uplo, "L", "U")));
}

int mlx_linalg_eigvalsh(mlx_array *res, mlx_array a, const char *uplo, mlx_stream s) {
  return OP(res, s, wf_linalg_eigvalsh(IN(a), .upper = CHOICE(uplo, "L", "U")));
}
