// The rowwise primitive, which is softmax, cross-entropy or a norm, and the gradient of a norm.
#include "ops/rowwise.h"

// The kernel gives a row to one thread or group, so longer ones are better left to reductions.
enum { LONGEST_ROW = 1 << 18 };

static bool second_input_fits(wf_rowwise_op op, wf_array x, wf_array other) {
  if (wf_rowwise_takes_cotangent(op)) {
    return other->dtype == x->dtype && wf_ints_equal(wf_shape(other), wf_shape(x));
  }
  return other->dtype == WF_INT64 &&
         wf_ints_equal(wf_shape(other), (wf_ints){x->shape, (size_t)x->ndim - 1});
}

static bool is_valid(const wf_call *call) {
  const wf_rowwise_attributes *how = call->attributes;
  if (call->attribute_size != sizeof *how || call->output_count) return false;
  bool takes_two = wf_rowwise_takes_labels(how->op) || wf_rowwise_takes_cotangent(how->op);
  if (how->op >= WF_ROWWISE_OP_COUNT || call->input_count != 1 + takes_two) return false;
  wf_array x = call->inputs[0];
  return wf_dtype_is_float(x->dtype) && x->ndim > 0 && x->shape[x->ndim - 1] > 0 &&
         (!takes_two || second_input_fits(how->op, x, call->inputs[1]));
}

static wf_status infer(const wf_call *call, wf_type *result) {
  if (!is_valid(call)) {
    return wf_fail(WF_VALUE_ERROR, "[rowwise] the inputs do not fit the attributes");
  }
  const wf_rowwise_attributes *how = call->attributes;
  *result = wf_type_of(call->inputs[0]);
  result->ndim -= wf_rowwise_reduces(how->op);
  if (how->widens) result->dtype = wf_wide_dtype(result->dtype);
  return WF_OK;
}

static wf_array row_sum(wf_array a) { return wf_sum(a, .axes = WF_AXES(-1), .keepdims = true); }
static wf_array row_mean(wf_array a) { return wf_mean(a, .axes = WF_AXES(-1), .keepdims = true); }

static wf_array composite_norm(const wf_rowwise_attributes *how, wf_array x, wf_array cotangent) {
  bool centers = wf_rowwise_centers(how->op);
  if (centers) x = wf_sub(x, row_mean(x));
  wf_array scale = wf_rsqrt(wf_add(row_mean(wf_square(x)), how->eps)), y = wf_mul(x, scale);
  if (!cotangent) return y;
  wf_array g = wf_as_wide_float(cotangent);
  if (centers) g = wf_sub(g, row_mean(g));
  return wf_mul(scale, wf_sub(g, wf_mul(y, row_mean(wf_mul(g, y)))));
}

static wf_array composite_cross_entropy(wf_rowwise_op op, wf_array x, wf_array labels) {
  wf_array is_label = wf_equal(wf_as_column(labels), wf_iota(wf_dim(x, -1), WF_INT64));
  if (op == WF_ROWWISE_CROSS_ENTROPY_SLOPE) {
    return wf_sub(wf_composite_softmax(WF_ROWWISE_SOFTMAX, x, WF_AXES(-1)), is_label);
  }
  // A select keeps out the 0 * -infinity of a product.
  wf_array logs = wf_composite_softmax(WF_ROWWISE_LOG_SOFTMAX, x, WF_AXES(-1));
  return row_sum(wf_where(is_label, wf_neg(logs), 0));
}

static wf_array decompose(const wf_call *call) {
  const wf_rowwise_attributes *how = call->attributes;
  wf_array x = wf_as_wide_float(call->inputs[0]);
  wf_array other = call->input_count > 1 ? call->inputs[1] : NULL;
  WF_PROPAGATE(x);
  wf_array y = wf_rowwise_is_norm(how->op) ? composite_norm(how, x, other)
               : other                     ? composite_cross_entropy(how->op, x, other)
                                           : wf_composite_softmax(how->op, x, WF_AXES(-1));
  if (wf_rowwise_reduces(how->op)) y = wf_squeeze(y, .axes = WF_AXES(-1));
  return how->widens ? y : wf_astype(y, call->inputs[0]->dtype);
}

// Rules that need probabilities compute them again: that takes no memory until it is needed, and a
// rounded logarithm would give poor ones.
static wf_array wide_rowwise(wf_rowwise_op op, wf_array x, wf_array other) {
  return wf_rowwise((wf_rowwise_attributes){.op = op, .widens = true}, x, other);
}

static wf_array softmax_vjp(wf_array p, wf_array g) {
  return wf_mul(p, wf_sub(g, row_sum(wf_mul(g, p))));
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  wf_rowwise_attributes how = *(const wf_rowwise_attributes *)node->attributes;
  wf_array x = node->inputs[input], g = wf_as_wide_float(cotangent);
  switch (how.op) {
  case WF_ROWWISE_SOFTMAX: return softmax_vjp(wf_as_wide_float(node), g);
  case WF_ROWWISE_LOG_SOFTMAX:
    return wf_sub(g, wf_mul(wide_rowwise(WF_ROWWISE_SOFTMAX, x, NULL), row_sum(g)));
  case WF_ROWWISE_LOGSUMEXP:
    return wf_mul(wide_rowwise(WF_ROWWISE_SOFTMAX, x, NULL), wf_as_column(g));
  case WF_ROWWISE_CROSS_ENTROPY:
    return wf_mul(wide_rowwise(WF_ROWWISE_CROSS_ENTROPY_SLOPE, x, node->inputs[1]),
                  wf_as_column(g));
  case WF_ROWWISE_CROSS_ENTROPY_SLOPE:
    return softmax_vjp(wide_rowwise(WF_ROWWISE_SOFTMAX, x, NULL), g);
  default:
    how.op = wf_rowwise_centers(how.op) ? WF_ROWWISE_LAYER_NORM_GRAD : WF_ROWWISE_RMS_NORM_GRAD;
    return wf_rowwise(how, x, cotangent);
  }
}

const wf_primitive wf_rowwise_primitive = {.name = "rowwise",
                                           .role = WF_ROLE_KERNEL,
                                           .kernel = WF_KERNEL_ROWWISE,
                                           .dense = true,
                                           .batches = true,
                                           .infer = infer,
                                           .vjp = vjp,
                                           .decompose = decompose};

// The same kernel, with no rule: its decomposition is differentiated.
const wf_primitive wf_norm_grad_primitive = {.name = "norm_grad",
                                             .role = WF_ROLE_KERNEL,
                                             .kernel = WF_KERNEL_ROWWISE,
                                             .dense = true,
                                             .batches = true,
                                             .infer = infer,
                                             .decompose = decompose};

wf_array wf_rowwise(wf_rowwise_attributes how, wf_array x, wf_array other) {
  WF_PROPAGATE(x, other ? other : x);
  wf_array inputs[] = {x, other};
  int count = other ? 2 : 1;
  if (x->size == 0 || wf_dim(x, -1) > LONGEST_ROW) {
    return decompose(&(wf_call){&how, inputs, count, 0, sizeof how});
  }
  for (int i = 0; i < count; i++) inputs[i] = wf_contiguous(inputs[i]);
  bool is_grad = wf_rowwise_takes_cotangent(how.op);
  return wf_apply(is_grad ? &wf_norm_grad_primitive : &wf_rowwise_primitive, &how, sizeof how,
                  inputs, count);
}
