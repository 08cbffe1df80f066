// Linear layers, embeddings, norms and activations, over dense or quantised weights.
#include "common/layers.h"

#include <math.h>
#include <string.h>

#include "base/util.h"

// Dense weights are never converted: the activations, which are far smaller, go to their dtype.
static wf_array like_weights(const wf_linear *layer, wf_array x) {
  return wf_astype(x, wf_dtype_of(layer->transposed));
}

wf_array wf_linear_apply(const wf_linear *layer, wf_array x) {
  wf_array y = layer->weight.is_quantized
                   ? wf_quantized_matmul(x, layer->weight.parts, .round_activations = layer->rounds)
                   : wf_matmul(like_weights(layer, x), layer->transposed);
  y = wf_astype(y, wf_dtype_of(x));
  return layer->bias ? wf_add(y, layer->bias) : y;
}

wf_array wf_linear_apply_picked(const wf_linear *stack, wf_array x, wf_array picks) {
  wf_array y = stack->weight.is_quantized
                   ? wf_gather_qmm(x, stack->weight.parts, .rhs_indices = picks,
                                   .round_activations = stack->rounds)
                   : wf_gather_mm(like_weights(stack, x), stack->transposed, .rhs_indices = picks);
  return wf_astype(y, wf_dtype_of(x));
}

static wf_array rows_at(wf_array a, wf_array ids) {
  return a ? wf_take(a, ids, .axis = WF_INT(0)) : NULL;
}

wf_array wf_linear_look_up(const wf_linear *table, wf_array ids, wf_dtype dtype) {
  wf_quantized rows = table->weight.parts;
  rows.data = rows_at(rows.data, ids);
  if (!table->weight.is_quantized) return wf_astype(rows.data, dtype);
  rows.scales = rows_at(rows.scales, ids);
  rows.biases = rows_at(rows.biases, ids);
  return wf_dequantize(rows, .dtype = dtype);
}

wf_array wf_norm_apply(const wf_norm *norm, wf_array x) {
  wf_normalize_options how = {sizeof how, norm->weight, norm->bias, WF_FLOAT(norm->eps)};
  if (norm->bias) return (wf_layer_norm)(x, &how);
  return norm->weight ? (wf_rms_norm)(x, &how) : x;
}

static wf_array silu(wf_array x) { return wf_mul(x, wf_sigmoid(x)); }

// Both GELUs work in float32, since 1 + erf and x^3 lose too much in 16 bits.
static wf_array gelu(wf_array x) {
  wf_array wide = wf_astype(x, wf_promote_types(wf_dtype_of(x), WF_FLOAT32));
  wf_array share = wf_mul(wf_add(wf_erf(wf_mul(wide, M_SQRT1_2)), 1), 0.5);
  return wf_astype(wf_mul(wide, share), wf_dtype_of(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
static wf_array gelu_tanh(wf_array x) {
  wf_array wide = wf_astype(x, wf_promote_types(wf_dtype_of(x), WF_FLOAT32));
  double slope = 2 * sqrt(2 / M_PI);
  wf_array twice = wf_mul(wide, wf_add(wf_mul(wf_square(wide), 0.044715 * slope), slope));
  return wf_astype(wf_mul(wide, wf_sigmoid(twice)), wf_dtype_of(x));
}

wf_activation wf_activation_named(const char *name) {
  static const struct {
    const char *name;
    wf_activation function;
  } known[] = {{"silu", silu},          {"swish", silu},          {"gelu", gelu},
               {"gelu_new", gelu_tanh}, {"gelu_fast", gelu_tanh}, {"gelu_pytorch_tanh", gelu_tanh},
               {"relu", wf_relu}};
  for (size_t i = 0; i < WF_COUNT_OF(known); i++) {
    if (strcmp(name, known[i].name) == 0) return known[i].function;
  }
  return NULL;
}
