// Taking the decoder's weights from a folder's or a GGUF file's tensors.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "lm/architecture.h"

typedef struct source {
  wf_lm *lm;
  wf_loader *loader;
  bool is_transposed;  // a layer's matrices are (inputs, outputs)
  int64_t layer;
  char name[WF_NAME_SIZE];
} source;

// The name of something in the current layer. It lives until the next is asked for.
static const char *in_layer(source *from, const char *name) {
  const char *layers = wf_name_of_part(from->lm->architecture, WF_PART_LAYERS, from->lm->is_gguf);
  snprintf(from->name, sizeof from->name, "%s%s.%" PRId64 ".%s", from->lm->prefix, layers,
           from->layer, name);
  return from->name;
}

static const char *name_of(source *from, wf_lm_part part) {
  const char *name = wf_name_of_part(from->lm->architecture, part, from->lm->is_gguf);
  if (part > WF_PART_LAYERS) return in_layer(from, name);
  snprintf(from->name, sizeof from->name, "%s%s", from->lm->prefix, name);
  return from->name;
}

static wf_linear linear(source *from, wf_lm_part part, int64_t outputs, int64_t inputs,
                        bool has_bias) {
  const char *module = name_of(from, part);
  if (!from->is_transposed || part < WF_PART_LAYERS) {
    return wf_loader_linear(from->loader, module, WF_SHAPE(outputs, inputs), has_bias);
  }
  wf_array stored = wf_loader_read(from->loader, module, ".weight", WF_SHAPE(inputs, outputs));
  wf_linear layer =
      wf_loader_keep_matrix(from->loader, module, (wf_matrix){.parts.data = wf_transpose(stored)});
  if (has_bias) wf_loader_add_bias(from->loader, module, outputs, &layer);
  return layer;
}

static wf_norm norm(source *from, wf_lm_part part, int64_t width) {
  return wf_loader_norm(from->loader, name_of(from, part), width, from->lm->traits.layer_norms,
                        from->lm->eps, part == WF_PART_DELTA_NORM ? 0 : from->lm->norm_offset);
}

static void take_attention(source *from, wf_lm_attention *attention) {
  const wf_lm *lm = from->lm;
  int64_t queries = lm->head_count * lm->head_width, keys = lm->key_head_count * lm->head_width;
  bool has_bias = lm->attention_bias || lm->traits.query_bias;
  if (lm->traits.fused_attention) {
    attention->fused = linear(from, WF_PART_FUSED, queries + 2 * keys, lm->width, has_bias);
  } else {
    int64_t outputs = lm->traits.gated_attention ? 2 * queries : queries;
    attention->query = linear(from, WF_PART_QUERY, outputs, lm->width, has_bias);
    attention->key = linear(from, WF_PART_KEY, keys, lm->width, has_bias);
    attention->value = linear(from, WF_PART_VALUE, keys, lm->width, has_bias);
  }
  attention->output =
      linear(from, WF_PART_OUTPUT, lm->width, queries, has_bias && !lm->traits.query_bias);
  if (!lm->traits.head_norms) return;
  attention->query_norm = norm(from, WF_PART_QUERY_NORM, lm->head_width);
  attention->key_norm = norm(from, WF_PART_KEY_NORM, lm->head_width);
}

// PyTorch stores taps as (channels, 1, width), MLX as (channels, width, 1) and GGUF with two axes.
static bool has_mlx_taps(source *from, wf_lm_part part) {
  char name[WF_NAME_SIZE + 8];
  snprintf(name, sizeof name, "%s.weight", name_of(from, part));
  if (wf_dict_find(from->loader->file, name) < 0) return false;
  wf_ints shape = wf_shape(wf_dict_get(from->loader->file, name));
  return shape.count == 3 && shape.items[1] > 1;
}

static wf_causal_conv causal_conv(source *from, wf_lm_part part, int64_t channels) {
  int64_t width = from->lm->conv_width;
  wf_ints ours = WF_SHAPE(channels, width, 1);
  wf_ints shape = from->lm->is_gguf          ? WF_SHAPE(channels, width)
                  : has_mlx_taps(from, part) ? ours
                                             : WF_SHAPE(channels, 1, width);
  const char *module = name_of(from, part);
  wf_array stored = wf_loader_read(from->loader, module, ".weight", shape);
  wf_array taps = wf_astype(wf_reshape(stored, ours), from->loader->dtype);
  wf_causal_conv conv = {.taps = wf_loader_keep(from->loader, module, ".weight", stored, taps)};
  if (from->lm->conv_bias) {
    conv.bias = wf_loader_array(from->loader, module, ".bias", WF_SHAPE(channels));
  }
  return conv;
}

static void take_short_conv(source *from, wf_short_conv *layer) {
  int64_t width = from->lm->width;
  layer->input = linear(from, WF_PART_CONV_INPUT, 3 * width, width, from->lm->conv_bias);
  layer->conv = causal_conv(from, WF_PART_CONV, width);
  layer->output = linear(from, WF_PART_CONV_OUTPUT, width, width, from->lm->conv_bias);
}

// One float32 for each head of a delta net. A folder holds the log of a decay rate's magnitude.
static wf_array head_values(source *from, wf_lm_part part) {
  const char *name = name_of(from, part);
  wf_array stored = wf_loader_read(from->loader, name, "", WF_SHAPE(from->lm->delta.head_count));
  wf_array values = wf_astype(stored, WF_FLOAT32);
  if (part == WF_PART_DELTA_DECAY && !from->lm->is_gguf) values = wf_neg(wf_exp(values));
  return wf_loader_keep(from->loader, name, "", stored, values);
}

static void take_delta_net(source *from, wf_delta_net *layer) {
  const wf_lm *lm = from->lm;
  int64_t heads = lm->delta.head_count, values = heads * lm->delta.value_width;
  *layer = (wf_delta_net){0};
  layer->input = linear(from, WF_PART_DELTA_INPUT, wf_delta_channels(lm), lm->width, false);
  layer->gate = linear(from, WF_PART_DELTA_GATE, values, lm->width, false);
  layer->strength = linear(from, WF_PART_DELTA_STRENGTH, heads, lm->width, false);
  layer->step = linear(from, WF_PART_DELTA_STEP, heads, lm->width, false);
  layer->conv = causal_conv(from, WF_PART_DELTA_CONV, wf_delta_channels(lm));
  layer->step_bias = head_values(from, WF_PART_DELTA_STEP_BIAS);
  layer->decay_rate = head_values(from, WF_PART_DELTA_DECAY);
  layer->norm = norm(from, WF_PART_DELTA_NORM, lm->delta.value_width);
  layer->output = linear(from, WF_PART_DELTA_OUTPUT, lm->width, values, false);
}

// The matrices of experts that are stored one by one, which have to be copied into a stack.
static wf_array stack_experts(source *from, const char *projection, wf_ints shape) {
  size_t count = (size_t)from->lm->experts.count;
  wf_array *each = calloc(count, sizeof(wf_array));
  if (!each) return wf_error_array(WF_MEMORY_ERROR, "out of memory");
  for (size_t i = 0; i < count && !from->loader->problem.status; i++) {
    char name[64];
    snprintf(name, sizeof name, "mlp.experts.%zu.%s", i, projection);
    each[i] = wf_loader_read(from->loader, in_layer(from, name), ".weight", shape);
  }
  wf_array stack = wf_stack(each, count, 0);
  free(each);
  return stack;
}

static wf_linear keep_stack(source *from, wf_lm_part part, wf_array stack) {
  return wf_loader_keep_matrix(from->loader, name_of(from, part), (wf_matrix){.parts.data = stack});
}

// transformers has two layouts of its own. MLX and GGUF have a stack for each projection.
static void take_experts(source *from, wf_feed_forward *feed) {
  wf_loader *loader = from->loader;
  int64_t count = from->lm->experts.count, inner = from->lm->experts.width, width = from->lm->width;
  wf_ints up = WF_SHAPE(count, inner, width), down = WF_SHAPE(count, width, inner);
  feed->router = linear(from, WF_PART_ROUTER, count, width, false);
  wf_array gates, ups, downs;
  if (wf_loader_has(loader, in_layer(from, "mlp.experts.0.up_proj"), ".weight")) {
    gates = stack_experts(from, "gate_proj", WF_SHAPE(inner, width));
    ups = stack_experts(from, "up_proj", WF_SHAPE(inner, width));
    downs = stack_experts(from, "down_proj", WF_SHAPE(width, inner));
  } else if (wf_loader_has(loader, in_layer(from, "mlp.experts.gate_up_proj"), "")) {
    wf_array both = wf_loader_read(loader, from->name, "", WF_SHAPE(count, 2 * inner, width));
    gates = wf_narrow(both, 1, 0, inner);
    ups = wf_narrow(both, 1, inner, inner);
    downs = wf_loader_read(loader, in_layer(from, "mlp.experts.down_proj"), "", down);
  } else {
    feed->gate = wf_loader_linear(loader, name_of(from, WF_PART_EXPERT_GATES), up, false);
    feed->up = wf_loader_linear(loader, name_of(from, WF_PART_EXPERT_UPS), up, false);
    feed->down = wf_loader_linear(loader, name_of(from, WF_PART_EXPERT_DOWNS), down, false);
    return;
  }
  feed->gate = keep_stack(from, WF_PART_EXPERT_GATES, gates);
  feed->up = keep_stack(from, WF_PART_EXPERT_UPS, ups);
  feed->down = keep_stack(from, WF_PART_EXPERT_DOWNS, downs);
}

static void take_feed_forward(source *from, wf_feed_forward *feed) {
  const wf_lm *lm = from->lm;
  int64_t inner = lm->feed_width;
  if (!lm->traits.no_gate && !lm->traits.fused_gate) {
    feed->gate = linear(from, WF_PART_GATE, inner, lm->width, lm->feed_bias);
  }
  int64_t outputs = lm->traits.fused_gate ? 2 * inner : inner;
  feed->up = linear(from, WF_PART_UP, outputs, lm->width, lm->feed_bias);
  feed->down = linear(from, WF_PART_DOWN, lm->width, inner, lm->feed_bias);
}

static void take_layer(source *from, wf_lm_layer *layer) {
  WF_SCOPE;
  int64_t width = from->lm->width;
  layer->before_mixer = norm(from, WF_PART_BEFORE_MIXER, width);
  switch (layer->mixer) {
  case WF_SHORT_CONV: take_short_conv(from, &layer->short_conv); break;
  case WF_DELTA_NET: take_delta_net(from, &layer->delta_net); break;
  default: take_attention(from, &layer->attention);
  }
  layer->before_feed = norm(from, WF_PART_BEFORE_FEED, width);
  (layer->has_experts ? take_experts : take_feed_forward)(from, &layer->feed);
  if (!from->lm->traits.norms_after) return;
  layer->after_mixer = norm(from, WF_PART_AFTER_MIXER, width);
  layer->after_feed = norm(from, WF_PART_AFTER_FEED, width);
}

// Some files call their embeddings tied, and yet hold another head. transformers then uses that.
static bool has_own_head(source *from, const char *module) {
  enum { SAMPLE_BYTES = 4096 };
  if (!wf_loader_has(from->loader, module, ".weight")) return false;
  snprintf(from->name, sizeof from->name, "%s.weight", module);
  wf_array head = wf_dict_get(from->loader->file, from->name);
  snprintf(from->name, sizeof from->name, "%s%s.weight", from->lm->prefix,
           wf_name_of_part(from->lm->architecture, WF_PART_EMBEDDING, from->lm->is_gguf));
  wf_array table = wf_dict_get(from->loader->file, from->name);
  if (wf_nbytes(head) != wf_nbytes(table)) return true;
  const void *first = wf_data(head, wf_dtype_of(head)),
             *second = wf_data(table, wf_dtype_of(table));
  size_t count = (size_t)wf_min64(wf_nbytes(head), SAMPLE_BYTES);
  return !first || !second || memcmp(first, second, count) != 0;
}

static void take_head(source *from) {
  wf_lm *lm = from->lm;
  const char *module = wf_name_of_part(lm->architecture, WF_PART_HEAD, lm->is_gguf);
  if (wf_loader_has(from->loader, "language_model.lm_head", ".weight")) {
    module = "language_model.lm_head";
  }
  if (lm->lacks_head) {
    if (wf_loader_has(from->loader, module, ".weight")) wf_loader_ignore(from->loader, module);
    return;
  }
  lm->is_tied = lm->is_tied && !has_own_head(from, module);
  if (lm->is_tied) wf_loader_ignore(from->loader, "lm_head.");
  lm->head = lm->is_tied ? lm->embedding
                         : wf_loader_linear(from->loader, module,
                                            WF_SHAPE(lm->info.vocabulary_size, lm->width), false);
}

// GGUF holds Llama 3's scaling as a factor for each period.
static void take_periods(source *from, wf_rotary *rotary) {
  if (!rotary->pair_count) return;
  wf_ints shape = WF_SHAPE(rotary->pair_count);
  wf_array periods = wf_from_data(rotary->periods, (size_t)rotary->pair_count, WF_FLOAT32, shape);
  if (wf_loader_has(from->loader, "rope_freqs", ".weight")) {
    periods = wf_mul(periods, wf_loader_read(from->loader, "rope_freqs", ".weight", shape));
  }
  rotary->usual_periods = wf_loader_keep(from->loader, "", "", NULL, periods);
}

// Finds how the file names and lays out its weights, which depends on what wrote it.
static void find_conventions(source *from) {
  static const char *const prefixes[] = {"",
                                         "transformer.",
                                         "model.language_model.",
                                         "language_model.model.",
                                         "language_model.",
                                         "model.text_model.",
                                         "model."};
  wf_lm *lm = from->lm;
  for (size_t i = 0; i < WF_COUNT_OF(prefixes); i++) {
    lm->prefix = prefixes[i];
    if (lm->is_gguf || wf_loader_has(from->loader, name_of(from, WF_PART_EMBEDDING), ".weight"))
      break;
  }
  // GGUF and MLX make some changes once, as they convert a model.
  from->is_transposed = lm->traits.transposed && !lm->is_gguf && strcmp(lm->prefix, "model.") != 0;
  lm->norm_offset = lm->traits.norms_from_one && !lm->is_gguf;
  for (from->layer = 0; from->layer < lm->layer_count; from->layer++) {
    bool is_delta_net = lm->layers[from->layer].mixer == WF_DELTA_NET;
    if (is_delta_net && has_mlx_taps(from, WF_PART_DELTA_CONV)) lm->norm_offset = 0;
  }
  lm->delta.is_tiled = lm->is_gguf;
}

// That of the stored weights, which then need no copy; failing that, the one in the settings.
static wf_dtype natural_dtype(source *from) {
  const wf_lm *lm = from->lm;
  from->layer = 0;
  wf_lm_part part = lm->is_gguf ? WF_PART_DOWN : WF_PART_EMBEDDING;
  if (lm->is_gguf && lm->layers[0].has_experts) part = WF_PART_EXPERT_DOWNS;
  wf_dtype dtype = wf_loader_dtype_of(from->loader, name_of(from, part));
  if (!dtype && !lm->is_gguf)
    dtype = wf_loader_dtype_of(from->loader, name_of(from, WF_PART_FINAL_NORM));
  if (!dtype) dtype = lm->info.dtype;
  bool overflows = dtype == WF_FLOAT16 && lm->traits.needs_range;
  return wf_dtype_is_float(dtype) && !overflows ? dtype : WF_FLOAT32;
}

// A quantised GGUF file names no dtype. Its activations get float32, but a cache of that would take
// twice the memory, and twice the time to read for each token.
static wf_dtype cache_dtype(const wf_lm *lm) {
  bool halves = lm->is_gguf && lm->embedding.weight.is_quantized && !lm->loader.is_exact &&
                lm->info.dtype == WF_FLOAT32 && !lm->traits.needs_range;
  return halves ? WF_FLOAT16 : lm->info.dtype;
}

wf_status wf_lm_take_weights(wf_lm *lm) {
  // Buffers that older files hold, and the parts of a model that do not read text.
  static const char *const unused[] = {
      "rotary_emb.inv_freq",    ".attn.bias", ".attn.masked_bias", "vision_tower.", "visual.",
      "multi_modal_projector.", "mtp.",       "vision_model.",     "connector."};
  WF_SCOPE;
  source from = {.lm = lm, .loader = &lm->loader};
  find_conventions(&from);
  if (!lm->loader.dtype) lm->loader.dtype = natural_dtype(&from);
  lm->info.dtype = lm->loader.dtype;
  lm->embedding = linear(&from, WF_PART_EMBEDDING, lm->info.vocabulary_size, lm->width, false);
  lm->cache_dtype = cache_dtype(lm);
  if (lm->traits.learned_positions) {
    lm->positions = linear(&from, WF_PART_POSITIONS, lm->info.context_length, lm->width, false);
  }
  for (from.layer = 0; from.layer < lm->layer_count; from.layer++) {
    take_layer(&from, &lm->layers[from.layer]);
  }
  lm->final_norm = norm(&from, WF_PART_FINAL_NORM, lm->width);
  take_head(&from);
  lm->info.width = lm->width;
  lm->info.parameter_count = lm->loader.parameter_count;
  lm->info.weight_bytes = lm->loader.bytes;
  for (int kind = 0; kind < WF_ATTENTION_KINDS; kind++) take_periods(&from, &lm->rotary[kind]);
  for (size_t i = 0; i < WF_COUNT_OF(unused); i++) wf_loader_ignore(&lm->loader, unused[i]);
  return wf_loader_finish(&lm->loader);
}
