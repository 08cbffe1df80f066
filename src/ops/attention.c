// The attention primitive and its gradient: their types, their rules and their decompositions.
#include "ops/attention.h"

#include <math.h>

// A call's inputs by name. Those that it lacks are NULL.
typedef struct operands {
  const wf_attention_attributes *how;
  wf_array queries, keys, values, mask, lengths, cotangent, totals, drifts, result;
} operands;

static operands operands_of(const wf_call *call) {
  wf_array all[WF_ATTENTION_INPUT_COUNT];
  for (int input = 0; input < WF_ATTENTION_INPUT_COUNT; input++) {
    int place = wf_attention_place(call->attributes, input);
    all[input] = place >= 0 && place < call->input_count ? call->inputs[place] : NULL;
  }
  return (operands){call->attributes, all[0], all[1], all[2], all[3],
                    all[4],           all[5], all[6], all[7], all[8]};
}

// The type of `a`, with another length along its last axis.
static wf_type with_width(wf_array a, int64_t width) {
  wf_type type = wf_type_of(a);
  type.shape[type.ndim - 1] = width;
  return type;
}

static bool has_type(wf_array a, wf_type type) {
  return a->dtype == type.dtype && wf_ints_equal(wf_shape(a), wf_type_shape(&type));
}

static bool heads_fit(wf_array queries, wf_array keys, wf_array values) {
  int rank = queries->ndim;
  if (rank < 3 || keys->ndim != rank || values->ndim != rank) return false;
  for (int axis = rank - 3; axis < rank; axis++) {
    if (!queries->shape[axis] || !keys->shape[axis] || !values->shape[axis]) return false;
  }
  wf_type expected = wf_type_of(queries);
  expected.shape[rank - 3] = keys->shape[rank - 3];
  expected.shape[rank - 2] = keys->shape[rank - 2];
  return wf_dtype_is_float(queries->dtype) && has_type(keys, expected) &&
         has_type(values, with_width(keys, values->shape[rank - 1])) &&
         queries->shape[rank - 3] % keys->shape[rank - 3] == 0;
}

static bool limits_fit(const operands *in) {
  const wf_attention_attributes *how = in->how;
  if (how->behind < 0 || how->behind > WF_ATTENTION_UNBOUNDED) return false;
  if (how->ahead < 0 || how->ahead > WF_ATTENTION_UNBOUNDED) return false;
  wf_type type = with_width(in->queries, wf_dim(in->keys, -2));
  if (in->mask) {
    if (!wf_ints_equal(wf_shape(in->mask), wf_type_shape(&type))) return false;
    bool adds = wf_wide_dtype(in->mask->dtype) == wf_wide_dtype(type.dtype);
    if (!adds && in->mask->dtype != WF_BOOL) return false;
  }
  type.dtype = WF_INT64;
  type.ndim -= 3;
  return !in->lengths || has_type(in->lengths, type);
}

// Checks what both kernels rely on, and gives the types of the forward results.
static bool is_valid(const wf_call *call, bool is_grad, wf_type *forward) {
  const wf_attention_attributes *how = call->attributes;
  if (call->attribute_size != sizeof *how || call->output_count != (is_grad ? 3 : 2)) return false;
  int input_count = wf_attention_place(how, WF_ATTENTION_COTANGENT) + (is_grad ? 3 : 0);
  bool has_result = is_grad && call->input_count == input_count + 1;
  if (call->input_count != input_count && !has_result) return false;
  operands in = operands_of(call);
  if (!heads_fit(in.queries, in.keys, in.values) || !limits_fit(&in)) return false;
  forward[0] = forward[1] = with_width(in.queries, wf_dim(in.values, -1));
  forward[1].dtype = wf_wide_dtype(in.queries->dtype);
  forward[1].ndim--;
  if (has_result && !has_type(in.result, forward[0])) return false;
  return !is_grad || (has_type(in.cotangent, forward[0]) && has_type(in.totals, forward[1]) &&
                      has_type(in.drifts, forward[1]));
}

static wf_status infer(const wf_call *call, wf_type *results) {
  if (is_valid(call, false, results)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[attention] the inputs do not fit the attributes");
}

static wf_status infer_grad(const wf_call *call, wf_type *results) {
  wf_type forward[2];
  if (!is_valid(call, true, forward)) {
    return wf_fail(WF_VALUE_ERROR, "[attention_grad] the inputs do not fit the attributes");
  }
  for (int i = 0; i < 3; i++) results[i] = wf_type_of(call->inputs[i]);
  return WF_OK;
}

// The decompositions, which do form the matrix of scores.

// (..., heads, query_count, n), widened, with the rows of the heads that share keys in one matrix.
static wf_array by_key_head(const operands *in, wf_array a) {
  wf_type type = with_width(in->keys, wf_dim(a, -1));
  type.shape[type.ndim - 2] =
      wf_dim(in->queries, -3) / wf_dim(in->keys, -3) * wf_dim(in->queries, -2);
  return wf_reshape(wf_as_wide_float(a), wf_type_shape(&type));
}

static wf_array by_query_head(const operands *in, wf_array a) {
  WF_PROPAGATE(a);
  wf_type type = with_width(in->queries, wf_dim(a, -1));
  return wf_reshape(a, wf_type_shape(&type));
}

// Each example's number of keys, in a shape that broadcasts to the scores.
static wf_array length_of(const operands *in) {
  wf_array key_count = wf_integer_constant(wf_dim(in->keys, -2), WF_INT64);
  if (!in->lengths) return key_count;
  return wf_clip(wf_expand_dims(in->lengths, WF_AXES(-3, -2, -1)), 0, key_count);
}

// Keys or values, widened, with zeros past the length, where they may hold anything.
static wf_array live_part(const operands *in, wf_array a) {
  wf_array wide = wf_as_wide_float(a);
  if (!in->lengths) return wide;
  return wf_where(wf_less(wf_as_column(wf_iota(wf_dim(a, -2), WF_INT64)), length_of(in)), wide, 0);
}

// Each query's row of `a` times each key's row of `b`, in the shape of the scores.
static wf_array all_dots(const operands *in, wf_array a, wf_array b) {
  return by_query_head(in, wf_matmul(by_key_head(in, a), wf_transposed(live_part(in, b))));
}

static wf_array scores_of(const operands *in) {
  int64_t query_count = wf_dim(in->queries, -2);
  wf_array length = length_of(in), key = wf_iota(wf_dim(in->keys, -2), WF_INT64);
  wf_array position =
      wf_add(wf_as_column(wf_iota(query_count, WF_INT64)), wf_sub(length, query_count));
  wf_array lag = wf_sub(position, key);
  wf_array is_near =
      wf_logical_and(wf_less_equal(-in->how->ahead, lag), wf_less_equal(lag, in->how->behind));
  wf_array is_seen = wf_logical_and(is_near, wf_less(key, length));
  wf_array scores = wf_mul(all_dots(in, in->queries, in->keys), in->how->scale);
  if (in->mask && in->mask->dtype == WF_BOOL) {
    is_seen = wf_logical_and(is_seen, in->mask);
  } else if (in->mask) {
    is_seen = wf_logical_and(is_seen, wf_not_equal(in->mask, -INFINITY));
    scores = wf_add(scores, in->mask);
  }
  return wf_where(is_seen, scores, -INFINITY);
}

// Subtracting this, and not -infinity itself, leaves a row of -infinity as it is.
static wf_array as_shift(wf_array a) { return wf_where(wf_equal(a, -INFINITY), 0, a); }

static void decompose(const wf_call *call, wf_array *outputs) {
  operands in = operands_of(call);
  wf_array scores = scores_of(&in);
  wf_array peak = wf_stop_gradient(wf_max(scores, .axes = WF_AXES(-1), .keepdims = true));
  wf_array weights = wf_exp(wf_sub(scores, as_shift(peak)));
  wf_array total = wf_sum(weights, .axes = WF_AXES(-1), .keepdims = true);
  total = wf_where(wf_equal(total, 0), 1, total);
  wf_array mixed = wf_matmul(by_key_head(&in, wf_div(weights, total)), live_part(&in, in.values));
  outputs[0] = wf_astype(by_query_head(&in, mixed), in.queries->dtype);
  outputs[1] = wf_squeeze(wf_add(wf_log(total), peak), .axes = WF_AXES(-1));
}

static wf_array weights_of(const operands *in) {
  return wf_exp(wf_sub(scores_of(in), as_shift(wf_as_column(in->totals))));
}

static wf_array cotangent_of_scores(const operands *in, wf_array weights) {
  return wf_mul(weights, wf_sub(all_dots(in, in->cotangent, in->values), wf_as_column(in->drifts)));
}

static void decompose_grad(const wf_call *call, wf_array *outputs) {
  operands in = operands_of(call);
  wf_array weights = weights_of(&in);
  wf_array slopes = by_key_head(&in, wf_mul(cotangent_of_scores(&in, weights), in.how->scale));
  outputs[0] = by_query_head(&in, wf_matmul(slopes, live_part(&in, in.keys)));
  outputs[1] = wf_matmul(wf_transposed(slopes), by_key_head(&in, in.queries));
  outputs[2] = wf_matmul(wf_transposed(by_key_head(&in, weights)), by_key_head(&in, in.cotangent));
  for (int i = 0; i < 3; i++) outputs[i] = wf_astype(outputs[i], in.queries->dtype);
}

static void vjp_all(wf_array node, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  wf_array result = wf_output(node, 0), inputs[WF_ATTENTION_INPUT_COUNT];
  wf_array cotangent = cotangents[0] ? cotangents[0] : wf_zeros_like(result);
  wf_array drifts =
      wf_sum(wf_mul(wf_as_wide_float(cotangent), wf_as_wide_float(result)), .axes = WF_AXES(-1));
  wf_call call = wf_call_of(node);
  for (int i = 0; i < node->input_count; i++) inputs[i] = node->inputs[i];
  inputs[call.input_count++] = cotangent;
  inputs[call.input_count++] = wf_output(node, 1);
  inputs[call.input_count++] = cotangents[1] ? wf_sub(drifts, cotangents[1]) : drifts;
  if (!cotangents[1]) inputs[call.input_count++] = result;
  call.inputs = inputs;
  call.output_count = 3;
  wf_status status = wf_apply_all(&wf_attention_grad_primitive, &call, gradients);
  // A mask's gradient is that of the scores, so only here is their matrix formed.
  operands in = operands_of(&call);
  if (!in.mask || !wanted[WF_ATTENTION_MASK]) return;
  gradients[WF_ATTENTION_MASK] = status ? gradients[0] : cotangent_of_scores(&in, weights_of(&in));
}

const wf_primitive wf_attention_primitive = {.name = "attention",
                                             .role = WF_ROLE_KERNEL,
                                             .kernel = WF_KERNEL_ATTENTION,
                                             .batches = true,
                                             .infer = infer,
                                             .vjp_all = vjp_all,
                                             .decompose_all = decompose};

const wf_primitive wf_attention_grad_primitive = {.name = "attention_grad",
                                                  .role = WF_ROLE_KERNEL,
                                                  .kernel = WF_KERNEL_ATTENTION_GRAD,
                                                  .batches = true,
                                                  .infer = infer_grad,
                                                  .decompose_all = decompose_grad};
