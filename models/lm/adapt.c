// Between a module's tuned values, as files hold them, and the arrays that the decoder uses.
#include <string.h>

#include "base/util.h"
#include "lm/modules.h"

static wf_array wide(wf_array a) { return wf_astype(a, WF_FLOAT32); }
static wf_array transposed(wf_array a) { return wf_swapaxes(a, -1, -2); }

// From `start` on, GGUF takes features as (..., outer, inner, width), and swaps the middle two.
typedef struct reordering {
  int64_t start, outer, inner, width;
} reordering;

// Of a module's outputs, or of a matrix's inputs. Llama's rotary pairs become neighbours, and a
// delta net's heads take turns with the key heads.
static reordering reordering_of(const wf_lm *lm, const wf_module *module, bool of_inputs) {
  const reordering none = {0};
  if (!lm->is_gguf || of_inputs != (module->part == WF_PART_DELTA_OUTPUT)) return none;
  int64_t key_heads = lm->delta.key_head_count, width = lm->delta.value_width;
  int64_t sharing = key_heads ? lm->delta.head_count / key_heads : 0;
  switch (module->part) {
  case WF_PART_QUERY:
  case WF_PART_KEY:
    return lm->rotary[lm->layers[module->layer].mixer].interleaves
               ? (reordering){0, 2, lm->head_width / 2, 1}
               : none;
  case WF_PART_DELTA_INPUT:
  case WF_PART_DELTA_CONV:
    return (reordering){2 * key_heads * lm->delta.key_width, key_heads, sharing, width};
  case WF_PART_DELTA_GATE:
  case WF_PART_DELTA_OUTPUT: return (reordering){0, key_heads, sharing, width};
  case WF_PART_DELTA_STRENGTH:
  case WF_PART_DELTA_STEP:
  case WF_PART_DELTA_STEP_BIAS:
  case WF_PART_DELTA_DECAY: return (reordering){0, key_heads, sharing, 1};
  default: return none;
  }
}

static reordering undone(reordering order) {
  return (reordering){order.start, order.inner, order.outer, order.width};
}

static wf_array reordered(wf_array a, int axis, reordering order) {
  if (!order.outer || wf_failed(a)) return a;
  wf_array part = wf_narrow(a, axis, order.start, wf_dim(a, axis) - order.start);
  wf_array blocks = wf_unflatten(part, axis, WF_SHAPE(-1, order.outer, order.inner, order.width));
  part = wf_reshape(wf_swapaxes(blocks, axis + 1, axis + 2), wf_shape(part));
  return order.start ? wf_narrow_update(a, part, axis, order.start) : part;
}

static bool is_offset_norm(const wf_lm *lm, const wf_module *module) {
  return lm->traits.norms_from_one && !module->linear && module->ndim == 1 &&
         module->part < WF_PART_CONV_INPUT;
}

// What mlx-lm adds to a weight as it runs. It has added Qwen3.5's 1 as it loaded the model.
static double offset_of(const wf_lm *lm, const wf_module *module) {
  return is_offset_norm(lm, module) && !lm->delta.head_count;
}

// A weight as the decoder has it, from one as mlx-lm has it.
static wf_array working_weight(const wf_lm *lm, const wf_module *module, wf_array value) {
  value = reordered(value, 0, reordering_of(lm, module, false));
  value = reordered(value, 1, reordering_of(lm, module, true));
  if (module->part == WF_PART_DELTA_DECAY) return wf_neg(wf_exp(wide(value)));
  if (module->part == WF_PART_DELTA_STEP_BIAS) return wide(value);
  if (offset_of(lm, module) != 0) value = wf_add(wide(value), offset_of(lm, module));
  return wf_astype(value, lm->info.dtype);
}

wf_array wf_leaf_as_stored(const wf_lm *lm, const wf_module *module, wf_array value,
                           wf_array like) {
  if (is_offset_norm(lm, module))
    value = wf_add(wide(value), offset_of(lm, module) - lm->norm_offset);
  return wf_astype(wf_reshape(value, wf_shape(like)), wf_dtype_of(like));
}

// The module without an adapter. Any other array stands as a dense matrix.
static wf_linear base_of(const wf_lm *lm, const wf_module *module, const wf_array *values) {
  wf_linear base = module->original;
  if (values[WF_LEAF_WEIGHT]) {
    base.weight = (wf_matrix){.parts.data = working_weight(lm, module, values[WF_LEAF_WEIGHT])};
    if (module->linear) base.transposed = transposed(base.weight.parts.data);
  }
  if (values[WF_LEAF_BIAS]) {
    wf_array bias = reordered(values[WF_LEAF_BIAS], 0, reordering_of(lm, module, false));
    base.bias = wf_astype(bias, lm->info.dtype);
  }
  return base;
}

static wf_array squared_norms(wf_module *module, const wf_linear *base) {
  if (module->squared_norms) return module->squared_norms;
  wf_array norms =
      wf_sum(wf_square(wf_matrix_dense(base->weight, WF_FLOAT32)), .axes = WF_AXES(-1));
  if (WF_EVAL(norms)) return wf_last_error_array();
  return module->squared_norms = wf_retain(norms);
}

// DoRA gives each row of W + (AB)^T a learnt length. The row's own length counts as a constant, and
// comes from small products: |w + Ab|^2 = |w|^2 + (2 A^T w + A^T A b) . b
static wf_array gains_of(wf_module *module, wf_linear base, wf_adapter adapter, wf_array lengths) {
  base.bias = NULL;
  base.rounds = false;
  wf_array probes = transposed(wf_stop_gradient(adapter.down)), up = wf_stop_gradient(adapter.up);
  wf_array overlaps = wf_linear_apply(&base, probes);
  wf_array own = wf_matmul(wf_matmul(probes, transposed(probes)), up);
  wf_array change = wf_sum(wf_mul(wf_add(wf_mul(overlaps, 2), own), up), .axes = WF_AXES(-2));
  // A row of zeros, as padding tokens may have, must not give 0 / 0.
  return wf_mul(lengths, wf_rsqrt(wf_maximum(wf_add(squared_norms(module, &base), change), 1e-20)));
}

// In float32.
static wf_adapter adapter_of(const wf_lm *lm, wf_module *module, const wf_linear *base,
                             const wf_array *values) {
  wf_array a = values[WF_LEAF_LORA_A], b = values[WF_LEAF_LORA_B];
  if (!a) return (wf_adapter){0};
  wf_adapter adapter = {.down = wide(a), .up = wide(b)};
  if (!wf_is_plain_linear(module)) {
    bool is_table = module->ndim == 2;
    adapter.down = transposed(wide(is_table ? b : a));
    adapter.up = transposed(wide(is_table ? a : b));
  }
  reordering outputs = reordering_of(lm, module, false);
  adapter.down = reordered(adapter.down, 0, reordering_of(lm, module, true));
  adapter.up = wf_mul(reordered(adapter.up, 1, outputs), module->scale);
  if (values[WF_LEAF_MAGNITUDE]) {
    wf_array lengths = reordered(wide(values[WF_LEAF_MAGNITUDE]), 0, outputs);
    adapter.gains = gains_of(module, *base, adapter, lengths);
  }
  return adapter;
}

wf_array wf_leaf_start(const wf_lm *lm, wf_module *module, wf_leaf leaf) {
  const wf_linear *original = &module->original;
  reordering outputs = undone(reordering_of(lm, module, false));
  if (leaf == WF_LEAF_BIAS) return reordered(wide(original->bias), 0, outputs);
  if (leaf == WF_LEAF_MAGNITUDE)
    return reordered(wf_sqrt(squared_norms(module, original)), 0, outputs);
  wf_array weight = reordered(wf_matrix_dense(original->weight, WF_FLOAT32), 0, outputs);
  weight = reordered(weight, 1, undone(reordering_of(lm, module, true)));
  if (module->part == WF_PART_DELTA_DECAY) return wf_log(wf_neg(weight));
  return wf_sub(weight, offset_of(lm, module));
}

// Gives what the decoder now has. Tied embeddings take the head with them.
static wf_linear install(wf_lm *lm, wf_module *module, wf_linear made) {
  if (!module->linear) {
    *module->weight = made.weight.parts.data;
    if (module->bias) *module->bias = made.bias;
  } else if (module->part != WF_PART_HEAD || !lm->is_tied) {
    *module->linear = made;
  }
  if (module->part == WF_PART_EMBEDDING && lm->is_tied) lm->head = made;
  return made;
}

static wf_linear tuned(const wf_lm *lm, wf_module *module, const wf_array *values) {
  wf_linear layer = base_of(lm, module, values);
  layer.adapter = adapter_of(lm, module, &layer, values);
  if (!layer.adapter.down) return layer;
  layer.adapter.down = wf_astype(layer.adapter.down, lm->info.dtype);
  layer.adapter.up = wf_astype(layer.adapter.up, lm->info.dtype);
  return layer;
}

void wf_module_lend(wf_lm *lm, wf_module *module, const wf_array values[WF_LEAF_COUNT],
                    double dropout, wf_array key) {
  wf_linear layer = tuned(lm, module, values);
  layer.adapter.dropout = dropout;
  layer.adapter.key = key;
  install(lm, module, layer);
}

wf_status wf_module_apply(wf_lm *lm, wf_module *module) {
  WF_SCOPE;
  wf_linear layer = install(lm, module, tuned(lm, module, module->values));
  wf_array used[WF_MODULE_ARRAYS] = {
      layer.weight.parts.data, layer.transposed, layer.bias,
      layer.adapter.down,      layer.adapter.up, layer.adapter.gains};
  wf_status status = WF_OK;
  for (int i = 0; i < WF_MODULE_ARRAYS; i++) {
    if (used[i] && wf_check(wf_retain(used[i]))) status = wf_last_status();
    wf_release(module->held[i]);
    module->held[i] = used[i];
  }
  return status;
}

wf_array wf_module_fused(const wf_lm *lm, wf_module *module) {
  wf_linear base = base_of(lm, module, module->values);
  wf_adapter adapter = adapter_of(lm, module, &base, module->values);
  wf_array weight = wf_matrix_dense(base.weight, WF_FLOAT32);
  if (!adapter.down) return weight;
  weight = wf_add(weight, wf_matmul(transposed(adapter.up), transposed(adapter.down)));
  return adapter.gains ? wf_mul(weight, wf_expand_dims(adapter.gains, WF_AXES(-1))) : weight;
}
