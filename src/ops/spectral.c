// The primitives for eigenvalues and singular values, and the pseudo-inverse.
#include "base/util.h"
#include "ops/linalg.h"

// m[i][j] / (values[j] - values[i]), with zeros on the diagonal.
static wf_array over_gaps(wf_array m, wf_array values) {
  wf_array apart = wf_diagonal_offsets(m), gaps = wf_sub(wf_as_row(values), wf_as_column(values));
  return wf_mul(m, wf_where(apart, wf_reciprocal(wf_where(apart, gaps, 1)), 0));
}

// Eigenvalues.

static wf_status infer_eigh(const wf_call *call, wf_type *results) {
  return wf_infer_factors(WF_KERNEL_EIGH, "eigh", call, results);
}

// dA = V (diag(dw) + V' dV / gaps) V'.
static void eigh_vjp(wf_array pack, const wf_array *cotangents, const bool *wanted,
                     wf_array *gradients) {
  (void)wanted;
  wf_array results[2], slopes[2], a = wf_unpack_factors(pack, cotangents, results, slopes);
  if (pack->output_count == 1) wf_factorise(&wf_eigh_primitive, a, false, results, 2);
  wf_array v = results[1], vh = wf_adjoint(v), left = wf_mul(v, wf_as_row(slopes[0]));
  if (pack->output_count > 1 && cotangents[1]) {
    left = wf_add(left, wf_matmul(v, over_gaps(wf_matmul(vh, slopes[1]), results[0])));
  }
  gradients[0] = wf_transposed(wf_fold_to_lower(wf_matmul(left, vh)));
}

const wf_primitive wf_eigh_primitive = {.name = "eigh",
                                        .role = WF_ROLE_KERNEL,
                                        .kernel = WF_KERNEL_EIGH,
                                        .dense = true,
                                        .can_fail = true,
                                        .batches = true,
                                        .infer = infer_eigh,
                                        .vjp_all = eigh_vjp};

static wf_status infer_eig(const wf_call *call, wf_type *results) {
  return wf_infer_factors(WF_KERNEL_EIG, "eig", call, results);
}

const wf_primitive wf_eig_primitive = {.name = "eig",
                                       .role = WF_ROLE_KERNEL,
                                       .kernel = WF_KERNEL_EIG,
                                       .dense = true,
                                       .can_fail = true,
                                       .batches = true,
                                       .infer = infer_eig};

// `upper` says which triangle stands for a Hermitian matrix, and is NULL for a general one.
static wf_status eigen(const char *op, wf_array a, const bool *upper, wf_array *values,
                       wf_array *vectors) {
  wf_scope scope = wf_scope_open();
  wf_array results[2];
  int count = vectors ? 2 : 1;
  wf_status status = wf_check_square(op, a);
  if (!status) {
    wf_array wide = wf_as_wide_float(a);
    if (upper) wide = wf_triangle(*upper ? wf_adjoint(wide) : wide, false);
    wf_factorise(upper ? &wf_eigh_primitive : &wf_eig_primitive, wide, false, results, count);
  }
  return wf_give_matrices(&scope, status, a, results, (wf_array *[]){values, vectors}, count);
}

wf_status(wf_linalg_eigh)(wf_array a, wf_array *values, wf_array *vectors,
                          const wf_triangle_options *options) {
  return eigen("eigh", a, &(bool){wf_wants_upper(options)}, values, vectors);
}

wf_array(wf_linalg_eigvalsh)(wf_array a, const wf_triangle_options *options) {
  wf_array values;
  eigen("eigvalsh", a, &(bool){wf_wants_upper(options)}, &values, NULL);
  return values;
}

wf_status wf_linalg_eig(wf_array a, wf_array *values, wf_array *vectors) {
  return eigen("eig", a, NULL, values, vectors);
}

wf_array wf_linalg_eigvals(wf_array a) {
  wf_array values;
  eigen("eigvals", a, NULL, &values, NULL);
  return values;
}

// Singular values.

static wf_status infer_svd(const wf_call *call, wf_type *results) {
  return wf_infer_factors(WF_KERNEL_SVD, "svd", call, results);
}

// What dU adds to dA, but for the factor V' on the right. dV adds the adjoint of the same in V.
static wf_array vectors_gradient(wf_array u, wf_array du, wf_array s) {
  WF_PROPAGATE(u);
  wf_array inner = wf_matmul(wf_adjoint(u), du), skew = wf_sub(inner, wf_adjoint(inner));
  wf_array core = wf_mul(over_gaps(skew, wf_square(s)), wf_as_row(s));
  if (u->dtype == WF_COMPLEX64) {
    // U and V share the turning of each pair of vectors' phase.
    core = wf_where(wf_diagonal_offsets(core), core, wf_div(skew, wf_mul(wf_as_row(s), 4)));
  }
  wf_array within = wf_matmul(u, core);
  if (wf_dim(u, -1) == wf_dim(u, -2)) return within;
  return wf_add(within, wf_div(wf_sub(du, wf_matmul(u, inner)), wf_as_row(s)));
}

static void svd_vjp(wf_array pack, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  (void)wanted;
  wf_array results[3], slopes[3], a = wf_unpack_factors(pack, cotangents, results, slopes);
  bool has_vectors = pack->output_count > 1;
  bool moves_u = has_vectors && cotangents[1], moves_v = has_vectors && cotangents[2];
  int64_t rows = wf_dim(pack->inputs[0], -1), columns = wf_dim(pack->inputs[0], -2);
  if (((const wf_factor_attributes *)pack->attributes)->full &&
      ((moves_u && rows > columns) || (moves_v && columns > rows))) {
    gradients[0] =
        wf_error_array(WF_UNSUPPORTED_ERROR,
                       "[svd] the vectors of a matrix that is not square have a gradient "
                       "only with `reduced`, since the others are arbitrary");
    return;
  }
  if (!has_vectors) wf_factorise(&wf_svd_primitive, a, false, results, 3);
  int64_t least = wf_min64(rows, columns);
  wf_array s = results[0], u = wf_narrow(results[1], -1, 0, least);
  wf_array vh = wf_narrow(results[2], -2, 0, least), left = wf_mul(u, wf_as_row(slopes[0]));
  if (moves_u) left = wf_add(left, vectors_gradient(u, slopes[1], s));
  wf_array da = wf_matmul(left, vh);
  if (moves_v) {
    wf_array right = vectors_gradient(wf_adjoint(vh), wf_adjoint(slopes[2]), s);
    da = wf_add(da, wf_matmul(u, wf_adjoint(right)));
  }
  gradients[0] = wf_transposed(da);
}

const wf_primitive wf_svd_primitive = {.name = "svd",
                                       .role = WF_ROLE_KERNEL,
                                       .kernel = WF_KERNEL_SVD,
                                       .dense = true,
                                       .can_fail = true,
                                       .batches = true,
                                       .infer = infer_svd,
                                       .vjp_all = svd_vjp};

// Gives s, U and V'. A wide matrix goes as its adjoint, since cuSOLVER takes only tall ones.
static void decompose(wf_array a, bool full, wf_array *results, int count) {
  bool is_wide = wf_dim(a, -2) < wf_dim(a, -1);
  wf_factorise(&wf_svd_primitive, is_wide ? wf_adjoint(a) : a, full, results, count);
  if (!is_wide || count == 1) return;
  wf_array v = results[1];
  results[1] = wf_adjoint(results[2]);
  results[2] = wf_adjoint(v);
}

wf_status(wf_linalg_svd)(wf_array a, wf_array *u, wf_array *s, wf_array *vh,
                         const wf_svd_options *options) {
  wf_svd_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_scope scope = wf_scope_open();
  wf_array results[3];
  int count = u || vh ? 3 : 1;
  wf_status status = wf_check_matrices("svd", a);
  if (!status) {
    decompose(wf_as_wide_float(a), !given.reduced, results, count);
    // The kernel writes nothing for an empty matrix, to which any basis will do.
    for (int i = 1; i < count && a->size == 0 && !given.reduced; i++)
      results[i] = wf_identity_for(results[i]);
  }
  return wf_give_matrices(&scope, status, a, results, (wf_array *[]){s, u, vh}, count);
}

wf_array wf_linalg_svdvals(wf_array a) {
  wf_array s;
  wf_linalg_svd(a, NULL, &s, NULL);
  return s;
}

// The pseudo-inverse.

static wf_status infer_pinv(const wf_call *call, wf_type *result) {
  return wf_infer_closed_form("pinv", call, 2, 0, result);
}

// dA = -P' dP P' + (I - A P) dP' P P' + P' P dP' (I - P A), while the rank stays the same. Unlike
// the SVD's rule, it holds where singular values repeat.
static wf_array tall_pinv_gradient(wf_array a, wf_array p, wf_array dp) {
  wf_array ph = wf_adjoint(p), dph = wf_adjoint(dp);
  wf_array left = wf_matmul(dph, wf_matmul(p, ph)), right = wf_matmul(ph, wf_matmul(p, dph));
  wf_array da = wf_sub(wf_add(left, right), wf_matmul(ph, wf_matmul(dp, ph)));
  return wf_sub(da, wf_add(wf_matmul(a, wf_matmul(p, left)), wf_matmul(right, wf_matmul(p, a))));
}

// A wide matrix is treated as the adjoint of a tall one, so that no product has two long sides.
static wf_array pinv_vjp(wf_array p, wf_array dp, int input) {
  if (input != 1) return NULL;
  wf_array a = p->inputs[1];
  if (wf_dim(a, -2) >= wf_dim(a, -1)) return tall_pinv_gradient(a, p, dp);
  return wf_adjoint(tall_pinv_gradient(wf_adjoint(a), wf_adjoint(p), wf_adjoint(dp)));
}

const wf_primitive wf_pinv_primitive = {.name = "pinv",
                                        .role = WF_ROLE_VIEW,
                                        .batches = true,
                                        .infer = infer_pinv,
                                        .index_map = wf_same_places,
                                        .vjp = pinv_vjp};

wf_array(wf_linalg_pinv)(wf_array a, const wf_pinv_options *options) {
  if (wf_check_matrices("pinv", a)) return wf_last_error_array();
  wf_pinv_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t rows = wf_dim(a, -2), columns = wf_dim(a, -1);
  double tolerance = given.tolerance.is_set
                         ? given.tolerance.value
                         : (double)wf_max64(rows, columns) * wf_epsilon_of(a->dtype);
  if (!(tolerance >= 0)) {
    return wf_error_array(WF_VALUE_ERROR, "[pinv] the tolerance is %g; it must be 0 or more",
                          tolerance);
  }
  WF_SCOPE;
  wf_array wide = wf_as_wide_float(a), svd[3];
  decompose(wf_stop_gradient(wide), false, svd, 3);
  wf_array cutoff = wf_mul(wf_narrow(svd[0], -1, 0, rows && columns), tolerance);
  wf_array scales = wf_where(wf_greater(svd[0], cutoff), wf_reciprocal(svd[0]), 0);
  wf_array p = wf_matmul(wf_mul(wf_adjoint(svd[2]), wf_as_row(scales)), wf_adjoint(svd[1]));
  p = wf_apply(&wf_pinv_primitive, NULL, 0, (wf_array[]){p, wide}, 2);
  return wf_escape(wf_matrix_result(p, a->dtype));
}
