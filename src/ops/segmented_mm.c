// The segmented_mm primitive: one product for each range of the inner axis.
#include "ops/index.h"
#include "ops/indexed_matmul.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_array *in = call->inputs;
  bool fits = call->input_count == 3;
  for (int i = 0; fits && i < 3; i++) fits = in[i]->ndim == 2 && in[i]->size > 0;
  if (!fits || in[0]->shape[1] != in[1]->shape[0] || in[0]->dtype != in[1]->dtype ||
      !wf_dtype_is_float(in[0]->dtype) || in[2]->dtype != WF_INT64 || in[2]->shape[1] != 2) {
    return wf_fail(WF_VALUE_ERROR, "[segmented_mm] the kernel's operands do not fit together");
  }
  *result = (wf_type){in[0]->dtype, 3, {in[2]->shape[0], in[0]->shape[0], in[1]->shape[1]}};
  return WF_OK;
}

// Segments may overlap, so each adds its share over the whole inner axis, masked to its range.
static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  wf_array a = node->inputs[0], b = node->inputs[1], bounds = node->inputs[2];
  wf_array k = wf_iota(a->shape[1], WF_INT64);
  wf_array inside = wf_logical_and(wf_greater_equal(k, wf_narrow(bounds, 1, 0, 1)),
                                   wf_less(k, wf_narrow(bounds, 1, 1, 1)));
  wf_array shares =
      input == 0 ? wf_matmul(cotangent, wf_transpose(b)) : wf_matmul(wf_transpose(a), cotangent);
  return wf_where(wf_expand_dims(inside, WF_AXES(1 + input)), shares, 0);
}

static int64_t index_limit(const wf_call *call, int input) {
  return input == 2 ? call->inputs[0]->shape[1] + 1 : -1;
}

const wf_primitive wf_segmented_mm_primitive = {.name = "segmented_mm",
                                                .role = WF_ROLE_KERNEL,
                                                .kernel = WF_KERNEL_SEGMENTED_MM,
                                                .infer = infer,
                                                .index_limit = index_limit,
                                                .vjp = vjp};

wf_array wf_segmented_checked(wf_array a, wf_array b, wf_array bounds) {
  return wf_apply(&wf_segmented_mm_primitive, NULL, 0, (wf_array[]){a, b, bounds}, 3);
}

wf_array wf_segmented_mm(wf_array a, wf_array b, wf_array segments) {
  static const char op[] = "segmented_mm";
  WF_PROPAGATE(a, b, segments);
  if (a->ndim != 2 || b->ndim != 2 || a->shape[1] != b->shape[0]) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] shapes %s and %s are not (M,K) and (K,N)", op,
                          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  if (segments->ndim == 0 || segments->shape[segments->ndim - 1] != 2) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] segments of shape %s are not pairs (...,2)", op,
                          WF_INTS_TEXT(wf_shape(segments)));
  }
  if (!wf_dtype_is_integer(segments->dtype)) {
    return wf_refuse_dtype(op, "integer segments", segments->dtype);
  }
  wf_type result = wf_type_of(segments);
  result.dtype = wf_promote_types(a->dtype, b->dtype);
  if (!wf_dtype_is_float(result.dtype)) return wf_refuse_dtype(op, "real floats", result.dtype);
  result.shape[result.ndim - 1] = a->shape[0];
  if (wf_append_axis(op, &result, b->shape[1])) return wf_last_error_array();
  if (!a->size || !b->size || !segments->size) {
    return wf_zeros(wf_type_shape(&result), result.dtype);
  }

  WF_SCOPE;
  // A bound is an index among K + 1 places, but a negative one counts back from K.
  if (wf_dtype_is_signed_integer(segments->dtype)) {
    segments = wf_astype(segments, WF_INT64);
    segments = wf_sub(segments, wf_less(segments, 0));
  }
  wf_array bounds = wf_reshape(wf_checked_indices(op, segments, a->shape[1] + 1), WF_SHAPE(-1, 2));
  wf_array products =
      wf_segmented_checked(wf_astype(a, result.dtype), wf_astype(b, result.dtype), bounds);
  return wf_escape(wf_reshape(products, wf_type_shape(&result)));
}
