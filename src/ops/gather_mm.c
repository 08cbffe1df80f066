// The gather_mm primitive, and the picking of matrices that quantised products share with it.
#include "ops/index.h"
#include "ops/indexed_matmul.h"

static int64_t matrix_count(wf_array a) {
  int64_t count = 1;
  for (int axis = 0; axis < a->ndim - 2; axis++) count *= a->shape[axis];
  return count;
}

wf_array wf_as_matrices(wf_array a) {
  WF_PROPAGATE(a);
  int64_t rows = a->ndim > 1 ? a->shape[a->ndim - 2] : 1;
  return wf_reshape(a, WF_SHAPE(matrix_count(a), rows, a->shape[a->ndim - 1]));
}

wf_status wf_append_axis(const char *op, wf_type *type, int64_t length) {
  if (type->ndim == WF_MAX_NDIM) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the result would have more than %d axes", op, WF_MAX_NDIM);
  }
  type->shape[type->ndim++] = length;
  return WF_OK;
}

static wf_array pick(const char *op, wf_array a, wf_array indices) {
  if (indices) return wf_checked_indices(op, indices, matrix_count(a));
  return wf_reshape(wf_iota(matrix_count(a), WF_INT64), wf_leading_axes(a));
}

wf_status wf_pick_matrices(const char *op, wf_array a, wf_array b, wf_array lhs, wf_array rhs,
                           wf_picks *picks) {
  lhs = pick(op, a, lhs);
  rhs = pick(op, b, rhs);
  if (wf_check(lhs) || wf_check(rhs)) return wf_last_status();
  picks->batch = wf_type_of(lhs);
  if (wf_broadcast_into(op, &picks->batch, wf_shape(rhs))) return wf_last_status();
  picks->lhs = wf_flatten(wf_broadcast_to(lhs, wf_type_shape(&picks->batch)));
  picks->rhs = wf_flatten(wf_broadcast_to(rhs, wf_type_shape(&picks->batch)));
  return wf_check(picks->lhs) || wf_check(picks->rhs) ? wf_last_status() : WF_OK;
}

bool wf_are_picks(wf_array lhs, wf_array rhs) {
  return lhs->dtype == WF_INT64 && rhs->dtype == WF_INT64 && lhs->ndim == 1 && rhs->ndim == 1 &&
         lhs->size == rhs->size && lhs->size > 0;
}

static wf_array along_matrices(wf_array indices) { return wf_reshape(indices, WF_SHAPE(-1, 1, 1)); }

wf_array wf_picked_lhs_gradient(wf_array a, wf_array lhs, wf_array gradients) {
  return wf_scatter_checked(WF_SCATTER_ADD, wf_zeros_like(a), along_matrices(lhs), gradients, 0);
}

// Sorted by their right factor, the rows of the products that share one are a segment.
wf_array wf_picked_rhs_gradient(wf_array a, wf_array lhs, wf_array rhs, int64_t count,
                                wf_array cotangent) {
  WF_PROPAGATE(a, lhs, rhs, cotangent);
  wf_array order = wf_astype(wf_argsort(rhs), WF_INT64);
  wf_array left = wf_gather_checked(a, along_matrices(wf_gather_checked(lhs, order, 0)), 0);
  wf_array right = wf_gather_checked(cotangent, along_matrices(order), 0);
  wf_array limits =
      wf_add(wf_reshape(wf_iota(count, WF_INT64), WF_SHAPE(count, 1)), wf_iota(2, WF_INT64));
  wf_array below = wf_astype(wf_less(rhs, wf_expand_dims(limits, WF_AXES(-1))), WF_INT64);
  wf_array bounds = wf_mul(wf_sum(below, .axes = WF_AXES(-1)), a->shape[1]);
  return wf_segmented_checked(wf_transpose(wf_flatten(left, .to = WF_INT(1))),
                              wf_flatten(right, .to = WF_INT(1)), bounds);
}

wf_array wf_merge_matrices(const wf_batch *batch, int input, bool repeats) {
  wf_array a = batch->inputs[input];
  WF_PROPAGATE(a);
  if (!batch->mapped[input]) {
    if (!repeats) return a;
    a = wf_broadcast_to(a, WF_SHAPE(batch->length, a->shape[0], a->shape[1], a->shape[2]));
  }
  return wf_flatten(a, .to = WF_INT(1));
}

wf_array wf_merge_picks(const wf_batch *batch, wf_array indices, int64_t step) {
  wf_array examples = wf_reshape(wf_iota(batch->length, WF_INT64), WF_SHAPE(batch->length, 1));
  return wf_flatten(wf_add(indices, wf_mul(examples, step)));
}

static wf_array multiply(wf_array a, wf_array b, wf_array lhs, wf_array rhs) {
  return wf_apply(&wf_gather_mm_primitive, NULL, 0, (wf_array[]){a, b, lhs, rhs}, 4);
}

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_array *in = call->inputs;
  if (call->input_count != 4 || in[0]->ndim != 3 || in[1]->ndim != 3 || !in[0]->size ||
      !in[1]->size || in[0]->shape[2] != in[1]->shape[1] || in[0]->dtype != in[1]->dtype ||
      !wf_dtype_is_float(in[0]->dtype) || !wf_are_picks(in[2], in[3])) {
    return wf_fail(WF_VALUE_ERROR, "[gather_mm] the kernel's operands do not fit together");
  }
  *result = (wf_type){in[0]->dtype, 3, {in[2]->size, in[0]->shape[1], in[1]->shape[2]}};
  return WF_OK;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  wf_array a = node->inputs[0], b = node->inputs[1], lhs = node->inputs[2], rhs = node->inputs[3];
  if (input == 1) return wf_picked_rhs_gradient(a, lhs, rhs, b->shape[0], cotangent);
  wf_array each = multiply(cotangent, wf_swapaxes(b, 1, 2), wf_iota(lhs->size, WF_INT64), rhs);
  return wf_picked_lhs_gradient(a, lhs, each);
}

static wf_array vmap(const wf_batch *batch) {
  const int64_t *shape = batch->node->shape;
  wf_ints whole = WF_SHAPE(batch->length, shape[0], shape[1], shape[2]);
  if (batch->length == 0) return wf_zeros(whole, batch->node->dtype);
  wf_array factors[2], picks[2];
  for (int i = 0; i < 2; i++) {
    int64_t step = batch->mapped[i] ? wf_dim(batch->inputs[i], 1) : 0;
    factors[i] = wf_merge_matrices(batch, i, false);
    picks[i] = wf_merge_picks(batch, batch->inputs[2 + i], step);
  }
  return wf_reshape(multiply(factors[0], factors[1], picks[0], picks[1]), whole);
}

static int64_t index_limit(const wf_call *call, int input) {
  return input >= 2 ? call->inputs[input - 2]->shape[0] : -1;
}

const wf_primitive wf_gather_mm_primitive = {.name = "gather_mm",
                                             .role = WF_ROLE_KERNEL,
                                             .kernel = WF_KERNEL_GATHER_MM,
                                             .infer = infer,
                                             .index_limit = index_limit,
                                             .vjp = vjp,
                                             .vmap = vmap};

wf_array(wf_gather_mm)(wf_array a, wf_array b, const wf_gather_mm_options *options) {
  static const char op[] = "gather_mm";
  WF_PROPAGATE(a, b);
  wf_gather_mm_options given;
  wf_copy_options(&given, sizeof given, options);
  if (a->ndim == 0 || b->ndim == 0 ||
      a->shape[a->ndim - 1] != b->shape[b->ndim > 1 ? b->ndim - 2 : 0]) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] matrices of shapes %s and %s cannot be multiplied",
                          op, WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  wf_dtype dtype = wf_promote_types(a->dtype, b->dtype);
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype(op, "real floats", dtype);

  WF_SCOPE;
  wf_picks picks = {0};
  if (wf_pick_matrices(op, a, b, given.lhs_indices, given.rhs_indices, &picks) ||
      (a->ndim > 1 && wf_append_axis(op, &picks.batch, a->shape[a->ndim - 2])) ||
      (b->ndim > 1 && wf_append_axis(op, &picks.batch, b->shape[b->ndim - 1]))) {
    return wf_escape(wf_last_error_array());
  }
  wf_ints shape = wf_type_shape(&picks.batch);
  if (!a->size || !b->size || !picks.lhs->size) return wf_escape(wf_zeros(shape, dtype));
  if (b->ndim == 1) b = wf_expand_dims(b, WF_AXES(1));
  wf_array product = multiply(wf_as_matrices(wf_astype(a, dtype)),
                              wf_as_matrices(wf_astype(b, dtype)), picks.lhs, picks.rhs);
  return wf_escape(wf_reshape(product, shape));
}
