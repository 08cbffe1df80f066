// The triangular-solve primitive, and the operands of any linear system.
#include "ops/linalg.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  if (call->input_count != 2 || call->attribute_size != sizeof(wf_triangular_attributes)) {
    return wf_fail(WF_VALUE_ERROR, "[solve_triangular] takes two matrices");
  }
  wf_array a = call->inputs[0], b = call->inputs[1];
  if (wf_check_square("solve_triangular", a) || wf_check_matrices("solve_triangular", b)) {
    return wf_last_status();
  }
  *result = wf_type_of(b);
  if (a->dtype == b->dtype && a->dtype == wf_wide_dtype(wf_inexact_dtype(a->dtype)) &&
      wf_ints_equal(wf_leading_axes(a), wf_leading_axes(b)) && wf_dim(a, -1) == wf_dim(b, -2)) {
    return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR, "[solve_triangular] the operands' dtypes or shapes do not agree");
}

// dB = A'^-1 dX, and dA = -dB X' where A is read.
static void vjp_all(wf_array node, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  const wf_triangular_attributes *how = node->attributes;
  wf_triangular_attributes flipped = {!how->upper, how->unit_diagonal};
  gradients[1] = wf_substitute(wf_adjoint(node->inputs[0]), cotangents[0], flipped);
  if (!wanted[0]) return;
  wf_array da = wf_triangle(wf_neg(wf_matmul(gradients[1], wf_adjoint(node))), how->upper);
  gradients[0] = how->unit_diagonal ? wf_where(wf_diagonal_offsets(da), da, 0) : da;
}

const wf_primitive wf_triangular_solve_primitive = {.name = "triangular_solve",
                                                    .role = WF_ROLE_KERNEL,
                                                    .kernel = WF_KERNEL_TRIANGULAR_SOLVE,
                                                    .dense = true,
                                                    .can_fail = true,
                                                    .batches = true,
                                                    .infer = infer,
                                                    .vjp_all = vjp_all};

static wf_array apply(wf_array a, wf_array b, wf_triangular_attributes how) {
  const wf_array inputs[] = {wf_contiguous(a), wf_contiguous(b)};
  return wf_apply(&wf_triangular_solve_primitive, &how, sizeof how, inputs, 2);
}

static wf_array with_batch(wf_array a, wf_type batch) {
  batch.shape[batch.ndim++] = wf_dim(a, -2);
  batch.shape[batch.ndim++] = wf_dim(a, -1);
  return wf_broadcast_to(a, wf_type_shape(&batch));
}

// A batch that shares one matrix is one system with many columns.
static wf_array substitute_shared(wf_array a, wf_array b, wf_triangular_attributes how) {
  int64_t side = wf_dim(a, -1);
  wf_array rows = wf_transposed(b);
  wf_array columns = wf_transposed(wf_reshape(rows, WF_SHAPE(-1, side)));
  wf_array x = apply(wf_reshape(a, WF_SHAPE(side, side)), columns, how);
  return wf_transposed(wf_reshape(wf_transposed(x), wf_shape(rows)));
}

wf_array wf_substitute(wf_array a, wf_array b, wf_triangular_attributes how) {
  WF_PROPAGATE(a, b);
  if (wf_ints_equal(wf_leading_axes(a), wf_leading_axes(b))) return apply(a, b, how);
  int64_t side = wf_dim(a, -1);
  if (b->size > 0 && a->size == side * side && b->size / side <= INT32_MAX) {
    return substitute_shared(a, b, how);
  }
  wf_type batch = wf_type_of(a);
  batch.ndim -= 2;
  if (wf_broadcast_into("solve_triangular", &batch, wf_leading_axes(b))) {
    return wf_last_error_array();
  }
  return apply(with_batch(a, batch), with_batch(b, batch), how);
}

static wf_array with_rank(wf_array a, int ndim) {
  while (!wf_failed(a) && a->ndim < ndim) a = wf_expand_dims(a, WF_AXES(0));
  return a;
}

wf_array wf_solve_system(const char *op, wf_array a, wf_array b, bool upper,
                         wf_array (*solve)(wf_array a, wf_array b, bool upper)) {
  WF_PROPAGATE(a, b);
  WF_SCOPE;
  wf_array columns = b->ndim == 1 ? wf_as_column(b) : b;
  if (wf_check_square(op, a) || wf_check_matrices(op, columns)) {
    return wf_escape(wf_last_error_array());
  }
  wf_type batch = wf_type_of(a);
  batch.ndim -= 2;
  if (wf_dim(columns, -2) != wf_dim(a, -1) ||
      wf_broadcast_into(op, &batch, wf_leading_axes(columns))) {
    return wf_escape(wf_error_array(
        WF_VALUE_ERROR, "[%s] shapes %s and %s: the rows must agree and the batches broadcast", op,
        WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b))));
  }
  wf_dtype dtype = wf_inexact_dtype(wf_promote_types(a->dtype, b->dtype));
  wf_dtype wide = wf_wide_dtype(dtype);
  wf_array x = solve(with_rank(wf_astype(a, wide), batch.ndim + 2),
                     with_rank(wf_astype(columns, wide), batch.ndim + 2), upper);
  if (b->ndim == 1) x = wf_squeeze(x, .axes = WF_AXES(-1));
  return wf_escape(wf_matrix_result(x, dtype));
}

static wf_array solve(wf_array a, wf_array b, bool upper) {
  return wf_substitute(a, b, (wf_triangular_attributes){.upper = upper});
}

wf_array(wf_linalg_solve_triangular)(wf_array a, wf_array b, const wf_triangle_options *options) {
  return wf_solve_system("solve_triangular", a, b, wf_wants_upper(options), solve);
}

wf_array(wf_linalg_tri_inv)(wf_array a, const wf_triangle_options *options) {
  if (wf_check_square("tri_inv", a)) return wf_last_error_array();
  WF_SCOPE;
  bool upper = wf_wants_upper(options);
  wf_array wide = wf_as_wide_float(a);
  wf_array inverse = wf_triangle(solve(wide, wf_identity_for(wide), upper), upper);
  return wf_escape(wf_matrix_result(inverse, a->dtype));
}
