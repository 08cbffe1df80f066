// Linear layers, embeddings, norms and activations, over dense or quantised weights.
#include "common/layers.h"

#include <string.h>

#include "base/util.h"

// Dense weights are never converted: the activations, which are far smaller, go to their dtype.
static wf_array like_weights(const wf_linear *layer, wf_array x) {
  return wf_astype(x, wf_dtype_of(layer->transposed));
}

wf_array wf_matrix_dense(wf_matrix matrix, wf_dtype dtype) {
  return matrix.is_quantized ? wf_dequantize(matrix.parts, .dtype = dtype)
                             : wf_astype(matrix.parts.data, dtype);
}

static wf_array rows_at(wf_array a, wf_array ids) {
  return a ? wf_take(a, ids, .axis = WF_INT(0)) : NULL;
}

static wf_array dropped(const wf_adapter *adapter, wf_array x) {
  if (adapter->dropout == 0) return x;
  wf_array stays =
      wf_random_bernoulli(1 - adapter->dropout, .shape = wf_shape(x), .key = adapter->key);
  return wf_where(stays, wf_div(x, 1 - adapter->dropout), 0);
}

// `gains` may be NULL.
static wf_array adapted(wf_array y, wf_array change, wf_array gains) {
  y = wf_add(y, change);
  return gains ? wf_astype(wf_mul(y, gains), wf_dtype_of(y)) : y;
}

wf_array wf_linear_apply(const wf_linear *layer, wf_array x) {
  wf_array y = layer->weight.is_quantized
                   ? wf_quantized_matmul(x, layer->weight.parts, .round_activations = layer->rounds)
                   : wf_matmul(like_weights(layer, x), layer->transposed);
  y = wf_astype(y, wf_dtype_of(x));
  const wf_adapter *adapter = &layer->adapter;
  if (adapter->down) {
    y = adapted(y, wf_matmul(wf_matmul(dropped(adapter, x), adapter->down), adapter->up),
                adapter->gains);
  }
  return layer->bias ? wf_add(y, layer->bias) : y;
}

wf_array wf_linear_apply_picked(const wf_linear *stack, wf_array x, wf_array picks) {
  wf_array y = stack->weight.is_quantized
                   ? wf_gather_qmm(x, stack->weight.parts, .rhs_indices = picks,
                                   .round_activations = stack->rounds)
                   : wf_gather_mm(like_weights(stack, x), stack->transposed, .rhs_indices = picks);
  y = wf_astype(y, wf_dtype_of(x));
  const wf_adapter *adapter = &stack->adapter;
  if (!adapter->down) return y;
  wf_array thin = wf_gather_mm(dropped(adapter, x), adapter->down, .rhs_indices = picks);
  wf_array gains = rows_at(adapter->gains, picks);
  return adapted(y, wf_gather_mm(thin, adapter->up, .rhs_indices = picks),
                 gains ? wf_expand_dims(gains, WF_AXES(-2)) : NULL);
}

wf_array wf_linear_look_up(const wf_linear *table, wf_array ids, wf_dtype dtype) {
  wf_matrix rows = table->weight;
  rows.parts.data = rows_at(rows.parts.data, ids);
  rows.parts.scales = rows_at(rows.parts.scales, ids);
  rows.parts.biases = rows_at(rows.parts.biases, ids);
  wf_array y = wf_matrix_dense(rows, dtype);
  const wf_adapter *adapter = &table->adapter;
  if (!adapter->down) return y;
  wf_array change = wf_matmul(rows_at(wf_transpose(adapter->up), ids), wf_transpose(adapter->down));
  wf_array gains = rows_at(adapter->gains, ids);
  return adapted(y, dropped(adapter, change), gains ? wf_expand_dims(gains, WF_AXES(-1)) : NULL);
}

wf_array wf_norm_apply(const wf_norm *norm, wf_array x) {
  wf_normalize_options how = {sizeof how, norm->weight, norm->bias, WF_FLOAT(norm->eps)};
  if (norm->bias) return (wf_layer_norm)(x, &how);
  return norm->weight ? (wf_rms_norm)(x, &how) : x;
}

wf_activation wf_activation_named(const char *name) {
  static const struct {
    const char *name;
    wf_activation function;
  } known[] = {{"silu", wf_silu},
               {"swish", wf_silu},
               {"gelu", wf_gelu},
               {"gelu_new", wf_gelu_tanh},
               {"gelu_fast", wf_gelu_tanh},
               {"gelu_pytorch_tanh", wf_gelu_tanh},
               {"quick_gelu", wf_gelu_sigmoid},
               {"relu", wf_relu}};
  for (size_t i = 0; i < WF_COUNT_OF(known); i++) {
    if (strcmp(name, known[i].name) == 0) return known[i].function;
  }
  return NULL;
}
