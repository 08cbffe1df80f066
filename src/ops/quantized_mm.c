// The quantized_mm primitive, and the products with quantised weights that lead to it.
#include "ops/quantized.h"

// `lhs` and `rhs` are both NULL for a product that is not gathered.
static wf_array multiply(wf_quantized_mm_attributes how, wf_array x, const wf_array *parts,
                         wf_array lhs, wf_array rhs) {
  wf_array inputs[WF_MAX_QUANT_PARTS + 3] = {wf_contiguous(x)};
  int count = 1;
  for (int i = 0; i < wf_quant_part_count(how.format); i++) {
    inputs[count++] = wf_contiguous(parts[i]);
  }
  if (lhs) {
    inputs[count++] = wf_contiguous(lhs);
    inputs[count++] = wf_contiguous(rhs);
  }
  how.gathered = lhs != NULL;
  return wf_apply(&wf_quantized_mm_primitive, &how, sizeof how, inputs, count);
}

static wf_status infer(const wf_call *call, wf_type *result) {
  static const char misfit[] = "[quantized_matmul] the kernel's operands do not fit together";
  const wf_quantized_mm_attributes *how = call->attributes;
  if (call->attribute_size != sizeof *how || call->input_count < 2) {
    return wf_fail(WF_VALUE_ERROR, misfit);
  }
  wf_type w;
  wf_array x = call->inputs[0];
  const wf_array *picks = call->inputs + call->input_count - 2;
  int part_count = call->input_count - (how->gathered ? 3 : 1);
  if (wf_infer_weights("quantized_matmul", how->format, call->inputs + 1, part_count, &w)) {
    return wf_last_status();
  }
  int rank = x->ndim;
  if (rank < (how->gathered ? 3 : 2) || rank > 3 || w.ndim != rank || !x->size ||
      !wf_dtype_is_float(x->dtype) || x->dtype == WF_FLOAT64 ||
      x->shape[rank - 1] != w.shape[rank - (how->transpose ? 1 : 2)] ||
      (how->gathered ? !wf_are_picks(picks[0], picks[1])
                     : rank == 3 && x->shape[0] != w.shape[0])) {
    return wf_fail(WF_VALUE_ERROR, misfit);
  }
  *result = wf_type_of(x);
  if (how->gathered) result->shape[0] = picks[0]->size;
  result->shape[rank - 1] = w.shape[rank - (how->transpose ? 2 : 1)];
  return WF_OK;
}

static void vjp_all(wf_array node, const wf_array *cotangents, const bool *wanted,
                    wf_array *gradients) {
  const wf_quantized_mm_attributes *how = node->attributes;
  const wf_array *parts = node->inputs + 1, *picks = node->inputs + node->input_count - 2;
  wf_array x = node->inputs[0], cotangent = cotangents[0];
  wf_quantized_mm_attributes back = {.format = how->format, .transpose = !how->transpose};
  if (wanted[0] && how->gathered) {
    wf_array each = multiply(back, cotangent, parts, wf_iota(node->shape[0], WF_INT64), picks[1]);
    gradients[0] = wf_picked_lhs_gradient(x, picks[0], each);
  } else if (wanted[0]) {
    gradients[0] = multiply(back, cotangent, parts, NULL, NULL);
  }
  if (how->format.mode != WF_QUANT_AFFINE || (!wanted[2] && !wanted[3])) return;

  x = wf_astype(x, WF_FLOAT32);
  cotangent = wf_astype(cotangent, WF_FLOAT32);
  wf_array of_values =
      how->gathered ? wf_picked_rhs_gradient(x, picks[0], picks[1], parts[0]->shape[0], cotangent)
                    : wf_matmul(wf_transposed(x), cotangent);
  if (how->transpose) of_values = wf_transposed(of_values);
  for (int part = 1; part < 3; part++) {
    if (!wanted[1 + part]) continue;
    gradients[1 + part] = wf_affine_gradient(how->format, parts, part, of_values);
  }
}

// Examples that share one matrix are further rows, and others are a batch of products.
static wf_array vmap_one_product(const wf_batch *batch, bool maps_weights) {
  const wf_quantized_mm_attributes *how = batch->node->attributes;
  wf_array x = wf_batched_input(batch, 0), parts[WF_MAX_QUANT_PARTS] = {0};
  for (int i = 0; i < wf_quant_part_count(how->format); i++) {
    parts[i] = maps_weights ? wf_batched_input(batch, 1 + i) : batch->inputs[1 + i];
  }
  return multiply(*how, maps_weights ? x : wf_flatten(x, .to = WF_INT(1)), parts, NULL, NULL);
}

// The examples become further products of one gathered call.
static wf_array vmap(const wf_batch *batch) {
  const wf_quantized_mm_attributes *how = batch->node->attributes;
  const int64_t *shape = batch->node->shape;
  wf_type type = wf_batched_type(batch->node, batch->length);
  wf_ints whole = wf_type_shape(&type);
  if (batch->length == 0) return wf_zeros(whole, batch->node->dtype);
  int count = wf_quant_part_count(how->format);
  bool maps_weights = false;
  for (int i = 1; i <= count; i++) maps_weights |= batch->mapped[i];
  if (batch->node->ndim == 2) return wf_reshape(vmap_one_product(batch, maps_weights), whole);
  wf_array parts[WF_MAX_QUANT_PARTS] = {0}, picks[2];
  for (int i = 0; i < count; i++) parts[i] = wf_merge_matrices(batch, 1 + i, maps_weights);
  for (int i = 0; i < 2; i++) {
    int64_t step = (i ? maps_weights : batch->mapped[0]) ? wf_dim(batch->inputs[i], -3) : 0;
    wf_array own = how->gathered ? batch->inputs[1 + count + i] : wf_iota(shape[0], WF_INT64);
    picks[i] = wf_merge_picks(batch, own, step);
  }
  wf_array x = wf_merge_matrices(batch, 0, false);
  return wf_reshape(multiply(*how, x, parts, picks[0], picks[1]), whole);
}

static int64_t index_limit(const wf_call *call, int input) {
  const wf_quantized_mm_attributes *how = call->attributes;
  int picked = input - (call->input_count - 2);
  return how->gathered && picked >= 0 ? call->inputs[picked]->shape[0] : -1;
}

const wf_primitive wf_quantized_mm_primitive = {.name = "quantized_mm",
                                                .role = WF_ROLE_KERNEL,
                                                .kernel = WF_KERNEL_QUANTIZED_MM,
                                                .dense = true,
                                                .infer = infer,
                                                .index_limit = index_limit,
                                                .vjp_all = vjp_all,
                                                .vmap = vmap};

static wf_status check_factors(const char *op, wf_array x, const wf_type *w, bool transpose) {
  if (!wf_dtype_is_float(x->dtype)) return wf_check(wf_refuse_dtype(op, "real floats", x->dtype));
  if (x->ndim > 0 && w->ndim > 1 && wf_dim(x, -1) == w->shape[w->ndim - (transpose ? 1 : 2)]) {
    return WF_OK;
  }
  return wf_fail(WF_VALUE_ERROR, "[%s] shape %s cannot multiply %sweights that stand for %s", op,
                 WF_INTS_TEXT(wf_shape(x)), transpose ? "the transpose of " : "",
                 WF_INTS_TEXT(wf_type_shape(w)));
}

// Leaves the indices NULL if the products need none.
static wf_status pick(const char *op, wf_array x, wf_array data, const wf_gather_qmm_options *given,
                      wf_picks *picks) {
  if (given->lhs_indices || given->rhs_indices ||
      (data->ndim > 2 && !wf_ints_equal(wf_leading_axes(x), wf_leading_axes(data)))) {
    return wf_pick_matrices(op, x, data, given->lhs_indices, given->rhs_indices, picks);
  }
  *picks = (wf_picks){.batch = wf_type_of(x)};
  picks->batch.ndim = (int)wf_leading_axes(x).count;
  return WF_OK;
}

static wf_array multiply_plain(wf_array x, wf_array w, const wf_gather_qmm_options *given) {
  if (!given->no_transpose) w = wf_transposed(w);
  if (!given->lhs_indices && !given->rhs_indices) return wf_matmul(x, w);
  return wf_gather_mm(x, w, .lhs_indices = given->lhs_indices, .rhs_indices = given->rhs_indices);
}

static wf_array product(const char *op, wf_array x, wf_quantized w,
                        const wf_gather_qmm_options *given) {
  WF_PROPAGATE(x);
  bool transpose = !given->no_transpose;
  wf_weights weights;
  wf_picks picks;
  const wf_type *type = &weights.type;
  if (wf_open_weights(op, w, &weights) || check_factors(op, x, type, transpose) ||
      pick(op, x, w.data, given, &picks) ||
      (x->ndim > 1 && wf_append_axis(op, &picks.batch, wf_dim(x, -2))) ||
      wf_append_axis(op, &picks.batch, type->shape[type->ndim - (transpose ? 2 : 1)])) {
    return wf_last_error_array();
  }
  wf_dtype dtype = w.biases ? wf_promote_types(x->dtype, type->dtype) : x->dtype;
  if (dtype == WF_FLOAT64) return multiply_plain(x, wf_decode_weights(&weights, dtype), given);
  wf_ints shape = wf_type_shape(&picks.batch);
  if (!x->size || !w.data->size || (picks.lhs && !picks.lhs->size)) return wf_zeros(shape, dtype);

  // Until the factor brings them down, the sums could overflow float16.
  x = wf_convert(op, x, weights.factor ? WF_FLOAT32 : dtype);
  if (!picks.lhs && w.data->ndim == 2) {
    // With one matrix of weights, all of x is one tall matrix.
    if (x->ndim != 2) x = wf_reshape(x, WF_SHAPE(-1, wf_dim(x, -1)));
  } else {
    x = wf_as_matrices(x);
    for (int i = 0; i < wf_quant_part_count(weights.format); i++) {
      weights.parts[i] = wf_as_matrices(weights.parts[i]);
    }
  }
  wf_quantized_mm_attributes how = {
      .format = weights.format, .transpose = transpose, .may_round = given->round_activations};
  wf_array result = multiply(how, x, weights.parts, picks.lhs, picks.rhs);
  if (weights.factor) result = wf_astype(wf_mul(result, weights.factor), dtype);
  return wf_reshape(result, shape);
}

wf_array(wf_quantized_matmul)(wf_array x, wf_quantized w,
                              const wf_quantized_matmul_options *options) {
  wf_quantized_matmul_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_gather_qmm_options unpicked = {.no_transpose = given.no_transpose,
                                    .round_activations = given.round_activations};
  WF_SCOPE;
  return wf_escape(product("quantized_matmul", x, w, &unpicked));
}

wf_array(wf_gather_qmm)(wf_array x, wf_quantized w, const wf_gather_qmm_options *options) {
  wf_gather_qmm_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  return wf_escape(product("gather_qmm", x, w, &given));
}

// The values that quantising leaves of `a`, with the gradient of `a` itself.
static wf_array rounded_to(wf_quantized like, wf_array a, wf_array global_scale) {
  wf_array fixed = wf_stop_gradient(a);
  wf_quantized codes = wf_quantize(fixed, .mode = like.mode, .bits = like.bits,
                                   .group_size = like.group_size, .global_scale = global_scale);
  wf_array values = wf_stop_gradient(wf_dequantize(codes, .dtype = a->dtype));
  return wf_add(values, wf_sub(a, fixed));
}

static wf_array rounded_product(const char *op, wf_array x, wf_quantized w, wf_array global_scale,
                                const wf_gather_qmm_options *given) {
  WF_PROPAGATE(x, w.data);
  if (w.mode != WF_QUANT_MXFP4 && w.mode != WF_QUANT_MXFP8 && w.mode != WF_QUANT_NVFP4) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] the mode must be mxfp4, mxfp8 or nvfp4", op);
  }
  if (w.scales || w.biases || !wf_dtype_is_float(w.data->dtype)) {
    return product(op, rounded_to(w, x, global_scale), w, given);
  }
  wf_type type = wf_type_of(w.data);
  if (check_factors(op, x, &type, true)) return wf_last_error_array();
  return multiply_plain(rounded_to(w, x, global_scale), rounded_to(w, w.data, w.global_scale),
                        given);
}

wf_array(wf_qqmm)(wf_array x, wf_quantized w, const wf_qqmm_options *options) {
  wf_qqmm_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  return wf_escape(rounded_product("qqmm", x, w, given.global_scale, &(wf_gather_qmm_options){0}));
}

wf_array(wf_gather_qqmm)(wf_array x, wf_quantized w, const wf_gather_qqmm_options *options) {
  wf_gather_qqmm_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_gather_qmm_options picks = {.lhs_indices = given.lhs_indices,
                                 .rhs_indices = given.rhs_indices};
  WF_SCOPE;
  return wf_escape(rounded_product("gather_qqmm", x, w, given.global_scale, &picks));
}
