// The QR primitive.
#include "base/util.h"
#include "ops/linalg.h"

static wf_status infer(const wf_call *call, wf_type *results) {
  return wf_infer_factors(WF_KERNEL_QR, "qr", call, results);
}

// For a square R: dA = (dQ + Q S) R'^-1, where S is Hermitian with the lower triangle of
// R dR' - dQ' Q.
static wf_array tall_gradient(wf_array q, wf_array r, wf_array dq, wf_array dr) {
  wf_array m = wf_sub(wf_matmul(r, wf_adjoint(dr)), wf_matmul(wf_adjoint(dq), q));
  wf_array half = wf_fold_to_lower(wf_triangle(m, false));
  wf_array s = wf_where(wf_greater(wf_diagonal_offsets(m), 0), wf_adjoint(half), half);
  wf_array sum = wf_adjoint(wf_add(dq, wf_matmul(q, s)));
  return wf_adjoint(wf_substitute(r, sum, (wf_triangular_attributes){.upper = 1}));
}

// The columns of a wide matrix beyond its first square, Y, give the rest of R as Q' Y.
static void vjp_all(wf_array pack, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  (void)wanted;
  wf_array results[2], slopes[2], a = wf_unpack_factors(pack, cotangents, results, slopes);
  int64_t columns = wf_dim(pack->inputs[0], -2);
  int64_t least = wf_min64(columns, wf_dim(pack->inputs[0], -1)), extra = columns - least;
  wf_array q = results[0], r = wf_triangle(wf_narrow(results[1], -2, 0, least), true);
  wf_array dq = slopes[0], dr = wf_triangle(wf_narrow(slopes[1], -2, 0, least), true);
  wf_array rest = wf_narrow(dr, -1, least, extra);
  if (extra) dq = wf_add(dq, wf_matmul(wf_narrow(a, -1, least, extra), wf_adjoint(rest)));
  wf_array da = tall_gradient(q, wf_narrow(r, -1, 0, least), dq, wf_narrow(dr, -1, 0, least));
  if (extra) da = wf_concatenate(WF_ARRAYS(da, wf_matmul(q, rest)), -1);
  gradients[0] = wf_transposed(da);
}

const wf_primitive wf_qr_primitive = {.name = "qr",
                                      .role = WF_ROLE_KERNEL,
                                      .kernel = WF_KERNEL_QR,
                                      .dense = true,
                                      .batches = true,
                                      .infer = infer,
                                      .vjp_all = vjp_all};

wf_status wf_linalg_qr(wf_array a, wf_array *q, wf_array *r) {
  wf_scope scope = wf_scope_open();
  wf_array results[2];
  wf_status status = wf_check_matrices("qr", a);
  if (!status) {
    wf_factorise(&wf_qr_primitive, wf_as_wide_float(a), false, results, 2);
    int64_t least = wf_min64(wf_dim(a, -1), wf_dim(a, -2));
    results[1] = wf_triangle(wf_narrow(results[1], -2, 0, least), true);
  }
  return wf_give_matrices(&scope, status, a, results, (wf_array *[]){q, r}, 2);
}
