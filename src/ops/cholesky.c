// The Cholesky primitive, and the inverse from its factor.
#include "ops/linalg.h"

static const wf_triangular_attributes upper_triangle = {.upper = 1};

static wf_status infer(const wf_call *call, wf_type *results) {
  return wf_infer_factors(WF_KERNEL_CHOLESKY, "cholesky", call, results);
}

// dA = L'^-1 P L^-1, where P is the lower triangle of L' dL with half its diagonal.
static void vjp_all(wf_array pack, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  (void)wanted;
  wf_array l, dl;
  wf_unpack_factors(pack, cotangents, &l, &dl);
  wf_array lh = wf_adjoint(wf_triangle(l, false));
  wf_array p = wf_triangle(wf_matmul(lh, wf_triangle(dl, false)), false);
  p = wf_where(wf_diagonal_offsets(p), p, wf_mul(p, 0.5));
  wf_array left = wf_substitute(lh, p, upper_triangle);
  // This is dA', which folds to the same.
  wf_array both = wf_substitute(lh, wf_adjoint(left), upper_triangle);
  gradients[0] = wf_transposed(wf_fold_to_lower(both));
}

const wf_primitive wf_cholesky_primitive = {.name = "cholesky",
                                            .role = WF_ROLE_KERNEL,
                                            .kernel = WF_KERNEL_CHOLESKY,
                                            .dense = true,
                                            .can_fail = true,
                                            .batches = true,
                                            .infer = infer,
                                            .vjp_all = vjp_all};

wf_array(wf_linalg_cholesky)(wf_array a, const wf_triangle_options *options) {
  if (wf_check_square("cholesky", a)) return wf_last_error_array();
  WF_SCOPE;
  bool upper = wf_wants_upper(options);
  wf_array wide = wf_as_wide_float(a), l;
  wf_factorise(&wf_cholesky_primitive, wf_triangle(upper ? wf_adjoint(wide) : wide, false), false,
               &l, 1);
  return wf_escape(wf_matrix_result(wf_triangle(upper ? wf_adjoint(l) : l, upper), a->dtype));
}

wf_array(wf_linalg_cholesky_inv)(wf_array factor, const wf_triangle_options *options) {
  if (wf_check_square("cholesky_inv", factor)) return wf_last_error_array();
  WF_SCOPE;
  wf_array inverse = (wf_linalg_tri_inv)(wf_as_wide_float(factor), options);
  wf_array product = wf_wants_upper(options) ? wf_matmul(inverse, wf_adjoint(inverse))
                                             : wf_matmul(wf_adjoint(inverse), inverse);
  return wf_escape(wf_matrix_result(product, factor->dtype));
}
