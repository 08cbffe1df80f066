// The layers that most pretrained models are made of. They borrow their arrays (common/loader.h).
#pragma once

#include <weft/weft.h>

// Weights (..., outputs, inputs), as a file holds them. Dense ones have only `parts.data`.
typedef struct wf_matrix {
  wf_quantized parts;
  bool is_quantized;
} wf_matrix;

// Its values, lazily, in a float dtype.
wf_array wf_matrix_dense(wf_matrix matrix, wf_dtype dtype);

// What LoRA adds to a layer's product: x times `down` times `up`. DoRA then multiplies by `gains`.
typedef struct wf_adapter {
  wf_array down, up;  // (..., inputs, rank) and (..., rank, outputs); NULL if there is no adapter
  wf_array gains;     // float32 (..., outputs); may be NULL
  double dropout;     // of x on its way to `down`, by `key`
  wf_array key;
} wf_adapter;

// A linear layer, a stack of them for experts, or a table of embeddings.
typedef struct wf_linear {
  wf_matrix weight;
  wf_array transposed;  // a view of dense weights
  wf_array bias;        // may be NULL
  bool rounds;          // whether a quantised product may round its activations
  wf_adapter adapter;
} wf_linear;

static inline bool wf_linear_exists(const wf_linear *layer) { return layer->weight.parts.data; }

// x (..., inputs) gives (..., outputs) in x's dtype, whatever that of the weights.
wf_array wf_linear_apply(const wf_linear *layer, wf_array x);

// The same through the layers of a stack that `picks` names, as in wf_gather_mm.
wf_array wf_linear_apply_picked(const wf_linear *stack, wf_array x, wf_array picks);

// The rows of the weights at `ids`.
wf_array wf_linear_look_up(const wf_linear *table, wf_array ids, wf_dtype dtype);

// A layer norm if it has a bias, an RMS norm if it has only a weight, and otherwise nothing.
typedef struct wf_norm {
  wf_array weight, bias;
  double eps;
} wf_norm;

wf_array wf_norm_apply(const wf_norm *norm, wf_array x);

// The function that transformers knows by `name`, such as "gelu_new"; NULL if there is none here.
wf_activation wf_activation_named(const char *name);
